"""One call's sources beside the memory: which are there, which have moved, which are missing."""

from collections.abc import Iterable, Iterator, Sequence, Sized

from rover_agent.errors import RoverError
from rover_agent.evidence import Progress, RememberReport
from rover_agent.media.access import Access
from rover_agent.media.companions import companions
from rover_agent.media.discovery import Found, Skipped, Walker, as_items, files_among, skipping
from rover_agent.media.drives import is_absent
from rover_agent.media.filenames import path_of
from rover_agent.media.sources import Source, path_text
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
        # The folders, patterns and absent files asked for, and whether each held any picture.
        self._places: dict[str, bool] = {}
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

    def _list(self, texts: Sequence[str]) -> dict[str, list[Found]]:
        listed = {text: self._walker.discover(text) for text in texts}
        for text, found in listed.items():
            if not self._names_one_file(text, found):
                self._places[text] = bool(files_among(found))
        if len(listed) > 1:  # a shell has expanded a pattern
            beside = companions(path for found in listed.values() for path in files_among(found))
            listed = {text: skipping(found, beside) for text, found in listed.items()}
        return listed

    def _names_one_file(self, text: str, found: list[Found]) -> bool:
        files = files_among(found)
        return len(found) == len(files) == 1 and files[0] in self._access.candidates(text)

    def _recognise(self, groups: Iterable[list[Found]]) -> None:
        sources = [entry for found in groups for entry in found if isinstance(entry, Source)]
        if not sources:
            return
        self._present.update(source.name for source in sources)
        folders = {path.parent for path in files_among(sources)}
        Drives(self._store, self._namespace).note(folders)
        finder = MoveFinder(
            self._store, self._namespace, self._access, self._frame_rate, self._report_reading
        )
        self._moved |= finder.apply(sources)

    def _report_reading(self, name: str) -> None:
        if self._progress is not None:
            self._progress(0, self.total, name)

    def missing(self) -> dict[str, bool]:
        """The absent files, each with whether the place that it was asked under is still there."""
        places = self._places | dict.fromkeys(map(str, self._walker.linked_folders), True)
        if not places:
            return {}
        names = set(self._store.sources.names(self._namespace)) - self._present
        missing: dict[str, bool] = {}
        for text, has_pictures in places.items():
            for name, is_named in self._names_under(text, names).items():
                path = path_of(name)
                if self._access.allows(path) and is_absent(path):
                    is_there = has_pictures or (is_named and path.parent.is_dir())
                    missing[name] = missing.get(name, False) or is_there
        return dict(sorted(missing.items()))

    def _names_under(self, text: str, names: set[str]) -> dict[str, bool]:
        """Each with whether `text` names that very file."""
        try:
            spellings = naming.spellings(text, self._access)
        except RoverError:  # it has been reported as a failure
            return {}
        return {name: name in spellings for name in naming.matching(text, names, self._access)}

    def completed(self, report: RememberReport, missing: Iterable[str]) -> RememberReport:
        """The report, with the moved files taken out of `unchanged`."""
        handled = [*report.unchanged, *report.added]
        return report.model_copy(
            update={
                "unchanged": [name for name in report.unchanged if name not in self._moved],
                "moved": [name for name in dict.fromkeys(handled) if name in self._moved],
                "missing": list(missing),
            }
        )


def _count(found: list[Found]) -> int:
    return sum(not isinstance(entry, Skipped) for entry in found)
