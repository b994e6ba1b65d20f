"""Candidates from the index, ranked with the full score."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from rover_agent.geometry import Ints
from rover_agent.search.feedback import Feedback
from rover_agent.search.instances import instances
from rover_agent.search.matches import Match
from rover_agent.search.merging import Hit, merge_duplicates, one_per_object
from rover_agent.search.queries import SURE_SCORE, Query, TextQuery, weakest_kept
from rover_agent.search.taught import TaughtQuery
from rover_agent.store.indexes.faiss_tables import COMPRESSED_FROM
from rover_agent.store.indexes.protocol import Index
from rover_agent.store.records import Filters, Space
from rover_agent.store.store import Store

# A search for every hit starts as if for this many, and widens.
_FIRST_BREADTH = 200
_TINY = 1e-30


@dataclass(frozen=True)
class Shortlist:
    """How many candidates are scored in full. Tuned with benchmarks/scale.py."""

    # One object has many boxes, and the index only approximates the score.
    per_hit: int = 8
    least: int = 600
    # Among many, the best candidates are from different images, so fewer of them are duplicates.
    least_among_many: int = 80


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


class _Scored(NamedTuple):
    hit: Hit
    # By how much feedback has raised its score. It is 1 if that has fallen.
    lift: float


class Search:
    """Runs inside one read transaction, so the index and the rows agree."""

    def __init__(self, store: Store, space: Space, indexes: Mapping[str, Index]) -> None:
        self._store = store
        self._space = space
        self._indexes = indexes

    def _candidates(self, query: Query, k: int, filters: Filters) -> tuple[set[int], int]:
        """The ids that are worth scoring, and the number of objects that were searched."""
        ids: set[int] = set()
        searched = 0
        for namespace, index in self._indexes.items():
            allowed = None if filters == Filters() else self._store.objects.ids(namespace, filters)
            size = index.size() if allowed is None else len(allowed)
            searched += size
            least = SHORTLIST.least if size < COMPRESSED_FROM else SHORTLIST.least_among_many
            count = max(least, k * SHORTLIST.per_hit)
            ids.update(index.search(query.probe, count, allowed))
            for guess in query.detector_classes:
                ids.update(self._store.objects.guessed_ids(namespace, filters, guess, count))
            if isinstance(query, TaughtQuery):
                ids.update(_best_detections(query, allowed, count))
        return ids, searched

    def _scored(self, query: Query, ids: set[int], feedback: Feedback | None) -> dict[int, _Scored]:
        objects = self._store.objects.get(list(self._indexes), self._space, ids)
        if feedback is not None:
            objects = [found for found in objects if not feedback.refuses(found)]
        if not objects:
            return {}
        scores = query.scores(objects)
        adjusted = scores if feedback is None else feedback.adjusted(objects, scores)
        lifts = np.maximum(adjusted / np.maximum(scores, _TINY), 1)
        rows = zip(objects, adjusted.tolist(), lifts.tolist(), strict=True)
        return {found.id: _Scored(Hit(found, score), lift) for found, score, lift in rows}

    def find(
        self, query: Query, options: SearchOptions, feedback: Feedback | None = None
    ) -> list[Match]:
        """The best matches for one name or example."""
        breadth = options.k or _FIRST_BREADTH
        scored: dict[int, _Scored] = {}
        while True:
            ids, searched = self._candidates(query, breadth, options.filters)
            scored |= self._scored(query, ids - scored.keys(), feedback)
            in_order = [scored[object_id].hit for object_id in sorted(scored)]
            ranked = merge_duplicates(in_order, wholes_win=_is_by_name(query))
            if feedback is not None:
                ranked = _without_lifts(ranked, scored)
            hits = _passing(query, ranked, searched, options)
            if options.k is not None or breadth * SHORTLIST.per_hit >= searched:
                break
            # Only the best candidates were ranked, so a half-full result may not be everything.
            if len(hits) <= breadth // 2:
                break
            breadth *= 4
        if feedback is not None:
            hits.sort(key=lambda hit: -hit.score * scored[hit.found.id].lift)
        listed = (hits if options.all_hits else one_per_object(hits))[: options.k]
        counted = {hit.found.id for hit in _passing(query, ranked, searched, SearchOptions())}
        matches = [_match(hit, query, searched, hit.found.id in counted) for hit in listed]
        if feedback is None:
            return matches
        return [replace(match, weight=scored[match.found.id].lift) for match in matches]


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


def _without_lifts(hits: Sequence[Hit], scored: Mapping[int, _Scored]) -> list[Hit]:
    """Feedback may move a hit up the list, but never makes one seen or sure."""
    plain = [hit._replace(score=hit.score / scored[hit.found.id].lift) for hit in hits]
    return sorted(plain, key=lambda hit: -hit.score)


def _match(hit: Hit, query: Query, searched: int, is_instance: bool) -> Match:
    bar = query.sure_from(searched)
    is_sure = is_instance and hit.score >= bar
    is_marginal = is_sure and hit.score < min(SURE_SCORE.firm_factor * bar, SURE_SCORE.highest)
    is_doubtful = (_may_be(hit, query, searched) and not is_sure) or _may_be_behind(hit, query)
    return Match(hit.found, hit.score, is_sure, is_doubtful, is_marginal, is_instance)


def _may_be(hit: Hit, query: Query, searched: int) -> bool:
    return hit.score >= SURE_SCORE.doubtful_share * query.cut_off(searched) and not hit.nested


def _may_be_behind(hit: Hit, query: Query) -> bool:
    """Whether a nested box may be no part, but another one that is half hidden."""
    belief = query.belief(hit.found) if hit.nested and isinstance(query, TextQuery) else None
    return belief is not None and belief >= SURE_SCORE.doubtful_belief


def _passing(query: Query, hits: Sequence[Hit], searched: int, options: SearchOptions) -> list[Hit]:
    if options.min_score is not None:
        return [hit for hit in hits if hit.score >= options.min_score]
    if isinstance(query, TaughtQuery) and query.head_leads:
        whole = [hit for hit in hits if not hit.nested]
        return [hit for hit in whole if query.is_seen(hit.found, hit.score, searched)]
    floor = weakest_kept(hits[0].score, query.cut_off(searched)) if hits else 0.0
    seen = [hit for hit in hits if hit.score >= floor and not hit.nested]
    if not isinstance(query, TextQuery):
        return seen
    if not options.lenient:
        return instances(query, seen)
    frames = {hit.found.frame_id for hit in seen}
    return [hit for hit in hits if hit.found.frame_id in frames and _may_be(hit, query, searched)]
