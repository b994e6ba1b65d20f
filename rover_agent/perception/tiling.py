"""Cutting large images into overlapping tiles, so that small objects keep their detail."""

import math

import numpy as np
from numpy.typing import NDArray

from rover_agent.geometry import Floats

Window = tuple[int, int, int, int]

_MIN_TILE_SIDE = 800
_MAX_TILES_ACROSS = 6
_OVERLAP = 0.2
_TILED_FROM, _PANORAMA_RATIO = 2000, 2.4
_EDGE = 0.01


def tiles(width: int, height: int) -> list[Window]:
    """Two by two for a large photo, a row for a panorama, and none for anything else."""
    long, short = max(width, height), min(width, height)
    if long / short >= _PANORAMA_RATIO and long >= 1.5 * _MIN_TILE_SIDE:
        along, across = min(_MAX_TILES_ACROSS, round(long / max(short, _MIN_TILE_SIDE / 2))), 1
    elif long >= _TILED_FROM:
        along, across = 2, 2
    else:
        return []
    columns, rows = (along, across) if width >= height else (across, along)
    return [
        (left, top, right, bottom)
        for top, bottom in _spans(height, rows)
        for left, right in _spans(width, columns)
    ]


def _spans(length: int, count: int) -> list[tuple[int, int]]:
    size = math.ceil(length / (count - (count - 1) * _OVERLAP))
    return [(round(start), round(start) + size) for start in np.linspace(0, length - size, count)]


def cut_by_tile(boxes: Floats, window: Window, size: tuple[int, int]) -> NDArray[np.bool_]:
    """Which boxes, in fractions of the tile, touch an edge that the image itself does not have."""
    inner_edge = np.array(window) != (0, 0, *size)
    touching = np.hstack([boxes[:, :2] < _EDGE, boxes[:, 2:] > 1 - _EDGE])
    return np.asarray((touching & inner_edge).any(axis=1))
