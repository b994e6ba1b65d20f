"""What pixels alone can tell: whether a frame changed, the backdrop, and an object's colours."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from rover_agent.evidence import Box
from rover_agent.geometry import Floats, Mask, box_area, unit

_THUMBNAIL = (240, 160)
# A trembling camera brings new pixels in along the edges.
_RIM = 2
# Backdrops and colours are stored, so these sizes are part of the store's format.
_BACKDROP = (24, 16)
_CROP = (12, 32)
_BANDS = 4
_LEVELS = 6
COLOUR_WIDTH = _BANDS * _LEVELS**3


@dataclass(frozen=True)
class Stillness:
    """When a frame counts as changed. Tuned with benchmarks/frames.py."""

    # This many of a thumbnail's pixels must differ by this many levels. The levels also say where
    # two backdrops differ, for cuts and for clips of one camera.
    changed_pixels: int = 5
    changed_level: int = 16


STILLNESS = Stillness()


@dataclass(frozen=True)
class Thumbnail:
    """A frame in small. Each array has the shape (3, rows, columns)."""

    pixels: Floats
    # The lowest and the highest level among each pixel and those next to it.
    low: Floats
    high: Floats


def thumbnail(image: Image.Image) -> Thumbnail:
    small = np.asarray(image.resize(_THUMBNAIL, Image.Resampling.BOX))
    pixels = np.ascontiguousarray(small.transpose(2, 0, 1))
    padded = np.pad(pixels, ((0, 0), (1, 1), (1, 1)), "edge")
    return Thumbnail(
        pixels.astype(np.float32), _of_nine(np.minimum, padded), _of_nine(np.maximum, padded)
    )


def _of_nine(extreme: np.ufunc, padded: NDArray[np.uint8]) -> Floats:
    """A 3 by 3 filter. SciPy's would take most of the time of an idle frame."""
    rows = extreme(extreme(padded[:, :-2], padded[:, 1:-1]), padded[:, 2:])
    both = extreme(extreme(rows[..., :-2], rows[..., 1:-1]), rows[..., 2:])
    return np.asarray(both, np.float32)


def changes(before: Thumbnail, after: Thumbnail) -> Mask:
    """(rows, columns): the pixels of either that are unlike all of the other's next to them.

    Edges that merely tremble are not among them. Noise averages out in a thumbnail, and a drift of
    the exposure is divided out.
    """
    ratios = (after.pixels[:, ::4, ::4] + 1) / (before.pixels[:, ::4, ::4] + 1)
    gain = np.median(ratios, axis=(1, 2), keepdims=True).clip(0.5, 2)
    earlier = gain * before.pixels
    come = np.maximum(after.pixels - gain * before.high, gain * before.low - after.pixels)
    gone = np.maximum(earlier - after.high, after.low - earlier)
    changed = np.maximum(come, gone).max(axis=0) > STILLNESS.changed_level
    return np.pad(changed[_RIM:-_RIM, _RIM:-_RIM], _RIM)


def has_changed(before: Thumbnail, after: Thumbnail) -> bool:
    return int(changes(before, after).sum()) >= STILLNESS.changed_pixels


def cells_of(box: Box, size: tuple[int, int], margin: float = 0.0) -> tuple[slice, slice]:
    """The rows and columns of a thumbnail under a box, widened by a share of its mean side."""
    extra = margin * math.sqrt(box_area(box))
    across = _THUMBNAIL[0] / size[0]
    down = _THUMBNAIL[1] / size[1]
    rows = slice(max(int((box.y0 - extra) * down), 0), math.ceil((box.y1 + extra) * down))
    columns = slice(max(int((box.x0 - extra) * across), 0), math.ceil((box.x1 + extra) * across))
    return rows, columns


def backdrop(image: Image.Image) -> Floats:
    return np.asarray(image.resize(_BACKDROP, Image.Resampling.BOX), np.float32).ravel()


def shared_backdrop(first: Floats, second: Floats) -> float:
    """The share of two frames that is alike, whatever moves in front and whatever the exposure."""
    gain = np.median((second + 1) / (first + 1)).clip(0.5, 2)
    differences = np.abs(second - first * gain).reshape(-1, 3).max(axis=1)
    return float((differences < STILLNESS.changed_level).mean())


def colours(image: Image.Image, box: Box) -> Floats:
    """A unit vector of colour histograms, top to bottom. Patches are too coarse to tell distant
    people apart, and their clothes are not."""
    corners = box.x0, box.y0, min(box.x1, image.width), min(box.y1, image.height)
    crop = image.resize(_CROP, Image.Resampling.BILINEAR, corners).convert("YCbCr")
    pixels = np.asarray(crop, np.float32)
    light = np.sqrt(pixels[..., :1] / 255)
    tint = (pixels[..., 1:] - 128) / (0.5 * pixels[..., :1] + 16)
    places = np.concatenate([light, 0.5 + 0.5 * np.tanh(2.5 * tint)], axis=2) * (_LEVELS - 1)
    shares = (1 - np.abs(places[..., None] - np.arange(_LEVELS))).clip(min=0)
    # The sides of a box are mostly background.
    centre = np.exp(-0.5 * (np.linspace(-1, 1, _CROP[0]) / 0.45) ** 2)
    lights, blues, reds = np.moveaxis(shares, 2, 0)  # each (rows, columns, levels)
    lights = (centre[:, None] * lights).reshape(_BANDS, -1, _LEVELS)
    tints = (blues[..., None] * reds[..., None, :]).reshape(_BANDS, -1, _LEVELS**2)
    bands = lights.transpose(0, 2, 1) @ tints
    return unit(np.sqrt(bands).ravel().astype(np.float32))
