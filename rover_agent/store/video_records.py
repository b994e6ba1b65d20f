"""The store's records of recordings and tracks."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from rover_agent.evidence import Box
from rover_agent.geometry import Floats


class Sample(NamedTuple):
    """A sampled frame: its number in the recording, and the seconds into it."""

    position: int
    time: float


@dataclass(frozen=True)
class Recording:
    source_id: int
    # The frames sampled a second.
    fps: float
    # Only a folder of frames has one.
    frame_rate: float | None
    size: tuple[int, int]
    complete: bool
    problem: str | None
    # The last frame stored.
    reached: Sample


class Coverage(NamedTuple):
    """Where a moment lies in one recording, in seconds."""

    source: str
    offset: float
    length: float
    fps: float
    # The time of the last sampled frame up to the moment, if any is kept.
    sampled: float | None


@dataclass
class Point:
    """A box that holds from one sampled frame `until` another."""

    position: int
    until: int
    time: float
    box: Box
    score: float


@dataclass(frozen=True, eq=False)
class TrackState:
    """What changes while a track goes on."""

    label: str
    end: float
    is_open: bool
    # A colour histogram for each view, and one of the latest frame.
    colours: Floats
    backdrop: Floats
    # The detector's summed belief in each class. None for an object in a photo.
    votes: Mapping[str, float] | None


@dataclass(frozen=True, eq=False)
class TrackRecord:
    id: int
    source_id: int
    entity_id: int
    start: float
    state: TrackState
    # When its source began, in Unix seconds.
    began: float
    # None for a photo.
    recording_length: float | None


class TrackSpan(NamedTuple):
    id: int
    start: float
    end: float
    # How sure its link to an earlier track is, if it has one.
    link_score: float | None
