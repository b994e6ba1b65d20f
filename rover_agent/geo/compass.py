"""Compass points, with north at the top."""

from typing import Literal, get_args

import numpy as np

Compass = Literal[
    "north", "northeast", "east", "southeast", "south", "southwest", "west", "northwest"
]
# Clockwise, 45 degrees apart.
POINTS: tuple[str, ...] = get_args(Compass)


def degrees_from(point: str, bearings: float | np.ndarray) -> np.ndarray:
    """Return how far each bearing is from a compass point, from 0 to 180."""
    return np.asarray(np.abs((bearings - 45 * POINTS.index(point) + 180) % 360 - 180))


def nearest_point(bearing: float) -> str:
    return POINTS[round(bearing / 45) % 8]
