"""`rover-agent demo`."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from rover_agent.cli import options, output


def demo(
    folder: Annotated[str | None, typer.Argument(help="Your photos. Samples if left out.")] = None,
    picture: Annotated[Path, typer.Option("--output", "-o", help="Where to draw.")] = Path(
        "rover-demo.png"
    ),
    as_json: options.Json = False,
) -> None:
    """Remember a few photos in a temporary memory, reopen it, and find things in them."""
    output.note("Loading the models. The first run downloads about 1.7 GB.")
    from rover_agent.graphs.demo import MAX_PHOTOS, run_demo

    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as location,
        output.progress_bar("Remembering", "Stopped.") as progress,
    ):
        result = run_demo(folder, Path(location), progress)
    for failure in result.failed:
        output.note(failure.reason, "yellow")
    if result.left_out:
        output.note(f"The demo takes {MAX_PHOTOS} photos. `rover-agent remember` takes them all.")
    if as_json:
        answers = [
            {"query": question, "evidence": [hit.model_dump(mode="json") for hit in hits]}
            for question, hits in result.answers.items()
        ]
        output.print_json(
            {"remembered": result.remembered, "answers": answers, "picture": str(picture)}
        )
    else:
        output.say(f"Photos remembered: {len(result.remembered)}. After reopening the memory:")
        rows = (
            [question, *output.evidence_row(hits[0])[1:4:2], Path(hits[0].source).name]
            if hits
            else [question, "", "", "not seen"]
            for question, hits in result.answers.items()
        )
        output.print_table(("Where did you see...", "Score", "Box", "Image"), rows)
    output.save_picture(result.picture, picture)
