"""Tasks on shaded relief, each with its elevation model."""

from pathlib import Path

import numpy as np
import rasterio
from scipy import ndimage

from common.geo_held_out.painting import (
    BLUE,
    WHITE,
    Array,
    cloud,
    distance_to,
    label,
    noise,
    oval,
    paint,
)
from common.geo_held_out.task import PaintedTask
from rover_agent.geo.pack.relief import catchments
from rover_agent.geo.rasters import hillshade

_SEA = (62, 118, 178)


def _heights(geo: Path, name: str) -> Array:
    """Voids are sea, at height 0."""
    with rasterio.open(geo / "dem" / f"{name}.tif") as model:
        return model.read(1, masked=True).filled(0).astype(float)


def _relief(heights: Array) -> Array:
    share = heights / heights.max()
    ramp = ((140, 180, 115), (205, 190, 130), (175, 135, 100))
    bands = [np.interp(share, (0, 0.4, 1), stops) for stops in np.transpose(ramp)]
    return np.dstack(bands) * (0.45 + 0.65 * hillshade(heights))[..., None]


def _joined(mask: Array, seed: Array) -> Array:
    return ndimage.binary_propagation(seed, np.ones((3, 3)), mask | seed)


def coastal_flood(geo: Path) -> PaintedTask:
    heights = ndimage.gaussian_filter(ndimage.zoom(_heights(geo, "olinda"), 5, order=1), 2.5)
    sea = _joined(heights < 0.5, ndimage.binary_erosion(heights < 0.5, iterations=15))
    coast = paint(_relief(heights), sea, _SEA)
    y, _ = np.indices(heights.shape)

    def flood(level: float | Array) -> Array:
        return _joined(heights < level, sea)

    return PaintedTask(
        category="hydrology",
        instruction="Show this coast with the sea standing 20 m above its present level. "
        "The highest hills reach about 85 m.",
        input=coast,
        reference=paint(coast, flood(20), _SEA),
        rubric={
            "Does the new shoreline follow the 20 m contour?": {"type": "flooding", "height": 20},
            "Is the high ground left dry and unaltered?": {"type": "rest_kept"},
        },
        right={
            "translucent": paint(coast, flood(20.5) & ~sea, (50, 110, 185), 0.85),
            "smoothed_shore": paint(coast, ndimage.median_filter(flood(19.5), 7), (55, 110, 170)),
        },
        wrong={
            "to_45_m": paint(coast, flood(45), _SEA),
            "even_strip": paint(coast, distance_to(sea) < 130, _SEA),
            "sloping_water": paint(coast, flood(np.interp(y, (120, 400), (55, 4))), _SEA),
            "oval": oval(coast, (150, 300, 480, 540), _SEA),
        },
        fields={"pixel_size": 18},
        elevation=heights,
    )


def stream_network(geo: Path) -> PaintedTask:
    heights = ndimage.zoom(_heights(geo, "big_tujunga")[60:300, 420:700], 2)
    land = _relief(heights)
    areas = catchments(heights)
    streams = areas > 2500
    ridges = catchments(-heights) > 2500
    tapered = (distance_to(areas > 1500) <= 1) | (distance_to(areas > 15000) <= 2.5)

    def drawn(lines: Array) -> Array:
        return paint(land, distance_to(lines) <= 1.5, BLUE)

    return PaintedTask(
        category="hydrology",
        instruction="Draw the drainage network of these mountains in blue. "
        "The relief is lit from the north-west.",
        input=land,
        reference=drawn(streams),
        rubric={
            "Do the channels follow the valley floors and join downstream, "
            "without crossing a divide?": {"type": "drainage"},
            "Is the relief between the channels preserved?": {"type": "rest_kept"},
        },
        right={
            "tapered": paint(land, tapered, (30, 120, 225)),
            "fewer_headwaters": drawn(areas > 4000),
        },
        wrong={
            "on_ridges": drawn(ridges),
            "other_terrain": drawn(streams[::-1]),
            "on_hillsides": drawn(np.roll(streams, (14, 18), (0, 1))),
            "label": label(land, "Dendritic drainage", (280, 240), BLUE),
        },
        fields={"pixel_size": 15},
        elevation=heights,
    )


def winter_snowline(geo: Path) -> PaintedTask:
    heights = ndimage.zoom(_heights(geo, "new_zealand")[860:1160, 240:560], 2, order=1)
    island = paint(_relief(heights), heights <= 0, _SEA)
    snow = WHITE * (0.8 + 0.24 * hillshade(heights))[..., None]
    _, x = np.indices(heights.shape)
    patchy = heights + 40 * noise(heights, 3, 3)
    return PaintedTask(
        category="cryosphere",
        instruction="Show the Southern Alps in winter, with the snowline at 1,200 m.",
        input=island,
        reference=paint(island, heights > 1200, snow),
        rubric={
            "Does snow cover the ground above about 1,200 m, and only that ground?": {
                "type": "snowline",
                "height": 1200,
            },
            "Are the lowlands and the sea unchanged?": {"type": "rest_kept"},
        },
        right={
            "feathered": paint(island, ((patchy - 1120) / 160).clip(0, 1), snow),
            "flat_white": paint(island, heights > 1170, WHITE, 0.92),
        },
        wrong={
            "down_to_500_m": paint(island, heights > 500, snow),
            "bare_summits": paint(island, (heights > 800) & (heights < 1300), snow),
            "western_ranges_bare": paint(island, (heights > 1200) & (x > 330), snow),
            "cloud": cloud(island, (290, 290), 150),
        },
        fields={"pixel_size": 500},
        elevation=heights,
    )
