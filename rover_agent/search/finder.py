"""From words or an example to evidence, within some namespaces."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from rover_agent.evidence import ENTITY_PREFIX, Evidence
from rover_agent.search.backend import Backend
from rover_agent.search.merging import Hit
from rover_agent.search.nearness import NearSearch
from rover_agent.search.queries import NamedQuery, Query, TextQuery, phrase_of
from rover_agent.search.sightings import sightings_within
from rover_agent.store.records import Filters, StoredObject

_ENTITY_ID = re.compile(rf"{ENTITY_PREFIX}([0-9]{{1,18}})")


@dataclass(frozen=True)
class SearchOptions:
    """Which of a query's hits are wanted."""

    # The most hits, or None for every one.
    k: int | None = None
    # Replaces the calibrated cut-off.
    min_score: float | None = None
    # Words for another object that must be close by.
    near: str | None = None
    filters: Filters = field(default_factory=Filters)
    # Each stored view of a track, and not only its best.
    all_hits: bool = False


@dataclass(frozen=True)
class Finder:
    """Its callers have checked the words that they pass."""

    backend: Backend
    namespaces: Sequence[str]

    def objects(self, ids: Iterable[int]) -> dict[int, StoredObject]:
        """Those of `ids` that exist in these namespaces, by id."""
        store = self.backend.store
        with store.reading():
            space = store.spaces.active()
            found = store.objects.get(self.namespaces, space, ids) if space else []
        return {one.id: one for one in found}

    def objects_where(self, filters: Filters) -> list[StoredObject]:
        """All that the filters keep, in order of id."""
        table = self.backend.store.objects
        ids = [found for namespace in self.namespaces for found in table.ids(namespace, filters)]
        return list(self.objects(ids).values())

    def entities_called(self, text: str) -> list[int]:
        """Those with this id or name. An id that was merged stands for what it became."""
        entities = self.backend.store.entities
        if given := _ENTITY_ID.fullmatch(text.strip()):
            current = entities.current_id(self.namespaces, int(given[1]))
            return [] if current is None else [current]
        names = entities.names(self.namespaces)
        return [entity for entity, name in names.items() if _plain(name) == _plain(text)]

    def words(self, text: str) -> TextQuery:
        class_lists = self.backend.store.sources.detector_classes()
        return TextQuery(text, self.backend.perceiver, class_lists)

    def find(self, query: Query, options: SearchOptions) -> list[Evidence]:
        """Best first."""
        anchor = None if options.near is None else self.words(options.near)
        filters = options.filters
        with self.backend.searching(self.namespaces) as search:
            if anchor is not None:
                near = NearSearch(search, self.backend.store, filters, options.min_score)
                return near.find(query, anchor, options.k)
            hits = search.find(query, options.k, filters, options.min_score, options.all_hits)
        return [self._within_window(hit, filters) for hit in hits]

    def find_words(self, text: str, options: SearchOptions) -> list[Evidence]:
        """An entity's name or id, or a mark's label, finds it. Other words match by appearance."""
        if entities := self.entities_called(text):
            theirs = replace(options.filters, entities=tuple(entities))
            return self._find_named(replace(options, filters=theirs))
        hits = self.find(self.words(text), options)
        if marked := self._marked_as(phrase_of(text)):
            theirs = replace(options.filters, object_ids=tuple(marked))
            named = self._find_named(replace(options, filters=theirs, all_hits=True))
            hits = [*named, *(hit for hit in hits if hit.id not in marked)]
        return sorted(hits, key=lambda hit: -hit.score)[: options.k]

    def _find_named(self, options: SearchOptions) -> list[Evidence]:
        return self.find(NamedQuery(self.backend.perceiver.name_vectors.shape[1]), options)

    def _marked_as(self, phrase: str) -> set[int]:
        spellings = [phrase, phrase.removesuffix("s"), phrase.removesuffix("es")]
        return set(self.backend.store.marks.called(self.namespaces, spellings))

    def _within_window(self, hit: Hit, filters: Filters) -> Evidence:
        """A track's stored view may lie outside the times asked for. Its path does not."""
        found = hit.found
        view = found.evidence(hit.score)
        if filters.covers(found.time or 0, found.captured_at):
            return view
        path = sightings_within(self.backend.store, found, filters)
        return next(path, view).model_copy(update={"score": view.score})


def _plain(name: str) -> str:
    return phrase_of(name).casefold().replace("\u2019", "'")
