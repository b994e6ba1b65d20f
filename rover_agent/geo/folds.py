"""Whether a cross-section's beds bent or stayed put, from how far each column of it moved."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from rover_agent.geo.changes import brightest
from rover_agent.geo.contacts import Section
from rover_agent.geo.scene import Scene

_STRIP_WIDTH = 3


@dataclass(frozen=True)
class FoldSettings:
    """Moves are shares of the picture's height, and colours are levels from 0 to 1."""

    # The largest move that is sought.
    max_move: float = 0.25
    # A pixel that differs by this much is another bed.
    other_bed: float = 0.15
    # A column is recognised if no more of it differs, and this share of the columns must be.
    max_misfit: float = 0.25
    min_recognised: float = 0.8
    # Columns whose moves differ by less than this kept their places.
    min_relief: float = 0.02
    # In a fold, no column steps from the last by more than this share of the relief.
    max_step: float = 0.34
    # Moving a fold's columns leaves no more than this share of the misfit, anywhere along it.
    max_left_over: float = 0.5


SETTINGS = FoldSettings()


def fold_relief(scene: Scene) -> float | None:
    """Return by how many grid pixels the edit bent the beds, which is 0 if they did not move.

    Returns None if they changed in any other way than by bending smoothly.
    """
    if not scene.change.mask.any():
        return 0.0
    old = Section(scene.before, scene.valid)
    new = Section(scene.after, scene.valid)
    height = old.shape[0]
    reach = round(SETTINGS.max_move * height)
    moves = np.arange(-reach, reach + 1)
    misfits = np.array([_misfit(old, new, move) for move in moves])  # (moves, columns)
    # A column with nothing in it, such as a margin, fits at any move.
    misfits = misfits[:, np.ptp(misfits, axis=0) > 0.05]
    if not misfits.size:
        return None
    best = (misfits + 0.02 * np.abs(moves)[:, None] / reach).argmin(axis=0)
    left_over = misfits.min(axis=0)
    if (left_over <= SETTINGS.max_misfit).mean() < SETTINGS.min_recognised:
        return None
    # Where lettering was added, some move fits a little better than none by chance.
    gains = misfits[reach] - left_over
    drops = ndimage.median_filter(np.where(gains > 0.01, moves[best], 0), 5)
    relief = float(np.ptp(np.quantile(drops, [0.05, 0.95])))
    if relief < SETTINGS.min_relief * height:
        return 0.0
    is_smooth = np.abs(np.diff(drops)).max() <= max(SETTINGS.max_step * relief, 3)
    # Across a dipping fault, no one move fits a whole column.
    worst = ndimage.median_filter(left_over, 7).max()
    fits = worst <= SETTINGS.max_left_over * np.quantile(misfits[reach], 0.9)
    return relief / old.zoom if is_smooth and fits else None


def _misfit(old: Section, new: Section, move: int) -> np.ndarray:
    """For each strip, how much of the edit is not the input moved down by `move`."""
    rows = (np.arange(old.shape[0]) - move).clip(0, old.shape[0] - 1)
    gaps = np.abs(new.beds[:, ::_STRIP_WIDTH] - old.beds[rows, ::_STRIP_WIDTH])
    gap = brightest(gaps)
    differs = (gap / SETTINGS.other_bed).clip(max=1) ** 2
    return np.asarray((differs * new.valid[:, ::_STRIP_WIDTH]).mean(axis=0))
