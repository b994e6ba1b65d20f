"""SigLIP's pooling head, pointed at any region of its patches."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import torch
from torch import Tensor
from torch.nn import functional

from rover_agent.geometry import Floats
from rover_agent.perception.grids import GridBatch, StackableGrid, float_tensor
from rover_agent.perception.runtime import to_numpy

if TYPE_CHECKING:
    from transformers.models.siglip.modeling_siglip import SiglipMultiheadAttentionPoolingHead

# From this many on, regions are read in int8 where that is used. It moves a cosine by 0.0001.
_MANY_REGIONS = 8


class PoolingHead:
    """The head in two halves: what is computed once for each patch, and once for each region."""

    def __init__(self, layers: "SiglipMultiheadAttentionPoolingHead") -> None:
        self.layers = layers
        attention = layers.attention
        probe_weight, key_weight, self._value_weight = attention.in_proj_weight.chunk(3)
        probe_bias, _, self._value_bias = attention.in_proj_bias.chunk(3)
        probe = functional.linear(layers.probe[0, 0], probe_weight, probe_bias)
        probe = probe.reshape(attention.num_heads, -1)
        keys = key_weight.reshape(*probe.shape, -1)
        # There is one query, so no keys are needed. Their bias is the same for every patch.
        self._logit_weight = torch.einsum("hd,hdw->hw", probe, keys) / probe.shape[1] ** 0.5
        # `projected`, or a quicker and less exact stand-in.
        self.roughly_projected: Callable[[Tensor], Tensor] = self.projected

    def values(self, states: Tensor) -> Tensor:
        """From the tower's (images, patches, width) to the same shape."""
        return functional.linear(states, self._value_weight, self._value_bias)

    def logits(self, states: Tensor) -> Tensor:
        """(images, patches, heads): how much the model itself attends to each patch."""
        return functional.linear(states, self._logit_weight)

    def projected(self, pooled: Tensor) -> Tensor:
        """From pooled values (images, regions, width) into the text vectors' space."""
        hidden = self.layers.attention.out_proj(pooled)
        projected: Tensor = hidden + self.layers.mlp(self.layers.layernorm(hidden))
        return projected


class SiglipGrids(GridBatch):
    def __init__(self, head: PoolingHead, values: Tensor, logits: Tensor) -> None:
        # values: (images, patches, width); logits: (images, patches, heads)
        self._head = head
        self._logits = logits
        self.features = values
        side = round(values.shape[1] ** 0.5)
        self.shape = (side, side)

    def read(self, weights: Tensor, focus: float) -> Tensor:
        # Dropping vanishing weights avoids denormal products, which are very slow on a CPU.
        cover = weights * (weights > 1e-9 * weights.amax(dim=2, keepdim=True))
        attention = (focus * self._logits).softmax(dim=1).clamp(min=1e-12)
        by_head = (attention.shape[2], -1)
        attended = attention[..., None] * torch.unflatten(self.features, 2, by_head)
        pooled = torch.unflatten(cover @ attended.flatten(2), 2, by_head)
        pooled = pooled / (cover @ attention)[..., None]
        is_few = weights.shape[1] < _MANY_REGIONS
        project = self._head.projected if is_few else self._head.roughly_projected
        return functional.normalize(project(pooled.flatten(2)), dim=2)

    def skim(self, weights: Tensor) -> Tensor:
        return functional.normalize(self._head.roughly_projected(weights @ self.features), dim=2)


@dataclass(eq=False)
class SiglipGrid(StackableGrid):
    """The pooling head's values and logits for one image, computed once for all boxes."""

    head: PoolingHead
    # (patches, width) and (patches, heads)
    values: Tensor
    logits: Tensor

    @cached_property
    def features(self) -> Floats:  # type: ignore[override]
        return to_numpy(self.values).reshape(*self.stacked([self]).shape, -1)

    def read(self, weights: Floats, focus: float) -> Floats:
        cover = float_tensor(weights).to(self.values.device)
        return to_numpy(self.stacked([self]).read(cover[None], focus)[0])

    @property
    def kind(self) -> Hashable:
        return self.head, len(self.values)

    @classmethod
    def stacked(cls, grids: Sequence[Self]) -> SiglipGrids:
        values = torch.stack([grid.values for grid in grids])
        logits = torch.stack([grid.logits for grid in grids])
        return SiglipGrids(grids[0].head, values, logits)
