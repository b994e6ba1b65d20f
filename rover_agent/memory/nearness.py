"""Finding an object with another one close by, in a photo or along a recording."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np

from rover_agent.evidence import Evidence
from rover_agent.memory.database import Database
from rover_agent.memory.records import Filters, StoredObject
from rover_agent.memory.scoring import Query
from rover_agent.memory.search import Hit, Search, boxes_of, by_frame, closeness
from rover_agent.memory.video.paths import sightings_within

_ANCHORS, _FILMED, _COMPARED_FRAMES = 500, 50, 256


def find_near(
    search: Search,
    database: Database,
    queries: tuple[Query, Query],
    k: int,
    filters: Filters,
    min_score: float | None,
) -> list[Evidence]:
    """`queries` are the subject's and the anchor's."""
    strict, count = min_score is None, max(k, _ANCHORS)
    leniency = None if strict else 0.0
    anchors = search.find(
        queries[1],
        count,
        replace(filters, labels=None, entities=None, object_ids=None),
        leniency,
        False,
    )
    beside = replace(filters, sources=tuple({hit.found.source for hit in anchors}))
    subjects = search.find(queries[0], count, beside, leniency, False)
    path = cache(lambda hit: {s.frame: s for s in sightings_within(database, hit, filters)})
    found = [
        *_in_photos(subjects, anchors, strict),
        *_in_recordings(subjects, anchors, strict, path),
    ]
    best = {hit.id: hit for hit in sorted(found, key=lambda hit: hit.score)}
    ranked = sorted(best.values(), key=lambda hit: (-hit.score, hit.id))
    return [hit for hit in ranked if hit.score >= (min_score or 1e-6)][:k]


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
    """Stored views are seldom from one frame, so paths are compared, for the best hits."""
    filmed = (
        [h for h in hits if h.found.frame is not None][:_FILMED] for hits in (subjects, anchors)
    )
    for subject, anchor in product(*filmed):
        if subject.found.source != anchor.found.source:
            continue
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
