"""`rover-agent examples`, `train` and `evaluate`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from rover_agent.cli import options, output
from rover_agent.errors import RoverError

Examples = Annotated[Path, typer.Argument(help="Examples, as JSON Lines.")]


class LabelFormat(StrEnum):
    COCO = "coco"
    MM_GCOT = "mm-gcot"
    VIDEOESPRESSO = "videoespresso"


def examples(
    labels: Annotated[Path, typer.Argument(help="A JSON file of labels or questions.")],
    target: Annotated[Path, typer.Option("--output", "-o", help="The JSON Lines file to write.")],
    layout: Annotated[
        LabelFormat, typer.Option("--format", help="The file's layout.")
    ] = LabelFormat.COCO,
    images: Annotated[
        Path | None, typer.Option(help="Where its paths start. By default, the file's folder.")
    ] = None,
    seed: int = 0,
    as_json: options.Json = False,
) -> None:
    """Build examples for `train` and `evaluate`."""
    from rover_agent.routing.training import coco, importers
    from rover_agent.routing.training.examples import write_examples

    if target.resolve() == labels.resolve():
        raise RoverError("--output would overwrite the labels. Give another file.")
    folder = images or labels.parent
    if layout is LabelFormat.COCO:
        built = coco.from_coco(labels, folder, seed)
    elif layout is LabelFormat.MM_GCOT:
        built = list(importers.from_mm_gcot(labels, folder))
    else:
        frames = target.with_name(f"{target.stem}-frames")
        built = list(importers.from_videoespresso(labels, folder, frames))
    write_examples(target, built)
    if as_json:
        output.print_json({"examples": len(built), "output": str(target)})
    else:
        output.say(f"Examples written to {target}: {len(built):,}.")


def train(
    data: Examples,
    folder: Annotated[Path, typer.Option("--output", "-o", help="The run's folder.")],
    config: Annotated[Path | None, typer.Option(help="A TOML recipe.")] = None,
    model: Annotated[str | None, typer.Option(help="A SmolVLM or Qwen2.5-VL model.")] = None,
    tune: Annotated[str | None, typer.Option(help="What learns: plugin, lora or full.")] = None,
    as_json: options.Json = False,
) -> None:
    """Train the plug-in with SFT, then GRPO. The same command resumes an interrupted run."""
    from rover_agent.routing.training import trainer
    from rover_agent.routing.training.examples import read_examples
    from rover_agent.routing.training.settings import read_settings

    settings = read_settings(config, model=model, tune=tune)
    training_set = read_examples(data)
    stopped = "Stopped. The same command goes on from the last checkpoint."
    with output.progress_bar("Training", stopped, with_status=True) as progress:
        history = trainer.train(training_set, settings, folder, progress)
    if history is None:  # only the first of several processes reports
        return
    if as_json:
        output.print_json(
            {"output": str(folder), "sft_loss": history["sft"], "grpo_reward": history["grpo"]}
        )
    else:
        output.say(f"Trained for {len(history['sft'])} SFT and {len(history['grpo'])} GRPO steps.")
        output.say(f"Use it with `rover-agent ask --plugin {folder}`.")


def evaluate(
    data: Examples,
    plugin: Annotated[Path, typer.Option(help="A folder written by `train`.")],
    max_tokens: Annotated[int, typer.Option(min=1, help="The longest reply.")] = 256,
    device: options.Device = None,
    as_json: options.Json = False,
) -> None:
    """Score a trained model's answers, grounding, consistency and tokens."""
    from rover_agent.perception.runtime import pick_device
    from rover_agent.routing.trained import load_trained
    from rover_agent.routing.training import evaluation
    from rover_agent.routing.training.examples import read_examples
    from rover_agent.routing.training.features import Transcriber

    test_set = read_examples(data)
    policy = load_trained(plugin, pick_device(device)).policy
    cache = plugin / "features" if plugin.is_dir() else None
    transcriber = Transcriber(policy, cache)
    with output.progress_bar("Answering", "Stopped.") as progress:
        results = evaluation.evaluate(policy, transcriber, test_set, max_tokens, progress)
    if as_json:
        output.print_json(results)
    else:
        rows = [
            (name, "-" if value is None else round(value, 3)) for name, value in results.items()
        ]
        output.print_table(("Measure", "Value"), rows)
