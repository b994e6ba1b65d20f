"""Where two aligned pictures differ by more than compression and overall colour explain."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from rover_agent.geometry import Floats
from rover_agent.media.alignment import Mask

# Pixels that touch at a corner are connected.
EIGHT_NEIGHBOURS = np.ones((3, 3))
_COLOUR_BINS = 20
_SMALLEST_SPECK = 4


@dataclass(frozen=True)
class PixelChangeSettings:
    """What counts as a changed pixel, on levels from 0 to 1. Set by `benchmarks/geo.py --vary`."""

    # The quantile of all differences that is taken for noise.
    noise_quantile: float = 0.4
    # A change is this many times the noise.
    noise_margin: float = 4.0
    # No smaller difference is a change.
    faintest: float = 0.07
    # Any larger difference is one, whatever the noise.
    strongest: float = 0.2
    # A connected part below this share of the picture is a speck.
    speck_share: float = 1e-4
    # A picture was drawn or taken anew if its typical difference is above this.
    redrawn_noise: float = 0.005
    # Its main change is then what reaches this share of its strongest.
    main_share: float = 0.4
    # In any other picture, a change goes on for as long as the difference is above this.
    fading: float = 0.03
    # A picture is not redrawn if this share of it, with texture, differs by less than `untouched`.
    min_untouched: float = 0.04
    untouched: float = 0.02
    textured: float = 0.002


PIXEL_CHANGE = PixelChangeSettings()


@dataclass(frozen=True, eq=False)
class ChangeMap:
    # Both are (height, width).
    mask: Mask
    strength: Floats
    # The typical difference where nothing changed.
    noise: float


def smoothed(pixels: Floats, sigma: float) -> Floats:
    """Blur each channel of `pixels`, which is (height, width, channels)."""
    return np.asarray(ndimage.gaussian_filter(pixels, (sigma, sigma, 0)))


def brightest(pixels: Floats) -> Floats:
    """Return the highest of each pixel's three channels. NumPy's `max` is ten times slower."""
    return np.asarray(np.maximum(np.maximum(pixels[..., 0], pixels[..., 1]), pixels[..., 2]))


def darkest(pixels: Floats) -> Floats:
    """Return the lowest of each pixel's three channels."""
    return np.asarray(np.minimum(np.minimum(pixels[..., 0], pixels[..., 1]), pixels[..., 2]))


def without_specks(mask: Mask, share: float | None = None) -> Mask:
    """Return `mask` without the connected parts that cover less than `share` of the picture."""
    if share is None:
        share = PIXEL_CHANGE.speck_share
    parts, _ = ndimage.label(mask, EIGHT_NEIGHBOURS)
    is_large = np.bincount(parts.ravel()) >= max(share * mask.size, _SMALLEST_SPECK)
    return np.asarray(mask & is_large[parts])


def difference(before: Floats, after: Floats) -> Floats:
    """Return how far each pixel is from anything within a pixel of it in the other picture."""
    old = smoothed(before, 0.8)
    new = smoothed(after, 0.8)
    return np.maximum(_beyond(old, new), _beyond(new, old))


def _beyond(values: Floats, others: Floats) -> Floats:
    low = _nearby(others, np.minimum)
    high = _nearby(others, np.maximum)
    excess = np.maximum(low - values, values - high).clip(min=0)
    return brightest(excess)


def _nearby(pixels: Floats, extreme: np.ufunc) -> Floats:
    """The extreme of each 3 by 3 neighbourhood. Faster than SciPy's filter."""
    wide = np.pad(pixels, ((1, 1), (1, 1), (0, 0)), "edge")
    rows = extreme(extreme(wide[:-2], wide[1:-1]), wide[2:])
    return np.asarray(extreme(extreme(rows[:, :-2], rows[:, 1:-1]), rows[:, 2:]))


def _noise(before: Floats, strength: Floats, valid: Mask) -> float:
    """The typical difference where nothing changed."""
    if not valid.any():
        return 0.0
    noise = float(np.quantile(strength[valid], PIXEL_CHANGE.noise_quantile))
    if noise <= PIXEL_CHANGE.fading:
        return noise
    # Snow or a flood may cover most of a picture. Then texture that is untouched tells the noise.
    untouched = valid & (ndimage.maximum_filter(strength, 15) < PIXEL_CHANGE.untouched)
    is_textured = roughness(before) > PIXEL_CHANGE.textured
    if is_textured.mean() > 0.5:  # in a photograph, a calm sea or a clipped white proves nothing
        untouched &= is_textured
    if untouched.mean() < PIXEL_CHANGE.min_untouched:
        return noise
    return float(np.quantile(strength[untouched], PIXEL_CHANGE.noise_quantile))


def find_change(before: Floats, after: Floats, valid: Mask) -> ChangeMap:
    """Return where two (height, width, 3) pictures differ, among the `valid` pixels."""
    strength = difference(before, after) * valid
    noise = _noise(before, strength, valid)
    limit = PIXEL_CHANGE.noise_margin * noise
    limit = float(np.clip(limit, PIXEL_CHANGE.faintest, PIXEL_CHANGE.strongest))
    return ChangeMap(without_specks(strength > limit), strength, noise)


def is_redrawn(change: ChangeMap) -> bool:
    """Return whether all the pixels differ a little, as between two real photographs."""
    return change.noise > PIXEL_CHANGE.redrawn_noise


def main_change(change: ChangeMap) -> Mask:
    """Return the change itself, with its faint parts but without a redrawn picture's own."""
    if not change.mask.any():
        return change.mask
    if not is_redrawn(change):
        faint = change.strength > max(PIXEL_CHANGE.fading, 10 * change.noise)
        # Only solid ground: compression leaves a faint halo round every new edge.
        solid = ndimage.binary_opening(faint & ~change.mask, EIGHT_NEIGHBOURS)
        return np.asarray(ndimage.binary_propagation(change.mask, mask=change.mask | solid))
    strongest = np.quantile(change.strength[change.mask], 0.95)
    return without_specks(change.mask & (change.strength > PIXEL_CHANGE.main_share * strongest))


def roughness(pixels: Floats) -> Floats:
    """Return the strength of the fine texture around each pixel, as (height, width)."""
    brightness = pixels @ np.full(3, 1 / 3, np.float32)
    fine = ndimage.gaussian_filter(brightness, 0.6) - ndimage.gaussian_filter(brightness, 1.5)
    return np.asarray(ndimage.uniform_filter(np.abs(fine), 5) * 2)


def foreign_colours(pixels: Floats, known: Floats, min_share: float = 5e-4) -> Mask:
    """Return where a picture has colours that less than `min_share` of `known` come near.

    `known` is (samples, 3).
    """
    counts, _ = np.histogramdd(known, _COLOUR_BINS, [(0, 1.0001)] * 3)
    nearby = ndimage.uniform_filter(counts, 3, mode="constant") * 27
    bins = np.moveaxis((pixels * _COLOUR_BINS / 1.0001).astype(np.intp), -1, 0)
    return np.asarray(nearby[tuple(bins)] < min_share * len(known))
