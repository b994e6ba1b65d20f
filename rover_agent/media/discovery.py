"""Folders, globs and lists to the images in them."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path

from rover_agent.errors import BadImage
from rover_agent.evidence import Failure
from rover_agent.limits import MAX_FILES
from rover_agent.media.access import Access, real_path
from rover_agent.media.companions import companions
from rover_agent.media.decode import RAW_SUFFIXES, SUFFIXES
from rover_agent.media.filenames import composed, printable
from rover_agent.media.signatures import (
    SHARED_VIDEO_SUFFIXES,
    VIDEO_SUFFIXES,
    holds_image,
    video_format,
)
from rover_agent.media.sources import Source, describe, locate, one_source, path_text
from rover_agent.memory_files import is_memory_file

# Archivers, systems and NAS boxes fill these with thumbnails, deleted files and old versions.
_SYSTEM_FOLDERS = frozenset(
    {
        "__macosx",
        "$recycle.bin",
        "system volume information",
        "lost+found",
        "network trash folder",
        "#recycle",
        "#snapshot",
        "~snapshot",
        "@eadir",
        "@sharesnap",
        "@recycle",
        "@recently-snapshot",
        "@__thumb",
    }
)
# Old Windows' bin, which in any other case may be a user's own folder.
_RECYCLER = "RECYCLER"
# What the commands draw into the working folder.
_OWN_DRAWINGS = frozenset(
    {"rover-demo.png", "rover-found.png", "rover-mask.png", "rover-timeline.png"}
)


@dataclass(frozen=True)
class Skipped:
    """A file that is not an image, or that accompanies a photo."""

    name: str
    # Set if it could have been remembered.
    source: Source | None = None


Found = Source | Failure | Skipped


def as_items(sources: object) -> Iterable[object]:
    """One source or many, as many."""
    single = isinstance(sources, str | bytes | bytearray | memoryview | Mapping) or any(
        hasattr(sources, trait) for trait in ("__array__", "read")
    )
    return sources if isinstance(sources, Iterable) and not single else [sources]


@dataclass
class Walker:
    """Lists what items stand for. With `keep_folders`, a folder is one source."""

    access: Access
    keep_folders: bool = False
    # The folders that links have led to, and that were listed whole.
    linked_folders: set[Path] = field(default_factory=set)

    def discover(self, item: object) -> list[Found]:
        """A bad item is returned as a failure, so that a batch goes on."""
        try:
            text = path_text(item)
            if text is None:
                return [one_source(item, self.access)]
            try:
                path = locate(text, self.access)
            except BadImage:
                if not glob.has_magic(text):
                    raise
                return _bounded(self._match(text), text)
            if path.is_dir() and not self.keep_folders:
                return _bounded(self.walk(path), text)
            return [Source.of_file(path, self.access)]
        except BadImage as error:
            return [Failure(source=describe(item), reason=str(error))]

    def _match(self, pattern: str) -> Iterator[Found]:
        """The pattern is matched during the walk, so that it never lists a forbidden folder."""
        parts = Path(pattern).parts
        folders = self.pattern_folders(pattern)
        if not folders:
            raise self.access.refusal(pattern)
        remainder = parts[self._fixed_parts(parts) :]
        met = set()  # "**" can reach a file in several ways
        for folder in filter(os.path.isdir, folders):
            for entry in self.walk(folder, remainder):
                if entry not in met:
                    met.add(entry)
                    yield entry

    def pattern_folders(self, text: str) -> list[Path]:
        """Where the matching of a pattern may start. Plain paths have none."""
        parts = Path(text).parts
        return self._places(parts[: self._fixed_parts(parts)]) if glob.has_magic(text) else []

    def _fixed_parts(self, parts: tuple[str, ...]) -> int:
        fixed = next(index for index, part in enumerate(parts) if glob.has_magic(part))
        # A folder called "trip [2024]" is a name, not a pattern.
        while fixed < len(parts) - 1 and any(map(os.path.isdir, self._places(parts[: fixed + 1]))):
            fixed += 1
        return fixed

    def _places(self, parts: tuple[str, ...]) -> list[Path]:
        return self.access.candidates(str(Path(*parts)))

    def walk(
        self, folder: Path, pattern: tuple[str, ...] = (), parents: frozenset[Path] = frozenset()
    ) -> Iterator[Found]:
        if folder in parents:  # a link back to a parent
            return
        try:
            names = sorted(os.listdir(folder), key=natural_order)
        except OSError as fault:
            reason = f"The folder cannot be listed ({fault.strerror}). Check its permissions."
            yield Failure(source=printable(str(folder)), reason=reason)
            return
        for name in names:
            if not is_passed_over(name) and (remainders := _remainders(name, pattern)):
                yield from self._visit(folder / name, remainders, parents | {folder})

    def _visit(
        self, entry: Path, remainders: list[tuple[str, ...]], parents: frozenset[Path]
    ) -> Iterator[Found]:
        path = real_path(entry)
        if not self.access.allows(path):
            link = printable(str(entry))
            yield Failure(source=link, reason=str(self.access.refusal(f"The link {link}")))
        elif os.path.isdir(path):
            if path != entry and () in remainders:
                self.linked_folders.add(path)
            for remainder in remainders:
                yield from self.walk(path, remainder, parents)
        elif () in remainders and not is_memory_file(path):
            is_media = _is_media(path)
            yield Source.of_file(path, self.access) if is_media else Skipped(printable(str(path)))


def discover(item: object, access: Access) -> list[Found]:
    """The sources that one item stands for, with its failures and skipped files."""
    return Walker(access).discover(item)


def frames_in(folder: Path, access: Access) -> list[Path]:
    """The images directly in a folder, in natural order."""
    paths = files_among(_bounded(Walker(access).walk(folder), str(folder)))
    if any(path.is_relative_to(folder) and path.parent != folder for path in paths):
        raise BadImage(f"{folder} holds other folders of images. Give each sequence's own folder.")
    videos = VIDEO_SUFFIXES | SHARED_VIDEO_SUFFIXES
    return [path for path in paths if path.suffix.lower() not in videos]


def files_among(found: Iterable[Found]) -> list[Path]:
    return [entry.path for entry in found if isinstance(entry, Source) and entry.path]


def skipping(found: Iterable[Found], paths: set[Path]) -> list[Found]:
    return [
        Skipped(entry.name, entry) if isinstance(entry, Source) and entry.path in paths else entry
        for entry in found
    ]


def _bounded(found: Iterable[Found], text: str) -> list[Found]:
    kept: list[Found] = []
    for entry in found:
        kept.append(entry)
        if len(kept) > MAX_FILES:
            raise BadImage(f"{text} holds over {MAX_FILES:,} files. Give its parts one by one.")
    if all(isinstance(entry, Skipped) for entry in kept):
        name = printable(text)
        reason = f"No images or videos were found in {name}. Check the folder or pattern."
        kept.append(Failure(source=name, reason=reason))
    return skipping(kept, companions(files_among(kept)))


def natural_order(name: str) -> list[str | int]:
    """Numbers count as numbers, so that "frame9" comes before "frame10"."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def is_passed_over(name: str) -> bool:
    """Whether a file or folder is hidden, or belongs to a system and not to the user."""
    is_system_folder = name.casefold() in _SYSTEM_FOLDERS or name == _RECYCLER
    return is_system_folder or name.startswith(".") or name in _OWN_DRAWINGS


def _remainders(name: str, pattern: tuple[str, ...]) -> list[tuple[str, ...]]:
    """What is left of the pattern below `name`; an empty remainder matches everything."""
    if pattern in ((), ("**",)):
        return [()]
    if pattern[0] == "**":
        return [pattern, *_remainders(name, pattern[1:])]
    fits = fnmatch(composed(name).casefold(), composed(pattern[0]).casefold())
    return [pattern[1:]] if fits else []


def _is_media(path: Path) -> bool:
    suffix = path.suffix.lower()
    by_name = suffix in SUFFIXES or suffix in VIDEO_SUFFIXES or suffix in RAW_SUFFIXES
    return by_name or holds_image(path) or video_format(path) is not None


def image_names(items: Iterable[object], access: Access) -> tuple[list[str], list[str]]:
    """The files and URLs that these stand for, and why some stand for none."""
    found = [entry for item in items for entry in discover(item, access)]
    names = [entry.name for entry in found if isinstance(entry, Source)]
    return names, [entry.reason for entry in found if isinstance(entry, Failure)]
