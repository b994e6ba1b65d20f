"""Adapters around unmodified transformers vision-language models."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol, cast

import torch
from PIL import Image
from torch import Tensor, nn

from rover_agent.errors import RoverError
from rover_agent.media.decode import reduced
from rover_agent.perception.hub import read_config
from rover_agent.perception.runtime import load_pretrained, load_weights, pixel_tensor
from rover_agent.routing.transcript import ImageTokens

if TYPE_CHECKING:
    from transformers import (
        Cache,
        Idefics3ForConditionalGeneration,
        PreTrainedModel,
        Qwen2_5_VLForConditionalGeneration,
        Qwen2VLImageProcessorPil,
    )

_SMOLVLM_PIXEL_MEAN = [0.5, 0.5, 0.5]
_SMOLVLM_PIXEL_STD = [0.5, 0.5, 0.5]
# SmolVLM was taught no boxes. Hundredths of its square view are short, and finer than its grid.
_SMOLVLM_BOX_FRAME = (100, 100)
_QWEN_LONGEST_SIDE = 896
# Qwen's processor refuses a thin strip.
_QWEN_MAX_ASPECT = 100


class Tokenizer(Protocol):
    """What a backbone needs of a transformers tokenizer."""

    def encode(self, text: str, **options: bool) -> list[int]: ...

    def decode(self, ids: Sequence[int], **options: bool) -> str: ...


class Backbone(nn.Module):
    """A language model that reads embeddings, and the chat format around them."""

    # What the chat format puts before and after the user's turn.
    opening = ""
    closing = ""
    # What it puts before and after an image's tokens.
    image_opening = ""
    image_closing = ""
    # What it puts between `closing` and the reply's first word.
    reply_prefix = ""
    # The token that ends a reply.
    stop = ""

    def __init__(self, language: PreTrainedModel, head: nn.Module, tokenizer: Tokenizer) -> None:
        super().__init__()
        self.name = ""
        self.language = language
        self.head = head
        self.tokenizer = tokenizer

    @property
    def embeddings(self) -> nn.Embedding:
        """The language model's table of token embeddings."""
        return cast(nn.Embedding, self.language.get_input_embeddings())

    def text_ids(self, text: str) -> list[int]:
        """Return the token ids of a user's text, in which a control token's name stays text."""
        ids = self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True)
        return list(ids)

    def control_ids(self, text: str) -> list[int]:
        """Return the token ids of the chat format's own text, which may hold control tokens."""
        return list(self.tokenizer.encode(text, add_special_tokens=False))

    def text_of(self, ids: Sequence[int]) -> str:
        """Return the text of token ids, without control tokens."""
        return self.tokenizer.decode(ids, skip_special_tokens=True)

    def encode_image(self, image: Image.Image) -> ImageTokens:
        """Return an image's visual tokens, from one pass through the vision encoder."""
        raise NotImplementedError

    def box_frame(self, image: ImageTokens) -> tuple[int, int]:
        """Return the width and height that the model's own boxes on this image refer to."""
        return image.size

    def positions(self, length: int, images: Sequence[tuple[int, ImageTokens]]) -> Tensor:
        """Return position ids (..., length), for a sequence with images at the given offsets."""
        return torch.arange(length)

    def forward(
        self,
        inputs: Tensor,
        positions: Tensor,
        cache: Cache | None = None,
        allowed: Tensor | None = None,
    ) -> Tensor:
        """Return the hidden states of `inputs`. Both are (batch, length, width).

        `positions` is (..., batch, length). Padding goes on the right, where the causal mask
        already hides it. `allowed` (batch, length, keys) replaces that mask.
        """
        mask = None
        if allowed is not None:
            lowest = torch.finfo(inputs.dtype).min
            mask = torch.where(allowed[:, None], 0.0, lowest).to(inputs)
        output = self.language(
            inputs_embeds=inputs,
            attention_mask=mask,
            position_ids=positions.to(inputs.device),
            cache=cache,
            use_cache=cache is not None,
        )
        hidden: Tensor = output.last_hidden_state
        return hidden


