"""The way in to the MCP server, which can be imported without the `mcp` extra."""

import asyncio

from rover_agent.errors import RoverError, missing_extra
from rover_agent.tools.base import MemoryTool


def serve_mcp(*tools: MemoryTool) -> None:
    """Serve rover_agent's tools over standard input and output, until the client disconnects."""
    if not tools or not all(isinstance(tool, MemoryTool) for tool in tools):
        raise RoverError("Give `serve_mcp` one or more tools, such as `serve_mcp(RoverTool())`.")
    with missing_extra("mcp"):
        from rover_agent.tools.mcp_server import serve
    asyncio.run(serve(*tools))
