"""Choosing the boxes of one view: the detector's best, and those traced in the patch grid."""

from dataclasses import dataclass

import numpy as np

from rover_agent.geometry import Floats, areas, suppress
from rover_agent.perception.protocols import Proposals
from rover_agent.perception.regions import Regions
from rover_agent.perception.tiling import Window, cut_by_tile

# As a fraction of the view. A smaller box has nothing to read.
_MIN_BOX_SIDE = 1e-3


@dataclass(frozen=True)
class ProposalSettings:
    """Which boxes are kept, and how far each is trusted. Tuned with benchmarks/search.py."""

    # The most boxes taken from the detector in one view.
    detected: int = 64
    # The most boxes traced in one view's patch grid.
    traced: int = 32
    # The most boxes of both kinds that a tile adds to its image.
    per_tile: int = 32
    # Of two detected boxes that overlap by more than this, the less likely is dropped.
    detected_iou: float = 0.75
    # Trust in a detected box is its objectness to this power, which spares unfamiliar things.
    objectness_power: float = 0.35
    # The most trust that a traced box can have.
    traced_trust: float = 0.3
    # The quality of the box around the whole scene.
    scene_quality: float = 0.15


PROPOSING = ProposalSettings()


@dataclass(frozen=True)
class ImageView:
    """A whole image or one of its tiles, after both models have seen it."""

    image_size: tuple[int, int]
    window: Window
    regions: Regions
    proposals: Proposals


@dataclass(frozen=True)
class ReadBoxes:
    """Boxes in one view, with what was read in each."""

    # (n, 4), in fractions of the view.
    boxes: Floats
    # (n, width)
    vectors: Floats
    # (n,)
    quality: Floats
    # (n, classes). None where the detector was not asked.
    probabilities: Floats | None


def find_objects(view: ImageView) -> ReadBoxes | None:
    """Return the detected and then the traced boxes of a view, or None if it has none."""
    proposals = view.proposals
    detected = proposals.boxes.clip(0, 1)
    best = suppress(detected, proposals.objectness, PROPOSING.detected_iou)[: PROPOSING.detected]
    detected_trust = proposals.objectness[best] ** PROPOSING.objectness_power
    traced = view.regions.trace(PROPOSING.traced)
    traced_trust = PROPOSING.traced_trust * view.regions.support(traced)

    boxes = np.vstack([detected[best], traced])
    trust = np.append(detected_trust, traced_trust)
    # The detector saw no class in a traced box.
    probabilities = np.pad(proposals.probabilities[best], ((0, len(traced)), (0, 0)))

    has_area = areas(boxes) > _MIN_BOX_SIDE**2
    keep = has_area & ~cut_by_tile(boxes, view.window, view.image_size)
    if not keep.any():
        return None
    boxes = boxes[keep]
    vectors = view.regions.read(boxes)
    quality = trust[keep] * view.regions.fit(boxes, vectors)
    return ReadBoxes(boxes, vectors, quality, probabilities[keep])
