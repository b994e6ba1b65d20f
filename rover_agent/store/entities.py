"""Entities: one object over all of its tracks."""

from collections.abc import Sequence

from sqlalchemy import bindparam, delete, func, select, update

from rover_agent.store.database import TableGroup
from rover_agent.store.expressions import Values, among
from rover_agent.store.tables import entities, tracks

_NAMED = select(entities.c.id, entities.c.name).where(
    entities.c.name.is_not(None),
    among(entities.c.namespace, bindparam("namespaces", type_=Values)),
)


class Entities(TableGroup):
    def names(self, namespaces: Sequence[str]) -> dict[int, str]:
        """Of the entities that have one, by id."""
        rows = self._kept_rows(_NAMED, namespaces=list(namespaces))
        return {row.id: row.name for row in rows}

    def current_id(self, namespaces: Sequence[str], entity_id: int) -> int | None:
        """An id that was merged stands for what it became. None if there is no such entity."""
        query = select(func.coalesce(entities.c.merged_into, entities.c.id))
        current: int | None = self._value(
            query.where(entities.c.id == entity_id, among(entities.c.namespace, namespaces))
        )
        return current

    def add(self, namespace: str) -> int:
        return self._insert(entities, namespace=namespace)

    def rename(self, entity_id: int, name: str | None) -> None:
        self._write(update(entities).where(entities.c.id == entity_id).values(name=name))

    def settle(self, entity_id: int) -> None:
        """Keep its tracks from being linked to another entity."""
        self._write(update(tracks).where(tracks.c.entity_id == entity_id).values(is_settled=True))

    def merge(self, kept: int, other: int, score: float) -> None:
        """Give `kept` the other's tracks, and its name if `kept` has none."""
        its_tracks = update(tracks).where(tracks.c.entity_id == other)
        is_unnamed = (entities.c.id == kept) & entities.c.name.is_(None)
        stands_for_other = (entities.c.id == other) | (entities.c.merged_into == other)
        with self._database.writing():
            other_name = self._value(select(entities.c.name).where(entities.c.id == other))
            self._write(
                its_tracks.values(entity_id=kept, link_score=round(score, 3), is_settled=True),
                update(entities).where(is_unnamed).values(name=other_name),
                update(entities).where(stands_for_other).values(merged_into=kept, name=None),
            )

    def remove(self, entity_id: int) -> None:
        """Delete an entity with its tracks. Their views stay, as plain objects."""
        self._write(
            delete(tracks).where(tracks.c.entity_id == entity_id),
            delete(entities).where(entities.c.id == entity_id),
        )
