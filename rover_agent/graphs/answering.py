"""Grounded question answering as a graph over messages."""

import os
from collections.abc import Sequence
from typing import Any, NotRequired

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langgraph.config import get_config
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime
from langgraph.types import Checkpointer

from rover_agent.answering.answerer import Answerer
from rover_agent.answering.inquiry import Inquiry
from rover_agent.errors import RoverError
from rover_agent.media.sources import is_image_block, one_source
from rover_agent.memory import VisualMemory
from rover_agent.tools.binding import Binding, Location, Setting
from rover_agent.tools.conversation import Conversation, thread_of


class AskState(MessagesState):
    # The latest message's images, by handle.
    attached: NotRequired[list[str]]
    # The latest `Answer` as JSON, or None after a failure.
    answer: NotRequired[dict[str, Any] | None]


def ask_graph(
    memory: Location | VisualMemory = "rover-memory",
    *,
    model: BaseChatModel | str | None = None,
    plugin: str | os.PathLike[str] | None = None,
    namespace: Setting[str] | None = None,
    shared: Setting[str | Sequence[str]] = (),
    checkpointer: Checkpointer = None,
    closely: bool = False,
) -> CompiledStateGraph[Any]:
    """Answers the last message from the memory, or from the images attached to it.

    `model`, `plugin` and `closely` are as `ask` takes them.
    """
    binding = Binding(memory)

    def remember(state: AskState, runtime: Runtime[Any]) -> dict[str, Any]:
        if not state["messages"]:
            raise RoverError("Give the question as a message.")
        message = state["messages"][-1]
        session = binding.session(runtime, namespace, shared)
        sources = [one_source(b, session.access) for b in message.content if is_image_block(b)]
        for source in sources:
            session.remember_photo(source)
        without_pixels = message.model_copy(update={"content": str(message.text)})
        return {"attached": [source.name for source in sources], "messages": [without_pixels]}

    def answer(state: AskState, runtime: Runtime[Any]) -> dict[str, Any]:
        message = state["messages"][-1]
        attached = state.get("attached")
        if attached and not message.text.strip():
            return {"messages": [AIMessage("Remembered.")], "answer": None}
        session = binding.session(runtime, namespace, shared)
        conversation = Conversation(session, "ask", thread_of(get_config()), message.id, [])
        try:
            inquiry = Inquiry.of(session, str(message.text), attached or None)
            answerer = Answerer(session, model, plugin)
            result = answerer.answer(inquiry, conversation.groundings(), closely=closely)
        except RoverError as error:
            return {"messages": [AIMessage(str(error))], "answer": None}
        conversation.add(inquiry.question, result.evidence, searched=result.kind == "computed")
        return {"messages": [AIMessage(result.text)], "answer": result.model_dump(mode="json")}

    graph = StateGraph(AskState).add_node("remember", remember).add_node("respond", answer)
    return graph.add_edge(START, "remember").add_edge("remember", "respond").compile(checkpointer)
