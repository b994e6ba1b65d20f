"""Reading boxes from a patch grid, and finding boxes in it. Boxes are fractions of the image."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage
from scipy.special import softmax

from rover_agent.geometry import Floats, areas, suppress, unit
from rover_agent.perception.protocols import PatchGrid
from rover_agent.perception.tiling import Window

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
class BoxTracingSettings:
    """How boxes are traced around like patches. Tuned with benchmarks/search.py."""

    # How many of the strongest everyday names are traced.
    names: int = 40
    # Each name is outlined at these shares of its peak.
    contour_levels: tuple[float, ...] = (0.3, 0.6)
    # Outlines are drawn on a grid this many times as fine as the patches.
    upsampling: int = 3
    # A smaller area, in patches, gets no box.
    min_patches: float = 1.5
    # Of two traced boxes that overlap by more than this, the weaker is dropped.
    max_iou: float = 0.7
    # A traced box of this many patches has full support.
    convincing_patches: int = 16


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


REGION_READING = RegionReadingSettings()
BOX_TRACING = BoxTracingSettings()
BOX_FIT = BoxFitSettings()
SURROUNDINGS = SurroundingsSettings()


def _axis_cover(low: Floats, high: Floats, cells: int, spread: float | None) -> Floats:
    """(boxes, cells): how much of each cell along one axis lies between `low` and `high`."""
    edges = np.linspace(0, 1, cells + 1, dtype=np.float32)
    start = np.maximum(edges[:-1], low[:, None])
    end = np.minimum(edges[1:], high[:, None])
    cover = (end - start).clip(min=0) * cells
    if spread is not None:
        from_centre = (start + end - (low + high)[:, None]) / 2
        offset = from_centre / ((high - low)[:, None] + 1e-6)
        cover *= np.exp(-0.5 * (offset.clip(-1, 1) / spread) ** 2)
    return np.asarray(cover)


def _blobs(heat: Floats) -> Iterator[tuple[Window, float]]:
    """The box and the mean heat of each connected area that stands out in a heat map."""
    min_cells = BOX_TRACING.min_patches * BOX_TRACING.upsampling**2
    for level in BOX_TRACING.contour_levels:
        numbered, _ = ndimage.label(heat > level * heat.max())
        for number, (down, across) in enumerate(ndimage.find_objects(numbered), start=1):
            values = heat[down, across][numbered[down, across] == number]
            if len(values) >= min_cells:
                yield (across.start, down.start, across.stop, down.stop), values.mean()


class Regions:
    """One encoded image, and what its patches look like in everyday names."""

    def __init__(self, grid: PatchGrid, name_vectors: Floats) -> None:
        self._grid = grid
        self._name_vectors = name_vectors
        self._rows, self._columns = grid.features.shape[:2]
        self._patch_count = self._rows * self._columns

    def _cover(self, boxes: Floats, spread: float | None = None) -> Floats:
        """(boxes, patches): how much of each patch lies in each box. It is never quite zero."""
        across = _axis_cover(boxes[:, 0], boxes[:, 2], self._columns, spread)
        down = _axis_cover(boxes[:, 1], boxes[:, 3], self._rows, spread)
        cover = down[:, :, None] * across[:, None, :]
        return cover.reshape(len(boxes), self._patch_count) + np.float32(1e-20)

    def read(self, boxes: Floats) -> Floats:
        """Return a unit vector for each of `boxes` (n, 4), with the shape (n, width)."""
        weights = self._cover(boxes, REGION_READING.centre_spread)
        return self._grid.read(weights, REGION_READING.box_focus)

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and columns of patches."""
        return self._rows, self._columns

    def read_masks(self, covers: Floats) -> Floats:
        """Return a unit vector for each of `covers` (n, rows, columns) of the patches."""
        weights = covers.reshape(len(covers), self._patch_count) + np.float32(1e-12)
        return self._grid.read(weights, REGION_READING.box_focus)

    def read_scene(self) -> Floats:
        """Return exactly the model's own vector for the whole image, with the shape (1, width)."""
        return self._grid.read(np.ones((1, self._patch_count), np.float32), 1.0)

    def _name_shares(self, vectors: Floats) -> Floats:
        """(vectors, names): each row sums to 1."""
        logits = REGION_READING.name_sharpness * vectors @ self._name_vectors.T
        return np.asarray(softmax(logits, axis=1))

    @cached_property
    def _cells(self) -> Floats:
        """(patches, 2): column and row."""
        rows, columns = np.indices((self._rows, self._columns), np.float32)
        return np.stack([columns.ravel(), rows.ravel()]).T

    @cached_property
    def patch_vectors(self) -> Floats:
        """(rows, columns, width). A lone patch is noisy, so each is read with its look-alikes."""
        features = self._grid.features.reshape(self._patch_count, -1)
        features = unit(features - features.mean(axis=0))
        pull = REGION_READING.lookalike_pull * features @ features.T  # (patches, patches)
        squared_distances = sum((axis[:, None] - axis[None]) ** 2 for axis in self._cells.T)
        logits = pull - squared_distances / (2 * REGION_READING.smoothing_patches**2)
        weights = softmax(logits.clip(min=_MIN_LOGIT), axis=1)
        return self._grid.read(weights, 0.0).reshape(self._rows, self._columns, -1)

    @cached_property
    def _patch_names(self) -> Floats:
        """(patches, names)."""
        return self._name_shares(self.patch_vectors.reshape(self._patch_count, -1))

    def trace(self, limit: int) -> Floats:
        """Return up to `limit` boxes around connected patches that look alike, strongest first.

        They need no detector, so they also find what it was not trained on.
        """
        zoom = BOX_TRACING.upsampling
        peaks = self._patch_names.max(axis=0)
        corners = []
        strengths = []
        for name in np.argsort(-peaks)[: BOX_TRACING.names]:
            heat = self._patch_names[:, name].reshape(self._rows, self._columns)
            heat = ndimage.zoom(heat, zoom, order=1, mode="nearest", grid_mode=True)
            for box, strength in _blobs(heat):
                corners.append(box)
                strengths.append(strength)
        extent = zoom * np.array([self._columns, self._rows, self._columns, self._rows])
        boxes = (np.reshape(corners, (-1, 4)) / extent).astype(np.float32)
        best = suppress(boxes, np.array(strengths, np.float32), BOX_TRACING.max_iou)
        return np.asarray(boxes[best[:limit]])

    def peaks(self, vector: Floats, limit: int) -> Floats:
        """Return up to `limit` points that are more like `vector` than their neighbours are."""
        heat = self.patch_vectors @ vector
        is_peak = (heat == ndimage.maximum_filter(heat, size=3)).ravel()
        hottest = np.argsort(-heat.ravel()[is_peak], kind="stable")[:limit]
        centres = self._cells[is_peak][hottest] + 0.5
        return np.asarray(centres / (self._columns, self._rows), np.float32)

    def support(self, boxes: Floats) -> Floats:
        """Return 1 for each box, or less for one of few patches, which may echo other places."""
        patches = areas(boxes) * self._patch_count
        return np.asarray(np.minimum(patches / BOX_TRACING.convincing_patches, 1))

    def fit(self, boxes: Floats, vectors: Floats) -> Floats:
        """Return nearly 1 where what a box shows stops at its edge, and 0 where it goes on."""
        likeness = self._name_shares(vectors) @ self._patch_names.T  # (boxes, patches)
        sizes = boxes[:, 2:] - boxes[:, :2]
        margin = sizes * BOX_FIT.ring_share + np.float32(0.5 / self._columns)
        cover = self._cover(boxes)
        ring = self._cover(boxes + np.hstack([-margin, margin])) - cover
        box_area = cover.sum(axis=1)
        ring_area = ring.sum(axis=1) + BOX_FIT.empty_ring * box_area
        within = (likeness * cover).sum(axis=1) / box_area
        around = (likeness * ring).sum(axis=1) / ring_area
        contrast = 1 - around / (within + 1e-20)
        return np.asarray(contrast.clip(BOX_FIT.min_fit, 1))

    def surroundings(self, boxes: Floats, own_names: list[int]) -> list[list[int]]:
        """Return the indices of the names around each box, apart from its own.

        This is Sift: names from the patches outside a box, less what the whole image shares.
        """
        nearby = self._nearness(boxes) @ self._patch_names  # (boxes, names)
        presence = nearby - SURROUNDINGS.common_share * self._patch_names.mean(axis=0)
        presence[np.arange(len(boxes)), own_names] = 0
        listed = []
        for row in presence:
            strongest = np.argsort(-row)[: SURROUNDINGS.names]
            listed.append([int(at) for at in strongest if row[at] > SURROUNDINGS.min_presence])
        return listed

    def _nearness(self, boxes: Floats) -> Floats:
        """(boxes, patches): weights that are 0 within a box, and fall with the distance from it."""
        centres = (self._cells + 0.5) / np.array([self._columns, self._rows], np.float32)
        beyond = np.maximum(boxes[:, None, :2] - centres, centres - boxes[:, None, 2:])
        distances = np.linalg.norm(beyond.clip(min=0), axis=2)
        is_outside = self._cover(boxes) < 1e-6
        weights = np.exp(-distances / SURROUNDINGS.reach) * is_outside
        weights /= weights.sum(axis=1, keepdims=True) + 1e-9
        return np.asarray(weights)
