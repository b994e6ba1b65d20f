"""Crossings that were not seen, behind others or on the way in or out of view. They are unsure.

There an object is often lost before a line, or found after it. Counts without it would be low.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from rover_agent.evidence import Box
from rover_agent.geometry import Doubles, inside
from rover_agent.store.paths import Paths, Waypoint
from rover_agent.store.video_records import Recording
from rover_agent.video.borders import Footfall, Line, Passage, feet_of
from rover_agent.video.trajectories import Trajectory, is_at_edge


@dataclass(frozen=True)
class Coasting:
    """How a path is carried on past its end. Tuned with benchmarks/frames.py."""

    # Its speed is fitted to this long at that end, and fades with this time constant.
    fitted_seconds: float = 1.0
    fading_seconds: float = 2.0
    # A shorter path has no speed to go by.
    least_seconds: float = 0.45
    # It is carried on for up to this long, in steps of this long.
    seconds: float = 2.5
    step_seconds: float = 0.125
    # Other boxes must cover this share of it on average, until it has crossed.
    hidden_share: float = 0.6
    # A track that begins this share of the box's side from it may be the same object.
    takeover_share: float = 0.2
    # An entity that is found again within this long has been hidden meanwhile.
    return_seconds: float = 30.0


COASTING = Coasting()


class _Coast:
    """A box that drifts on from one end of a trajectory, or back from it. `times` lead away."""

    def __init__(self, way: Trajectory, end: Waypoint, length: float) -> None:
        self.is_backwards = end is way.first
        offsets = np.arange(0, COASTING.seconds, COASTING.step_seconds)
        sign = -1 if self.is_backwards else 1
        times = end.sample.time + sign * offsets
        is_filmed = (times >= 0) & (times <= length)
        spans = COASTING.fading_seconds * -np.expm1(-offsets[is_filmed] / COASTING.fading_seconds)
        self.times = times[is_filmed]
        self.boxes = np.array(end.box) + np.outer(sign * spans, np.tile(_velocity(way, end), 2))

    def crossings(self, line: Line, size: tuple[int, int]) -> list[Passage]:
        order = np.argsort(self.times)
        return line.crossings(Footfall(self.times[order], self.boxes[order], size), goes_on=False)

    def leaves_view(self, size: tuple[int, int]) -> bool:
        """Whether it starts at the frame's edge, and most of it drifts out over that."""
        frame = np.array([[0, 0, *size]], np.float32)
        share_left = inside(self.boxes[-1:].astype(np.float32), frame)[0, 0]
        return is_at_edge(Box(*self.boxes[0]), size) and share_left < 1 - COASTING.hidden_share

    def up_to(self, time: float) -> tuple[Doubles, Doubles]:
        is_before = self.times >= time if self.is_backwards else self.times <= time
        return self.times[is_before], self.boxes[is_before]


def _has_speed(way: Trajectory) -> bool:
    return way.tracks[-1].end - way.tracks[0].start >= COASTING.least_seconds


def _velocity(way: Trajectory, end: Waypoint) -> Doubles:
    """Of the feet, in pixels a second."""
    is_near = np.abs(way.times - end.sample.time) <= COASTING.fitted_seconds
    if is_near.sum() < 3:
        return np.zeros(2)
    feet = feet_of(way.boxes[is_near])
    return np.asarray(np.polyfit(way.times[is_near] - end.sample.time, feet, 1)[0])


def hidden_crossings(
    paths: Paths, recording: Recording, way: Trajectory, line: Line
) -> Iterator[Passage]:
    """Those just before a trajectory begins, and just after it ends."""
    if way.is_summary or not _has_speed(way):
        return
    ends = [way.first] if way.is_whole else []
    if not way.goes_on:
        ends.append(way.last)
    for end in ends:
        if way.is_still_at(end):
            continue
        coast = _Coast(way, end, recording.reached.time)
        leaves_view = coast.leaves_view(recording.size)
        for passage in coast.crossings(line, recording.size):
            if not leaves_view and _is_ruled_out(paths, recording, way, end, line):
                continue
            others = _others(paths, recording, way, coast)
            is_hidden = leaves_view or _is_hidden(coast, passage.time, others)
            if is_hidden and not _is_taken_over(coast, passage.time, others):
                yield passage


def _is_ruled_out(
    paths: Paths, recording: Recording, way: Trajectory, end: Waypoint, line: Line
) -> bool:
    """Whether the entity's own track beyond this end says otherwise.

    Only the earlier of two coasts into the gap between them, and only to the later one's side.
    """
    time = end.sample.time
    reach = COASTING.return_seconds
    nearby = paths.outlines(recording.source_id, time - reach, time + reach)
    own = [track for track in nearby if track.entity_id == way.entity]
    if end is way.first:
        return any(track.end < time for track in own)
    later = next((track for track in own if track.start > time), None)
    if later is None:
        return False
    found = paths.waypoints([later.id], until=later.start).get(later.id, [end])[0]
    times = np.array([time, later.start])
    straight = Footfall(times, np.array([end.box, found.box]), recording.size)
    return not line.crossings(straight, goes_on=False)


def _others(paths: Paths, recording: Recording, way: Trajectory, coast: _Coast) -> list[Trajectory]:
    """The other entities' tracks around the time of a coast."""
    since = float(coast.times.min()) - COASTING.seconds
    until = float(coast.times.max()) + COASTING.seconds
    outlines = paths.outlines(recording.source_id, since, until)
    theirs = [track for track in outlines if track.entity_id != way.entity]
    waypoints = paths.waypoints((track.id for track in theirs), since, until)
    return [
        Trajectory([(one, waypoints[one.id])], recording) for one in theirs if one.id in waypoints
    ]


def _is_hidden(coast: _Coast, until: float, others: Sequence[Trajectory]) -> bool:
    shares = []
    for time, box in zip(*coast.up_to(until), strict=True):
        in_view = [way.at(time).box for way in others if way.times[0] <= time <= way.times[-1]]
        boxes = np.array(in_view, np.float32).reshape(-1, 4)
        shares.append(min(1.0, inside(np.array([box], np.float32), boxes).sum()))
    return bool(np.mean(shares) >= COASTING.hidden_share)


def _is_taken_over(coast: _Coast, until: float, others: Sequence[Trajectory]) -> bool:
    """Whether another track may be the same object, and has this crossing itself.

    Of two such halves, only the earlier coasts into the gap between them.
    """
    times, boxes = (coast.times, coast.boxes) if coast.is_backwards else coast.up_to(until)
    for way in filter(_has_speed, others):
        time = way.tracks[0].end if coast.is_backwards else way.tracks[0].start
        if times.min() <= time <= times.max():
            box = boxes[np.abs(times - time).argmin()]
            side = math.sqrt((box[2:] - box[:2]).prod())
            if np.abs(box - way.at(time).box).mean() <= COASTING.takeover_share * side:
                return True
    return False
