"""Layers and faults in a cross-section."""

from itertools import pairwise
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field
from scipy import ndimage

from rover_agent.geo.checks.base import Check, Measurement
from rover_agent.geo.covers import Cover, cover_in, spoken
from rover_agent.geo.scene import Scene, Undecidable, View
from rover_agent.media.alignment import Mask

_MIN_WIDTH, _BESIDE_FAULT = 0.15, 0.08


def _band(scene: Scene, view: View, layer: Cover) -> Mask:
    """Opened, since the blend of two layers can have the colour of a third."""
    return np.asarray(ndimage.binary_opening(cover_in(scene, view, layer), np.ones((3, 3))))


def _depths(band: Mask) -> np.ndarray:
    """The layer's middle row in each column, or NaN."""
    counts = band.cumsum(axis=0)
    return np.where(counts[-1] > 0, (2 * counts >= counts[-1]).argmax(axis=0), np.nan)


class LayerOrder(Check):
    name: ClassVar[str] = "layer_order"
    # From the top down.
    layers: list[Cover] = Field(min_length=2)
    min_share: float = Field(default=0.9, ge=0, le=1)

    def measure(self, scene: Scene) -> Measurement:
        bands = [_band(scene, scene.after, layer) for layer in self.layers]
        absent = [
            n for n, b in zip(self.layers, bands, strict=True) if b.any(axis=0).mean() < _MIN_WIDTH
        ]
        if len(absent) == len(bands):
            raise Undecidable("None of the layers' colours is recognised in the edit.")
        if absent:
            reason = f"The layer {spoken(absent[0])} is missing."
            return Measurement(False, 0.0, "share", reason, np.any(bands, axis=0))
        steps = np.array([_depths(lower) - _depths(upper) for upper, lower in pairwise(bands)])
        if np.isnan(steps).all(axis=1).any():
            return Measurement(
                False, 0.0, "share", "Two layers never lie above each other.", np.any(bands, axis=0)
            )
        wrong = np.asarray((steps < 0).any(axis=0))
        share = 1 - float(wrong[~np.isnan(steps).all(axis=0)].mean())
        shown = np.any(bands, axis=0) & (wrong | (share >= self.min_share))
        reason = f"The layers are in order across {share:.0%} of the section."
        return Measurement(share >= self.min_share, share, "share", reason, shown)

    def advice(self) -> str:
        return f"Stack the layers, from the top down, as: {', '.join(map(spoken, self.layers))}."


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
        if len(columns := np.flatnonzero(~np.isnan(depths))) < 2 * _MIN_WIDTH * len(depths):
            raise Undecidable(
                f"The layer {spoken(self.layer)} is not recognised across the section."
            )
        span = max(2, round(_BESIDE_FAULT * len(depths)))
        slope = np.nanmedian(depths[span:] - depths[:-span]) / span

        def throw(at: int) -> float:
            """The step between straight lines through the bed, well clear of either side."""
            sides = columns[at - 2 * span : at - span], columns[at + span : at + 2 * span]
            left, right = (np.median(depths[side] - slope * side) for side in sides)
            return float(right - left)

        places = range(2 * span, len(columns) - 2 * span, max(1, span // 4))
        throws = [throw(at) for at in places] or [0.0]
        step = throws[at := int(np.abs(throws).argmax())]
        wanted = step * (1 if self.down == "right" else -1) / scene.shape[0]
        near = np.abs(np.arange(len(depths)) - columns[places[at] if places else 0]) < 2 * span
        value, unit = scene.length(abs(step))
        reason = (
            f"The layer steps down {value:,.0f} {unit} to the {'right' if step > 0 else 'left'}."
        )
        return Measurement(
            self.min_offset <= wanted <= self.max_offset, value, unit, reason, band & near
        )

    def advice(self) -> str:
        return (
            f"Cut every layer at the fault, and slide the whole {self.down} block down along it "
            "relative to the other, keeping each layer's thickness."
        )
