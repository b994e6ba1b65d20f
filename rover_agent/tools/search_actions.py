"""RoverTool's actions that look for one described thing."""

from dataclasses import replace

from rover_agent.errors import RoverError
from rover_agent.language.phrasing import unchecked_words
from rover_agent.language.structure import Description
from rover_agent.memory import Example, Findings, Look, SearchOptions, Session
from rover_agent.tools import wording
from rover_agent.tools.actions import action
from rover_agent.tools.call import Result, ToolCall
from rover_agent.tools.memory_arguments import (
    DEFAULT_HITS,
    AttributeList,
    Closely,
    ExampleBox,
    HitLimit,
    NearText,
    OtherText,
    PickText,
    PrintedText,
    QueryText,
    RelationText,
    SinceText,
    SourceText,
    UntilText,
    WhereConditions,
)
from rover_agent.tools.parts import Parts, in_words
from rover_agent.tools.paths import cited_object, source_name
from rover_agent.tools.shortfalls import shortfalls, with_pictures_left

_EXAMPLE_NAME_CHARACTERS = 200


@action(read_only=True, grounds=True)
def find(
    call: ToolCall,
    query: QueryText = "",
    source: SourceText = "",
    near: NearText = "",
    box: ExampleBox | None = None,
    since: SinceText = "",
    until: UntilText = "",
    k: HitLimit = DEFAULT_HITS,
    where: WhereConditions | None = None,
    attributes: AttributeList | None = None,
    relation: RelationText = "",
    other: OtherText = "",
    pick: PickText = "",
    closely: Closely = False,
    text: PrintedText = "",
) -> Result:
    """Search everything remembered for `query`, optionally `near` another object or only within
    `source`. With `source` and no `query`, finds other things that look like that image or
    evidence. `text` finds printed words and barcodes, or with `query` the thing that says it.
    """
    session = call.session
    parts = Parts(attributes, relation, other, pick, text)
    look: Look | None = "close" if closely else None
    near = near.strip()
    if query or text.strip():
        if box:
            given = "query" if query else "text"
            raise RoverError(f"`box` is for finding by example. Leave out `{given}` or `box`.")
        description = parts.added_to(query or "something", session)
        if not query:
            description = replace(description, thing="")
        question = parts.question(query, description)
        options = SearchOptions(k, filters=call.window(source, since, until, where))
        findings = session.search(_beside(session, description, near), options, look)
    elif source:
        description = replace(parts.added_to("something", session), thing="")
        name = f"things like {source[:_EXAMPLE_NAME_CHARACTERS]}"
        question = in_words(replace(description, thing=name))
        description = _beside(session, description, near)
        options = SearchOptions(k, filters=call.window("", since, until, where))
        hits = _example(session, source, box).find(options, description, look)
        unexamined = session.unexamined(description, options.filters)
        findings = Findings(hits, unchecked=unchecked_words(description), unexamined=unexamined)
    else:
        raise RoverError("The action find needs `query`. Give it, or `text`.")
    if near:
        question += f" near {near}"
    if not findings.hits and not session.sources():
        reply = "Not seen: the memory is empty. Images must be remembered first."
        return reply, shortfalls(findings)
    reply, artifact = _reply(call, question, findings, k, "the remembered images")
    if not findings.hits:
        reply += wording.only_where(where)
    return with_pictures_left(reply, findings.unexamined), artifact


@action(grounds=True)
def ground(
    call: ToolCall,
    query: QueryText,
    source: SourceText,
    k: HitLimit = DEFAULT_HITS,
    attributes: AttributeList | None = None,
    relation: RelationText = "",
    other: OtherText = "",
    pick: PickText = "",
    closely: Closely = False,
    text: PrintedText = "",
) -> Result:
    """Locate `query` in the one image `source`."""
    session = call.session
    parts = Parts(attributes, relation, other, pick, text)
    description = parts.added_to(query, session)
    look: Look = "close" if closely else "quick"
    findings = session.ground(description, source_name(session, source), k, look=look)
    question = parts.question(query, description)
    reply, artifact = _reply(call, question, findings, k, wording.quoted(call.path(source)))
    return with_pictures_left(reply, findings.unexamined), artifact


def _beside(session: Session, description: Description, near: str) -> Description:
    return session.beside(description, near) if near else description


def _example(session: Session, source: str, box: list[float] | None) -> Example:
    cited = cited_object(session, source)
    if cited is not None and not box:
        return Example.of_object(session, cited)
    return Example.of_image(session, source_name(session, source), box)


def _reply(call: ToolCall, question: str, findings: Findings, k: int, scope: str) -> Result:
    entries, artifact = call.record(question, findings.hits, searched=True)
    if entries:
        text = call.wording(findings.hits, with_colours=True).found(entries, k, searched=True)
        return text, artifact | shortfalls(findings)
    # Misses stay out of the evidence, so that an empty list still means "not seen".
    return call.wording([]).not_seen(question, scope, findings), shortfalls(findings)
