"""Windows on an image: tiles and zooms, so that small objects keep their detail."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from rover_agent.evidence import Box, scaled_box
from rover_agent.geometry import Floats, areas, inside
from rover_agent.perception.protocols import Proposals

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


@dataclass(frozen=True)
class TileChoiceSettings:
    """Which tiles of a large photo are looked at. Tuned with benchmarks/speed.py."""

    # A proposal is small if it covers less than this share of the photo.
    small_area: float = 0.01
    # The summed objectness of the small proposals that a tile must hold.
    min_promise: float = 0.5


@dataclass(frozen=True)
class ZoomSettings:
    """The windows of a second look. Tuned with benchmarks/contents.py."""

    # A window's sides, as a share of the photo's...
    share: float = 0.6
    # ...or half of that, for a small thing, if the window's longer side keeps this many pixels.
    min_fine_side: int = 600
    # Windows lie at most this share of their size apart. Being few, each is taken only once.
    step: float = 0.25
    # A box must have more than this share in its window.
    held_share: float = 0.95


TILE_LAYOUT = TileLayoutSettings()
TILE_CHOICE = TileChoiceSettings()
ZOOM = ZoomSettings()


def tiles(width: int, height: int) -> list[Window]:
    """Return two by two tiles for a large photo, a row for a panorama, and otherwise none."""
    layout = TILE_LAYOUT
    long = max(width, height)
    short = min(width, height)
    if is_panorama(width, height):
        tile_side = max(short, layout.panorama_tile_side)
        along = min(layout.panorama_tiles, round(long / tile_side))
        columns = along if width >= height else 1
        rows = 1 if width >= height else along
        return _grid(width, height, columns, rows)
    if long >= layout.large_side:
        return _grid(width, height, columns=2, rows=2)
    return []


def paying_tiles(size: tuple[int, int], proposals: Proposals) -> list[Window]:
    """Return those `tiles` that are worth a look, by what the detector made of the whole photo."""
    windows = tiles(*size)
    if not windows or is_panorama(*size):  # the whole of a panorama is too squashed to tell
        return windows
    is_small = areas(proposals.boxes) < TILE_CHOICE.small_area
    boxes = to_pixels(proposals.boxes[is_small], whole_window(size))
    is_held = inside(boxes, np.array(windows, np.float32)) > ZOOM.held_share
    promise = proposals.objectness[is_small] @ is_held
    return list(compress(windows, promise >= TILE_CHOICE.min_promise))


def is_panorama(width: int, height: int) -> bool:
    """Return whether an image is tiled along its length."""
    long = max(width, height)
    is_long = long >= TILE_LAYOUT.panorama_side
    return is_long and long / min(width, height) >= TILE_LAYOUT.panorama_ratio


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


def zoom_on(box: Sequence[float], size: tuple[int, int]) -> Window | None:
    """Return the window that shows a box best, or None if it is too large for one."""
    corners = np.array([box], np.float32)
    fine = ZOOM.share / 2
    is_small = (corners[0, 2:] - corners[0, :2] < np.multiply(size, fine / 2)).all()
    has_detail = fine * max(size) >= ZOOM.min_fine_side
    share = fine if is_small and has_detail else ZOOM.share
    left, right = min(
        _zoom_spans(size[0], share), key=lambda span: abs(sum(span) - box[0] - box[2])
    )
    top, bottom = min(
        _zoom_spans(size[1], share), key=lambda span: abs(sum(span) - box[1] - box[3])
    )
    window = (left, top, right, bottom)
    is_held = inside(corners, np.array([window], np.float32)).item() > ZOOM.held_share
    return window if is_held else None


def corner_zooms(size: tuple[int, int]) -> list[Window]:
    """Return the zooms at an image's four corners, which cover it."""
    across, down = (_zoom_spans(length, ZOOM.share) for length in size)
    return [
        (left, top, right, bottom)
        for top, bottom in (down[0], down[-1])
        for left, right in (across[0], across[-1])
    ]


def _zoom_spans(length: int, share: float) -> list[tuple[int, int]]:
    side = max(1, round(length * share))
    count = 1 + math.ceil((1 - share) / (share * ZOOM.step))
    starts = [round(start) for start in np.linspace(0, length - side, count)]
    return [(start, start + side) for start in starts]


def around(box: Sequence[float], size: tuple[int, int], margin: float) -> Window:
    """Return a window that holds a box, with this share of its longer side added all round."""
    left, top, right, bottom = box
    added = 1 + margin * max(right - left, bottom - top)
    return (
        max(0, math.floor(left - added)),
        max(0, math.floor(top - added)),
        min(size[0], math.ceil(right + added)),
        min(size[1], math.ceil(bottom + added)),
    )


def cropped(image: Image.Image, size: tuple[int, int], window: Window) -> Image.Image:
    """Return a window of an image of this full size, of which `image` may be a reduced copy."""
    if window == whole_window(size):
        return image
    left, top, right, bottom = map(round, scaled_box(Box(*window), size, image.size))
    return image.crop((left, top, max(right, left + 1), max(bottom, top + 1)))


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
