"""The paper's ablation, on a small vision-language model trained from scratch.

Every variant has the same initial backbone, examples, order, optimiser and number of steps.
"""

import multiprocessing
import random
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from statistics import fmean

import torch
from torch import Tensor
from transformers import get_cosine_schedule_with_warmup

from common import command
from common.toy import MAX_IMAGES, ToyProblem, ToyVlm, problem
from rover_agent.routing.decoding import generate
from rover_agent.routing.plugin import Plugin
from rover_agent.routing.policy import Policy
from rover_agent.routing.training.losses import sft_loss
from rover_agent.routing.transcript import Event, Transcript

WIDTH = 48
LAYERS = 3
HEADS = 4
PLUGIN_HEADS = 2

STEPS = 2000
BATCH = 32
RATE = 3e-3
TEST_PROBLEMS = 500
# A colour, a landmark and a full stop.
ANSWER_TOKENS = 3

# The numbers of images and of grounded objects to draw from, in each equal part of the training.
_FEW_IMAGES = [(1, 1), (1, 1), (2, 1)]
_ONE_OBJECT = [(1, 1), (2, 1), (4, 1)]
_MIXED = [(1, 1), (4, 1), (3, 3), (4, 4), (4, 4)]
CURRICULUM = [_FEW_IMAGES, _ONE_OBJECT, _MIXED, _MIXED, _MIXED]


class BoxTokens(Plugin):
    """Inserts the box's own visual tokens. Here a box covers exactly one."""

    def sift(self, events: Sequence[Event]) -> tuple[Tensor, Tensor]:
        means, _, outside = self.read_boxes(events)
        return means, torch.zeros(outside.shape)


VARIANTS = {
    "none": None,
    "box_tokens": partial(BoxTokens, link=False, weave=False),
    "sift_standard": partial(Plugin, link=False, weave=False, sift="standard"),
    "sift_differential": partial(Plugin, link=False, weave=False),
    "sift_weave": partial(Plugin, link=False),
    "link_sift_weave": Plugin,
}


def transcript(policy: Policy, posed: ToyProblem, *, with_answer: bool) -> Transcript:
    images = [policy.backbone.encode_image(image) for image in posed.images]
    return policy.transcript(images, posed.question, posed.answer if with_answer else None)


def accuracy(policy: Policy, seed: int, images: int) -> float:
    """Return the share of right answers, on problems with an object in each of `images`."""
    chance = random.Random(f"test {seed}")
    right = []
    for _ in range(TEST_PROBLEMS):
        posed = problem(chance, images, images)
        prompt = transcript(policy, posed, with_answer=False)
        right.append(generate(policy, prompt, ANSWER_TOKENS).text == posed.answer)
    return fmean(right)


def new_policy(variant: str) -> Policy:
    backbone = ToyVlm(WIDTH, LAYERS, HEADS)
    make_plugin = VARIANTS[variant]
    if make_plugin is None:
        return Policy(backbone, None)
    return Policy(backbone, make_plugin(WIDTH, PLUGIN_HEADS, link_scale=WIDTH**-0.5))


def training_batch(policy: Policy, chance: random.Random, part: int) -> list[Transcript]:
    """Return problems of one size, drawn from the curriculum's part of that index."""
    images, objects = chance.choice(CURRICULUM[part])
    problems = [problem(chance, images, objects) for _ in range(BATCH)]
    return [transcript(policy, posed, with_answer=True) for posed in problems]


def train(variant: str, seed: int, steps: int) -> dict[str, float]:
    """Train one variant, and return its measures."""
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    policy = new_policy(variant)
    optimiser = torch.optim.AdamW(policy.parameters(), RATE, betas=(0.9, 0.98), fused=True)
    schedule = get_cosine_schedule_with_warmup(optimiser, steps // 10, steps)
    chance = random.Random(seed)
    start = time.perf_counter()
    for step in range(steps):
        if step == steps // 2:
            halfway = accuracy(policy, seed, MAX_IMAGES)
        batch = training_batch(policy, chance, step * len(CURRICULUM) // steps)
        sft_loss(policy(batch)).backward()
        torch.nn.utils.clip_grad_norm_(policy.parameters(), 1.0, foreach=True)
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
    seconds = time.perf_counter() - start

    largest = transcript(policy, problem(chance, MAX_IMAGES, MAX_IMAGES), with_answer=True)
    return {
        "training_seconds": seconds,
        "answer_accuracy": accuracy(policy, seed, MAX_IMAGES),
        "answer_accuracy_halfway": halfway,
        "control_accuracy": accuracy(policy, seed, 1),
        "sequence_tokens": len(policy.layout(largest).ids),
    }


def main() -> None:
    parser = command.parser(__doc__, data=False)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--variants", nargs="+", choices=list(VARIANTS), default=list(VARIANTS))
    options = parser.parse_args()
    job = partial(train, seed=options.seed, steps=options.steps)
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        runs = dict(zip(options.variants, pool.map(job, options.variants), strict=True))
    results = {"seed": options.seed, "steps": options.steps}
    for measure in runs[options.variants[0]]:
        results[measure] = {variant: run[measure] for variant, run in runs.items()}
    command.report(results, options.json)


if __name__ == "__main__":
    main()
