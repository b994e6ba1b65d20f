"""The store on PostgreSQL, where pgvector takes the place of the FAISS index."""

import json
from collections.abc import Iterable

import numpy as np

from rover_agent.geometry import Floats, Ints
from rover_agent.memory.filtering import IN_LIST
from rover_agent.memory.records import Space
from rover_agent.memory.scoring import index_rows
from rover_agent.memory.store import Store


def _literal(vector: Floats) -> str:
    return "[" + ",".join(["%.5g"] * len(vector)) % tuple(vector.tolist()) + "]"


class PostgresStore(Store):
    def add_vectors(self, space: Space, rows: Iterable[tuple[int, float, Floats]]) -> None:
        with self.database.writing():
            super().add_vectors(space, rows := list(rows))
            self.make_searchable(space, np.array([row[0] for row in rows], np.int64))

    def make_searchable(self, space: Space, ids: Ints) -> None:
        if not space.model:  # a side space
            return
        with self.database.writing() as sql:
            held, *columns = self.indexed_rows(space, ids)
            terms = map(_literal, index_rows(*columns)) if len(held) else ()
            sql.executemany(
                "INSERT INTO searched SELECT o.id, ?, s.namespace, ?::halfvec FROM objects o"
                " JOIN frames f ON f.id = o.frame_id JOIN sources s ON s.id = f.source_id"
                " WHERE o.id = ? ON CONFLICT DO NOTHING",
                [(space.id, row, id_) for row, id_ in zip(terms, held.tolist(), strict=True)],
            )


class ServerIndex:
    """An exact scan on the server, so every client sees every commit, and filters lose nothing."""

    def __init__(self, store: Store, namespace: str, space: Space) -> None:
        self._database, self._own = store.database, (namespace, space.id)

    def size(self) -> int:
        with self._database.reading() as sql:
            query = "SELECT count(*) FROM searched WHERE namespace = ? AND space_id = ?"
            return int(sql.execute(query, self._own).fetchone()[0])

    def search(self, query: Floats, count: int, allowed: Ints | None) -> list[int]:
        chosen = [] if allowed is None else [json.dumps(allowed.tolist())]
        with self._database.reading() as sql:
            rows = sql.execute(
                "SELECT object_id FROM searched WHERE namespace = ? AND space_id = ?"
                f"{f' AND object_id {IN_LIST}' * len(chosen)}"
                " ORDER BY terms <#> ?::halfvec LIMIT ?",
                (*self._own, *chosen, _literal(query), count),
            )
            return [row[0] for row in rows]

    def save_if_due(self) -> None:
        """The server holds everything."""

    def save(self) -> None:
        """The server holds everything."""
