"""Folders, globs and lists to the images in them."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from rover_agent.errors import BadImage
from rover_agent.evidence import Failure
from rover_agent.limits import MAX_FILES
from rover_agent.media.access import Access, real_path
from rover_agent.media.decode import SUFFIXES
from rover_agent.media.signatures import VIDEO_SUFFIXES, holds_image, video_format
from rover_agent.media.sources import Source, describe, locate, one_source, path_text, printable
from rover_agent.memory_files import is_memory_file

# Archivers and NAS boxes leave these, full of thumbnails and resource forks.
_SYSTEM_FOLDERS = ("__MACOSX", "@eaDir", "$RECYCLE.BIN")


@dataclass(frozen=True)
class Skipped:
    """A file in a folder that is not an image."""

    name: str


Found = Source | Failure | Skipped


def as_items(sources: object) -> Iterable[object]:
    """One source or many, as many."""
    single = isinstance(sources, str | bytes | bytearray | memoryview | Mapping) or any(
        hasattr(sources, trait) for trait in ("__array__", "read")
    )
    return sources if isinstance(sources, Iterable) and not single else [sources]


def discover(item: object, access: Access, keep_folders: bool = False) -> list[Found]:
    """What one item stands for. A bad item is returned as a failure, so that a batch goes on."""
    try:
        text = path_text(item)
        if text is None:
            return [one_source(item, access)]
        try:
            path = locate(text, access)
        except BadImage:
            if not glob.has_magic(text):
                raise
            return _bounded(_match(text, access), text)
        if path.is_dir() and not keep_folders:
            return _bounded(_walk(path, access, set()), text)
        return [Source.of_file(path, access)]
    except BadImage as error:
        return [Failure(source=describe(item), reason=str(error))]


def frames_in(folder: Path, access: Access) -> list[Path]:
    """The images directly in a folder, in natural order."""
    found = _bounded(_walk(folder, access, set()), str(folder))
    paths = [item.path for item in found if isinstance(item, Source) and item.path]
    if any(path.is_relative_to(folder) and path.parent != folder for path in paths):
        raise BadImage(f"{folder} holds other folders of images. Give each sequence's own folder.")
    return [path for path in paths if path.suffix.lower() not in VIDEO_SUFFIXES]


def _bounded(found: Iterable[Found], text: str) -> list[Found]:
    kept: list[Found] = []
    for entry in found:
        kept.append(entry)
        if len(kept) > MAX_FILES:
            raise BadImage(f"{text} holds over {MAX_FILES:,} files. Give its parts one by one.")
    if all(isinstance(entry, Skipped) for entry in kept):
        reason = (
            f"No images or videos were found in {printable(text)}. Check the folder or pattern."
        )
        kept.append(Failure(source=printable(text), reason=reason))
    return kept


def natural_order(name: str) -> list[str | int]:
    return [int(p) if i % 2 else p for i, p in enumerate(re.split(r"([0-9]+)", name.casefold()))]


def _match(pattern: str, access: Access) -> Iterator[Found]:
    """The pattern is matched during our own walk, so that it never lists a forbidden folder."""
    parts = Path(pattern).parts
    fixed = next(
        (index for index, part in enumerate(parts) if glob.has_magic(part)),
    )
    # A folder called "trip [2024]" is a name, not a pattern.
    while fixed < len(parts) - 1 and any(
        os.path.isdir(path) for path in access.candidates(str(Path(*parts[: fixed + 1])))
    ):
        fixed += 1
    start = str(Path(*parts[:fixed]))
    folders = access.candidates(start)
    if not folders:
        raise access.refusal(pattern)
    seen: set[Path] = set()
    for folder in filter(os.path.isdir, folders):
        yield from _walk(folder, access, seen, parts[fixed:])


def _walk(
    folder: Path, access: Access, seen: set[Path], pattern: tuple[str, ...] = ()
) -> Iterator[Found]:
    if folder in seen:  # a link back to a parent
        return
    seen = seen | {folder}
    try:
        names = sorted(os.listdir(folder), key=natural_order)
    except OSError as fault:
        reason = f"The folder cannot be listed ({fault.strerror}). Check its permissions."
        yield Failure(source=printable(str(folder)), reason=reason)
        return
    for name in names:
        if name.startswith(".") or name in _SYSTEM_FOLDERS:
            continue
        remainders = _remainders(name, pattern)
        if not remainders:
            continue
        path = real_path(folder / name)
        if not access.allows(path):
            link = printable(str(folder / name))
            yield Failure(source=link, reason=str(access.refusal(f"The link {link}")))
        elif os.path.isdir(path):
            for remainder in remainders:
                yield from _walk(path, access, seen, remainder)
        elif () in remainders and not is_memory_file(path):
            yield Source.of_file(path, access) if _is_media(path) else Skipped(printable(str(path)))


def _remainders(name: str, pattern: tuple[str, ...]) -> list[tuple[str, ...]]:
    """What is left of the pattern below `name`; an empty remainder matches everything."""
    if pattern in ((), ("**",)):
        return [()]
    if pattern[0] == "**":
        return [pattern, *_remainders(name, pattern[1:])]
    return [pattern[1:]] if fnmatch(name.casefold(), pattern[0].casefold()) else []


def _is_media(path: Path) -> bool:
    by_name = path.suffix.lower() in SUFFIXES | VIDEO_SUFFIXES
    return by_name or holds_image(path) or video_format(path) is not None


def image_names(items: Iterable[object], access: Access) -> tuple[list[str], list[str]]:
    """The files and URLs that these stand for, and why some stand for none."""
    found = [entry for item in items for entry in discover(item, access)]
    names = [entry.name for entry in found if isinstance(entry, Source)]
    return names, [entry.reason for entry in found if isinstance(entry, Failure)]
