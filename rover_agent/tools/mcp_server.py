"""A tool's actions for any MCP client, over standard input and output."""

import asyncio
import uuid
from collections.abc import Callable, Mapping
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
from rover_agent.tools.pictures import Pictures, best_evidence
from rover_agent.tools.tool import RoverTool
from rover_agent.tools.wording import quoted

Context = ServerRequestContext[Any, Any]
ProgressEvent = Mapping[str, Any]


class _Handlers:
    """One run of the server is one conversation, and has one working space."""

    def __init__(self, tool: RoverTool) -> None:
        self._tool = tool
        self._config = RunnableConfig(configurable={"thread_id": f"mcp-{uuid.uuid4().hex}"})

    async def list_tools(
        self, context: Context, parameters: types.PaginatedRequestParams | None
    ) -> types.ListToolsResult:
        tool = self._tool
        hints = types.ToolAnnotations(
            title="Visual memory",
            read_only_hint=False,
            destructive_hint=tool.allow_forget,
            idempotent_hint=False,
            open_world_hint=bool(tool.hosts),
        )
        schema = convert_to_openai_function(tool)["parameters"]
        listed = types.Tool(
            name=tool.name, description=tool.description, input_schema=schema, annotations=hints
        )
        return types.ListToolsResult(tools=[listed])

    async def call_tool(
        self, context: Context, request: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if request.name != self._tool.name:
            return _result(f"The only tool is {self._tool.name}.", {}, is_error=True)
        events: asyncio.Queue[ProgressEvent | None] = asyncio.Queue()
        reporting = asyncio.create_task(_report_progress(events, context))
        try:
            message = await self._invoke(request.arguments or {}, events.put_nowait)
            events.put_nowait(None)
            await reporting  # a notification may not follow the result
        finally:
            reporting.cancel()
        artifact = message.artifact or {}
        result = _result(str(message.text), artifact, is_error=message.status == "error")
        result.content += await asyncio.to_thread(self._marked_up, artifact)
        return result

    async def _invoke(
        self, arguments: Mapping[str, Any], write: Callable[[ProgressEvent], None]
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
            "name": self._tool.name,
            "args": {**arguments, "runtime": runtime},
        }
        message: ToolMessage = await self._tool.ainvoke(call, self._config)
        return message

    def _marked_up(self, artifact: Mapping[str, Any]) -> list[types.ImageContent]:
        if evidence := best_evidence([artifact]):
            with suppress(RoverError):  # forgotten meanwhile; the text still stands
                if sheet := Pictures().sheet(self._tool._session(None), evidence):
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


async def serve(tool: RoverTool) -> None:
    handlers = _Handlers(tool)
    server: Server[Any] = Server(
        "rover-agent",
        version=version("rover-agent"),
        on_list_tools=handlers.list_tools,
        on_call_tool=handlers.call_tool,
    )
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())
