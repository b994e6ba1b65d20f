"""`rover-agent examples`, `train` and `evaluate`."""

import os
from collections import Counter
from contextlib import AbstractContextManager, nullcontext
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rover_agent.cli import options, output
from rover_agent.errors import RoverError

if TYPE_CHECKING:
    from rover_agent.memory import VisualMemory
    from rover_agent.routing.training.examples import Example

Examples = Annotated[Path, typer.Argument(help="Examples, as JSON Lines.")]
SupplyingMemory = Annotated[
    str | None,
    typer.Option(
        "--memory",
        "-m",
        help="The memory that supplies boxes, and remembers these images. Else a temporary one.",
    ),
]


class LabelFormat(StrEnum):
    COCO = "coco"
    MM_GCOT = "mm-gcot"
    VIDEOESPRESSO = "videoespresso"
    MEMORY = "memory"


def examples(
    labels: Annotated[
        str | None,
        typer.Argument(help="A JSON file of labels or questions. For --format memory, a memory."),
    ] = None,
    *,
    target: Annotated[Path, typer.Option("--output", "-o", help="The JSON Lines file to write.")],
    layout: Annotated[
        LabelFormat, typer.Option("--format", help="The file's layout, or memory for no labels.")
    ] = LabelFormat.COCO,
    images: Annotated[
        Path | None, typer.Option(help="Where its paths start. By default, the file's folder.")
    ] = None,
    seed: int = 0,
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    as_json: options.Json = False,
) -> None:
    """Build examples for `train` and `evaluate`."""
    from rover_agent.routing.training.examples import write_examples

    names_memory = memory != os.environ.get("ROVER_MEMORY", options.DEFAULT_MEMORY)
    if labels is not None and names_memory:
        raise RoverError("Give either a file or --memory, which is for --format memory.")
    if layout is not LabelFormat.MEMORY and namespace != "default":
        raise RoverError("--namespace is for --format memory.")
    if layout is LabelFormat.MEMORY:
        if images is not None:
            raise RoverError("--images is for a file of labels. A memory knows its own photos.")
        built = _from_memory(labels or memory, namespace, seed)
    elif labels is None:
        raise RoverError("Give a file of labels, or --format memory.")
    else:
        built = _from_file(Path(labels), layout, images, target, seed)
    write_examples(target, built)
    labelled_by = built[0].labelled_by if built else None
    text = f"Examples written to {target}: {len(built):,}."
    if kinds := Counter(example.kind for example in built if example.kind):
        text += (
            f" By kind: {', '.join(f'{kind} {count:,}' for kind, count in kinds.most_common())}."
        )
    if labelled_by is not None:
        text += " They are model-labelled: no person has checked their answers."
    counts = {"examples": len(built), "output": str(target), "labelled_by": labelled_by}
    output.result({key: value for key, value in counts.items() if value is not None}, text, as_json)


def _from_file(
    labels: Path, layout: LabelFormat, images: Path | None, target: Path, seed: int
) -> list["Example"]:
    from rover_agent.routing.training import coco, importers

    if target.resolve() == labels.resolve():
        raise RoverError("--output would overwrite the labels. Give another file.")
    folder = images or labels.parent
    if layout is LabelFormat.COCO:
        return coco.from_coco(labels, folder, seed)
    if layout is LabelFormat.MM_GCOT:
        return list(importers.from_mm_gcot(labels, folder))
    frames = target.with_name(f"{target.stem}-frames")
    return list(importers.from_videoespresso(labels, folder, frames))


def _from_memory(location: str, namespace: str, seed: int) -> list["Example"]:
    from rover_agent.memory import session_of
    from rover_agent.routing.training.remembered import from_memory

    with (
        options.open_existing(location, namespace) as opened,
        output.progress_bar("Asking", "Stopped.") as progress,
    ):
        built, left_out = from_memory(session_of(opened), seed, progress)
    if left_out:
        output.note(f"Photos left out, as only glanced at or without their files: {left_out:,}.")
    return built


def _supplying(
    location: str | None, namespace: str
) -> AbstractContextManager["VisualMemory | None"]:
    if location is None and namespace != "default":
        raise RoverError("--namespace is that of --memory. Give --memory too.")
    return nullcontext() if location is None else options.open_existing(location, namespace)


def train(
    data: Examples,
    folder: Annotated[Path, typer.Option("--output", "-o", help="The run's folder.")],
    config: Annotated[Path | None, typer.Option(help="A TOML recipe.")] = None,
    model: Annotated[str | None, typer.Option(help="A SmolVLM or Qwen2.5-VL model.")] = None,
    tune: Annotated[str | None, typer.Option(help="What learns: plugin, lora or full.")] = None,
    memory: SupplyingMemory = None,
    namespace: options.Namespace = "default",
    as_json: options.Json = False,
) -> None:
    """Train the plug-in with SFT, then GRPO. The same command resumes an interrupted run."""
    from rover_agent.routing.training import trainer
    from rover_agent.routing.training.examples import read_examples
    from rover_agent.routing.training.settings import read_settings

    settings = read_settings(config, model=model, tune=tune)
    training_set = read_examples(data)
    stopped = "Stopped. The same command goes on from the last checkpoint."
    with (
        _supplying(memory, namespace) as opened,
        output.progress_bar("Training", stopped, with_status=True) as progress,
    ):
        history = trainer.train(training_set, settings, folder, progress, opened)
    if history is None:  # only the first of several processes reports
        return
    if history["grpo"] and not any(history["grpo"]):
        output.note("No reply in GRPO was right. Train on more examples, or for longer.", "yellow")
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
    replies: Annotated[
        Path | None, typer.Option(help="Write each example with its reply to this JSON Lines file.")
    ] = None,
    device: options.Device = None,
    memory: SupplyingMemory = None,
    namespace: options.Namespace = "default",
    as_json: options.Json = False,
) -> None:
    """Score a trained model's answers, grounding, consistency and tokens."""
    from rover_agent.perception.runtime import pick_device
    from rover_agent.routing.trained import load_trained
    from rover_agent.routing.training import evaluation
    from rover_agent.routing.training.examples import read_examples
    from rover_agent.routing.training.features import Transcriber
    from rover_agent.routing.training.supplying import Supplier

    if replies is not None and replies.resolve() == data.resolve():
        raise RoverError("--replies would overwrite the examples. Give another file.")
    test_set = read_examples(data)
    policy = load_trained(plugin, pick_device(device)).policy
    cache = plugin / "features" if plugin.is_dir() else None
    attempts = []
    with (
        _supplying(memory, namespace) as opened,
        Supplier(opened) as supplier,
        output.progress_bar("Answering", "Stopped.") as progress,
    ):
        transcriber = Transcriber(policy, cache, supplier)
        for attempt in evaluation.attempts_at(policy, transcriber, test_set, max_tokens):
            attempts.append(attempt)
            progress(len(attempts), len(test_set), "")
    if replies is not None:
        evaluation.write_replies(replies, attempts)
    results = evaluation.measures(attempts)
    by_kind = evaluation.measures_by_kind(attempts)
    if any(example.labelled_by == "model" for example in test_set):
        output.note("These examples are model-labelled, so this is agreement with the memory.")
    if as_json:
        output.print_json(results | ({"by_kind": by_kind} if by_kind else {}))
        return
    columns = [results, *by_kind.values()]
    rows = [
        [name.replace("_", " "), *(_rounded(column[name]) for column in columns)]
        for name in results
    ]
    output.print_table(("Measure", "Value", *by_kind), rows)


def _rounded(value: float | None) -> float | str:
    return "-" if value is None else round(value, 3)
