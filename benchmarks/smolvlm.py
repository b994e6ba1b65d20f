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
from typing import Any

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

TEST_PHOTOS, QUESTIONS_PER_KIND, MAX_TOKENS = 40, 50, 100
KINDS = {"which_image": "Which image", "name_a_box": "What is <obj>", "nearest": "What is nearest"}


def split(data: Path, folder: Path, seed: int) -> list[list[Example]]:
    """By photo, before any pair is made."""
    labels = json.loads((data / "scenes" / "labels.json").read_bytes())
    images = random.Random(seed).sample(labels["images"], len(labels["images"]))
    parts = []
    for name, photos in (("train", images[TEST_PHOTOS:]), ("test", images[:TEST_PHOTOS])):
        ids = {photo["id"] for photo in photos}
        notes = [note for note in labels["annotations"] if note["image_id"] in ids]
        file = folder / f"{name}.json"
        file.write_text(json.dumps({**labels, "images": photos, "annotations": notes}))
        parts.append(from_coco(file, data / "scenes", seed))
    return parts


def run(plugin: bool, folder: Path, parts: list[list[Example]], options: Any) -> dict[str, Any]:
    def log(done: int, total: int | None, status: str) -> None:
        if done % 10 == 0:
            print(f"plugin={plugin} {done}/{total} {status}", file=sys.stderr, flush=True)

    torch.set_num_threads(1)
    (training, test), output = parts, folder / f"plugin-{plugin}".lower()
    output.mkdir(exist_ok=True)
    if not (output / "features").exists():
        (output / "features").symlink_to(folder / "features")
    plan = Sft(epochs=options.examples / len(training))
    settings = Settings(plugin=plugin, seed=options.seed, sft=plan, grpo=Grpo(epochs=0))
    start = time.perf_counter()
    history = train(training, settings, output, log)
    results = {"training_minutes": (time.perf_counter() - start) / 60}
    results["final_loss"] = fmean(history["sft"][-10:])
    policy = load_trained(output, pick_device()).policy
    transcriber = Transcriber(policy, folder / "features")
    for kind, opening in KINDS.items():
        asked = [example for example in test if example.question.startswith(opening)]
        asked = random.Random(options.seed).sample(asked, min(len(asked), QUESTIONS_PER_KIND))
        results[kind] = evaluate(policy, transcriber, asked, MAX_TOKENS, log)
    total = sum(results[kind]["examples"] for kind in KINDS)
    return results | {
        name: sum(results[kind][name] * results[kind]["examples"] for kind in KINDS) / total
        for name in ("answer_accuracy", "prompt_tokens", "reply_tokens", "decoding_seconds")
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
        parts = split(options.data, folder, options.seed)
        runs = pool.map(partial(run, folder=folder, parts=parts, options=options), (True, False))
        results = dict(zip(("with_plugin", "without_plugin"), runs, strict=True))
    command.report(results, options.json)


if __name__ == "__main__":
    main()
