"""A patch's nearest good patches, and how it differs from them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from rover_agent.geometry import Floats, Ints


@dataclass(frozen=True, eq=False)
class Neighbours:
    """For some patches, the nearest one in each of some good images, layer by layer."""

    # (patches, layers, width)
    patches: Floats
    # The good images' patches, by their index in the bank.
    good: Mapping[int, Floats]
    # Each is (images, patches, layers), the nearest first: the image, its patch, and their cosine.
    images: Ints
    rows: Ints
    cosines: Floats

    @classmethod
    def among(cls, good: Mapping[int, Floats], patches: Floats) -> "Neighbours":
        count, layers, _ = patches.shape
        rows = np.empty((len(good), count, layers), np.int64)
        cosines = np.empty(rows.shape, np.float32)
        for layer in range(layers):
            features = np.ascontiguousarray(patches[:, layer])
            for place, reference in enumerate(good.values()):
                products = features @ reference[:, layer].T
                nearest = products.argmax(axis=1)
                rows[place, :, layer] = nearest
                cosines[place, :, layer] = products[np.arange(count), nearest]
        images = np.broadcast_to(np.array(list(good), np.int64)[:, None, None], rows.shape)
        unsorted = cls(patches, good, images, rows, cosines)
        return unsorted._in_order(np.argsort(-cosines, axis=0, kind="stable"))

    def _in_order(self, order: Ints) -> "Neighbours":
        return Neighbours(
            patches=self.patches,
            good=self.good,
            images=np.take_along_axis(self.images, order, axis=0),
            rows=np.take_along_axis(self.rows, order, axis=0),
            cosines=np.take_along_axis(self.cosines, order, axis=0),
        )

    def nearest(self, count: int, without: int | None = None) -> "Neighbours":
        """Only the `count` nearest, and none from the good image at the index `without`."""
        available = len(self.images) - (without in self.good)
        left_out_last = np.argsort(self.images == without, axis=0, kind="stable")
        return self._in_order(left_out_last[: min(count, available)])

    def distances(self) -> Floats:
        """Each patch's mean distance to its neighbours, as the geometric mean over the layers."""
        by_layer = (1 - self.cosines.mean(axis=0)).clip(min=0)
        return np.asarray(np.sqrt(by_layer.prod(axis=1)))

    def residuals(self, layer: int) -> Floats:
        """Each patch less the mean of its neighbours in one layer, as (patches, width)."""
        patches = self.patches[:, layer]
        rows = self.rows[:, :, layer]
        neighbours = np.empty((len(self.images), *patches.shape), np.float32)
        for index, image in self.good.items():
            is_here = self.images[:, :, layer] == index
            neighbours[is_here] = image[rows[is_here], layer]
        return np.asarray(patches - neighbours.mean(axis=0))
