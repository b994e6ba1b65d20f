"""How many different objects some hits show, with bounds."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from rover_agent.evidence import DistinctCount, Evidence, InventoryEntry, most_at_once
from rover_agent.geometry import Floats, Mask
from rover_agent.search.finder import Finder
from rover_agent.store.records import StoredObject
from rover_agent.video.likeness import Likeness
from rover_agent.video.sameness import DIFFERENCE, Facts, bar_for_no, by_looks

# Distances are log-odds counted down from here, so that none is negative.
_CERTAIN = 50.0
# No average that includes this distance is ever within reach.
_APART = 1e9


@dataclass(frozen=True)
class CensusSettings:
    """Tuned with benchmarks/instances.py."""

    # Photos of one place mostly show the same things, so groups are joined from these mean odds.
    least_odds: float = -8.0
    # The most hits that are compared: of one kind, and in one call.
    hits_of_a_kind: int = 150
    hits: int = 1_000


CENSUS = CensusSettings()


class _Pairs(NamedTuple):
    """Each has the shape (objects, objects)."""

    odds: Floats
    is_one: Mask
    is_apart: Mask


class Census:
    """Counts one kind of thing after another, within one budget."""

    def __init__(self, finder: Finder) -> None:
        self._finder = finder
        self._likeness = Likeness(finder)
        self._budget = CENSUS.hits

    def counted(self, kind: InventoryEntry) -> InventoryEntry:
        """The entry with its `distinct` filled in."""
        return kind.model_copy(update={"distinct": self.count(kind.evidence)})

    def count(self, hits: Sequence[Evidence]) -> DistinctCount:
        """Count hits of one kind. Those beyond the budget are taken to be like no other."""
        ordered = sorted(hits, key=lambda hit: (not hit.sure, -hit.score, hit.id))
        room = min(self._budget, CENSUS.hits_of_a_kind) if len(hits) > 1 else 1
        objects = self._finder.objects(hit.id for hit in ordered[:room])
        compared = [hit for hit in ordered if hit.id in objects]
        left_over = [hit for hit in ordered if hit.id not in objects]
        self._budget = max(0, self._budget - len(compared))

        completed = self._likeness.taught.completed
        pairs = self._pairs([completed(objects[hit.id]) for hit in compared])
        is_sure = np.array([hit.sure for hit in compared], bool)
        at_least = max(most_at_once(hits), _largest_clique(pairs.is_apart[is_sure][:, is_sure]))
        surely_one = _groups(np.where(pairs.is_one, pairs.odds, -_APART), 0.0, "complete")
        likely_one = _joined(surely_one, pairs.odds)
        groups = [[compared[row] for row in sorted(group)] for group in likely_one]
        groups += [[hit] for hit in left_over]
        # An unsure hit that is like no other is more often a mistake than a further object.
        groups = [group for group in groups if len(group) > 1 or group[0].sure] or groups
        return DistinctCount(
            estimate=len(groups),
            at_least=min(at_least, len(groups)),
            at_most=len(surely_one) + len(left_over),
            groups=[[hit.id for hit in group] for group in groups],
            not_compared=len(left_over),
        )

    def _pairs(self, objects: Sequence[StoredObject]) -> _Pairs:
        facts = Facts(self._finder, objects)
        shape = (len(objects), len(objects))
        odds = np.zeros(shape, np.float32)
        is_one = np.zeros(shape, bool)
        is_apart = np.zeros(shape, bool)
        for row, column in combinations(range(len(objects)), 2):
            pair = (objects[row], objects[column])
            if judged := facts.verdict(*pair):
                odds[row, column] = _CERTAIN * (judged.verdict == "yes")
                is_apart[row, column] = judged.verdict == "no"
            else:
                odds[row, column] = self._likeness.odds(*pair)
                judged = by_looks(self._likeness, *pair, float(odds[row, column]))
                is_apart[row, column] = judged.verdict == "no" and self._are_seen_whole(pair)
            is_one[row, column] = judged.verdict == "yes"
            if judged.verdict == "no":
                odds[row, column] = -_APART
        return _Pairs(odds + odds.T, is_one | is_one.T, is_apart | is_apart.T)

    def _are_seen_whole(self, pair: Iterable[StoredObject]) -> bool:
        """Among many pairs some get a wrong no, so the lower bound takes only the safest."""
        return all(bar_for_no(self._likeness, found) == DIFFERENCE.seen_whole for found in pair)


def _groups(odds: Floats, least: float, method: str) -> list[list[int]]:
    """The rows of a matrix of log-odds, clustered with one of SciPy's linkages."""
    from scipy.cluster.hierarchy import fcluster, linkage  # slow to import
    from scipy.spatial.distance import squareform

    if len(odds) < 2:
        return [[row] for row in range(len(odds))]
    distances = squareform(_CERTAIN - odds.astype(np.float64), checks=False).clip(min=0)
    labels = fcluster(linkage(distances, method), _CERTAIN - least, "distance")
    groups = defaultdict(list)
    for row, label in enumerate(labels):
        groups[label].append(row)
    return list(groups.values())


def _joined(groups: Sequence[list[int]], odds: Floats) -> list[list[int]]:
    """Those groups joined that are likely to be one object."""
    between = np.array([[odds[np.ix_(one, other)].mean() for other in groups] for one in groups])
    clusters = _groups(between, CENSUS.least_odds, "average")
    return [[row for place in cluster for row in groups[place]] for cluster in clusters]


def _largest_clique(is_different: Mask) -> int:
    """The most rows that all differ from each other, as far as a greedy search finds."""
    order = np.argsort(-is_different.sum(axis=1), kind="stable")
    return max((_clique_from(start, order, is_different) for start in order), default=0)


def _clique_from(start: int, order: Iterable[int], is_different: Mask) -> int:
    size = 1
    may_join = is_different[start]
    for row in order:
        if may_join[row]:
            size += 1
            may_join = may_join & is_different[row]
    return size
