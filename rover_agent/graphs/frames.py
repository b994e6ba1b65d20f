"""An agent for footage: when did it come, where did it go, and has it been here before?"""

import re
import uuid
from typing import Any

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Checkpointer

from rover_agent.answering.english import names_in
from rover_agent.tools.middleware import RoverMiddleware
from rover_agent.tools.tool import RoverTool

_INSTRUCTIONS = """\
You answer questions about camera footage with the rover tool. Use timeline for when something \
came and went, where it went, and how many there were, changes to compare two moments, and \
describe for what a video shows. Pass on whatever is marked unsure or not checked. An \
entity that appears more than once has been there before. Separate entities may still be one \
object, since doubtful links are not made: say so. Cite evidence ids, and never guess.\
"""
_LISTED = 20
_MOVING = re.compile(
    r"\b(come|came|go|went|gone|arrived?|leave|pass(ed)?|enter(ed)?|return(ed)?|before|ever|happened)\b",
    re.IGNORECASE,
)


def _request_for(text: str) -> dict[str, Any]:
    """What a language model would ask, for three plain kinds of message."""
    if given := re.fullmatch(r"remember (.+)", text, re.IGNORECASE):
        return {"action": "remember", "source": given[1]}
    if span := re.search(r"changed? between (\S+)(?: s)? and ([^\s?]+)", text, re.IGNORECASE):
        return {"action": "changes", "since": span[1], "until": span[2].rstrip("."), "k": _LISTED}
    quoted = re.findall(r'"([^"]+)"', text)
    things = quoted or names_in(_MOVING.sub(",", text))
    return {"action": "timeline", "query": things[0] if things else "", "k": _LISTED}


def frames_graph(
    tool: RoverTool, model: BaseChatModel | str | None = None, *, checkpointer: Checkpointer = None
) -> CompiledStateGraph[Any, Any, Any, Any]:
    """With no `model` it takes "remember PATH", "what changed between 2 and 9?", and questions
    that name a thing, which it answers with that thing's timeline."""
    if model is not None:
        middleware = [RoverMiddleware(tool)]
        return create_agent(
            model, system_prompt=_INSTRUCTIONS, middleware=middleware, checkpointer=checkpointer
        )

    def plan(state: MessagesState) -> dict[str, Any]:
        request = _request_for(state["messages"][-1].text.strip())
        call = {"name": tool.name, "args": request, "id": uuid.uuid4().hex}
        return {"messages": [AIMessage("", tool_calls=[call])]}

    def report(state: MessagesState) -> dict[str, Any]:
        result = state["messages"][-1]
        lines = [str(result.text)]
        artifact = result.artifact if isinstance(result, ToolMessage) else None
        if listed := (artifact or {}).get("appearances"):
            entities = [seen["entity"] for seen in listed if seen["entity"]]
            again = [entity for entity in dict.fromkeys(entities) if entities.count(entity) > 1]
            lines.append(
                f"Seen more than once: {', '.join(again) or 'none of these, as far as is sure'}."
            )
        return {"messages": [AIMessage("\n".join(lines))]}

    steps: list[tuple[str, Any]] = [("plan", plan), ("tools", ToolNode([tool])), ("report", report)]
    graph = StateGraph(MessagesState).add_sequence(steps)
    return graph.add_edge(START, "plan").compile(checkpointer)
