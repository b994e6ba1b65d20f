"""A tool's actions for any MCP client, over standard input and output."""

import uuid
from importlib.metadata import version
from typing import Any

from langchain_core.utils.function_calling import convert_to_openai_function
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from rover_agent.tools.tool import RoverTool


async def serve(tool: RoverTool) -> None:
    """One run of the server is one conversation, and has one working space."""
    thread = f"mcp-{uuid.uuid4().hex}"

    async def list_tools(context: Any, parameters: Any) -> types.ListToolsResult:
        schema = convert_to_openai_function(tool)["parameters"]
        listed = types.Tool(name=tool.name, description=tool.description, input_schema=schema)
        return types.ListToolsResult(tools=[listed])

    async def call_tool(context: Any, request: types.CallToolRequestParams) -> types.CallToolResult:
        if request.name != tool.name:
            refusal = types.TextContent(type="text", text=f"The only tool is {tool.name}.")
            return types.CallToolResult(content=[refusal], is_error=True)
        call = {"type": "tool_call", "id": uuid.uuid4().hex, "name": tool.name}
        result = await tool.ainvoke(
            call | {"args": request.arguments or {}}, {"configurable": {"thread_id": thread}}
        )
        return types.CallToolResult(
            content=[types.TextContent(type="text", text=str(result.text))],
            structured_content=result.artifact,
            is_error=result.status == "error",
        )

    server: Server[Any] = Server(
        "rover-agent",
        version=version("rover-agent"),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())
