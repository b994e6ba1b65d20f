"""The commands on time, tracks and entities."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rover_agent.cli import options, output
from rover_agent.errors import RoverError
from rover_agent.evidence import count_distinct

if TYPE_CHECKING:
    from rover_agent.evidence import Appearance

Thing = Annotated[str, typer.Argument(help="An evidence id, an entity's id, or its name.")]
Moment = Annotated[str, typer.Argument(help="A date and time, or seconds into the video.")]


def _thing(text: str) -> int | str:
    number = text.removeprefix("#")
    return int(number) if number.isdecimal() else text


def _appearance_row(seen: "Appearance") -> list[object]:
    return [
        seen.evidence.id,
        seen.entity or "",
        seen.name or seen.label,
        f"{seen.first_seen.astimezone():%Y-%m-%d %H:%M:%S}",
        "" if seen.start is None else f"{seen.start:.1f}-{seen.end:.1f}",
        output.short_path(seen.source),
    ]


def _print_appearances(found: Sequence["Appearance"], *, searched: bool = False) -> None:
    headings = ("Id", "Entity", "What", "First seen", "Seconds", "Source")
    if not searched or all(seen.evidence.sure for seen in found):
        output.print_table(headings, map(_appearance_row, found))
        return
    rows = ([*_appearance_row(seen), "" if seen.evidence.sure else "unsure"] for seen in found)
    output.print_table((*headings, "Note"), rows)


def _report(key: str, value: object, text: str, as_json: bool) -> None:
    if as_json:
        output.print_json({key: value})
    else:
        output.say(text)


def timeline(
    words: Annotated[list[str] | None, typer.Argument(help="Words, or an entity's name.")] = None,
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    source: options.Sources = None,
    since: options.Since = None,
    until: options.Until = None,
    attribute: options.Attributes = None,
    relation: options.Relation = None,
    other: options.Other = None,
    pick: options.Pick = None,
    closely: options.Closely = False,
    segmenter: options.Segmenter = None,
    as_json: options.Json = False,
) -> None:
    """List when things were in view, and count the distinct ones."""
    from rover_agent.answering.wording import absence
    from rover_agent.memory import Findings, Look, session_of
    from rover_agent.tools.shortfalls import shortfalls

    options.check_segmenter(segmenter, closely)
    if not words and any([attribute, relation, other, pick, closely]):
        raise RoverError(
            "--attribute, --relation, --other, --pick and --closely are about a thing. Name it."
        )
    with options.open_existing(memory, namespace, segmenter=segmenter) as opened:
        session = session_of(opened)
        filters = session.window(source or None, since, until)
        if words:
            query = " ".join(words)
            description = session.description(query, attribute, relation, other, pick)
            look: Look | None = "close" if closely else None
            found, findings = session.judged_timeline(description, filters, look)
        else:
            found = session.timeline(None, filters)
            findings = Findings([])
    count = count_distinct(found)
    if as_json:
        listed = [seen.model_dump(mode="json") for seen in found]
        output.print_json({"count": count, "appearances": listed, **shortfalls(findings)})
        return
    if found:
        _print_appearances(found, searched=bool(words))
        output.say(f"Distinct objects: {count}.")
    else:
        output.say(f"{absence(findings.unexamined)}.")
    output.print_shortfalls(findings)


def changes(
    before: Moment,
    after: Moment,
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    source: options.Sources = None,
    as_json: options.Json = False,
) -> None:
    """List what appeared, disappeared or passed between two moments."""
    with options.open_existing(memory, namespace) as opened:
        result = opened.changes(before, after, source=source or None)
    if as_json:
        output.print_json(result.model_dump(mode="json"))
        return
    for kind, found in result:
        output.say(f"{kind.capitalize()}: {len(found)}")
        if found:
            _print_appearances(found)


def export(
    source: Annotated[str, typer.Argument(help="A remembered video.")],
    target: Annotated[
        Path, typer.Argument(help=".mp4 annotated, .png timeline, .txt MOT, .json COCO.")
    ],
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    as_json: options.Json = False,
) -> None:
    """Write a video's tracks to a file."""
    with options.open_existing(memory, namespace) as opened:
        opened.export(source, target)
    _report("output", str(target), f"Written: {target}", as_json)


def name(
    thing: Thing,
    new_name: Annotated[str, typer.Argument(help='The name; "" takes it away.')],
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    as_json: options.Json = False,
) -> None:
    """Name an entity, so that it can be searched for and is never summarised."""
    with options.open_existing(memory, namespace) as opened:
        entity = opened.name(_thing(thing), new_name or None)
    _report("entity", entity, f"{entity} is now called {new_name or 'nothing'}.", as_json)


def same(
    first: Thing,
    second: Thing,
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    device: options.Device = None,
    as_json: options.Json = False,
) -> None:
    """Say whether two hits or entities are one object: yes, no or unsure."""
    with options.open_existing(memory, namespace, device=device) as opened:
        found = opened.same(_thing(first), _thing(second))
    text = f"{found.verdict.capitalize()} (score {found.score:.2f})."
    output.result(found.model_dump(mode="json"), text, as_json)


def merge(
    first: Thing,
    second: Thing,
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    as_json: options.Json = False,
) -> None:
    """Declare two entities one object."""
    with options.open_existing(memory, namespace) as opened:
        entity = opened.merge(_thing(first), _thing(second))
    _report("entity", entity, f"Both are now {entity}.", as_json)


def split(
    evidence: Annotated[int, typer.Argument(help="The id of the evidence that does not belong.")],
    at: Annotated[
        str | None, typer.Option(help="Cut its track in two at this second or time.")
    ] = None,
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    as_json: options.Json = False,
) -> None:
    """Make a wrongly linked track, or its part from a moment on, an entity of its own."""
    with options.open_existing(memory, namespace) as opened:
        entity = opened.split(evidence, at=at)
    part = "That track" if at is None else "From then on, that track"
    _report("entity", entity, f"{part} is now {entity}.", as_json)


def summarise(
    keep_days: Annotated[float, typer.Option(help="Keep all detail up to this age.")],
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    source: options.Sources = None,
    as_json: options.Json = False,
) -> None:
    """Drop the detail of old tracks, for good. Named entities and photos are kept whole."""
    with options.open_existing(memory, namespace) as opened:
        count = opened.summarise(keep_days, source=source or None)
    _report("summarised", count, f"Tracks summarised: {count}.", as_json)
