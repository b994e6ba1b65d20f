"""One caller's view of a memory: the namespace it writes, those it reads, and its files."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import time
from typing import Any, Self

from PIL import Image
from pydantic import JsonValue

from rover_agent.errors import RoverError
from rover_agent.evidence import (
    ENTITY_PREFIX,
    Appearance,
    Box,
    Changes,
    Comparison,
    DistinctCount,
    Evidence,
    InventoryEntry,
    Progress,
    RememberReport,
    Sameness,
    SyncReport,
    Track,
    WorkingEntry,
)
from rover_agent.geometry import Mask
from rover_agent.language.arguments import saying
from rover_agent.language.structure import Description, Relation
from rover_agent.media.discovery import as_items
from rover_agent.media.sources import Source
from rover_agent.memory import signals
from rover_agent.memory.arguments import Moment, check_limits, check_parts, checked_text, timestamp
from rover_agent.memory.cameras import Cameras
from rover_agent.memory.collection import Collection
from rover_agent.memory.comparing import compared, photo_to_compare
from rover_agent.memory.glances import Glances, warn_of_glanced
from rover_agent.memory.looks import Look, Looks
from rover_agent.memory.marks import Marks
from rover_agent.memory.pictures import Gallery, original_bytes
from rover_agent.memory.reading import Reading, warn_of_unread
from rover_agent.memory.scope import Scope
from rover_agent.memory.sifts import Sifts
from rover_agent.memory.teaching.applying import Applier
from rover_agent.memory.teaching.teacher import Teacher
from rover_agent.memory.working_space import weave
from rover_agent.perception.protocols import Signal
from rover_agent.perception.readers import ReaderChoice
from rover_agent.quoting import quoted
from rover_agent.search.contents import Contents
from rover_agent.search.finder import Finder
from rover_agent.search.learned import name_key
from rover_agent.search.matches import Findings
from rover_agent.search.queries import Query, TextQuery
from rover_agent.search.ranking import SearchOptions
from rover_agent.store.records import Call, Filters, Grounding, StoredObject
from rover_agent.video import sameness
from rover_agent.video.census import Census
from rover_agent.video.corrections import Corrections
from rover_agent.video.cutting import Cutter
from rover_agent.video.timeline import JudgedTimeline, Timeline


@dataclass(frozen=True)
class Session(Scope):
    """Everything that jobs, tools, graphs and commands may do with a memory.

    It writes to `namespace`, also reads the `shared` ones, and opens only the files and hosts that
    `access` allows. It holds no state, so `dataclasses.replace` gives another caller's view.
    `session_of(memory)` gives that of a `VisualMemory`.
    """

    looks_at_glanced: bool = True

    # Remembering, with what was taught

    def remember(
        self, sources: object, progress: Progress | None = None, **options: Any
    ) -> RememberReport:
        report = super().remember(sources, progress, **options)
        self._applier.follow(report.added, progress)
        self._read_after(report, progress, options)
        self.cameras.check_files([*report.added, *report.unchanged])
        return report

    def sync(self, sources: object, progress: Progress | None = None, **options: Any) -> SyncReport:
        report = super().sync(sources, progress, **options)
        self._applier.follow(report.added, progress)
        self._applier.catch_up(progress)
        # No folder holds these, so nothing else would ever read them.
        fileless = [name for name in self._own_sources() if not os.path.isabs(name)]
        self._read_after(report, progress, options, fileless)
        self.cameras.check_files([*report.added, *report.unchanged])
        return report

    def _own_sources(self) -> list[str]:
        return self._backend.store.sources.names(self.namespace)

    def _read_after(
        self,
        report: RememberReport,
        progress: Progress | None,
        options: Mapping[str, Any],
        others: Sequence[str] = (),
    ) -> None:
        """Text is read last, so that all the objects can be searched meanwhile."""
        if not options.get("glance"):
            names = [*report.added, *report.unchanged, *report.moved, *others]
            self._reading.follow(names, progress, with_text=options.get("read", True))

    def remember_photo(
        self, source: Source, metadata: Mapping[str, Any] | None = None, *, tiling: bool = True
    ) -> bool:
        """A job's own shots, which are not tiled, are not read for text either."""
        is_new = super().remember_photo(source, metadata, tiling=tiling)
        self._applier.follow([source.name])
        if is_new and tiling:
            self._reading.follow([source.name])
        return is_new

    def forget(self, items: Iterable[object]) -> list[str]:
        """A name that loses a teaching picture is learned afresh from its others."""
        forgotten = super().forget(items)
        self._applier.catch_up(only_unfitted=True)
        return forgotten

    @property
    def teacher(self) -> Teacher:
        """What gives, lists and undoes the caller's own lessons."""
        return Teacher(self._backend, self)

    @property
    def _applier(self) -> Applier:
        return Applier(self._backend, self.namespace, self.access)

    def _finder_in(self, namespace: str) -> Finder:
        """It searches one namespace, with the lessons of all that are readable."""
        return Finder(self._backend, [namespace], self.readable)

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

    def description(
        self,
        text: object,
        attributes: Sequence[str] | str | None = None,
        relation: str | None = None,
        other: str | None = None,
        pick: str | None = None,
        near: str | None = None,
        says: str | None = None,
    ) -> Description:
        """A query's parts: those in its words, and those that the other arguments add."""
        check_parts(attributes, relation, other, pick)
        parts = self._finder.description(
            checked_text(text, "query"), attributes, relation, other, pick
        )
        if says is not None:
            parts = saying(parts, checked_text(says, "text"))
        return parts if near is None else self.beside(parts, near)

    def optional_description(self, text: object, **parts: Any) -> Description | None:
        """As `description`. No text stands for everything that is tracked, and gives None."""
        if text is not None:
            return self.description(text, **parts)
        if any(parts.values()):
            raise RoverError(
                "`attributes`, `relation`, `other` and `pick` are about the thing in `query`. "
                "Give `query` too."
            )
        return None

    def beside(self, description: Description, near: object) -> Description:
        """The description, with the condition that what `near` describes is close by."""
        nearness = Relation("near", (self._finder.description(checked_text(near, "near")),))
        return replace(description, relations=(*description.relations, nearness))

    def search(
        self,
        description: Description,
        options: SearchOptions,
        look: Look | None = None,
        like: Query | None = None,
    ) -> Findings:
        """What fits the description, best first. `like` is a query in place of its name.

        The likeliest glanced photos are first looked at, until the hits are sure. With a `look`,
        the photos that are in doubt are then examined again. What is found is stored.
        """
        self._look_for(description, options, like)
        if look is not None:
            self._looks.take(look, description, options.filters, like)
        return self._finder.search(description, options, like)

    def having_looked_for(self, things: Sequence[Description], options: SearchOptions) -> Self:
        """Share one question's looks at glanced photos among its things.

        The searches of the session that is returned take no more of them.
        """
        for thing in (thing for thing in things if not thing.is_only_text):
            self._glances.look_for(thing, options, share=1 / len(things))
        return replace(self, looks_at_glanced=False)

    def _look_for(
        self, description: Description, options: SearchOptions, like: Query | None = None
    ) -> None:
        # A glance tells nothing of where a text may be.
        if self.looks_at_glanced and not description.is_only_text:
            self._glances.look_for(description, options, like)

    def is_settled(self, description: Description, filters: Filters) -> bool:
        """Whether nothing is in doubt: every hit is sure, and nothing faint was left out."""
        return self._finder.is_settled(description, filters)

    def unexamined(self, description: Description | None, filters: Filters) -> dict[str, int]:
        """The pictures yet to be examined, by each taught name in the description, or in any."""
        return self._finder.unexamined(description, filters)

    def find(
        self,
        query: str,
        k: int | None,
        min_score: float | None = None,
        near: str | None = None,
        filters: Filters | None = None,
    ) -> list[Evidence]:
        """The best `k` hits for the words, or with None every one.

        Words that are an entity's name or id, or a mark's label, find it.
        """
        options = SearchOptions(k, min_score, filters or Filters())
        return self.search(self.description(query, near=near), options).hits

    def ground(
        self,
        description: Description,
        item: object,
        k: int,
        min_score: float | None = None,
        look: Look | None = "quick",
    ) -> Findings:
        """What fits the description within one image, which is remembered first if it is new."""
        check_limits(k, min_score)
        namespace, name = self.ensure_remembered(item)
        if description.mentions_text:
            self.ensure_read([name])
        options = SearchOptions(k, min_score, Filters(sources=(name,)))
        if look is not None:
            replace(self._looks, searched=[namespace]).take(look, description, options.filters)
        return self._finder_in(namespace).search(description, options)

    def glanced(self, filters: Filters) -> list[str]:
        """The photos that the filters keep and that have only been glanced at, sorted."""
        return [listed.source for listed in self.listing(replace(filters, glanced=True))]

    def warn_of_left(self, description: Description, filters: Filters) -> None:
        """Log the glanced and unread pictures, for an answer that has no other way to tell."""
        warn_of_glanced(self.glanced_count(filters))
        if description.mentions_text:
            warn_of_unread(self._finder.texts.unread_count(filters), self.reader.remedy())

    def glanced_count(self, filters: Filters) -> int:
        """How many photos `glanced` lists."""
        return self._finder.glanced_count(filters)

    def ensure_remembered(self, item: object) -> tuple[str, str]:
        """A photo that has only been glanced at is looked at, if that can be done."""
        namespace, name = super().ensure_remembered(item)
        self._glances.look_if_few(Filters(sources=(name,)))
        return namespace, name

    def _ensure_looked_at(self, item: object) -> tuple[str, str]:
        namespace, name = self.ensure_remembered(item)
        if self._finder_in(namespace).glanced_count(Filters(sources=(name,))):
            raise RoverError(
                f"{name} has only been glanced at, and cannot be looked at now: its file is away, "
                "or it is shared or read-only. Remember it again where that is not so."
            )
        return namespace, name

    @property
    def _glances(self) -> Glances:
        return Glances(self._backend, self.access, self.namespace, self._finder)

    @property
    def _looks(self) -> Looks:
        return Looks(self._backend, self.access, self.namespace, self.readable)

    # Text

    @property
    def _reading(self) -> Reading:
        return Reading(self._backend, self.namespace, self.access)

    @property
    def reader(self) -> ReaderChoice:
        return self._backend.reader

    def ensure_read(self, names: Sequence[str]) -> None:
        """Read those of the caller's own sources that have not been, if there is a reader."""
        self._glances.look_if_few(Filters(sources=tuple(names)))
        self._reading.follow(names)

    def read(self, item: object) -> Findings:
        """The lines of one photo or video. A photo that is new is remembered first."""
        namespace, name = self.ensure_remembered(item)
        self.ensure_read([name])
        return self._finder_in(namespace).lines(Filters(sources=(name,)))

    def lines(self, filters: Filters, limit: int | None = None) -> Findings:
        """The lines that the filters keep, picture by picture, in reading order."""
        return self._finder.lines(filters, limit)

    # What is there

    def describe(self, item: object, look: Look | None = None) -> list[Evidence]:
        """The things in one photo, the clearest first. A new photo is remembered first."""
        namespace, name = self._ensure_looked_at(item)
        self._applier.follow([name], photos_only=True)
        if look is not None:
            replace(self._looks, searched=[namespace]).take(look, Description(""), Filters((name,)))
        return Contents(self._finder_in(namespace)).of_source(name)

    def inventory(self, filters: Filters, *, distinct: bool = False) -> list[InventoryEntry]:
        """The kinds of things in the sources that the filters keep, the commonest first.

        With `distinct`, the backbone also tells how many different objects each kind has.
        """
        self._glances.look_if_few(filters)
        kinds = Contents(self._finder).inventory(filters)
        return list(map(Census(self._finder).counted, kinds)) if distinct else kinds

    def compare(self, before: object, after: object) -> Comparison:
        """What differs between two photos. New ones are remembered first."""
        photos = [
            photo_to_compare(self._finder_in(namespace), name)
            for namespace, name in map(self._ensure_looked_at, (before, after))
        ]
        return compared(*photos)

    def colours(self, hits: Sequence[Evidence]) -> dict[int, str]:
        """The colour of each hit whose colour is sure, by its id. No image model runs."""
        checker = self._finder.attribute_checker()
        objects = self._finder.objects(hit.id for hit in hits).values()
        colours = {found.id: checker.colour_of(found) for found in objects}
        return {object_id: colour for object_id, colour in colours.items() if colour}

    def outline(self, hit: Evidence) -> Mask:
        """Which pixels of its full-size picture a hit covers."""
        return Gallery(self._finder, self.access).outline(hit)

    # Time and entities

    def timeline(self, text: str | Description | None, filters: Filters) -> list[Appearance]:
        """When everything tracked, or whatever fits the words or the description, was in view."""
        if text is None or isinstance(text, Description):
            if text is not None:
                self._look_for(text, SearchOptions(filters=filters))
            return Timeline(self._finder).appearances(text, filters)
        return self.timeline(self.description(text), filters)

    def judged_timeline(
        self, description: Description, filters: Filters, look: Look | None = None
    ) -> JudgedTimeline:
        """The timeline of a description, and its search's findings. `look` is as for `search`."""
        self._look_for(description, SearchOptions(filters=filters))
        if look is not None:
            self._looks.take(look, description, filters)
        return Timeline(self._finder).judged(description, filters)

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
        if name and self._finder.learned().has_examples(name_key(name)):
            raise RoverError(
                f"{quoted(name)} was taught as a kind of thing, and would then find only this "
                "one. Add a word that sets it apart."
            )
        return f"{ENTITY_PREFIX}{self._corrections.name(thing, name)}"

    def merge(self, first: int | str, second: int | str) -> str:
        """Make two entities one. Returns the first one's id."""
        return f"{ENTITY_PREFIX}{self._corrections.merge(first, second)}"

    def split(self, evidence_id: int | str, at: Moment | None = None) -> str:
        """Make this evidence's track, or its part from `at` on, a new entity. Returns its id."""
        if (moment := timestamp(at, "at", time.min)) is None:
            return f"{ENTITY_PREFIX}{self._corrections.split(evidence_id)}"
        cutter = Cutter(self._finder_in(self.namespace), self.access)
        return f"{ENTITY_PREFIX}{cutter.cut(evidence_id, moment)}"

    def same(self, first: int | str, second: int | str) -> Sameness:
        """Whether two things are one object. Each is an evidence id, or an entity's id or name."""
        return sameness.same(self._finder, first, second)

    def weakly_linked(self, hits: Sequence[Evidence]) -> set[int]:
        """The ids of those hits whose name rests on an automatic link that is not sure."""
        return sameness.weakly_linked(self._finder, hits)

    def count_distinct(self, hits: Sequence[Evidence]) -> DistinctCount:
        """How many different objects these hits of one kind show. The backbone compares them."""
        return Census(self._finder).count(hits)

    @property
    def cameras(self) -> Cameras:
        """What keeps the caller's zones and watches, and finds events."""
        return Cameras(self._backend, self)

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
