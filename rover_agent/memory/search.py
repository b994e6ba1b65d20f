"""Candidates from the index, ranked with the full score, with duplicates merged."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rover_agent.geometry import Floats, areas, gaps, inside, iou, suppress
from rover_agent.memory.indexing.protocol import Index
from rover_agent.memory.records import Filters, Space, StoredObject
from rover_agent.memory.scoring import Query, weakest_kept
from rover_agent.memory.store import Store

# One object has many boxes, and the index only approximates the score.
_MIN_CANDIDATES, _CANDIDATES_PER_HIT = 600, 8
# Among many, the best candidates are from different images, so fewer of them are duplicates.
_MANY_OBJECTS, _MIN_CANDIDATES_OF_MANY = 100_000, 80
_FIRST_BREADTH = 200
_SAME_OBJECT_IOU, _SAME_THING_COSINE = 0.5, 0.7
_NESTED_SHARE, _NESTED_PENALTY = 0.8, 0.5
# Two objects are near while the gap between them is under the larger one's size.
_NEAR_GAP = 1.0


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


def merge_duplicates(hits: Sequence[Hit]) -> list[Hit]:
    merged = []
    for group in by_frame(hits).values():
        if len(group) == 1:
            merged += group
            continue
        scores = np.array([hit.score for hit in group], np.float32)
        kept = [group[row] for row in suppress(boxes_of(group), scores, _SAME_OBJECT_IOU)]
        contained = inside(boxes_of(kept), boxes_of(kept)) > _NESTED_SHARE
        nested = np.asarray(np.triu(contained | contained.T, 1).any(axis=0))
        merged += [
            Hit(hit.found, hit.score * _NESTED_PENALTY, True) if is_nested else hit
            for hit, is_nested in zip(kept, nested, strict=True)
        ]
    return _best_first(merged)


def closeness(own: Floats, others: Floats, *, strict: bool) -> Floats:
    """1 for boxes that touch, falling with the gap. 0 for two boxes on one object."""
    distance = gaps(own, others) / np.sqrt(np.maximum.outer(areas(own), areas(others)) + 1)
    possible = iou(own, others) <= _SAME_OBJECT_IOU
    if strict:
        possible &= distance <= _NEAR_GAP
    return np.asarray(possible / (1 + distance**2), np.float32)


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
        if (iou(box, self._boxes[: self._count]) > _SAME_OBJECT_IOU).any():
            return True
        alike = self._vectors[: self._count] @ found.percept.vector > _SAME_THING_COSINE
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


class Search:
    """Runs inside one read transaction, so the index and the rows agree."""

    def __init__(self, store: Store, space: Space, indexes: Mapping[str, Index]) -> None:
        self._store, self._space, self._indexes = store, space, indexes

    def _candidates(self, query: Query, k: int, filters: Filters) -> tuple[set[int], int]:
        """The ids that are worth scoring, and the number of objects that were searched."""
        ids: set[int] = set()
        searched = 0
        for namespace, index in self._indexes.items():
            allowed = None if filters == Filters() else self._store.object_ids(namespace, filters)
            searched += (size := index.size() if allowed is None else len(allowed))
            least = _MIN_CANDIDATES if size < _MANY_OBJECTS else _MIN_CANDIDATES_OF_MANY
            count = max(least, k * _CANDIDATES_PER_HIT)
            ids.update(index.search(query.probe, count, allowed))
            for guess in query.detector_classes:
                ids.update(self._store.guessed_ids(namespace, filters, guess, count))
        return ids, searched

    def _scored(self, query: Query, ids: set[int]) -> dict[int, Hit]:
        objects = self._store.objects(list(self._indexes), self._space, ids)
        scores = query.scores(objects).tolist() if objects else []
        return {found.id: Hit(found, score) for found, score in zip(objects, scores, strict=True)}

    def find(
        self, query: Query, k: int | None, filters: Filters, min_score: float | None, all_hits: bool
    ) -> list[Hit]:
        """The best `k` hits, or with None, every one."""
        breadth = k or _FIRST_BREADTH
        scored: dict[int, Hit] = {}
        while True:
            ids, searched = self._candidates(query, breadth, filters)
            scored |= self._scored(query, ids - scored.keys())
            ranked = merge_duplicates([scored[object_id] for object_id in sorted(scored)])
            hits = _passing(ranked, query.cut_off(searched), min_score)
            if k is not None or breadth * _CANDIDATES_PER_HIT >= searched:
                break
            # Only the best candidates were ranked, so a half-full result may not be everything.
            if len(hits) <= breadth // 2:
                break
            breadth *= 4
        return (hits if all_hits else one_per_object(hits))[:k]


def _passing(hits: Sequence[Hit], cut_off: float, min_score: float | None) -> list[Hit]:
    if min_score is not None:
        return [hit for hit in hits if hit.score >= min_score]
    floor = weakest_kept(hits[0].score, cut_off) if hits else 0.0
    return [hit for hit in hits if hit.score >= floor and not hit.nested]
