"""The two objectives. Both take each reply's token log-probabilities, so triplets have no part."""

from collections.abc import Sequence

import torch
from torch import Tensor

_SMALLEST_SPREAD = 1e-4


def sft_loss(log_probabilities: Sequence[Tensor]) -> Tensor:
    """A mean of each reply's mean, so that splitting a batch does not change it."""
    lengths = torch.tensor([len(reply) for reply in log_probabilities])
    weights = (1 / lengths / len(lengths)).repeat_interleave(lengths)
    joined = torch.cat(list(log_probabilities))
    return -(joined * weights.to(joined)).sum()


def advantages(rewards: Tensor) -> Tensor:
    return (rewards - rewards.mean()) / (rewards.std() + _SMALLEST_SPREAD)


def grpo_loss(
    current: Sequence[Tensor], reference: Sequence[Tensor], advantage: Tensor, beta: float
) -> Tensor:
    """For one prompt's group of samples, drawn from the current weights."""
    losses = []
    for own, fixed, gain in zip(current, reference, advantage, strict=True):
        # One update follows each draw, so the ratio's value is 1 and no clipping can apply.
        ratio = (own - own.detach()).exp()
        divergence = (fixed - own).exp() - (fixed - own) - 1
        losses.append((beta * divergence - ratio * gain).mean())
    return torch.stack(losses).mean()
