"""One caller's view of a memory: the namespace it writes, those it reads, and its files."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import time
from typing import Any

from PIL import Image
from pydantic import JsonValue

from rover_agent.errors import RoverError
from rover_agent.evidence import (
    ENTITY_PREFIX,
    Appearance,
    Box,
    Changes,
    DistinctCount,
    Evidence,
    Progress,
    RememberReport,
    Sameness,
    SyncReport,
    Track,
    WorkingEntry,
)
from rover_agent.language.structure import Description
from rover_agent.media.sources import Source, describe
from rover_agent.memory import signals
from rover_agent.memory.arguments import Moment, timestamp
from rover_agent.memory.cameras import Cameras
from rover_agent.memory.collection import Collection
from rover_agent.memory.looks import Look
from rover_agent.memory.marks import Marks
from rover_agent.memory.pictures import Gallery, Picture, original_bytes
from rover_agent.memory.searching import SearchScope
from rover_agent.memory.sifts import Sifts
from rover_agent.memory.teaching.teacher import Teacher
from rover_agent.memory.working_space import weave
from rover_agent.perception.protocols import Signal
from rover_agent.quoting import quoted
from rover_agent.search.learned import name_key
from rover_agent.search.ranking import SearchOptions
from rover_agent.store.records import Call, Filters, Grounding, StoredObject
from rover_agent.video import sameness
from rover_agent.video.census import Census
from rover_agent.video.corrections import Corrections
from rover_agent.video.cutting import Cutter
from rover_agent.video.timeline import JudgedTimeline, Timeline


@dataclass(frozen=True)
class Session(SearchScope):
    """Everything that jobs, tools, graphs and commands may do with a memory.

    It writes to `namespace`, also reads the `shared` ones, and opens only the files and hosts that
    `access` allows. It holds no state, so `dataclasses.replace` gives another caller's view.
    `session_of(memory)` gives that of a `VisualMemory`.
    """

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

    def ensure_examined(self, names: Sequence[str], progress: Progress | None = None) -> None:
        """Look for every taught name in these sources, whatever budget its lesson had."""
        self._applier.follow(names, progress)

    @property
    def teacher(self) -> Teacher:
        """What gives, lists and undoes the caller's own lessons."""
        return Teacher(self._backend, self)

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

    def tracks(self, sources: tuple[str, ...], window: Filters | None = None) -> list[Track]:
        """The tracks of the recordings with exactly these names, with their paths in a window."""
        return Timeline(self._finder).tracks(sources, window)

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

    def threads(self) -> dict[str, int]:
        """The caller's threads, the latest first, with their numbers of entries."""
        return self._backend.store.threads.sizes(self.namespace)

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

    def picture(self, item: object, seconds: float, *, is_full: bool) -> Picture:
        """A remembered photo, or a recording's frame at that moment."""
        if (known := self.remembered(item)) is None:
            raise RoverError(f"{describe(item)} is not remembered. Remember it first.")
        gallery = Gallery(self._finder, self.access)
        if recording := self._backend.store.recordings.get(known.namespace, known.record.name):
            return gallery.frame(known.record.name, recording, seconds, is_full=is_full)
        return gallery.photo(known.namespace, known.record, is_full=is_full)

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
