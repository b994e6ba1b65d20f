"""What water, ice and vegetation look like in one scene.

Usual colours only find a first sample of each. The colours that count are those of that sample, of
the rest of the input, and of what the reference adds or takes away.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy import ndimage

from rover_agent.geo.changes import (
    brightest,
    darkest,
    main_change,
    roughness,
    smoothed,
    without_specks,
)
from rover_agent.geo.scene import Scene
from rover_agent.geo.water import new_muddy_water, water_and_land
from rover_agent.geometry import Floats
from rover_agent.media.alignment import Mask

Trend = Literal["increase", "decrease"]
_BINS = 32


@dataclass(frozen=True)
class LookSettings:
    """How a cover's colours are learned, on levels from 0 to 1. Set by `benchmarks/geo.py`."""

    # Every channel of ice is brighter than this, and some channel of water is darker.
    white: float = 0.68
    # Ice in shade may be as dark as this.
    shaded_ice: float = 0.5
    # Every channel of deep water is darker than this.
    dark: float = 0.3
    # A picture whose channels typically differ by less than this is grey.
    grey_spread: float = 0.03
    # A sample on less than this share of the picture teaches nothing.
    min_sample: float = 0.001
    # A colour is part of a sample if this share of the sample has it.
    min_colour_share: float = 3e-4
    # A colour that no sample has is the cover's, if that is the nearest and within this distance.
    reach: float = 0.2
    # Unless it is dark, water has no more green than this above its blue.
    greenest_water: float = 0.18
    # The reference's change is understood if the cover accounts for this share of it.
    understood: float = 0.35
    # A pixel of the reference's change counts as this many of the input.
    reference_weight: float = 3.0


SETTINGS = LookSettings()


class _Samples(NamedTuple):
    """Counts of pixels by colour, each (bins, bins, bins)."""

    cover: np.ndarray
    other: np.ndarray


@dataclass(frozen=True, eq=False)
class Look:
    """The colours of the natural cover `name` in one scene."""

    name: str
    # Both are (bins, bins, bins). A colour in neither is judged by the usual colours.
    is_cover: Mask
    is_other: Mask

    def found_in(self, pixels: Floats) -> Mask:
        """Return where the cover is in a (height, width, 3) picture."""
        even = smoothed(pixels, 0.6)
        bins = _bins(even)
        usual = usual_colours(even, self.name)
        return np.asarray(self.is_cover.ravel()[bins] | (usual & ~self.is_other.ravel()[bins]))


def look_of(scene: Scene, name: str, trend: Trend | None) -> Look:
    """Return the look of "water", "ice" or "vegetation". `trend` is what the task asks of it."""
    if (name, trend) not in scene.learned:
        scene.learned[name, trend] = _learned(scene, name, trend)
    look: Look = scene.learned[name, trend]
    return look


def _learned(scene: Scene, name: str, trend: Trend | None) -> Look:
    first = scene.before if scene.has_input else scene.as_drawn
    samples = _own_samples(smoothed(first.pixels, 0.6), scene.valid, name)
    look = _look(name, samples)
    if not (scene.has_input and scene.has_reference):
        return look
    changed = main_change(scene.expected.change)
    if not changed.any():
        return look
    old = scene.expected.before.pixels
    new = scene.reference.pixels
    had = look.found_in(old)
    has = look.found_in(new)
    if name == "water":
        has |= new_muddy_water(scene.expected, had)
    gain = float(has[changed].mean() - had[changed].mean())
    if abs(gain) >= SETTINGS.understood:
        shown = _shown(old, new, changed & ~(had & has), grows=gain > 0)
        cover = samples.cover + SETTINGS.reference_weight * shown.cover
        other = samples.other + SETTINGS.reference_weight * shown.other
        return _look(name, _Samples(cover, other))
    # A false-colour forest, or a brown river: only the reference says what the cover looks like.
    covered, bare = (new, old) if trend == "increase" else (old, new)
    if trend is not None and could_be(name, covered, bare, changed):
        return _look(name, _shown(old, new, changed, grows=trend == "increase"))
    return look


def _shown(old: Floats, new: Floats, where: Mask, *, grows: bool) -> _Samples:
    before = _counts(old[where])
    after = _counts(new[where])
    return _Samples(after, before) if grows else _Samples(before, after)


