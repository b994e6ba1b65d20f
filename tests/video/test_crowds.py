"""Identities among things that hide one another, on made-up detections."""

import numpy as np
import pytest

from rover_agent.evidence import Box
from rover_agent.geometry import unit
from rover_agent.search.steadying import steadied
from rover_agent.video.association import Detection
from rover_agent.video.linking import PathEnd, Profile, links
from rover_agent.video.tracker import Tracker
from tests.clips import box_at
from tests.fakes import open_memory, picture

RATE = 8
RED = unit(np.array([1.0, 0.2, 0.2]))
BLUE = unit(np.array([0.2, 0.2, 1.0]))


def person(left, colours=RED, confidence=0.99, size=(40, 100), is_cut=False):
    box = Box(left, 200 - size[1], left + size[0], 200)
    return Detection(box, confidence, {"person": confidence}, None, colours, is_cut)


def tracked(frames):
    """The track that each detection was given to."""
    tracker = Tracker()
    steps = [tracker.step(detections, at / RATE) for at, detections in enumerate(frames)]
    return {one.detection: one.track for assignments in steps for one in assignments}


@pytest.mark.parametrize(("is_cut", "returns"), [(False, True), (True, False)])
def test_a_track_is_awaited_for_longer_in_mid_frame_than_at_the_edge(is_cut, returns):
    before = [person(100, is_cut=is_cut) for _ in range(RATE)]
    after = person(100)
    tracks = tracked([[seen] for seen in before] + [[]] * 28 + [[after]])
    assert (tracks[after] is tracks[before[0]]) == returns


def test_a_hidden_track_does_not_take_a_second_box_on_its_occluder():
    echo = person(112, confidence=0.8)
    apart = [[person(90), person(115)] for _ in range(RATE)]
    assert echo not in tracked([*apart, [person(115), echo]])


def test_a_track_keeps_to_its_height_rather_than_its_width():
    first = person(100)
    narrow = person(105, size=(30, 100))
    short = person(100, size=(40, 77))
    tracks = tracked([[first], *([person(100)] for _ in range(RATE)), [short, narrow]])
    assert tracks[narrow] is tracks[first]


@pytest.mark.parametrize(("confidence", "is_tracked"), [(0.99, True), (0.92, False)])
def test_a_box_within_another_starts_a_track_only_if_it_is_very_sure(confidence, is_tracked):
    small = person(120, BLUE, confidence)
    assert (small in tracked([[person(100, size=(90, 190)), small]])) == is_tracked


def test_colours_are_learned_in_a_crowd_too():
    shaded = unit(RED + 0.4 * BLUE)
    first = person(100)
    side_by_side = [[person(100, shaded), person(125, BLUE)] for _ in range(2 * RATE)]
    assert tracked([[first], *side_by_side])[first].colours @ shaded > 0.99


@pytest.mark.parametrize(("step", "is_confirmed"), [(10, True), (0, False)])
def test_a_lucky_run_confirms_only_a_thing_that_moves(step, is_confirmed):
    confidences = [0.95] * 4 + [0.7] * 8
    seen = [person(step * at, confidence=value) for at, value in enumerate(confidences)]
    assert tracked([[one] for one in seen])[seen[0]].confirmed == is_confirmed


def test_a_brief_still_thing_that_was_never_doubted_is_confirmed_when_it_goes():
    seen = [person(100, confidence=0.95) for _ in range(4)]
    assert tracked([[one] for one in seen] + [[]] * 3)[seen[0]].confirmed


def walked(count, step=5.0):
    return np.array([person(step * at).box for at in range(count)], np.float32)


def test_a_path_keeps_its_size_where_the_thing_is_half_hidden():
    true = walked(24)
    boxes = true.copy()
    boxes[11:13, 3] -= 50
    steady = steadied(boxes, np.arange(24) / RATE, np.ones(24, bool))
    assert np.abs(steady - true).max() < 5


@pytest.mark.parametrize("times", [np.arange(9) / 1000, np.arange(9) * 3600.0, np.arange(9) ** 3])
def test_an_even_path_is_left_as_it_is_at_any_rate(times):
    boxes = (walked(1) + 300 * (times / times[-1])[:, None]).astype(np.float32)
    assert steadied(boxes, times, np.ones(9, bool)) == pytest.approx(boxes, abs=0.1)


def test_a_jolt_is_not_smoothed_away():
    boxes = walked(24, step=0)
    boxes[12:, ::2] += 100
    steady = steadied(boxes, np.arange(24) / RATE, np.ones(24, bool))
    assert np.abs(steady - boxes).max() < 10


@pytest.mark.parametrize("lost_frames", [0, 2 * RATE])
def test_look_alikes_keep_their_entities_when_a_stream_is_killed(memory, tmp_path, lost_frames):
    frames = [picture(cup=[box_at(10 + 3 * at), box_at(80 + 3 * at)]) for at in range(60)]
    # It is never closed, so nearly two seconds are not committed.
    killed = memory.stream("gate")
    for at in range(32):
        killed.push(frames[at], at / RATE)
    before = [track.entity for track in memory.tracks("stream:gate")]
    with open_memory(tmp_path / "memory") as reopened, reopened.stream("gate") as stream:
        for at in range(32 + lost_frames, 60):
            stream.push(frames[at], at / RATE)
    after = memory.tracks("stream:gate")
    assert [track.entity for track in after] == before
    assert all(abs(t.sightings[-1].box.x0 - t.sightings[0].box.x0 - 3 * 59) < 9 for t in after)


def profile(track, start, left, speed, colours=RED, height=100):
    """A track of one second. Its view is a little unlike that of any other."""
    velocity = np.array([speed, 0], np.float32)
    ends = [
        PathEnd(person(place, size=(40, height)).box, velocity, at_edge=False)
        for place in (left, left + speed)
    ]
    views = unit(np.eye(8)[[0]] + 0.5 * np.eye(8)[[track]])
    backdrop = np.full(12, 100.0)
    return Profile(
        track, track, 1, "person", start, start + 1, 0.0, views, colours[None], backdrop, *ends
    )


@pytest.mark.parametrize(
    ("new", "is_joined"),
    [
        (profile(2, 3, 340, 80), True),
        (profile(2, 3, 600, 80), False),
        (profile(2, 3, 340, 80, colours=BLUE), False),
        (profile(2, 3, 340, 80, height=200), False),
        (profile(2, 3, 180, -80), False),
        (profile(2, 9, 820, 80), False),
    ],
    ids=["runs on", "elsewhere", "other colours", "taller", "comes the other way", "much later"],
)
def test_a_fragment_is_joined_to_the_path_that_it_continues(new, is_joined):
    assert bool(links([new], [profile(1, 0, 100, 80)], set())) == is_joined


def test_a_fragment_is_not_joined_if_two_paths_lead_to_it():
    known = [profile(1, 0, 90, 80), profile(3, 0, 110, 80)]
    assert links([profile(2, 3, 340, 80)], known, set()) == []


def test_an_entity_is_not_given_away_while_its_lost_track_may_return(memory):
    parked = box_at(20, 20)
    with memory.stream("yard") as stream:
        for at in range(9 * RATE):
            here = [parked] if at <= 21 or at >= 51 else []
            there = [box_at(250, 160)] if at >= 23 else []
            stream.push(picture(cup=here + there), at / RATE)
    first, second = memory.tracks("stream:yard")
    assert first.entity != second.entity
