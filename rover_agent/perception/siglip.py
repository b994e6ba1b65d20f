"""SigLIP as an encoder whose pooling head can be pointed at any region."""

import threading
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import torch
from PIL import Image
from torch.nn import functional

from rover_agent.errors import RoverError
from rover_agent.geometry import Floats
from rover_agent.perception.hub import read_config
from rover_agent.perception.protocols import Encoder, PatchGrid
from rover_agent.perception.runtime import (
    load_pretrained,
    load_weights,
    pick_device,
    to_numpy,
    weights_fingerprint,
)
from rover_agent.perception.siglip_images import SiglipImages

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase, SiglipTextModel

_MIN_SIDE = 384
_TEXT_TOKENS = 64  # with any other padded length, accuracy collapses silently
_TEXT_BATCH = 32
_PROMPT = "a photo of a {}."
_PREPROCESSING = f"square {_MIN_SIDE} bilinear, {_PROMPT}"


class SiglipEncoder(Encoder):
    """Each tower loads on first use, so a text query never loads the image side."""

    def __init__(self, name: str, device: str | None = None) -> None:
        config = read_config(name)
        model_type = config.get("model_type")
        if model_type != "siglip":
            raise RoverError(
                f"The encoder must be a fixed-resolution SigLIP or SigLIP 2 model; {name} is "
                f"of type {model_type!r}. Use one such as google/siglip2-base-patch16-384."
            )
        self.name = name
        self._device = pick_device(device)
        self.fingerprint = weights_fingerprint(name, _PREPROCESSING)
        trained_side = config.get("vision_config", {}).get("image_size", 0)
        self.images = SiglipImages(name, self.fingerprint, max(trained_side, _MIN_SIDE), device)
        self.batch_size = self.images.batches.size
        self._text_lock = threading.Lock()

    @cached_property
    def _text(self) -> tuple["PreTrainedTokenizerBase", "SiglipTextModel"]:
        from transformers import AutoTokenizer, SiglipTextModel

        tokenizer = load_pretrained(AutoTokenizer, self.name)
        return tokenizer, load_weights(SiglipTextModel, self.name, self._device)

    def encode(self, image: Image.Image) -> PatchGrid:
        return self.encode_many([image])[0]

    def encode_many(self, images: Sequence[Image.Image]) -> Sequence[PatchGrid]:
        grids = self.images.encode_many(images)
        self.batch_size = self.images.batches.size  # less, once memory has run out
        return grids

    def embed_text(self, phrases: Sequence[str]) -> Floats:
        prompts = [_PROMPT.format(phrase.lower()) for phrase in phrases]
        with self._text_lock:
            tokenizer, model = self._text
            encoded = tokenizer(
                prompts,
                padding="max_length",
                max_length=_TEXT_TOKENS,
                truncation=True,
                return_tensors="pt",
            )
            tokens = encoded.input_ids.to(self._device)  # (phrases, tokens)
            with torch.inference_mode():
                pooled = [model(batch).pooler_output for batch in tokens.split(_TEXT_BATCH)]
                return to_numpy(functional.normalize(torch.cat(pooled), dim=-1))
