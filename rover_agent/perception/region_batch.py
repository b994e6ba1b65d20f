"""Reading boxes from a batch of patch grids, and finding boxes in them, on the grids' device.

Boxes are fractions of an image. What goes in and out is a NumPy array for each image.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rover_agent.geometry import Floats, areas
from rover_agent.perception.grids import GridBatch, float_tensor
from rover_agent.perception.tracing import BOX_TRACING, hottest_boxes

# Lower logits would give denormal weights, which are very slow on a CPU.
_MIN_LOGIT = -40


@dataclass(frozen=True)
class RegionReadingSettings:
    """How a box or a patch becomes a vector and a name. Tuned with benchmarks/search.py."""

    # The width of the bell that weights a box's patches, since its corners are mostly background.
    centre_spread: float = 0.4
    # How much of the encoder's own attention is kept within a box.
    box_focus: float = 0.25
    # Multiplies the cosines before the everyday names compete for a vector.
    name_sharpness: float = 50.0
    # How strongly a patch is read together with those that look like it...
    lookalike_pull: float = 3.0
    # ...and from about how many patches away.
    smoothing_patches: float = 1.5


@dataclass(frozen=True)
class BoxFitSettings:
    """How a box is compared with the ring around it. Tuned with benchmarks/search.py."""

    # The ring's thickness, as a share of the box's size. Half a patch is added.
    ring_share: float = 0.25
    # This share of the box counts as empty ring, which favours a box at the frame's edge.
    empty_ring: float = 0.2
    # No box fits worse than this.
    min_fit: float = 0.02


@dataclass(frozen=True)
class SurroundingsSettings:
    """Which names are listed as being around a box. Tuned with benchmarks/search.py."""

    # The most names for one box.
    names: int = 3
    # The distance, as a fraction of the image, over which a patch's weight falls to 1/e.
    reach: float = 0.12
    # How much of a name's presence in the whole image is taken off.
    common_share: float = 0.8
    # A name that is left with less is not listed.
    min_presence: float = 0.008


@dataclass(frozen=True)
class PeakBoxSettings:
    """How a single patch gets a rough box. Tuned with benchmarks/speed.py."""

    # Patches with this cosine to it are taken for the same thing...
    alike_cosine: float = 0.8
    # ...if they lie within about this many patches.
    reach_patches: float = 5.0


REGION_READING = RegionReadingSettings()
BOX_FIT = BoxFitSettings()
PEAK_BOXES = PeakBoxSettings()
SURROUNDINGS = SurroundingsSettings()


class Naming(NamedTuple):
    """What the everyday names make of one image's boxes. Each name is an index."""

    labels: list[int]
    # The log-sum-exp of each box's logits.
    backgrounds: list[float]
    surroundings: list[list[int]]


