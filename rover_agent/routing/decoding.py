"""Generation with a key-value cache, inserting the plug-in's tokens after each valid pattern."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from transformers import DynamicCache

from rover_agent.routing.packing import packing_of, visible
from rover_agent.routing.patterns import Grounder
from rover_agent.routing.policy import Policy
from rover_agent.routing.replies import Generation, Reply
from rover_agent.routing.transcript import Event, Item, Transcript


class _Decoder:
    """Feeds prompts with the same images to the model as one packed sequence, each token once."""

    def __init__(self, policy: Policy, prompts: Sequence[Transcript]) -> None:
        self._backbone = policy.backbone
        self._plugin = policy.plugin
        self._cache = DynamicCache()
        embedded = policy.embed(prompts)
        self.prompt_tokens = [len(layout.ids) for layout in embedded.layouts]
        packing = packing_of(prompts, self.prompt_tokens)
        assert len(packing.sources) == 1, "the prompts have the same images"
        # What the model has not read yet: (1, length, width), at (..., 1, length).
        self._unread = embedded.inputs.flatten(0, 1)[packing.sources]
        self._positions = embedded.positions.flatten(-2)[..., packing.sources]
        # The branch of every token so far, (1, tokens).
        self._branches = packing.branches
        # For each prompt that goes on, the offset of its last token in what is unread.
        self._lasts = {
            index: int(packing.places[index, length - 1])
            for index, length in enumerate(self.prompt_tokens)
        }
        self._next_positions = [
            int(self._positions[..., last].max()) + 1 for last in self._lasts.values()
        ]
        # Each prompt's working space, in pieces of (entries, width).
        self._sifts = [[space] for space in embedded.spaces]

    def next_logits(self) -> dict[int, Tensor]:
        """Return the logits (vocabulary,) of the next token of each prompt that goes on."""
        allowed = None
        if len(self.prompt_tokens) > 1:
            allowed = visible(self._branches, self._unread.shape[1])
        hidden = self._backbone(self._unread, self._positions, self._cache, allowed)
        logits = self._backbone.head(hidden[0, list(self._lasts.values())]).float()
        return dict(zip(self._lasts, logits, strict=True))

    def append(self, items: Mapping[int, Sequence[Item]]) -> None:
        """Add tokens and events to some of the prompts, by index. The others have ended."""
        pieces = {index: self._embedded(index, own) for index, own in items.items()}
        positions = []
        branches = [self._branches[0]]
        self._lasts = {}
        offset = 0
        for index, piece in pieces.items():
            positions.append(self._next_positions[index] + torch.arange(len(piece)))
            branches.append(torch.full((len(piece),), index))
            self._next_positions[index] += len(piece)
            offset += len(piece)
            self._lasts[index] = offset - 1
        self._unread = torch.cat(list(pieces.values()))[None]
        self._positions = torch.cat(positions)[None]
        self._branches = torch.cat(branches)[None]

    def _embedded(self, index: int, items: Sequence[Item]) -> Tensor:
        """(tokens, width): the text tokens, and then the plug-in's for each event."""
        ids = [item for item in items if isinstance(item, int)]
        pieces = [self._backbone.embeddings.weight[ids]]
        for event in items:
            if isinstance(event, Event) and self._plugin is not None:
                sift, _ = self._plugin.sift([event])
                self._sifts[index].append(sift)
                tokens, _ = self._plugin.route(torch.cat(self._sifts[index])[None])
                pieces.append(tokens[0, -1].to(self._unread))
        return torch.cat(pieces)


def choose_token(logits: Tensor, sampler: torch.Generator | None) -> int:
    """Return the likeliest token of `logits` (vocabulary,), or one drawn with `sampler`."""
    if sampler is None:
        return int(logits.argmax())
    probabilities = logits.softmax(dim=-1).cpu()
    return int(torch.multinomial(probabilities, 1, generator=sampler))


@torch.no_grad()
def generate_all(
    policy: Policy,
    prompts: Sequence[Transcript],
    max_tokens: int,
    sampler: torch.Generator | None = None,
    ground: Grounder | None = None,
) -> list[Generation]:
    """Return the policy's reply to each prompt. They must all have the very same images.

    Decoding is greedy, unless a `sampler` is given. `max_tokens` counts only the tokens that the
    model writes. `ground` supplies the boxes. Without it, the model must write its own.
    """
    (stop,) = policy.backbone.control_ids(policy.backbone.stop)
    decoder = _Decoder(policy, prompts)
    replies = [Reply(policy, prompt, ground) for prompt in prompts]
    for _ in range(max_tokens):
        going_on = {}
        for index, logits in decoder.next_logits().items():
            token = choose_token(logits, sampler)
            items = replies[index].write(token, float(logits.log_softmax(dim=-1)[token]))
            if token != stop:
                going_on[index] = items
        if not going_on:
            break
        decoder.append(going_on)
    return [one.finished(count) for one, count in zip(replies, decoder.prompt_tokens, strict=True)]


def generate(
    policy: Policy,
    prompt: Transcript,
    max_tokens: int,
    sampler: torch.Generator | None = None,
    ground: Grounder | None = None,
) -> Generation:
    """Return the policy's reply to one prompt, as `generate_all` does."""
    return generate_all(policy, [prompt], max_tokens, sampler, ground)[0]
