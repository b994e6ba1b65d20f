"""The graph that asks a person about doubtful hits."""

import asyncio
import json

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from rover_agent import RoverError, RoverTool, teaching_graph
from rover_agent.memory.teaching.teacher import Teacher
from tests.fakes import NamingDetector, open_memory
from tests.tools.teaching import barely_train

THREAD = {"configurable": {"thread_id": "t"}}


@pytest.fixture(autouse=True)
def brief_training(quick_training, monkeypatch):
    barely_train(monkeypatch)


@pytest.fixture
def doubted(filled, monkeypatch):
    """The ids of two cups, two apples and two bananas, which are always in doubt in that order."""
    hits = [hit for name in ("cup", "apple", "banana") for hit in filled.find(name)]
    monkeypatch.setattr(Teacher, "doubts", lambda self, name, k: hits[:k])
    return [hit.id for hit in hits]


def started(memory, checkpointer=None, **settings):
    saver = checkpointer or InMemorySaver()
    graph = teaching_graph(RoverTool(memory=memory), checkpointer=saver, **settings)
    return graph, graph.invoke({"name": "mug"}, THREAD)


def answer(graph, value):
    return graph.invoke(Command(resume=value), THREAD)


def question(state):
    (pause,) = state["__interrupt__"]
    return pause.value


def offered(state):
    return [hit["id"] for hit in question(state)["doubts"]]


def kinds(memory):
    return [lesson.kind for lesson in memory.lessons()]


def test_the_memorys_doubts_are_put_to_a_person(tmp_path, photos):
    with open_memory(tmp_path / "unsure", detector=NamingDetector(mistaken=True)) as memory:
        memory.remember(photos)
        graph = teaching_graph(RoverTool(memory=memory), rounds=1, checkpointer=InMemorySaver())
        state = graph.invoke({"name": "cup"}, THREAD)
        assert json.loads(json.dumps(question(state)))["name"] == "cup"
        assert set(offered(state)) == {hit.id for hit in memory.doubts("cup")}
        refused, *_ = offered(state)
        answer(graph, {"no": [refused]})
        assert refused not in [hit.id for hit in memory.find("cup")]

        again = graph.invoke({"name": "banana"}, THREAD)
        assert again["messages"][-1].text == 'No hit for "banana" is in doubt.'
        assert again["lessons"] == []


def test_a_round_survives_a_restart_and_makes_one_lesson_of_the_confirmed(
    filled, doubted, tmp_path
):
    checkpoints = str(tmp_path / "checkpoints.db")
    with SqliteSaver.from_conn_string(checkpoints) as saver:
        _, state = started(filled, saver, k=4, rounds=1)
    assert offered(state) == doubted[:4]
    with (
        SqliteSaver.from_conn_string(checkpoints) as saver,
        open_memory(tmp_path / "memory") as reopened,
    ):
        graph = teaching_graph(RoverTool(memory=reopened), rounds=1, checkpointer=saver)
        state = answer(graph, {"yes": doubted[:2], "no": [f"#{doubted[2]}"]})
    rejected, taught = filled.lessons()
    assert (rejected.evidence.id, taught.boxes) == (doubted[2], 2)
    assert [lesson["id"] for lesson in state["lessons"]] == [rejected.id, taught.id]
    assert state["skipped"] == [doubted[3]]
    assert "held-out examples" in state["messages"][-1].text


def test_rounds_go_on_until_nothing_new_is_in_doubt(filled, doubted):
    graph, state = started(filled, k=2, rounds=9)
    for start in (0, 2, 4):
        assert offered(state) == doubted[start : start + 2]
        state = answer(graph, "skip")
    assert state["skipped"] == doubted
    assert state["messages"][-1].text.endswith('No further hit for "mug" is in doubt.')
    assert filled.lessons() == []


def test_stop_keeps_the_answer_that_it_comes_with(filled, doubted):
    graph, _ = started(filled, k=2)
    state = answer(graph, f"No #{doubted[0]} and {doubted[1]}, stop.")
    assert "__interrupt__" not in state
    assert kinds(filled) == ["rejected", "rejected"]


