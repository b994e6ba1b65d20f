"""RoverTool's actions on time and entities."""

from typing import Annotated, TypeVar

from rover_agent.errors import RoverError
from rover_agent.evidence import Appearance, count_distinct
from rover_agent.memory import Findings, Look, Session, checked_text
from rover_agent.tools import wording
from rover_agent.tools.actions import action
from rover_agent.tools.call import Result, ToolCall
from rover_agent.tools.evidence_wording import place
from rover_agent.tools.memory_arguments import (
    DEFAULT_HITS,
    AttributeList,
    Closely,
    HitLimit,
    OtherText,
    PickText,
    QueryText,
    RelationText,
    SinceText,
    SourceText,
    UntilText,
    WhereConditions,
)
from rover_agent.tools.parts import Parts
from rover_agent.tools.paths import evidence_id
from rover_agent.tools.shortfalls import shortfalls, with_pictures_left

Listed = TypeVar("Listed")

_VERDICTS = {
    "yes": "Yes: they are one object, or look exactly alike",
    "no": "No: they are two different objects",
    "unsure": "Unsure: they may or may not be one object",
}


@action(read_only=True, grounds=True)
def timeline(
    call: ToolCall,
    query: QueryText = "",
    source: SourceText = "",
    since: SinceText = "",
    until: UntilText = "",
    k: HitLimit = DEFAULT_HITS,
    where: WhereConditions | None = None,
    attributes: AttributeList | None = None,
    relation: RelationText = "",
    other: OtherText = "",
    pick: PickText = "",
    closely: Closely = False,
) -> Result:
    """When `query` (or every tracked object) was in view, where it went, and how many distinct
    ones there were. One entity id means one object, across videos too.
    """
    session = call.session
    query = query.strip()
    parts = Parts(attributes, relation, other, pick)
    filters = call.window(source, since, until, where)
    if query:
        description = parts.added_to(query, session)
        question = parts.question(query, description)
        look: Look | None = "close" if closely else None
        found, findings = session.judged_timeline(description, filters, look)
    elif parts.are_given or closely:
        raise RoverError(
            "`attributes`, `relation`, `other`, `pick` and `closely` are about the thing in "
            "`query`. Give `query` too."
        )
    else:
        question = "everything tracked"
        found = session.timeline(None, filters)
        findings = Findings([])
    if found:
        text, artifact = _appearances(call, question, found, k, searched=bool(query))
    else:
        subject = question if query else "a tracked object"
        text = call.wording([]).not_seen(subject, "", findings) + wording.only_where(where)
        artifact = {"count": 0}
    return with_pictures_left(text, findings.unexamined), artifact | shortfalls(findings)


def _appearances(
    call: ToolCall, question: str, found: list[Appearance], k: int, *, searched: bool
) -> Result:
    shown = first_and_latest(found, k)
    count = count_distinct(found)
    unsure = count - count_distinct(seen for seen in found if seen.evidence.sure)
    doubt = f" ({unsure:,} unsure)" if searched and unsure else ""
    first_seen = found[0].first_seen
    last_seen = max(seen.last_seen for seen in found)
    lines = [
        f"{wording.counted(count, 'distinct object')}{doubt} "
        f"in {wording.counted(len(found), 'appearance')}. "
        f"First seen {wording.clock(first_seen)}, last seen {wording.clock(last_seen)}."
    ]
    hits = [seen.evidence for seen in shown]
    words = call.wording(hits, with_colours=searched)
    for seen in shown:
        lines.append(words.appearance(seen, _route(call.session, seen), searched=searched))
    if len(found) > k:
        lines.append(f"({len(found) - k} more are left out: raise k.)")
    _, artifact = call.record(question, hits, searched=searched)
    artifact |= {
        "count": count,
        "first_seen": first_seen.isoformat(),
        "last_seen": last_seen.isoformat(),
        "appearances": [seen.model_dump(mode="json", exclude={"evidence"}) for seen in shown],
    }
    return "\n".join(lines), artifact


@action(read_only=True, grounds=True)
def changes(
    call: ToolCall,
    since: SinceText,
    until: UntilText,
    source: SourceText = "",
    k: HitLimit = DEFAULT_HITS,
) -> Result:
    """What appeared and disappeared in the video `source` between `since` and `until`."""
    lines = []
    evidence = []
    entities = {}
    for kind, found in call.session.changes(call.window(source, since, until)):
        shown = found[:k]
        lines.append(f"{kind.capitalize()}: {len(found)}.")
        words = call.wording([seen.evidence for seen in shown])
        for seen in shown:
            lines.append(words.appearance(seen, _route(call.session, seen), searched=False))
        evidence += [seen.evidence for seen in shown]
        entities[kind] = [seen.entity for seen in shown]
    _, artifact = call.record(f"changes from {since} to {until}", evidence, searched=False)
    return "\n".join(lines), artifact | entities


@action
def name(call: ToolCall, query: QueryText, source: SourceText) -> Result:
    """Call the evidence or entity in `source` by the name in `query`, which is then searchable."""
    new_name = checked_text(query, "query").strip()
    entity = call.session.name(_thing(source, "source"), new_name)
    return f"{entity} is now called {wording.quoted(new_name)}.", {"entity": entity}


@action(read_only=True)
def same(
    call: ToolCall, source: SourceText, other: Annotated[str, "An evidence id or entity."]
) -> Result:
    """Whether the evidence or entities in `source` and `other` are the very same object."""
    found = call.session.same(_thing(source, "source"), _thing(other, "other"))
    return f"{_VERDICTS[found.verdict]} (score {found.score:.2f}).", found.model_dump(mode="json")


@action
def merge(call: ToolCall, source: SourceText, query: QueryText) -> Result:
    """The evidence or entities in `source` and `query` are one object."""
    entity = call.session.merge(_thing(source, "source"), _thing(query, "query"))
    return f"Both are now {entity}.", {"entity": entity}


@action
def split(call: ToolCall, source: SourceText, since: SinceText = "") -> Result:
    """The evidence in `source` is not the entity that it was linked to. With `since`, its track
    jumps to another object then, and is cut in two.
    """
    entity = call.session.split(_thing(source, "source"), since.strip() or None)
    part = "From then on, that track" if since.strip() else "That track"
    return f"{part} is now {entity}, on its own.", {"entity": entity}


def _thing(value: str, argument: str) -> int | str:
    """An evidence id as a number, or else an entity's id or name."""
    text = checked_text(value, argument)
    return evidence_id(text) or text


def first_and_latest(found: list[Listed], k: int) -> list[Listed]:
    """The two ends are what "when?" usually means."""
    if len(found) <= k:
        return found
    latest = k // 2
    return found[: k - latest] + found[len(found) - latest :]


def _route(session: Session, seen: Appearance) -> str:
    """Where in the picture a track begins and ends."""
    route = session.route(seen.evidence)
    if route is None:
        return ""
    first, last, size = route
    return " to ".join(dict.fromkeys([place(first, size), place(last, size)]))
