"""`rover-agent inspect`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from rover_agent.cli import options, output

if TYPE_CHECKING:
    from rover_agent.inspection.results import Defect

app = typer.Typer(help="Find defects, from good images or a template.", no_args_is_help=True)
Part = Annotated[str, typer.Option("--part", "-p", help="The part's name.")]
Images = Annotated[list[str], typer.Argument(help="Images, folders, patterns or videos.")]
DefectId = Annotated[int, typer.Argument(help="The id that `run` or `marks` printed.")]


@app.command()
def enroll(
    sources: Images,
    part: Part = "part",
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    as_json: options.Json = False,
) -> None:
    """Add good images to a part."""
    from rover_agent import Inspector, VisualMemory

    with output.progress_bar("Enrolling") as progress, VisualMemory(memory, namespace) as opened:
        done = Inspector(opened, part).enroll(sources, progress=progress)
    for failure in done.failed:
        output.note(f"Failed: {failure.reason}", "yellow")
    for name in done.unusual:
        output.note(f"{name} is unlike the other good images. Check it.", "yellow")
    text = f"Good images: {done.images}. They vouch for false alarms down to {done.vouched:.0%}."
    output.result(done.model_dump(mode="json"), text, as_json)


@app.command()
def unenroll(
    sources: Images,
    part: Part = "part",
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    as_json: options.Json = False,
) -> None:
    """Remove good images from a part."""
    from rover_agent import Inspector

    with options.open_existing(memory, namespace) as opened:
        removed = Inspector(opened, part).unenroll(sources)
    lines = [f"Good images removed: {len(removed)}.", *map(output.short_path, removed)]
    output.result({"removed": removed}, "\n".join(lines), as_json)


@app.command()
def mask(
    image: Annotated[str | None, typer.Argument(help="White where the part is ignored.")] = None,
    box: Annotated[list[str] | None, typer.Option(help="x0,y0,x1,y1 to ignore.")] = None,
    part: Part = "part",
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    as_json: options.Json = False,
) -> None:
    """Set the areas that are not inspected. With none given, everything is."""
    from rover_agent import Inspector, RoverError, VisualMemory

    if image and box:
        raise RoverError("Give a mask image or boxes, not both.")
    areas: Any = image or [corners.split(",") for corners in box or ()] or None
    with VisualMemory(memory, namespace) as opened:
        Inspector(opened, part).mask(areas)
    output.result({"masked": areas}, "The mask is set." if areas else "Nothing is masked.", as_json)


@app.command()
def run(
    sources: Images,
    part: Part = "part",
    template: Annotated[
        str | None, typer.Option(help="A flawless image, or a folder of them under the same names.")
    ] = None,
    false_alarm_rate: Annotated[float, typer.Option(help="Good parts that may be flagged.")] = 0.05,
    unit: Annotated[str | None, typer.Option(help="The piece's serial number.")] = None,
    fps: Annotated[float, typer.Option(help="Frames of video to inspect a second.")] = 1.0,
    remember: Annotated[bool, typer.Option(help="Keep the defects in the memory.")] = True,
    report: options.Report = None,
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    as_json: options.Json = False,
) -> None:
    """Inspect parts."""
    from rover_agent import Inspector, VisualMemory
    from rover_agent.inspection.reporting import MARKS_AND_TEMPLATES, tally, verdict_in_words

    options.check_report(report)
    with (VisualMemory if template else options.open_existing)(memory, namespace) as opened:
        inspector = Inspector(opened, part, false_alarm_rate=false_alarm_rate)
        with output.progress_bar("Inspecting", "Stopped.") as progress:
            results = inspector.inspect_all(
                sources, template, unit=unit, remember=remember, fps=fps, progress=progress
            )
        if template and inspector.marks():
            output.note(MARKS_AND_TEMPLATES)
        if report is not None:
            output.note(f"The report is in {inspector.report(results, report)}")
    if as_json:
        output.print_json({"inspections": [result.model_dump(mode="json") for result in results]})
    else:
        rows = (
            (
                output.short_path(r.source) + ("" if r.time is None else f" at {r.time:.1f} s"),
                verdict_in_words(r),
                f"{r.score:.2f}",
                r.reason
                or "\n".join(f"{d.id or '-'} {d.label} {output.corners(d.box)}" for d in r.defects),
            )
            for r in results
        )
        output.print_table(("Image", "Verdict", "Score", "Defects"), rows)
        output.say(f"{tally(results)}.")
    if all(result.verdict == "unreadable" for result in results):
        raise typer.Exit(1)


@app.command()
def history(
    defect: DefectId,
    part: Part = "part",
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    as_json: options.Json = False,
) -> None:
    """Say whether a defect was seen before, where, and whether it is growing."""
    from rover_agent import Inspector
    from rover_agent.inspection.reporting import recurrence_in_words

    with options.open_existing(memory, namespace) as opened:
        past = Inspector(opened, part).history(defect)
    lines = [_defect_line(earlier) for earlier in past.earlier]
    text = "\n".join([f"Defect {defect}: {recurrence_in_words(past)}.", *lines])
    output.result(past.model_dump(mode="json"), text, as_json)


@app.command()
def label(
    defect: DefectId,
    name: Annotated[str, typer.Argument(help='Such as scratch, or "false alarm".')],
    part: Part = "part",
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    as_json: options.Json = False,
) -> None:
    """Name a defect, or dismiss it. Later inspections learn from it."""
    from rover_agent import Inspector

    with options.open_existing(memory, namespace) as opened:
        named = Inspector(opened, part).label(defect, name)
    output.result(named.model_dump(mode="json"), f"Learned: {defect} is {named.label}.", as_json)


@app.command()
def mark(
    image: Annotated[str, typer.Argument(help="The image that has the defect.")],
    box: Annotated[list[str], typer.Option(help="x0,y0,x1,y1 of a defect. May be repeated.")],
    name: Annotated[str | None, typer.Option("--label", help="Such as scratch.")] = None,
    part: Part = "part",
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    as_json: options.Json = False,
) -> None:
    """Point out a defect that was missed. Inspections against good images learn from it."""
    from rover_agent import Inspector

    boxes: Any = [corners.split(",") for corners in box]
    with options.open_existing(memory, namespace) as opened:
        marked = Inspector(opened, part).mark(image, boxes, name)
    _print_defects(f"Marked: {len(marked)}.", marked, as_json)


@app.command()
def marks(
    part: Part = "part",
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    as_json: options.Json = False,
) -> None:
    """List the defects that were marked or named."""
    from rover_agent import Inspector

    with options.open_existing(memory, namespace) as opened:
        confirmed = Inspector(opened, part).marks()
    _print_defects(f"Confirmed defects: {len(confirmed)}.", confirmed, as_json)


@app.command()
def unmark(
    defect: DefectId,
    part: Part = "part",
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    as_json: options.Json = False,
) -> None:
    """Take back a mark or a label, with what it taught."""
    from rover_agent import Inspector

    with options.open_existing(memory, namespace) as opened:
        taken = Inspector(opened, part).unmark(defect)
    output.result(taken.model_dump(mode="json"), f"Taken back: {_defect_line(taken)}", as_json)


def _defect_line(defect: "Defect") -> str:
    place = f"{output.corners(defect.box)} {output.short_path(defect.source)}"
    return f"{defect.id} {defect.label} {place}"


def _print_defects(heading: str, defects: list["Defect"], as_json: bool) -> None:
    dumped = [defect.model_dump(mode="json") for defect in defects]
    output.result({"marks": dumped}, "\n".join([heading, *map(_defect_line, defects)]), as_json)
