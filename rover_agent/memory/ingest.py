"""Remembering images, one transaction each, and embedding them again with another encoder."""

import hashlib
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, islice
from pathlib import Path
from typing import Any, TypeAlias

from PIL import Image

from rover_agent.errors import BadImage, Disconnected, RoverError
from rover_agent.evidence import Failure, RememberReport, scaled_box
from rover_agent.media.access import Access, file_state
from rover_agent.media.decode import decode
from rover_agent.media.discovery import Found, Skipped, as_items, discover
from rover_agent.media.signatures import video_format
from rover_agent.media.sources import Source, path_text
from rover_agent.memory.backend import Backend
from rover_agent.memory.exemplars import embed_missing
from rover_agent.memory.photos import Photo, perceived, read_photo
from rover_agent.memory.records import Filters, Perceived, SourceRecord
from rover_agent.memory.video.entities import Entities
from rover_agent.memory.video.footage import FootageIngest, open_footage

_READERS, _ATTEMPTS = 4, 3
# Called with the number done, the total if it is known, and the source. A video that is under
# way counts as a fraction.
Progress: TypeAlias = Callable[[float, int | None, str], None]


@dataclass(frozen=True)
class Ingest:
    backend: Backend
    namespace: str
    metadata: Mapping[str, Any] | None = None
    boxes: Sequence[Sequence[float]] | None = None
    tiling: bool = True
    fps: float | None = None
    frame_rate: float | None = None

    def run(self, sources: object, access: Access, progress: Progress | None) -> RememberReport:
        report = RememberReport()
        found, total = self.discover(as_items(sources), access)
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
            footage, source.path
        )

    def discover(
        self, items: Iterable[object], access: Access
    ) -> tuple[Iterator[Found], int | None]:
        """Paths are listed ahead, for the total. Images in memory are encoded one at a time."""
        within = partial(discover, access=access, keep_folders=self.frame_rate is not None)
        if not isinstance(items, Sized):
            return (found for item in items for found in within(item)), None
        listed = [(item, within(item) if path_text(item) else None) for item in items]
        total = sum(
            1 if ready is None else sum(not isinstance(found, Skipped) for found in ready)
            for _, ready in listed
        )
        return (found for item, ready in listed for found in ready or within(item)), total

    def one(self, source: Source) -> bool:
        """Whether anything was added."""
        return (photo := self.read(source)) is not None and self.commit(photo)

    def metadata_if_new(self, source: Source) -> tuple[Source, Mapping[str, Any] | None]:
        """No metadata for an unchanged image. The source keeps whatever had to be read."""
        old, state = (
            self.backend.store.source(self.namespace, source.name),
            file_state(source.path)[0],
        )
        metadata = self.metadata if self.metadata is not None else old.metadata if old else {}
        if old is None or self.boxes is not None:
            return source, metadata
        if state is None or state != old.file_state:
            source = replace(source, data=source.read())
            if hashlib.sha256(source.read()).hexdigest() != old.digest:
                # A file is read again after its state is noted, in case it changes meanwhile.
                return source if source.path is None else replace(source, data=None), metadata
        if (new := replace(old, file_state=state, metadata=metadata)) != old:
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


def best_pixels(
    backend: Backend, frame_id: int, record: SourceRecord, access: Access
) -> tuple[Image.Image, tuple[int, int]]:
    """The original if it can still be had, else the reduced copy; and the full size."""
    if (pixels := backend.store.pixels(frame_id)) is None:
        raise RoverError(f"{record.name} has just been forgotten. Remember it again.")
    size, preview, original = pixels
    if original is None and not video_format(Path(record.name)):
        with suppress(RoverError):
            data = access.read(Path(record.name))
            original = data if hashlib.sha256(data).hexdigest() == record.digest else None
    return decode(original or preview, record.name), size


def reembed(backend: Backend, progress: Progress | None) -> int:
    """Fill the encoder's own space frame by frame, then switch to it. Ids and boxes stay."""
    store, perceiver = backend.store, backend.perceiver
    target = store.ensure_space(perceiver.encoder.fingerprint, perceiver.encoder.name)
    done = 0
    while True:
        embed_missing(backend, target)
        with backend.database.writing():
            pending, current = store.frames_outside(target), store.active_space() or target
            if not pending:
                store.activate(target)
                return done
        total = done + len(pending)
        for frame_id, namespace in pending:
            ids = store.object_ids(namespace, Filters(frame_ids=(frame_id,)))
            objects = store.objects([namespace], current, ids)
            record = store.source(namespace, objects[0].source) if objects else None
            if record is None:
                continue
            image, size = best_pixels(backend, frame_id, record, Access())
            boxes = [scaled_box(found.percept.box, size, image.size) for found in objects]
            vectors = perceiver.read_boxes(image, boxes, record.tiling)
            rows = zip((o.id for o in objects), perceiver.background(vectors), vectors, strict=True)
            store.add_vectors(target, rows)
            done += 1
            if progress is not None:
                progress(done, total, record.name)
