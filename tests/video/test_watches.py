from contextlib import suppress

import pytest

from rover_agent import RoverError, VisualMemory
from rover_agent.evidence import Box
from rover_agent.perception.lines import Line
from rover_agent.perception.proposing import PROPOSING
from tests.clips import moving, pushed, write_video
from tests.fakes import ChoosyDetector, open_memory, picture
from tests.helpers import run_on_store, vary
from tests.video.test_events import GATE, THERE, YARD, Inattentive, frames_of
from tests.video.test_same_taught import BlindDetector

pytestmark = pytest.mark.contract

EMPTY = [None] * 40
PARKS = [*THERE[:10], *[THERE[10]] * 83]


@pytest.fixture
def zoned(memory):
    memory.zone("gate", GATE, source="cam")
    memory.zone("yard", YARD, source="cam")
    return memory


def test_a_stay_fires_once_when_it_has_lasted(zoned):
    watch = zoned.watch("cup", zone="yard", longer_than=5)
    passing = [(x, 70) for x in THERE]
    frames = moving(cup=[*EMPTY, *PARKS], apple=passing + EMPTY)
    with zoned.stream("cam") as stream:
        assert pushed(stream, frames[:85]) == []
        (event,) = pushed(stream, frames[85:], first=85)
        assert stream.close() == []
    assert (event.kind, event.zone, event.watch, event.sure) == ("stay", "yard", watch.id, True)
    assert event.time == pytest.approx(47 / 8 + 5, abs=0.1)
    assert event.entity == zoned.find("cup")[0].entity
    assert zoned.alerts() == zoned.alerts(watch) == [event]
    assert zoned.alerts(after=event.id) == []
    assert [one.fired for one in zoned.watches()] == [1]


def test_an_entity_that_returns_does_not_fire_again(zoned):
    zoned.watch(zone="gate")
    zoned.watch(zone="gate", direction="left")
    with zoned.stream("cam") as stream:
        events = pushed(stream, moving(cup=[*THERE, *EMPTY, *EMPTY, *THERE[::-1], *EMPTY]))
    assert [(event.watch, event.direction) for event in events] == [(1, "right"), (2, "left")]
    assert [event.direction for event in zoned.events(zone="gate")] == ["right", "left"]


def test_a_watch_is_kept_once_and_is_about_what_is_to_come(zoned, tmp_path):
    frames = moving(apple=[(x, 70) for x in THERE], cup=[*EMPTY, *PARKS])
    with zoned.stream("cam") as stream:
        pushed(stream, frames[:100])
        watch = zoned.watch(zone="yard")
        assert zoned.watch(zone="YARD") == watch
    with open_memory(tmp_path / "memory") as again, again.stream("cam") as stream:
        assert [kept.id for kept in again.watches()] == [watch.id]
        events = pushed(stream, frames[100:], first=100)
    assert [(event.evidence.label, event.kind) for event in events] == [("cup", "stay")]


def test_what_leaving_the_block_fires_comes_with_the_next_push(zoned):
    zoned.watch("cup", zone="gate")
    with zoned.stream("cam") as stream:
        assert pushed(stream, moving(cup=THERE[:20])) == []
    (waiting,) = zoned.alerts()
    with zoned.stream("cam") as stream:
        assert stream.reached == 19 / 8
        assert pushed(stream, [picture()] * 40, first=20) == [waiting]


def test_it_keeps_to_its_source_its_query_and_its_namespace(zoned, tmp_path):
    zoned.watch("cup", source="other")
    zoned.watch("cup", attributes=["red"])
    with open_memory(tmp_path / "memory", "anna") as anna:
        anna.watch("cup")
        blue = zoned.watch("cup", attributes="blue", source="cam")
        with zoned.stream("cam") as stream:
            (event,) = pushed(stream, moving(cup=EMPTY + THERE + EMPTY))
        assert (event.watch, event.kind, event.zone) == (blue.id, "enter", None)
        assert anna.alerts() == []
        with pytest.raises(RoverError, match="no watch"):
            anna.unwatch(blue)


