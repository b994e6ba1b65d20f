"""How far to trust a new head, beside the name alone, judged on the teaching pictures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from rover_agent.evidence import HeldOut
from rover_agent.geometry import Floats, Mask, inside, iou
from rover_agent.perception.few_shot.views import MarkedPicture, chosen_whole
from rover_agent.perception.first_look import perceive
from rover_agent.perception.perceiver import Perceiver
from rover_agent.search.merging import MERGING, Hit, merge_duplicates
from rover_agent.search.queries import SURE_SCORE, TextQuery
from rover_agent.search.taught import TAUGHT_SCORING
from rover_agent.store.records import StoredObject

if TYPE_CHECKING:
    from rover_agent.perception.few_shot.detector import Detections


@dataclass(frozen=True)
class TrustSettings:
    """A skill is an average precision. Tuned with benchmarks/teaching.py."""

    # The skills that are expected: of a name that the detector knows, of another, and of a head.
    detector_name: float = 0.6
    other_name: float = 0.2
    head: float = 0.35
    # An expectation counts for as much as this many fully marked pictures.
    name_expectation: float = 1.5
    head_expectation: float = 3.0
    # A name is proven if the detector knows it, or if alone it is sure of this share of the boxes.
    proving_share: float = 0.66
    # A trial of a few boxes is often far off. So a proven name keeps the lead until the head has
    # this many times its skill, and any other needs so many times the head's.
    head_margin: float = 1.5
    name_margin: float = 2.0
    # The other's weight is the ratio of the skills to this power, and at most this.
    power: float = 2.0
    most_weight: float = 0.5
    # The name alone is tried on this many pictures, and finds what has this score.
    tried_by_name: int = 5
    found_by_name: float = 0.15
    # A head's hit is sure from this score, or from the worst held-out false alarm's...
    sure: float = 0.49
    # ...but a box that was taught always is.
    highest_sure: float = 0.9
    # A head has met none of the thing's look-alikes, and may score one highly. So a sure hit must
    # also be as like the examples as they are like each other, less this much.
    likeness_margin: float = 0.01


TRUST = TrustSettings()


class Trust(NamedTuple):
    name_weight: float
    head_weight: float
    sure_from: float
    held_out: HeldOut | None


class Weights(NamedTuple):
    name: float
    head: float


class _Trial(NamedTuple):
    """The hits in one picture, the best first. Those that cannot be judged are left out."""

    scores: Floats
    is_right: Mask

    def found(self, least: float) -> int:
        return int((self.is_right & (self.scores >= least)).sum())


def trust_in(
    pictures: Sequence[MarkedPicture],
    held_out: Mapping[int, "Detections"],
    query: TextQuery,
    perceiver: Perceiver,
) -> Trust:
    """`held_out` has what trial heads found, by the picture's index."""
    with_boxes = [index for index in chosen_whole(pictures) if len(pictures[index].boxes)]
    tried = with_boxes[-TRUST.tried_by_name :]
    by_name = {index: _by_name(pictures[index], query, perceiver) for index in tried}
    by_head = {index: _by_head(pictures[index], found) for index, found in held_out.items()}
    expected = TRUST.detector_name if query.is_detector_name else TRUST.other_name
    name_skill = _skill(by_name, pictures, expected, TRUST.name_expectation)
    head_skill = _skill(by_head, pictures, TRUST.head, TRUST.head_expectation)
    is_proven = query.is_detector_name or _is_sure_of_most(by_name, pictures)
    weights = weights_for(name_skill, head_skill, is_name_proven=is_proven)
    if not by_head:
        return Trust(*weights, TRUST.highest_sure, None)
    false_scores = np.concatenate([one.scores[~one.is_right] for one in by_head.values()])
    is_countable = any(pictures[index].is_complete for index in by_head)
    report = HeldOut(
        examples=sum(len(pictures[index].boxes) for index in tried),
        found=sum(_found(by_name[index], by_head[index], weights) for index in tried),
        found_by_name=sum(one.found(TRUST.found_by_name) for one in by_name.values()),
        false_alarms=int((false_scores >= TAUGHT_SCORING.cut_off).sum()) if is_countable else None,
    )
    sure_from = np.clip(false_scores.max(initial=0), TRUST.sure, TRUST.highest_sure)
    return Trust(*weights, float(sure_from), report)


