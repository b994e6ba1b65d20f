"""Results go to standard output, and everything else to standard error."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import typer
from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn
from rich.table import Column, Table
from rich.text import Text

from rover_agent.errors import RoverError
from rover_agent.quoting import quoted

if TYPE_CHECKING:
    from PIL import Image

    from rover_agent.evidence import Evidence
    from rover_agent.memory import Findings, VisualMemory

_INTERRUPTED = 130
SHORTFALL_LOGGERS = ("rover_agent.glanced", "rover_agent.unread")
EVIDENCE_COLUMNS = ("Id", "Score", "Looks like", "Box", "Image")


def _plain(text: object, style: str = "") -> Text:
    """A file's name can hold Rich markup or terminal escapes, and must stay text."""
    return Text("".join(c if c.isprintable() or c == "\n" else "?" for c in str(text)), style)


def say(text: str) -> None:
    Console(soft_wrap=True).print(_plain(text))


def note(text: str, style: str = "") -> None:
    Console(stderr=True, soft_wrap=True).print(_plain(text, style))


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def result(value: object, text: str, as_json: bool) -> None:
    if as_json:
        print_json(value)
    else:
        say(text)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    columns = [Column(_plain(heading), overflow="fold") for heading in headings]
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        table.add_row(*map(_plain, row))
    Console().print(table)


def short_path(source: str) -> str:
    return source.removeprefix(os.getcwd() + os.sep)


def corners(box: Iterable[float]) -> str:
    return ",".join(str(round(value)) for value in box)


def picture_of(hit: "Evidence") -> str:
    return short_path(hit.source) + ("" if hit.time is None else f" at {hit.time:.1f} s")


def evidence_row(hit: "Evidence") -> list[str]:
    name = hit.name or hit.label
    if hit.text is not None:
        name += f" {quoted(hit.text)}"
    if hit.on is not None:
        name += f" on {hit.on.name or hit.on.label}"
    return [str(hit.id), f"{hit.score:.2f}", name, corners(hit.box), picture_of(hit)]


def print_judged(hits: Sequence["Evidence"]) -> None:
    """A table of a search's hits. If any is unsure, a further column says which."""
    if all(hit.sure for hit in hits):
        print_table(EVIDENCE_COLUMNS, map(evidence_row, hits))
        return
    rows = ([*evidence_row(hit), "" if hit.sure else "unsure"] for hit in hits)
    print_table((*EVIDENCE_COLUMNS, "Note"), rows)


def print_unchecked(words: Sequence[str]) -> None:
    if words:
        say(f"Not checked: {', '.join(words)}.")


def print_unexamined(unexamined: Mapping[str, int]) -> None:
    from rover_agent.memory import not_examined

    for sentence in not_examined(unexamined):
        say(sentence)


def print_shortfalls(findings: "Findings") -> None:
    """What was seen in place of a hit, and the words and pictures that were not checked."""
    for hit, seen in findings.misses:
        say(f"There is {seen}, in {picture_of(hit)} (#{hit.id}).")
    print_unchecked(findings.unchecked)
    print_unexamined(findings.unexamined)


def save_judged(memory: "VisualMemory", hits: Sequence["Evidence"], path: Path) -> None:
    """Draw a search's hits, with the unsure ones marked."""
    from rover_agent.media.drawing import with_doubt

    save_picture(memory.show([with_doubt(hit) for hit in hits]), path)


def save_picture(picture: "Image.Image", path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        picture.save(path)
    except (OSError, ValueError, KeyError) as fault:
        raise RoverError(
            f"{path} cannot be written ({fault}). Give a writable .png or .jpg file."
        ) from fault
    note(f"The picture is in {path}")


@contextmanager
def progress_bar(
    title: str,
    on_interrupt: str = "Stopped. What is done is kept: run the same command to go on.",
    *,
    with_status: bool = False,
) -> Iterator[Callable[[float, int | None, str], None]]:
    """`with_status` shows each update's text in place of the title, and logs it to a file."""
    console = Console(stderr=True)
    columns = "{task.description}", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    bar = Progress(*columns, console=console, disable=not console.is_terminal)
    task = bar.add_task(title, total=None)

    def update(done: float, total: int | None, status: str) -> None:
        bar.update(task, completed=done, total=total, description=status if with_status else title)
        if with_status and not console.is_terminal and done % max(1, (total or 0) // 50) == 0:
            note(f"{done}/{total} {status}")

    try:
        with bar:
            yield update
    except KeyboardInterrupt:
        note(on_interrupt)
        raise typer.Exit(_INTERRUPTED) from None
