"""Whether a patch of an edit was taken from another place in its input."""

import numpy as np
from scipy import ndimage
from skimage.feature import match_template

from rover_agent.geo.fakes.morphology import Window, widened
from rover_agent.geo.fakes.paint import Paint

# A patch with no shorter side than this is matched at every second pixel.
_COARSE_SIDE = 14


def likeness_elsewhere(paint: Paint, window: Window) -> float:
    """Return the best correlation of the edit's `window` with any other place in the input."""
    patch = paint.after[:, *window]
    channel = int(patch.std(axis=(1, 2)).argmax())
    step = 2 if min(patch.shape[1:]) >= _COARSE_SIDE else 1
    # The blur forgives a move by a fraction of a step.
    old = ndimage.gaussian_filter(paint.before[channel].astype(np.float64), 0.7 * step)
    new = ndimage.gaussian_filter(paint.after[channel].astype(np.float64), 0.7 * step)
    likeness = match_template(old[::step, ::step], new[window][::step, ::step])
    top, left = (side.start // step for side in window)
    likeness[max(top - 1, 0) : top + 2, max(left - 1, 0) : left + 2] = 0
    # Flat ground gives correlations that are only rounding errors.
    likeness[~(likeness <= 1.001)] = 0
    row, column = np.unravel_index(likeness.argmax(), likeness.shape)
    # The best place is matched again at every pixel.
    height, width = patch.shape[1:]
    place = (slice(row * step, row * step + height), slice(column * step, column * step + width))
    nearby = paint.before[channel][widened(place, step, paint.shape)]
    closer = match_template(nearby.astype(np.float64), patch[channel].astype(np.float64))
    return float(closer[closer <= 1.001].max(initial=0)) if likeness.max() > 0 else 0.0
