"""SigLIP's image side: the tower, and a pooling head that can be pointed at any region."""

import threading
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from rover_agent.geometry import Floats
from rover_agent.perception.batching import Batches
from rover_agent.perception.int8.sessions import Exportable, Runner, int8_runner
from rover_agent.perception.protocols import PatchGrid
from rover_agent.perception.runtime import (
    Normalisation,
    load_weights,
    pick_device,
    pixel_tensor,
    to_numpy,
)

if TYPE_CHECKING:
    from transformers.models.siglip.modeling_siglip import SiglipMultiheadAttentionPoolingHead

_NORMALISATION = Normalisation(mean=(0.5, 0.5, 0.5), std=(0.5, 0.5, 0.5))


class SiglipGrid(PatchGrid):
    """The pooling head's keys and values for one image, computed once for all boxes."""

    def __init__(self, head: "SiglipMultiheadAttentionPoolingHead", patches: Tensor) -> None:
        # patches: (rows * columns, width)
        self._head = head
        probe_weight, key_weight, value_weight = head.attention.in_proj_weight.chunk(3)
        probe_bias, key_bias, value_bias = head.attention.in_proj_bias.chunk(3)
        probe = self._projected(head.probe[0], probe_weight, probe_bias)[0]
        keys = self._projected(patches, key_weight, key_bias)
        self._values = self._projected(patches, value_weight, value_bias)
        self._logits = torch.einsum("phd,hd->hp", keys, probe) / keys.shape[-1] ** 0.5
        side = round(len(patches) ** 0.5)
        self.features = to_numpy(self._values.reshape(side, side, -1))

    def _projected(self, tokens: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        """From (tokens, width) to (tokens, heads, width of a head)."""
        heads = self._head.attention.num_heads
        return torch.unflatten(functional.linear(tokens, weight, bias), -1, (heads, -1))

    @torch.inference_mode()
    def read(self, weights: Floats, focus: float) -> Floats:
        # weights: (regions, patches)
        cover = torch.as_tensor(weights, dtype=torch.float32, device=self._values.device)
        # Dropping vanishing weights avoids denormal products, which are very slow on a CPU.
        cover = cover * (cover > 1e-9 * cover.amax(dim=1, keepdim=True))
        attention = (focus * self._logits).softmax(dim=-1).clamp(min=1e-12)  # (heads, patches)
        pooled = torch.einsum("np,phd->nhd", cover, attention.T[..., None] * self._values)
        pooled = pooled / (cover @ attention.T)[..., None]
        hidden = self._head.attention.out_proj(pooled.flatten(1))
        hidden = hidden + self._head.mlp(self._head.layernorm(hidden))
        return to_numpy(functional.normalize(hidden, dim=-1))


class SiglipImages:
    """Turns images into patch grids. The weights load on first use."""

    def __init__(self, name: str, fingerprint: str, side: int, device: str | None) -> None:
        self.name = name
        self.fingerprint = fingerprint
        self._side = side
        self._device = pick_device(device)
        self._vision_lock = threading.Lock()
        self.batches = Batches(self._device)

    @cached_property
    def _vision(self) -> tuple[Runner, "SiglipMultiheadAttentionPoolingHead"]:
        """The tower, which turns pixels into patch states, and the pooling head."""
        from transformers import SiglipVisionModel

        model = load_weights(SiglipVisionModel, self.name, self._device)

        def in_torch(pixels: Tensor) -> Tensor:
            # From (images, 3, side, side) to (images, patches, width).
            states: Tensor = model(pixels, interpolate_pos_encoding=True).last_hidden_state
            return states

        def export(photos: Sequence[Tensor]) -> bytes:
            from rover_agent.perception.int8.transformer import export_siglip

            return export_siglip(model, photos)

        exportable = Exportable(self.name, self.fingerprint, self._pixels, in_torch, export)
        tower = int8_runner(exportable, self._device) or in_torch
        return tower, model.head

    def _pixels(self, image: Image.Image) -> Tensor:
        size = (self._side, self._side)
        return pixel_tensor(image, size, _NORMALISATION.mean, _NORMALISATION.std)

    def encode_many(self, images: Sequence[Image.Image]) -> list[SiglipGrid]:
        with self._vision_lock:
            tower, head = self._vision

            def states_of(pixels: Tensor) -> list[Tensor]:
                return list(tower(pixels))

            states = list(self.batches.run(images, self._pixels, states_of))
            with torch.inference_mode():
                return [SiglipGrid(head, patches.float()) for patches in states]
