"""Which remembered sources a name, folder or pattern stands for."""

import glob
import os
from collections.abc import Collection, Sequence
from fnmatch import fnmatch

from rover_agent.errors import RoverError
from rover_agent.media.access import Access, real_path
from rover_agent.media.filenames import composed, printable
from rover_agent.media.sources import one_source, path_text
from rover_agent.video.stream import stream_source


def spellings(item: object, access: Access) -> list[str]:
    """The names under which `item` may be stored. No file is read."""
    if isinstance(item, str) and "://" in item and path_text(item) is None:
        return [item, *_stream_of(item)]
    if (text := path_text(item)) is None:
        return [one_source(item, access).name]
    if not text.strip():
        raise RoverError("The source is empty. Give a remembered image, a folder or a pattern.")
    paths = [text, real_path(text), *access.candidates(text)]
    return list(dict.fromkeys(printable(str(path)) for path in paths))


def _stream_of(url: str) -> list[str]:
    """The stream of a camera is not stored under its URL."""
    try:
        return [stream_source(url)]
    except RoverError:
        return []


def matching(item: object, names: Collection[str], access: Access) -> list[str]:
    """An exact name wins over a folder, and a folder over a pattern."""
    options = spellings(item, access)
    if exact := [option for option in options if option in names]:
        return exact[:1]
    options = [composed(option) for option in options]
    folders = tuple(option.rstrip(os.sep) + os.sep for option in options)
    patterns = options if glob.has_magic(options[0]) else []
    forms = {name: composed(name) for name in names}
    return (
        [name for name, form in forms.items() if form in options]
        or [name for name, form in forms.items() if form.startswith(folders)]
        or [name for name, form in forms.items() if any(_fits(form, one) for one in patterns)]
    )


def _fits(name: str, pattern: str) -> bool:
    """As in a shell: `*` stays within one folder, and `**` crosses any number."""

    def fits(parts: list[str], wanted: list[str]) -> bool:
        if not wanted:
            return not parts
        if wanted[0] == "**":
            return any(fits(parts[at:], wanted[1:]) for at in range(len(parts) + 1))
        return bool(parts) and fnmatch(parts[0], wanted[0]) and fits(parts[1:], wanted[1:])

    return fits(name.casefold().split(os.sep), pattern.casefold().split(os.sep))


def ending_in(text: str, names: Sequence[str]) -> str | None:
    """The one source whose path ends in `text`, as when a model gives only the file's name."""
    ending = os.sep + composed(printable(text))
    found = [name for name in names if composed(name).endswith(ending)]
    if len(found) > 1:
        raise RoverError(f"{text} could be any of {', '.join(found[:5])}. Give the full path.")
    return found[0] if found else None


def containing(text: str, names: Sequence[str]) -> list[str]:
    """The names that have `text` in them, in any case and either Unicode form."""
    wanted = composed(text).casefold()
    return [name for name in names if wanted in composed(name).casefold()]
