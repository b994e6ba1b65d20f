"""A cover that grows or shrinks, and a shore or front that moves."""

import math
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field
from scipy import ndimage

from rover_agent.geo import wording
from rover_agent.geo.changes import is_redrawn, without_specks
from rover_agent.geo.checks.base import Check
from rover_agent.geo.compass import Compass, degrees_from, nearest_point
from rover_agent.geo.covers import Cover, cover_name, gained_and_lost, may_be_missed
from rover_agent.geo.looks import Trend
from rover_agent.geo.measurement import Measurement
from rover_agent.geo.overlap import share_of
from rover_agent.geo.scene import Scene, Undecidable
from rover_agent.media.alignment import Mask


@dataclass(frozen=True)
class ExtentSettings:
    """How much of a cover, and of its movement, counts. Set by `benchmarks/geo.py --vary`."""

    # A cover on less than this share of the picture is not recognised.
    trace: float = 0.001
    # If it is not, a change to more than this share of the picture leaves the check undecided.
    large_change: float = 0.01
    # A smaller cover is taken to have had this share, so that a speck cannot double.
    min_base: float = 0.01
    # A reference shows a change of area from this share of the cover on.
    min_shown: float = 0.003
    # The share of the picture that a front must sweep.
    min_swept: float = 0.002
    # It must sweep this many times what it sweeps the other way.
    min_lead: float = 2
    # What is swept must come within this many grid pixels of the old cover.
    max_gap: float = 4
    # The mean step must be this share of the mean distance, for a front to have a direction.
    min_directedness: float = 0.25
    # A change is unexplained if the cover accounts for less than this share of it.
    min_explained: float = 0.05
    # What is lost from the edge has ground without the cover along this share of its rim.
    min_open_rim: float = 0.2
    # The old end of a glacier may be left behind, up to this share of what has melted.
    max_remnant: float = 0.15


SETTINGS = ExtentSettings()


def _shifts(scene: Scene, cover: Cover, trend: Trend | None) -> tuple[Mask, Mask, Mask]:
    before, gained, lost = gained_and_lost(scene, cover, trend)
    changed = scene.change.mask
    if changed.mean() <= SETTINGS.large_change:
        return before, gained, lost
    if (before | gained).mean() < SETTINGS.trace:
        raise Undecidable(f"The picture changed, but no {cover_name(cover)} is recognised in it.")
    # A reference would have taught the cover's colours.
    is_unexplained = (gained | lost).sum() < SETTINGS.min_explained * changed.sum()
    may_be_cover = trend is not None and may_be_missed(scene, cover, changed, trend)
    if is_unexplained and may_be_cover and not (scene.has_reference or is_redrawn(scene.change)):
        raise Undecidable(
            f"What changed may be {cover_name(cover)}, but is not recognised as that."
        )
    return before, gained, lost


def _net_share(before: Mask, gained: Mask, lost: Mask) -> float:
    net = int(gained.sum()) - int(lost.sum())
    return net / max(int(before.sum()), SETTINGS.min_base * before.size)


def _inner_losses(before: Mask, lost: Mask) -> Mask:
    """The lost parts that hardly touch the cover's old edge: holes, and not a retreat."""
    parts, count = ndimage.label(ndimage.binary_closing(lost, iterations=2) | lost)
    nearest = ndimage.grey_dilation(parts, 7)
    rim = (nearest > 0) & ~ndimage.maximum_filter(parts > 0, 3)
    rims = np.bincount(nearest[rim], minlength=count + 1)
    open_rims = np.bincount(nearest[rim & ~before], minlength=count + 1)
    is_inner = open_rims < SETTINGS.min_open_rim * rims
    return np.asarray(lost & is_inner[parts])


def _leaves_the_old_front(before: Mask, lost: Mask) -> bool:
    """Whether a retreat has parted the cover, and left its old end standing."""
    around = ndimage.maximum_filter(lost, 7)
    parts, _ = ndimage.label(ndimage.binary_opening(before & ~lost))
    touching = np.setdiff1d(parts[around], [0])
    sizes = np.sort(np.bincount(parts.ravel())[touching])
    return len(sizes) > 1 and bool(sizes[-2] > SETTINGS.max_remnant * lost.sum())