def test_remembering_a_video_fires_too(memory, tmp_path):
    old = write_video(tmp_path / "old.mp4", moving(apple=THERE))
    memory.remember(old)
    memory.watch()
    new = write_video(tmp_path / "new.mp4", moving(cup=THERE))
    memory.remember([old, new])
    memory.remember([old, new])
    assert [event.source for event in memory.alerts()] == [str(new)]


def test_a_thing_that_is_not_tracked_fires_where_it_is_first_seen(tmp_path, caplog):
    with open_memory(tmp_path / "memory", detector=ChoosyDetector()) as memory:
        memory.zone("yard", YARD, source="cam")
        memory.watch("banana", zone="yard")
        assert 'no class "banana"' in caplog.text
        with memory.stream("cam") as stream:
            (event,) = pushed(stream, moving(banana=EMPTY + [130] * 48))
    assert (event.kind, event.entity, event.sure) == ("enter", None, False)
    assert event.time == pytest.approx(5, abs=0.5)


def test_a_name_that_is_taught_while_the_camera_runs_is_watched(
    tmp_path, quick_training, monkeypatch, photos
):
    vary(monkeypatch, PROPOSING, traced=0)
    with open_memory(tmp_path / "memory", detector=BlindDetector()) as memory:
        memory.zone("gate", GATE, source="cam")
        with memory.stream("cam") as stream:
            pushed(stream, [picture()] * 8)
            memory.teach("gadget", {photos / "desk.png": [(100, 60, 160, 140)]})
            memory.watch("gadget", zone="gate")
            events = pushed(stream, moving(cup=EMPTY + THERE + EMPTY), first=8)
    assert [(event.evidence.label, event.direction) for event in events] == [("gadget", "right")]


def test_a_live_frame_is_read_for_a_watch_on_text(literate, reader):
    literate.watch('cup that says "FRAGILE"')
    literate.watch('cup that says "EXIT"')
    reader.in_any_other = [Line("FRAGILE", Box(105, 90, 145, 105), 0.99)]
    with literate.stream("cam") as stream:
        (event,) = pushed(stream, moving(cup=[100] * 48))
    assert event.evidence.text == "FRAGILE"


def test_an_alert_of_a_live_source_keeps_a_clip_until_it_is_summarised(zoned, tmp_path):
    zoned.watch("cup", zone="gate")
    with zoned.stream("cam") as stream:
        (event,) = pushed(stream, moving(cup=EMPTY + THERE + EMPTY))
    zoned.export(event, tmp_path / "clip.mp4")
    assert len(frames_of(tmp_path / "clip.mp4")) > 24
    run_on_store(zoned, "UPDATE sources SET captured_at = captured_at - 100")
    zoned.summarise(0)
    assert run_on_store(zoned, "SELECT clip FROM alerts") == [(None,)]
    assert [alert.id for alert in zoned.alerts()] == [event.id]
    zoned.forget("stream:cam")
    assert zoned.alerts() == []


def test_a_watch_that_cannot_fire_is_refused_and_its_zone_is_kept(zoned):
    for complaint, arguments in {
        'no zone "door"': {"zone": "door"},
        "Set it on stream:other": {"zone": "gate", "source": "other"},
        "can only be crossed": {"zone": "gate", "longer_than": 5},
        "number of seconds": {"longer_than": "30"},
    }.items():
        with pytest.raises(RoverError, match=complaint):
            zoned.watch("cup", **arguments)
    watch = zoned.watch("cup", zone="yard", longer_than=5)
    for points in (None, GATE):
        with pytest.raises(RoverError, match=f"Watch {watch.id}"):
            zoned.zone("yard", points, source="cam")
    zoned.unwatch(watch.id)
    leftwards = zoned.watch(zone="gate", direction="left")
    with pytest.raises(RoverError, match="could then never fire"):
        zoned.zone("gate", [(0, 100), (320, 100)], source="cam")
    zoned.unwatch(leftwards)
    assert zoned.watches() == []


