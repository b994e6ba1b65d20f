"""The methods of VisualMemory that concern zones, events and standing questions."""

import logging
from collections.abc import Sequence

from rover_agent.events import Event, EventKind, Watch, Zone
from rover_agent.memory.arguments import Moment
from rover_agent.memory.session import Session
from rover_agent.memory.video_methods import Location, Sources

_log = logging.getLogger("rover_agent.caveats")


class CameraMethods:
    _session: Session

    def zone(
        self, name: str, points: Sequence[Sequence[float]] | None, *, source: Location
    ) -> Zone:
        """Keep a named line of two (x, y) points, or an area of more, for a video or a stream.

        It replaces any zone of that name there, and None for `points` removes it.
        """
        if points is None:
            return self._session.cameras.remove_zone(name, source)
        return self._session.cameras.set_zone(name, points, source)

    def zones(self, source: Location | None = None) -> list[Zone]:
        """The zones of one video or stream, or of all."""
        return self._session.cameras.zones(source)

    def events(
        self,
        query: str | None = None,
        *,
        zone: str | Zone | Sequence[Sequence[float]] | None = None,
        source: Sources | None = None,
        since: Moment | None = None,
        until: Moment | None = None,
        kind: EventKind | None = None,
        longer_than: float | None = None,
        attributes: Sequence[str] | str | None = None,
        relation: str | None = None,
        other: str | None = None,
        pick: str | None = None,
    ) -> list[Event]:
        """Each crossing of a line, or each entering, stay and leaving of an area, in order.

        `zone` is a name or some points, and by default the whole view. `longer_than` keeps the
        visits of at least so many seconds. The other arguments are those of `timeline`.
        """
        session = self._session
        description = session.optional_description(
            query, attributes=attributes, relation=relation, other=other, pick=pick
        )
        window = session.window(None, since, until)
        found = session.cameras.events(description, zone, source, window, kind, longer_than)
        for sentence in found.caveats():
            _log.warning(sentence)
        if description is not None:
            session.warn_of_left(description, found.filters)
        return found.events

    def watch(
        self,
        query: str | None = None,
        *,
        zone: str | Zone | None = None,
        source: Location | None = None,
        longer_than: float | None = None,
        attributes: Sequence[str] | str | None = None,
        relation: str | None = None,
        other: str | None = None,
        pick: str | None = None,
    ) -> Watch:
        """Keep a standing question, which fires once for each entity in footage that is to come.

        It fires on crossing a line, on being in an area, or after `longer_than` seconds in it.
        `stream.push` returns its events, and `alerts` lists them. Asking twice makes one watch.
        """
        cameras = self._session.cameras
        listed = [attributes] if isinstance(attributes, str) else attributes or ()
        parts = {"attributes": listed, "relation": relation, "other": other, "pick": pick}
        self._session.optional_description(query, **parts)
        watch = cameras.watch(query, zone, source, longer_than, **parts)
        for sentence in cameras.caveats(watch):
            _log.warning("Watch %d: %s", watch.id, sentence)
        return watch

    def watches(self) -> list[Watch]:
        """The standing questions, the oldest first."""
        return self._session.cameras.watches()

    def unwatch(self, watch: Watch | int) -> None:
        """Remove a standing question, with the events that it has fired."""
        self._session.cameras.unwatch(watch)

    def alerts(self, watch: Watch | int | None = None, *, after: int = 0) -> list[Event]:
        """The events that one watch or all have fired, in that order, with an id above `after`."""
        return self._session.cameras.alerts(watch, after)
