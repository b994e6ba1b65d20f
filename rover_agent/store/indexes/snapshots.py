"""A FAISS table in a file, with the place in the log of changes that it had reached."""

import hashlib
import struct
import zlib
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

from rover_agent.memory_files import INDEX_FOLDER
from rover_agent.store.indexes import faiss_tables
from rover_agent.store.indexes.faiss_tables import FaissTable

# Layout, space id, the id and token of the last log entry, checksum of the rest.
_HEADER = struct.Struct("<8sqq16sI")
_LAYOUT = b"ROVRIDX2"
# A compressed table in this layout may hold codes that a removal has spoiled.
_UNCLEARED_LAYOUT = b"ROVRIDX1"
_PIECE_BYTES = 1 << 20
_UNREADABLE = (OSError, struct.error, RuntimeError, ValueError)


class Position(NamedTuple):
    """The log entry that a table has reached."""

    entry_id: int = 0
    token: str = ""


class Snapshot(NamedTuple):
    table: FaissTable
    position: Position


class _CheckedFile:
    """Takes the checksum of what is written through it."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.checksum = 0
        self.fault: OSError | None = None

    def write(self, data: bytes) -> int:
        self.checksum = zlib.crc32(data, self.checksum)
        try:
            self._file.write(data)
        except OSError as fault:  # kept for later, since it cannot pass through FAISS
            self.fault = fault
        return len(data)


def snapshot_path(folder: Path, namespace: str) -> Path:
    name = hashlib.sha256(namespace.encode()).hexdigest()[:24]
    return folder / INDEX_FOLDER / f"{name}.faiss"


def delete_snapshots(folder: Path, namespace: str) -> None:
    """Drafts too: a killed writer leaves one behind."""
    path = snapshot_path(folder, namespace)
    for file in path.parent.glob(f"{path.name}*"):
        file.unlink(missing_ok=True)


def write_snapshot(path: Path, space_id: int, snapshot: Snapshot) -> None:
    entry_id, token = snapshot.position
    with path.open("wb") as file:
        file.seek(_HEADER.size)
        body = _CheckedFile(file)
        snapshot.table.write(body)
        if body.fault is not None:
            raise body.fault
        file.seek(0)
        file.write(_HEADER.pack(_LAYOUT, space_id, entry_id, token.encode(), body.checksum))


def read_snapshot(path: Path, space_id: int) -> Snapshot | None:
    """None if it is missing, damaged or of another space."""
    with suppress(*_UNREADABLE), path.open("rb") as file:
        layout, own_space_id, entry_id, token, checksum = _HEADER.unpack(file.read(_HEADER.size))
        # Checked first, since FAISS trusts what it reads.
        if own_space_id != space_id or checksum != _checksum_of_rest(file):
            return None
        file.seek(_HEADER.size)
        if layout == _LAYOUT or (layout == _UNCLEARED_LAYOUT and faiss_tables.holds_exact(file)):
            return Snapshot(faiss_tables.restored(file), Position(entry_id, token.decode()))
    return None


def read_position(path: Path) -> Position | None:
    """From the header alone. None if there is none."""
    with suppress(*_UNREADABLE), path.open("rb") as file:
        _, _, entry_id, token, _ = _HEADER.unpack(file.read(_HEADER.size))
        return Position(entry_id, token.decode())
    return None


def _checksum_of_rest(file: BinaryIO) -> int:
    checksum = 0
    for piece in iter(partial(file.read, _PIECE_BYTES), b""):
        checksum = zlib.crc32(piece, checksum)
    return checksum
