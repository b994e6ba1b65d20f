"""`rover-agent sources`."""

import json
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from rover_agent.cli import options, output

if TYPE_CHECKING:
    from rover_agent.memory import ListedSource

_METADATA_CHARACTERS = 80


def sources(
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    k: Annotated[int, typer.Option("-k", help="The most sources to print.")] = 100,
    source: options.Sources = None,
    where: options.Where = None,
    since: options.Since = None,
    until: options.Until = None,
    as_json: options.Json = False,
) -> None:
    """List the remembered images and videos."""
    from rover_agent.memory import kinds_in_words, session_of

    options.check_limit(k)
    metadata = options.key_values(where, "--where") or {}
    with options.open_existing(memory, namespace) as opened:
        session = session_of(opened)
        window = session.window(source or None, since, until)
        found = session.listing(replace(window, where=metadata))
    shown = found[:k]
    left_out = len(found) - len(shown)
    if as_json:
        listed = [one.model_dump(mode="json") for one in shown]
        output.print_json({"sources": listed, "left_out": left_out})
        return
    if shown:
        output.print_table(("Source", "What", "Taken", "Metadata"), map(_row, shown))
    output.say(f"{kinds_in_words(found)}.")
    if left_out:
        output.say(f"Not shown: {left_out:,}. Raise -k, or add a filter.")


def _row(one: "ListedSource") -> list[str]:
    metadata = json.dumps(one.metadata, ensure_ascii=False) if one.metadata else ""
    if len(metadata) > _METADATA_CHARACTERS:
        metadata = f"{metadata[:_METADATA_CHARACTERS]}..."
    taken = f"{one.seen_at.astimezone():%Y-%m-%d %H:%M:%S}"
    return [output.short_path(one.source), one.in_words(), taken, metadata]
