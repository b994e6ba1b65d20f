"""Options that several commands share, and the memory that they name."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rover_agent.errors import RoverError

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

    from rover_agent.memory import VisualMemory

DEFAULT_MEMORY = "rover-memory"
SHEET = Path("rover-found.png")

Memory = Annotated[
    str,
    typer.Option("--memory", "-m", envvar="ROVER_MEMORY", help="A folder or postgresql:// URL."),
]
Namespace = Annotated[str, typer.Option(help="Whose images to work with.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Sources = Annotated[list[str] | None, typer.Option(help="Only this image, video or folder.")]
Where = Annotated[
    list[str] | None, typer.Option(metavar="KEY=VALUE", help="Only with this metadata.")
]
Since = Annotated[str | None, typer.Option(help="From this date, time, or second of a video.")]
Until = Annotated[str | None, typer.Option(help="Up to this date, time, or second of a video.")]
Device = Annotated[str | None, typer.Option(help="cpu, cuda or mps. Picked if left out.")]
Report = Annotated[
    Path | None, typer.Option("--output", "-o", help="Write a report to this .html or .csv file.")
]
JudgeName = Annotated[
    str | None, typer.Option("--judge", help='PROVIDER:MODEL, "local", or a local model.')
]
Encoder = Annotated[str | None, typer.Option(help="A SigLIP model's hub name or folder.")]
Detector = Annotated[str | None, typer.Option(help="A detector's hub name or folder.")]
Segmenter = Annotated[str | None, typer.Option(help="A SAM 2 model's hub name or folder.")]
Reader = Annotated[
    str | None, typer.Option(help="The hub name or folder of the models that read text.")
]
Attributes = Annotated[
    list[str] | None, typer.Option(help='What must hold of it: red, wooden, "not open".')
]
Relation = Annotated[
    str | None, typer.Option(help='How it lies to --other: "left of", on, without.')
]
Other = Annotated[str | None, typer.Option(help="The thing that --relation or --pick refers to.")]
Pick = Annotated[
    str | None, typer.Option(help="Which one in each photo: leftmost, largest, nearest.")
]
Closely = Annotated[
    bool, typer.Option("--closely", help="Examine the likeliest photos again: seconds for each.")
]
Show = Annotated[bool, typer.Option("--show", help=f"Draw the result in {SHEET}.")]
Picture = Annotated[
    Path | None, typer.Option("--output", "-o", help="Draw the result in this file.")
]


def open_existing(location: str, namespace: str = "default", **models: Any) -> "VisualMemory":
    """A mistyped folder must not become an empty memory that has seen nothing."""
    from rover_agent.memory import VisualMemory, require_memory

    require_memory(location)
    return VisualMemory(location, namespace, **models)


def check_report(path: Path | None) -> None:
    """Before the work, so that a wrong name does not waste it."""
    from rover_agent.media.reports import checked_report_path

    if path is not None:
        checked_report_path(path)


def check_limit(k: int) -> None:
    if k < 1:
        raise RoverError(f"-k must be 1 or more; got {k}.")


def check_segmenter(segmenter: str | None, closely: bool) -> None:
    if segmenter is not None and not closely:
        raise RoverError("--segmenter is for a close look. Give --closely too.")


def corners(box: str) -> list[float]:
    """The numbers of a --box."""
    try:
        return [float(value) for value in box.split(",")]
    except ValueError:
        raise RoverError(f"--box takes four numbers, as in 40,60,200,310; got {box!r}.") from None


def key_values(pairs: list[str] | None, option: str) -> dict[str, str] | None:
    if not pairs:
        return None
    if bad := [pair for pair in pairs if not pair.partition("=")[1] or pair.startswith("=")]:
        raise RoverError(f"{option} takes KEY=VALUE; got {bad[0]!r}.")
    return {key: value for key, _, value in (pair.partition("=") for pair in pairs)}


def chat_or_local_model(name: str | None) -> "BaseChatModel | str | None":
    if name is None or ":" not in name or Path(name).is_dir():
        return name
    from langchain.chat_models import init_chat_model

    try:
        return init_chat_model(name)
    except Exception as fault:  # each provider raises its own types
        raise RoverError(f"The chat model {name} cannot be used. {fault}") from fault
