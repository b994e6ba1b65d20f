"""Remembering folders that change: what is new, what has moved, and what is gone."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from rover_agent.errors import BadImage, NotYetErased
from rover_agent.evidence import Failure, Progress, RememberReport, SyncReport
from rover_agent.media.access import Access
from rover_agent.media.drives import holds_own_pictures, nearest_existing
from rover_agent.media.filenames import path_of, printable
from rover_agent.media.sources import Source
from rover_agent.memory import forgetting
from rover_agent.memory.distributed import remember_on_ray
from rover_agent.memory.drives import Drives
from rover_agent.memory.ingest import Ingest, RememberOptions
from rover_agent.memory.moves import MoveFinder
from rover_agent.memory.survey import Survey
from rover_agent.search.backend import Backend


class Library:
    def __init__(
        self, backend: Backend, namespace: str, access: Access, options: RememberOptions
    ) -> None:
        self._backend = backend
        self._namespace = namespace
        self._access = access
        self._options = options
        self._ingest = Ingest(backend, namespace, options)
        self._drives = Drives(backend.store, namespace)

    def remember_photo(self, source: Source) -> bool:
        """Whether anything was added."""
        MoveFinder(self._backend.store, self._namespace, source.access).apply([source])
        return self._ingest.take_photo(source)

    def remember(self, sources: object, progress: Progress | None) -> RememberReport:
        report, _ = self._remember(sources, progress)
        return report

    def _remember(
        self, sources: object, progress: Progress | None
    ) -> tuple[RememberReport, dict[str, bool]]:
        """The report, and the missing files as `Survey.missing` gives them."""
        survey = Survey(
            self._backend.store,
            self._namespace,
            sources,
            self._access,
            frame_rate=self._options.frame_rate,
            progress=progress,
        )
        if self._options.workers is None:
            report = self._ingest.take_all(iter(survey), survey.total, progress)
        else:
            report = remember_on_ray(self._ingest, survey, progress)
        missing = survey.missing()
        return survey.completed(report, missing), missing

    def sync(self, sources: object, progress: Progress | None) -> SyncReport:
        remembered, missing = self._remember(sources, progress)
        doubts = self._doubts(missing)
        gone = [name for name in missing if name not in doubts]
        forgotten = forgetting.remove(self._backend, self._namespace, gone)
        report = SyncReport(**dict(remembered), forgotten=forgotten)
        # A file that was named, and is gone, has been dealt with.
        report.failed[:] = [one for one in report.failed if not self._is_among(one.source, gone)]
        for folder, count in Counter(doubts.values()).items():
            report.failed.append(_kept(folder, count))
        self._drives.drop_settled_doubts()
        if gone:
            try:
                self._backend.erase_log()
            except NotYetErased as fault:
                report.failed.append(Failure(source=gone[0], reason=str(fault)))
        return report

    def _is_among(self, text: str, names: Sequence[str]) -> bool:
        with suppress(BadImage):
            return any(printable(str(path)) in names for path in self._access.candidates(text))
        return False

    def _doubts(self, missing: Mapping[str, bool]) -> dict[str, Path]:
        """The missing files whose drive may only be away, each with the folder that suggests it."""
        doubtful = self._drives.doubtful()
        has_pictures = cache(lambda folder: holds_own_pictures(folder, self._access))
        doubts = {}
        for name, is_place_there in missing.items():
            path = path_of(name)
            folder = nearest_existing(path)
            if mounts := doubtful.intersection(path.parents):
                doubts[name] = min(mounts)
            elif not has_pictures(folder):
                doubts[name] = folder
            elif not is_place_there:
                vanished = [parent for parent in path.parents if parent.parent == folder]
                doubts[name] = vanished[0] if vanished else folder
        return doubts


def _kept(folder: Path, count: int) -> Failure:
    name = printable(str(folder))
    return Failure(
        source=name,
        reason=f"Missing files under {name} are kept ({count:,}), since its drive may only be "
        "unmounted. Connect the drive, or if they are gone for good, forget those files.",
    )
