"""Link, Sift and Weave (Lv et al., arXiv 2605.27959), with the attention of arXiv 2410.05258.

Shapes: B sequences, K queries, N keys, E events, H heads, and D the language model's width.
The modules' attribute names are the names of the tensors in a saved plug-in.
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


def _attention_weights(queries: Tensor, keys: Tensor, allowed: Tensor) -> Tensor:
    """Queries (B, H, K, _), keys (B, H, N, _) and a mask (B, K, N) give (B, H, K, N)."""
    scores: Tensor = queries @ keys.transpose(-1, -2) / queries.shape[-1] ** 0.5
    # Not -inf: a row with nothing allowed must stay finite, for the gradients' sake.
    lowest = torch.finfo(scores.dtype).min
    return scores.masked_fill(~allowed[:, None], lowest).softmax(dim=-1)


class Attention(nn.Module):
    """Ordinary multi-head cross-attention."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(width, width, bias=False)
        self.key = nn.Linear(width, width, bias=False)
        self.value = nn.Linear(width, width, bias=False)
        self.output = nn.Linear(width, width, bias=False)

    def _split_heads(self, vectors: Tensor) -> Tensor:
        """(B, N, D) gives (B, H, N, D / H)."""
        return torch.unflatten(vectors, -1, (self.heads, -1)).transpose(1, 2)

    def attend(
        self, queries: Tensor, keys: Tensor, values: Tensor, allowed: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return each head's mix of the values (B, H, K, D / H), and its weights (B, H, K, N).

        `queries` is (B, H, K, D / H), `keys` and `values` (B, H, N, D / H), `allowed` (B, K, N).
        """
        weights = _attention_weights(queries, keys, allowed)
        return weights @ values, weights

    def forward(self, queries: Tensor, context: Tensor, allowed: Tensor) -> tuple[Tensor, Tensor]:
        """Return what each query read (B, K, D), and the heads' mean weights (B, K, N).

        `queries` is (B, K, D) and `context` (B, N, D). `allowed` (B, K, N) says which part of the
        context each query may read.
        """
        head_queries = self._split_heads(self.query(queries))
        head_keys = self._split_heads(self.key(context))
        head_values = self._split_heads(self.value(context))
        mixed, weights = self.attend(head_queries, head_keys, head_values, allowed)
        joined = mixed.transpose(1, 2).flatten(2)  # (B, K, D)
        return self.output(joined), weights.mean(dim=1)


class DifferentialAttention(Attention):
    """Each head makes two attention maps, and subtracts lambda times the second from the first."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__(width, heads)
        head_width = width // heads
        # The vectors q1, k1, q2 and k2 from which lambda is made.
        self.lambdas = nn.Parameter(0.1 * torch.randn(4, head_width // 2))
        self.head_norm = nn.RMSNorm(head_width, eps=1e-5)

    def _lambda(self) -> Tensor:
        """exp(q1 . k1) - exp(q2 . k2) + LAMBDA_INIT."""
        queries = self.lambdas[0::2]
        keys = self.lambdas[1::2]
        terms = (queries * keys).sum(dim=1).exp()
        return terms[0] - terms[1] + LAMBDA_INIT

    def attend(
        self, queries: Tensor, keys: Tensor, values: Tensor, allowed: Tensor
    ) -> tuple[Tensor, Tensor]:
        signal_queries, noise_queries = queries.chunk(2, dim=-1)
        signal_keys, noise_keys = keys.chunk(2, dim=-1)
        signal = _attention_weights(signal_queries, signal_keys, allowed)
        noise = _attention_weights(noise_queries, noise_keys, allowed)
        weights = signal - self._lambda() * noise
        mixed = (weights @ values).to(self.lambdas.dtype)
        return self.head_norm(mixed) * (1 - LAMBDA_INIT), weights


class AttentionBlock(nn.Module):
    """Cross-attention and a feed-forward layer, each normalised first and added to its input."""

    def __init__(self, attention: Attention, width: int) -> None:
        super().__init__()
        self.attention = attention
        self.query_norm = nn.LayerNorm(width)
        self.context_norm = nn.LayerNorm(width)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, _FEED_FORWARD_RATIO * width),
            nn.GELU(),
            nn.Linear(_FEED_FORWARD_RATIO * width, width),
        )

    def forward(self, queries: Tensor, context: Tensor, allowed: Tensor) -> tuple[Tensor, Tensor]:
        """Take and return the same shapes as `Attention.forward`."""
        normal_queries = self.query_norm(queries)
        normal_context = self.context_norm(context)
        read, weights = self.attention(normal_queries, normal_context, allowed)
        hidden = queries + read
        return hidden + self.feed_forward(hidden), weights


class Plugin(nn.Module):
    """Makes the tokens that follow a routing event.

    The defaults are the paper's method, and the other settings are its ablations.
    """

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
        self.tokens_per_event = 1
        self.link: nn.Parameter | None = None
        if link:
            self.link = nn.Parameter(link_scale * torch.randn(width))
            self.tokens_per_event += 1
        sift_attention = DifferentialAttention if sift == "differential" else Attention
        self.sift_block = AttentionBlock(sift_attention(width, heads), width)
        self.weave_block: AttentionBlock | None = None
        if weave:
            self.weave_block = AttentionBlock(Attention(width, heads), width)
            self.tokens_per_event += 1

    def read_boxes(self, events: Sequence[Event]) -> tuple[Tensor, Tensor, Tensor]:
        """Return each box's mean token (E, D), its image's tokens (E, N, D), and a mask (E, N).

        The mask marks the tokens outside the box. The padding of a smaller image is not marked.
        """
        features = [event.image.features for event in events]
        visual = pad_sequence(features, batch_first=True).to(self.sift_block.query_norm.weight)
        in_box = np.zeros(visual.shape[:2], bool)
        out_of_box = np.zeros(visual.shape[:2], bool)
        for row, event in enumerate(events):
            overlapping = event.image.overlapping(event.box)
            in_box[row, : len(overlapping)] = overlapping
            out_of_box[row, : len(overlapping)] = ~overlapping
        inside = torch.from_numpy(in_box).to(visual.device)
        outside = torch.from_numpy(out_of_box).to(visual.device)
        means = (visual * inside[..., None]).sum(dim=1) / inside.sum(dim=1, keepdim=True)
        return means, visual, outside

    def sift(self, events: Sequence[Event]) -> tuple[Tensor, Tensor]:
        """Return the Sift vectors (E, D), and their attention over each image's tokens (E, N)."""
        means, visual, outside = self.read_boxes(events)
        sifted, weights = self.sift_block(means[:, None], visual, outside[:, None])
        # A box that covers its whole image has nothing to attend to, and keeps its mean.
        has_context = outside.any(dim=1, keepdim=True)
        vectors = torch.where(has_context, sifted[:, 0], means)
        return vectors, weights[:, 0] * has_context

    def route(self, spaces: Tensor) -> tuple[Tensor, Tensor]:
        """Return each entry's tokens (B, K, tokens_per_event, D), and Weave's attention (B, K, K).

        `spaces` (B, K, D) holds working spaces: each is the Sift vectors of a sequence, in order.
        """
        batch, count, _ = spaces.shape
        causal = torch.ones(batch, count, count, dtype=torch.bool, device=spaces.device).tril()
        weights = torch.zeros_like(causal, dtype=spaces.dtype)
        tokens = []
        if self.link is not None:
            tokens.append(self.link.expand_as(spaces))
        tokens.append(spaces)
        if self.weave_block is not None:
            woven, weights = self.weave_block(spaces, spaces, causal)
            tokens.append(woven)
        return torch.stack(tokens, dim=2), weights