class RegionBatch:
    """Encoded images, and what their patches look like in everyday names."""

    def __init__(self, grids: GridBatch, name_vectors: Floats) -> None:
        self.shape = grids.shape
        self._grids = grids
        self._device = grids.features.device
        self._name_array = name_vectors
        self._images, self._patch_count = grids.features.shape[:2]

    def read(self, boxes: Sequence[Floats]) -> list[Floats]:
        """Return a unit vector for each box: from (n, 4) to (n, width) for each image."""
        weights = self._cover(self._stacked(boxes), REGION_READING.centre_spread)
        return _unstacked(self._grids.read(weights, REGION_READING.box_focus), boxes)

    def read_masks(self, covers: Sequence[Floats]) -> list[Floats]:
        """Return a unit vector for each cover of the patches, which are (n, rows, columns)."""
        weights = self._stacked(covers).flatten(2) + 1e-12
        return _unstacked(self._grids.read(weights, REGION_READING.box_focus), covers)

    def read_scenes(self) -> Floats:
        """Return exactly the model's own vector for each whole image: (images, width)."""
        weights = torch.ones(self._images, 1, self._patch_count, device=self._device)
        return self._grids.read(weights, 1.0)[:, 0].cpu().numpy()

    @cached_property
    def patch_vectors(self) -> Tensor:
        """(images, patches, width). A lone patch is noisy, so each is read with its look-alikes."""
        features = self._grids.features
        features = functional.normalize(features - features.mean(dim=1, keepdim=True), dim=2)
        closeness = _closeness(self.shape, REGION_READING.smoothing_patches, self._device)
        logits = closeness.baddbmm(features, features.mT, alpha=REGION_READING.lookalike_pull)
        return self._grids.skim(logits.clamp_(min=_MIN_LOGIT).softmax(dim=2))

    def trace(self, limit: int) -> list[Floats]:
        """Return up to `limit` boxes around connected patches that look alike, strongest first.

        They need no detector, so they also find what it was not trained on.
        """
        peaks = self._patch_names.amax(dim=1)  # (images, names)
        strongest = peaks.topk(min(BOX_TRACING.names, peaks.shape[1])).indices
        heat = self._patch_names.take_along_dim(strongest[:, None], dim=2).mT
        heat = heat.reshape(self._images, -1, *self.shape).contiguous()
        heat = functional.interpolate(heat, scale_factor=BOX_TRACING.upsampling, mode="bilinear")
        highest = heat.amax(dim=(2, 3), keepdim=True)
        is_hot = torch.stack([heat > level * highest for level in BOX_TRACING.contour_levels], 2)
        maps = zip(heat.cpu().numpy(), is_hot.cpu().numpy(), strict=True)
        return [hottest_boxes(its_heat, its_mask, limit) for its_heat, its_mask in maps]

    def peaks(self, limit: int) -> tuple[list[Floats], list[Floats]]:
        """Return rough boxes and vectors for up to `limit` patches, each the best of some name.

        A small thing shows in one patch, and would be lost in the vector of a traced box.
        """
        strength, best_patch = self._patch_names.max(dim=1)  # (images, names)
        by_patch = strength.new_zeros(self._images, self._patch_count)
        by_patch.scatter_reduce_(1, best_patch, strength, "amax")
        chosen = by_patch.topk(min(limit, self._patch_count))
        vectors = self.patch_vectors.take_along_dim(chosen.indices[..., None], dim=1)
        boxes = self._boxes_around(chosen.indices, vectors)
        counts = chosen.values.count_nonzero(dim=1).tolist()
        return _first_rows(boxes, counts), _first_rows(vectors, counts)

    def _boxes_around(self, patches: Tensor, vectors: Tensor) -> Tensor:
        """(images, patches given, 4): boxes with the spread of each one's nearby look-alikes."""
        rows, columns = self.shape
        is_alike = vectors @ self.patch_vectors.mT > PEAK_BOXES.alike_cosine
        nearness = _closeness(self.shape, PEAK_BOXES.reach_patches, self._device)[0, patches].exp()
        weights = functional.normalize(nearness * is_alike, p=1, dim=2)
        cells = float_tensor(np.indices(self.shape)[::-1].reshape(2, -1).T).to(self._device) + 0.5
        centres = weights @ cells
        variances = weights @ cells**2 - centres**2
        # An evenly filled span of n cells has the variance (n² - 1) / 12.
        half_sides = (12 * variances + 1).sqrt() / 2
        corners = torch.cat([centres - half_sides, centres + half_sides], dim=2)
        return (corners / corners.new_tensor([columns, rows, columns, rows])).clamp(0, 1)

    def support(self, boxes: Floats) -> Floats:
        """Return 1 for each box, or less for one of few patches, which may echo other places."""
        patches = areas(boxes) * self._patch_count
        return np.asarray(np.minimum(patches / BOX_TRACING.convincing_patches, 1))

    def fit(self, boxes: Sequence[Floats], vectors: Sequence[Floats]) -> list[Floats]:
        """Return nearly 1 where what a box shows stops at its edge, and 0 where it goes on."""
        corners = self._stacked(boxes)
        shares = self._name_shares(self._stacked(vectors))
        likeness = shares @ self._patch_names.mT  # (images, boxes, patches)
        sizes = corners[..., 2:] - corners[..., :2]
        margin = sizes * BOX_FIT.ring_share + 0.5 / self.shape[1]
        cover = self._cover(corners)
        ring = self._cover(corners + torch.cat([-margin, margin], dim=2)) - cover
        box_area = cover.sum(dim=2)
        ring_area = ring.sum(dim=2) + BOX_FIT.empty_ring * box_area
        within = (likeness * cover).sum(dim=2) / box_area
        around = (likeness * ring).sum(dim=2) / ring_area
        contrast = 1 - around / (within + 1e-20)
        return _unstacked(contrast.clamp(BOX_FIT.min_fit, 1), boxes)

    def name(
        self,
        boxes: Sequence[Floats],
        vectors: Sequence[Floats],
        bonuses: Sequence[Floats],
        logit_scale: float,
    ) -> list[Naming]:
        """Name each box and what is around it. `bonuses` (n, names) sway only the labels."""
        logits = logit_scale * (self._stacked(vectors) @ self._names.T)  # (images, boxes, names)
        labels = (logits + self._stacked(bonuses)).argmax(dim=2)
        around = self._surroundings(self._stacked(boxes), labels)
        parts = zip(labels.tolist(), logits.logsumexp(dim=2).tolist(), around.tolist(), strict=True)
        namings = []
        for count, (own, backgrounds, others) in zip(map(len, boxes), parts, strict=True):
            listed = [[name for name in row if name >= 0] for row in others[:count]]
            namings.append(Naming(own[:count], backgrounds[:count], listed))
        return namings

    def _surroundings(self, boxes: Tensor, labels: Tensor) -> Tensor:
        """(images, boxes, listed names), with -1 for none.

        This is Sift: names from the patches outside a box, less what the whole image shares.
        """
        nearby = self._nearness(boxes) @ self._patch_names  # (images, boxes, names)
        common = self._patch_names.mean(dim=1, keepdim=True)
        presence = nearby - SURROUNDINGS.common_share * common
        strongest = presence.scatter(2, labels[..., None], 0).topk(SURROUNDINGS.names)
        return strongest.indices.where(strongest.values > SURROUNDINGS.min_presence, -1)

    def _nearness(self, boxes: Tensor) -> Tensor:
        """(images, boxes, patches): 0 within a box, and falling with the distance from it."""
        rows, columns = self.shape
        across = _axis_gap(boxes[..., 0], boxes[..., 2], columns)
        down = _axis_gap(boxes[..., 1], boxes[..., 3], rows)
        distances = (down[..., None] ** 2 + across[..., None, :] ** 2).sqrt().flatten(2)
        is_outside = self._cover(boxes) < 1e-6
        weights = (distances / -SURROUNDINGS.reach).exp() * is_outside
        return weights / (weights.sum(dim=2, keepdim=True) + 1e-9)

    def _cover(self, boxes: Tensor, spread: float | None = None) -> Tensor:
        """(images, boxes, patches): how much of each patch lies in each box. It is never zero."""
        rows, columns = self.shape
        across = _axis_cover(boxes[..., 0], boxes[..., 2], columns, spread)
        down = _axis_cover(boxes[..., 1], boxes[..., 3], rows, spread)
        return (down[..., None] * across[..., None, :]).flatten(2) + 1e-20

    @cached_property
    def _names(self) -> Tensor:
        """(names, width)."""
        return float_tensor(self._name_array).to(self._device)

    def _name_shares(self, vectors: Tensor) -> Tensor:
        """(images, vectors, names): each row sums to 1."""
        return (vectors @ self._names.T).mul_(REGION_READING.name_sharpness).softmax(dim=2)

    @cached_property
    def _patch_names(self) -> Tensor:
        """(images, patches, names)."""
        return self._name_shares(self.patch_vectors)

    def _stacked(self, arrays: Sequence[Floats]) -> Tensor:
        """(images, the most rows, ...): each image's rows, and then zeros."""
        stack = np.zeros((len(arrays), max(map(len, arrays)), *arrays[0].shape[1:]), np.float32)
        for own, rows in zip(stack, arrays, strict=True):
            own[: len(rows)] = rows
        return torch.from_numpy(stack).to(self._device)


