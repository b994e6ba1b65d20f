"""Answer accuracy, grounding accuracy, their consistency, and tokens."""

import time
from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from rover_agent.geometry import box_iou
from rover_agent.routing.decoding import generate_all
from rover_agent.routing.patterns import Pattern, last_pattern
from rover_agent.routing.policy import Policy
from rover_agent.routing.training.examples import Example, is_right, write_json_lines
from rover_agent.routing.training.features import Transcriber

# The overlap from which a box counts as the wanted one.
_MATCH_IOU = 0.5
_MOST_TOGETHER = 8


class ReplyScore(NamedTuple):
    """Whether a reply's answer was right, and whether its last box was."""

    answered: bool
    # None where the example's reasoning has no box.
    grounded: bool | None


def _same_box(wanted: Pattern, given: Pattern | None) -> bool:
    if given is None or given.image != wanted.image:
        return False
    return box_iou(wanted.box, given.box) >= _MATCH_IOU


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


class Attempt(NamedTuple):
    """One example's reply, with its score and its share of the time."""

    example: Example
    text: str
    score: ReplyScore
    prompt_tokens: int
    reply_tokens: int
    seconds: float


def attempts_at(
    policy: Policy, transcriber: Transcriber, examples: Sequence[Example], max_tokens: int
) -> Iterator[Attempt]:
    """Answer each example. Neighbours with the same images are answered together."""
    for _, run in groupby(examples, lambda example: example.images):
        while group := list(islice(run, _MOST_TOGETHER)):
            prompts = [transcriber.prompt(example) for example in group]
            ground = transcriber.grounder(group[0])
            start = time.perf_counter()
            replies = generate_all(policy, prompts, max_tokens, None, ground)
            seconds = (time.perf_counter() - start) / len(group)
            for example, reply in zip(group, replies, strict=True):
                score = score_reply(reply.text, example, reply.transcript.sizes)
                tokens = (reply.prompt_tokens, reply.reply_tokens)
                yield Attempt(example, reply.text, score, *tokens, seconds)


def measures(attempts: Sequence[Attempt]) -> dict[str, float | None]:
    """Return the accuracies, with an answer's mean tokens and seconds."""
    return summarise([attempt.score for attempt in attempts]) | {
        "prompt_tokens": fmean(attempt.prompt_tokens for attempt in attempts),
        "reply_tokens": fmean(attempt.reply_tokens for attempt in attempts),
        "decoding_seconds": fmean(attempt.seconds for attempt in attempts),
    }


def measures_by_kind(attempts: Sequence[Attempt]) -> dict[str, dict[str, float | None]]:
    """Return the measures of each kind of question that the examples name."""
    kinds = sorted({attempt.example.kind for attempt in attempts if attempt.example.kind})
    return {kind: measures([one for one in attempts if one.example.kind == kind]) for kind in kinds}


def write_replies(path: Path, attempts: Sequence[Attempt]) -> None:
    """Write each example with its `reply`, and whether that was `answered` and `grounded`."""
    rows = [
        one.example.model_dump(exclude_none=True) | {"reply": one.text} | one.score._asdict()
        for one in attempts
    ]
    write_json_lines(path, rows)
