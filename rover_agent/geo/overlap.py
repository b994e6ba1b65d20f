"""How well a drawn area matches the true one."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from rover_agent.geo.changes import EIGHT_NEIGHBOURS
from rover_agent.media.alignment import Mask

# An outline may miss by two pixels.
_OUTLINE = 5
# Wrong areas within this many pixels of each other are one mistake, as on two banks of a river.
_ONE_MISTAKE = 13
# One mistake may have this share of the error that is allowed in all.
_MISTAKE_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Overlap:
    iou: float
    # The largest solid part that is missing or too much, as a share of the true area.
    largest_mistake: float
    wrong: Mask

    def reaches(self, min_iou: float) -> bool:
        """A high IoU can hide a whole continent that is left out, so no mistake may be large."""
        return self.iou >= min_iou and self.largest_mistake <= _MISTAKE_SHARE * (1 - min_iou) + 1e-9

    def in_words(self) -> str:
        words = f"at IoU {self.iou:.2f}"
        if self.largest_mistake < 0.01:
            return words
        return f"{words}, and its largest mistake is {self.largest_mistake:.0%} of the area"


def overlap_of(drawn: Mask, expected: Mask, judged: Mask) -> Overlap | None:
    """Compare two masks where `judged` is set. Returns None if both are too thin to measure."""
    on_outline = ndimage.maximum_filter(expected, _OUTLINE) != ndimage.minimum_filter(
        expected, _OUTLINE
    )
    clear = judged & ~on_outline
    union = int(((drawn | expected) & clear).sum())
    if not union:
        return None
    wrong = (drawn ^ expected) & clear
    # A slightly wider or narrower area is wrong all round, but nowhere solidly.
    solid = ndimage.binary_opening(wrong, np.ones((_OUTLINE, _OUTLINE)))
    mistake = largest_part(solid, _ONE_MISTAKE) / max(int((expected & judged).sum()), 1)
    return Overlap(1 - int(wrong.sum()) / union, mistake, wrong)


def part_sizes(mask: Mask, gap: int = 3) -> np.ndarray:
    """Return the pixels in each part of `mask`. Parts nearer than `gap` are one."""
    parts, count = ndimage.label(ndimage.maximum_filter(mask, gap), EIGHT_NEIGHBOURS)
    return np.bincount(parts[mask], minlength=count + 1)[1:]


def largest_part(mask: Mask, gap: int = 3) -> int:
    """Return the pixels in the largest part of `mask`."""
    return int(part_sizes(mask, gap).max(initial=0))


def share_of(part: Mask, whole: Mask) -> float:
    """Return the share of `whole` that lies in `part`, or 0 if it is empty."""
    return int((part & whole).sum()) / max(int(whole.sum()), 1)