def _unstacked(stack: Tensor, like: Sequence[Floats]) -> list[Floats]:
    """Each image's rows, of which there are as many as in `like`."""
    return _first_rows(stack, [len(rows) for rows in like])


def _first_rows(stack: Tensor, counts: Sequence[int]) -> list[Floats]:
    return [own[:count] for own, count in zip(stack.cpu().numpy(), counts, strict=True)]


@cache
def _closeness(shape: tuple[int, int], spread: float, device: torch.device) -> Tensor:
    """(1, patches, patches): the logarithm of a bell around each patch."""
    cells = np.indices(shape).reshape(2, -1)
    squared_distances = ((cells[:, None] - cells[:, :, None]) ** 2).sum(axis=0)
    return float_tensor(squared_distances / (-2 * spread**2))[None].to(device)


def _axis_cover(low: Tensor, high: Tensor, cells: int, spread: float | None) -> Tensor:
    """(images, boxes, cells): how much of each cell on an axis lies between `low` and `high`."""
    edges = torch.linspace(0, 1, cells + 1, device=low.device)
    start = edges[:-1].maximum(low[..., None])
    end = edges[1:].minimum(high[..., None])
    cover = (end - start).clamp(min=0) * cells
    if spread is None:
        return cover
    from_centre = (start + end - (low + high)[..., None]) / 2
    offset = from_centre / ((high - low)[..., None] + 1e-6)
    return cover * (-0.5 * (offset.clamp(-1, 1) / spread) ** 2).exp()


def _axis_gap(low: Tensor, high: Tensor, cells: int) -> Tensor:
    """(images, boxes, cells): how far each cell's centre lies outside `low` and `high`."""
    centres = (torch.arange(cells, device=low.device) + 0.5) / cells
    return (low[..., None] - centres).maximum(centres - high[..., None]).clamp(min=0)
