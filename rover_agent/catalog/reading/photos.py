"""From the text in an image column to paths and URLs."""

import os
import re
from collections import defaultdict
from functools import cached_property
from itertools import islice
from pathlib import Path

from rover_agent.limits import MAX_FILES
from rover_agent.media.access import Access, real_path
from rover_agent.media.sources import path_text

_BETWEEN_URLS = re.compile(r"[\s,;|]+(?=(?:https?:)?//)", re.IGNORECASE)
_SEARCH_DEPTH = 3


class PhotoFinder:
    """Exports from Windows have backslashes, drive letters and any letter case."""

    def __init__(self, folder: Path, access: Access) -> None:
        self._folder, self._access = folder, access

    def places(self, cell: str) -> list[str]:
        if not cell:
            return []
        if re.match(r"(https?:)?//", cell, re.IGNORECASE):
            urls = (url.strip(" ,;|") for url in _BETWEEN_URLS.split(cell))
            return [f"https:{url}" if url.startswith("//") else url for url in urls]
        if path_text(cell) is None:
            return [cell]
        if (whole := self._file(cell)) is not None:
            return [whole]
        parts = [part.strip() for part in re.split(r"[|;,\n]", cell) if part.strip()]
        if len(parts) > 1 and all("." in part for part in parts):
            return [place for part in parts for place in self.places(part)]
        return [str(self._folder / cell)]  # reading it will say that it is missing

    def _file(self, text: str) -> str | None:
        spelled = (path_text(text) or text).replace("\\", "/")
        for path in (self._folder / text, self._folder / spelled):
            if self._access.allows(real_path(path)) and os.path.isfile(path):
                return str(real_path(path))
        wanted = [part for part in spelled.casefold().split("/") if part not in ("", ".")]
        if not wanted:
            return None
        # One path must end in the other, or `a/1.jpg` would stand in for a missing `b/1.jpg`.
        fitting = [
            path
            for parts, path in self._below[wanted[-1]]
            if parts[-len(wanted) :] == wanted or wanted[-len(parts) :] == parts
        ]
        return str(real_path(fitting[0])) if len(fitting) == 1 else None

    @cached_property
    def _below(self) -> dict[str, list[tuple[list[str], Path]]]:
        """The files under the catalog's folder, by name."""
        found = defaultdict(list)
        if self._access.allows(self._folder):
            for root, folders, names in islice(os.walk(self._folder), MAX_FILES):
                parts = [part.casefold() for part in Path(root).relative_to(self._folder).parts]
                folders[:] = [f for f in folders if f[0] != "." and len(parts) < _SEARCH_DEPTH]
                for name in names:
                    found[name.casefold()].append(([*parts, name.casefold()], Path(root, name)))
        return found
