"""From a developer's settings and a graph's runtime to one caller's view of the memory."""

import os
import threading
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from langgraph.runtime import get_runtime

from rover_agent.errors import RoverError
from rover_agent.media.access import Access, real_path
from rover_agent.memory import Session, VisualMemory, checked_namespace, session_of

T = TypeVar("T")
Location: TypeAlias = str | os.PathLike[str]
# A value, or a function of the graph's runtime.
Setting: TypeAlias = T | Callable[[Any], T]


def current_runtime() -> Any:
    try:
        return get_runtime()
    except (RuntimeError, KeyError):  # outside a graph
        return None


def _resolve(setting: Any, runtime: Any, what: str) -> Any:
    if not callable(setting):
        return setting
    refusal = RoverError(
        f"The caller's identity is missing, so `{what}` is unknown and nothing was read or "
        "stored. Sign in, or run the graph with the context that it expects."
    )
    try:
        value = setting(runtime)
    except (AttributeError, LookupError, TypeError) as fault:
        raise refusal from fault
    if value is None or value == "":
        raise refusal
    return value


def _many(value: Any) -> Iterable[Any]:
    return [value] if isinstance(value, str | os.PathLike) else value


def resolved_roots(roots: Any, runtime: Any) -> tuple[Path, ...]:
    return tuple(map(real_path, _many(_resolve(roots, runtime, "roots"))))


def resolved_hosts(hosts: Any, runtime: Any) -> tuple[str, ...]:
    return tuple(host.lower() for host in _many(_resolve(hosts, runtime, "hosts")))


class Binding:
    """Opens the memory on first use, so that constructing a tool does no I/O."""

    def __init__(self, memory: Location | VisualMemory) -> None:
        self._memory = memory
        self._lock = threading.Lock()

    def __deepcopy__(self, memo: object) -> "Binding":
        return self

    def session(
        self, runtime: Any, namespace: Any, shared: Any, roots: Any = (), hosts: Any = ()
    ) -> Session:
        own = None if namespace is None else _resolve(namespace, runtime, "namespace")
        others = tuple(map(checked_namespace, _many(_resolve(shared, runtime, "shared"))))
        access = Access(resolved_roots(roots, runtime), resolved_hosts(hosts, runtime))
        with self._lock:
            if not isinstance(self._memory, VisualMemory):
                self._memory = VisualMemory(self._memory)
            opened = session_of(self._memory)
        own = opened.namespace if own is None else checked_namespace(own)
        return replace(opened, namespace=own, shared=others, access=access)
