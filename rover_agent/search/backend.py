"""What all namespaces of one memory share: the store, the models and the open indexes."""

import os
import threading
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rover_agent.errors import NotYetErased, RoverError
from rover_agent.geometry import Floats
from rover_agent.perception.blas import single_threaded_numpy
from rover_agent.perception.hub import (
    DEFAULT_BACKBONE,
    DEFAULT_DETECTOR,
    DEFAULT_ENCODER,
    DEFAULT_SEGMENTER,
    model_name,
)
from rover_agent.perception.perceiver import Perceiver
from rover_agent.perception.protocols import Backbone, Detector, Encoder, Segmenter
from rover_agent.perception.readers import ReaderChoice
from rover_agent.search.ranking import Search
from rover_agent.store.cache import DerivedCache
from rover_agent.store.index_rows import text_probes
from rover_agent.store.indexes.client_cache import folders_holding, sweep
from rover_agent.store.indexes.local import LocalIndex
from rover_agent.store.indexes.protocol import Index
from rover_agent.store.indexes.server import ServerIndex
from rover_agent.store.indexes.snapshots import delete_snapshots
from rover_agent.store.records import Space
from rover_agent.store.store import Store

_OPEN_INDEXES = 64
_ERASING_SECONDS = 10.0


class Backend:
    """Models that are left out are the ones that the store was built with."""

    def __init__(
        self,
        store: Store,
        encoder: str | os.PathLike[str] | Encoder | None,
        detector: str | os.PathLike[str] | Detector | None,
        device: str | None,
        segmenter: str | os.PathLike[str] | Segmenter | None = None,
        backbone: str | os.PathLike[str] | Backbone | None = None,
        reader: ReaderChoice | None = None,
    ) -> None:
        self.store = store
        self.reader = reader or ReaderChoice(None)
        space = store.spaces.active()
        encoder = encoder or (space.model if space else DEFAULT_ENCODER)
        detector = detector or store.sources.last_detector() or DEFAULT_DETECTOR
        segmenter = segmenter or DEFAULT_SEGMENTER
        backbone = backbone or DEFAULT_BACKBONE
        self.perceiver = Perceiver(
            model_name(encoder) if isinstance(encoder, str | os.PathLike) else encoder,
            model_name(detector) if isinstance(detector, str | os.PathLike) else detector,
            device,
            model_name(segmenter) if isinstance(segmenter, str | os.PathLike) else segmenter,
            model_name(backbone) if isinstance(backbone, str | os.PathLike) else backbone,
        )
        # What other models made of a frame, by model and frame id. Forgetting empties it.
        self.encoded_frames: dict[tuple[str, int], Any] = {}
        self.derived = DerivedCache()
        # Held while a photo is looked at again, so that one look builds on another.
        self.examining = threading.Lock()
        self._indexes: OrderedDict[tuple[str, int], Index] = OrderedDict()
        self._indexes_lock = threading.Lock()
        if store.database.folder is None:
            sweep(store.database)

    def space(self) -> Space:
        """The space that this encoder may read and write."""
        encoder = self.perceiver.encoder
        fingerprint = encoder.fingerprint
        space = self.store.spaces.active()
        if space is None and self.store.is_read_only:  # and empty, so any space will do
            return Space(0, fingerprint, encoder.name)
        if space is None:
            self.store.spaces.of_encoder(fingerprint, encoder.name)
            return self.space()
        if space.fingerprint != fingerprint:
            raise RoverError(
                f"This memory was embedded with {space.model}, whose vectors cannot be compared "
                f"with those of {encoder.name}. Open it with its own encoder, or convert it with "
                f"`memory.reembed()` or `rover-agent reembed --encoder {encoder.name}`."
            )
        return space

    def index(self, namespace: str, space: Space) -> Index:
        key = (namespace, space.id)
        with self._indexes_lock:
            index = self._indexes.pop(key, None) or self._open_index(namespace, space)
            self._indexes[key] = index
            if len(self._indexes) > _OPEN_INDEXES:
                self._indexes.popitem(last=False)
        return index

    def _open_index(self, namespace: str, space: Space) -> Index:
        database = self.store.database
        kind = ServerIndex if database.folder is None else LocalIndex
        return kind(database, namespace, space, self._typical_queries)

    def _typical_queries(self) -> Floats:
        return text_probes(self.perceiver.name_vectors)

    @contextmanager
    def searching(self, namespaces: Sequence[str]) -> Iterator[Search]:
        space = self.space()
        indexes = {namespace: self.index(namespace, space) for namespace in namespaces}
        # A search's products are small: waking a thread for one takes longer than it saves.
        with self.store.reading(), single_threaded_numpy():
            yield Search(self.store, space, indexes)
        for index in indexes.values():
            index.save_if_due()

    @contextmanager
    def erasing(self, namespace: str) -> Iterator[None]:
        """A write after which no deleted byte is left in a cache or in an index snapshot."""
        space = self.store.spaces.active()
        index = self.index(namespace, space) if space else None  # loaded while it still exists
        with self.store.writing():
            folders = folders_holding(self.store.database, namespace)
            yield
            for folder in folders:
                self._delete_snapshots(folder, namespace)
        self.encoded_frames.clear()
        self.derived.drop(namespace)
        if index is not None:
            index.save()

    def _delete_snapshots(self, folder: Path, namespace: str) -> None:
        try:
            delete_snapshots(folder, namespace)
        except OSError as fault:
            raise RoverError(
                f"{fault.filename} cannot be deleted ({fault.strerror}), so nothing was "
                "forgotten. Check its permissions."
            ) from fault

    def erase_log(self) -> None:
        database = self.store.database
        if not database.erase_log(_ERASING_SECONDS):
            raise NotYetErased(
                "It is forgotten, and can no longer be found. But a backup or another program is "
                f"still reading {database.location}, so its bytes are not yet erased from "
                "the disk. Forget it again once that has finished."
            )

    def close(self) -> None:
        self.store.close()
        self._indexes.clear()
