"""The tools' actions for any MCP client, over standard input and output."""

import asyncio
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from importlib.metadata import version
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.utils.function_calling import convert_to_openai_function
from langgraph.prebuilt import ToolRuntime
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from rover_agent.errors import RoverError
from rover_agent.tools.base import MemoryTool
from rover_agent.tools.pictures import Pictures, best_evidence
from rover_agent.tools.wording import enumerated, quoted

Context = ServerRequestContext[Any, Any]
ProgressEvent = Mapping[str, Any]


class _Handlers:
    """One run of the server is one conversation, and has one working space."""

    def __init__(self, tools: Sequence[MemoryTool]) -> None:
        self._tools = {tool.name: tool for tool in tools}
        if len(self._tools) < len(tools):
            raise RoverError("Two of the tools have one name. Give each its own `name`.")
        self._config = RunnableConfig(configurable={"thread_id": f"mcp-{uuid.uuid4().hex}"})

    async def list_tools(
        self, context: Context, parameters: types.PaginatedRequestParams | None
    ) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_listed(tool) for tool in self._tools.values()])

    async def call_tool(
        self, context: Context, request: types.CallToolRequestParams
    ) -> types.CallToolResult:
        tool = self._tools.get(request.name)
        if tool is None:
            return _result(self._tools_in_words(), {}, is_error=True)
        events: asyncio.Queue[ProgressEvent | None] = asyncio.Queue()
        reporting = asyncio.create_task(_report_progress(events, context))
        try:
            message = await self._invoke(tool, request.arguments or {}, events.put_nowait)
            events.put_nowait(None)
            await reporting  # a notification may not follow the result
        finally:
            reporting.cancel()
        artifact = message.artifact or {}
        result = _result(str(message.text), artifact, is_error=message.status == "error")
        result.content += await asyncio.to_thread(_marked_up, tool, artifact)
        return result

    def _tools_in_words(self) -> str:
        subject = "The only tool is" if len(self._tools) == 1 else "The tools are"
        return f"{subject} {enumerated(list(self._tools))}."

    async def _invoke(
        self, tool: MemoryTool, arguments: Mapping[str, Any], write: Callable[[ProgressEvent], None]
    ) -> ToolMessage:
        call_id = uuid.uuid4().hex
        runtime: ToolRuntime[None, dict[str, Any]] = ToolRuntime(
            state={},
            context=None,
            config=self._config,
            stream_writer=write,
            tool_call_id=call_id,
            store=None,
        )
        call = {
            "type": "tool_call",
            "id": call_id,
            "name": tool.name,
            "args": {**arguments, "runtime": runtime},
        }
        message: ToolMessage = await tool.ainvoke(call, self._config)
        return message


def _listed(tool: MemoryTool) -> types.Tool:
    """MCP annotates a whole tool, so the hints are those of its least harmless action."""
    hints = types.ToolAnnotations(
        title=tool.definition.title,
        read_only_hint=all(action.read_only for action in tool.offered_actions),
        destructive_hint=any(action.destructive for action in tool.offered_actions),
        idempotent_hint=False,
        open_world_hint=bool(tool.hosts),
    )
    schema = convert_to_openai_function(tool)["parameters"]
    return types.Tool(
        name=tool.name, description=tool.description, input_schema=schema, annotations=hints
    )


def _marked_up(tool: MemoryTool, artifact: Mapping[str, Any]) -> list[types.ImageContent]:
    evidence = best_evidence([artifact], tool.grounding_actions)
    if not evidence:
        return []
    with suppress(RoverError):  # forgotten meanwhile; the text still stands
        sheet = Pictures().sheet(tool.session_for(None), evidence)
        if sheet is not None:
            return [types.ImageContent(data=sheet["base64"], mime_type=sheet["mime_type"])]
    return []


def _result(text: str, artifact: Mapping[str, Any], *, is_error: bool) -> types.CallToolResult:
    # Some clients show the model only the structured content, so that holds the text too.
    structured = {"message": text, "status": "error" if is_error else "success", **artifact}
    return types.CallToolResult(
        content=[types.TextContent(text=text)], structured_content=structured, is_error=is_error
    )


async def _report_progress(events: asyncio.Queue[ProgressEvent | None], context: Context) -> None:
    reached = -1.0
    while (event := await events.get()) is not None:
        if event["done"] > reached:  # the protocol wants each notification to be ahead of the last
            reached = event["done"]
            await context.session.report_progress(reached, event["total"], quoted(event["source"]))


async def serve(*tools: MemoryTool) -> None:
    """Answer one MCP client with these tools, until it disconnects."""
    handlers = _Handlers(tools)
    server: Server[Any] = Server(
        "rover-agent",
        version=version("rover-agent"),
        on_list_tools=handlers.list_tools,
        on_call_tool=handlers.call_tool,
    )
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())
