"""The actions that say what is there: describe, inventory, compare and outline."""

import json

import numpy as np
import pytest
from skimage import draw

from rover_agent import RoverTool
from rover_agent.evidence import Comparison, Move
from rover_agent.memory import Session
from rover_agent.tools.outlines import outline_of
from rover_agent.tools.pictures import best_evidence
from tests.fakes import LEFT, MIDDLE, RIGHT, picture
from tests.tools.calls import call


@pytest.fixture
def tool(filled, photos):
    return RoverTool(memory=filled, roots=[photos])


def test_describe_lists_each_thing_with_its_place_and_colour(tool, filled):
    result = call(tool, "t", action="describe", source="desk.png", k=1)
    ids = {hit["label"]: hit["id"] for hit in result.artifact["evidence"]}
    heading, *lines, backdrop = result.text.splitlines()
    assert '"wall", whole picture' in backdrop
    assert heading == '3 things in "desk.png", the clearest first.'
    assert set(lines) == {
        f'#{ids["apple"]} "apple", left, red, box [20, 60, 80, 140]',
        f'#{ids["cup"]} "cup", centre, blue, box [100, 60, 160, 140]',
    }
    assert {entry.evidence.id for entry in filled.working_space("t")} == set(ids.values())


def test_a_long_list_says_how_much_is_left_out(tool, monkeypatch):
    monkeypatch.setattr("rover_agent.tools.contents_actions._LISTED_THINGS", 1)
    result = call(tool, action="inventory", k=2)
    assert result.text.endswith("(1 more are left out: raise k.)")
    assert (len(result.artifact["inventory"]), result.artifact["left_out"]) == (2, 1)


def test_inventory_counts_within_its_filters(tool, filled, photos):
    everything = call(tool, action="inventory")
    counts = {kind["name"]: kind["count"] for kind in everything.artifact["inventory"]}
    assert counts == {"apple": 2, "banana": 2, "cup": 2}
    assert '"banana": 2 in 1 source, such as #' in everything.text
    filled.remember(photos / "shelf.png", metadata={"site": "north"})
    for filters in ({"source": "shelf.png"}, {"where": ["site=north"]}):
        kinds = call(tool, action="inventory", **filters).artifact["inventory"]
        assert kinds == [{"name": "banana", "count": 2, "sure_count": 2}]
    assert call(tool, action="inventory", until="2001-01-01").text == "Nothing was recognised."


def test_an_empty_memory_has_no_inventory(memory):
    assert "The memory is empty" in call(RoverTool(memory=memory), action="inventory").text


def test_compare_remembers_a_new_photo_and_says_what_appeared(tool, photos):
    picture(apple=LEFT, cup=MIDDLE, banana=RIGHT).save(photos / "later.png")
    result = call(tool, action="compare", source="desk.png", other="later.png")
    (banana,) = result.artifact["evidence"]
    assert (banana["label"], tuple(banana["box"])) == ("banana", RIGHT)
    assert (result.artifact["appeared"], result.artifact["disappeared"]) == ([banana["id"]], [])
    json.dumps(result.artifact)


def test_a_comparison_in_words(tool, filled, photos, monkeypatch):
    before, after = (filled.ground("cup", photos / name)[0] for name in ("desk.png", "hall.png"))
    apple = filled.ground("apple", photos / "desk.png")[0].model_copy(update={"sure": False})
    moves = [Move(before=before, after=after)]
    found = Comparison(appeared=[], disappeared=[apple], moved=moves, same_view=True)
    request = {"action": "compare", "source": "desk.png", "other": "hall.png"}
    monkeypatch.setattr(Session, "compare", lambda *_: found)
    result = call(tool, **request)
    assert result.text.splitlines() == [
        'From "desk.png" to "hall.png".',
        "Appeared: 0.",
        "Disappeared: 1.",
        f'#{apple.id} (unsure) "apple", left, red, box [20, 60, 80, 140]',
        "Moved: 1.",
        f'#{before.id} "cup", centre, blue, box [100, 60, 160, 140]; '
        f"now #{after.id}, right, blue, box [240, 60, 300, 140]",
    ]
    assert result.artifact["moved"] == [{"before": before.id, "after": after.id}]
    drawn = best_evidence([result.artifact], tool.grounding_actions)
    assert [hit.name for hit in drawn] == ["apple (unsure)", None, None]

    found = found.model_copy(update={"moved": [], "same_view": False})
    text = call(tool, **request).text
    assert "do not show the same view" in text
    assert "Moved" not in text


def test_photos_outside_the_roots_are_not_read(tool, filled, tmp_path):
    picture(cactus=LEFT).save(tmp_path / "private.png")
    private = str(tmp_path / "private.png")
    assert call(tool, action="describe", source=private).status == "error"
    assert call(tool, action="compare", source="desk.png", other=private).status == "error"
    assert len(filled.sources()) == 3


def test_an_outline_keeps_the_doubts_of_the_search(tool):
    request = {"action": "ground", "query": "antique apple", "source": "desk.png"}
    (hit,) = call(tool, "t", "first", **request).artifact["evidence"]
    result = call(tool, "t", "second", action="outline", source=f"#{hit['id']}")
    assert result.text == (
        f'#{hit["id"]} (unsure; not checked: "antique") "apple" in "desk.png": '
        "covers 6.2% of the picture, within the box [20, 60, 80, 140]."
    )
    assert sorted(result.artifact["polygon"]) == [[20, 60], [20, 140], [80, 60], [80, 140]]


@pytest.mark.parametrize(
    ("source", "complaint"), [("desk.png", "takes an evidence id"), ("#999", "no evidence #999")]
)
def test_an_outline_needs_known_evidence(tool, source, complaint):
    assert complaint in call(tool, action="outline", source=source).text


def test_a_polygon_follows_the_largest_piece_in_few_corners():
    mask = np.zeros((1500, 2000), bool)
    mask[draw.disk((700, 900), 600)] = True
    mask[:5, :5] = True
    traced = outline_of(mask)
    assert 8 <= len(traced.polygon) <= 32
    assert np.hypot(*(np.array(traced.polygon) - (900, 700)).T) == pytest.approx(600, abs=6)
    assert traced.box == (0, 0, 1500, 1300)
    assert outline_of(np.zeros((4, 4), bool)).in_words() == "no outline was found"
