"""A grounded visual memory for LangGraph agents."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rover_agent.errors import RoverError

if TYPE_CHECKING:
    from rover_agent.answering.answerer import ask
    from rover_agent.evidence import Answer, Appearance, Evidence, Track
    from rover_agent.graphs.answering import ask_graph
    from rover_agent.graphs.frames import frames_graph
    from rover_agent.media.sources import load_image
    from rover_agent.memory.visual_memory import VisualMemory
    from rover_agent.tools.middleware import RoverMiddleware
    from rover_agent.tools.retriever import RoverRetriever
    from rover_agent.tools.tool import RoverTool

__all__ = [
    "Answer",
    "Appearance",
    "Evidence",
    "RoverError",
    "RoverMiddleware",
    "RoverRetriever",
    "RoverTool",
    "Track",
    "VisualMemory",
    "ask",
    "ask_graph",
    "frames_graph",
    "load_image",
]

# Imported on first use, so that the command line starts without LangChain or FAISS.
_HOMES = {
    "Answer": "evidence",
    "Appearance": "evidence",
    "Track": "evidence",
    "frames_graph": "graphs.frames",
    "Evidence": "evidence",
    "RoverMiddleware": "tools.middleware",
    "RoverRetriever": "tools.retriever",
    "RoverTool": "tools.tool",
    "VisualMemory": "memory.visual_memory",
    "ask": "answering.answerer",
    "ask_graph": "graphs.answering",
    "load_image": "media.sources",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
