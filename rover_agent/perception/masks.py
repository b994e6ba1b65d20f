"""From a segmenter's masks to the boxes and patch weights that the encoder reads."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from rover_agent.errors import RoverError
from rover_agent.evidence import Box
from rover_agent.geometry import Floats, Ints, Mask, suppress
from rover_agent.perception.protocols import Masks, Segmenter
from rover_agent.perception.tiling import around, cropped, to_fractions


@dataclass(frozen=True)
class MaskSettings:
    """Which masks are kept. Measured with benchmarks/contents.py."""

    # A mask is stable if it hardly changes when its logits are shifted by this much.
    stability_shift: float = 1.0
    # A mask of fewer cells is noise.
    min_cells: int = 4
    # Of two masks whose boxes overlap by more than this, the less trusted is dropped.
    max_iou: float = 0.75
    # An outline is made in a window with this share of the box's longer side added all round.
    outline_margin: float = 0.5


MASKING = MaskSettings()


@dataclass(frozen=True)
class Segments:
    """Distinct masks of one picture, the most trusted first."""

    # (n, rows, columns)
    masks: Mask
    # (n, 4), in fractions of the picture.
    boxes: Floats
    # (n,): the model's own rating times the mask's stability.
    trust: Floats

    def taking(self, rows: Ints) -> "Segments":
        """Return only these of the segments."""
        return Segments(self.masks[rows], self.boxes[rows], self.trust[rows])

    def within(self, part: Floats, shape: tuple[int, int]) -> Floats:
        """Return each mask's cover of a grid of this shape over `part`, a box in fractions."""
        _, rows, columns = self.masks.shape
        left, top, right, bottom = map(float, part * (columns, rows, columns, rows))
        pictures = (Image.fromarray(mask.astype(np.float32)) for mask in self.masks)
        box = (left, top, right, bottom)
        covers = [picture.resize(shape[::-1], Image.Resampling.BOX, box) for picture in pictures]
        return np.stack([np.asarray(cover) for cover in covers])


def segments_of(found: Masks) -> Segments:
    """Return the distinct, usable masks."""
    if found.logits.ndim != 3 or found.ratings.shape != found.logits.shape[:1]:
        raise RoverError(
            "A segmenter must give logits (n, rows, columns) and ratings (n,); got "
            f"{found.logits.shape} and {found.ratings.shape}."
        )
    is_usable = (found.logits > 0).sum(axis=(1, 2)) >= MASKING.min_cells
    logits = found.logits[is_usable]
    masks = logits > 0
    narrow = (logits > MASKING.stability_shift).sum(axis=(1, 2))
    wide = (logits > -MASKING.stability_shift).sum(axis=(1, 2))
    trust = (found.ratings[is_usable].clip(0, 1) * narrow / wide).astype(np.float32)
    left, right = _extent(masks.any(axis=1))
    top, bottom = _extent(masks.any(axis=2))
    boxes = np.column_stack([left, top, right, bottom]).astype(np.float32)
    return Segments(masks, boxes, trust).taking(suppress(boxes, trust, MASKING.max_iou))


def _extent(is_covered: Mask | np.bool_) -> tuple[Floats, Floats]:
    """From (masks, cells) along one axis to the fractions at which each starts and ends."""
    covered = np.asarray(is_covered)
    cells = covered.shape[1]
    return covered.argmax(axis=1) / cells, 1 - covered[:, ::-1].argmax(axis=1) / cells


def point_grid(side: int) -> Floats:
    """Return side by side points, in fractions, row by row."""
    steps = (np.arange(side) + 0.5) / side
    return np.array([(x, y) for y in steps for x in steps], np.float32)


def outline(segmenter: Segmenter, image: Image.Image, size: tuple[int, int], box: Box) -> Mask:
    """Return the mask of what a box frames, at the full `size` of which `image` may be a copy."""
    # A segmenter's masks are coarse, so it is shown only the box's surroundings.
    window = around(box, size, MASKING.outline_margin)
    left, top, right, bottom = window
    prompt = to_fractions(np.array([box], np.float32), window)
    logits = segmenter.encode(cropped(image, size, window)).in_boxes(prompt).logits
    if logits.ndim != 3 or len(logits) != 1:
        raise RoverError(f"A segmenter must give one mask for a box; got {logits.shape}.")
    coarse = Image.fromarray(logits[0].astype(np.float32))
    fine = coarse.resize((right - left, bottom - top), Image.Resampling.BILINEAR)
    mask = np.zeros(size[::-1], bool)
    mask[top:bottom, left:right] = np.asarray(fine) > 0
    return mask
