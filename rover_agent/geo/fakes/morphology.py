"""Morphology with square windows, several times faster than SciPy's on whole pictures."""

from collections.abc import Iterator
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy import ndimage, spatial

from rover_agent.geo.changes import EIGHT_NEIGHBOURS
from rover_agent.media.alignment import Mask

# Rows and columns of a picture.
Window: TypeAlias = tuple[slice, slice]
# (count, 2), as x and y.
Points: TypeAlias = NDArray[np.float64]

_Value = TypeVar("_Value", bound=np.generic)


def dilated(values: NDArray[_Value], radius: int) -> NDArray[_Value]:
    """Return the largest value within `radius` pixels, along the last two axes."""
    return _extreme(values, radius, np.maximum)


def eroded(values: NDArray[_Value], radius: int) -> NDArray[_Value]:
    """Return the smallest value within `radius` pixels, along the last two axes."""
    return _extreme(values, radius, np.minimum)


def closed(values: NDArray[_Value], radius: int) -> NDArray[_Value]:
    return eroded(dilated(values, radius), radius)


def opened(values: NDArray[_Value], radius: int) -> NDArray[_Value]:
    return dilated(eroded(values, radius), radius)


def _extreme(values: NDArray[_Value], radius: int, pick: np.ufunc) -> NDArray[_Value]:
    result = values.copy()
    for view in (result, result.swapaxes(-1, -2)):
        reached = 0
        while reached < radius:
            step = min(reached + 1, radius - reached)
            source = view.copy(order="K")
            pick(view[..., step:], source[..., :-step], out=view[..., step:])
            pick(view[..., :-step], source[..., step:], out=view[..., :-step])
            reached += step
    return result


def filled(mask: Mask) -> Mask:
    """Return `mask` with its holes filled."""
    gaps, _ = ndimage.label(np.pad(~mask, 1, constant_values=True))
    return np.asarray(gaps[1:-1, 1:-1] != gaps[0, 0])


def touching(mask: Mask, seeds: Mask) -> Mask:
    """Return the connected parts of `mask` that overlap `seeds`."""
    parts, count = ndimage.label(mask, EIGHT_NEIGHBOURS)
    is_kept = np.zeros(count + 1, bool)
    is_kept[parts[seeds & mask]] = True
    return np.asarray(is_kept[parts])


def widened(window: Window, margin: int, shape: tuple[int, ...]) -> Window:
    """Return `window` with `margin` pixels more on each side, within a picture of `shape`."""
    rows, columns = window
    return (
        slice(max(rows.start - margin, 0), min(rows.stop + margin, shape[0])),
        slice(max(columns.start - margin, 0), min(columns.stop + margin, shape[1])),
    )


def window_of(mask: Mask, margin: int = 0) -> Window:
    """Return the box around `mask`, which must not be empty."""
    rows = np.flatnonzero(mask.any(axis=1))
    columns = np.flatnonzero(mask.any(axis=0))
    tight = (slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1))
    return widened(tight, margin, mask.shape)


def largest_parts(
    mask: Mask, min_area: float, limit: int, margin: int
) -> Iterator[tuple[Window, Mask]]:
    """Yield up to `limit` connected parts, each as a window with `margin` and its mask there."""
    parts, _ = ndimage.label(mask, EIGHT_NEIGHBOURS)
    areas = np.bincount(parts[mask], minlength=1)
    for number in np.argsort(-areas)[:limit]:
        if areas[number] < max(min_area, 1):
            return
        part = parts == number
        window = window_of(part, margin)
        yield window, part[window]


def points_of(mask: Mask) -> Points:
    return np.argwhere(mask)[:, ::-1].astype(np.float64)


def convex_hull(points: Points, shape: tuple[int, ...]) -> Mask:
    """Return the convex hull of `points`, as a mask of `shape`."""
    # Each point counts as a small square, so that points on one line have a hull too.
    corners = np.concatenate([points + shift for shift in ((0, 0), (0, 0.5), (0.5, 0))])
    outline = corners[spatial.ConvexHull(corners).vertices]
    image = Image.new("1", (shape[1], shape[0]))
    ImageDraw.Draw(image).polygon(outline.ravel().tolist(), fill=1)
    return np.array(image, bool)
