"""`ask` beside a count of DETR's boxes, and beside a local model that is shown the images."""

import random
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from statistics import fmean
from typing import Any, NamedTuple

from common import command
from common.box_counting import THRESHOLDS, BoxCounter
from common.memories import fresh_memory
from common.peers import WholeImage
from common.precision import fastest_float
from common.questions import MAX_IMAGES_IN_ANSWER, Question, questions_about, reply_is_right
from common.scenes import load_scenes
from rover_agent import VisualMemory, load_image
from rover_agent.answering.answerer import Answerer
from rover_agent.answering.inquiry import Inquiry
from rover_agent.memory import session_of
from rover_agent.perception.runtime import pick_device
from rover_agent.routing.backbones import load_backbone
from rover_agent.routing.decoding import generate
from rover_agent.routing.local_models import default_model, open_model
from rover_agent.routing.policy import Policy

PHOTOS = 20
MAX_TOKENS = 24
COUNTING = "detr_boxes_above"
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
    answerer = Answerer(session)
    start = time.perf_counter()
    answer = answerer.answer(Inquiry.of(session, question.text, photos))
    seconds = time.perf_counter() - start
    if answer.value is None:
        right = answer.kind == "generated" and reply_is_right(question, answer.text, [])
    elif isinstance(answer.value, list):
        right = question.answer == set(answer.value)
    else:
        right = question.answer == answer.value
    tokens = sum(reply.generation.prompt_tokens for reply in answerer.local_replies)
    return Result(question.kind, right, answer.kind == "generated", tokens, seconds)


def with_counting(
    counter: BoxCounter, photos: Sequence[str], question: Question, threshold: float
) -> Result:
    start = time.perf_counter()
    answer = counter.answer(question, photos, threshold)
    seconds = time.perf_counter() - start
    return Result(question.kind, answer == question.answer, False, 0, seconds)


@cache
def peer_model() -> Policy:
    """The model that `ask` uses, at this machine's fastest precision."""
    device = pick_device()
    return Policy(load_backbone(default_model(device), device, fastest_float(device)), None)


@cache
def encoded(photo: str) -> tuple[Any, float]:
    backbone = peer_model().backbone
    start = time.perf_counter()
    image = backbone.encode_image(load_image(photo))
    return image, time.perf_counter() - start


def with_model(shown: Sequence[str], question: Question) -> Result:
    images, encoding_seconds = zip(*map(encoded, shown), strict=True)
    policy = peer_model()
    start = time.perf_counter()
    prompt = policy.transcript(images, [question.text + HINTS[question.kind]])
    reply = generate(policy, prompt, MAX_TOKENS)
    seconds = time.perf_counter() - start
    right = reply_is_right(question, reply.text, shown)
    return Result(question.kind, right, True, reply.prompt_tokens, seconds, sum(encoding_seconds))


def by_every_method(
    memory: VisualMemory, photos: Sequence[str], questions: Sequence[Question]
) -> Iterator[tuple[str, Result]]:
    retrieval = WholeImage()
    counter = BoxCounter()
    memory.remember(photos)
    memory.find("anything that loads the text model")
    for photo in photos:
        retrieval.remember(photo)
        counter.remember(photo)
    for question in questions:
        retrieved = [hit.source for hit in retrieval.find(question.subject, MAX_IMAGES_IN_ANSWER)]
        yield "ask", with_ask(memory, photos, question)
        yield "all_images", with_model(photos, question)
        yield "retrieval_top_4", with_model(retrieved, question)
        yield "retrieval_top_1", with_model(retrieved[:1], question)
        if question.kind != "next_to":
            for threshold in THRESHOLDS:
                yield f"{COUNTING} {threshold}", with_counting(counter, photos, question, threshold)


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


def compared(methods: dict[str, list[Result]]) -> dict[str, Any]:
    """Each method's summary. Counting is given its best threshold on these very questions."""
    figures = {method: summary(found) for method, found in methods.items()}
    counting = {name: figures.pop(name) for name in methods if name.startswith(COUNTING)}
    if counting:
        best = max(counting, key=lambda name: counting[name]["accuracy"])
        figures[best] = counting[best]
    return figures | {"speedup": figures["all_images"]["seconds"] / figures["ask"]["seconds"]}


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
            photos = chance.sample(scenes.images, PHOTOS)
            questions = questions_about(photos, scenes, chance)
            with fresh_memory(folder / name, photos) as memory:
                for method, result in by_every_method(memory, photos, questions):
                    group = "open" if result.kind == "next_to" else "closed"
                    results[group][method].append(result)
                    if group == "closed":
                        results[f"closed_{name}"][method].append(result)
    report = {group: compared(methods) for group, methods in results.items()}
    report["peer_model_precision"] = str(fastest_float(pick_device()))
    command.report(report, options.json)


if __name__ == "__main__":
    main()
