"""Fingerprints of users' functions and objects, for the keys of cached results.

Equal code with equal settings has one fingerprint in every process. Where something cannot be
described steadily, its fingerprint changes, which costs work and never gives a stale result.
"""

import hashlib
import inspect
import logging
import os
import re
import sys
import sysconfig
import uuid
from collections.abc import Iterator, Mapping, Set
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

import numpy as np

from rover_agent.files import replace_atomically

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_LIBRARY_FOLDERS = ("site-packages", "dist-packages")
_DEEPEST = 60
# A larger array, such as a layer of a model's weights, is sampled evenly.
_ARRAY_VALUES = 100_000


def digest_of(text: str) -> str:
    """Return a hash of `text` that can be a file's name."""
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:32]


def fingerprint(value: object) -> str:
    """Hash a function's code and what it refers to, or an object's class and attributes."""
    return _Walk().digest(value, 0)


def file_stamp(path: Path) -> tuple[int, int] | None:
    """Return the file's size and time of change, without opening it, or None if it is no file."""
    with suppress(OSError, ValueError):
        if path.is_file():
            status = path.stat()
            return status.st_size, status.st_mtime_ns
    return None


class Aliases:
    """Use alone may change an object: it loads its weights, or counts its calls. Its fingerprint
    after use is noted as an alias of the one before, also in `folder` if there is one."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._known: dict[str, str] = {}

    def original(self, alias: str) -> str:
        """Return the fingerprint that `alias` stands for, which may be itself."""
        if alias not in self._known and self._folder is not None:
            with suppress(OSError, ValueError):
                return (self._folder / f"{alias}.alias").read_text("ascii")
        return self._known.get(alias, alias)

    def note(self, alias: str, original: str) -> None:
        """Record that `alias` stands for `original`."""
        if self.original(alias) == original:
            return
        self._known[alias] = original
        if self._folder is not None:
            with suppress(OSError):  # a cache that cannot be written only costs work
                replace_atomically(self._folder / f"{alias}.alias", original.encode())


class _Walk:
    def __init__(self) -> None:
        # Each value is held beside its digest, so that its id is not given to another.
        self._seen: dict[int, tuple[object, str]] = {}

    def digest(self, value: object, depth: int) -> str:
        if value is None or type(value) in (bool, int, float, complex, str):
            return repr(value)
        if isinstance(value, bytes | bytearray):
            return hashlib.sha256(value).hexdigest()
        if id(value) in self._seen:
            return self._seen[id(value)][1]
        if depth > _DEEPEST:
            return type(value).__qualname__
        self._seen[id(value)] = (value, "a cycle")
        try:
            parts = _parts(value)
        except Exception:  # noqa: BLE001 (a user's object may raise anything)
            parts = [uuid.uuid4().hex]
        digests = [self.digest(part, depth + 1) for part in parts]
        if isinstance(value, Set):
            digests.sort()
        result = digest_of(repr([type(value).__qualname__, digests]))
        self._seen[id(value)] = (value, result)
        return result


def _parts(value: Any) -> list[object]:
    """What a value's behaviour depends on."""
    if isinstance(value, list | tuple | Set):
        return [type(value), *value]
    if isinstance(value, dict):
        return [type(value), *value.items()]
    if isinstance(value, Path):
        return [str(value), file_stamp(value)]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names]
    if isinstance(value, FunctionType):
        return _function_parts(value)
    if isinstance(value, type):
        return _class_parts(value)
    if isinstance(value, ModuleType):
        return [value.__name__, _library_version(value.__name__)]
    if isinstance(value, logging.Logger) or value is os.environ:  # they lead to the whole process
        return []
    if hasattr(type(value), "__array__") and hasattr(value, "reshape"):
        values = value.reshape(-1)
        sample = values[:: len(values) // _ARRAY_VALUES + 1]
        return [tuple(value.shape), repr(sample.tolist())]
    if hasattr(type(value), "__array__") or hasattr(type(value), "__array_interface__"):
        return [type(value), np.asarray(value)]  # a table or a picture
    return [type(value), _attributes(value) or _ADDRESS.sub("", repr(value))]


def _attributes(value: object) -> dict[str, object]:
    attributes = dict(getattr(value, "__dict__", {}))
    for kind in type(value).__mro__:
        for name, member in vars(kind).items():
            if isinstance(member, MemberDescriptorType) and not name.startswith("__"):
                attributes[name] = getattr(value, name, None)
    return attributes


def _library_version(module_name: str | None) -> str | None:
    """None for the user's own code, which is described in full."""
    package = (module_name or "").partition(".")[0]
    module = sys.modules.get(package)
    file = Path(getattr(module, "__file__", None) or "")
    standard_library = sysconfig.get_path("stdlib")
    is_standard = package in sys.builtin_module_names or file.is_relative_to(standard_library)
    is_installed = any(folder in file.parts for folder in _LIBRARY_FOLDERS)
    is_library = package != "__main__" and (is_standard or is_installed)
    if package == "rover_agent" or is_library:
        own_file = getattr(sys.modules.get(module_name or ""), "__file__", None) or ""
        return f"{getattr(module, '__version__', '')} {file_stamp(Path(own_file))}"
    return None


def _function_parts(function: FunctionType) -> list[object]:
    parts: list[object] = [function.__code__, function.__defaults__, function.__kwdefaults__]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # the variable has no value yet
            parts.append(cell.cell_contents)
    version = _library_version(function.__globals__.get("__name__"))
    if version is not None:
        return [*parts, version]
    names = sorted(set(_names_in(function.__code__)))
    used = _named(function.__globals__, names)
    for held in [*parts, *used.values()]:
        if isinstance(held, ModuleType) and _library_version(held.__name__) is None:
            parts.append(_named(vars(held), names))
    return [*parts, used]


def _named(namespace: Mapping[str, object], names: list[str]) -> dict[str, object]:
    return {name: namespace[name] for name in names if name in namespace}


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _class_parts(kind: type) -> list[object]:
    version = _library_version(kind.__module__)
    if version is not None:
        return [kind.__module__, kind.__qualname__, version]
    members = {
        name: member
        for name, member in vars(kind).items()
        if inspect.isfunction(member) or not name.startswith(("__", "_abc_"))
    }
    return [kind.__qualname__, members, kind.__bases__]
