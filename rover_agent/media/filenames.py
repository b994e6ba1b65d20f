"""File names as text: bytes that are not UTF-8, and accents that are spelled in two ways."""

import os
import re
import unicodedata
from pathlib import Path

_ESCAPED_BYTE = re.compile(r"\\u(dc[89a-f][0-9a-f])")


def printable(name: str) -> str:
    """File names that are not valid UTF-8 hold surrogates, which SQL and JSON reject."""
    return name.encode(errors="backslashreplace").decode()


def path_of(name: str) -> Path:
    """The path that `printable` wrote as `name`."""
    if os.path.lexists(name):
        return Path(name)
    return Path(_ESCAPED_BYTE.sub(lambda escape: chr(int(escape[1], 16)), name))


def composed(name: str) -> str:
    """The form in which names are compared. Macs store "é" as "e" and an accent."""
    return unicodedata.normalize("NFC", name)


def on_disk(path: Path) -> Path:
    """The spelling under which `path` exists, or `path` itself if there is none."""
    spelled = path_of(str(path))
    if os.path.lexists(spelled):
        return spelled
    if str(spelled).isascii():
        return path
    found = Path()
    for depth, part in enumerate(spelled.parts):
        if (entry := _entry_called(part, found)) is None:
            return found.joinpath(*spelled.parts[depth:])
        found = entry
    return found


def _entry_called(name: str, folder: Path) -> Path | None:
    for spelling in (name, composed(name), unicodedata.normalize("NFD", name)):
        if os.path.lexists(folder / spelling):
            return folder / spelling
    return None
