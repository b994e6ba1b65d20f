"""SmolVLM trained with and without the plug-in on a memory's own evidence, with no labels.

It is then asked questions that are built from people's labels of other photos. Both runs get
the same examples, order, LoRA, steps and supplied boxes, on one core each.
"""

import multiprocessing
import random
import re
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator

from common import command
from rover_agent import VisualMemory
from rover_agent.memory import session_of
from rover_agent.perception.hub import DEFAULT_VLM
from rover_agent.perception.runtime import pick_device
from rover_agent.routing.local_models import open_model
from rover_agent.routing.policy import Policy
from rover_agent.routing.trained import FILE_NAME, build_policy, read_tensors, restore
from rover_agent.routing.training.checkpoints import RunFolder
from rover_agent.routing.training.coco import from_coco
from rover_agent.routing.training.evaluation import (
    Attempt,
    ReplyScore,
    attempts_at,
    measures,
    measures_by_kind,
    write_replies,
)
from rover_agent.routing.training.examples import Example
from rover_agent.routing.training.features import Transcriber
from rover_agent.routing.training.questions import QUESTIONS_PER_PAIR
from rover_agent.routing.training.remembered import from_memory
from rover_agent.routing.training.settings import Grpo, Settings, Sft
from rover_agent.routing.training.supplying import Supplier
from rover_agent.routing.training.trainer import Trainer, train

MAX_TOKENS = 60
GRPO_BATCH = 4
# The untrained model knows no tags, and tends to describe.
UNTRAINED_HINT = " Answer in one or two words."
UNTRAINED_TOKENS = 10
RESAMPLES = 5000


@dataclass(frozen=True)
class Experiment:
    folder: Path
    # That of the training photos, in the folder's memory.
    namespace: str
    model: str
    seed: int
    steps: int
    grpo_steps: int
    training: list[Example]
    test: list[Example]

    @property
    def features(self) -> Path:
        return self.folder / "features"

    def test_memory(self) -> VisualMemory:
        return VisualMemory(self.folder / "memory", "test")


def by_pair(examples: Sequence[Example]) -> list[list[Example]]:
    return [list(group) for _, group in groupby(examples, lambda example: example.images)]


def training_examples(
    files: Sequence[Path], folder: Path, namespace: str, seed: int
) -> list[Example]:
    """Only full pairs, so that each step reads one pair of photos."""
    with VisualMemory(folder / "memory", namespace) as memory:
        assert not memory.remember(files).failed
        pairs = by_pair(from_memory(session_of(memory), seed).examples)
    return [example for pair in pairs if len(pair) == QUESTIONS_PER_PAIR for example in pair]


def test_examples(data: Path, folder: Path, count: int, seed: int) -> list[Example]:
    """Whole pairs are drawn until there are `count` questions."""
    pairs = by_pair(from_coco(data / "scenes" / "labels.json", data / "scenes", seed))
    random.Random(seed).shuffle(pairs)
    examples = []
    while pairs and len(examples) < count:
        examples += pairs.pop()
    with VisualMemory(folder / "memory", "test") as memory:
        assert not memory.remember(sorted({path for one in examples for path in one.images})).failed
    return examples


def log(name: str, done: int, total: int | None, status: str) -> None:
    if done % 20 == 0:
        print(f"{name}: {done}/{total} {status}", file=sys.stderr, flush=True)


