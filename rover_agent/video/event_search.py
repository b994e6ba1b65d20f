"""The events of whatever fits a description, worked out from the stored paths."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from rover_agent.events import Event
from rover_agent.evidence import Appearance, Evidence
from rover_agent.language.phrasing import phrase, unchecked_words
from rover_agent.language.structure import Description
from rover_agent.search.finder import Finder
from rover_agent.search.matches import Findings
from rover_agent.search.sightings import at_waypoint
from rover_agent.store.records import TIME_TOLERANCE, Filters, StoredObject
from rover_agent.video.happenings import Happening, Observer, Place, event_of
from rover_agent.video.presence import presence_in
from rover_agent.video.timeline import Timeline
from rover_agent.video.trajectories import Trajectory

_KINDS_IN_ORDER = ("cross", "enter", "stay", "leave")
_OVERLOOKED_SECONDS = 3600.0


@dataclass(frozen=True)
class FoundEvents:
    events: list[Event]
    # Those of the search behind them, for its misses and unchecked words, and what it covered.
    findings: Findings
    filters: Filters
    # How many things fit but have no path, and how many paths have lost their detail.
    untracked: int = 0
    summarised: int = 0

    def caveats(self) -> list[str]:
        """Sentences on what the events may lack."""
        sentences = []
        if self.untracked:
            sentences.append(
                f"Seen but not tracked, and so without events: {self.untracked:,}. "
                "Only the detector's classes and taught names are followed."
            )
        if self.summarised:
            sentences.append(
                f"Paths of which only the ends are kept: {self.summarised:,}. "
                "Their events are unsure, and some may be missing."
            )
        return sentences


@dataclass
class Subjects:
    """What fits a description in some recordings."""

    findings: Findings
    # False with no description, when the evidence claims nothing and so cannot be unsure.
    is_searched: bool
    # The evidence for each track, and the stored view behind it, by the track's id.
    shown: dict[int, Evidence] = field(default_factory=dict)
    views: dict[int, StoredObject] = field(default_factory=dict)
    untracked: list[Evidence] = field(default_factory=list)

    def includes(self, way: Trajectory) -> bool:
        return any(track.id in self.shown for track in way.tracks)

    def event(self, happening: Happening, way: Trajectory, zone: str | None) -> Event:
        fitting = [track.id for track in way.tracks if track.id in self.shown]
        own = way.track_at(happening.time).id
        view = self.shown[own if own in fitting else fitting[0]]
        hit = at_waypoint(view, way.nearest(happening.time))
        return event_of(happening, hit, zone, fits=view.sure or not self.is_searched)


def _too_faint(finder: Finder, description: Description, filters: Filters) -> list[Appearance]:
    """Tracks of the right class whose views no search finds, so that nothing else is checked."""
    thing = Description(description.thing)
    if description == thing or not description.thing:
        return []
    appearances, findings = Timeline(finder).judged(thing, filters)
    found = {hit.entity for hit in findings.hits}
    verdict = {"sure": False, "unchecked": (phrase(description), *unchecked_words(description))}
    return [
        seen.model_copy(update={"evidence": seen.evidence.model_copy(update=verdict)})
        for seen in appearances
        if seen.entity not in found
    ]


def subjects_of(finder: Finder, description: Description | None, filters: Filters) -> Subjects:
    timeline = Timeline(finder)
    if description is None:
        appearances = timeline.appearances(None, filters)
        findings = Findings([])
    else:
        appearances, findings = timeline.judged(description, filters)
        appearances = [*_too_faint(finder, description, filters), *appearances]
    subjects = Subjects(findings, is_searched=description is not None)
    stored = finder.objects(seen.evidence.id for seen in appearances)
    for hit in (seen.evidence for seen in appearances):
        view = stored.get(hit.id)
        if view is None or view.track is None:
            subjects.untracked.append(hit)
        else:
            subjects.shown[view.track] = hit
            subjects.views[view.track] = view
    return subjects


def find_events(
    finder: Finder,
    description: Description | None,
    places: Mapping[str, Place],
    filters: Filters,
    longer_than: float = 0.0,
) -> FoundEvents:
    """`places` has the place in each recording that is asked about, by the recording's name."""
    filters = replace(filters, sources=tuple(places))
    subjects = subjects_of(finder, description, _widened(filters))
    store = finder.backend.store
    events = []
    summarised = 0
    # An untracked object that is given a name gets a track, but no path.
    pathless = 0
    for source, place in places.items():
        views = [view for view in subjects.views.values() if view.source == source]
        entities = {view.entity for view in views}
        with store.reading():
            if (presence := presence_in(finder, source)) is None:
                continue
            observer = Observer(place, presence)
            outlines = store.paths.outlines(presence.recording.source_id)
            tracks = [track for track in outlines if track.entity_id in entities]
            ways = list(filter(subjects.includes, presence.trajectories(tracks)))
            pathless += len(entities - {way.entity for way in ways})
            for way in ways:
                summarised += way.is_summary
                happenings = observer.happenings(way, longer_than)
                for happening in _within(happenings, filters, views[0].captured_at):
                    events.append(subjects.event(happening, way, place.name))
    events.sort(key=lambda event: (event.seen_at, _KINDS_IN_ORDER.index(event.kind)))
    untracked = pathless + sum(_is_within(hit, filters) for hit in subjects.untracked)
    return FoundEvents(events, subjects.findings, filters, untracked, summarised)


def _widened(filters: Filters) -> Filters:
    """A thing may be there in the window, hidden or overlooked, though its tracks are not."""
    since = filters.since
    until = filters.until
    return replace(
        filters,
        since=since and since._replace(seconds=since.seconds - _OVERLOOKED_SECONDS),
        until=until and until._replace(seconds=until.seconds + _OVERLOOKED_SECONDS),
    )


def _is_within(hit: Evidence, filters: Filters) -> bool:
    assert hit.seen_at is not None
    return filters.covers(hit.time or 0, hit.seen_at.timestamp() - (hit.time or 0))


def _within(happenings: Sequence[Happening], filters: Filters, began: float) -> list[Happening]:
    """A stay counts if any of it lies in the window."""
    kept = list(happenings)
    if (since := filters.since) is not None:
        kept = [one for one in kept if since.seconds_to(one.until, began) >= -TIME_TOLERANCE]
    if (until := filters.until) is not None:
        kept = [one for one in kept if until.seconds_to(one.since, began) <= TIME_TOLERANCE]
    return kept
