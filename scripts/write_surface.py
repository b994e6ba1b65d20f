"""Print the public surface of the installed rover_agent as JSON.

At each release, save it as tests/fixtures/surface/COMMIT.json. The tests check that all of it is
still there.
"""

import inspect
import json
from collections.abc import Callable
from importlib import import_module
from typing import Any

import typer.main
from langchain_core.utils.function_calling import convert_to_openai_function
from pydantic import BaseModel

import rover_agent
from rover_agent.cli.app import app

# What the public functions return, where that is not exported itself.
_RESULTS = {
    "catalog.results": (
        *("Audit", "Comparison", "Likeness", "LoadReport", "Matches"),
        *("Product", "ProductHit", "ProductHits", "Unlisted"),
    ),
    "evidence": (
        *("Changes", "Comparison", "Failure", "InventoryEntry", "Move"),
        *("Related", "RememberReport", "SyncReport", "WorkingEntry"),
    ),
    "geo.results": ("ItemResult", "Location"),
    "inspection.results": ("Defect", "Enrolment", "History", "Recurrence"),
    "memory.explaining": ("Explanation", "NearMiss"),
    "memory.listing": ("ListedSource", "Listing"),
    "memory.pictures": ("Picture",),
    "scoring.results": ("ClassScore", "Mistake"),
    "search.reasons": ("PartOutcome", "Reasons"),
    "video.stream": ("Stream",),
}
# Other modules use these members, and no page lists them.
_INTERNAL = {
    "Location": ("mask_png",),
    "Mistake": ("picture",),
    "Stream": ("__init__",),
    "InspectionTool": ("inspector_in",),
    "MemoryTool": ("grounding_actions", "offered_actions", "session_for"),
}
_TOOLS = {
    "RoverTool": {"allow_forget": True},
    "CatalogTool": {},
    "InspectionTool": {},
    "GeoTool": {},
}


def _parameters(function: Callable[..., object]) -> dict[str, str]:
    """Each with its place, if it has one, and its default."""
    described = {}
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        how = "keyword" if parameter.kind is parameter.KEYWORD_ONLY else f"place {place}"
        is_required = parameter.default is parameter.empty
        if parameter.kind is not parameter.VAR_KEYWORD:
            described[parameter.name] = f"{how}, {'required' if is_required else parameter.default}"
    return described


def _is_ours(kind: type) -> bool:
    return kind.__module__.startswith("rover_agent")


def _members(kind: type) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for base in filter(_is_ours, reversed(kind.__mro__)):
        if issubclass(base, BaseModel):
            own = base.model_fields.keys() & vars(base).get("__annotations__", {})
            members |= dict.fromkeys(sorted(own), "field")
        for name, member in vars(base).items():
            if name.startswith(("_", "model_")) and name != "__init__":
                continue
            if isinstance(member, property):
                members[name] = "field"
            elif inspect.isfunction(member):
                members[name] = _parameters(member)
        for name in _INTERNAL.get(base.__name__, ()):
            del members[name]
    return members


def _command(command: Any) -> dict[str, Any]:
    if subcommands := getattr(command, "commands", None):
        return {name: _command(subcommand) for name, subcommand in subcommands.items()}
    flags = {}
    for place, parameter in enumerate(p for p in command.params if p.param_type_name == "argument"):
        flags[f"argument {place}"] = "required" if parameter.required else "optional"
    for parameter in (p for p in command.params if p.param_type_name == "option"):
        flags |= dict.fromkeys([*parameter.opts, *parameter.secondary_opts], str(parameter.default))
    return flags


def _tool(name: str) -> dict[str, Any]:
    schema = convert_to_openai_function(getattr(rover_agent, name)(**_TOOLS[name]))
    arguments = schema["parameters"]["properties"]
    return {
        "name": schema["name"],
        "actions": dict.fromkeys(arguments.get("action", {}).get("enum", []), "offered"),
        "arguments": {name: f"{a['type']}, {a.get('default')}" for name, a in arguments.items()},
    }


def surface() -> dict[str, Any]:
    exported = {name: getattr(rover_agent, name) for name in rover_agent.__all__}
    for module, names in _RESULTS.items():
        home = import_module(f"rover_agent.{module}")
        for name in names:
            is_taken = name in exported
            exported[f"{module}.{name}" if is_taken else name] = getattr(home, name)
    return {
        "python": {
            name: _members(value) if inspect.isclass(value) else _parameters(value)
            for name, value in exported.items()
        },
        "commands": _command(typer.main.get_command(app)),
        "tools": {name: _tool(name) for name in _TOOLS},
    }


if __name__ == "__main__":
    print(json.dumps(surface(), indent=1))
