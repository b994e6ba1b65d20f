"""Where two aligned pictures differ by more than compression and overall colour explain.

The constants are tuned with benchmarks/geo.py.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from rover_agent.geometry import Floats
from rover_agent.media.alignment import Mask, correlation

_SAMPLES, _FITS, _KEPT_SHARE = 20_000, 6, 0.7
_FAINTEST, _NOISE_MARGIN, _STRONGEST = 0.07, 4.0, 0.2
_SPECK_SHARE, _RELATED = 1e-4, 0.5


@dataclass(frozen=True, eq=False)
class Change:
    mask: Mask
    strength: Floats
    # The typical difference where nothing changed.
    noise: float


def smoothed(pixels: Floats, sigma: float) -> Floats:
    return np.asarray(ndimage.gaussian_filter(pixels, (sigma, sigma, 0)))


def in_tones_of(before: Floats, after: Floats, usable: Mask) -> Floats:
    """`after`, with each channel's gain and offset undone, as the unchanged parts show them."""
    step = 1 + int(usable.sum()) // _SAMPLES
    old, new = (smoothed(pixels, 1.5)[usable][::step] for pixels in (before, after))
    if len(old) < 50 or np.quantile(np.abs(new - old).max(axis=1), 0.35) < 0.012:
        return after
    gain, offset = np.ones(3), np.median(new - old, axis=0)
    for _ in range(_FITS):
        error = np.abs(new - old * gain - offset).max(axis=1)
        kept = error <= np.quantile(error, _KEPT_SHARE)
        x, y = old[kept], new[kept]
        # The prior holds the gain at 1 where the picture is too plain to tell it.
        gain = np.clip((y.std(axis=0) + 0.01) / (x.std(axis=0) + 0.01), 0.6, 1.6)
        offset = np.clip(y.mean(axis=0) - gain * x.mean(axis=0), -0.3, 0.3)
    # Where little is left of the input, any fit is a coincidence.
    if x.std(axis=0).mean() > 0.03 and correlation(x.mean(axis=1), y.mean(axis=1)) < _RELATED:
        return after
    return np.asarray(((after - offset) / gain).clip(0, 1), np.float32)


def without_specks(mask: Mask, share: float = _SPECK_SHARE) -> Mask:
    parts = ndimage.label(mask, np.ones((3, 3)))[0]
    return np.asarray(mask & (np.bincount(parts.ravel()) >= max(share * mask.size, 4))[parts])


def _nearby(pixels: Floats, extreme: np.ufunc) -> Floats:
    """Over each 3 by 3 neighbourhood. Faster than SciPy's filter."""
    wide = np.pad(pixels, ((1, 1), (1, 1), (0, 0)), "edge")
    rows = extreme(extreme(wide[:-2], wide[1:-1]), wide[2:])
    return np.asarray(extreme(extreme(rows[:, :-2], rows[:, 1:-1]), rows[:, 2:]))


def difference(before: Floats, after: Floats) -> Floats:
    """How far each pixel is from anything within a pixel of it in the other picture."""
    old, new = smoothed(before, 0.8), smoothed(after, 0.8)

    def beyond(values: Floats, others: Floats) -> Floats:
        low, high = _nearby(others, np.minimum), _nearby(others, np.maximum)
        return np.asarray(np.maximum(low - values, values - high).clip(min=0).max(axis=2))

    return np.maximum(beyond(old, new), beyond(new, old))


def find_change(before: Floats, after: Floats, valid: Mask) -> Change:
    strength = difference(before, after) * valid
    noise = float(np.quantile(strength[valid], 0.4)) if valid.any() else 0.0
    limit = float(np.clip(_NOISE_MARGIN * noise, _FAINTEST, _STRONGEST))
    return Change(without_specks(strength > limit), strength, noise)
