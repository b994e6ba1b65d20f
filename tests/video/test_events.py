import av
import numpy as np
import pytest

from rover_agent import RoverError
from rover_agent.memory import copy_memory
from tests.clips import box_at, moving, pushed, write_video
from tests.fakes import ChoosyDetector, open_memory, picture
from tests.helpers import overlap

pytestmark = pytest.mark.contract

GATE = [(160, 0), (160, 240)]
YARD = [(100, 100), (220, 100), (220, 150), (100, 150)]
THERE = list(range(5, 265, 10))


def told(events):
    return [(event.evidence.label, event.kind, event.direction) for event in events]


@pytest.fixture
def dock(memory, tmp_path):
    """A cup goes right and waits 4 s in the yard. An apple goes left, below the yard."""
    cup = [*THERE[:16], *[THERE[16]] * 32, *THERE[16:]]
    apple = [(x, 150) for x in THERE[::-1]]
    clip = write_video(tmp_path / "dock.mp4", moving(cup=cup, apple=apple))
    memory.remember(clip)
    memory.zone("gate", GATE, source=clip)
    memory.zone("yard", YARD, source=clip)
    return clip


def test_crossings_have_their_direction_time_entity_and_evidence(memory, dock):
    events = memory.events(zone="gate", source=dock)
    assert told(events) == [("apple", "cross", "left"), ("cup", "cross", "right")]
    assert memory.events(zone="gate", direction="left") == events[:1]
    (event,) = memory.events("cups", zone="Gate")
    assert event.time == pytest.approx(13 / 8, abs=0.05)
    assert (event.entity, event.sure) == (memory.find("cup")[0].entity, True)
    assert (event.zone, event.source, event.evidence.frame) == ("gate", str(dock), 13)
    assert overlap(event.evidence.box, box_at(135)) > 0.7
    assert memory.events("red cup", zone="gate") == memory.events("banana", zone="gate") == []
    assert told(memory.events("cup", zone=GATE)) == told([event])


def test_a_visit_enters_stays_and_leaves(memory, dock):
    enter, stay, leave = memory.events(zone="yard")
    assert [event.kind for event in (enter, stay, leave)] == ["enter", "stay", "leave"]
    assert (enter.time, leave.time) == pytest.approx((7 / 8, 51 / 8), abs=0.05)
    assert stay.dwell == leave.dwell == pytest.approx(5.5, abs=0.1)
    assert all(event.sure for event in (enter, stay, leave))
    (long_stay,) = memory.events(zone="yard", longer_than=5, kind="stay")
    assert long_stay.time == pytest.approx(enter.time + 5, abs=0.01)
    assert memory.events(zone="yard", longer_than=6) == []
    assert memory.events(zone="yard", since=3, until=4) == [stay]
    assert memory.events(zone="yard", since=6) == [stay, leave]


def test_words_that_cannot_be_checked_make_an_event_unsure(memory, dock):
    (event,) = memory.events("Anna's cup", zone="gate")
    assert (event.sure, event.evidence.unchecked) == (False, ("anna's",))
    assert "unsure; not checked" in event.in_words()


def test_what_is_there_at_both_ends_neither_enters_nor_leaves(memory, tmp_path):
    late = [None] * 16 + [(200, 150)] * 16
    clip = write_video(tmp_path / "a.mp4", moving(cup=[130] * 48, apple=late))
    memory.remember(clip)
    assert told(memory.events("cup")) == [("cup", "stay", None)]
    enter, stay, leave = memory.events("apple")
    assert (enter.time, leave.time) == pytest.approx((2, 4), abs=0.2)
    # Nothing shows where it came from, so it may only have been hidden.
    assert (enter.sure, stay.sure, leave.sure) == (False, True, False)


class Inattentive(ChoosyDetector):
    """It overlooks cups in the pictures that have no banana."""

    def propose(self, image):
        found = super().propose(image)
        if image.getpixel((290, 200))[0] < 200:
            found.probabilities[:, 1] *= 0.3
        return found


