"""What goes into the store and what comes out of it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple, Self

from rover_agent.evidence import ENTITY_PREFIX, Box, Evidence
from rover_agent.geometry import Floats
from rover_agent.media.capture import Capture
from rover_agent.media.metadata import Place
from rover_agent.perception.percepts import SCENE_LABEL, SUPERSEDED_QUALITY, Percept

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# A camera may state any year, and a datetime near year 1 or 9999 overflows in another zone.
_EARLIEST = datetime(1000, 1, 1, tzinfo=UTC).timestamp()
_LATEST = datetime(9000, 1, 1, tzinfo=UTC).timestamp()
# Times are compared to the millisecond.
TIME_TOLERANCE = 1e-3


def as_datetime(captured_at: float, offset: float = 0) -> datetime:
    """The moment `offset` seconds after a source's capture time."""
    return _EPOCH + timedelta(seconds=min(max(captured_at, _EARLIEST), _LATEST) + offset)


@dataclass(frozen=True)
class Space:
    """The vectors of one encoder."""

    id: int
    fingerprint: str
    # Empty for a side space, whose vectors are a job's own and are never searched with words.
    model: str

    @property
    def is_side_space(self) -> bool:
        return not self.model


@dataclass(frozen=True)
class SourceRecord:
    name: str
    digest: str
    # Size and timestamps of the file, which spare reading it again.
    file_state: str | None
    boxes: tuple[Box, ...]
    tiling: bool
    metadata: Mapping[str, Any]
    captured_at: float
    place: Place | None = None
    # Whether it has only been glanced at. The store records that as having no detector.
    is_glanced: bool = False

    def with_capture(self, capture: Capture, file_time: float) -> Self:
        """With the time and place that the file states, where it states them."""
        fallback = self.captured_at if _EARLIEST < self.captured_at < _LATEST else file_time
        captured_at = fallback if capture.time is None else capture.time
        return replace(self, captured_at=captured_at, place=capture.place or self.place)


def kept_metadata(given: Mapping[str, Any] | None, old: SourceRecord | None) -> Mapping[str, Any]:
    """A source that is remembered again keeps its metadata, unless some is given."""
    if given is not None:
        return given
    return old.metadata if old else {}


@dataclass(frozen=True)
class KnownFile:
    """What is needed of a source to recognise its file."""

    name: str
    digest: str
    file_state: str | None


class SourceOverview(NamedTuple):
    """What a listing needs of a source."""

    name: str
    captured_at: float
    metadata: dict[str, Any]
    # These three are its recording's, and None for a photo.
    last_time: float | None
    fps: float | None
    complete: bool | None
    tracks: int


@dataclass(frozen=True)
class Perceived:
    """The models' work on one image."""

    size: tuple[int, int]
    preview: bytes
    percepts: list[Percept]
    # None after a glance.
    detector: str | None
    classes: tuple[str, ...]


@dataclass(frozen=True)
class NewFrame:
    source_id: int
    size: tuple[int, int]
    preview: bytes
    # Both are None for a photo.
    position: int | None = None
    time: float | None = None


class NewObject(NamedTuple):
    percept: Percept
    # The track of which it is a view.
    track_id: int | None = None


class Embedding(NamedTuple):
    """An object's vector in one space, with its level against the everyday names."""

    object_id: int
    background: float
    vector: Floats


class Pixels(NamedTuple):
    """A frame's full size, its reduced copy, and the original if it has no file."""

    size: tuple[int, int]
    preview: bytes
    original: bytes | None


