"""A photo's way from its file to what the store takes."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from PIL import Image

from rover_agent.evidence import checked_box
from rover_agent.media.access import file_state
from rover_agent.media.capture import capture_of
from rover_agent.media.decode import decode, preview_of
from rover_agent.media.sources import Source
from rover_agent.perception.perceiver import Perceiver
from rover_agent.store.records import Perceived, SourceRecord


@dataclass(frozen=True)
class Photo:
    """A new or changed image, read and decoded."""

    record: SourceRecord
    image: Image.Image
    preview: bytes
    # Kept if it has no file.
    original: bytes | None


def perceived(perceiver: Perceiver, photos: Sequence[Photo]) -> list[Perceived]:
    jobs = [(photo.image, photo.record.boxes, photo.record.tiling) for photo in photos]
    name = perceiver.detector.name
    classes = tuple(perceiver.detector.classes)
    return [
        Perceived(photo.image.size, photo.preview, percepts, name, classes)
        for photo, percepts in zip(photos, perceiver.perceive_many(jobs), strict=True)
    ]


def read_photo(
    source: Source, boxes: Sequence[Sequence[float]], tiling: bool, metadata: Mapping[str, Any]
) -> Photo:
    state, modified = file_state(source.path)
    data = source.read()
    image = decode(data, source.name)
    capture = capture_of(data, source.path, source.access)
    record = SourceRecord(
        source.name,
        hashlib.sha256(data).hexdigest(),
        state,
        tuple(checked_box(box, image.size) for box in boxes),
        tiling,
        metadata,
        capture.time or modified,
        capture.place,
    )
    return Photo(record, image, preview_of(image), None if source.path else data)
