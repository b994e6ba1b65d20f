"""Checking an object's relation to others, in its photo or along its path through a recording."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from rover_agent.evidence import Evidence
from rover_agent.geometry import Floats
from rover_agent.language.phrasing import phrase, relation_phrase
from rover_agent.language.structure import Relation
from rover_agent.search.layout import LAYOUT, NEVER_SURE, distance, fit, fit_between
from rover_agent.search.matches import Check, Match, by_source
from rover_agent.search.sightings import sightings_within
from rover_agent.store.records import Filters, StoredObject
from rover_agent.store.store import Store

_COMPARED_FRAMES = 256
# Pairs of anchors grow with the square of this.
_ANCHORS_FOR_BETWEEN = 20


@dataclass(frozen=True)
class RelationSettings:
    """Tuned with benchmarks/descriptions.py."""

    # Among objects that are all near, the nearer wins: a score falls with this power of distance.
    distance_power: float = 0.5


RELATING = RelationSettings()


@dataclass(frozen=True)
class Anchors:
    """What was found for one of a relation's others."""

    # What fits its description, best first.
    fitting: Sequence[Match]
    # What may fit it. These never make a relation hold, but leave its absence in doubt.
    doubtful: Sequence[Match]


class RelationChecker:
    """An *anchor* is an object to which the subject is related, such as the laptop by a mug."""

    def __init__(
        self,
        relation: Relation,
        anchors: Sequence[Anchors],
        store: Store,
        filters: Filters,
        *,
        absence_is_sure: bool,
    ) -> None:
        """`anchors` has an entry for each of the relation's others."""
        self._relation = relation
        self._anchors = [by_source(group.fitting) for group in anchors]
        self._possible = [by_source([*group.fitting, *group.doubtful]) for group in anchors]
        self._store = store
        self._filters = filters
        self._absence_is_sure = absence_is_sure
        self._path = cache(self._read_path)
        self._span = cache(self._read_span)

    def checked(self, subject: Match) -> Match:
        """Return the subject with the relation checked."""
        relation = self._relation
        groups = self._groups(subject.found, self._anchors)
        for other, group in zip(relation.others, groups, strict=True):
            if not group:
                instead = f"no {phrase(other)} with it"
                return subject.after(relation, self._without_anchor(subject.found, instead))
        frames = self._frames(subject.found, groups)
        fits, own, others = self._fits(subject.found, groups, frames)
        check, moment = self._presence(fits, groups, own, others)
        if relation.negated:
            absence = self._absence(subject.found, float(fits.max()), check.sure)
            return subject.after(relation, absence)
        if not check.holds:
            check = check._replace(surely_fails=self._is_ruled_out(subject.found))
        sighting = self._path(subject.found).get(frames[moment])
        return replace(subject.after(relation, check), sighting=sighting)

    def _groups(
        self, subject: StoredObject, anchors: Sequence[dict[str, list[Match]]]
    ) -> list[list[Match]]:
        """For each of the relation's others, the anchors to compare the subject with."""
        groups = [self._met_by(subject, group) for group in anchors]
        if self._relation.kind == "between":
            return [group[:_ANCHORS_FOR_BETWEEN] for group in groups]
        return groups

    def _fits(
        self, subject: StoredObject, groups: Sequence[Sequence[Match]], frames: Sequence[int | None]
    ) -> tuple[Floats, Floats, Floats]:
        """The fits, the subject's boxes and the first group's.

        The fits have one axis for each group of anchors, and the last for the frames.
        """
        own = self._boxes(subject, frames)
        others = [np.stack([self._boxes(one.found, frames) for one in group]) for group in groups]
        if self._relation.kind == "between":
            fits = fit_between(own, others[0][:, None], others[1][None])
        else:
            fits = fit(self._relation.kind, own, others[0])
        return np.nan_to_num(fits), own, others[0]

    def _presence(
        self, fits: Floats, groups: Sequence[Sequence[Match]], own: Floats, others: Floats
    ) -> tuple[Check, int]:
        """The check against the anchors that suit best, and the index of the frame."""
        scores = _for_each_choice([[one.score for one in group] for group in groups])
        are_sure = _for_each_choice([[one.sure for one in group] for group in groups]) > 0
        support = fits * scores ** (1 / len(groups))
        if self._relation.kind == "near":
            support *= _proximity(own, others)
        holds = fits >= LAYOUT.holds
        best = np.unravel_index(np.argmax(support + holds), fits.shape)
        is_clear = bool(((fits >= LAYOUT.sure) & are_sure).any())
        check = Check(
            weight=float(support[best]) ** 0.5,
            holds=bool(holds[best]),
            sure=is_clear and self._relation.kind not in NEVER_SURE,
            instead=f"not {relation_phrase(self._relation)}",
            anchors=tuple(group[int(at)] for group, at in zip(groups, best[:-1], strict=True)),
        )
        return check, int(best[-1])

    def _absence(self, subject: StoredObject, best_fit: float, is_surely_present: bool) -> Check:
        holds = best_fit < LAYOUT.holds
        return Check(
            weight=(1 - best_fit) ** 0.5,
            holds=holds,
            sure=holds and self._is_ruled_out(subject),
            instead=relation_phrase(replace(self._relation, negated=False)),
            surely_fails=is_surely_present,
        )

    def _without_anchor(self, subject: StoredObject, instead: str) -> Check:
        if self._relation.negated:
            return self._absence(subject, 0.0, is_surely_present=False)
        return Check(0.0, False, False, instead, surely_fails=self._is_ruled_out(subject))

    def _is_ruled_out(self, subject: StoredObject) -> bool:
        """Whether the subject clearly stands in the relation to no anchor, even a doubtful one."""
        if not self._absence_is_sure or self._relation.kind in NEVER_SURE:
            return False
        groups = self._groups(subject, self._possible)
        if not all(groups):
            return True
        fits, _, _ = self._fits(subject, groups, self._frames(subject, groups))
        return bool(fits.max() <= 1 - LAYOUT.sure)

    def _met_by(self, subject: StoredObject, anchors: dict[str, list[Match]]) -> list[Match]:
        """The anchors that are in view at some time when the subject is."""
        first, last = self._span(subject)
        spans = ((one, *self._span(one.found)) for one in anchors.get(subject.source, ()))
        return [one for one, start, end in spans if start <= last and first <= end]

    def _frames(self, subject: StoredObject, groups: Sequence[Sequence[Match]]) -> list[int | None]:
        """Stored views are seldom from one frame, so paths are compared."""
        movers = [subject] if self._path(subject) else [m.found for group in groups for m in group]
        frames = list(dict.fromkeys(frame for mover in movers for frame in self._path(mover)))
        return frames[:: 1 + len(frames) // _COMPARED_FRAMES] or [None]

    def _boxes(self, found: StoredObject, frames: Sequence[int | None]) -> Floats:
        """(frames, 4), with NaN while out of view. What is not tracked stays where it was seen."""
        if not (path := self._path(found)):
            return np.tile(np.array(found.percept.box, np.float32), (len(frames), 1))
        absent = (np.nan,) * 4
        return np.array([path[at].box if at in path else absent for at in frames], np.float32)

    def _read_span(self, found: StoredObject) -> tuple[float, float]:
        if found.track is None or found.frame is None:
            return -np.inf, np.inf
        (span,) = self._store.tracks.spans([found.track])
        return span.start, span.end

    def _read_path(self, found: StoredObject) -> dict[int | None, Evidence]:
        if found.track is None or found.frame is None:
            return {}
        return {seen.frame: seen for seen in sightings_within(self._store, found, self._filters)}


def _for_each_choice(values: Sequence[Sequence[float]]) -> Floats:
    """The product of one value from each group, with an axis for each group and one for frames."""
    grids = np.meshgrid(*values, indexing="ij")
    return np.asarray(np.prod(grids, axis=0, dtype=np.float32)[..., None])


def _proximity(own: Floats, others: Floats) -> Floats:
    """(anchors, frames): 1 at an anchor's centre, falling with the distance in its diagonals."""
    diagonals = np.linalg.norm(others[..., 2:] - others[..., :2], axis=-1)
    steps = distance(own, others) / np.maximum(diagonals, 1)
    return np.asarray(np.nan_to_num((1 + steps**2) ** -RELATING.distance_power))
