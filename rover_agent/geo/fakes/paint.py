"""What an edit painted: where, and in which flat colours."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from rover_agent.geo.fakes.morphology import closed, dilated, eroded, filled
from rover_agent.geo.scene import Scene
from rover_agent.media.alignment import Mask

# Values from 0 to 255, with a sign so that they can be subtracted.
Levels = NDArray[np.int16]
_COLOUR_BIN = 16
_BINS = 256 // _COLOUR_BIN


@dataclass(frozen=True)
class PaintSettings:
    """What counts as painted, on levels from 0 to 255."""

    # No smaller difference is paint.
    faintest: int = 12
    # Paint differs by this many times the lower quartile of all differences.
    noise_margin: float = 4.0
    # Any larger difference is paint, whatever the noise.
    strongest: int = 45
    # Beside an edge, levels span at least this much.
    edge_contrast: int = 36
    # How many colours are tried, and the fewest pixels that one must have.
    colours: int = 5
    min_colour_pixels: int = 30


PAINT = PaintSettings()


def distance(planes: Levels, other: Levels) -> Levels:
    """Return the largest difference of a channel, from planes or from one colour of shape (3,)."""
    if other.ndim == 1:
        other = other[:, None, None]
    return np.asarray(np.abs(planes - other).max(axis=0))


def local_contrast(planes: Levels, radius: int) -> Levels:
    """Return the widest range that a channel spans within `radius` pixels."""
    return distance(dilated(planes, radius), eroded(planes, radius))


class Paint:
    """A scene's `before` and `after` as planes of (3, height, width), and how they differ."""

    def __init__(self, scene: Scene) -> None:
        self.before = _planes(scene.before.pixels)
        self.after = _planes(scene.after.pixels)
        self.valid = scene.valid
        self.shape = scene.shape
        self.difference: Levels = distance(self.before, self.after) * self.valid
        noise = np.quantile(self.difference[::3, ::3][self.valid[::3, ::3]], 0.25)
        self.limit = int(np.clip(PAINT.noise_margin * noise, PAINT.faintest, PAINT.strongest))
        # The scene's own map forgives resampled edges, but is blurred and loses thin strokes.
        plausible = dilated(scene.change.strength > 0.6 * self.limit / 255, 2)
        self.mask: Mask = (self.difference > self.limit) & plausible

    @cached_property
    def enclosed(self) -> Mask:
        """The paint, and what it surrounds: a letter on a plate may match the ground below."""
        return filled(closed(self.mask, 1))

    @cached_property
    def colours(self) -> list[Levels]:
        """The commonest colours beside the new edges, the commonest first."""
        contrast = local_contrast(self.after, 2)
        new_contrast = contrast - local_contrast(self.before, 2) // 2
        beside_edge = dilated(new_contrast > PAINT.edge_contrast, 1)
        # Flat paint repeats its colour from pixel to pixel, and photographs seldom do.
        repeats = np.zeros(self.shape, bool)
        repeats[1:] = distance(self.after[:, 1:], self.after[:, :-1]) <= 4
        repeats[:, 1:] |= distance(self.after[:, :, 1:], self.after[:, :, :-1]) <= 4
        return _commonest(self.after[:, self.mask & beside_edge & repeats])


def _planes(pixels: NDArray[np.floating]) -> Levels:
    return np.ascontiguousarray(np.moveaxis(pixels * 255 + 0.5, 2, 0), np.int16)


def _commonest(samples: Levels) -> list[Levels]:
    """The peaks in the histogram of `samples`, which is (3, count)."""
    bins = np.ravel_multi_index(tuple(samples // _COLOUR_BIN), (_BINS,) * 3)
    counts = np.bincount(bins, minlength=_BINS**3).reshape((_BINS,) * 3)
    is_peak = counts == ndimage.maximum_filter(counts, 3)
    peaks = (counts * is_peak).ravel()
    return [
        np.median(samples[:, bins == peak], axis=1).astype(np.int16)
        for peak in np.argsort(-peaks)[: PAINT.colours]
        if peaks[peak] >= PAINT.min_colour_pixels
    ]
