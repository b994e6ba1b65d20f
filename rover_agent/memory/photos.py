"""Reading a photo, and giving a batch of them to the models."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from rover_agent.evidence import checked_box
from rover_agent.media.access import file_state
from rover_agent.media.capture import capture_of
from rover_agent.media.decode import PREVIEW_SIDE, decode_reduced, preview_of
from rover_agent.media.sources import Source
from rover_agent.perception.barcodes import scan
from rover_agent.perception.first_look import FirstLook, Job
from rover_agent.perception.lines import Line
from rover_agent.perception.perceiver import Perceiver
from rover_agent.perception.percepts import Percept
from rover_agent.store.records import Perceived, SourceRecord

# A decoder reduces in large steps, so a look's reduced copy may fall short by this share.
_LEAST_PREVIEW_SHARE = 0.9


class Done(NamedTuple):
    """A photo that is ready to be stored."""

    record: SourceRecord
    work: Perceived
    # Kept if it has no file.
    original: bytes | None
    # Its barcodes. None after a glance, whose copy is too small for them.
    codes: list[Line] | None


@dataclass(frozen=True)
class Photo:
    """An image that needs the models, read and decoded."""

    record: SourceRecord
    job: Job
    preview: bytes
    original: bytes | None
    codes: list[Line] | None

    def done(self, perceiver: Perceiver, percepts: list[Percept]) -> Done:
        if self.job.glance:
            work = Perceived(self.job.size, self.preview, percepts, None, ())
        else:
            detector = perceiver.detector
            classes = tuple(detector.classes)
            work = Perceived(self.job.size, self.preview, percepts, detector.name, classes)
        return Done(self.record, work, self.original, self.codes)


@dataclass(frozen=True)
class PhotoReader:
    """Decodes photos at no larger a size than the models need."""

    perceiver: Perceiver
    tiling: bool
    glance: bool = False

    def read(
        self, source: Source, metadata: Mapping[str, Any], boxes: Sequence[Sequence[float]] = ()
    ) -> Photo:
        state, modified = file_state(source.path)
        data = source.read()
        image, size = decode_reduced(data, source.name, self._needed_side)
        capture = capture_of(data, source.path, source.access)
        record = SourceRecord(
            source.name,
            hashlib.sha256(data).hexdigest(),
            state,
            tuple(checked_box(box, size) for box in boxes),
            self.tiling,
            metadata,
            capture.time or modified,
            capture.place,
        )
        job = Job(image, size, record.boxes, self.tiling, self.glance)
        original = None if source.path else data
        return Photo(record, job, preview_of(image), original, self._codes(job))

    def read_again(self, record: SourceRecord, data: bytes) -> Photo:
        """Decode the content of a photo that is remembered."""
        image, size = decode_reduced(data, record.name, self._needed_side)
        job = Job(image, size, record.boxes, self.tiling, self.glance)
        return Photo(record, job, preview_of(image), None, self._codes(job))

    def _codes(self, job: Job) -> list[Line] | None:
        if self.glance:
            return None
        return [code.scaled(job.image.size, job.size) for code in scan(job.image)]

    def _needed_side(self, size: tuple[int, int]) -> int:
        for_preview = 0 if self.glance else _LEAST_PREVIEW_SHARE * PREVIEW_SIDE
        first_look = FirstLook(self.perceiver)
        for_models = first_look.needed_side(size, tiling=self.tiling, glance=self.glance)
        return max(for_models, round(for_preview * min(size) / max(size)))


def perceived(perceiver: Perceiver, photos: Sequence[Photo]) -> list[Done]:
    """Run the models on photos, all at once."""
    found = FirstLook(perceiver).percepts([photo.job for photo in photos]) if photos else []
    return [photo.done(perceiver, percepts) for photo, percepts in zip(photos, found, strict=True)]
