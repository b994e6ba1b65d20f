"""Every way in to `ask` states a doubt, states it once, and can look closely."""

import pytest

from rover_agent import RoverTool, ask_graph
from rover_agent.answering.citations import checked_answer
from rover_agent.answering.context import retrieve
from rover_agent.answering.local import _records
from rover_agent.answering.lookup import Lookup
from rover_agent.answering.wording import further_doubts
from rover_agent.cli import ask as command
from rover_agent.cli import options
from rover_agent.evidence import Answer
from rover_agent.memory import Session, session_of
from tests.tools.calls import call


@pytest.mark.parametrize(("source", "is_sure"), [("desk.png", True), ("attic.png", False)])
def test_a_model_is_not_the_one_to_say_what_is_sure(doubtful, photos, source, is_sure):
    session = session_of(doubtful)
    lookup = Lookup(session, session.window(photos / source, None, None))
    context = retrieve(lookup, "What is in the cup?", (), ())
    verb = "shows" if is_sure else "may show"
    assert _records(context, context.frames).startswith(f"Image 1 {verb} the cup")
    routed = [entry.evidence for entry in context.entries]
    text = checked_answer("Tea.", context, routed, session).text
    assert text.endswith('Unsure: the evidence for "cup" may be wrong.') != is_sure


def test_a_doubt_is_stated_once(filled):
    text = call(RoverTool(memory=filled), action="ask", query="Is there a hot cup?").text
    heading = text.splitlines()[0]
    assert (heading.lower().count("unsure"), heading.count("hot")) == (1, 1)
    assert further_doubts(Answer(text="Tea.", kind="generated")) == ["This answer is unsure."]


@pytest.mark.parametrize("closely", [False, True])
def test_each_way_in_passes_closely_on(filled, monkeypatch, closely):
    looks = []
    search = Session.search

    def recording(session, description, search_options, look=None):
        looks.append(look)
        return search(session, description, search_options)

    monkeypatch.setattr(Session, "search", recording)
    monkeypatch.setattr(options, "open_existing", lambda *_, **__: filled)
    question = "Is there a cup?"
    call(RoverTool(memory=filled), action="ask", query=question, closely=closely)
    ask_graph(filled, closely=closely).invoke({"messages": [question]})
    command.ask([question], closely=closely)
    assert looks == ["close" if closely else None] * 3
