"""DETR, the default detector: at a reduced size, and with its backbone in int8 on a CPU."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

import torch
from PIL import Image
from torch import Tensor

from rover_agent.perception.batching import Batches
from rover_agent.perception.detection_heads import corners_of, softmax_scores, used_label_ids
from rover_agent.perception.hub import read_config
from rover_agent.perception.int8.sessions import Exportable, Runner, int8_runner
from rover_agent.perception.protocols import Detector, Proposals
from rover_agent.perception.runtime import (
    IMAGENET,
    load_weights,
    pick_device,
    pixel_tensor,
    return_freed_memory,
    to_numpy,
    weights_fingerprint,
)

if TYPE_CHECKING:
    from timm.models.resnet import ResNet
    from transformers import DetrForObjectDetection

# The backbone's stride.
_MIN_SIDE = 32
# The width and height of the photos to which the int8 backbone is fitted.
_SAMPLE_SIZE = (448, 352)


@dataclass(frozen=True)
class DetrInputSettings:
    """The size at which DETR sees an image. Tuned with benchmarks/search.py."""

    # The shorter side is scaled to this many pixels...
    short_side: int = 480
    # ...unless the longer side would then pass this many.
    long_side: int = 800


DETR_INPUT = DetrInputSettings()


class DetrDetector(Detector):
    """A DETR checkpoint, by its hub name or folder."""

    def __init__(self, name: str, device: str | None = None) -> None:
        self.name = name
        labels = {int(key): label for key, label in read_config(name)["id2label"].items()}
        self._label_ids = used_label_ids(labels)
        self.classes = [labels[index] for index in self._label_ids]
        self._device = pick_device(device)
        self._lock = threading.Lock()
        self._last_shape = torch.Size()
        self.batches = Batches(self._device)
        self.batch_size = self.batches.size

    @cached_property
    def fingerprint(self) -> str:
        """Identifies the weights, for the cache of int8 exports."""
        return weights_fingerprint(self.name, "")

    @cached_property
    def _model(self) -> "DetrForObjectDetection":
        from transformers import DetrForObjectDetection

        loaded = load_weights(DetrForObjectDetection, self.name, self._device)
        model: DetrForObjectDetection = loaded.to(memory_format=torch.channels_last)
        backbone = model.model.backbone
        runner = int8_runner(self._exportable(backbone.model), self._device)
        if runner is not None:
            backbone.model = _LastFeatures(runner)
        return model

    def _exportable(self, resnet: "ResNet") -> Exportable:
        def sample_pixels(photo: Image.Image) -> Tensor:
            return pixel_tensor(photo, _SAMPLE_SIZE, IMAGENET.mean, IMAGENET.std)

        def in_torch(pixels: Tensor) -> Tensor:
            feature_maps: list[Tensor] = resnet(pixels)
            return feature_maps[-1]

        def export(photos: Sequence[Tensor]) -> bytes:
            from rover_agent.perception.int8.resnet import export_resnet

            return export_resnet(resnet, photos)

        return Exportable(self.name, self.fingerprint, sample_pixels, in_torch, export)

    def propose(self, image: Image.Image) -> Proposals:
        return self.propose_many([image])[0]

    def propose_many(self, images: Sequence[Image.Image]) -> list[Proposals]:
        with self._lock:
            detect = partial(self._detect, self._model)
            found = list(self.batches.run(images, detr_pixels, detect))
            self.batch_size = self.batches.size  # less, once memory has run out
            return found

    def _detect(self, model: "DetrForObjectDetection", pixels: Tensor) -> list[Proposals]:
        # pixels: (images, 3, height, width)
        output = model(pixels.contiguous(memory_format=torch.channels_last))
        if pixels.shape != self._last_shape:
            self._last_shape = pixels.shape
            return_freed_memory()
        boxes = corners_of(output.pred_boxes)
        objectness, probabilities = softmax_scores(output.logits)
        probabilities = probabilities[..., self._label_ids]
        return [
            Proposals(to_numpy(boxes[i]), to_numpy(objectness[i]), to_numpy(probabilities[i]))
            for i in range(len(pixels))
        ]


def detr_pixels(image: Image.Image) -> Tensor:
    """Return an image as DETR is given it, with the shape (1, 3, height, width)."""
    scale = min(DETR_INPUT.short_side / min(image.size), DETR_INPUT.long_side / max(image.size))
    width = max(_MIN_SIDE, round(image.width * scale))
    height = max(_MIN_SIDE, round(image.height * scale))
    return pixel_tensor(image, (width, height), IMAGENET.mean, IMAGENET.std)


class _LastFeatures(torch.nn.Module):
    """Stands in for the backbone, of whose feature maps DETR reads only the last."""

    def __init__(self, runner: Runner) -> None:
        super().__init__()
        self._runner = runner

    def forward(self, pixels: Tensor) -> list[Tensor]:
        feature_maps = [self._runner(image[None]) for image in pixels]
        return [torch.cat(feature_maps)]
