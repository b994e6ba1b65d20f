"""Fitting a head to small windows of the views. It is small enough to run on the CPU."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import generalized_box_iou_loss  # type: ignore[import-untyped]

from rover_agent.perception.few_shot.network import Head, corners, patch_centres
from rover_agent.perception.few_shot.views import View

# Fills the lists of boxes to one length.
_FAR_AWAY = (-1000.0, -1000.0, -999.0, -999.0)
_NO_OWNER = -1
_TINY = 1e-6


@dataclass(frozen=True)
class TrainingSettings:
    """Sizes are in patches. Tuned with benchmarks/teaching.py."""

    # Features are reduced to this many principal components, and whitened by this power.
    components: int = 96
    whitening: float = 0.125
    spread: float = 0.5
    # The examples' weight in choosing the components, however few patches they have.
    example_weight: float = 0.3
    width: int = 32
    steps: int = 600
    # The steps of a head that is only fitted to be tried on pictures held out.
    trial_steps: int = 200
    learning_rate: float = 0.004
    warm_up: float = 0.15
    weight_decay: float = 0.05
    # A step sees this many windows of this side, half of them on examples.
    windows: int = 12
    window_side: int = 12
    # A window is shifted, scaled and stretched by up to this much, and its features are offset.
    shift: float = 2.0
    scale: float = 1.35
    stretch: float = 1.15
    offset: float = 0.2
    # This share of the background, the most like the examples, is drawn this many times as often.
    hard_share: float = 0.05
    hard_weight: float = 21.0
    # A patch's target falls off from a box's centre by this share of its size, or by this much.
    falloff: float = 0.3
    least_falloff: float = 0.6
    # The patches with at least this target learn the box.
    box_from: float = 0.15
    box_weight: float = 2.0
    # In a partly marked picture, a patch is no background if it is this far from the background's
    # likeness to the examples towards their own.
    unmarked_likeness: float = 0.4


TRAINING = TrainingSettings()


class Projection(NamedTuple):
    """From a patch's features, all layers in a row, to a head's inputs."""

    mean: Tensor
    axes: Tensor

    def __call__(self, features: Tensor) -> Tensor:
        return (features - self.mean) @ self.axes


def _covered(view: View, boxes: Tensor, margin: float = 0.0) -> Tensor:
    """(patches,): whether each patch's centre is within `margin` of one of the boxes."""
    centres = patch_centres(*view.owners.shape).reshape(-1, 1, 2)
    is_within = (centres >= boxes[:, :2] - margin) & (centres <= boxes[:, 2:] + margin)
    return is_within.all(dim=-1).any(dim=-1)


def _projection(features: Tensor, is_example: Tensor) -> Projection:
    # features: (patches, width)
    on_examples = TRAINING.example_weight / is_example.sum()
    elsewhere = (1 - TRAINING.example_weight) / (~is_example).sum().clamp(min=1)
    weights = torch.where(is_example, on_examples, elsewhere)[:, None]
    mean = (features * weights).sum(dim=0) / weights.sum()
    centred = features - mean
    variances, axes = torch.linalg.eigh((centred * weights).T @ centred)
    kept = slice(-TRAINING.components, None)
    axes = axes[:, kept] / variances[kept].clamp(min=_TINY) ** TRAINING.whitening
    return Projection(mean, axes * TRAINING.spread / (centred @ axes).std().clamp(min=_TINY))


