"""The small local models side by side: for the answers that `ask` generates, and as a judge."""

import random
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import geo
from common import command
from common.questions import Question, questions_about, reply_is_right
from common.scenes import load_scenes
from frames import in_new_process
from rover_agent import VisualMemory, ask
from rover_agent.routing.local_models import open_model

MODELS = ["HuggingFaceTB/SmolVLM-256M-Instruct", "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"]
PACK_SEED = 103


def open_questions(data: Path, count: int) -> list[tuple[str, Question]]:
    """One "What is next to the...?" for each of some COCO photos."""
    scenes = load_scenes(data, "coco")
    chance = random.Random(0)
    found = []
    for photo in chance.sample(scenes.images, len(scenes.images)):
        own = [one for one in questions_about([photo], scenes, chance) if one.kind == "next_to"]
        found += [(photo, question) for question in own[:1]]
    return found[:count]


def measured(model: str, folder: Path, asked: Sequence[tuple[str, Question]]) -> dict[str, Any]:
    open_model(model, None, None)  # loading is not timed
    right = []
    seconds = []
    with VisualMemory(folder / "memory") as memory:
        for photo, question in asked:
            start = time.perf_counter()
            answer = ask(memory, question.text, source=photo, model=model)
            if answer.kind == "generated":
                seconds.append(time.perf_counter() - start)
                right.append(reply_is_right(question, answer.text, []))
    scratch = folder / model.replace("/", "--")
    scratch.mkdir(exist_ok=True)
    return {
        "ask": {"generated": len(right), "accuracy": fmean(right), "seconds": fmean(seconds)},
        "judge": geo.local_judge(scratch, [PACK_SEED], model),
        "peak_gb": command.peak_gigabytes(),
    }


def main() -> None:
    parser = command.parser(__doc__)
    parser.add_argument("--models", nargs="+", default=MODELS)
    parser.add_argument("--questions", type=int, default=70)
    options = parser.parse_args()
    asked = open_questions(options.data, options.questions)
    with command.workspace(options.keep) as folder:
        with VisualMemory(folder / "memory") as memory:
            assert not memory.remember([photo for photo, _ in asked]).failed
        results = {name: in_new_process(measured, name, folder, asked) for name in options.models}
    command.report(results, options.json)


if __name__ == "__main__":
    main()
