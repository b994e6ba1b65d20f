"""What people build today: a vector for each picture or crop, and a detector's own boxes.

Each network runs at the fastest precision that this machine has.
"""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from skimage import data
from torch import Tensor
from torch.nn import Module
from transformers import DetrForObjectDetection, SiglipVisionModel

from common.metrics import BoxHit
from common.precision import fastest_precision
from rover_agent import Proposals, load_image
from rover_agent.evidence import Box
from rover_agent.geometry import suppress
from rover_agent.perception.detection_heads import corners_of, softmax_scores
from rover_agent.perception.detr import detr_pixels
from rover_agent.perception.hub import DEFAULT_DETECTOR
from rover_agent.perception.runtime import load_weights, pick_device, pixel_tensor, to_numpy
from rover_agent.perception.siglip import SiglipEncoder

_ENCODER = "google/siglip2-base-patch16-224"
_SIDE = 224
_CROPS = 16
_MIN_OBJECTNESS = 0.15
_MAX_IOU = 0.6


class StockDetr:
    """DETR as transformers runs it, on pictures of the size that rover_agent gives it."""

    def __init__(self) -> None:
        self._device = pick_device()
        network = load_weights(DetrForObjectDetection, DEFAULT_DETECTOR, self._device)
        self.classes = [label for _, label in sorted(network.config.id2label.items())]
        sample = self._pixels(load_image(data.coffee()))
        self.precision = fastest_precision(
            network.to(memory_format=torch.channels_last),
            lambda candidate, dtype: candidate(sample.to(dtype)).last_hidden_state[0],
            with_int8=False,  # its outputs look alike, but the crops lose a third of their box AP
        )

    def _pixels(self, image: Image.Image) -> Tensor:
        return detr_pixels(image).to(self._device, memory_format=torch.channels_last)

    @torch.inference_mode()
    def propose(self, image: Image.Image) -> Proposals:
        output = self.precision.network(self._pixels(image).to(self.precision.dtype))
        boxes = corners_of(output.pred_boxes.float())
        objectness, probabilities = softmax_scores(output.logits.float())
        return Proposals(to_numpy(boxes[0]), to_numpy(objectness[0]), to_numpy(probabilities[0]))


class WholeImage:
    """SigLIP 2 on each whole picture."""

    # How many pictures the encoder is given at once.
    batch_size = 1

    def __init__(self) -> None:
        self._device = pick_device()
        self._sample = self._pixels([load_image(data.coffee())] * self.batch_size)
        network = load_weights(SiglipVisionModel, _ENCODER, self._device)
        self._vision = fastest_precision(network, self._trial)
        self.precisions = {"encoder": self._vision.name}
        self.text = SiglipEncoder(_ENCODER)
        self._hits: list[BoxHit] = []
        self.vectors: list[np.ndarray] = []

    def _trial(self, network: Module, dtype: torch.dtype) -> Tensor:
        return network(self._sample.to(dtype)).pooler_output

    def _pixels(self, pictures: Sequence[Image.Image]) -> Tensor:
        batch = [pixel_tensor(one, (_SIDE, _SIDE), [0.5] * 3, [0.5] * 3) for one in pictures]
        return torch.cat(batch).to(self._device)

    def decoded(self, path: str) -> Image.Image:
        return load_image(path)

    def _boxes(self, image: Image.Image) -> list[Box]:
        return [Box(0, 0, *image.size)]

    def remember(self, path: str) -> None:
        self.add(path, self.decoded(path))

    @torch.inference_mode()
    def add(self, path: str, image: Image.Image) -> None:
        boxes = self._boxes(image)
        if not boxes:
            return
        pixels = self._pixels([image.crop(box) for box in boxes])
        pooled = self._vision.network(pixels.to(self._vision.dtype)).pooler_output
        self.vectors += list(to_numpy(torch.nn.functional.normalize(pooled.float(), dim=-1)))
        self._hits += [BoxHit(path, box) for box in boxes]

    def find(self, query: str, k: int, within: Sequence[str] | None = None) -> list[BoxHit]:
        cosines = np.array(self.vectors) @ self.text.embed_text([query])[0]
        ranked = (self._hits[row] for row in np.argsort(-cosines))
        return [hit for hit in ranked if within is None or hit.source in within][:k]


class DraftedWholeImage(WholeImage):
    """`WholeImage` for large JPEGs, which it decodes at an eighth of their size."""

    def decoded(self, path: str) -> Image.Image:
        with Image.open(path) as image:
            image.draft("RGB", (_SIDE, _SIDE))
            return image.convert("RGB")


class Crops(WholeImage):
    """SigLIP 2 on each of DETR's best boxes."""

    batch_size = _CROPS

    def __init__(self) -> None:
        super().__init__()
        self._detector = StockDetr()
        self.precisions["detector"] = self._detector.precision.name

    def _boxes(self, image: Image.Image) -> list[Box]:
        found = self._detector.propose(image)
        likely = found.objectness > _MIN_OBJECTNESS
        corners = found.boxes[likely].clip(0, 1) * np.float32(image.size * 2)
        rows = suppress(corners, found.objectness[likely], _MAX_IOU)[:_CROPS]
        boxes = [Box(*corners[row].tolist()) for row in rows]
        return [box for box in boxes if min(box.x1 - box.x0, box.y1 - box.y0) > 1]
