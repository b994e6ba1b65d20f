"""Waking a graph with an event that a watch has fired."""

from typing import Any

from langchain_core.messages import HumanMessage
from langchain_core.runnables import Runnable, RunnableConfig

from rover_agent.errors import RoverError
from rover_agent.events import Event

# Where the waking message keeps its event, as JSON.
EVENT_KEY = "rover_event"


def wake(
    graph: Runnable[Any, Any], event: Event, config: RunnableConfig | None = None, **options: Any
) -> Any:
    """Give a graph of messages a turn that tells it of the event, and return its final state.

    Unless `config` names a thread, the turn goes to the conversation in which the watch was set,
    or else to the thread "watch-ID". `options`, such as `context`, go to `graph.invoke`.
    """
    if not isinstance(event, Event):
        raise RoverError(f"`wake` takes one event of `stream.push`; got {type(event).__name__}.")
    cause = "An event" if event.watch is None else f"Watch {event.watch} fired"
    message = HumanMessage(
        f"{cause}: {event.in_words()}", response_metadata={EVENT_KEY: event.model_dump(mode="json")}
    )
    given = config or {}
    thread = event.thread or f"watch-{event.watch or 0}"
    configurable = {"thread_id": thread, **given.get("configurable", {})}
    return graph.invoke({"messages": [message]}, {**given, "configurable": configurable}, **options)
