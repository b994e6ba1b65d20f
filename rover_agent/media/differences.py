"""Where two photos of one view differ, once the camera's shift and its exposure are taken out."""

from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage

from rover_agent.geometry import Floats, Mask
from rover_agent.media.alignment import Alignment, align, levels
from rover_agent.media.decode import reduced


@dataclass(frozen=True)
class DifferenceSettings:
    """Measured with benchmarks/compare.py."""

    # The longer side at which the photos are compared, and the blur that hides noise, in pixels.
    side: int = 384
    blur: float = 1.5
    # A pixel has changed if a channel, from 0 to 1, differs by more than this.
    tolerance: float = 0.08
    # The exposure of one photo may be up to this many times that of the other.
    max_gain: float = 2.0


DIFFERENCE = DifferenceSettings()


@dataclass(frozen=True)
class Overlay:
    """A second photo laid over a first. Boxes are fractions of a photo."""

    # Both have the first photo's shape: where the second shows something else, and anything.
    changed: Mask
    shared: Mask
    # From (x, y, 1) in the first photo to the same in the second.
    matrix: Floats

    @property
    def agreement(self) -> float:
        """The share of the first photo that the second shows unchanged."""
        return float((self.shared & ~self.changed).mean())

    def in_first(self, boxes: Floats) -> Floats:
        """Return where boxes of the second photo lie in the first."""
        corners = boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]  # (boxes, 4, 2)
        inverse = np.linalg.inv(self.matrix)
        moved = corners @ inverse[:2, :2].T + inverse[:2, 2]
        return np.hstack([moved.min(axis=1), moved.max(axis=1)]).astype(np.float32)

    def shares(self, box: Floats) -> tuple[float, float]:
        """Return how much of a box of the first photo has changed, and how much both show."""
        height, width = self.changed.shape
        left, top, right, bottom = box * (width, height, width, height)
        rows = slice(max(0, int(top)), max(0, int(np.ceil(bottom))))
        columns = slice(max(0, int(left)), max(0, int(np.ceil(right))))
        shared = int(self.shared[rows, columns].sum())
        area = max(1.0, (right - left) * (bottom - top))
        return self.changed[rows, columns].sum() / max(1, shared), min(1.0, shared / area)


def overlay(first: Image.Image, second: Image.Image) -> Overlay:
    """Return the second photo laid over the first, as well as it can be."""
    first = reduced(first, DIFFERENCE.side)
    second = second.resize(first.size, Image.Resampling.LANCZOS)
    # On a plain backdrop the alignment may follow a thing that moved, so no move is tried too.
    alignments = (Alignment(np.eye(3), 0.0), align(first, second, any_pose=True))
    overlays = [_laid(first, second, alignment) for alignment in alignments]
    return max(overlays, key=lambda one: one.agreement)


def _laid(first: Image.Image, second: Image.Image, alignment: Alignment) -> Overlay:
    fixed = _smooth(first)
    moving, shared = alignment.apply(_smooth(second))
    # A median is not swayed by the things that changed.
    gain = np.median((fixed[shared] + 1e-2) / (moving[shared] + 1e-2), axis=0)
    gain = gain.clip(1 / DIFFERENCE.max_gain, DIFFERENCE.max_gain)
    difference = np.abs(fixed - (gain * moving).clip(0, 1)).max(axis=2)
    to_pixels = np.diag([first.width, first.height, 1])
    matrix = np.linalg.inv(to_pixels) @ alignment.matrix @ to_pixels
    return Overlay(shared & (difference > DIFFERENCE.tolerance), shared, matrix.astype(np.float32))


def _smooth(image: Image.Image) -> Floats:
    blurred = ndimage.gaussian_filter(levels(image), DIFFERENCE.blur, axes=(0, 1))
    return np.asarray(blurred, np.float32)
