"""Arithmetic on boxes, and on arrays of them with each row x0, y0, x1, y1."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float32]
Doubles: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]

_TINY = np.float32(1e-9)


def box_area(box: tuple[float, float, float, float]) -> float:
    """Return the area of `box` in square pixels."""
    x0, y0, x1, y1 = box
    return (x1 - x0) * (y1 - y0)


def box_iou(first: Sequence[float], second: Sequence[float]) -> float:
    """Return the intersection of two boxes over their union."""
    return float(iou(np.array([first], np.float32), np.array([second], np.float32))[0, 0])


def edge_margin(box: tuple[float, float, float, float], size: tuple[int, int]) -> float:
    """Return how far `box` is from the nearest edge of a picture of `size`."""
    x0, y0, x1, y1 = box
    return min(x0, y0, size[0] - x1, size[1] - y1)


def areas(boxes: Floats) -> Floats:
    """Return the area of each box. One that is inside out has none."""
    sizes = (boxes[:, 2:] - boxes[:, :2]).clip(min=0)
    return np.asarray(sizes.prod(axis=1))


def intersections(first: Floats, second: Floats) -> Floats:
    """Return the area that each pair of boxes shares, with the shape (first, second)."""
    left, top = (np.maximum.outer(first[:, edge], second[:, edge]) for edge in (0, 1))
    right, bottom = (np.minimum.outer(first[:, edge], second[:, edge]) for edge in (2, 3))
    return np.asarray((right - left).clip(min=0) * (bottom - top).clip(min=0))


def iou(first: Floats, second: Floats) -> Floats:
    """Return each pair's intersection over its union, with the shape (first, second)."""
    shared = intersections(first, second)
    union = areas(first)[:, None] + areas(second)[None] - shared
    return np.asarray(shared / np.maximum(union, _TINY))


def inside(first: Floats, second: Floats) -> Floats:
    """Return the share of each first box that lies in each second box."""
    own_areas = np.maximum(areas(first)[:, None], _TINY)
    return np.asarray(intersections(first, second) / own_areas)


def gaps(first: Floats, second: Floats) -> Floats:
    """Return the distance between each pair's nearest edges, which is zero where they touch."""
    low = np.maximum(first[:, None, :2], second[None, :, :2])
    high = np.minimum(first[:, None, 2:], second[None, :, 2:])
    return np.asarray(np.linalg.norm((low - high).clip(min=0), axis=2))


def suppress(boxes: Floats, scores: Floats, max_iou: float, limit: int | None = None) -> Ints:
    """Return up to `limit` rows that no better box overlaps by more than `max_iou`, best first."""
    clashes = iou(boxes, boxes) > max_iou
    dropped = np.zeros(len(boxes), bool)
    kept: list[int] = []
    for row in np.argsort(-scores, kind="stable").tolist():
        if len(kept) == limit:
            break
        if not dropped[row]:
            kept.append(row)
            dropped |= clashes[row]
    return np.array(kept, np.int64)


def unit(vectors: Floats) -> Floats:
    """Return the vectors along the last axis scaled to length 1. A zero vector stays zero."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, _TINY))
