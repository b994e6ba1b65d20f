"""Searching for a name that was taught. Its head has run already, so no image model does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rover_agent.geometry import Floats
from rover_agent.search.queries import TextQuery
from rover_agent.store.lessons import HeadRecord
from rover_agent.store.records import StoredObject


@dataclass(frozen=True)
class TaughtScoring:
    """Tuned with benchmarks/teaching.py."""

    # To this power, a head's scores are on the scale of a name's.
    power: float = 2.0
    # The score from which a detection counts as seen, where the head is trusted most.
    cut_off: float = 0.2
    # The tracker wants a detector's confidences. These scores of a head's stand for those.
    scores: tuple[float, ...] = (0.0, 0.35, 0.5, 1.0)
    confidences: tuple[float, ...] = (0.0, 0.5, 0.95, 1.0)


TAUGHT_SCORING = TaughtScoring()


def fused(head: HeadRecord, by_name: float, by_head: float) -> float:
    """Either is evidence, as far as it is trusted, and the silence of one takes nothing away."""
    name_part = head.name_weight * by_name
    head_part = head.head_weight * by_head**TAUGHT_SCORING.power
    return float(1 - (1 - name_part) * (1 - head_part))


def as_confidence(score: float) -> float:
    """Return a head's score as a guess of a detector's."""
    return round(float(np.interp(score, TAUGHT_SCORING.scores, TAUGHT_SCORING.confidences)), 3)


class TaughtQuery(TextQuery):
    """The name's own query, with the stored scores of a head's detections, by object id."""

    def __init__(
        self, name: str, by_name: TextQuery, head: HeadRecord, detections: Mapping[int, float]
    ) -> None:
        self._name = name
        self._by_name = by_name
        self._head = head
        # The best come first.
        self.detections = detections
        self.probe = by_name.probe
        # A video that is remembered after the lesson has the name among its tracks' guesses.
        self.detector_classes = by_name.detector_classes | {name}
        self.is_detector_name = by_name.is_detector_name and not self.head_leads

    @property
    def head_leads(self) -> bool:
        return self._head.name_weight < 1

    def _guess(self, found: StoredObject) -> float:
        """The head's score for a track's view."""
        guesses = found.percept.guesses or {}
        if self._name not in guesses or self._name in found.classes:
            return 0.0
        scale = (TAUGHT_SCORING.confidences, TAUGHT_SCORING.scores)
        return float(np.interp(guesses[self._name], *scale))

    def is_detected(self, found: StoredObject) -> bool:
        """Whether the head has its part in the object's score."""
        return found.id in self.detections or self._guess(found) > 0

    def belief(self, found: StoredObject) -> float | None:
        return self._by_name.belief(found)

    def scores(self, objects: Sequence[StoredObject]) -> Floats:
        scores = [
            self.detections.get(found.id, fused(self._head, by_name, self._guess(found)))
            for found, by_name in zip(objects, self._by_name.scores(objects).tolist(), strict=True)
        ]
        return np.array(scores, np.float32)

    def is_seen(self, found: StoredObject, score: float, searched: int) -> bool:
        """Where the head leads, each hit stands by itself, since a photo may hold dozens."""
        needed = 0.0 if self.is_detected(found) else self._by_name.cut_off(searched)
        return score >= max(needed, TAUGHT_SCORING.cut_off)

    def cut_off(self, searched: int) -> float:
        return TAUGHT_SCORING.cut_off if self.head_leads else self._by_name.cut_off(searched)

    def sure_from(self, searched: int) -> float:
        return self._head.sure_from if self.head_leads else self._by_name.sure_from(searched)
