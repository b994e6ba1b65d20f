"""Connections, buffers and overlays."""

from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field
from scipy import ndimage

from rover_agent.geo.checks.base import Check, Measurement
from rover_agent.geo.covers import Cover, cover_in, spoken
from rover_agent.geo.scene import Scene, Undecidable
from rover_agent.media.alignment import Mask

Side = Literal["north", "east", "south", "west"]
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
        found, cover = cover_in(scene, scene.after, self.cover), spoken(self.cover)
        if not found.any():
            raise Undecidable(f"No {cover} is recognised in the edit.")
        parts, count = ndimage.label(ndimage.maximum_filter(found, 3), np.ones((3, 3)))
        sizes = np.bincount(parts[found], minlength=count + 1)
        if not self.between:
            share = float(sizes.max() / sizes.sum())
            reason = f"The largest of {count} pieces holds {share:.0%} of the {cover}."
            is_whole = share >= self.min_share
            stray = found & (parts != sizes.argmax())
            return Measurement(
                is_whole == self.expected, share, "share", reason, found if is_whole else stray
            )
        reached = [
            set(np.unique(parts[self._window(place, scene)])) - {0} for place in self.between
        ]
        joined = set.intersection(*reached)
        reason = f"The {cover} {'joins' if joined else 'does not join'} {self._places()}."
        if not all(reached):
            reason = f"There is no {cover} at one of {self._places()}."
        holds = all(reached) and bool(joined) == self.expected
        shown = found & np.isin(parts, list(joined or set.union(*reached)))
        return Measurement(holds, float(count), "pieces", reason, shown)

    @staticmethod
    def _window(place: Side | tuple[float, float], scene: Scene) -> Any:
        if isinstance(place, str):
            # Aligning may have left a margin without pixels.
            rows, columns = (np.flatnonzero(scene.valid.any(axis=axis)) for axis in (1, 0))
            return {
                "north": np.s_[: rows[0] + _REACH],
                "south": np.s_[max(rows[-1] - _REACH, 0) :],
                "west": np.s_[:, : columns[0] + _REACH],
                "east": np.s_[:, max(columns[-1] - _REACH, 0) :],
            }[place]
        if not (0 <= place[0] <= scene.size[0] and 0 <= place[1] <= scene.size[1]):
            raise Undecidable(f"The point {list(place)} lies outside the picture.")
        x, y = (round(value * scene.zoom) for value in place)
        return np.s_[max(y - _REACH, 0) : y + _REACH, max(x - _REACH, 0) : x + _REACH]

    def _places(self) -> str:
        names = (p if isinstance(p, str) else f"({p[0]:.0f}, {p[1]:.0f})" for p in self.between)
        return " and ".join(names) or "all its parts"

    def advice(self) -> str:
        cover = spoken(self.cover)
        if self.expected:
            return f"Draw the {cover} as one unbroken line that joins {self._places()}."
        return (
            f"Keep the {cover} at {self._places()}, and close it off between them with dry ground."
        )


def _agreement(drawn: Mask, expected: Mask, judged: Mask, needed: float, what: str) -> Measurement:
    # An outline is allowed to miss by a pixel or two.
    judged = judged & (ndimage.maximum_filter(expected, 5) == ndimage.minimum_filter(expected, 5))
    if not (either := int(((drawn | expected) & judged).sum())):
        raise Undecidable(f"The {what} would be empty, or too thin to measure.")
    share = int((drawn & expected & judged).sum()) / either
    reason = f"What is drawn overlaps the true {what} at IoU {share:.2f}."
    return Measurement(
        share >= needed,
        share,
        "IoU",
        reason,
        drawn if share >= needed else (drawn ^ expected) & judged,
    )


def _layer(scene: Scene, cover: Cover) -> Mask:
    if not (found := cover_in(scene, scene.before, cover)).any():
        raise Undecidable(f"No {spoken(cover)} is recognised in the input.")
    return found


class Buffer(Check):
    name: ClassVar[str] = "buffer"
    around: Cover
    cover: Cover
    distance: float = Field(gt=0)
    unit: Literal["px", "m", "km"] = "px"
    min_iou: float = Field(default=0.85, ge=0, le=1)

    def measure(self, scene: Scene) -> Measurement:
        feature, spacing = _layer(scene, self.around), np.ones(2) / scene.zoom
        if self.unit != "px":
            if scene.pixel is None:
                raise Undecidable(f"A distance in {self.unit} needs a projection or `pixel_size`.")
            spacing *= np.array(scene.pixel[::-1]) / (1000 if self.unit == "km" else 1)
        expected = ndimage.distance_transform_edt(~feature, spacing) <= self.distance
        judged = scene.valid & ~ndimage.maximum_filter(feature, 5)
        drawn = cover_in(scene, scene.after, self.cover)
        return _agreement(drawn, expected, judged, self.min_iou, "buffer")

    def advice(self) -> str:
        return (
            f"Fill with {spoken(self.cover)} all ground within {self.distance:g} {self.unit} of "
            f"every {spoken(self.around)} feature, equally on all sides, and nothing further away."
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
        a, b = (ndimage.grey_closing(_layer(scene, one), 5) for one in (self.first, self.second))
        expected = {"intersection": a & b, "union": a | b, "difference": a & ~b}[self.operation]
        drawn = cover_in(scene, scene.after, self.cover)
        return _agreement(drawn, expected, scene.valid, self.min_iou, self.operation)

    def advice(self) -> str:
        where = {
            "intersection": "in both layers",
            "union": "in either layer",
            "difference": "in the first layer and not in the second",
        }[self.operation]
        return f"Fill with {spoken(self.cover)} exactly the ground that lies {where}."
