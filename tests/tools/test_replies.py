"""What a reply says of each hit: its place, and how sure it is."""

import pytest
from langchain.agents import create_agent

from rover_agent import Evidence, RoverTool, action
from rover_agent.evidence import Box
from rover_agent.memory import Findings, Session
from rover_agent.tools.evidence_wording import EvidenceWording, place
from tests.clips import walk, write_video
from tests.fakes import ScriptedModel, calling
from tests.helpers import run_on_store
from tests.tools.calls import call


@pytest.mark.parametrize(
    ("box", "words"),
    [
        ((0, 0, 50, 50), "top left"),
        ((100, 0, 200, 20), "top"),
        ((100, 50, 200, 100), "centre"),
        ((250, 50, 300, 100), "right"),
        ((290, 140, 310, 160), "bottom right"),
        ((-30, 100, 10, 150), "bottom left"),
        ((0, 0, 300, 150), "whole picture"),
    ],
)
def test_a_place_in_words(box, words):
    assert place(Box(*box), (300, 150)) == words


@pytest.mark.parametrize(
    ("facts", "searched", "mark"),
    [
        ({"sure": True}, True, ""),
        ({}, True, " (unsure)"),
        ({}, False, ""),
        ({"unchecked": ("old", 'a"\nb')}, True, ' (unsure; not checked: "old", "a\\"\\nb")'),
    ],
)
def test_a_line_marks_what_is_in_doubt(facts, searched, mark):
    hit = Evidence(id=7, source="a.png", box=(0, 0, 10, 10), score=0.5, label="cup", **facts)
    line = EvidenceWording(str, {7: (90, 90)}).sighting(hit, searched=searched)
    assert line == f'#7{mark} in "a.png", top left, box [0, 0, 10, 10] score 0.50, looks like "cup"'


def test_each_hit_has_its_place(filled):
    tool = RoverTool(memory=filled)
    for name in ("find", "timeline"):
        text = call(tool, action=name, query="cup").text
        assert '"desk.png", centre' in text
        assert '"hall.png", right' in text


@pytest.fixture
def judging(monkeypatch):
    """A search that is sure of its first hit, and could not check a word for the second."""
    search = Session.search
    verdicts = [{"sure": True, "unchecked": ()}, {"sure": False, "unchecked": ("old",)}]

    def judged(*arguments, **options):
        pairs = zip(search(*arguments, **options).hits, verdicts, strict=True)
        return Findings([hit.model_copy(update=verdict) for hit, verdict in pairs])

    monkeypatch.setattr(Session, "search", judged)


@pytest.mark.contract
@pytest.mark.parametrize("thread", ["t", None])
def test_history_repeats_what_the_search_said(filled, judging, thread):
    script = [calling({"action": "find", "query": "cup"}), calling({"action": "history"})]
    agent = create_agent(ScriptedModel(replies=script), [RoverTool(memory=filled)])
    state = agent.invoke({"messages": ["go"]}, {"configurable": {"thread_id": thread}})
    found, history = (message for message in state["messages"] if message.type == "tool")
    assert history.artifact["evidence"] == found.artifact["evidence"]
    for result in (found, history):
        sure, unsure = result.text.splitlines()[-2:]
        assert "unsure" not in sure
        assert '(unsure; not checked: "old")' in unsure


@pytest.mark.contract
def test_entries_and_their_links_keep_their_sureness(filled, judging):
    tool = RoverTool(memory=filled)
    for call_id in ("first", "second"):
        call(tool, "t", call_id, action="find", query="cup")
    *_, sure, unsure = filled.working_space("t")
    assert (sure.evidence.sure, sure.evidence.unchecked) == (True, ())
    assert (unsure.evidence.sure, unsure.evidence.unchecked) == (False, ("old",))
    assert sure.related[0].evidence == unsure.evidence
    assert unsure.related[0].evidence == sure.evidence


def test_entries_from_an_older_format_are_not_called_unsure(filled, judging):
    tool = RoverTool(memory=filled)
    call(tool, "t", action="find", query="cup")
    run_on_store(filled, "UPDATE entries SET sure = NULL, unchecked = NULL")
    assert "unsure" not in call(tool, "t", action="history").text


@pytest.mark.parametrize("thread", ["t", None])
def test_what_no_search_has_judged_is_not_called_unsure(memory, tmp_path, thread):
    @action(grounds=True)
    def tracked(memory) -> list[Evidence]:
        """List everything that is tracked."""
        return [seen.evidence for seen in memory.timeline()]

    memory.remember(write_video(tmp_path / "a.mp4", walk(frames=8) + walk("apple", frames=8)))
    requests = [
        {"action": "timeline"},
        {"action": "changes", "since": "0", "until": "1.5"},
        {"action": "tracked"},
        {"action": "history"},
    ]
    model = ScriptedModel(replies=[calling(request) for request in requests])
    agent = create_agent(model, [RoverTool(memory=memory, actions=["*", tracked])])
    state = agent.invoke({"messages": ["go"]}, {"configurable": {"thread_id": thread}})
    for result in (message for message in state["messages"] if message.type == "tool"):
        assert result.artifact["evidence"]
        assert "unsure" not in result.text


def test_an_own_action_that_searches_passes_on_the_doubt(filled, judging):
    @action(grounds=True)
    def cups(memory) -> list[Evidence]:
        """Find the cups."""
        return memory.find("cup")

    assert call(RoverTool(memory=filled, actions=[cups]), action="cups").text.count("unsure") == 1
