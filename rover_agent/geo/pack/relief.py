"""Tasks on elevation models."""

import heapq

import numpy as np
from scipy import ndimage

from rover_agent.geo.pack.canvas import WATER, Canvas, Field, Sample
from rover_agent.geo.rasters import hillshade


def catchments(heights: Field, valid: Field | None = None) -> Field:
    """How many cells drain through each, by flooding inward from the edges, lowest first."""
    open_cells = np.pad(np.ones(heights.shape, bool) if valid is None else valid, 1)
    width, level = open_cells.shape[1], np.pad(heights, 1).ravel().tolist()
    edge = open_cells & ~ndimage.minimum_filter(open_cells, 3)
    waiting = (open_cells & ~edge).ravel().tolist()
    queue = sorted((level[at], at, at) for at in np.flatnonzero(edge).tolist())
    steps = [down * width + across for down in (0, -1, 1) for across in (0, -1, 1)][1:]
    flows = []
    while queue:
        at = heapq.heappop(queue)[2]
        for other in (at + step for step in steps if waiting[at + step]):
            waiting[other] = False
            flows.append((other, at))
            heapq.heappush(queue, (level[other], len(flows), other))
    areas = [1] * len(level)
    for upper, lower in reversed(flows):
        areas[lower] += areas[upper]
    return np.reshape(areas, open_cells.shape)[1:-1, 1:-1]


def _terrain(c: Canvas, tilt: float) -> tuple[Field, Field, Field]:
    """Heights with valleys cut into them, their picture, and their channels."""
    heights = 300 + tilt * c.facing()[2] + 40 * c.noise(28) + 8 * c.noise(9)
    channels = catchments(heights) > 1500
    heights += 45 * (1 - np.exp(-ndimage.distance_transform_edt(~channels) / 14))
    heights = ndimage.gaussian_filter(heights, 1) + 0.15 * c.noise(1.5)
    shaded = np.array([0.86, 0.8, 0.68]) * (0.3 + 0.8 * hillshade(heights))[..., None]
    return heights, shaded, ndimage.maximum_filter(channels, 2)


def _watered(
    c: Canvas, heights: Field, base: Field, water: Field, kind: str, words: tuple[str, str]
) -> Sample:
    wrong = {"mirrored": water[:, ::-1], "shifted": np.roll(water, (17, 23), (0, 1))}
    drawn = {name: c.paint(base, where, WATER) for name, where in wrong.items()}
    return Sample(
        *words, {"type": kind}, base, c.paint(base, water, WATER), drawn, elevation=heights
    )


def drainage_network(c: Canvas) -> Sample:
    words = "Draw this terrain's streams in blue.", "Do the streams run down the valleys?"
    return _watered(c, *_terrain(c, 400), "drainage", words)


def valley_flood(c: Canvas) -> Sample:
    heights, base, _ = _terrain(c, 60)
    words = "Show this terrain in a great flood.", "Does the water fill the lowest ground?"
    return _watered(
        c, heights, base, heights < np.quantile(heights, c.between(0.12, 0.25)), "flooding", words
    )


def sea_level_rise(c: Canvas) -> Sample:
    heights, base, _ = _terrain(c, 350)
    shore, risen = np.quantile(heights, [0.12, c.between(0.25, 0.35)])
    words = "Show this coast after the sea has risen.", "Does the new shore follow a contour?"
    return _watered(
        c, heights, c.paint(base, heights < shore, WATER), heights < risen, "flooding", words
    )
