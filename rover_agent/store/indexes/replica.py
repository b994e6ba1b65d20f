"""One namespace's vectors in a FAISS table, which follows the store's log of changes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rover_agent.geometry import Floats, Ints
from rover_agent.store.changes import ChangeLog
from rover_agent.store.database import Database
from rover_agent.store.indexes import faiss_tables
from rover_agent.store.indexes.faiss_tables import (
    COMPRESSION,
    CompressedTable,
    ExactTable,
    FaissTable,
)
from rover_agent.store.indexes.snapshots import Position, Snapshot, read_snapshot, write_snapshot
from rover_agent.store.records import LogEntry, Space
from rover_agent.store.vectors import Vectors

_CHUNK = 10_000


@dataclass(frozen=True)
class Saving:
    """Rewriting a snapshot costs its whole size, so it waits until catching up costs as much."""

    # The share of the rows that must have changed. Codes are small, and slow to work out.
    exact_share: float = 0.1
    compressed_share: float = 0.01
    min_unsaved: int = 2_000
    max_unsaved: int = 30_000


SAVING = Saving()


class Replica:
    """FAISS is not thread-safe, so the owner lets one thread at a time use the table."""

    def __init__(
        self, database: Database, namespace: str, space: Space, probes: Callable[[], Floats]
    ) -> None:
        self._log = ChangeLog(database)
        self._vectors = Vectors(database)
        self._namespace = namespace
        self._space = space
        self._probes = probes
        self.table: FaissTable | None = None
        self.position = Position()
        self._unsaved = 0
        # Whether rows were erased that the last snapshot holds.
        self.has_unsaved_removal = False

    @property
    def size(self) -> int:
        return 0 if self.table is None else int(self.table.index.ntotal)

    # Snapshots

    def load(self, path: Path) -> None:
        if snapshot := read_snapshot(path, self._space.id):
            self.table, self.position = snapshot
            self._unsaved = 0
        else:  # a snapshot that was refused is replaced at the first chance
            self._unsaved = SAVING.max_unsaved

    @property
    def is_save_due(self) -> bool:
        if self.table is None:
            return False
        share = SAVING.exact_share if self.table.is_exact else SAVING.compressed_share
        return self._unsaved >= min(max(share * self.size, SAVING.min_unsaved), SAVING.max_unsaved)

    def write(self, path: Path) -> Position:
        """Returns the position of what was written."""
        assert self.table is not None
        self.count_as_saved()
        write_snapshot(path, self._space.id, Snapshot(self.table, self.position))
        return self.position

    def count_as_saved(self) -> None:
        self._unsaved = 0
        self.has_unsaved_removal = False

    def is_all_held(self, position: Position) -> bool:
        """Whether the store still holds everything that it did at that position."""
        later = self.entries_after(position)
        return later is not None and not self._log.has_erasure(later)

    # Following the log

    def entries_after(self, position: Position) -> list[LogEntry] | None:
        """None if the log does not hold that entry, as after a backup was restored."""
        if self._log.latest_token(self._namespace) == position.token:
            return []
        entries = self._log.since(self._namespace, position.entry_id)
        if not position.entry_id:
            return entries
        return entries[1:] if entries and entries[0].token == position.token else None

    def is_outgrown(self, entries: Sequence[LogEntry] = ()) -> bool:
        """Whether the table is of the wrong kind for its size after these entries."""
        size = self.size
        for entry in entries:
            count = entry.last_object - entry.first_object + 1
            size += -count if entry.removed else count
        if isinstance(self.table, ExactTable):
            return size >= faiss_tables.COMPRESSED_FROM
        return self.table is not None and self.table.is_outgrown(size)

    def clear(self) -> None:
        self.table = None
        self.position = Position()

    def rebuild(self) -> None:
        """It needs no transaction: what is removed meanwhile is in a later entry of the log."""
        self.clear()
        self.apply(self._log.since(self._namespace, 0))

    def apply(self, entries: Sequence[LogEntry]) -> None:
        if not entries:
            return
        # Cleared first, so that an interruption half-way leads to a rebuild, not to duplicates.
        table = self.table
        self.clear()
        removed = _ids_of(entries, removed=True)
        added = np.setdiff1d(_ids_of(entries, removed=False), removed, assume_unique=True)
        if table is not None and len(removed):
            self._unsaved += table.remove(removed)
        self.has_unsaved_removal |= self._log.has_erasure(entries)
        if table is None and len(added) >= faiss_tables.COMPRESSED_FROM:
            table = self._trained_on(added)
        for rows, ids in self._rows(added):
            table = table or ExactTable.empty(rows.shape[1])
            table.add(rows, ids)
            self._unsaved += len(ids)
        self.table = table
        self.position = Position(entries[-1].id, entries[-1].token)

    def _trained_on(self, ids: Ints) -> CompressedTable | None:
        """None if they have been forgotten meanwhile."""
        chosen = np.random.default_rng(0).permutation(ids)[: COMPRESSION.training_rows]
        chunks = [rows for rows, _ in self._rows(np.sort(chosen))]
        if sum(map(len, chunks)) < COMPRESSION.min_rows_per_list:
            return None
        sample = np.concatenate(chunks)
        del chunks
        return CompressedTable.trained(sample, self._probes(), len(ids))

    # The stored vectors

    def _rows(self, ids: Ints) -> Iterator[tuple[Floats, Ints]]:
        for start in range(0, len(ids), _CHUNK):
            rows, held = self._vectors.for_index(self._space, ids[start : start + _CHUNK])
            if len(held):
                yield rows, held

    def best_of(self, ids: Ints, query: Floats, count: int) -> list[int]:
        """By their stored vectors, so without the table."""
        scored = [(rows @ query, held) for rows, held in self._rows(np.sort(ids))]
        if not scored:
            return []
        scores, held = map(np.concatenate, zip(*scored, strict=True))
        return list(held[np.argsort(-scores)[:count]].tolist())


def _ids_of(entries: Sequence[LogEntry], *, removed: bool) -> Ints:
    runs = [
        np.arange(entry.first_object, entry.last_object + 1)
        for entry in entries
        if entry.removed == removed
    ]
    return np.concatenate([np.zeros(0, np.int64), *runs])
