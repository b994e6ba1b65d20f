"""`rover-agent score`."""

import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rover_agent.cli import options, output

if TYPE_CHECKING:
    from rover_agent.scoring.results import ClassScore, LabelScores

_LISTED_FAILURES = 10


def score(
    labels: Annotated[str, typer.Argument(help="A folder or file of COCO, YOLO or VOC labels.")],
    classes: Annotated[
        list[str] | None, typer.Option("--class", help="Score only this class.")
    ] = None,
    memory: Annotated[
        str | None,
        typer.Option(
            "--memory",
            "-m",
            help="Score this memory, with what it was taught. It then remembers the images. "
            "A temporary one if left out.",
        ),
    ] = None,
    namespace: options.Namespace = "default",
    report: options.Report = Path("rover-score.html"),
    encoder: options.Encoder = None,
    detector: options.Detector = None,
    device: options.Device = None,
    as_json: options.Json = False,
) -> None:
    """Measure box AP and sure precision on your own labels, and report the worst misses."""
    from rover_agent.memory import VisualMemory
    from rover_agent.scoring.scorer import score_labels

    options.check_report(report)
    models: dict[str, Any] = {"encoder": encoder, "detector": detector, "device": device}
    with ExitStack() as stack:
        if memory is None:
            folder = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
            opened = VisualMemory(folder, namespace, **models)
        else:
            opened = options.open_existing(memory, namespace, **models)
        with opened, output.progress_bar("Remembering", "Stopped.") as progress:
            scores = score_labels(opened, labels, classes=classes, progress=progress)
    if as_json:
        output.print_json(scores.model_dump(mode="json"))
    else:
        _print(scores)
    if memory is None:
        output.note("This is by name alone. To score what you have taught, give --memory.")
    else:
        output.note("The labelled images are now in that memory.")
    if report is not None:
        output.note(f"The report is in {scores.save(report)}")


def _print(scores: "LabelScores") -> None:
    for failure in scores.failed[:_LISTED_FAILURES]:
        output.note(failure.reason, "yellow")
    if (more := len(scores.failed) - _LISTED_FAILURES) > 0:
        output.note(f"And {more:,} more, which an .html report lists.", "yellow")
    headings = ("Class", "Boxes", "Box AP50", "Sure hits", "Sure precision", "Sure recall")
    output.print_table(headings, map(_row, scores.classes))
    for one in scores.classes:
        if notes := one.notes():
            output.say(f"{one.name}: {' '.join(notes)}")
    output.say(scores.in_words())


def _row(one: "ClassScore") -> list[object]:
    from rover_agent.scoring.results import two_places

    shares = map(two_places, (one.sure_precision, one.sure_recall))
    return [one.name, one.boxes, two_places(one.box_ap), one.sure_hits, *shares]
