"""SAM 2 as the segmenter: from points or boxes to masks."""

import threading
from functools import cached_property
from typing import TYPE_CHECKING

import torch
from PIL import Image
from torch import Tensor

from rover_agent.errors import RoverError
from rover_agent.geometry import Floats
from rover_agent.perception.hub import read_config
from rover_agent.perception.protocols import Masks, SegmentedImage, Segmenter
from rover_agent.perception.runtime import (
    IMAGENET,
    load_pretrained,
    load_weights,
    pick_device,
    pixel_tensor,
    to_numpy,
)

if TYPE_CHECKING:
    from transformers import Sam2Model

# Half the side that it was trained at, which costs a quarter and finds the same objects.
_SIDE = 512
_FEATURE_STRIDES = (4, 8, 16)
# Each prompt has its own copy of the image's features.
_PROMPT_BATCH = 16


class SamImage(SegmentedImage):
    """One image after the encoder pass, which all of its prompts share."""

    def __init__(self, model: "Sam2Model", features: list[Tensor]) -> None:
        self._model = model
        self._features = features

    def at_points(self, points: Floats) -> Masks:
        # One point for each prompt: (1, prompts, 1, 2).
        return self._decode("input_points", self._in_pixels(points)[None, :, None], several=True)

    def in_boxes(self, boxes: Floats) -> Masks:
        return self._decode("input_boxes", self._in_pixels(boxes)[None], several=False)

    def _in_pixels(self, fractions: Floats) -> Tensor:
        return torch.as_tensor(fractions * _SIDE, dtype=torch.float32, device=self._model.device)

    @torch.inference_mode()
    def _decode(self, kind: str, prompts: Tensor, *, several: bool) -> Masks:
        logits = []
        ratings = []
        for batch in torch.split(prompts, _PROMPT_BATCH, dim=1):
            output = self._model(
                image_embeddings=self._features, multimask_output=several, **{kind: batch}
            )
            # From (1, prompts, masks, rows, columns) to (prompts * masks, rows, columns).
            logits.append(output.pred_masks.flatten(0, 2))
            ratings.append(output.iou_scores.flatten())
        return Masks(to_numpy(torch.cat(logits)), to_numpy(torch.cat(ratings)))


class SamSegmenter(Segmenter):
    """A SAM 2 or 2.1 checkpoint, by its hub name or folder."""

    def __init__(self, name: str, device: str | None = None) -> None:
        model_type = read_config(name).get("model_type")
        if model_type not in ("sam2", "sam2_video"):
            raise RoverError(
                f"The segmenter must be a SAM 2 model; {name} is of type {model_type!r}. "
                "Use one such as facebook/sam2.1-hiera-tiny."
            )
        self.name = name
        self._device = pick_device(device)
        self._lock = threading.Lock()

    @cached_property
    def _model(self) -> "Sam2Model":
        from transformers import Sam2Config, Sam2Model

        config = load_pretrained(Sam2Config, self.name)
        config.prompt_encoder_config.image_size = _SIDE
        sizes = [[_SIDE // stride, _SIDE // stride] for stride in _FEATURE_STRIDES]
        config.vision_config.backbone_feature_sizes = sizes
        model: Sam2Model = load_weights(Sam2Model, self.name, self._device, config=config)
        return model

    def encode(self, image: Image.Image) -> SamImage:
        pixels = pixel_tensor(image, (_SIDE, _SIDE), IMAGENET.mean, IMAGENET.std)
        with self._lock:
            model = self._model
            with torch.inference_mode():
                return SamImage(model, model.get_image_embeddings(pixels.to(self._device)))