@pytest.mark.parametrize("is_parked", [True, False])
def test_a_parked_thing_that_was_overlooked_never_appears(tmp_path, is_parked):
    noticed = [None] * 32 + [(260, 160)] * 16 + [None] * 48
    cup = [130] * 96 if is_parked else [130 if place else None for place in noticed]
    cactus = [None] * 84 + [(20, 160)] * 12
    clip = write_video(tmp_path / "a.mp4", moving(cup=cup, banana=noticed, cactus=cactus))
    with open_memory(tmp_path / "memory", detector=Inattentive()) as memory:
        memory.remember(clip)
        (track,) = memory.tracks(clip)
        assert (track.start, track.end) == pytest.approx((4, 6), abs=0.5)
        kinds = [event.kind for event in memory.events("cup", zone=YARD)]
        assert kinds == (["stay"] if is_parked else ["enter", "stay", "leave"])
        assert bool(memory.events("cup", zone=YARD, since=8, until=9)) == is_parked
        assert bool(memory.changes(0, 5).appeared) != is_parked
        assert bool(memory.changes(5, 11).disappeared) != is_parked
        assert bool(memory.changes(0, 11).passed) != is_parked


def test_a_thing_that_is_taken_away_and_put_back_leaves_and_enters(memory, tmp_path):
    memory.remember(
        write_video(tmp_path / "a.mp4", moving(cup=[130] * 16 + [None] * 96 + [130] * 16))
    )
    kinds = [event.kind for event in memory.events(zone=YARD)]
    assert kinds == ["stay", "leave", "enter", "stay"]


def test_an_outage_is_no_leaving_and_makes_the_stay_unsure(memory):
    with memory.stream("cam") as stream:
        pushed(stream, moving(cup=[130] * 32))
    with memory.stream("cam") as stream:
        pushed(stream, moving(cup=[130] * 32), first=800)
    (stay,) = memory.events(zone=YARD, source="cam")
    assert (stay.kind, stay.sure) == ("stay", False)
    assert stay.dwell == pytest.approx(104, abs=0.2)


def test_what_has_no_whole_path_is_reported(tmp_path, caplog):
    clip = write_video(tmp_path / "a.mp4", moving(cup=THERE, banana=[(x, 150) for x in THERE]))
    with open_memory(tmp_path / "memory", detector=ChoosyDetector()) as memory:
        memory.remember(clip)
        assert memory.events("banana", zone=GATE) == []
        assert "Seen but not tracked" in caplog.text
        memory.summarise(0)
        assert [event.sure for event in memory.events("cup", zone=GATE)] == [False]
        assert "only the ends are kept: 1" in caplog.text


def test_zones_last_follow_their_file_and_go_with_it(memory, dock, tmp_path):
    memory.remember(dock, fps=4)
    assert [zone.name for zone in memory.zones(dock)] == ["gate", "yard"]
    moved = dock.rename(tmp_path / "quay.mp4")
    assert memory.remember(moved).moved
    assert len(memory.events(zone="gate", source=moved)) == 2
    memory.zone("GATE", [(0, 5), (320, 5)], source=moved)
    assert memory.events(zone="gate") == []
    assert memory.zone("gate", None, source=moved).name == "GATE"
    with open_memory(tmp_path / "memory", "other") as other:
        assert other.zones() == []
    memory.forget(moved)
    assert memory.zones() == []


def test_a_zone_may_come_before_its_footage(memory, tmp_path):
    clip = write_video(tmp_path / "later.mp4", moving(cup=THERE))
    memory.zone("gate", np.array(GATE), source=clip)
    assert memory.zone("yard", [*YARD, YARD[0]], source="cam").source == "stream:cam"
    memory.remember(clip)
    assert len(memory.events(zone="gate")) == 1
    assert memory.forget("stream:cam") == ["stream:cam"]
    memory.forget(namespace="default")
    assert memory.zones() == []


@pytest.mark.parametrize(
    ("points", "complaint"),
    [
        ([(1, 2)], "2 to 1,000 points"),
        ([10, 20, 30, 40], "2 to 1,000 points"),
        ("0,0 5,5", "2 to 1,000 points"),
        ([(0, 0), (float("nan"), 5)], "2 to 1,000 points"),
        ([(50, 50), (50, 50)], "no line or area"),
        ([(0, 0), (50, 50), (90, 90)], "no line or area"),
        ([(0.5, 0), (0.5, 1)], "pixels, and not shares"),
        ([(0, 0), (99, 99), (99, 0), (0, 99)], "sides cross"),
        ([(900, 0), (900, 700)], "outside the 320x240 frame"),
    ],
)
@pytest.mark.folder_only
def test_bad_points_are_refused(memory, tmp_path, points, complaint):
    memory.remember(clip := write_video(tmp_path / "a.mp4", moving(cup=[5, 5])))
    with pytest.raises(RoverError, match=complaint):
        memory.zone("gate", points, source=clip)


