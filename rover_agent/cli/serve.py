"""`rover-agent mcp`."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rover_agent.cli import options, output
from rover_agent.errors import RoverError, missing_extra

if TYPE_CHECKING:
    from rover_agent.tools.base import MemoryTool


def mcp(
    root: Annotated[list[str] | None, typer.Option(help="A folder that may be read.")] = None,
    host: Annotated[list[str] | None, typer.Option(help="A host that URLs may name.")] = None,
    allow_forget: Annotated[
        bool, typer.Option("--allow-forget", help="Offer erasing, and a catalog's load and undo.")
    ] = False,
    catalog: Annotated[
        str | None, typer.Option(metavar="NAME", help="Serve the catalog of this name too.")
    ] = None,
    part: Annotated[
        str | None, typer.Option(metavar="NAME", help="Serve the inspection of this part too.")
    ] = None,
    geo: Annotated[bool, typer.Option("--geo", help="Serve the geoscience verifier too.")] = False,
    judge: options.JudgeName = None,
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    segmenter: options.Segmenter = None,
) -> None:
    """Serve the memory to an MCP client, over standard input and output."""
    if judge is not None and not geo:
        raise RoverError("--judge is for the geoscience verifier. Give --geo too.")
    with missing_extra("mcp"):  # before a memory is made
        import_module("mcp")
    for folder in root or ():
        if not Path(folder).expanduser().exists():
            output.note(f"The root {folder} does not exist.", "yellow")
    # The package imports each tool on first use, so only those that are served are loaded.
    import rover_agent

    with rover_agent.VisualMemory(memory, namespace, segmenter=segmenter) as opened:
        common: dict[str, Any] = {"memory": opened, "roots": root or (), "hosts": host or ()}
        tools: list[MemoryTool] = [rover_agent.RoverTool(allow_forget=allow_forget, **common)]
        if catalog is not None:
            actions = rover_agent.CatalogTool.definition.actions
            offered = [action for action in actions if allow_forget or not action.destructive]
            tools.append(rover_agent.CatalogTool(catalog=catalog, actions=offered, **common))
        if part is not None:
            tools.append(rover_agent.InspectionTool(part=part, allow_forget=allow_forget, **common))
        if geo:
            tools.append(rover_agent.GeoTool(judge=options.chat_or_local_model(judge), **common))
        rover_agent.serve_mcp(*tools)
