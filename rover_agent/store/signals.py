"""What signals have measured of objects. A new signal needs no change here."""

from collections.abc import Iterable, Mapping

from pydantic import JsonValue
from sqlalchemy import bindparam, select, update

from rover_agent.store.database import TableGroup
from rover_agent.store.expressions import among, unindexed
from rover_agent.store.tables import objects, placed_objects, sources

_FIRST_FORMAT = 4
_SET = update(objects).where(objects.c.id == bindparam("object_id"))


class SignalValues(TableGroup):
    @property
    def can_be_kept(self) -> bool:
        """Not in a read-only store, nor in one that awaits its migration."""
        return not self._database.is_read_only and self._database.format_version >= _FIRST_FORMAT

    def get(self, name: str, ids: Iterable[int]) -> dict[int, JsonValue]:
        """One signal's values by object id, for those objects that have one."""
        if self._database.format_version < _FIRST_FORMAT:
            return {}
        query = select(objects.c.id, objects.c.signals).where(among(objects.c.id, ids))
        return {id_: held[name] for id_, held in self._rows(query) if held and name in held}

    def put(self, namespace: str, name: str, values: Mapping[int, JsonValue]) -> None:
        """Keep the values of the namespace's own objects, if the store can be written."""
        if not self.can_be_kept:
            return
        own = (
            select(objects.c.id, objects.c.signals)
            .select_from(placed_objects)
            .where(among(objects.c.id, values), unindexed(sources.c.namespace) == namespace)
        )
        with self._database.writing() as connection:
            for id_, held in self._rows(own):
                signals = (held or {}) | {name: values[id_]}
                connection.execute(_SET, {"object_id": id_, "signals": signals})
