"""RoverTool's actions that remember, search and forget."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated

from rover_agent.answering.answerer import Answerer
from rover_agent.answering.inquiry import Inquiry
from rover_agent.errors import RoverError
from rover_agent.evidence import Evidence, RememberReport
from rover_agent.media.sources import HANDLE_PREFIX
from rover_agent.memory import (
    Grounding,
    Query,
    Session,
    StoredObject,
    WorkingSpace,
    checked_text,
    phrase_of,
)
from rover_agent.tools import wording
from rover_agent.tools.actions import action
from rover_agent.tools.call import Result, ToolCall, as_json, cited_object, source_name
from rover_agent.tools.memory_arguments import (
    DEFAULT_HITS,
    ExampleBox,
    HitLimit,
    NearText,
    QueryText,
    SinceText,
    SourceText,
    UntilText,
)

# Artifacts are kept in every checkpoint, so a large folder's names are counted, not listed.
_ARTIFACT_NAMES = 200
_EXAMPLE_NAME_CHARACTERS = 200


@dataclass(frozen=True)
class RoverCall(ToolCall):
    answerer: Answerer
    fps: float | None


@action
def remember(call: RoverCall, source: SourceText) -> Result:
    """Store the image, video, folder or pattern in `source`."""
    known = call.session.remembered(source)
    if known and known.record.name.startswith(HANDLE_PREFIX):
        return f"{wording.quoted(source)} is already remembered.", {"unchanged": [source]}
    return _reported(call.session.remember(source, call.progress, fps=call.fps))


@action(read_only=True, grounds=True)
def find(
    call: RoverCall,
    query: QueryText = "",
    source: SourceText = "",
    near: NearText = "",
    box: ExampleBox | None = None,
    since: SinceText = "",
    until: UntilText = "",
    k: HitLimit = DEFAULT_HITS,
) -> Result:
    """Search everything remembered for `query`, optionally `near` another object or only within
    `source`. With `source` and no `query`, finds things that look like that image or evidence.
    """
    wanted: str | Query
    if query:
        question = checked_text(query, "query")
        if box:
            raise RoverError("`box` is for finding by example. Leave out `query` or `box`.")
        wanted = question
        filters = call.window(source, since, until)
    elif source:
        question = f"things like {source[:_EXAMPLE_NAME_CHARACTERS]}"
        wanted = _example(call.session, source, box)
        filters = call.window("", since, until)
    else:
        raise RoverError("The action find needs `query`. Give it.")
    near = near.strip()
    hits = call.session.find(wanted, k, near=near or None, filters=filters)
    if not hits and not call.session.sources():
        return "Not seen: the memory is empty. Images must be remembered first.", {}
    if near:
        question += f" near {near}"
    return _grounded(call, question, hits, k, "the remembered images")


@action(grounds=True)
def ground(
    call: RoverCall, query: QueryText, source: SourceText, k: HitLimit = DEFAULT_HITS
) -> Result:
    """Locate `query` in the one image `source`."""
    question = checked_text(query, "query")
    hits = call.session.ground(question, source_name(call.session, source), k)
    return _grounded(call, question, hits, k, wording.quoted(source))


@action(read_only=True, grounds=True)
def ask(
    call: RoverCall,
    query: Annotated[str, "A question."],
    source: SourceText = "",
    k: HitLimit = DEFAULT_HITS,
) -> Result:
    """Answer the whole question in `query` from the memory, or only from `source`. Use it to
    count, for "which images show both A and B", and for what a thing looks like or is doing.
    """
    name = source_name(call.session, source) if source else None
    inquiry = Inquiry.of(call.session, query, name)
    answer = call.answerer.answer(inquiry, call.conversation.groundings())
    # A model also cites whole images and earlier evidence, which no search has judged.
    searched = answer.kind == "computed"
    entries, recorded = call.record(inquiry.question, answer.evidence, searched=searched)
    artifact = answer.model_dump(mode="json")
    if isinstance(answer.value, list):
        artifact["value"] = answer.value[:_ARTIFACT_NAMES]
    return wording.answered(answer, entries[:k]), artifact | recorded


@action(read_only=True)
def history(call: RoverCall, query: QueryText = "", k: HitLimit = DEFAULT_HITS) -> Result:
    """List the evidence found earlier in this conversation."""
    groundings = call.conversation.groundings()
    objects = call.session.objects({grounding.object_id for grounding in groundings})
    listed = [grounding for grounding in groundings if grounding.object_id in objects]
    note = ""
    query = query.strip()
    if listed and query:
        about = _about(phrase_of(query), listed, objects)
        if about:
            listed = about
        else:
            note = f"No entry is about {wording.quoted(query)}. These are the others.\n"
    # A strict model sends some small `k`, and a history is of use only if it is long.
    most = max(k, wording.MOST_LINES)
    entries = WorkingSpace(groundings, objects).entries(listed[-most:])
    left_out = len(listed) - len(entries)
    artifact = {"evidence": list(map(as_json, entries)), "left_out": left_out}
    return note + wording.history(entries, left_out), artifact


@action(destructive=True)
def forget(call: RoverCall, source: SourceText) -> Result:
    """Erase the image or folder `source` from the memory, for good."""
    names = call.session.forget([source_name(call.session, source)])
    if not names:
        raise RoverError(
            f"No image of your own matches {wording.quoted(source)}, so nothing "
            "was forgotten. Give the source as a result shows it."
        )
    text = f"Forgot {wording.counted(len(names), 'image')}: {wording.listed(names)}."
    return text, {"forgotten": names[:_ARTIFACT_NAMES]}


@action(destructive=True)
def sync(call: RoverCall, source: SourceText) -> Result:
    """Remember the folder `source`, and erase the images whose files are gone from it."""
    return _reported(call.session.sync(source, call.progress, fps=call.fps))


def _example(session: Session, source: str, box: list[float] | None) -> Query:
    cited = cited_object(session, source)
    if cited is not None and not box:
        return session.like(cited)
    return session.example(source_name(session, source), box)


def _grounded(
    call: ToolCall, question: str, hits: Sequence[Evidence], k: int, where: str
) -> Result:
    entries, artifact = call.record(question, hits, searched=True)
    if not entries:
        return f"Not seen: nothing in {where} matches {wording.quoted(question)}.", {}
    return wording.found(entries, k), artifact


def _about(
    phrase: str, groundings: Sequence[Grounding], objects: Mapping[int, StoredObject]
) -> list[Grounding]:
    """Those whose question or label has the phrase in it."""
    kept = []
    for grounding in groundings:
        label = objects[grounding.object_id].percept.label
        if phrase in grounding.question.lower() or phrase in label.lower():
            kept.append(grounding)
    return kept


def _reported(report: RememberReport) -> Result:
    lists = report.model_dump(mode="json")
    if not any(lists.get(outcome) for outcome in ("added", "unchanged", "moved", "forgotten")):
        reasons = [failure.reason for failure in report.failed]
        raise RoverError(f"Nothing was remembered: {wording.listed(reasons)}")
    artifact = {outcome: names[:_ARTIFACT_NAMES] for outcome, names in lists.items()}
    artifact["counts"] = {outcome: len(names) for outcome, names in lists.items()}
    return wording.remembered(report), artifact
