"""The faults that an edit cut into a cross-section.

A fault is a line at which the same contacts between beds arrive from both sides at different
heights. Its slip is that offset, less any that the input has there. So it does not matter which
block moved, how the edit was aligned, or whether the beds' texture was drawn anew.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import ndimage

from rover_agent.geo.contacts import Contact, Section
from rover_agent.geo.scene import Scene, resized
from rover_agent.geo.straight_edges import Edges, Line
from rover_agent.media.alignment import Mask

Side = Literal["left", "right"]
Kind = Literal["normal", "reverse"]
# Rows of the outer beds that are compared, beyond the first and last offset contacts.
_AROUND = 15


@dataclass(frozen=True)
class FaultSettings:
    """Lengths are in pixels of a `Section`, which is about 300 across."""

    # How many straight lines are tried.
    lines: int = 12
    # How far from a line the beds are read. The second clears a thick drawn line.
    clearances: tuple[float, ...] = (4.0, 8.0)
    # A contact that is offset by no more than this is unbroken.
    unbroken: float = 3.0
    # Contacts slipped together if their offsets differ by this share, or by `unbroken`.
    slip_tolerance: float = 0.25
    # The largest throw, as a share of the height.
    max_throw: float = 0.45
    # How many contacts a fault must offset.
    min_contacts: int = 2
    # The share of the contacts, by contrast, that must be either offset or unbroken.
    min_explained: float = 0.6
    # The share of those that must be offset.
    min_offset_share: float = 0.25
    # An offset must also exceed this share of the rows by which its contacts were extended.
    bend_allowance: float = 0.5
    # Once the offset is undone, this share of the rows may differ by `other_bed` in colour, and
    # this share of those that differed before.
    other_bed: float = 0.15
    max_misfit: float = 0.45
    max_left_over: float = 0.75
    # A second fault offsets this share of what the clearest does.
    min_second: float = 0.55
    # The share of the offset beside which the picture must have changed.
    min_changed: float = 0.5
    # The share of the offset that must have an edge along the line. A fold's limb has none.
    min_sharpness: float = 0.5
    # How much a bed's colour may differ between the input and the edit, from 0 to 1.
    recoloured: float = 0.25
    # Lines that lie closer than this are one fault.
    min_spacing: float = 14.0
    # A fault that is steeper than this, in degrees, is vertical.
    vertical_dip: float = 85.0
    # A contact is uncut if it is as it was for this share of the width on both sides.
    uncut_reach: float = 0.2
    # Sky and paper are brighter than this in some channel, and no darker than `paper` in any.
    sky: float = 0.85
    paper: float = 0.5


SETTINGS = FaultSettings()


@dataclass(frozen=True)
class Fault:
    """A straight fault. `top` and `bottom` are (x, y) on the grid, and `throw` is in its pixels.

    `down` is the block that dropped. `cuts_every_bed` is None where that cannot be told.
    """

    top: tuple[float, float]
    bottom: tuple[float, float]
    down: Side
    throw: float
    cuts_every_bed: bool | None

    @property
    def dip_degrees(self) -> float:
        across, down = np.subtract(self.bottom, self.top)
        return math.degrees(math.atan2(down, abs(across)))

    @property
    def dips(self) -> Side | None:
        """The side towards which it descends. A vertical fault has none."""
        if self.dip_degrees > SETTINGS.vertical_dip:
            return None
        return "right" if self.bottom[0] > self.top[0] else "left"

    @property
    def kind(self) -> Kind | None:
        """The hanging wall lies on the side of the dip, and drops in a normal fault."""
        if self.dips is None:
            return None
        return "normal" if self.dips == self.down else "reverse"

    def column_at(self, rows: np.ndarray | float) -> np.ndarray:
        across, down = np.subtract(self.bottom, self.top)
        return np.asarray(self.top[0] + (rows - self.top[1]) * across / down)

    def mask(self, shape: tuple[int, int]) -> Mask:
        """Return a narrow strip along it, on a grid of `shape`."""
        rows = np.arange(shape[0])[:, None]
        across = np.abs(np.arange(shape[1]) - self.column_at(rows))
        is_near = across * math.sin(math.radians(self.dip_degrees)) <= max(shape) / 80
        return np.asarray(is_near & (rows >= self.top[1]) & (rows <= self.bottom[1]))


@dataclass(frozen=True)
class _Offset:
    """What the beds do at a line."""

    # How far the right side lies below the left.
    drop: float
    # The contacts that are offset, each on the left and on the right.
    pairs: list[tuple[Contact, Contact]]
    unbroken: list[Contact]

    @property
    def rows(self) -> np.ndarray:
        """The rows in which different beds face each other."""
        spans = [sorted((round(left.row), round(right.row))) for left, right in self.pairs]
        return np.concatenate([np.arange(top, bottom) for top, bottom in spans])

    @property
    def extended(self) -> float:
        return float(np.median([left.extended + right.extended for left, right in self.pairs]))

    @property
    def weight(self) -> float:
        return sum(left.contrast for left, _ in self.pairs)


def new_faults(scene: Scene) -> list[Fault]:
    """Return the faults that slipped in the edit, the clearest first.

    With no input, these are all that it shows. A fold, or a line across unbroken beds, is none.
    """
    changed = scene.change.mask if scene.has_input else scene.valid
    if not changed.any():
        return []
    section = Section(scene.as_drawn, scene.valid)
    changed = resized(changed, section.shape) > 0.5
    inside = ndimage.minimum_filter(section.valid, 7)
    edges = Edges(section.pixels, inside & ndimage.maximum_filter(changed, 11))
    found = []
    for line in edges.lines(SETTINGS.lines):
        offset = _offset_at(section, line)
        if offset and _is_sharp(offset, edges.rows_along(line)) and _is_new(offset, line, changed):
            found.append((line, offset))
    if not found:
        return []

    earlier = Section(scene.before, scene.valid) if scene.has_input else None
    faults = []
    seen: list[Line] = []
    found.sort(key=lambda pair: -pair[1].weight)
    _, clearest = found[0]
    for line, offset in found:
        if offset.weight < SETTINGS.min_second * clearest.weight:
            break
        gaps = [np.abs(line.at(offset.rows) - other.at(offset.rows)) for other in seen]
        if any(np.median(gap) < SETTINGS.min_spacing * line.slant for gap in gaps):
            continue
        if earlier and not _has_beds(earlier, line, offset):
            continue
        seen.append(line)
        old = _offset_at(earlier, line) if earlier else None
        slip = offset.drop - (old.drop if old else 0)
        if abs(slip) > SETTINGS.unbroken:
            cuts_all = _cuts_every_bed(section, line, offset, changed if earlier else None)
            faults.append(_on_grid(line, offset, slip, cuts_all, section.zoom))
    return faults


def _offset_at(section: Section, line: Line) -> _Offset | None:
    offsets = []
    for clearance in SETTINGS.clearances:
        left = section.contacts(line, -clearance)
        right = section.contacts(line, clearance)
        offset = _matched(left, right, SETTINGS.max_throw * section.shape[0])
        if offset and _restores_beds(section, line, clearance, offset):
            offsets.append(offset)
    return max(offsets, key=lambda offset: offset.weight, default=None)


def _matched(left: list[Contact], right: list[Contact], max_throw: float) -> _Offset | None:
    """The one offset that joins most contacts on the left to their like on the right."""
    alike = [(one, other) for one in left for other in right if one.resembles(other)]
    level = [pair for pair in alike if abs(_drop(pair)) <= SETTINGS.unbroken]
    joined = {contact for pair in level for contact in pair}
    apart = [pair for pair in alike if joined.isdisjoint(pair) and abs(_drop(pair)) <= max_throw]
    unbroken = [one for one, _ in level]
    offsets = [_slipped_by(_drop(pair), apart, unbroken) for pair in apart]
    if not offsets:
        return None
    best = max(offsets, key=lambda offset: (round(offset.weight, 1), -abs(offset.drop)))
    # Beds that alternate evenly fit as well a step up as a step down.
    contrary = [offset.weight for offset in offsets if offset.drop * best.drop < 0]
    if len(best.pairs) < SETTINGS.min_contacts or max(contrary, default=0) > 0.9 * best.weight:
        return None
    # Contacts that bend are not where a straight extension puts them.
    if abs(best.drop) < SETTINGS.unbroken + SETTINGS.bend_allowance * best.extended:
        return None
    explained = best.weight + sum(contact.contrast for contact in unbroken)
    if best.weight < SETTINGS.min_offset_share * explained:
        return None
    present = min(sum(contact.contrast for contact in side) for side in (left, right))
    return best if explained >= SETTINGS.min_explained * present else None


def _restores_beds(section: Section, line: Line, clearance: float, offset: _Offset) -> bool:
    """Whether undoing the offset joins the beds themselves, and not just a few like edges."""
    left, has_left = section.profile(line, -clearance * line.slant)
    right, has_right = section.profile(line, clearance * line.slant)
    contacts = [contact.row for contact, _ in offset.pairs]
    rows = np.arange(round(min(contacts)) - _AROUND, round(max(contacts)) + _AROUND)
    rows = rows.clip(0, len(left) - 1)

    def misfit(drop: float) -> float:
        # Beds that dip lie a little higher on one side in any case.
        slack = round(offset.extended) + 2
        moved = rows + round(drop) + np.arange(-slack, slack + 1)[:, None]  # (drops, rows)
        moved = moved.clip(0, len(right) - 1)
        known = has_left[rows] & has_right[moved]
        gaps = np.abs(left[rows] - right[moved]).max(axis=2) / SETTINGS.other_bed
        differing = (gaps.clip(max=1) ** 2 * known).sum(axis=1)
        return float(((differing + 1) / (known.sum(axis=1) + 1)).min())

    return misfit(offset.drop) <= min(SETTINGS.max_misfit, SETTINGS.max_left_over * misfit(0))


def _drop(pair: tuple[Contact, Contact]) -> float:
    left, right = pair
    return right.row - left.row


def _slipped_by(
    drop: float, pairs: list[tuple[Contact, Contact]], unbroken: list[Contact]
) -> _Offset:
    tolerance = max(SETTINGS.unbroken, SETTINGS.slip_tolerance * abs(drop))
    kept = []
    used: set[Contact] = set()
    for pair in pairs:
        if abs(_drop(pair) - drop) <= tolerance and used.isdisjoint(pair):
            kept.append(pair)
            used.update(pair)
    return _Offset(float(np.median([_drop(pair) for pair in kept])), kept, unbroken)


def _is_sharp(offset: _Offset, has_edge: Mask) -> bool:
    # An edge turns the corner at both ends of a step.
    has_edge = ndimage.maximum_filter1d(has_edge, 5)
    return bool(has_edge[offset.rows.clip(0, len(has_edge) - 1)].mean() >= SETTINGS.min_sharpness)


def _is_new(offset: _Offset, line: Line, changed: Mask) -> bool:
    """Whether the beds changed beside the line, as they do not where it is only drawn."""
    height, width = changed.shape
    rows = offset.rows.clip(0, height - 1)
    sides = np.array([[-1], [1]]) * max(SETTINGS.clearances) * line.slant
    columns = (line.at(rows) + sides).round().astype(int).clip(0, width - 1)
    near_change = ndimage.maximum_filter1d(changed, 7, axis=0)
    return bool(near_change[rows, columns].any(axis=0).mean() >= SETTINGS.min_changed)


def _has_beds(earlier: Section, line: Line, offset: _Offset) -> bool:
    """Whether the input has the beds that are offset, on both sides of the line."""
    clearance = max(SETTINGS.clearances)
    for side in (-clearance, clearance):
        old = earlier.contacts(line, side)
        kept = [
            any(contact.resembles(other, SETTINGS.recoloured) for other in old)
            for contact, _ in offset.pairs
        ]
        if sum(kept) < max(SETTINGS.min_contacts, len(kept) / 2):
            return False
    return True


def _cuts_every_bed(
    section: Section, line: Line, offset: _Offset, changed: Mask | None
) -> bool | None:
    """The ground may be worn level, and the section's lower edge is no bed, so neither counts."""
    rows = [contact.row for contact in offset.unbroken] + [left.row for left, _ in offset.pairs]
    inner = [
        contact
        for contact in offset.unbroken
        if not (contact.row == min(rows) and _is_blank(contact.above))
        and not (contact.row == max(rows) and _is_blank(contact.below))
    ]
    if changed is not None and any(_is_uncut(section, line, one, changed) for one in inner):
        return False
    # The fault may curve away from the line, and cut them elsewhere.
    return None if len(inner) >= SETTINGS.min_contacts else True


