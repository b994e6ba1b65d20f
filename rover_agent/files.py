"""Reading users' text files, and writing a file so that readers see all of it or none."""

import codecs
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from rover_agent.errors import RoverError
from rover_agent.memory_files import open_user_file

T = TypeVar("T")
_LISTED_FAULTS = 3


def read_text(path: Path) -> str:
    """UTF-8, or UTF-16 with its byte-order mark, as PowerShell writes it."""
    try:
        with open_user_file(path) as file:
            is_wide = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        return path.read_text("utf-16" if is_wide else "utf-8-sig")
    except OSError as fault:
        raise RoverError(f"{path} cannot be read ({fault.strerror}). Check the path.") from fault
    except UnicodeError as fault:
        raise RoverError(f"{path} is not UTF-8 text. Save it with that encoding.") from fault


def explain_invalid(error: ValidationError) -> str:
    faults = error.errors()[:_LISTED_FAULTS]
    return "; ".join(f"{'.'.join(map(str, f['loc']))}: {f['msg']}".lstrip(": ") for f in faults)


def read_json(path: Path, shape: type[T], what: str) -> T:
    try:
        return TypeAdapter(shape).validate_json(read_text(path))
    except ValidationError as fault:
        raise RoverError(f"{path} cannot be read as {what}. {explain_invalid(fault)}.") from None


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """A unique name beside `path`, removed afterwards unless it has been renamed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.{uuid.uuid4().hex}.draft")
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def replace_atomically(path: Path, content: bytes) -> None:
    with draft_of(path) as draft:
        draft.write_bytes(content)
        os.replace(draft, path)
