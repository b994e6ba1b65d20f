"""Choosing the boxes of one view: the detector's best, and those traced in the patch grid."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from rover_agent.geometry import Floats, areas, suppress
from rover_agent.perception.protocols import Proposals
from rover_agent.perception.regions import Regions
from rover_agent.perception.tiling import Window, cut_by_tile

if TYPE_CHECKING:
    from rover_agent.perception.region_batch import RegionBatch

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
    per_tile: int = 48
    # The most boxes that a glance keeps.
    glimpsed: int = 40
    # Of two detected boxes that overlap by more than this, the less likely is dropped.
    detected_iou: float = 0.75
    # Trust in a detected box is its objectness to this power, which spares unfamiliar things.
    objectness_power: float = 0.35
    # The most trust that a traced box can have.
    traced_trust: float = 0.3
    # The quality of the box around the whole scene, and of a glance's rough boxes.
    scene_quality: float = 0.15


PROPOSING = ProposalSettings()


class DetectedView(NamedTuple):
    """A whole image or one of its tiles, after the detector has seen it."""

    image_size: tuple[int, int]
    window: Window
    proposals: Proposals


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


class _Chosen(NamedTuple):
    """The boxes of one view that are worth reading."""

    boxes: Floats
    trust: Floats
    probabilities: Floats


def find_objects(batch: "RegionBatch", views: Sequence[DetectedView]) -> list[ReadBoxes]:
    """Return the detected and then the traced boxes of each view. A view may have none."""
    traced = batch.trace(PROPOSING.traced)
    chosen = [
        _chosen(view, own, batch.support(own)) for view, own in zip(views, traced, strict=True)
    ]
    return _read(batch, chosen)


def glimpse_objects(batch: "RegionBatch") -> list[ReadBoxes]:
    """Return the most telling patches of each image, with rough boxes. No detector is asked."""
    found = []
    for boxes, vectors in zip(*batch.peaks(PROPOSING.glimpsed), strict=True):
        quality = np.full(len(boxes), PROPOSING.scene_quality, np.float32)
        found.append(ReadBoxes(boxes, vectors, quality, np.zeros((len(boxes), 0), np.float32)))
    return found


def _chosen(view: DetectedView, traced: Floats, support: Floats) -> _Chosen:
    proposals = view.proposals
    detected = proposals.boxes.clip(0, 1)
    best = suppress(detected, proposals.objectness, PROPOSING.detected_iou, PROPOSING.detected)
    detected_trust = proposals.objectness[best] ** PROPOSING.objectness_power

    boxes = np.vstack([detected[best], traced])
    trust = np.append(detected_trust, PROPOSING.traced_trust * support)
    # The detector saw no class in a traced box.
    probabilities = np.pad(proposals.probabilities[best], ((0, len(traced)), (0, 0)))

    has_area = areas(boxes) > _MIN_BOX_SIDE**2
    keep = has_area & ~cut_by_tile(boxes, view.window, view.image_size)
    return _Chosen(boxes[keep], trust[keep], probabilities[keep])


def _read(batch: "RegionBatch", chosen: Sequence[_Chosen]) -> list[ReadBoxes]:
    boxes = [one.boxes for one in chosen]
    if not any(map(len, boxes)):  # an encoder need not be able to read no regions
        return [ReadBoxes(none, none, trust, guesses) for none, trust, guesses in chosen]
    vectors = batch.read(boxes)
    fits = batch.fit(boxes, vectors)
    return [
        ReadBoxes(one.boxes, its_vectors, one.trust * fit, one.probabilities)
        for one, its_vectors, fit in zip(chosen, vectors, fits, strict=True)
    ]
