"""Several questions on the same images in one sequence, so that the images are read once.

The shared start is the *trunk*, and the rest of each question is a *branch*. A token sees the trunk
and its own branch, at the positions that it would have alone, so each gets what it would get alone.
"""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from rover_agent.routing.transcript import ImageTokens, Transcript

TRUNK = -1
_PADDING = -2


class Packing(NamedTuple):
    """How a padded batch (batch, length) is laid out as fewer rows (rows, packed)."""

    # For each packed token, its index in the flattened batch, and the transcript that it is of.
    sources: Tensor
    branches: Tensor
    # For each token of the batch, its index in the flattened rows.
    places: Tensor


def with_same_images(transcripts: Sequence[Transcript]) -> list[list[int]]:
    """Return the indices of each run of transcripts that have the very same images."""
    runs = groupby(range(len(transcripts)), lambda index: transcripts[index].images)
    return [list(run) for _, run in runs]


def trunk_length(transcripts: Sequence[Transcript]) -> int:
    """Return how many tokens all the prompts begin with. Each keeps at least its last."""
    length = 0
    for first, *others in zip(*(one.prompt[:-1] for one in transcripts), strict=False):
        if not isinstance(first, int | ImageTokens) or any(other != first for other in others):
            break
        length += 1 if isinstance(first, int) else len(first.features)
    return length


def packing_of(transcripts: Sequence[Transcript], lengths: Sequence[int]) -> Packing:
    """Return a row for each run of the same images. `lengths` are the transcripts' own."""
    longest = max(lengths)
    rows = []
    for run in with_same_images(transcripts):
        trunk = trunk_length([transcripts[index] for index in run])
        pieces = [(TRUNK, run[0] * longest + torch.arange(trunk))]
        pieces += [(index, index * longest + torch.arange(trunk, lengths[index])) for index in run]
        rows.append((run, trunk, pieces))
    sources = [torch.cat([tokens for _, tokens in pieces]) for _, _, pieces in rows]
    branches = [
        torch.cat([torch.full_like(tokens, branch) for branch, tokens in pieces])
        for _, _, pieces in rows
    ]
    packed = max(map(len, sources))
    places = torch.zeros(len(lengths), longest, dtype=torch.long)
    for row, (run, trunk, _) in enumerate(rows):
        places.view(-1)[sources[row]] = row * packed + torch.arange(len(sources[row]))
        places[run, :trunk] = row * packed + torch.arange(trunk)
    return Packing(
        pad_sequence(sources, batch_first=True),
        pad_sequence(branches, batch_first=True, padding_value=_PADDING),
        places,
    )


def visible(branches: Tensor, queries: int) -> Tensor:
    """Return (rows, queries, keys): what each of the last tokens of `branches` may attend to."""
    keys = branches.shape[1]
    is_earlier = torch.arange(keys) <= torch.arange(keys - queries, keys)[:, None]
    is_own = branches[:, None] == branches[:, keys - queries :, None]
    return is_earlier & (is_own | (branches[:, None] == TRUNK))
