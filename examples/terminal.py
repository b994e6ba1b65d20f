"""Talking to a graph from a terminal."""

import sys
from typing import Any

from langgraph.types import Command


def converse(agent: Any, message: str) -> dict[str, Any]:
    """Send a message, and answer the graph's questions. With no terminal, they are skipped."""
    print(f"> {message}")
    config = {"configurable": {"thread_id": "example"}}
    state = agent.invoke({"messages": [message]}, config)
    while pauses := state.get("__interrupt__"):
        about = pauses[0].value.get("match") or pauses[0].value["inspection"]
        print(about["source"], about.get("sku", ""), about.get("alternatives", ""))
        answer = input(f"{pauses[0].value['question']} ") if sys.stdin.isatty() else ""
        state = agent.invoke(Command(resume=answer or "skip"), config)
    print(state["messages"][-1].text)
    return state
