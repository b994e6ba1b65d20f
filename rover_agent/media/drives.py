"""Telling a deleted file from one whose drive is not connected."""

import os
from collections.abc import Iterable
from pathlib import Path

from rover_agent.media.access import Access
from rover_agent.media.discovery import Walker
from rover_agent.media.sources import Source


def is_absent(path: Path) -> bool:
    """A file that cannot be reached, for want of permission or a network, is not absent."""
    if not path.is_absolute():  # a URL, a handle or a stream
        return False
    try:
        path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return True
    except (OSError, ValueError):
        return False
    return False


def mount_points(folders: Iterable[Path]) -> set[Path]:
    """Where the drives that hold these folders are mounted, apart from the system's own."""
    ancestors = {ancestor for folder in folders for ancestor in (folder, *folder.parents)}
    return {path for path in ancestors if path != path.parent and os.path.ismount(path)}


def nearest_existing(path: Path) -> Path:
    return next((folder for folder in path.parents if os.path.lexists(folder)), path.parents[-1])


def holds_own_pictures(folder: Path, access: Access) -> bool:
    """False for what an unmounted drive leaves: a bare mount point, or a folder of other drives."""
    if not access.allows(folder):
        return False
    device = _device(folder)
    return any(
        isinstance(entry, Source) and entry.path is not None and _device(entry.path) == device
        for entry in Walker(access).walk(folder)
    )


def _device(path: Path) -> int | None:
    """That of the folder, since on an overlay file system a file's own may differ."""
    try:
        return (path if path.is_dir() else path.parent).stat().st_dev
    except OSError:
        return None
