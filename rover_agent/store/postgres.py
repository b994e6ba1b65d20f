"""PostgreSQL: a pool of connections, migrating, and coming back after the server has been away.

Behind a pooler each transaction may run in another session, which other clients use too.
So nothing may outlive a transaction: no setting, prepared statement, cursor or lock.
"""

import threading
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

import psycopg
from psycopg.conninfo import make_conninfo
from psycopg.errors import InsufficientPrivilege, LockNotAvailable, UndefinedFile
from psycopg.pq import TransactionStatus
from sqlalchemy import Connection, Table, create_engine, exc, text

from rover_agent.errors import Disconnected, RoverError
from rover_agent.store.database import Activity, AnyRow, closed, no_memory, read_only, refuse_newer
from rover_agent.store.migrations import APPLICATION_ID, FORMAT_VERSION, scripts_after
from rover_agent.store.postgres_url import parse_url

_RECONNECT_SECONDS = 60
_RETRY_SECONDS = 0.2
_IDLE_CONNECTIONS = 4
_MAX_CONNECTIONS = 16
_POOL_WAIT_SECONDS = 600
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
# Taking turns keeps ids in the order of their commits, as in SQLite.
_TAKE_TURN = f"SELECT pg_advisory_xact_lock({APPLICATION_ID})"
_BEGIN_READING = f"BEGIN ISOLATION LEVEL REPEATABLE READ; {_SETTINGS}"
_BEGIN_WRITING = f"BEGIN ISOLATION LEVEL READ COMMITTED; {_SETTINGS}; {_TAKE_TURN}"

# A standby server, or a role that may only select.
_IS_READ_ONLY = """
SELECT current_setting('transaction_read_only') = 'on'
    OR NOT has_table_privilege('rover.sources', 'INSERT')
"""
_OWNS_TABLES = """
SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = 'rover.objects'::regclass
"""
# It names every table that a migration alters.
_LOCK_FOR_MIGRATION = """
SAVEPOINT migration; SET LOCAL lock_timeout = '1s'; LOCK TABLE entries, frames, objects
"""
_FORMAT_TABLE = """
CREATE TABLE rover.format (version BIGINT NOT NULL);
INSERT INTO rover.format VALUES (0)
"""
_SIZE = """
SELECT sum(pg_total_relation_size(oid)) FROM pg_class
WHERE relkind = 'r' AND relnamespace = 'rover'::regnamespace
"""


class _ThreadState(threading.local):
    """The transaction that this thread is in, if any."""

    connection: Connection | None = None
    is_writing = False


