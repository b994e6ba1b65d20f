"""What pixels alone can tell: whether a frame changed, the backdrop, and an object's colours."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.ndimage import maximum_filter, minimum_filter

from rover_agent.evidence import Box
from rover_agent.geometry import Floats, unit

_THUMBNAIL = (240, 160)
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


def thumbnail(image: Image.Image) -> Floats:
    return np.asarray(image.resize(_THUMBNAIL, Image.Resampling.BOX), np.float32)


def _strays(picture: Floats, reference: Floats) -> NDArray[np.bool_]:
    """Pixels unlike all of the reference's next to them. Edges that merely tremble are not."""
    low = minimum_filter(reference, (3, 3, 1))
    high = maximum_filter(reference, (3, 3, 1))
    return np.asarray(
        np.maximum(picture - high, low - picture).max(axis=2) > STILLNESS.changed_level
    )


def has_changed(before: Floats, after: Floats) -> bool:
    """Noise averages out in a thumbnail, and a drift of the exposure is divided out."""
    ratios = (after[::4, ::4] + 1) / (before[::4, ::4] + 1)
    before = before * np.median(ratios, axis=(0, 1)).clip(0.5, 2)
    moved = _strays(after, before) | _strays(before, after)
    return int(moved[2:-2, 2:-2].sum()) >= STILLNESS.changed_pixels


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
    rows = np.einsum("x,yxa,yxb,yxc->yabc", centre, *np.moveaxis(shares, 2, 0))
    bands = rows.reshape(_BANDS, -1, _LEVELS**3).sum(axis=1)
    return unit(np.sqrt(bands).ravel().astype(np.float32))
