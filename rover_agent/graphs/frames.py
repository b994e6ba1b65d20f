"""An agent for footage: when did it come, where did it go, and has it been here before?"""

import uuid
from typing import Any

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.runtime import Runtime
from langgraph.types import Checkpointer

from rover_agent.errors import RoverError
from rover_agent.graphs.frame_requests import Request, request_for
from rover_agent.graphs.waking import EVENT_KEY
from rover_agent.tools.middleware import RoverMiddleware
from rover_agent.tools.tool import RoverTool

_INSTRUCTIONS = """\
You answer questions about camera footage with the rover tool. Use timeline for when something \
came and went, where it went, and how many there were, changes to compare two moments, and \
describe for what a video shows. Use events for who crossed a line or was in an area, after \
setting it with zone, watch for "tell me when", and export for a clip. A message that says that a \
watch fired comes from the camera: tell the user what happened. Pass on whatever is marked unsure \
or not checked. An entity that appears more than once has been there before. Separate entities may \
still be one object, since doubtful links are not made: say so. Cite evidence ids, and never guess.\
"""


def _zone_names(tool: RoverTool, runtime: Runtime[Any]) -> list[str]:
    try:
        return [zone.name for zone in tool.session_for(runtime).cameras.zones()]
    except RoverError:  # the tool's own call reports it
        return []


def frames_graph(
    tool: RoverTool, model: BaseChatModel | str | None = None, *, checkpointer: Checkpointer = None
) -> CompiledStateGraph[Any, Any, Any, Any]:
    """With no `model` it takes the plain requests that docs/video.md lists."""
    if model is not None:
        middleware = [RoverMiddleware(tool)]
        return create_agent(
            model, system_prompt=_INSTRUCTIONS, middleware=middleware, checkpointer=checkpointer
        )

    def plan(state: MessagesState, runtime: Runtime[Any]) -> dict[str, Any]:
        message = state["messages"][-1]
        if (event := message.response_metadata.get(EVENT_KEY)) is not None:
            thing = event["entity"] or event["evidence"]["label"]
            request = Request({"action": "timeline", "query": thing}, str(message.text))
        else:
            request = request_for(message.text.strip(), _zone_names(tool, runtime))
        call = {"name": tool.name, "args": request.arguments, "id": uuid.uuid4().hex}
        calls = [] if request.arguments is None else [call]
        return {"messages": [AIMessage(request.note, tool_calls=calls)]}

    def report(state: MessagesState) -> dict[str, Any]:
        planned, result = state["messages"][-2:]
        lines = [str(message.text) for message in (planned, result) if message.text]
        artifact = result.artifact if isinstance(result, ToolMessage) else None
        if listed := (artifact or {}).get("appearances"):
            entities = [seen["entity"] for seen in listed if seen["entity"]]
            again = [entity for entity in dict.fromkeys(entities) if entities.count(entity) > 1]
            lines.append(
                f"Seen more than once: {', '.join(again) or 'none of these, as far as is sure'}."
            )
        return {"messages": [AIMessage("\n".join(lines))]}

    steps: list[tuple[str, Any]] = [("tools", ToolNode([tool])), ("report", report)]
    graph = StateGraph(MessagesState).add_node("plan", plan).add_sequence(steps)
    graph.add_conditional_edges("plan", tools_condition, ["tools", END])
    return graph.add_edge(START, "plan").compile(checkpointer)
