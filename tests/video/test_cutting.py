import pytest

from rover_agent import RoverError
from tests.clips import moving, pushed, write_video
from tests.video.test_events import GATE, THERE

pytestmark = pytest.mark.contract


def frames_of_tracks(memory, source):
    return [[hit.frame for hit in track.sightings] for track in memory.tracks(source)]


@pytest.mark.parametrize("at", [0.25, 1.0, 3.0])
def test_each_part_keeps_its_frames_and_can_be_found(memory, tmp_path, at):
    memory.remember(clip := write_video(tmp_path / "a.mp4", moving(cup=THERE)))
    (whole,) = memory.tracks(clip)
    memory.name(whole, "Bob")
    entity = memory.split(whole, at=at)
    earlier, later = memory.tracks(clip)
    cut = round(8 * at)
    assert frames_of_tracks(memory, clip) == [list(range(cut)), list(range(cut, len(THERE)))]
    assert (earlier.entity, earlier.name) == (whole.entity, "Bob")
    assert (later.entity, later.name) == (entity, None)
    assert {hit.entity for hit in memory.find("cup")} == {whole.entity, entity}
    assert memory.same(earlier, later).verdict == "no"
    crosser = later if at < 1.5 else earlier
    assert [event.entity for event in memory.events(zone=GATE)] == [crosser.entity]
    memory.merge(earlier, later)
    assert memory.count("cup") == 1


def test_a_still_thing_is_cut_by_its_entity_and_a_clock_time(memory, tmp_path):
    memory.remember(clip := write_video(tmp_path / "a.mp4", moving(cup=[100] * 16)))
    (whole,) = memory.tracks(clip)
    memory.split(whole.entity, at=whole.sightings[8].seen_at)
    assert frames_of_tracks(memory, clip) == [list(range(8)), list(range(8, 16))]


def test_a_live_track_goes_on_as_its_later_part(memory):
    frames = moving(cup=[100] * 48, apple=[None] * 12 + [(200, 150)] * 36)
    with memory.stream("cam") as stream:
        pushed(stream, frames[:34])
        entity = memory.split(memory.find("cup")[0], at=1)
        pushed(stream, frames[34:], first=34)
    cups = [track for track in memory.tracks("stream:cam") if track.label == "cup"]
    assert [(track.start, track.end) for track in cups] == [(0, 7 / 8), (1, 47 / 8)]
    assert cups[1].entity == entity


def test_a_cut_that_cannot_be_made_changes_nothing(filled, tmp_path):
    filled.remember(clip := write_video(tmp_path / "a.mp4", moving(cup=[100] * 16)))
    (whole,) = filled.tracks(clip)
    for at in (0, 9):
        with pytest.raises(RoverError, match=r"runs from 0\.00 to 1\.88 s"):
            filled.split(whole, at=at)
    with pytest.raises(RoverError, match="no track of a video"):
        filled.split(filled.find("banana")[0], at=1)
    clip.unlink()
    with pytest.raises(RoverError, match="No picture is kept"):
        filled.split(whole, at=1)
    assert filled.tracks(clip) == [whole]
