"""An agent passes on what its user teaches and corrects."""

import json
from datetime import UTC, datetime

import pytest

from rover_agent import HeldOut, Lesson, RoverError, RoverTool, action
from rover_agent.tools import lesson_wording
from tests.fakes import LEFT, MIDDLE, RIGHT, NamingDetector, open_memory
from tests.helpers import names
from tests.tools.calls import call
from tests.tools.teaching import barely_train, label_folder


@pytest.fixture(autouse=True)
def brief_training(quick_training, monkeypatch):
    barely_train(monkeypatch)


@pytest.fixture
def tool(filled, photos):
    return RoverTool(memory=filled, roots=[photos], allow_forget=True)


def cited(hits):
    return ", ".join(f"#{hit.id}" for hit in hits)


def test_hits_are_taught_listed_and_undone(tool, filled):
    cups = cited(filled.find("cup"))
    result = call(tool, action="teach", query="mug", source=cups)
    lesson = Lesson.model_validate(json.loads(json.dumps(result.artifact))["lesson"])
    assert result.text.startswith(f'Lesson {lesson.id}: "mug" was taught from 2 boxes in "')
    assert "of 2 held-out examples" in result.text
    assert result.text.endswith("No remembered picture remains unexamined.")
    assert set(names(filled.find("mug"))) >= {"desk.png", "hall.png"}

    assert "taught before" in call(tool, action="teach", query="mug", source=cups).text
    assert len(call(tool, action="lessons", query="mugs").artifact["lessons"]) == 1
    assert "contradicts lesson" in call(tool, action="reject", query="mug", source=cups).text

    assert call(tool, action="undo", source=f"lesson {lesson.id}").text.startswith("Undone.")
    assert call(tool, action="lessons").text == "There are no lessons."


def test_boxes_in_a_remembered_image_need_no_roots(filled):
    tool = RoverTool(memory=filled)
    result = call(tool, action="teach", query="fruit", source="shelf.png", box=[*LEFT, *RIGHT])
    assert 'taught from 2 boxes in "shelf.png"' in result.text
    assert "too few examples to tell" in result.text


def test_teaching_without_examples_examines_what_remains(tool, filled, photos):
    filled.teach("mug", [(photos / "desk.png", MIDDLE)], budget=1)
    assert "2 remembered pictures remain unexamined" in call(tool, action="lessons").text
    result = call(tool, action="teach", query="mug", source="", box=[0, 0, 0, 0])
    assert result.text.startswith('Went on looking for "mug". Nothing new was learned.')
    assert result.artifact["lesson"]["remaining"] == 0


def test_a_label_folder_is_read_only_under_the_roots(tool, filled, tmp_path):
    labels = label_folder(tmp_path / "labels")
    for source in (str(labels), "../labels"):
        assert "outside" in call(tool, action="teach", query="mug", source=source).text
    assert filled.lessons() == []
    permitted = RoverTool(memory=filled, roots=[tmp_path])
    result = call(permitted, action="teach", query="mug", source="labels")
    assert '2 boxes in "labels/0.png", "labels/1.png"' in result.text
    assert "false alarm" in result.text
    assert "broken.txt" in result.text.splitlines()[-1]


def test_an_image_outside_the_roots_is_not_taught(tool, tmp_path):
    outside = label_folder(tmp_path / "labels") / "0.png"
    result = call(tool, action="teach", query="mug", source=str(outside), box=list(MIDDLE))
    assert "outside" in result.text


def test_a_wrong_request_says_what_to_give_and_teaches_nothing(tool, filled):
    cups = cited(filled.find("cup"))
    for request, advice in [
        ({"action": "teach"}, "at least one box"),
        ({"action": "teach", "source": "desk.png"}, "Give `box` too"),
        ({"action": "teach", "box": list(MIDDLE)}, "Give that image as `source`"),
        ({"action": "teach", "source": cups, "box": list(MIDDLE)}, "one image"),
        ({"action": "teach", "source": "desk.png", "box": [*MIDDLE, 1]}, "four numbers"),
        ({"action": "teach", "source": "desk.png", "box": [400, 0, 500, 90]}, "no part"),
        ({"action": "teach", "source": "3, 6"}, "with its sign"),
        ({"action": "teach", "source": f"{cups} and #999"}, "no evidence #999"),
        ({"action": "reject", "source": f"{cups}, #999"}, "no evidence #999"),
        ({"action": "reject", "source": "desk.png"}, "takes evidence ids"),
    ]:
        result = call(tool, query="mug", **request)
        assert result.status == "error"
        assert advice in result.text
    assert "is not a lesson" in call(tool, action="undo", source="#1").text
    assert "no lesson 7" in call(tool, action="undo", source="7").text
    assert filled.lessons() == []


