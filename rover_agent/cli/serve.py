"""`rover-agent mcp`."""

from typing import Annotated

import typer

from rover_agent.cli import options
from rover_agent.errors import missing_extra


def mcp(
    root: Annotated[list[str] | None, typer.Option(help="A folder that may be read.")] = None,
    host: Annotated[list[str] | None, typer.Option(help="A host that URLs may name.")] = None,
    allow_forget: Annotated[bool, typer.Option("--allow-forget", help="Offer erasing.")] = False,
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
) -> None:
    """Serve the memory to an MCP client, over standard input and output."""
    import asyncio

    with missing_extra("mcp"):
        from rover_agent.tools.mcp_server import serve
    from rover_agent import RoverTool, VisualMemory

    with VisualMemory(memory, namespace) as opened:
        tool = RoverTool(
            memory=opened, roots=root or (), hosts=host or (), allow_forget=allow_forget
        )
        asyncio.run(serve(tool))
