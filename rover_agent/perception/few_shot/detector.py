"""A fitted head at work, and its form in the store."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import safetensors.torch
import torch
from PIL import Image
from torch.nn import functional

from rover_agent.geometry import Floats, iou, suppress, unit
from rover_agent.perception.few_shot.network import Head
from rover_agent.perception.few_shot.training import Projection
from rover_agent.perception.few_shot.views import read_features
from rover_agent.perception.protocols import Backbone


@dataclass(frozen=True)
class DetectingSettings:
    """Tuned with benchmarks/teaching.py."""

    # The head also runs on the features reduced by this factor, for larger things.
    reduction: float = 0.6
    # So many patches propose a box, and those that overlap more than this propose one thing.
    proposals: int = 1500
    same_thing_iou: float = 0.35
    # A box is the weighted mean of the proposals that overlap it by more than this.
    voting_iou: float = 0.5
    faintest: float = 0.1
    most: int = 200
    # A head knows only its pictures. So a box unlike every example loses up to all of its score,
    # between these cosines.
    unlike: float = 0.45
    alike: float = 0.75


DETECTING = DetectingSettings()


class Detections(NamedTuple):
    """The best come first."""

    # (n, 4), as fractions of the picture.
    boxes: Floats
    # (n,), from 0 to 1.
    scores: Floats
    # (n, width): a unit vector for what each box shows.
    signatures: Floats


def signatures_of(features: Floats, boxes: Floats) -> Floats:
    """Return the last layer's mean in the middle of each box, which is in patches."""
    margins = (boxes[:, 2:] - boxes[:, :2]) / 4
    last = np.array(features.shape[1::-1]) - 1
    firsts = (boxes[:, :2] + margins).clip(0, last).astype(int)
    lasts = (boxes[:, 2:] - margins).clip(0, last).astype(int)
    means = np.zeros((len(boxes), features.shape[-1]), np.float32)
    for row, ((left, top), (right, bottom)) in enumerate(zip(firsts, lasts, strict=True)):
        means[row] = features[top : bottom + 1, left : right + 1, -1].mean(axis=(0, 1))
    return unit(means)


@dataclass(frozen=True, eq=False)
class TaughtDetector:
    head: Head
    projection: Projection
    # How many patches a picture is read with, and the median example's size in them.
    patches: int
    usual_size: float
    # (examples, width): their signatures.
    examples: Floats

    def detect(self, backbone: Backbone, image: Image.Image) -> Detections:
        return self.detect_in(read_features(backbone, image, self.patches))

    def detect_in(self, features: Floats) -> Detections:
        """Return the things in features of the shape (rows, columns, layers, width)."""
        boxes, scores = self._proposals(features)
        kept = suppress(boxes, scores, DETECTING.same_thing_iou)[: DETECTING.most]
        votes = (iou(boxes[kept], boxes) > DETECTING.voting_iou) * scores**2
        boxes = votes @ boxes / votes.sum(axis=1, keepdims=True)
        rows, columns = features.shape[:2]
        signatures = signatures_of(features, boxes * np.array([columns, rows] * 2, np.float32))
        likeness = (signatures @ self.examples.T).max(axis=1)
        scores = scores[kept] * np.interp(likeness, (DETECTING.unlike, DETECTING.alike), (0, 1))
        order = np.argsort(-scores, kind="stable")[: int((scores >= DETECTING.faintest).sum())]
        return Detections(boxes[order], scores[order].astype(np.float32), signatures[order])

    def _proposals(self, features: Floats) -> tuple[Floats, Floats]:
        """The likeliest patches' boxes, as fractions of the picture, and their scores."""
        inputs = self.projection(torch.from_numpy(features).flatten(2))
        reduced = functional.interpolate(
            inputs.permute(2, 0, 1)[None],
            scale_factor=DETECTING.reduction,
            mode="bilinear",
            antialias=True,
            recompute_scale_factor=True,
        )
        levels = [self._predictions(inputs), self._predictions(reduced[0].permute(1, 2, 0))]
        boxes = torch.cat([boxes for boxes, _ in levels]).clamp(0, 1)
        scores = torch.cat([scores for _, scores in levels])
        has_area = (boxes[:, 2:] - boxes[:, :2] > 1e-3).all(dim=1)
        best = (scores * has_area).topk(min(DETECTING.proposals, len(scores)))
        # Those somewhat fainter than a thing still vote on its box.
        rows = best.indices[best.values >= DETECTING.faintest / 2]
        return boxes[rows].numpy(), scores[rows].numpy()

    def _predictions(self, inputs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Each patch's box and score, as the mean over the inputs and their mirror image."""
        rows, columns = inputs.shape[:2]
        logits, boxes = self.head(torch.stack([inputs, inputs.flip(1)]), self.usual_size)
        plain, mirrored = boxes / torch.tensor([columns, rows] * 2)
        x0, y0, x1, y1 = mirrored.flip(1).unbind(dim=-1)
        restored = torch.stack([1 - x1, y0, 1 - x0, y1], dim=-1)
        scores = ((logits[0] + logits[1].flip(1)) / 2).sigmoid()
        return ((plain + restored) / 2).reshape(-1, 4), scores.flatten()

    def to_bytes(self) -> bytes:
        tensors = {
            **self.head.state_dict(prefix="head."),
            "mean": self.projection.mean,
            "axes": self.projection.axes,
            "patches": torch.tensor(self.patches),
            "usual_size": torch.tensor(self.usual_size),
            "examples": torch.from_numpy(self.examples),
        }
        return safetensors.torch.save({key: value.contiguous() for key, value in tensors.items()})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        tensors = safetensors.torch.load(data)
        width, inputs = tensors["head.narrowing.weight"].shape[:2]
        head = Head(inputs, width)
        head.load_state_dict({key: tensors[f"head.{key}"] for key in head.state_dict()})
        return cls(
            head=head.requires_grad_(False),
            projection=Projection(tensors["mean"], tensors["axes"]),
            patches=int(tensors["patches"]),
            usual_size=float(tensors["usual_size"]),
            examples=tensors["examples"].numpy(),
        )
