"""Zones: named lines and areas, each kept under the name of its source."""

from collections.abc import Iterable, Sequence

from sqlalchemy import delete, select

from rover_agent.events import Zone
from rover_agent.store.database import TableGroup, has_table, require_table
from rover_agent.store.expressions import among
from rover_agent.store.tables import zones


class Zones(TableGroup):
    def listed(self, namespaces: Sequence[str], sources: Iterable[str] | None = None) -> list[Zone]:
        """Those of these sources, or of all. Of two namesakes, the earlier namespace's counts."""
        if not has_table(self._database, zones):
            return []
        query = select(zones).where(among(zones.c.namespace, namespaces))
        if sources is not None:
            query = query.where(among(zones.c.source, sources))
        rows = self._rows(query.order_by(zones.c.id))
        own_last = sorted(rows, key=lambda row: -namespaces.index(row.namespace))
        kept = {(row.source, row.name.casefold()): row for row in own_last}
        return [Zone(name=row.name, source=row.source, points=row.points) for row in kept.values()]

    def add(self, namespace: str, zone: Zone) -> None:
        require_table(self._database, zones)
        self._insert(zones, namespace=namespace, **zone.model_dump())

    def remove(self, namespace: str, source: str, name: str) -> bool:
        """Returns whether there was such a zone. Case does not matter."""
        require_table(self._database, zones)
        query = select(zones.c.id, zones.c.name)
        with self._database.writing():
            rows = self._rows(query.where(zones.c.namespace == namespace, zones.c.source == source))
            ids = [row.id for row in rows if row.name.casefold() == name.casefold()]
            self._write(delete(zones).where(among(zones.c.id, ids)))
        return bool(ids)

    def remove_sources(self, namespace: str, sources: Iterable[str]) -> None:
        if has_table(self._database, zones):
            is_theirs = (zones.c.namespace == namespace) & among(zones.c.source, sources)
            self._write(delete(zones).where(is_theirs))
