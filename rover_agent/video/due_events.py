"""The events that one watch has yet to fire in one recording."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from rover_agent.events import Event, Watch
from rover_agent.evidence import Box, Evidence
from rover_agent.geometry import box_iou
from rover_agent.language.structure import Description
from rover_agent.search.finder import Finder
from rover_agent.store.paths import TrackOutline
from rover_agent.store.records import Filters, Time
from rover_agent.store.video_records import Recording
from rover_agent.store.watches import WatchProgress
from rover_agent.video.borders import Area, Footfall
from rover_agent.video.event_search import Subjects, subjects_of
from rover_agent.video.happenings import Happening, Observer, Place, event_of
from rover_agent.video.presence import Presence
from rover_agent.video.trajectories import Trajectory

# Does the further model work that a description needs of a source's new frames, such as reading.
Preparation: TypeAlias = Callable[[Description, str], None]

# So much of a path before its new part tells on which side of a border it was.
_HISTORY_SECONDS = 600.0
# An untracked thing that overlaps a recent alert's this much is the same.
_SAME_THING_IOU = 0.3


def description_of(finder: Finder, watch: Watch) -> Description | None:
    if watch.query is None:
        return None
    attributes = list(watch.attributes) or None
    return finder.description(watch.query, attributes, watch.relation, watch.other, watch.pick)


class DueEvents:
    def __init__(
        self,
        finder: Finder,
        source: str,
        recording: Recording,
        watch: Watch,
        place: Place,
        progress: WatchProgress,
        prepare: Preparation,
    ) -> None:
        self._finder = finder
        self._store = finder.backend.store
        self._source = source
        self._recording = recording
        self._watch = watch
        self._place = place
        self._progress = progress
        self._prepare = prepare
        self._description = description_of(finder, watch)
        self._presence = Presence(finder.backend, finder.namespaces[0], recording)
        self._observer = Observer(place, self._presence)
        # After `events`, the ids of the tracks to look at again although they have ended.
        self.parked: list[int] = []

    def events(self, recent: Sequence[TrackOutline]) -> list[tuple[Event, TrackOutline | None]]:
        """Each with its track. The paths come first, since most checks then need no search."""
        ways = self._candidates(recent)
        filters = Filters(sources=(self._source,))
        found: list[tuple[Event, TrackOutline | None]] = []
        if ways:
            subjects = self._subjects(self._narrowed(filters, ways))
            with self._store.reading():
                for way in filter(subjects.includes, ways):
                    if (happening := self._first_happening(way)) is not None:
                        event = subjects.event(happening, way, self._place.name)
                        found.append((event, way.track_at(happening.time)))
                    elif self._may_stay_unseen(way):
                        self.parked.append(way.tracks[-1].id)
        if self._may_be_untracked():
            since = Time(max(self._progress.checked, 0.0), is_absolute=False)
            hits = self._subjects(replace(filters, since=since)).untracked
            found += [(event, None) for event in self._first_sights(hits)]
        return found

    def _narrowed(self, filters: Filters, ways: Sequence[Trajectory]) -> Filters:
        """A pick is made among all that is in view, also what has fired."""
        if self._description is not None and self._description.pick:
            return replace(filters, since=Time(min(way.times[-1] for way in ways), False))
        return replace(filters, entities=tuple(way.entity for way in ways))

    def _may_stay_unseen(self, way: Trajectory) -> bool:
        """Whether frames that are yet to come may show that it has stayed for long enough."""
        waited = self._recording.reached.time - way.last.sample.time
        is_awaited = self._watch.longer_than and waited < self._watch.longer_than + _HISTORY_SECONDS
        has_stopped = not way.goes_on and way.is_still_at(way.last)
        return bool(is_awaited) and has_stopped and self._is_inside(way.last.box)

    def _candidates(self, recent: Sequence[TrackOutline]) -> list[Trajectory]:
        """A track waits until it is settled, since it may yet turn out to be a known entity."""
        entities = {track.entity_id for track in recent if track.is_settled}
        since = self._progress.checked - self._watch.longer_than - _HISTORY_SECONDS
        with self._store.reading():
            entities |= {track.entity_id for track in self._store.tracks.get(self._progress.parked)}
            entities -= self._store.alerts.fired_for(self._watch.id, entities)
            if not entities:
                return []
            outlines = self._store.paths.outlines(self._recording.source_id, since)
            tracks = [track for track in outlines if track.entity_id in entities]
            ways = self._presence.trajectories(tracks, since)
        return [way for way in ways if self._observer.touches(way)]

    def _subjects(self, filters: Filters) -> Subjects:
        if self._description is not None:
            self._prepare(self._description, self._source)
        return subjects_of(self._finder, self._description, filters)

    def _first_happening(self, way: Trajectory) -> Happening | None:
        """A stay that was under way when the watch was set counts. What was over does not."""
        began = self._progress.began
        has_duration = self._watch.longer_than > 0
        for happening in self._observer.happenings(way, self._watch.longer_than):
            is_wanted = happening.kind == "stay" if has_duration else happening.kind != "leave"
            is_that_way = self._watch.direction in (None, happening.direction)
            if is_wanted and is_that_way and happening.until > began:
                return replace(happening, time=max(happening.time, began))
        return None

    def _may_be_untracked(self) -> bool:
        """Without a path, it can only be seen in a place: it neither crosses nor stays."""
        if self._description is None or self._watch.longer_than or self._place.is_line:
            return False
        return not self._finder.is_familiar(self._description.thing)

    def _first_sights(self, hits: Sequence[Evidence]) -> list[Event]:
        earlier = self._store.alerts.untracked(self._watch.id, self._recording.source_id)
        lately = self._progress.checked - _HISTORY_SECONDS
        known = [Box(*alert.details["box"]) for alert in earlier if alert.time > lately]
        events = []
        for hit in hits:
            time = hit.time or 0.0
            is_new = all(box_iou(hit.box, box) < _SAME_THING_IOU for box in known)
            if hit.sure and time > self._progress.began and is_new and self._is_inside(hit.box):
                known.append(hit.box)
                sight = Happening("enter", time, time, time, is_clear=False)
                events.append(event_of(sight, hit, self._place.name, fits=True))
        return events

    def _is_inside(self, box: Box) -> bool:
        size = self._recording.size
        standing = Footfall(np.zeros(1), np.array([box], np.float64), size)
        return bool(Area(self._place.points, size).spans(standing, goes_on=False))
