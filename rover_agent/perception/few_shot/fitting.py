"""From marked pictures to a detector, with trials on the pictures that a head has not seen."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from rover_agent.geometry import Floats, Ints
from rover_agent.perception.few_shot.detector import Detections, TaughtDetector, signatures_of
from rover_agent.perception.few_shot.training import TRAINING, TrainingSet
from rover_agent.perception.few_shot.views import (
    MarkedPicture,
    View,
    chosen_whole,
    collage_views,
    patches_for,
    relative_size,
    whole_view,
)
from rover_agent.perception.protocols import Backbone

_FOLDS = 3
# The sizes that a collage shows best.
_USUAL_SIZES = (2.0, 12.0)


class Fitted(NamedTuple):
    detector: TaughtDetector
    # What a head finds in a picture that it has not seen, by the picture's index. Empty unless
    # two pictures have examples.
    held_out: dict[int, Detections]
    # How like the examples in other pictures the median example is, as a cosine.
    usual_likeness: float


@torch.inference_mode(False)
@torch.enable_grad()
def fit_detector(backbone: Backbone, pictures: Sequence[MarkedPicture]) -> Fitted:
    """At least one of the pictures must have a box."""
    size = relative_size(pictures)
    patches = patches_for(size)
    usual_size = float(np.clip(size * math.sqrt(patches), *_USUAL_SIZES))
    whole = {
        index: whole_view(backbone, pictures[index], index, patches)
        for index in chosen_whole(pictures)
    }
    views = [*whole.values(), *collage_views(backbone, pictures)]
    partly_marked = [index for index, one in enumerate(pictures) if not one.is_complete]
    training = TrainingSet(views, partly_marked)
    signatures = np.concatenate([signatures_of(view.features, view.boxes) for view in views])
    owners = np.concatenate([_owners_of_boxes(view) for view in views])

    def detector(steps: int, without: Sequence[int]) -> TaughtDetector:
        head = training.fit(usual_size, steps, without)
        examples = signatures[~np.isin(owners, without)]
        return TaughtDetector(head, training.projection, patches, usual_size, examples)

    held_out: dict[int, Detections] = {}
    for fold in _folds(whole):
        trial = detector(TRAINING.trial_steps, fold)
        held_out |= {index: trial.detect_in(whole[index].features) for index in fold}
    in_whole = sum(len(view.boxes) for view in whole.values())
    likeness = _usual_likeness(signatures, owners, in_whole)
    return Fitted(detector(TRAINING.steps, ()), held_out, likeness)


def _usual_likeness(signatures: Floats, owners: Ints, in_whole: int) -> float:
    """The first `in_whole` signatures are from whole pictures, as a detection's is."""
    cosines = signatures[:in_whole] @ signatures.T
    is_elsewhere = owners[:in_whole, None] != owners
    return float(np.median(cosines.max(axis=1, where=is_elsewhere, initial=0)))


def _owners_of_boxes(view: View) -> Ints:
    across, down = ((view.boxes[:, :2] + view.boxes[:, 2:]) / 2).astype(int).T
    return np.asarray(view.owners[down, across])


def _folds(whole: dict[int, View]) -> list[list[int]]:
    """Groups of pictures, each of which leaves examples in the others."""
    fullest_first = sorted(whole, key=lambda index: -len(whole[index].boxes))
    count = min(_FOLDS, sum(len(view.boxes) > 0 for view in whole.values()))
    return [fullest_first[start::count] for start in range(count)] if count > 1 else []
