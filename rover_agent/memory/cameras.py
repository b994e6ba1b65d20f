"""One caller's zones, events and watches."""

import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path, PurePath
from typing import Any, get_args

import numpy as np

from rover_agent.errors import RoverError
from rover_agent.events import Corner, Event, EventKind, Watch, Zone
from rover_agent.language.given_names import things_of
from rover_agent.language.phrasing import singular, unchecked_words
from rover_agent.language.structure import Description
from rover_agent.limits import MAX_WATCHES, MAX_ZONE_POINTS
from rover_agent.media.camera_address import is_url
from rover_agent.media.discovery import as_items
from rover_agent.media.filenames import printable
from rover_agent.media.signatures import video_format
from rover_agent.media.sources import path_text
from rover_agent.memory.arguments import checked_text
from rover_agent.memory.pictures import Gallery
from rover_agent.memory.reading import Reading
from rover_agent.memory.scope import Scope
from rover_agent.memory.teaching.applying import Applier
from rover_agent.quoting import quoted
from rover_agent.search.backend import Backend
from rover_agent.search.finder import Finder
from rover_agent.search.learned import name_key
from rover_agent.search.queries import TextQuery
from rover_agent.store.records import Filters, Time
from rover_agent.video.alerting import Alerter, events_of
from rover_agent.video.borders import check_shape
from rover_agent.video.due_events import description_of
from rover_agent.video.event_search import FoundEvents, find_events
from rover_agent.video.export import Exporter, check_ending
from rover_agent.video.happenings import Place
from rover_agent.video.stream import PREFIX, Stream, stream_source

_LARGEST_COORDINATE = 1e6


def checked_points(points: object) -> tuple[Corner, ...]:
    """A caller's two or more (x, y) pairs, without a last one that only closes the ring."""
    try:
        pairs = np.array(points, np.float64)
    except (TypeError, ValueError):
        pairs = np.zeros(0)
    is_listed = pairs.ndim == 2 and pairs.shape[1] == 2 and 2 <= len(pairs) <= MAX_ZONE_POINTS
    if not is_listed or not (np.abs(pairs) < _LARGEST_COORDINATE).all():
        raise RoverError(
            f"A zone is 2 to {MAX_ZONE_POINTS:,} points (x, y) in pixels: two for a line, as in "
            f"[(0, 300), (640, 320)], and more for an area. Got {points!r:.80}."
        )
    corners = tuple((x, y) for x, y in pairs.tolist())
    if len(corners) > 3 and corners[0] == corners[-1]:
        corners = corners[:-1]
    check_shape(corners, None)
    return corners


