"""Frames, their pixels, and the objects in them."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from sqlalchemy import bindparam, func, select, update

from rover_agent.evidence import Box
from rover_agent.geometry import Ints
from rover_agent.perception.percepts import SCENE_LABEL, SUPERSEDED_QUALITY, Percept
from rover_agent.store.changes import ChangeLog
from rover_agent.store.database import AnyRow, Database, TableGroup
from rover_agent.store.expressions import Values, among, unindexed
from rover_agent.store.filtering import IS_GLANCED, filtered, seen_in
from rover_agent.store.records import (
    Embedding,
    Filters,
    NewFrame,
    NewObject,
    Perceived,
    Pixels,
    SourceRecord,
    Space,
    StoredObject,
)
from rover_agent.store.tables import (
    detectors,
    entities,
    frames,
    objects,
    originals,
    placed_objects,
    previews,
    sources,
    tracks,
    vectors,
)
from rover_agent.store.vectors import Vectors

# The detector's best class is indexed, for `guessed_ids`, if it has at least this probability.
_LIKELY_GUESS = 0.2

_IDS = select(objects.c.id).select_from(placed_objects)
_FRAME_IDS = select(objects.c.frame_id).distinct().select_from(placed_objects)
_LABELS = select(objects.c.label).distinct().select_from(placed_objects)
_FRAMES_OF = select(objects.c.id, objects.c.frame_id).where(
    among(objects.c.id, bindparam("ids", type_=Values))
)
_GUESSED_IDS = (
    _IDS.where(objects.c.best_guess == bindparam("guess"))
    .order_by(objects.c.best_guess_probability.desc())
    .limit(bindparam("count"))
)
_WHOLE_OBJECTS = (
    select(
        *objects.c["id", "frame_id", "track_id", "x0", "y0", "x1", "y1"],
        *objects.c["label", "quality", "guesses", "surroundings"],
        *vectors.c["vector", "background"],
        *frames.c["position", "time"],
        *sources.c["name", "metadata", "captured_at", "latitude", "longitude"],
        detectors.c.classes,
        tracks.c.entity_id,
        entities.c.name.label("entity_name"),
        sources.c.detector_id,
    )
    .select_from(
        placed_objects.join(vectors, vectors.c.object_id == objects.c.id)
        .outerjoin(detectors, detectors.c.id == sources.c.detector_id)
        .outerjoin(tracks, tracks.c.id == objects.c.track_id)
        .outerjoin(entities, entities.c.id == tracks.c.entity_id)
    )
    .where(
        vectors.c.space_id == bindparam("space_id"),
        among(objects.c.id, bindparam("ids", type_=Values)),
        among(unindexed(sources.c.namespace), bindparam("namespaces", type_=Values)),
    )
    .order_by(objects.c.id)
)
_COPY = (
    select(*frames.c["id", "width", "height"], previews.c.data, *detectors.c["model", "classes"])
    .select_from(sources.join(frames).join(previews).outerjoin(detectors))
    .where(
        seen_in(bindparam("namespace")),
        frames.c.position.is_(None),
        sources.c.digest == bindparam("digest"),
        sources.c.boxes == bindparam("boxes"),
        sources.c.tiling == bindparam("tiling"),
    )
    .order_by(IS_GLANCED)
    .limit(1)
)
_BOXES = select(*objects.c["id", "frame_id", "quality", "x0", "y0", "x1", "y1"]).where(
    among(objects.c.frame_id, bindparam("frame_ids", type_=Values)),
    objects.c.quality >= bindparam("least_quality"),
    objects.c.label != SCENE_LABEL,
)
_REVISE = update(objects).where(objects.c.id == bindparam("object"))
_IDS_IN_FRAME = (
    select(objects.c.id).where(objects.c.frame_id == bindparam("frame_id")).order_by(objects.c.id)
)


class Objects(TableGroup):
    def __init__(self, database: Database, log: ChangeLog, vector_table: Vectors) -> None:
        super().__init__(database)
        self._log = log
        self._vectors = vector_table

    def ids(self, namespace: str, filters: Filters) -> Ints:
        query, values = filtered(_IDS, namespace, filters)
        with self._database.reading() as connection, connection.execute(query, values) as result:
            # From the driver's own cursor, since a filter may keep millions.
            rows = result.cursor.fetchall()
        return np.fromiter((row[0] for row in rows), np.int64, len(rows))

    def all_ids_in(self, frame_id: int) -> list[int]:
        """In order, with superseded objects and lines."""
        return self._column(_IDS_IN_FRAME, frame_id=frame_id)

    def labels(self, namespaces: Sequence[str], filters: Filters) -> set[str]:
        """The labels of the objects that the filters keep."""
        labels = set()
        for namespace in namespaces:
            query, values = filtered(_LABELS, namespace, filters)
            labels.update(self._column(query, **values))
        return labels

    def frame_ids(self, namespace: str, filters: Filters) -> list[int]:
        """The frames that hold an object which the filters keep."""
        query, values = filtered(_FRAME_IDS, namespace, filters)
        return self._column(query, **values)

    def frames_of(self, ids: Sequence[int]) -> dict[int, int]:
        """Each object's frame id, by the object's id."""
        return {row[0]: row[1] for row in self._rows(_FRAMES_OF, ids=list(ids))}

    def scene_ids(self, frame_ids: Iterable[int]) -> dict[int, int]:
        """Each frame's first object, which in a photo is its scene, by the frame's id."""
        query = select(objects.c.frame_id, func.min(objects.c.id)).group_by(objects.c.frame_id)
        rows = self._rows(query.where(among(objects.c.frame_id, frame_ids)))
        return {row[0]: row[1] for row in rows}

    def boxes_in(self, frame_ids: Iterable[int], least_quality: float) -> Sequence[AnyRow]:
        """The `id`, `frame_id`, `quality` and corners of these frames' objects, but for scenes."""
        return self._rows(_BOXES, frame_ids=list(frame_ids), least_quality=least_quality)

    def guessed_ids(self, namespace: str, filters: Filters, guess: str, limit: int) -> list[int]:
        """The objects that the detector most surely took for the class `guess`."""
        query, values = filtered(_GUESSED_IDS, namespace, filters)
        return self._column(query, guess=guess, count=limit, **values)

    def get(
        self, namespaces: Sequence[str], space: Space, ids: Iterable[int]
    ) -> list[StoredObject]:
        """Those of `ids` that exist in these namespaces and in `space`, in order of id."""
        rows = self._rows(
            _WHOLE_OBJECTS,
            space_id=space.id,
            ids=[int(object_id) for object_id in ids],
            namespaces=list(namespaces),
        )
        return [stored_object(row) for row in rows]

    def pixels(self, frame_id: int) -> Pixels | None:
        """None if the frame has been forgotten."""
        pictures = frames.join(previews).outerjoin(
            originals, originals.c.source_id == frames.c.source_id
        )
        query = select(frames.c.width, frames.c.height, previews.c.data, originals.c.data)
        for width, height, preview, original in self._rows(
            query.select_from(pictures).where(frames.c.id == frame_id)
        ):
            return Pixels((width, height), preview, original)
        return None

    def frame_size(self, frame_id: int) -> tuple[int, int] | None:
        rows = self._rows(select(frames.c.width, frames.c.height).where(frames.c.id == frame_id))
        return (rows[0].width, rows[0].height) if rows else None

    def picture_sizes(
        self, namespaces: Sequence[str], ids: Iterable[int]
    ) -> dict[int, tuple[int, int]]:
        """The full size of each object's frame, by the object's id."""
        query = select(objects.c.id, frames.c.width, frames.c.height).select_from(placed_objects)
        is_readable = among(unindexed(sources.c.namespace), namespaces)
        rows = self._rows(query.where(among(objects.c.id, ids), is_readable))
        return {object_id: (width, height) for object_id, width, height in rows}

    def perceived_in_copy(
        self, namespace: str, space: Space, record: SourceRecord
    ) -> Perceived | None:
        """What was perceived in a copy of this photo under another name, by a look if any."""
        with self._database.reading():
            rows = self._rows(
                _COPY,
                namespace=namespace,
                digest=record.digest,
                boxes=record.boxes,
                tiling=bool(record.tiling),
            )
            if not rows:
                return None
            copy = rows[0]
            ids = self.ids(namespace, Filters(frame_ids=(copy.id,)))
            held = self.get([namespace], space, ids)
        percepts = [found.percept for found in held if not found.percept.is_taught]
        return Perceived((copy.width, copy.height), copy.data, percepts, copy.model, copy.classes)

    def add_frame(
        self, namespace: str, space: Space, frame: NewFrame, new: Sequence[NewObject]
    ) -> list[int]:
        """Add a frame with its objects, and return their ids."""
        width, height = frame.size
        with self._database.writing():
            frame_id = self._insert(
                frames,
                source_id=frame.source_id,
                position=frame.position,
                time=frame.time,
                width=width,
                height=height,
            )
            self._insert_all(previews, [{"frame_id": frame_id, "data": frame.preview}])
            return self.add(namespace, space, frame_id, new)

    def add(
        self, namespace: str, space: Space, frame_id: int, new: Sequence[NewObject]
    ) -> list[int]:
        """Add objects to a frame, and return their ids."""
        with self._database.writing():
            ids = self.insert(frame_id, [_row(frame_id, one) for one in new])
            embeddings = [
                Embedding(object_id, one.percept.background, one.percept.vector)
                for object_id, one in zip(ids, new, strict=True)
            ]
            self._vectors.add_new(space, embeddings)
            self._log.note(namespace, ids, removed=False)
        return ids

    def insert(self, frame_id: int, rows: Sequence[Mapping[str, object]]) -> list[int]:
        """Add bare rows to a frame, and return their ids."""
        with self._database.writing():
            # Asking the insert for its ids in order would make SQLite take the rows one by one.
            self._insert_all(objects, rows)
            # Writers take turns and ids rise, so the frame's last ids are the new ones.
            in_frame = self.all_ids_in(frame_id)
        return in_frame[len(in_frame) - len(rows) :]

    def revise(self, space: Space, percepts: Mapping[int, Percept]) -> None:
        """Replace the guesses and vectors of objects, which are given by id.

        An index may keep their old rows. It only shortlists, and what it offers is scored afresh.
        """
        if not percepts:
            return
        rows = [{"object": id_, **guess_columns(one.guesses)} for id_, one in percepts.items()]
        embeddings = [Embedding(id_, one.background, one.vector) for id_, one in percepts.items()]
        with self._database.writing() as connection:
            connection.execute(_REVISE, rows)
            self._vectors.replace(space, embeddings)

    def supersede(self, namespace: str, ids: Sequence[int]) -> None:
        """Take objects out of searches and lists. Their ids stay valid."""
        chosen = update(objects).where(among(objects.c.id, ids))
        with self._database.writing():
            self._write(chosen.values(quality=SUPERSEDED_QUALITY))
            self._vectors.make_unsearchable(ids)
            self._log.note(namespace, ids, removed=True)

    def replace_preview(self, frame_id: int, preview: bytes) -> None:
        self._write(update(previews).where(previews.c.frame_id == frame_id).values(data=preview))

    def relabel(self, object_id: int, label: str) -> None:
        self._write(update(objects).where(objects.c.id == object_id).values(label=label))


