"""The FAISS index of one namespace: a snapshot on disk, plus the store's changes since then."""

import hashlib
import os
import struct
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from rover_agent.files import draft_of
from rover_agent.geometry import Floats, Ints
from rover_agent.memory.indexing import tables
from rover_agent.memory.indexing.tables import CompressedTable, ExactTable, Table
from rover_agent.memory.records import Change, Space
from rover_agent.memory.scoring import index_rows
from rover_agent.memory.store import Store

# Layout, space id, change id, change token, checksum of the rest.
_HEADER = struct.Struct("<8sqq16sI")
_LAYOUT = b"ROVRIDX2"
# A compressed table in this layout may hold codes that a removal has spoiled.
_UNCLEARED_LAYOUT = b"ROVRIDX1"
# Rewriting a snapshot costs its whole size, so it waits until catching up costs a fair share.
_MIN_UNSAVED, _MAX_UNSAVED, _UNSAVED_SHARE = 2_000, 30_000, 0.1
_CHUNK = 20_000
# Compressed codes pick this many times the rows wanted, and the stored vectors then decide.
_OVERFETCH, _SCANNED_EXACTLY = 2.0, 3_000


def snapshot_path(folder: Path, namespace: str) -> Path:
    return folder / "index" / f"{hashlib.sha256(namespace.encode()).hexdigest()[:24]}.faiss"


def delete_snapshots(folder: Path, namespace: str) -> None:
    """Drafts too: a killed writer leaves one behind."""
    path = snapshot_path(folder, namespace)
    for file in path.parent.glob(f"{path.name}*"):
        file.unlink(missing_ok=True)


def _ids_of(changes: Sequence[Change], *, removed: bool) -> Ints:
    spans = (np.arange(c.first_object, c.last_object + 1) for c in changes if c.removed == removed)
    return np.concatenate([np.zeros(0, np.int64), *spans])


class LocalIndex:
    """FAISS is not thread-safe, so every use happens inside a database transaction's lock."""

    def __init__(
        self, store: Store, folder: Path, namespace: str, space: Space, probes: Callable[[], Floats]
    ) -> None:
        self._store, self._namespace, self._space, self._probes = store, namespace, space, probes
        self._path = snapshot_path(folder, namespace)
        self._table: Table | None = None
        self._change_id, self._token = 0, ""
        self._unsaved = 0
        self._load()
        if self._table is None:  # so that a snapshot which was refused is soon replaced
            self._unsaved = _MAX_UNSAVED

    def _load(self) -> None:
        with suppress(OSError, struct.error, RuntimeError, ValueError):  # then it is rebuilt
            content = self._path.read_bytes()
            layout, space_id, change_id, token, checksum = _HEADER.unpack_from(content)
            body = np.frombuffer(content, np.uint8, offset=_HEADER.size)
            if space_id != self._space.id or checksum != zlib.crc32(body.data):
                return
            if layout == _LAYOUT or (layout == _UNCLEARED_LAYOUT and tables.holds_exact(body)):
                self._table = tables.restored(body)
                self._token = token.decode()
                self._change_id = change_id

    def _changes_since(self) -> list[Change] | None:
        """None if the store's history no longer holds the change that this index has reached."""
        changes = self._store.changes_from(self._namespace, self._change_id)
        if not self._change_id:
            return changes
        return changes[1:] if changes and changes[0].token == self._token else None

    def _rows(self, ids: Ints) -> Iterator[tuple[Floats, Ints]]:
        for start in range(0, len(ids), _CHUNK):
            held, *columns = self._store.indexed_rows(self._space, ids[start : start + _CHUNK])
            if len(held):
                yield index_rows(*columns), held

    def _catch_up(self) -> None:
        if (changes := self._changes_since()) == []:
            return
        # Cleared first, so that an interruption half-way leads to a rebuild, not to duplicates.
        table, self._table, self._change_id, self._token = self._table, None, 0, ""
        if changes is None or (table and _is_outgrown(table, changes)):
            table, changes = None, self._changes_since() or []
        removed = _ids_of(changes, removed=True)
        added = np.setdiff1d(_ids_of(changes, removed=False), removed, assume_unique=True)
        if table is not None and len(removed):
            self._unsaved += table.remove(removed)
        if table is None and len(added) >= tables.COMPRESSED_FROM:
            chosen = np.sort(np.random.default_rng(0).permutation(added)[: tables.TRAINING_ROWS])
            sample = np.concatenate([rows for rows, _ in self._rows(chosen)])
            table = CompressedTable.trained(sample, self._probes(), len(added))
            del sample
        for rows, ids in self._rows(added):
            table = table or ExactTable.empty(rows.shape[1])
            table.add(rows, ids)
            self._unsaved += len(ids)
        self._table = table
        if changes:
            self._change_id, self._token = changes[-1].id, changes[-1].token

    def size(self) -> int:
        with self._store.database.reading():
            self._catch_up()
            return 0 if self._table is None else int(self._table.index.ntotal)

    def search(self, query: Floats, count: int, allowed: Ints | None) -> list[int]:
        with self._store.database.reading():
            if not self.size() or (table := self._table) is None:
                return []
            if table.is_exact:
                return list(table.search(query, count, allowed).tolist())
            if allowed is None or len(allowed) > _SCANNED_EXACTLY:
                allowed = table.search(query, round(_OVERFETCH * count), allowed)
            scored = [(rows @ query, ids) for rows, ids in self._rows(np.sort(allowed))]
        if not scored:
            return []
        scores, ids = map(np.concatenate, zip(*scored, strict=True))
        return list(ids[np.argsort(-scores)[:count]].tolist())

    def save_if_due(self) -> None:
        size = 0 if self._table is None else self._table.index.ntotal
        due = self._unsaved >= np.clip(_UNSAVED_SHARE * size, _MIN_UNSAVED, _MAX_UNSAVED)
        if size and (due or not self._path.exists()):
            self.save()

    def save(self) -> None:
        """A snapshot that cannot be written only makes the next start slower."""
        database = self._store.database
        if database.is_read_only:
            return
        with database.reading():
            if not self.size() or self._table is None:
                return
            parts, change_id, token = self._table.serialised(), self._change_id, self._token
            self._unsaved = 0
        checksum = 0
        for part in parts:
            checksum = zlib.crc32(part, checksum)
        header = _HEADER.pack(_LAYOUT, self._space.id, change_id, token.encode(), checksum)
        with suppress(OSError), draft_of(self._path) as draft:
            with draft.open("wb") as file:
                file.writelines([header, *parts])
            # Under the write lock, so that vectors forgotten meanwhile never return to the disk.
            with database.writing():
                later = self._store.changes_from(self._namespace, change_id)
                if later and later[0].token == token and not any(c.removed for c in later[1:]):
                    os.replace(draft, self._path)


def _is_outgrown(table: Table, changes: Sequence[Change]) -> bool:
    growth = sum((c.last_object - c.first_object + 1) * (-1 if c.removed else 1) for c in changes)
    size = table.index.ntotal + growth
    return bool(
        size >= tables.COMPRESSED_FROM if isinstance(table, ExactTable) else table.is_outgrown(size)
    )
