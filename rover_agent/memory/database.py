"""What the memory needs of a database: transactions that threads and processes can share.

Statements are written in SQLite's dialect, within what postgres/dialect.py can translate.
"""

import os
import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Protocol

from rover_agent.errors import RoverError, missing_extra
from rover_agent.media.access import real_path
from rover_agent.memory.schema import FORMAT_VERSION

# A row gives its values by position and by name.
Row = Any


class Cursor(Protocol):
    def fetchone(self) -> Row: ...

    def fetchall(self) -> list[Row]: ...

    def __iter__(self) -> Iterator[Row]: ...


class Sql(Protocol):
    def execute(self, query: str, values: Any = ..., /) -> Cursor: ...

    def executemany(self, query: str, rows: Iterable[Any], /) -> object: ...


class Database(Protocol):
    """A transaction that begins inside another one joins it."""

    @property
    def location(self) -> str:
        """For messages, so without a password."""

    @property
    def folder(self) -> Path | None: ...

    @property
    def is_read_only(self) -> bool: ...

    def reading(self) -> AbstractContextManager[Sql]:
        """One consistent view, whatever others commit meanwhile."""

    def writing(self) -> AbstractContextManager[Sql]:
        """Writers take turns."""

    def size(self) -> int: ...

    def check(self) -> None: ...

    def erase_log(self, patience: float) -> bool:
        """False if a reader still needed deleted bytes after `patience` seconds."""

    def streamed(self, query: str) -> Generator[Row, None, None]:
        """Rows that may not fit in memory. It runs inside the caller's transaction."""

    def last_id(self, table: str) -> int:
        """The highest that was ever given out."""

    def skip_ids(self, table: str, last: int) -> None: ...

    def close(self) -> None: ...


def is_server(location: object) -> bool:
    return isinstance(location, str) and bool(
        re.match(r"\s*postgres(ql)?(\+\w+)?://", location, re.I)
    )


def refuse_newer(version: int, location: str) -> None:
    if version > FORMAT_VERSION:
        raise RoverError(
            f"The memory in {location} has the newer format {version}; this release reads "
            f"up to {FORMAT_VERSION}. Upgrade rover-agent. The memory was not changed."
        )


def open_database(location: str | os.PathLike[str], *, create: bool = True) -> Database:
    if not isinstance(location, str | os.PathLike) or not os.fspath(location).strip():
        raise RoverError(
            f"A memory's location is a folder or a postgresql:// URL; got {location!r}."
        )
    if is_server(location):
        with missing_extra("postgres"):
            from rover_agent.memory.postgres.database import PostgresDatabase
        return PostgresDatabase(str(location), create)
    # A Path has already turned a URL's two slashes into one.
    if re.search(r"://|^postgres(ql)?:", os.fspath(location)):
        raise RoverError("A memory's location is a folder, or a postgresql:// URL given as text.")
    from rover_agent.memory.sqlite import FILE_NAME, SqliteDatabase

    if not create and not (real_path(location) / FILE_NAME).is_file():
        raise no_memory(os.fspath(location))
    return SqliteDatabase(real_path(location))


class NoMemory(RoverError):
    pass


def no_memory(location: str) -> NoMemory:
    return NoMemory(
        f"There is no memory in {location}. Give its folder with --memory, "
        "or start one with `rover-agent remember FOLDER`."
    )


def read_only(location: str) -> RoverError:
    return RoverError(
        f"The memory in {location} is read-only, so nothing was changed. Make it writable, "
        "or work on a copy made with `rover-agent copy`."
    )
