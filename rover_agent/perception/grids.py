"""Patch grids as tensors, so that a batch of them is read at once, and on its own device."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor

from rover_agent.perception.protocols import PatchGrid


class GridBatch(ABC):
    """The grids of several images, all of one shape."""

    # The rows and columns of patches.
    shape: tuple[int, int]
    # (images, patches, feature width)
    features: Tensor

    @abstractmethod
    def read(self, weights: Tensor, focus: float) -> Tensor:
        """`PatchGrid.read`, from (images, regions, patches) to (images, regions, width)."""

    def skim(self, weights: Tensor) -> Tensor:
        """`read` with no focus, where each row of weights sums to 1. It may be less exact."""
        return self.read(weights, 0.0)


class StackableGrid(PatchGrid, ABC):
    """A grid that stays on its device."""

    @property
    @abstractmethod
    def kind(self) -> Hashable:
        """Grids of one kind can be stacked."""

    @classmethod
    @abstractmethod
    def stacked(cls, grids: Sequence[Self]) -> GridBatch:
        """Return grids of one kind as a batch."""


class _LoneGrid(GridBatch):
    """Any other encoder's grid, which speaks NumPy."""

    def __init__(self, grid: PatchGrid) -> None:
        self._grid = grid
        rows, columns = grid.features.shape[:2]
        self.shape = (rows, columns)
        self.features = float_tensor(grid.features).reshape(1, rows * columns, -1)

    def read(self, weights: Tensor, focus: float) -> Tensor:
        return float_tensor(self._grid.read(weights[0].numpy(), focus))[None]


def float_tensor(values: object) -> Tensor:
    """Return a float32 copy of an array, which may be read-only or run backwards."""
    return torch.from_numpy(np.array(values, np.float32))


def batches_of(grids: Sequence[PatchGrid]) -> list[tuple[list[int], GridBatch]]:
    """Return the grids in as few batches as can be, each with the places of its grids."""
    batches: list[tuple[list[int], GridBatch]] = []
    kinds: dict[Hashable, dict[int, StackableGrid]] = defaultdict(dict)
    for place, grid in enumerate(grids):
        if isinstance(grid, StackableGrid):
            kinds[grid.kind][place] = grid
        else:
            batches.append(([place], _LoneGrid(grid)))
    for by_place in kinds.values():
        alike = list(by_place.values())
        batches.append((list(by_place), alike[0].stacked(alike)))
    return batches
