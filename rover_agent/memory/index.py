"""The FAISS index of one namespace: a snapshot on disk, plus the store's changes since then."""

import hashlib
import os
import struct
import sys
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import faiss
import numpy as np

from rover_agent.files import draft_of
from rover_agent.geometry import Floats, Ints
from rover_agent.memory.records import Change, Space
from rover_agent.memory.scoring import index_rows
from rover_agent.memory.store import Store

# Layout, space id, change id, change token, checksum of the rest.
_HEADER = struct.Struct("<8sqq16sI")
_LAYOUT = b"ROVRIDX1"
# Rewriting a snapshot costs its whole size, so it waits until catching up costs a fair share.
_MIN_UNSAVED, _UNSAVED_SHARE = 2_000, 0.1

if sys.platform == "darwin":
    # FAISS and torch each bring an OpenMP runtime; they only coexist if one starts no threads.
    os.environ.setdefault("KMP_DUPLICATE_LIB_OK", "TRUE")


def snapshot_path(folder: Path, namespace: str) -> Path:
    return folder / "index" / f"{hashlib.sha256(namespace.encode()).hexdigest()[:24]}.faiss"


def delete_snapshots(folder: Path, namespace: str) -> None:
    """Drafts too: a killed writer leaves one behind."""
    path = snapshot_path(folder, namespace)
    for file in path.parent.glob(f"{path.name}*"):
        file.unlink(missing_ok=True)


class VectorIndex:
    """FAISS is not thread-safe, so every use happens inside a database transaction's lock."""

    def __init__(self, store: Store, namespace: str, space: Space) -> None:
        self._store, self._namespace, self._space = store, namespace, space
        self._path = snapshot_path(store.database.folder, namespace)
        self._index: Any = None
        self._change_id, self._token = 0, ""
        self._unsaved = 0
        self._load()

    def _load(self) -> None:
        with suppress(OSError, struct.error, RuntimeError, UnicodeError):  # then it is rebuilt
            content = self._path.read_bytes()
            layout, space_id, change_id, token, checksum = _HEADER.unpack_from(content)
            body = np.frombuffer(content, np.uint8, offset=_HEADER.size)
            if (layout, space_id, checksum) == (_LAYOUT, self._space.id, zlib.crc32(body.data)):
                self._index = faiss.deserialize_index(body)
                self._change_id, self._token = change_id, token.decode()

    def _changes_since(self) -> list[Change] | None:
        """None if the store's history no longer holds the change that this index has reached."""
        changes = self._store.changes_from(self._namespace, self._change_id)
        if not self._change_id:
            return changes
        return changes[1:] if changes and changes[0].token == self._token else None

    def _catch_up(self) -> None:
        changes = self._changes_since()
        # Cleared first, so that an interruption half-way leads to a rebuild, not to duplicates.
        index, reached = self._index, (self._change_id, self._token)
        self._index, self._change_id, self._token = None, 0, ""
        if changes is None:
            index, reached, changes = None, (0, ""), self._changes_since() or []
        spans = [np.arange(c.first_object, c.last_object + 1) for c in changes if c.removed]
        if spans and index is not None:
            self._unsaved += index.remove_ids(np.concatenate(spans))
        for change in (change for change in changes if not change.removed):
            ids, *columns = self._store.indexed_rows(self._space, change)
            if len(ids):
                rows = index_rows(*columns)
                if index is None:
                    kind = faiss.METRIC_INNER_PRODUCT
                    index = faiss.index_factory(rows.shape[1], "IDMap,SQfp16", kind)
                index.add_with_ids(rows, ids)
                self._unsaved += len(ids)
        self._index = index
        self._change_id, self._token = (changes[-1].id, changes[-1].token) if changes else reached

    def size(self) -> int:
        with self._store.database.reading():
            self._catch_up()
            return 0 if self._index is None else int(self._index.ntotal)

    def search(self, query: Floats, count: int, allowed: Ints | None) -> list[int]:
        with self._store.database.reading():
            if not (size := self.size()):
                return []
            if sys.platform == "darwin":
                faiss.omp_set_num_threads(1)
            selector = None if allowed is None else faiss.IDSelectorBatch(allowed)
            parameters = faiss.SearchParameters(sel=selector)
            _, ids = self._index.search(query[None], min(count, size), params=parameters)
            return [int(id_) for id_ in ids[0] if id_ >= 0]

    def save_if_due(self) -> None:
        size = 0 if self._index is None else self._index.ntotal
        due = self._unsaved >= max(_MIN_UNSAVED, _UNSAVED_SHARE * size)
        if size and (due or not self._path.exists()):
            self.save()

    def save(self) -> None:
        """A snapshot that cannot be written only makes the next start slower."""
        database = self._store.database
        with database.reading():
            if not self.size():
                return
            body = faiss.serialize_index(self._index)
            change_id, token = self._change_id, self._token
            self._unsaved = 0
        header = _HEADER.pack(_LAYOUT, self._space.id, change_id, token.encode(), zlib.crc32(body))
        with suppress(OSError), draft_of(self._path) as draft:
            with draft.open("wb") as file:
                file.write(header)
                file.write(body)
            # Under the write lock, so that vectors forgotten meanwhile never return to the disk.
            with database.writing():
                later = self._store.changes_from(self._namespace, change_id)
                if later and later[0].token == token and not any(c.removed for c in later[1:]):
                    os.replace(draft, self._path)
