"""The log of added and removed objects, which the FAISS index follows."""

import secrets
from collections.abc import Iterable, Sequence

import numpy as np
from sqlalchemy import bindparam, select

from rover_agent.store.database import TableGroup
from rover_agent.store.expressions import among
from rover_agent.store.records import LogEntry
from rover_agent.store.tables import changes, objects

_SINCE = (
    select(
        changes.c.id,
        changes.c.token,
        changes.c.removed,
        changes.c.first_object,
        changes.c.last_object,
    )
    .where(changes.c.namespace == bindparam("namespace"), changes.c.id >= bindparam("first_id"))
    .order_by(changes.c.id)
)
_LATEST = (
    select(changes.c.token)
    .where(changes.c.namespace == bindparam("namespace"))
    .order_by(changes.c.id.desc())
    .limit(1)
)


class ChangeLog(TableGroup):
    def note(self, namespace: str, object_ids: Iterable[int], *, removed: bool) -> None:
        """Write an entry for each run of consecutive ids."""
        ids = np.sort(np.fromiter(object_ids, np.int64))
        runs = np.split(ids, np.flatnonzero(np.diff(ids) > 1) + 1) if len(ids) else []
        rows = [
            {
                "namespace": namespace,
                "token": secrets.token_hex(8),
                "removed": removed,
                "first_object": int(run[0]),
                "last_object": int(run[-1]),
            }
            for run in runs
        ]
        self._insert_all(changes, rows)

    def since(self, namespace: str, first_id: int) -> list[LogEntry]:
        """The entries from `first_id` on, in order."""
        rows = self._rows(_SINCE, namespace=namespace, first_id=first_id)
        return [LogEntry(*row) for row in rows]

    def has_erasure(self, entries: Sequence[LogEntry]) -> bool:
        """Whether any of them removed objects from the store, and not just from the index."""
        # An entry's objects share their fate, so the first one tells.
        firsts = {entry.first_object for entry in entries if entry.removed}
        held = select(objects.c.id).where(among(objects.c.id, firsts))
        return bool(firsts) and len(self._column(held)) < len(firsts)

    def latest_token(self, namespace: str) -> str:
        """It differs once any process has added or removed an object."""
        rows = self._kept_rows(_LATEST, namespace=namespace)
        return str(rows[0].token) if rows else ""

    def holds(self, entry_id: int, token: str) -> bool:
        """False once the entry's namespace is forgotten, or an older backup is restored."""
        return bool(self._value(select(changes.c.token).where(changes.c.id == entry_id)) == token)
