"""Choosing one of several like objects: clear cases, and what holds for any boxes."""

from types import SimpleNamespace
from typing import get_args

import numpy as np
import pytest

from rover_agent.evidence import Box
from rover_agent.language.structure import Description, Order, Pick
from rover_agent.search.matches import Match
from rover_agent.search.picks import picked
from tests.fakes import picture

SIZE = (1000, 1000)
ORDERS = get_args(Order)
DISTANCES = ("nearest", "farthest")
MIRRORED = {
    "leftmost": "rightmost",
    "top left": "top right",
    "bottom left": "bottom right",
}
MIRRORED |= {right: left for left, right in MIRRORED.items()}
ROW = [(100, 450, 200, 550), (450, 450, 550, 550), (800, 450, 900, 550)]
CUPS = [(20, 100, 60, 160), (100, 100, 140, 160), (180, 100, 220, 160), (260, 100, 300, 160)]
CORNERS = {
    "top left": (20, 14, 60, 60),
    "top right": (260, 14, 300, 60),
    "bottom left": (20, 180, 60, 226),
    "bottom right": (260, 180, 300, 226),
}
TALL = (20, 30, 60, 226)
LARGE = (100, 60, 220, 180)
SMALL = (260, 14, 300, 60)
PICKED = {
    "leftmost": TALL,
    "rightmost": SMALL,
    "top": SMALL,
    "middle": LARGE,
    "largest": LARGE,
    "smallest": SMALL,
    "tallest": TALL,
    "shortest": SMALL,
    "in front": TALL,
    "at the back": SMALL,
}


def matches_at(boxes, scores=None, sure=True):
    """A pick reads only an object's box, and whether it is from a recording."""
    return [
        Match(SimpleNamespace(percept=SimpleNamespace(box=Box(*box)), frame=None), score, sure)
        for box, score in zip(boxes, scores or [0.9] * len(boxes), strict=True)
    ]


def pick_of(order, rank=1):
    return Pick(order, rank, Description("door") if order in DISTANCES else None)


def holding(matches):
    return [at for at, match in enumerate(matches) if match.holds]


def chosen(pick, boxes, anchors=(), size=SIZE):
    return holding(picked(pick, matches_at(boxes), matches_at(anchors), size))


def boxes_of(hits):
    return [tuple(round(value) for value in hit.box) for hit in hits]


def random_scenes(count=25):
    """Yield the boxes of three to six objects, and of one anchor."""
    rng = np.random.default_rng(0)
    for _ in range(count):
        objects = rng.integers(4, 8)
        low = rng.uniform(0, 800, (objects, 2))
        boxes = np.hstack([low, low + rng.uniform(20, 200, (objects, 2))])
        yield boxes[1:], boxes[:1]


def mirrored(boxes):
    return [(SIZE[0] - x1, y0, SIZE[0] - x0, y1) for x0, y0, x1, y1 in boxes]


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_a_rank_counts_from_its_side(rank):
    assert chosen(Pick("leftmost", rank), ROW) == [rank - 1]
    assert chosen(Pick("rightmost", rank), ROW) == [3 - rank]


def test_a_rank_beyond_the_last_object_says_how_many_there_are():
    results = picked(Pick("leftmost", 4), matches_at(ROW), [], SIZE)
    assert [match.instead for match in results] == ["only 3"] * 3


def test_a_clear_choice_is_sure_and_the_others_say_why_they_lost():
    first, *others = picked(Pick("leftmost"), matches_at(ROW), [], SIZE)
    assert first.sure
    assert [match.instead for match in others] == ["not the one on the left"] * 2


@pytest.mark.parametrize("order", ["top", "largest"])
def test_a_choice_among_equals_is_not_sure(order):
    results = picked(Pick(order), matches_at(ROW), [], SIZE)
    assert len(holding(results)) == 1
    assert not any(match.sure for match in results)


def test_a_lone_object_is_sure_only_on_its_side():
    (left,) = picked(Pick("leftmost"), matches_at(ROW[:1]), [], SIZE)
    (right,) = picked(Pick("leftmost"), matches_at(ROW[2:]), [], SIZE)
    assert left.sure
    assert not right.sure


def test_a_very_faint_object_does_not_take_the_place_of_clear_ones():
    matches = [*matches_at(ROW[:1], [0.05], sure=False), *matches_at(ROW[1:])]
    assert holding(picked(Pick("leftmost"), matches, [], SIZE)) == [1]


@pytest.mark.parametrize("order", DISTANCES)
def test_a_distance_needs_something_to_measure_from(order):
    assert chosen(pick_of(order), ROW) == []


def test_a_distance_from_an_unsure_anchor_is_not_sure():
    anchors = matches_at([(0, 450, 50, 550)], sure=False)
    results = picked(pick_of("nearest"), matches_at(ROW), anchors, SIZE)
    assert holding(results) == [0]
    assert not results[0].sure


