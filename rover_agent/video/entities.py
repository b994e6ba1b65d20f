"""Entities: linking tracks, and objects in photos, to earlier ones."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from rover_agent.evidence import scaled_box
from rover_agent.media.decode import decode
from rover_agent.search.backend import Backend
from rover_agent.search.finder import Finder
from rover_agent.search.merging import Hit, merge_duplicates
from rover_agent.search.queries import ExampleQuery
from rover_agent.store.records import Filters, StoredObject
from rover_agent.store.video_records import TrackRecord
from rover_agent.video import pixel_cues
from rover_agent.video.linking import Profile, links
from rover_agent.video.profiles import profiles_of


@dataclass(frozen=True)
class LinkCandidates:
    """What is compared at all. Tuned with benchmarks/frames.py."""

    # A new track is compared with the latest tracks, and with those of the most similar views.
    latest_tracks: int = 60
    similar_views: int = 40
    # An object in a photo is compared with the latest views, if it is this clear and this alike.
    latest_views: int = 2_000
    photo_quality: float = 0.15
    photo_cosine: float = 0.88
    # After naming, this many of the entity's views are searched with, for this many objects each.
    own_views: int = 40
    look_alikes: int = 400


CANDIDATES = LinkCandidates()


class Linker:
    """Gives tracks, and objects in photos, to known entities. It joins the caller's transaction.

    It links nothing to the entities that are `left_alone`.
    """

    def __init__(self, backend: Backend, namespace: str, left_alone: Collection[int] = ()) -> None:
        self._left_alone = left_alone
        self._backend = backend
        self._store = backend.store
        self._namespace = namespace

    def settle(self, source_id: int, seconds: float) -> None:
        """Link a source's new tracks, once they have ended or lasted `seconds`."""
        with self._store.writing():
            unsettled = self._store.tracks.unsettled_in(source_id)
            # While a lost track may yet return, no later one can be taken for its return.
            going_on = self._store.tracks.open_in(source_id) if seconds else []
            horizon = min((track.state.end for track in going_on), default=math.inf)
            while due := _next_to_settle(unsettled, seconds, horizon):
                self._settle(due, unsettled)
                unsettled = [track for track in unsettled if track.id not in due]

    def _settle(self, due: set[int], unsettled: Sequence[TrackRecord]) -> None:
        # Those that are not due take part too, as rivals.
        new = self._profiles(unsettled)
        known = self._profiles(self._store.tracks.get(self._candidates(new)))
        known = [old for old in known if old.entity not in self._left_alone]
        for track, entity, score in links(new, known, self._seen_together(new)):
            if track.track in due:
                self._store.entities.merge(entity, track.entity, score)
        self._store.tracks.settle(due)

    def _profiles(self, tracks: Sequence[TrackRecord]) -> list[Profile]:
        return profiles_of(self._store, self._backend.space(), tracks)

    def _seen_together(self, tracks: Sequence[Profile]) -> set[tuple[int, int]]:
        """Pairs of a track and an entity that were in view at once, and so are two things."""
        in_view = self._store.tracks.entities_in_view
        return {
            (track.track, entity)
            for track in tracks
            for entity in in_view(track.source, track.start, track.end)
        }

    def _candidates(self, tracks: Sequence[Profile]) -> set[int]:
        """The latest settled tracks, and those that look most alike."""
        labels = [track.label for track in tracks]
        track_of = self._store.tracks.settled_views(self._namespace, labels)
        oldest_first = list(dict.fromkeys(track_of.values()))
        found = set(oldest_first[-CANDIDATES.latest_tracks :])
        if len(oldest_first) > len(found):
            index = self._backend.index(self._namespace, self._backend.space())
            views = np.array(list(track_of))
            for track in tracks:
                probe = ExampleQuery(track.views[0]).probe
                similar = index.search(probe, CANDIDATES.similar_views, views)
                found.update(track_of[view] for view in similar)
        return found

    def recognise(self, ids: Iterable[int]) -> None:
        """Link these objects in photos to known entities. Those without a match get none."""
        space = self._backend.space()
        with self._store.writing():
            latest = self._store.tracks.latest_views(self._namespace, CANDIDATES.latest_views)
            views = self._store.objects.get([self._namespace], space, latest) if latest else []
            if not views:
                return
            vectors = np.array([view.percept.vector for view in views])
            hits = [
                Hit(found, float((vectors @ found.percept.vector).max()))
                for found in self._store.objects.get([self._namespace], space, ids)
                if found.frame is None
                and not found.is_glanced
                and found.percept.quality > CANDIDATES.photo_quality
            ]
            for hit in merge_duplicates(hits):
                if hit.score >= CANDIDATES.photo_cosine and hit.found.track is None:
                    nearest = views[int((vectors @ hit.found.percept.vector).argmax())]
                    if nearest.entity not in self._left_alone:
                        self._try_to_link(hit.found, nearest)

    def _try_to_link(self, found: StoredObject, view: StoredObject) -> None:
        assert view.track is not None
        (track,) = self._store.tracks.get([view.track])
        entity, source_id = self.entity_for(found, track.state.label)
        self.settle(source_id, 0)
        # If the link was made, the track has gone to the known entity, and stays.
        self._store.entities.remove(entity)

    def look_alikes(self, entity: int) -> set[int]:
        """The ids of the objects that are most like an entity's views."""
        own = self._store.objects.ids(self._namespace, Filters(entities=(entity,)))
        index = self._backend.index(self._namespace, self._backend.space())
        finder = Finder(self._backend, [self._namespace])
        found: set[int] = set()
        for view in finder.objects(own[: CANDIDATES.own_views]).values():
            probe = ExampleQuery(view.percept.vector).probe
            found.update(index.search(probe, CANDIDATES.look_alikes, None))
        return found

    def link(self, found: StoredObject, entity: int, score: float) -> None:
        """Give an entity an object in a photo, which has no track yet."""
        own, _ = self.entity_for(found, found.percept.label)
        self._store.entities.merge(entity, own, score)
        self._store.entities.remove(own)

    def unlink(self, found: StoredObject) -> None:
        """Make an object in a photo a plain object again."""
        assert found.track is not None
        own = self._store.entities.add(self._namespace)
        self._store.tracks.give_to(found.track, own)
        self._store.entities.remove(own)

    def entity_for(self, found: StoredObject, label: str) -> tuple[int, int]:
        """Give an object a track of one view, and a new entity. Returns it and the source's id."""
        pixels = self._store.objects.pixels(found.frame_id)
        assert pixels is not None
        preview = decode(pixels.preview, found.source)
        box = scaled_box(found.percept.box, pixels.size, preview.size)
        colours = pixel_cues.colours(preview, box)
        backdrop = pixel_cues.backdrop(preview)
        entity = self._store.entities.add(self._namespace)
        return entity, self._store.tracks.add_still(found.id, entity, label, colours, backdrop)


def _next_to_settle(tracks: Sequence[TrackRecord], seconds: float, horizon: float) -> set[int]:
    """The ids of the ripe tracks, less any that may be the return of another of them."""
    ripe = [track for track in tracks if _is_ripe(track, seconds) and track.start <= horizon]
    first_end = min((track.state.end for track in ripe), default=0.0)
    return {track.id for track in ripe if track.start <= first_end}


def _is_ripe(track: TrackRecord, seconds: float) -> bool:
    return not track.state.is_open or track.state.end - track.start >= seconds
