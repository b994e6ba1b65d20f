"""`rover-agent geo`."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rover_agent.cli import options, output

if TYPE_CHECKING:
    from rover_agent import Judge

app = typer.Typer(help="Verify edits of earth-science pictures.", no_args_is_help=True)


def _judge(name: str | None, **settings: Any) -> "Judge | None":
    from rover_agent import Judge

    model = options.chat_or_local_model(name)
    return None if model is None else Judge(model, **settings)


@app.command()
def verify(
    task: Annotated[str, typer.Argument(help="A .yaml, .json or .jsonl file.")],
    edit: Annotated[str, typer.Argument(help="The edited picture.")],
    judge: options.JudgeName = None,
    picture: Annotated[
        Path | None, typer.Option("--output", "-o", help="Draw the evidence in this file.")
    ] = None,
    memory: Annotated[
        str | None, typer.Option("--memory", "-m", help="Remember the verdict in this memory.")
    ] = None,
    namespace: options.Namespace = "default",
    as_json: options.Json = False,
) -> None:
    """Say whether one edit is right, what failed, and where."""
    from rover_agent import VisualMemory, verify_edit
    from rover_agent.geo.results import in_words

    with VisualMemory(memory, namespace) if memory else nullcontext() as opened:
        verdict = verify_edit(task, edit, _judge(judge), opened)
    if as_json:
        output.print_json(verdict.as_json())
    else:
        rows = ((o.answer, o.question, o.reason) for o in verdict.items + verdict.measures)
        output.print_table(("Answer", "Question", "Why"), rows)
        output.say(f"{in_words(verdict).capitalize()}. {verdict.scores_in_words()}.")
    if picture:
        located = (outcome for outcome in verdict.failures if outcome.evidence.boxes)
        output.save_picture(verdict.show(next(located, None)), picture)


@app.command()
def evaluate(
    tasks: Annotated[Path, typer.Argument(help="A folder of tasks, or one file of them.")],
    editors: Annotated[list[Path], typer.Argument(help="A folder of ID.png for each editor.")],
    folder: Annotated[
        Path, typer.Option("--output", "-o", help="Where the verdicts and reports go.")
    ] = Path("rover-evaluation"),
    judge: options.JudgeName = None,
    concurrency: Annotated[int, typer.Option(help="Calls to the judge at one time.")] = 4,
    ratings: Annotated[Path | None, typer.Option(help="A table of people's ratings.")] = None,
    encoding: Annotated[str | None, typer.Option(help="That table's, such as cp1254.")] = None,
    as_json: options.Json = False,
) -> None:
    """Score and compare editors. After Ctrl-C, the same command goes on."""
    from rover_agent import evaluate_edits
    from rover_agent.geo.evaluation.reporting import summary_row

    asked = _judge(judge, concurrency=concurrency, cache=folder / "judge")
    with output.progress_bar("Verifying") as progress:
        results = evaluate_edits(
            tasks,
            editors,
            folder,
            judge=asked,
            ratings=ratings,
            progress=progress,
            encoding=encoding,
        )
    if as_json:
        output.print_json(results)
        return
    rows = [{"editor": name, **summary_row(own)} for name, own in results["editors"].items()]
    output.print_table([name.capitalize() for name in rows[0]], ([*row.values()] for row in rows))
    for name, own in results.get("against_ratings", {}).items():
        if own["rated"]:
            output.say(f"Mean absolute error of {name}: {100 * own['mae']:.1f}")
    output.note(f"The report is in {results['report']}")


@app.command()
def audit(
    tasks: Annotated[Path, typer.Argument(help="A folder of tasks, or one file of them.")],
    judge: options.JudgeName = None,
    as_json: options.Json = False,
) -> None:
    """Say whether tasks are sound: the reference passes, and the input and standard fakes fail."""
    from rover_agent import audit_tasks

    with output.progress_bar("Auditing") as progress:
        audits = audit_tasks(tasks, _judge(judge), progress=progress)
    if as_json:
        output.print_json(audits)
        return
    words = {True: "yes", False: "no", None: "unsure"}
    rows = (
        (row["task"], words[row["sound"]], ", ".join(row["not_tried"]), "\n".join(row["problems"]))
        for row in audits
    )
    output.print_table(("Task", "Sound", "Not tried", "Why not"), rows)
    output.say(f"Sound: {sum(row['sound'] is True for row in audits)} of {len(audits)}.")


@app.command()
def pack(
    folder: Path,
    seed: Annotated[int, typer.Option(help="Each seed gives other pictures.")] = 0,
    as_json: options.Json = False,
) -> None:
    """Generate 25 tasks with right and wrong edits. They are not GeoR-Bench's data."""
    from rover_agent import write_task_pack

    root = write_task_pack(folder, seed)
    text = f"Written. Try: rover-agent geo evaluate {root / 'tasks'} {root / 'edits' / '*'}"
    output.result({"tasks": str(root / "tasks"), "edits": str(root / "edits")}, text, as_json)
