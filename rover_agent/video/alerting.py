"""Firing watches on the footage of one recording, once for each entity.

What has fired, and how far the footage is checked, are stored together. So a process that is killed
at any point neither repeats an alert nor loses one.
"""

import logging
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from rover_agent.errors import RoverError
from rover_agent.events import Event, Watch
from rover_agent.evidence import Box, Evidence
from rover_agent.search.finder import Finder
from rover_agent.search.sightings import at_waypoint
from rover_agent.store.alerts import Clip, NewAlert, StoredAlert
from rover_agent.store.paths import TrackOutline, Waypoint
from rover_agent.store.video_records import Recording, Sample
from rover_agent.video.due_events import DueEvents, Preparation
from rover_agent.video.happenings import Happening, Place, event_of

ClipMaker: TypeAlias = Callable[[float], Clip | None]

_STORED_OF_EVENT = {"kind", "zone", "sure", "direction", "dwell"}
_STORED_OF_HIT = {"score", "sure", "unchecked", "text"}

_log = logging.getLogger(__name__)


class Alerter:
    """`finder` searches the one namespace that holds the source. Its teachers' zones count."""

    def __init__(self, finder: Finder, source: str, prepare: Preparation) -> None:
        self._finder = finder
        self._store = finder.backend.store
        (self._namespace,) = finder.namespaces
        self._source = source
        self._prepare = prepare
        self._warned: set[tuple[int, str]] = set()

    def applying(self) -> list[tuple[Watch, Place]]:
        """The watches that apply to the source, each with its place there."""
        watches = self._store.watches.listed(self._namespace)
        watches = [watch for watch in watches if watch.source in (None, self._source)]
        if not watches:
            return []
        zones = self._store.zones.listed(self._finder.teachers, [self._source])
        places = {zone.name.casefold(): Place(zone.name, zone.points) for zone in zones}
        places[""] = Place()
        keyed = ((watch, (watch.zone or "").casefold()) for watch in watches)
        return [(watch, places[key]) for watch, key in keyed if key in places]

    def check(self, clip_of: ClipMaker | None = None) -> bool:
        """Store the alerts that are due, and return whether any watch applies.

        Only a live source gives `clip_of`. A watch that fails is logged, and stops no other.
        """
        applying = self.applying()
        recording = self._store.recordings.get(self._namespace, self._source) if applying else None
        if recording is None:
            return bool(applying)
        for watch, place in applying:
            try:
                self._check(watch, place, recording, clip_of)
            except RoverError as fault:
                if (watch.id, str(fault)) not in self._warned:
                    self._warned.add((watch.id, str(fault)))
                    _log.warning("Watch %d cannot check %s: %s", watch.id, self._source, fault)
        return True

    def _check(
        self, watch: Watch, place: Place, recording: Recording, clip_of: ClipMaker | None
    ) -> None:
        store = self._store
        source_id = recording.source_id
        progress = store.watches.progress(watch.id, source_id)
        if clip_of is None and progress.checked >= recording.reached.time:
            return
        recent = store.paths.outlines(source_id, progress.checked)
        due = DueEvents(
            self._finder, self._source, recording, watch, place, progress, self._prepare
        )
        alerts = [
            (track, _new_alert(event, track, clip_of(event.time) if clip_of else None))
            for event, track in sorted(due.events(recent), key=lambda pair: pair[0].time)
        ]
        unfinished = [track.end for track in recent if track.is_open and not recording.complete]
        checked = min([recording.reached.time, *unfinished])
        with store.writing():
            is_current = store.recordings.get(self._namespace, self._source) == recording
            if not is_current or not store.watches.exists(watch.id):
                return
            if store.watches.progress(watch.id, source_id) != progress:  # another process's work
                return
            for track, alert in alerts:
                if track is None or not store.alerts.fired_for(watch.id, [track.entity_id]):
                    store.alerts.add(watch.id, source_id, alert)
            store.watches.advance(
                watch.id, source_id, progress._replace(checked=checked, parked=tuple(due.parked))
            )

    def take(self, limit: int | None = None) -> list[Event]:
        """The alerts that nobody has been given yet. They are given out this once."""
        store = self._store
        recording = store.recordings.get(self._namespace, self._source)
        if recording is None or not store.alerts.undelivered(recording.source_id):
            return []
        with store.writing():
            waiting = store.alerts.undelivered(recording.source_id)[:limit]
            store.alerts.mark_delivered(alert.id for alert in waiting)
            return events_of(self._finder, waiting)


def _new_alert(event: Event, track: TrackOutline | None, clip: Clip | None) -> NewAlert:
    hit = event.evidence
    details: dict[str, Any] = {
        "event": event.model_dump(mode="json", include=_STORED_OF_EVENT),
        "hit": hit.model_dump(mode="json", include=_STORED_OF_HIT),
        "sample": [hit.frame, hit.time],
        "box": hit.box,
    }
    if track is None:
        return NewAlert(None, hit.id, event.time, details, clip)
    return NewAlert(track.id, None, event.time, details, clip)


def events_of(finder: Finder, alerts: Sequence[StoredAlert]) -> list[Event]:
    """Stored alerts as events, with their entities' ids and names as those are now."""
    views = finder.cited(alert.object_id for alert in alerts)
    return [_event(alert, views[alert.object_id].evidence(1.0)) for alert in alerts]


def _event(alert: StoredAlert, view: Evidence) -> Event:
    details = alert.details
    verdict = details["hit"] | {"unchecked": tuple(details["hit"]["unchecked"])}
    waypoint = Waypoint(Sample(*details["sample"]), Box(*details["box"]))
    hit = at_waypoint(view.model_copy(update=verdict), waypoint)
    moment = Happening(details["event"]["kind"], alert.time, alert.time, alert.time, is_clear=True)
    firing = {"id": alert.id, "watch": alert.watch_id, "thread": alert.thread}
    return event_of(moment, hit, None, fits=True).model_copy(update=details["event"] | firing)
