"""DETR's layers, from pictures of any sizes to the states of its queries."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from rover_agent.perception.int8.sessions import Exportable, Inputs, Runner, int8_runner
from rover_agent.perception.runtime import IMAGENET, pixel_tensor

if TYPE_CHECKING:
    from transformers import DetrForObjectDetection

# The width and height of the photos to which the int8 layers are fitted.
_SAMPLE_SIZE = (448, 352)


class DetrNetwork:
    """DETR in two halves, a ResNet and a transformer, each of which may run in int8."""

    def __init__(self, model: "DetrForObjectDetection") -> None:
        self.model = model
        self._resnet: Runner = self._resnet_in_torch
        self._transformer: Runner | None = None

    @property
    def convolves_in_torch(self) -> bool:
        return self._resnet == self._resnet_in_torch

    def use_int8(self, name: str, fingerprint: str) -> None:
        cpu = torch.device("cpu")

        def sample_pixels(photo: Image.Image) -> Inputs:
            return (pixel_tensor(photo, _SAMPLE_SIZE, IMAGENET.mean, IMAGENET.std),)

        def sample_tokens(photo: Image.Image) -> Inputs:
            return self._tokens(self._resnet(*sample_pixels(photo)), None)

        def export_resnet(samples: Sequence[Inputs]) -> bytes:
            from rover_agent.perception.int8.resnet import export_resnet

            return export_resnet(self.model.model.backbone.model, [one for (one,) in samples])

        def export_transformer(samples: Sequence[Inputs]) -> bytes:
            from rover_agent.perception.int8.detr import export_transformer

            return export_transformer(self.model.model, self._transformer_in_torch, samples)

        resnet = Exportable(name, fingerprint, sample_pixels, self._resnet, export_resnet)
        self._resnet = int8_runner(resnet, cpu) or self._resnet
        transformer = Exportable(
            f"the transformer of {name}",
            f"{fingerprint} transformer",
            sample_tokens,
            self._transformer_in_torch,
            export_transformer,
        )
        self._transformer = int8_runner(transformer, cpu)

    def queries(self, batch: list[Tensor]) -> Tensor:
        """From pictures (1, 3, height, width) of any sizes, to (images, queries, width)."""
        pixels, is_picture = _padded(batch)
        features = self._resnet(pixels)
        if is_picture is None:
            transformer = self._transformer or self._transformer_in_torch
            return transformer(*self._tokens(features, None))
        mask = functional.interpolate(is_picture[:, None].float(), features.shape[2:])[:, 0].bool()
        return self._transformer_in_torch(*self._tokens(features, mask), mask.flatten(1))

    def _resnet_in_torch(self, pixels: Tensor) -> Tensor:
        resnet = self.model.model.backbone.model
        output = resnet(pixels.contiguous(memory_format=torch.channels_last))
        # timm's backbones give a list, and transformers' own a mapping.
        feature_maps: list[Tensor] = output["feature_maps"] if isinstance(output, dict) else output
        return feature_maps[-1]

    def _tokens(self, features: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor]:
        """A feature map and its positions, each as (images, cells, its own width)."""
        positions = self.model.model.position_embedding(
            shape=features.shape, device=features.device, dtype=torch.float32, mask=mask
        )
        return features.flatten(2).mT, positions.flatten(2).mT

    def _transformer_in_torch(
        self, features: Tensor, positions: Tensor, mask: Tensor | None = None
    ) -> Tensor:
        detr = self.model.model
        projection = detr.input_projection
        projected = functional.linear(features, projection.weight.flatten(1), projection.bias)
        cells = detr.encoder(
            inputs_embeds=projected,
            attention_mask=mask,
            spatial_position_embeddings=positions,
        )
        query_positions = detr.query_position_embeddings.weight.repeat(len(features), 1, 1)
        decoded = detr.decoder(
            inputs_embeds=torch.zeros_like(query_positions),
            spatial_position_embeddings=positions,
            object_queries_position_embeddings=query_positions,
            encoder_hidden_states=cells.last_hidden_state,
            encoder_attention_mask=mask,
        )
        queries: Tensor = decoded.last_hidden_state
        return queries


def _padded(batch: list[Tensor]) -> tuple[Tensor, Tensor | None]:
    """One tensor, padded as in DETR's training, and where it is picture. None if everywhere."""
    if len({pixels.shape for pixels in batch}) == 1:
        return torch.cat(batch), None
    height = max(pixels.shape[2] for pixels in batch)
    width = max(pixels.shape[3] for pixels in batch)
    canvas = batch[0].new_zeros(len(batch), 3, height, width)
    is_picture = torch.zeros_like(canvas[:, 0], dtype=torch.bool)
    for row, pixels in enumerate(batch):
        canvas[row, :, : pixels.shape[2], : pixels.shape[3]] = pixels[0]
        is_picture[row, : pixels.shape[2], : pixels.shape[3]] = True
    return canvas, is_picture
