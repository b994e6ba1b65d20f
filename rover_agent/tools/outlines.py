"""A mask in a few numbers, for replies that cannot carry its pixels."""

import math

import numpy as np
from scipy import ndimage
from skimage import measure

from rover_agent.evidence import Box, Value
from rover_agent.geometry import Mask

_MOST_CORNERS = 32
# A larger mask is thinned to about this side before it is traced.
_TRACED_SIDE = 512


class Outline(Value):
    """In pixels of the full-size picture. An empty mask has no `box` and no corners."""

    # The share of the picture's area that the mask covers.
    area_share: float
    box: Box | None
    # The corners, as x and y, around the mask's largest piece.
    polygon: list[tuple[int, int]]

    def in_words(self) -> str:
        if self.box is None:
            return "no outline was found"
        share = "under 0.1%" if self.area_share < 0.001 else f"{self.area_share:.1%}"
        return f"covers {share} of the picture, within the box {[round(v) for v in self.box]}"


def outline_of(mask: Mask) -> Outline:
    """Return the summary of a mask of the shape (height, width)."""
    rows = np.flatnonzero(mask.any(axis=1)).tolist()
    columns = np.flatnonzero(mask.any(axis=0)).tolist()
    if not rows:
        return Outline(area_share=0, box=None, polygon=[])
    left, top = columns[0], rows[0]
    right, bottom = columns[-1] + 1, rows[-1] + 1
    polygon = [(left + x, top + y) for x, y in _corners(mask[top:bottom, left:right])]
    box = Box(left, top, right, bottom)
    return Outline(area_share=float(mask.mean()), box=box, polygon=polygon)


def _corners(mask: Mask) -> list[tuple[int, int]]:
    height, width = mask.shape
    step = math.ceil(max(height, width) / _TRACED_SIDE)
    thinned = measure.block_reduce(mask, step, np.max)
    pieces, _ = ndimage.label(thinned)
    largest = pieces == np.bincount(pieces[thinned]).argmax()
    # The margin closes the contour where the piece touches the edge.
    solid = np.pad(ndimage.binary_fill_holes(largest), 1)
    contour = max(measure.find_contours(solid, 0.5), key=len)
    # The contour runs between pixels, and its last point repeats its first.
    corners = contour[:-1]
    tolerance = 1.0
    while len(corners) > _MOST_CORNERS:
        corners = measure.approximate_polygon(contour, tolerance)[:-1]
        tolerance *= 1.5
    points = np.rint((corners[:, ::-1] - 0.5) * step).clip(0, (width, height))
    return list(dict.fromkeys((int(x), int(y)) for x, y in points))