def _row(frame_id: int, new: NewObject) -> dict[str, object]:
    percept = new.percept
    return {
        "frame_id": frame_id,
        "track_id": new.track_id,
        **percept.box._asdict(),
        "label": percept.label,
        "quality": percept.quality,
        **guess_columns(percept.guesses),
        "surroundings": percept.surroundings,
    }


def guess_columns(guesses: Mapping[str, float] | None) -> dict[str, object]:
    pairs = (guesses or {}).items()
    likely = [(probability, name) for name, probability in pairs if probability >= _LIKELY_GUESS]
    probability, guess = max(likely) if likely else (None, None)
    return {"guesses": guesses, "best_guess": guess, "best_guess_probability": probability}


def stored_object(row: AnyRow) -> StoredObject:
    """Unpacked by position, which is several times faster than by name."""
    object_id, frame_id, track_id, x0, y0, x1, y1, *rest = row
    label, quality, guesses, surroundings, vector, background, position, time, *rest = rest
    source, metadata, captured_at, latitude, longitude, classes, *rest = rest
    entity_id, entity_name, detector_id = rest
    box = Box(x0, y0, x1, y1)
    return StoredObject(
        id=object_id,
        frame_id=frame_id,
        source=source,
        frame=position,
        time=time,
        metadata=metadata,
        classes=classes,
        captured_at=captured_at,
        place=None if latitude is None else (latitude, longitude),
        track=track_id,
        entity=entity_id,
        name=entity_name,
        is_glanced=detector_id is None,
        percept=Percept(box, label, quality, guesses, surroundings, vector, background),
    )
