"""Candidates from the index, ranked with the full score."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, takewhile
from typing import NamedTuple

import numpy as np

from rover_agent.geometry import Ints
from rover_agent.search.feedback import Feedback
from rover_agent.search.instances import instances
from rover_agent.search.marked import with_feedback
from rover_agent.search.matches import Match
from rover_agent.search.merging import Hit, merge_duplicates, one_per_object
from rover_agent.search.queries import CUT_OFF, SURE_SCORE, Query, TextQuery, weakest_kept
from rover_agent.search.taught import TaughtQuery
from rover_agent.store.indexes import faiss_tables
from rover_agent.store.indexes.protocol import Index
from rover_agent.store.records import Filters, Space
from rover_agent.store.store import Store

# A search for every hit starts as if for this many, and widens.
_FIRST_BREADTH = 200
_WIDENING = 4
_TINY = 1e-30


@dataclass(frozen=True)
class Shortlist:
    """How many candidates are scored in full. Tuned with benchmarks/scale.py."""

    # One object has many boxes, and the index only approximates the score.
    per_hit: int = 8
    least: int = 600
    # Among many, the best candidates are from different images, so fewer of them are duplicates.
    least_among_many: int = 80
    # Of those, only the ones in the best pictures are scored at first.
    pictures_per_hit: int = 2
    least_pictures: int = 20
    # If one in this last share of them still beats a hit, more are scored, up to a limit.
    tail_share: float = 0.25
    most_among_many: int = 1_500


SHORTLIST = Shortlist()


@dataclass(frozen=True)
class SearchOptions:
    # None asks for every hit.
    k: int | None = None
    # In place of the calibrated cut-off.
    min_score: float | None = None
    filters: Filters = field(default_factory=Filters)
    # Whether a track gives each of its views, and not only its best.
    all_hits: bool = False
    # Whether a picture with a hit also gives those too faint to count, for a check to choose from.
    lenient: bool = False


@dataclass
class _Candidates:
    ids: set[int] = field(default_factory=set)
    # The number of objects that were searched.
    searched: int = 0
    # The last that were taken from a large index. Their scores show whether to go on.
    tail: list[int] = field(default_factory=list)


class _Corrected(NamedTuple):
    """Hits after feedback, which may move one up the list, but never makes it seen or sure."""

    # Best first, without the rejected ones. No score has risen.
    hits: list[Hit]
    # By object id, the factor by which a hit moves up.
    lifts: dict[int, float]

    @classmethod
    def of(cls, query: Query, ranked: Sequence[Hit], feedback: Feedback) -> "_Corrected":
        hits = [hit for hit in ranked if not feedback.refuses(hit.found)]
        if not hits:
            return cls([], {})
        scores = np.array([hit.score for hit in hits], np.float32)
        adjusted = with_feedback(query, [hit.found for hit in hits], scores, feedback)
        lowered = []
        lifts = {}
        for hit, score in zip(hits, adjusted.tolist(), strict=True):
            lowered.append(hit._replace(score=min(hit.score, score)))
            lifts[hit.found.id] = max(score / max(hit.score, _TINY), 1)
        return cls(sorted(lowered, key=lambda hit: -hit.score), lifts)

    def among(self, before: Sequence[Hit], after: Sequence[Hit]) -> list[Hit]:
        """The hits that pass both before and after the feedback, in their new order."""
        passed = {hit.found.id for hit in before}
        kept = [hit for hit in after if hit.found.id in passed]
        return sorted(kept, key=lambda hit: -hit.score * self.lifts[hit.found.id])


class Search:
    """Runs inside one read transaction, so the index and the rows agree."""

    def __init__(self, store: Store, space: Space, indexes: Mapping[str, Index]) -> None:
        self._store = store
        self._space = space
        self._indexes = indexes

    def _candidates(self, query: Query, k: int, filters: Filters, is_lean: bool) -> _Candidates:
        """The objects that are worth scoring. Among many, `is_lean` keeps to the best pictures."""
        found = _Candidates()
        for namespace, index in self._indexes.items():
            allowed = None if filters == Filters() else self._store.objects.ids(namespace, filters)
            size = index.size() if allowed is None else len(allowed)
            found.searched += size
            is_large = size >= faiss_tables.COMPRESSED_FROM
            least = SHORTLIST.least_among_many if is_large else SHORTLIST.least
            count = max(least, k * SHORTLIST.per_hit)
            # Few need no index, which also lacks a superseded box that was named later.
            if allowed is not None and size <= count:
                nearest = allowed.tolist()
            else:
                nearest = index.search(query.probe, count, allowed)
            if is_large and is_lean:
                nearest, tail = self._in_best_pictures(nearest, k)
                found.tail += tail
            found.ids.update(nearest)
            for guess in query.detector_classes:
                found.ids.update(self._store.objects.guessed_ids(namespace, filters, guess, count))
            if isinstance(query, TaughtQuery):
                found.ids.update(_best_detections(query, allowed, count))
        return found

    def _in_best_pictures(self, nearest: list[int], k: int) -> tuple[list[int], list[int]]:
        """Those of `nearest` in its first pictures, and the last ones before any other picture.

        A later box in such a picture stays, since it may be the whole of which a hit is a part.
        """
        frame_of = self._store.objects.frames_of(nearest)
        frames = list(dict.fromkeys(frame_of[object_id] for object_id in nearest))
        best = set(frames[: max(SHORTLIST.least_pictures, k * SHORTLIST.pictures_per_hit)])
        leading = list(takewhile(lambda object_id: frame_of[object_id] in best, nearest))
        tail = leading[-math.ceil(SHORTLIST.tail_share * len(leading)) :]
        return [object_id for object_id in nearest if frame_of[object_id] in best], tail

    def _scored(self, query: Query, ids: set[int]) -> dict[int, Hit]:
        objects = self._store.objects.get(list(self._indexes), self._space, ids)
        if not objects:
            return {}
        rows = zip(objects, query.scores(objects).tolist(), strict=True)
        return {found.id: Hit(found, score) for found, score in rows}

    def _ranked(
        self, query: Query, options: SearchOptions, *, is_corrected: bool
    ) -> tuple[list[Hit], int]:
        """One hit for each object, best first, and the number of objects that were searched."""
        breadth = options.k or _FIRST_BREADTH
        # Feedback may bring up hits from far down.
        is_lean = bool(options.k) and not is_corrected
        scored: dict[int, Hit] = {}
        while True:
            found = self._candidates(query, breadth, options.filters, is_lean)
            scored |= self._scored(query, found.ids - scored.keys())
            in_order = [scored[object_id] for object_id in sorted(scored)]
            ranked = merge_duplicates(in_order, wholes_win=_is_by_name(query))
            count = breadth * SHORTLIST.per_hit
            if options.k is None:
                # Only the best candidates were ranked, so a half-full result may not be everything.
                is_half_full = len(_passing(query, ranked, found.searched, options)) > breadth // 2
                goes_on = is_half_full and count < found.searched
            else:
                tail = [scored[object_id] for object_id in found.tail if object_id in scored]
                may_widen = _WIDENING * count <= SHORTLIST.most_among_many
                goes_on = may_widen and _may_lack_hits(ranked, tail, options.k, options.all_hits)
            if not goes_on:
                return ranked, found.searched
            breadth *= _WIDENING

    def find(
        self, query: Query, options: SearchOptions, feedback: Feedback | None = None
    ) -> list[Match]:
        """The best matches for one name or example."""
        ranked, searched = self._ranked(query, options, is_corrected=feedback is not None)
        corrected = None if feedback is None else _Corrected.of(query, ranked, feedback)

        def passing(asked: SearchOptions) -> list[Hit]:
            hits = _passing(query, ranked, searched, asked)
            if corrected is None:
                return hits
            return corrected.among(hits, _passing(query, corrected.hits, searched, asked))

        hits = passing(options)
        listed = (hits if options.all_hits else one_per_object(hits))[: options.k]
        counted = {hit.found.id for hit in passing(SearchOptions())}
        matches = [_match(hit, query, searched, hit.found.id in counted) for hit in listed]
        if corrected is None:
            return matches
        return [replace(match, weight=corrected.lifts[match.found.id]) for match in matches]


def _may_lack_hits(ranked: Sequence[Hit], tail: Sequence[Hit], k: int, all_hits: bool) -> bool:
    """Whether the index's order is so unlike the scores' that better hits may come after `tail`."""
    if not tail:
        return False
    listed = ranked if all_hits else one_per_object(ranked)
    return len(listed) < k or max(hit.score for hit in tail) > listed[k - 1].score


def _best_detections(query: TaughtQuery, allowed: Ints | None, count: int) -> Iterable[int]:
    if allowed is None:
        return islice(query.detections, count)
    best_first = np.fromiter(query.detections, np.int64)
    kept: list[int] = best_first[np.isin(best_first, allowed)][:count].tolist()
    return kept


def _is_by_name(query: Query) -> bool:
    """Whether a name's rules for parts and further hits apply. A head finds whole things."""
    return isinstance(query, TextQuery) and not (
        isinstance(query, TaughtQuery) and query.head_leads
    )