def weights_for(name_skill: float, head_skill: float, *, is_name_proven: bool) -> Weights:
    """The one that leads has the weight 1."""
    ratio = name_skill / head_skill
    needed = 1 / TRUST.head_margin if is_name_proven else TRUST.name_margin
    if ratio >= needed:
        return Weights(name=1.0, head=min(ratio**-TRUST.power, TRUST.most_weight))
    return Weights(name=min(ratio**TRUST.power, TRUST.most_weight), head=1.0)


def _is_sure_of_most(by_name: Mapping[int, _Trial], pictures: Sequence[MarkedPicture]) -> bool:
    complete, examples = _fully_marked(by_name, pictures)
    sure = sum(trial.found(SURE_SCORE.other_name) for trial in complete)
    return examples > 0 and sure >= TRUST.proving_share * examples


def _found(by_name: _Trial, by_head: _Trial, weights: Weights) -> int:
    """The examples that the more trusted of the two finds."""
    if weights.name > weights.head:
        return by_name.found(TRUST.found_by_name)
    return by_head.found(TAUGHT_SCORING.cut_off)


def _fully_marked(
    trials: Mapping[int, _Trial], pictures: Sequence[MarkedPicture]
) -> tuple[list[_Trial], int]:
    """Their trials and number of boxes. The others' boxes were mostly found by the name."""
    complete = [index for index in trials if pictures[index].is_complete]
    examples = sum(len(pictures[index].boxes) for index in complete)
    return [trials[index] for index in complete], examples


def _skill(
    trials: Mapping[int, _Trial], pictures: Sequence[MarkedPicture], expected: float, weight: float
) -> float:
    complete, examples = _fully_marked(trials, pictures)
    if not examples:
        return expected
    scores = np.concatenate([trial.scores for trial in complete])
    is_right = np.concatenate([trial.is_right for trial in complete])[np.argsort(-scores)]
    precisions = is_right.cumsum() / np.arange(1, len(is_right) + 1)
    measured = precisions[is_right].sum() / examples
    return float(np.average([expected, measured], weights=[weight, len(complete)]))


def _by_head(picture: MarkedPicture, found: "Detections") -> _Trial:
    boxes = found.boxes * np.array(picture.image.size * 2, np.float32)
    return _judged(picture, boxes, found.scores**TAUGHT_SCORING.power)


def _by_name(picture: MarkedPicture, query: TextQuery, perceiver: Perceiver) -> _Trial:
    classes = tuple(perceiver.detector.classes)
    percepts = perceive(perceiver, picture.image, tiling=False)
    objects = [StoredObject.unstored(row, one, classes) for row, one in enumerate(percepts)]
    hits = merge_duplicates(list(map(Hit, objects, query.scores(objects))), wholes_win=True)
    boxes = np.array([hit.found.percept.box for hit in hits], np.float32)
    return _judged(picture, boxes, np.array([hit.score for hit in hits], np.float32))


def _judged(picture: MarkedPicture, boxes: Floats, scores: Floats) -> _Trial:
    overlaps = iou(boxes, picture.boxes)
    is_right = np.zeros(len(boxes), bool)
    for row, shares in enumerate(overlaps):
        if shares.max(initial=0) >= MERGING.same_object_iou:
            is_right[row] = True
            overlaps[:, shares.argmax()] = 0
    is_ignored = inside(boxes, picture.ignored).max(axis=1, initial=0) > MERGING.same_object_iou
    is_judged = is_right | (~is_ignored & picture.is_complete)
    return _Trial(scores[is_judged], is_right[is_judged])
