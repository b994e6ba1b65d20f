"""Remembering images, one transaction each."""

import hashlib
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, islice
from typing import Any

from rover_agent.errors import BadImage, Disconnected, RoverError
from rover_agent.evidence import Failure, RememberReport
from rover_agent.media.access import Access, file_state
from rover_agent.media.capture import capture_of
from rover_agent.media.discovery import Found, Skipped
from rover_agent.media.sources import Source
from rover_agent.memory.backend import Backend
from rover_agent.memory.database import read_only
from rover_agent.memory.distributed import remember_on_ray
from rover_agent.memory.moves import MoveFinder
from rover_agent.memory.photos import Photo, perceived, read_photo
from rover_agent.memory.records import Perceived, SourceRecord
from rover_agent.memory.survey import Progress as Progress
from rover_agent.memory.survey import Survey
from rover_agent.memory.video.entities import Entities
from rover_agent.memory.video.footage import FootageIngest, open_footage

_READERS = 4
_ATTEMPTS = 3


@dataclass(frozen=True)
class Ingest:
    backend: Backend
    namespace: str
    metadata: Mapping[str, Any] | None = None
    boxes: Sequence[Sequence[float]] | None = None
    tiling: bool = True
    fps: float | None = None
    frame_rate: float | None = None
    workers: int | None = None

    def run(self, sources: object, access: Access, progress: Progress | None) -> RememberReport:
        survey = self.survey(sources, access, progress)
        report = self.take(survey, progress)
        return survey.completed(report, survey.missing())

    def survey(self, sources: object, access: Access, progress: Progress | None) -> Survey:
        return Survey(
            self.backend,
            self.namespace,
            sources,
            access,
            frame_rate=self.frame_rate,
            progress=progress,
        )

    def take(self, survey: Survey, progress: Progress | None) -> RememberReport:
        if self.workers is not None:
            return remember_on_ray(self, survey, self.workers, progress)
        return self.take_here(iter(survey), survey.total, progress)

    def take_here(
        self, found: Iterator[Found], total: int | None, progress: Progress | None
    ) -> RememberReport:
        report = RememberReport()
        if self.boxes and total != 1:
            raise RoverError("`boxes` belong to one image. Remember each image in its own call.")
        done = 0

        def tick(name: str, share: float) -> None:
            if progress is not None:
                progress(done + round(share, 3) if share < 1 else done + 1, total, name)

        with closing(self._read_ahead(found)) as ready:
            for item, photo, work in ready:
                if isinstance(item, Skipped):
                    report.skipped.append(item.name)
                    continue
                name, added, problem = (
                    item.source if isinstance(item, Failure) else item.name,
                    None,
                    None,
                )
                try:
                    if isinstance(item, Failure):
                        problem = item.reason
                    elif item.is_footage():
                        added, problem = self._footage(item, partial(tick, name))
                    else:
                        added = (read := photo.result()) is not None and self.commit(read, work)
                except BadImage as fault:
                    problem = str(fault)
                if added is not None:
                    (report.added if added else report.unchanged).append(name)
                if problem is not None:
                    report.failed.append(Failure(source=name, reason=problem))
                tick(name, 1)
                done += 1
        return report

    def _read_ahead(
        self, found: Iterator[Found]
    ) -> Generator[tuple[Found, Future[Photo | None], Perceived | None], None, None]:
        """The next photos are decoded while the models work. A GPU gets a batch of them at once."""

        def read(item: Found) -> Photo | None:
            return self.read(item) if isinstance(item, Source) and not item.is_footage() else None

        pool, size = ThreadPoolExecutor(_READERS), 1
        try:
            batch = [(item, pool.submit(read, item)) for item in islice(found, size)]
            while batch:
                coming = [(item, pool.submit(read, item)) for item in islice(found, size)]
                photos = {f: photo for _, f in batch if not f.exception() and (photo := f.result())}
                works = {}
                if len(photos) > 1:
                    works = dict(zip(photos, self._works(list(photos.values())), strict=True))
                for item, future in batch:
                    yield item, future, works.get(future)
                # Asked only now, since unchanged files must load no model.
                batch, size = coming, self.backend.perceiver.batch_size if photos else size
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _footage(self, source: Source, tick: Callable[[float], None]) -> tuple[bool, str | None]:
        assert source.path is not None
        if self.boxes:
            raise BadImage(f"{source.name} is a video, and `boxes` belong to one image.")
        rate = self.frame_rate if source.path.is_dir() else None
        footage = open_footage(source.name, source.path, rate, source.access)
        return FootageIngest(self.backend, self.namespace, self.metadata, self.fps, tick).run(
            footage, source.path, source.access
        )

    def one(self, source: Source) -> bool:
        """Whether anything was added."""
        MoveFinder(self.backend, self.namespace, source.access).apply([source])
        return (photo := self.read(source)) is not None and self.commit(photo)

    def metadata_if_new(self, source: Source) -> tuple[Source, Mapping[str, Any] | None]:
        """No metadata for an unchanged image. The source keeps whatever had to be read."""
        old = self.backend.store.source(self.namespace, source.name)
        state, modified = file_state(source.path)
        metadata = self.metadata if self.metadata is not None else old.metadata if old else {}
        if old is None or self.boxes is not None:
            return source, metadata
        new = replace(old, file_state=state, metadata=metadata)
        if state is None or state != old.file_state:
            data = source.read()
            if hashlib.sha256(data).hexdigest() != old.digest:
                # A file is read again after its state is noted, in case it changes meanwhile.
                return (source if source.path else replace(source, data=data)), metadata
            new = new.with_capture(capture_of(data, source.path, source.access), modified)
        is_optional = self.backend.database.is_read_only and metadata == old.metadata
        if new != old and not is_optional:
            self.backend.store.update_source(self.namespace, new)
        return source, None

    def read(self, source: Source) -> Photo | None:
        source, metadata = self.metadata_if_new(source)
        return (
            None
            if metadata is None
            else read_photo(source, self.boxes or (), self.tiling, metadata)
        )

    def _works(self, photos: Sequence[Photo]) -> list[Perceived]:
        if self.backend.database.is_read_only:
            raise read_only(self.backend.database.location)
        store, space = self.backend.store, self.backend.space()
        copied = [store.work_on_same_content(self.namespace, space, p.record) for p in photos]
        new = [photo for photo, work in zip(photos, copied, strict=True) if work is None]
        fresh = iter(perceived(self.backend.perceiver, new) if new else ())
        return [work or next(fresh) for work in copied]

    def commit(self, photo: Photo, work: Perceived | None = None) -> bool:
        return self.put(photo.record, work or self._works([photo])[0], photo.original)

    def put(self, record: SourceRecord, work: Perceived, original: bytes | None) -> bool:
        """Idempotent, so it is simply tried again if a server went away in the middle."""
        for attempt in count(1):
            try:
                space = self.backend.space()
                with self.backend.database.writing():
                    ids = self.backend.store.put(self.namespace, space, record, work, original)
                    Entities(self.backend, self.namespace).recognise(ids)
                break
            except Disconnected:
                if attempt == _ATTEMPTS:
                    raise
        return bool(ids) or attempt > 1
