"""From a heat map to boxes around the places that are over the threshold."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from rover_agent.evidence import Box, scaled_box
from rover_agent.geometry import Floats

_MOST_SPOTS = 50


@dataclass(frozen=True)
class SpotSettings:
    """Set by `benchmarks/inspection.py --vary`."""

    # Each spot is widened by this much, and those that then touch are one. A heat map has
    # pixels if it is from a template, and patches if it is from good images.
    joined_pixels: int = 6
    joined_patches: int = 1
    # A spot's box holds the cells with at least this share of its peak.
    outline_share: float = 0.6
    # The crop that tells a defect from others is this many times as wide as its box,
    context: float = 1.6
    # and at least this many pixels.
    least_context_pixels: int = 32


SPOT_SETTINGS = SpotSettings()


class HotSpot(NamedTuple):
    # In pixels of the full-size shot.
    box: Box
    # In multiples of the threshold.
    peak: float
    # As a share of the image.
    area: float


def hot_spots(heat: Floats, size: tuple[int, int], reach: int) -> list[HotSpot]:
    """The spots with a heat of 1 or more in a shot of `size`, the hottest first.

    Each is first widened by `reach` cells, which joins those that lie close together.
    """
    rows, columns = heat.shape
    widened = ndimage.maximum_filter(heat >= 1, 2 * reach + 1)
    numbers, _ = ndimage.label(widened, np.ones((3, 3)))
    spots = []
    for number, window in enumerate(ndimage.find_objects(numbers), start=1):
        spot_heat = np.where(numbers[window] == number, heat[window], 0)
        peak = spot_heat.max()
        core = spot_heat >= max(1, SPOT_SETTINGS.outline_share * peak)
        down, across = ndimage.find_objects(core.astype(int))[0]
        top = window[0].start
        left = window[1].start
        padding = reach / 2
        in_cells = Box(
            max(left + across.start - padding, 0.0),
            max(top + down.start - padding, 0.0),
            min(left + across.stop + padding, float(columns)),
            min(top + down.stop + padding, float(rows)),
        )
        in_pixels = scaled_box(in_cells, (columns, rows), size)
        box = Box(*(round(edge, 1) for edge in in_pixels))
        spots.append(HotSpot(box, float(peak), float(core.sum() / heat.size)))
    spots.sort(key=lambda spot: -spot.peak)
    return spots[:_MOST_SPOTS]


def crop_around(box: Box, image: Image.Image, size: tuple[int, int]) -> Image.Image:
    """A square of `image` around a box, which is in pixels of the image's full `size`."""
    left, top, right, bottom = scaled_box(box, size, image.size)
    longer_side = max(right - left, bottom - top)
    half = max(SPOT_SETTINGS.context * longer_side, SPOT_SETTINGS.least_context_pixels) / 2
    centre_x = (left + right) / 2
    centre_y = (top + bottom) / 2
    window = (
        max(centre_x - half, 0),
        max(centre_y - half, 0),
        min(centre_x + half, image.width),
        min(centre_y + half, image.height),
    )
    return image.crop(window)
