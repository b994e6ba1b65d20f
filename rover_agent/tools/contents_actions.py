"""RoverTool's actions that say what is there, without being told what to look for."""

from collections.abc import Sequence
from typing import Annotated, Any

from rover_agent.errors import RoverError
from rover_agent.evidence import Evidence
from rover_agent.tools import wording
from rover_agent.tools.actions import action
from rover_agent.tools.call import Result, ToolCall
from rover_agent.tools.memory_arguments import (
    DEFAULT_HITS,
    Closely,
    HitLimit,
    SinceText,
    SourceText,
    UntilText,
    WhereConditions,
)
from rover_agent.tools.outlines import outline_of
from rover_agent.tools.paths import cited_object, source_name
from rover_agent.tools.shortfalls import pictures_left, with_pictures_left
from rover_agent.tools.wording import counted, quoted

# A strict model sends some small `k`, so `k` lengthens these lists and never shortens them.
_LISTED_THINGS = 20
_LISTED_CHANGES = 10
_LONG_FIELDS: dict[str, Any] = {"evidence": True, "distinct": {"groups"}}
_OTHER_VIEW = (
    "The photos do not show the same view, so only the numbers of things are compared, and no "
    "change is sure."
)


@action(grounds=True)
def describe(
    call: ToolCall, source: SourceText, k: HitLimit = DEFAULT_HITS, closely: Closely = False
) -> Result:
    """List the things in the one image or video `source`."""
    name = source_name(call.session, source)
    things = call.session.describe(name, "close" if closely else None)
    shown = things[: max(k, _LISTED_THINGS)]
    path = call.path(name)
    _, artifact = call.record(f"things in {path}", shown, searched=True)
    artifact["left_out"] = len(things) - len(shown)
    if not things:
        return f"Nothing was recognised in {quoted(path)}.", artifact
    words = call.wording(shown, with_colours=True)
    lines = [f"{counted(len(things), 'thing')} in {quoted(path)}, the clearest first."]
    lines += [words.thing(hit) for hit in shown]
    return "\n".join(lines + _left_out(things, shown)), artifact


@action(grounds=True)
def read(call: ToolCall, source: SourceText, k: HitLimit = DEFAULT_HITS) -> Result:
    """List the printed text and the barcodes in the one image or video `source`."""
    name = source_name(call.session, source)
    findings = call.session.read(name)
    shown = findings.hits[: max(k, wording.MOST_LINES)]
    path = call.path(name)
    _, artifact = call.record(f"text in {path}", shown, searched=True)
    artifact["left_out"] = len(findings.hits) - len(shown)
    lines = []
    if shown:
        lines.append(f"{counted(len(findings.hits), 'line')} in {quoted(path)}, in reading order.")
        lines += [*map(call.wording(shown).line, shown), *_left_out(findings.hits, shown)]
    elif findings.unexamined:
        lines.append(f"Unsure: what {quoted(path)} says is unknown.")
    else:
        lines.append(f"No text was made out in {quoted(path)}.")
    reply = with_pictures_left("\n".join(lines), findings.unexamined)
    return reply, artifact | pictures_left(findings.unexamined)


@action(read_only=True, grounds=True)
def inventory(
    call: ToolCall,
    source: SourceText = "",
    since: SinceText = "",
    until: UntilText = "",
    k: HitLimit = DEFAULT_HITS,
    where: WhereConditions | None = None,
    closely: Closely = False,
) -> Result:
    """Count the kinds of things in everything remembered, or only in `source`. With `closely`,
    also how many different ones the photos of one place show.
    """
    filters = call.window(source, since, until, where)
    kinds = call.session.inventory(filters, distinct=closely)
    unexamined = call.session.unexamined(None, filters)
    shown = kinds[: max(k, _LISTED_THINGS)]
    _, artifact = call.record("inventory", [kind.evidence[0] for kind in shown], searched=True)
    artifact["inventory"] = [
        kind.model_dump(mode="json", exclude=_LONG_FIELDS, exclude_none=True) for kind in shown
    ]
    artifact["left_out"] = len(kinds) - len(shown)
    artifact |= pictures_left(unexamined)
    if not call.session.sources():
        return "The memory is empty. Images must be remembered first.", artifact
    if not kinds:
        text = f"Nothing was recognised.{wording.only_where(where)}"
        return with_pictures_left(text, unexamined), artifact
    heading = (
        f"{counted(len(kinds), 'kind')} of thing, the commonest first. An object in several "
        f"photos counts in each.{wording.only_where(where)}"
    )
    lines = [heading, *map(call.wording([]).kind, shown)]
    return with_pictures_left("\n".join(lines + _left_out(kinds, shown)), unexamined), artifact


