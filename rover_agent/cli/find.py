"""`rover-agent find`."""

from pathlib import Path
from typing import Annotated

import typer

from rover_agent.cli import options, output
from rover_agent.errors import RoverError

_SHEET = Path("rover-found.png")


def find(
    words: Annotated[list[str] | None, typer.Argument(help="What to look for.")] = None,
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    k: Annotated[int, typer.Option("-k", help="The most results to print.")] = 5,
    near: Annotated[str | None, typer.Option(help="Another object, close by.")] = None,
    example: Annotated[str | None, typer.Option(help="A picture, instead of words.")] = None,
    box: Annotated[
        str | None, typer.Option(metavar="X0,Y0,X1,Y1", help="The object in the example.")
    ] = None,
    min_score: Annotated[
        float | None, typer.Option(help='Replaces the "not seen" cut-off; 0 shows weak hits.')
    ] = None,
    source: options.Sources = None,
    where: options.Where = None,
    since: options.Since = None,
    until: options.Until = None,
    all_hits: Annotated[bool, typer.Option("--all", help="Every view of an entity.")] = False,
    show: Annotated[bool, typer.Option("--show", help=f"Draw the boxes in {_SHEET}.")] = False,
    picture: Annotated[
        Path | None, typer.Option("--output", "-o", help="Draw the boxes in this file.")
    ] = None,
    device: options.Device = None,
    as_json: options.Json = False,
) -> None:
    """Find objects by words or by example."""
    try:
        corners = None if box is None else [float(value) for value in box.split(",")]
    except ValueError:
        raise RoverError(f"--box takes four numbers, as in 40,60,200,310; got {box!r}.") from None
    with options.open_existing(memory, namespace, device=device) as opened:
        hits = opened.find(
            " ".join(words) if words else None,
            k,
            min_score=min_score,
            near=near,
            example=example,
            box=corners,
            source=source or None,
            where=options.key_values(where, "--where"),
            since=since,
            until=until,
            all_hits=all_hits,
        )
        if as_json:
            output.print_json({"evidence": [hit.model_dump(mode="json") for hit in hits]})
        elif hits:
            output.print_table(output.EVIDENCE_COLUMNS, map(output.evidence_row, hits))
        elif opened.sources():
            output.say("Not seen. To see the closest things anyway, add --min-score 0.")
        else:
            output.say(f"Not seen: the namespace {namespace} holds no images.")
        if show or picture:
            output.save_picture(opened.show(hits), picture or _SHEET)
