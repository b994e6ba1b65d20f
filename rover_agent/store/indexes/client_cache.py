"""Where a machine keeps the snapshots of memories that are on servers, and for how long."""

import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path

from rover_agent.memory_files import INDEX_FOLDER
from rover_agent.perception.hub import cache_folder
from rover_agent.store.changes import ChangeLog
from rover_agent.store.database import Database
from rover_agent.store.indexes.snapshots import read_position, snapshot_path

_UNUSED_SECONDS = 30 * 24 * 3600


def snapshot_folder(database: Database) -> Path:
    """The memory's own folder, or for a server one in this user's cache."""
    if database.folder is not None:
        return database.folder
    name = hashlib.sha256(database.location.encode()).hexdigest()[:24]
    try:
        return cache_folder() / "servers" / name
    except RuntimeError:  # a user without a home, for whom nothing is kept
        return Path(os.devnull) / name


def folders_holding(database: Database, namespace: str) -> set[Path]:
    """Where this user may have the namespace's snapshot, also by another URL of the same server."""
    own = snapshot_folder(database)
    folders = {own}
    if database.folder is None:
        log = ChangeLog(database)
        for folder in own.parent.glob("*"):
            position = read_position(snapshot_path(folder, namespace))
            if position is not None and log.holds(*position):
                folders.add(folder)
    return folders


def sweep(database: Database) -> None:
    """Delete the snapshots of a server's forgotten namespaces, and any that are long unused."""
    folder = snapshot_folder(database)
    log = ChangeLog(database)
    for path in folder.parent.glob(f"*/{INDEX_FOLDER}/*"):
        is_own_snapshot = path.is_relative_to(folder) and path.suffix == ".faiss"
        position = read_position(path) if is_own_snapshot else None
        is_forgotten = position is not None and not log.holds(*position)
        with suppress(OSError):
            if is_forgotten or time.time() - path.stat().st_mtime > _UNUSED_SECONDS:
                path.unlink()


class ScanTally:
    """Counts scans across this machine's processes, as the length of a file beside a snapshot."""

    def __init__(self, snapshot: Path) -> None:
        self._path = snapshot.with_name(f"{snapshot.name}.scans")
        # All that there is if the cache cannot be written.
        self._own = 0

    def add(self) -> None:
        self._own += 1
        with suppress(OSError):
            make_private_folder(self._path.parent)
            with self._path.open("ab") as file:
                file.write(b".")

    def count(self) -> int:
        """0 unless this process has scanned too."""
        with suppress(OSError):
            if self._own:
                return max(self._own, self._path.stat().st_size)
        return self._own

    def reset(self) -> None:
        self._own = 0
        with suppress(OSError):
            self._path.unlink()


def make_private_folder(folder: Path) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
