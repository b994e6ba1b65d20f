"""One hit for each object: merging the boxes and the views that show the same thing."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rover_agent.geometry import Floats, inside, iou, suppress
from rover_agent.perception.percepts import SCENE_LABEL
from rover_agent.store.records import StoredObject


@dataclass(frozen=True)
class Merging:
    """Tuned with benchmarks/search.py."""

    # Boxes that overlap more than this are on one object.
    same_object_iou: float = 0.5
    # A box with this share inside another is nested, and the weaker one's score is cut.
    nested_share: float = 0.8
    nested_penalty: float = 0.5
    # A box around a better one takes its place, as its whole, if it has this share of its score.
    whole_share: float = 0.7
    # A box that holds several with this share of its own score is a group, and no whole.
    member_share: float = 0.7
    # Views in two frames of a video with this cosine show one thing.
    same_thing_cosine: float = 0.7


MERGING = Merging()


class Hit(NamedTuple):
    found: StoredObject
    score: float
    # Part of a better hit, or a wider box around it.
    nested: bool = False


def boxes_of(hits: Sequence[Hit]) -> Floats:
    return np.array([hit.found.percept.box for hit in hits], np.float32)


def by_frame(hits: Sequence[Hit]) -> dict[int, list[Hit]]:
    frames = defaultdict(list)
    for hit in hits:
        frames[hit.found.frame_id].append(hit)
    return frames


def _best_first(hits: Sequence[Hit]) -> list[Hit]:
    return sorted(hits, key=lambda hit: (-hit.score, hit.found.id))


def merge_duplicates(hits: Sequence[Hit], *, wholes_win: bool = False) -> list[Hit]:
    """One box for each object, best first. `wholes_win` suits hits for a name."""
    merged = []
    for group in by_frame(hits).values():
        if len(group) == 1:
            merged += group
            continue
        rows = suppress(boxes_of(group), _scores_of(group), MERGING.same_object_iou)
        kept = [group[row] for row in rows]
        # In a video, tracks say what is one object.
        if wholes_win and kept[0].found.frame is None:
            kept = _wholes_first(kept)
        contained = inside(boxes_of(kept), boxes_of(kept)) > MERGING.nested_share
        nested = np.asarray(np.triu(contained | contained.T, 1).any(axis=0))
        merged += [
            Hit(hit.found, hit.score * MERGING.nested_penalty, True) if is_nested else hit
            for hit, is_nested in zip(kept, nested, strict=True)
        ]
    return _best_first(merged)


def _scores_of(hits: Sequence[Hit]) -> Floats:
    return np.array([hit.score for hit in hits], np.float32)


def _wholes_first(hits: Sequence[Hit]) -> list[Hit]:
    """A part is evidence for its whole, which takes its score and goes before it."""
    scores = _scores_of(hits)
    boxes = boxes_of(hits)
    # The matrices are (inner box, outer box).
    contained = inside(boxes, boxes) > MERGING.nested_share
    np.fill_diagonal(contained, False)
    is_member = contained & (scores[:, None] >= MERGING.member_share * scores)
    is_object = np.array([hit.found.percept.label != SCENE_LABEL for hit in hits])
    is_single = is_object & (is_member.sum(axis=0) == 1)
    is_part = is_member & is_single & (scores >= MERGING.whole_share * scores[:, None])
    # A box that a user gave is meant as it is.
    is_part &= np.array([hit.found.percept.guesses is not None for hit in hits])[:, None]
    raised = np.maximum(scores, (is_part * scores[:, None]).max(axis=0))
    order = np.lexsort((~is_part.any(axis=0), -raised))
    return [Hit(hits[row].found, float(raised[row])) for row in order]


class _KeptViews:
    """The hits kept so far from one video, in arrays that double as they fill."""

    def __init__(self, width: int) -> None:
        self.entities: set[int] = set()
        self._count = 0
        self._boxes = np.zeros((1, 4), np.float32)
        self._vectors = np.zeros((1, width), np.float32)
        self._frames = np.zeros(1, np.int64)

    def add(self, found: StoredObject) -> None:
        if found.entity is not None:
            self.entities.add(found.entity)
        if self._count == len(self._frames):
            self._boxes = np.concatenate([self._boxes, self._boxes])
            self._vectors = np.concatenate([self._vectors, self._vectors])
            self._frames = np.concatenate([self._frames, self._frames])
        self._boxes[self._count] = found.percept.box
        self._vectors[self._count] = found.percept.vector
        self._frames[self._count] = found.frame_id
        self._count += 1

    def holds(self, found: StoredObject) -> bool:
        """An untracked thing is held by a view in its place, or a look-alike in another frame."""
        if found.entity is not None:
            return found.entity in self.entities
        box = np.array([found.percept.box], np.float32)
        if (iou(box, self._boxes[: self._count]) > MERGING.same_object_iou).any():
            return True
        alike = self._vectors[: self._count] @ found.percept.vector > MERGING.same_thing_cosine
        return bool((alike & (self._frames[: self._count] != found.frame_id)).any())


def one_per_object(hits: Sequence[Hit]) -> list[Hit]:
    """Within one video, an entity's best view, and the first of an untracked thing's."""
    kept = []
    videos: dict[str, _KeptViews] = {}
    for hit in hits:
        found = hit.found
        if found.frame is not None:
            if found.source not in videos:
                videos[found.source] = _KeptViews(len(found.percept.vector))
            if videos[found.source].holds(found):
                continue
            videos[found.source].add(found)
        kept.append(hit)
    return kept