class TrainingSet:
    """All views, padded to one size, so that a step's windows are cut from them at once."""

    def __init__(self, views: Sequence[View], partly_marked: Collection[int]) -> None:
        boxes = [torch.from_numpy(view.boxes) for view in views]
        features = torch.cat([torch.from_numpy(v.features).flatten(2).flatten(0, 1) for v in views])
        # Each of these has an entry for every patch of every view.
        is_example = torch.cat([_covered(v, torch.from_numpy(v.boxes), 0.25) for v in views])
        is_example |= self._nearest_patches(views)
        is_near = torch.cat([_covered(v, torch.from_numpy(v.boxes), 1.0) for v in views])
        is_ignored = torch.cat([_covered(v, torch.from_numpy(v.ignored)) for v in views])
        owners = torch.cat([torch.from_numpy(view.owners).flatten() for view in views])

        self.projection = _projection(features, is_example)
        inputs = self.projection(features)
        likeness = _likeness(inputs, is_example)
        is_partial = torch.isin(owners, torch.tensor(list(partly_marked), dtype=torch.int64))
        is_ignored |= is_partial & ~is_near & (likeness > TRAINING.unmarked_likeness)
        self._owners = torch.where(is_ignored & ~is_example, _NO_OWNER, owners)
        background = likeness[~is_near & ~is_ignored]
        hard_from = background.quantile(1 - TRAINING.hard_share) if len(background) else 1.0
        is_hard = ~is_example & (likeness > hard_from)
        self._weights = torch.where(is_hard, TRAINING.hard_weight, 1.0)

        self._places = torch.cat([_places(number, view) for number, view in enumerate(views)])
        self._inputs = self._laid_out(inputs, 0)
        self._owner_maps = self._laid_out(self._owners, _NO_OWNER)
        self._boxes = torch.tensor(_FAR_AWAY).repeat(len(views), max(map(len, boxes)), 1)
        for number, own in enumerate(boxes):
            self._boxes[number, : len(own)] = own
        self._is_centre = self._nearest_patches(views)

    @staticmethod
    def _nearest_patches(views: Sequence[View]) -> Tensor:
        """(patches,): whether a box has its centre in the patch."""
        flags = []
        for view in views:
            is_centre = torch.zeros(view.owners.shape, dtype=torch.bool)
            across, down = torch.from_numpy((view.boxes[:, :2] + view.boxes[:, 2:]) / 2).long().T
            is_centre[down, across] = True
            flags.append(is_centre.flatten())
        return torch.cat(flags)

    def _laid_out(self, values: Tensor, filler: int) -> Tensor:
        """From (patches, ...) to (views, rows, columns, ...), with filler on two sides."""
        view, across, down = self._places.T
        shape = (int(view.max()) + 1, int(down.max()) + 2, int(across.max()) + 2)
        maps = values.new_full((*shape, *values.shape[1:]), filler)
        maps[view, down, across] = values
        return maps

    def fit(self, usual_size: float, steps: int, held_out: Collection[int] = ()) -> Head:
        """Return a head that has seen nothing of the pictures whose indices are `held_out`."""
        generator = torch.Generator().manual_seed(0)
        head = Head(self._inputs.shape[-1], TRAINING.width)
        head.reset(generator)
        unseen = torch.tensor([_NO_OWNER, *held_out])
        is_usable = ~torch.isin(self._owners, unseen)
        half = steps * TRAINING.windows // 2
        examples = torch.multinomial(
            (self._is_centre & is_usable).float(), half, True, generator=generator
        )
        others = torch.multinomial(self._weights * is_usable, half, True, generator=generator)
        batches = torch.stack([examples, others], dim=1).reshape(steps, -1)

        optimiser = torch.optim.AdamW(head.parameters(), weight_decay=TRAINING.weight_decay)
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimiser,
            TRAINING.learning_rate,
            steps,
            pct_start=TRAINING.warm_up,
            cycle_momentum=False,
        )
        for batch in batches:
            windows = self._windows(self._places[batch], generator)
            counted = ~torch.isin(windows.owners, unseen)
            logits, boxes = head(windows.inputs, usual_size)
            loss = _loss(logits, boxes, windows, counted)
            optimiser.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            optimiser.step()
            schedule.step()
        return head.requires_grad_(False)

    def _windows(self, places: Tensor, generator: torch.Generator) -> "_Windows":
        """Windows around these places (n, 3), each shifted, scaled and perhaps mirrored."""

        def between_ones(width: int) -> Tensor:
            return torch.rand(len(places), width, generator=generator) * 2 - 1

        side = TRAINING.window_side
        view = places[:, 0]
        middles = places[:, 1:] + 0.5 + TRAINING.shift * between_ones(2)
        strides = TRAINING.scale ** between_ones(1) * TRAINING.stretch ** between_ones(2)
        strides[:, :1] *= torch.where(between_ones(1) < 0, -1, 1)
        points = (
            middles[:, None, None] + (patch_centres(side, side) - side / 2) * strides[:, None, None]
        )
        # Both -1 and the last index lead to the filler.
        _, rows, columns = self._owner_maps.shape
        across = points[..., 0].floor().long().clamp(-1, columns - 1)
        down = points[..., 1].floor().long().clamp(-1, rows - 1)
        inputs = self._inputs[view[:, None, None], down, across]
        offsets = torch.randn(len(places), 1, 1, inputs.shape[-1], generator=generator)

        boxes = self._boxes[view]  # (n, boxes, 4)
        centres = (boxes[..., :2] + boxes[..., 2:]) / 2
        return _Windows(
            inputs=inputs + TRAINING.offset * offsets,
            owners=self._owner_maps[view[:, None, None], down, across],
            centres=(centres - middles[:, None]) / strides[:, None] + side / 2,
            sizes=(boxes[..., 2:] - boxes[..., :2]) / strides.abs()[:, None],
        )


class _Windows(NamedTuple):
    # (n, side, side, inputs) and (n, side, side)
    inputs: Tensor
    owners: Tensor
    # Both are (n, boxes, 2), in patches of the window.
    centres: Tensor
    sizes: Tensor


def _places(number: int, view: View) -> Tensor:
    """(patches, 3): the view's number, and each patch's column and row."""
    cells = patch_centres(*view.owners.shape).reshape(-1, 2).long()
    return functional.pad(cells, (1, 0), value=number)


def _likeness(inputs: Tensor, is_example: Tensor) -> Tensor:
    """(patches,): 0 for the usual background, and 1 for the examples' mean."""
    others = inputs[~is_example]
    background = others.median(dim=0).values if len(others) else inputs.new_zeros(inputs.shape[1])
    direction = inputs[is_example].mean(dim=0) - background
    return (inputs - background) @ direction / (direction @ direction).clamp(min=_TINY)


def _loss(logits: Tensor, boxes: Tensor, windows: _Windows, counted: Tensor) -> Tensor:
    """A focal loss on how central each patch is, and an IoU loss on the central ones' boxes."""
    # logits and counted: (n, side, side); boxes: (n, side, side, 4)
    falloff = (TRAINING.falloff * windows.sizes).clamp(min=TRAINING.least_falloff)
    gaps = patch_centres(*logits.shape[1:])[:, :, None] - windows.centres[:, None, None]
    distances, nearest = (gaps / falloff[:, None, None]).square().sum(dim=-1).min(dim=-1)
    targets = (-distances.clamp(max=50) / 2).exp()
    errors = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    centre_loss = (errors * (logits.sigmoid() - targets).square())[counted].sum()

    is_central = counted & (targets > TRAINING.box_from)
    window = is_central.nonzero()[:, 0]
    wanted = corners(windows.centres, windows.sizes)[window, nearest[is_central]]
    weights = targets[is_central]
    box_loss: Tensor = (generalized_box_iou_loss(boxes[is_central], wanted) * weights).sum()
    return (centre_loss + TRAINING.box_weight * box_loss) / weights.sum().clamp(min=1)
