"""Relations between boxes: clear cases, and what holds for any boxes."""

from typing import get_args

import numpy as np
import pytest

from rover_agent.language.structure import RelationKind
from rover_agent.search.layout import LAYOUT, distance, fit, fit_between

KINDS = [kind for kind in get_args(RelationKind) if kind != "between"]
MIRRORED = {"left of": "right of", "right of": "left of"}
WIDTH = 1000
TABLE = (300, 400, 700, 600)
FAR_LEFT = (0, 0, 20, 20)
FAR_RIGHT = (1980, 980, 2000, 1000)
# For each relation to the table, a box that clearly stands in it and one that clearly does not.
CLEAR_CASES = {
    "left of": ((100, 450, 200, 550), (800, 450, 900, 550)),
    "right of": ((800, 450, 900, 550), (100, 450, 200, 550)),
    "above": ((450, 100, 550, 200), (450, 800, 550, 900)),
    "below": ((450, 800, 550, 900), (450, 100, 550, 200)),
    "on": ((450, 330, 550, 430), (450, 100, 550, 200)),
    "in": ((450, 450, 550, 550), (100, 450, 200, 550)),
    "near": ((190, 450, 290, 550), FAR_RIGHT),
    "with": ((250, 450, 350, 550), FAR_LEFT),
    "holding": ((0, 0, 400, 900), (250, 450, 350, 550)),
    "in front of": ((450, 500, 550, 750), (450, 250, 550, 450)),
    "behind": ((450, 250, 550, 450), (450, 500, 550, 750)),
}


def box(corners):
    return np.array(corners, np.float32)


def random_boxes(seed, count=500):
    rng = np.random.default_rng(seed)
    low = rng.integers(0, WIDTH // 2, (count, 2))
    extent = rng.integers(5, WIDTH // 2, (count, 2))
    return np.hstack([low, low + extent]).astype(np.float32)


def mirrored(boxes):
    x0, y0, x1, y1 = boxes.T
    return np.stack([WIDTH - x1, y0, WIDTH - x0, y1], axis=-1)


def enlarged_and_moved(boxes):
    return 4 * boxes + box((64, 32, 64, 32))


OWN = random_boxes(0)
OTHER = random_boxes(1)
THIRD = random_boxes(2)


@pytest.mark.parametrize("kind", KINDS)
def test_a_clear_case_holds_and_its_opposite_does_not(kind):
    true, false = CLEAR_CASES[kind]
    assert fit(kind, box(true), box(TABLE)) >= LAYOUT.holds
    assert fit(kind, box(false), box(TABLE)) < LAYOUT.holds


def test_what_lies_under_a_table_is_not_on_it():
    assert fit("on", box((450, 590, 550, 690)), box(TABLE)) < LAYOUT.holds


@pytest.mark.parametrize(
    ("own", "holds"),
    [((450, 450, 550, 550), True), ((900, 450, 1000, 550), False), ((450, 0, 550, 100), False)],
)
def test_between_is_on_the_way_from_one_to_the_other(own, holds):
    fits = fit_between(box(own), box((200, 450, 300, 550)), box((700, 450, 800, 550)))
    assert (fits >= LAYOUT.holds) == holds


@pytest.mark.parametrize("kind", KINDS)
def test_a_fit_lies_from_0_to_1_even_for_boxes_without_area(kind):
    points = np.tile(THIRD[:, :2], 2)
    boxes = np.vstack([OWN[:50], points[:10]])
    fits = fit(kind, boxes[:, None], boxes[None])
    assert fits.shape == (60, 60)
    assert ((fits >= 0) & (fits <= 1)).all()


@pytest.mark.parametrize("kind", KINDS)
def test_a_mirror_swaps_left_and_right_and_nothing_else(kind):
    in_mirror = fit(MIRRORED.get(kind, kind), mirrored(OWN), mirrored(OTHER))
    assert in_mirror == pytest.approx(fit(kind, OWN, OTHER), abs=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_a_fit_depends_on_neither_scale_nor_origin(kind):
    changed = fit(kind, enlarged_and_moved(OWN), enlarged_and_moved(OTHER))
    assert changed == pytest.approx(fit(kind, OWN, OTHER), abs=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_nothing_stands_in_a_relation_to_itself(kind):
    # A second box on one object is seldom exactly the first.
    jittered = OWN + 0.02 * np.tile(OWN[:, 2:] - OWN[:, :2], 2)
    assert not fit(kind, OWN, OWN).any()
    assert not fit(kind, OWN, jittered).any()


@pytest.mark.parametrize(
    ("kind", "converse"),
    [("left of", "right of"), ("above", "below"), ("in front of", "behind"), ("near", "near")],
)
def test_a_relation_is_its_converse_seen_from_the_other(kind, converse):
    assert fit(kind, OWN, OTHER) == pytest.approx(fit(converse, OTHER, OWN), abs=1e-4)


@pytest.mark.parametrize(
    ("kind", "opposite"), [("left of", "right of"), ("above", "below"), ("in front of", "behind")]
)
def test_opposites_never_hold_together(kind, opposite):
    weaker = np.minimum(fit(kind, OWN, OTHER), fit(opposite, OWN, OTHER))
    assert weaker.max() < LAYOUT.holds


def test_between_lies_from_0_to_1_whichever_end_comes_first():
    fits = fit_between(OWN, OTHER, THIRD)
    assert ((fits >= 0) & (fits <= 1)).all()
    assert fit_between(OWN, THIRD, OTHER) == pytest.approx(fits, abs=1e-4)


@pytest.mark.parametrize("change", [mirrored, enlarged_and_moved])
def test_between_is_the_same_in_a_mirror_and_at_any_scale(change):
    changed = fit_between(change(OWN), change(OTHER), change(THIRD))
    assert changed == pytest.approx(fit_between(OWN, OTHER, THIRD), abs=1e-4)


def test_between_takes_three_objects():
    assert not fit_between(OWN, OWN, OTHER).any()
    assert not fit_between(OWN, OTHER, OWN).any()
    assert not fit_between(OWN, OTHER, OTHER).any()


def test_distance_is_between_centres():
    assert distance(box((0, 0, 20, 20)), box((30, 40, 50, 60))) == pytest.approx(50)
