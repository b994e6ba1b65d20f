"""Connections, buffers and overlays."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field
from scipy import ndimage

from rover_agent.geo.changes import EIGHT_NEIGHBOURS
from rover_agent.geo.checks.base import Check, Measurement
from rover_agent.geo.covers import Cover, cover_in, cover_name
from rover_agent.geo.scene import Scene, Undecidable
from rover_agent.media.alignment import Mask

Side = Literal["north", "east", "south", "west"]
# How near a cover must come to a place, in grid pixels.
_REACH = 6


class Connected(Check):
    """With no places given, nearly all of the cover must be one piece."""

    name: ClassVar[str] = "connected"
    cover: Cover = "water"
    # Sides of the picture, or points x, y.
    between: list[Side | tuple[float, float]] = Field(default_factory=list)
    expected: bool = True
    min_share: float = Field(default=0.9, ge=0, le=1)

    def measure(self, scene: Scene) -> Measurement:
        found = cover_in(scene, scene.after, self.cover)
        if not found.any():
            raise Undecidable(f"No {cover_name(self.cover)} is recognised in the edit.")
        # Widened, so that a gap of a pixel or two parts nothing.
        parts, count = ndimage.label(ndimage.maximum_filter(found, 3), EIGHT_NEIGHBOURS)
        if self.between:
            return self._joins_places(scene, found, parts, count)
        return self._is_one_piece(found, parts, count)

    def _is_one_piece(self, found: Mask, parts: np.ndarray, count: int) -> Measurement:
        sizes = np.bincount(parts[found], minlength=count + 1)
        share = float(sizes.max() / sizes.sum())
        reason = f"The largest of {count} pieces holds {share:.0%} of the {cover_name(self.cover)}."
        is_whole = share >= self.min_share
        shown = found if is_whole else found & (parts != sizes.argmax())
        return Measurement(is_whole == self.expected, share, "share", reason, shown)

    def _joins_places(
        self, scene: Scene, found: Mask, parts: np.ndarray, count: int
    ) -> Measurement:
        cover = cover_name(self.cover)
        reached = [set(np.unique(parts[_window(place, scene)])) - {0} for place in self.between]
        joining = set.intersection(*reached)
        if not all(reached):
            reason = f"There is no {cover} at one of {self._places()}."
        elif joining:
            reason = f"The {cover} joins {self._places()}."
        else:
            reason = f"The {cover} does not join {self._places()}."
        holds = all(reached) and bool(joining) == self.expected
        shown_parts = joining or set.union(*reached)
        shown = found & np.isin(parts, list(shown_parts))
        return Measurement(holds, float(count), "pieces", reason, shown)

    def _places(self) -> str:
        names = [
            place if isinstance(place, str) else f"({place[0]:.0f}, {place[1]:.0f})"
            for place in self.between
        ]
        return " and ".join(names) or "all its parts"

    def advice(self) -> str:
        cover = cover_name(self.cover)
        if self.expected:
            return f"Draw the {cover} as one unbroken line that joins {self._places()}."
        return (
            f"Keep the {cover} at {self._places()}, and close it off between them with dry ground."
        )


def _window(place: Side | tuple[float, float], scene: Scene) -> tuple[slice, slice]:
    """The rows and columns of the grid that count as being at `place`."""
    if isinstance(place, str):
        # Aligning may have left a margin without pixels.
        rows = np.flatnonzero(scene.valid.any(axis=1))
        columns = np.flatnonzero(scene.valid.any(axis=0))
        sides: dict[str, tuple[slice, slice]] = {
            "north": np.s_[: rows[0] + _REACH, :],
            "south": np.s_[max(rows[-1] - _REACH, 0) :, :],
            "west": np.s_[:, : columns[0] + _REACH],
            "east": np.s_[:, max(columns[-1] - _REACH, 0) :],
        }
        return sides[place]
    x, y = place
    width, height = scene.size
    if not (0 <= x <= width and 0 <= y <= height):
        raise Undecidable(f"The point {list(place)} lies outside the picture.")
    row = round(y * scene.zoom)
    column = round(x * scene.zoom)
    return np.s_[max(row - _REACH, 0) : row + _REACH, max(column - _REACH, 0) : column + _REACH]


def _agreement(drawn: Mask, expected: Mask, judged: Mask, min_iou: float, what: str) -> Measurement:
    # An outline is allowed to miss by a pixel or two.
    on_outline = ndimage.maximum_filter(expected, 5) != ndimage.minimum_filter(expected, 5)
    judged = judged & ~on_outline
    union = int(((drawn | expected) & judged).sum())
    if not union:
        raise Undecidable(f"The {what} would be empty, or too thin to measure.")
    iou = int((drawn & expected & judged).sum()) / union
    holds = iou >= min_iou
    shown = drawn if holds else (drawn ^ expected) & judged
    reason = f"What is drawn overlaps the true {what} at IoU {iou:.2f}."
    return Measurement(holds, iou, "IoU", reason, shown)


def _layer(scene: Scene, cover: Cover) -> Mask:
    found = cover_in(scene, scene.before, cover)
    if not found.any():
        raise Undecidable(f"No {cover_name(cover)} is recognised in the input.")
    return found


class Buffer(Check):
    name: ClassVar[str] = "buffer"
    around: Cover
    cover: Cover
    distance: float = Field(gt=0)
    unit: Literal["px", "m", "km"] = "px"
    min_iou: float = Field(default=0.85, ge=0, le=1)

    def measure(self, scene: Scene) -> Measurement:
        feature = _layer(scene, self.around)
        # A grid pixel's height and width, in the unit of `distance`.
        spacing = np.ones(2) / scene.zoom
        if self.unit != "px":
            if scene.pixel is None:
                raise Undecidable(f"A distance in {self.unit} needs a projection or `pixel_size`.")
            metres_per_unit = 1000 if self.unit == "km" else 1
            spacing *= np.array(scene.pixel[::-1]) / metres_per_unit
        expected = ndimage.distance_transform_edt(~feature, spacing) <= self.distance
        judged = scene.valid & ~ndimage.maximum_filter(feature, 5)
        drawn = cover_in(scene, scene.after, self.cover)
        return _agreement(drawn, expected, judged, self.min_iou, "buffer")

    def advice(self) -> str:
        cover = cover_name(self.cover)
        around = cover_name(self.around)
        return (
            f"Fill with {cover} all ground within {self.distance:g} {self.unit} of "
            f"every {around} feature, equally on all sides, and nothing further away."
        )


class Overlay(Check):
    name: ClassVar[str] = "overlay"
    first: Cover
    second: Cover
    operation: Literal["intersection", "union", "difference"]
    cover: Cover
    min_iou: float = Field(default=0.85, ge=0, le=1)

    def measure(self, scene: Scene) -> Measurement:
        # Closed, since the colours of one layer meet in a line that has neither.
        first = ndimage.grey_closing(_layer(scene, self.first), 5)
        second = ndimage.grey_closing(_layer(scene, self.second), 5)
        expected = {
            "intersection": first & second,
            "union": first | second,
            "difference": first & ~second,
        }[self.operation]
        drawn = cover_in(scene, scene.after, self.cover)
        return _agreement(drawn, expected, scene.valid, self.min_iou, self.operation)

    def advice(self) -> str:
        where = {
            "intersection": "in both layers",
            "union": "in either layer",
            "difference": "in the first layer and not in the second",
        }[self.operation]
        return f"Fill with {cover_name(self.cover)} exactly the ground that lies {where}."
