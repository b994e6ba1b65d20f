"""Cutting large images into overlapping tiles, so that small objects keep their detail."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rover_agent.geometry import Floats

# The left, top, right and bottom of a part of an image, in pixels.
Window = tuple[int, int, int, int]


@dataclass(frozen=True)
class TileLayoutSettings:
    """When and how an image is tiled. Measured with benchmarks/search.py."""

    # A photo whose longer side has this many pixels is cut two by two.
    large_side: int = 2000
    # A panorama is at least this many times as long as it is wide...
    panorama_ratio: float = 2.4
    # ...and at least this many pixels long.
    panorama_side: int = 1200
    # A panorama's tiles are about square, but stand for at least this many pixels of its length.
    panorama_tile_side: int = 400
    # The most tiles along a panorama.
    panorama_tiles: int = 6
    # The share of a tile that its neighbour covers too.
    overlap: float = 0.2
    # A box within this share of a tile's edge touches it.
    edge: float = 0.01


TILE_LAYOUT = TileLayoutSettings()


def tiles(width: int, height: int) -> list[Window]:
    """Return two by two tiles for a large photo, a row for a panorama, and otherwise none."""
    layout = TILE_LAYOUT
    long = max(width, height)
    short = min(width, height)
    if long / short >= layout.panorama_ratio and long >= layout.panorama_side:
        tile_side = max(short, layout.panorama_tile_side)
        along = min(layout.panorama_tiles, round(long / tile_side))
        columns = along if width >= height else 1
        rows = 1 if width >= height else along
        return _grid(width, height, columns, rows)
    if long >= layout.large_side:
        return _grid(width, height, columns=2, rows=2)
    return []


def _grid(width: int, height: int, columns: int, rows: int) -> list[Window]:
    return [
        (left, top, right, bottom)
        for top, bottom in _spans(height, rows)
        for left, right in _spans(width, columns)
    ]


def _spans(length: int, count: int) -> list[tuple[int, int]]:
    size = math.ceil(length / (count - (count - 1) * TILE_LAYOUT.overlap))
    starts = [round(start) for start in np.linspace(0, length - size, count)]
    return [(start, start + size) for start in starts]


def whole_window(size: tuple[int, int]) -> Window:
    """Return the window that covers all of an image of this width and height."""
    width, height = size
    return 0, 0, width, height


def cut_by_tile(boxes: Floats, window: Window, size: tuple[int, int]) -> NDArray[np.bool_]:
    """Return which boxes, in fractions of the tile, touch an edge that the image does not have."""
    is_inner_edge = np.array(window) != whole_window(size)
    at_left_or_top = boxes[:, :2] < TILE_LAYOUT.edge
    at_right_or_bottom = boxes[:, 2:] > 1 - TILE_LAYOUT.edge
    touching = np.hstack([at_left_or_top, at_right_or_bottom])
    return np.asarray((touching & is_inner_edge).any(axis=1))


def to_fractions(boxes: Floats, window: Window) -> Floats:
    """Turn boxes in pixels of the image into fractions of a window, cut off at its edges."""
    origin, extent = _origin_and_extent(window)
    return ((boxes - origin) / extent).clip(0, 1)


def to_pixels(boxes: Floats, window: Window) -> Floats:
    """Turn boxes in fractions of a window into pixels of the image."""
    origin, extent = _origin_and_extent(window)
    return boxes * extent + origin


def _origin_and_extent(window: Window) -> tuple[Floats, Floats]:
    left, top, right, bottom = window
    width = right - left
    height = bottom - top
    origin = np.array([left, top, left, top], np.float32)
    extent = np.array([width, height, width, height], np.float32)
    return origin, extent
