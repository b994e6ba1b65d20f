"""Tasks on elevation models."""

import heapq

import numpy as np
from scipy import ndimage

from rover_agent.geo.pack.canvas import WATER, Array, Canvas, GeneratedTask
from rover_agent.geo.rasters import hillshade


def catchments(heights: Array, valid: Array | None = None) -> Array:
    """Return how many cells drain through each cell of `heights`, itself included."""
    if valid is None:
        valid = np.ones(heights.shape, bool)
    # With a border, every cell has eight neighbours.
    ground = np.pad(valid, 1)
    flows = _flows(np.pad(heights, 1), ground)
    areas = [1] * ground.size
    for upper, lower in reversed(flows):
        areas[lower] += areas[upper]
    return np.reshape(areas, ground.shape)[1:-1, 1:-1]


def _flows(heights: Array, ground: Array) -> list[tuple[int, int]]:
    """Each cell and the one that it drains into, as flat indices, downstream cells first.

    This is a priority flood: inward from the edges, the lowest cell first.
    """
    width = ground.shape[1]
    steps = [down * width + across for down in (0, -1, 1) for across in (0, -1, 1)]
    steps.remove(0)
    levels = heights.ravel().tolist()
    edge = ground & ~ndimage.minimum_filter(ground, 3)
    is_waiting = (ground & ~edge).ravel().tolist()
    # Entries are a level, a number that breaks ties, and a cell.
    queue = sorted((levels[cell], cell, cell) for cell in np.flatnonzero(edge).tolist())
    flows = []
    while queue:
        _, _, cell = heapq.heappop(queue)
        for step in steps:
            neighbour = cell + step
            if is_waiting[neighbour]:
                is_waiting[neighbour] = False
                flows.append((neighbour, cell))
                heapq.heappush(queue, (levels[neighbour], len(flows), neighbour))
    return flows


def _terrain(canvas: Canvas, tilt: float) -> tuple[Array, Array, Array]:
    """Heights with valleys cut into them, their picture, and their channels."""
    _, _, uphill, _ = canvas.facing()
    heights = 300 + tilt * uphill + 40 * canvas.noise(28) + 8 * canvas.noise(9)
    channels = catchments(heights) > 1500
    from_channel = ndimage.distance_transform_edt(~channels)
    heights += 45 * (1 - np.exp(-from_channel / 14))
    heights = ndimage.gaussian_filter(heights, 1) + 0.15 * canvas.noise(1.5)
    light = 0.3 + 0.8 * hillshade(heights)
    picture = np.array([0.86, 0.8, 0.68]) * light[..., None]
    return heights, picture, ndimage.maximum_filter(channels, 2)


def _misplaced(canvas: Canvas, base: Array, water: Array) -> dict[str, Array]:
    return {
        "mirrored": canvas.paint(base, water[:, ::-1], WATER),
        "shifted": canvas.paint(base, np.roll(water, (17, 23), (0, 1)), WATER),
    }


def drainage_network(canvas: Canvas) -> GeneratedTask:
    heights, base, streams = _terrain(canvas, tilt=400)
    return GeneratedTask(
        instruction="Draw this terrain's streams in blue.",
        question="Do the streams run down the valleys?",
        check={"type": "drainage"},
        input=base,
        correct=canvas.paint(base, streams, WATER),
        wrong=_misplaced(canvas, base, streams),
        elevation=heights,
    )


def valley_flood(canvas: Canvas) -> GeneratedTask:
    heights, base, _ = _terrain(canvas, tilt=60)
    flood = heights < np.quantile(heights, canvas.between(0.12, 0.25))
    return GeneratedTask(
        instruction="Show this terrain in a great flood.",
        question="Does the water fill the lowest ground?",
        check={"type": "flooding"},
        input=base,
        correct=canvas.paint(base, flood, WATER),
        wrong=_misplaced(canvas, base, flood),
        elevation=heights,
    )


def sea_level_rise(canvas: Canvas) -> GeneratedTask:
    heights, land, _ = _terrain(canvas, tilt=350)
    old_level, new_level = np.quantile(heights, [0.12, canvas.between(0.25, 0.35)])
    coast = canvas.paint(land, heights < old_level, WATER)
    sea = heights < new_level
    return GeneratedTask(
        instruction="Show this coast after the sea has risen.",
        question="Does the new shore follow a contour?",
        check={"type": "flooding"},
        input=coast,
        correct=canvas.paint(coast, sea, WATER),
        wrong=_misplaced(canvas, coast, sea),
        elevation=heights,
    )
