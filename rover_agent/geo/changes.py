"""Where two aligned pictures differ by more than compression and overall colour explain."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from rover_agent.geometry import Floats
from rover_agent.media.alignment import Mask, correlation

# Pixels that touch at a corner are connected.
EIGHT_NEIGHBOURS = np.ones((3, 3))
_TONE_SAMPLES = 20_000
_MIN_TONE_SAMPLES = 50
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


@dataclass(frozen=True)
class ToneMatchSettings:
    """How a change of overall colour is undone. Set by `benchmarks/geo.py --vary`."""

    # Nothing is undone if this share of the pixels differs by less than `same_difference`.
    same_share: float = 0.35
    same_difference: float = 0.012
    # Rounds of fitting, each to the `kept_share` of pixels that the last fit explained best.
    rounds: int = 6
    kept_share: float = 0.7
    # The bounds of a channel's gain and offset.
    min_gain: float = 0.6
    max_gain: float = 1.6
    max_offset: float = 0.3
    # Pixels with more spread than this must correlate by `min_correlation` for the fit to count.
    plain_spread: float = 0.03
    min_correlation: float = 0.5


PIXEL_CHANGE = PixelChangeSettings()
TONE_MATCH = ToneMatchSettings()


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


def match_tones(before: Floats, after: Floats, usable: Mask) -> Floats:
    """Return `after` with each channel's gain and offset undone, as `usable` pixels show them."""
    step = 1 + int(usable.sum()) // _TONE_SAMPLES
    old = smoothed(before, 1.5)[usable][::step]  # (samples, 3)
    new = smoothed(after, 1.5)[usable][::step]
    if len(old) < _MIN_TONE_SAMPLES:
        return after
    differences = np.abs(new - old).max(axis=1)
    if np.quantile(differences, TONE_MATCH.same_share) < TONE_MATCH.same_difference:
        return after

    gain = np.ones(3)
    offset = np.median(new - old, axis=0)
    for _ in range(TONE_MATCH.rounds):
        error = np.abs(new - old * gain - offset).max(axis=1)
        kept = error <= np.quantile(error, TONE_MATCH.kept_share)
        gain, offset = _gain_and_offset(old[kept], new[kept])
    if _are_unrelated(old[kept], new[kept]):
        return after
    return np.asarray(((after - offset) / gain).clip(0, 1), np.float32)


def _gain_and_offset(old: Floats, new: Floats) -> tuple[np.ndarray, np.ndarray]:
    # The prior holds the gain at 1 where the picture is too plain to tell it.
    prior = 0.01
    gain = (new.std(axis=0) + prior) / (old.std(axis=0) + prior)
    gain = np.clip(gain, TONE_MATCH.min_gain, TONE_MATCH.max_gain)
    offset = new.mean(axis=0) - gain * old.mean(axis=0)
    return gain, np.clip(offset, -TONE_MATCH.max_offset, TONE_MATCH.max_offset)


def _are_unrelated(old: Floats, new: Floats) -> bool:
    """Where little is left of the input, any fit is a coincidence."""
    if old.std(axis=0).mean() <= TONE_MATCH.plain_spread:
        return False
    return correlation(old.mean(axis=1), new.mean(axis=1)) < TONE_MATCH.min_correlation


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
    return np.asarray(excess.max(axis=2))


def _nearby(pixels: Floats, extreme: np.ufunc) -> Floats:
    """The extreme of each 3 by 3 neighbourhood. Faster than SciPy's filter."""
    wide = np.pad(pixels, ((1, 1), (1, 1), (0, 0)), "edge")
    rows = extreme(extreme(wide[:-2], wide[1:-1]), wide[2:])
    return np.asarray(extreme(extreme(rows[:, :-2], rows[:, 1:-1]), rows[:, 2:]))


def find_change(before: Floats, after: Floats, valid: Mask) -> ChangeMap:
    """Return where two (height, width, 3) pictures differ, among the `valid` pixels."""
    strength = difference(before, after) * valid
    noise = 0.0
    if valid.any():
        noise = float(np.quantile(strength[valid], PIXEL_CHANGE.noise_quantile))
    limit = PIXEL_CHANGE.noise_margin * noise
    limit = float(np.clip(limit, PIXEL_CHANGE.faintest, PIXEL_CHANGE.strongest))
    return ChangeMap(without_specks(strength > limit), strength, noise)
