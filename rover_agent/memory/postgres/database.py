"""The connection: opening, migrating, and coming back after the server has been away.

Behind a pooler each transaction may run in another session, which other clients use too.
So nothing may outlive a transaction: no setting, prepared statement, cursor or lock.
"""

import threading
import time
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

import psycopg
from psycopg.conninfo import make_conninfo
from psycopg.errors import InsufficientPrivilege, UndefinedFile

from rover_agent.errors import Disconnected, RoverError
from rover_agent.memory.database import Row, Sql, no_memory, read_only, refuse_newer
from rover_agent.memory.postgres import dialect
from rover_agent.memory.postgres.url import parse_url
from rover_agent.memory.schema import APPLICATION_ID, FORMAT_VERSION, MIGRATIONS

_RECONNECT_SECONDS = 60
_CONNECTION_DEFAULTS = {"connect_timeout": "10", "keepalives_idle": "30"}
# pgvector may be in any schema. Unless pg_temp is named, others' temporary tables come first.
_SEARCH_PATH = """
SELECT set_config('search_path', concat_ws(', ', 'rover', (
    SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = 'vector'
), 'pg_temp'), true)
"""
_SETTINGS = f"""
SET LOCAL synchronous_commit = on; SET LOCAL jit = off;
SET LOCAL plan_cache_mode = force_custom_plan; SET LOCAL lock_timeout = '10min';
{_SEARCH_PATH}
"""
# A standby server, or a role that may only select.
_IS_READ_ONLY = """
SELECT current_setting('transaction_read_only') = 'on'
    OR NOT has_table_privilege('rover.sources', 'INSERT')
"""
_OWN_TABLES = """
CREATE TABLE rover.format (version BIGINT NOT NULL);
INSERT INTO rover.format VALUES (0)
"""
# What pgvector searches: each vector with its two terms of the score, as in the FAISS index.
_SEARCHED = """
CREATE TABLE searched (
    object_id BIGINT NOT NULL REFERENCES objects ON DELETE CASCADE,
    space_id BIGINT NOT NULL REFERENCES spaces ON DELETE CASCADE,
    namespace TEXT COLLATE "C" NOT NULL,
    terms halfvec NOT NULL,
    PRIMARY KEY (object_id, space_id)
);
ALTER TABLE searched ALTER COLUMN terms SET STORAGE MAIN;
CREATE INDEX searched_by_namespace ON searched (namespace, space_id)
"""


def _row_maker(cursor: Any) -> Any:
    places = {column.name: at for at, column in reversed(list(enumerate(cursor.description or ())))}
    return lambda values: _Row(values, places)


class _Row(Sequence[Any]):
    def __init__(self, values: Sequence[Any], places: dict[str, int]) -> None:
        self._values, self._places = values, places

    def __getitem__(self, key: Any) -> Any:
        return self._values[self._places[key] if isinstance(key, str) else key]

    def __len__(self) -> int:
        return len(self._values)


class _Translating:
    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._connection = connection

    def execute(self, query: str, values: Sequence[Any] | Mapping[str, Any] = (), /) -> Any:
        text, slots = dialect.statement(query)
        return self._connection.execute(
            text.encode(), dialect.arguments(slots, values), binary=True
        )

    def executemany(self, query: str, rows: Iterable[Sequence[Any]], /) -> None:
        text, slots = dialect.statement(query)
        self._connection.cursor().executemany(
            text.encode(), [dialect.arguments(slots, r) for r in rows]
        )


