"""From confirmed defects to a second heat map, with a threshold of its own.

A patch's residual is how it differs from the nearest good patches. It leaves out the surface that
a flaw lies on, so defects of one kind have similar residuals, and stains have others.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rover_agent.geometry import Floats, Ints
from rover_agent.inspection.bank import PatchBank, image_score
from rover_agent.inspection.calibration import CALIBRATION_SETTINGS, Baseline
from rover_agent.inspection.neighbours import Neighbours
from rover_agent.media.alignment import Mask

# A residual shorter than this is rounding noise, and has no direction.
_SHORTEST_RESIDUAL = 1e-3
# Residuals are taken in this layer alone. Those of the shape layer add nothing to it.
_TEXTURE_LAYER = 0


@dataclass(frozen=True)
class LearningSettings:
    """Set by `benchmarks/inspection.py --marked 6 --vary`."""

    # A patch is compared with the nearest one in each of this many good images.
    neighbours: int = 4
    # A patch's distance is multiplied by exp(gain * likeness), the likeness being the cosine
    # between its residual and the most similar one of a confirmed defect.
    gain: float = 1.3
    # A defect is known by this share of the patches in its box, the most unusual ones,
    defect_share: float = 0.5
    # but by no fewer and no more than these.
    fewest_defect_patches: int = 2
    most_defect_patches: int = 4
    # Only this many of a good image's patches, the most unusual ones, are scored to calibrate.
    good_patches: int = 96
    # The likeness that is assumed for a good image which has no rival to be scored against.
    guessed_likeness: float = 0.4
    # Only this many confirmed defects are learned from, the latest.
    most_defects: int = 200


LEARNING = LearningSettings()


class BoxedPatches(NamedTuple):
    """The patches in and around a confirmed defect's box."""

    # (patches, layers, width)
    patches: Floats
    # The share of each that the box covers, which is 0 for those around it.
    cover: Floats


def telling_patches(defect: BoxedPatches, bank: PatchBank) -> Ints:
    """The rows of the patches that show the defect. A box also holds sound surface."""
    distances = bank.all_neighbours(defect.patches).nearest(1).distances()
    # The edge of a defect is often just outside its box.
    weights = np.sqrt(np.maximum(defect.cover, defect.cover.max() / 2))
    wanted = int(LEARNING.defect_share * defect.cover.sum())
    count = min(max(wanted, LEARNING.fewest_defect_patches), LEARNING.most_defect_patches)
    return np.argsort(-weights * distances, kind="stable")[:count]


def unusual_patches(bank: PatchBank, index: int, inspected: Mask) -> Ints:
    """The rows of the good image's inspected patches that are least like the other images'."""
    if len(bank.good) == 1:
        return np.empty(0, np.int64)
    distances = bank.neighbours(bank.good[index], without=index).nearest(1).distances()
    rows = np.flatnonzero(inspected)
    return rows[np.argsort(-distances[rows], kind="stable")[: LEARNING.good_patches]]


@dataclass(frozen=True, eq=False)
class LearnedDefects:
    """What a part's confirmed defects look like."""

    count: int
    # Their telling patches, as (patches, layers, width), and the directions of their residuals.
    patches: Floats
    directions: Floats
    # Each good image's score against the others.
    held_out: list[float]

    @classmethod
    def fit(
        cls, baseline: Baseline, defects: Sequence[Floats], unusual: Sequence[Ints]
    ) -> "LearnedDefects":
        """`defects` has each one's telling patches, and `unusual` each good image's rows."""
        patches = np.concatenate(defects)
        # One to spare, for the good image that is held out.
        around = baseline.bank.all_neighbours(patches).nearest(LEARNING.neighbours + 1)
        held_out = [
            _held_out_score(baseline, index, rows, around) for index, rows in enumerate(unusual)
        ]
        directions = _directions(around.nearest(LEARNING.neighbours))
        return cls(len(defects), patches, directions, held_out)

    def heat(self, neighbours: Neighbours, harmless: Sequence[Floats]) -> Floats:
        """A value for each patch of a shot. It is 0 where a false alarm is the closest match."""
        heat = _heat(neighbours.nearest(LEARNING.neighbours), self.directions)
        if not harmless:
            return heat
        to_harmless = _distances_to(np.concatenate(harmless), neighbours.patches)
        to_defects = _distances_to(self.patches, neighbours.patches)
        to_good = neighbours.nearest(1).distances()
        return heat * (to_harmless > np.minimum(to_defects, to_good))


def _distances_to(references: Floats, patches: Floats) -> Floats:
    return Neighbours.among({0: references}, patches).distances()


def _directions(neighbours: Neighbours) -> Floats:
    """The residuals as unit vectors, with the shape (patches, width)."""
    residuals = neighbours.residuals(_TEXTURE_LAYER)
    lengths = np.linalg.norm(residuals, axis=1, keepdims=True)
    return np.asarray(residuals / lengths.clip(min=_SHORTEST_RESIDUAL))


def _heat(neighbours: Neighbours, defect_directions: Floats) -> Floats:
    likeness = (_directions(neighbours) @ defect_directions.T).max(axis=1, initial=0)
    return np.asarray(neighbours.distances() * np.exp(LEARNING.gain * likeness))


def _held_out_score(baseline: Baseline, index: int, rows: Ints, defects: Neighbours) -> float:
    """The score of the good image at `index`, as if it had never been enrolled."""
    bank = baseline.bank
    if len(rows):
        own = bank.neighbours(bank.good[index], without=index, rows=rows)
        if image_score(own.nearest(1).distances()) >= CALIBRATION_SETTINGS.same_shot:
            # A residual that was taken from this image points away from it, and would flatter it.
            directions = _directions(defects.nearest(LEARNING.neighbours, without=index))
            return image_score(_heat(own.nearest(LEARNING.neighbours), directions))
    return float(baseline.held_out[index] * np.exp(LEARNING.gain * LEARNING.guessed_likeness))
