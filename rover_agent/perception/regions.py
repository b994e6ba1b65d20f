"""Reading boxes from a patch grid, and finding boxes in it. Boxes are fractions of the image."""

from functools import cached_property

import numpy as np
from scipy import ndimage
from scipy.special import softmax

from rover_agent.geometry import Floats, areas, suppress, unit
from rover_agent.perception.protocols import PatchGrid

# Tuned with benchmarks/search.py.
_CENTRE_SPREAD = 0.4  # a box's corners are mostly background
_BOX_FOCUS = 0.25
_NAME_SHARPNESS = 50.0
_LOOKALIKE_PULL, _SMOOTHING_PATCHES = 3.0, 1.5
_NAMES_TRACED, _CONTOUR_LEVELS, _UPSAMPLING, _MIN_PATCHES = 40, (0.3, 0.6), 3, 1.5
_TRACED_IOU = 0.7
_MIN_FIT, _CONVINCING_PATCHES = 0.02, 16

_SURROUNDINGS, _SURROUNDINGS_REACH, _COMMON_SHARE, _MIN_PRESENCE = 3, 0.12, 0.8, 0.008


def _axis_cover(low: Floats, high: Floats, cells: int, spread: float | None) -> Floats:
    edges = np.linspace(0, 1, cells + 1, dtype=np.float32)
    start, end = np.maximum(edges[:-1], low[:, None]), np.minimum(edges[1:], high[:, None])
    cover = (end - start).clip(min=0) * cells
    if spread is not None:
        offset = (start + end - (low + high)[:, None]) / 2 / ((high - low)[:, None] + 1e-6)
        cover *= np.exp(-0.5 * (offset.clip(-1, 1) / spread) ** 2)
    return np.asarray(cover)


class Regions:
    """One encoded image, and what its patches look like in everyday names."""

    def __init__(self, grid: PatchGrid, name_vectors: Floats) -> None:
        self._grid, self._name_vectors = grid, name_vectors
        self._rows, self._columns = grid.features.shape[:2]

    def _cover(self, boxes: Floats, spread: float | None = None) -> Floats:
        """(boxes, patches): how much of each patch lies in each box."""
        across = _axis_cover(boxes[:, 0], boxes[:, 2], self._columns, spread)
        down = _axis_cover(boxes[:, 1], boxes[:, 3], self._rows, spread)
        cover = down[:, :, None] * across[:, None, :]
        return cover.reshape(len(boxes), self._rows * self._columns) + np.float32(1e-20)

    def read(self, boxes: Floats) -> Floats:
        return self._grid.read(self._cover(boxes, _CENTRE_SPREAD), _BOX_FOCUS)

    def read_scene(self) -> Floats:
        """(1, width): exactly the model's own vector for the whole image."""
        return self._grid.read(np.ones((1, self._rows * self._columns), np.float32), 1.0)

    def _name_shares(self, vectors: Floats) -> Floats:
        return np.asarray(softmax(_NAME_SHARPNESS * vectors @ self._name_vectors.T, axis=1))

    @cached_property
    def _cells(self) -> Floats:
        """(patches, 2): column and row."""
        return np.indices((self._rows, self._columns), np.float32)[::-1].reshape(2, -1).T

    @cached_property
    def patch_vectors(self) -> Floats:
        """(rows, columns, width). A lone patch is noisy, so each is read with its look-alikes."""
        features = self._grid.features.reshape(len(self._cells), -1)
        features = unit(features - features.mean(axis=0))
        distances = sum((axis[:, None] - axis[None]) ** 2 for axis in self._cells.T)
        logits = _LOOKALIKE_PULL * features @ features.T - distances / (2 * _SMOOTHING_PATCHES**2)
        vectors = self._grid.read(softmax(logits.clip(min=-40), axis=1), 0.0)
        return vectors.reshape(self._rows, self._columns, -1)

    @cached_property
    def _patch_names(self) -> Floats:
        """(patches, names)."""
        return self._name_shares(self.patch_vectors.reshape(len(self._cells), -1))

    def trace(self, limit: int) -> Floats:
        """Boxes around connected patches that look alike, whatever a detector was trained on."""
        shares = self._patch_names
        height, width = self._rows * _UPSAMPLING, self._columns * _UPSAMPLING
        boxes, strengths = [], []
        for name in np.argsort(-shares.max(axis=0))[:_NAMES_TRACED]:
            heat = shares[:, name].reshape(self._rows, self._columns)
            heat = ndimage.zoom(heat, _UPSAMPLING, order=1, mode="nearest", grid_mode=True)
            for level in _CONTOUR_LEVELS:
                parts, _ = ndimage.label(heat > level * heat.max())
                for number, (down, across) in enumerate(ndimage.find_objects(parts), start=1):
                    values = heat[down, across][parts[down, across] == number]
                    if len(values) >= _MIN_PATCHES * _UPSAMPLING**2:
                        boxes.append((across.start, down.start, across.stop, down.stop))
                        strengths.append(values.mean())
        found = (np.reshape(boxes, (-1, 4)) / ([width, height] * 2)).astype(np.float32)
        rows = suppress(found, np.array(strengths, np.float32), _TRACED_IOU)
        return np.asarray(found[rows[:limit]])

    def support(self, boxes: Floats) -> Floats:
        """Below 1 for a box of few patches: stray ones echo what is elsewhere in the image."""
        patches = areas(boxes) * (self._rows * self._columns)
        return np.asarray(np.minimum(patches / _CONVINCING_PATCHES, 1))

    def fit(self, boxes: Floats, vectors: Floats) -> Floats:
        """Near 1 where what a box shows stops at its edge, near 0 where it goes on outside."""
        likeness = self._name_shares(vectors) @ self._patch_names.T  # (boxes, patches)
        margin = (boxes[:, 2:] - boxes[:, :2]) / 4 + np.float32(0.5 / self._columns)
        cover = self._cover(boxes)
        ring = self._cover(boxes + np.hstack([-margin, margin])) - cover
        within = (likeness * cover).sum(axis=1) / cover.sum(axis=1)
        # The second term favours a box that the frame's edge leaves without a ring.
        around = (likeness * ring).sum(axis=1) / (ring.sum(axis=1) + 0.2 * cover.sum(axis=1))
        return np.asarray((1 - around / (within + 1e-20)).clip(_MIN_FIT, 1))

    def surroundings(self, boxes: Floats, own_names: list[int]) -> list[list[int]]:
        """Sift: names from the patches outside each box, less what the whole image shares."""
        centres = (self._cells + 0.5) / np.array([self._columns, self._rows], np.float32)
        beyond = np.maximum(boxes[:, None, :2] - centres, centres - boxes[:, None, 2:])
        nearness = np.exp(-np.linalg.norm(beyond.clip(min=0), axis=2) / _SURROUNDINGS_REACH)
        weights = nearness * (self._cover(boxes) < 1e-6)
        weights /= weights.sum(axis=1, keepdims=True) + 1e-9
        presence = weights @ self._patch_names - _COMMON_SHARE * self._patch_names.mean(axis=0)
        presence[np.arange(len(boxes)), own_names] = 0
        return [
            [int(name) for name in np.argsort(-row)[:_SURROUNDINGS] if row[name] > _MIN_PRESENCE]
            for row in presence
        ]