@dataclass(frozen=True, eq=False)
class StoredObject:
    """An object, with what is known of its frame, source and entity."""

    id: int
    frame_id: int
    source: str
    frame: int | None
    time: float | None
    metadata: dict[str, Any]
    # The classes that the image's detector could have named.
    classes: tuple[str, ...]
    percept: Percept
    captured_at: float
    place: Place | None
    track: int | None
    entity: int | None
    name: str | None
    # Whether its photo has only been glanced at, so that nothing about it is sure.
    is_glanced: bool = False
    # What it says, if it is a line of text or a barcode. Then its vector is zeros.
    text: str | None = None

    @property
    def is_glimpse(self) -> bool:
        """Whether its box is a glance's rough one, before or after the look."""
        is_superseded = self.percept.quality == SUPERSEDED_QUALITY
        return is_superseded or (self.is_glanced and self.percept.label != SCENE_LABEL)

    @classmethod
    def unstored(cls, number: int, percept: Percept, classes: tuple[str, ...]) -> Self:
        """An object of a photo that is not remembered, so that a query can score it."""
        return cls(number, 0, "", None, None, {}, classes, percept, 0.0, None, None, None, None)

    def evidence(self, score: float) -> Evidence:
        return Evidence(
            id=self.id,
            source=self.source,
            box=self.percept.box,
            score=min(1.0, max(0.0, round(float(score), 6))),
            label=self.percept.label,
            frame=self.frame,
            time=self.time,
            entity=None if self.entity is None else f"{ENTITY_PREFIX}{self.entity}",
            metadata=self.metadata,
            name=self.name,
            seen_at=as_datetime(self.captured_at, self.time or 0),
            gps=self.place,
            text=self.text,
        )


class Time(NamedTuple):
    """Unix seconds, or else seconds into a recording."""

    seconds: float
    is_absolute: bool

    def seconds_to(self, offset: float, began: float) -> float:
        """From this time to a moment `offset` seconds into a recording that `began` then."""
        return (offset + began if self.is_absolute else offset) - self.seconds


@dataclass(frozen=True)
class Filters:
    """What a search may look at. `None` puts no limit."""

    sources: tuple[str, ...] | None = None
    frame_ids: tuple[int, ...] | None = None
    object_ids: tuple[int, ...] | None = None
    labels: tuple[str, ...] | None = None
    entities: tuple[int, ...] | None = None
    tracked_only: bool = False
    since: Time | None = None
    until: Time | None = None
    where: Mapping[str, Any] = field(default_factory=dict)
    photos_only: bool = False
    # True keeps the photos that have only been glanced at, and False all other sources.
    glanced: bool | None = None

    def offsets(self, began: float) -> tuple[float, float] | None:
        """The window in seconds into a recording that `began` then. None if there is none."""
        if self.since is None and self.until is None:
            return None
        start = -math.inf if self.since is None else -self.since.seconds_to(0, began)
        end = math.inf if self.until is None else -self.until.seconds_to(0, began)
        return start, end

    def covers(self, seconds: float, began: float) -> bool:
        """Whether the window holds this moment of a recording that `began` then."""
        if self.since is not None and self.since.seconds_to(seconds, began) < -TIME_TOLERANCE:
            return False
        return self.until is None or self.until.seconds_to(seconds, began) <= TIME_TOLERANCE


@dataclass(frozen=True)
class LogEntry:
    """A run of object ids that were added or removed. The random token identifies the history."""

    id: int
    token: str
    removed: bool
    first_object: int
    last_object: int


@dataclass(frozen=True)
class Call:
    """A tool call's place in its thread: call number `index` of the `count` in one turn."""

    turn: str
    index: int = 0
    count: int = 1


@dataclass(frozen=True)
class Grounding:
    """A working-space entry before Sift and Weave are filled in."""

    object_id: int
    score: float
    question: str
    step: int
    turn_start: int
    # None if no search has judged the object, so that it is neither sure nor unsure.
    sure: bool | None = None
    unchecked: tuple[str, ...] = ()

    def evidence(self, found: StoredObject) -> Evidence:
        """Its object as evidence, with what the search said of it."""
        verdict = {"sure": bool(self.sure), "unchecked": self.unchecked}
        return found.evidence(self.score).model_copy(update=verdict)


def sureness(hit: Evidence, *, searched: bool) -> bool | None:
    """A hit's `sure` as a grounding holds it. Only a search can find a hit unsure."""
    return hit.sure if searched or hit.sure else None
