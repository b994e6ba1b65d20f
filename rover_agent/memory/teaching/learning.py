"""Fitting a name's head to all of its pictures."""

import secrets
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rover_agent.errors import RoverError
from rover_agent.evidence import Box
from rover_agent.geometry import Floats
from rover_agent.media.decode import decode
from rover_agent.memory.teaching.contradictions import unmatched
from rover_agent.memory.teaching.trust import TRUST, trust_in
from rover_agent.perception.blas import single_threaded_numpy
from rover_agent.perception.few_shot.views import MarkedPicture
from rover_agent.search.backend import Backend
from rover_agent.search.people import text_query
from rover_agent.store.lessons import HeadRecord, NameRecord, PictureRecord
from rover_agent.store.store import Store

# A head is fitted to this many pictures, the newest first.
_MOST_PICTURES = 100


class HeldPicture(NamedTuple):
    record: PictureRecord
    data: bytes


class NewHead(NamedTuple):
    record: HeadRecord
    data: bytes


def held_pictures(store: Store, record: NameRecord) -> list[HeldPicture]:
    """Return a name's pictures, the oldest first. It joins the transaction that read `record`."""
    held = []
    for picture_id, picture in record.pictures.items():
        if (data := store.lessons.content(picture_id)) is None:
            raise RoverError("A teaching picture has just been forgotten. Try again.")
        held.append(HeldPicture(picture, data))
    return held


def marks_in(pictures: Sequence[PictureRecord]) -> PictureRecord:
    """Return all that several lessons say about one picture."""
    fullest_first = sorted(pictures, key=lambda one: not one.is_complete)
    boxes = list(fullest_first[0].boxes)
    for other in fullest_first[1:]:
        boxes += unmatched(other.boxes, boxes)
    return fullest_first[0].model_copy(update={"boxes": boxes})


def marked_pictures(held: Sequence[HeldPicture]) -> list[MarkedPicture]:
    """Return each picture once, so that one which is held out is not also learned from."""
    data = {one.record.digest: one.data for one in held}
    records = [marks_in([one.record for one in held if one.record.digest == key]) for key in data]
    with_boxes_last = sorted(records, key=lambda record: bool(record.boxes))
    pictures = []
    for record in with_boxes_last[-_MOST_PICTURES:]:
        image = decode(data[record.digest], "A teaching picture")
        boxes = _scaled(record.boxes, record.size, image.size)
        ignored = _scaled(record.ignored, record.size, image.size)
        pictures.append(MarkedPicture(image, boxes, ignored, record.is_complete))
    return pictures


def _scaled(boxes: Sequence[Box], size: tuple[int, int], new_size: tuple[int, int]) -> Floats:
    scale = np.tile(np.divide(new_size, size), 2)
    return np.asarray(np.array(boxes).reshape(-1, 4) * scale, np.float32)


@single_threaded_numpy()
def learn(backend: Backend, name: str, held: Sequence[HeldPicture]) -> NewHead:
    """Return a head for the pictures, of which at least one has a box. Nothing is stored."""
    from rover_agent.perception.few_shot.fitting import fit_detector

    perceiver = backend.perceiver
    pictures = marked_pictures(held)
    fitted = fit_detector(perceiver.backbone, pictures)
    query = text_query(name, perceiver, [tuple(perceiver.detector.classes)])
    trust = trust_in(pictures, fitted.held_out, query, perceiver)
    record = HeadRecord(
        token=secrets.token_hex(8),
        backbone=perceiver.backbone.fingerprint,
        familiar_from=fitted.usual_likeness - TRUST.likeness_margin,
        **trust._asdict(),
    )
    return NewHead(record, fitted.detector.to_bytes())
