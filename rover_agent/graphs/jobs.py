"""The frame of a job's graph: ask, call the tool, follow up, answer."""

import uuid
from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import Any, NotRequired

from langchain.chat_models import init_chat_model
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.runtime import Runtime
from langgraph.types import Checkpointer

from rover_agent.errors import RoverError
from rover_agent.media.sources import is_image_block
from rover_agent.tools.attachments import ATTACHED, with_handles
from rover_agent.tools.base import MemoryTool

# From a message and its attached images to the tool calls that a language model would make.
Planner = Callable[[str, list[str]], list[dict[str, Any]]]


class JobState(MessagesState):
    # The latest report's path.
    report: NotRequired[str]


def fresh_results(state: JobState, action: str | None = None) -> list[ToolMessage]:
    """The tool's results since the last other message, in order; perhaps only one action's."""
    results: list[ToolMessage] = []
    for message in reversed(state["messages"]):
        if not isinstance(message, ToolMessage):
            break
        if action is None or action == (message.artifact or {}).get("action"):
            results.insert(0, message)
    return results


def amended(result: ToolMessage, lines: Sequence[str], **artifact: Any) -> ToolMessage:
    """The same message, so that it replaces the one in the state."""
    content = "\n".join([str(result.text), *lines])
    return result.model_copy(update={"content": content, "artifact": result.artifact | artifact})


def unquoted(text: str) -> str:
    return text.strip().strip("\"'")


def job_graph(
    tool: MemoryTool,
    model: BaseChatModel | str | None,
    instructions: str,
    planner: Planner,
    follow_ups: Sequence[tuple[str, Any]],
    checkpointer: Checkpointer,
) -> CompiledStateGraph[Any, Any, Any, Any]:
    chat = init_chat_model(model) if isinstance(model, str) else model
    agent = chat.bind_tools([tool]) if chat is not None else None

    def receive(state: JobState, runtime: Runtime[Any]) -> dict[str, Any]:
        if not state["messages"]:
            raise RoverError("Give the request as a message.")
        # What came before the model's last reply has been sent, and must stay as it was.
        unsent = takewhile(lambda m: not isinstance(m, AIMessage), reversed(state["messages"]))
        swapped = [
            with_handles(message, tool.session_for(runtime))
            for message in unsent
            if isinstance(message, HumanMessage) and any(map(is_image_block, message.content))
        ]
        return {"messages": swapped}

    def decide(state: JobState) -> dict[str, Any]:
        if agent is not None:
            return {"messages": [agent.invoke([SystemMessage(instructions), *state["messages"]])]}
        if results := fresh_results(state):
            return {"messages": [AIMessage("\n".join(str(result.text) for result in results))]}
        last = state["messages"][-1]
        requests = planner(last.text.strip(), last.response_metadata.get(ATTACHED, []))
        calls = [{"name": tool.name, "args": args, "id": uuid.uuid4().hex} for args in requests]
        return {"messages": [AIMessage("", tool_calls=calls)]}

    graph = StateGraph(JobState).add_node("receive", receive).add_node("decide", decide)
    graph.add_sequence([("tools", ToolNode([tool])), *follow_ups])
    graph.add_edge(START, "receive").add_edge("receive", "decide")
    graph.add_conditional_edges("decide", tools_condition, ["tools", END])
    return graph.add_edge(follow_ups[-1][0], "decide").compile(checkpointer)
