"""Whatever `AutoModelForObjectDetection` loads, with its own preprocessing and label map."""

import inspect
import re
import threading
from collections.abc import Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from rover_agent.errors import RoverError
from rover_agent.perception.batching import Batches
from rover_agent.perception.detection_heads import (
    corners_of,
    sigmoid_scores,
    softmax_scores,
    used_label_ids,
)
from rover_agent.perception.protocols import Detector, Proposals
from rover_agent.perception.runtime import (
    load_pretrained,
    load_weights,
    pick_device,
    return_freed_memory,
    to_numpy,
)

if TYPE_CHECKING:
    from transformers import BaseImageProcessor, PreTrainedModel

# What transformers calls a class that was given no name.
_PLACEHOLDER = re.compile(r"LABEL_\d+")
# A thinner or smaller image is stretched, or a processor would leave it without a row of patches.
_MAX_ASPECT = 8
_MIN_SIDE = 32


class AutoDetector(Detector):
    """A model that gives a box and class logits for each query, such as RT-DETR or YOLOS."""

    def __init__(self, name: str, device: str | None = None) -> None:
        from transformers import AutoConfig

        self.name = name
        labels: dict[int, str] = load_pretrained(AutoConfig, name).id2label
        self._label_count = len(labels)
        self._used_ids = used_label_ids(labels)
        # A label map may give several ids one name.
        self._ids_by_class: dict[str, list[int]] = {}
        for index in self._used_ids:
            if not _PLACEHOLDER.fullmatch(labels[index]):
                self._ids_by_class.setdefault(labels[index], []).append(index)
        self.classes = list(self._ids_by_class)
        self._device = pick_device(device)
        self._lock = threading.Lock()
        self._last_shape = torch.Size()
        self._batches = Batches(self._device)
        self.batch_size = self._batches.size

    @cached_property
    def _processor(self) -> "BaseImageProcessor":
        from transformers import AutoImageProcessor

        processor: BaseImageProcessor = load_pretrained(
            AutoImageProcessor, self.name, backend="pil"
        )
        return processor

    @cached_property
    def _model(self) -> "PreTrainedModel":
        from transformers import AutoModelForObjectDetection

        model: PreTrainedModel = load_weights(AutoModelForObjectDetection, self.name, self._device)
        return model

    def propose(self, image: Image.Image) -> Proposals:
        return self.propose_many([image])[0]

    def propose_many(self, images: Sequence[Image.Image]) -> list[Proposals]:
        with self._lock:
            pixels_of = partial(_unpadded_pixels, self._processor)
            detect = partial(self._detect, self._model)
            found = list(self._batches.run(images, pixels_of, detect))
            self.batch_size = self._batches.size  # less, once memory has run out
            return found

    def _detect(self, model: "PreTrainedModel", pixels: Tensor) -> list[Proposals]:
        # pixels: (images, 3, height, width)
        canvas, mask = self._padded(pixels)
        logits, boxes = self._predict(model, canvas, mask)
        # A processor that pads also makes the training boxes fractions of the padded canvas.
        across = canvas.shape[3] / pixels.shape[3]
        down = canvas.shape[2] / pixels.shape[2]
        boxes = boxes * boxes.new_tensor([across, down, across, down])
        if logits.shape[-1] > self._label_count:
            objectness, by_label = softmax_scores(logits)
        else:
            objectness, by_label = sigmoid_scores(logits, self._used_ids)
        by_class = self._by_class(by_label)
        return [
            Proposals(to_numpy(boxes[i]), to_numpy(objectness[i]), to_numpy(by_class[i]))
            for i in range(len(pixels))
        ]

    def _padded(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """The pixels on the processor's fixed canvas, if any, and a mask that is 0 on padding."""
        mask = torch.ones_like(pixels[:, 0], dtype=torch.long)  # (images, height, width)
        settings = self._processor.to_dict()
        if not (settings.get("do_pad") and settings.get("pad_size")):
            return pixels, mask
        right = max(0, settings["pad_size"]["width"] - pixels.shape[3])
        bottom = max(0, settings["pad_size"]["height"] - pixels.shape[2])
        margins = (0, right, 0, bottom)
        return functional.pad(pixels, margins), functional.pad(mask, margins)

    def _predict(
        self, model: "PreTrainedModel", canvas: Tensor, mask: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Class logits (images, queries, labels), and box corners (images, queries, 4)."""
        inputs = {"pixel_values": canvas}
        if "pixel_mask" in inspect.signature(model.forward).parameters:
            inputs["pixel_mask"] = mask
        output = model(**inputs)
        if canvas.shape != self._last_shape:
            self._last_shape = canvas.shape
            return_freed_memory()
        if "pred_boxes" not in output or output.pred_boxes.shape[-1] != 4:
            raise RoverError(
                f"The detector {self.name} outlines text or page regions, and gives no object "
                "boxes. Use a model such as RT-DETR, or wrap this one in a `rover_agent.Detector`."
            )
        return output.logits, corners_of(output.pred_boxes)

    def _by_class(self, by_label: Tensor) -> Tensor:
        """From (images, queries, labels) to (images, queries, classes)."""
        by_class = by_label.new_zeros(*by_label.shape[:2], len(self.classes))
        for column, ids in enumerate(self._ids_by_class.values()):
            by_class[..., column] = by_label[..., ids].amax(dim=-1)
        return by_class


def _unpadded_pixels(processor: "BaseImageProcessor", image: Image.Image) -> Tensor:
    """(1, 3, height, width). Padding comes later, so that the image's own extent is known."""
    shortest = max(_MIN_SIDE, max(image.size) // _MAX_ASPECT)
    if min(image.size) < shortest:
        size = (max(image.width, shortest), max(image.height, shortest))
        image = image.resize(size, Image.Resampling.BILINEAR)
    pixels: Tensor = processor(images=image, do_pad=False, return_tensors="pt")["pixel_values"]
    return pixels
