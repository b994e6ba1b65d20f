"""Listing what is remembered, and limiting a call to some metadata."""

import json

import pytest

from rover_agent import RoverTool
from rover_agent.memory import Filters, session_of
from tests.clips import walk, write_video
from tests.fakes import LEFT, ScriptedModel, open_memory, picture
from tests.helpers import names
from tests.tools.calls import call

pytestmark = pytest.mark.contract


@pytest.fixture
def tool(filled, photos):
    filled.remember(photos / "desk.png", metadata={"site": "north", "floor": 2, "new": True})
    filled.remember(photos / "hall.png", metadata={"site": "south", "floor": "2", "tags": ["a=b"]})
    return RoverTool(memory=filled, roots=photos)


def test_where_limits_every_action_that_takes_it(tool):
    for request in [
        {"action": "find", "query": "cup"},
        {"action": "find", "source": "desk.png", "box": list(LEFT)},
        {"action": "timeline", "query": "cup"},
        {"action": "ask", "query": "How many cups are there?"},
        {"action": "ask", "query": "How many cups are there?", "source": "photos"},
    ]:
        hits = call(tool, where=["site=south"], **request).artifact["evidence"]
        assert names(hit["source"] for hit in hits) == ["hall.png"]
    for name, query in [("find", "banana"), ("timeline", "banana"), ("ask", "Is there a banana?")]:
        text = call(tool, action=name, query=query, where=["site=south"]).text
        assert text.endswith('Only sources with "site=south" were searched.')


def test_a_model_is_shown_only_images_with_the_metadata(tool):
    tool.answer_model = ScriptedModel()
    call(tool, action="ask", query="Why is it so dark?", source="photos", where=["site=south"])
    (*_, prompt) = tool.answer_model.received[0]
    assert [block["type"] for block in prompt.content_blocks].count("image") == 1


def test_how_conditions_are_read(tool):
    for where, kept in [
        (["floor=2"], ["desk.png", "hall.png"]),
        (["floor=2", " site = north "], ["desk.png"]),
        (["site=north", "site=south"], ["desk.png", "hall.png"]),
        (["new=true"], ["desk.png"]),
        (["tags=a=b"], ["hall.png"]),
    ]:
        listed = call(tool, action="sources", where=where).artifact["sources"]
        assert names(one["source"] for one in listed) == kept


def test_a_wrong_condition_is_explained(tool):
    for where, complaint in [
        (["north"], "KEY=VALUE"),
        (["=north"], "KEY=VALUE"),
        (["floor>=2"], "only equality"),
        (["place=north"], 'Nothing remembered has the metadata "place=north"'),
        (["floor=NaN"], "Nothing remembered has"),
        (["a=b"] * 51, "up to 50"),
    ]:
        result = call(tool, action="find", query="cup", where=where)
        assert result.status == "error"
        assert complaint in result.text


def test_a_video_is_reported_as_one(tool, photos):
    write_video(photos / "clip.mp4", walk())
    result = call(tool, action="remember", source="clip.mp4")
    assert result.text == (
        'Remembered 1 new video; 0 unchanged; 0 failed.\n"clip.mp4": video of 3.0 s with 1 track.'
    )
    assert result.artifact["added"] == [str(photos / "clip.mp4")]
    assert json.loads(json.dumps(result.artifact))["videos"][0]["tracks"] == 1
    write_video(photos / "other.mp4", walk("apple"))
    picture(cactus=LEFT).save(photos / "new.png")
    assert "1 new image and 1 new video;" in call(tool, action="remember", source="photos").text


def test_sources_are_listed_with_their_kinds_and_metadata(tool, filled, photos):
    filled.remember(write_video(photos / "clip.mp4", walk()))
    with filled.stream("gate") as stream:
        stream.push(picture(cactus=LEFT), 0)
    heading, clip, desk, *_, gate = call(tool, action="sources").text.splitlines()
    assert heading == "3 images, 1 stream, 1 video."
    assert clip.startswith('"clip.mp4": video of 3.0 s with 1 track, ')
    assert desk.endswith('metadata {"site": "north", "floor": 2, "new": true}')
    assert gate.startswith('"stream:gate": stream of')
    assert call(tool, action="sources", source="*.png").text.startswith("3 images.")
    assert call(tool, action="sources", since="2").text.startswith("1 video.")
    assert call(tool, action="sources", since="2001-01-01").text.startswith(heading)
    assert call(tool, action="sources", until="2001-01-01").text.startswith("No remembered")


def test_a_long_list_is_cut(tool, monkeypatch):
    monkeypatch.setattr("rover_agent.tools.wording.MOST_LINES", 2)
    result = call(tool, action="sources", k=1)
    assert (len(result.artifact["sources"]), result.artifact["left_out"]) == (2, 1)
    assert "1 more are left out" in result.text


def test_only_readable_namespaces_are_listed(memory, photos, tmp_path):
    with open_memory(tmp_path / "memory", "other") as other:
        other.remember(photos)
    assert "empty" in call(RoverTool(memory=memory), action="sources").text
    memory.remember(photos / "desk.png")
    sharing = RoverTool(memory=memory, shared=["other"])
    assert call(sharing, action="sources").text.startswith("3 images.")


def test_a_filter_on_objects_keeps_the_sources_that_hold_one(filled):
    assert names(session_of(filled).listing(Filters(labels=("banana",)))) == ["shelf.png"]
