"""One caller's view of a memory: the namespace it writes, those it reads, and its files."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from datetime import time
from typing import Any, NamedTuple

from PIL import Image
from pydantic import JsonValue

from rover_agent.errors import BadImage, RoverError
from rover_agent.evidence import (
    ENTITY_PREFIX,
    Appearance,
    Box,
    Changes,
    Evidence,
    Progress,
    RememberReport,
    SyncReport,
    Track,
    WorkingEntry,
)
from rover_agent.media.access import Access
from rover_agent.media.decode import decode
from rover_agent.media.discovery import as_items
from rover_agent.media.sources import Source, describe, one_source, path_text
from rover_agent.memory import forgetting, naming, signals
from rover_agent.memory.arguments import Moment, check_limits, checked_text, timestamp
from rover_agent.memory.collection import Collection
from rover_agent.memory.ingest import RememberOptions
from rover_agent.memory.library import Library
from rover_agent.memory.listing import ListedSource, listing
from rover_agent.memory.marks import Marks
from rover_agent.memory.pictures import Gallery, best_pixels, original_bytes
from rover_agent.memory.sifts import Sifts
from rover_agent.memory.working_space import weave
from rover_agent.perception.perceiver import Perceiver
from rover_agent.perception.protocols import Signal
from rover_agent.search.backend import Backend
from rover_agent.search.finder import Finder, SearchOptions
from rover_agent.search.queries import Query, TextQuery
from rover_agent.store.records import Call, Filters, Grounding, SourceRecord, StoredObject
from rover_agent.video.entities import Corrections
from rover_agent.video.timeline import Timeline


class Remembered(NamedTuple):
    namespace: str
    record: SourceRecord


@dataclass(frozen=True)
class Session:
    """Everything that jobs, tools, graphs and commands may do with a memory.

    It writes to `namespace`, also reads the `shared` ones, and opens only the files and hosts that
    `access` allows. It holds no state, so `dataclasses.replace` gives another caller's view.
    `session_of(memory)` gives that of a `VisualMemory`.
    """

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
    ) -> None:
        """Remember one still image. A bad one raises BadImage."""
        self._library(RememberOptions(metadata, tiling=tiling)).remember_photo(source)

    def _library(self, options: RememberOptions) -> Library:
        return Library(self._backend, self.namespace, self.access, options)

    def forget(self, items: Iterable[object]) -> list[str]:
        """Erase the caller's own images, folders or patterns. Returns the names removed."""
        return forgetting.forget_sources(self._backend, self.namespace, items, self.access)

    # What is remembered

    def sources(self) -> list[str]:
        """The names of all readable sources, sorted."""
        names = self._backend.store.sources.names
        return sorted({name for namespace in self.readable for name in names(namespace)})

    def listing(self, filters: Filters) -> list[ListedSource]:
        """The readable sources that the filters keep, sorted by name."""
        return listing(self._backend.store, self.readable, filters)

    def named(self, items: Iterable[object]) -> tuple[str, ...]:
        """The sources that these images, folders or patterns stand for. Each must match one."""
        names = self.sources()
        found: list[str] = []
        for item in items:
            matches = naming.matching(item, names, self.access)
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
        """Those of `ids` that exist and are readable, by id."""
        return self._finder.objects(ids)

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

    def _ids_in(self, item: object) -> list[int]:
        if (known := self.remembered(item)) is None:
            return []
        within = Filters(sources=(known.record.name,))
        return sorted(self._backend.store.objects.ids(known.namespace, within).tolist())

    # Searching

    def window(self, source: object, since: Moment | None, until: Moment | None) -> Filters:
        """Filters for these sources and times. None puts no limit."""
        return Filters(
            sources=None if source is None else self.named(as_items(source)),
            since=timestamp(since, "since", time.min),
            until=timestamp(until, "until", time.max),
        )

    def words(self, text: object) -> TextQuery:
        """A query for what the words describe."""
        return self._finder.words(checked_text(text, "query"))

    def find(
        self,
        query: str | Query,
        k: int | None,
        min_score: float | None = None,
        near: str | None = None,
        filters: Filters | None = None,
        all_hits: bool = False,
    ) -> list[Evidence]:
        """The best `k` hits, or with None every one, as `VisualMemory.find` describes them.

        Words that are an entity's name or id, or a mark's label, find it.
        """
        near = None if near is None else checked_text(near, "near")
        options = SearchOptions(k, min_score, near, filters or Filters(), all_hits)
        if isinstance(query, str):
            return self._finder.find_words(checked_text(query, "query"), options)
        return self._finder.find(query, options)

    def ground(
        self, text: str, item: object, k: int, min_score: float | None = None
    ) -> list[Evidence]:
        """Where the words apply within one image, which is remembered first if it is new."""
        text = checked_text(text, "query")
        check_limits(k, min_score)
        namespace, name = self._ensure_remembered(item)
        options = SearchOptions(k, min_score, filters=Filters(sources=(name,)))
        return Finder(self._backend, [namespace]).find_words(text, options)

    def _ensure_remembered(self, item: object) -> tuple[str, str]:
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
        self.remember_photo(source)
        return self.namespace, source.name

    def _may_have_changed(self, known: Remembered, item: object) -> bool:
        """Only the caller's own photo files are read again."""
        if known.namespace != self.namespace or path_text(item) is None:
            return False
        return self._backend.store.recordings.get(known.namespace, known.record.name) is None

    # Time and entities

    def timeline(self, text: str | None, filters: Filters) -> list[Appearance]:
        """When everything tracked, or whatever matches the words, was in view."""
        text = None if text is None else checked_text(text, "query")
        return Timeline(self._finder).appearances(text, filters)

    def tracks(self, sources: tuple[str, ...]) -> list[Track]:
        """The tracks of the recordings with exactly these names, with their paths."""
        return Timeline(self._finder).tracks(sources)

    def changes(self, filters: Filters) -> Changes:
        """What appeared, disappeared or passed within the filters' window of time."""
        return Timeline(self._finder).changes(filters)

    def route(self, view: Evidence) -> tuple[Box, Box, tuple[int, int]] | None:
        """The first and last box of a view's track, and the frame's size. None in a photo."""
        return Timeline(self._finder).route(view)

    def name(self, thing: int | str, name: str | None) -> str:
        """Name an entity, given by its id, its name or an evidence id. Returns the entity's id."""
        return f"{ENTITY_PREFIX}{self._corrections.name(thing, name)}"

    def merge(self, first: int | str, second: int | str) -> str:
        """Make two entities one. Returns the first one's id."""
        return f"{ENTITY_PREFIX}{self._corrections.merge(first, second)}"

    def split(self, evidence_id: int | str) -> str:
        """Make the track of this evidence an entity of its own. Returns the new id."""
        return f"{ENTITY_PREFIX}{self._corrections.split(evidence_id)}"

    @property
    def _corrections(self) -> Corrections:
        return Corrections(self._backend, self.namespace)

    # The working space

    def record_call(
        self, thread: str, call: Call, question: str, hits: Sequence[Evidence], searched: bool
    ) -> tuple[int, int]:
        """Add a tool call's hits to a thread. Returns the call's step, and its turn's first."""
        threads = self._backend.store.threads
        return threads.record(self.namespace, thread, call, question, hits, searched)

    def groundings(self, thread: str) -> list[Grounding]:
        """What a thread has grounded, in order."""
        return self._backend.store.threads.groundings(self.namespace, thread)

    def entries(
        self, groundings: Sequence[Grounding], last: int | None = None
    ) -> list[WorkingEntry]:
        """Working-space entries for the `last` groundings, or for all of them."""
        objects = self.objects(grounding.object_id for grounding in groundings)
        return weave(groundings, objects, last)

    # Pixels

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

    def pixels_of(self, item: object) -> tuple[Image.Image, tuple[int, int]]:
        """The pixels and full size that `opened` gives."""
        _, image, size = self.opened(item)
        return image, size

    def original(self, item: object) -> bytes | None:
        """The encoded bytes that a photo was remembered from, if they can still be had."""
        known = self.remembered(item)
        scene = self.scene(item)
        if known is None or scene is None:
            return None
        return original_bytes(self._backend.store, scene.frame_id, known.record, self.access)

    def picture_sizes(self, ids: Iterable[int]) -> dict[int, tuple[int, int]]:
        """The full size of the picture that holds each of these objects, by the object's id."""
        return self._backend.store.objects.picture_sizes(self.readable, ids)

    def preview(self, found: StoredObject) -> tuple[Image.Image, tuple[int, int]]:
        """The stored reduced copy of an object's image, and the image's full size."""
        return Gallery(self._finder, self.access).preview(found)

    def show(self, evidence: Sequence[Evidence]) -> Image.Image:
        """A contact sheet with the boxes drawn."""
        return Gallery(self._finder, self.access).sheet(evidence)

    def measure(self, signal: Signal, hits: Sequence[Evidence]) -> list[JsonValue]:
        """A signal's value for each hit. Those of the caller's own objects are stored."""
        gallery = Gallery(self._finder, self.access)
        return signals.measure(signal, hits, gallery, self._backend.store, self.namespace)

    # What jobs keep

    def collection(self, kind: str, name: str) -> Collection:
        """The caller's own collection, which is created by its first write."""
        return Collection(self._backend, self.namespace, kind, name)

    def marks(self, topic: str) -> Marks:
        """The caller's own marks on a topic, such as one part's defects."""
        return Marks(self._backend, self.namespace, topic)

    def sifts(self, fingerprint: str) -> Sifts:
        """The Sift vectors of the plug-in with this fingerprint."""
        return Sifts(self._finder, fingerprint)
