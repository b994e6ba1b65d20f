"""The SQLite file: opening, migrating, and transactions that threads and processes can share."""

import os
import sqlite3
import threading
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path

from sqlalchemy import Connection, NullPool, Table, create_engine, event, exc, text
from sqlalchemy.engine import ExceptionContext

from rover_agent import memory_files
from rover_agent.errors import RoverError
from rover_agent.store.database import Activity, AnyRow, closed, no_memory, read_only, refuse_newer
from rover_agent.store.migrations import APPLICATION_ID, FORMAT_VERSION, scripts_after

FILE_NAME = memory_files.DATABASE_NAME
_OLDEST_SQLITE = (3, 35)
_BUSY_SECONDS = 60
_RETRY_SECONDS = 0.02
_MOST_KEPT = 256


class SqliteDatabase:
    """One connection, on which threads take turns. Its lock also guards the FAISS indexes."""

    format_version = FORMAT_VERSION

    def __init__(self, folder: Path, *, is_read_only: bool = False) -> None:
        _check_sqlite_version()
        self.folder = folder
        self.location = str(folder)
        self._file = folder / FILE_NAME
        self._lock = threading.RLock()
        self._closed = False
        self._activity: Activity = "idle"
        self._kept: dict[Hashable, Sequence[AnyRow]] = {}
        self._kept_version = 0
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as fault:
            raise RoverError(
                f"{folder} cannot hold a memory ({fault.strerror}). Give a writable folder."
            ) from fault
        self.is_read_only = is_read_only or self._is_unwritable()
        self._engine = create_engine(
            "sqlite://",
            creator=lambda: self._driver,
            poolclass=NullPool,
            isolation_level="AUTOCOMMIT",  # transactions are begun here: writers need IMMEDIATE
        )
        event.listen(self._engine, "handle_error", _keep_connection)
        with self._explaining():
            self._connect()

    def _is_unwritable(self) -> bool:
        if not os.path.exists(self._file):
            return False
        return not (os.access(self._file, os.W_OK) and os.access(self.folder, os.W_OK))

    def _files_state(self) -> list[tuple[int, int] | None]:
        states: list[tuple[int, int] | None] = []
        for ending in ("", "-wal"):
            try:
                status = os.stat(f"{self._file}{ending}")
                states.append((status.st_size, status.st_mtime_ns))
            except OSError:
                states.append(None)
        return states

    def _connect(self) -> None:
        self._kept.clear()
        self._opened_state = self._files_state()
        connection = self._read_only_connection() if self.is_read_only else _open(str(self._file))
        try:
            if self.is_read_only:
                connection = self._in_current_format(connection)
            else:
                self._prepare(connection)
        except BaseException:
            connection.close()
            raise
        self._driver = connection
        self._connection = self._engine.connect()
        memory_files.protect(self, self.folder)

    def _read_only_connection(self) -> sqlite3.Connection:
        """SQLite reads a log through a shared-memory file, which it cannot create here."""
        address = self._file.as_uri()
        if not os.path.exists(f"{self._file}-wal"):
            return _open(f"{address}?immutable=1", uri=True)
        if os.path.exists(f"{self._file}-shm"):
            return _open(f"{address}?mode=ro", uri=True)
        # Without locks and in exclusive mode, the log's index is kept in this process.
        without_locks = "win32-none" if os.name == "nt" else "unix-none"
        connection = _open(f"{address}?mode=ro&vfs={without_locks}", uri=True)
        connection.execute("PRAGMA locking_mode = EXCLUSIVE")
        return connection

    def _in_current_format(self, connection: sqlite3.Connection) -> sqlite3.Connection:
        """A read-only memory of an older format is migrated in a temporary copy."""
        version = self._checked_version(connection)
        if version == FORMAT_VERSION:
            return connection
        if version == 0:
            raise no_memory(self.location)
        with closing(connection):
            temporary = _open("")
            connection.backup(temporary)
        self._migrate(temporary)
        return temporary

    def _prepare(self, connection: sqlite3.Connection) -> None:
        version = self._checked_version(connection)
        for setting in ("foreign_keys = ON", "secure_delete = ON", "synchronous = FULL"):
            connection.execute(f"PRAGMA {setting}")
        _switch_to_wal(connection)
        if version < FORMAT_VERSION:
            self._migrate(connection)

    def _migrate(self, connection: sqlite3.Connection) -> None:
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            # Asked again under the lock: another process may have migrated meanwhile.
            for script in scripts_after(self._checked_version(connection), "sqlite"):
                for statement in script.split(";\n"):
                    connection.execute(statement)
            connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    def _checked_version(self, connection: sqlite3.Connection) -> int:
        application, version, tables = connection.execute(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if tables and application != APPLICATION_ID:
            raise RoverError(f"{self._file} belongs to another program. Use another folder.")
        refuse_newer(version, self.location)
        return int(version)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.OperationalError, exc.OperationalError) as fault:
            raise RoverError(
                f"The memory in {self.folder} could not be read or written ({_cause(fault)}). "
                "Check the free disk space and permissions, and try again. "
                "What was saved before is kept."
            ) from fault
        except (sqlite3.DatabaseError, exc.DatabaseError) as fault:
            raise RoverError(
                f"The memory in {self.folder} is damaged ({_cause(fault)}). Restore {FILE_NAME} "
                "from a backup, or remember the images again in a new folder."
            ) from fault

    @contextmanager
    def _transaction(self, *, writes: bool) -> Iterator[Connection]:
        with self._lock, self._explaining():
            if self._closed:
                raise closed()
            if writes:
                self._kept.clear()
            if self._activity != "idle":
                self._activity = "writing" if writes else self._activity
                yield self._connection
                return
            if self._must_reconnect():
                with closing(self._connection):
                    self._connect()
            try:
                self._activity = "writing" if writes else "reading"
                self._driver.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
                yield self._connection
                self._driver.commit()
            except BaseException:
                self._driver.rollback()
                raise
            finally:
                self._activity = "idle"

    def _must_reconnect(self) -> bool:
        # A read-only connection takes no locks, and would not notice its owner's writes.
        return self.is_read_only and self._files_state() != self._opened_state

    @property
    def activity(self) -> Activity:
        with self._lock:
            return self._activity

    def reading(self) -> AbstractContextManager[Connection]:
        return self._transaction(writes=False)

    def writing(self) -> AbstractContextManager[Connection]:
        if self.is_read_only:
            raise read_only(self.location)
        return self._transaction(writes=True)

    def kept(self, key: Hashable, read: Callable[[], Sequence[AnyRow]]) -> Sequence[AnyRow]:
        with self.reading():
            if self._activity == "writing":
                return read()
            # It changes when another connection commits.
            (version,) = self._driver.execute("PRAGMA data_version").fetchone()
            if version != self._kept_version or len(self._kept) >= _MOST_KEPT:
                self._kept.clear()
                self._kept_version = version
            if key not in self._kept:
                self._kept[key] = read()
            return self._kept[key]

    def check(self) -> None:
        with self.reading() as connection:
            verdict = connection.scalar(text("PRAGMA quick_check(1)"))
            if verdict != "ok":
                raise sqlite3.DatabaseError(verdict)

    def erase_log(self, patience: float) -> bool:
        """Deleted bytes stay in the write-ahead log until it is truncated.

        A waiting checkpoint would hold up every writer, so each try gives up at once, on a
        connection of its own.
        """
        deadline = time.monotonic() + patience
        with self._explaining(), closing(sqlite3.connect(self._file, timeout=0)) as connection:
            while not _truncated_log(connection):
                if time.monotonic() >= deadline:
                    return False
                time.sleep(_RETRY_SECONDS)
        return True

    def size(self) -> int:
        total = 0
        for path in (*self.folder.glob(f"{FILE_NAME}*"), *self.folder.glob("index/*")):
            with suppress(OSError):  # another process may be replacing it
                total += path.stat().st_size
        return total

    def last_id(self, table: Table) -> int:
        query = text("SELECT seq FROM sqlite_sequence WHERE name = :of")
        with self.reading() as connection:
            return int(connection.scalar(query, {"of": table.name}) or 0)

    def skip_ids(self, table: Table, last: int) -> None:
        values = {"of": table.name, "last": last}
        with self.writing() as connection:
            connection.execute(text("DELETE FROM sqlite_sequence WHERE name = :of"), values)
            connection.execute(text("INSERT INTO sqlite_sequence VALUES (:of, :last)"), values)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            memory_files.release(self)
            self._connection.close()


