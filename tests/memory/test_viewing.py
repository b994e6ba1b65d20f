"""Browsing, pictures, reasons and threads, and opening a memory read-only."""

from unittest.mock import patch

import pytest

from rover_agent import RoverError
from rover_agent.media import access
from rover_agent.media.video import VideoFile
from tests.clips import walk, write_video
from tests.fakes import COLOURS, LEFT, MIDDLE, open_memory, picture
from tests.helpers import names
from tests.web.serving import run_agent

pytestmark = pytest.mark.contract


def listed(listing):
    return listing.total, list(names(one.source for one in listing.sources))


def outcomes(reasons):
    return [(part.words, part.outcome) for part in reasons.parts]


def test_browsing_gives_one_page_and_the_total(filled, photos):
    assert listed(filled.browse(k=2)) == (3, ["desk.png", "hall.png"])
    assert listed(filled.browse(start=2)) == (3, ["shelf.png"])
    assert listed(filled.browse(start=10**30)) == (3, [])
    assert listed(filled.browse(photos / "*l*.png", start=1)) == (2, ["shelf.png"])
    assert listed(filled.browse(containing="%")) == (0, [])
    with pytest.raises(RoverError, match="`start`"):
        filled.browse(start=-1)


def test_a_part_of_a_path_matches_in_any_case_and_form(filled, photos):
    picture(cactus=LEFT).save(photos / "Cafe\u0301.png")
    filled.remember(photos)
    assert filled.browse(containing="CAFÉ").total == 1


def test_a_picture_is_reduced_unless_its_file_is_asked_for_and_there(memory, tmp_path):
    path = tmp_path / "large.png"
    picture((1792, 1000), cup=MIDDLE).save(path)
    memory.remember(path)
    assert (memory.picture(path).image.size, memory.picture(path).size) == (
        (896, 500),
        (1792, 1000),
    )
    assert memory.picture(path, full=True).image.size == (1792, 1000)
    path.unlink()
    assert memory.picture(path, full=True).image.size == (896, 500)


def test_a_picture_that_is_not_remembered_is_not_opened(memory, photos):
    with pytest.raises(RoverError, match="is not remembered"):
        memory.picture(photos / "desk.png")


def test_a_frame_comes_from_the_video_or_else_is_the_nearest_stored_one(memory, tmp_path):
    path = write_video(tmp_path / "dock.mp4", walk())
    memory.remember(path)
    for asked, time in ((2.05, 2), (0, 0), (99, 2.875)):
        frame = memory.picture(path, time=asked)
        assert frame.time == time
        assert frame.image.getpixel((35 + 80 * time, 95)) == pytest.approx(COLOURS["cup"], abs=20)
        (track,) = memory.tracks(path, since=time, until=time)
        assert [seen.time for seen in track.sightings] == [time]
    path.unlink()
    stored = memory.picture(path, time=2.05)
    assert stored.image.getpixel((35 + 80 * stored.time, 95)) == pytest.approx(
        COLOURS["cup"], abs=20
    )


def test_a_touched_video_is_read_whole_once_and_a_changed_one_is_not_played(
    memory, tmp_path, monkeypatch
):
    monkeypatch.setattr(access, "_SETTLED_SECONDS", -1)
    path = write_video(tmp_path / "dock.mp4", walk())
    memory.remember(path)
    path.touch()
    with patch.object(VideoFile, "digest", autospec=True, side_effect=VideoFile.digest) as digest:
        assert [memory.picture(path, time=time, full=True).time for time in (1, 2)] == [1, 2]
    assert digest.call_count == 1
    write_video(path, [picture()] * 24)
    stored = memory.picture(path, time=2, full=True)
    place = (35 + 80 * stored.time, 95)
    assert stored.image.getpixel(place) == pytest.approx(COLOURS["cup"], abs=20)


@pytest.mark.parametrize(
    "query",
    [
        "cup",
        "blue cup",
        "antique cup",
        "cup behind the apple",
        "leftmost banana",
        "something red",
        "cup without a banana",
        "cup near the antique apple",
        "cup that is not red",
        "kettle",
    ],
)
def test_explaining_gives_the_hits_of_find_which_are_sure_if_all_their_parts_are(filled, query):
    explained = filled.explain(query).hits
    assert [one.evidence for one in explained] == filled.find(query)
    for one in explained:
        assert one.evidence.sure == all(part.outcome == "sure" for part in one.parts)


