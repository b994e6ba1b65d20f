import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rover_agent.video.borders import Area, Footfall, Line

SIZE = (640, 480)
UPRIGHT = [(300, 0), (300, 480)]
YARD = [(200, 200), (400, 200), (400, 400), (200, 400)]


def footfall(feet, rate=8):
    boxes = np.array([(x - 20, y - 100, x + 20, y) for x, y in feet], float)
    return Footfall(np.arange(len(feet)) / rate, boxes, SIZE)


def along(xs, y=300, rate=8):
    return footfall([(x, y) for x in xs], rate)


def directions(points, path, goes_on=False):
    return [one.direction for one in Line(points).crossings(path, goes_on=goes_on)]


@pytest.mark.parametrize("points", [UPRIGHT, UPRIGHT[::-1], [(250, 0), (350, 480)]])
def test_a_direction_is_that_in_the_picture_however_the_line_was_drawn(points):
    there = list(range(100, 500, 20))
    assert directions(points, along(there + there[::-1])) == ["right", "left"]


def test_a_level_line_is_crossed_by_the_feet_and_between_frames():
    path = footfall([(300, y) for y in range(110, 400, 40)])
    (crossing,) = Line([(0, 300), (640, 300)]).crossings(path, goes_on=False)
    assert crossing == (pytest.approx(190 / 40 / 8), "down")


@settings(max_examples=40)
@given(st.lists(st.integers(-10, 10), min_size=1, max_size=15), st.integers(1, 4))
def test_jitter_on_a_line_is_one_crossing(wobble, repeats):
    jitter = [300 + sign * abs(step) for step in wobble * repeats for sign in (-1, 1)]
    path = along([*range(100, 300, 20), *jitter, *range(320, 500, 20)])
    assert directions(UPRIGHT, path) == ["right"]


def test_standing_on_a_line_or_turning_back_at_it_crosses_nothing():
    assert directions(UPRIGHT, along([294, 294, 294, 306, 306, 306] * 20)) == []
    assert directions(UPRIGHT, along([*range(200, 308, 6), *range(308, 200, -6)])) == []


def test_one_bad_box_crosses_nothing():
    assert directions(UPRIGHT, along([250] * 10 + [340] + [250] * 10)) == []


def test_a_small_step_over_counts_once_it_is_kept_to_or_the_path_ends():
    path = [*range(200, 306, 7), 306, 306, 306]
    assert directions(UPRIGHT, along(path), goes_on=True) == []
    assert directions(UPRIGHT, along(path)) == ["right"]
    assert directions(UPRIGHT, along(path + [306] * 20), goes_on=True) == ["right"]


def test_going_around_the_end_of_a_line_is_no_crossing():
    gate = [(300, 100), (300, 200)]
    out = [(x, 300) for x in range(100, 500, 20)]
    back = [(x, 150) for x in range(500, 100, -20)]
    assert directions(gate, footfall(out + back)) == ["left"]


def test_an_area_gives_the_times_in_it():
    area = Area(YARD, SIZE)
    assert area.spans(along(range(100, 500, 20)), goes_on=False) == [(5 / 8, 15 / 8)]
    assert area.spans(along(range(300, 500, 20)), goes_on=False) == [(None, 5 / 8)]
    assert area.spans(along([300] * 5), goes_on=False) == [(None, None)]
    assert area.spans(along(range(100, 500, 20), y=150), goes_on=False) == []


def test_a_narrow_area_is_not_jumped_over():
    strip = Area([(300, 0), (310, 0), (310, 480), (300, 480)], SIZE)
    assert len(strip.spans(along([100, 240, 380, 520], rate=2), goes_on=False)) == 1


def test_feet_that_the_frame_cuts_off_are_in_an_area_that_reaches_its_edge():
    floor = Area([(200, 300), (400, 300), (400, 479), (200, 479)], SIZE)
    (span,) = floor.spans(along(range(100, 500, 20), y=480), goes_on=False)
    assert span == pytest.approx((5 / 8, 15 / 8))
