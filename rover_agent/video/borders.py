"""When a path passes over a line or an area's border. An object is where its box meets the ground.

A box jitters, so a side counts only once the object is well into it, or has kept to it for a while.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import shapely
from scipy.ndimage import median_filter

from rover_agent.errors import RoverError
from rover_agent.events import Corner, Direction
from rover_agent.geometry import Doubles


@dataclass(frozen=True)
class Hysteresis:
    """Depths are shares of the box's mean side. Tuned with benchmarks/frames.py."""

    # A side counts at the first depth. It does at the second if the object keeps to it for this
    # long, or if the path begins or ends there.
    firm_depth: float = 0.2
    slight_depth: float = 0.025
    holding_seconds: float = 2.0
    # Boxes are the median over this long before and after, so that one bad box crosses nothing.
    median_seconds: float = 0.25
    # Feet within this share of the frame's shorter side from its edge count as that far from it.
    rim_share: float = 0.015


HYSTERESIS = Hysteresis()

# Bounds the work for a small box that jumps far.
_MOST_STEPS = 50


class Passage(NamedTuple):
    time: float
    # None at an area's border.
    direction: Direction | None = None


class Span(NamedTuple):
    """A time within an area. An end is None where the path itself begins or ends inside."""

    entered: float | None
    left: float | None


class _Run(NamedTuple):
    """A stretch of a path on one side."""

    is_positive: bool
    start: float
    seconds: float
    depth: float


def feet_of(boxes: Doubles) -> Doubles:
    """(n, 2): the middle of each box's bottom edge."""
    return np.stack([(boxes[:, 0] + boxes[:, 2]) / 2, boxes[:, 3]], axis=1)


class Footfall:
    """The bottom centres of a path's boxes, steadied, in steps too short to jump over a zone."""

    def __init__(self, times: Doubles, boxes: Doubles, size: tuple[int, int]) -> None:
        sides = np.sqrt((boxes[:, 2:] - boxes[:, :2]).clip(min=1).prod(axis=1))
        feet = _steadied(times, feet_of(boxes)).clip(_rim(size), np.array(size) - _rim(size))
        strides = np.linalg.norm(np.diff(feet, axis=0), axis=1) / sides[1:]
        steps = np.ceil(strides / HYSTERESIS.slight_depth).clip(1, _MOST_STEPS)
        known = np.concatenate([[0], steps.cumsum()])
        every = np.arange(known[-1] + 1)
        self.times = np.interp(every, known, times)
        self.sides = np.interp(every, known, sides)
        self.feet = np.stack([np.interp(every, known, axis) for axis in feet.T], axis=1)


def _rim(size: tuple[int, int]) -> float:
    return HYSTERESIS.rim_share * min(size)


def _steadied(times: Doubles, feet: Doubles) -> Doubles:
    if len(times) < 3:
        return feet
    interval = float(np.median(np.diff(times)))
    reach = int(HYSTERESIS.median_seconds / interval + 0.25)
    steady = np.asarray(median_filter(feet, size=(2 * reach + 1, 1), mode="nearest"))
    # A box that stands still, or is hidden, has no neighbours in time to be compared with.
    is_apart = np.diff(times) > 2 * HYSTERESIS.median_seconds
    is_alone = np.append(is_apart, False) | np.insert(is_apart, 0, False)
    return np.where(is_alone[:, None], feet, steady)


def check_shape(points: Sequence[Corner], size: tuple[int, int] | None) -> None:
    """Raise a RoverError unless these make a line or an area, within a frame of `size` if given."""
    shape = shapely.LineString(points) if len(points) == 2 else shapely.Polygon(points)
    if max(abs(value) for point in points for value in point) <= 1:
        raise RoverError("A zone's points are pixels, and not shares of the frame. Scale them.")
    if shape.length == 0 or (len(points) > 2 and shape.convex_hull.area == 0):
        raise RoverError("These points make no line or area. Give two ends, or an area's corners.")
    if not shape.is_valid:
        raise RoverError("This area's sides cross. Give its corners in order around it.")
    if size is not None and not shape.intersects(_ground(size)):
        raise RoverError(
            f"The points {list(points)} lie outside the {size[0]}x{size[1]} frame, or along its "
            "very edge. Give them as (x, y) in its pixels."
        )


