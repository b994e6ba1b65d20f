"""Finding named entities in photos. The comparing is done first, and only its result in a write."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from rover_agent import geometry
from rover_agent.perception.percepts import SCENE_LABEL
from rover_agent.search.backend import Backend
from rover_agent.search.finder import Finder
from rover_agent.search.names import is_weak
from rover_agent.search.queries import EXAMPLE_SCORING, ExampleQuery
from rover_agent.store.records import Filters, StoredObject
from rover_agent.video.entities import Linker
from rover_agent.video.likeness import DOUBTS, Likeness, NoBackbone, boxes_of, may_be_one_place
from rover_agent.video.rereading import JustForgotten, TaughtBoxes
from rover_agent.video.sameness import is_given, link_score, link_scores

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RecognitionSettings:
    """What is compared, and what is linked. Tuned with benchmarks/instances.py."""

    # The log-odds from which a link is made.
    least_odds: float = 0.0
    # An entity is known by this many views that were given, and as many that were recognised.
    views: int = 4
    # What the odds lose if only a recognised view is alike. Such a link is never sure.
    second_hand_cost: float = 1.0
    # A box is compared in detail if it has this cosine to a view, and is among a photo's best.
    least_cosine: float = 0.83
    least_quality: float = 0.05
    boxes: int = 3
    # Of a photo's boxes that match, a clear one is preferred, by this weight of its log quality.
    quality_weight: float = 1.5
    # Naming examines this many photos at most, and gives up after this many in a row without it.
    photos: int = 200
    patience: int = 15
    shortlist_per_photo: int = 20
    # A new photo is examined for this many entities at most.
    entities: int = 6


RECOGNITION = RecognitionSettings()


class _Views(NamedTuple):
    """What an entity is known by."""

    entity: int
    given: list[StoredObject]
    recognised: list[StoredObject]

    @property
    def every(self) -> list[StoredObject]:
        return [*self.given, *self.recognised]


class _Candidate(NamedTuple):
    found: StoredObject
    promise: float


class _Claim(NamedTuple):
    found: StoredObject
    entity: int
    score: float


class Recogniser:
    """Links objects in one namespace's photos to its named entities.

    One that `is_going_on` after an earlier search meets that one's misses first, so it never
    gives up before its budget is spent.
    """

    def __init__(self, backend: Backend, namespace: str, *, is_going_on: bool = False) -> None:
        self._is_going_on = is_going_on
        self._backend = backend
        self._store = backend.store
        self._namespace = namespace
        self._finder = Finder(backend, [namespace])
        self._linker = Linker(backend, namespace)
        self._has_backbone = True

    def look_for(self, entity: int) -> None:
        """Examine the remembered photos that are most likely to show a newly named entity."""
        try:
            with suppress(JustForgotten):
                self._look_for(entity)
        except NoBackbone as fault:
            self._do_without(fault)
            self._linker.recognise(self._linker.look_alikes(entity))

    def examine(self, ids: Sequence[int]) -> None:
        """Look for the named entities among the objects of a new photo."""
        if self._has_backbone:
            try:
                with suppress(JustForgotten):
                    self._examine(ids)
            except NoBackbone as fault:
                self._do_without(fault)
        if not self._has_backbone:
            self._linker.recognise(ids)

    def _do_without(self, fault: NoBackbone) -> None:
        self._has_backbone = False
        _log.warning("Named things are recognised only where they look nearly the same. %s", fault)

    def _examine(self, ids: Sequence[int]) -> None:
        named = self._store.entities.names([self._namespace])
        likeness = Likeness(self._finder)
        taught = likeness.taught
        objects = [
            taught.completed(found)
            for found in self._finder.objects(ids).values()
            if taught.quality(found) >= RECOGNITION.least_quality
        ]
        offers = [(views, _candidates(objects, views)) for views in self._views(named, taught)]
        offers = [(views, candidates) for views, candidates in offers if candidates]
        offers.sort(key=lambda offer: -offer[1][0].promise)
        for views, candidates in offers[: RECOGNITION.entities]:
            if claim := _claim(likeness, views, candidates):
                self._link(claim, taught)

    def _look_for(self, entity: int) -> None:
        likeness = Likeness(self._finder)
        known = self._photos_with(entity)
        examined: set[int] = set()
        for views in self._views([entity], likeness.taught):
            self._search(likeness, views, examined)
            # What has just been recognised may show it from another side.
            for widened in self._views([entity], likeness.taught):
                if len(widened.every) > len(views.every):
                    self._search(likeness, widened, examined)
        if len(examined) >= RECOGNITION.photos and self._photos_with(entity) != known:
            _log.warning(
                "%d photos were examined, and more may show it. Name it again to go on.",
                len(examined),
            )

    def _search(self, likeness: Likeness, views: _Views, examined: set[int]) -> None:
        """Hits for its taught name go first, so that the box which that name finds is linked."""
        self._sweep(likeness, views, self._photos_of_its_kind(views, likeness.taught), examined)
        self._sweep(likeness, views, self._promising_photos(views), examined)

    def _sweep(
        self,
        likeness: Likeness,
        views: _Views,
        photos: Iterable[Sequence[StoredObject]],
        examined: set[int],
    ) -> None:
        """`examined` has the frames on which the budget has been spent, and gains more."""
        misses = 0
        for objects in photos:
            frame_id = objects[0].frame_id
            if frame_id not in examined and len(examined) == RECOGNITION.photos:
                return
            examined.add(frame_id)
            completed = [likeness.taught.completed(found) for found in objects]
            claim = _claim(likeness, views, _candidates(completed, views))
            misses = 0 if claim and self._link(claim, likeness.taught) else misses + 1
            if misses == RECOGNITION.patience and not self._is_going_on:
                return

    def _photos_of_its_kind(self, views: _Views, taught: TaughtBoxes) -> list[list[StoredObject]]:
        """The hits for the entity's taught name, by photo. The index cannot find such boxes."""
        known = self._photos_with(views.entity)
        ids = taught.of_their_kind(views.every)[: _shortlist_length(known)]
        objects = self._finder.objects(ids)
        return _by_photo((objects[hit] for hit in ids if hit in objects), known)

    def _promising_photos(self, views: _Views) -> list[list[StoredObject]]:
        """The candidates of each photo that is not yet known to show the entity, the best first."""
        known = self._photos_with(views.entity)
        index = self._backend.index(self._namespace, self._backend.space())
        count = _shortlist_length(known)
        ids: set[int] = set()
        for view in views.every:
            ids.update(index.search(ExampleQuery(view.percept.vector).probe, count, None))
        photos = _by_photo(self._finder.objects(ids).values(), known)
        promising = filter(None, (_candidates(objects, views) for objects in photos))
        best_first = sorted(promising, key=lambda candidates: -candidates[0].promise)
        return [[one.found for one in candidates] for candidates in best_first]

    def _photos_with(self, entity: int) -> set[int]:
        own = Filters(entities=(entity,), photos_only=True)
        return set(self._store.objects.frame_ids(self._namespace, own))

    def _views(self, entities: Iterable[int], taught: TaughtBoxes) -> list[_Views]:
        """Of those that have any."""
        with self._store.reading():
            objects = self._finder.objects_where(Filters(entities=tuple(entities)))
            scores = link_scores(self._store, objects)
        views: dict[int, _Views] = {}
        for view in sorted(objects, key=lambda view: -taught.quality(view)):
            if view.entity is None or is_weak(scores[view.id]):
                continue
            held = views.setdefault(view.entity, _Views(view.entity, [], []))
            is_first_hand = is_given(scores[view.id]) or view.frame is not None
            group = held.given if is_first_hand else held.recognised
            if len(group) < RECOGNITION.views:
                group.append(taught.completed(view))
        return list(views.values())

    def _link(self, claim: _Claim, taught: TaughtBoxes) -> bool:
        """Whether it was linked. Others may have written since the claim was made."""
        found = claim.found
        completed = taught.tracked_in(found.frame_id)
        with self._store.writing():
            exists = self._finder.objects([found.id]) and self._store.tracks.count_of(claim.entity)
            in_photo = Filters(frame_ids=(found.frame_id,), tracked_only=True)
            tracked = self._finder.objects_where(in_photo)
            if not exists or any(one.entity == claim.entity for one in tracked):
                return False
            holders = [
                one for one in tracked if may_be_one_place(found, completed.get(one.id, one))
            ]
            score = self._contest(claim.score, holders, link_scores(self._store, holders))
            if score is None:
                return False
            self._linker.link(found, claim.entity, score)
        return True

    def _contest(
        self, score: float, holders: Sequence[StoredObject], scores: Mapping[int, float]
    ) -> float | None:
        """The better of two names takes the object, and is unsure unless it is clearly better.

        Returns the newcomer's score, or None if it has lost.
        """
        if any(one.name is None or is_given(scores[one.id]) for one in holders):
            return None
        if not holders:
            return score
        best = max(holders, key=lambda one: scores[one.id])
        lead = float(logit(score) - logit(scores[best.id]))
        winning_score = max(score, scores[best.id])
        winning_score = link_score(winning_score, is_telling=abs(lead) >= DOUBTS.lead)
        if lead <= 0:
            self._store.tracks.rescore(best.track, winning_score)
            return None
        for holder in holders:
            self._linker.unlink(holder)
        return winning_score


