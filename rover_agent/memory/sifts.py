"""The lasting learned working space: objects' Sift vectors, under a plug-in's fingerprint."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from rover_agent.geometry import Floats
from rover_agent.search.finder import Finder
from rover_agent.search.queries import ExampleQuery
from rover_agent.store.records import Embedding, StoredObject

_SPACE_NAME = "sift"


class Sifts:
    """From `Session.sifts`."""

    def __init__(self, finder: Finder, fingerprint: str) -> None:
        self._finder = finder
        self._store = finder.backend.store
        self._space = self._store.spaces.side(_SPACE_NAME, fingerprint)

    def add(self, vectors: Mapping[int, Floats]) -> None:
        """Store vectors by object id."""
        embeddings = (Embedding(object_id, 0.0, vector) for object_id, vector in vectors.items())
        self._store.vectors.add_missing(self._space, embeddings)

    def of(self, ids: Iterable[int]) -> dict[int, Floats]:
        """The vectors of those objects that have one."""
        held = self._store.objects.get(self._finder.namespaces, self._space, ids)
        return {found.id: found.percept.vector for found in held}

    def relevant_to(self, objects: Sequence[StoredObject], count: int) -> list[int]:
        """The objects with a Sift vector that FAISS finds most like these, in other images."""
        backend = self._finder.backend
        space = backend.space()
        queries = [ExampleQuery(found.percept.vector) for found in objects]
        frames = [found.frame_id for found in objects]
        ids: set[int] = set()
        with self._store.reading():
            allowed = self._store.vectors.object_ids(self._space, outside_frames=frames)
            for namespace in self._finder.namespaces:
                index = backend.index(namespace, space)
                for query in queries:
                    ids.update(index.search(query.probe, count, allowed))
        found = list(self._finder.objects(ids).values())
        if not found:
            return []
        likeness = np.max([query.scores(found) for query in queries], axis=0)
        return [found[row].id for row in np.argsort(-likeness)[:count]]
