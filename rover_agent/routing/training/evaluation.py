"""Answer accuracy, grounding accuracy, their consistency, and tokens."""

import time
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from rover_agent.geometry import iou
from rover_agent.routing.decoding import generate
from rover_agent.routing.patterns import Pattern, last_pattern
from rover_agent.routing.policy import Policy
from rover_agent.routing.training.examples import Example, is_right
from rover_agent.routing.training.features import Transcriber

# The overlap from which a box counts as the wanted one.
_MATCH_IOU = 0.5

# Called with the steps done, their total, and a line that says what is happening.
StepProgress = Callable[[int, int | None, str], None]


class ReplyScore(NamedTuple):
    """Whether a reply's answer was right, and whether its last box was."""

    answered: bool
    # None where the example's reasoning has no box.
    grounded: bool | None


def _same_box(wanted: Pattern, given: Pattern | None) -> bool:
    if given is None or given.image != wanted.image:
        return False
    boxes = np.array([wanted.box, given.box], np.float32)
    return bool(iou(boxes, boxes)[0, 1] >= _MATCH_IOU)


def score_reply(reply: str, example: Example, sizes: Sequence[tuple[int, int]]) -> ReplyScore:
    """Return the score of a reply to an example, whose images measure `sizes`.

    Only the last box is scored, since it is the one that the answer rests on.
    """
    answered = is_right(reply, example)
    wanted = last_pattern(example.reasoning, sizes)
    if wanted is None:
        return ReplyScore(answered, None)
    return ReplyScore(answered, _same_box(wanted, last_pattern(reply, sizes)))


def _share(flags: Sequence[bool | None]) -> float | None:
    if not flags:
        return None
    return flags.count(True) / len(flags)


def summarise(scores: Sequence[ReplyScore]) -> dict[str, float | None]:
    """Return the accuracies of the scores. One that no example measures is None.

    Consistency is MM-GCoT's: answer and box both right, among those with either right.
    """
    with_box = [score for score in scores if score.grounded is not None]
    either_right = [score for score in with_box if score.answered or score.grounded]
    return {
        "examples": len(scores),
        "answer_accuracy": fmean(score.answered for score in scores),
        "grounding_accuracy": _share([score.grounded for score in with_box]),
        "consistency": _share([score.answered and score.grounded for score in either_right]),
    }


def evaluate(
    policy: Policy,
    transcriber: Transcriber,
    examples: Sequence[Example],
    max_tokens: int,
    progress: StepProgress,
) -> dict[str, float | None]:
    """Answer each example, and return the accuracies with an answer's mean tokens and seconds."""
    scores = []
    prompt_tokens = []
    reply_tokens = []
    seconds = []
    for done, example in enumerate(examples, start=1):
        prompt = transcriber.prompt(example)
        start = time.perf_counter()
        reply = generate(policy, prompt, max_tokens)
        seconds.append(time.perf_counter() - start)
        prompt_tokens.append(reply.prompt_tokens)
        reply_tokens.append(reply.reply_tokens)
        sizes = [image.size for image in prompt.images]
        scores.append(score_reply(reply.text, example, sizes))
        progress(done, len(examples), "Answering")
    results = summarise(scores)
    results["prompt_tokens"] = fmean(prompt_tokens)
    results["reply_tokens"] = fmean(reply_tokens)
    results["decoding_seconds"] = fmean(seconds)
    return results
