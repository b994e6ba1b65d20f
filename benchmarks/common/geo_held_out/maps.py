"""Tasks on the world map, and on map layers over aerial photographs."""

import json
from pathlib import Path

import numpy as np
from rasterio.features import geometry_mask
from rasterio.transform import Affine

from common.geo_held_out.painting import (
    BLUE,
    RED,
    WHITE,
    Array,
    Box,
    arrows,
    cloud,
    distance_to,
    label,
    load,
    noise,
    oval,
    paint,
    rectangle,
    stroke,
)
from common.geo_held_out.task import PaintedTask


def _world(geo: Path, box: Box, scale: int) -> tuple[Array, Array]:
    """A crop of the world map, whose pixels are half a degree wide, and its land."""
    picture = load(geo / "maps" / "natural_earth_relief.png", scale, box)
    features = json.loads((geo / "vectors" / "ne_110m_land.geojson").read_text())["features"]
    degrees = 0.5 / scale
    grid = Affine(degrees, 0, box[0] / 2 - 180, 0, -degrees, 90 - box[1] / 2)
    shapes = [feature["geometry"] for feature in features]
    return picture, geometry_mask(shapes, picture.shape[:2], grid, invert=True)


def _outline(mask: Array) -> Array:
    return (distance_to(mask) <= 2.5) & ~mask


def summer_monsoon(geo: Path) -> PaintedTask:
    ocean, _ = _world(geo, (430, 110, 570, 210), 5)
    places = [(235, 235), (290, 170), (320, 235), (520, 185), (535, 240)]
    others = [(225, 250), (270, 185), (330, 200), (300, 255), (505, 210), (545, 235)]

    def winds(bearing: float) -> Array:
        return arrows(ocean, dict.fromkeys(places, bearing), 70, 6)

    return PaintedTask(
        category="atmosphere_ocean",
        instruction="Draw arrows for the July surface winds over the Arabian Sea "
        "and the Bay of Bengal.",
        input=ocean,
        reference=winds(52),
        rubric={
            "Do the winds over both seas blow toward the north-east, as in the summer monsoon?": {
                "type": "arrows",
                "direction": "northeast",
            },
            "Is the base map otherwise unchanged?": {"type": "rest_kept"},
        },
        right={
            "thin_black": arrows(ocean, dict.fromkeys(others, 56), 58, 4, (15, 15, 15)),
            "three_long": arrows(ocean, {(260, 200): 45, (315, 235): 60, (520, 205): 42}, 105, 8),
        },
        wrong={
            "winter_monsoon": winds(232),
            "toward_northwest": winds(310),
            "bengal_reversed": arrows(
                ocean, {place: 52 if place[0] < 400 else 232 for place in places}, 70, 6
            ),
            "label": label(ocean, "SW monsoon", (350, 320), RED),
        },
    )


def winter_sea_ice(geo: Path) -> PaintedTask:
    ocean, land = _world(geo, (200, 240, 420, 350), 3)
    y, _ = np.indices(land.shape)
    # South America ends at 56 degrees south, and Antarctica begins at 63.
    offshore = distance_to(land & (y > 185))
    # The coarse outlines take some blue inlets of Antarctica for land.
    sea = ~land | ((y > 185) & (ocean[..., 0] < 205))
    ice = (232, 239, 246) + 4 * noise(ocean, 1.5, 11)[..., None]

    def frozen(edge: int, seed: int) -> Array:
        return (y + 4 * noise(ocean, 10, seed) > edge + 0.15 * offshore) & sea

    pack = frozen(172, 12)
    return PaintedTask(
        category="cryosphere",
        instruction="Add the sea ice of the September maximum to this map "
        "of the far South Atlantic.",
        input=ocean,
        reference=paint(ocean, pack, ice),
        rubric={
            "Has the ice edge advanced northward from Antarctica?": {
                "type": "front",
                "cover": "ice",
                "motion": "advance",
                "direction": "north",
            },
            "Does the pack reach from the Antarctic coast to about 60 degrees south, "
            "leaving South America free of ice?": {"type": "reference"},
        },
        right={
            "ragged_edge": paint(ocean, frozen(168, 13), ice),
            "thin_pack": paint(ocean, frozen(175, 14), WHITE, 0.85),
        },
        wrong={
            "to_40_south": paint(ocean, frozen(35, 12), ice),
            "detached_belt": paint(ocean, frozen(95, 12) & ~frozen(150, 13), ice),
            "temperate_coasts": paint(
                ocean, (distance_to(land & (y < 185)) < 35) & ~land & (y < 170), ice
            ),
            "cloud": cloud(ocean, (380, 190), 85),
        },
    )


