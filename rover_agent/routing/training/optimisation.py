"""Learning-rate schedules, and an optimiser's state as named tensors."""

import math

from torch import Tensor
from torch.optim import Optimizer


def warm_cosine_decay(step: int, steps: int, warmup_share: float) -> float:
    """Return the share of the full rate at `step`: a linear rise, then half a cosine wave."""
    warmup = math.floor(warmup_share * steps)
    if step < warmup:
        return (step + 1) / warmup
    angle = math.pi * (step - warmup) / (steps - warmup)
    return (1 + math.cos(angle)) / 2


def linear_decay(step: int, steps: int) -> float:
    """Return the share of the full rate at `step`, which falls evenly from 1."""
    return 1 - step / steps


def moments_of(optimiser: Optimizer) -> dict[str, Tensor]:
    """Return what the optimiser keeps for each parameter, under names such as `0/exp_avg`."""
    moments = {}
    for index, kept in optimiser.state_dict()["state"].items():
        for name, tensor in kept.items():
            moments[f"{index}/{name}"] = tensor
    return moments


def load_moments(optimiser: Optimizer, moments: dict[str, Tensor]) -> None:
    """Put what `moments_of` returned into a new optimiser of the same parameters."""
    state = optimiser.state_dict()
    for key, tensor in moments.items():
        index, _, name = key.partition("/")
        kept = state["state"].setdefault(int(index), {})
        kept[name] = tensor
    optimiser.load_state_dict(state)
