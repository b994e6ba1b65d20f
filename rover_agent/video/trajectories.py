"""An entity's way through a recording: its tracks, joined where it was only hidden or lost."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from rover_agent.evidence import Box
from rover_agent.geometry import box_area, box_iou, edge_margin
from rover_agent.store.paths import TrackOutline, Waypoint
from rover_agent.store.store import Store
from rover_agent.store.video_records import Recording, Sample


@dataclass(frozen=True)
class Bridging:
    """Which gaps are bridged, and which of those leave doubt."""

    # Any gap up to this long, if the object need not have gone faster than this many of its mean
    # sides a second, and did not leave the view.
    seconds: float = 6.0
    speed: float = 3.0
    # A box within this share of the frame's shorter side is at its edge.
    edge_share: float = 0.04
    # Two boxes that overlap this much are in one spot.
    same_spot_iou: float = 0.6
    # An object stands still if it is in one spot for this long.
    still_seconds: float = 1.0
    # What happens in a gap that is longer than both of these was not clearly seen.
    clear_seconds: float = 3.0
    clear_frames: float = 2.5


BRIDGING = Bridging()


def is_at_edge(box: Box, size: tuple[int, int]) -> bool:
    return edge_margin(box, size) < BRIDGING.edge_share * min(size)


def is_same_spot(first: Box, second: Box) -> bool:
    return box_iou(first, second) > BRIDGING.same_spot_iou


class Trajectory:
    """Tracks of one entity that follow one another, each with its waypoints."""

    def __init__(
        self, parts: Sequence[tuple[TrackOutline, Sequence[Waypoint]]], recording: Recording
    ) -> None:
        self.parts = list(parts)
        self.tracks = [track for track, _ in parts]
        self.entity = self.tracks[0].entity_id
        self.waypoints = [waypoint for _, own in parts for waypoint in own]
        self.first = self.waypoints[0]
        self.last = self.waypoints[-1]
        self.times = np.array([waypoint.sample.time for waypoint in self.waypoints])
        self.boxes = np.array([waypoint.box for waypoint in self.waypoints], np.float64)
        self.goes_on = self.tracks[-1].is_open and not recording.complete
        self.is_summary = any(track.is_summary for track in self.tracks)
        self._clear_seconds = max(BRIDGING.clear_seconds, BRIDGING.clear_frames / recording.fps)

    @property
    def is_whole(self) -> bool:
        """False if only its later waypoints were read."""
        return self.first.sample.time <= self.tracks[0].start

    def nearest(self, time: float) -> Waypoint:
        return self.waypoints[int(np.abs(self.times - time).argmin())]

    def at(self, time: float) -> Waypoint:
        """Between two waypoints, with the nearer one's position."""
        box = Box(*(float(np.interp(time, self.times, edge)) for edge in self.boxes.T))
        return Waypoint(Sample(self.nearest(time).sample.position, time), box)

    def track_at(self, time: float) -> TrackOutline:
        begun = [track for track in self.tracks if track.start <= time]
        return begun[-1] if begun else self.tracks[0]

    def is_still_at(self, end: Waypoint) -> bool:
        """Whether it stands still at its first waypoint, or at its last."""
        inwards = BRIDGING.still_seconds * (1 if end is self.first else -1)
        return is_same_spot(self.at(end.sample.time + inwards).box, end.box)

    def is_clear_at(self, time: float) -> bool:
        """Whether it was seen shortly before and after a moment at which it moved."""
        after = min(int(np.searchsorted(self.times, time)), len(self.times) - 1)
        gap = self.times[after] - self.times[max(after - 1, 0)]
        return bool(gap <= self._clear_seconds) and not self.is_summary

    def is_clear_between(self, start: float, end: float) -> bool:
        """Whether it was not out of sight for long in this time."""
        within = (min(to, end) - max(since, start) for since, to in self.gaps())
        return max(within, default=0.0) <= self._clear_seconds and not self.is_summary

    def gaps(self) -> list[tuple[float, float]]:
        """The times between two waypoints in which it was not seen to stand still."""
        steps = pairwise(self.waypoints)
        return [(last.sample.time, now.sample.time) for last, now in steps if not now.is_held]


def trajectories_of(
    store: Store,
    recording: Recording,
    tracks: Sequence[TrackOutline],
    stayed: Callable[[Trajectory, Trajectory], bool],
    since: float = -1.0,
) -> list[Trajectory]:
    """Those of these tracks, which are in order, from the time `since` on.

    `stayed` says whether an object was there throughout the gap between two of them.
    """
    waypoints = store.paths.waypoints((track.id for track in tracks), since)
    chains: dict[int, list[list[Trajectory]]] = defaultdict(list)
    for track in tracks:
        if track.id not in waypoints:
            continue
        piece = Trajectory([(track, waypoints[track.id])], recording)
        own = chains[track.entity_id]
        if own and _continues(own[-1][-1], piece, recording.size, stayed):
            own[-1].append(piece)
        else:
            own.append([piece])
    return [
        Trajectory([part for piece in chain for part in piece.parts], recording)
        for own in chains.values()
        for chain in own
    ]


def _continues(
    earlier: Trajectory,
    later: Trajectory,
    size: tuple[int, int],
    stayed: Callable[[Trajectory, Trajectory], bool],
) -> bool:
    gap = later.first.sample.time - earlier.last.sample.time
    if gap <= 0:
        return False
    lost = earlier.last.box
    found = later.first.box
    has_left_view = is_at_edge(lost, size) and is_at_edge(found, size)
    reach = (1 + BRIDGING.speed * gap) * math.sqrt(box_area(lost))
    is_near = math.dist(lost[:2], found[:2]) <= reach
    if gap <= BRIDGING.seconds and is_near and not has_left_view:
        return True
    return is_same_spot(lost, found) and stayed(earlier, later)
