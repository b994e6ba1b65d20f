"""What one trajectory does at a zone, and that as an event with evidence."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

from rover_agent.events import Corner, Direction, Event, EventKind
from rover_agent.evidence import Evidence
from rover_agent.store.paths import Waypoint
from rover_agent.video.borders import Area, Footfall, Line, Span, check_shape
from rover_agent.video.coasting import hidden_crossings
from rover_agent.video.presence import Presence
from rover_agent.video.trajectories import Trajectory, is_at_edge


class Place(NamedTuple):
    """A zone, some points without a name, or with neither the whole view."""

    name: str | None = None
    points: Sequence[Corner] | None = None

    @property
    def is_line(self) -> bool:
        return self.points is not None and len(self.points) == 2


@dataclass(frozen=True)
class Happening:
    """An event, before it is known whether its object is what was asked for."""

    kind: EventKind
    time: float
    # The times that it covers, which differ only for a stay.
    since: float
    until: float
    is_clear: bool
    direction: Direction | None = None
    dwell: float | None = None


class Observer:
    """Follows trajectories at one place of one recording."""

    def __init__(self, place: Place, presence: Presence) -> None:
        self._presence = presence
        self._size = presence.recording.size
        if place.points is not None:
            check_shape(place.points, self._size)
        self._shape: Line | Area = (
            Line(place.points or ()) if place.is_line else Area(place.points, self._size)
        )

    def touches(self, way: Trajectory) -> bool:
        """Whether it crosses the line, or is in the area. This reads no pixels."""
        if isinstance(self._shape, Line):
            return bool(self._crossings(way, self._shape))
        return bool(self._shape.spans(self._footfall(way), goes_on=way.goes_on))

    def happenings(self, way: Trajectory, longer_than: float = 0.0) -> list[Happening]:
        """In order. Of an area, only the visits that last at least `longer_than` seconds."""
        if isinstance(self._shape, Line):
            return self._crossings(way, self._shape)
        spans = self._shape.spans(self._footfall(way), goes_on=way.goes_on)
        return [one for span in spans for one in self._visit(way, span, longer_than)]

    def _crossings(self, way: Trajectory, line: Line) -> list[Happening]:
        seen = line.crossings(self._footfall(way), goes_on=way.goes_on)
        clarity = {passage: way.is_clear_at(passage.time) for passage in seen}
        presence = self._presence
        for passage in hidden_crossings(presence.paths, presence.recording, way, line):
            # A path that ends on the line may have been given this crossing already.
            nearest = min(seen, key=lambda one: abs(one.time - passage.time), default=None)
            if nearest is None or nearest.direction != passage.direction:
                clarity[passage] = False
        return [
            Happening("cross", time, time, time, is_clear, direction)
            for (time, direction), is_clear in sorted(clarity.items())
        ]

    def _footfall(self, way: Trajectory) -> Footfall:
        return Footfall(way.times, way.boxes, self._size)

    def _visit(self, way: Trajectory, span: Span, longer_than: float) -> list[Happening]:
        """Coming into view within the area enters it. That is clear only at the frame's edge."""
        if span.entered is None:
            start, _, has_entered = self._presence.arrival(way)
            is_entry_clear = self._moves_at_edge(way, way.first)
        else:
            start = span.entered
            has_entered = True
            is_entry_clear = way.is_clear_at(start)
        if span.left is None:
            end, _, has_left = self._presence.departure(way)
            is_exit_clear = self._moves_at_edge(way, way.last)
        else:
            end = span.left
            has_left = True
            is_exit_clear = way.is_clear_at(end)
        dwell = round(end - start, 3)
        if dwell < longer_than:
            return []
        is_clear = way.is_clear_between(start, end)
        visit = [Happening("stay", start + longer_than, start, end, is_clear, dwell=dwell)]
        if has_entered:
            visit.insert(0, Happening("enter", start, start, start, is_entry_clear))
        if has_left:
            visit.append(Happening("leave", end, end, end, is_exit_clear, dwell=dwell))
        return visit

    def _moves_at_edge(self, way: Trajectory, end: Waypoint) -> bool:
        return is_at_edge(end.box, self._size) and not way.is_still_at(end)


def event_of(happening: Happening, hit: Evidence, zone: str | None, *, fits: bool) -> Event:
    """`hit` shows the object at about that time, and `fits` says that it is surely meant."""
    assert hit.seen_at is not None
    return Event(
        kind=happening.kind,
        time=round(happening.time, 3),
        seen_at=hit.seen_at + timedelta(seconds=happening.time - (hit.time or 0)),
        source=hit.source,
        zone=zone,
        entity=hit.entity,
        sure=fits and happening.is_clear,
        evidence=hit,
        direction=happening.direction,
        dwell=happening.dwell,
    )
