"""What all namespaces of one memory share: the store, the models and the open indexes."""

import os
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rover_agent.errors import NotYetErased, RoverError
from rover_agent.memory.cache import DerivedCache
from rover_agent.memory.database import Database, open_database
from rover_agent.memory.indexing.local import LocalIndex, delete_snapshots
from rover_agent.memory.indexing.protocol import Index
from rover_agent.memory.postgres.store import PostgresStore, ServerIndex
from rover_agent.memory.records import Space
from rover_agent.memory.scoring import text_probes
from rover_agent.memory.search import Search
from rover_agent.memory.store import Store
from rover_agent.perception.hub import DEFAULT_DETECTOR, DEFAULT_ENCODER, model_name
from rover_agent.perception.perceiver import Perceiver
from rover_agent.perception.protocols import Detector, Encoder

_OPEN_INDEXES = 64
_ERASING_SECONDS = 10.0


def store_on(database: Database) -> Store:
    return Store(database) if database.folder else PostgresStore(database)


class Backend:
    def __init__(
        self,
        location: str | os.PathLike[str],
        encoder: str | os.PathLike[str] | Encoder | None,
        detector: str | os.PathLike[str] | Detector | None,
        device: str | None,
    ) -> None:
        self.database = open_database(location)
        self.store = store_on(self.database)
        space = self.store.active_space()
        encoder = encoder or (space.model if space else DEFAULT_ENCODER)
        detector = detector or self.store.last_detector() or DEFAULT_DETECTOR
        self.perceiver = Perceiver(
            model_name(encoder) if isinstance(encoder, str | os.PathLike) else encoder,
            model_name(detector) if isinstance(detector, str | os.PathLike) else detector,
            device,
        )
        self._indexes: OrderedDict[tuple[str, int], Index] = OrderedDict()
        # What other models made of a frame, by model and frame id. Forgetting empties it.
        self.encoded_frames: dict[tuple[str, int], Any] = {}
        self.derived = DerivedCache()

    def space(self) -> Space:
        """The space that this encoder may read and write."""
        encoder = self.perceiver.encoder
        fingerprint = encoder.fingerprint
        if (space := self.store.active_space()) is None:
            if self.database.is_read_only:  # and empty, so any space will do
                return Space(0, fingerprint, encoder.name)
            self.store.ensure_space(fingerprint, encoder.name)
            return self.space()
        if space.fingerprint != fingerprint:
            raise RoverError(
                f"This memory was embedded with {space.model}, whose vectors cannot be compared "
                f"with those of {encoder.name}. Open it with its own encoder, or convert it with "
                f"`memory.reembed()` or `rover-agent reembed --encoder {encoder.name}`."
            )
        return space

    def index(self, namespace: str, space: Space) -> Index:
        key = namespace, space.id
        with self.database.reading():
            index = self._indexes.pop(key, None) or self._open_index(namespace, space)
            self._indexes[key] = index
            if len(self._indexes) > _OPEN_INDEXES:
                self._indexes.popitem(last=False)
            return index

    def _open_index(self, namespace: str, space: Space) -> Index:
        if (folder := self.database.folder) is None:
            return ServerIndex(self.store, namespace, space)
        return LocalIndex(
            self.store, folder, namespace, space, lambda: text_probes(self.perceiver.name_vectors)
        )

    @contextmanager
    def searching(self, namespaces: Sequence[str]) -> Iterator[Search]:
        space = self.space()
        with self.database.reading():
            indexes = {namespace: self.index(namespace, space) for namespace in namespaces}
            yield Search(self.store, space, indexes)
        for index in indexes.values():
            index.save_if_due()

    @contextmanager
    def erasing(self, namespace: str) -> Iterator[None]:
        """A write after which no deleted byte is left in a cache or in an index snapshot."""
        space = self.store.active_space()
        index = self.index(namespace, space) if space else None  # loaded while it still exists
        with self.database.writing():
            yield
            try:
                if self.database.folder is not None:
                    delete_snapshots(self.database.folder, namespace)
            except OSError as fault:
                raise RoverError(
                    f"{fault.filename} cannot be deleted ({fault.strerror}), so nothing was "
                    "forgotten. Check its permissions."
                ) from fault
        self.encoded_frames.clear()
        self.derived.drop(namespace)
        if index is not None:
            index.save()

    def erase_log(self) -> None:
        if not self.database.erase_log(_ERASING_SECONDS):
            raise NotYetErased(
                "It is forgotten, and can no longer be found. But a backup or another program is "
                f"still reading {self.database.location}, so its bytes are not yet erased from "
                "the disk. Forget it again once that has finished."
            )

    def close(self) -> None:
        self.database.close()
        self._indexes.clear()
