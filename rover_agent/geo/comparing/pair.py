"""An edit's change beside the reference's, as masks."""

from functools import cached_property

import numpy as np
from scipy import ndimage

from rover_agent.geo.changes import (
    EIGHT_NEIGHBOURS,
    difference,
    foreign_colours,
    is_redrawn,
    main_change,
    without_specks,
)
from rover_agent.geo.comparing.limits import SETTINGS
from rover_agent.geo.scene import Scene
from rover_agent.geo.wording import Half
from rover_agent.media.alignment import Mask


class ChangePair:
    """What the edit in `scene` changed, beside what the reference changed.

    With `any_colour`, the change is a mark whose colour the task leaves open. With `side`, only
    that half of it is compared.
    """

    def __init__(self, scene: Scene, *, any_colour: bool = False, side: Half | None = None) -> None:
        self.scene = scene
        self.any_colour = any_colour
        self.wanted = main_change(scene.expected.change) & scene.valid
        self.made = main_change(scene.change) & ~self._lesser_changes()
        self._distance, nearest = ndimage.distance_transform_edt(~self.wanted, return_indices=True)
        # For each pixel, the indices of the nearest one that the reference changed.
        self.nearest = tuple(nearest)
        self._within = _half(self.wanted, side)
        self.wanted &= self._within
        self.made &= self._within

    def _lesser_changes(self) -> Mask:
        """Where a real reference differs a little from the input, and the edit does likewise."""
        scene = self.scene
        if not is_redrawn(scene.expected.change):
            return np.zeros(scene.shape, bool)
        from_reference = difference(scene.reference.pixels, scene.after.pixels)
        return np.asarray(~self.wanted & (from_reference < scene.change.strength / 2))

    @cached_property
    def reach(self) -> float:
        """How far from the reference's change the edit's may lie, in pixels."""
        area = float(self.wanted.mean())
        added = min((SETTINGS.growth - 1) * area, SETTINGS.max_taken * (1 - area))
        reach = np.quantile(self._distance[::2, ::2], min(area + added, 1))
        return float(np.clip(reach, SETTINGS.min_reach, SETTINGS.max_reach))

    @cached_property
    def elsewhere(self) -> Mask:
        """What the edit changed, away from the reference's change."""
        return np.asarray(self.made & (self._distance > self.reach))

    @cached_property
    def missed(self) -> Mask:
        """What the reference changed, away from the edit's change."""
        return np.asarray(self.wanted & (ndimage.distance_transform_edt(~self.made) > self.reach))

    @cached_property
    def left_over(self) -> Mask:
        """Ground of the kind that the reference changes, which it leaves: the rest of a lake."""
        pixels = self.scene.before.pixels
        is_like = ~foreign_colours(pixels, pixels[self.wanted], min_share=0.02)
        is_left = ~ndimage.maximum_filter(self.scene.expected.change.mask, 3)
        solid = ndimage.binary_opening(is_like & is_left & self._within, EIGHT_NEIGHBOURS)
        return without_specks(solid, SETTINGS.min_left_over)

    @cached_property
    def erased(self) -> Mask:
        """The parts of what is left over that the edit has changed from end to end."""
        parts, count = ndimage.label(self.left_over)
        changed = ndimage.mean(self.made, parts, range(count + 1)) if count else [0]
        return np.asarray(self.left_over & (np.array(changed) > SETTINGS.whole)[parts])


def _half(mask: Mask, side: Half | None) -> Mask:
    """The picture on one side of the middle of `mask`, or all of it."""
    if side is None or not mask.any():
        return np.ones_like(mask)
    rows, columns = np.mgrid[: mask.shape[0], : mask.shape[1]]
    along: np.ndarray = {"north": -rows, "south": rows, "west": -columns, "east": columns}[side]
    return np.asarray(along >= np.median(along[mask]))
