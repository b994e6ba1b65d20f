"""Storing perceived photos, and linking their objects to the entities that are known."""

from collections.abc import Callable, Sequence
from itertools import count

from rover_agent.errors import Disconnected
from rover_agent.memory.photos import Done
from rover_agent.search.backend import Backend
from rover_agent.store.records import Space
from rover_agent.video.entities import Linker
from rover_agent.video.recognition import Recogniser

_ATTEMPTS = 3


class Committer:
    """Each call is one transaction, and returns for each photo whether anything was added."""

    def __init__(self, backend: Backend, namespace: str) -> None:
        self._backend = backend
        self._store = backend.store
        self._namespace = namespace
        self._recogniser = Recogniser(backend, namespace)

    def put(self, photos: Sequence[Done]) -> list[bool]:
        """Add or replace photos."""

        def write(space: Space, photo: Done) -> list[int]:
            return self._store.put_photo(
                self._namespace, space, photo.record, photo.work, photo.original
            )

        return self._commit(photos, write)

    def deepen(self, photos: Sequence[Done]) -> list[bool]:
        """Add looks to glanced photos. One that has been forgotten meanwhile stays so."""

        def write(space: Space, photo: Done) -> list[int]:
            return self._store.deepen_photo(self._namespace, space, photo.record, photo.work)

        return self._commit(photos, write)

    def _keep_codes(self, photos: Sequence[Done], added: Sequence[list[int]]) -> None:
        frame_of = self._store.objects.frames_of([ids[0] for ids in added if ids])
        for photo, ids in zip(photos, added, strict=True):
            if ids and photo.codes is not None:
                self._store.lines.put(frame_of[ids[0]], photo.codes, with_text=False)

    def _commit(
        self, photos: Sequence[Done], write: Callable[[Space, Done], list[int]]
    ) -> list[bool]:
        """Idempotent, so it is simply tried again if a server went away in the middle."""
        if not photos:
            return []
        for attempt in count(1):
            try:
                space = self._backend.space()
                with self._store.writing():
                    added = [write(space, photo) for photo in photos]
                    self._keep_codes(photos, added)
                    named = self._store.entities.names([self._namespace])
                    for ids in added:
                        Linker(self._backend, self._namespace, left_alone=named).recognise(ids)
                break
            except Disconnected:
                if attempt == _ATTEMPTS:
                    raise
        for ids in added if named else ():
            self._recogniser.examine(ids)
        return [bool(ids) or attempt > 1 for ids in added]
