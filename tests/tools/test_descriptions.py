"""The arguments that say more of a thing than its name, and what a reply says of each part."""

import pytest

from rover_agent import MemoryView, RoverError, RoverRetriever, RoverTool, action
from rover_agent.memory.looks import Looks
from tests.clips import walk, write_video
from tests.fakes import LEFT, RIGHT, BlobSegmenter
from tests.helpers import names
from tests.tools.calls import call

# Each action that takes a description, with what it needs besides.
SEARCHES = [{"action": name, "source": "desk.png"} for name in ("find", "ground", "timeline")]


@pytest.fixture
def tool(filled):
    return RoverTool(memory=filled)


@pytest.fixture
def looks(monkeypatch):
    """The looks that were asked for."""
    taken = []
    monkeypatch.setattr(Looks, "take", lambda self, look, *_, **__: taken.append(look))
    return taken


def boxes(result):
    return [tuple(hit["box"]) for hit in result.artifact["evidence"]]


@pytest.mark.parametrize("search", SEARCHES, ids=lambda search: search["action"])
class TestEverySearch:
    def test_parts_that_hold_give_a_sure_hit(self, tool, search):
        parts = {"attributes": ["red"], "relation": "left of", "other": "cup"}
        result = call(tool, query="apple", **parts, **search)
        (hit,) = result.artifact["evidence"]
        assert (tuple(hit["box"]), hit["sure"]) == (LEFT, True)
        assert hit["question"] == "red apple left of a cup"
        assert '"desk.png", left, red' in result.text
        assert "unsure" not in result.text

    @pytest.mark.parametrize(
        ("parts", "seen"),
        [
            ({"attributes": ["red"]}, "a cup, but blue"),
            ({"relation": "left of", "other": "apple"}, "a cup, but not left of an apple"),
        ],
    )
    def test_a_miss_says_what_was_seen(self, tool, search, parts, seen):
        result = call(tool, query="cup", **parts, **search)
        (miss,) = result.artifact["misses"]
        assert result.text.startswith("Not seen: ")
        assert result.text.endswith(f'There is {seen}, in "desk.png" (#{miss["id"]}).')
        assert (miss["seen"], result.artifact["evidence"]) == (seen, [])

    def test_a_pick_chooses_one(self, tool, search):
        request = search | {"source": "shelf.png", "query": "banana"}
        assert boxes(call(tool, pick="rightmost", **request)) == [RIGHT]
        assert boxes(call(tool, pick="second from the right", **request)) == [LEFT]

    def test_words_that_cannot_be_checked_are_named(self, tool, search):
        found = call(tool, query="cup", attributes=["antique"], **search)
        assert '(unsure; not checked: "antique")' in found.text
        assert found.artifact["unchecked"] == ["antique"]
        absent = call(tool, query="banana", attributes=["antique"], **search)
        assert absent.text.endswith('Not checked: "antique".')

    @pytest.mark.parametrize(
        ("parts", "complaint"),
        [
            ({"relation": "left of"}, "needs another thing"),
            ({"other": "apple"}, "Nothing says how"),
            ({"relation": "fond of", "other": "apple"}, "is not a relation"),
            ({"pick": "prettiest"}, "is not a pick"),
            ({"attributes": ["red " * 2000]}, "over the limit"),
        ],
    )
    def test_a_part_that_cannot_be_used_is_refused(self, tool, search, parts, complaint):
        result = call(tool, query="cup", **parts, **search)
        assert result.status == "error"
        assert complaint in result.text

    def test_only_closely_takes_a_close_look(self, tool, search, looks):
        call(tool, query="cup", **search)
        assert looks == (["quick"] if search["action"] == "ground" else [])
        call(tool, query="cup", closely=True, **search)
        assert looks[-1] == "close"


def test_parts_also_limit_a_search_by_example(tool):
    example = {"action": "find", "source": "desk.png", "box": list(LEFT), "other": "cup"}
    (hit,) = call(tool, relation="left of", **example).artifact["evidence"]
    assert names([hit["source"]]) == ["hall.png"]
    assert boxes(call(tool, relation="right of", **example)) == []


