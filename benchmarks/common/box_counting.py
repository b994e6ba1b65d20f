"""Answering questions by counting DETR's boxes, with no language model."""

from collections.abc import Sequence

import numpy as np

from common.peers import StockDetr
from common.questions import Question
from rover_agent import Proposals, load_image
from rover_agent.geometry import suppress

THRESHOLDS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98)
_MAX_IOU = 0.5
# Where the indoor labels have another name for one of DETR's classes.
_DETR_NAMES = {"sofa": "couch", "tv monitor": "tv"}


class BoxCounter:
    def __init__(self) -> None:
        self._detector = StockDetr()
        self._found: dict[str, Proposals] = {}

    def remember(self, photo: str) -> None:
        self._found[photo] = self._detector.propose(load_image(photo))

    @staticmethod
    def knows(thing: str, classes: Sequence[str]) -> bool:
        return _DETR_NAMES.get(thing, thing) in classes

    def count(self, thing: str, photo: str, threshold: float) -> int:
        if not self.knows(thing, self._detector.classes):
            return 0
        name = _DETR_NAMES.get(thing, thing)
        found = self._found[photo]
        scores = found.probabilities[:, self._detector.classes.index(name)]
        kept = np.flatnonzero(scores > threshold)
        return len(suppress(found.boxes[kept], scores[kept], _MAX_IOU))

    def answer(
        self, question: Question, photos: Sequence[str], threshold: float
    ) -> bool | int | frozenset[str]:
        counts = {
            photo: min(self.count(thing, photo, threshold) for thing in question.things)
            for photo in photos
        }
        if question.kind == "is_there":
            return any(counts.values())
        if question.kind == "how_many":
            return sum(counts.values())
        return frozenset(photo for photo, count in counts.items() if count)