def test_an_answer_that_is_sent_twice_counts_once(filled, doubted):
    graph, _ = started(filled, k=2, rounds=2)
    answer(graph, {"no": doubted[:1]})
    state = answer(graph, {"no": doubted[:1]})
    assert f"not #{doubted[0]}" in question(state)["question"]
    assert offered(state) == doubted[2:4]
    answer(graph, {"no": doubted[2:3]})
    answer(graph, {"no": doubted[2:3]})
    assert kinds(filled) == ["rejected", "rejected"]


def test_a_malformed_answer_is_explained_and_loses_nothing(filled, doubted):
    graph, _ = started(filled, k=2, rounds=2)
    answer(graph, {"no": doubted[:1]})
    first, second = doubted[2:4]
    for malformed, complaint in [
        ("yes", "not understood"),
        ("", "not understood"),
        (True, "not understood"),
        (False, "not understood"),
        ([first], "not understood"),
        (f"no {first} maybe {second}", "not understood"),
        ({"no": [first], "perhaps": [second]}, "not understood"),
        ({"no": [first], "stop": "no"}, "true or false"),
        ({"no": [first, True]}, "not the id"),
        ({"no": [first, 999]}, "not #999"),
        ({"yes": [first], "no": [first]}, "both yes and no"),
    ]:
        state = answer(graph, malformed)
        assert complaint in question(state)["question"]
        assert offered(state) == [first, second]
    assert kinds(filled) == ["rejected"]
    assert len(answer(graph, {"no": first})["lessons"]) == 2


def test_a_crash_after_learning_is_replayed_without_a_second_lesson(filled, doubted, monkeypatch):
    teach = Teacher.teach

    def crashing(*arguments, **options):
        monkeypatch.setattr(Teacher, "teach", teach)
        teach(*arguments, **options)
        raise MemoryError

    monkeypatch.setattr(Teacher, "teach", crashing)
    graph, _ = started(filled, rounds=1)
    with pytest.raises(MemoryError):
        answer(graph, {"yes": doubted[:1], "no": doubted[2:3]})
    state = graph.invoke(None, THREAD)
    assert kinds(filled) == ["rejected", "taught"]
    assert len(state["lessons"]) == 2


def test_what_the_memory_refuses_is_asked_again(filled, doubted):
    graph, _ = started(filled, rounds=1)
    earlier = filled.reject("mug", filled.find("cup")[0])
    state = answer(graph, {"yes": doubted[:1], "no": doubted[2:3]})
    assert f"contradicts lesson {earlier.id}" in question(state)["question"]
    assert offered(state) == doubted[:1]
    filled.undo(earlier)
    state = answer(graph, {"yes": doubted[:1]})
    assert [lesson["kind"] for lesson in state["lessons"]] == ["rejected", "taught"]


def test_a_hit_that_was_forgotten_meanwhile_is_reported(filled, doubted):
    graph, state = started(filled, k=2, rounds=1)
    filled.forget(question(state)["doubts"][0]["source"])
    state = answer(graph, {"yes": doubted[:1], "no": doubted[1:2]})
    assert f"not used: #{doubted[0]}" in state["messages"][-1].text
    assert kinds(filled) == ["rejected"]


def test_an_async_run_streams_its_progress(filled, doubted):
    graph, _ = started(filled, rounds=1)

    async def events():
        resume = Command(resume={"yes": doubted[:1]})
        return [event async for event in graph.astream(resume, THREAD, stream_mode="custom")]

    assert [event["done"] for event in asyncio.run(events())] == [1, 2, 3]


def test_the_namespace_comes_from_the_runtime(filled, doubted):
    tool = RoverTool(memory=filled, namespace=lambda runtime: runtime.context["user"])
    graph = teaching_graph(tool, rounds=1, checkpointer=InMemorySaver())
    with pytest.raises(RoverError, match="identity is missing"):
        graph.invoke({"name": "mug"}, THREAD)
    graph.invoke({"name": "mug"}, THREAD, context={"user": "default"})
    graph.invoke(Command(resume={"no": doubted[:1]}), THREAD, context={"user": "other"})
    assert filled.lessons() == []


def test_wrong_settings_and_a_missing_name_are_refused(filled):
    tool = RoverTool(memory=filled)
    for settings in ({"k": 0}, {"rounds": 0}, {"rounds": "2"}):
        with pytest.raises(RoverError, match="whole number"):
            teaching_graph(tool, **settings)
    with pytest.raises(RoverError, match="`name` must be text"):
        teaching_graph(tool).invoke({"query": "mug"})
