"""Smoothing a path, whose boxes jitter, and shrink where the thing is partly hidden."""

from dataclasses import dataclass

import numpy as np

from rover_agent.geometry import Doubles, Floats, Mask


@dataclass(frozen=True)
class Steadying:
    """Lengths are shares of the box's width or height. Tuned with benchmarks/frames.py."""

    # Each edge of the box follows a smoothing spline with this time constant.
    seconds: float = 0.3
    # An occluder moves an edge only inwards. One that lies this far inside the spline counts half.
    hidden_share: float = 0.1
    rounds: int = 3
    # The weight of an interpolated box, which keeps the spline from swinging out in a long gap.
    unseen_weight: float = 0.03
    # The spline may lag this far behind a box that has moved as a whole, as at a sharp turn.
    lag_share: float = 0.15
    # An edge that lies this far outside the spline has really moved.
    jolt_share: float = 0.35


STEADYING = Steadying()

# For the left, top, right and bottom edge.
_INWARDS = np.array([1, 1, -1, -1])
# Frames that are closer in time would make the equations ill-conditioned.
_LEAST_SECONDS = 1e-3


def steadied(boxes: Floats, times: Doubles, is_seen: Mask) -> Floats:
    """Return the smoothed `boxes` (n, 4). `is_seen` is False for those that were interpolated."""
    if len(boxes) < 3:
        return boxes
    steps = np.diff(times).clip(min=_LEAST_SECONDS)
    stiffness = STEADYING.seconds**4 * _bending(steps)
    # A box weighs by the time that it stands for, so the frame rate does not matter.
    durations = np.convolve(steps, [0.5, 0.5])
    full_weights = (durations * np.where(is_seen, 1, STEADYING.unseen_weight))[:, None]
    depths = np.zeros(boxes.shape)
    for _ in range(STEADYING.rounds):
        weights = full_weights / (1 + (depths.clip(min=0) / STEADYING.hidden_share) ** 2)
        smooth = _splines(boxes, weights, stiffness)
        sizes = np.tile(smooth[:, 2:] - smooth[:, :2], 2).clip(min=1)
        lags = _shared(boxes - smooth)
        depths = _INWARDS * (boxes - smooth - lags) / sizes
    allowed = STEADYING.lag_share * sizes
    smooth += is_seen[:, None] * (lags - lags.clip(-allowed, allowed))
    # The frame's size is not known here, but no box of the path lies outside the frame.
    smooth = smooth.clip(np.tile(boxes[:, :2].min(axis=0), 2), np.tile(boxes[:, 2:].max(axis=0), 2))
    is_jolt = is_seen & (depths < -STEADYING.jolt_share).any(axis=1)
    is_empty = (smooth[:, 2:] - smooth[:, :2] < 1).any(axis=1)
    return np.where((is_jolt | is_empty)[:, None], boxes, smooth).astype(np.float32)


def _shared(offsets: Doubles) -> Doubles:
    """(n, 4): the part of each edge's offset that the opposite edge has too."""
    near, far = np.hsplit(offsets, 2)
    return np.tile(np.median([near, far, np.zeros(near.shape)], axis=0), 2)


def _bending(steps: Doubles) -> Doubles:
    """(3, n): the upper bands of the quadratic form that integrates a squared acceleration."""
    before = 1 / steps[:-1]
    after = 1 / steps[1:]
    spans = (steps[:-1] + steps[1:]) / 2
    # A change of speed is a weighted sum of three places in a row.
    terms = [before, -before - after, after]
    bands = np.zeros((3, len(steps) + 1))
    for column in range(3):
        for row in range(column + 1):
            products = terms[row] * terms[column] / spans
            bands[2 + row - column, column : column + len(spans)] += products
    return bands


def _splines(boxes: Floats, weights: Doubles, stiffness: Doubles) -> Doubles:
    """(n, 4): for each edge, the curve with the least weighted error plus bending."""
    from scipy.linalg import solveh_banded  # slow to import

    curves = []
    for edge, its_weights in zip(boxes.T, weights.T, strict=True):
        bands = stiffness.copy()
        bands[2] += its_weights
        curves.append(edge[0] + solveh_banded(bands, its_weights * (edge - edge[0])))
    return np.column_stack(curves)
