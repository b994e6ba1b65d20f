"""The two pipelines that people build today: one vector per picture, and one per detector crop."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from transformers import SiglipVisionModel

from common.metrics import Hit
from rover_agent import load_image
from rover_agent.evidence import Box
from rover_agent.geometry import suppress
from rover_agent.perception.detectors import DetrDetector
from rover_agent.perception.hub import DEFAULT_DETECTOR
from rover_agent.perception.runtime import load_weights, pick_device, pixel_tensor, to_numpy
from rover_agent.perception.siglip import SiglipEncoder

_ENCODER, _SIDE = "google/siglip2-base-patch16-224", 224
_CROPS, _MIN_OBJECTNESS, _MAX_IOU = 16, 0.15, 0.6


class WholeImage:
    def __init__(self) -> None:
        self._device = pick_device()
        self._vision = load_weights(SiglipVisionModel, _ENCODER, self._device)
        self.text = SiglipEncoder(_ENCODER)
        self._hits: list[Hit] = []
        self.vectors: list[np.ndarray] = []

    def _boxes(self, image: Image.Image) -> list[Box]:
        return [Box(0, 0, *image.size)]

    def remember(self, path: str) -> None:
        image = load_image(path)
        if not (boxes := self._boxes(image)):
            return
        crops = [pixel_tensor(image.crop(b), (_SIDE, _SIDE), [0.5] * 3, [0.5] * 3) for b in boxes]
        with torch.inference_mode():
            pooled = self._vision(torch.cat(crops).to(self._device)).pooler_output
        self.vectors += list(to_numpy(torch.nn.functional.normalize(pooled, dim=-1)))
        self._hits += [Hit(path, box) for box in boxes]

    def find(self, query: str, k: int, within: Sequence[str] | None = None) -> list[Hit]:
        cosines = np.array(self.vectors) @ self.text.embed_text([query])[0]
        ranked = (self._hits[row] for row in np.argsort(-cosines))
        return [hit for hit in ranked if within is None or hit.source in within][:k]


class Crops(WholeImage):
    def __init__(self) -> None:
        super().__init__()
        self._detector = DetrDetector(DEFAULT_DETECTOR, may_quantise=False)

    def _boxes(self, image: Image.Image) -> list[Box]:
        found = self._detector.propose(image)
        likely = found.objectness > _MIN_OBJECTNESS
        boxes = found.boxes[likely].clip(0, 1) * np.float32(image.size * 2)
        rows = suppress(boxes, found.objectness[likely], _MAX_IOU)[:_CROPS]
        return [
            Box(*boxes[row].tolist()) for row in rows if min(boxes[row, 2:] - boxes[row, :2]) > 1
        ]
