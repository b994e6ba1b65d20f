"""RoverTool's actions that remember, answer, list and forget."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

from rover_agent.answering.answerer import Answerer
from rover_agent.answering.inquiry import Inquiry
from rover_agent.errors import RoverError
from rover_agent.evidence import RememberReport
from rover_agent.media.sources import HANDLE_PREFIX
from rover_agent.memory import (
    Filters,
    Grounding,
    Session,
    StoredObject,
    WorkingSpace,
    phrase_of,
)
from rover_agent.tools import source_wording, wording
from rover_agent.tools.actions import action
from rover_agent.tools.call import Result, ToolCall, as_json
from rover_agent.tools.memory_arguments import (
    DEFAULT_HITS,
    HitLimit,
    QueryText,
    SinceText,
    SourceText,
    UntilText,
    WhereConditions,
)
from rover_agent.tools.paths import scope_name, source_name

# Artifacts are kept in every checkpoint, so a large folder's names are counted, not listed.
_ARTIFACT_NAMES = 200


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
    shown = entries[:k]
    words = call.wording([entry.evidence for entry in shown], with_colours=True)
    text = words.answered(answer, shown, searched=searched)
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
    words = call.wording([entry.evidence for entry in entries])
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


def _inquiry(call: ToolCall, question: str, source: str, where: list[str] | None) -> Inquiry:
    filters = call.window(source, "", "", where)
    names: str | list[str] | None = scope_name(call.session, source) if source else None
    if source and where:
        # A model is shown the named images whole, so those without the metadata are not named.
        names = [one.source for one in call.session.listing(filters)]
    inquiry = Inquiry.of(call.session, question, names)
    return replace(inquiry, filters=replace(inquiry.filters, where=filters.where))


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