class PostgresDatabase:
    """One memory lives in the schema `rover` of one database."""

    folder = None

    def __init__(self, url: str, create: bool = True) -> None:
        self._url = parse_url(url)
        self.location = self._url.location
        self._lock, self._closed = threading.RLock(), False
        self._is_open = self._is_writing = False
        self.is_read_only = False
        with self._explaining():
            self._connection = self._connect()
        try:
            self._prepare(create)
        except BaseException:
            self._connection.close()
            raise

    def _connect(self) -> psycopg.Connection[Any]:
        parameters = {**_CONNECTION_DEFAULTS, **self._url.parameters}
        return psycopg.connect(
            make_conninfo("", **parameters),
            autocommit=True,
            prepare_threshold=None,
            row_factory=_row_maker,
        )

    def _version(self, sql: Sql) -> int | None:
        query = "SELECT 1 FROM pg_tables WHERE schemaname = 'rover' AND tablename = 'format'"
        if not sql.execute(query).fetchone():
            return None
        version = sql.execute("SELECT version FROM rover.format").fetchone()[0]
        refuse_newer(version, self.location)
        return int(version)

    def _prepare(self, create: bool) -> None:
        with self.reading() as sql:
            version = self._version(sql)
            if version is not None:
                self.is_read_only = sql.execute(_IS_READ_ONLY).fetchone()[0]
        if version is None and not create:
            raise no_memory(self.location)
        if version == FORMAT_VERSION:
            return
        with self.writing() as sql:
            run = self._connection.execute
            if (version := self._version(sql)) is None:  # asked again, now under the lock
                self._require_pgvector(sql)
                self._claim_schema(sql)
            for migration in MIGRATIONS[version or 0 :]:
                run(dialect.definition(migration).encode())
            if version is None:
                run(_SEARCHED)
            sql.execute("UPDATE format SET version = ?", (FORMAT_VERSION,))

    def _require_pgvector(self, sql: Sql) -> None:
        with suppress(psycopg.ProgrammingError, psycopg.NotSupportedError, UndefinedFile):
            sql.execute("CREATE EXTENSION IF NOT EXISTS vector SCHEMA public")
            sql.execute(_SEARCH_PATH)
            sql.execute("SELECT NULL::halfvec")
            return
        raise RoverError(
            f"{self.location} lacks pgvector, or this role may not use it. Install version 0.7 or "
            "newer, and have an administrator run CREATE EXTENSION vector and grant USAGE on the "
            "schema that holds it."
        )

    def _claim_schema(self, sql: Sql) -> None:
        try:
            # CREATE SCHEMA IF NOT EXISTS needs a right on the database even if the schema exists.
            if not sql.execute("SELECT 1 FROM pg_namespace WHERE nspname = 'rover'").fetchone():
                sql.execute("CREATE SCHEMA rover")
            self._connection.execute(_OWN_TABLES)
        except InsufficientPrivilege:
            raise RoverError(
                f"This role may not create the memory's tables in {self.location}. Have an "
                "administrator make it the owner of the schema rover: "
                "CREATE SCHEMA rover AUTHORIZATION the_role."
            ) from None

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        """The driver's own exception is not chained: it holds the connection's settings."""
        try:
            yield
        except psycopg.Error as fault:
            cause = " ".join(self._url.without_passwords(str(fault)).split())[:300]
            is_lost = hasattr(self, "_connection") and self._connection.closed
            raise (Disconnected if is_lost else RoverError)(
                f"The memory in {self.location} could not be read or written ({cause}). Check the "
                "server and the URL, and try again. What was saved before is kept."
            ) from None

    def _begin(self, statement: str) -> None:
        """Nothing has been done yet, so it is safe to wait for a server that is restarting."""
        deadline = time.monotonic() + _RECONNECT_SECONDS
        while True:
            try:
                if self._connection.closed:
                    self._connection = self._connect()
                self._connection.execute(statement.encode())
                return
            except psycopg.OperationalError:
                if not self._connection.closed or time.monotonic() > deadline:
                    raise
                time.sleep(0.2)

    @contextmanager
    def _transaction(self, writes: bool) -> Iterator[Sql]:
        turn = f"SELECT pg_advisory_xact_lock({APPLICATION_ID})"
        with self._lock, self._explaining():
            if self._closed:
                raise RoverError("This memory is closed. Open it again with VisualMemory(...).")
            if self._is_open:
                if writes and not self._is_writing:
                    self._connection.execute(turn.encode())
                    self._is_writing = True
                yield _Translating(self._connection)
                return
            try:
                # Taking turns keeps ids in the order of their commits, as in SQLite.
                if writes:
                    self._begin(f"BEGIN ISOLATION LEVEL READ COMMITTED; {_SETTINGS}; {turn}")
                else:
                    self._begin(f"BEGIN ISOLATION LEVEL REPEATABLE READ; {_SETTINGS}")
                self._is_open, self._is_writing = True, writes
                yield _Translating(self._connection)
                if self._connection.execute("COMMIT").statusmessage != "COMMIT":
                    raise psycopg.DatabaseError("the transaction was rolled back")
            except BaseException:
                with suppress(psycopg.Error):
                    self._connection.execute("ROLLBACK")
                raise
            finally:
                self._is_open = False

    def reading(self) -> AbstractContextManager[Sql]:
        return self._transaction(writes=False)

    def writing(self) -> AbstractContextManager[Sql]:
        if self.is_read_only:
            raise read_only(self.location)
        return self._transaction(writes=True)

    def size(self) -> int:
        with self.reading() as sql:
            query = "SELECT sum(pg_total_relation_size(oid)) FROM pg_class WHERE relkind = 'r'"
            return int(
                sql.execute(f"{query} AND relnamespace = 'rover'::regnamespace").fetchone()[0]
            )

    def check(self) -> None:
        with self.reading() as sql:
            sql.execute("SELECT 1 FROM searched LIMIT 1")

    def erase_log(self, patience: float) -> bool:
        """The server's own vacuum and log retention decide when deleted bytes go."""
        return True

    def streamed(self, query: str) -> Generator[Row, None, None]:
        with self._connection.cursor("streamed", binary=True) as cursor:
            yield from cursor.execute(dialect.statement(query)[0].encode())

    def last_id(self, table: str) -> int:
        with self.reading() as sql:
            query = "SELECT pg_sequence_last_value(pg_get_serial_sequence(?, 'id')::regclass)"
            return int(sql.execute(query, (table,)).fetchone()[0] or 0)

    def skip_ids(self, table: str, last: int) -> None:
        with self.writing() as sql:
            sql.execute("SELECT setval(pg_get_serial_sequence(?, 'id'), ?)", (table, last))

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._connection.close()