def _shortlist_length(known: Collection[int]) -> int:
    return RECOGNITION.shortlist_per_photo * (RECOGNITION.photos + len(known))


def _by_photo(objects: Iterable[StoredObject], known: Collection[int]) -> list[list[StoredObject]]:
    """In the order of each photo's first object, and without `known` or glanced frames."""
    photos = defaultdict(list)
    for found in objects:
        if found.frame is None and not found.is_glanced and found.frame_id not in known:
            photos[found.frame_id].append(found)
    return list(photos.values())


def _candidates(objects: Sequence[StoredObject], views: _Views) -> list[_Candidate]:
    """The boxes of one photo that are worth a comparison in detail, the most promising first."""
    wants_scenes = any(view.percept.label == SCENE_LABEL for view in views.given)
    objects = [
        found
        for found in objects
        if found.percept.quality >= RECOGNITION.least_quality
        and (wants_scenes or found.percept.label != SCENE_LABEL)
    ]
    if not objects:
        return []
    known = np.stack([view.percept.vector for view in views.every])
    cosines = (np.stack([found.percept.vector for found in objects]) @ known.T).max(axis=1)
    alike = np.flatnonzero(cosines >= RECOGNITION.least_cosine)
    objects = [objects[row] for row in alike]
    qualities = np.array([found.percept.quality for found in objects], np.float32)
    promises = cosines[alike] + EXAMPLE_SCORING.quality_weight * np.log(qualities)
    rows = geometry.suppress(boxes_of(objects), promises, DOUBTS.one_box_iou)
    return [_Candidate(objects[row], float(promises[row])) for row in rows[: RECOGNITION.boxes]]


def _claim(likeness: Likeness, views: _Views, candidates: Sequence[_Candidate]) -> _Claim | None:
    """The box of one photo that shows the entity, if any does."""
    claims = [claim for one in candidates if (claim := _judged(likeness, views, one.found))]
    return max(claims, key=_merit, default=None)


def _merit(claim: _Claim) -> float:
    clarity = RECOGNITION.quality_weight * np.log(claim.found.percept.quality)
    return float(logit(claim.score) + clarity)


def _judged(likeness: Likeness, views: _Views, found: StoredObject) -> _Claim | None:
    first_hand = {view: likeness.odds(view, found) for view in views.given}
    second_hand = [
        likeness.odds(view, found) - RECOGNITION.second_hand_cost for view in views.recognised
    ]
    odds = max([*first_hand.values(), *second_hand])
    if odds < RECOGNITION.least_odds:
        return None
    is_telling = any(
        not is_weak(expit(own)) and likeness.is_telling(view, found, own)
        for view, own in first_hand.items()
    )
    return _Claim(found, views.entity, link_score(expit(odds), is_telling=is_telling))
