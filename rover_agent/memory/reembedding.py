"""Converting a memory to another encoder."""

from rover_agent.evidence import Progress, scaled_box
from rover_agent.media.access import Access
from rover_agent.memory.collection import embed_missing
from rover_agent.memory.pictures import best_pixels
from rover_agent.search.backend import Backend
from rover_agent.search.finder import Finder
from rover_agent.store.records import Embedding, Space


def reembed(backend: Backend, progress: Progress | None) -> int:
    """Fill the encoder's own space frame by frame, then switch to it. Ids and boxes stay."""
    store = backend.store
    encoder = backend.perceiver.encoder
    target = store.spaces.of_encoder(encoder.fingerprint, encoder.name)
    done = 0
    while True:  # others may be adding images meanwhile
        embed_missing(backend, target)
        with store.writing():
            pending = store.vectors.frames_outside(target)
            if not pending:
                store.spaces.activate(target)
                return done
        total = done + len(pending)
        for frame_id, namespace in pending:
            if source := _reembed_frame(backend, namespace, frame_id, target):
                done += 1
                if progress is not None:
                    progress(done, total, source)


def _reembed_frame(backend: Backend, namespace: str, frame_id: int, target: Space) -> str | None:
    """Returns the frame's source, or None if it has been forgotten."""
    ids = backend.store.objects.all_ids_in(frame_id)
    objects = list(Finder(backend, [namespace]).objects(ids).values())
    record = backend.store.sources.get(namespace, objects[0].source) if objects else None
    if record is None:
        return None
    image, size = best_pixels(backend.store, frame_id, record, Access())
    boxes = [scaled_box(found.percept.box, size, image.size) for found in objects]
    vectors = backend.perceiver.read_boxes(image, boxes, record.tiling)
    ids = [found.id for found in objects]
    backgrounds = backend.perceiver.background(vectors)
    backend.store.vectors.add_missing(target, map(Embedding, ids, backgrounds, vectors))
    return record.name
