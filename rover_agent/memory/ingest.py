"""Remembering images, one transaction each, and embedding them again with another encoder."""

import hashlib
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

from PIL import Image

from rover_agent.errors import BadImage, RoverError
from rover_agent.evidence import Box, Failure, RememberReport, checked_box, scaled_box
from rover_agent.media.access import Access
from rover_agent.media.decode import capture_time, decode, encode, reduced
from rover_agent.media.discovery import Found, Skipped, as_items, discover
from rover_agent.media.sources import Source, path_text
from rover_agent.memory.backend import Backend
from rover_agent.memory.records import Filters, Perceived, SourceRecord

# Called with the number done, the total if it is known, and the source just finished.
Progress: TypeAlias = Callable[[int, int | None, str], None]

_PREVIEW_SIDE, _PREVIEW_QUALITY = 896, 82
# File times tick coarsely, so a file this fresh could change again without showing it.
_SETTLED_SECONDS = 2


@dataclass(frozen=True)
class Ingest:
    backend: Backend
    namespace: str
    metadata: Mapping[str, Any] | None = None
    boxes: Sequence[Sequence[float]] | None = None
    tiling: bool = True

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
                    (report.added if self.one(item) else report.unchanged).append(item.name)
                except BadImage as fault:
                    report.failed.append(Failure(source=item.name, reason=str(fault)))
            done += 1
            if progress is not None:
                progress(done, total, item.source if isinstance(item, Failure) else item.name)
        return report

    @staticmethod
    def _discover(items: Iterable[object], access: Access) -> tuple[Iterator[Found], int | None]:
        """Paths are listed ahead, for the total. Images in memory are encoded one at a time."""
        if not isinstance(items, Sized):
            return (found for item in items for found in discover(item, access)), None
        listed = [(item, discover(item, access) if path_text(item) else None) for item in items]
        total = sum(
            1 if ready is None else sum(not isinstance(found, Skipped) for found in ready)
            for _, ready in listed
        )
        return (found for item, ready in listed for found in ready or discover(item, access)), total

    def one(self, source: Source) -> bool:
        """Whether anything was added."""
        store = self.backend.store
        old = store.source(self.namespace, source.name)
        state, modified = _file_state(source.path)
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
        record = SourceRecord(source.name, digest, state, boxes, self.tiling, metadata, captured_at)
        space = self.backend.space()
        work = store.work_on_same_content(self.namespace, space, record)
        work = work or self._perceive(image, boxes)
        return store.put(self.namespace, space, record, work, None if source.path else data)

    def _keep(self, old: SourceRecord, state: str | None, metadata: Mapping[str, Any]) -> bool:
        if (new := replace(old, file_state=state, metadata=metadata)) != old:
            self.backend.store.update_source(self.namespace, new)
        return False

    def _perceive(self, image: Image.Image, boxes: Sequence[Box]) -> Perceived:
        perceiver = self.backend.perceiver
        return Perceived(
            size=image.size,
            preview=encode(reduced(image, _PREVIEW_SIDE), "JPEG", quality=_PREVIEW_QUALITY),
            percepts=perceiver.perceive(image, boxes, self.tiling),
            detector=perceiver.detector.name,
            classes=tuple(perceiver.detector.classes),
        )


def _file_state(path: Path | None) -> tuple[str | None, float]:
    """What changes when the file does, and the time to use if the photo has none."""
    now = time.time()
    if path is not None:
        with suppress(OSError):  # reading the file will explain it
            status = path.stat()
            state = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
            settled = now - max(status.st_mtime, status.st_ctime) > _SETTLED_SECONDS
            return state if settled else None, status.st_mtime
    return None, now


def best_pixels(
    backend: Backend, frame_id: int, record: SourceRecord, access: Access
) -> tuple[Image.Image, tuple[int, int]]:
    """The original if it can still be had, else the reduced copy; and the full size."""
    if (pixels := backend.store.pixels(frame_id)) is None:
        raise RoverError(f"{record.name} has just been forgotten. Remember it again.")
    size, preview, original = pixels
    if original is None:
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
