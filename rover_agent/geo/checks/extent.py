"""A cover that grows or shrinks, and a shore or front that moves."""

import math
from dataclasses import dataclass
from typing import ClassVar, Literal, get_args

import numpy as np
from pydantic import Field
from scipy import ndimage

from rover_agent.geo.checks.base import Check, Measurement
from rover_agent.geo.covers import Cover, cover_name, gained_and_lost
from rover_agent.geo.scene import Scene, Undecidable
from rover_agent.media.alignment import Mask

Compass = Literal[
    "north", "northeast", "east", "southeast", "south", "southwest", "west", "northwest"
]
# Clockwise, 45 degrees apart.
_COMPASS: tuple[str, ...] = get_args(Compass)


@dataclass(frozen=True)
class ExtentSettings:
    """How much of a cover, and of its movement, counts. Set by `benchmarks/geo.py --vary`."""

    # A cover on less than this share of the picture is not recognised.
    trace: float = 0.001
    # If it is not, a change to more than this share of the picture leaves the check undecided.
    large_change: float = 0.01
    # A smaller cover is taken to have had this share, so that a speck cannot double.
    min_base: float = 0.01
    # The share of the picture that a front must sweep.
    min_swept: float = 0.002
    # It must sweep this many times what it sweeps the other way.
    min_lead: float = 2
    # What is swept must come within this many grid pixels of the old cover.
    max_gap: float = 4
    # The mean step must be this share of the mean distance, for a front to have a direction.
    min_directedness: float = 0.25


SETTINGS = ExtentSettings()


def _shifts(scene: Scene, cover: Cover) -> tuple[Mask, Mask, Mask]:
    before, gained, lost = gained_and_lost(scene, cover)
    is_absent = (before | gained).mean() < SETTINGS.trace
    if is_absent and scene.change.mask.mean() > SETTINGS.large_change:
        raise Undecidable(f"The picture changed, but no {cover_name(cover)} is recognised in it.")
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
        share = net / max(int(before.sum()), SETTINGS.min_base * before.size)
        area, unit = scene.area(net)
        reason = (
            f"The area of {cover_name(self.cover)} changed by {area:+,.4g} {unit}, or {share:+.0%}."
        )
        return Measurement(self._accepts(share), area, unit, reason, gained | lost)

    def _accepts(self, share: float) -> bool:
        if self.direction == "unchanged":
            return abs(share) < self.min_change
        wanted = share if self.direction == "increase" else -share
        return self.min_change <= wanted <= (self.max_change or math.inf)

    def advice(self) -> str:
        cover = cover_name(self.cover)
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
        cover = cover_name(self.cover)
        swept = gained if self.motion == "advance" else lost
        contrary = lost if self.motion == "advance" else gained
        if swept.mean() < SETTINGS.min_swept or swept.sum() < SETTINGS.min_lead * contrary.sum():
            _, unit = scene.length(0)
            reason = f"The {cover} did not {self.motion}."
            return Measurement(False, 0.0, unit, reason, gained | lost)
        kept = before & ~lost
        if not kept.any():
            raise Undecidable(f"No {cover} is in both pictures, so its edge cannot be followed.")

        distance_map, nearest = ndimage.distance_transform_edt(~kept, return_indices=True)
        distances = distance_map[swept]
        steps = (np.indices(scene.shape) - nearest)[:, swept]  # (2, swept pixels)
        down, across = steps.mean(axis=1)
        bearing = math.degrees(math.atan2(across, -down))
        if self.motion == "retreat":
            bearing += 180

        holds = bool(distances.min() <= SETTINGS.max_gap)  # an island is no advance
        if self.direction is not None:
            wanted = 45 * _COMPASS.index(self.direction)
            degrees_off = abs((bearing - wanted + 180) % 360 - 180)
            is_directed = math.hypot(down, across) > SETTINGS.min_directedness * distances.mean()
            holds = holds and is_directed and degrees_off <= self.tolerance_degrees
        length, unit = scene.length(float(np.quantile(distances, 0.95)))
        way = _COMPASS[round(bearing / 45) % 8]
        reason = f"The edge of the {cover} moved {length:,.0f} {unit} {way}."
        return Measurement(holds, length, unit, reason, swept)

    def advice(self) -> str:
        way = f" to the {self.direction}, with north at the top" if self.direction else ""
        action = "Extend" if self.motion == "advance" else "Pull back"
        cover = cover_name(self.cover)
        return f"{action} the {cover} from its present edge{way}. Keep it in one piece."
