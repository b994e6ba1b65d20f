"""Remembering images, one transaction each."""

import hashlib
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, islice
from typing import Any, NamedTuple

from rover_agent.errors import BadImage, Disconnected, RoverError
from rover_agent.evidence import Failure, Progress, RememberReport
from rover_agent.media.access import file_state
from rover_agent.media.capture import capture_of
from rover_agent.media.discovery import Found, Skipped
from rover_agent.media.sources import Source
from rover_agent.memory.photos import Photo, perceived, read_photo
from rover_agent.search.backend import Backend
from rover_agent.store.records import Perceived, SourceRecord, kept_metadata
from rover_agent.video.entities import Linker
from rover_agent.video.footage import FootageIngest, open_footage
from rover_agent.video.recognition import Recogniser

_READERS = 4
_ATTEMPTS = 3


@dataclass(frozen=True)
class RememberOptions:
    """The arguments of `VisualMemory.remember`, once they have been checked."""

    metadata: Mapping[str, Any] | None = None
    boxes: Sequence[Sequence[float]] | None = None
    tiling: bool = True
    fps: float | None = None
    frame_rate: float | None = None
    workers: int | None = None


class _Ready(NamedTuple):
    item: Found
    # None for anything but a new or changed photo.
    photo: Future[Photo | None]
    # The models' work, if it was done in a batch.
    work: Perceived | None = None


class Ingest:
    """Takes sources into one namespace, doing only the work that is new."""

    def __init__(self, backend: Backend, namespace: str, options: RememberOptions) -> None:
        self.backend = backend
        self.options = options
        self._store = backend.store
        self._namespace = namespace
        self._recogniser = Recogniser(backend, namespace)

    def take_all(
        self, found: Iterator[Found], total: int | None, progress: Progress | None
    ) -> RememberReport:
        if self.options.boxes and total != 1:
            raise RoverError("`boxes` belong to one image. Remember each image in its own call.")
        report = RememberReport()
        done = 0

        def tell(name: str, share: float) -> None:
            if progress is not None:
                progress(done + round(share, 3), total, name)

        with closing(self._read_ahead(found)) as queue:
            for ready in queue:
                item = ready.item
                if isinstance(item, Skipped):
                    report.skipped.append(item.name)
                    continue
                if isinstance(item, Failure):
                    report.failed.append(item)
                    tell(item.source, 1)
                else:
                    self._take(item, ready, report, partial(tell, item.name))
                    tell(item.name, 1)
                done += 1
        return report

    def _take(
        self, source: Source, ready: _Ready, report: RememberReport, tell: Callable[[float], None]
    ) -> None:
        problem = None
        try:
            if source.is_footage():
                is_added, problem = self._take_footage(source, tell)
            else:
                photo = ready.photo.result()
                is_added = photo is not None and self._commit(photo, ready.work)
            (report.added if is_added else report.unchanged).append(source.name)
        except BadImage as fault:
            problem = str(fault)
        if problem is not None:
            report.failed.append(Failure(source=source.name, reason=problem))

    def take_photo(self, source: Source) -> bool:
        """Whether anything was added. A bad image raises BadImage."""
        photo = self._read(source)
        return photo is not None and self._commit(photo)

    def _take_footage(
        self, source: Source, tell: Callable[[float], None]
    ) -> tuple[bool, str | None]:
        assert source.path is not None
        options = self.options
        if options.boxes:
            raise BadImage(f"{source.name} is a video, and `boxes` belong to one image.")
        frame_rate = options.frame_rate if source.path.is_dir() else None
        footage = open_footage(source.name, source.path, frame_rate, source.access)
        ingest = FootageIngest(self.backend, self._namespace, options.metadata, options.fps, tell)
        return ingest.run(footage, source.path, source.access)

    # Reading

    def _read_ahead(self, found: Iterator[Found]) -> Generator[_Ready, None, None]:
        """The next photos are decoded while the models work. A GPU gets a batch of them at once."""
        pool = ThreadPoolExecutor(_READERS)

        def start(size: int) -> list[_Ready]:
            items = islice(found, size)
            return [_Ready(item, pool.submit(self._read_if_photo, item)) for item in items]

        size = 1
        try:
            batch = start(size)
            while batch:
                coming = start(size)
                photos = _photos_in(batch)
                works = {}
                if len(photos) > 1:
                    works = dict(zip(photos, self._works(list(photos.values())), strict=True))
                for place, ready in enumerate(batch):
                    yield ready._replace(work=works.get(place))
                if photos:  # asked only now, since unchanged files must load no model
                    size = self.backend.perceiver.batch_size
                batch = coming
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _read_if_photo(self, item: Found) -> Photo | None:
        return self._read(item) if isinstance(item, Source) and not item.is_footage() else None

    def _read(self, source: Source) -> Photo | None:
        source, metadata = self.metadata_if_new(source)
        if metadata is None:
            return None
        return read_photo(source, self.options.boxes or (), self.options.tiling, metadata)

    def metadata_if_new(self, source: Source) -> tuple[Source, Mapping[str, Any] | None]:
        """No metadata for an unchanged image. The source keeps whatever had to be read."""
        old = self._store.sources.get(self._namespace, source.name)
        metadata = kept_metadata(self.options.metadata, old)
        if old is None or self.options.boxes is not None:
            return source, metadata
        state, modified = file_state(source.path)
        new = replace(old, file_state=state, metadata=metadata)
        if state is None or state != old.file_state:
            data = source.read()
            if hashlib.sha256(data).hexdigest() != old.digest:
                # A file is read again after its state is noted, in case it changes meanwhile.
                return (source if source.path else replace(source, data=data)), metadata
            new = new.with_capture(capture_of(data, source.path, source.access), modified)
        self._store.sources.refresh(self._namespace, old, new)
        return source, None

    # Perceiving and storing

    def _works(self, photos: Sequence[Photo]) -> list[Perceived]:
        """The models run only on photos whose content the namespace does not hold."""
        self._store.check_writable()
        space = self.backend.space()
        copied = [
            self._store.objects.perceived_in_copy(self._namespace, space, photo.record)
            for photo in photos
        ]
        new = [photo for photo, work in zip(photos, copied, strict=True) if work is None]
        fresh = iter(perceived(self.backend.perceiver, new) if new else ())
        return [work or next(fresh) for work in copied]

    def _commit(self, photo: Photo, work: Perceived | None = None) -> bool:
        return self.put(photo.record, work or self._works([photo])[0], photo.original)

    def put(self, record: SourceRecord, work: Perceived, original: bytes | None) -> bool:
        """Idempotent, so it is simply tried again if a server went away in the middle."""
        for attempt in count(1):
            try:
                space = self.backend.space()
                with self._store.writing():
                    ids = self._store.put_photo(self._namespace, space, record, work, original)
                    named = self._store.entities.names([self._namespace])
                    Linker(self.backend, self._namespace, left_alone=named).recognise(ids)
                break
            except Disconnected:
                if attempt == _ATTEMPTS:
                    raise
        if named:
            self._recogniser.examine(ids)
        return bool(ids) or attempt > 1


def _photos_in(batch: Sequence[_Ready]) -> dict[int, Photo]:
    """Those that were read without a fault, by their place in the batch. It waits for them."""
    photos = {}
    for place, ready in enumerate(batch):
        if not ready.photo.exception() and (photo := ready.photo.result()):
            photos[place] = photo
    return photos
