"""Answer accuracy, grounding accuracy, their consistency, and tokens."""

import time
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from rover_agent.geometry import iou
from rover_agent.routing.decoding import generate
from rover_agent.routing.patterns import find_patterns
from rover_agent.routing.policy import Policy
from rover_agent.routing.training.examples import Example, is_right
from rover_agent.routing.training.features import Transcriber

_MATCH_IOU = 0.5


class Outcome(NamedTuple):
    answered: bool
    # None where the example's reasoning has no box.
    grounded: bool | None


def judge(reply: str, example: Example, sizes: Sequence[tuple[int, int]]) -> Outcome:
    """The last box of the reasoning is the one that the answer rests on."""
    wanted, given = (list(find_patterns(text, sizes))[-1:] for text in (example.reasoning, reply))
    grounded = None
    if wanted:
        boxes = np.array([pattern.box for pattern in wanted + given], np.float32)
        same_image = bool(given) and given[0].image == wanted[0].image
        grounded = same_image and bool(iou(boxes, boxes)[0, 1] >= _MATCH_IOU)
    return Outcome(is_right(reply, example), grounded)


def summarise(outcomes: Sequence[Outcome]) -> dict[str, float | None]:
    """Consistency is MM-GCoT's: both right, among those with either right."""
    boxed = [outcome for outcome in outcomes if outcome.grounded is not None]
    either = [all(outcome) for outcome in boxed if any(outcome)]
    return {
        "examples": len(outcomes),
        "answer_accuracy": fmean(outcome.answered for outcome in outcomes),
        "grounding_accuracy": fmean(bool(o.grounded) for o in boxed) if boxed else None,
        "consistency": fmean(either) if either else None,
    }


def evaluate(
    policy: Policy,
    transcriber: Transcriber,
    examples: Sequence[Example],
    max_tokens: int,
    progress: Callable[[int, int | None, str], None],
) -> dict[str, float | None]:
    outcomes, costs = [], []
    for done, example in enumerate(examples, start=1):
        prompt = transcriber.prompt(example)
        start = time.perf_counter()
        reply = generate(policy, prompt, max_tokens)
        costs.append((reply.prompt_tokens, reply.reply_tokens, time.perf_counter() - start))
        outcomes.append(judge(reply.text, example, [image.size for image in prompt.images]))
        progress(done, len(examples), "Answering")
    names = ("prompt_tokens", "reply_tokens", "decoding_seconds")
    return summarise(outcomes) | dict(zip(names, np.mean(costs, axis=0).tolist(), strict=True))
