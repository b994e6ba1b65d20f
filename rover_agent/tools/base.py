"""What every tool on the memory shares: whose view it has, threads, progress and errors."""

import asyncio
import threading
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, InjectedToolArg, ToolException
from langgraph.prebuilt import ToolRuntime
from pydantic import ConfigDict, Field, PrivateAttr, SkipValidation

from rover_agent.errors import RoverError
from rover_agent.evidence import Progress
from rover_agent.memory import Session, VisualMemory
from rover_agent.quoting import on_one_line
from rover_agent.tools import schema
from rover_agent.tools.action_set import ActionSet, chosen_actions
from rover_agent.tools.actions import Action
from rover_agent.tools.binding import Binding, GraphRuntime, Setting, current_runtime
from rover_agent.tools.call import Result, ToolCall
from rover_agent.tools.conversation import Conversation, messages_of, thread_of

ProgressWriter = Callable[[dict[str, Any]], None]


@dataclass(frozen=True)
class ToolDefinition:
    """What sets one kind of tool apart from the others."""

    # For people, in an MCP client.
    title: str
    # The description's first sentence, which the actions follow.
    summary: str
    actions: tuple[Action, ...]
    # The description's last words.
    closing: str = ""
    # The action that a call need not name.
    implied: Action | None = None


class MemoryTool(BaseTool):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    definition: ClassVar[ToolDefinition]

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
    actions: SkipValidation[Sequence[str | Action] | None] = None
    """The actions to offer: names, "*" for the default ones, and functions made with `action`."""

    description: str = ""
    response_format: Literal["content", "content_and_artifact"] = "content_and_artifact"

    _binding: Binding = PrivateAttr()
    _action_set: ActionSet = PrivateAttr()

    def __init__(self, **settings: Any) -> None:
        settings.setdefault("handle_tool_error", True)
        settings.setdefault("handle_validation_error", schema.invalid_arguments)
        super().__init__(**settings)
        self._binding = self._new_binding()
        chosen = chosen_actions(self.actions, self.definition.actions, self._allows_destructive())
        self._action_set = ActionSet(chosen, self.definition.implied)
        self.args_schema = self._action_set.schema
        self.description = self.description or self._default_description()

    @property
    def offered_actions(self) -> list[Action]:
        """The actions that the model may take."""
        return list(self._action_set.actions.values())

    @property
    def grounding_actions(self) -> frozenset[str]:
        """The names of the actions whose results join the working space."""
        # A thread may hold results of an action that this tool does not offer.
        known = [*self.definition.actions, *self.offered_actions]
        return frozenset(action.name for action in known if action.grounds)

    def session_for(self, runtime: GraphRuntime) -> Session:
        """Return the memory as the caller of `runtime` may use it, for graphs and middleware."""
        return self._binding.session(runtime, self.namespace, self.shared, self.roots, self.hosts)

    def _new_binding(self) -> Binding:
        return Binding(self.memory)

    def _allows_destructive(self) -> bool:
        return True

    @abstractmethod
    def _call(self, conversation: Conversation, progress: Progress) -> ToolCall:
        """What this tool's actions are given."""

    def _default_description(self) -> str:
        lines = [self._action_set.description(self.definition.summary)]
        if self.definition.closing:
            lines.append(self.definition.closing)
        if self.roots and not callable(self.roots):
            roots = [self.roots] if isinstance(self.roots, str | Path) else self.roots
            lines.append(f"Folders that can be read: {', '.join(map(str, roots))}.")
        return "\n".join(lines)

    def _to_args_and_kwargs(
        self, tool_input: str | dict[str, Any], tool_call_id: str | None
    ) -> tuple[tuple[str, ...], dict[str, Any]]:
        # InjectedToolCallId would pass the id too, but it forbids calls with a plain dict.
        given = {"action": tool_input} if isinstance(tool_input, str) else tool_input
        given = self._action_set.without_implied_name(given)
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
        loop = asyncio.get_running_loop()
        write = _writer(runtime)
        cancelled = threading.Event()

        def write_on_loop(event: dict[str, Any]) -> None:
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
        runtime: GraphRuntime,
        write: ProgressWriter,
        cancelled: threading.Event,
    ) -> Result:
        def progress(done: float, total: int | None, source: str) -> None:
            if cancelled.is_set():
                raise RoverError("The call was cancelled. What was remembered so far is kept.")
            write({"type": "rover_progress", "done": done, "total": total, "source": source})

        call_id = arguments.pop("call_id", None)
        try:
            conversation = Conversation(
                session=self.session_for(runtime),
                tool_name=self.name,
                thread=thread_of(config),
                call_id=call_id,
                messages=messages_of(getattr(runtime, "state", None)),
                grounding_actions=self.grounding_actions,
            )
            call = self._call(conversation, progress)
            return self._action_set.run(call, arguments, self._allows_destructive())
        except RoverError as error:
            # A message may hold a file's name, which must not begin a line of its own.
            raise ToolException(on_one_line(str(error))) from error


def _trusted(runtime: object) -> GraphRuntime:
    """Outside a ToolNode, a model could pass a `runtime` of its own making."""
    return runtime if isinstance(runtime, ToolRuntime) else current_runtime()


def _writer(runtime: GraphRuntime) -> ProgressWriter:
    return getattr(runtime, "stream_writer", None) or (lambda event: None)
