"""Which way the arrows that an edit drew point."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field, field_validator
from scipy import ndimage, spatial

from rover_agent.geo.arrows import Arrow, covered_by, drawn_arrows
from rover_agent.geo.checks.base import Check
from rover_agent.geo.compass import POINTS, Compass, degrees_from, nearest_point
from rover_agent.geo.flows import Flow, Sense
from rover_agent.geo.measurement import Measurement
from rover_agent.geo.scene import Scene, Undecidable

_SYNONYMS = {
    "up": "north",
    "right": "east",
    "down": "south",
    "left": "west",
    "diverging": "apart",
    "converging": "together",
}


@dataclass(frozen=True)
class ArrowCheckSettings:
    """Shares of the arrows are by their length."""

    # With this share pointing as asked it is a yes, and with no more than `max_failing` a no.
    min_passing: float = 0.85
    max_failing: float = 0.76
    # The default tolerances, in degrees, of a compass point and of `apart` or `together`.
    compass_tolerance: float = 45.0
    spreading_tolerance: float = 60.0
    # Arrows that swirl this much lie on one loop, so it is a flaw if they disagree.
    one_loop: float = 0.75
    # The share of the reference's change that is arrows, if it is mainly arrows.
    mainly_arrows: float = 0.4
    # An arrow is near the reference's within this share of the picture's mean side, or within
    # `near_spread` of the spread of the reference's arrows. Beyond `far` times that it is far off.
    near: float = 0.15
    near_spread: float = 0.5
    far: float = 1.5
    # It runs the same way within this many degrees.
    like_degrees: float = 60.0
    # A loop is like the reference's within this factor of its size, and with no gap that is
    # wider than the reference's widest by this many degrees.
    like_size: float = 2.2
    extra_gap: float = 75.0


SETTINGS = ArrowCheckSettings()


class Arrows(Check):
    """The arrows that the edit drew point in `direction`, with north at the top."""

    name: ClassVar[str] = "arrows"
    direction: Compass | Literal["apart", "together"] | Sense
    tolerance_degrees: float | None = Field(default=None, gt=0, le=180)

    @field_validator("direction", mode="before")
    @classmethod
    def _any_name(cls, value: object) -> object:
        return _SYNONYMS.get(value.strip().lower(), value) if isinstance(value, str) else value

    def measure(self, scene: Scene) -> Measurement:
        found = self._of_arrows(scene)
        # Where only some arrows are as asked, the question may be about those alone.
        if found.holds is False and found.value and self._is_about_some(scene):
            return replace(found, holds=None, reason=f"{found.reason} It is not clear which count.")
        return found

    def _is_about_some(self, scene: Scene) -> bool:
        if not scene.has_input:
            return True
        if not scene.has_reference:
            return False
        try:
            expected = self._of_arrows(scene.expected)
        except Undecidable:
            return False
        return bool(not expected.holds and expected.value)

    def _of_arrows(self, scene: Scene) -> Measurement:
        drawn = drawn_arrows(scene)
        if self.direction == "clockwise" or self.direction == "counterclockwise":
            return circulation_of(scene, drawn, self.direction)
        arrows = _directed(drawn)
        if not arrows:
            found = _no_direction(scene, drawn)
            # One arrow with two heads is a common sign for spreading.
            return replace(found, holds=None) if drawn and self.direction == "apart" else found
        flow = Flow(arrows)
        mask = covered_by(arrows, scene.shape)
        if self.direction in POINTS:
            bearings = np.angle(1j * flow.headings, deg=True)
            degrees_off = degrees_from(self.direction, bearings)
            tolerance = self.tolerance_degrees or SETTINGS.compass_tolerance
        elif len(arrows) == 1 or abs(flow.headings.mean()) > math.cos(math.radians(25)):
            reason = f"{_headings(flow)} That is not {self.direction}."
            return Measurement(False, 0.0, "share", reason, mask)
        else:
            outward = flow.outward_angles
            degrees_off = outward if self.direction == "apart" else 180 - outward
            tolerance = self.tolerance_degrees or SETTINGS.spreading_tolerance
        share = float(flow.shares[degrees_off <= tolerance].sum())
        reason = f"{_headings(flow)} By length, {share:.0%} point {self.direction}."
        return Measurement(_verdict(share), share, "share", reason, mask)

    def advice(self) -> str:
        way = {
            "apart": "on both sides, each pointing away from the middle",
            "together": "on both sides, each pointing towards the middle",
            "clockwise": "in a loop that runs clockwise: top, right, bottom, left",
            "counterclockwise": "in a loop that runs counterclockwise: top, left, bottom, right",
        }.get(self.direction, f"that point {self.direction}, with north at the top")
        return f"Draw arrows {way}. Give each one clear head."


def circulation_of(scene: Scene, drawn: list[Arrow], sense: Sense) -> Measurement:
    """Return whether the `drawn` arrows circle in `sense`, with the share of them that does."""
    arrows = _directed(drawn)
    if not arrows:
        return _no_direction(scene, drawn)
    flow = Flow(arrows)
    mask = covered_by(arrows, scene.shape)
    if not flow.circles:
        return Measurement(False, 0.0, "share", f"{_headings(flow)} That is no loop.", mask)
    share = flow.clockwise_share if sense == "clockwise" else 1 - flow.clockwise_share
    if flow.sense:
        reason = f"The arrows circle {flow.sense}, and {share:.0%} of their length runs {sense}."
        return Measurement(flow.sense == sense, share, "share", reason, mask)
    # They may be two gyres, of which the question means one.
    is_one_loop = np.abs(flow.swirls).mean() >= SETTINGS.one_loop
    reason = f"The arrows do not agree: {share:.0%} of their length runs {sense}."
    return Measurement(False if is_one_loop else None, share, "share", reason, mask)


def arrows_like_reference(scene: Scene) -> Measurement | None:
    """Return whether the edit's arrows show the reference's flow, in about the same place.

    Returns None if the reference's change is not mainly arrows.
    """
    models = _reference_arrows(scene)
    if not models:
        return None
    try:
        drawn = drawn_arrows(scene)
    except Undecidable as doubt:
        return Measurement(None, reason=str(doubt))
    arrows = _directed(drawn)
    if not arrows:
        return _no_direction(scene, drawn)
    flow = Flow(arrows)
    model = Flow(models)
    side = math.sqrt(scene.shape[0] * scene.shape[1])
    reach = max(SETTINGS.near * side, SETTINGS.near_spread * model.radius)
    if model.sense and flow.sense:
        found = _loop_like(scene, flow, model, reach)
    else:
        found = _flow_like(flow, model, reach)
    return replace(found, mask=covered_by(arrows, scene.shape))


def _reference_arrows(scene: Scene) -> list[Arrow]:
    if not (scene.has_input and scene.has_reference):
        return []
    changed = scene.expected.change.mask
    # This spares the search where the reference is another photograph.
    if not changed.any() or changed.mean() > 0.3:
        return []
    try:
        arrows = _directed(drawn_arrows(scene.expected))
    except Undecidable:
        return []
    near_arrows = ndimage.maximum_filter(covered_by(arrows, scene.shape), 9)
    return arrows if near_arrows[changed].mean() >= SETTINGS.mainly_arrows else []


def _loop_like(scene: Scene, flow: Flow, model: Flow, reach: float) -> Measurement:
    if flow.sense != model.sense:
        reason = f"The arrows circle {flow.sense}, and the reference's {model.sense}."
        return Measurement(False, 0.0, "share", reason)
    share = 1 - flow.widest_gap / 360
    distance = abs(flow.centre - model.centre)
    length, unit = scene.length(distance)
    size = flow.radius / model.radius
    reason = (
        f"The arrows circle {flow.sense}, as the reference's do, in a loop {size:.1f} times as "
        f"large and {length:,.0f} {unit} away. Its widest gap is {flow.widest_gap:.0f} degrees."
    )
    is_whole = flow.widest_gap <= model.widest_gap + SETTINGS.extra_gap
    if not is_whole or distance > SETTINGS.far * reach:
        return Measurement(False, share, "share", reason)
    is_like = distance <= reach and max(size, 1 / size) <= SETTINGS.like_size
    return Measurement(is_like or None, share, "share", reason)


def _flow_like(flow: Flow, model: Flow, reach: float) -> Measurement:
    shown = _share_matched(model, flow, reach)
    right = _share_matched(flow, model, reach)
    share = min(shown, right)
    reason = (
        f"{_headings(flow)} They show {shown:.0%} of the reference's flow, "
        f"and {right:.0%} of them follow it."
    )
    if _verdict(share):
        return Measurement(True, share, "share", reason)
    # More arrows, beyond those of the reference, may be right too.
    loosely = min(
        _share_matched(model, flow, SETTINGS.far * reach),
        _share_matched(flow, model, np.inf),
    )
    return Measurement(False if _verdict(loosely) is False else None, share, "share", reason)


def _share_matched(flow: Flow, other: Flow, reach: float) -> float:
    """The share of the arrows of `flow` along which the nearest of `other` runs the same way."""
    tree = spatial.KDTree(np.column_stack([other.points.real, other.points.imag]))
    distances, nearest = tree.query(np.column_stack([flow.points.real, flow.points.imag]))
    turns = np.angle(flow.directions * np.conj(other.directions[nearest]), deg=True)
    is_matched = (distances <= reach) & (np.abs(turns) <= SETTINGS.like_degrees)
    by_arrow = np.bincount(flow.owners, is_matched) / np.bincount(flow.owners)
    return float(flow.shares[by_arrow >= 0.5].sum())


def _directed(arrows: list[Arrow]) -> list[Arrow]:
    return [arrow for arrow in arrows if not arrow.is_double]


def _no_direction(scene: Scene, drawn: list[Arrow]) -> Measurement:
    if drawn:
        reason = "Each arrow has a head at both ends, and so no direction."
        return Measurement(False, 0.0, "share", reason, covered_by(drawn, scene.shape))
    return Measurement(False, 0.0, "share", "No arrow was drawn.", scene.change.mask)


def _verdict(share: float) -> bool | None:
    if share >= SETTINGS.min_passing:
        return True
    return False if share <= SETTINGS.max_failing else None


def _headings(flow: Flow) -> str:
    """A sentence on where the arrows point, from left to right."""
    bearings = np.angle(1j * flow.headings[np.argsort(flow.middles.real)], deg=True)
    ways = list(dict.fromkeys(nearest_point(bearing) for bearing in bearings))
    if len(bearings) == 1:
        return f"The one arrow points {ways[0]}."
    listed = " and ".join(filter(None, [", ".join(ways[:-1]), ways[-1]]))
    return f"The {len(bearings)} arrows point {listed}."
