"""Boxes around the connected areas that stand out in heat maps."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from rover_agent.geometry import Floats, Mask, suppress


@dataclass(frozen=True)
class BoxTracingSettings:
    """How boxes are traced around like patches. Tuned with benchmarks/search.py."""

    # How many of the strongest everyday names are traced.
    names: int = 40
    # Each name is outlined at these shares of its peak.
    contour_levels: tuple[float, ...] = (0.3, 0.6)
    # Outlines are drawn on a grid this many times as fine as the patches.
    upsampling: int = 3
    # A smaller area, in patches, gets no box.
    min_patches: float = 1.5
    # Of two traced boxes that overlap by more than this, the weaker is dropped.
    max_iou: float = 0.7
    # A traced box of this many patches has full support.
    convincing_patches: int = 16


BOX_TRACING = BoxTracingSettings()


def hottest_boxes(heat: Floats, is_hot: Mask, limit: int) -> Floats:
    """Return up to `limit` boxes around hot areas, as fractions of a map, the hottest first.

    `heat` is (maps, rows, columns), and `is_hot` is (maps, contour levels, rows, columns).
    """
    rows, columns = heat.shape[1:]
    # All maps are labelled as one tall picture: the rows with any heat, and a cold one after them.
    is_hot = np.pad(is_hot, ((0, 0), (0, 0), (0, 1), (0, 0)))
    has_heat = is_hot.any(axis=3)
    map_of, level_of, row_of = np.nonzero(has_heat | np.roll(has_heat, 1, axis=2))
    tall = is_hot[map_of, level_of, row_of]
    if not tall.any():
        return np.zeros((0, 4), np.float32)

    numbered, _ = ndimage.label(tall)
    numbers = numbered[tall] - 1
    cells = np.bincount(numbers)
    tall_heat = heat[map_of, row_of.clip(max=rows - 1)]
    mean_heat = np.bincount(numbers, tall_heat[tall]) / cells
    spans = ndimage.find_objects(numbered)
    large = np.flatnonzero(cells >= BOX_TRACING.min_patches * BOX_TRACING.upsampling**2)
    corners = [
        (across.start, row_of[down.start], across.stop, row_of[down.stop - 1] + 1)
        for down, across in (spans[number] for number in large)
    ]
    boxes = (np.reshape(corners, (-1, 4)) / (columns, rows, columns, rows)).astype(np.float32)
    best = suppress(boxes, mean_heat[large].astype(np.float32), BOX_TRACING.max_iou, limit)
    return np.asarray(boxes[best])
