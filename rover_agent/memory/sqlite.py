"""The SQLite file: opening, migrating, and transactions that threads and processes can share."""

import sqlite3
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from rover_agent import memory_files
from rover_agent.errors import RoverError
from rover_agent.memory.database import Row, Sql, refuse_newer
from rover_agent.memory.schema import APPLICATION_ID, FORMAT_VERSION, MIGRATIONS

FILE_NAME = memory_files.DATABASE_NAME
_BUSY_SECONDS = 60


class SqliteDatabase:
    def __init__(self, folder: Path) -> None:
        self.folder, self.location = folder, str(folder)
        self._lock = threading.RLock()
        self._closed = False
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as fault:
            raise RoverError(
                f"{folder} cannot hold a memory ({fault.strerror}). Give a writable folder."
            ) from fault
        with self._explaining():
            self._connection = sqlite3.connect(
                folder / FILE_NAME, _BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
            self._connection.row_factory = sqlite3.Row
            try:
                self._prepare()
            except BaseException:
                self._connection.close()
                raise
        memory_files.protect(self, folder)

    def _prepare(self) -> None:
        with self.reading():
            version = self._checked_version()
        for setting in ("foreign_keys = ON", "secure_delete = ON", "synchronous = FULL"):
            self._connection.execute(f"PRAGMA {setting}")
        self._switch_to_wal()
        if version < FORMAT_VERSION:
            with self.writing() as sql:
                # Asked again under the lock: another process may have migrated meanwhile.
                for migration in MIGRATIONS[self._checked_version() :]:
                    for statement in migration.split(";\n"):
                        sql.execute(statement)
                sql.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                sql.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    def _checked_version(self) -> int:
        application, version, tables = self._connection.execute(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if tables and application != APPLICATION_ID:
            raise RoverError(
                f"{self.folder / FILE_NAME} belongs to another program. Use another folder."
            )
        refuse_newer(version, self.location)
        return int(version)

    def _switch_to_wal(self) -> None:
        # This pragma ignores the busy timeout when two processes create the file together.
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                self._connection.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as fault:
                if "locked" not in str(fault) or time.monotonic() > deadline:
                    raise
                time.sleep(0.02)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as fault:
            raise RoverError(
                f"The memory in {self.folder} could not be read or written ({fault}). Check the "
                "free disk space and permissions, and try again. What was saved before is kept."
            ) from fault
        except sqlite3.DatabaseError as fault:
            raise RoverError(
                f"The memory in {self.folder} is damaged ({fault}). Restore {FILE_NAME} from a "
                "backup, or remember the images again in a new folder."
            ) from fault

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        with self._lock, self._explaining():
            if self._closed:
                raise RoverError("This memory is closed. Open it again with VisualMemory(...).")
            if self._connection.in_transaction:
                yield self._connection
                return
            try:
                self._connection.execute(begin)
                yield self._connection
                self._connection.commit()
            except BaseException:
                self._connection.rollback()
                raise

    def reading(self) -> AbstractContextManager[Sql]:
        return self._transaction("BEGIN")

    def writing(self) -> AbstractContextManager[Sql]:
        return self._transaction("BEGIN IMMEDIATE")

    def check(self) -> None:
        with self.reading() as sql:
            if (verdict := sql.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(verdict)

    def erase_log(self) -> None:
        """Deleted bytes stay in the write-ahead log until it is truncated."""
        with self._lock, self._explaining():
            self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()

    def size(self) -> int:
        total = 0
        for path in (*self.folder.glob(f"{FILE_NAME}*"), *self.folder.glob("index/*")):
            with suppress(OSError):  # another process may be replacing it
                total += path.stat().st_size
        return total

    def streamed(self, query: str) -> Generator[Row, None, None]:
        with self._explaining():
            yield from self._connection.execute(query)

    def last_id(self, table: str) -> int:
        with self.reading() as sql:
            row = sql.execute("SELECT seq FROM sqlite_sequence WHERE name = ?", (table,)).fetchone()
            return int(row[0]) if row else 0

    def skip_ids(self, table: str, last: int) -> None:
        with self.writing() as sql:
            sql.execute("DELETE FROM sqlite_sequence WHERE name = ?", (table,))
            sql.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", (table, last))

    def close(self) -> None:
        with self._lock:
            self._closed = True
            memory_files.release(self)
            self._connection.close()
