"""The index of one namespace on PostgreSQL: a scan there, or compressed codes held by the client.

The scan is always right, so it answers whenever the codes cannot.
"""

import logging
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial

from rover_agent.errors import RoverError
from rover_agent.files import draft_of
from rover_agent.geometry import Floats, Ints
from rover_agent.store.database import Database
from rover_agent.store.indexes import faiss_tables
from rover_agent.store.indexes.client_cache import ScanTally, make_private_folder, snapshot_folder
from rover_agent.store.indexes.faiss_tables import COMPRESSION, CompressedTable, FaissTable
from rover_agent.store.indexes.replica import Replica
from rover_agent.store.indexes.scan import ServerScan
from rover_agent.store.indexes.snapshots import Position, snapshot_path
from rover_agent.store.records import Space

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Replication:
    """Measured with benchmarks/works/postgres.py."""

    # Building takes as long as dozens of scans, which a machine that asks once would not win back.
    scans_before_building: int = 5


REPLICATION = Replication()


class ServerIndex:
    """Each thread has a transaction of its own, which it begins before it waits for the replica.

    The other way round, it might hold the replica while all connections wait for that.
    """

    def __init__(
        self, database: Database, namespace: str, space: Space, probes: Callable[[], Floats]
    ) -> None:
        self._database = database
        self._scan = ServerScan(database, namespace, space)
        self._path = snapshot_path(snapshot_folder(database), namespace)
        self._tally = ScanTally(self._path)
        self._new_replica = partial(Replica, database, namespace, space, probes)
        self._replica = self._new_replica()
        self._replica_lock = threading.Lock()
        self._building_lock = threading.Lock()
        # Whether a transaction did not find the replica's position in the log.
        self._is_in_doubt = False
        self._scanned_size = 0
        self._load()

    def _load(self) -> None:
        if not os.path.exists(self._path):
            return
        self._replica.load(self._path)
        with suppress(OSError):
            if self._replica.table is None:
                self._path.unlink()
            else:
                os.utime(self._path)  # so that it is not swept away

    @contextmanager
    def _caught_up(self) -> Iterator[FaissTable | None]:
        """The table, if it can hold exactly what this transaction sees."""
        with self._database.reading():
            # What a writer has done may yet be rolled back, and others must not see it.
            if self._database.activity == "writing":
                yield None
                return
            with self._replica_lock:
                yield self._replica.table if self._catch_up() else None

    def _catch_up(self) -> bool:
        if self._replica.table is None:
            self._load()  # another process may have built it
        if self._replica.table is None:
            return False
        entries = self._replica.entries_after(self._replica.position)
        if entries is None:  # as when a later transaction has moved it on
            self._is_in_doubt = True
            return False
        self._replica.apply(entries)
        return True

    def size(self) -> int:
        with self._caught_up() as table:
            if table is not None:
                return self._replica.size
        self._scanned_size = self._scan.size()
        return self._scanned_size

    def search(self, query: Floats, count: int, allowed: Ints | None) -> list[int]:
        if allowed is not None and len(allowed) <= COMPRESSION.scanned_exactly:
            return self._scan.search(query, count, allowed)
        with self._database.reading():
            with self._caught_up() as table:
                ids = None if table is None else table.search(query, count, allowed)
            if ids is not None:
                return self._replica.best_of(ids, query, count)
            scanned = self._scanned_size if allowed is None else len(allowed)
            if self._replica.table is None and scanned >= faiss_tables.COMPRESSED_FROM:
                self._tally.add()
            return self._scan.search(query, count, allowed)

    def save_if_due(self) -> None:
        """Also builds the codes, in short transactions, which suit poolers and standbys."""
        if self._database.activity != "idle":
            return
        with suppress(RoverError):  # the search has its answer, and the next one tries again
            if self._is_in_doubt:
                self._drop_if_not_in_log()
            if self._is_build_due():
                self._build()
            elif self._is_save_due():
                self.save()

    def _drop_if_not_in_log(self) -> None:
        self._is_in_doubt = False
        # Read before the transaction begins, which therefore sees the entry if anyone can.
        with self._replica_lock:
            position = self._replica.position
        if self._replica.entries_after(position) is None:
            with self._replica_lock, suppress(OSError):
                self._replica.clear()
                self._path.unlink()

    def _is_build_due(self) -> bool:
        with self._replica_lock:
            if self._replica.table is not None:
                return self._replica.is_outgrown()
        return self._tally.count() >= REPLICATION.scans_before_building

    def _is_save_due(self) -> bool:
        """A removal may be another machine's `forget`, so it leaves this disk at once."""
        with self._replica_lock:
            replica = self._replica
            has_removal = replica.table is not None and replica.has_unsaved_removal
            return has_removal or replica.is_save_due

    def _build(self) -> None:
        """Other threads go on searching meanwhile."""
        if not self._building_lock.acquire(blocking=False):
            return
        try:
            self._tally.reset()
            _log.warning("Building this machine's index of %s, once.", self._database.location)
            built = self._new_replica()
            built.rebuild()
            if not isinstance(built.table, CompressedTable):  # it has shrunk meanwhile
                built.clear()
            with self._replica_lock:
                self._replica = built
            self._tally.reset()
            self.save()
        finally:
            self._building_lock.release()

    def save(self) -> None:
        """A snapshot that cannot be written only costs the next process some scans."""
        if self._database.activity != "idle":
            return
        with self._database.reading(), self._replica_lock:
            self._catch_up()
        if self._is_in_doubt:
            self._drop_if_not_in_log()
        with suppress(OSError):
            position = self._write()
            # A reader has no write lock to keep `forget` waiting, so it looks afterwards.
            if position is not None and not self._replica.is_all_held(position):
                self._path.unlink()

    def _write(self) -> Position | None:
        with self._replica_lock:
            if self._replica.table is None:
                return None
            has_removal = self._replica.has_unsaved_removal
            self._replica.count_as_saved()  # a cache that cannot be written is not tried each time
            if has_removal:
                self._path.unlink(missing_ok=True)
            make_private_folder(self._path.parent)
            with draft_of(self._path) as draft:
                position = self._replica.write(draft)
                os.replace(draft, self._path)
        return position
