"""Adapters around unmodified transformers vision-language models."""

from collections.abc import Sequence
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn

from rover_agent.errors import RoverError
from rover_agent.media.decode import reduced
from rover_agent.perception.hub import read_config
from rover_agent.perception.runtime import load_pretrained, load_weights, pixel_tensor
from rover_agent.routing.transcript import ImageTokens

_QWEN_LONGEST_SIDE, _QWEN_MAX_ASPECT = 896, 100


class Backbone(nn.Module):
    """A language model that reads embeddings, and the chat format around them."""

    opening = closing = image_opening = image_closing = stop = ""
    # What the chat format puts between `closing` and the reply's first word.
    reply_prefix = ""

    def __init__(self, language: nn.Module, head: nn.Module, tokenizer: Any) -> None:
        super().__init__()
        self.name = ""
        self.language: Any = language
        self.head, self.tokenizer = head, tokenizer

    @property
    def embeddings(self) -> nn.Embedding:
        table: nn.Embedding = self.language.get_input_embeddings()
        return table

    def text_ids(self, text: str) -> list[int]:
        """A control token's name in a user's text stays text."""
        return list(
            self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True)
        )

    def control_ids(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False))

    def text_of(self, ids: Sequence[int]) -> str:
        return str(self.tokenizer.decode(ids, skip_special_tokens=True))

    def encode_image(self, image: Image.Image) -> ImageTokens:
        raise NotImplementedError

    def positions(self, length: int, images: Sequence[tuple[int, ImageTokens]]) -> Tensor:
        """(..., length), for a sequence with images at the given offsets."""
        return torch.arange(length)

    def forward(self, inputs: Tensor, positions: Tensor, cache: Any = None) -> Tensor:
        """Hidden states. Padding goes on the right, where the causal mask already hides it."""
        hidden: Tensor = self.language(
            inputs_embeds=inputs,
            position_ids=positions.to(inputs.device),
            cache=cache,
            use_cache=cache is not None,
        ).last_hidden_state
        return hidden


class SmolVlm(Backbone):
    opening, closing = "<|im_start|>User: ", "<end_of_utterance>\nAssistant:"
    image_opening = "<fake_token_around_image><global-img>"
    image_closing = "<fake_token_around_image>"
    stop, reply_prefix = "<end_of_utterance>", " "

    def __init__(self, model: Any, tokenizer: Any) -> None:
        super().__init__(model.model.text_model, model.lm_head, tokenizer)
        self.vision, self.connector = model.model.vision_model, model.model.connector

    @torch.no_grad()
    def encode_image(self, image: Image.Image) -> ImageTokens:
        # One square view: the processor's default would split even a tiny image into 13.
        side = self.vision.config.image_size
        square = image.resize((side, side), Image.Resampling.LANCZOS)
        pixels = pixel_tensor(square, square.size, [0.5] * 3, [0.5] * 3).to(self.embeddings.weight)
        features = self.connector(self.vision(pixel_values=pixels).last_hidden_state)[0]
        across = round(len(features) ** 0.5)
        return ImageTokens(features, (across, across), image.size)


class Qwen25Vl(Backbone):
    opening = "<|im_start|>system\nYou are a helpful assistant.<|im_end|>\n<|im_start|>user\n"
    closing, stop = "<|im_end|>\n<|im_start|>assistant\n", "<|im_end|>"
    image_opening, image_closing = "<|vision_start|>", "<|vision_end|>"

    def __init__(self, model: Any, tokenizer: Any, image_processor: Any) -> None:
        super().__init__(model.model.language_model, model.lm_head, tokenizer)
        self.vision, self.image_processor = model.model.visual, image_processor

    @torch.no_grad()
    def encode_image(self, image: Image.Image) -> ImageTokens:
        small = reduced(image, _QWEN_LONGEST_SIDE)
        shortest = -(-max(small.size) // _QWEN_MAX_ASPECT)  # the processor refuses a thin strip
        small = small.resize((max(small.width, shortest), max(small.height, shortest)))
        inputs = self.image_processor(images=[small], return_tensors="pt")
        weight, patches = self.embeddings.weight, inputs["image_grid_thw"]
        output = self.vision(inputs["pixel_values"].to(weight), grid_thw=patches.to(weight.device))
        rows, columns = (patches[0, 1:] // self.vision.spatial_merge_size).tolist()
        return ImageTokens(output.pooler_output, (rows, columns), image.size)

    def positions(self, length: int, images: Sequence[tuple[int, ImageTokens]]) -> Tensor:
        """(3, length): time, row and column. The plug-in's tokens count as text."""
        positions = torch.arange(length).repeat(3, 1)
        for start, image in images:
            rows, columns = image.grid
            cells = torch.arange(rows * columns)
            end = start + len(cells)
            offsets = torch.stack([0 * cells, cells // columns, cells % columns])
            positions[:, start:end] = positions[0, start] + offsets
            positions[:, end:] -= len(cells) - max(rows, columns)
        return positions


def inference_dtype(device: torch.device) -> torch.dtype:
    half = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if half else torch.float32


def load_backbone(name: str, device: torch.device, dtype: torch.dtype) -> Backbone:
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