class AreaChange(Check):
    name: ClassVar[str] = "area_change"
    cover: Cover
    direction: Literal["increase", "decrease", "unchanged"]
    # Shares of the area that the cover had.
    min_change: float = Field(default=0.05, gt=0)
    max_change: float | None = Field(default=None, gt=0)
    # Whether a loss must start at the edge. Left out, it must for water that dries.
    from_edge: bool | None = None

    def measure(self, scene: Scene) -> Measurement:
        trend = None if self.direction == "unchanged" else self.direction
        before, gained, lost = _shifts(scene, self.cover, trend)
        net = int(gained.sum()) - int(lost.sum())
        share = _net_share(before, gained, lost)
        area, unit = scene.area(net)
        sign = "+" if net >= 0 else ""
        amount = f"{sign}{scene.area_in_words(net)}"
        reason = f"The area of {cover_name(self.cover)} changed by {amount}, or {share:+.0%}."
        holds = self._accepts(share, self._least_change(scene))
        if holds and self.direction == "decrease" and self._must_start_at_edge(scene):
            holes = _inner_losses(before, lost)
            if (inner_share := share_of(holes, lost)) > 0.5:
                reason += f" But {inner_share:.0%} of the loss is in its middle, not at its edge."
                return Measurement(False, area, unit, reason, holes)
        return Measurement(holds, area, unit, reason, gained | lost)

    def _must_start_at_edge(self, scene: Scene) -> bool:
        if self.from_edge is not None:
            return self.from_edge
        if self.cover != "water" or wording.says(r"islands?|reclai?m\w+", scene.instruction):
            return False
        if not scene.has_reference:
            return wording.asks_for_drying(scene.instruction)
        # Whatever takes water from the middle does so in the reference too.
        before, _, lost = gained_and_lost(scene.expected, self.cover, "decrease")
        return share_of(_inner_losses(before, lost), lost) < 0.25

    def _least_change(self, scene: Scene) -> float:
        """A clearing in a vast forest is a small share of it, in the reference too."""
        if "min_change" in self.model_fields_set or self.direction == "unchanged":
            return self.min_change
        if not scene.has_reference:
            return self.min_change
        share = _net_share(*gained_and_lost(scene.expected, self.cover, self.direction))
        wanted = share if self.direction == "increase" else -share
        is_shown = wanted > SETTINGS.min_shown
        return min(self.min_change, wanted / 3) if is_shown else self.min_change

    def _accepts(self, share: float, least: float) -> bool:
        if self.direction == "unchanged":
            return abs(share) < least
        wanted = share if self.direction == "increase" else -share
        return least <= wanted <= (self.max_change or math.inf)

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
        trend: Trend = "increase" if self.motion == "advance" else "decrease"
        before, gained, lost = _shifts(scene, self.cover, trend)
        cover = cover_name(self.cover)
        swept = gained if self.motion == "advance" else lost
        contrary = lost if self.motion == "advance" else gained
        if swept.mean() < SETTINGS.min_swept or swept.sum() < SETTINGS.min_lead * contrary.sum():
            _, unit = scene.length(0)
            reason = f"The {cover} did not {self.motion}."
            return Measurement(False, 0.0, unit, reason, gained | lost)
        # Specks that are left in the swept ground are no edge.
        kept = before & ~ndimage.binary_closing(lost, iterations=3) & ~lost
        kept = without_specks(kept, SETTINGS.trace)
        if not kept.any():
            raise Undecidable(f"No {cover} is in both pictures, so its edge cannot be followed.")

        distance_map, nearest = ndimage.distance_transform_edt(~kept, return_indices=True)
        distances = distance_map[swept]
        steps = (np.indices(scene.shape) - nearest)[:, swept]  # (2, swept pixels)
        down, across = steps.mean(axis=1)
        bearing = math.degrees(math.atan2(across, -down))
        if self.motion == "retreat":
            bearing += 180

        length, unit = scene.length(float(np.quantile(distances, 0.95)))
        way = nearest_point(bearing)
        reason = f"The edge of the {cover} moved {length:,.0f} {unit} {way}."
        if distances.min() > SETTINGS.max_gap:
            fault = f"What changed does not touch the rest of the {cover}."
        elif self.motion == "retreat" and not self._retreats_from_front(scene):
            fault = f"The {cover} is lost behind its front, which stays where it was."
        elif self.direction is None:
            fault = ""
        elif math.hypot(down, across) <= SETTINGS.min_directedness * distances.mean():
            fault = f"The edge of the {cover} moved {length:,.0f} {unit}, but in no one direction."
        elif degrees_from(self.direction, bearing) > self.tolerance_degrees:
            fault = (
                f"The edge of the {cover} moved {length:,.0f} {unit} {way}, not {self.direction}."
            )
        else:
            fault = ""
        return Measurement(not fault, length, unit, fault or reason, swept)

    def _retreats_from_front(self, scene: Scene) -> bool:
        def has_front_stayed(shown: Scene) -> bool:
            before, _, lost = gained_and_lost(shown, self.cover, "decrease")
            is_hole = share_of(_inner_losses(before, lost), lost) > 0.5
            return is_hole or _leaves_the_old_front(before, lost)

        # Real ice breaks up as it goes, and then the reference's has too.
        is_excused = scene.has_reference and has_front_stayed(scene.expected)
        return is_excused or not has_front_stayed(scene)

    def advice(self) -> str:
        way = f" to the {self.direction}, with north at the top" if self.direction else ""
        action = "Extend" if self.motion == "advance" else "Pull back"
        cover = cover_name(self.cover)
        return f"{action} the {cover} from its present edge{way}. Keep it in one piece."
