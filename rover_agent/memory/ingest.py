"""Remembering images and videos. Decoding, the models and commits overlap."""

import hashlib
import math
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, islice
from typing import Any

from rover_agent.errors import BadImage, RoverError
from rover_agent.evidence import Failure, Progress, RememberReport
from rover_agent.media.access import file_state
from rover_agent.media.capture import capture_of
from rover_agent.media.discovery import Found, Skipped
from rover_agent.media.sources import Source
from rover_agent.memory.committing import Committer
from rover_agent.memory.photo_batch import STAGES, PhotoBatch
from rover_agent.memory.photos import Photo, PhotoReader
from rover_agent.memory.pipeline import Stages, in_lanes, pipelined, through
from rover_agent.perception.first_look import FirstLook
from rover_agent.search.backend import Backend
from rover_agent.store.records import kept_metadata
from rover_agent.video.footage import FootageIngest, open_footage

_READERS = 4
_PHOTOS_BEFORE_LANES = 2
_LEFT_FOR_LANES = 8


@dataclass(frozen=True)
class RememberOptions:
    """The arguments of `VisualMemory.remember`, once they have been checked."""

    metadata: Mapping[str, Any] | None = None
    boxes: Sequence[Sequence[float]] | None = None
    tiling: bool = True
    fps: float | None = None
    frame_rate: float | None = None
    workers: int | None = None
    glance: bool = False
    read: bool = True


@dataclass(frozen=True)
class _Batch:
    items: list[Found]
    # For each item, None unless it is a photo that needs work.
    readings: list[Future[Photo | None]]
    photos: PhotoBatch


class _Tally:
    """A call's report, and its progress."""

    def __init__(self, total: int | None, progress: Progress | None) -> None:
        self.report = RememberReport()
        self._total = total
        self._progress = progress
        self._done = 0

    @property
    def left(self) -> float:
        return math.inf if self._total is None else self._total - self._done

    def tell(self, name: str, share: float) -> None:
        if self._progress is not None:
            self._progress(self._done + round(share, 3), self._total, name)

    def finish(self, name: str, is_added: bool | None, problem: str | None = None) -> None:
        """A video may be both added and have a problem. None means that it was not taken."""
        if is_added is not None:
            (self.report.added if is_added else self.report.unchanged).append(name)
        if problem is not None:
            self.report.failed.append(Failure(source=name, reason=problem))
        self.tell(name, 1)
        self._done += 1


