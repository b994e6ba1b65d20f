"""What goes into the store and what comes out of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from rover_agent.evidence import Box, Evidence
from rover_agent.perception.perceiver import Percept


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


@dataclass(frozen=True)
class Perceived:
    """The models' work on one image."""

    size: tuple[int, int]
    preview: bytes
    percepts: list[Percept]
    detector: str
    classes: tuple[str, ...]


@dataclass(frozen=True)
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

    def evidence(self, score: float) -> Evidence:
        return Evidence(
            id=self.id,
            source=self.source,
            box=self.percept.box,
            score=min(1.0, max(0.0, round(float(score), 6))),
            label=self.percept.label,
            frame=self.frame,
            time=self.time,
            metadata=self.metadata,
        )


@dataclass(frozen=True)
class Filters:
    """What a search may look at. `None` puts no limit."""

    sources: tuple[str, ...] | None = None
    frame_ids: tuple[int, ...] | None = None
    labels: tuple[str, ...] | None = None
    since: float | None = None
    until: float | None = None
    where: Mapping[str, Any] = field(default_factory=dict)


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