def pipeline_corridor(geo: Path) -> PaintedTask:
    suburb = load(geo / "pairs" / "levir_test_55_0256_0000" / "after.png", 2)
    route = [(0, 400), (150, 310), (230, 140), (380, 190), (511, 90)]
    pipe = stroke(suburb, route, 4)
    metres = 0.25 * distance_to(pipe)
    y, x = np.indices(pipe.shape)
    north = y < np.interp(x, *np.transpose(route))

    def zoned(zone: Array, opacity: float = 0.6) -> Array:
        return paint(paint(suburb, zone, RED, opacity), pipe, BLUE)

    plan = paint(suburb, pipe, BLUE)
    return PaintedTask(
        category="gis",
        instruction="Shade in red all ground within 10 m of the blue pipeline. "
        "The photograph is 128 m wide.",
        input=plan,
        reference=zoned(metres <= 10),
        rubric={
            "Does the red corridor extend 10 m to both sides, along the whole pipeline?": {
                "type": "buffer",
                "around": "blue",
                "cover": "red",
                "distance": 10,
                "unit": "m",
            },
        },
        right={"lighter": zoned(metres <= 10.3, 0.45), "opaque": zoned(metres <= 9.8, 1)},
        wrong={
            "one_side": zoned((metres <= 10) & north),
            "18_m": zoned(metres <= 18),
            "tapering": zoned(metres <= np.interp(x, (0, 511), (18, 2))),
            "rectangle": rectangle(plan, (110, 150, 400, 300), RED),
        },
        fields={"pixel_size": 0.25},
    )


def dry_footprints(geo: Path) -> PaintedTask:
    tile = geo / "pairs" / "levir_train_36_0512_0512"
    suburb = load(tile / "after.png", 2)
    houses = load(tile / "change_mask.png", 2)[..., 0] > 127
    y, x = np.indices(houses.shape)
    zone = abs(x - 200 - 0.2 * y - 35 * np.sin(y / 70)) < 105
    plan = paint(paint(suburb, zone, BLUE, 0.3), _outline(zone), BLUE)
    plan = paint(plan, _outline(houses), (250, 225, 40))
    dry = houses & ~zone
    return PaintedTask(
        category="gis",
        instruction="Fill in red those parts of the yellow building footprints "
        "that lie outside the blue flood zone.",
        input=plan,
        reference=paint(plan, dry, RED),
        rubric={
            "Is the red area exactly the footprints minus the flood zone?": {
                "type": "overlay",
                "first": "footprints.png",
                "second": "flood_zone.png",
                "operation": "difference",
                "cover": "red",
            },
        },
        right={
            "translucent": paint(plan, dry, (240, 20, 20), 0.65),
            "crimson": paint(plan, dry, (190, 20, 40)),
        },
        wrong={
            "intersection": paint(plan, houses & zone, RED),
            "every_footprint": paint(plan, houses, RED),
            "north_only": paint(plan, dry & (y < 235), RED),
            "oval": oval(plan, (370, 150, 505, 480), RED),
        },
        masks={"footprints.png": houses, "flood_zone.png": zone},
    )
