"""Generation with a key-value cache, inserting the plug-in's tokens after each valid pattern."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor
from transformers import DynamicCache

from rover_agent.routing.patterns import find_patterns
from rover_agent.routing.policy import Policy
from rover_agent.routing.transcript import Event, Item, Transcript


@dataclass(frozen=True)
class Generation:
    """A reply, both as text and as the prompt's transcript with its reply filled in."""

    transcript: Transcript
    text: str
    # One for each token that the model wrote.
    log_probabilities: list[float]
    prompt_tokens: int
    # What the model wrote, and what the plug-in inserted into it.
    reply_tokens: int


class _Decoder:
    """Feeds one sequence to the model, each position once."""

    def __init__(self, policy: Policy, prompt: Transcript) -> None:
        self._backbone = policy.backbone
        self._plugin = policy.plugin
        self._cache = DynamicCache()
        embedded = policy.embed([prompt])
        self.prompt_tokens = embedded.inputs.shape[1]
        # What the model has not read yet: (1, length, width), at (..., 1, length).
        self._unread = embedded.inputs
        self._positions = embedded.positions
        # The Sift vectors of the working space, in pieces of (entries, width).
        self._sifts = embedded.spaces

    def next_logits(self) -> Tensor:
        """Return the logits (vocabulary,) of the token that follows all that was appended."""
        hidden = self._backbone(self._unread, self._positions, self._cache)
        logits: Tensor = self._backbone.head(hidden[0, -1])
        return logits.float()

    def append(self, token: int, events: list[Event]) -> None:
        """Add a token, and then the plug-in's tokens for the patterns that it completed."""
        pieces = [self._backbone.embeddings.weight[token][None]]
        if self._plugin is not None:
            for event in events:
                sift, _ = self._plugin.sift([event])
                self._sifts.append(sift)
                tokens, _ = self._plugin.route(torch.cat(self._sifts)[None])
                pieces.append(tokens[0, -1].to(self._unread))
        self._unread = torch.cat(pieces)[None]
        start = int(self._positions.max()) + 1
        self._positions = start + torch.arange(self._unread.shape[1])[None]


def choose_token(logits: Tensor, sampler: torch.Generator | None) -> int:
    """Return the likeliest token of `logits` (vocabulary,), or one drawn with `sampler`."""
    if sampler is None:
        return int(logits.argmax())
    probabilities = logits.softmax(dim=-1).cpu()
    return int(torch.multinomial(probabilities, 1, generator=sampler))


@torch.no_grad()
def generate(
    policy: Policy, prompt: Transcript, max_tokens: int, sampler: torch.Generator | None = None
) -> Generation:
    """Return the policy's reply to `prompt`. Decoding is greedy, unless a `sampler` is given.

    `max_tokens` counts only the tokens that the model writes.
    """
    backbone = policy.backbone
    images = prompt.images
    sizes = [image.size for image in images]
    (stop,) = backbone.control_ids(backbone.stop)
    decoder = _Decoder(policy, prompt)

    reply: list[Item] = []
    ids: list[int] = []
    log_probabilities = []
    text = ""
    event_count = 0
    while len(ids) < max_tokens:
        logits = decoder.next_logits()
        token = choose_token(logits, sampler)
        log_probabilities.append(float(logits.log_softmax(dim=-1)[token]))
        ids.append(token)
        reply.append(token)
        if token == stop:
            break
        text = backbone.text_of(ids)
        completed = list(find_patterns(text, sizes))[event_count:]
        events = [Event(images[found.image], found.box, found.phrase) for found in completed]
        reply.extend(events)
        event_count += len(events)
        decoder.append(token, events)

    return Generation(
        transcript=replace(prompt, reply=reply),
        text=text.strip(),
        log_probabilities=log_probabilities,
        prompt_tokens=decoder.prompt_tokens,
        reply_tokens=len(ids) + event_count * policy.tokens_per_event,
    )
