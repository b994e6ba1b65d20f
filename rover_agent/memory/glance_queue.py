"""The order in which a question looks at glanced photos."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from rover_agent.geometry import Floats, unit
from rover_agent.search.finder import Finder, among_glanced
from rover_agent.search.matches import Match
from rover_agent.search.queries import Query
from rover_agent.store.records import Filters


@dataclass(frozen=True)
class GlanceOrder:
    """What makes a glanced photo worth a look. Tuned with benchmarks/speed.py."""

    # The score of a thing in a photo where the glance saw no sign of it.
    unseen_score: float = 0.001
    # The power of the whole scene's score, beside that of the best glimpse.
    scene_power: float = 0.5
    # The weight of a photo's likeness to those in which a look has found the thing.
    likeness_weight: float = 5.0


GLANCE_ORDER = GlanceOrder()


class GlanceQueue:
    """The names of the glanced photos that may show all the things, the likeliest first."""

    def __init__(self, finder: Finder, things: Sequence[str | Query], filters: Filters) -> None:
        self._finder = finder
        self._subject = things[0]
        glimpses = [finder.candidates(thing, among_glanced(filters)) for thing in things]
        frame_ids = {match.found.frame_id for match in chain(*glimpses)}
        scenes = finder.objects(finder.backend.store.objects.scene_ids(frame_ids).values())
        self._names = [scene.source for scene in scenes.values()]
        self._looks = _centred([scene.percept.vector for scene in scenes.values()])

        # A thing too small to be glimpsed is still likelier in a scene that suits it.
        suited = [finder.candidates(thing, Filters(object_ids=tuple(scenes))) for thing in things]
        self._promise = self._joint(glimpses) + GLANCE_ORDER.scene_power * self._joint(suited)
        self._found = np.zeros(len(self._names), np.float32)

    def __iter__(self) -> Iterator[str]:
        waiting = list(range(len(self._names)))
        while waiting:
            # Photos of one place or occasion tend to show the same things.
            likeness = self._looks @ (self._found @ self._looks) / (1 + self._found.sum())
            promise = self._promise + GLANCE_ORDER.likeness_weight * likeness
            yield self._names[waiting.pop(promise[waiting].argmax())]

    def learn_from(self, looked: Sequence[str]) -> None:
        """Move up the photos that resemble those of `looked` which best show the first thing."""
        matches = self._finder.candidates(self._subject, Filters(sources=tuple(looked)))
        self._found += self._best_scores(matches)

    def _best_scores(self, matches: Sequence[Match]) -> Floats:
        """For each photo, that of its best match, or 0."""
        best = {match.found.source: match.score for match in reversed(matches)}
        return np.array([best.get(name, 0) for name in self._names], np.float32)

    def _joint(self, matches_by_thing: Sequence[Sequence[Match]]) -> Floats:
        """For each photo, the logarithm of the product of its scores for several things."""
        scores = np.stack([self._best_scores(matches) for matches in matches_by_thing])
        return np.asarray(np.log(scores + GLANCE_ORDER.unseen_score).sum(axis=0))


def _centred(vectors: Sequence[Floats]) -> Floats:
    """Unit vectors for what sets each apart from the others."""
    if not vectors:
        return np.zeros((0, 0), np.float32)
    stacked = np.stack(vectors)
    return unit(stacked - stacked.mean(axis=0))
