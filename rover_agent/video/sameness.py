"""Whether two stored objects are one: by what is known of them, and else by their looks."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import cast

from pydantic import JsonValue
from scipy.special import expit

from rover_agent.errors import RoverError
from rover_agent.evidence import Evidence, Sameness
from rover_agent.search.finder import Finder
from rover_agent.search.names import SURE_LINK, is_weak
from rover_agent.store.records import Filters, StoredObject
from rover_agent.store.store import Store
from rover_agent.video.likeness import Likeness, is_one_box, may_be_one_place
from rover_agent.video.rereading import namespace_of

# The link score of what a person has said. A link by looks stays under it.
BY_A_PERSON = 1.0
# The signal of a view that a person split off: the ids of the entities that it is not.
SPLIT_FROM = "rover_agent.split_from"

_VIEWS_OF_AN_ENTITY = 4
_BEST_BY_LOOKS = 0.999
_UNDER_SURE = 0.05
_YES = Sameness(verdict="yes", score=1.0)
_NO = Sameness(verdict="no", score=0.0)
_UNSURE = Sameness(verdict="unsure", score=0.5)


@dataclass(frozen=True)
class SureDifference:
    """The log-odds under which two things differ. Tuned with benchmarks/instances.py."""

    # The less is seen of a thing, the more unlike itself it can look.
    seen_whole: float = -4.0
    cut_off: float = -8.0
    glimpsed: float = -16.0
    # A box is a glimpse under this quality, or under this many pixels on its shorter side.
    quality: float = 0.2
    side: float = 150.0


DIFFERENCE = SureDifference()


def link_score(chance: float, *, is_telling: bool) -> float:
    """The score of a match by looks. One that is not telling stays unsure, however good."""
    highest = _BEST_BY_LOOKS if is_telling else SURE_LINK.score - _UNDER_SURE
    return round(min(float(chance), highest), 3)


def link_scores(store: Store, objects: Sequence[StoredObject]) -> dict[int, float]:
    """How sure it is that each of the tracked objects is its entity, by the object's id."""
    spans = store.tracks.spans({found.track for found in objects if found.track is not None})
    scores = {span.id: span.link_score or BY_A_PERSON for span in spans}
    return {found.id: scores[found.track] for found in objects if found.track in scores}


def is_given(score: float) -> bool:
    """Whether a link with this score was not made by looks."""
    return score == BY_A_PERSON


def weakly_linked(finder: Finder, hits: Sequence[Evidence]) -> set[int]:
    """The ids of the named hits that are only thought to be their entity."""
    named = [hit.id for hit in hits if hit.name]
    if not named:
        return set()
    scores = link_scores(finder.backend.store, list(finder.objects(named).values()))
    return {object_id for object_id, score in scores.items() if is_weak(score)}


class Facts:
    """What is known of some objects without looking at them."""

    def __init__(self, finder: Finder, objects: Sequence[StoredObject]) -> None:
        store = finder.backend.store
        with store.reading():
            tracks = {found.track for found in objects if found.track is not None}
            self._spans = {span.id: span for span in store.tracks.spans(tracks)}
            self._scores = link_scores(store, objects)
            self._split_from = _splits(finder, objects)
            self._namespaces = {found.id: namespace_of(finder, found) for found in objects}

    def verdict(self, first: StoredObject, second: StoredObject) -> Sameness | None:
        """None if only their looks can tell."""
        if first.id == second.id or (first.track is not None and first.track == second.track):
            return _YES
        # Each namespace has its own entities and tracks, even for one and the same file.
        if self._namespaces[first.id] != self._namespaces[second.id]:
            return None
        score = min(self._scores.get(first.id, 0.0), self._scores.get(second.id, 0.0))
        # What is known of an entity holds only for the views that are surely its own.
        if not is_weak(score):
            if first.entity == second.entity:
                return Sameness(verdict="yes", score=score)
            if self._are_told_apart(first, second):
                return _NO
        if first.frame_id == second.frame_id:
            if is_one_box(first, second):
                return _YES
            return _UNSURE if may_be_one_place(first, second) else _NO
        return _NO if self._are_in_view_at_once(first, second) else None

    def _are_told_apart(self, first: StoredObject, second: StoredObject) -> bool:
        if first.name and second.name:
            return True
        is_split = second.entity in self._split_from[first.entity]
        return is_split or first.entity in self._split_from[second.entity]

    def _are_in_view_at_once(self, first: StoredObject, second: StoredObject) -> bool:
        one = self._spans.get(first.track or 0)
        other = self._spans.get(second.track or 0)
        if first.source != second.source or one is None or other is None:
            return False
        return one.start <= other.end and other.start <= one.end


