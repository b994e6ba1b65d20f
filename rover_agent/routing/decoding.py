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
    transcript: Transcript
    text: str
    log_probabilities: list[float]
    prompt_tokens: int
    # What the model wrote, and what the plug-in inserted into it.
    reply_tokens: int


def _choose(logits: Tensor, sampler: torch.Generator | None) -> int:
    if sampler is None:
        return int(logits.argmax())
    return int(torch.multinomial(logits.softmax(dim=-1).cpu(), 1, generator=sampler))


@torch.no_grad()
def generate(
    policy: Policy, prompt: Transcript, max_tokens: int, sampler: torch.Generator | None = None
) -> Generation:
    """Greedy, unless a `sampler` is given."""
    backbone, plugin, images = policy.backbone, policy.plugin, prompt.images
    sizes, (stop,) = [image.size for image in images], backbone.control_ids(backbone.stop)
    inputs, positions, _, spaces = policy.embed([prompt])
    prompt_tokens, cache = inputs.shape[1], DynamicCache()
    reply: list[Item] = []
    ids: list[int] = []
    log_probabilities, text, routed = [], "", 0
    while len(ids) < max_tokens:
        logits = backbone.head(backbone(inputs, positions, cache)[0, -1]).float()
        token = _choose(logits, sampler)
        log_probabilities.append(float(logits.log_softmax(dim=-1)[token]))
        ids.append(token)
        reply.append(token)
        if token == stop:
            break
        text = backbone.text_of(ids)
        following = [backbone.embeddings.weight[token][None]]
        for pattern in list(find_patterns(text, sizes))[routed:]:
            event = Event(images[pattern.image], pattern.box, pattern.phrase)
            reply.append(event)
            routed += 1
            if plugin is not None:
                spaces[0] = torch.cat([spaces[0], plugin.sift([event])[0]])
                following.append(plugin.route(spaces[0][None])[0][0, -1].to(inputs))
        inputs = torch.cat(following)[None]
        positions = int(positions.max()) + 1 + torch.arange(inputs.shape[1])[None]
    inserted = routed * plugin.tokens_per_event if plugin else 0
    written = replace(prompt, reply=reply)
    return Generation(written, text.strip(), log_probabilities, prompt_tokens, len(ids) + inserted)
