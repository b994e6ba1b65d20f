"""One caller's zones, and the events at them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from numbers import Real
from typing import get_args

import numpy as np

from rover_agent.errors import RoverError
from rover_agent.events import Corner, EventKind, Watch, Zone
from rover_agent.language.structure import Description
from rover_agent.limits import MAX_ZONE_POINTS
from rover_agent.memory.arguments import checked_text
from rover_agent.memory.camera_sources import CameraSources
from rover_agent.quoting import quoted
from rover_agent.store.records import Filters
from rover_agent.store.watches import WatchProgress
from rover_agent.video.borders import Line, check_shape
from rover_agent.video.event_search import FoundEvents, find_events
from rover_agent.video.happenings import Place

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


class CameraZones(CameraSources):
    """The part of `Cameras` that keeps zones. Those of shared namespaces can be used too."""

    def watches(self) -> list[Watch]:
        return self._backend.store.watches.listed(self._scope.namespace)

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
        known = self._scope.remembered(zone.source)
        recording = store.recordings.get(known.namespace, zone.source) if known else None
        check_shape(zone.points, recording.size if recording else None)
        for watch in self._watches_at(zone):
            try:
                check_asked_of([zone.is_line], None, watch.longer_than)
                check_direction([zone.points], watch.direction)
            except RoverError as fault:
                raise RoverError(f"Watch {watch.id} could then never fire. {fault}") from None
        with store.writing():
            is_new = not store.zones.remove(self._scope.namespace, zone.source, zone.name)
            store.zones.add(self._scope.namespace, zone)
            if recording is not None and is_new:
                # A watch is about what comes, also where its zone is newer than it is.
                now = WatchProgress(recording.reached.time, recording.reached.time)
                for watch in self._watches_at(zone):
                    store.watches.advance(watch.id, recording.source_id, now)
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
        elsewhere = [zone for zone in every if zone.name.casefold() == key]
        if elsewhere and self._scope.remembered(elsewhere[0].source) is None and wanted:
            raise RoverError(
                f"{quoted(str(name))} is a zone of {elsewhere[0].source}, of which nothing is "
                f"remembered yet. Set it on {', '.join(sorted(wanted)[:3])} to use it there."
            )
        on = f" on {next(iter(wanted))}" if wanted and len(wanted) == 1 else ""
        known = [f"{quoted(zone.name)} on {zone.source}" for zone in every[:10]]
        others = f" There is {', '.join(known)}." if known else ""
        raise RoverError(f"There is no zone {quoted(str(name))}{on}. Set it first.{others}")

    def events(
        self,
        description: Description | None,
        zone: object,
        sources: object,
        window: Filters,
        kind: object = None,
        longer_than: object = None,
        direction: object = None,
    ) -> FoundEvents:
        """`zone` is a name, some points, or None for the whole view."""
        seconds = checked_duration(longer_than)
        places = self._places(zone, self.recordings(sources))
        check_asked_of([place.is_line for place in places.values()], kind, seconds)
        check_direction([place.points for place in places.values()], direction)
        since = window.since
        until = window.until
        if since and until and since.is_absolute == until.is_absolute and since > until:
            raise RoverError("`since` is later than `until`. Swap them.")
        found = find_events(self._finder, description, places, window, seconds)
        kept = [one for one in found.events if kind in (None, one.kind)]
        return replace(found, events=[one for one in kept if direction in (None, one.direction)])

    def _places(self, zone: object, recordings: list[str]) -> dict[str, Place]:
        if isinstance(zone, str):
            zones = self._zones_called(zone, recordings)
            return {one.source: Place(one.name, one.points) for one in zones}
        if isinstance(zone, Zone):
            if zone.source not in recordings:
                raise RoverError(
                    f"{quoted(zone.name)} is a zone of {zone.source}, and not of these."
                )
            return {zone.source: Place(zone.name, checked_points(zone.points))}
        place = Place() if zone is None else Place(None, checked_points(zone))
        return dict.fromkeys(recordings, place)


def checked_duration(value: object) -> float:
    if value is None:
        return 0.0
    if isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) < math.inf:
        return float(value)
    raise RoverError(f"`longer_than` is a number of seconds; got {value!r:.40}.")


def check_asked_of(are_lines: list[bool], kind: object, longer_than: float) -> None:
    """What cannot happen at a zone must not come back as "never happened"."""
    kinds = get_args(EventKind)
    if kind is not None and kind not in kinds:
        raise RoverError(f"`kind` is one of {', '.join(kinds)}; got {kind!r:.40}.")
    if any(are_lines) and (longer_than or kind not in (None, "cross")):
        raise RoverError("A line can only be crossed. To enter, stay or leave, give an area.")
    if kind == "cross" and not all(are_lines):
        raise RoverError("Only a line can be crossed. Give a zone of two points.")


def check_direction(shapes: Sequence[Sequence[Corner] | None], direction: object) -> None:
    """Raise a RoverError unless each of these zones is a line that can be crossed that way."""
    for points in (shapes or [None]) if direction is not None else ():
        if points is None or len(points) != 2:
            raise RoverError("`direction` is that of crossing a line. Give a zone of two points.")
        if direction not in (ways := Line(points).directions):
            raise RoverError(
                f"That line is crossed going {' or '.join(ways)}; got {direction!r:.40}."
            )
