"""Reading users' text files, and writing a file so that readers see all of it or none."""

import json
import logging
import os
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from charset_normalizer import from_bytes
from pydantic import TypeAdapter, ValidationError

from rover_agent.errors import RoverError
from rover_agent.memory_files import open_user_file

T = TypeVar("T")
WESTERN = "cp1252"
_UNICODE = ("utf_8", "utf_16", "utf_32")
_LISTED_FAULTS = 3
_log = logging.getLogger("rover_agent")


@dataclass(frozen=True)
class Decoded:
    text: str
    # The encoding, if it was neither given nor Unicode.
    assumed: str | None = None


def decode_text(
    data: bytes, name: str, encoding: str | None = None, *, code_page: str = WESTERN
) -> Decoded:
    """Turn a file's bytes into text: as `encoding`, or else as Unicode or as `code_page`."""
    if encoding is not None:
        try:
            return Decoded(data.decode(encoding).lstrip("\ufeff"))
        except (ValueError, LookupError, TypeError) as fault:
            raise RoverError(
                f"{name} cannot be read as {encoding} ({fault}). Give another `encoding`."
            ) from None
    # With no sample to score, the first encoding that fits every byte wins. Scoring misreads
    # short Western files, and can prefer a code page to valid UTF-8.
    found = from_bytes(
        data, steps=1, chunk_size=0, cp_isolation=[*_UNICODE, code_page], preemptive_behaviour=False
    ).best()
    if found is None:
        raise RoverError(
            f"{name} is not a text file, or its encoding is neither Unicode nor {code_page}. "
            "Save it as UTF-8."
        )
    assumed = None if found.encoding in _UNICODE else found.encoding
    return Decoded(str(found).lstrip("\ufeff"), assumed)


def read_text(path: Path, max_bytes: int | None = None) -> str:
    """A user's file, with plain newlines. An assumed encoding is logged as a warning."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise RoverError(f"{path} cannot be read (it is not a file). Check the path.")
        if max_bytes is not None and status.st_size > max_bytes:
            raise RoverError(f"{path} is too large: the limit is {max_bytes:,} bytes. Check it.")
        with open_user_file(path) as file:
            decoded = decode_text(file.read(), str(path))
    except OSError as fault:
        raise RoverError(f"{path} cannot be read ({fault.strerror}). Check the path.") from fault
    if decoded.assumed:
        _log.warning(
            "%s is not UTF-8, so it was read as %s. If letters look wrong, save it as UTF-8.",
            path,
            decoded.assumed,
        )
    return decoded.text.replace("\r\n", "\n").replace("\r", "\n")


def explain_invalid(error: ValidationError) -> str:
    faults = error.errors(include_url=False, include_context=False)[:_LISTED_FAULTS]
    return "; ".join(f"{'.'.join(map(str, f['loc']))}: {f['msg']}".lstrip(": ") for f in faults)


def parse_json(text: str, name: str) -> object:
    """Unlike pydantic's parser, this takes the escapes of file names that are not UTF-8."""
    try:
        return json.loads(text)
    except RecursionError:
        raise RoverError(f"{name} is nested too deeply to be read. Flatten it.") from None
    except ValueError as fault:
        raise RoverError(f"{name}: Invalid JSON ({fault}). Mend it.") from None


def read_json(path: Path, shape: type[T], what: str) -> T:
    try:
        return TypeAdapter(shape).validate_python(parse_json(read_text(path), str(path)))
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
