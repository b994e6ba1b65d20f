"""Which of a frame's detections show which of the things that are expected in it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from rover_agent.evidence import Box
from rover_agent.geometry import Floats, inside, iou


@dataclass(frozen=True)
class Association:
    """What it costs to give a detection to a track. Tuned with benchmarks/frames.py."""

    colour_weight: float = 30.0
    vector_weight: float = 4.0
    class_weight: float = 4.0
    doubt_weight: float = 8.0
    max_cost: float = 14.5
    # The standard deviation of a box's log size.
    growth: float = 0.2
    # Strides and passers-by change a box's width far more than its height.
    width_weight: float = 0.7
    height_weight: float = 3.0
    # A track that was lost at the frame's edge has probably left, and another thing is entering.
    return_cost: float = 2.5
    # What stands for one less the cosine, where the encoder has not seen both.
    unread_unlikeness: float = 0.4
    # Between sparse frames a thing may half enter or leave. Its size and colours then weigh this.
    cut_weight: float = 0.5


@dataclass(frozen=True)
class Overlaps:
    """When two boxes of one frame show one thing. Tuned with benchmarks/frames.py."""

    # Two detections whose class probabilities overlap this much are of one class.
    same_class: float = 0.3
    duplicate_iou: float = 0.5
    duplicate_iou_across_classes: float = 0.8
    # A box with this share in another of its class is a part of it. If the detector is this sure
    # of it, it is a thing that stands behind or before the other.
    part_share: float = 0.85
    whole_confidence: float = 0.97
    # A detection with more than this share under another of its class is not in clear view.
    clear_overlap: float = 0.2


ASSOCIATION = Association()
OVERLAPS = Overlaps()


@dataclass(frozen=True, eq=False)
class Detection:
    box: Box
    confidence: float
    # A probability for each class.
    classes: dict[str, float]
    # None where the encoder has not seen the frame.
    vector: Floats | None
    colours: Floats
    # Whether it touches the frame's edge, so that only a part may be in view.
    is_cut: bool = False


@dataclass(frozen=True, eq=False)
class Expectation:
    """How a track's thing should look in this frame."""

    centre: Floats
    size: Floats
    # The variance of a detection's centre, in units of the thing's size and of its least value.
    spread: float
    vagueness: float
    unseen_seconds: float
    colours: Floats
    vector: Floats | None
    votes: Mapping[str, float]
    # Whether it touched the frame's edge when it was last seen.
    is_cut: bool
    # Whether the detector has missed it since, and if not, whether the frames are far apart.
    is_lost: bool
    is_sparse: bool


class _Stacked:
    """Detections as arrays, with a row for each."""

    def __init__(self, detections: Sequence[Detection]) -> None:
        corners = _corners(detections)
        self.detections = detections
        self.centres = (corners[:, :2] + corners[:, 2:]) / 2
        self.sizes = np.maximum(corners[:, 2:] - corners[:, :2], 1)
        self.colours = np.array([seen.colours for seen in detections])
        self.are_cut = np.array([seen.is_cut for seen in detections])


def cheapest_pairs(
    expectations: Sequence[Expectation], detections: Sequence[Detection]
) -> dict[Detection, int]:
    """Return the detections that are taken, each with the index of its expectation."""
    from scipy.optimize import linear_sum_assignment  # slow to import

    if not expectations or not detections:
        return {}
    stacked = _Stacked(detections)
    costs = np.array([_costs(expected, stacked) for expected in expectations])
    rows, columns = linear_sum_assignment(np.minimum(costs, ASSOCIATION.max_cost))
    return {
        detections[column]: row
        for row, column in zip(rows, columns, strict=True)
        if costs[row, column] < ASSOCIATION.max_cost
    }


def _costs(expected: Expectation, seen: _Stacked) -> Floats:
    """For each detection, roughly the negative log-likelihood that it is the expected thing."""
    other_colours = ASSOCIATION.colour_weight * (1 - seen.colours @ expected.colours)
    is_partial = expected.is_sparse & (seen.are_cut | expected.is_cut)
    trust = np.where(is_partial, ASSOCIATION.cut_weight, 1)
    has_left = expected.is_lost and expected.is_cut
    return np.asarray(
        _place_costs(expected, seen)
        + trust * (_size_costs(expected, seen) + other_colours)
        + ASSOCIATION.return_cost * has_left
        + [_other_costs(expected, one) for one in seen.detections]
    )