@dataclass(frozen=True)
class Cameras:
    """Zones of shared namespaces can be used too. Watches are only the caller's own."""

    _backend: Backend
    _scope: Scope

    @property
    def _finder(self) -> Finder:
        return Finder(self._backend, self._scope.readable)

    @property
    def _own_finder(self) -> Finder:
        return Finder(self._backend, [self._scope.namespace], self._scope.readable)

    # Sources

    def recording_name(self, item: object) -> str:
        """The source that a video, a stream's name or a camera's URL has, or will have."""
        scope = self._scope
        if is_url(item) or str(item).startswith(PREFIX):
            return stream_source(checked_text(item, "source"))
        if (text := path_text(item)) is None:
            raise RoverError("`source` is one video, or the name of a stream.")
        if (known := scope.remembered(text) or scope.remembered(PREFIX + text)) is not None:
            if self._backend.store.recordings.get(known.namespace, known.record.name) is None:
                raise RoverError(f"{text} is a photo. Zones and watches are for video.")
            return known.record.name
        for path in scope.access.candidates(text):
            if path.is_file() and video_format(path):
                return printable(str(path))
        if (name := scope.source_ending_in(text)) is not None:
            return self.recording_name(name)
        if os.sep in text or PurePath(text).suffix[1:2].isalpha():
            raise RoverError(
                f"{text} is not one video. Give a video file, a remembered folder of frames, or "
                f"a stream as {PREFIX}NAME."
            )
        return stream_source(checked_text(text, "source"))

    def recordings(self, sources: object = None) -> list[str]:
        """The remembered recordings among these sources, or with None all of them."""
        covered = self._backend.store.recordings.coverage(self._scope.readable, Time(0, False))
        names = list(dict.fromkeys(one.source for one in covered))
        if sources is not None:
            items = [self._as_stream(item, names) for item in as_items(sources)]
            chosen = set(self._scope.named(items))
            names = [name for name in names if name in chosen]
        if not names:
            where = "is remembered" if sources is None else "is among these sources"
            raise RoverError(f"No video {where}. Events need a video or a stream.")
        return names

    def _as_stream(self, item: object, names: list[str]) -> object:
        """A stream may be given by its bare name, or by its camera's URL."""
        if isinstance(item, str) and not self._scope.remembered(item):
            source = stream_source(item)
            if is_url(item) or source in names:
                return source
        return item

    # Zones

    def zones(self, source: object = None) -> list[Zone]:
        sources = None if source is None else [self.recording_name(source)]
        return self._backend.store.zones.listed(self._scope.readable, sources)

    def set_zone(self, name: object, points: object, source: object) -> Zone:
        store = self._backend.store
        zone = Zone(
            name=checked_text(name, "name").strip(),
            source=self.recording_name(source),
            points=checked_points(points),
        )
        if (known := self._scope.remembered(zone.source)) is not None:
            recording = store.recordings.get(known.namespace, zone.source)
            check_shape(zone.points, recording.size if recording else None)
        timed = [watch for watch in self._watches_at(zone) if watch.longer_than]
        if zone.is_line and timed:
            raise RoverError(
                f"Watch {timed[0].id} times stays in {quoted(zone.name)}, so that must be an area."
            )
        store.zones.put(self._scope.namespace, zone)
        return zone

    def _watches_at(self, zone: Zone) -> list[Watch]:
        return [
            watch
            for watch in self.watches()
            if (watch.zone or "").casefold() == zone.name.casefold()
            and watch.source in (None, zone.source)
        ]

    def remove_zone(self, name: object, source: object) -> Zone:
        """Returns the zone that was removed. One that a watch needs is kept."""
        (zone,) = self._zones_called(name, [self.recording_name(source)])
        has_namesakes = len(self._zones_called(name, None)) > 1
        for watch in self._watches_at(zone):
            if watch.source is not None or not has_namesakes:
                raise RoverError(f"Watch {watch.id} needs {quoted(zone.name)}. Remove that first.")
        if not self._backend.store.zones.remove(self._scope.namespace, zone.source, zone.name):
            raise RoverError(f"{quoted(zone.name)} is a shared zone, and cannot be removed here.")
        return zone

    def _zones_called(self, name: object, sources: Iterable[str] | None) -> list[Zone]:
        """At least one."""
        key = checked_text(name, "zone").strip().casefold()
        every = self.zones()
        wanted = None if sources is None else set(sources)
        theirs = [zone for zone in every if wanted is None or zone.source in wanted]
        if found := [zone for zone in theirs if zone.name.casefold() == key]:
            return found
        on = f" on {next(iter(wanted))}" if wanted and len(wanted) == 1 else ""
        known = [f"{quoted(zone.name)} on {zone.source}" for zone in every[:10]]
        others = f" There is {', '.join(known)}." if known else ""
        raise RoverError(f"There is no zone {quoted(str(name))}{on}. Set it first.{others}")

    # Events

    def events(
        self,
        description: Description | None,
        zone: object,
        sources: object,
        window: Filters,
        kind: object = None,
        longer_than: object = None,
    ) -> FoundEvents:
        """`zone` is a name, some points, or None for the whole view."""
        seconds = _checked_duration(longer_than)
        places = self._places(zone, self.recordings(sources))
        _check_asked_of([place.is_line for place in places.values()], kind, seconds)
        found = find_events(self._finder, description, places, window, seconds)
        return replace(found, events=[one for one in found.events if kind in (None, one.kind)])

    def _places(self, zone: object, recordings: list[str]) -> dict[str, Place]:
        if isinstance(zone, str):
            zones = self._zones_called(zone, recordings)
            return {one.source: Place(one.name, one.points) for one in zones}
        if isinstance(zone, Zone):
            return self._places(zone.name, [one for one in recordings if one == zone.source])
        place = Place() if zone is None else Place(None, checked_points(zone))
        return dict.fromkeys(recordings, place)

    def export(self, what: object, target: Path) -> None:
        """Write a recording's tracks, or an event's clip."""
        scope = self._scope
        source = what.source if isinstance(what, Event) else what
        known = scope.remembered(source)
        name = known.record.name if known else ""
        recording = self._backend.store.recordings.get(known.namespace, name) if known else None
        check_ending(target)
        if known is None or recording is None:
            raise RoverError(f"{source} is not a remembered video. Remember it first.")
        if scope.remembered(target):
            raise RoverError(
                f"{target} is itself remembered, and would be overwritten. Give another name."
            )
        gallery = Gallery(self._finder, scope.access)
        exporter = Exporter(self._finder, scope.access, known.namespace, name, recording)
        if isinstance(what, Event):
            exporter.write_clip(target, what, gallery.held(what.evidence))
        else:
            exporter.write_tracks(target, gallery.crop)

    # Watches

    def watches(self) -> list[Watch]:
        return self._backend.store.watches.listed(self._scope.namespace)

    def watch(
        self, query: str | None, zone: object, source: object, longer_than: object, **others: Any
    ) -> Watch:
        """`others` are the remaining fields of `Watch`, whose words the caller has checked."""
        seconds = _checked_duration(longer_than)
        if isinstance(zone, Zone):
            return self.watch(query, zone.name, source or zone.source, longer_than, **others)
        name = None if source is None else self.recording_name(source)
        zones = [] if zone is None else self._zones_called(zone, None if name is None else [name])
        _check_asked_of([one.is_line for one in zones], None, seconds)
        if len(self.watches()) >= MAX_WATCHES:
            raise RoverError(f"A namespace keeps up to {MAX_WATCHES} watches. Remove some.")
        zone_name = zones[0].name if zones else None
        watch = Watch(id=0, query=query, zone=zone_name, source=name, longer_than=seconds, **others)
        return self._backend.store.watches.add(self._scope.namespace, watch)

    def caveats(self, watch: Watch) -> list[str]:
        """Sentences on what a watch may miss, or fire for wrongly."""
        description = description_of(self._own_finder, watch)
        if description is None:
            return []
        sentences = []
        if unchecked := unchecked_words(description):
            sentences.append(
                f"Not checked: {', '.join(map(quoted, unchecked))}. It fires without regard to "
                "that, as unsure."
            )
        if description.thing and not self._is_tracked(description.thing):
            sentences.append(
                f"The detector has no class {quoted(description.thing)}, so one is followed only "
                "if it is taken for a thing that the detector knows. Teach it to be safe."
            )
        if description.mentions_text and self._backend.reader.opened() is None:
            sentences.append(f"Only barcodes are read. {self._backend.reader.remedy()}")
        return sentences

    def _is_tracked(self, thing: str) -> bool:
        finder = self._own_finder
        if finder.entities_meant(thing) or finder.learned().has_examples(name_key(thing)):
            return True
        perceiver = self._backend.perceiver
        classes = tuple(perceiver.detector.classes)
        return not classes or TextQuery(singular(thing), perceiver, [classes]).is_detector_name

    def unwatch(self, watch: object) -> Watch:
        """Remove a watch with its alerts, and return it."""
        found = self.own_watch(watch)
        self._backend.store.watches.remove(found.id)
        return found

    def own_watch(self, watch: object) -> Watch:
        wanted = watch.id if isinstance(watch, Watch) else watch
        for one in self.watches():
            if one.id == wanted:
                return one
        raise RoverError(f"There is no watch {wanted!r:.40}. List the watches for their ids.")

    def alerts(
        self, watch: object = None, after: object = 0, last: int | None = None
    ) -> list[Event]:
        """What one watch or all have fired after the alert `after`, or the `last` few of those."""
        if isinstance(after, bool) or not isinstance(after, int) or not 0 <= after < 2**63:
            raise RoverError(f"`after` is the id of an alert, or 0; got {after!r:.40}.")
        store = self._backend.store
        with store.reading():
            watch_id = None if watch is None else self.own_watch(watch).id
            stored = store.alerts.listed(self._scope.namespace, watch_id, after)
            return events_of(self._own_finder, stored[-last:] if last else stored)

    def applying_to(self, source: str) -> list[Watch]:
        """The watches that this source's footage can fire."""
        return [watch for watch, _ in self._alerter(source).applying()]

    def check_files(self, names: Iterable[str]) -> None:
        """Fire the watches on those of these sources that are recordings, and new to them."""
        store = self._backend.store
        if store.is_read_only or not self.watches():
            return
        covered = store.recordings.coverage([self._scope.namespace], Time(0, False))
        for name in sorted({one.source for one in covered}.intersection(names)):
            self._alerter(name).check()

    def stream(
        self, name: str, fps: float, metadata: Mapping[str, Any], keep_days: float | None
    ) -> Stream:
        source = stream_source(name)
        namespace = self._scope.namespace
        alerter = self._alerter(source)
        return Stream(self._backend, namespace, source, fps, metadata, keep_days, alerter)

    def _alerter(self, source: str) -> Alerter:
        return Alerter(self._own_finder, source, self._prepare)

    def _prepare(self, description: Description, source: str) -> None:
        """A live source's frames are read, and shown to taught heads, only for a watch."""
        scope = self._scope
        if description.mentions_text:
            Reading(self._backend, scope.namespace, scope.access).follow([source])
        applier = Applier(self._backend, scope.namespace, scope.access)
        if {*map(name_key, things_of(description))}.intersection(applier.taught_names()):
            applier.follow([source])


def _checked_duration(value: object) -> float:
    if value is None:
        return 0.0
    if isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) < math.inf:
        return float(value)
    raise RoverError(f"`longer_than` is a number of seconds; got {value!r:.40}.")


def _check_asked_of(are_lines: list[bool], kind: object, longer_than: float) -> None:
    """What cannot happen at a zone must not come back as "never happened"."""
    kinds = get_args(EventKind)
    if kind is not None and kind not in kinds:
        raise RoverError(f"`kind` is one of {', '.join(kinds)}; got {kind!r:.40}.")
    if any(are_lines) and (longer_than or kind not in (None, "cross")):
        raise RoverError("A line can only be crossed. To enter, stay or leave, give an area.")
    if kind == "cross" and not all(are_lines):
        raise RoverError("Only a line can be crossed. Give a zone of two points.")