class Ingest:
    """Takes sources into one namespace, doing only the work that is new."""

    def __init__(self, backend: Backend, namespace: str, options: RememberOptions) -> None:
        self.backend = backend
        self.options = options
        self.committer = Committer(backend, namespace)
        self._store = backend.store
        self._namespace = namespace
        self._reader = PhotoReader(backend.perceiver, options.tiling, options.glance)
        self._batch_size = 1
        self._photo_count = 0

    def take_all(
        self, found: Iterator[Found], total: int | None, progress: Progress | None
    ) -> RememberReport:
        if self.options.boxes and total != 1:
            raise RoverError("`boxes` belong to one image. Remember each image in its own call.")
        if self.options.boxes and self.options.glance:
            raise RoverError("`boxes` need a proper look. Leave out `glance`.")
        tally = _Tally(total, progress)
        if self.options.glance:
            found = _footage_last(found)
        # A video has the models to itself.
        for is_footage, items in groupby(found, _is_footage):
            (self._take_videos if is_footage else self._take_photos)(items, tally)
        return tally.report

    def take_photo(self, source: Source) -> bool:
        """Whether anything was added. A bad image raises BadImage."""
        if (photo := self._read(source)) is None:
            return False
        batch = through(STAGES, PhotoBatch(self.backend, self._namespace, [photo]))
        return self.committer.put(batch.done)[0]

    # Videos

    def _take_videos(self, items: Iterable[Found], tally: _Tally) -> None:
        for source in items:
            assert isinstance(source, Source)
            try:
                is_added, problem = self._take_footage(source, partial(tally.tell, source.name))
            except BadImage as fault:
                tally.finish(source.name, None, str(fault))
            else:
                tally.finish(source.name, is_added, problem)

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

    # Photos

    def _take_photos(self, items: Iterator[Found], tally: _Tally) -> None:
        with closing(self._perceived(items, tally)) as batches:
            for batch in batches:
                self._commit(batch, tally)

    def _perceived(self, items: Iterator[Found], tally: _Tally) -> Generator[_Batch, None, None]:
        """The first photos load the models, which then say how the rest can overlap."""
        stages = [partial(_on_photos, stage) for stage in STAGES]
        with closing(self._read_ahead(items)) as batches:
            for batch in batches:
                yield through(stages, batch)
                self._photo_count += len(batch.photos.done)
                if self._photo_count:  # unchanged files must load no model
                    yield from self._overlapped(batches, stages, tally)

    def _overlapped(
        self, batches: Iterator[_Batch], stages: Stages[_Batch], tally: _Tally
    ) -> Iterator[_Batch]:
        """All the remaining batches, or none if overlapping them would not pay yet."""
        first_look = FirstLook(self.backend.perceiver)
        glance = self.options.glance
        if not first_look.may_use_threads(glance=glance):
            return
        # Lanes take a second to set up, which a few photos would not repay.
        are_many = self._photo_count >= _PHOTOS_BEFORE_LANES and tally.left >= _LEFT_FOR_LANES
        if self._batch_size > 1:
            yield from pipelined(batches, stages)
        elif are_many and (lanes := first_look.lane_count(glance=glance)) > 1:
            yield from in_lanes(batches, stages, lanes)

    def _read_ahead(self, items: Iterator[Found]) -> Generator[_Batch, None, None]:
        """The next batch is decoded while the models work."""
        pool = ThreadPoolExecutor(_READERS)
        faults: list[Exception] = []

        def start() -> tuple[list[Found], list[Future[Photo | None]]]:
            taken: list[Found] = []
            try:
                taken.extend(islice(items, self._batch_size))
            except Exception as fault:  # noqa: BLE001 (raised once what came before it is kept)
                faults.append(fault)
            return taken, [pool.submit(self._read, item) for item in taken]

        try:
            taken, readings = start()
            while taken:
                coming = start()
                photos = _photos_in(readings)
                if photos:  # asked only now, since unchanged files must load no model
                    self._batch_size = self._models_batch_size()
                yield _Batch(taken, readings, PhotoBatch(self.backend, self._namespace, photos))
                taken, readings = coming
            if faults:
                raise faults[0]
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _models_batch_size(self) -> int:
        perceiver = self.backend.perceiver
        return perceiver.encoder.batch_size if self.options.glance else perceiver.batch_size

    def _commit(self, batch: _Batch, tally: _Tally) -> None:
        outcomes = iter(self.committer.put(batch.photos.done))
        for item, reading in zip(batch.items, batch.readings, strict=True):
            if isinstance(item, Skipped):
                tally.report.skipped.append(item.name)
            elif isinstance(item, Failure):
                tally.finish(item.source, None, item.reason)
            elif isinstance(fault := reading.exception(), BadImage):
                tally.finish(item.name, None, str(fault))
            else:
                tally.finish(item.name, reading.result() is not None and next(outcomes))

    def _read(self, item: Found) -> Photo | None:
        if not isinstance(item, Source):
            return None
        source, metadata = self.metadata_if_new(item)
        if metadata is None:
            return None
        return self._reader.read(source, metadata, self.options.boxes or ())

    def metadata_if_new(self, source: Source) -> tuple[Source, Mapping[str, Any] | None]:
        """No metadata for an unchanged image. The source keeps whatever had to be read."""
        old = self._store.sources.get(self._namespace, source.name)
        metadata = kept_metadata(self.options.metadata, old)
        awaits_look = old is not None and old.is_glanced and not self.options.glance
        if old is None or awaits_look or self.options.boxes is not None:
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


def _is_footage(item: Found) -> bool:
    return isinstance(item, Source) and item.is_footage()


def _footage_last(found: Iterable[Found]) -> Iterator[Found]:
    """A video has no glance, and would keep the photos waiting."""
    footage = []
    for item in found:
        if _is_footage(item):
            footage.append(item)
        else:
            yield item
    yield from footage


def _photos_in(readings: Iterable[Future[Photo | None]]) -> list[Photo]:
    """Those that were read without a fault. It waits for them."""
    sound = (reading.result() for reading in readings if not reading.exception())
    return [photo for photo in sound if photo is not None]


def _on_photos(stage: Callable[[PhotoBatch], None], batch: _Batch) -> None:
    stage(batch.photos)
