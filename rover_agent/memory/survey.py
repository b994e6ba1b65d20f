"""One call's sources beside the memory: which are there, which have moved, which are missing."""

from collections.abc import Iterable, Iterator, Sequence, Sized
from pathlib import Path

from rover_agent.errors import BadImage, RoverError
from rover_agent.evidence import Progress, RememberReport
from rover_agent.media.access import Access
from rover_agent.media.discovery import Found, Skipped, Walker, as_items, files_among, skipping
from rover_agent.media.drives import is_absent
from rover_agent.media.filenames import path_of, printable
from rover_agent.media.sources import Source, locate, path_text
from rover_agent.memory import naming
from rover_agent.memory.drives import Drives
from rover_agent.memory.moves import MoveFinder
from rover_agent.store.store import Store


class Survey:
    """Iterate over it once, and then ask what is missing.

    The paths in a list are all listed ahead, for the total, and so that a file may move from one of
    them to another. Images in memory are encoded one at a time.
    """

    def __init__(
        self,
        store: Store,
        namespace: str,
        sources: object,
        access: Access,
        *,
        frame_rate: float | None = None,
        progress: Progress | None = None,
    ) -> None:
        self._store = store
        self._namespace = namespace
        self._access = access
        self._frame_rate = frame_rate
        self._progress = progress
        self._walker = Walker(access, keep_folders=frame_rate is not None)
        self._moved: set[str] = set()
        self._present: set[str] = set()
        self._folders: set[Path] = set()
        # The patterns that were given, and the paths that led nowhere.
        self._other_places: list[str] = []
        self._items = as_items(sources)
        self._listed: dict[str, list[Found]] = {}
        self.total: int | None = None
        if isinstance(self._items, Sized):
            texts = [path_text(item) for item in self._items]
            self._listed = self._list([text for text in texts if text])
            self.total = sum(_count(self._listed[text]) if text else 1 for text in texts)

    def __iter__(self) -> Iterator[Found]:
        self._recognise(self._listed.values())
        for item in self._items:
            text = path_text(item)
            if not text:
                yield from self._walker.discover(item)
            elif text in self._listed:
                yield from self._listed[text]
            else:
                listed = self._list([text])
                self._recognise(listed.values())
                yield from listed[text]

    def new_count(self) -> int:
        """How many of the listed files are not remembered under their names."""
        listed = (entry for found in self._listed.values() for entry in found)
        names = {entry.name for entry in listed if isinstance(entry, Source)}
        return len(names.difference(self._store.sources.names(self._namespace)))

    def _list(self, texts: Sequence[str]) -> dict[str, list[Found]]:
        listed = {}
        for text in texts:
            found = self._walker.discover(text)
            try:
                path = locate(text, self._access)
            except BadImage:
                self._other_places.append(text)
            else:
                if path.is_dir():
                    self._folders.add(path)
                    found = self._without_recorded_frames(found, path)
            listed[text] = found
        return listed

    def _without_recorded_frames(self, found: list[Found], top: Path) -> list[Found]:
        """A folder below `top` that is remembered as a recording is not also taken as photos."""
        files = files_among(found)
        folders = {printable(str(path.parent)) for path in files if path.parent != top}
        if not folders:
            return found
        recorded = {file.name for file in self._store.sources.files(self._namespace, names=folders)}
        return skipping(found, {path for path in files if printable(str(path.parent)) in recorded})

    def _recognise(self, groups: Iterable[list[Found]]) -> None:
        entries = [entry for found in groups for entry in found]
        sources = [entry for entry in entries if isinstance(entry, Source)]
        if not sources:
            return
        self._present.update(source.name for source in sources)
        finder = MoveFinder(
            self._store, self._namespace, self._access, self._frame_rate, self._report_reading
        )
        self._moved |= finder.apply(sources)
        # A companion may have been remembered by its own name.
        companions = [one.source for one in entries if isinstance(one, Skipped) and one.source]
        self._moved |= finder.apply(companions, are_unlikely=True)
        Drives(self._store, self._namespace).note({path.parent for path in files_among(sources)})

    def _report_reading(self, name: str) -> None:
        if self._progress is not None:
            self._progress(0, self.total, name)

    def missing(self) -> dict[str, bool]:
        """The absent files, each with whether the place that it was asked under is still there."""
        candidates: dict[str, bool] = {}
        if self._other_places:
            names = set(self._store.sources.names(self._namespace)) - self._present
            for text in self._other_places:
                candidates |= self._names_matching(text, names)
        for folder in self._folders | self._walker.linked_folders:
            under = self._store.sources.names_under(self._namespace, printable(str(folder)))
            candidates |= {name: True for name in under if name not in self._present}
        return {name: candidates[name] for name in sorted(candidates) if self._is_missing(name)}

    def _is_missing(self, name: str) -> bool:
        path = path_of(name)
        return self._access.allows(path) and is_absent(path)

    def _names_matching(self, text: str, names: set[str]) -> dict[str, bool]:
        """Each with whether the folder that `text` starts from exists: a pattern's, or a file's."""
        try:
            spellings = naming.spellings(text, self._access)
            starts = [path for path in self._walker.pattern_folders(text) if path.is_dir()]
        except RoverError:  # it has been reported as a failure
            return {}
        matches = {}
        for name in naming.matching(text, names, self._access):
            path = path_of(name)
            is_named = name in spellings
            matches[name] = (
                path.parent.is_dir() if is_named else any(map(path.is_relative_to, starts))
            )
        return matches

    def completed(self, report: RememberReport, missing: Iterable[str]) -> RememberReport:
        """The report, with the moved files taken out of `unchanged`."""
        handled = [*report.unchanged, *report.added, *report.skipped]
        return report.model_copy(
            update={
                "unchanged": [name for name in report.unchanged if name not in self._moved],
                "moved": [name for name in dict.fromkeys(handled) if name in self._moved],
                "missing": list(missing),
            }
        )


def _count(found: list[Found]) -> int:
    return sum(not isinstance(entry, Skipped) for entry in found)