class PostgresDatabase:
    """One memory lives in the schema `rover` of one database.

    Each thread's transaction has a connection to itself, so no reader waits for a writer.
    """

    folder = None

    def __init__(self, url: str, create: bool = True, *, is_read_only: bool = False) -> None:
        self._url = parse_url(url)
        self.location = self._url.location
        self.is_read_only = is_read_only
        self.format_version = FORMAT_VERSION
        self._closed = False
        self._has_connected = False
        self._thread = _ThreadState()
        # Writers would only wait for their turn on the server, each holding a connection.
        self._writer_lock = threading.Lock()
        self._engine = create_engine(
            "postgresql+psycopg://",
            creator=self._connect,
            isolation_level="AUTOCOMMIT",  # transactions are begun here, with their settings
            pool_size=_IDLE_CONNECTIONS,
            max_overflow=_MAX_CONNECTIONS - _IDLE_CONNECTIONS,
            pool_timeout=_POOL_WAIT_SECONDS,
            pool_use_lifo=True,
            use_native_hstore=False,
            hide_parameters=True,
        )
        try:
            self._prepare(create)
        except BaseException:
            self.close()
            raise

    def _connect(self) -> psycopg.Connection[Any]:
        conninfo = make_conninfo("", **(_CONNECTION_DEFAULTS | self._url.parameters))
        return psycopg.connect(conninfo, autocommit=True, prepare_threshold=None)

    # Opening

    def _prepare(self, create: bool) -> None:
        with self.reading() as connection:
            version = self._version(connection)
            if version is not None:
                self.is_read_only |= bool(connection.scalar(text(_IS_READ_ONLY)))
                if self.is_read_only or not connection.scalar(text(_OWNS_TABLES)):
                    self.format_version = version  # until the owner opens it
                    return
        if version is None and not create:
            raise no_memory(self.location)
        if version == FORMAT_VERSION:
            return
        with self.writing() as connection:
            # Asked again under the lock: another process may have migrated meanwhile.
            version = self._version(connection)
            if version is None:
                self._require_pgvector(connection)
                self._claim_schema(connection)
            elif version < FORMAT_VERSION and not _locked_for_migration(connection):
                self.format_version = version  # until an opening finds the server less busy
                return
            for script in scripts_after(version or 0, "postgresql"):
                _run_script(connection, script)
            connection.execute(text("UPDATE format SET version = :to"), {"to": FORMAT_VERSION})

    def _version(self, connection: Connection) -> int | None:
        query = "SELECT 1 FROM pg_tables WHERE schemaname = 'rover' AND tablename = 'format'"
        if not connection.scalar(text(query)):
            return None
        version = int(connection.scalar(text("SELECT version FROM rover.format")))
        refuse_newer(version, self.location)
        return version

    def _require_pgvector(self, connection: Connection) -> None:
        with suppress(psycopg.ProgrammingError, psycopg.NotSupportedError, UndefinedFile):
            _run_script(connection, "CREATE EXTENSION IF NOT EXISTS vector SCHEMA public")
            _run_script(connection, _SEARCH_PATH)
            _run_script(connection, "SELECT NULL::halfvec")
            return
        raise RoverError(
            f"{self.location} lacks pgvector, or this role may not use it. Install version 0.7 or "
            "newer, and have an administrator run CREATE EXTENSION vector and grant USAGE on the "
            "schema that holds it."
        )

    def _claim_schema(self, connection: Connection) -> None:
        try:
            # CREATE SCHEMA IF NOT EXISTS needs a right on the database even if the schema exists.
            if not connection.scalar(text("SELECT 1 FROM pg_namespace WHERE nspname = 'rover'")):
                _run_script(connection, "CREATE SCHEMA rover")
            _run_script(connection, _FORMAT_TABLE)
        except InsufficientPrivilege:
            raise RoverError(
                f"This role may not create the memory's tables in {self.location}. Have an "
                "administrator make it the owner of the schema rover: "
                "CREATE SCHEMA rover AUTHORIZATION the_role."
            ) from None

    # Transactions

    @property
    def activity(self) -> Activity:
        if self._thread.connection is None:
            return "idle"
        return "writing" if self._thread.is_writing else "reading"

    def kept(self, key: Hashable, read: Callable[[], Sequence[AnyRow]]) -> Sequence[AnyRow]:
        """Asking whether anyone has written would cost as much as reading again."""
        return read()

    def reading(self) -> AbstractContextManager[Connection]:
        if self._thread.connection is not None:
            return self._joined(self._thread.connection, writes=False)
        return self._transaction(writes=False)

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        if self.is_read_only:
            raise read_only(self.location)
        if self._thread.connection is not None:
            with self._joined(self._thread.connection, writes=True) as connection:
                yield connection
        else:
            with self._writer_lock, self._transaction(writes=True) as connection:
                yield connection

    @contextmanager
    def _joined(self, connection: Connection, *, writes: bool) -> Iterator[Connection]:
        with self._explaining(connection):
            if writes and not self._thread.is_writing:
                _run_script(connection, _TAKE_TURN)
                self._thread.is_writing = True
            yield connection

    @contextmanager
    def _transaction(self, *, writes: bool) -> Iterator[Connection]:
        if self._closed:
            raise closed()
        connection = self._begin(_BEGIN_WRITING if writes else _BEGIN_READING)
        self._thread.connection = connection
        self._thread.is_writing = writes
        try:
            with self._explaining(connection):
                yield connection
                _commit(connection)
        finally:
            self._thread.connection = None
            _release(connection)

    def _begin(self, statement: str) -> Connection:
        """Nothing has been done yet, so it is safe to wait for a server that is restarting."""
        deadline = time.monotonic() + _RECONNECT_SECONDS
        while True:
            try:
                return self._try_to_begin(statement)
            except Disconnected:
                if time.monotonic() > deadline:
                    raise
                time.sleep(_RETRY_SECONDS)

    def _try_to_begin(self, statement: str) -> Connection:
        with self._explaining(None):
            connection = self._engine.connect()
        self._has_connected = True
        try:
            with self._explaining(connection):
                _run_script(connection, statement)
        except BaseException:
            _release(connection)
            raise
        return connection

    @contextmanager
    def _explaining(self, connection: Connection | None) -> Iterator[None]:
        """The driver's own exception is not chained: it holds the connection's settings."""
        try:
            yield
        except (exc.SQLAlchemyError, psycopg.Error) as fault:
            told = str(fault.orig if isinstance(fault, exc.StatementError) else fault)
            cause = " ".join(self._url.without_passwords(told).split())[:300]
            is_lost = self._has_connected and (connection is None or _is_broken(connection))
            raise (Disconnected if is_lost else RoverError)(
                f"The memory in {self.location} could not be read or written ({cause}). Check the "
                "server and the URL, and try again. What was saved before is kept."
            ) from None

    # Upkeep

    def size(self) -> int:
        with self.reading() as connection:
            return int(connection.scalar(text(_SIZE)))

    def check(self) -> None:
        with self.reading() as connection:
            connection.scalar(text("SELECT 1 FROM searched LIMIT 1"))

    def erase_log(self, patience: float) -> bool:
        """The server's own vacuum and log retention decide when deleted bytes go."""
        return True

    def last_id(self, table: Table) -> int:
        query = "SELECT pg_sequence_last_value(CAST(pg_get_serial_sequence(:of, 'id') AS regclass))"
        with self.reading() as connection:
            return int(connection.scalar(text(query), {"of": table.name}) or 0)

    def skip_ids(self, table: Table, last: int) -> None:
        statement = text("SELECT setval(pg_get_serial_sequence(:of, 'id'), :last)")
        with self.writing() as connection:
            connection.scalar(statement, {"of": table.name, "last": last})

    def close(self) -> None:
        self._closed = True
        self._engine.dispose()