def test_a_parked_thing_that_the_detector_loses_still_stays(tmp_path):
    cactus = [None] * 150 + [(20, 160)] * 24
    frames = moving(cup=[130] * 174, banana=[(260, 160)] * 32, cactus=cactus)
    with open_memory(tmp_path / "memory", detector=Inattentive()) as memory:
        memory.watch("cup", longer_than=15)
        with memory.stream("cam") as stream:
            (event,) = pushed(stream, frames)
        assert memory.timeline("cup")[0].end < 5
    assert (event.kind, event.time) == ("stay", 15)


def test_a_zone_that_comes_later_fires_nothing_for_the_past(zoned):
    zoned.watch(zone="gate")
    frames = moving(cup=THERE + EMPTY, apple=[*EMPTY, *EMPTY, *THERE, *EMPTY])
    with zoned.stream("other") as stream:
        pushed(stream, frames[:70])
        zoned.zone("gate", GATE, source="other")
        assert [one.evidence.label for one in pushed(stream, frames[70:], first=70)] == ["apple"]


def test_a_pick_is_made_among_all_that_is_in_view(memory):
    memory.watch("cup", pick="largest")
    with memory.stream("cam") as stream:
        (event,) = pushed(stream, [picture(cup=[(20, 20, 120, 200), (200, 60, 240, 110)])] * 80)
    assert event.evidence.box.x0 < 50


def three_visitors():
    low = [(x, 150) for x in THERE]
    return moving(cup=PARKS, apple=[None] * 12 + low[::-1], banana=[None] * 44 + low + EMPTY)


@pytest.mark.folder_only
@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_process_that_dies_at_each_check_repeats_and_misses_nothing(zoned, tmp_path, moment):
    """It dies once its footage is stored: before its alerts are, or before they are given out."""
    zoned.watch(zone="gate")
    zoned.watch(zone="yard", longer_than=6)
    frames = three_visitors()
    events = []
    while (began := zoned.stream("cam").reached or 0) < (len(frames) - 1) / 8:
        events += _until_death(zoned, frames, began, moment)
    events += zoned.stream("cam").close()
    told = sorted((event.evidence.label, event.kind) for event in events)
    assert told == [("apple", "cross"), ("banana", "cross"), ("cup", "stay")]


class Death(BaseException):
    pass


def _until_death(memory, frames, began, moment):
    stream = memory.stream("cam")
    check = stream._alerter.check

    def dying(clip_of):
        has_moved_on = (stream.reached or 0) > began + 1 or stream.reached == (len(frames) - 1) / 8
        if has_moved_on and moment == "before":
            raise Death
        applies = check(clip_of)
        if has_moved_on:
            raise Death
        return applies

    stream._alerter.check = dying
    events = []
    with suppress(Death):
        for at, frame in enumerate(frames):
            if at / 8 > began or not began:
                events += stream.push(frame, at / 8)
        events += stream.close()
    return events


@pytest.mark.weights
def test_real_people_fire_once_each_across_a_restart(data, tmp_path):
    """In these ten seconds of PETS, five people walk left past the line."""
    frames = sorted((data / "frames" / "pets09-s3mf1").iterdir())[:68]
    events = []
    with VisualMemory(tmp_path / "memory") as memory:
        memory.zone("gate", [(640, 0), (640, 576)], source="cam")
        memory.watch("person", zone="gate")
        events += pushed(memory.stream("cam"), frames[:40], rate=7)  # never closed
        stream = memory.stream("cam")
        first = round(7 * stream.reached) + 1
        events += pushed(stream, frames[first:], first, rate=7) + stream.close()
        seen = memory.events("person", zone="gate")
    assert sorted(event.entity for event in events) == sorted(event.entity for event in seen)
    assert [event.direction for event in events] == ["left"] * 5
