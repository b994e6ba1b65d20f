"""What goes into the store and what comes out of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple, Self

from rover_agent.evidence import ENTITY_PREFIX, Box, Evidence
from rover_agent.media.capture import Capture
from rover_agent.media.metadata import Place
from rover_agent.perception.perceiver import Percept

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# A camera may state any year, and a datetime near year 1 or 9999 overflows in another zone.
_EARLIEST = datetime(1000, 1, 1, tzinfo=UTC).timestamp()
_LATEST = datetime(9000, 1, 1, tzinfo=UTC).timestamp()


@dataclass(frozen=True)
class Space:
    """The vectors of one encoder."""

    id: int
    fingerprint: str
    model: str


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

    def with_capture(self, capture: Capture, file_time: float) -> Self:
        """With the time and place that the file states, where it states them."""
        fallback = self.captured_at if _EARLIEST < self.captured_at < _LATEST else file_time
        captured_at = fallback if capture.time is None else capture.time
        return replace(self, captured_at=captured_at, place=capture.place or self.place)


@dataclass(frozen=True)
class KnownFile:
    """What is needed of a source to recognise its file."""

    name: str
    digest: str
    file_state: str | None


@dataclass(frozen=True)
class Perceived:
    """The models' work on one image."""

    size: tuple[int, int]
    preview: bytes
    percepts: list[Percept]
    detector: str
    classes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class StoredObject:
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

    def evidence(self, score: float) -> Evidence:
        captured_at = min(max(self.captured_at, _EARLIEST), _LATEST)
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
            seen_at=_EPOCH + timedelta(seconds=captured_at + (self.time or 0)),
            gps=self.place,
        )


class Time(NamedTuple):
    """Unix seconds, or else seconds into a recording."""

    seconds: float
    is_absolute: bool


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

    def covers(self, seconds: float, began: float) -> bool:
        """Whether this moment of a recording lies in the window, to the millisecond."""
        return all(
            sign * (seconds + began * edge.is_absolute - edge.seconds) >= -1e-3
            for sign, edge in ((1, self.since), (-1, self.until))
            if edge is not None
        )


@dataclass(frozen=True)
class Change:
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
