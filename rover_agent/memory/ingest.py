"""Remembering images, one transaction each, and embedding them again with another encoder."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from PIL import Image

from rover_agent.errors import BadImage, RoverError
from rover_agent.evidence import Box, Failure, RememberReport, checked_box, scaled_box
from rover_agent.media.access import Access, file_state
from rover_agent.media.decode import capture_place, capture_time, decode, preview_of
from rover_agent.media.discovery import Found, Skipped, as_items, discover
from rover_agent.media.signatures import video_format
from rover_agent.media.sources import Source, path_text
from rover_agent.memory.backend import Backend
from rover_agent.memory.exemplars import embed_missing
from rover_agent.memory.records import Filters, Perceived, SourceRecord
from rover_agent.memory.video.entities import Entities
from rover_agent.memory.video.footage import FootageIngest, open_footage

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
        found, total = self._discover(as_items(sources), access)
        if self.boxes and total != 1:
            raise RoverError("`boxes` belong to one image. Remember each image in its own call.")
        done = 0
        for item in found:
            if isinstance(item, Skipped):
                report.skipped.append(item.name)
                continue
            if isinstance(item, Failure):
                report.failed.append(item)
            else:
                try:
                    tick = partial(_report_share, progress, done, total, item.name)
                    added, problem = self._photo_or_footage(item, tick)
                    (report.added if added else report.unchanged).append(item.name)
                    if problem is not None:
                        report.failed.append(Failure(source=item.name, reason=problem))
                except BadImage as fault:
                    report.failed.append(Failure(source=item.name, reason=str(fault)))
            done += 1
            if progress is not None:
                progress(done, total, item.source if isinstance(item, Failure) else item.name)
        return report

    def _photo_or_footage(
        self, source: Source, tick: Callable[[float], None]
    ) -> tuple[bool, str | None]:
        if source.path is None or not source.is_footage():
            return self.one(source), None
        if self.boxes:
            raise BadImage(f"{source.name} is a video, and `boxes` belong to one image.")
        rate = self.frame_rate if source.path.is_dir() else None
        footage = open_footage(source.name, source.path, rate, source.access)
        return FootageIngest(self.backend, self.namespace, self.metadata, self.fps, tick).run(
            footage, source.path
        )

    def _discover(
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
        store = self.backend.store
        old = store.source(self.namespace, source.name)
        state, modified = file_state(source.path)
        metadata = self.metadata if self.metadata is not None else old.metadata if old else {}
        may_keep = old if self.boxes is None else None
        if may_keep and state is not None and state == may_keep.file_state:
            return self._keep(may_keep, state, metadata)
        data = source.read()
        digest = hashlib.sha256(data).hexdigest()
        if may_keep and digest == may_keep.digest:
            return self._keep(may_keep, state, metadata)
        image = decode(data, source.name)
        boxes = tuple(checked_box(box, image.size) for box in self.boxes or ())
        captured_at = capture_time(data) or modified
        record = SourceRecord(
            source.name,
            digest,
            state,
            boxes,
            self.tiling,
            metadata,
            captured_at,
            capture_place(data),
        )
        space = self.backend.space()
        work = store.work_on_same_content(self.namespace, space, record)
        work = work or self._perceive(image, boxes)
        with self.backend.database.writing():
            ids = store.put(self.namespace, space, record, work, None if source.path else data)
            Entities(self.backend, self.namespace).recognise(ids)
        return bool(ids)

    def _keep(self, old: SourceRecord, state: str | None, metadata: Mapping[str, Any]) -> bool:
        if (new := replace(old, file_state=state, metadata=metadata)) != old:
            self.backend.store.update_source(self.namespace, new)
        return False

    def _perceive(self, image: Image.Image, boxes: Sequence[Box]) -> Perceived:
        perceiver = self.backend.perceiver
        return Perceived(
            size=image.size,
            preview=preview_of(image),
            percepts=perceiver.perceive(image, boxes, self.tiling),
            detector=perceiver.detector.name,
            classes=tuple(perceiver.detector.classes),
        )


def _report_share(
    progress: Progress | None, done: int, total: int | None, name: str, share: float
) -> None:
    if progress is not None:
        progress(done + round(share, 3), total, name)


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
