"""From the text in an image column to paths and URLs."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path

from rover_agent.files import WESTERN
from rover_agent.limits import MAX_FILES, MAX_LINK_CHARACTERS, MAX_NESTING
from rover_agent.media.access import Access, real_path
from rover_agent.media.decode import SUFFIXES
from rover_agent.media.filenames import composed, printable
from rover_agent.media.sources import path_text

_URL_START = re.compile(r"(https?:)?//", re.IGNORECASE)
_BEFORE_URL = re.compile(r"[\s,;|](?=(?:https?:)?//)", re.IGNORECASE)
_BETWEEN_PATHS = re.compile(r"[|;,\n]")
_ENDING = re.compile(r"(\.\w{3,5})(?=$|[?#|;,\n])")
_SEARCH_DEPTH = 3
_MAGENTO_FOLDERS = (
    "pub/media/catalog/product",
    "pub/media/import",
    "var/import/images",
    "media/catalog/product",
    "media/import",
)

# A path's parts, as they are compared.
_Parts = tuple[str, ...]


def is_url(cell: str) -> bool:
    """Say whether a cell starts with a web address."""
    return bool(_URL_START.match(cell))


def looks_like_photo(cell: str) -> bool:
    """Say whether a cell names a file with an image's ending, or holds an image itself."""
    start = cell[:MAX_LINK_CHARACTERS].lower()
    return start.startswith("data:image/") or not SUFFIXES.isdisjoint(_ENDING.findall(start))


def is_too_long(place: str) -> bool:
    """Say whether a path or URL is past the limits on its length and its folders."""
    if place[:5].lower() == "data:":
        return False
    return len(place) > MAX_LINK_CHARACTERS or place.count("/") + place.count("\\") > MAX_NESTING


def _urls(cell: str) -> list[str]:
    urls = filter(None, (url.strip(" \t\r\n,;|") for url in _BEFORE_URL.split(cell)))
    return [f"https:{url}" if url.startswith("//") else url for url in urls]


class PhotoFinder:
    """Exports from Windows have backslashes, drive letters and any letter case."""

    def __init__(self, folder: Path, access: Access, encoding: str | None) -> None:
        self._folder = folder
        self._access = access
        self._encoding = encoding or WESTERN

    def places(self, cell: str) -> list[str]:
        """Return the paths and URLs that a cell lists."""
        if is_url(cell):
            return _urls(cell)
        if path_text(cell) is None:
            return [cell]
        whole = self._file(cell)
        if whole is not None:
            return [whole]
        parts = [part.strip() for part in _BETWEEN_PATHS.split(cell) if part.strip()]
        if len(parts) > 1 and all("." in part for part in parts):
            return [place for part in parts for place in self.places(part)]
        return [str(self._folder / cell)]  # reading it will say that it is missing

    def _file(self, text: str) -> str | None:
        if is_too_long(text) or "\0" in text:
            return None
        spelled = (path_text(text) or text).replace("\\", "/")
        for candidate in self._candidates(text, spelled):
            path = real_path(candidate)
            if self._access.allows(path) and os.path.isfile(path):
                return str(path)
        fitting = self._fitting(self._parts(spelled))
        return str(real_path(fitting[0])) if len(fitting) == 1 else None

    def _candidates(self, text: str, spelled: str) -> Iterator[Path]:
        yield self._folder / text
        if spelled != text:
            yield self._folder / spelled
        for folder in _MAGENTO_FOLDERS:
            if os.path.isdir(self._folder / folder):
                yield self._folder / folder / spelled.lstrip("/")

    def _parts(self, path: str) -> _Parts:
        return tuple(self._folded(part) for part in path.split("/") if part not in ("", "."))

    def _folded(self, name: str) -> str:
        # An archive made on Windows leaves names in the same code page as its table.
        if printable(name) != name:
            name = os.fsencode(name).decode(self._encoding, errors="replace")
        return composed(name.casefold())

    def _fitting(self, wanted: _Parts) -> list[Path]:
        """One path must end in the other, or `a/1.jpg` would stand in for a missing `b/1.jpg`."""
        longer = self._by_ending.get(wanted, [])
        if len(longer) > 1:
            return longer
        lengths = range(1, min(len(wanted), _SEARCH_DEPTH + 2))
        shorter = [path for length in lengths for path in self._below.get(wanted[-length:], [])]
        return longer + shorter

    @cached_property
    def _below(self) -> dict[_Parts, list[Path]]:
        """The files under the catalog's folder."""
        found: dict[_Parts, list[Path]] = defaultdict(list)
        if not self._access.allows(self._folder):
            return found
        for root, folders, names in islice(os.walk(self._folder), MAX_FILES):
            parts = self._parts(Path(root).relative_to(self._folder).as_posix())
            is_deepest = len(parts) >= _SEARCH_DEPTH
            folders[:] = [] if is_deepest else [name for name in folders if name[0] != "."]
            for name in names:
                found[*parts, self._folded(name)].append(Path(root, name))
        return found

    @cached_property
    def _by_ending(self) -> dict[_Parts, list[Path]]:
        found: dict[_Parts, list[Path]] = defaultdict(list)
        for parts, paths in self._below.items():
            for start in range(len(parts)):
                found[parts[start:]] += paths
        return found
