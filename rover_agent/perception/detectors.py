"""transformers detectors behind the Detector protocol."""

import threading
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from PIL import Image

from rover_agent.errors import RoverError
from rover_agent.perception.hub import read_config
from rover_agent.perception.protocols import Detector, Proposals
from rover_agent.perception.runtime import (
    IMAGENET,
    load_pretrained,
    load_weights,
    pick_device,
    pixel_tensor,
    return_freed_memory,
    to_numpy,
)
from rover_agent.perception.vocabulary import everyday_names

_SHORT_SIDE, _LONG_SIDE, _MIN_SIDE = 480, 800, 32
_ZERO_SHOT_BOXES = 100
# Grounding DINO reads all its phrases as one text of at most 256 tokens.
_PHRASES_PER_PASS = {"owlv2": 1000, "owlvit": 1000, "grounding-dino": 48, "mm-grounding-dino": 48}
# COCO's label map keeps these eleven ids, though the data set has no examples of them.
_COCO_SLOTS, _UNUSED_COCO_IDS = 91, {12, 26, 29, 30, 45, 66, 68, 69, 71, 83, 91}


def open_detector(name: str, device: str | None = None) -> Detector:
    kind = read_config(name).get("model_type")
    if kind == "detr":
        return DetrDetector(name, device)
    if kind in _PHRASES_PER_PASS:
        return ZeroShotDetector(name, device)
    raise RoverError(
        f"The detector must be DETR, OWL-ViT, OWLv2 or Grounding DINO; {name} is of type "
        f"{kind!r}. Use one of those, or pass your own boxes to `remember`."
    )


class DetrDetector:
    def __init__(self, name: str, device: str | None = None) -> None:
        self.name = name
        labels = {int(key): label for key, label in read_config(name)["id2label"].items()}
        unused = _UNUSED_COCO_IDS if len(labels) == _COCO_SLOTS and labels[1] == "person" else ()
        self._ids = [i for i in sorted(labels) if labels[i] != "N/A" and i not in unused]
        self.classes = [labels[i] for i in self._ids]
        self._device = pick_device(device)
        self._lock = threading.Lock()
        self._last_size = 0, 0

    @cached_property
    def _model(self) -> Any:
        from transformers import DetrForObjectDetection

        model = load_weights(DetrForObjectDetection, self.name, self._device)
        return model.to(memory_format=torch.channels_last)

    def propose(self, image: Image.Image) -> Proposals:
        scale = min(_SHORT_SIDE / min(image.size), _LONG_SIDE / max(image.size))
        width, height = (max(_MIN_SIDE, round(side * scale)) for side in image.size)
        pixels = pixel_tensor(image, (width, height), *IMAGENET)
        with self._lock:
            model = self._model
            with torch.inference_mode():
                output = model(pixels.to(self._device, memory_format=torch.channels_last))
            if (width, height) != self._last_size:
                self._last_size = width, height
                return_freed_memory()
        probabilities = output.logits[0].softmax(dim=-1)  # (queries, classes + no-object)
        centres, sizes = output.pred_boxes[0].chunk(2, dim=-1)
        return Proposals(
            boxes=to_numpy(torch.cat([centres - sizes / 2, centres + sizes / 2], dim=-1)),
            objectness=to_numpy(1 - probabilities[:, -1]),
            probabilities=to_numpy(probabilities[:, self._ids]),
        )


class ZeroShotDetector:
    """Asked for everyday things, and used for its boxes alone: the encoder names them."""

    classes: Sequence[str] = ()

    def __init__(self, name: str, device: str | None = None) -> None:
        self.name = name
        self._phrases_per_pass = _PHRASES_PER_PASS[read_config(name)["model_type"]]
        self._device = pick_device(device)
        self._lock = threading.Lock()

    @cached_property
    def _parts(self) -> tuple[Any, Any]:
        from transformers import AutoModelForZeroShotObjectDetection, AutoProcessor

        model = load_weights(AutoModelForZeroShotObjectDetection, self.name, self._device)
        return load_pretrained(AutoProcessor, self.name), model

    def propose(self, image: Image.Image) -> Proposals:
        names, step = everyday_names(), self._phrases_per_pass
        with self._lock:
            found = [self._ask(image, names[at : at + step]) for at in range(0, len(names), step)]
        boxes, scores = (torch.cat([one[key] for one in found]) for key in ("boxes", "scores"))
        best = scores.argsort(descending=True)[:_ZERO_SHOT_BOXES]
        return Proposals(
            boxes=to_numpy(boxes[best] / boxes.new_tensor(image.size * 2)),
            objectness=to_numpy(scores[best]),
            probabilities=to_numpy(torch.zeros(len(best), 0)),
        )

    def _ask(self, image: Image.Image, phrases: Sequence[str]) -> Any:
        processor, model = self._parts
        inputs = processor(images=image, text=[list(phrases)], return_tensors="pt")
        with torch.inference_mode():
            output = model(**inputs.to(self._device))
            return processor.post_process_grounded_object_detection(
                output, threshold=0.0, target_sizes=[(image.height, image.width)]
            )[0]
