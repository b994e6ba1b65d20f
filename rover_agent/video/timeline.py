"""When things were seen: appearances, tracks, and what changed between two moments."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from rover_agent.errors import RoverError
from rover_agent.evidence import Appearance, Box, Changes, Evidence, Track
from rover_agent.search.finder import Finder
from rover_agent.search.ranking import SearchOptions
from rover_agent.search.sightings import sightings
from rover_agent.store.records import TIME_TOLERANCE, Filters, StoredObject, Time
from rover_agent.video.profiles import path_ends


class Timeline:
    def __init__(self, finder: Finder) -> None:
        self._finder = finder
        self._store = finder.backend.store

    def appearances(self, text: str | None, filters: Filters) -> list[Appearance]:
        """Everything tracked, or whatever matches `text`, also in photos, in order of time."""
        untracked: list[Evidence] = []
        if text is None:
            views = self._views(filters)
        elif called := self._finder.entities_called(text):
            views = self._views(replace(filters, entities=tuple(called)))
        else:
            views, untracked = self._matching(text, filters)
        found = [*self._by_track(views).values(), *map(_appearance, untracked)]
        return sorted(found, key=lambda seen: (seen.first_seen, seen.evidence.id))

    def _matching(self, text: str, filters: Filters) -> tuple[list[StoredObject], list[Evidence]]:
        """The views of the tracks that match the words, and the hits that have no track."""
        description = self._finder.description(text)
        hits = self._finder.search(description, SearchOptions(filters=filters)).hits
        untracked = [hit for hit in hits if hit.entity is None]
        tracked = self._finder.objects(hit.id for hit in hits if hit.entity is not None)
        entities = tuple(found.entity for found in tracked.values() if found.entity)
        views = self._views(replace(filters, entities=entities))
        query = self._finder.words(description.thing or text)
        if query.is_detector_name and description.is_plain:
            # A track's class rests on all its frames, and is surer than any one view's score.
            views += self._views(replace(filters, labels=tuple(query.detector_classes)))
            filmed = {view.source for view in views if view.frame is not None}
            untracked = [hit for hit in untracked if hit.source not in filmed]
        return views, untracked

    def _views(self, filters: Filters) -> list[StoredObject]:
        return self._finder.objects_where(replace(filters, tracked_only=True))

    def _by_track(self, views: Sequence[StoredObject]) -> dict[int, Appearance]:
        """Each with its best view."""
        clearest_last = sorted(views, key=lambda view: view.percept.quality)
        best = {view.track: view for view in clearest_last if view.track is not None}
        found = {}
        for track in self._store.tracks.spans(best):
            view = best[track.id]
            span = None if view.time is None else (track.start, track.end)
            found[track.id] = _appearance(view.evidence(1.0), span, track.link_score)
        return found

    def tracks(self, sources: tuple[str, ...]) -> list[Track]:
        """Each track of these recordings with its path, in order of arrival."""
        with self._store.reading():
            found = self._by_track(self._views(Filters(sources=sources)))
            whole = [
                Track(**dict(seen), sightings=list(sightings(self._store, track, seen.evidence)))
                for track, seen in found.items()
            ]
        return sorted(whole, key=lambda track: (track.first_seen, track.evidence.id))

    def route(self, view: Evidence) -> tuple[Box, Box, tuple[int, int]] | None:
        """The first and last box of a view's track, and the frame's size. None in a photo."""
        with self._store.reading():
            found = self._finder.objects([view.id]).get(view.id)
            if found is None or found.track is None or found.frame is None:
                return None
            (track,) = self._store.tracks.get([found.track])
            first, last = path_ends(self._store, track)
            size = self._store.objects.frame_size(found.frame_id)
        return None if size is None else (first.box, last.box, size)

    def changes(self, filters: Filters) -> Changes:
        """What differs between the two ends of the filters' window of time."""
        before = filters.since
        after = filters.until
        if (
            before is None
            or after is None
            or before.is_absolute != after.is_absolute
            or before.seconds > after.seconds
        ):
            raise RoverError("Give two times, or two numbers of seconds, the earlier one first.")
        first = self._present(before, filters)
        second = self._present(after, filters)
        between = {seen.entity: seen for seen in self.appearances(None, filters)}
        at_either = first | second
        return Changes(
            appeared=[seen for entity, seen in second.items() if entity not in first],
            disappeared=[seen for entity, seen in first.items() if entity not in second],
            passed=[seen for entity, seen in between.items() if entity not in at_either],
        )

    def _present(self, moment: Time, filters: Filters) -> dict[str | None, Appearance]:
        """What the latest frame up to that moment shows, in each recording, by entity."""
        frames = self._frames_at(moment, filters)
        if not frames:
            raise RoverError(
                "No remembered footage covers that moment. The timeline shows what does."
            )
        present: dict[str | None, Appearance] = {}
        for source, time in frames.items():
            window = replace(filters, sources=(source,), since=time, until=time)
            present |= {seen.entity: seen for seen in self.appearances(None, window)}
        return present

    def _frames_at(self, moment: Time, filters: Filters) -> dict[str, Time]:
        """For each recording that covers the moment, the time of its latest frame by then."""
        frames = {}
        for covered in self._store.recordings.coverage(self._finder.namespaces, moment):
            if filters.sources is not None and covered.source not in filters.sources:
                continue
            leeway = 1 + 1 / covered.fps
            if -TIME_TOLERANCE <= covered.offset <= covered.length + leeway:
                # Old footage that was summarised has no samples left.
                seconds = covered.offset
                if covered.sampled is not None and covered.offset - covered.sampled < leeway:
                    seconds = covered.sampled
                frames[covered.source] = Time(seconds, is_absolute=False)
        return frames


def _appearance(
    hit: Evidence, span: tuple[float, float] | None = None, link_score: float | None = None
) -> Appearance:
    start, end = span or (hit.time, hit.time)
    assert hit.seen_at is not None
    began = hit.seen_at - timedelta(seconds=hit.time or 0)
    return Appearance(
        entity=hit.entity,
        name=hit.name,
        label=hit.label,
        source=hit.source,
        start=start,
        end=end,
        first_seen=began + timedelta(seconds=start or 0),
        last_seen=began + timedelta(seconds=end or 0),
        link_score=link_score,
        evidence=hit,
    )
