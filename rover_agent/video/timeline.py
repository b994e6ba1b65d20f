"""When things were seen: appearances, tracks, and what changed between two moments."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple

from rover_agent.errors import RoverError
from rover_agent.evidence import ENTITY_PREFIX, Appearance, Box, Changes, Evidence, Track
from rover_agent.language.phrasing import singular
from rover_agent.language.structure import Description
from rover_agent.search.finder import Finder
from rover_agent.search.matches import Findings
from rover_agent.search.names import is_weak
from rover_agent.search.ranking import SearchOptions
from rover_agent.search.sightings import sightings_within
from rover_agent.store.records import TIME_TOLERANCE, Filters, StoredObject, Time
from rover_agent.video.presence import presence_in
from rover_agent.video.profiles import path_ends

# An entity keeps these from one appearance to the next, as it does not its state or its clothes.
_LASTING_KINDS = ("colour", "material", "pattern")


class JudgedTimeline(NamedTuple):
    """The appearances that fit a description. Each one's evidence says whether it is sure."""

    appearances: list[Appearance]
    # Those of the search behind it, for its misses and unchecked words.
    findings: Findings


class Timeline:
    def __init__(self, finder: Finder) -> None:
        self._finder = finder
        self._store = finder.backend.store

    def appearances(self, description: Description | None, filters: Filters) -> list[Appearance]:
        """Everything tracked, or whatever fits `description`, also in photos, in order of time."""
        if description is None:
            return _in_order(self._by_track(self._views(filters)).values())
        return self.judged(description, filters).appearances

    def judged(self, description: Description, filters: Filters) -> JudgedTimeline:
        """Whatever fits `description`, also in photos, in order of time."""
        is_lasting = _is_lasting(description)
        # A pick must see each object once. Other passing claims are checked on every track.
        options = SearchOptions(filters=filters, all_hits=not (is_lasting or description.pick))
        findings = self._finder.search(description, options)
        if is_lasting:
            found = self._of_entities(description, findings, filters)
        else:
            found = self._of_tracks(findings.hits)
        return JudgedTimeline(_in_order(found), findings)

    def _of_entities(
        self, description: Description, findings: Findings, filters: Filters
    ) -> list[Appearance]:
        """Every appearance of the hits' entities, and the hits that have no entity."""
        hits = findings.hits
        untracked = [hit for hit in hits if hit.entity is None]
        tracked = self._finder.objects(hit.id for hit in hits if hit.entity is not None)
        entities = tuple(found.entity for found in tracked.values() if found.entity)
        views = self._views(replace(filters, entities=entities))
        if classes := self._detector_classes(description):
            # A track's class rests on all its frames, so it finds tracks whose views are faint.
            views += self._views(replace(filters, labels=classes))
            filmed = {view.source for view in views if view.frame is not None}
            untracked = [hit for hit in untracked if hit.source not in filmed]
        if feedback := self._finder.feedback(description):
            views = [view for view in views if not feedback.refuses(view)]
        sure_entities = {hit.entity for hit in hits if hit.sure}
        sure_ids = {hit.id for hit in hits if hit.sure}
        found = [_appearance(hit) for hit in untracked]
        is_by_name = bool(self._finder.entities_meant(description.thing))
        for seen in self._by_track(views).values():
            is_sure = seen.entity in sure_entities
            # A weak link passes on no name. To a photo, which may show another kind, nothing.
            if is_weak(seen.link_score) and (is_by_name or seen.start is None):
                is_sure = seen.evidence.id in sure_ids
            verdict = {"sure": is_sure, "unchecked": findings.unchecked}
            evidence = seen.evidence.model_copy(update=verdict)
            found.append(seen.model_copy(update={"evidence": evidence}))
        return found

    def _detector_classes(self, description: Description) -> tuple[str, ...]:
        """The detector's classes, if the description is no more than its name for them."""
        thing = description.thing
        if not thing or not description.is_plain or self._finder.entities_meant(thing):
            return ()
        query = self._finder.words(singular(thing))
        return tuple(query.detector_classes) if query.is_detector_name else ()

    def _of_tracks(self, hits: Sequence[Evidence]) -> list[Appearance]:
        """Only the hits' own tracks, each shown at a moment when the description holds."""
        objects = self._finder.objects(hit.id for hit in hits)
        found = []
        best: dict[int, Evidence] = {}
        for hit in sorted(hits, key=lambda hit: (hit.sure, hit.score)):
            track_id = objects[hit.id].track if hit.id in objects else None
            if track_id is None:
                found.append(_appearance(hit))
            else:
                best[track_id] = hit
        return [*found, *self._spanned(best).values()]

    def _views(self, filters: Filters) -> list[StoredObject]:
        return self._finder.objects_where(replace(filters, tracked_only=True))

    def _by_track(self, views: Sequence[StoredObject]) -> dict[int, Appearance]:
        """Each with its best view."""
        clearest_last = sorted(views, key=lambda view: view.percept.quality)
        best = {view.track: view for view in clearest_last if view.track is not None}
        return self._spanned({track_id: view.evidence(1.0) for track_id, view in best.items()})

    def _spanned(self, shown: dict[int, Evidence]) -> dict[int, Appearance]:
        """The appearance of each track, given the evidence that is to show it."""
        found = {}
        for track in self._store.tracks.spans(shown):
            hit = shown[track.id]
            span = None if hit.time is None else (track.start, track.end)
            found[track.id] = _appearance(hit, span, track.link_score)
        return found

    def tracks(self, sources: tuple[str, ...], window: Filters | None = None) -> list[Track]:
        """Each track of these recordings with its path in a window of time, in order of arrival."""
        filters = replace(window or Filters(), sources=sources)
        whole = []
        with self._store.reading():
            views = {view.id: view for view in self._views(filters)}
            for seen in self._by_track(list(views.values())).values():
                path = sightings_within(self._store, views[seen.evidence.id], filters)
                whole.append(Track(**dict(seen), sightings=list(path)))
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
        between = {seen.entity: seen for seen in self.appearances(None, filters)}
        first = self._present(before, filters, between)
        second = self._present(after, filters, between)
        at_either = first | second
        return Changes(
            appeared=[seen for entity, seen in second.items() if entity not in first],
            disappeared=[seen for entity, seen in first.items() if entity not in second],
            passed=[seen for entity, seen in between.items() if entity not in at_either],
        )

    def _present(
        self, moment: Time, filters: Filters, candidates: dict[str | None, Appearance]
    ) -> dict[str | None, Appearance]:
        """What the latest frame up to that moment shows, in each recording, by entity.

        Any of the `candidates` may be there without a track, hidden or overlooked.
        """
        frames = self._frames_at(moment, filters)
        if not frames:
            raise RoverError(
                "No remembered footage covers that moment. The timeline shows what does."
            )
        present: dict[str | None, Appearance] = {}
        for source, time in frames.items():
            window = replace(filters, sources=(source,), since=time, until=time)
            present |= {seen.entity: seen for seen in self.appearances(None, window)}
            others = [entity for entity in candidates if entity and entity not in present]
            for entity in self._there_untracked(source, others, time.seconds):
                present[entity] = candidates[entity]
        return present

    def _there_untracked(self, source: str, entities: Sequence[str], time: float) -> list[str]:
        numbers = {int(entity.removeprefix(ENTITY_PREFIX)): entity for entity in entities}
        with self._store.reading():
            if not numbers or (presence := presence_in(self._finder, source)) is None:
                return []
            outlines = self._store.paths.outlines(presence.recording.source_id)
            ways = presence.trajectories([one for one in outlines if one.entity_id in numbers])
            return [numbers[way.entity] for way in ways if presence.holds_at(way, time)]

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


def _is_lasting(description: Description) -> bool:
    """Whether an entity that fits it once fits it whenever it is seen."""
    if description.relations or description.pick or description.text:
        return False
    return all(attribute.kind in _LASTING_KINDS for attribute in description.attributes)


def _in_order(found: Iterable[Appearance]) -> list[Appearance]:
    return sorted(found, key=lambda seen: (seen.first_seen, seen.evidence.id))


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
