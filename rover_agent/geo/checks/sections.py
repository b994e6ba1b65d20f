"""Layers and faults in a cross-section."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import ClassVar

import numpy as np
from pydantic import Field, field_validator
from scipy import ndimage

from rover_agent.geo import wording
from rover_agent.geo.checks.base import Check
from rover_agent.geo.contacts import is_layered
from rover_agent.geo.covers import Cover, cover_in, cover_name
from rover_agent.geo.faults import Fault, Kind, Side, new_faults
from rover_agent.geo.folds import fold_relief
from rover_agent.geo.measurement import Measurement
from rover_agent.geo.scene import Scene, Undecidable, View
from rover_agent.media.alignment import Mask


@dataclass(frozen=True)
class CrossSectionSettings:
    """Shares of a cross-section's width. Set by `benchmarks/geo.py --vary`."""

    # A layer that spans less is missing. A faulted one must span twice as much.
    min_width: float = 0.15
    # A bed's depth is taken over this much, and this far from the fault, on either side.
    beside_fault: float = 0.08
    # A fault that is like the reference's lies within this much of it.
    like_place: float = 0.3
    # Its dip is within this many degrees of the reference's, and its throw within this factor.
    like_dip: float = 25.0
    like_throw: float = 3.0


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
    """A fault has slipped. `layer` is a marker bed, and `down` the side that ends up lower.

    `dips` is the side towards which the fault descends. Where `kind` or `cuts_every_bed` is
    left out, it is that of the reference's fault. So is `down`, if `kind` and `dips` are left out.
    """

    name: ClassVar[str] = "fault_offset"
    layer: Cover | None = None
    down: Side | None = None
    # Shares of the picture's height.
    min_offset: float = Field(default=0.03, gt=0)
    max_offset: float = Field(default=1.0, gt=0)
    kind: Kind | None = None
    dips: Side | None = None
    dip_degrees: float | None = Field(default=None, gt=0, le=90)
    tolerance_degrees: float = Field(default=15, gt=0, le=90)
    # False asks for nothing, and keeps the reference from asking.
    cuts_every_bed: bool | None = None

    @field_validator("kind", "dips", mode="before")
    @classmethod
    def _any_name(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        word = value.strip().lower()
        return "reverse" if word == "thrust" else word

    def measure(self, scene: Scene) -> Measurement:
        band = None if self.layer is None else _marker(scene, self.layer)
        faults = new_faults(scene)
        if not faults:
            return self._without_fault(scene, band)
        wanted = self._completed(scene)
        found = [wanted._of_fault(scene, fault, band) for fault in faults]
        if len({measurement.holds for measurement in found}) == 1:
            return found[0]
        reason = f"There are {len(faults)} faults, and only some of them are as asked."
        mask = np.any([fault.mask(scene.shape) for fault in faults], axis=0)
        return Measurement(None, found[0].value, found[0].unit, reason, mask)

    def _completed(self, scene: Scene) -> "FaultOffset":
        """This check, with what it leaves out taken from the reference, or else the instruction."""
        faults = new_faults(scene.expected) if scene.has_reference else []
        taken: dict[str, object] = {}
        kinds = {fault.kind for fault in faults} or wording.fault_kinds(scene.instruction)
        sides = {fault.down for fault in faults}
        # `down` and `dips` together settle the kind.
        if len(kinds) == 1 and not (self.kind or (self.down and self.dips)):
            taken["kind"] = kinds.pop()
        if len(sides) == 1 and not (self.down or self.kind or self.dips):
            taken["down"] = sides.pop()
        if faults and self.cuts_every_bed is None:
            taken["cuts_every_bed"] = all(fault.cuts_every_bed for fault in faults)
        return self.model_copy(update=taken)

    def _of_fault(self, scene: Scene, fault: Fault, band: Mask | None) -> Measurement:
        flaws = self._flaws(fault, fault.throw / scene.shape[0])
        if band is not None and not fault.cuts_every_bed and not _is_broken(band, fault):
            flaws.append("The marker bed is not offset.")
        holds: bool | None = not flaws
        if holds and self.cuts_every_bed and fault.cuts_every_bed is None:
            holds = None
            flaws.append("Whether it cuts every bed is not clear.")
        length, unit = scene.length(fault.throw)
        reason = " ".join([_described(scene, fault), *flaws])
        return Measurement(holds, length, unit, reason, fault.mask(scene.shape))

    def _flaws(self, fault: Fault, offset: float) -> list[str]:
        flaws = []
        if self.down not in (None, fault.down):
            flaws.append(f"The {self.down} block should be the lower one.")
        if self.kind not in (None, fault.kind):
            flaws.append(f"It should be a {self.kind} fault.")
        if self.dips not in (None, fault.dips):
            flaws.append(f"It should dip to the {self.dips}.")
        if self.dip_degrees and abs(fault.dip_degrees - self.dip_degrees) > self.tolerance_degrees:
            flaws.append(f"It should dip at about {self.dip_degrees:.0f} degrees.")
        if not self.min_offset <= offset <= self.max_offset:
            size = "small" if offset < self.min_offset else "large"
            flaws.append(f"The throw, {offset:.1%} of the height, is too {size}.")
        if self.cuts_every_bed and fault.cuts_every_bed is False:
            flaws.append("It leaves some beds uncut.")
        return flaws

    def _without_fault(self, scene: Scene, band: Mask | None) -> Measurement:
        unfaulted = _unfaulted(scene)
        if band is None or unfaulted.holds is False:
            return unfaulted
        # A curved or ragged fault is no straight line, but a marker bed still steps across it.
        depths = _depths(band)
        height, width = scene.shape
        span = max(2, round(SETTINGS.beside_fault * width))
        throw, fault_column = _largest_throw(depths, np.flatnonzero(~np.isnan(depths)), span)
        side = "right" if throw > 0 else "left"
        length, unit = scene.length(abs(throw))
        reason = f"The layer steps down {length:,.0f} {unit} to the {side}."
        shown = band & (np.abs(np.arange(width) - fault_column) < 2 * span)
        is_in_range = self.min_offset <= abs(throw) / height <= self.max_offset
        if not is_in_range or self.down not in (None, side):
            return Measurement(False, length, unit, reason, shown)
        wanted = self._completed(scene)
        needs_plane = wanted.kind or wanted.dips or wanted.dip_degrees or wanted.cuts_every_bed
        if needs_plane or wanted.down not in (None, side) or not _has_jump(shown, abs(throw)):
            reason += " No straight fault is recognised there."
            return Measurement(None, length, unit, reason, shown)
        return Measurement(True, length, unit, reason, shown)

    def advice(self) -> str:
        block = f"the whole {self.down} block" if self.down else "one whole block"
        steps = [
            f"Cut every layer at the fault, and slide {block} down along it "
            "relative to the other, keeping each layer's thickness."
        ]
        if self.kind:
            way = "down" if self.kind == "normal" else "up"
            steps.append(f"Slant the fault so that the block above it is the one that moves {way}.")
        if self.dips:
            steps.append(f"Let the fault descend to the {self.dips}.")
        if self.dip_degrees:
            steps.append(f"Draw it at {self.dip_degrees:.0f} degrees to the horizontal.")
        return " ".join(steps)


def fault_like_reference(scene: Scene) -> Measurement | None:
    """Return whether the edit has the reference's faults, or None if that shows no new fault.

    A fault is like another if it is of the same kind, drops the same side, and has about the
    same dip, throw and place.
    """
    if not (scene.has_input and scene.has_reference and is_layered(scene.before)):
        return None
    expected = new_faults(scene.expected)
    if not expected:
        return None
    faults = new_faults(scene)
    if not faults:
        return _unfaulted(scene)
    found = []
    for model in expected:
        nearest = min(faults, key=partial(_distance, model))
        found.append(_like(scene, nearest, model))
    # One that fails decides, and then one that is unknown.
    worst = min(found, key=lambda measurement: (False, None, True).index(measurement.holds))
    if worst.holds and len(faults) != len(expected):
        reason = f"The edit has {len(faults)} faults, and the reference {len(expected)}."
        return replace(worst, holds=None, reason=reason)
    return worst


def _like(scene: Scene, fault: Fault, model: Fault) -> Measurement:
    throw = model.throw / scene.shape[0]
    check = FaultOffset(
        down=model.down,
        kind=model.kind,
        dip_degrees=model.dip_degrees,
        tolerance_degrees=SETTINGS.like_dip,
        min_offset=throw / SETTINGS.like_throw,
        max_offset=throw * SETTINGS.like_throw,
        cuts_every_bed=model.cuts_every_bed,
    )
    found = check._of_fault(scene, fault, None)
    away = _distance(model, fault) / scene.shape[1]
    if found.holds and away > SETTINGS.like_place:
        reason = f"{found.reason} It lies {away:.0%} of the width from the reference's."
        return replace(found, holds=None, reason=reason)
    return found


def _distance(model: Fault, fault: Fault) -> float:
    middle = (model.top[1] + model.bottom[1]) / 2
    return float(abs(model.column_at(middle) - fault.column_at(middle)))


def _described(scene: Scene, fault: Fault) -> str:
    length, unit = scene.length(fault.throw)
    drop = f"drops the {fault.down} block by {length:,.0f} {unit}"
    if fault.kind is None:
        return f"A vertical fault {drop}."
    dip = f"dips {fault.dip_degrees:.0f} degrees to the {fault.dips}"
    return f"A {fault.kind} fault {dip}, and {drop}."


def _unfaulted(scene: Scene) -> Measurement:
    """What happened to the beds, where no fault was found."""
    relief = fold_relief(scene) if scene.has_input else None
    if relief is None:
        return Measurement(None, reason="No straight fault is recognised in the section.")
    length, unit = scene.length(relief)
    reason = "The beds are not displaced."
    if relief:
        reason = f"The beds bend by {length:,.0f} {unit} without a break: a fold, and no fault."
    return Measurement(False, 0.0, unit, reason, scene.change.mask)


def _marker(scene: Scene, layer: Cover) -> Mask:
    band = _band(scene, scene.after, layer)
    if band.any(axis=0).mean() < 2 * SETTINGS.min_width:
        raise Undecidable(f"The layer {cover_name(layer)} is not recognised across the section.")
    return band


def _is_broken(band: Mask, fault: Fault) -> bool:
    """Whether the bed lies at other heights on the fault's two sides."""
    height, width = band.shape
    rows = np.arange(height)
    reach = np.array([[-1], [1]]) * SETTINGS.beside_fault * width / 3
    columns = (fault.column_at(rows) + reach).round().astype(int).clip(0, width - 1)
    left, right = band[rows, columns]
    if not (left.any() and right.any()):
        return True
    return bool(abs(np.median(rows[left]) - np.median(rows[right])) >= fault.throw / 2)


def _has_jump(band: Mask, throw: float) -> bool:
    """Whether the bed is in pieces, or changes depth or thickness abruptly. A fold does neither."""
    parts, _ = ndimage.label(band)
    if np.bincount(parts[band]).max() < 0.8 * band.sum():
        return True
    thickness = band.sum(axis=0)[band.any(axis=0)]
    is_pinched = np.abs(thickness - np.median(thickness)).max() >= throw / 2
    depths = _depths(band)
    return bool(is_pinched or np.abs(np.diff(depths[~np.isnan(depths)])).max() >= throw / 3)