def _driver(connection: Connection) -> psycopg.Connection[Any]:
    driver = connection.connection.driver_connection
    assert isinstance(driver, psycopg.Connection)
    return driver


def _run_script(connection: Connection, script: str) -> None:
    """Several statements in one round trip."""
    _driver(connection).execute(script.encode())


def _locked_for_migration(connection: Connection) -> bool:
    """Every other client would queue behind a migration that waits, as for a backup."""
    try:
        _run_script(connection, _LOCK_FOR_MIGRATION)
    except LockNotAvailable:
        _run_script(connection, "ROLLBACK TO SAVEPOINT migration")
        return False
    return True


def _commit(connection: Connection) -> None:
    # PostgreSQL answers COMMIT after a failed statement by rolling back, without an error.
    if _driver(connection).info.transaction_status == TransactionStatus.INERROR:
        raise psycopg.DatabaseError("the transaction was rolled back")
    _run_script(connection, "COMMIT")


def _is_broken(connection: Connection) -> bool:
    return connection.invalidated or _driver(connection).closed


def _release(connection: Connection) -> None:
    """Only a connection that is sound, and outside any transaction, goes back to the pool."""
    if not connection.invalidated:
        driver = _driver(connection)
        with suppress(psycopg.Error):
            driver.rollback()
        if driver.info.transaction_status != TransactionStatus.IDLE:
            connection.invalidate()
    connection.close()