@action(grounds=True)
def compare(
    call: ToolCall,
    source: SourceText,
    other: Annotated[str, "The later image."],
    k: HitLimit = DEFAULT_HITS,
) -> Result:
    """What appeared, disappeared or moved from the image `source` to the image `other`."""
    before = source_name(call.session, source)
    after = source_name(call.session, other)
    found = call.session.compare(before, after)
    most = max(k, _LISTED_CHANGES)
    appeared = found.appeared[:most]
    disappeared = found.disappeared[:most]
    moved = found.moved[:most]
    hits = [*appeared, *disappeared, *(hit for move in moved for hit in (move.before, move.after))]
    words = call.wording(hits, with_colours=True)

    lines = [f"From {quoted(call.path(before))} to {quoted(call.path(after))}."]
    if not found.same_view:
        lines.append(_OTHER_VIEW)
    lines += _section("Appeared", found.appeared, [words.thing(hit) for hit in appeared])
    lines += _section("Disappeared", found.disappeared, [words.thing(hit) for hit in disappeared])
    if found.same_view:
        lines += _section("Moved", found.moved, [words.move(move) for move in moved])

    question = f"changes from {call.path(before)} to {call.path(after)}"
    _, artifact = call.record(question, hits, searched=True)
    listed = len(appeared) + len(disappeared) + len(moved)
    artifact |= {
        "appeared": [hit.id for hit in appeared],
        "disappeared": [hit.id for hit in disappeared],
        "moved": [{"before": move.before.id, "after": move.after.id} for move in moved],
        "same_view": found.same_view,
        "left_out": len(found.appeared) + len(found.disappeared) + len(found.moved) - listed,
    }
    return "\n".join(lines), artifact


@action(read_only=True, grounds=True)
def outline(call: ToolCall, source: SourceText) -> Result:
    """Trace the evidence whose id is `source`, for its exact area and extent."""
    hit, searched = _as_last_found(call, source)
    traced = outline_of(call.session.outline(hit))
    _, artifact = call.record(f"outline of #{hit.id}", [hit], searched=searched)
    subject = call.wording([]).subject(hit, searched=searched)
    return f"{subject}: {traced.in_words()}.", artifact | traced.model_dump(mode="json")


def _as_last_found(call: ToolCall, source: str) -> tuple[Evidence, bool]:
    """The cited object with the score and doubts that it last had, and whether it was judged."""
    found = cited_object(call.session, source)
    if found is None:
        raise RoverError(
            f"The action outline takes an evidence id, such as #12, as `source`; got "
            f"{quoted(source)}. Find the thing first."
        )
    for grounding in reversed(call.conversation.groundings()):
        if grounding.object_id == found.id:
            return grounding.evidence(found), grounding.sure is not None
    return found.evidence(1.0), False


def _section(title: str, found: Sequence[object], lines: list[str]) -> list[str]:
    return [f"{title}: {len(found)}.", *lines, *_left_out(found, lines)]


def _left_out(found: Sequence[object], shown: Sequence[object]) -> list[str]:
    count = len(found) - len(shown)
    return [f"({count:,} more are left out: raise k.)"] if count else []
