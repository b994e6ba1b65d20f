"""Buffers and overlays."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field
from scipy import ndimage

from rover_agent.geo.changes import EIGHT_NEIGHBOURS
from rover_agent.geo.checks.base import Check
from rover_agent.geo.covers import Cover, cover_in, cover_name, input_cover
from rover_agent.geo.measurement import Measurement
from rover_agent.geo.overlap import overlap_of
from rover_agent.geo.scene import Scene, TaskLacks, Undecidable
from rover_agent.geometry import Floats
from rover_agent.media.alignment import Mask

# How far a thin line's colour must come from the ground's towards its own.
_MIN_BLEND = 0.3


def _agreement(drawn: Mask, expected: Mask, judged: Mask, min_iou: float, what: str) -> Measurement:
    found = overlap_of(drawn, expected, judged)
    if found is None:
        raise Undecidable(f"The {what} would be empty, or too thin to measure.")
    holds = found.reaches(min_iou)
    reason = f"What is drawn overlaps the true {what} {found.in_words()}."
    return Measurement(holds, found.iou, "IoU", reason, drawn if holds else found.wrong)


def _with_thin_lines(feature: Mask, pixels: Floats) -> Mask:
    """A stream of one pixel is a blend of its own colour and the ground's. It counts if joined."""
    if feature.all():
        return feature
    ground = np.median(pixels[~feature], axis=0)
    towards = np.median(pixels[feature], axis=0) - ground
    contrast = max(float(np.linalg.norm(towards)), 1e-6)
    blend = (pixels - ground) @ towards / contrast**2
    off_blend = np.linalg.norm(pixels - ground - blend[..., None] * towards, axis=2) / contrast
    faded = (blend > _MIN_BLEND) & (off_blend < blend / 2) & ~feature
    # Only lines: neither the feature's own soft edge, nor a broad area of a paler colour.
    lines = faded & ~ndimage.binary_opening(faded, np.ones((4, 4)))
    joined = ndimage.binary_propagation(feature, EIGHT_NEIGHBOURS, feature | lines)
    return np.asarray(feature | (joined & ~ndimage.maximum_filter(feature, 3)))


class Buffer(Check):
    name: ClassVar[str] = "buffer"
    around: Cover
    cover: Cover
    distance: float = Field(gt=0)
    unit: Literal["px", "m", "km"] = "px"
    min_iou: float = Field(default=0.85, ge=0, le=1)

    def measure(self, scene: Scene) -> Measurement:
        feature = input_cover(scene, self.around)
        # A grid pixel's height and width, in the unit of `distance`.
        spacing = np.ones(2) / scene.zoom
        if self.unit != "px":
            if scene.pixel is None:
                raise TaskLacks(f"A distance in {self.unit} needs a projection or `pixel_size`.")
            metres_per_unit = 1000 if self.unit == "km" else 1
            spacing *= np.array(scene.pixel[::-1]) / metres_per_unit
        expected = ndimage.distance_transform_edt(~feature, spacing) <= self.distance
        drawn = cover_in(scene, scene.after, self.cover)
        # A faded line may be a thin stream or a contour, so it may have a buffer, or none.
        faded = _with_thin_lines(feature, scene.before.pixels)
        optional = ndimage.distance_transform_edt(~faded, spacing) <= self.distance + 2 * spacing[0]
        drawn &= expected | ~optional
        judged = scene.valid & ~ndimage.maximum_filter(feature, 5)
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
        first = ndimage.grey_closing(input_cover(scene, self.first), 5)
        second = ndimage.grey_closing(input_cover(scene, self.second), 5)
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
