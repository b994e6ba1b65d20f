"""The index of one namespace in a folder: a snapshot, plus the store's changes since then."""

import os
from collections.abc import Callable
from contextlib import suppress

from rover_agent.files import draft_of
from rover_agent.geometry import Floats, Ints
from rover_agent.store.database import Database
from rover_agent.store.indexes.faiss_tables import COMPRESSION
from rover_agent.store.indexes.replica import Replica
from rover_agent.store.indexes.snapshots import snapshot_path
from rover_agent.store.records import Space


class LocalIndex:
    """The replica is used only inside a database transaction, whose lock guards it."""

    def __init__(
        self, database: Database, namespace: str, space: Space, probes: Callable[[], Floats]
    ) -> None:
        assert database.folder is not None
        self._database = database
        self._path = snapshot_path(database.folder, namespace)
        self._replica = Replica(database, namespace, space, probes)
        self._replica.load(self._path)

    def _catch_up(self) -> None:
        entries = self._replica.entries_after(self._replica.position)
        if entries is None or (entries and self._replica.is_outgrown(entries)):
            self._replica.rebuild()
        else:
            self._replica.apply(entries)

    def size(self) -> int:
        with self._database.reading():
            self._catch_up()
            return self._replica.size

    def search(self, query: Floats, count: int, allowed: Ints | None) -> list[int]:
        with self._database.reading():
            if not self.size() or (table := self._replica.table) is None:
                return []
            if table.is_exact:
                return list(table.search(query, count, allowed).tolist())
            if allowed is None or len(allowed) > COMPRESSION.scanned_exactly:
                allowed = table.search(query, count, allowed)
            return self._replica.best_of(allowed, query, count)

    def save_if_due(self) -> None:
        with self._database.reading():
            is_due = self._replica.size and (self._replica.is_save_due or not self._path.exists())
        if is_due:
            self.save()

    def save(self) -> None:
        """A snapshot that cannot be written only makes the next start slower."""
        if self._database.is_read_only or not self.size():
            return
        with suppress(OSError), draft_of(self._path) as draft:
            with self._database.reading():
                if not self.size():
                    return
                position = self._replica.write(draft)
            # Under the write lock, so that vectors forgotten meanwhile never return to the disk.
            with self._database.writing():
                if self._replica.is_all_held(position):
                    os.replace(draft, self._path)
