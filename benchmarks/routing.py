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
from common.toy import MAX_IMAGES, Problem, ToyVlm, problem
from rover_agent.routing.decoding import generate
from rover_agent.routing.plugin import Plugin
from rover_agent.routing.policy import Policy
from rover_agent.routing.training.losses import sft_loss
from rover_agent.routing.transcript import Event, Transcript

WIDTH, LAYERS, HEADS = 48, 3, 4
STEPS, BATCH, RATE, TEST_PROBLEMS = 2000, 32, 3e-3, 500
# The numbers of images and of grounded objects to draw from, in each equal part of the training.
_ONE_OBJECT, _MIXED = [(1, 1), (2, 1), (4, 1)], [(1, 1), (4, 1), (3, 3), (4, 4), (4, 4)]
CURRICULUM = [[(1, 1), (1, 1), (2, 1)], _ONE_OBJECT, _MIXED, _MIXED, _MIXED]


class BoxTokens(Plugin):
    """Inserts the box's own visual tokens. Here a box covers exactly one."""

    def sift(self, events: Sequence[Event]) -> tuple[Tensor, Tensor]:
        means, _, outside = self._read_boxes(events)
        return means, torch.zeros(outside.shape)


VARIANTS = {
    "none": None,
    "box_tokens": partial(BoxTokens, link=False, weave=False),
    "sift_standard": partial(Plugin, link=False, weave=False, sift="standard"),
    "sift_differential": partial(Plugin, link=False, weave=False),
    "sift_weave": partial(Plugin, link=False),
    "link_sift_weave": Plugin,
}


def transcript(policy: Policy, posed: Problem, with_answer: bool) -> Transcript:
    images = [policy.backbone.encode_image(image) for image in posed.images]
    return policy.transcript(images, posed.question, posed.answer if with_answer else None)


def accuracy(policy: Policy, seed: int, images: int) -> float:
    chance = random.Random(f"test {seed}")
    problems = (problem(chance, images, images) for _ in range(TEST_PROBLEMS))
    return fmean(
        generate(policy, transcript(policy, p, False), 3).text == p.answer for p in problems
    )


def train(variant: str, seed: int, steps: int) -> dict[str, float]:
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    backbone, plugin = ToyVlm(WIDTH, LAYERS, HEADS), VARIANTS[variant]
    policy = Policy(backbone, plugin and plugin(WIDTH, HEADS // 2, link_scale=WIDTH**-0.5))
    optimiser = torch.optim.AdamW(policy.parameters(), RATE, betas=(0.9, 0.98), fused=True)
    schedule = get_cosine_schedule_with_warmup(optimiser, steps // 10, steps)
    chance, start = random.Random(seed), time.perf_counter()
    for step in range(steps):
        if step == steps // 2:
            halfway = accuracy(policy, seed, MAX_IMAGES)
        sizes = chance.choice(CURRICULUM[step * len(CURRICULUM) // steps])
        batch = [transcript(policy, problem(chance, *sizes), True) for _ in range(BATCH)]
        sft_loss(policy(batch)).backward()
        torch.nn.utils.clip_grad_norm_(policy.parameters(), 1.0, foreach=True)
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
    return {
        "training_seconds": time.perf_counter() - start,
        "answer_accuracy": accuracy(policy, seed, MAX_IMAGES),
        "answer_accuracy_halfway": halfway,
        "control_accuracy": accuracy(policy, seed, 1),
        "sequence_tokens": len(policy.layout(transcript(policy, problem(chance, 4, 4), True)).ids),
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
    measures = runs[options.variants[0]]
    results = {name: {variant: runs[variant][name] for variant in runs} for name in measures}
    command.report({"seed": options.seed, "steps": options.steps, **results}, options.json)


if __name__ == "__main__":
    main()
