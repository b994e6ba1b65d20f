"""Finding an object with another one close by, in a photo or along a recording."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from rover_agent.evidence import Evidence
from rover_agent.memory.database import Database
from rover_agent.memory.records import Filters, StoredObject
from rover_agent.memory.scoring import Query
from rover_agent.memory.search import Hit, Search, boxes_of, by_frame, closeness
from rover_agent.memory.video.paths import sightings_within

_FIRST_BREADTH = 500
# Comparing two paths costs far more than comparing two boxes.
_HITS_PER_FILMED = 10
_COMPARED_FRAMES = 256


def find_near(
    search: Search,
    database: Database,
    queries: tuple[Query, Query],
    k: int | None,
    filters: Filters,
    min_score: float | None,
) -> list[Evidence]:
    """`queries` are the subject's and the anchor's. With no `k`, every pair is considered."""
    strict = min_score is None
    leniency = None if strict else 0.0
    anywhere = replace(filters, labels=None, entities=None, object_ids=None)
    path = cache(lambda hit: {s.frame: s for s in sightings_within(database, hit, filters)})
    breadth = None if k is None else max(k, _FIRST_BREADTH)
    while True:
        anchors = search.find(queries[1], breadth, anywhere, leniency, False)
        beside = replace(filters, sources=tuple({hit.found.source for hit in anchors}))
        subjects = search.find(queries[0], breadth, beside, leniency, False)
        most_filmed = None if breadth is None else breadth // _HITS_PER_FILMED
        filmed = [_filmed(subjects), _filmed(anchors)]
        found = [
            *_in_photos(subjects, anchors, strict),
            *_in_recordings(filmed[0][:most_filmed], filmed[1][:most_filmed], strict, path),
        ]
        best = {hit.id: hit for hit in sorted(found, key=lambda hit: hit.score)}
        ranked = sorted(best.values(), key=lambda hit: (-hit.score, hit.id))
        ranked = [hit for hit in ranked if hit.score >= (min_score or 1e-6)]
        if k is None or breadth is None or len(ranked) >= k or not strict:
            return ranked[:k]
        # The pair that is wanted may lie beyond the hits that were compared.
        longest = max(len(anchors), len(subjects), *(_HITS_PER_FILMED * len(f) for f in filmed))
        if longest < breadth:
            return ranked
        breadth *= 4


def _filmed(hits: Sequence[Hit]) -> list[Hit]:
    return [hit for hit in hits if hit.found.frame is not None]


def _in_photos(subjects: Sequence[Hit], anchors: Sequence[Hit], strict: bool) -> Iterator[Evidence]:
    others = by_frame([hit for hit in anchors if hit.found.frame is None])
    for frame_id, group in by_frame(subjects).items():
        if beside := others.get(frame_id):
            shares = closeness(boxes_of(group), boxes_of(beside), strict=strict)
            support = (shares * [hit.score for hit in beside]).max(axis=1)
            for hit, share in zip(group, support, strict=True):
                yield hit.found.evidence(hit.score * share**0.5)


def _in_recordings(
    subjects: Sequence[Hit],
    anchors: Sequence[Hit],
    strict: bool,
    path: Callable[[StoredObject], dict[int | None, Evidence]],
) -> Iterator[Evidence]:
    """Stored views are seldom from one frame, so paths are compared."""
    by_source = defaultdict(list)
    for anchor in anchors:
        by_source[anchor.found.source].append(anchor)
    pairs = ((one, anchor) for one in subjects for anchor in by_source[one.found.source])
    for subject, anchor in pairs:
        own, other = path(subject.found), path(anchor.found)
        # What is not tracked is taken to stay where it was seen.
        if anchor.found.track is None:
            other = dict.fromkeys(own, anchor.found.evidence(1))
        elif subject.found.track is None:
            own = dict.fromkeys(other, subject.found.evidence(1))
        if frames := [frame for frame in own if frame in other]:
            frames = frames[:: 1 + len(frames) // _COMPARED_FRAMES]
            boxes = (np.array([side[f].box for f in frames], np.float32) for side in (own, other))
            shares = closeness(*boxes, strict=strict).diagonal()
            score = round(subject.score * float(anchor.score * shares.max()) ** 0.5, 6)
            yield own[frames[int(shares.argmax())]].model_copy(update={"score": score})
