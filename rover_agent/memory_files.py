"""Keeping every reader of users' files away from a memory's own files.

Closing any of SQLite's files outside SQLite drops all of the process's locks on it. Another
process then takes the memory for unused, and deletes the log that holds the latest commits.
"""

import os
import re
import threading
from contextlib import suppress
from io import BufferedReader
from pathlib import Path
from weakref import WeakKeyDictionary

from rover_agent.errors import BadImage

DATABASE_NAME = "memory.sqlite"
INDEX_FOLDER = "index"
_DATABASE_FILES = tuple(DATABASE_NAME + ending for ending in ("", "-wal", "-shm", "-journal"))
_SNAPSHOT_NAME = re.compile(r"[0-9a-f]{24}\.faiss(\..*)?")

# A link can give a file any name, so the files of open memories are also known by their inodes.
_open_inodes: WeakKeyDictionary[object, set[tuple[int, int]]] = WeakKeyDictionary()
_lock = threading.Lock()


def _inode(path: Path) -> tuple[int, int] | None:
    with suppress(OSError, ValueError):
        status = path.stat()
        if status.st_ino:  # some file systems have none
            return status.st_dev, status.st_ino
    return None


def protect(owner: object, folder: Path) -> None:
    """Know the database in `folder` under any name, until `owner` is released."""
    database = os.path.realpath(folder / DATABASE_NAME)
    paths = [Path(database + name.removeprefix(DATABASE_NAME)) for name in _DATABASE_FILES]
    with _lock:
        _open_inodes[owner] = {inode for path in paths if (inode := _inode(path))}


def release(owner: object) -> None:
    with _lock:
        _open_inodes.pop(owner, None)


def is_memory_file(path: Path) -> bool:
    """Whether `path` leads to the database, log or index of any memory. Nothing is opened."""
    spellings = [path, Path(os.path.realpath(path))] if os.path.islink(path) else [path]
    for spelling in spellings:
        if spelling.name.casefold() in _DATABASE_FILES:
            return True
        if spelling.parent.name == INDEX_FOLDER and _SNAPSHOT_NAME.fullmatch(spelling.name):
            return True
    inode = _inode(path)
    with _lock:
        return any(inode in inodes for inodes in _open_inodes.values())


def refuse_memory_file(path: Path) -> None:
    if is_memory_file(path):
        raise BadImage(f"{path} is one of a memory's own files. Give another file.")


def open_user_file(path: Path) -> BufferedReader:
    """The one way to open a file that a user has named or that a walk has met."""
    refuse_memory_file(path)
    return path.open("rb")