def _splits(finder: Finder, objects: Sequence[StoredObject]) -> dict[int | None, set[int]]:
    """For each of the objects' entities, those that a person has split it from."""
    store = finder.backend.store
    entities = tuple({found.entity for found in objects if found.entity is not None})
    views = finder.objects_where(Filters(entities=entities)) if entities else []
    noted = store.signals.get(SPLIT_FROM, [view.id for view in views])
    splits: dict[int | None, set[int]] = defaultdict(set)
    for view in views:
        for entity in cast(list[int], noted.get(view.id, [])):
            if (current := store.entities.current_id(finder.namespaces, entity)) is not None:
                splits[view.entity].add(current)
    return splits


def by_looks(
    likeness: Likeness, first: StoredObject, second: StoredObject, odds: float
) -> Sameness:
    """The verdict for the `odds` that `likeness` gave the two."""
    chance = float(expit(odds))
    is_telling = not is_weak(chance) and likeness.is_telling(first, second, odds)
    score = link_score(chance, is_telling=is_telling)
    if is_telling:
        return Sameness(verdict="yes", score=score)
    bar = min(bar_for_no(likeness, first), bar_for_no(likeness, second))
    # Two boxes that are cut off may show different ends of one thing.
    if likeness.detail(first).is_cut_off and likeness.detail(second).is_cut_off:
        bar = DIFFERENCE.glimpsed
    return Sameness(verdict="no" if odds < bar else "unsure", score=score)


def bar_for_no(likeness: Likeness, found: StoredObject) -> float:
    """The log-odds under which another object surely differs from this one."""
    detail = likeness.detail(found)
    if found.percept.quality < DIFFERENCE.quality or detail.side < DIFFERENCE.side:
        return DIFFERENCE.glimpsed
    return DIFFERENCE.cut_off if detail.is_cut_off else DIFFERENCE.seen_whole


def same(finder: Finder, first: int | str, second: int | str) -> Sameness:
    """Return whether two things are one object. The backbone runs only if no fact decides it."""
    likeness = Likeness(finder)
    first_views = map(likeness.taught.completed, _views_of(finder, first))
    second_views = map(likeness.taught.completed, _views_of(finder, second))
    pairs = list(product(first_views, second_views))
    facts = Facts(finder, [found for pair in pairs for found in pair])
    verdicts = [known for pair in pairs if (known := facts.verdict(*pair))]
    if not verdicts:
        verdicts = [by_looks(likeness, *pair, likeness.odds(*pair)) for pair in pairs]
    return max(verdicts, key=lambda one: (one.score, one.verdict != "no"))


def _views_of(finder: Finder, thing: int | str) -> list[StoredObject]:
    """The object with this id, or the surest and clearest views of the entity called so."""
    if isinstance(thing, int):
        if found := finder.objects([thing]):
            return [found[thing]]
        raise RoverError(
            f"There is no evidence #{thing} of an object in this memory. Search again."
        )
    with finder.backend.store.reading():
        # The caller's own namespace comes first, so its names go before shared ones.
        called = [
            entity
            for namespace in finder.namespaces
            for entity in Finder(finder.backend, [namespace]).entities_called(thing)
        ]
        views = finder.objects_where(Filters(entities=tuple(called[:1])))
        scores = link_scores(finder.backend.store, views)
    if not views:
        raise RoverError(f"No entity is called {thing}. Give its whole name, its id or evidence.")
    views.sort(key=lambda view: (-scores[view.id], -view.percept.quality))
    firm = [view for view in views if not is_weak(scores[view.id])]
    return (firm or views)[:_VIEWS_OF_AN_ENTITY]


def note_split(finder: Finder, entity: int, other: int | None) -> None:
    """Keep a person's word that an entity of the finder's one namespace is not the other."""
    store = finder.backend.store
    (namespace,) = finder.namespaces
    views = [view.id for view in finder.objects_where(Filters(entities=(entity,)))]
    earlier = store.signals.get(SPLIT_FROM, views)
    noted: dict[int, JsonValue] = {
        view: [*cast(list[int], earlier.get(view, [])), other] for view in views
    }
    store.signals.put(namespace, SPLIT_FROM, noted)
