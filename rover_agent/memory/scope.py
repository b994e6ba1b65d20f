"""One caller's view of a memory: the namespace it writes, those it reads, and its files."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import time

from PIL import Image

from rover_agent.errors import BadImage, RoverError
from rover_agent.evidence import Box, Evidence, WorkingEntry, checked_box, scaled_box
from rover_agent.media.access import Access
from rover_agent.media.decode import decode
from rover_agent.media.discovery import as_items
from rover_agent.media.drawing import Panel, contact_sheet
from rover_agent.media.sources import Source, describe, one_source, path_text
from rover_agent.memory import naming, threads
from rover_agent.memory.arguments import Moment, check_limits, checked_text, timestamp
from rover_agent.memory.backend import Backend
from rover_agent.memory.database import read_only
from rover_agent.memory.exemplars import exemplar_sources, remove_exemplars_of
from rover_agent.memory.ingest import Ingest
from rover_agent.memory.marks import marked_as
from rover_agent.memory.nearness import find_near
from rover_agent.memory.origins import pictures_by_origin
from rover_agent.memory.pixels import best_pixels
from rover_agent.memory.records import Filters, Grounding, SourceRecord, StoredObject
from rover_agent.memory.scoring import ExampleQuery, NamedQuery, Query, TextQuery, phrase_of
from rover_agent.memory.search import Hit
from rover_agent.memory.video.entities import entities_called
from rover_agent.memory.video.footage import unchanged_footage
from rover_agent.memory.video.paths import sightings_within
from rover_agent.memory.video.recorder import recording_of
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
        image, size = self.pixels_of(item)
        region = Box(0, 0, *size) if box is None else checked_box(box, size)
        region = scaled_box(region, size, image.size)
        return ExampleQuery(self.backend.perceiver.read_boxes(image, [region])[0])

    def pixels_of(self, item: object) -> tuple[Image.Image, tuple[int, int]]:
        """An image and its full size. One that cannot be read comes from the memory."""
        return self.opened(item)[1:]

    def opened(
        self, item: object, *, as_remembered: bool = False
    ) -> tuple[Source, Image.Image, tuple[int, int]]:
        """`as_remembered` passes over a file that has changed since."""
        try:
            if as_remembered:
                raise BadImage(f"{describe(item)} is not remembered. Remember it first.")
            source = one_source(item, self.access)
        except RoverError:
            if not isinstance(item, str) and path_text(item) is None:
                raise
            if (known := self.remembered(item)) is None or (scene := self.scene(item)) is None:
                raise
            image, size = best_pixels(self.backend, scene.frame_id, known[1], self.access)
            return Source(known[1].name, is_remembered=True), image, size
        source = replace(source, data=source.read())
        image = decode(source.read(), source.name)
        return source, image, image.size

    def find(
        self,
        query: Query,
        k: int | None,
        min_score: float | None = None,
        near: str | None = None,
        filters: Filters | None = None,
        all_hits: bool = False,
    ) -> list[Evidence]:
        anchor = None if near is None else self.words(near, "near")
        filters = filters or Filters()
        with self.backend.searching(self.readable) as search:
            if anchor is not None:
                database = self.backend.database
                return find_near(search, database, (query, anchor), k, filters, min_score)
            hits = search.find(query, k, filters, min_score, all_hits)
        return [self._within_window(hit, filters) for hit in hits]

    def find_words(
        self,
        text: str,
        k: int | None,
        min_score: float | None = None,
        near: str | None = None,
        filters: Filters | None = None,
        all_hits: bool = False,
    ) -> list[Evidence]:
        """An entity's name or id, or a mark's label, finds it. Other words match by appearance."""
        filters = filters or Filters()
        query: Query
        if called := entities_called(self.backend, self.readable, checked_text(text, "query")):
            query = NamedQuery(self.backend.perceiver.name_vectors.shape[1])
            filters = replace(filters, entities=tuple(called))
            return self.find(query, k, min_score, near, filters, all_hits)
        hits = self.find(self.words(text), k, min_score, near, filters, all_hits)
        if marked := marked_as(self.backend, self.readable, phrase_of(text)):
            query = NamedQuery(self.backend.perceiver.name_vectors.shape[1])
            named = self.find(query, k, min_score, near, replace(filters, object_ids=marked), True)
            marked_ids = set(marked)
            hits = [*named, *(hit for hit in hits if hit.id not in marked_ids)]
        return sorted(hits, key=lambda hit: -hit.score)[:k]

    def _within_window(self, hit: Hit, filters: Filters) -> Evidence:
        """A track's stored view may lie outside the times asked for. Its path does not."""
        found, view = hit.found, hit.found.evidence(hit.score)
        if filters.covers(found.time or 0, found.captured_at):
            return view
        path = sightings_within(self.backend.database, found, filters)
        return next(path, view).model_copy(update={"score": view.score})

    def ground(
        self, text: str, item: object, k: int, min_score: float | None = None
    ) -> list[Evidence]:
        checked_text(text, "query")
        check_limits(k, min_score)
        namespace, name = self._ensure_remembered(item)
        within = Scope(self.backend, namespace)
        return within.find_words(text, k, min_score, filters=Filters(sources=(name,)))

    def _ensure_remembered(self, item: object) -> tuple[str, str]:
        """A readable file is remembered afresh if it is new or changed."""
        known = self.remembered(item) if isinstance(item, str) or path_text(item) else None
        is_recording = known and recording_of(self.backend, known[0], known[1].name)
        if known and (is_recording or known[0] != self.namespace or path_text(item) is None):
            return known[0], known[1].name
        try:
            source = one_source(known[1].name if known else item, self.access)
        except RoverError:
            if known is None:
                raise
            return known[0], known[1].name
        if source.is_footage():
            raise RoverError(f"{source.name} is a video. Remember it first.")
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

    def window(self, source: object, since: Moment | None, until: Moment | None) -> Filters:
        return Filters(
            sources=None if source is None else self.named(as_items(source)),
            since=timestamp(since, "since", time.min),
            until=timestamp(until, "until", time.max),
        )

    # The working space

    def groundings(self, thread: str) -> list[Grounding]:
        return threads.groundings(self.backend.database, self.namespace, thread)

    def entries(
        self, groundings: Sequence[Grounding], last: int | None = None
    ) -> list[WorkingEntry]:
        return weave(groundings, self.objects(g.object_id for g in groundings), last)

    # Pixels

    def _held(self, hit: Evidence) -> StoredObject:
        found = self.objects([hit.id]).get(hit.id)
        if found is None or found.source != hit.source:
            raise RoverError(
                f"Evidence #{hit.id} in {hit.source} is not in this memory: the image "
                "was forgotten or has changed. Search again."
            )
        return found

    def show(self, evidence: Sequence[Evidence]) -> Image.Image:
        panels: dict[tuple[str, int | None], Panel] = {}
        for hit in evidence:
            found, picture = self._held(hit), None
            if hit.frame != found.frame and (hit.source, hit.frame) not in panels:
                picture = self._frame_from_file(hit)
                hit = hit if picture else found.evidence(hit.score)
            if (key := (hit.source, hit.frame)) not in panels:
                if len(panels) == _MAX_PANELS:
                    raise RoverError(f"A sheet holds up to {_MAX_PANELS} images. Show fewer.")
                preview, size = self.preview(found)
                panels[key] = Panel(picture.resize(preview.size) if picture else preview, size, [])
            panels[key].evidence.append(hit)
        return contact_sheet(list(panels.values()))

    def _frame_from_file(self, hit: Evidence) -> Image.Image | None:
        """A sighting between the stored views can be shown only while its video is there."""
        known = self.remembered(hit.source)
        if known and (recording := recording_of(self.backend, known[0], hit.source)):
            with suppress(BadImage):
                footage = unchanged_footage(known[1], recording, self.access)
                return footage.picture_at(hit.frame or 0, hit.time or 0)
        return None

    def crop(self, hit: Evidence) -> Image.Image:
        found = self._held(hit)
        preview, size = self.preview(found)
        x0, y0, x1, y1 = scaled_box(found.percept.box, size, preview.size)
        return preview.crop((x0, y0, x1 + 1, y1 + 1))

    def preview(self, found: StoredObject) -> tuple[Image.Image, tuple[int, int]]:
        """The stored reduced copy of an object's image, and the image's full size."""
        if (pixels := self.backend.store.pixels(found.frame_id)) is None:
            raise RoverError(f"{found.source} has just been forgotten. Search again.")
        return decode(pixels[1], found.source), pixels[0]

    # Forgetting

    def forget_sources(self, items: Iterable[object]) -> list[str]:
        """Erase what `items` name, with every picture that came from it."""
        pictures = pictures_by_origin(self.backend, self.namespace)
        own = {
            *self.backend.store.source_names(self.namespace),
            *exemplar_sources(self.backend, self.namespace),
            *pictures,
        }
        names = {name for item in items for name in naming.matching(item, own, self.access)}
        forgotten = self.remove(names)
        self.backend.erase_log()  # also with no names: an earlier call may have been held up
        return forgotten

    def remove(self, names: Iterable[str]) -> list[str]:
        """Remove exactly these sources, and the pictures that came from them."""
        if self.backend.database.is_read_only:
            raise read_only(self.backend.database.location)
        if not (removed := set(names)):
            return []
        with self.backend.erasing(self.namespace):
            pictures = pictures_by_origin(self.backend, self.namespace)
            removed.update(*(pictures[name] for name in removed & pictures.keys()))
            self.backend.store.remove_sources(self.namespace, list(removed))
            remove_exemplars_of(self.backend, self.namespace, list(removed))
        return sorted(removed)

    def forget_thread(self, thread: str) -> None:
        threads.remove_thread(self.backend.database, self.namespace, thread)
        self.backend.erase_log()

    def forget_namespace(self) -> list[str]:
        with self.backend.erasing(self.namespace):
            names = self.backend.store.source_names(self.namespace)
            self.backend.store.remove_namespace(self.namespace)
        self.backend.erase_log()
        return names