def untrained_half(half: int, experiment: Experiment) -> list[Attempt]:
    """Encodes half of the photos, which both runs then share, and asks half of the questions."""
    torch.set_num_threads(1)
    policy = open_model(experiment.model, None, None).policy
    transcriber = Transcriber(policy, experiment.features)
    paths = sorted({path for one in experiment.training + experiment.test for path in one.images})
    for done, path in enumerate(paths[half::2], start=1):
        transcriber.prompt(Example(images=[path], question="?", answer="?"))
        log("encoding", done, len(paths) // 2, "")
    own = [example for pair in by_pair(experiment.test)[half::2] for example in pair]
    hinted = [one.model_copy(update={"question": one.question + UNTRAINED_HINT}) for one in own]
    attempts = attempts_at(policy, transcriber, hinted, UNTRAINED_TOKENS)
    return [attempt._replace(score=lenient_score(attempt)) for attempt in attempts]


def lenient_score(attempt: Attempt) -> ReplyScore:
    """The answer need only be among the reply's words."""
    answer = rf"\b{re.escape(attempt.example.answer)}(e?s)?\b"
    is_right = re.search(answer, attempt.text, re.IGNORECASE) is not None
    return attempt.score._replace(answered=is_right)


def tested(policy: Policy, experiment: Experiment) -> list[Attempt]:
    with experiment.test_memory() as memory:
        transcriber = Transcriber(policy, experiment.features, Supplier(memory))
        return list(attempts_at(policy, transcriber, experiment.test, MAX_TOKENS))


def trained(plugin: bool, experiment: Experiment) -> dict[str, Any]:
    """SFT, a test, GRPO and a further test."""
    torch.set_num_threads(1)
    name = "with_plugin" if plugin else "without"
    parts = (name, Path(experiment.model).name, experiment.namespace, experiment.seed)
    folder = experiment.folder / "-".join(map(str, (*parts, experiment.steps)))
    is_reused = (folder / FILE_NAME).exists()
    folder.mkdir(exist_ok=True)
    if not (folder / "features").exists():
        (folder / "features").symlink_to(experiment.features)
    count = len(experiment.training)
    settings = Settings(
        model=experiment.model,
        plugin=plugin,
        seed=experiment.seed,
        batch_size=QUESTIONS_PER_PAIR,
        micro_batch_size=QUESTIONS_PER_PAIR,
        save_every=50,
        sft=Sft(epochs=(experiment.steps - 0.5) * QUESTIONS_PER_PAIR / count),
        grpo=Grpo(epochs=0),
    )
    start = time.perf_counter()
    history = train(experiment.training, settings, folder, partial(log, name))
    results = {
        "training_minutes": None if is_reused else (time.perf_counter() - start) / 60,
        "final_loss": fmean(history["sft"][-20:]),
    }
    policy = build_policy(settings, pick_device(), torch.float32)
    restore(policy, read_tensors(folder / FILE_NAME)[0])
    results["attempts"] = tested(policy, experiment)
    write_replies(folder / "replies.jsonl", results["attempts"])
    if experiment.grpo_steps:
        reinforce(policy, settings, experiment, partial(log, name))
        results["attempts_after_grpo"] = tested(policy, experiment)
    return results


def reinforce(policy: Policy, settings: Settings, experiment: Experiment, progress: Any) -> None:
    epochs = (experiment.grpo_steps - 0.5) * GRPO_BATCH / len(experiment.training)
    stages = {"sft": Sft(epochs=0), "grpo": Grpo(epochs=epochs, max_tokens=MAX_TOKENS)}
    settings = settings.model_copy(update={"batch_size": GRPO_BATCH, **stages})
    with (
        command.workspace(None) as scratch,
        VisualMemory(experiment.folder / "memory", experiment.namespace) as memory,
    ):
        transcriber = Transcriber(policy, experiment.features, Supplier(memory))
        trainer = Trainer(policy, transcriber, settings, Accelerator())
        trainer.run(
            experiment.training, RunFolder(scratch, settings, experiment.training), progress
        )


def gain(better: Sequence[Attempt], worse: Sequence[Attempt]) -> dict[str, Any]:
    """In answer accuracy, with a 95% interval from resampling the pairs of photos."""
    sums = []
    for _, pair in groupby(zip(better, worse, strict=True), lambda both: both[0].example.images):
        differences = [first.score.answered - second.score.answered for first, second in pair]
        sums.append((sum(differences), len(differences)))
    table = np.array(sums)
    drawn = table[np.random.default_rng(0).integers(len(table), size=(RESAMPLES, len(table)))]
    gains = drawn[..., 0].sum(axis=1) / drawn[..., 1].sum(axis=1)
    interval = np.quantile(gains, [0.025, 0.975]).round(3).tolist()
    return {"answer_accuracy": float(table[:, 0].sum() / table[:, 1].sum()), "interval": interval}


def scores(attempts: Sequence[Attempt]) -> dict[str, Any]:
    return measures(attempts) | {"by_kind": measures_by_kind(attempts)}


def reported(run: dict[str, Any]) -> dict[str, Any]:
    figures = scores(run["attempts"]) | {
        key: run[key] for key in ("training_minutes", "final_loss")
    }
    if (later := run.get("attempts_after_grpo")) is not None:
        figures["after_grpo"] = measures(later) | {"gain": gain(later, run["attempts"])}
    return figures


def main() -> None:
    parser = command.parser(__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--model", default=DEFAULT_VLM)
    parser.add_argument("--photos", type=int, default=400, help="how many to train on")
    parser.add_argument("--steps", type=int, default=280, help="of SFT, each with six questions")
    parser.add_argument("--grpo-steps", type=int, default=10, help="each with four questions")
    parser.add_argument("--questions", type=int, default=480, help="how many to test on")
    options = parser.parse_args()
    start = time.perf_counter()
    with (
        command.workspace(options.keep) as base,
        ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool,
    ):
        folder = base.resolve() / "smolvlm"
        (folder / "features").mkdir(parents=True, exist_ok=True)
        files = sorted((options.data / "unlabelled").glob("*.jpg"))[: options.photos]
        namespace = f"training-{options.photos}"
        experiment = Experiment(
            folder=folder,
            namespace=namespace,
            model=options.model,
            seed=options.seed,
            steps=options.steps,
            grpo_steps=options.grpo_steps,
            training=training_examples(files, folder, namespace, options.seed),
            test=test_examples(options.data, folder, options.questions, options.seed),
        )
        halves = list(pool.map(partial(untrained_half, experiment=experiment), (0, 1)))
        with_plugin, without = pool.map(partial(trained, experiment=experiment), (True, False))
    results = {
        "with_plugin": reported(with_plugin),
        "without": reported(without),
        "gain": gain(with_plugin["attempts"], without["attempts"]),
        "untrained": scores(halves[0] + halves[1]),
        "training_examples": len(experiment.training),
        "minutes": (time.perf_counter() - start) / 60,
    }
    command.report(results, options.json)


if __name__ == "__main__":
    main()
