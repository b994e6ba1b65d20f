"""SigLIP as an encoder whose pooling head can be pointed at any region."""

import threading
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from PIL import Image
from torch.nn import functional

from rover_agent.errors import RoverError
from rover_agent.geometry import Floats
from rover_agent.perception.batching import Batches
from rover_agent.perception.hub import read_config
from rover_agent.perception.int8.sessions import Part, Runner, int8_runner
from rover_agent.perception.runtime import (
    load_pretrained,
    load_weights,
    pick_device,
    pixel_tensor,
    to_numpy,
    weights_fingerprint,
)

_MIN_SIDE = 384
_TEXT_TOKENS = 64  # with any other padded length, accuracy collapses silently
_TEXT_BATCH = 32
_PROMPT = "a photo of a {}."
_PREPROCESSING = f"square {_MIN_SIDE} bilinear, {_PROMPT}"


class SiglipGrid:
    """The pooling head's keys and values for one image, computed once for all boxes."""

    def __init__(self, head: Any, patches: torch.Tensor) -> None:
        # patches: (rows * columns, width)
        self._head = head
        attention = head.attention
        inputs = head.probe[0], patches, patches
        weights, biases = attention.in_proj_weight.chunk(3), attention.in_proj_bias.chunk(3)
        probe, keys, self._values = (
            torch.unflatten(functional.linear(*parts), -1, (attention.num_heads, -1))
            for parts in zip(inputs, weights, biases, strict=True)
        )
        self._logits = torch.einsum("phd,hd->hp", keys, probe[0]) / keys.shape[-1] ** 0.5

    @cached_property
    def features(self) -> Floats:
        side = round(len(self._values) ** 0.5)
        return to_numpy(self._values.reshape(side, side, -1))

    @torch.inference_mode()
    def read(self, weights: Floats, focus: float) -> Floats:
        cover = torch.as_tensor(weights, dtype=torch.float32, device=self._values.device)
        # Dropping vanishing weights avoids denormal products, which are very slow on a CPU.
        cover = cover * (cover > 1e-9 * cover.amax(dim=1, keepdim=True))
        attention = (focus * self._logits).softmax(dim=-1).clamp(min=1e-12)  # (heads, patches)
        pooled = torch.einsum("np,phd->nhd", cover, attention.T[..., None] * self._values)
        pooled = pooled / (cover @ attention.T)[..., None]
        hidden = self._head.attention.out_proj(pooled.flatten(1))
        hidden = hidden + self._head.mlp(self._head.layernorm(hidden))
        return to_numpy(functional.normalize(hidden, dim=-1))


class SiglipEncoder:
    """Each tower loads on first use, so a text query never loads the image side."""

    def __init__(self, name: str, device: str | None = None) -> None:
        if (kind := read_config(name).get("model_type")) != "siglip":
            raise RoverError(
                f"The encoder must be a fixed-resolution SigLIP or SigLIP 2 model; {name} is "
                f"of type {kind!r}. Use one such as google/siglip2-base-patch16-384."
            )
        self.name = name
        self._device = pick_device(device)
        self.batches = Batches(self._device)
        self._side = max(read_config(name).get("vision_config", {}).get("image_size", 0), _MIN_SIDE)
        self._vision_lock, self._text_lock = threading.Lock(), threading.Lock()

    @cached_property
    def fingerprint(self) -> str:
        return weights_fingerprint(self.name, _PREPROCESSING)

    @cached_property
    def _vision(self) -> tuple[Runner, Any]:
        """From pixels to patch states, and the pooling head."""
        from transformers import SiglipVisionModel

        model = load_weights(SiglipVisionModel, self.name, self._device)

        def in_torch(pixels: torch.Tensor) -> torch.Tensor:
            states: torch.Tensor = model(pixels, interpolate_pos_encoding=True).last_hidden_state
            return states

        def export(photos: Sequence[torch.Tensor]) -> bytes:
            from rover_agent.perception.int8.transformer import export_siglip

            return export_siglip(model, photos)

        part = Part(self.name, self.fingerprint, self._pixels, in_torch, export)
        return int8_runner(part, self._device) or in_torch, model.head

    def _pixels(self, image: Image.Image) -> torch.Tensor:
        return pixel_tensor(image, (self._side, self._side), [0.5] * 3, [0.5] * 3)

    @cached_property
    def _text(self) -> tuple[Any, Any]:
        from transformers import AutoTokenizer, SiglipTextModel

        tokenizer = load_pretrained(AutoTokenizer, self.name)
        return tokenizer, load_weights(SiglipTextModel, self.name, self._device)

    def encode(self, image: Image.Image) -> SiglipGrid:
        return self.encode_many([image])[0]

    def encode_many(self, images: Sequence[Image.Image]) -> list[SiglipGrid]:
        with self._vision_lock:
            tower, head = self._vision
            states = list(
                self.batches.run(images, self._pixels, lambda pixels: list(tower(pixels)))
            )
            with torch.inference_mode():
                return [SiglipGrid(head, patches.float()) for patches in states]

    def embed_text(self, phrases: Sequence[str]) -> Floats:
        prompts = [_PROMPT.format(phrase.lower()) for phrase in phrases]
        with self._text_lock:
            tokenizer, model = self._text
            tokens = tokenizer(
                prompts,
                padding="max_length",
                max_length=_TEXT_TOKENS,
                truncation=True,
                return_tensors="pt",
            ).input_ids.to(self._device)
            with torch.inference_mode():
                pooled = [model(batch).pooler_output for batch in tokens.split(_TEXT_BATCH)]
                return to_numpy(functional.normalize(torch.cat(pooled), dim=-1))
