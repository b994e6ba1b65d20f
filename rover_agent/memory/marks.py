"""Objects that a job has pointed out in a remembered image, such as defects and changed regions."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from rover_agent.errors import RoverError
from rover_agent.evidence import Box, scaled_box
from rover_agent.geometry import Floats, iou
from rover_agent.memory.backend import Backend
from rover_agent.memory.filtering import IN_LIST
from rover_agent.memory.records import Filters, StoredObject
from rover_agent.memory.rows import pack, unpack
from rover_agent.perception.perceiver import Percept

_SAME_MARK_IOU = 0.5
_MARKED = (
    "marks m JOIN objects o ON o.id = m.object_id JOIN frames f ON f.id = o.frame_id"
    " JOIN sources s ON s.id = f.source_id"
)


@dataclass(frozen=True, eq=False)
class Mark:
    box: Box
    # What all such marks are, such as "defect". Both it and the label find the mark.
    kind: str
    label: str
    details: Mapping[str, Any]
    # The job's own vector for telling marks apart.
    signature: Floats | None = None


@dataclass(frozen=True)
class Marks:
    backend: Backend
    namespace: str
    topic: str

    def put(
        self, source: str, image: Image.Image, size: tuple[int, int], marks: Sequence[Mark]
    ) -> list[int]:
        """Mark a remembered image. Where an earlier mark is in the same place, it stays."""
        store, perceiver, space = self.backend.store, self.backend.perceiver, self.backend.space()
        if not marks:
            return []
        places = self._in_place(source, marks)
        boxes = [scaled_box(mark.box, size, image.size) for mark in marks]
        vectors = None if all(places) else perceiver.read_boxes(image, boxes, tiling=False)
        with self.backend.database.writing() as sql:
            held = store.object_ids(self.namespace, Filters(sources=(source,)))
            if not (scene := store.objects([self.namespace], space, sorted(held)[:1])):
                raise RoverError(f"{source} has just been forgotten. Try again.")
            ids = []
            for row, (mark, found) in enumerate(
                zip(marks, self._in_place(source, marks), strict=True)
            ):
                if found is None:
                    if vectors is None:
                        raise RoverError(f"{source} has just changed. Try again.")
                    level = float(perceiver.background(vectors[row : row + 1])[0])
                    percept = Percept(mark.box, mark.label, 1.0, None, (), vectors[row], level)
                    (found,) = store.add_objects(
                        self.namespace, space, scene[0].frame_id, [(percept, None)]
                    )
                signature = None if mark.signature is None else pack(mark.signature)
                sql.execute(
                    "INSERT INTO marks VALUES (?, ?, ?, ?, ?) ON CONFLICT (object_id) DO NOTHING",
                    (found, self.topic, mark.kind, json.dumps(mark.details), signature),
                )
                ids.append(found)
            return ids

    def _in_place(self, source: str, marks: Sequence[Mark]) -> list[int | None]:
        earlier = self.read(source)
        ids: list[int | None] = []
        for mark in marks:
            same = (
                found.id
                for found, old in earlier
                if old.kind == mark.kind
                and found.id not in ids
                and iou(*np.array([[mark.box], [old.box]], np.float32))[0, 0] > _SAME_MARK_IOU
            )
            ids.append(next(same, None))
        return ids

    def read(self, source: str | None = None) -> list[tuple[StoredObject, Mark]]:
        """In the order they were made."""
        condition, values = ("", []) if source is None else (" AND s.name = ?", [source])
        with self.backend.database.reading() as sql:
            rows = sql.execute(
                f"SELECT m.* FROM {_MARKED} WHERE m.topic = ? AND s.namespace = ?{condition}",
                (self.topic, self.namespace, *values),
            )
            by_id = {row["object_id"]: row for row in rows}
            space = self.backend.store.active_space()
            objects = self.backend.store.objects([self.namespace], space, by_id) if space else []
        return [(found, _mark(found, by_id[found.id])) for found in objects]

    def revise(self, object_id: int, mark: Mark) -> None:
        """Change a mark's kind, label and details."""
        with self.backend.database.writing() as sql:
            sql.execute("UPDATE objects SET label = ? WHERE id = ?", (mark.label, object_id))
            sql.execute(
                "UPDATE marks SET kind = ?, details = ? WHERE object_id = ?",
                (mark.kind, json.dumps(mark.details), object_id),
            )


def _mark(found: StoredObject, row: Any) -> Mark:
    signature = None if row["signature"] is None else unpack(row["signature"])
    details = json.loads(row["details"])
    return Mark(found.percept.box, row["kind"], found.percept.label, details, signature)


def marked_as(backend: Backend, namespaces: Sequence[str], phrase: str) -> tuple[int, ...]:
    spellings = json.dumps([phrase, phrase.removesuffix("s"), phrase.removesuffix("es")])
    with backend.database.reading() as sql:
        # From the marks, which are few. The planner would rather start from the namespace.
        rows = sql.execute(
            f"SELECT o.id FROM {_MARKED} WHERE +s.namespace {IN_LIST}"
            f" AND o.id IN (SELECT object_id FROM marks)"
            f" AND (m.kind {IN_LIST} OR o.label {IN_LIST})",
            (json.dumps(list(namespaces)), spellings, spellings),
        )
        return tuple(row[0] for row in rows)
