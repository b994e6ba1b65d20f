"""A change that stays within an area, or keeps out of it."""

from typing import ClassVar

from pydantic import Field
from scipy import ndimage

from rover_agent.geo.changes import main_change
from rover_agent.geo.checks.base import Check
from rover_agent.geo.covers import Cover, cover_name, input_cover
from rover_agent.geo.measurement import Measurement
from rover_agent.geo.overlap import share_of
from rover_agent.geo.scene import Scene
from rover_agent.media.alignment import Mask

# A line along a coast touches it, so the first two pixels are no trespass.
_EDGE = 5


def _stays_out(scene: Scene, forbidden: Mask, max_share: float, where: str) -> Measurement:
    made = main_change(scene.change)
    if not made.any():
        return Measurement(False, 0.0, "share", "Nothing has changed.")
    inside = ndimage.minimum_filter(forbidden, _EDGE)
    share = share_of(inside, made)
    # A route's ports lie on land in the reference too.
    if scene.has_reference and scene.expected is not scene:
        max_share += min(share_of(inside, main_change(scene.expected.change)), 5 * max_share)
    holds = share <= max_share
    reason = f"{share:.1%} of the change lies {where}."
    return Measurement(holds, share, "share", reason, made if holds else made & inside)


class Within(Check):
    """`area` is a cover of the input, or a mask file."""

    name: ClassVar[str] = "within"
    area: Cover
    # The share of the change that may lie outside.
    max_share: float = Field(default=0.01, ge=0, le=1)

    def measure(self, scene: Scene) -> Measurement:
        outside = ~input_cover(scene, self.area)
        return _stays_out(scene, outside, self.max_share, f"outside the {cover_name(self.area)}")

    def advice(self) -> str:
        return f"Keep the whole change on the {cover_name(self.area)}."


class Avoids(Check):
    """`area` is a cover of the input, or a mask file."""

    name: ClassVar[str] = "avoids"
    area: Cover
    # The share of the change that may lie in it.
    max_share: float = Field(default=0.01, ge=0, le=1)

    def measure(self, scene: Scene) -> Measurement:
        area = input_cover(scene, self.area)
        return _stays_out(scene, area, self.max_share, f"on the {cover_name(self.area)}")

    def advice(self) -> str:
        return f"Go round the {cover_name(self.area)}, and change nothing on it."