def _place_costs(expected: Expectation, seen: _Stacked) -> Floats:
    # A box that is cut by an occluder or by the frame's edge moves its centre as it shrinks.
    slack = np.abs(seen.sizes - expected.size) / 4
    offsets = (np.abs(seen.centres - expected.centre) - slack).clip(min=0)
    areas = np.maximum(seen.sizes, expected.size).prod(axis=1)
    distance = (offsets**2).sum(axis=1) / areas / expected.spread
    # The tail is heavy, since things turn and cameras jolt.
    return np.asarray(3 * np.log1p(distance / 4) + distance / 12 + np.log(expected.vagueness) / 2)


def _size_costs(expected: Expectation, seen: _Stacked) -> Floats:
    usual = ASSOCIATION.growth**2 * (1 + 2 * expected.unseen_seconds)
    weights = [ASSOCIATION.width_weight, ASSOCIATION.height_weight]
    growth = np.log(seen.sizes / expected.size) ** 2 @ weights / usual
    return np.asarray(3 * np.log1p(growth / 6))


def _other_costs(expected: Expectation, seen: Detection) -> float:
    return (
        ASSOCIATION.vector_weight * _unlikeness(expected.vector, seen.vector)
        + ASSOCIATION.class_weight * (1 - _agreement(seen.classes, expected.votes))
        + ASSOCIATION.doubt_weight * (1 - seen.confidence)
    )


def _agreement(first: Mapping[str, float], second: Mapping[str, float]) -> float:
    """How much two distributions over classes overlap, from 0 to 1."""
    first_total = sum(first.values()) or 1
    second_total = sum(second.values()) or 1
    return sum(
        min(weight / first_total, second.get(name, 0) / second_total)
        for name, weight in first.items()
    )


def _unlikeness(first: Floats | None, second: Floats | None) -> float:
    if first is None or second is None:
        return ASSOCIATION.unread_unlikeness
    return float(1 - first @ second)


def _corners(detections: Sequence[Detection]) -> Floats:
    return np.array([seen.box for seen in detections], np.float32).reshape(-1, 4)


def _is_same_class(seen: Detection, other: Detection) -> bool:
    return _agreement(seen.classes, other.classes) > OVERLAPS.same_class


def without_echoes(surest_first: Sequence[Detection], sure: float) -> list[Detection]:
    """Leave out the boxes of less than `sure` that lie on a surer one of their class.

    The track of a hidden thing would take such a box, and so go off with what hides it.
    """
    boxes = _corners(surest_first)
    lies_on = np.tril(iou(boxes, boxes) > OVERLAPS.duplicate_iou, -1)
    return [
        seen
        for seen, row in zip(surest_first, lies_on, strict=True)
        if seen.confidence >= sure
        or not any(_is_same_class(seen, other) for other in compress(surest_first, row))
    ]


def repeats(seen: Detection, other: Detection) -> bool:
    """Whether it is a second box on one object, a part of it, or one box around several."""
    boxes = _corners([seen, other])
    overlap = iou(boxes, boxes)[0, 1]
    if not _is_same_class(seen, other):
        return bool(overlap > OVERLAPS.duplicate_iou_across_classes)
    shares = inside(boxes, boxes)
    is_nested = max(shares[0, 1], shares[1, 0]) > OVERLAPS.part_share
    is_part = is_nested and seen.confidence < OVERLAPS.whole_confidence
    return bool(overlap > OVERLAPS.duplicate_iou or is_part)


def are_clear(detections: Sequence[Detection]) -> list[bool]:
    """For each, whether no other of its class covers it."""
    boxes = _corners(detections)
    is_covered = inside(boxes, boxes) > OVERLAPS.clear_overlap
    np.fill_diagonal(is_covered, False)
    return [
        not any(_is_same_class(seen, other) for other in compress(detections, row))
        for seen, row in zip(detections, is_covered, strict=True)
    ]
