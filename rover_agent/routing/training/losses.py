"""The objectives of supervised fine-tuning (SFT) and group relative policy optimisation (GRPO).

Both take a tensor (tokens,) for each reply, with the log-probabilities of the tokens that the
model wrote. The tokens that the plug-in inserted have no part in them.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

# Keeps a group whose rewards are all equal from dividing by zero.
_SMALLEST_SPREAD = 1e-4


def sft_loss(log_probabilities: Sequence[Tensor]) -> Tensor:
    """Return the mean of each reply's mean loss, which splitting a batch does not change."""
    lengths = torch.tensor([len(reply) for reply in log_probabilities])
    reply_weights = 1 / lengths / len(lengths)
    token_weights = reply_weights.repeat_interleave(lengths)
    joined = torch.cat(list(log_probabilities))
    return -(joined * token_weights.to(joined)).sum()


def advantages(rewards: Tensor) -> Tensor:
    """Return how far each of a group's rewards (samples,) lies above the mean, in deviations."""
    return (rewards - rewards.mean()) / (rewards.std() + _SMALLEST_SPREAD)


def grpo_loss(
    current: Sequence[Tensor], reference: Sequence[Tensor], advantage: Tensor, beta: float
) -> Tensor:
    """Return the loss of one prompt's group of replies, drawn from the current weights.

    `current` and `reference` score the replies under those weights and under the SFT model's.
    `advantage` is (samples,), and `beta` weighs the KL divergence between the two models.
    """
    losses = []
    for own, fixed, gain in zip(current, reference, advantage, strict=True):
        # One update follows each draw, so the ratio's value is 1 and no clipping can apply.
        ratio = (own - own.detach()).exp()
        log_ratio = fixed - own
        divergence = log_ratio.exp() - log_ratio - 1
        losses.append((beta * divergence - ratio * gain).mean())
    return torch.stack(losses).mean()
