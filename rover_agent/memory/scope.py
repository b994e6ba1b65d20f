"""The sources that one caller may read and write."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NamedTuple

from PIL import Image

from rover_agent.errors import BadImage, ReadOnly, RoverError
from rover_agent.evidence import (
    Progress,
    RememberReport,
    SyncReport,
)
from rover_agent.media.access import Access
from rover_agent.media.decode import decode
from rover_agent.media.sources import Source, describe, one_source, path_text
from rover_agent.memory import forgetting, naming
from rover_agent.memory.ingest import RememberOptions
from rover_agent.memory.library import Library
from rover_agent.memory.listing import ListedSource, Listing, listing
from rover_agent.memory.pictures import best_pixels
from rover_agent.memory.survey import Survey
from rover_agent.perception.perceiver import Perceiver
from rover_agent.search.backend import Backend
from rover_agent.search.finder import Finder
from rover_agent.store.records import Filters, SourceRecord, StoredObject


class Remembered(NamedTuple):
    namespace: str
    record: SourceRecord


@dataclass(frozen=True)
class Scope:
    """The part of `Session` that remembers, forgets and names sources."""

    _backend: Backend
    namespace: str
    shared: tuple[str, ...] = ()
    access: Access = field(default_factory=Access)

    @property
    def readable(self) -> list[str]:
        """The namespaces that are searched, the caller's own first."""
        return list(dict.fromkeys([self.namespace, *self.shared]))

    @property
    def is_read_only(self) -> bool:
        return self._backend.store.is_read_only

    @property
    def perceiver(self) -> Perceiver:
        """The memory's models."""
        return self._backend.perceiver

    @property
    def encoded_frames(self) -> dict[tuple[str, int], Any]:
        """A cache for other models' work, by model and frame id. Forgetting empties it."""
        return self._backend.encoded_frames

    @property
    def _finder(self) -> Finder:
        return Finder(self._backend, self.readable)

    def check_encoder(self) -> None:
        """Raise a RoverError if the encoder cannot be loaded, or is not the memory's own."""
        self._backend.space()

    def reading(self) -> AbstractContextManager[None]:
        """Calls within it see one state of the memory."""
        return self._backend.store.reading()

    def writing(self) -> AbstractContextManager[None]:
        """Calls within it are stored together or not at all. Other writers wait, so be brief."""
        return self._backend.store.writing()

    # Remembering and forgetting

    def remember(
        self, sources: object, progress: Progress | None = None, **options: Any
    ) -> RememberReport:
        """Remember images, videos, folders or patterns, with the fields of `RememberOptions`."""
        return self._library(RememberOptions(**options)).remember(sources, progress)

    def sync(self, sources: object, progress: Progress | None = None, **options: Any) -> SyncReport:
        """Remember as `remember` does, and forget the files that are gone."""
        return self._library(RememberOptions(**options)).sync(sources, progress)

    def remember_photo(
        self, source: Source, metadata: Mapping[str, Any] | None = None, *, tiling: bool = True
    ) -> bool:
        """Remember one still image, and say whether it was new. A bad one raises BadImage."""
        return self._library(RememberOptions(metadata, tiling=tiling)).remember_photo(source)

    def new_count(self, sources: Sequence[str], frame_rate: float | None = None) -> int:
        """How many files in these folders or patterns are not yet remembered. None is read."""
        store = self._backend.store
        survey = Survey(store, self.namespace, sources, self.access, frame_rate=frame_rate)
        return survey.new_count()

    def _library(self, options: RememberOptions) -> Library:
        return Library(self._backend, self.namespace, self.access, options)

    def forget(self, items: Iterable[object]) -> list[str]:
        """Erase the caller's own images, folders or patterns. Returns the names removed."""
        return forgetting.forget_sources(self._backend, self.namespace, items, self.access)

    def ensure_remembered(self, item: object) -> tuple[str, str]:
        """Its namespace and name. A readable file is remembered afresh if it is new or changed."""
        is_name = isinstance(item, str) or path_text(item)
        known = self.remembered(item) if is_name else None
        if known is not None and not self._may_have_changed(known, item):
            return known.namespace, known.record.name
        try:
            source = one_source(known.record.name if known else item, self.access)
        except RoverError:
            if known is None:
                raise
            return known.namespace, known.record.name
        if source.is_footage():
            raise RoverError(f"{source.name} is a video. Remember it first.")
        try:
            self.remember_photo(source)
        except ReadOnly as fault:
            state = "is not remembered" if known is None else "has changed since it was remembered"
            raise ReadOnly(f"{source.name} {state}. {fault}") from None
        return self.namespace, source.name

    def _may_have_changed(self, known: Remembered, item: object) -> bool:
        """Only the caller's own photo files are read again."""
        if known.namespace != self.namespace or path_text(item) is None:
            return False
        return self._backend.store.recordings.get(known.namespace, known.record.name) is None

    # What is remembered

    def sources(self) -> list[str]:
        """The names of all readable sources, sorted."""
        names = self._backend.store.sources.names
        return sorted({name for namespace in self.readable for name in names(namespace)})

    def listing(self, filters: Filters) -> list[ListedSource]:
        """The readable sources that the filters keep, sorted by name."""
        return listing(self._backend.store, self.readable, filters)

    def page(self, item: object, containing: str, start: int, limit: int) -> Listing:
        """A part of the caller's own sources. `item` and `containing` may narrow them first."""
        table = self._backend.store.sources
        with self.reading():
            if item is None and not containing:
                total = table.count(self.namespace)
                shown = table.page(self.namespace, min(start, total), limit)
            else:
                names = self.sources() if item is None else self.named([item])
                fitting = naming.containing(containing, names)
                total = len(fitting)
                shown = fitting[start : start + limit]
            return Listing(total=total, sources=self.listing(Filters(sources=tuple(shown))))

    def named(self, items: Iterable[object]) -> tuple[str, ...]:
        """The sources that these images, folders or patterns stand for. Each must match one."""
        # Listing a large memory takes long, and an exact name needs no list.
        names = cache(self.sources)
        found: list[str] = []
        for item in items:
            known = self.remembered(item)
            matches = [known.record.name] if known else naming.matching(item, names(), self.access)
            if not matches:
                raise RoverError(
                    f"No remembered image matches {describe(item)}. Remember it first, "
                    "or search without a source."
                )
            found += matches
        return tuple(found)

    def source_ending_in(self, text: str) -> str | None:
        """The one source whose path ends in `text`, as when a model gives only a file's name."""
        return naming.ending_in(text, self.sources())

    def remembered(self, item: object) -> Remembered | None:
        """The one source that `item` names, in any readable namespace."""
        for name in naming.spellings(item, self.access):
            for namespace in self.readable:
                if record := self._backend.store.sources.get(namespace, name):
                    return Remembered(namespace, record)
        return None

    def own_record(self, name: str) -> SourceRecord | None:
        """The caller's own source of exactly that name."""
        return self._backend.store.sources.get(self.namespace, name)

    def objects(self, ids: Iterable[int]) -> dict[int, StoredObject]:
        """Those of `ids` that exist and are readable, by id. Some may be lines of text."""
        return self._finder.cited(ids)

    def objects_where(self, filters: Filters) -> list[StoredObject]:
        """All the readable objects that the filters keep, in order of id."""
        return self._finder.objects_where(filters)

    def objects_in(self, item: object) -> list[StoredObject]:
        """All the objects of one remembered source, in order of id."""
        return list(self.objects(self._ids_in(item)).values())

    def scene(self, item: object) -> StoredObject | None:
        """The entry for the whole of a remembered image."""
        first = self._ids_in(item)[:1]
        return next(iter(self.objects(first).values()), None)

    def opened(
        self, item: object, *, as_remembered: bool = False
    ) -> tuple[Source, Image.Image, tuple[int, int]]:
        """An image's source, pixels and full size. One that cannot be read comes from the memory.

        `as_remembered` passes over a file that has changed since.
        """
        try:
            if as_remembered:
                raise BadImage(f"{describe(item)} is not remembered. Remember it first.")
            source = one_source(item, self.access)
        except RoverError:
            is_name = isinstance(item, str) or path_text(item) is not None
            known = self.remembered(item) if is_name else None
            if known is None or (scene := self.scene(item)) is None:
                raise
            store = self._backend.store
            image, size = best_pixels(store, scene.frame_id, known.record, self.access)
            return Source(known.record.name, is_remembered=True), image, size
        source = replace(source, data=source.read())
        image = decode(source.read(), source.name)
        return source, image, image.size

    def _ids_in(self, item: object) -> list[int]:
        if (known := self.remembered(item)) is None:
            return []
        within = Filters(sources=(known.record.name,))
        return sorted(self._backend.store.objects.ids(known.namespace, within).tolist())