def _keep_connection(context: ExceptionContext) -> None:
    """SQLAlchemy would close it at Ctrl-C, and its locks would last as long as its cursors."""
    context.is_disconnect = False


def _check_sqlite_version() -> None:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise RoverError(
            f"This Python has SQLite {sqlite3.sqlite_version}, and a memory needs "
            f"{'.'.join(map(str, _OLDEST_SQLITE))} or newer. Use a Python from python.org, "
            "conda-forge or uv."
        )


def _open(address: str, *, uri: bool = False) -> sqlite3.Connection:
    return sqlite3.connect(
        address, _BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=uri
    )


def _cause(fault: Exception) -> str:
    """SQLite's own words, without the statement and its values."""
    return str(fault.orig if isinstance(fault, exc.DBAPIError) else fault)


def _switch_to_wal(connection: sqlite3.Connection) -> None:
    # This pragma ignores the busy timeout when two processes create the file together.
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as fault:
            if "locked" not in str(fault) or time.monotonic() > deadline:
                raise
            time.sleep(_RETRY_SECONDS)


def _truncated_log(connection: sqlite3.Connection) -> bool:
    try:
        is_busy, _, _ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    except sqlite3.OperationalError as fault:
        if "locked" not in str(fault):
            raise
        return False
    return not is_busy
