"""One caller's watches, and the streams and files on which they fire."""

from collections.abc import Iterable, Mapping
from typing import Any

from rover_agent.errors import RoverError
from rover_agent.events import Event, Watch, Zone
from rover_agent.language.given_names import things_of
from rover_agent.language.phrasing import singular, unchecked_words
from rover_agent.language.structure import Description
from rover_agent.limits import MAX_WATCHES
from rover_agent.memory.camera_zones import CameraZones, check_asked_of, checked_duration
from rover_agent.memory.reading import Reading
from rover_agent.memory.teaching.applying import Applier
from rover_agent.quoting import quoted
from rover_agent.search.learned import name_key
from rover_agent.search.queries import TextQuery
from rover_agent.store.records import Time
from rover_agent.video.alerting import Alerter, events_of
from rover_agent.video.due_events import description_of
from rover_agent.video.stream import PREFIX, Stream, stream_source


class Cameras(CameraZones):
    """All that a session does with zones, events and watches. Watches are only its own."""

    def watch(
        self, query: str | None, zone: object, source: object, longer_than: object, **others: Any
    ) -> Watch:
        """`others` are the remaining fields of `Watch`, whose words the caller has checked."""
        seconds = checked_duration(longer_than)
        if isinstance(zone, Zone):
            return self.watch(query, zone.name, source or zone.source, longer_than, **others)
        name = None if source is None else self.recording_name(source)
        known = None if name is None else self._scope.remembered(name)
        if known is not None and known.namespace != self._scope.namespace:
            raise RoverError(f"{name} is shared. Watches fire only on footage of your own.")
        zones = [] if zone is None else self._zones_called(zone, None if name is None else [name])
        check_asked_of([one.is_line for one in zones], None, seconds)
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
            stored = store.alerts.listed(self._scope.namespace, watch_id, after, last)
            return events_of(self._own_finder, stored)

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
        # A stream that an earlier release named by its URL goes on under that.
        as_given = PREFIX + name.removeprefix(PREFIX)
        source = as_given if self._scope.own_record(as_given) else stream_source(name)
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
