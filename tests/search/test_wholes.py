"""Which of a photo's boxes count as objects: wholes before parts, and no fragments."""

from types import SimpleNamespace

import pytest

from rover_agent.search.instances import instances
from rover_agent.search.merging import Hit, merge_duplicates

CHAIR = (0, 0, 100, 200)
BACK = (10, 0, 90, 80)
SEAT = (10, 100, 90, 180)
DETECTOR_NAME = SimpleNamespace(is_detector_name=True, belief=lambda found: found.belief)


def hit(box, score, belief=0.0, label="chair"):
    percept = SimpleNamespace(box=box, label=label, guesses={})
    return Hit(
        SimpleNamespace(id=box, frame_id=1, frame=None, percept=percept, belief=belief), score
    )


def listed(*hits):
    merged = merge_duplicates(hits, wholes_win=True)
    return [(one.found.id, pytest.approx(one.score)) for one in merged if not one.nested]


def test_a_whole_takes_the_place_and_score_of_its_part():
    assert listed(hit(BACK, 0.8), hit(CHAIR, 0.6)) == [(CHAIR, 0.8)]


def test_a_faint_box_or_the_scene_is_no_whole():
    assert listed(hit(BACK, 0.8), hit(CHAIR, 0.3)) == [(BACK, 0.8)]
    assert listed(hit(BACK, 0.8), hit(CHAIR, 0.7, label="scene")) == [(BACK, 0.8)]


def test_a_box_around_several_is_a_group():
    assert listed(hit(BACK, 0.8), hit(SEAT, 0.75), hit(CHAIR, 0.7)) == [(BACK, 0.8), (SEAT, 0.75)]


def test_a_clear_hit_counts_and_a_fragment_does_not():
    best, clear, believed, fragment = hits = [
        hit(CHAIR, 0.9, 0.99),
        hit(CHAIR, 0.73, 0.5),
        hit(CHAIR, 0.5, 0.9),
        hit(CHAIR, 0.46, 0.4),
    ]
    assert instances(DETECTOR_NAME, hits) == [best, clear, believed]
    assert instances(DETECTOR_NAME, [fragment]) == [fragment]