def test_a_timeline_judges_and_filters_tracks(memory, tmp_path):
    memory.remember(write_video(tmp_path / "a.mp4", walk(frames=8) + walk("apple", frames=8)))
    tool = RoverTool(memory=memory)
    for parts in ({}, {"attributes": ["blue"]}):
        result = call(tool, action="timeline", query="cup", **parts)
        assert [hit["sure"] for hit in result.artifact["evidence"]] == [True]
        assert "from 0.0 s to 0.9 s" in result.text
    red = call(tool, action="timeline", query="cup", attributes=["red"])
    assert red.artifact["count"] == 0
    assert 'There is a cup, but blue, in "a.mp4" at' in red.text
    antique = call(tool, action="timeline", query="antique cup")
    assert antique.text.startswith("1 distinct object (1 unsure) in 1 appearance.")


@pytest.mark.parametrize("parts", [{"attributes": ["red"]}, {"pick": "top"}, {"closely": True}])
def test_a_timeline_of_everything_refuses_parts(tool, parts):
    assert call(tool, action="timeline", **parts).text.endswith("Give `query` too.")


def test_an_own_action_has_the_same_arguments(filled, looks):
    @action
    def probe(memory: MemoryView) -> str:
        """Text."""
        assert memory.find("cup", attributes="red") == []
        assert len(memory.find("cup", relation="right of", other="apple", pick="")) == 2
        assert [hit.box for hit in memory.ground("banana", "shelf.png", pick="leftmost")] == [LEFT]
        (seen,) = memory.timeline("banana", pick="rightmost", closely=True)
        assert (seen.evidence.box, seen.evidence.sure) == (RIGHT, True)
        with pytest.raises(RoverError, match="`query` must be text"):
            memory.timeline(pick="leftmost")
        return "checked"

    assert call(RoverTool(memory=filled, actions=[probe]), action="probe").text == "checked"
    assert looks == ["quick", "close"]


def test_an_own_action_keeps_the_new_names(filled):
    @action
    def describe(memory, other: int = 1, pick: str = "") -> str:
        """Text."""
        return f"{other} {pick}"

    tool = RoverTool(memory=filled, actions=["*", describe])
    assert call(tool, action="describe", other=2, pick="none").text == "2 none"
    assert boxes(call(tool, action="find", query="banana", pick="leftmost")) == [LEFT]
    assert "not with find" in call(tool, action="find", query="cup", other=2).text
    # Without `other` it could not name the later photo.
    assert "compare" not in tool.args["action"]["enum"]


def test_the_description_states_the_limits():
    for limit in ('"unsure"', '"not checked"', '"Not seen"', "never sure", "`closely`"):
        assert limit in RoverTool().description


def test_a_document_says_how_sure_it_is(filled):
    retriever = RoverRetriever(memory=filled, k=1)
    (sure,) = retriever.invoke("blue cup")
    (unsure,) = retriever.invoke("antique cup")
    assert (sure.metadata["sure"], sure.metadata["unchecked"]) == (True, [])
    assert (unsure.metadata["sure"], unsure.metadata["unchecked"]) == (False, ["antique"])
    assert ", blue, " in sure.page_content
    assert "unsure" in unsure.page_content


def test_the_tools_segmenter_draws_the_outlines(fake_models, photos, tmp_path):
    segmenter = BlobSegmenter()
    tool = RoverTool(memory=tmp_path / "own", roots=[photos], segmenter=segmenter)
    (hit,) = call(tool, action="ground", query="apple", source="desk.png").artifact["evidence"]
    assert call(tool, action="outline", source=f"#{hit['id']}").artifact["box"] == list(LEFT)
    assert segmenter.passes == 1


def test_a_segmenter_beside_an_open_memory_is_refused(memory):
    with pytest.raises(RoverError, match="has its own segmenter"):
        RoverTool(memory=memory, segmenter="other/sam")