def could_be(name: str, covered: Floats, bare: Floats, where: Mask) -> bool:
    """Return whether the ground `where` could have the cover in one picture and not the other."""
    colour = np.median(covered[where], axis=0)
    gap = colour - np.median(bare[where], axis=0)
    if name == "ice":
        return bool(gap.mean() > 0)
    if name == "vegetation":
        return bool(gap.mean() < 0 or gap[1] > gap[0])
    is_calmer = np.median(roughness(covered)[where]) <= np.median(roughness(bare)[where])
    return bool(colour.min() < SETTINGS.white and is_calmer)


def _own_samples(pixels: Floats, valid: Mask, name: str) -> _Samples:
    """What surely is the cover in a picture, and what surely is not."""
    usual = usual_colours(pixels, name)
    red, green, blue = np.moveaxis(pixels, -1, 0)
    if name == "water":
        cover, other = _water_samples(pixels)
    elif name == "ice":
        cover = usual
        is_warm = np.maximum(red, green) > blue + 0.05
        other = (darkest(pixels) < SETTINGS.shaded_ice) | is_warm | _is_grey(pixels)
    else:
        water, _ = _water_samples(pixels)
        cover = usual & ~water
        other = (green < red) | (green < blue) | water
    cover = without_specks(cover & valid)
    if cover.mean() < SETTINGS.min_sample:
        cover = np.zeros_like(cover)
    # The cover's rim is a blend of both.
    other = other & valid & ~ndimage.maximum_filter(cover, 5)
    return _Samples(_counts(pixels[cover]), _counts(pixels[other]))


def _water_samples(pixels: Floats) -> tuple[Mask, Mask]:
    red, green, blue = np.moveaxis(pixels, -1, 0)
    is_cool = (blue > red + 0.02) & (green > red + 0.02) & (darkest(pixels) < SETTINGS.white)
    return water_and_land(pixels, usual_colours(pixels, "water") | is_cool)


def _bins(pixels: Floats) -> np.ndarray:
    red, green, blue = np.moveaxis((pixels * (_BINS - 1)).round().astype(np.intp), -1, 0)
    return np.asarray((red * _BINS + green) * _BINS + blue)


def _counts(colours: Floats) -> np.ndarray:
    counts = np.bincount(_bins(colours), minlength=_BINS**3)
    return counts.reshape(_BINS, _BINS, _BINS).astype(np.float32)


def _look(name: str, samples: _Samples) -> Look:
    in_cover = samples.cover > SETTINGS.min_colour_share * samples.cover.sum()
    in_other = samples.other > SETTINGS.min_colour_share * samples.other.sum()
    leads = ndimage.gaussian_filter(samples.cover - samples.other, 0.7) > 0
    is_cover = in_cover & leads
    is_other = in_other & ~leads
    if is_cover.any():
        distance, nearest = ndimage.distance_transform_edt(
            ~(is_cover | is_other), return_indices=True
        )
        is_near = is_cover[tuple(nearest)] & (distance <= SETTINGS.reach * _BINS)
        if name == "water":  # grass is near to shallows, in a desert that has nothing else green
            _, green, blue = np.indices(is_near.shape) / (_BINS - 1)
            is_near &= (green < blue + SETTINGS.greenest_water) | (green < SETTINGS.dark)
        is_cover |= is_near
    return Look(name, is_cover, is_other)


def _is_grey(pixels: Floats) -> bool:
    return bool(np.median(np.ptp(pixels[::4, ::4], axis=2)) < SETTINGS.grey_spread)


def usual_colours(pixels: Floats, name: str) -> Mask:
    """Return where a picture has the colours that the cover `name` has in most pictures."""
    red, green, blue = np.moveaxis(pixels, -1, 0)
    if name == "ice":
        is_bright = darkest(pixels) > SETTINGS.white
        is_neutral = (red < blue + 0.06) & (green < blue + 0.05) & (blue < red + 0.22)
        return np.asarray(is_bright & is_neutral)
    if name == "vegetation":
        is_green = (green > red + 0.02) & (green > blue + 0.04)
        return np.asarray(is_green & ~usual_colours(pixels, "water"))
    is_blue = (blue > red + 0.09) & (blue > green - 0.1) & (darkest(pixels) < SETTINGS.white)
    # From orbit, deep water is nearly black. In a grey picture, black is only shadow.
    if _is_grey(pixels):
        return np.asarray(is_blue)
    is_dark = (brightest(pixels) < SETTINGS.dark) & (red < green + 0.04) & (green < blue + 0.09)
    return np.asarray(is_blue | is_dark)
