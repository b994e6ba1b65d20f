"""What the store needs of a database: transactions that threads and processes can share."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal, Protocol, TypeAlias

from sqlalchemy import Connection, Executable, Row, Table, insert

from rover_agent.errors import NoMemory, ReadOnly, RoverError
from rover_agent.store.migrations import FORMAT_VERSION
from rover_agent.store.tables import FIRST_FORMATS

AnyRow: TypeAlias = Row[*tuple[Any, ...]]
Activity: TypeAlias = Literal["idle", "reading", "writing"]


class Database(Protocol):
    """A transaction that begins inside another one, on the same thread, joins it."""

    @property
    def location(self) -> str:
        """For messages, so without a password."""

    @property
    def folder(self) -> Path | None:
        """None for a server."""

    @property
    def is_read_only(self) -> bool: ...

    @property
    def format_version(self) -> int:
        """The current format, unless this is a server that could not be migrated."""

    @property
    def activity(self) -> Activity:
        """The kind of transaction that this thread is in."""

    def reading(self) -> AbstractContextManager[Connection]:
        """One consistent view, whatever others commit meanwhile."""

    def writing(self) -> AbstractContextManager[Connection]:
        """Writers take turns, so what one has read still holds when it writes."""

    def kept(self, key: Hashable, read: Callable[[], Sequence[AnyRow]]) -> Sequence[AnyRow]:
        """What `read` gives. It may be kept under `key`, until anyone writes."""

    def size(self) -> int:
        """In bytes."""

    def check(self) -> None:
        """Raise a RoverError if the database is damaged."""

    def erase_log(self, patience: float) -> bool:
        """False if a reader still needed deleted bytes after `patience` seconds."""

    def last_id(self, table: Table) -> int:
        """The highest that was ever given out."""

    def skip_ids(self, table: Table, last: int) -> None:
        """Make the table's next id the one after `last`."""

    def close(self) -> None: ...


class TableGroup:
    """Typed methods on related tables. Each joins its caller's transaction, if there is one."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def _rows(self, query: Executable, **parameters: object) -> Sequence[AnyRow]:
        with self._database.reading() as connection:
            return connection.execute(query, parameters).all()

    def _kept_rows(self, query: Executable, **parameters: object) -> Sequence[AnyRow]:
        """For the small look-ups that every search repeats. The query must be a constant."""
        key = (query, repr(parameters))
        return self._database.kept(key, partial(self._rows, query, **parameters))

    def _column(self, query: Executable, **parameters: object) -> list[Any]:
        with self._database.reading() as connection:
            return list(connection.scalars(query, parameters).all())

    def _value(self, query: Executable, **parameters: object) -> Any:
        """The first column of the first row, or None."""
        with self._database.reading() as connection:
            return connection.scalar(query, parameters)

    def _write(self, *statements: Executable) -> None:
        with self._database.writing() as connection:
            for statement in statements:
                connection.execute(statement)

    def _insert(self, table: Table, **values: object) -> int:
        """Add one row to a table with an id, and return that id."""
        with self._database.writing() as connection:
            return int(connection.execute(_insert_with_id(table), values).scalar_one())

    def _insert_all(self, table: Table, rows: Sequence[Mapping[str, object]]) -> None:
        if rows:
            with self._database.writing() as connection:
                connection.execute(_insert(table), rows)


# A statement that is kept need not be built, nor looked up among the compiled ones, again.
_insert = cache(insert)


@cache
def _insert_with_id(table: Table) -> Executable:
    return insert(table).returning(table.c.id)


def has_table(database: Database, table: Table) -> bool:
    return database.format_version >= FIRST_FORMATS.get(table, 1)


def require_table(database: Database, table: Table) -> None:
    """Raise a RoverError if a server lacks the table, because it has not been migrated."""
    if not has_table(database, table):
        raise RoverError(
            f"The memory in {database.location} has the older format {database.format_version}, "
            f"which keeps no {table.name}. Open it once as the owner of its tables."
        )


def refuse_newer(version: int, location: str) -> None:
    if version > FORMAT_VERSION:
        raise RoverError(
            f"The memory in {location} has the newer format {version}; this release reads "
            f"up to {FORMAT_VERSION}. Upgrade rover-agent. The memory was not changed."
        )


def no_memory(location: str) -> NoMemory:
    return NoMemory(
        f"There is no memory in {location}. Give its folder with --memory, "
        "or start one with `rover-agent remember FOLDER`."
    )


def read_only(location: str) -> RoverError:
    return ReadOnly(
        f"The memory in {location} is read-only, so nothing was changed. Open it writable, "
        "or work on a copy made with `rover-agent copy`."
    )


def closed() -> RoverError:
    return RoverError("This memory is closed. Open it again with VisualMemory(...).")
