"""Link, Sift and Weave (Lv et al., arXiv 2605.27959), with the attention of arXiv 2410.05258.

Shapes: B sequences, K queries, N keys, E events, H heads, and D the language model's width.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from rover_agent.routing.transcript import Event

# 0.8 - 0.6 exp(-0.3 (layer - 1)), for a first layer.
LAMBDA_INIT = 0.2
# With this, the plug-in has the paper's 0.2B parameters at Qwen2.5-VL-7B's width.
_FEED_FORWARD_RATIO = 2


def _softmax_attention(queries: Tensor, keys: Tensor, allowed: Tensor) -> Tensor:
    scores: Tensor = queries @ keys.transpose(-1, -2) / queries.shape[-1] ** 0.5
    # Not -inf: a row with nothing allowed must stay finite, for the gradients' sake.
    return scores.masked_fill(~allowed[:, None], torch.finfo(scores.dtype).min).softmax(dim=-1)


class Attention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.output = (
            nn.Linear(width, width, bias=False) for _ in range(4)
        )

    def _split(self, vectors: Tensor) -> Tensor:
        return torch.unflatten(vectors, -1, (self.heads, -1)).transpose(1, 2)

    def _attend(
        self, queries: Tensor, keys: Tensor, values: Tensor, allowed: Tensor
    ) -> tuple[Tensor, Tensor]:
        weights = _softmax_attention(queries, keys, allowed)
        return weights @ values, weights

    def forward(self, queries: Tensor, context: Tensor, allowed: Tensor) -> tuple[Tensor, Tensor]:
        """(B, K, D), (B, N, D) and (B, K, N) give (B, K, D) and the heads' mean weights."""
        projected = self.query(queries), self.key(context), self.value(context)
        per_head, keys, values = map(self._split, projected)
        mixed, weights = self._attend(per_head, keys, values, allowed)
        return self.output(mixed.transpose(1, 2).flatten(2)), weights.mean(dim=1)


class DifferentialAttention(Attention):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__(width, heads)
        # The vectors q1, k1, q2 and k2 from which lambda is made.
        self.lambdas = nn.Parameter(0.1 * torch.randn(4, width // heads // 2))
        self.head_norm = nn.RMSNorm(width // heads, eps=1e-5)

    def _attend(
        self, queries: Tensor, keys: Tensor, values: Tensor, allowed: Tensor
    ) -> tuple[Tensor, Tensor]:
        signal, noise = (
            _softmax_attention(half_queries, half_keys, allowed)
            for half_queries, half_keys in zip(queries.chunk(2, -1), keys.chunk(2, -1), strict=True)
        )
        first, second = (self.lambdas[0::2] * self.lambdas[1::2]).sum(dim=1).exp()
        weights = signal - (first - second + LAMBDA_INIT) * noise
        mixed = (weights @ values).to(self.lambdas.dtype)
        return self.head_norm(mixed) * (1 - LAMBDA_INIT), weights


class Block(nn.Module):
    """Cross-attention and a feed-forward layer, each normalised first and added to its input."""

    def __init__(self, attention: Attention, width: int) -> None:
        super().__init__()
        self.attention = attention
        self.query_norm, self.context_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, _FEED_FORWARD_RATIO * width),
            nn.GELU(),
            nn.Linear(_FEED_FORWARD_RATIO * width, width),
        )

    def forward(self, queries: Tensor, context: Tensor, allowed: Tensor) -> tuple[Tensor, Tensor]:
        read, weights = self.attention(
            self.query_norm(queries), self.context_norm(context), allowed
        )
        hidden = queries + read
        return hidden + self.feed_forward(hidden), weights


class Plugin(nn.Module):
    """The defaults are the paper's method; the other settings are its ablations."""

    def __init__(
        self,
        width: int,
        heads: int,
        *,
        link: bool = True,
        sift: Literal["differential", "standard"] = "differential",
        weave: bool = True,
        link_scale: float = 0.02,
    ) -> None:
        super().__init__()
        self.tokens_per_event = link + 1 + weave
        self.link = nn.Parameter(link_scale * torch.randn(width)) if link else None
        kind = DifferentialAttention if sift == "differential" else Attention
        self.sift_block = Block(kind(width, heads), width)
        self.weave_block = Block(Attention(width, heads), width) if weave else None

    def _read_boxes(self, events: Sequence[Event]) -> tuple[Tensor, Tensor, Tensor]:
        """Each box's mean token (E, D), its image's tokens (E, N, D), and which lie outside."""
        like = self.sift_block.query_norm.weight
        visual = pad_sequence([event.image.features for event in events], batch_first=True).to(like)
        masks = np.zeros((2, *visual.shape[:2]), bool)
        for row, event in enumerate(events):
            overlapping = event.image.overlapping(event.box)
            masks[:, row, : len(overlapping)] = overlapping, ~overlapping
        inside, outside = torch.from_numpy(masks).to(like.device)
        means = (visual * inside[..., None]).sum(dim=1) / inside.sum(dim=1, keepdim=True)
        return means, visual, outside

    def sift(self, events: Sequence[Event]) -> tuple[Tensor, Tensor]:
        """Sift vectors (E, D), and their attention over each image's tokens (E, N)."""
        queries, visual, outside = self._read_boxes(events)
        sifted, weights = self.sift_block(queries[:, None], visual, outside[:, None])
        has_context = outside.any(dim=1, keepdim=True)
        return torch.where(has_context, sifted[:, 0], queries), weights[:, 0] * has_context

    def route(self, spaces: Tensor) -> tuple[Tensor, Tensor]:
        """Working spaces (B, K, D) give each entry's tokens (B, K, 3, D) and Weave's attention."""
        batch, count, _ = spaces.shape
        causal = torch.ones(batch, count, count, dtype=torch.bool, device=spaces.device).tril()
        tokens, weights = [spaces], torch.zeros_like(causal, dtype=spaces.dtype)
        if self.link is not None:
            tokens.insert(0, self.link.expand_as(spaces))
        if self.weave_block is not None:
            woven, weights = self.weave_block(spaces, spaces, causal)
            tokens.append(woven)
        return torch.stack(tokens, dim=2), weights