def _is_blank(colour: np.ndarray) -> bool:
    red, _, blue = colour
    is_pale = colour.max() > SETTINGS.sky and colour.min() > SETTINGS.paper
    return bool(is_pale and red < blue + 0.15)


def _is_uncut(section: Section, line: Line, contact: Contact, changed: Mask) -> bool:
    """Whether `contact` runs far to both sides of the line, just as it did in the input."""
    height, width = section.shape
    reach = round(SETTINGS.uncut_reach * width)
    steps = np.arange(-reach, reach + 1)
    columns = (line.at(contact.row) + steps).round().astype(int).clip(0, width - 1)
    around = contact.row + contact.slope * steps + np.arange(-8, 9)[:, None]
    rows = around.round().astype(int).clip(0, height - 1)  # (rows around the contact, columns)
    colours = section.beds[rows, columns]
    is_there = np.abs(colours[4:] - colours[:-4]).max(axis=(0, 2)) >= contact.contrast / 2
    is_kept = is_there & (changed[rows, columns].mean(axis=0) < 0.2)
    return bool(min(is_kept[:reach].mean(), is_kept[reach:].mean()) >= 0.8)


def _on_grid(line: Line, offset: _Offset, slip: float, cuts_all: bool | None, zoom: float) -> Fault:
    top = float(offset.rows.min())
    bottom = float(offset.rows.max() + 1)
    return Fault(
        top=(float(line.at(top)) / zoom, top / zoom),
        bottom=(float(line.at(bottom)) / zoom, bottom / zoom),
        down="right" if slip > 0 else "left",
        throw=abs(slip) / zoom,
        cuts_every_bed=cuts_all,
    )
