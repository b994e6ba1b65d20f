"""From a developer's settings and a graph's runtime to one caller's view of the memory."""

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

from langgraph.prebuilt import ToolRuntime
from langgraph.runtime import Runtime, get_runtime

from rover_agent.errors import RoverError
from rover_agent.media.access import Access, real_path
from rover_agent.memory import Session, VisualMemory, checked_namespace, session_of
from rover_agent.perception.protocols import Segmenter

Value = TypeVar("Value")
Location: TypeAlias = str | os.PathLike[str]
# A value, or a function of the graph's runtime.
Setting: TypeAlias = Value | Callable[[Any], Value]
# A node's or a tool's runtime, or None outside a graph.
GraphRuntime: TypeAlias = Runtime[Any] | ToolRuntime[Any, Any] | None
Names: TypeAlias = Setting[str | Sequence[str]]
Folders: TypeAlias = Setting[Location | Sequence[Location]]


def current_runtime() -> GraphRuntime:
    """The runtime of the graph that is running, if one is."""
    try:
        return get_runtime()
    except (RuntimeError, KeyError):  # outside a graph
        return None


def _resolve(setting: Setting[Value], runtime: GraphRuntime, what: str) -> Value:
    if not callable(setting):
        return setting
    refusal = RoverError(
        f"The caller's identity is missing, so `{what}` is unknown and nothing was read or "
        "stored. Sign in, or run the graph with the context that it expects."
    )
    try:
        value: Value = setting(runtime)
    except (AttributeError, LookupError, TypeError) as fault:
        raise refusal from fault
    if value is None or value == "":
        raise refusal
    return value


def resolved_roots(roots: Folders, runtime: GraphRuntime) -> tuple[Path, ...]:
    """The real paths of the folders that this caller may read."""
    folders = cast(Location | Sequence[Location], _resolve(roots, runtime, "roots"))
    if isinstance(folders, str | os.PathLike):
        return (real_path(folders),)
    return tuple(real_path(folder) for folder in folders)


def resolved_hosts(hosts: Names, runtime: GraphRuntime) -> tuple[str, ...]:
    """The hosts that this caller may fetch from, in lower case."""
    return tuple(host.lower() for host in _resolved_names(hosts, runtime, "hosts"))


def _resolved_names(setting: Names, runtime: GraphRuntime, what: str) -> Iterable[str]:
    names = _resolve(setting, runtime, what)
    return [names] if isinstance(names, str) else names


class Binding:
    """Opens the memory on first use, so that constructing a tool does no I/O."""

    def __init__(
        self, memory: Location | VisualMemory, segmenter: Location | Segmenter | None = None
    ) -> None:
        if segmenter is not None and isinstance(memory, VisualMemory):
            raise RoverError(
                "An open memory has its own segmenter. Give `segmenter` to the VisualMemory, or "
                "give the tool the memory's folder."
            )
        self._memory = memory
        self._segmenter = segmenter
        self._lock = threading.Lock()

    def __deepcopy__(self, memo: object) -> "Binding":
        return self

    def session(
        self,
        runtime: GraphRuntime,
        namespace: Setting[str] | None,
        shared: Names,
        roots: Folders = (),
        hosts: Names = (),
    ) -> Session:
        """The memory as this runtime's caller may use it. A missing identity is refused."""
        own = None if namespace is None else _resolve(namespace, runtime, "namespace")
        others = tuple(map(checked_namespace, _resolved_names(shared, runtime, "shared")))
        access = Access(resolved_roots(roots, runtime), resolved_hosts(hosts, runtime))
        with self._lock:
            if not isinstance(self._memory, VisualMemory):
                self._memory = VisualMemory(self._memory, segmenter=self._segmenter)
            opened = session_of(self._memory)
        own = opened.namespace if own is None else checked_namespace(own)
        return replace(opened, namespace=own, shared=others, access=access)
