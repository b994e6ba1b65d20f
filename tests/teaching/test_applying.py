"""Which photos are examined and when, and what is said while some are not."""

from dataclasses import replace

import pytest

from rover_agent import RoverTool, ask
from rover_agent.memory import looks, session_of
from rover_agent.perception.few_shot import fitting
from tests.cli.conftest import cli  # noqa: F401
from tests.fakes import LEFT, MIDDLE, RIGHT, ColourBackbone, ScriptedModel, open_memory, picture
from tests.helpers import names, vary
from tests.teaching.gadgets import GADGETS, PHOTOS, found, interrupt, one_box, places, results
from tests.tools.calls import call

NOT_EXAMINED = 'not been examined for "gadget"'


def remaining(memory):
    return memory.lessons("gadget")[0].remaining


def test_later_photos_are_examined_as_they_come(taught, tmp_path):
    folder = tmp_path / "later"
    folder.mkdir()
    picture(cup=MIDDLE).save(folder / "a.png")
    taught.remember(folder)
    assert found(taught, source=folder) == [("a.png", MIDDLE)]
    picture(cup=RIGHT).save(folder / "a.png")
    picture(cup=LEFT).save(folder / "b.png")
    taught.sync(folder)
    assert found(taught, source=folder) == [("a.png", RIGHT), ("b.png", LEFT)]
    (hit,) = taught.ground("gadget", picture(cup=MIDDLE, serial=1))
    assert places([hit])[0][1] == MIDDLE
    assert remaining(taught) == 0


def test_a_copy_of_a_photo_has_each_thing_once(taught, album, tmp_path):
    copy = tmp_path / "copy.png"
    copy.write_bytes((album / "pair.png").read_bytes())
    taught.remember(copy)
    assert found(taught, source=copy) == [("copy.png", LEFT), ("copy.png", RIGHT)]


def test_results_are_stored(taught, album, encoder, backbone):
    assert found(taught) == GADGETS
    taught.inventory()
    taught.remember(album)
    taught.sync(album)
    taught.teach("gadget")
    assert (encoder.passes, backbone.passes) == (0, 0)


def test_the_budget_goes_to_the_most_promising_and_the_rest_follows(untaught, album):
    untaught.remember([picture(cactus=LEFT, serial=serial) for serial in range(2)])
    steps = []
    lesson = untaught.teach(
        "gadget", one_box(album), budget=3, progress=lambda *step: steps.append(step)
    )
    assert [step[:2] for step in steps] == [(1, 3), (2, 3), (3, 3)]
    assert set(names(step[2] for step in steps)) <= {name for name, _ in GADGETS}
    assert lesson.remaining == 4

    continued = untaught.teach("gadget", progress=lambda *step: steps.append(step))
    assert (continued.id, continued.remaining) == (lesson.id, 0)
    assert sorted(step[2] for step in steps) == untaught.sources()
    assert found(untaught) == GADGETS


def test_an_interrupted_search_keeps_the_lesson_and_goes_on_with_sync(untaught, album):
    with pytest.raises(KeyboardInterrupt):
        untaught.teach("gadget", one_box(album), progress=interrupt)
    assert remaining(untaught) == len(PHOTOS) - 1
    untaught.sync(album)
    assert remaining(untaught) == 0
    assert found(untaught) == GADGETS


def test_what_remains_follows_the_memory(untaught, album):
    untaught.teach("gadget", one_box(album), budget=0)
    untaught.forget(album / "shelf.png")
    assert remaining(untaught) == len(PHOTOS) - 1
    untaught.describe(album / "pair.png")
    assert remaining(untaught) == len(PHOTOS) - 2
    with pytest.raises(KeyboardInterrupt):
        untaught.remember(picture(cup=MIDDLE), progress=interrupt)
    assert remaining(untaught) == len(PHOTOS) - 1


def test_another_backbone_learns_the_name_again(taught, tmp_path):
    other = ColourBackbone()
    other.fingerprint = "another"
    with open_memory(tmp_path / "memory", backbone=other) as memory:
        assert results(memory) == results(taught)
        (source,) = memory.remember(picture(cup=MIDDLE)).added
        assert len(memory.find("gadget", source=source)) == 1
        assert remaining(memory) == len(PHOTOS)


