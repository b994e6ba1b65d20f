"""What every tool on the memory shares: whose view it has, threads, progress and errors."""

import asyncio
import threading
from abc import abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, InjectedToolArg, ToolException
from langgraph.prebuilt import ToolRuntime
from pydantic import ConfigDict, Field, PrivateAttr

from rover_agent.answering.quoting import on_one_line
from rover_agent.errors import RoverError
from rover_agent.evidence import Progress
from rover_agent.memory import Session, VisualMemory
from rover_agent.tools import schema
from rover_agent.tools.binding import Binding, Setting, current_runtime
from rover_agent.tools.call import Result
from rover_agent.tools.conversation import Conversation, messages_of, thread_of

Writer = Callable[[Any], None]


class MemoryTool(BaseTool):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    memory: str | Path | VisualMemory = Field(default="rover-memory", repr=False)
    """The memory's folder or URL, or an open `VisualMemory` (to choose models or a device)."""
    namespace: Setting[str] | None = None
    """Whose images these are. By default, the memory's own namespace."""
    shared: Setting[str | Sequence[str]] = ()
    """Further namespaces that are searched, and never written."""
    roots: Setting[str | Path | Sequence[str | Path]] = ()
    """The folders that may be read. With none, only remembered and attached images are."""
    hosts: Setting[str | Sequence[str]] = ()
    """The hosts from which URLs may be fetched."""

    description: str = ""
    response_format: Literal["content", "content_and_artifact"] = "content_and_artifact"

    _binding: Binding = PrivateAttr()

    def __init__(self, **settings: Any) -> None:
        settings.setdefault("handle_tool_error", True)
        settings.setdefault("handle_validation_error", schema.invalid_arguments)
        super().__init__(**settings)
        self._binding = Binding(self.memory)

    def _folders_note(self) -> str:
        if callable(self.roots) or not self.roots:
            return ""
        roots = [self.roots] if isinstance(self.roots, str | Path) else self.roots
        return f"\nFolders that can be read: {', '.join(map(str, roots))}."

    @abstractmethod
    def _perform(
        self, arguments: dict[str, Any], conversation: Conversation, progress: Progress
    ) -> Result: ...

    def _session(self, runtime: Any) -> Session:
        return self._binding.session(runtime, self.namespace, self.shared, self.roots, self.hosts)

    def _to_args_and_kwargs(
        self, tool_input: str | dict[str, Any], tool_call_id: str | None
    ) -> tuple[tuple[str, ...], dict[str, Any]]:
        # InjectedToolCallId would pass the id too, but it forbids calls with a plain dict.
        given = {"action": tool_input} if isinstance(tool_input, str) else tool_input
        _, arguments = super()._to_args_and_kwargs(given, tool_call_id)
        return (), {**arguments, "call_id": tool_call_id}

    def _run(
        self,
        config: RunnableConfig,
        runtime: Annotated[Any, InjectedToolArg] = None,
        **arguments: Any,
    ) -> Result:
        runtime = _trusted(runtime)
        return self._act(arguments, config, runtime, _writer(runtime), threading.Event())

    async def _arun(
        self,
        config: RunnableConfig,
        runtime: Annotated[Any, InjectedToolArg] = None,
        **arguments: Any,
    ) -> Result:
        runtime = _trusted(runtime)
        loop, write, cancelled = asyncio.get_running_loop(), _writer(runtime), threading.Event()

        def write_on_loop(event: Any) -> None:
            loop.call_soon_threadsafe(write, event)

        try:
            return await asyncio.to_thread(
                self._act, arguments, config, runtime, write_on_loop, cancelled
            )
        finally:
            cancelled.set()  # a thread cannot be killed, so it stops itself after this image

    def _act(
        self,
        arguments: dict[str, Any],
        config: RunnableConfig,
        runtime: Any,
        write: Writer,
        cancelled: threading.Event,
    ) -> Result:
        def progress(done: float, total: int | None, source: str) -> None:
            if cancelled.is_set():
                raise RoverError("The call was cancelled. What was remembered so far is kept.")
            write({"type": "rover_progress", "done": done, "total": total, "source": source})

        call_id = arguments.pop("call_id", None)
        try:
            conversation = Conversation(
                session=self._session(runtime),
                tool_name=self.name,
                thread=thread_of(config),
                call_id=call_id,
                messages=messages_of(getattr(runtime, "state", None)),
            )
            return self._perform(arguments, conversation, progress)
        except RoverError as error:
            # A message may hold a file's name, which must not begin a line of its own.
            raise ToolException(on_one_line(str(error))) from error


def _trusted(runtime: Any) -> Any:
    """Outside a ToolNode, a model could pass a `runtime` of its own making."""
    return runtime if isinstance(runtime, ToolRuntime) else current_runtime()


def _writer(runtime: Any) -> Writer:
    return getattr(runtime, "stream_writer", None) or (lambda event: None)
