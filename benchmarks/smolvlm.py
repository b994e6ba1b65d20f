"""SmolVLM-256M trained with and without the plug-in, and scored on photos that it never saw.

Both get the same examples, order, LoRA and number of SFT steps, on one core each.
"""

import json
import multiprocessing
import random
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import torch

from common import command
from rover_agent.perception.runtime import pick_device
from rover_agent.routing.trained import load_trained
from rover_agent.routing.training.coco import from_coco
from rover_agent.routing.training.evaluation import evaluate
from rover_agent.routing.training.examples import Example
from rover_agent.routing.training.features import Transcriber
from rover_agent.routing.training.settings import Grpo, Settings, Sft
from rover_agent.routing.training.trainer import train

TEST_PHOTOS = 40
QUESTIONS_PER_KIND = 50
MAX_TOKENS = 100
# Each kind of question, and how it starts.
KINDS = {"which_image": "Which image", "name_a_box": "What is <obj>", "nearest": "What is nearest"}


class ExampleSets(NamedTuple):
    training: list[Example]
    test: list[Example]


def split(data: Path, folder: Path, seed: int) -> ExampleSets:
    """Return examples that share no photo: the photos are divided before any pair is made."""
    scenes = data / "scenes"
    labels = json.loads((scenes / "labels.json").read_bytes())
    shuffled = random.Random(seed).sample(labels["images"], len(labels["images"]))

    def examples_of(name: str, photos: list[dict[str, Any]]) -> list[Example]:
        ids = {photo["id"] for photo in photos}
        annotations = [box for box in labels["annotations"] if box["image_id"] in ids]
        file = folder / f"{name}.json"
        file.write_text(json.dumps({**labels, "images": photos, "annotations": annotations}))
        return from_coco(file, scenes, seed)

    return ExampleSets(
        training=examples_of("train", shuffled[TEST_PHOTOS:]),
        test=examples_of("test", shuffled[:TEST_PHOTOS]),
    )


def run_folder(folder: Path, plugin: bool) -> Path:
    """Return a folder for one run. Both runs share one cache of vision features."""
    output = folder / f"plugin-{plugin}".lower()
    output.mkdir(exist_ok=True)
    if not (output / "features").exists():
        (output / "features").symlink_to(folder / "features")
    return output


def questions_of(test: list[Example], kind: str, seed: int) -> list[Example]:
    questions = [example for example in test if example.question.startswith(KINDS[kind])]
    return random.Random(seed).sample(questions, min(len(questions), QUESTIONS_PER_KIND))


def overall(by_kind: dict[str, dict[str, float]]) -> dict[str, float]:
    """Return the means over all questions, from those of each kind."""
    total = sum(scores["examples"] for scores in by_kind.values())
    means = {}
    for name in ("answer_accuracy", "prompt_tokens", "reply_tokens", "decoding_seconds"):
        means[name] = sum(scores[name] * scores["examples"] for scores in by_kind.values()) / total
    return means


def run(
    plugin: bool, folder: Path, sets: ExampleSets, example_count: int, seed: int
) -> dict[str, object]:
    """Train on `example_count` examples, with or without the plug-in, and return the scores."""

    def log(done: int, total: int | None, status: str) -> None:
        if done % 10 == 0:
            print(f"plugin={plugin} {done}/{total} {status}", file=sys.stderr, flush=True)

    torch.set_num_threads(1)
    output = run_folder(folder, plugin)
    sft = Sft(epochs=example_count / len(sets.training))
    settings = Settings(plugin=plugin, seed=seed, sft=sft, grpo=Grpo(epochs=0))
    start = time.perf_counter()
    history = train(sets.training, settings, output, log)
    minutes = (time.perf_counter() - start) / 60

    policy = load_trained(output, pick_device()).policy
    transcriber = Transcriber(policy, folder / "features")
    by_kind = {}
    for kind in KINDS:
        questions = questions_of(sets.test, kind, seed)
        by_kind[kind] = evaluate(policy, transcriber, questions, MAX_TOKENS, log)
    return {
        "training_minutes": minutes,
        "final_loss": fmean(history["sft"][-10:]),
        **by_kind,
        **overall(by_kind),
    }


def main() -> None:
    parser = command.parser(__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--examples", type=int, default=600, help="how many to train on")
    options = parser.parse_args()
    with (
        command.workspace(options.keep) as base,
        ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool,
    ):
        folder = base.resolve() / "smolvlm"
        (folder / "features").mkdir(parents=True, exist_ok=True)
        sets = split(options.data, folder, options.seed)
        job = partial(
            run, folder=folder, sets=sets, example_count=options.examples, seed=options.seed
        )
        with_plugin, without_plugin = pool.map(job, (True, False))
    command.report({"with_plugin": with_plugin, "without_plugin": without_plugin}, options.json)


if __name__ == "__main__":
    main()
