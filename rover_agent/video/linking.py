"""Whether a track shows an object that was seen before. When in doubt, it does not."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from rover_agent.evidence import Box
from rover_agent.geometry import Floats, iou
from rover_agent.video.pixel_cues import shared_backdrop
from rover_agent.video.tracker import centre_and_size

# The seconds that may lie between two clips of one camera.
_GAPS = np.arange(0, 3.1, 0.25, dtype=np.float32)


@dataclass(frozen=True)
class LinkOdds:
    """Terms that add up to the log-odds of a link. Tuned with benchmarks/frames.py."""

    # A cosine above its midpoint speaks for the link.
    colour_midpoint: float = 0.945
    colour_weight: float = 40.0
    vector_midpoint: float = 0.93
    vector_weight: float = 15.0
    # The share of two backdrops that must be alike.
    same_camera: float = 0.65
    # For a thing that stands still in the same place.
    same_spot_iou: float = 0.7
    same_spot_bonus: float = 3.0
    # For a path that runs on into another clip, to within this share of the object's size.
    continuity_bonus: float = 5.5
    continuity_reach: float = 0.6
    # For a path that runs on after a gap in one recording, of up to this long.
    rejoining_bonus: float = 10.0
    rejoining_seconds: float = 5.0
    # Standard deviations over such a gap: of its log height, and of its speed in sizes a second.
    rejoining_growth: float = 0.3
    rejoining_turn: float = 1.0
    # File times say little about when footage was shot, but clips far apart do not run on.
    clock_doubt_seconds: float = 900
    # How much worse the best assignment must be without the link.
    margin: float = 1.0


ODDS = LinkOdds()


@dataclass(frozen=True)
class PathEnd:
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
    """What a track is compared by."""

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
    first: PathEnd
    last: PathEnd

    def coincides(self, other: "Profile") -> bool:
        """Two things seen at once are two things."""
        return self.source == other.source and self.start <= other.end and other.start <= self.end


def _same_camera(new: Profile, old: Profile) -> bool:
    return shared_backdrop(new.backdrop, old.backdrop) > ODDS.same_camera


def _appearance(new: Profile, old: Profile) -> float:
    odds = ODDS.colour_weight * ((new.colours @ old.colours.T).max() - ODDS.colour_midpoint)
    odds += ODDS.vector_weight * ((new.views @ old.views.T).max() - ODDS.vector_midpoint)
    boxes = np.array([new.first.box, new.last.box, old.first.box, old.last.box], np.float32)
    if iou(boxes, boxes).min() > ODDS.same_spot_iou and _same_camera(new, old):
        odds += ODDS.same_spot_bonus
    return float(odds)


def _continuity(new: Profile, old: Profile) -> Floats:
    """How well one clip's path runs on into the other's, for each of the possible gaps."""
    fits = np.zeros(len(_GAPS), np.float32)
    close = abs(new.began - old.began) <= max(new.end, old.end) + ODDS.clock_doubt_seconds
    for earlier, later in ((old.last, new.first), (new.last, old.first)):
        if close and new.source != old.source and earlier.at_edge and later.at_edge:
            miss = earlier.moved(0.5) - later.moved(-0.5)
            reach = ODDS.continuity_reach**2 * centre_and_size(later.box)[1].prod()
            fits = np.maximum(fits, np.exp(-0.5 * (miss**2).sum(axis=1) / reach))
    return fits * (ODDS.continuity_bonus if fits.any() and _same_camera(new, old) else 0)


def _rejoining(new: Profile, old: Profile) -> float:
    """How well a path runs on from one that was lost shortly before, in the same recording."""
    gap = new.start - old.end
    is_soon_after = new.source == old.source and 0 < gap <= ODDS.rejoining_seconds
    if not is_soon_after or not _same_camera(new, old):
        return 0.0
    lost_at, lost_size = centre_and_size(old.last.box)
    found_at, found_size = centre_and_size(new.first.box)
    side = np.sqrt(np.maximum(lost_size, found_size).prod())
    expected = lost_at + gap * (old.last.velocity + new.first.velocity) / 2
    misses = [
        np.linalg.norm(found_at - expected) / side / ODDS.continuity_reach,
        np.log(found_size[1] / lost_size[1]) / ODDS.rejoining_growth,
        # The paths of one who leaves and one who enters meet too, outside the frame.
        np.linalg.norm(new.first.velocity - old.last.velocity) / side / ODDS.rejoining_turn,
    ]
    return float(ODDS.rejoining_bonus * np.exp(-0.5 * np.square(misses).sum()))


def _total(odds: Floats) -> float:
    from scipy.optimize import linear_sum_assignment  # slow to import

    gains = odds.clip(min=0)
    return float(gains[linear_sum_assignment(gains, maximize=True)].sum())


def _pair_odds(
    tracks: Sequence[Profile], known: Sequence[Profile], barred: set[tuple[int, int]]
) -> Floats:
    """(tracks, known): the log-odds that the two show one object."""
    odds = np.full((len(tracks), len(known)), -np.inf, np.float32)
    for row, new in enumerate(tracks):
        for column, old in enumerate(known):
            if new.label == old.label and (new.track, old.entity) not in barred:
                odds[row, column] = _appearance(new, old) + _rejoining(new, old)
    for source in {old.source for old in known}:
        columns = [column for column, old in enumerate(known) if old.source == source]
        bonuses = np.array([[_continuity(new, known[at]) for at in columns] for new in tracks])
        # People often follow one another, so only a gap that suits them all tells them apart.
        for_each_gap = odds[:, columns] + np.moveaxis(bonuses, 2, 0)
        odds[:, columns] = max(for_each_gap, key=_total)
    return odds


def links(
    tracks: Sequence[Profile], known: Sequence[Profile], barred: set[tuple[int, int]]
) -> list[tuple[Profile, int, float]]:
    """Tracks with their entity and the link's score. `barred` holds (track, entity) pairs."""
    if not tracks or not known:
        return []
    odds = _pair_odds(tracks, known, barred)
    entities = sorted({old.entity for old in known})
    owners = np.array([old.entity for old in known])
    by_entity = np.stack([odds[:, owners == entity].max(axis=1) for entity in entities], axis=1)
    found = []
    for row, track in enumerate(tracks):
        rivals = [at for at, other in enumerate(tracks) if at != row and other.coincides(track)]
        column, lead = _lead(by_entity[[row, *rivals]])
        if lead >= ODDS.margin:
            found.append((track, entities[column], float(expit(lead))))
    return found


def _lead(odds: Floats) -> tuple[int, float]:
    """The first row's column in the best assignment, and what forbidding that pair would cost."""
    from scipy.optimize import linear_sum_assignment  # slow to import

    rows, columns = linear_sum_assignment(odds.clip(min=0), maximize=True)
    if rows[0] != 0:
        return 0, 0.0
    without = odds.copy()
    without[0, columns[0]] = 0
    return int(columns[0]), _total(odds) - _total(without)
