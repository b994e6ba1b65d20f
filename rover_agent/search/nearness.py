"""Finding an object with another one close by, in a photo or along a recording."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from rover_agent.evidence import Evidence
from rover_agent.geometry import Floats, areas, gaps, iou
from rover_agent.search.merging import MERGING, Hit, boxes_of, by_frame
from rover_agent.search.queries import Query
from rover_agent.search.ranking import Search
from rover_agent.search.sightings import sightings_within
from rover_agent.store.records import Filters, StoredObject
from rover_agent.store.store import Store

_FIRST_BREADTH = 500
# Comparing two paths costs far more than comparing two boxes.
_HITS_PER_FILMED = 10
_COMPARED_FRAMES = 256
_LOWEST_SCORE = 1e-6


@dataclass(frozen=True)
class Nearness:
    """Tuned with benchmarks/search.py."""

    # The widest gap between two near objects, in units of the larger one's size.
    gap: float = 1.0


NEARNESS = Nearness()


def closeness(own: Floats, others: Floats, *, strict: bool) -> Floats:
    """(own, others): 1 for boxes that touch, falling with the gap. 0 for two on one object."""
    distance = gaps(own, others) / np.sqrt(np.maximum.outer(areas(own), areas(others)) + 1)
    possible = iou(own, others) <= MERGING.same_object_iou
    if strict:
        possible &= distance <= NEARNESS.gap
    return np.asarray(possible / (1 + distance**2), np.float32)


class NearSearch:
    """Looks for a subject beside an anchor. With a `min_score`, far pairs count too, weakly."""

    def __init__(
        self, search: Search, store: Store, filters: Filters, min_score: float | None
    ) -> None:
        self._search = search
        self._store = store
        self._filters = filters
        self._min_score = min_score
        self._is_strict = min_score is None
        self._path = cache(self._read_path)

    def find(self, subject: Query, anchor: Query, k: int | None) -> list[Evidence]:
        """The best `k` subjects, or with None, every one."""
        breadth = None if k is None else max(k, _FIRST_BREADTH)
        while True:
            subjects, anchors = self._hits(subject, anchor, breadth)
            ranked = self._paired(subjects, anchors, breadth)
            if k is None or breadth is None or len(ranked) >= k or not self._is_strict:
                return ranked[:k]
            if max(_breadth_of(subjects), _breadth_of(anchors)) < breadth:
                return ranked
            breadth *= 4  # the pair that is wanted may lie beyond the hits that were compared

    def _hits(self, subject: Query, anchor: Query, k: int | None) -> tuple[list[Hit], list[Hit]]:
        min_score = None if self._is_strict else 0.0
        of_any_kind = replace(self._filters, labels=None, entities=None, object_ids=None)
        anchors = self._search.find(anchor, k, of_any_kind, min_score, all_hits=False)
        beside = replace(self._filters, sources=tuple({hit.found.source for hit in anchors}))
        return self._search.find(subject, k, beside, min_score, all_hits=False), anchors

    def _paired(
        self, subjects: Sequence[Hit], anchors: Sequence[Hit], breadth: int | None
    ) -> list[Evidence]:
        most = None if breadth is None else breadth // _HITS_PER_FILMED
        found = [
            *self._in_photos(subjects, anchors),
            *self._in_recordings(_filmed(subjects)[:most], _filmed(anchors)[:most]),
        ]
        best = {hit.id: hit for hit in sorted(found, key=lambda hit: hit.score)}
        kept = [hit for hit in best.values() if hit.score >= (self._min_score or _LOWEST_SCORE)]
        return sorted(kept, key=lambda hit: (-hit.score, hit.id))

    def _in_photos(self, subjects: Sequence[Hit], anchors: Sequence[Hit]) -> Iterator[Evidence]:
        anchors_in = by_frame([hit for hit in anchors if hit.found.frame is None])
        for frame_id, group in by_frame(subjects).items():
            if beside := anchors_in.get(frame_id):
                shares = closeness(boxes_of(group), boxes_of(beside), strict=self._is_strict)
                support = (shares * [hit.score for hit in beside]).max(axis=1)
                for hit, share in zip(group, support, strict=True):
                    yield hit.found.evidence(hit.score * share**0.5)

    def _in_recordings(self, subjects: Sequence[Hit], anchors: Sequence[Hit]) -> Iterator[Evidence]:
        """Stored views are seldom from one frame, so paths are compared."""
        anchors_in = defaultdict(list)
        for anchor in anchors:
            anchors_in[anchor.found.source].append(anchor)
        spans_in = {
            source: np.array([self._span(anchor.found) for anchor in group])
            for source, group in anchors_in.items()
        }
        for subject in subjects:
            if (spans := spans_in.get(subject.found.source)) is None:
                continue
            first, last = self._span(subject.found)
            for row in np.flatnonzero((spans[:, 0] <= last) & (spans[:, 1] >= first)):
                if closest := self._closest_sighting(
                    subject, anchors_in[subject.found.source][row]
                ):
                    yield closest

    def _span(self, found: StoredObject) -> tuple[float, float]:
        """The first and last frame in which it may be met."""
        if found.track is None:
            return -np.inf, np.inf
        frames = [frame or 0 for frame in self._path(found)]
        return min(frames, default=np.inf), max(frames, default=-np.inf)

    def _closest_sighting(self, subject: Hit, anchor: Hit) -> Evidence | None:
        own = self._path(subject.found)
        other = self._path(anchor.found)
        # What is not tracked is taken to stay where it was seen.
        if anchor.found.track is None:
            other = dict.fromkeys(own, anchor.found.evidence(1))
        elif subject.found.track is None:
            own = dict.fromkeys(other, subject.found.evidence(1))
        frames = [frame for frame in own if frame in other]
        if not frames:
            return None
        frames = frames[:: 1 + len(frames) // _COMPARED_FRAMES]
        own_boxes = np.array([own[frame].box for frame in frames], np.float32)
        other_boxes = np.array([other[frame].box for frame in frames], np.float32)
        shares = closeness(own_boxes, other_boxes, strict=self._is_strict).diagonal()
        score = round(subject.score * float(anchor.score * shares.max()) ** 0.5, 6)
        return own[frames[int(shares.argmax())]].model_copy(update={"score": score})

    def _read_path(self, found: StoredObject) -> dict[int | None, Evidence]:
        return {seen.frame: seen for seen in sightings_within(self._store, found, self._filters)}


def _filmed(hits: Sequence[Hit]) -> list[Hit]:
    return [hit for hit in hits if hit.found.frame is not None]


def _breadth_of(hits: Sequence[Hit]) -> int:
    """The breadth at which all of these are compared."""
    return max(len(hits), _HITS_PER_FILMED * len(_filmed(hits)))
