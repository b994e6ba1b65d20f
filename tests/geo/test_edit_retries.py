from typing import ClassVar

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from rover_agent import Check, Measurement, edit_graph
from tests.fakes import LEFT, RIGHT, picture
from tests.geo.test_judges import judging

FAILING = picture()
UNCLEAR = picture(cup=RIGHT)
PASSING = picture(cup=LEFT)


class OnTheLeft(Check):
    name: ClassVar[str] = "on_the_left"

    def measure(self, scene):
        changed = scene.change.mask
        if changed[:, scene.shape[1] // 2 :].any():
            return Measurement(holds=None, reason="Something is in the way.")
        return Measurement(holds=changed.any())

    def advice(self):
        return "Draw it on the left."


ITEM = {"question": "Is it on the left?", "check": {"type": "on_the_left"}}
TASK = {"instruction": "Add.", "input": picture(), "rubric": [ITEM]}


def graph_of(folder, *edits, **settings):
    waiting = list(edits)
    return edit_graph(lambda *_: waiting.pop(0), edits=folder, **settings)


def test_an_undecided_edit_is_tried_again_with_what_could_not_be_told(tmp_path):
    state = graph_of(tmp_path, UNCLEAR, PASSING).invoke({"task": TASK})
    _, second = state["attempts"]
    assert state["passed"] is True and state["edit"] == second["edit"]
    assert "Draw it on the left." in second["instruction"]
    assert "could not be told: Something is in the way." in second["instruction"]


def test_an_undecided_edit_outranks_later_failures(tmp_path):
    state = graph_of(tmp_path, UNCLEAR, FAILING, FAILING).invoke({"task": TASK})
    assert len(state["attempts"]) == 3
    assert state["passed"] is None and state["edit"] == state["attempts"][0]["edit"]


def test_an_item_that_nothing_can_decide_costs_no_call(tmp_path):
    given = TASK | {"rubric": [ITEM, "Is it pretty?"]}
    state = graph_of(tmp_path, FAILING, PASSING).invoke({"task": given})
    assert state["passed"] is None and not state["improvable"]
    assert "pretty" not in state["attempts"][1]["instruction"]


def test_what_the_task_lacks_or_the_judge_fails_at_costs_no_call(tmp_path):
    given = TASK | {"rubric": ["Is it pretty?", {"question": "Like it?", "check": "reference"}]}
    with judging("openai", [401]) as (judge, _):
        state = graph_of(tmp_path, PASSING, judge=judge).invoke({"task": given})
    assert (state["passed"], state["steps"]) == (None, [])


@pytest.mark.parametrize("is_async", [False, True])
async def test_a_checkpointer_stores_a_task_that_holds_pictures(tmp_path, is_async):
    graph = graph_of(tmp_path, PASSING, checkpointer=InMemorySaver(), roots=tmp_path)
    arguments = ({"task": TASK}, {"configurable": {"thread_id": "t"}})
    state = await graph.ainvoke(*arguments) if is_async else graph.invoke(*arguments)
    assert state["passed"] is True
    assert isinstance(graph.get_state(arguments[1]).values["task"]["input"], bytes)
