"""A cover that grows or shrinks, and a shore or front that moves."""

import math
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field
from scipy import ndimage

from rover_agent.geo.checks.base import Check, Measurement
from rover_agent.geo.covers import Cover, gained_and_lost, spoken
from rover_agent.geo.scene import Scene, Undecidable
from rover_agent.media.alignment import Mask

_COMPASS = ("north", "northeast", "east", "southeast", "south", "southwest", "west", "northwest")
Compass = Literal[
    "north", "northeast", "east", "southeast", "south", "southwest", "west", "northwest"
]
_TRACE, _LARGE_CHANGE = 0.001, 0.01


def _shifts(scene: Scene, cover: Cover) -> tuple[Mask, Mask, Mask]:
    before, gained, lost = gained_and_lost(scene, cover)
    if (before | gained).mean() < _TRACE and scene.change.mask.mean() > _LARGE_CHANGE:
        raise Undecidable(f"The picture changed, but no {spoken(cover)} is recognised in it.")
    return before, gained, lost


class AreaChange(Check):
    name: ClassVar[str] = "area_change"
    cover: Cover
    direction: Literal["increase", "decrease", "unchanged"]
    # Shares of the area that the cover had.
    min_change: float = Field(default=0.05, gt=0)
    max_change: float | None = Field(default=None, gt=0)

    def measure(self, scene: Scene) -> Measurement:
        before, gained, lost = _shifts(scene, self.cover)
        net = int(gained.sum()) - int(lost.sum())
        share = net / max(int(before.sum()), 10 * _TRACE * before.size)
        wanted = share * (-1 if self.direction == "decrease" else 1)
        holds = self.min_change <= wanted <= (self.max_change or math.inf)
        value, unit = scene.area(net)
        return Measurement(
            abs(share) < self.min_change if self.direction == "unchanged" else holds,
            value,
            unit,
            f"The area of {spoken(self.cover)} changed by {value:+,.4g} {unit}, or {share:+.0%}.",
            gained | lost,
        )

    def advice(self) -> str:
        cover = spoken(self.cover)
        return {
            "increase": f"Move the edge of the {cover} outward, covering the ground beside it.",
            "decrease": f"Move the edge of the {cover} inward, and show the ground it uncovers.",
            "unchanged": f"Leave the outline of the {cover} exactly where it is.",
        }[self.direction]


class Front(Check):
    """`direction` is the way that the edge itself moves, with north at the top."""

    name: ClassVar[str] = "front"
    cover: Cover
    motion: Literal["advance", "retreat"]
    direction: Compass | None = None
    tolerance_degrees: float = Field(default=60, gt=0, le=180)

    def measure(self, scene: Scene) -> Measurement:
        before, gained, lost = _shifts(scene, self.cover)
        moved, contrary = (gained, lost) if self.motion == "advance" else (lost, gained)
        kept, cover = before & ~lost, spoken(self.cover)
        if moved.mean() < 2 * _TRACE or moved.sum() < 2 * contrary.sum():
            return Measurement(
                False, 0.0, scene.length(0)[1], f"The {cover} did not {self.motion}.", gained | lost
            )
        if not kept.any():
            raise Undecidable(f"No {cover} is in both pictures, so its edge cannot be followed.")
        distance, nearest = ndimage.distance_transform_edt(~kept, return_indices=True)
        down, across = (np.indices(scene.shape) - nearest)[:, moved].mean(axis=1)
        bearing = math.degrees(math.atan2(across, -down)) + 180 * (self.motion == "retreat")
        holds = bool(distance[moved].min() <= 4)  # an island is no advance
        if self.direction is not None:
            off = abs((bearing - 45 * _COMPASS.index(self.direction) + 180) % 360 - 180)
            is_directed = math.hypot(down, across) > 0.25 * distance[moved].mean()
            holds = holds and is_directed and off <= self.tolerance_degrees
        value, unit = scene.length(float(np.quantile(distance[moved], 0.95)))
        way = _COMPASS[round(bearing / 45) % 8]
        return Measurement(
            holds, value, unit, f"The edge of the {cover} moved {value:,.0f} {unit} {way}.", moved
        )

    def advice(self) -> str:
        way = f" to the {self.direction}, with north at the top" if self.direction else ""
        action = "Extend" if self.motion == "advance" else "Pull back"
        return (
            f"{action} the {spoken(self.cover)} from its present edge{way}. Keep it in one piece."
        )
