"""SigLIP's image tower, which turns pictures into patch grids."""

import threading
from collections.abc import Sequence
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from rover_agent.perception.batching import Batches
from rover_agent.perception.int8.sessions import Exportable, Inputs, Runner, int8_runner
from rover_agent.perception.runtime import Normalisation, load_weights, pick_device, pixel_tensor
from rover_agent.perception.siglip_grids import PoolingHead, SiglipGrid

if TYPE_CHECKING:
    from transformers import SiglipVisionModel

_NORMALISATION = Normalisation(mean=(0.5, 0.5, 0.5), std=(0.5, 0.5, 0.5))


class SiglipImages:
    """The weights load on first use."""

    def __init__(self, name: str, fingerprint: str, side: int, device: str | None) -> None:
        self.name = name
        self.fingerprint = fingerprint
        self._side = side
        self._device = pick_device(device)
        self._vision_lock = threading.Lock()
        self._offsets = cache(self._offsets_at)
        self.batches = Batches(self._device)

    @cached_property
    def _model(self) -> "SiglipVisionModel":
        from transformers import SiglipVisionModel

        model: SiglipVisionModel = load_weights(SiglipVisionModel, self.name, self._device)
        return model

    @cached_property
    def _tower(self) -> Runner:
        def sample(photo: Image.Image) -> Inputs:
            return _pixels(self._side, photo), self._offsets(self._side)

        def export(samples: Sequence[Inputs]) -> bytes:
            from rover_agent.perception.int8.siglip import export_tower

            return export_tower(self._model, [pixels for pixels, _ in samples])

        tower = Exportable(self.name, self.fingerprint, sample, self._in_torch, export)
        return int8_runner(tower, self._device) or self._in_torch

    def _in_torch(self, pixels: Tensor, offsets: Tensor) -> Tensor:
        """From (images, 3, side, side) to (images, patches, width)."""
        model = self._model
        patching = model.embeddings.patch_embedding
        patches = functional.conv2d(pixels, patching.weight, stride=patching.stride)
        encoded = model.encoder(inputs_embeds=patches.flatten(2).mT + offsets)
        states: Tensor = model.post_layernorm(encoded.last_hidden_state)
        return states

    def _offsets_at(self, side: int) -> Tensor:
        """(1, patches, width): a blank image's embeddings, which are the bias and the positions.

        A smaller grid takes some of the usual positions. Interpolating them halves its accuracy.
        """
        blank = torch.zeros(1, 3, self._side, self._side, device=self._device)
        with torch.inference_mode(), torch.autocast("cuda", enabled=False):
            usual: Tensor = self._model.embeddings(blank, interpolate_pos_encoding=True)
        across = self._side // self._patch_side
        kept = torch.linspace(0, across - 1, side // self._patch_side).round().long()
        return usual[:, (across * kept[:, None] + kept).flatten()]

    @property
    def _patch_side(self) -> int:
        return self._model.embeddings.patch_embedding.stride[0]

    @cached_property
    def _head(self) -> PoolingHead:
        head = PoolingHead(self._model.head)

        def sample(photo: Image.Image) -> Inputs:
            return (head.values(self._states(_pixels(self._side, photo))),)

        def export(samples: Sequence[Inputs]) -> bytes:
            from rover_agent.perception.int8.siglip import export_head

            return export_head(head.layers, torch.cat([pooled[0] for (pooled,) in samples]))

        name = f"the pooling head of {self.name}"
        layers = Exportable(name, f"{self.fingerprint} head", sample, head.projected, export)
        head.roughly_projected = int8_runner(layers, self._device) or head.projected
        return head

    def _states(self, pixels: Tensor) -> Tensor:
        return self._tower(pixels, self._offsets(pixels.shape[2]))

    def encode_many(self, images: Sequence[Image.Image], scale: float = 1) -> list[SiglipGrid]:
        """Return each image's grid, seen at this share of the usual side."""
        with self._vision_lock:
            patch = self._patch_side
            side = self._side if scale == 1 else patch * round(scale * self._side / patch)
            # Any export is made now, outside the batches' inference mode.
            grids_of = partial(self._grids, self._tower, self._head)
        with self.batches.turn():
            return list(self.batches.run(images, partial(_pixels, side), grids_of))

    def _grids(self, tower: Runner, head: PoolingHead, pixels: Tensor) -> list[SiglipGrid]:
        states = tower(pixels, self._offsets(pixels.shape[2])).float()
        with torch.autocast("cuda", enabled=False):
            halves = zip(head.values(states), head.logits(states), strict=True)
        return [SiglipGrid(head, values, logits) for values, logits in halves]


def _pixels(side: int, image: Image.Image) -> Tensor:
    return pixel_tensor(image, (side, side), _NORMALISATION.mean, _NORMALISATION.std)
