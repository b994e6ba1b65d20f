"""`rover-agent find`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from rover_agent.cli import options, output, startup

if TYPE_CHECKING:
    from rover_agent.memory import Findings


def find(
    words: Annotated[list[str] | None, typer.Argument(help="What to look for.")] = None,
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    k: Annotated[int, typer.Option("-k", help="The most results to print.")] = 5,
    text: Annotated[str | None, typer.Option(help="Printed words, or a barcode.")] = None,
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
    attribute: options.Attributes = None,
    relation: options.Relation = None,
    other: options.Other = None,
    pick: options.Pick = None,
    closely: options.Closely = False,
    show: options.Show = False,
    picture: options.Picture = None,
    segmenter: options.Segmenter = None,
    device: options.Device = None,
    as_json: options.Json = False,
) -> None:
    """Find objects by words, by example, or by what is printed on them."""
    startup.import_memory()
    from rover_agent.language.phrasing import unchecked_words
    from rover_agent.memory import UNREAD, Findings, SearchOptions, session_of
    from rover_agent.tools.shortfalls import shortfalls

    options.check_segmenter(segmenter, closely)
    corners = None if box is None else options.corners(box)
    query = " ".join(words) if words else None
    metadata = options.key_values(where, "--where")
    with options.open_existing(memory, namespace, device=device, segmenter=segmenter) as opened:
        hits = opened.find(
            query,
            k,
            min_score=min_score,
            near=near,
            example=example,
            box=corners,
            source=source or None,
            where=metadata,
            since=since,
            until=until,
            all_hits=all_hits,
            attributes=attribute,
            relation=relation,
            other=other,
            pick=pick,
            closely=closely,
            text=text,
        )
        session = session_of(opened)
        asked = session.description(
            query or "something", attribute, relation, other, pick, near, text
        )
        filters = replace(session.window(source or None, since, until), where=metadata or {})
        unexamined = session.unexamined(asked, filters)
        findings = Findings(hits, unchecked=unchecked_words(asked), unexamined=unexamined)
        if query and not hits:
            # `find` returns only hits. The session also says what was seen in their place.
            searched = replace(session, looks_at_glanced=False)
            misses = searched.search(asked, SearchOptions(k, min_score, filters)).misses
            findings = replace(findings, misses=misses)
        if as_json:
            evidence = [hit.model_dump(mode="json") for hit in hits]
            output.print_json({"evidence": evidence, **shortfalls(findings)})
        elif hits or opened.sources():
            _print(findings, is_text=asked.mentions_text)
            if UNREAD in unexamined:
                output.note(session.reader.remedy())
        else:
            output.say(f"Not seen: the namespace {namespace} holds no images.")
        if show or picture:
            output.save_judged(opened, hits, picture or options.SHEET)


def _print(findings: "Findings", *, is_text: bool) -> None:
    from rover_agent.memory import UNREAD

    if findings.hits:
        output.print_judged(findings.hits)
    elif UNREAD in findings.unexamined:
        output.say("Unsure: nothing that has been read matches.")
    elif is_text:
        output.say("Not seen. Small or slanted print may have been missed.")
    else:
        output.say("Not seen. To see the closest things anyway, add --min-score 0.")
    output.print_shortfalls(findings)
