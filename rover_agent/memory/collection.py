"""Collections of reference pictures and phrases. They are not things seen, so `find` skips them."""

from collections.abc import Callable, Hashable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, TypeVar

from PIL import Image

from rover_agent.errors import RoverError
from rover_agent.geometry import Floats
from rover_agent.media.decode import decode
from rover_agent.search.backend import Backend
from rover_agent.store.job_records import CollectionKey, Exemplar, ProductRecord
from rover_agent.store.lessons import LESSONS
from rover_agent.store.records import Space
from rover_agent.store.store import Store

T = TypeVar("T")

# A part's pictures have vectors of another model. The other jobs use the memory's encoder.
PART = "part"


@dataclass(frozen=True)
class Collection:
    """A job's exemplars, products and settings, from `Session.collection`.

    Each method is a transaction. Within `reading` or `writing`, several share one.
    """

    _backend: Backend
    namespace: str
    kind: str
    name: str

    @property
    def _store(self) -> Store:
        return self._backend.store

    @property
    def _key(self) -> CollectionKey:
        return CollectionKey(self.namespace, self.kind, self.name)

    def reading(self) -> AbstractContextManager[None]:
        return self._store.reading()

    def writing(self) -> AbstractContextManager[None]:
        return self._store.writing()

    def revision(self) -> str:
        """It changes with each write, and is empty until the first."""
        return self._store.collections.revision(self._key)

    def derived(self, compute: Callable[[], T], *variant: Hashable) -> T:
        """`compute()`, kept until the collection changes in any process."""
        key = (self.kind, self.name, *variant)
        return self._backend.derived.get(self.namespace, key, self.revision(), compute)

    def settings(self) -> dict[str, Any]:
        return self._store.collections.settings(self._key)

    def configure(self, **changes: object) -> None:
        self._store.collections.configure(self._key, changes)

    # Products

    def products(self, only: str | None = None) -> list[ProductRecord]:
        """All of them in order of key, or the one with the key `only`."""
        return self._store.collections.products(self._key, only)

    def put_product(self, product: ProductRecord) -> None:
        self._store.collections.put_product(self._key, product)

    def retire_products(self, keys: Iterable[str]) -> None:
        """Stop matching these. They keep their photos and feedback, in case they return."""
        self._store.collections.retire_products(self._key, keys)

    # Exemplars

    def exemplars(self, key: str | None = None) -> list[Exemplar]:
        """All of them, or those of one key, in the order they were added."""
        return self._store.exemplars.of(self._key, key)

    def add(self, exemplar: Exemplar, picture: bytes | None, space: Space, vector: Floats) -> int:
        """Returns the new exemplar's id. A phrase has no picture."""
        with self.writing():
            if self.kind != PART:
                self._store.spaces.check_active(space)
            exemplar_id = self._store.exemplars.add(self._key, exemplar, picture)
            self.set_vector(exemplar_id, space, vector)
        return exemplar_id

    def remove(self, ids: Iterable[int]) -> None:
        if listed := list(ids):
            self._store.exemplars.remove(self._key, listed)

    def picture(self, exemplar: Exemplar) -> Image.Image:
        _, picture = self._store.exemplars.content(exemplar.id) or (None, None)
        if picture is None:
            raise RoverError(f"{exemplar.source} has just been forgotten. Try again.")
        return decode(picture, exemplar.source)

    # Their vectors

    def space(self) -> Space:
        """That of the memory's encoder."""
        return self._backend.space()

    def side_space(self, name: str, fingerprint: str) -> Space:
        """One for the vectors of a job's own model."""
        return self._store.spaces.side(name, fingerprint)

    def embedded(self, space: Space) -> list[tuple[Exemplar, Floats]]:
        """The exemplars that have a vector in `space`, with it."""
        return self._store.exemplars.embedded(self._key, space)

    def work_on(self, exemplar: Exemplar, space: Space) -> tuple[bytes, Floats] | None:
        """The stored picture and vector of the same content, under any key."""
        return self._store.exemplars.twin_of(self._key, exemplar, space)

    def set_vector(self, exemplar_id: int, space: Space, vector: Floats) -> None:
        self._store.exemplars.set_vector(exemplar_id, space, vector)

    def embed_missing(self, space: Space) -> None:
        embed_missing(self._backend, space)


def embed_missing(backend: Backend, space: Space) -> None:
    """Give each exemplar of every collection a vector in the space of the backend's encoder."""
    exemplars = backend.store.exemplars
    for exemplar_id in exemplars.ids_outside(space, except_kinds=(PART, LESSONS)):
        if (content := exemplars.content(exemplar_id)) is None:
            continue
        source, picture = content
        if picture is None:
            vector = backend.perceiver.encoder.embed_text([source])[0]
        else:
            vector = backend.perceiver.read_scene(decode(picture, source))
        exemplars.set_vector(exemplar_id, space, vector)
