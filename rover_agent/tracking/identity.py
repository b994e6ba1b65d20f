"""Whether a track shows an object that was seen before. When in doubt, it does not."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.special import expit

from rover_agent.evidence import Box
from rover_agent.geometry import Floats, iou
from rover_agent.tracking.looks import shared_backdrop
from rover_agent.tracking.tracker import centre_and_size

# Tuned with benchmarks/frames.py. The terms add up to the log-odds of a link.
_COLOUR_MIDPOINT, _COLOUR_WEIGHT = 0.945, 40.0
_VECTOR_MIDPOINT, _VECTOR_WEIGHT = 0.93, 15.0
_SAME_CAMERA, _SAME_SPOT_IOU, _SAME_SPOT_BONUS = 0.65, 0.7, 3.0
_CONTINUITY_BONUS, _CONTINUITY_REACH = 5.5, 0.6
_GAPS = np.arange(0, 3.1, 0.25, dtype=np.float32)
# File times say little about when footage was shot, but clips far apart do not run on.
_CLOCK_DOUBT_SECONDS = 900
_MARGIN = 1.0


@dataclass(frozen=True)
class End:
    """Where a track starts or stops."""

    box: Box
    velocity: Floats
    # Whether that is where its recording does too.
    at_edge: bool

    def moved(self, share: float) -> NDArray[np.float64]:
        """(gaps, 2): where it would be after this share of each gap."""
        return np.asarray(centre_and_size(self.box)[0] + np.outer(share * _GAPS, self.velocity))


@dataclass(frozen=True)
class Profile:
    track: int
    entity: int
    source: int
    label: str
    start: float
    end: float
    # When the recording began, in Unix seconds.
    began: float
    # A row for each view.
    views: Floats
    colours: Floats
    backdrop: Floats
    first: End
    last: End

    def coincides(self, other: "Profile") -> bool:
        """Two things seen at once are two things."""
        return self.source == other.source and self.start <= other.end and other.start <= self.end


def _same_camera(new: Profile, old: Profile) -> bool:
    return shared_backdrop(new.backdrop, old.backdrop) > _SAME_CAMERA


def _appearance(new: Profile, old: Profile) -> float:
    odds = _COLOUR_WEIGHT * ((new.colours @ old.colours.T).max() - _COLOUR_MIDPOINT)
    odds += _VECTOR_WEIGHT * ((new.views @ old.views.T).max() - _VECTOR_MIDPOINT)
    boxes = np.array([new.first.box, new.last.box, old.first.box, old.last.box], np.float32)
    if iou(boxes, boxes).min() > _SAME_SPOT_IOU and _same_camera(new, old):
        odds += _SAME_SPOT_BONUS
    return float(odds)


def _continuity(new: Profile, old: Profile) -> Floats:
    """How well one clip's path runs on into the other's, for each of the possible gaps."""
    fits = np.zeros(len(_GAPS), np.float32)
    close = abs(new.began - old.began) <= max(new.end, old.end) + _CLOCK_DOUBT_SECONDS
    for earlier, later in ((old.last, new.first), (new.last, old.first)):
        if close and new.source != old.source and earlier.at_edge and later.at_edge:
            miss = earlier.moved(0.5) - later.moved(-0.5)
            reach = _CONTINUITY_REACH**2 * centre_and_size(later.box)[1].prod()
            fits = np.maximum(fits, np.exp(-0.5 * (miss**2).sum(axis=1) / reach))
    return fits * (_CONTINUITY_BONUS if fits.any() and _same_camera(new, old) else 0)


def _total(odds: Floats) -> float:
    gains = odds.clip(min=0)
    return float(gains[linear_sum_assignment(gains, maximize=True)].sum())


def links(
    tracks: Sequence[Profile], known: Sequence[Profile], barred: set[tuple[int, int]]
) -> list[tuple[Profile, int, float]]:
    """Tracks with their entity and the link's score. `barred` holds (track, entity) pairs."""
    if not tracks or not known:
        return []
    looks = np.array(
        [
            [
                -np.inf
                if new.label != old.label or (new.track, old.entity) in barred
                else _appearance(new, old)
                for old in known
            ]
            for new in tracks
        ],
        np.float32,
    )
    odds = looks.copy()
    for source in {old.source for old in known}:
        # People often follow one another, so only a gap that suits them all tells them apart.
        columns = [at for at, old in enumerate(known) if old.source == source]
        bonuses = np.array([[_continuity(new, known[at]) for at in columns] for new in tracks])
        odds[:, columns] = max(looks[:, columns] + np.moveaxis(bonuses, 2, 0), key=_total)
    entities = sorted({old.entity for old in known})
    by_entity = np.stack(
        [odds[:, [old.entity == e for old in known]].max(axis=1) for e in entities], 1
    )
    found = []
    for row, track in enumerate(tracks):
        rivals = [at for at, other in enumerate(tracks) if at != row and other.coincides(track)]
        column, lead = _lead(by_entity[[row, *rivals]])
        if lead >= _MARGIN:
            found.append((track, entities[column], float(expit(lead))))
    return found


def _lead(odds: Floats) -> tuple[int, float]:
    """The first row's column in the best assignment, and what forbidding that pair would cost."""
    rows, columns = linear_sum_assignment(odds.clip(min=0), maximize=True)
    if rows[0] != 0:
        return 0, 0.0
    without = odds.copy()
    without[0, columns[0]] = 0
    return int(columns[0]), _total(odds) - _total(without)
