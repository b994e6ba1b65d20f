"""Objects that a job has pointed out in a remembered image, such as defects and changed regions."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from PIL import Image

from rover_agent.errors import RoverError
from rover_agent.evidence import Box, scaled_box
from rover_agent.geometry import Floats, box_iou
from rover_agent.perception.percepts import Percept
from rover_agent.search.backend import Backend
from rover_agent.search.finder import Finder
from rover_agent.store.job_records import MarkRecord, MarkSummary
from rover_agent.store.records import Filters, NewObject, StoredObject

_SAME_MARK_IOU = 0.5


@dataclass(frozen=True, eq=False)
class Mark:
    box: Box
    # What all such marks are, such as "defect". Both it and the label find the mark.
    kind: str
    label: str
    details: Mapping[str, Any]
    # The job's own vector for telling marks apart.
    signature: Floats | None = None


class Marks:
    """A namespace's marks on one topic, from `Session.marks`. They come in the order made."""

    def __init__(self, backend: Backend, namespace: str, topic: str) -> None:
        self._backend = backend
        self._store = backend.store
        self._finder = Finder(backend, [namespace])
        self._namespace = namespace
        self._topic = topic

    def reading(self) -> AbstractContextManager[None]:
        return self._store.reading()

    def put(
        self, source: str, image: Image.Image, size: tuple[int, int], marks: Sequence[Mark]
    ) -> list[int]:
        """Mark a remembered image of that full `size`, and return the marks' evidence ids.

        Where an earlier mark is in the same place, it stays.
        """
        if not marks:
            return []
        # The encoder runs before the transaction, so that other writers need not wait for it.
        vectors = None
        if not all(self._in_place(source, marks)):
            boxes = [scaled_box(mark.box, size, image.size) for mark in marks]
            vectors = self._backend.perceiver.read_boxes(image, boxes, tiling=False)
        with self._store.writing():
            frame_id = self._frame_of(source)
            ids = []
            for row, object_id in enumerate(self._in_place(source, marks)):
                if object_id is None:
                    if vectors is None:
                        raise RoverError(f"{source} has just changed. Try again.")
                    object_id = self._add(frame_id, marks[row], vectors[row])
                ids.append(object_id)
        return ids

    def _frame_of(self, source: str) -> int:
        ids = self._store.objects.ids(self._namespace, Filters(sources=(source,)))
        for scene in self._finder.objects(sorted(ids)[:1]).values():
            return scene.frame_id
        raise RoverError(f"{source} has just been forgotten. Try again.")

    def _add(self, frame_id: int, mark: Mark, vector: Floats) -> int:
        percept = Percept(
            box=mark.box,
            label=mark.label,
            quality=1.0,
            guesses=None,
            surroundings=(),
            vector=vector,
            background=float(self._backend.perceiver.background(vector[None])[0]),
        )
        space = self._backend.space()
        (object_id,) = self._store.objects.add(
            self._namespace, space, frame_id, [NewObject(percept)]
        )
        self._store.marks.add(object_id, self._topic, _record(mark))
        return object_id

    def _in_place(self, source: str, marks: Sequence[Mark]) -> list[int | None]:
        """For each mark, the id of an earlier one of its kind in the same place."""
        earlier = {found.id: old for found, old in self.read(source)}
        ids = []
        for mark in marks:
            twin = next((id_ for id_, old in earlier.items() if _is_same(mark, old)), None)
            if twin is not None:
                del earlier[twin]
            ids.append(twin)
        return ids

    def read(self, source: str) -> list[tuple[StoredObject, Mark]]:
        with self.reading():
            return self._whole(self._store.marks.get(self._namespace, self._topic, source=source))

    def with_ids(self, ids: Sequence[int]) -> list[tuple[StoredObject, Mark]]:
        with self.reading():
            return self._whole(self._store.marks.get(self._namespace, self._topic, ids=ids))

    def flagged(self, detail: str) -> list[tuple[StoredObject, Mark]]:
        """Those in whose details `detail` is True."""
        with self.reading():
            return self._whole(self._store.marks.get(self._namespace, self._topic, flagged=detail))

    def _whole(self, records: Mapping[int, MarkRecord]) -> list[tuple[StoredObject, Mark]]:
        objects = self._finder.objects(records).values()
        return [(found, _mark(found, records[found.id])) for found in objects]

    def summaries(self) -> list[MarkSummary]:
        return self._store.marks.summaries(self._namespace, self._topic)

    def revision(self) -> str:
        """Differs once any process has added or removed a mark. `revise` leaves it as it is."""
        return self._store.log.latest_token(self._namespace)

    def revise(self, object_id: int, mark: Mark) -> None:
        """Change a mark's kind, label and details."""
        with self._store.writing():
            self._store.objects.relabel(object_id, mark.label)
            self._store.marks.revise(object_id, _record(mark))


def _is_same(mark: Mark, other: Mark) -> bool:
    overlap = box_iou(mark.box, other.box)
    return mark.kind == other.kind and bool(overlap > _SAME_MARK_IOU)


def _record(mark: Mark) -> MarkRecord:
    return MarkRecord(mark.kind, mark.details, mark.signature)


def _mark(found: StoredObject, record: MarkRecord) -> Mark:
    percept = found.percept
    return Mark(percept.box, record.kind, percept.label, record.details, record.signature)
