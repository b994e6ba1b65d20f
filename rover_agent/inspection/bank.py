"""How far each patch is from every good one, and how far is too far."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from rover_agent.geometry import Floats, Ints, unit
from rover_agent.inspection.neighbours import Neighbours

# Keeps the logarithm of a score finite.
_LOWEST_SCORE = 1e-3


@dataclass(frozen=True)
class PatchScoring:
    """From patch distances to a score and a threshold. Set by `benchmarks/inspection.py --vary`."""

    # An image's score is the mean distance of this many of its worst patches.
    worst_patches: int = 4
    # A shot is compared with this many good images, those most like it as a whole.
    nearest_images: int = 32
    # The standard deviation of good parts' log scores, which a few images cannot tell.
    usual_spread: float = 0.12
    # That usual spread counts for as much as this many good images.
    usual_spread_weight: int = 4
    # Without a floor, identical good images would make any speck of noise a defect.
    lowest_threshold: float = 0.04
    # A fitted threshold replaces one that would rest on fewer of the highest scores than this.
    steady_rank: int = 3


PATCH_SCORING = PatchScoring()


@dataclass(frozen=True, eq=False)
class PatchBank:
    """The patches that are no defect. Each array is (patches, layers, width)."""

    # One array for each good image.
    good: Sequence[Floats]
    # One array for each false alarm.
    harmless: Sequence[Floats] = ()

    def heat(self, grid: Floats, without: int | None = None) -> Floats:
        """Each patch's distance to the nearest one in the bank, as (rows, columns).

        `grid` is (rows, columns, layers, width). The good image at the index `without` is left out.
        """
        return self.distances(self.neighbours(flattened(grid), without)).reshape(grid.shape[:2])

    def neighbours(
        self, patches: Floats, without: int | None = None, rows: Ints | None = None
    ) -> Neighbours:
        """Those of a whole image's patches, or of these `rows`, in the good images most like it."""
        good = {index: image for index, image in enumerate(self.good) if index != without}
        wanted = patches if rows is None else patches[rows]
        return Neighbours.among(_most_alike(good, patches), wanted)

    def all_neighbours(self, patches: Floats) -> Neighbours:
        """Those of any patches, in every good image."""
        return Neighbours.among(dict(enumerate(self.good)), patches)

    def distances(self, neighbours: Neighbours) -> Floats:
        """Each patch's distance to its nearest neighbour, or to a nearer harmless patch."""
        # (patches, layers)
        nearest = neighbours.cosines[0]
        harmless = {index: patches for index, patches in enumerate(self.harmless) if len(patches)}
        if harmless:
            nearest = np.maximum(nearest, Neighbours.among(harmless, neighbours.patches).cosines[0])
        by_layer = (1 - nearest).clip(min=0)
        return np.asarray(np.sqrt(by_layer.prod(axis=1)))


def _most_alike(images: dict[int, Floats], patches: Floats) -> dict[int, Floats]:
    """The images whose mean patch in the later layer is nearest to that of `patches`."""
    if len(images) <= PATCH_SCORING.nearest_images:
        return images
    means = unit(np.array([image[:, 1].mean(axis=0) for image in images.values()]))
    order = np.argsort(-means @ patches[:, 1].mean(axis=0))
    nearest = np.array(list(images))[order[: PATCH_SCORING.nearest_images]]
    return {index: images[index] for index in nearest.tolist()}


def flattened(grid: Floats) -> Floats:
    """(patches, layers, width), from (rows, columns, layers, width)."""
    return grid.reshape(-1, *grid.shape[2:])


def image_score(heat: Floats) -> float:
    """The mean of a heat map's worst patches."""
    return float(np.sort(heat, axis=None)[-PATCH_SCORING.worst_patches :].mean())


def threshold(held_out: Sequence[float], false_alarm_rate: float) -> float:
    """The score that only `false_alarm_rate` of good parts exceeds.

    `held_out` has each good image's score against the others. With n of them, a new good part
    beats the k-th highest with a chance of k / (n + 1). Below a rate of 1 / (n + 1), a log-normal
    tail stands in for the images that are missing.
    """
    scores = np.sort(np.maximum(held_out, _LOWEST_SCORE))[::-1]
    rank = false_alarm_rate * (len(scores) + 1)
    if rank >= 1:
        found = float(np.interp(rank - 1, np.arange(len(scores)), scores))
    else:
        found = max(_log_normal_bound(scores, false_alarm_rate), float(scores[0]))
    return max(found, PATCH_SCORING.lowest_threshold)


def fitted_threshold(held_out: Sequence[float], false_alarm_rate: float) -> float:
    """As `threshold`, but one odd good image does not decide it.

    Where the rate points at the very highest scores, a log-normal curve through them all is used.
    """
    scores = np.sort(np.maximum(held_out, _LOWEST_SCORE))[::-1]
    steady_rank = PATCH_SCORING.steady_rank
    rank = false_alarm_rate * (len(scores) + 1)
    if not 1 <= rank < steady_rank <= len(scores):
        return threshold(held_out, false_alarm_rate)
    fitted = _log_normal_bound(scores, false_alarm_rate)
    return max(fitted, float(scores[steady_rank - 1]), PATCH_SCORING.lowest_threshold)


def _log_normal_bound(scores: Floats, rate: float) -> float:
    """The upper prediction limit for one more score, with the spread drawn to the usual one."""
    count = len(scores)
    logs = np.log(scores)
    usual_weight = PATCH_SCORING.usual_spread_weight
    degrees_of_freedom = count - 1 + usual_weight
    squares = count * logs.var() + usual_weight * PATCH_SCORING.usual_spread**2
    spread = math.sqrt(squares / degrees_of_freedom)
    margin = stats.t.isf(rate, degrees_of_freedom) * spread * math.sqrt(1 + 1 / count)
    return math.exp(logs.mean() + margin)