class SmolVlm(Backbone):
    opening = "<|im_start|>User: "
    closing = "<end_of_utterance>\nAssistant:"
    image_opening = "<fake_token_around_image><global-img>"
    image_closing = "<fake_token_around_image>"
    reply_prefix = " "
    stop = "<end_of_utterance>"

    def __init__(self, model: Idefics3ForConditionalGeneration, tokenizer: Tokenizer) -> None:
        super().__init__(model.model.text_model, model.lm_head, tokenizer)
        self.vision = model.model.vision_model
        self.connector = model.model.connector

    @torch.no_grad()
    def encode_image(self, image: Image.Image) -> ImageTokens:
        # One square view: the processor's default would split even a tiny image into 13.
        side = self.vision.config.image_size
        square = image.resize((side, side), Image.Resampling.LANCZOS)
        pixels = pixel_tensor(square, square.size, _SMOLVLM_PIXEL_MEAN, _SMOLVLM_PIXEL_STD)
        patches = self.vision(pixel_values=pixels.to(self.embeddings.weight)).last_hidden_state
        features = self.connector(patches)[0]  # (across * across, width)
        across = round(len(features) ** 0.5)
        return ImageTokens(features, (across, across), image.size)

    def box_frame(self, image: ImageTokens) -> tuple[int, int]:
        return _SMOLVLM_BOX_FRAME


class Qwen25Vl(Backbone):
    opening = "<|im_start|>system\nYou are a helpful assistant.<|im_end|>\n<|im_start|>user\n"
    closing = "<|im_end|>\n<|im_start|>assistant\n"
    image_opening = "<|vision_start|>"
    image_closing = "<|vision_end|>"
    stop = "<|im_end|>"

    def __init__(
        self,
        model: Qwen2_5_VLForConditionalGeneration,
        tokenizer: Tokenizer,
        image_processor: Qwen2VLImageProcessorPil,
    ) -> None:
        super().__init__(model.model.language_model, model.lm_head, tokenizer)
        self.vision = model.model.visual
        self.image_processor = image_processor

    @torch.no_grad()
    def encode_image(self, image: Image.Image) -> ImageTokens:
        small = reduced(image, _QWEN_LONGEST_SIDE)
        shortest = math.ceil(max(small.size) / _QWEN_MAX_ASPECT)
        small = small.resize((max(small.width, shortest), max(small.height, shortest)))
        inputs = self.image_processor(images=[small], return_tensors="pt")
        pixels = inputs["pixel_values"].to(self.embeddings.weight)
        patch_grid = inputs["image_grid_thw"]  # (1, 3): frames, rows and columns
        output = self.vision(pixels, grid_thw=patch_grid.to(pixels.device))
        rows, columns = (patch_grid[0, 1:] // self.vision.spatial_merge_size).tolist()
        return ImageTokens(output.pooler_output, (rows, columns), image.size)

    def box_frame(self, image: ImageTokens) -> tuple[int, int]:
        """Its boxes are in pixels of the resized input."""
        cell = self.vision.patch_size * self.vision.spatial_merge_size
        rows, columns = image.grid
        return columns * cell, rows * cell

    def positions(self, length: int, images: Sequence[tuple[int, ImageTokens]]) -> Tensor:
        """Return (3, length): time, row and column. The plug-in's tokens count as text."""
        positions = torch.arange(length).repeat(3, 1)
        for start, image in images:
            rows, columns = image.grid
            cells = torch.arange(rows * columns)
            end = start + len(cells)
            offsets = torch.stack([torch.zeros_like(cells), cells // columns, cells % columns])
            positions[:, start:end] = positions[0, start] + offsets
            # An image advances the position by its longer side, not by its number of tokens.
            positions[:, end:] -= len(cells) - max(rows, columns)
        return positions


def inference_dtype(device: torch.device) -> torch.dtype:
    """Return bfloat16 on a GPU that has it, and float32 elsewhere."""
    if device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False):
        return torch.bfloat16
    return torch.float32


def load_backbone(name: str, device: torch.device, dtype: torch.dtype) -> Backbone:
    """Load a SmolVLM or Qwen2.5-VL model by its hub name or folder, with its weights frozen."""
    import transformers

    kind = read_config(name).get("model_type")
    if kind not in ("idefics3", "smolvlm", "qwen2_5_vl"):
        raise RoverError(
            f"A local model must be SmolVLM or Qwen2.5-VL; {name} is of type {kind!r}. "
            "Use one of those, or a LangChain chat model."
        )
    model = load_weights(transformers.AutoModelForImageTextToText, name, device, dtype)
    tokenizer = load_pretrained(transformers.AutoTokenizer, name)
    backbone: Backbone
    if kind == "qwen2_5_vl":
        processor = load_pretrained(transformers.Qwen2VLImageProcessorPil, name)
        backbone = Qwen25Vl(model, tokenizer, processor)
    else:
        backbone = SmolVlm(model, tokenizer)
    backbone.name = name
    return backbone
