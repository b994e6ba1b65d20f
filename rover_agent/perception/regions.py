"""Reading boxes from one encoded image, and finding boxes in it. Boxes are fractions of it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy import ndimage

from rover_agent.geometry import Floats
from rover_agent.perception.protocols import PatchGrid

if TYPE_CHECKING:
    from rover_agent.perception.region_batch import RegionBatch


def region_batches(
    grids: Sequence[PatchGrid], name_vectors: Floats
) -> list[tuple[list[int], "RegionBatch"]]:
    """Return the grids in batches, each with the places of its grids. It loads torch."""
    from rover_agent.perception.grids import batches_of
    from rover_agent.perception.region_batch import RegionBatch

    return [(places, RegionBatch(batch, name_vectors)) for places, batch in batches_of(grids)]


class Regions:
    """A `RegionBatch` of one image."""

    def __init__(self, grid: PatchGrid, name_vectors: Floats) -> None:
        ((_, self.batch),) = region_batches([grid], name_vectors)

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and columns of patches."""
        return self.batch.shape

    def read(self, boxes: Floats) -> Floats:
        """Return a unit vector for each of `boxes` (n, 4), with the shape (n, width)."""
        return self.batch.read([boxes])[0]

    def read_masks(self, covers: Floats) -> Floats:
        """Return a unit vector for each of `covers` (n, rows, columns) of the patches."""
        return self.batch.read_masks([covers])[0]

    def read_scene(self) -> Floats:
        """Return exactly the model's own vector for the whole image, with the shape (1, width)."""
        return self.batch.read_scenes()

    @property
    def patch_vectors(self) -> Floats:
        """A vector for each patch, with the shape (rows, columns, width)."""
        return self.batch.patch_vectors.cpu().numpy().reshape(*self.shape, -1)

    def trace(self, limit: int) -> Floats:
        """Return up to `limit` boxes around connected patches that look alike, strongest first."""
        return self.batch.trace(limit)[0]

    def fit(self, boxes: Floats, vectors: Floats) -> Floats:
        """Return nearly 1 where what a box shows stops at its edge, and 0 where it goes on."""
        return self.batch.fit([boxes], [vectors])[0]

    def peaks(self, vector: Floats, limit: int) -> Floats:
        """Return up to `limit` points that are more like `vector` than their neighbours are."""
        heat = self.patch_vectors @ vector
        rows, columns = np.nonzero(heat == ndimage.maximum_filter(heat, size=3))
        hottest = np.argsort(-heat[rows, columns], kind="stable")[:limit]
        centres = np.column_stack([columns, rows])[hottest] + 0.5
        return np.asarray(centres / self.shape[::-1], np.float32)
