import json

import pytest

from rover_agent import RoverTool
from rover_agent.memory import Call, session_of, working_space
from tests.tools.calls import call

STEPS = 1000


@pytest.fixture
def tool(filled):
    """With a thread "t" of a thousand steps, the first of them about bananas."""
    session = session_of(filled)
    found = {thing: filled.find(thing) for thing in ("banana", "cup")}
    with session.writing():
        for step in range(STEPS):
            thing = "cup" if step else "banana"
            session.record_call("t", Call(str(step)), thing, found[thing], searched=True)
    return RoverTool(memory=filled)


@pytest.fixture
def compared(monkeypatch):
    """For each entry that is woven, the number of boxes that it is compared with."""
    counts = []
    iou = working_space.iou

    def counting(boxes, others):
        counts.append(len(boxes))
        return iou(boxes, others)

    monkeypatch.setattr(working_space, "iou", counting)
    return counts


def test_history_weaves_and_returns_only_what_it_shows(tool, compared):
    result = call(tool, "t", action="history")
    evidence = result.artifact["evidence"]
    assert len(compared) == len(evidence) == 40
    assert result.artifact["left_out"] == 2 * STEPS - 40
    assert f"{2 * STEPS - 40} earlier entries are left out" in result.text
    assert len(json.dumps(result.artifact)) < 40_000
    assert evidence[-1]["step"] == STEPS
    assert evidence[-1]["related"][0] == {
        "id": evidence[-2]["id"],
        "step": STEPS - 1,
        "relation": "similar",
    }


def test_a_query_reaches_the_oldest_entries_or_says_that_none_fits(tool):
    result = call(tool, "t", action="history", query="banana")
    assert [hit["step"] for hit in result.artifact["evidence"]] == [1, 1]
    assert result.artifact["left_out"] == 0
    assert 'No entry is about "cactus"' in call(tool, "t", action="history", query="cactus").text


def test_a_late_find_weaves_its_own_hits_against_each_object_once(tool, compared):
    result = call(tool, "t", action="find", query="cup")
    assert [hit["step"] for hit in result.artifact["evidence"]] == [STEPS + 1] * 2
    assert compared == [4, 4]