def test_each_part_has_its_own_outcome(filled):
    explanation = filled.explain("antique blue cups right of the apple")
    first = explanation.hits[0]
    sure = [("cups", "sure"), ("blue", "sure"), ("right of an apple", "sure")]
    assert outcomes(first) == [*sure, ("antique", "unchecked")]
    assert [anchor.label for anchor in first.parts[2].anchors] == ["apple"]
    assert explanation.kind == "cup"


def test_rivals_are_what_else_it_may_be(filled, quick_training):
    filled.teach("beaker", filled.find("cup")[0])
    assert filled.explain("beaker").hits[0].parts[0].rivals == {"cup": 1}
    assert filled.explain("cup").hits[0].parts[0].rivals == {}


def test_a_taught_box_is_told_from_what_it_finds(filled, quick_training):
    example, other = filled.find("cup")
    assert not any(one.is_example for one in filled.explain("cup").hits)
    filled.teach("beaker", example)
    hits = filled.explain("Beakers").hits
    assert [(one.evidence.source, one.is_example) for one in hits] == [
        (example.source, True),
        (other.source, False),
    ]


def test_what_came_close_and_what_was_left_are_told(filled):
    assert filled.explain("yellow cup").misses[0].seen == "a cup, but blue"
    assert "not been read" in filled.explain(text="EXIT").caveats[0]


def test_text_and_given_names_are_no_kinds(literate, labelled):
    literate.remember(labelled)
    (line,) = literate.explain(text="fragile").hits
    assert (line.is_line, outcomes(line)) == (True, [('saying "fragile"', "sure")])
    (cup,) = literate.explain("cup", text="fragile").hits
    assert (cup.is_line, outcomes(cup)) == (False, [("cup", "sure"), ('saying "fragile"', "sure")])
    literate.name(cup.evidence, "Rex")
    assert literate.explain("Rex").kind is literate.explain(text="fragile").kind is None


def test_threads_are_listed_with_the_latest_first(filled, tmp_path):
    run_agent(filled, "first", "cup", "apple")
    run_agent(filled, "second", "banana")
    assert list(filled.threads().items()) == [("second", 2), ("first", 4)]
    with open_memory(tmp_path / "memory", "other") as other:
        assert other.threads() == {}


def test_a_memory_opened_read_only_follows_its_owner_and_refuses_changes(filled, tmp_path):
    with open_memory(tmp_path / "memory", read_only=True) as reader:
        assert (reader.read_only, filled.read_only) == (True, False)
        with pytest.raises(RoverError, match="read-only"):
            reader.reject("cup", reader.find("cup")[0])
        filled.remember(picture(cactus=LEFT))
        assert len(reader.find("cactus")) == 1


def test_read_only_makes_no_memory(tmp_path):
    with pytest.raises(RoverError, match="no memory"):
        open_memory(tmp_path / "nowhere", read_only=True)
    assert not (tmp_path / "nowhere").exists()


def test_a_read_only_memory_says_that_a_photo_has_changed(filled, photos, tmp_path):
    picture(cactus=LEFT).save(photos / "desk.png")
    reader = open_memory(tmp_path / "memory", read_only=True)
    with reader, pytest.raises(RoverError, match="has changed since"):
        reader.describe(photos / "desk.png")


def test_a_moment_of_a_long_track_is_as_in_its_whole_path(memory, tmp_path):
    frames = walk(frames=120, step=2, hidden=range(20, 28))
    path = write_video(tmp_path / "long.mp4", frames)
    memory.remember(path)
    (whole,) = memory.tracks(path)
    for seen in whole.sightings[::7]:
        (track,) = memory.tracks(path, since=seen.time, until=seen.time)
        assert [one.box for one in track.sightings] == [pytest.approx(seen.box, abs=0.11)]


def test_a_summarised_hit_is_shown_at_its_own_frame(memory, tmp_path):
    frames = [*walk("apple", frames=10), *[picture()] * 30, *walk("cup", frames=16)]
    path = write_video(tmp_path / "dock.mp4", frames)
    memory.remember(path)
    memory.name(memory.find("apple")[0], "Granny")
    assert memory.summarise(0) == 1
    (cup,) = memory.find("cup")
    assert memory.picture(path, time=cup.time).time == cup.time


def test_a_hit_in_a_photo_that_has_changed_is_no_example(filled, photos):
    (hit,) = filled.ground("cup", photos / "desk.png")
    picture(cactus=LEFT).save(photos / "desk.png")
    filled.remember(photos)
    with pytest.raises(RoverError, match="has changed"):
        filled.teach("mug", {hit.source: [hit]})
