"""What jobs have computed from collections, kept within a budget of bytes."""

import sys
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import TypeVar, cast

import numpy as np

T = TypeVar("T")

_BUDGET_BYTES = 1_000_000_000
# One call uses a few entries in turn, and they must not evict each other however large they are.
_ALWAYS_KEPT = 8
_ENTRY_BYTES = 10_000


@dataclass(frozen=True)
class _Entry:
    revision: str
    value: object
    size: int


class DerivedCache:
    """The entries that were used longest ago go first."""

    def __init__(self) -> None:
        self._entries: OrderedDict[tuple[str, Hashable], _Entry] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, namespace: str, key: Hashable, revision: str, compute: Callable[[], T]) -> T:
        with self._lock:
            entry = self._entries.get((namespace, key))
            if entry is not None and entry.revision == revision:
                self._entries.move_to_end((namespace, key))
                return cast(T, entry.value)
        value = compute()
        self._keep((namespace, key), _Entry(revision, value, _ENTRY_BYTES + _size_of(value)))
        return value

    def _keep(self, key: tuple[str, Hashable], entry: _Entry) -> None:
        with self._lock:
            self._entries[key] = entry
            self._entries.move_to_end(key)
            total = sum(kept.size for kept in self._entries.values())
            while total > _BUDGET_BYTES and len(self._entries) > _ALWAYS_KEPT:
                _, oldest = self._entries.popitem(last=False)
                total -= oldest.size

    def drop(self, namespace: str) -> None:
        with self._lock:
            for key in [key for key in self._entries if key[0] == namespace]:
                del self._entries[key]


def _size_of(value: object) -> int:
    """The bytes in a tree of arrays, containers and plain objects, roughly."""
    if isinstance(value, np.ndarray):
        return value.nbytes
    if isinstance(value, dict):
        return sum(map(_size_of, value.values()))
    if isinstance(value, list | tuple):
        return sum(map(_size_of, value))
    return sys.getsizeof(value) + _size_of(getattr(value, "__dict__", ()))
