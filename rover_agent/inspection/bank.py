"""How far each patch is from every good one, and how far is too far.

The constants are tuned with benchmarks/inspection.py.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from rover_agent.geometry import Floats, unit

_WORST_PATCHES, _NEAREST_IMAGES = 4, 32
# The spread of good parts' log scores, which a few images cannot tell, and its worth in images.
_USUAL_SPREAD, _USUAL_SPREAD_WEIGHT = 0.12, 4
# Identical good images would make any speck of noise a defect.
_LOWEST_THRESHOLD = 0.04


@dataclass(frozen=True, eq=False)
class Bank:
    # Each is (patches, 2, width). `harmless` holds the patches of false alarms.
    good: Sequence[Floats]
    harmless: Sequence[Floats] = ()

    def heat(self, patches: Floats, without: int | None = None) -> Floats:
        """(rows, columns), from (rows, columns, 2, width). One good image can be left out."""
        flat = patches.reshape(-1, *patches.shape[2:])
        good = [image for at, image in enumerate(self.good) if at != without]
        if len(good) > _NEAREST_IMAGES:
            gists = unit(np.array([image[:, 1].mean(axis=0) for image in good]))
            good = [good[at] for at in np.argsort(-gists @ flat[:, 1].mean(0))[:_NEAREST_IMAGES]]
        nearest = np.full((2, len(flat)), -1, np.float32)
        for layer in range(2):
            own = np.ascontiguousarray(flat[:, layer])
            for image in (*good, *self.harmless):
                cosines = (own @ image[:, layer].T).max(axis=1, initial=-1)
                np.maximum(nearest[layer], cosines, out=nearest[layer])
        return np.asarray(np.sqrt((1 - nearest).clip(min=0).prod(axis=0))).reshape(
            patches.shape[:2]
        )


def worst(heat: Floats) -> float:
    return float(np.sort(heat, axis=None)[-_WORST_PATCHES:].mean())


def threshold(held_out: Sequence[float], false_alarm_rate: float) -> float:
    """From the scores of good images, each judged by the others.

    With n of them, a new good part beats the k-th highest with a chance of k / (n + 1). Below a
    rate of 1 / (n + 1), a log-normal tail stands in for the images that are missing.
    """
    scores = np.sort(np.maximum(held_out, 1e-3))[::-1]
    count, place = len(scores), false_alarm_rate * (len(scores) + 1)
    if place >= 1:
        return max(float(np.interp(place - 1, np.arange(count), scores)), _LOWEST_THRESHOLD)
    logs, weight = np.log(scores), count - 1 + _USUAL_SPREAD_WEIGHT
    spread = math.sqrt((count * logs.var() + _USUAL_SPREAD_WEIGHT * _USUAL_SPREAD**2) / weight)
    reach = stats.t.isf(false_alarm_rate, weight) * spread * math.sqrt(1 + 1 / count)
    return max(math.exp(logs.mean() + reach), float(scores[0]), _LOWEST_THRESHOLD)
