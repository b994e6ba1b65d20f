"""What a set of arrows shows together: a heading, a spreading, or a circulation.

Points and directions are complex numbers here: x + iy, with y running down the picture.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from rover_agent.geo.arrow_shapes import Arrow

Sense = Literal["clockwise", "counterclockwise"]
# Pixels of an arrow's path to each sample of the flow.
_STEP = 5


@dataclass(frozen=True)
class FlowSettings:
    """Directions are unit vectors, so the length of their mean is 1 where all are the same."""

    # Arrows whose mean direction is longer than this run one way, and neither circle nor spread.
    max_drift: float = 0.72
    # The mean sine between a loop's arrows and the directions from its centre.
    min_swirl: float = 0.3
    # The share of a loop, by length, that runs the same way round.
    min_agreement: float = 0.87
    # Arrows this parallel, whichever way they point, stand on two sides of a boundary.
    min_parallel: float = 0.8


SETTINGS = FlowSettings()


class Flow:
    """Samples along one or more directed `arrows`: `points`, `directions`, and their `owners`."""

    def __init__(self, arrows: list[Arrow]) -> None:
        paths = [arrow.path @ np.array([1, 1j]) for arrow in arrows]
        marks = [
            path[np.linspace(0, len(path) - 1, 2 + len(path) // _STEP, dtype=int)] for path in paths
        ]
        self.points = np.concatenate([(mark[1:] + mark[:-1]) / 2 for mark in marks])
        self.directions = _unit(np.concatenate([np.diff(mark) for mark in marks]))
        self.owners = np.repeat(np.arange(len(arrows)), [len(mark) - 1 for mark in marks])
        # These three have one value for each arrow.
        self.headings = _unit(np.array([path[-1] - path[0] for path in paths]))
        self.middles = np.array([path.mean() for path in paths])
        self.shares = np.bincount(self.owners) / len(self.owners)

    @property
    def radius(self) -> float:
        """The root mean square distance of the arrows from their middle."""
        return float(self.points.std())

    @property
    def runs_one_way(self) -> bool:
        return bool(abs(self.directions.mean()) > SETTINGS.max_drift)

    @cached_property
    def centre(self) -> complex:
        return complex(self.points.mean())

    @cached_property
    def swirls(self) -> np.ndarray:
        """For each sample, 1 if it runs clockwise round the centre, down to -1 if the other way."""
        return np.asarray((self.directions * np.conj(_unit(self.points - self.centre))).imag)

    @property
    def clockwise_share(self) -> float:
        return float(self.swirls.clip(min=0).sum() / max(np.abs(self.swirls).sum(), 1e-9))

    @property
    def circles(self) -> bool:
        """Whether the arrows lie round their centre, even if they disagree on the way round."""
        return not self.runs_one_way and bool(np.abs(self.swirls).mean() >= SETTINGS.min_swirl)

    @property
    def sense(self) -> Sense | None:
        """The way round, if the arrows make one loop."""
        share = self.clockwise_share
        if not self.circles or max(share, 1 - share) < SETTINGS.min_agreement:
            return None
        return "clockwise" if share > 0.5 else "counterclockwise"

    @property
    def widest_gap(self) -> float:
        """The widest angle about the centre, in degrees, that has no arrow in it."""
        angles = np.sort(np.angle(self.points - self.centre, deg=True))
        return float(np.diff(angles, append=angles[0] + 360).max())

    @property
    def outward_angles(self) -> np.ndarray:
        """For each arrow, the degrees between its heading and the way out from the others."""
        outward = self.middles - self.middles.mean()
        axis = (self.headings**2).mean()
        is_forward = (self.headings / np.sqrt(axis + 1e-9)).real > 0
        if abs(axis) >= SETTINGS.min_parallel and 0 < is_forward.sum() < len(is_forward):
            # Rows of arrows along a ridge point away from the ridge, and not from one point.
            gap = self.middles[is_forward].mean() - self.middles[~is_forward].mean()
            from_ridge = self.middles - (self.middles[is_forward].mean() - gap / 2)
            sides = np.sign((from_ridge * np.conj(_unit(np.asarray(gap)))).real)
            outward = sides * gap
        return np.asarray(np.abs(np.angle(self.headings * np.conj(outward), deg=True)))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(vectors / np.maximum(np.abs(vectors), 1e-9))
