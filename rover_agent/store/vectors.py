"""Objects' vectors, in any space."""

from collections.abc import Iterable, Sequence

import numpy as np
from sqlalchemy import Exists, bindparam, delete, exists, select, update

from rover_agent.geometry import Floats, Ints
from rover_agent.store import pgvector
from rover_agent.store.columns import unpack
from rover_agent.store.database import TableGroup
from rover_agent.store.expressions import Values, among
from rover_agent.store.filtering import IS_LINE, IS_UNLISTED
from rover_agent.store.index_rows import index_rows
from rover_agent.store.records import Embedding, Space
from rover_agent.store.tables import frames, objects, placed_objects, sources, vectors

_INDEXED = (
    select(objects.c.id, vectors.c.vector, vectors.c.background, objects.c.quality)
    .join_from(objects, vectors)
    .where(
        vectors.c.space_id == bindparam("space_id"),
        among(objects.c.id, bindparam("ids", type_=Values)),
        ~IS_UNLISTED,
    )
)


class Vectors(TableGroup):
    def add_new(self, space: Space, embeddings: Sequence[Embedding]) -> None:
        """For objects that were added in this transaction."""
        rows = [
            {
                "object_id": embedding.object_id,
                "space_id": space.id,
                "background": float(embedding.background),
                "vector": embedding.vector,
            }
            for embedding in embeddings
        ]
        with self._database.writing():
            self._insert_all(vectors, rows)
            self.make_searchable(space, np.array([row["object_id"] for row in rows], np.int64))

    def add_missing(self, space: Space, embeddings: Iterable[Embedding]) -> None:
        """An object that already has a vector, or was forgotten meanwhile, is left out."""
        by_id = {embedding.object_id: embedding for embedding in embeddings}
        lacking = select(objects.c.id).where(among(objects.c.id, by_id), ~_is_in(space))
        with self._database.writing():
            self.add_new(space, [by_id[object_id] for object_id in self._column(lacking)])

    def replace(self, space: Space, embeddings: Sequence[Embedding]) -> None:
        """For objects that have a vector in `space`."""
        statement = update(vectors).where(
            vectors.c.space_id == space.id, vectors.c.object_id == bindparam("object")
        )
        rows = [
            {"object": one.object_id, "background": float(one.background), "vector": one.vector}
            for one in embeddings
        ]
        with self._database.writing() as connection:
            connection.execute(statement, rows)

    def make_searchable(self, space: Space, ids: Ints) -> None:
        """Give pgvector these objects. A FAISS index follows the log of changes by itself."""
        if self._database.folder is None and not space.is_side_space:
            rows, held = self.for_index(space, ids)
            pgvector.add_rows(self._database, space, rows, held)

    def make_unsearchable(self, ids: Sequence[int]) -> None:
        """Take these objects from pgvector."""
        if self._database.folder is None:
            self._write(delete(pgvector.searched).where(among(pgvector.searched.c.object_id, ids)))

    def for_index(self, space: Space, ids: Ints) -> tuple[Floats, Ints]:
        """The index's rows for those of `ids` that still exist, and their ids."""
        parameters = {"space_id": space.id, "ids": ids.tolist()}
        with (
            self._database.reading() as connection,
            connection.execute(_INDEXED, parameters) as result,
        ):
            # From the driver's own cursor, so that all the vectors are unpacked in one step.
            found = result.cursor.fetchall()
        if not found:
            return np.zeros((0, 0), np.float32), np.zeros(0, np.int64)
        held, blobs, backgrounds, qualities = zip(*found, strict=True)
        rows = index_rows(
            unpack(b"".join(blobs)).reshape(len(found), -1),
            np.array(backgrounds, np.float32),
            np.array(qualities, np.float32),
        )
        return rows, np.array(held, np.int64)

    def object_ids(self, space: Space, *, outside_frames: Iterable[int] = ()) -> Ints:
        """The objects that have a vector in `space`."""
        query = select(objects.c.id).join_from(vectors, objects)
        query = query.where(
            vectors.c.space_id == space.id, ~among(objects.c.frame_id, outside_frames)
        )
        return np.array(self._column(query), np.int64)

    def frames_outside(self, space: Space) -> list[tuple[int, str]]:
        """Each frame whose objects have no vectors in `space`, with its namespace."""
        query = select(frames.c.id, sources.c.namespace).distinct().select_from(placed_objects)
        rows = self._rows(query.where(~_is_in(space), ~IS_LINE))
        return [(row.id, row.namespace) for row in rows]


def _is_in(space: Space) -> Exists:
    return exists().where(vectors.c.object_id == objects.c.id, vectors.c.space_id == space.id)
