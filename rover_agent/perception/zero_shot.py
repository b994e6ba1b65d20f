"""Detectors that are told in words what to look for, such as OWLv2 and Grounding DINO."""

import threading
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from rover_agent.perception.hub import read_config
from rover_agent.perception.protocols import Detector, Proposals
from rover_agent.perception.runtime import load_pretrained, load_weights, pick_device, to_numpy
from rover_agent.perception.vocabulary import everyday_names

if TYPE_CHECKING:
    from transformers import GroundingDinoProcessor, Owlv2Processor, PreTrainedModel

# By model type. Grounding DINO reads all its phrases as one text of at most 256 tokens.
PHRASES_PER_PASS = {
    "owlv2": 1000,
    "owlvit": 1000,
    "grounding-dino": 48,
    "mm-grounding-dino": 48,
}
_MAX_BOXES = 100


class ZeroShotDetector(Detector):
    """Asked for everyday things, and used for its boxes alone: the encoder names them."""

    def __init__(self, name: str, device: str | None = None) -> None:
        self.name = name
        self._phrases_per_pass = PHRASES_PER_PASS[read_config(name)["model_type"]]
        self._device = pick_device(device)
        self._lock = threading.Lock()

    @cached_property
    def _model(self) -> "PreTrainedModel":
        from transformers import AutoModelForZeroShotObjectDetection

        model: PreTrainedModel = load_weights(
            AutoModelForZeroShotObjectDetection, self.name, self._device
        )
        return model

    @cached_property
    def _processor(self) -> "Owlv2Processor | GroundingDinoProcessor":
        from transformers import AutoProcessor

        processor: Owlv2Processor | GroundingDinoProcessor = load_pretrained(
            AutoProcessor, self.name
        )
        return processor

    def propose(self, image: Image.Image) -> Proposals:
        names = everyday_names()
        step = self._phrases_per_pass
        with self._lock:
            passes = [self._ask(image, names[at : at + step]) for at in range(0, len(names), step)]
        boxes = torch.cat([found["boxes"] for found in passes])
        scores = torch.cat([found["scores"] for found in passes])
        best = scores.argsort(descending=True)[:_MAX_BOXES]
        extent = boxes.new_tensor([image.width, image.height, image.width, image.height])
        return Proposals(
            boxes=to_numpy(boxes[best] / extent),
            objectness=to_numpy(scores[best]),
            probabilities=np.zeros((len(best), 0), np.float32),
        )

    def _ask(self, image: Image.Image, phrases: Sequence[str]) -> dict[str, Tensor]:
        """The `boxes` (n, 4) in pixels, and their `scores` (n,)."""
        model = self._model
        inputs = self._processor(images=image, text=[list(phrases)], return_tensors="pt")
        with torch.inference_mode():
            output = model(**inputs.to(self._device))
            found: list[dict[str, Tensor]] = self._processor.post_process_grounded_object_detection(
                output, threshold=0.0, target_sizes=[(image.height, image.width)]
            )
        return found[0]
