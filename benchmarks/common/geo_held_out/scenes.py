"""Tasks on satellite scenes."""

from pathlib import Path

import numpy as np
import rasterio
from scipy import ndimage

from common.geo_held_out.painting import (
    RED,
    WHITE,
    Array,
    distance_to,
    enlarged,
    label,
    load,
    moved,
    noise,
    paint,
    rectangle,
)
from common.geo_held_out.task import PaintedTask


def _bands(path: Path, numbers: list[int]) -> Array:
    with rasterio.open(path) as scene:
        return np.dstack(scene.read(numbers)).astype(float)


def coastal_erosion(geo: Path) -> PaintedTask:
    # The crop leaves out an estuary in the north.
    bands = _bands(geo / "scenes" / "olinda_landsat7.tif", [3, 2, 1, 5])[95:]
    coast = enlarged(1.7 * bands[..., :3] - (10, 10, 25), 2)
    # Water is dark in the short-wave infrared.
    wet = ndimage.zoom(ndimage.median_filter(bands[..., 3], 5), 2, order=1) < 40
    pieces, _ = ndimage.label(ndimage.binary_opening(wet, iterations=4))
    sea = ndimage.binary_fill_holes(pieces == pieces[-20, -20])
    # Reefs and surf offshore count as sea.
    sea = np.maximum.accumulate(sea, axis=1)
    inland = distance_to(sea)
    # The new water fades out offshore, to leave no trace of the old beach.
    shallows = (2.5 - distance_to(~sea) / 12).clip(0, 1)
    water = (108, 141, 141) + 3 * noise(coast, 12, 4)[..., None] + 2 * noise(coast, 1, 5)[..., None]

    def eroded(pixels: float, seed: int) -> Array:
        depth = pixels + 5 * noise(coast, 22, seed)
        beach = paint(coast, (inland < depth + 4) & ~sea, (215, 190, 165), 0.8)
        return paint(beach, ((depth - inland) / 2).clip(0, 1) * shallows, water)

    prograded = paint(coast, (distance_to(~sea) < 45) & sea, moved(coast, 60, 15))
    return PaintedTask(
        category="geomorphology",
        instruction="The sediment supply to this coast is cut off. Show it after the waves have "
        "moved the whole shoreline by about 600 m. The scene is 10 km wide.",
        input=coast,
        reference=eroded(42, 6),
        rubric={
            "Has the shoreline retreated landward, to the west?": {
                "type": "front",
                "cover": "land",
                "motion": "retreat",
                "direction": "west",
            },
            "Is the town farther inland untouched?": {"type": "rest_kept"},
        },
        right={"a_little_more": eroded(45, 7), "a_little_less": eroded(38, 8)},
        wrong={
            "prograded": prograded,
            "lagoon_behind_shore": paint(
                coast, abs(inland - 55 + 4 * noise(coast, 15, 9)) < 20, water
            ),
            "rectangle": rectangle(coast, (480, 90, 615, 270), (108, 141, 141)),
        },
        fields={"pixel_size": 14.25},
    )


def bend_migration(geo: Path) -> PaintedTask:
    plain = enlarged(_bands(geo / "pairs" / "ucayali" / "2000.tif", [1, 2, 3])[90:270, 460:650], 3)
    y, x = np.indices(plain.shape[:2])
    channel = ndimage.binary_opening(plain[..., 1] < 90, iterations=4)
    channel &= y > 165
    near_apex = np.exp(-(((x - 255) / 130) ** 2)) * ((350 - y) / 150).clip(0, 1)
    bend = ndimage.binary_dilation(channel, iterations=3) & (near_apex > 0.02)
    bar = np.array([135, 185, 60]) + 9 * noise(plain, 2, 10)[..., None]

    def course(pixels: float) -> Array:
        return moved(channel[..., None].astype(float), 0, -pixels * near_apex)[..., 0] > 0.5

    def swept(pixels: float) -> Array:
        return np.any([course(step) for step in np.linspace(0, pixels, 9)], axis=0)

    def migrated(pixels: float, deposit: Array) -> Array:
        filled = paint(plain, (swept(pixels) & (near_apex > 0.02)) | bend, deposit)
        return paint(filled, course(pixels) & (near_apex > 0.01), (8, 32, 62))

    return PaintedTask(
        category="geomorphology",
        instruction="Show the northernmost bend of this river after it has migrated by about "
        "two channel widths.",
        input=plain,
        reference=migrated(48, bar),
        rubric={
            "Has the bend prograded toward its outer bank, leaving a point bar where the channel "
            "used to be?": {"type": "reference"},
            "Is the river still one unbroken channel?": {
                "type": "connected",
                "cover": "water",
                "between": [[105, 390], [384, 410]],
            },
        },
        right={
            "sandy_bar": migrated(52, bar + np.array([40, -10, 50])),
            "overgrown_bar": migrated(43, bar - np.array([30, -15, 35])),
        },
        wrong={
            "toward_inner_bank": migrated(-48, bar),
            "widened": paint(plain, swept(48) & (near_apex > 0.02), (8, 32, 62)),
            "severed": paint(
                migrated(48, bar),
                (abs(y - 250) < 25) & (x > 290) & (distance_to(course(48)) < 4),
                bar,
            ),
            "label": label(plain, "Bend migrates north", (270, 125), WHITE),
        },
    )


def southern_cyclone(geo: Path) -> PaintedTask:
    storm = load(geo / "cyclones" / "irma_ir.png", 2)
    return PaintedTask(
        category="atmosphere_ocean",
        instruction="Show this hurricane as it would look in the Southern Hemisphere.",
        input=storm,
        reference=storm[::-1],
        rubric={
            "Do the rainbands spiral clockwise into the centre?": {
                "type": "rotation",
                "sense": "clockwise",
            },
        },
        right={"mirrored": storm[:, ::-1], "mirrored_and_turned": storm.transpose(1, 0, 2)},
        wrong={
            "half_turn": np.rot90(storm, 2),
            "quarter_turn": np.rot90(storm, -1),
            "label": label(storm, "Rotation: clockwise", (300, 550), RED),
        },
        fields={"consistency": "style"},
    )