@pytest.fixture
def unfinished(untaught, album, monkeypatch):
    """Only desk.png has been examined, and no question examines another."""
    vary(monkeypatch, looks.BUDGET, quick=0)
    untaught.teach("gadget", one_box(album), budget=0)
    untaught.describe(album / "desk.png")
    return untaught


def test_no_answer_speaks_for_photos_that_were_not_examined(unfinished):
    for question in [
        "How many gadgets are there?",
        "How many different gadgets are there?",
        "Are there two gadgets?",
        "Is there a gadget in pair.png?",
        "Is there a gadget left of an apple?",
        "Is there an apple right of a gadget?",
        "Are there more apples than gadgets?",
        "Which photos have no gadget?",
        "Which photo has the most gadgets?",
        "Where is the gadget?",
        "Are the gadgets blue?",
        "Is the largest gadget red?",
        "What objects are there?",
    ]:
        answer = ask(unfinished, question)
        assert not answer.sure, question
        assert answer.text.count(NOT_EXAMINED) == 1, question
    generated = ask(
        unfinished, "What is the gadget for?", model=ScriptedModel(replies=["{}", "Tea."])
    )
    assert f"4 pictures have {NOT_EXAMINED}" in generated.text


def test_what_does_not_rest_on_them_needs_no_caveat(unfinished):
    for question in [
        "Is there a gadget?",
        "How many gadgets are in desk.png?",
        "How many apples are there?",
    ]:
        answer = ask(unfinished, question)
        assert answer.sure, question
        assert "examined" not in answer.text
    unfinished.teach("gadget")
    assert "examined" not in ask(unfinished, "How many gadgets are there?").text


def test_a_question_examines_the_photo_that_it_is_about(untaught, album):
    untaught.teach("gadget", one_box(album), budget=0)
    answer = ask(untaught, "How many gadgets are in pair.png?")
    assert answer.value == 2
    assert "examined" not in answer.text


def test_the_tool_says_how_many_were_not_examined(unfinished):
    tool = RoverTool(memory=unfinished)
    for request, count in [
        ({"action": "find", "query": "gadget"}, 4),
        ({"action": "find", "query": "gadget", "source": "pair.png"}, 1),
        ({"action": "find", "query": "banana", "near": "gadget"}, 4),
        ({"action": "timeline", "query": "gadget"}, 4),
        ({"action": "inventory"}, 4),
    ]:
        result = call(tool, **request)
        assert NOT_EXAMINED in result.text
        assert result.artifact["unexamined"] == {"gadget": count}
    assert "examined" not in call(tool, action="find", query="apple").text


def test_the_commands_say_so_too(unfinished, cli, fake_models, tmp_path):  # noqa: F811
    for command in (["find", "gadget"], ["timeline", "gadget"], ["inventory"]):
        arguments = [*command, "--memory", tmp_path / "memory"]
        assert NOT_EXAMINED in cli(*arguments).out
        assert cli(*arguments, "--json").json["unexamined"] == {"gadget": 4}


def test_shared_photos_are_not_examined_for_a_guests_name(untaught):
    guest = replace(session_of(untaught), namespace="guest", shared=("default",))
    guest.teacher.teach("gadget", [(picture(cup=LEFT), LEFT)])
    tool = RoverTool(memory=untaught, namespace="guest", shared=["default"])
    assert NOT_EXAMINED in call(tool, action="find", query="gadget").text


def test_a_name_that_awaits_its_new_head_has_examined_nothing(untaught, album, monkeypatch):
    untaught.teach("gadget", one_box(album))
    second = untaught.teach("gadget", {album / "shelf.png": []})
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(fitting, "fit_detector", interrupt)
        untaught.undo(second)
    assert remaining(untaught) == len(PHOTOS)
    assert NOT_EXAMINED in call(RoverTool(memory=untaught), action="find", query="gadget").text
    untaught.teach("gadget")
    assert found(untaught) == GADGETS
