"""The log of added and removed objects, which the FAISS index follows."""

import secrets
from collections.abc import Iterable

import numpy as np
from sqlalchemy import bindparam, select

from rover_agent.store.database import TableGroup
from rover_agent.store.records import LogEntry
from rover_agent.store.tables import changes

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

    def latest_token(self, namespace: str) -> str:
        """It differs once any process has added or removed an object."""
        query = select(changes.c.token).where(changes.c.namespace == namespace)
        return str(self._value(query.order_by(changes.c.id.desc()).limit(1)) or "")