def _ground(size: tuple[int, int]) -> shapely.Polygon:
    """Where feet can be."""
    rim = _rim(size)
    return shapely.box(rim, rim, size[0] - rim, size[1] - rim)


class Line:
    def __init__(self, points: Sequence[Corner]) -> None:
        self._start, end = np.array(points, np.float64)
        self._length = math.dist(self._start, end)
        self._along = (end - self._start) / self._length
        self._normal = np.array([-self._along[1], self._along[0]])

    @property
    def directions(self) -> list[Direction]:
        return sorted([self._direction(True), self._direction(False)])

    def crossings(self, path: Footfall, *, goes_on: bool) -> list[Passage]:
        """Going around an end of the line is none. `goes_on` says that the path is unfinished."""
        offsets = path.feet - self._start
        _, changes = _side_changes(path.times, offsets @ self._normal / path.sides, goes_on)
        found = []
        for run in changes:
            along = np.interp(run.start, path.times, offsets @ self._along)
            slack = HYSTERESIS.slight_depth * np.interp(run.start, path.times, path.sides)
            if -slack <= along <= self._length + slack:
                found.append(Passage(run.start, self._direction(run.is_positive)))
        return found

    def _direction(self, is_positive: bool) -> Direction:
        across, down = self._normal if is_positive else -self._normal
        if abs(across) >= abs(down):
            return "right" if across > 0 else "left"
        return "down" if down > 0 else "up"


class Area:
    """With no points, it is the whole view."""

    def __init__(self, points: Sequence[Corner] | None, size: tuple[int, int]) -> None:
        whole = shapely.box(0, 0, *size)
        self._shape = whole if points is None else shapely.Polygon(points)
        # A side along the frame's edge is no border: whoever is cut off there stands on it.
        self._border = self._shape.boundary.intersection(_ground(size))

    def spans(self, path: Footfall, *, goes_on: bool) -> list[Span]:
        """`goes_on` says that the path is unfinished."""
        starts_inside, changes = _side_changes(path.times, self._depths(path), goes_on)
        ends: list[float | None] = [run.start for run in changes]
        if starts_inside:
            ends.insert(0, None)
        if len(ends) % 2:
            ends.append(None)
        return [Span(*pair) for pair in zip(ends[::2], ends[1::2], strict=True)]

    def _depths(self, path: Footfall) -> Doubles:
        signs = np.where(shapely.intersects_xy(self._shape, *path.feet.T), 1.0, -1.0)
        if self._border.is_empty:
            return signs
        distances = shapely.distance(shapely.points(path.feet), self._border)
        # Even a narrow area must have a part that is firmly inside.
        deep_enough = self._shape.area / self._shape.length / 2
        inner_sides = np.minimum(path.sides, deep_enough / HYSTERESIS.firm_depth)
        return np.asarray(signs * distances / np.where(signs > 0, inner_sides, path.sides))


def _side_changes(times: Doubles, depths: Doubles, goes_on: bool) -> tuple[bool, list[_Run]]:
    """Whether the path starts on the positive side, and each run that takes it to the other."""
    runs = _runs(times, depths)
    counting = [run for run in runs if _is_firm(run)]
    if not counting:
        return max(runs, key=lambda run: run.seconds).is_positive, []
    if runs[0].depth >= HYSTERESIS.slight_depth:
        counting.insert(0, runs[0])
    if runs[-1].depth >= HYSTERESIS.slight_depth and not goes_on:
        counting.append(runs[-1])
    changes = [run for last, run in pairwise(counting) if run.is_positive != last.is_positive]
    return counting[0].is_positive, changes


def _is_firm(run: _Run) -> bool:
    is_held = run.depth >= HYSTERESIS.slight_depth and run.seconds >= HYSTERESIS.holding_seconds
    return is_held or run.depth >= HYSTERESIS.firm_depth


def _runs(times: Doubles, depths: Doubles) -> list[_Run]:
    is_positive = depths > 0
    after = np.flatnonzero(is_positive[1:] != is_positive[:-1]) + 1
    before = after - 1
    shares = depths[before] / (depths[before] - depths[after])
    moments = times[before] + shares * (times[after] - times[before])
    bounds = [float(times[0]), *moments.tolist(), float(times[-1])]
    return [
        _Run(bool(part[0] > 0), start, end - start, float(np.abs(part).max()))
        for part, (start, end) in zip(np.split(depths, after), pairwise(bounds), strict=True)
    ]
