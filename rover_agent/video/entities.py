"""Entities: linking tracks to earlier ones, and the user's corrections."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from rover_agent.errors import RoverError
from rover_agent.evidence import ENTITY_PREFIX, scaled_box
from rover_agent.media.decode import decode
from rover_agent.search.backend import Backend
from rover_agent.search.finder import Finder
from rover_agent.search.merging import Hit, merge_duplicates
from rover_agent.search.queries import ExampleQuery
from rover_agent.store.records import Filters, StoredObject, TrackRecord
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
    """Gives tracks, and objects in photos, to known entities. It joins the caller's transaction."""

    def __init__(self, backend: Backend, namespace: str) -> None:
        self._backend = backend
        self._store = backend.store
        self._namespace = namespace

    def settle(self, source_id: int, seconds: float) -> None:
        """Link a source's new tracks, once they have ended or lasted `seconds`."""
        with self._store.writing():
            unsettled = self._store.tracks.unsettled_in(source_id)
            ripe = {track.id for track in unsettled if _is_ripe(track, seconds)}
            if not ripe:
                return
            # The unripe take part too, as rivals.
            new = self._profiles(unsettled)
            known = self._profiles(self._store.tracks.get(self._candidates(new)))
            for track, entity, score in links(new, known, self._seen_together(new)):
                if track.track in ripe:
                    self._store.entities.merge(entity, track.entity, score)
            self._store.tracks.settle(ripe)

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
                if found.frame is None and found.percept.quality > CANDIDATES.photo_quality
            ]
            for hit in merge_duplicates(hits):
                if hit.score >= CANDIDATES.photo_cosine and hit.found.track is None:
                    nearest = views[int((vectors @ hit.found.percept.vector).argmax())]
                    self._try_to_link(hit.found, nearest)

    def _try_to_link(self, found: StoredObject, view: StoredObject) -> None:
        assert view.track is not None
        (track,) = self._store.tracks.get([view.track])
        entity, source_id = self.entity_for(found, track.state.label)
        self.settle(source_id, 0)
        # If the link was made, the track has gone to the known entity, and stays.
        self._store.entities.remove(entity)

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


def _is_ripe(track: TrackRecord, seconds: float) -> bool:
    return not track.state.is_open or track.state.end - track.start >= seconds


class Corrections:
    """What a person says about entities. A thing is an evidence id, or an entity's id or name."""

    def __init__(self, backend: Backend, namespace: str) -> None:
        self._backend = backend
        self._store = backend.store
        self._namespace = namespace
        self._finder = Finder(backend, [namespace])
        self._linker = Linker(backend, namespace)

    def name(self, thing: int | str, name: str | None) -> int:
        """Name an entity, and look for it in the remembered photos. Returns its id."""
        with self._store.writing():
            entity = self._entity_of(thing)
            others = set(self._finder.entities_called(name or "")) - {entity}
            if others or (name or "").startswith(ENTITY_PREFIX):
                raise RoverError(f"{name} already means another entity. Merge the two, or rename.")
            self._store.entities.rename(entity, name)
            if name is not None:
                self._linker.recognise(self._look_alikes(entity))
        return entity

    def merge(self, first: int | str, second: int | str) -> int:
        """Make two entities one. Returns the first one's id."""
        with self._store.writing():
            kept = self._entity_of(first)
            other = self._entity_of(second)
            if kept != other:
                self._store.entities.merge(kept, other, 1.0)
        return kept

    def split(self, object_id: int | str) -> int:
        """Make the track of this evidence an entity of its own. Returns the new id."""
        if not isinstance(object_id, int):
            raise RoverError("To split, give the evidence that does not belong, not the entity.")
        with self._store.writing():
            found = self._object(object_id)
            if found.track is None or self._store.tracks.count_of(found.entity) < 2:
                raise RoverError(
                    f"Evidence #{object_id} is linked to nothing else, so it cannot be split off."
                )
            entity = self._store.entities.add(self._namespace)
            self._store.tracks.give_to(found.track, entity)
        return entity

    def _object(self, object_id: int) -> StoredObject:
        held = self._store.objects.get([self._namespace], self._backend.space(), [object_id])
        if not held:
            raise RoverError(f"There is no evidence #{object_id} of your own. Search again.")
        return held[0]

    def _entity_of(self, thing: int | str) -> int:
        """Evidence that has no entity gets one."""
        if isinstance(thing, int):
            found = self._object(thing)
            entity = found.entity or self._linker.entity_for(found, found.percept.label)[0]
        elif called := self._finder.entities_called(thing):
            entity = called[0]
        else:
            raise RoverError(f"No entity of your own is called {thing}. Give its id or evidence.")
        # What a person has decided is not linked away later.
        self._store.entities.settle(entity)
        return entity

    def _look_alikes(self, entity: int) -> set[int]:
        own = self._store.objects.ids(self._namespace, Filters(entities=(entity,)))
        index = self._backend.index(self._namespace, self._backend.space())
        found: set[int] = set()
        for view in self._finder.objects(own[: CANDIDATES.own_views]).values():
            probe = ExampleQuery(view.percept.vector).probe
            found.update(index.search(probe, CANDIDATES.look_alikes, None))
        return found
