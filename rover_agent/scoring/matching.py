"""Hits against the labelled boxes of one class."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rover_agent.evidence import Box, Evidence
from rover_agent.geometry import Floats, inside, iou

MATCH_IOU = 0.5
# A hit with this share of it in a crowd, or in a difficult object, is neither right nor wrong.
_IGNORED_SHARE = 0.5


class Truth(NamedTuple):
    """One class's labels in one picture."""

    boxes: list[Box]
    ignored: list[Box]


class Judged(NamedTuple):
    hit: Evidence
    is_right: bool


class Matching(NamedTuple):
    # In the order of the hits, without the ignored ones.
    judged: list[Judged]
    # By source, the labelled boxes that no hit is on.
    unclaimed: dict[str, list[Box]]


def matched(hits: Iterable[Evidence], truth: Mapping[str, Truth]) -> Matching:
    """Each of `hits`, which come best first, claims the free box that it overlaps most."""
    unclaimed = {source: list(labels.boxes) for source, labels in truth.items()}
    judged = []
    for hit in hits:
        free = unclaimed[hit.source]
        shares = overlaps(hit.box, free)
        if shares.max(initial=0) >= MATCH_IOU:
            del free[int(shares.argmax())]
            judged.append(Judged(hit, is_right=True))
        elif not _is_ignored(hit.box, truth[hit.source].ignored):
            judged.append(Judged(hit, is_right=False))
    return Matching(judged, unclaimed)


def overlaps(box: Box, others: Sequence[Box]) -> Floats:
    """Return the box's IoU with each of the others."""
    return np.asarray(iou(_rows([box]), _rows(others))[0])


def _is_ignored(box: Box, ignored: Sequence[Box]) -> bool:
    return bool(inside(_rows([box]), _rows(ignored)).max(initial=0) >= _IGNORED_SHARE)


def _rows(boxes: Sequence[Box]) -> Floats:
    return np.array(boxes, np.float32).reshape(-1, 4)


def average_precision(are_right: Iterable[bool], wanted: int) -> float:
    """Return the mean, over `wanted` things, of the precision at the rank where each is found."""
    ranks = [rank for rank, is_right in enumerate(are_right, start=1) if is_right]
    return sum(found / rank for found, rank in enumerate(ranks, start=1)) / wanted
