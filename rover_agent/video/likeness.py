"""The odds that two stored objects are one, from their appearance and their matched detail."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from rover_agent.errors import RoverError
from rover_agent.geometry import Floats, inside, iou, suppress
from rover_agent.perception.details import Detail, agreement, read_detail
from rover_agent.perception.percepts import SCENE_LABEL
from rover_agent.search.finder import Finder
from rover_agent.search.merging import MERGING
from rover_agent.store.records import Filters, StoredObject
from rover_agent.video.rereading import TaughtBoxes, in_preview, kept


@dataclass(frozen=True)
class LikenessOdds:
    """Terms that add up to the log-odds of being one object. Tuned with benchmarks/instances.py."""

    # The cosine of the encoder's vectors.
    vector_midpoint: float = 0.89
    vector_weight: float = 44.0
    detail_midpoint: float = 0.85
    detail_weight: float = 30.0
    # Any two things of a kind share their gist, so only detail that goes beyond it counts.
    gist_midpoint: float = 0.72
    gist_weight: float = 11.0
    hue_midpoint: float = 0.25
    hue_weight: float = 8.0
    # What an everyday name describes well, such as a zebra, looks much like the next one.
    typical_midpoint: float = 0.115
    typical_reach: float = 0.03
    typical_weight: float = 50.0


@dataclass(frozen=True)
class LikenessDoubts:
    """When high or low odds are still not sure. Tuned with benchmarks/instances.py."""

    # A box with a shorter side, in pixels, has too little detail for a yes.
    least_side: float = 40.0
    # A yes needs this lead in log-odds over a twin: a look-alike in one of the two pictures.
    lead: float = 1.5
    twin_cosine: float = 0.85
    twin_quality: float = 0.15
    twins: int = 2
    # Boxes with this IoU are on one object. Those that overlap less may be, with this cosine.
    one_box_iou: float = 0.7
    touching_iou: float = 0.3
    one_place_cosine: float = 0.85


LIKENESS = LikenessOdds()
DOUBTS = LikenessDoubts()


class NoBackbone(RoverError):
    """The backbone cannot be loaded."""


def boxes_of(objects: Sequence[StoredObject]) -> Floats:
    return np.array([found.percept.box for found in objects], np.float32).reshape(-1, 4)


def is_one_box(first: StoredObject, second: StoredObject) -> bool:
    """For two objects of one frame."""
    return bool(iou(boxes_of([first]), boxes_of([second])).item() > DOUBTS.one_box_iou)


def overlap(first: StoredObject, second: StoredObject) -> bool:
    """Whether two boxes of one frame share much, or one lies in the other."""
    boxes = boxes_of([first, second])
    contained = inside(boxes, boxes)
    is_nested = max(contained[0, 1], contained[1, 0]) > MERGING.nested_share
    return bool(is_nested or iou(boxes, boxes)[0, 1] > DOUBTS.touching_iou)


def may_be_one_place(first: StoredObject, second: StoredObject) -> bool:
    """Whether two boxes of one frame may be on one object, as a part and its whole are."""
    is_alike = first.percept.vector @ second.percept.vector >= DOUBTS.one_place_cosine
    return is_one_box(first, second) or bool(is_alike and overlap(first, second))


class Likeness:
    """Compares objects, which `taught` has completed. It runs models, so never within a write."""

    def __init__(self, finder: Finder) -> None:
        self._finder = finder
        self._backend = finder.backend
        self.taught = TaughtBoxes(finder)
        self._details: dict[int, Detail] = {}
        self._twin_odds: dict[int, float] = {}

    def odds(self, first: StoredObject, second: StoredObject) -> float:
        """The log-odds that the two are one object, by their looks alone."""
        matched = agreement(self.detail(first), self.detail(second))
        cosine = float(first.percept.vector @ second.percept.vector)
        return (
            LIKENESS.vector_weight * (cosine - LIKENESS.vector_midpoint)
            + LIKENESS.detail_weight * (matched.detail - LIKENESS.detail_midpoint)
            - LIKENESS.gist_weight * (matched.gist - LIKENESS.gist_midpoint)
            - LIKENESS.hue_weight * (matched.hue_gap - LIKENESS.hue_midpoint)
            - LIKENESS.typical_weight * self._typicality(first, second)
        )

    def _typicality(self, first: StoredObject, second: StoredObject) -> float:
        """By how much more than usual one everyday name stands out for the two."""
        between = (first.percept.vector + second.percept.vector) / 2
        cosines = self._backend.perceiver.name_vectors @ between
        excess = float(cosines.max() - cosines.mean()) - LIKENESS.typical_midpoint
        return min(max(excess, -LIKENESS.typical_reach), LIKENESS.typical_reach)

    def is_telling(self, first: StoredObject, second: StoredObject, odds: float) -> bool:
        """Whether high `odds` single the two out: both show detail, and no twin does as well."""
        return all(
            self.detail(found).side >= DOUBTS.least_side
            and odds >= self._odds_of_twin(found) + DOUBTS.lead
            for found in (first, second)
        )

    def _odds_of_twin(self, found: StoredObject) -> float:
        """The best odds that an object has with what is surely another one, in its own frame."""
        if found.id not in self._twin_odds:
            odds = [self.odds(found, twin) for twin in self._twins(found)]
            self._twin_odds[found.id] = max(odds, default=-np.inf)
        return self._twin_odds[found.id]

    def _twins(self, found: StoredObject) -> list[StoredObject]:
        neighbours = [
            self.taught.completed(other)
            for other in self._finder.objects_where(Filters(frame_ids=(found.frame_id,)))
            if self.taught.quality(other) >= DOUBTS.twin_quality
            and other.percept.label != SCENE_LABEL
            and not overlap(found, other)
        ]
        vector = found.percept.vector
        alike = [one for one in neighbours if one.percept.vector @ vector >= DOUBTS.twin_cosine]
        qualities = np.array([other.percept.quality for other in alike], np.float32)
        rows = suppress(boxes_of(alike), qualities, MERGING.same_object_iou)
        return [alike[row] for row in rows[: DOUBTS.twins]]

    def detail(self, found: StoredObject) -> Detail:
        if found.id not in self._details:
            read = partial(self._read, found)
            self._details[found.id] = kept(self._finder, found, ("detail", found.id), read)
        return self._details[found.id]

    def _read(self, found: StoredObject) -> Detail:
        preview, (box,) = in_preview(self._finder, [found])
        try:
            return read_detail(self._backend.perceiver.backbone, preview, box)
        except RoverError as fault:
            raise NoBackbone(str(fault)) from fault
