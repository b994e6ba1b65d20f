"""How far each patch is from every good one, and how far is too far."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from rover_agent.geometry import Floats, unit

_LAYERS = 2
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
        patches = flattened(grid)
        good = [image for index, image in enumerate(self.good) if index != without]
        references = [*_most_alike(good, patches), *self.harmless]
        nearest = np.full((_LAYERS, len(patches)), -1, np.float32)
        for layer in range(_LAYERS):
            features = np.ascontiguousarray(patches[:, layer])
            for reference in references:
                cosines = (features @ reference[:, layer].T).max(axis=1, initial=-1)
                np.maximum(nearest[layer], cosines, out=nearest[layer])
        distances = (1 - nearest).clip(min=0)
        geometric_mean = np.asarray(np.sqrt(distances.prod(axis=0)))
        return geometric_mean.reshape(grid.shape[:2])


def _most_alike(images: list[Floats], patches: Floats) -> list[Floats]:
    """The images whose mean patch in the later layer is nearest to that of `patches`."""
    if len(images) <= PATCH_SCORING.nearest_images:
        return images
    means = unit(np.array([image[:, 1].mean(axis=0) for image in images]))
    order = np.argsort(-means @ patches[:, 1].mean(axis=0))
    return [images[index] for index in order[: PATCH_SCORING.nearest_images]]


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
