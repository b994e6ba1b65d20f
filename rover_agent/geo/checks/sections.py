"""Layers and faults in a cross-section."""

from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field
from scipy import ndimage

from rover_agent.geo.checks.base import Check, Measurement
from rover_agent.geo.covers import Cover, cover_in, cover_name
from rover_agent.geo.scene import Scene, Undecidable, View
from rover_agent.media.alignment import Mask


@dataclass(frozen=True)
class CrossSectionSettings:
    """Shares of a cross-section's width. Set by `benchmarks/geo.py --vary`."""

    # A layer that spans less is missing. A faulted one must span twice as much.
    min_width: float = 0.15
    # A bed's depth is taken over this much, and this far from the fault, on either side.
    beside_fault: float = 0.08


SETTINGS = CrossSectionSettings()


def _band(scene: Scene, view: View, layer: Cover) -> Mask:
    """Opened, since the blend of two layers can have the colour of a third."""
    return np.asarray(ndimage.binary_opening(cover_in(scene, view, layer), np.ones((3, 3))))


def _depths(band: Mask) -> np.ndarray:
    """The layer's middle row in each column, or NaN."""
    counts = band.cumsum(axis=0)
    thickness = counts[-1]
    middle = (2 * counts >= thickness).argmax(axis=0)
    return np.where(thickness > 0, middle, np.nan)


def _largest_throw(depths: np.ndarray, columns: np.ndarray, span: int) -> tuple[float, int]:
    """The bed's largest step down to the right, and its column. `columns` are where the bed is."""
    slope = np.nanmedian(depths[span:] - depths[:-span]) / span

    def level(side: np.ndarray) -> float:
        return float(np.median(depths[side] - slope * side))

    places = range(2 * span, len(columns) - 2 * span, max(1, span // 4))
    if not places:
        return 0.0, columns[0]
    # Each is the step between straight lines through the bed, well clear of either side.
    throws = []
    for at in places:
        left = level(columns[at - 2 * span : at - span])
        right = level(columns[at + span : at + 2 * span])
        throws.append(right - left)
    largest = int(np.abs(throws).argmax())
    return throws[largest], columns[places[largest]]


class LayerOrder(Check):
    name: ClassVar[str] = "layer_order"
    # From the top down.
    layers: list[Cover] = Field(min_length=2)
    min_share: float = Field(default=0.9, ge=0, le=1)

    def measure(self, scene: Scene) -> Measurement:
        bands = [_band(scene, scene.after, layer) for layer in self.layers]
        any_layer = np.any(bands, axis=0)
        absent = [
            layer
            for layer, band in zip(self.layers, bands, strict=True)
            if band.any(axis=0).mean() < SETTINGS.min_width
        ]
        if len(absent) == len(bands):
            raise Undecidable("None of the layers' colours is recognised in the edit.")
        if absent:
            reason = f"The layer {cover_name(absent[0])} is missing."
            return Measurement(False, 0.0, "share", reason, any_layer)
        # (pairs of layers, columns)
        steps = np.array([_depths(lower) - _depths(upper) for upper, lower in pairwise(bands)])
        is_unknown = np.isnan(steps)
        if is_unknown.all(axis=1).any():
            reason = "Two layers never lie above each other."
            return Measurement(False, 0.0, "share", reason, any_layer)
        wrong = np.asarray((steps < 0).any(axis=0))
        share = 1 - float(wrong[~is_unknown.all(axis=0)].mean())
        holds = share >= self.min_share
        shown = any_layer if holds else any_layer & wrong
        reason = f"The layers are in order across {share:.0%} of the section."
        return Measurement(holds, share, "share", reason, shown)

    def advice(self) -> str:
        return (
            f"Stack the layers, from the top down, as: {', '.join(map(cover_name, self.layers))}."
        )


class FaultOffset(Check):
    """`layer` is a marker bed, and `down` the side on which it ends up lower."""

    name: ClassVar[str] = "fault_offset"
    layer: Cover
    down: Literal["left", "right"]
    # Shares of the picture's height.
    min_offset: float = Field(default=0.03, gt=0)
    max_offset: float = Field(default=1.0, gt=0)

    def measure(self, scene: Scene) -> Measurement:
        band = _band(scene, scene.after, self.layer)
        depths = _depths(band)
        height, width = scene.shape
        columns = np.flatnonzero(~np.isnan(depths))
        if len(columns) < 2 * SETTINGS.min_width * width:
            raise Undecidable(
                f"The layer {cover_name(self.layer)} is not recognised across the section."
            )
        span = max(2, round(SETTINGS.beside_fault * width))
        throw, fault_column = _largest_throw(depths, columns, span)
        offset = (throw if self.down == "right" else -throw) / height
        holds = self.min_offset <= offset <= self.max_offset
        near_fault = np.abs(np.arange(width) - fault_column) < 2 * span
        length, unit = scene.length(abs(throw))
        side = "right" if throw > 0 else "left"
        reason = f"The layer steps down {length:,.0f} {unit} to the {side}."
        return Measurement(holds, length, unit, reason, band & near_fault)

    def advice(self) -> str:
        return (
            f"Cut every layer at the fault, and slide the whole {self.down} block down along it "
            "relative to the other, keeping each layer's thickness."
        )
