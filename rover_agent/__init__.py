"""A grounded visual memory for LangGraph agents."""

from importlib import import_module
from typing import TYPE_CHECKING

from rover_agent.errors import RoverError

if TYPE_CHECKING:
    from rover_agent.answering.answerer import ask
    from rover_agent.catalog.catalog import Catalog
    from rover_agent.catalog.results import Match
    from rover_agent.events import Event, Watch, Zone
    from rover_agent.evidence import (
        Answer,
        Appearance,
        DistinctCount,
        Evidence,
        HeldOut,
        Lesson,
        Sameness,
        Track,
    )
    from rover_agent.geo.auditing import audit_tasks
    from rover_agent.geo.checks.base import Check
    from rover_agent.geo.evaluation.runner import evaluate_edits
    from rover_agent.geo.judges import Judge
    from rover_agent.geo.measurement import Measurement
    from rover_agent.geo.pack.writing import write_task_pack
    from rover_agent.geo.results import Verdict
    from rover_agent.geo.verifier import verify_edit
    from rover_agent.graphs.answering import ask_graph
    from rover_agent.graphs.catalog import catalog_graph
    from rover_agent.graphs.editing import edit_graph
    from rover_agent.graphs.frames import frames_graph
    from rover_agent.graphs.inspection import inspection_graph
    from rover_agent.graphs.teaching import teaching_graph
    from rover_agent.graphs.waking import wake
    from rover_agent.inspection.inspector import Inspector
    from rover_agent.inspection.results import Inspection
    from rover_agent.media.sources import load_image
    from rover_agent.memory import VisualMemory
    from rover_agent.perception.protocols import Detector, Encoder, PatchGrid, Proposals, Signal
    from rover_agent.scoring.results import LabelScores
    from rover_agent.scoring.scorer import score_labels
    from rover_agent.tools.actions import action
    from rover_agent.tools.catalog_tool import CatalogTool
    from rover_agent.tools.geo_tool import GeoTool
    from rover_agent.tools.inspection_tool import InspectionTool
    from rover_agent.tools.memory_view import MemoryView
    from rover_agent.tools.middleware import RoverMiddleware
    from rover_agent.tools.retriever import RoverRetriever
    from rover_agent.tools.serving import serve_mcp
    from rover_agent.tools.tool import RoverTool

__all__ = [
    "Answer",
    "Appearance",
    "Catalog",
    "CatalogTool",
    "Check",
    "Detector",
    "DistinctCount",
    "Encoder",
    "Event",
    "Evidence",
    "GeoTool",
    "HeldOut",
    "Inspection",
    "InspectionTool",
    "Inspector",
    "Judge",
    "LabelScores",
    "Lesson",
    "Match",
    "Measurement",
    "MemoryView",
    "PatchGrid",
    "Proposals",
    "RoverError",
    "RoverMiddleware",
    "RoverRetriever",
    "RoverTool",
    "Sameness",
    "Signal",
    "Track",
    "Verdict",
    "VisualMemory",
    "Watch",
    "Zone",
    "action",
    "ask",
    "ask_graph",
    "audit_tasks",
    "catalog_graph",
    "edit_graph",
    "evaluate_edits",
    "frames_graph",
    "inspection_graph",
    "load_image",
    "score_labels",
    "serve_mcp",
    "teaching_graph",
    "verify_edit",
    "wake",
    "write_task_pack",
]

# Imported on first use, so that the command line starts without LangChain or FAISS.
_HOMES = {
    "Answer": "evidence",
    "Appearance": "evidence",
    "Catalog": "catalog.catalog",
    "CatalogTool": "tools.catalog_tool",
    "Check": "geo.checks.base",
    "Detector": "perception.protocols",
    "DistinctCount": "evidence",
    "Encoder": "perception.protocols",
    "Event": "events",
    "Evidence": "evidence",
    "GeoTool": "tools.geo_tool",
    "HeldOut": "evidence",
    "Inspection": "inspection.results",
    "InspectionTool": "tools.inspection_tool",
    "Inspector": "inspection.inspector",
    "Judge": "geo.judges",
    "LabelScores": "scoring.results",
    "Lesson": "evidence",
    "Match": "catalog.results",
    "Measurement": "geo.measurement",
    "MemoryView": "tools.memory_view",
    "PatchGrid": "perception.protocols",
    "Proposals": "perception.protocols",
    "RoverMiddleware": "tools.middleware",
    "RoverRetriever": "tools.retriever",
    "RoverTool": "tools.tool",
    "Sameness": "evidence",
    "Signal": "perception.protocols",
    "Track": "evidence",
    "Verdict": "geo.results",
    "VisualMemory": "memory",
    "Watch": "events",
    "Zone": "events",
    "action": "tools.actions",
    "ask": "answering.answerer",
    "ask_graph": "graphs.answering",
    "audit_tasks": "geo.auditing",
    "catalog_graph": "graphs.catalog",
    "edit_graph": "graphs.editing",
    "evaluate_edits": "geo.evaluation.runner",
    "frames_graph": "graphs.frames",
    "inspection_graph": "graphs.inspection",
    "load_image": "media.sources",
    "score_labels": "scoring.scorer",
    "serve_mcp": "tools.serving",
    "teaching_graph": "graphs.teaching",
    "verify_edit": "geo.verifier",
    "wake": "graphs.waking",
    "write_task_pack": "geo.pack.writing",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        home = import_module(f"{__name__}.{_HOMES[name]}")
        return getattr(home, name)


def __dir__() -> list[str]:
    return __all__