@pytest.mark.parametrize(("order", "expected"), [("nearest", 1), ("farthest", 2)])
def test_a_distance_is_not_measured_from_the_object_itself(order, expected):
    assert chosen(pick_of(order), ROW, anchors=ROW[:1]) == [expected]


@pytest.mark.parametrize("order", DISTANCES)
def test_a_lone_object_is_at_no_distance_from_itself(order):
    assert chosen(pick_of(order), ROW[:1], anchors=ROW[:1]) == []


@pytest.mark.parametrize("order", ORDERS)
def test_one_object_holds_and_scores_best_and_no_score_grows(order):
    rng = np.random.default_rng(1)
    for boxes, anchors in random_scenes():
        matches = matches_at(boxes, rng.uniform(0.2, 1, len(boxes)).tolist())
        results = picked(pick_of(order), matches, matches_at(anchors), SIZE)
        (winner,) = holding(results)
        assert results[winner].score == pytest.approx(max(match.score for match in results))
        assert all(0 <= match.weight <= 1 for match in results)
        assert not any(match.sure for match in results if not match.holds)


@pytest.mark.parametrize("rank", [1, 2])
@pytest.mark.parametrize("order", ORDERS)
def test_a_mirror_swaps_left_and_right_and_nothing_else(order, rank):
    opposite = pick_of(MIRRORED.get(order, order), rank)
    for boxes, anchors in random_scenes():
        in_mirror = chosen(opposite, mirrored(boxes), mirrored(anchors))
        assert in_mirror == chosen(pick_of(order, rank), boxes, anchors)


@pytest.mark.parametrize("order", ORDERS)
def test_a_choice_depends_on_neither_scale_nor_the_order_of_the_objects(order):
    pick = pick_of(order)
    for boxes, anchors in random_scenes():
        (winner,) = chosen(pick, boxes, anchors)
        assert chosen(pick, 4 * boxes, 4 * anchors, (4000, 4000)) == [winner]
        assert chosen(pick, boxes[::-1], anchors) == [len(boxes) - 1 - winner]


@pytest.mark.parametrize("pick", PICKED)
def test_a_pick_chooses_one_object_of_a_photo(memory, pick):
    image = picture(cup=[TALL, LARGE, SMALL])
    memory.remember(image)
    (found,) = memory.find("cup", pick=pick)
    (grounded,) = memory.ground(f"cup, {pick}", image)
    assert found.box == pytest.approx(PICKED[pick], abs=0.5)
    assert grounded.box == found.box


@pytest.mark.parametrize("corner", CORNERS)
def test_each_corner_of_a_photo_is_picked(memory, corner):
    (hit,) = memory.ground(f"the {corner} cup", picture(cup=list(CORNERS.values())))
    assert hit.box == pytest.approx(CORNERS[corner], abs=0.5)


def test_the_bottom_one_of_a_photo_is_picked(memory):
    column = picture(cup=[CORNERS["top left"], CORNERS["bottom left"]])
    (hit,) = memory.ground("cup", column, pick="bottom")
    assert hit.box == pytest.approx(CORNERS["bottom left"], abs=0.5)


def test_a_pick_may_count(memory):
    memory.remember(picture(cup=CUPS))
    (hit,) = memory.find("the second cup from the left")
    assert boxes_of([hit]) == [CUPS[1]]
    assert hit.sure
    assert boxes_of(memory.find("cup", pick="second from the right")) == [CUPS[2]]
    assert memory.find("fifth cup from the left") == []


def test_a_pick_may_measure_from_another_thing(memory):
    memory.remember(picture(cup=CUPS[:3], apple=CUPS[3]))
    assert boxes_of(memory.find("the cup nearest to the apple")) == [CUPS[2]]
    assert boxes_of(memory.find("cup", pick="nearest", other="apple")) == [CUPS[2]]
    assert boxes_of(memory.find("cup", pick="farthest", other="apple")) == [CUPS[0]]
    assert memory.find("the cup nearest to the banana") == []


@pytest.mark.parametrize(("order", "is_sure"), [("leftmost", True), ("largest", False)])
def test_the_others_lose_as_surely_as_one_is_chosen(order, is_sure):
    results = picked(Pick(order), matches_at(ROW), [], SIZE)
    assert [match.surely_fails for match in results if not match.holds] == [is_sure] * 2


@pytest.mark.parametrize(
    ("order", "corners", "is_sure"),
    [
        ("middle", [(0, 450), (150, 450)], False),
        ("middle", [(0, 450), (450, 450)], True),
        ("middle", [(0, 450), (120, 450), (240, 450)], True),
        ("top left", [(100, 800), (800, 800)], False),
        ("top left", [(100, 100), (800, 800)], True),
        ("leftmost", [(600, 450), (800, 450)], True),
    ],
)
def test_the_middle_and_a_corner_are_sure_only_where_they_belong(order, corners, is_sure):
    matches = matches_at([(x, y, x + 100, y + 100) for x, y in corners])
    (winner,) = (match for match in picked(Pick(order), matches, [], SIZE) if match.holds)
    assert winner.sure == is_sure
