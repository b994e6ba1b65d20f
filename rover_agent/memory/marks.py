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
from rover_agent.memory.database import Row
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


@dataclass(frozen=True, eq=False)
class MarkSummary:
    """What marks are compared by. It is much cheaper to read than the marked object."""

    id: int
    source_id: int
    captured_at: float
    details: Mapping[str, Any]
    signature: Floats | None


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

    def read(self, source: str) -> list[tuple[StoredObject, Mark]]:
        return self._read("s.name = ?", source)

    def with_ids(self, ids: Sequence[int]) -> list[tuple[StoredObject, Mark]]:
        return self._read(f"m.object_id {IN_LIST}", json.dumps(list(ids)))

    def flagged(self, detail: str) -> list[tuple[StoredObject, Mark]]:
        """Those in whose details `detail` is True."""
        return self._read("m.details LIKE ?", f'%"{detail}": true%')

    def _read(self, condition: str, value: str) -> list[tuple[StoredObject, Mark]]:
        """In the order they were made."""
        with self.backend.database.reading() as sql:
            rows = sql.execute(
                f"SELECT m.* FROM {_MARKED} WHERE m.topic = ? AND s.namespace = ? AND {condition}",
                (self.topic, self.namespace, value),
            )
            by_id = {row["object_id"]: row for row in rows}
            space = self.backend.store.active_space()
            objects = self.backend.store.objects([self.namespace], space, by_id) if space else []
        return [(found, _mark(found, by_id[found.id])) for found in objects]

    def summaries(self) -> list[MarkSummary]:
        """Of all marks, in the order they were made."""
        with self.backend.database.reading() as sql:
            rows = sql.execute(
                "SELECT m.object_id, f.source_id, s.captured_at, m.details, m.signature"
                f" FROM {_MARKED} WHERE m.topic = ? AND s.namespace = ? ORDER BY m.object_id",
                (self.topic, self.namespace),
            ).fetchall()
        return [
            MarkSummary(
                id=row["object_id"],
                source_id=row["source_id"],
                captured_at=row["captured_at"],
                details=json.loads(row["details"]),
                signature=_signature(row),
            )
            for row in rows
        ]

    def revision(self) -> str:
        """Differs once any process has added or removed a mark. `revise` leaves it as it is."""
        with self.backend.database.reading() as sql:
            row = sql.execute(
                "SELECT token FROM changes WHERE namespace = ? ORDER BY id DESC LIMIT 1",
                (self.namespace,),
            ).fetchone()
        return str(row[0]) if row else ""

    def revise(self, object_id: int, mark: Mark) -> None:
        """Change a mark's kind, label and details."""
        with self.backend.database.writing() as sql:
            sql.execute("UPDATE objects SET label = ? WHERE id = ?", (mark.label, object_id))
            sql.execute(
                "UPDATE marks SET kind = ?, details = ? WHERE object_id = ?",
                (mark.kind, json.dumps(mark.details), object_id),
            )


def _signature(row: Row) -> Floats | None:
    return None if row["signature"] is None else unpack(row["signature"])


def _mark(found: StoredObject, row: Row) -> Mark:
    details = json.loads(row["details"])
    return Mark(found.percept.box, row["kind"], found.percept.label, details, _signature(row))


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
