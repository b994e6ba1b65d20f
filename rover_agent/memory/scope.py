"""One caller's view of a memory: the namespace it writes, those it reads, and its files."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from PIL import Image

from rover_agent.errors import RoverError
from rover_agent.evidence import Box, Evidence, WorkingEntry, checked_box, scaled_box
from rover_agent.media.access import Access
from rover_agent.media.decode import decode
from rover_agent.media.drawing import Panel, contact_sheet
from rover_agent.media.sources import describe, one_source, path_text
from rover_agent.memory import naming, threads
from rover_agent.memory.arguments import check_limits, checked_text
from rover_agent.memory.backend import Backend
from rover_agent.memory.ingest import Ingest, best_pixels
from rover_agent.memory.records import Filters, Grounding, SourceRecord, StoredObject
from rover_agent.memory.scoring import ExampleQuery, Query, TextQuery
from rover_agent.memory.working_space import weave

_MAX_PANELS = 100


@dataclass(frozen=True)
class Scope:
    backend: Backend
    namespace: str
    shared: tuple[str, ...] = ()
    access: Access = field(default_factory=Access)

    @property
    def readable(self) -> list[str]:
        return list(dict.fromkeys([self.namespace, *self.shared]))

    def sources(self) -> list[str]:
        store = self.backend.store
        return sorted({name for one in self.readable for name in store.source_names(one)})

    def objects(self, ids: Iterable[int]) -> dict[int, StoredObject]:
        with self.backend.database.reading():
            space = self.backend.store.active_space()
            found = self.backend.store.objects(self.readable, space, ids) if space else []
        return {one.id: one for one in found}

    def remembered(self, item: object) -> tuple[str, SourceRecord] | None:
        """The namespace and record of the one image that `item` names."""
        for name in naming.spellings(item, self.access):
            for namespace in self.readable:
                if (record := self.backend.store.source(namespace, name)) is not None:
                    return namespace, record
        return None

    def scene(self, item: object) -> StoredObject | None:
        """The entry for the whole of a remembered image."""
        if (known := self.remembered(item)) is None:
            return None
        ids = self.backend.store.object_ids(known[0], Filters(sources=(known[1].name,)))
        return next(iter(self.objects(sorted(ids)[:1]).values()), None)

    # Queries

    def words(self, text: object, what: str = "query") -> TextQuery:
        backend = self.backend
        phrase = checked_text(text, what)
        return TextQuery(phrase, backend.perceiver, backend.store.detector_classes())

    def example(self, item: object, box: Iterable[float] | None) -> Query:
        image, size = self._example_pixels(item)
        region = Box(0, 0, *size) if box is None else checked_box(box, size)
        region = scaled_box(region, size, image.size)
        return ExampleQuery(self.backend.perceiver.read_boxes(image, [region])[0])

    def _example_pixels(self, item: object) -> tuple[Image.Image, tuple[int, int]]:
        try:
            source = one_source(item, self.access)
        except RoverError:
            if not isinstance(item, str) and path_text(item) is None:
                raise
            if (known := self.remembered(item)) is None or (scene := self.scene(item)) is None:
                raise
            return best_pixels(self.backend, scene.frame_id, known[1], self.access)
        image = decode(source.read(), source.name)
        return image, image.size

    def find(
        self,
        query: Query,
        k: int,
        min_score: float | None = None,
        near: str | None = None,
        filters: Filters | None = None,
    ) -> list[Evidence]:
        anchor = None if near is None else self.words(near, "near")
        filters = filters or Filters()
        with self.backend.searching(self.readable) as search:
            if anchor is None:
                hits = search.find(query, k, filters, min_score)
            else:
                hits = search.find_near(query, anchor, k, filters, min_score)
        return [hit.found.evidence(hit.score) for hit in hits]

    def ground(
        self, text: str, item: object, k: int, min_score: float | None = None
    ) -> list[Evidence]:
        checked_text(text, "query")
        check_limits(k, min_score)
        namespace, name = self._ensure_remembered(item)
        within = Scope(self.backend, namespace)
        return within.find(self.words(text), k, min_score, filters=Filters(sources=(name,)))

    def _ensure_remembered(self, item: object) -> tuple[str, str]:
        """A readable file is remembered afresh if it is new or changed."""
        known = self.remembered(item) if isinstance(item, str) or path_text(item) else None
        if known and (known[0] != self.namespace or path_text(item) is None):
            return known[0], known[1].name
        try:
            source = one_source(known[1].name if known else item, self.access)
        except RoverError:
            if known is None:
                raise
            return known[0], known[1].name
        Ingest(self.backend, self.namespace).one(source)
        return self.namespace, source.name

    def named(self, items: Iterable[object]) -> tuple[str, ...]:
        names = self.sources()
        found: list[str] = []
        for item in items:
            if not (matches := naming.matching(item, names, self.access)):
                raise RoverError(
                    f"No remembered image matches {describe(item)}. Remember it first, "
                    "or search without a source."
                )
            found += matches
        return tuple(found)

    # The working space

    def groundings(self, thread: str) -> list[Grounding]:
        return threads.groundings(self.backend.database, self.namespace, thread)

    def entries(
        self, groundings: Sequence[Grounding], last: int | None = None
    ) -> list[WorkingEntry]:
        return weave(groundings, self.objects(g.object_id for g in groundings), last)

    # Pixels

    def show(self, evidence: Sequence[Evidence]) -> Image.Image:
        panels: dict[int, Panel] = {}
        with self.backend.database.reading():
            held = self.objects(hit.id for hit in evidence)
            for hit in evidence:
                found = held.get(hit.id)
                if found is None or found.source != hit.source:
                    raise RoverError(
                        f"Evidence #{hit.id} in {hit.source} is not in this memory: the image "
                        "was forgotten or has changed. Search again."
                    )
                if found.frame_id not in panels:
                    if len(panels) == _MAX_PANELS:
                        raise RoverError(f"A sheet holds up to {_MAX_PANELS} images. Show fewer.")
                    panels[found.frame_id] = Panel(*self.preview(found), evidence=[])
                panels[found.frame_id].evidence.append(hit)
        return contact_sheet(list(panels.values()))

    def preview(self, found: StoredObject) -> tuple[Image.Image, tuple[int, int]]:
        """The stored reduced copy of an object's image, and the image's full size."""
        if (pixels := self.backend.store.pixels(found.frame_id)) is None:
            raise RoverError(f"{found.source} has just been forgotten. Search again.")
        return decode(pixels[1], found.source), pixels[0]

    # Forgetting

    def forget_sources(self, items: Iterable[object]) -> list[str]:
        store = self.backend.store
        own = store.source_names(self.namespace)
        names = sorted({name for item in items for name in naming.matching(item, own, self.access)})
        if names:
            with self.backend.erasing(self.namespace):
                store.remove_sources(self.namespace, names)
        return names

    def forget_thread(self, thread: str) -> None:
        threads.remove_thread(self.backend.database, self.namespace, thread)
        self.backend.database.erase_log()

    def forget_namespace(self) -> list[str]:
        with self.backend.erasing(self.namespace):
            names = self.backend.store.source_names(self.namespace)
            self.backend.store.remove_namespace(self.namespace)
        return names
