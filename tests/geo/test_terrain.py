"""Floods, snow and rivers on an elevation model."""

import numpy as np
import pytest
import rasterio

from rover_agent import verify_edit
from rover_agent.geo.pack.canvas import ICE, ROCK, WATER, Canvas, X, Y, as_image
from rover_agent.geo.tones import match_tones
from tests.geo.landscapes import (
    CANVAS,
    HEIGHTS,
    RELIEF,
    STREAMS,
    checked,
    painted,
    sample,
    snowed,
)


def item_for(instruction, rubric, edit, reference=None, heights=HEIGHTS, source=RELIEF):
    task = sample(instruction, source, reference, rubric, elevation=heights)
    return verify_edit(task, as_image(edit)).items[0]


def flooded(where):
    return painted(RELIEF, where, WATER)


@pytest.mark.parametrize(
    ("water", "answer", "reason"),
    [
        (HEIGHTS < 700, "yes", "stands at 70"),
        (HEIGHTS < 900, "no", "not at 700 m"),
        (HEIGHTS < 500 + 400 * Y, "no", "not level"),
    ],
    ids=["right", "too high", "tilted"],
)
def test_a_flood_is_level_and_at_the_asked_height(water, answer, reason):
    item = item_for("Flood the valley to 700 m.", checked("flooding"), flooded(water))
    assert item.answer == answer
    assert reason in item.reason


def test_a_basin_behind_a_ridge_stays_dry():
    heights = HEIGHTS - 900 * np.exp(-((X - 0.75) ** 2 + (Y - 0.5) ** 2) / 0.012)
    everywhere = flooded(heights < 700)
    reached = flooded((heights < 700) & (X < 0.55))
    connected = checked({"type": "flooding", "connected": True})
    assert item_for("Flood it.", connected, reached, heights=heights).answer == "yes"
    assert item_for("Flood it.", connected, everywhere, heights=heights).answer == "no"
    assert item_for("Flood it.", checked("flooding"), everywhere, reached, heights).answer == "no"


@pytest.mark.parametrize(
    ("snow", "answer"),
    [(HEIGHTS > 700, "yes"), (HEIGHTS > 1100, "no"), (HEIGHTS < 900, "no"), (Y < 0.7, "no")],
    ids=["most of the scene", "too high", "in the valleys", "in the north"],
)
def test_a_snowline_follows_height(snow, answer):
    item = item_for("Add snow.", "Is the snowline at 700 m?", snowed(snow))
    assert (item.answer, item.decided_by) == (answer, "check:snowline")


def test_colour_correction_leaves_snow_that_keeps_its_shading():
    more_snow = checked({"type": "area_change", "cover": "snow", "direction": "increase"})
    assert item_for("Add snow.", more_snow, 0.97 * snowed(HEIGHTS > 600)).answer == "yes"
    assert item_for("Add snow.", more_snow, 0.4 * RELIEF + 0.6).answer == "no"


@pytest.mark.parametrize(
    ("drawn", "answer"),
    [(STREAMS, "yes"), (STREAMS & (np.arange(384) % 48 > 14), "no")],
    ids=["whole", "broken"],
)
def test_a_river_network_is_whole(drawn, answer):
    assert item_for("Draw the rivers.", checked("drainage"), flooded(drawn)).answer == answer


def test_a_glacier_melts_from_its_terminus():
    def glacier(is_ice):
        return painted(CANVAS.ground(ROCK), is_ice & (np.abs(X - 0.5) < 0.08), ICE)

    retreat = checked({"type": "front", "cover": "ice", "motion": "retreat"})
    source = glacier(Y > 0.2)
    assert item_for("Warm it.", retreat, glacier(Y > 0.5), source=source).answer == "yes"
    parted = glacier((Y > 0.2) & (np.abs(Y - 0.5) > 0.12))
    assert "behind its front" in item_for("Warm it.", retreat, parted, source=source).reason


def test_areas_take_their_unit_from_an_elevation_model_of_another_size(tmp_path):
    place = rasterio.Affine(60, 0, 0, 0, -60, 0)
    path = tmp_path / "heights.tif"
    with rasterio.open(path, "w", "GTiff", 192, 192, 1, "EPSG:32633", place, "float32") as file:
        file.write(HEIGHTS[::2, ::2], 1)
    more_water = checked({"type": "area_change", "cover": "water", "direction": "increase"})
    item = item_for("Flood it.", more_water, flooded(HEIGHTS < 700), heights=path)
    assert item.unit == "km2"
    assert item.value == pytest.approx((HEIGHTS < 700).sum() * 30**2 / 1e6, rel=0.03)


def test_a_level_flood_at_another_height_is_level_and_fails():
    task = sample("Flood it to 700 m.", RELIEF, None, "Is the flood level?", elevation=HEIGHTS)
    verdict = verify_edit(task, as_image(flooded(HEIGHTS < 900)))
    assert verdict.items[0].answer == "yes"
    assert [failure.question for failure in verdict.failures] == ["Is it at the stated height?"]


def test_voids_leave_a_question_unknown():
    west = np.where(X < 0.5, HEIGHTS, np.nan).astype(np.float32)
    east = np.where(X > 0.6, HEIGHTS, np.nan).astype(np.float32)
    task = {
        "instruction": "Flood it.",
        "input": west,
        "elevation": east,
        "rubric": checked("flooding"),
    }
    assert "no data" in verify_edit(task, west).items[0].reason
    raised = west + 500 * (X < 0.1)
    task = {"instruction": "Lift it.", "input": west, "reference": raised, "rubric": "Is it up?"}
    elsewhere = np.where(X > 0.2, west + 500 * (Y < 0.1), np.nan).astype(np.float32)
    assert verify_edit(task, elsewhere).items[0].answer == "unknown"


@pytest.mark.parametrize(
    ("water", "answer"),
    [(HEIGHTS < 720, "yes"), (HEIGHTS < 550 + 300 * Y, "no")],
    ids=["a little higher", "tilted"],
)
def test_with_no_heights_the_reference_shows_the_level(water, answer):
    reference = flooded(HEIGHTS < 700)
    assert item_for("Flood it.", "Is it level?", flooded(water), reference, None).answer == answer


def test_colour_correction_leaves_snow_on_a_picture_that_was_drawn_anew():
    canvas = Canvas([1])
    mottled = 0.016 * np.stack([canvas.noise(6) for _ in range(3)], axis=-1)
    edit = np.where(HEIGHTS[..., None] > 650, RELIEF + 0.28, RELIEF + mottled)
    toned = match_tones(RELIEF, edit, np.ones(HEIGHTS.shape, bool))
    assert np.abs(toned - edit).mean() < 0.03
