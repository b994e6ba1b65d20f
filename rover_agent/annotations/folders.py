"""Listing and reading a data set's files, within what `Access` allows."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from rover_agent.errors import RoverError
from rover_agent.files import read_text
from rover_agent.limits import MAX_FILES, MAX_NESTING
from rover_agent.media.access import Access, real_path
from rover_agent.media.discovery import is_passed_over, natural_order
from rover_agent.media.filenames import composed


def folded(name: str) -> str:
    """Return a file's name as Windows and Macs compare it."""
    return composed(name).casefold()


def path_parts(written: str) -> list[str]:
    """Split a path that was written on any system."""
    return [part for part in written.strip().replace("\\", "/").split("/") if part not in ("", ".")]


@dataclass(frozen=True)
class Listing:
    files: list[Path] = field(default_factory=list)
    folders: list[Path] = field(default_factory=list)
    # Why the folder could not be listed.
    refusal: str | None = None


class Folders:
    """Lists each folder once.

    Unlike `media.discovery`, it leaves links unresolved: a label and its image are paired by
    their names and places, which a link's target does not share.
    """

    def __init__(self, access: Access) -> None:
        self.access = access
        self._listings: dict[Path, Listing] = {}

    def allowed(self, path: Path) -> Path:
        """Return the real path. Raises BadImage if it may not be read."""
        resolved = real_path(path)
        if not self.access.allows(resolved):
            raise self.access.refusal(str(path))
        return resolved

    def text(self, path: Path, max_bytes: int) -> str:
        return read_text(self.allowed(path), max_bytes)

    def listing(self, folder: Path) -> Listing:
        """Return what is directly in `folder`, in natural order."""
        if folder not in self._listings:
            self._listings[folder] = self._list(folder)
        return self._listings[folder]

    def called(self, names: Iterable[str], parent: Path) -> list[Path]:
        """Return the folders in `parent` that have one of `names`, in any case."""
        wanted = set(map(folded, names))
        return [folder for folder in self.listing(parent).folders if folded(folder.name) in wanted]

    def walk(self, top: Path) -> Iterator[Path]:
        """Yield `top` and every folder below it."""
        count = 0
        pending: list[tuple[Path, frozenset[Path]]] = [(top, frozenset())]
        while pending:
            folder, parents = pending.pop()
            resolved = real_path(folder)
            if resolved in parents:  # a link back to a parent
                continue
            listing = self.listing(folder)
            count += len(listing.files) + len(listing.folders)
            if count > MAX_FILES or len(parents) > MAX_NESTING:
                raise RoverError(
                    f"{top} holds over {MAX_FILES:,} files, or over {MAX_NESTING} levels of "
                    "folders. Give a part of it."
                )
            yield folder
            pending += [(child, parents | {resolved}) for child in reversed(listing.folders)]

    def _list(self, folder: Path) -> Listing:
        try:
            names = sorted(os.listdir(self.allowed(folder)))
        except RoverError as fault:
            return Listing(refusal=str(fault))
        except OSError as fault:
            return Listing(refusal=f"{folder} cannot be listed ({fault.strerror}). Check it.")
        listing = Listing()
        for name in sorted(names, key=natural_order):
            if not is_passed_over(name):
                path = folder / name
                entries = listing.folders if os.path.isdir(path) else listing.files
                entries.append(path)
        return listing


def with_suffix(files: Iterable[Path], *suffixes: str) -> list[Path]:
    return [file for file in files if file.suffix.lower() in suffixes]
