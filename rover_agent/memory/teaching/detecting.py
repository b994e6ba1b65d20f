"""Running a name's head on one remembered picture, and storing what it finds."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from PIL import Image

from rover_agent.evidence import Box, scaled_box
from rover_agent.geometry import Floats, iou
from rover_agent.memory.teaching.learning import marks_in
from rover_agent.perception.percepts import SCENE_LABEL, TAUGHT_QUALITY, Percept
from rover_agent.search.backend import Backend
from rover_agent.search.marked import EXAMPLE_SCORE
from rover_agent.search.merging import MERGING
from rover_agent.search.queries import TextQuery
from rover_agent.search.taught import fused
from rover_agent.store.job_records import MarkRecord
from rover_agent.store.lessons import HeadRecord, PictureRecord, topic_of
from rover_agent.store.marks import TAUGHT
from rover_agent.store.records import Filters, NewObject, StoredObject

if TYPE_CHECKING:
    from rover_agent.perception.few_shot.detector import TaughtDetector

# An earlier head's box that overlaps a new one by more than this keeps its id, and stands for it.
_SAME_BOX_IOU = 0.8
# Only an example has a higher score, by which it is known.
_HIGHEST_FOUND = 0.9999


def examined_signal(name: str) -> str:
    """Return the name of the signal that holds the token of the head which examined a frame."""
    return f"{TAUGHT}.{hashlib.sha256(name.encode()).hexdigest()[:12]}"


class _Found(NamedTuple):
    box: Box
    # With the name's own score in it.
    score: float
    signature: Floats
    # A stored object on the same thing, if there is one.
    twin: StoredObject | None
    # Whether the twin is the hit, in place of the head's own box.
    shows_twin: bool
    # Whether it is too unlike the examples to be sure.
    is_unfamiliar: bool
    # The encoder's vector of the box, if one was read.
    vector: Floats | None = None


@dataclass(frozen=True)
class TaughtName:
    """All that it takes to look for one name."""

    backend: Backend
    namespace: str
    name: str
    head: HeadRecord
    detector: "TaughtDetector"
    by_name: TextQuery
    pictures: Sequence[PictureRecord]

    def examine(
        self,
        objects: Sequence[StoredObject],
        image: Image.Image,
        features: Floats,
        size: tuple[int, int],
        digest: str,
    ) -> None:
        """Store the detections in the frame of these objects. `size` is its full size."""
        boxes, scores, signatures = self._detections(features, size, digest)
        others = [
            found
            for found in objects
            if not found.percept.is_taught and found.percept.label != SCENE_LABEL
        ]
        is_filmed = objects[0].frame is not None
        if is_filmed:
            others += self._passing(objects)
        name_scores = self.by_name.scores(others) if others else np.zeros(0, np.float32)
        found = []
        for box, score, signature, shares in zip(
            boxes, scores.tolist(), signatures, iou(boxes, _boxes_of(others)), strict=True
        ):
            rows = np.flatnonzero(shares > MERGING.same_object_iou).tolist()
            row = max(
                rows,
                key=lambda row: (others[row].track is not None, name_scores[row]),
                default=None,
            )
            twin = None if row is None else others[row]
            by_name = 0.0 if row is None else float(name_scores[row])
            # A track must stay one thing, and a name that is trusted has the better boxes.
            is_named = self.head.name_weight == 1 and by_name >= self.by_name.cut_off(len(others))
            shows_twin = twin is not None and (twin.track is not None or is_named)
            is_example = score == EXAMPLE_SCORE
            total = score if is_example else min(fused(self.head, by_name, score), _HIGHEST_FOUND)
            corners = Box(*(round(edge, 1) for edge in box.tolist()))
            is_alike = (self.detector.examples @ signature).max() >= self.head.familiar_from
            is_familiar = is_example or is_named or is_alike
            found.append(
                _Found(corners, round(total, 4), signature, twin, shows_twin, not is_familiar)
            )
        self._store(objects[0], self._with_vectors(found, image, size) if is_filmed else found)

    def _passing(self, objects: Sequence[StoredObject]) -> list[StoredObject]:
        """A view of each track that has none in this frame, moved to where the track then is."""
        store = self.backend.store
        boxes = store.tracks.passing(objects[0].frame_id)
        views = store.objects.get([self.namespace], self.backend.space(), boxes)
        in_frame = {found.track for found in objects}
        return [
            replace(view, percept=replace(view.percept, box=boxes[view.id]))
            for view in views
            if view.track not in in_frame
        ]

    def _with_vectors(
        self, found: Sequence[_Found], image: Image.Image, size: tuple[int, int]
    ) -> list[_Found]:
        """Only its vector shows that an untracked thing is the same one in another frame."""
        lone = [one for one in found if one.twin is None]
        if not lone:
            return list(found)
        boxes = [scaled_box(one.box, size, image.size) for one in lone]
        vectors = self.backend.perceiver.read_boxes(image, boxes, tiling=False)
        read = [one._replace(vector=vector) for one, vector in zip(lone, vectors, strict=True)]
        return [*(one for one in found if one.twin is not None), *read]

    def _detections(
        self, features: Floats, size: tuple[int, int], digest: str
    ) -> tuple[Floats, Floats, Floats]:
        """Boxes in pixels, with scores and signatures. In a teaching picture the user is right."""
        from rover_agent.perception.few_shot.detector import signatures_of

        fractions, scores, signatures = self.detector.detect_in(features)
        scale = np.array(size * 2, np.float32)
        boxes = fractions * scale
        lessons = [picture for picture in self.pictures if picture.digest == digest]
        if not lessons:
            return boxes, scores, signatures
        marked = marks_in(lessons)
        given = np.array(marked.boxes, np.float32).reshape(-1, 4)
        in_patches = given / scale * np.array(features.shape[1::-1] * 2, np.float32)
        is_apart = iou(boxes, given).max(axis=1, initial=0) < MERGING.same_object_iou / 2
        is_kept = is_apart & (not marked.is_complete)
        return (
            np.concatenate([given, boxes[is_kept]]),
            np.concatenate([np.full(len(given), EXAMPLE_SCORE, np.float32), scores[is_kept]]),
            np.concatenate([signatures_of(features, in_patches), signatures[is_kept]]),
        )

    def _store(self, first: StoredObject, found: Sequence[_Found]) -> None:
        store = self.backend.store
        space = self.backend.space()
        topic = topic_of(self.name)
        with store.writing():
            # Meanwhile the picture may have been forgotten, or the name taught again or undone.
            ids = store.objects.ids(self.namespace, Filters(frame_ids=(first.frame_id,)))
            current = store.lessons.get(self.namespace, self.name).head
            if not len(ids) or current is None or current.token != self.head.token:
                return
            held = store.marks.get(self.namespace, topic, ids=ids.tolist())
            earlier = store.objects.get([self.namespace], space, held)
            for one in found:
                details = {"score": one.score, "unfamiliar": one.is_unfamiliar}
                if one.twin is not None and one.shows_twin:
                    details["shown"] = one.twin.id
                mark = MarkRecord(TAUGHT, details, one.signature)
                if same := _take_same(one.box, earlier):
                    store.marks.replace(same.id, mark)
                    continue
                new = NewObject(self._percept(one, first))
                (object_id,) = store.objects.add(self.namespace, space, first.frame_id, [new])
                store.marks.add(object_id, topic, mark)
            # Their ids may have been handed out, so they stay.
            for outdated in earlier:
                store.marks.revise(outdated.id, MarkRecord(TAUGHT, {}, None))
            store.signals.put(
                self.namespace, examined_signal(self.name), {int(ids.min()): self.head.token}
            )
            store.lessons.touch(self.namespace, self.name)

    def _percept(self, found: _Found, first: StoredObject) -> Percept:
        """It borrows its twin's vector, since reading one would cost more than the head itself."""
        if found.twin is not None:
            return replace(
                found.twin.percept,
                box=found.box,
                label=self.name,
                quality=TAUGHT_QUALITY,
                guesses=None,
            )
        vector = np.zeros_like(first.percept.vector) if found.vector is None else found.vector
        background = float(self.backend.perceiver.background(vector[None])[0])
        return Percept(found.box, self.name, TAUGHT_QUALITY, None, (), vector, background)


def _boxes_of(objects: Sequence[StoredObject]) -> Floats:
    return np.array([found.percept.box for found in objects], np.float32).reshape(-1, 4)


def _take_same(box: Box, earlier: list[StoredObject]) -> StoredObject | None:
    """Remove the object with much the same box from the list, and return it."""
    (shares,) = iou(np.array([box], np.float32), _boxes_of(earlier))
    return earlier.pop(int(shares.argmax())) if shares.max(initial=0) > _SAME_BOX_IOU else None
