"""Reading the output of a DETR-like model: a box and class logits for each of its queries."""

from collections.abc import Mapping

import torch
from torch import Tensor

_COCO_SLOTS = 91
# COCO's label map keeps these eleven ids, though the data set has no examples of them.
_UNUSED_COCO_IDS = frozenset({12, 26, 29, 30, 45, 66, 68, 69, 71, 83, 91})


def used_label_ids(labels: Mapping[int, str]) -> list[int]:
    """Return the ids in a model's label map that stand for a class it was trained on, in order."""
    is_coco = len(labels) == _COCO_SLOTS and labels[1] == "person"
    unused = _UNUSED_COCO_IDS if is_coco else frozenset()
    return [index for index in sorted(labels) if labels[index] != "N/A" and index not in unused]


def corners_of(boxes: Tensor) -> Tensor:
    """Turn (..., 4) centres and sizes into (..., 4) left, top, right and bottom edges."""
    centres, sizes = boxes.float().chunk(2, dim=-1)
    return torch.cat([centres - sizes / 2, centres + sizes / 2], dim=-1)


def softmax_scores(logits: Tensor) -> tuple[Tensor, Tensor]:
    """Return objectness (images, queries) and probabilities (images, queries, labels).

    `logits` is (images, queries, labels + 1): the labels compete, and the last is "no object".
    """
    shares = logits.float().softmax(dim=-1)
    return 1 - shares[..., -1], shares[..., :-1]


def sigmoid_scores(logits: Tensor, used_ids: list[int]) -> tuple[Tensor, Tensor]:
    """Return objectness (images, queries) and probabilities (images, queries, labels).

    `logits` is (images, queries, labels), and each label is scored alone. A box is as likely to
    hold an object as to hold the likeliest of `used_ids`.
    """
    probabilities = logits.float().sigmoid()
    return probabilities[..., used_ids].amax(dim=-1), probabilities