def _match(hit: Hit, query: Query, searched: int, is_instance: bool) -> Match:
    bar = query.sure_from(searched)
    may_be_sure = not isinstance(query, TextQuery) or query.may_be_sure(hit.found)
    is_sure = is_instance and may_be_sure and hit.score >= bar and not hit.found.is_glanced
    is_marginal = is_sure and hit.score < min(SURE_SCORE.firm_factor * bar, SURE_SCORE.highest)
    is_doubtful = (_may_be(hit, query, searched) and not is_sure) or _may_be_behind(hit, query)
    return Match(hit.found, hit.score, is_sure, is_doubtful, is_marginal, is_instance)


def _may_be(hit: Hit, query: Query, searched: int) -> bool:
    return hit.score >= SURE_SCORE.doubtful_share * query.cut_off(searched) and not hit.nested


def _may_be_behind(hit: Hit, query: Query) -> bool:
    """Whether a nested box may be no part, but another one that is half hidden."""
    belief = query.belief(hit.found) if hit.nested and isinstance(query, TextQuery) else None
    return belief is not None and belief >= SURE_SCORE.doubtful_belief


def _is_clear_glimpse(hit: Hit) -> bool:
    return hit.found.is_glanced and hit.score >= CUT_OFF.clear_glimpse


def _passing(query: Query, hits: Sequence[Hit], searched: int, options: SearchOptions) -> list[Hit]:
    if options.min_score is not None:
        return [hit for hit in hits if hit.score >= options.min_score]
    whole = [hit for hit in hits if not hit.nested]
    if isinstance(query, TaughtQuery) and query.head_leads:
        return [hit for hit in whole if query.is_seen(hit.found, hit.score, searched)]
    floor = weakest_kept(hits[0].score, query.cut_off(searched)) if hits else 0.0
    if not isinstance(query, TextQuery):
        return [hit for hit in whole if hit.score >= floor]
    seen = [hit for hit in whole if hit.score >= floor or _is_clear_glimpse(hit)]
    if not options.lenient:
        return instances(query, seen)
    frames = {hit.found.frame_id for hit in seen}
    return [hit for hit in hits if hit.found.frame_id in frames and _may_be(hit, query, searched)]