def test_a_question_that_has_no_answer_is_refused(memory, dock, photos):
    memory.remember(photos / "desk.png")
    refused = {
        'no zone "door".*"gate"': {"zone": "door"},
        "can only be crossed": {"zone": "gate", "longer_than": 3},
        "crossed going left or right": {"zone": "gate", "direction": "up"},
        "later than `until`": {"since": 5, "until": 2},
        "Only a line": {"zone": "yard", "kind": "cross"},
        "`kind` is one of": {"kind": "appear"},
        "number of seconds": {"longer_than": -1},
        "No video is among": {"source": photos / "desk.png"},
        "Give `query` too": {"attributes": ["red"]},
    }
    for complaint, arguments in refused.items():
        with pytest.raises(RoverError, match=complaint):
            memory.events(**arguments)
    for source, complaint in ((photos / "desk.png", "is a photo"), ("dokc.mp4", "not one video")):
        with pytest.raises(RoverError, match=complaint):
            memory.zone("gate", GATE, source=source)


def frames_of(path):
    with av.open(str(path)) as video:
        return [np.int16(frame.to_ndarray(format="rgb24")) for frame in video.decode(video=0)]


def test_an_export_shows_zones_and_counts_and_an_event_has_a_clip(memory, dock, tmp_path):
    memory.export(dock, tmp_path / "all.mp4")
    first, *_, last = frames_of(tmp_path / "all.mp4")
    assert first[40, 160].min() > 200
    assert np.abs(first[-40:] - last[-40:]).max() > 100
    (leave,) = memory.events(zone="yard", kind="leave")
    memory.export(leave, tmp_path / "clip.mp4")
    assert 30 <= len(frames_of(tmp_path / "clip.mp4")) <= 33
    with pytest.raises(RoverError, match=r"End its name in \.mp4"):
        memory.export(leave, tmp_path / "clip.png")


@pytest.mark.folder_only
def test_a_copy_keeps_zones_watches_and_alerts(memory, tmp_path):
    memory.zone("gate", GATE, source="cam")
    memory.watch("cup", zone="gate")
    with memory.stream("cam") as stream:
        pushed(stream, [*moving(cup=THERE), picture()])
    copy_memory(tmp_path / "memory", tmp_path / "copy")
    with open_memory(tmp_path / "copy") as copy:
        assert (copy.zones(), copy.watches()) == (memory.zones(), memory.watches())
        assert copy.alerts() == memory.alerts() != []


@pytest.mark.parametrize("is_behind", [True, False])
def test_a_thing_that_is_lost_behind_another_is_taken_to_cross_unsure(memory, tmp_path, is_behind):
    van = {"apple": (120, 20, 300, 200)} if is_behind else {}
    walking = [picture(cup=box_at(x), **van) for x in range(0, 120, 10)]
    memory.remember(write_video(tmp_path / "a.mp4", walking + [picture(**van)] * 24))
    events = memory.events("cup", zone=[(145, 0), (145, 240)])
    assert [(one.direction, one.sure) for one in events] == [("right", False)] * is_behind


def test_a_thing_that_is_lost_on_its_way_out_of_view_crosses_a_line_there(memory, tmp_path):
    memory.remember(
        write_video(tmp_path / "a.mp4", moving(cup=[*range(100, 280, 12), *[None] * 16]))
    )
    (event,) = memory.events("cup", zone=[(310, 0), (310, 240)])
    assert (event.direction, event.sure) == ("right", False)


def test_a_stay_with_a_long_gap_in_its_track_is_unsure(memory, tmp_path):
    memory.remember(
        write_video(tmp_path / "a.mp4", moving(cup=[130] * 16 + [None] * 27 + [130] * 16))
    )
    assert [(event.kind, event.sure) for event in memory.events("cup")] == [("stay", False)]


@pytest.mark.parametrize("goes_through", [True, False])
def test_a_long_pause_behind_something_is_one_crossing_or_none(memory, tmp_path, goes_through):
    van = {"apple": (120, 20, 200, 200)}
    out = range(160, 270, 10) if goes_through else range(110, 0, -10)
    there = [picture(cup=box_at(x), **van) for x in range(0, 120, 10)]
    on = [picture(cup=box_at(x), **van) for x in out]
    memory.remember(write_video(tmp_path / "a.mp4", there + [picture(**van)] * 56 + on))
    assert len({seen.entity for seen in memory.timeline("cup")}) == 1
    events = memory.events("cup", zone=[(160, 0), (160, 240)])
    assert [event.direction for event in events] == ["right"] * goes_through
