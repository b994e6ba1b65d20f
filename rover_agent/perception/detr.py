"""DETR, the default detector: at a reduced size, and mostly in int8 on a CPU."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import torch
from PIL import Image
from torch import Tensor

from rover_agent.perception.batching import Batches
from rover_agent.perception.calls import BuiltInDetector
from rover_agent.perception.detection_heads import corners_of, softmax_scores, used_label_ids
from rover_agent.perception.detr_network import DetrNetwork
from rover_agent.perception.hub import read_config
from rover_agent.perception.protocols import Proposals
from rover_agent.perception.runtime import (
    IMAGENET,
    load_weights,
    pick_device,
    pixel_tensor,
    return_freed_memory,
    to_numpy,
    weights_fingerprint,
)

# The backbone's stride.
_MIN_SIDE = 32


@dataclass(frozen=True)
class DetrInputSettings:
    """The size at which DETR sees an image. Tuned with benchmarks/search.py."""

    # The shorter side is scaled to this many pixels...
    short_side: int = 480
    # ...unless the longer side would then pass this many.
    long_side: int = 800


DETR_INPUT = DetrInputSettings()


class DetrDetector(BuiltInDetector):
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

    @property
    def side(self) -> int:  # type: ignore[override]
        return DETR_INPUT.short_side

    @property
    def is_on_cpu(self) -> bool:
        return self._device.type == "cpu"

    @cached_property
    def _network(self) -> DetrNetwork:
        from transformers import DetrForObjectDetection

        loaded = load_weights(DetrForObjectDetection, self.name, self._device)
        network = DetrNetwork(loaded.to(memory_format=torch.channels_last))
        if self.is_on_cpu:
            network.use_int8(self.name, self.fingerprint)
        return network

    def propose(self, image: Image.Image) -> Proposals:
        return self.propose_many([image])[0]

    def propose_many(self, images: Sequence[Image.Image]) -> list[Proposals]:
        # Like shapes become neighbours, so that a batch needs little padding.
        order = sorted(range(len(images)), key=lambda at: images[at].width / images[at].height)
        with self._lock:
            network = self._network
        with self.batches.turn():
            found = self.batches.run_mixed(
                [images[at] for at in order],
                detr_pixels,
                partial(self._detect, network),
            )
            by_place = dict(zip(order, found, strict=True))
            self.batch_size = self.batches.size  # less, once memory has run out
        return [by_place[at] for at in range(len(images))]

    def _detect(self, network: DetrNetwork, batch: list[Tensor]) -> list[Proposals]:
        queries = network.queries(batch)
        if network.convolves_in_torch and batch[0].shape != self._last_shape:
            self._last_shape = batch[0].shape
            return_freed_memory()
        boxes = corners_of(network.model.bbox_predictor(queries).float().sigmoid())
        objectness, probabilities = softmax_scores(network.model.class_labels_classifier(queries))
        parts = map(to_numpy, (boxes, objectness, probabilities[..., self._label_ids]))
        return [Proposals(*of_one) for of_one in zip(*parts, strict=True)]


def detr_pixels(image: Image.Image) -> Tensor:
    """Return an image as DETR is given it, with the shape (1, 3, height, width)."""
    scale = min(DETR_INPUT.short_side / min(image.size), DETR_INPUT.long_side / max(image.size))
    width = max(_MIN_SIDE, round(image.width * scale))
    height = max(_MIN_SIDE, round(image.height * scale))
    return pixel_tensor(image, (width, height), IMAGENET.mean, IMAGENET.std)
