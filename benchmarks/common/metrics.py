"""Uninterpolated average precision over boxes and over images."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from common.scenes import Truth
from rover_agent.evidence import Box
from rover_agent.geometry import iou

MATCH_IOU = 0.5


class BoxHit(NamedTuple):
    source: str
    box: Box


def overlaps(box: Box, others: Sequence[Box]) -> list[float]:
    return iou(np.float32([box]), np.float32(others).reshape(-1, 4))[0].tolist()


def average_precision(outcomes: Iterable[bool], wanted: int) -> float:
    ranks = [rank for rank, right in enumerate(outcomes, start=1) if right]
    return sum(found / rank for found, rank in enumerate(ranks, start=1)) / wanted


def box_ap(hits: Sequence[BoxHit], truth: Truth, partly_boxed: Collection[str] = ()) -> float:
    unclaimed = {source: list(boxes) for source, boxes in truth.items()}
    outcomes = []
    for hit in hits:
        boxes = unclaimed.get(hit.source, [])
        shares = overlaps(hit.box, boxes)
        if max(shares, default=0) >= MATCH_IOU:
            del boxes[int(np.argmax(shares))]
            outcomes.append(True)
        elif hit.source not in partly_boxed:
            outcomes.append(False)
    return average_precision(outcomes, sum(map(len, truth.values())))


def image_ap(hits: Sequence[BoxHit], truth: Truth) -> float:
    ranked = dict.fromkeys(hit.source for hit in hits)
    return average_precision((source in truth for source in ranked), len(truth))


def auroc(negatives: Sequence[float], positives: Sequence[float]) -> float:
    gaps = np.subtract.outer(positives, negatives)
    return float((np.sign(gaps).mean() + 1) / 2)
