"""transformers detectors behind the Detector protocol."""

import threading
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import torch
from PIL import Image

from rover_agent.errors import RoverError
from rover_agent.perception.batching import Batches
from rover_agent.perception.hub import read_config
from rover_agent.perception.int8.sessions import Part, Runner, int8_runner
from rover_agent.perception.protocols import Detector, Proposals
from rover_agent.perception.runtime import (
    IMAGENET,
    load_pretrained,
    load_weights,
    pick_device,
    pixel_tensor,
    return_freed_memory,
    to_numpy,
    weights_fingerprint,
)
from rover_agent.perception.vocabulary import everyday_names

_SHORT_SIDE, _LONG_SIDE, _MIN_SIDE = 480, 800, 32
_SAMPLE_SIZE = 448, 352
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
    def __init__(self, name: str, device: str | None = None, *, may_quantise: bool = True) -> None:
        self.name = name
        labels = {int(key): label for key, label in read_config(name)["id2label"].items()}
        unused = _UNUSED_COCO_IDS if len(labels) == _COCO_SLOTS and labels[1] == "person" else ()
        self._ids = [i for i in sorted(labels) if labels[i] != "N/A" and i not in unused]
        self.classes = [labels[i] for i in self._ids]
        self._device = pick_device(device)
        self._lock = threading.Lock()
        self._last_shape, self._may_quantise = torch.Size(), may_quantise
        self.batches = Batches(self._device)

    @cached_property
    def _model(self) -> Any:
        from transformers import DetrForObjectDetection

        model = load_weights(DetrForObjectDetection, self.name, self._device)
        model, body = model.to(memory_format=torch.channels_last), model.model.backbone.model

        def export(photos: Sequence[torch.Tensor]) -> bytes:
            from rover_agent.perception.int8.resnet import export_resnet

            return export_resnet(body, photos)

        sample = partial(pixel_tensor, size=_SAMPLE_SIZE, mean=IMAGENET[0], std=IMAGENET[1])
        part = Part(self.name, self.fingerprint, sample, lambda pixels: body(pixels)[-1], export)
        if self._may_quantise and (runner := int8_runner(part, self._device)):
            model.model.backbone.model = _LastFeatures(runner)
        return model

    @cached_property
    def fingerprint(self) -> str:
        return weights_fingerprint(self.name, "")

    def propose(self, image: Image.Image) -> Proposals:
        return self.propose_many([image])[0]

    def propose_many(self, images: Sequence[Image.Image]) -> list[Proposals]:
        with self._lock:
            return list(self.batches.run(images, _detr_pixels, partial(self._detect, self._model)))

    def _detect(self, model: Any, pixels: torch.Tensor) -> list[Proposals]:
        output = model(pixels.contiguous(memory_format=torch.channels_last))
        if pixels.shape != self._last_shape:
            self._last_shape = pixels.shape
            return_freed_memory()
        probabilities = output.logits.float().softmax(dim=-1)  # (images, queries, classes + none)
        centres, sizes = output.pred_boxes.float().chunk(2, dim=-1)
        corners = torch.cat([centres - sizes / 2, centres + sizes / 2], dim=-1)
        return [
            Proposals(to_numpy(boxes), to_numpy(1 - own[:, -1]), to_numpy(own[:, self._ids]))
            for boxes, own in zip(corners, probabilities, strict=True)
        ]


def _detr_pixels(image: Image.Image) -> torch.Tensor:
    scale = min(_SHORT_SIDE / min(image.size), _LONG_SIDE / max(image.size))
    width, height = (max(_MIN_SIDE, round(side * scale)) for side in image.size)
    return pixel_tensor(image, (width, height), *IMAGENET)


class _LastFeatures(torch.nn.Module):
    """Stands in for the backbone, of whose feature maps DETR reads only the last."""

    def __init__(self, runner: Runner) -> None:
        super().__init__()
        self._runner = runner

    def forward(self, pixels: torch.Tensor) -> list[torch.Tensor]:
        return [torch.cat([self._runner(one[None]) for one in pixels])]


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
