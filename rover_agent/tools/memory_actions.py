"""RoverTool's actions that remember, search and forget."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

from rover_agent.answering.answerer import Answerer
from rover_agent.answering.inquiry import Inquiry
from rover_agent.errors import RoverError
from rover_agent.evidence import Evidence, RememberReport
from rover_agent.language.structure import Description
from rover_agent.media.sources import HANDLE_PREFIX
from rover_agent.memory import (
    Example,
    Filters,
    Grounding,
    SearchOptions,
    Session,
    StoredObject,
    WorkingSpace,
    checked_text,
    phrase_of,
)
from rover_agent.tools import source_wording, wording
from rover_agent.tools.actions import action
from rover_agent.tools.call import Result, ToolCall, as_json
from rover_agent.tools.memory_arguments import (
    DEFAULT_HITS,
    ExampleBox,
    HitLimit,
    NearText,
    QueryText,
    SinceText,
    SourceText,
    UntilText,
    WhereConditions,
)
from rover_agent.tools.paths import cited_object, scope_name, source_name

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
    name = source_name(call.session, source)
    known = call.session.remembered(name)
    if known and known.record.name.startswith(HANDLE_PREFIX):
        return f"{wording.quoted(source)} is already remembered.", {"unchanged": [name]}
    if known and _is_out_of_reach(call.session, name, known.record.name):
        text = (
            f"{wording.quoted(source)} is already remembered. Its file is outside the allowed "
            "folders, and was not read again."
        )
        return text, {"unchanged": [known.record.name]}
    return _reported(call, call.session.remember(name, call.progress, fps=call.fps))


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
    where: WhereConditions | None = None,
) -> Result:
    """Search everything remembered for `query`, optionally `near` another object or only within
    `source`. With `source` and no `query`, finds other things that look like that image or
    evidence.
    """
    near = near.strip()
    if query:
        question = checked_text(query, "query")
        if box:
            raise RoverError("`box` is for finding by example. Leave out `query` or `box`.")
        filters = call.window(source, since, until, where)
        hits = call.session.find(question, k, near=near or None, filters=filters)
    elif source:
        question = f"things like {source[:_EXAMPLE_NAME_CHARACTERS]}"
        example = _example(call.session, source, box)
        hits = example.find(
            SearchOptions(k, filters=call.window("", since, until, where)),
            call.session.beside(Description(""), near) if near else None,
        )
    else:
        raise RoverError("The action find needs `query`. Give it.")
    if not hits and not call.session.sources():
        return "Not seen: the memory is empty. Images must be remembered first.", {}
    if near:
        question += f" near {near}"
    text, artifact = _grounded(call, question, hits, k, "the remembered images")
    if not hits:
        text += wording.only_where(where)
    return text, artifact


@action(grounds=True)
def ground(
    call: RoverCall, query: QueryText, source: SourceText, k: HitLimit = DEFAULT_HITS
) -> Result:
    """Locate `query` in the one image `source`."""
    question = checked_text(query, "query")
    hits = call.session.ground(
        call.session.description(question), source_name(call.session, source), k
    ).hits
    return _grounded(call, question, hits, k, wording.quoted(call.path(source)))


@action(read_only=True, grounds=True)
def ask(
    call: RoverCall,
    query: Annotated[str, "A question."],
    source: SourceText = "",
    k: HitLimit = DEFAULT_HITS,
    where: WhereConditions | None = None,
) -> Result:
    """Answer the whole question in `query` from the memory, or only from `source`. Use it to
    count, for "which images show both A and B", and for what a thing looks like or is doing.
    """
    inquiry = _inquiry(call, query, source, where)
    answer = call.answerer.answer(inquiry, call.conversation.groundings())
    # A model also cites whole images and earlier evidence, which no search has judged.
    searched = answer.kind == "computed"
    entries, recorded = call.record(inquiry.question, answer.evidence, searched=searched)
    artifact = answer.model_dump(mode="json")
    if isinstance(answer.value, list):
        artifact["value"] = answer.value[:_ARTIFACT_NAMES]
    text = call.wording(answer.evidence).answered(answer, entries[:k], searched=searched)
    return text + wording.only_where(where), artifact | recorded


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
    shown = listed[-most:]
    entries = WorkingSpace(groundings, objects).entries(shown)
    left_out = len(listed) - len(entries)
    artifact = {"evidence": list(map(as_json, entries)), "left_out": left_out}
    words = call.wording(entry.evidence for entry in entries)
    return note + words.history(entries, shown, left_out), artifact


@action(read_only=True)
def sources(
    call: RoverCall,
    source: SourceText = "",
    since: SinceText = "",
    until: UntilText = "",
    k: HitLimit = DEFAULT_HITS,
    where: WhereConditions | None = None,
) -> Result:
    """List the remembered images and videos, or those in the folder `source`, with their times
    and metadata.
    """
    filters = call.window(source, since, until, where)
    found = call.session.listing(filters)
    # As for a history, a strict model's small `k` must not shorten the list.
    most = max(k, wording.MOST_LINES)
    artifact = {
        "sources": [one.model_dump(mode="json") for one in found[:most]],
        "left_out": max(0, len(found) - most),
    }
    if found:
        return source_wording.source_list(found, most, call.path), artifact
    if filters == Filters():
        return "The memory is empty. Images must be remembered first.", artifact
    return "No remembered image or video fits these conditions.", artifact


@action(destructive=True)
def forget(call: RoverCall, source: SourceText) -> Result:
    """Erase the image or folder `source` from the memory, for good."""
    names = call.session.forget([source_name(call.session, source)])
    if not names:
        raise RoverError(
            f"No image of your own matches {wording.quoted(source)}, so nothing "
            "was forgotten. Give the source as a result shows it."
        )
    text = f"Forgot {wording.counted(len(names), 'image')}: {wording.listed(names, call.path)}."
    return text, {"forgotten": names[:_ARTIFACT_NAMES]}


@action(destructive=True)
def sync(call: RoverCall, source: SourceText) -> Result:
    """Remember the folder `source`, and erase the images whose files are gone from it."""
    return _reported(call, call.session.sync(source, call.progress, fps=call.fps))


def _is_out_of_reach(session: Session, text: str, remembered: str) -> bool:
    """Whether `text` means only a remembered file that lies outside the roots."""
    if not os.path.isabs(remembered) or session.access.candidates(remembered):
        return False
    return not any(os.path.exists(path) for path in session.access.candidates(text))


def _example(session: Session, source: str, box: list[float] | None) -> Example:
    cited = cited_object(session, source)
    if cited is not None and not box:
        return Example.of_object(session, cited)
    return Example.of_image(session, source_name(session, source), box)


def _inquiry(call: ToolCall, question: str, source: str, where: list[str] | None) -> Inquiry:
    filters = call.window(source, "", "", where)
    names: str | list[str] | None = scope_name(call.session, source) if source else None
    if source and where:
        # A model is shown the named images whole, so those without the metadata are not named.
        names = [one.source for one in call.session.listing(filters)]
    inquiry = Inquiry.of(call.session, question, names)
    return replace(inquiry, filters=replace(inquiry.filters, where=filters.where))


def _grounded(
    call: ToolCall, question: str, hits: Sequence[Evidence], k: int, scope: str
) -> Result:
    entries, artifact = call.record(question, hits, searched=True)
    if not entries:
        return f"Not seen: nothing in {scope} matches {wording.quoted(question)}.", {}
    return call.wording(hits).found(entries, k, searched=True), artifact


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


def _reported(call: ToolCall, report: RememberReport) -> Result:
    lists = report.model_dump(mode="json")
    if not any(lists.get(outcome) for outcome in ("added", "unchanged", "moved", "forgotten")):
        reasons = [call.path.within(one.reason, one.source) for one in report.failed]
        raise RoverError(f"Nothing was remembered: {wording.listed(reasons)}")
    artifact = {outcome: names[:_ARTIFACT_NAMES] for outcome, names in lists.items()}
    artifact["counts"] = {outcome: len(names) for outcome, names in lists.items()}
    kept = call.session.listing(Filters(sources=(*report.added, *report.unchanged)))
    videos = [one for one in kept if one.kind != "image"]
    artifact["videos"] = [video.model_dump(mode="json") for video in videos[:_ARTIFACT_NAMES]]
    return source_wording.remembered(report, videos, call.path), artifact
