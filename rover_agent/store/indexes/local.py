"""The FAISS index of one namespace: a snapshot on disk, plus the store's changes since then."""

import hashlib
import os
import struct
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rover_agent.files import draft_of
from rover_agent.geometry import Floats, Ints
from rover_agent.memory_files import INDEX_FOLDER
from rover_agent.store.changes import ChangeLog
from rover_agent.store.database import Database
from rover_agent.store.indexes import faiss_tables
from rover_agent.store.indexes.faiss_tables import (
    COMPRESSION,
    CompressedTable,
    ExactTable,
    FaissTable,
)
from rover_agent.store.records import LogEntry, Space
from rover_agent.store.vectors import Vectors

# Layout, space id, the id and token of the last log entry, checksum of the rest.
_HEADER = struct.Struct("<8sqq16sI")
_LAYOUT = b"ROVRIDX2"
# A compressed table in this layout may hold codes that a removal has spoiled.
_UNCLEARED_LAYOUT = b"ROVRIDX1"
# Rewriting a snapshot costs its whole size, so it waits until catching up costs a fair share.
_UNSAVED_SHARE = 0.1
_MIN_UNSAVED = 2_000
_MAX_UNSAVED = 30_000
_CHUNK = 20_000


def snapshot_path(folder: Path, namespace: str) -> Path:
    name = hashlib.sha256(namespace.encode()).hexdigest()[:24]
    return folder / INDEX_FOLDER / f"{name}.faiss"


def delete_snapshots(folder: Path, namespace: str) -> None:
    """Drafts too: a killed writer leaves one behind."""
    path = snapshot_path(folder, namespace)
    for file in path.parent.glob(f"{path.name}*"):
        file.unlink(missing_ok=True)


class _Position(NamedTuple):
    """The log entry that a table has reached."""

    entry_id: int = 0
    token: str = ""


class LocalIndex:
    """FAISS is not thread-safe, so every use happens inside a database transaction's lock."""

    def __init__(
        self, database: Database, namespace: str, space: Space, probes: Callable[[], Floats]
    ) -> None:
        assert database.folder is not None
        self._database = database
        self._log = ChangeLog(database)
        self._vectors = Vectors(database)
        self._namespace = namespace
        self._space = space
        self._probes = probes
        self._path = snapshot_path(database.folder, namespace)
        self._table: FaissTable | None = None
        self._position = _Position()
        with suppress(OSError, struct.error, RuntimeError, ValueError):  # then it is rebuilt
            self._load()
        # A snapshot that was refused is replaced at the first chance.
        self._unsaved = _MAX_UNSAVED if self._table is None else 0

    def _load(self) -> None:
        content = self._path.read_bytes()
        layout, space_id, entry_id, token, checksum = _HEADER.unpack_from(content)
        body = np.frombuffer(content, np.uint8, offset=_HEADER.size)
        if space_id != self._space.id or checksum != zlib.crc32(body.data):
            return
        if layout == _LAYOUT or (layout == _UNCLEARED_LAYOUT and faiss_tables.holds_exact(body)):
            position = _Position(entry_id, token.decode())
            self._table = faiss_tables.restored(body)
            self._position = position

    def _entries_after(self, position: _Position) -> list[LogEntry] | None:
        """None if the log no longer holds that entry, as after a backup was restored."""
        entries = self._log.since(self._namespace, position.entry_id)
        if not position.entry_id:
            return entries
        return entries[1:] if entries and entries[0].token == position.token else None

    def _rows(self, ids: Ints) -> Iterator[tuple[Floats, Ints]]:
        for start in range(0, len(ids), _CHUNK):
            rows, held = self._vectors.for_index(self._space, ids[start : start + _CHUNK])
            if len(held):
                yield rows, held

    def _catch_up(self) -> None:
        entries = self._entries_after(self._position)
        if entries == []:
            return
        # Cleared first, so that an interruption half-way leads to a rebuild, not to duplicates.
        table = self._table
        self._table = None
        self._position = _Position()
        if entries is None or (table is not None and _is_outgrown(table, entries)):
            table = None
            entries = self._log.since(self._namespace, 0)
        removed = _ids_of(entries, removed=True)
        added = np.setdiff1d(_ids_of(entries, removed=False), removed, assume_unique=True)
        if table is not None and len(removed):
            self._unsaved += table.remove(removed)
        if table is None and len(added) >= faiss_tables.COMPRESSED_FROM:
            table = self._trained_on(added)
        for rows, ids in self._rows(added):
            table = table or ExactTable.empty(rows.shape[1])
            table.add(rows, ids)
            self._unsaved += len(ids)
        self._table = table
        if entries:
            self._position = _Position(entries[-1].id, entries[-1].token)

    def _trained_on(self, ids: Ints) -> CompressedTable:
        chosen = np.random.default_rng(0).permutation(ids)[: COMPRESSION.training_rows]
        sample = np.concatenate([rows for rows, _ in self._rows(np.sort(chosen))])
        return CompressedTable.trained(sample, self._probes(), len(ids))

    def size(self) -> int:
        with self._database.reading():
            self._catch_up()
            return 0 if self._table is None else int(self._table.index.ntotal)

    def search(self, query: Floats, count: int, allowed: Ints | None) -> list[int]:
        with self._database.reading():
            if not self.size() or self._table is None:
                return []
            if self._table.is_exact:
                return list(self._table.search(query, count, allowed).tolist())
            if allowed is None or len(allowed) > COMPRESSION.scanned_exactly:
                allowed = self._table.search(query, round(COMPRESSION.overfetch * count), allowed)
            scored = [(rows @ query, ids) for rows, ids in self._rows(np.sort(allowed))]
        if not scored:
            return []
        scores, ids = map(np.concatenate, zip(*scored, strict=True))
        return list(ids[np.argsort(-scores)[:count]].tolist())

    def save_if_due(self) -> None:
        size = 0 if self._table is None else self._table.index.ntotal
        is_due = self._unsaved >= np.clip(_UNSAVED_SHARE * size, _MIN_UNSAVED, _MAX_UNSAVED)
        if size and (is_due or not self._path.exists()):
            self.save()

    def save(self) -> None:
        """A snapshot that cannot be written only makes the next start slower."""
        if self._database.is_read_only:
            return
        with self._database.reading():
            if not self.size() or self._table is None:
                return
            parts = self._table.serialised()
            position = self._position
            self._unsaved = 0
        checksum = 0
        for part in parts:
            checksum = zlib.crc32(part, checksum)
        token = position.token.encode()
        header = _HEADER.pack(_LAYOUT, self._space.id, position.entry_id, token, checksum)
        with suppress(OSError), draft_of(self._path) as draft:
            with draft.open("wb") as file:
                file.writelines([header, *parts])
            # Under the write lock, so that vectors forgotten meanwhile never return to the disk.
            with self._database.writing():
                later = self._entries_after(position)
                if later is not None and not any(entry.removed for entry in later):
                    os.replace(draft, self._path)


def _ids_of(entries: Sequence[LogEntry], *, removed: bool) -> Ints:
    runs = [
        np.arange(entry.first_object, entry.last_object + 1)
        for entry in entries
        if entry.removed == removed
    ]
    return np.concatenate([np.zeros(0, np.int64), *runs])


def _is_outgrown(table: FaissTable, entries: Sequence[LogEntry]) -> bool:
    size = int(table.index.ntotal)
    for entry in entries:
        count = entry.last_object - entry.first_object + 1
        size += -count if entry.removed else count
    if isinstance(table, ExactTable):
        return size >= faiss_tables.COMPRESSED_FROM
    return table.is_outgrown(size)