def test_a_rejected_hit_is_not_found_until_the_lesson_is_undone(tool, filled):
    hit = filled.find("cup")[0]
    result = call(tool, action="reject", query="cup", source=f"#{hit.id}")
    (lesson,) = result.artifact["lessons"]
    assert result.text == f'Lesson {lesson["id"]}: #{hit.id} in "{names([hit])[0]}" is no "cup".'
    assert hit.id not in [found.id for found in filled.find("cup")]
    call(tool, action="undo", source=str(lesson["id"]))
    assert hit.id in [found.id for found in filled.find("cup")]


def test_one_hit_that_cannot_be_rejected_does_not_stop_the_others(tool, filled):
    cup = filled.find("cup")[0]
    apple = filled.find("apple")[0]
    filled.teach("mug", [cup], budget=0)
    result = call(tool, action="reject", query="mug", source=cited([cup, apple]))
    assert result.text.startswith(f"#{cup.id} was not rejected. This contradicts")
    assert [one["id"] for one in result.artifact["failed"]] == [cup.id]
    assert [one["evidence"]["id"] for one in result.artifact["lessons"]] == [apple.id]


def test_doubts_are_unsure_evidence_in_the_working_space(tmp_path, photos):
    with open_memory(tmp_path / "unsure", detector=NamingDetector(mistaken=True)) as memory:
        memory.remember(photos)
        tool = RoverTool(memory=memory)
        result = call(tool, "t", action="doubts", query="cup", k=1)
        (hit,) = result.artifact["evidence"]
        assert f"#{hit['id']} (unsure)" in result.text
        assert f"#{hit['id']} (unsure)" in call(tool, "t", action="history").text
        assert call(tool, action="doubts", query="banana").text.startswith("No hit for")


def test_lessons_belong_to_their_namespace(filled):
    hit = filled.find("cup")[0]
    lesson = filled.reject("cup", hit)
    stranger = RoverTool(memory=filled, namespace="other", allow_forget=True)
    assert call(stranger, action="lessons").artifact["lessons"] == []
    assert "no lesson" in call(stranger, action="undo", source=str(lesson.id)).text
    for name in ("teach", "reject"):
        assert "no evidence" in call(stranger, action=name, query="cup", source=f"#{hit.id}").text
    guest = RoverTool(memory=filled, namespace="other", shared=["default"])
    assert "shared namespace" in call(guest, action="teach", query="mug", source=f"#{hit.id}").text
    assert filled.lessons() == [lesson]


def test_only_listing_is_read_only_and_undoing_needs_permission():
    offered = {one.name: one.read_only for one in RoverTool().offered_actions}
    assert [offered[name] for name in ("teach", "reject")] == [False, False]
    assert [offered[name] for name in ("doubts", "lessons")] == [True, True]
    assert "undo" not in offered
    with pytest.raises(RoverError, match="allow_forget=True"):
        RoverTool(actions=["undo"])


@pytest.mark.parametrize("name", ["teach", "reject", "doubts", "lessons", "undo"])
def test_an_own_action_keeps_its_name(filled, name):
    def own(memory) -> str:
        """Text."""
        return "Mine."

    own.__name__ = name
    assert call(RoverTool(memory=filled, actions=["*", action(own)]), action=name).text == "Mine."


def test_a_report_gives_every_figure():
    lesson = Lesson(
        id=4,
        name="helmet",
        kind="taught",
        made_at=datetime.now(UTC),
        sources=["a.jpg"],
        boxes=1,
        held_out=HeldOut(examples=9, found=7, found_by_name=2, false_alarms=1),
        remaining=1200,
    )
    assert lesson_wording.taught(lesson, str, is_new=True) == [
        'Lesson 4: "helmet" was taught from 1 box in "a.jpg".',
        "It found 7 of 9 held-out examples, where the name alone finds 2, "
        "and raised 1 false alarm.",
        "It knows only what its pictures show, so check its hits for look-alikes.",
        "1,200 remembered pictures remain unexamined.",
    ]
    poor = HeldOut(examples=5, found=1, found_by_name=0, false_alarms=0)
    lines = lesson_wording.taught(lesson.model_copy(update={"held_out": poor}), str, is_new=True)
    assert lines[2].startswith("That is few.")
