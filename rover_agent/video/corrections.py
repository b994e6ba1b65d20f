"""What a person says about entities: their names, and which are one object."""

from collections.abc import Mapping

from rover_agent.errors import RoverError
from rover_agent.evidence import ENTITY_PREFIX
from rover_agent.search.backend import Backend
from rover_agent.search.finder import Finder
from rover_agent.search.names import is_weak
from rover_agent.store.records import Filters, StoredObject
from rover_agent.video.entities import Linker
from rover_agent.video.likeness import may_be_one_place
from rover_agent.video.recognition import Recogniser
from rover_agent.video.rereading import TaughtBoxes
from rover_agent.video.sameness import BY_A_PERSON, is_given, link_scores, note_split


class Corrections:
    """A thing is an evidence id, or an entity's id or name."""

    def __init__(self, backend: Backend, namespace: str) -> None:
        self._backend = backend
        self._store = backend.store
        self._namespace = namespace
        self._finder = Finder(backend, [namespace])
        self._linker = Linker(backend, namespace)

    def name(self, thing: int | str, name: str | None) -> int:
        """Name an entity, and look for it in the remembered photos. Returns its id."""
        completed = {}
        if isinstance(thing, int) and name is not None:
            completed = self._completed_around(thing)
        with self._store.writing():
            if isinstance(thing, int) and name is not None:
                self._overrule_guesses(thing, self._finder.entities_called(name), completed)
            entity = self._entity_of(thing)
            others = set(self._finder.entities_called(name or "")) - {entity}
            if others or (name or "").startswith(ENTITY_PREFIX):
                raise RoverError(f"{name} already means another entity. Merge the two, or rename.")
            if isinstance(thing, int) and name is not None:
                self._vouch_for(self._object(thing))
            is_repeated = self._store.entities.names([self._namespace]).get(entity) == name
            self._store.entities.rename(entity, name)
        if name is not None:
            Recogniser(self._backend, self._namespace, is_going_on=is_repeated).look_for(entity)
        return entity

    def merge(self, first: int | str, second: int | str) -> int:
        """Make two entities one. Returns the first one's id."""
        completed: dict[int, StoredObject] = {}
        for thing in (first, second):
            if isinstance(thing, int):
                completed |= self._completed_around(thing)
        with self._store.writing():
            for thing, partner in ((second, first), (first, second)):
                if isinstance(thing, int) and (meant := self._named_entities(partner)):
                    self._overrule_guesses(thing, meant, completed)
            kept = self._entity_of(first)
            other = self._entity_of(second)
            if kept != other:
                guessed = self._guessed_links(other)
                self._store.entities.merge(kept, other, BY_A_PERSON)
                # The person has vouched for the merger, and not for each of its earlier links.
                for track, score in guessed.items():
                    self._store.tracks.rescore(track, score)
            for thing in (first, second):
                if isinstance(thing, int):
                    self._confirm(self._object(thing))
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
            return self._split_off(found)

    def _split_off(self, found: StoredObject) -> int:
        assert found.track is not None
        entity = self._store.entities.add(self._namespace)
        self._store.tracks.give_to(found.track, entity)
        note_split(self._finder, entity, found.entity)
        return entity

    def _completed_around(self, object_id: int) -> dict[int, StoredObject]:
        """The object and the tracked ones of its frame, by id, as they are compared."""
        found = self._object(object_id)
        taught = TaughtBoxes(self._finder)
        return {**taught.tracked_in(found.frame_id), found.id: taught.completed(found)}

    def _overrule_guesses(
        self, object_id: int, meant: list[int], completed: Mapping[int, StoredObject]
    ) -> None:
        """To call Max what was only thought to be Rex says that it is not Rex. He stays as he is.

        `meant` are the entities that have the new name already.
        """
        found = self._object(object_id)
        in_frame = Filters(frame_ids=(found.frame_id,), tracked_only=True)
        tracked = self._finder.objects_where(in_frame)
        scores = link_scores(self._store, tracked)
        for one in tracked:
            if one.name is None or one.entity in meant or is_given(scores[one.id]):
                continue
            if self._store.tracks.count_of(one.entity) < 2:
                continue
            if one.id == found.id:
                if is_weak(scores[one.id]):
                    self._split_off(one)
                continue
            is_on_it = may_be_one_place(completed[found.id], completed.get(one.id, one))
            if one.frame is None and is_on_it:
                self._linker.unlink(one)

    def _named_entities(self, thing: int | str) -> list[int]:
        """The thing's entity, if that has a name."""
        named = self._store.entities.names([self._namespace])
        if isinstance(thing, int):
            own = self._object(thing).entity
            return [entity for entity in named if entity == own]
        return [entity for entity in self._finder.entities_called(thing) if entity in named]

    def _vouch_for(self, found: StoredObject) -> None:
        """A first name is sure where it was given, so a weak link now casts doubt on the rest."""
        score = link_scores(self._store, [found])[found.id]
        if found.name is None and found.entity is not None and is_weak(score):
            views = self._views(found.entity)
            scores = link_scores(self._store, views)
            for view in views:
                self._store.tracks.rescore(view.track, min(score, scores[view.id]))
        self._confirm(found)

    def _confirm(self, found: StoredObject) -> None:
        """A sure link in a video keeps its score. In a photo, it becomes a view to be known by."""
        score = link_scores(self._store, [found])[found.id]
        if is_weak(score) or (found.frame is None and not is_given(score)):
            self._store.tracks.rescore(found.track, BY_A_PERSON)

    def _guessed_links(self, entity: int) -> dict[int | None, float]:
        """The scores of its weak links, by track."""
        views = self._views(entity)
        scores = link_scores(self._store, views)
        return {view.track: scores[view.id] for view in views if is_weak(scores[view.id])}

    def _views(self, entity: int) -> list[StoredObject]:
        return self._finder.objects_where(Filters(entities=(entity,)))

    def _object(self, object_id: int) -> StoredObject:
        held = self._store.objects.get([self._namespace], self._backend.space(), [object_id])
        if not held:
            raise RoverError(
                f"There is no evidence #{object_id} of your own that is an object. Search again."
            )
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
