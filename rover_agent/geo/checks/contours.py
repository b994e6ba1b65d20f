"""What a flood's surface and a snowline share: each lies at one height."""

from typing import Literal

import numpy as np
from pydantic import Field

from rover_agent.geo import wording
from rover_agent.geo.checks.base import Check
from rover_agent.geo.scene import Scene, TaskLacks
from rover_agent.geometry import Floats
from rover_agent.media.alignment import Mask

# The IoU of the ground beyond the edit's contour with that beyond the asked one.
_SAME_HEIGHT_IOU = 0.75


def best_contour(heights: Floats, below: Mask, ground: Mask) -> float:
    """Return the height that best parts `below` from the rest of `ground`."""
    order = np.argsort(heights[ground], kind="stable")
    votes = np.where(below[ground][order], 1, -1).cumsum()
    return float(heights[ground][order][votes.argmax()])


def height_in_words(scene: Scene, height: float) -> str:
    return f"{height:,.0f} m" if scene.has_heights else f"grey level {255 * height:.0f}"


class AtHeight(Check):
    # In the elevation model's unit. Left out, a height in the instruction is taken.
    height: float | Literal["any"] | None = None
    # Left out, the area beyond the contour must be about right.
    tolerance: float | None = Field(default=None, gt=0)

    def _asked_height(self, scene: Scene, in_reference: float | None) -> float | None:
        if self.height == "any":
            return None
        if self.height is not None:
            if not scene.has_heights:
                raise TaskLacks("A `height` needs an elevation model with real heights.")
            return self.height
        if not wording.states_quantity(scene.instruction):
            return None
        # The reference also settles "by 20 m", and a model whose heights are only greys.
        if in_reference is not None:
            return in_reference
        stated = wording.height_in(scene.instruction) if scene.has_heights else None
        if stated is None:
            return None
        return stated if scene.elevation.min() <= stated <= scene.elevation.max() else None

    def _is_at(self, found: float, asked: float, area_iou: float) -> bool:
        if self.tolerance is not None:
            return abs(found - asked) <= self.tolerance
        return area_iou >= _SAME_HEIGHT_IOU
