"""The lasting learned working space: objects' Sift vectors, under a plug-in's fingerprint."""

import json
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from rover_agent.geometry import Floats
from rover_agent.memory.filtering import IN_LIST
from rover_agent.memory.records import StoredObject
from rover_agent.memory.scope import Scope
from rover_agent.memory.scoring import ExampleQuery

_SPACE_NAME = "sift"


class Sifts:
    def __init__(self, scope: Scope, fingerprint: str) -> None:
        self._scope, self._database = scope, scope.backend.database
        self._space = scope.backend.store.side_space(_SPACE_NAME, fingerprint)

    def add(self, vectors: Mapping[int, Floats]) -> None:
        rows = ((object_id, 0.0, vector) for object_id, vector in vectors.items())
        self._scope.backend.store.add_vectors(self._space, rows)

    def of(self, ids: Iterable[int]) -> dict[int, Floats]:
        held = self._scope.backend.store.objects(self._scope.readable, self._space, ids)
        return {found.id: found.percept.vector for found in held}

    def relevant_to(self, objects: Sequence[StoredObject], count: int) -> list[int]:
        """The objects with a Sift vector that FAISS finds most like these, in other images."""
        backend, space = self._scope.backend, self._scope.backend.space()
        queries = [ExampleQuery(found.percept.vector) for found in objects]
        with self._database.reading() as sql:
            rows = sql.execute(
                "SELECT o.id FROM vectors v JOIN objects o ON o.id = v.object_id"
                f" WHERE v.space_id = ? AND o.frame_id NOT {IN_LIST}",
                (self._space.id, json.dumps([found.frame_id for found in objects])),
            )
            allowed = np.fromiter((row[0] for row in rows), np.int64)
            indexes = [backend.index(namespace, space) for namespace in self._scope.readable]
            ids = {
                i for one in indexes for q in queries for i in one.search(q.probe, count, allowed)
            }
        if not (found := list(self._scope.objects(ids).values())):
            return []
        likeness = np.max([query.scores(found) for query in queries], axis=0)
        return [found[row].id for row in np.argsort(-likeness)[:count]]
