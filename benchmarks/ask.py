"""`ask` beside the same local model given all the images, or those that a retrieval picks."""

import random
import time
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from statistics import fmean
from typing import Any, NamedTuple

from common import command
from common.peers import WholeImage
from common.questions import MAX_IMAGES_IN_ANSWER, Question, questions_about, reply_is_right
from common.scenes import load_scenes
from rover_agent import VisualMemory, load_image
from rover_agent.answering.answerer import Answerer
from rover_agent.answering.inquiry import Inquiry
from rover_agent.memory import session_of
from rover_agent.routing.decoding import generate
from rover_agent.routing.local_models import open_model

PHOTOS, MAX_TOKENS = 20, 24
# They help the baselines: a small model tends to describe instead of answering.
HINTS = {
    "is_there": " Answer yes or no.",
    "how_many": " Answer with a number.",
    "which_images": " Answer with the image numbers.",
    "next_to": "",
}


class Result(NamedTuple):
    kind: str
    right: bool
    generated: bool
    prompt_tokens: int
    seconds: float
    # What encoding the prompt's images took, whenever that was. Only the baselines set it.
    encoding_seconds: float = 0.0


def with_ask(memory: VisualMemory, photos: Sequence[str], question: Question) -> Result:
    session = session_of(memory)
    session.encoded_frames.clear()
    session.perceiver.embed_query.cache_clear()
    answerer, start = Answerer(session), time.perf_counter()
    answer = answerer.answer(Inquiry.of(session, question.text, photos))
    seconds = time.perf_counter() - start
    if answer.value is None:
        right = answer.kind == "generated" and reply_is_right(question, answer.text, [])
    else:
        right = question.answer == (
            set(answer.value) if isinstance(answer.value, list) else answer.value
        )
    tokens = sum(reply.generation.prompt_tokens for reply in answerer.local_replies)
    return Result(question.kind, right, answer.kind == "generated", tokens, seconds)


@cache
def encoded(photo: str) -> tuple[Any, float]:
    backbone, start = open_model(None, None, None).policy.backbone, time.perf_counter()
    return backbone.encode_image(load_image(photo)), time.perf_counter() - start


def with_model(shown: Sequence[str], question: Question) -> Result:
    images, encoding = zip(*map(encoded, shown), strict=True)
    policy, start = open_model(None, None, None).policy, time.perf_counter()
    prompt = policy.transcript(images, [question.text + HINTS[question.kind]])
    reply = generate(policy, prompt, MAX_TOKENS)
    seconds, right = time.perf_counter() - start, reply_is_right(question, reply.text, shown)
    return Result(question.kind, right, True, reply.prompt_tokens, seconds, sum(encoding))


def summary(results: Sequence[Result]) -> dict[str, Any]:
    kinds = dict.fromkeys(result.kind for result in results)
    return {
        "questions": len(results),
        "generated": sum(result.generated for result in results),
        "accuracy": fmean(result.right for result in results),
        "by_kind": {kind: fmean(r.right for r in results if r.kind == kind) for kind in kinds},
        "prompt_tokens": fmean(result.prompt_tokens for result in results),
        "seconds": fmean(result.seconds + result.encoding_seconds for result in results),
        "seconds_with_images_cached": fmean(result.seconds for result in results),
    }


def main() -> None:
    parser = command.parser(__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--groups", nargs="+", choices=["coco", "indoor"], default=["coco", "coco", "indoor"]
    )
    options = parser.parse_args()
    chance = random.Random(options.seed)
    open_model(None, None, None)  # loading is not timed
    results: dict[str, dict[str, list[Result]]] = defaultdict(lambda: defaultdict(list))
    with command.workspace(options.keep) as folder:
        for name in options.groups:
            scenes = load_scenes(options.data, name)
            photos, retrieval = chance.sample(scenes.images, PHOTOS), WholeImage()
            with VisualMemory(folder / name) as memory:
                memory.remember(photos)
                memory.find("anything that loads the text model")
                for photo in photos:
                    retrieval.remember(photo)
                for question in questions_about(photos, scenes, chance):
                    top = retrieval.find(question.subject, MAX_IMAGES_IN_ANSWER)
                    group = results["open" if question.kind == "next_to" else "closed"]
                    group["ask"].append(with_ask(memory, photos, question))
                    group["all_images"].append(with_model(photos, question))
                    group["retrieval_top_4"].append(with_model([h.source for h in top], question))
                    group["retrieval_top_1"].append(with_model([top[0].source], question))
    report: dict[str, Any] = {}
    for name, methods in results.items():
        report[name] = figures = {method: summary(found) for method, found in methods.items()}
        figures["speedup"] = figures["all_images"]["seconds"] / figures["ask"]["seconds"]
    command.report(report, options.json)


if __name__ == "__main__":
    main()
