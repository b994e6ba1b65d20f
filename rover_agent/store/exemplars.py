"""Exemplars: a collection's reference pictures and phrases, with their vectors."""

import json
from collections.abc import Iterable, Mapping

from sqlalchemy import ColumnElement, Exists, delete, exists, select, update

from rover_agent.evidence import Box
from rover_agent.geometry import Floats
from rover_agent.store.collections import Collections, id_of
from rover_agent.store.database import AnyRow, Database, TableGroup
from rover_agent.store.expressions import among
from rover_agent.store.job_records import CollectionKey, Exemplar
from rover_agent.store.records import Space
from rover_agent.store.tables import collections, exemplar_vectors, exemplars

_COLUMNS = exemplars.c["id", "key", "source", "digest", "file_state", "box"]


def _belongs_to(key: CollectionKey) -> ColumnElement[bool]:
    return exemplars.c.collection_id == id_of(key)


def _is_picture_in(namespace: str) -> ColumnElement[bool]:
    """For a query that joins the collections."""
    return (collections.c.namespace == namespace) & (exemplars.c.digest != "")


def _has_vector_in(space: Space) -> Exists:
    return exists().where(
        exemplar_vectors.c.exemplar_id == exemplars.c.id, exemplar_vectors.c.space_id == space.id
    )


class Exemplars(TableGroup):
    def __init__(self, database: Database, collection_table: Collections) -> None:
        super().__init__(database)
        self._collections = collection_table

    # Within one collection

    def of(self, collection: CollectionKey, key: str | None = None) -> list[Exemplar]:
        """All of them, or those of one key, in the order they were added."""
        query = select(*_COLUMNS).where(_belongs_to(collection))
        if key is not None:
            query = query.where(exemplars.c.key == key)
        return [_exemplar(row) for row in self._rows(query.order_by(exemplars.c.id))]

    def embedded(self, collection: CollectionKey, space: Space) -> list[tuple[Exemplar, Floats]]:
        query = (
            select(*_COLUMNS, exemplar_vectors.c.vector)
            .join_from(exemplars, exemplar_vectors)
            .where(_belongs_to(collection), exemplar_vectors.c.space_id == space.id)
            .order_by(exemplars.c.id)
        )
        return [(_exemplar(row), row.vector) for row in self._rows(query)]

    def twin_of(
        self, collection: CollectionKey, exemplar: Exemplar, space: Space
    ) -> tuple[bytes, Floats] | None:
        """The stored picture and vector of the same content, under any key."""
        query = (
            select(exemplars.c.picture, exemplar_vectors.c.vector)
            .join_from(exemplars, exemplar_vectors)
            .where(_belongs_to(collection), exemplar_vectors.c.space_id == space.id)
            .where(exemplars.c.digest == exemplar.digest)
            .where(exemplars.c.box == json.dumps(exemplar.box))
        )
        rows = self._rows(query.limit(1))
        return (rows[0].picture, rows[0].vector) if rows else None

    def add(self, collection: CollectionKey, exemplar: Exemplar, picture: bytes | None) -> int:
        with self._database.writing():
            return self._insert(
                exemplars,
                collection_id=self._collections.touch(collection),
                key=exemplar.key,
                source=exemplar.source,
                digest=exemplar.digest,
                file_state=exemplar.file_state,
                box=json.dumps(exemplar.box),
                picture=picture,
            )

    def remove(self, collection: CollectionKey, ids: Iterable[int]) -> None:
        with self._database.writing():
            own = exemplars.c.collection_id == self._collections.touch(collection)
            self._write(delete(exemplars).where(own, among(exemplars.c.id, ids)))

    # By id

    def content(self, exemplar_id: int) -> tuple[str, bytes | None] | None:
        """Its source and picture, or its phrase and None. None if it has been removed."""
        query = select(exemplars.c.source, exemplars.c.picture)
        rows = self._rows(query.where(exemplars.c.id == exemplar_id))
        return (rows[0].source, rows[0].picture) if rows else None

    def set_vector(self, exemplar_id: int, space: Space, vector: Floats) -> None:
        """An exemplar that already has one, or was removed meanwhile, is left as it is."""
        lacking = select(exemplars.c.id).where(
            exemplars.c.id == exemplar_id, ~_has_vector_in(space)
        )
        row = {"exemplar_id": exemplar_id, "space_id": space.id, "vector": vector}
        with self._database.writing():
            if self._rows(lacking):
                self._insert_all(exemplar_vectors, [row])

    def ids_outside(self, space: Space, *, except_kinds: Iterable[str]) -> list[int]:
        """Those without a vector in `space`, in every namespace."""
        query = select(exemplars.c.id).join(collections)
        is_excepted = collections.c.kind.in_(except_kinds)
        return self._column(query.where(~is_excepted, ~_has_vector_in(space)))

    # By source, in all of a namespace's collections

    def sources(self, namespace: str, kind: str | None = None) -> list[str]:
        query = select(exemplars.c.source).distinct().join(collections)
        if kind is not None:
            query = query.where(collections.c.kind == kind)
        return self._column(query.where(_is_picture_in(namespace)))

    def remove_sources(self, namespace: str, names: Iterable[str]) -> None:
        with self._database.writing():
            rows = self._from_sources(namespace, names)
            self._write(delete(exemplars).where(among(exemplars.c.id, [row.id for row in rows])))
            self._collections.touch_all({row.collection_id for row in rows})

    def rename_sources(self, namespace: str, new_names: Mapping[str, str]) -> None:
        with self._database.writing():
            rows = self._from_sources(namespace, new_names)
            for row in rows:
                statement = update(exemplars).where(exemplars.c.id == row.id)
                self._write(statement.values(source=new_names[row.source]))
            self._collections.touch_all({row.collection_id for row in rows})

    def _from_sources(self, namespace: str, names: Iterable[str]) -> list[AnyRow]:
        query = select(*exemplars.c["id", "source", "collection_id"]).join(collections)
        query = query.where(_is_picture_in(namespace), among(exemplars.c.source, names))
        return list(self._rows(query))


def _exemplar(row: AnyRow) -> Exemplar:
    corners = json.loads(row.box)
    box = None if corners is None else Box(*corners)
    return Exemplar(row.key, row.source, row.digest, row.file_state, box, row.id)
