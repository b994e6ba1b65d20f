"""Reading remembered images again: for a closer look, or for another encoder."""

import hashlib
from contextlib import suppress

from PIL import Image

from rover_agent.errors import RoverError
from rover_agent.evidence import scaled_box
from rover_agent.media.access import Access
from rover_agent.media.decode import decode
from rover_agent.media.filenames import path_of
from rover_agent.media.signatures import video_format
from rover_agent.memory.backend import Backend
from rover_agent.memory.exemplars import embed_missing
from rover_agent.memory.records import Filters, SourceRecord
from rover_agent.memory.survey import Progress


def best_pixels(
    backend: Backend, frame_id: int, record: SourceRecord, access: Access
) -> tuple[Image.Image, tuple[int, int]]:
    """The original if it can still be had, else the reduced copy; and the full size."""
    if (pixels := backend.store.pixels(frame_id)) is None:
        raise RoverError(f"{record.name} has just been forgotten. Remember it again.")
    size, preview, original = pixels
    if original is None and not video_format(path_of(record.name)):
        with suppress(RoverError):
            data = access.read(path_of(record.name))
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
