"""RoverTool's actions that answer a question and recall what the conversation has found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from rover_agent.answering.answerer import Answerer
from rover_agent.answering.inquiry import Inquiry
from rover_agent.memory import (
    GLANCED,
    Grounding,
    StoredObject,
    WorkingSpace,
    phrase_of,
)
from rover_agent.tools import wording
from rover_agent.tools.actions import action
from rover_agent.tools.call import ARTIFACT_NAMES, Result, ToolCall, as_json
from rover_agent.tools.memory_arguments import (
    DEFAULT_HITS,
    Closely,
    HitLimit,
    QueryText,
    SourceText,
    WhereConditions,
)
from rover_agent.tools.paths import scope_name
from rover_agent.tools.shortfalls import pictures_left


@dataclass(frozen=True)
class RoverCall(ToolCall):
    answerer: Answerer
    fps: float | None
    # The folder for the videos that are written, and whether the tool may erase.
    exports: str | Path
    may_erase: bool


@action(read_only=True, grounds=True)
def ask(
    call: RoverCall,
    query: Annotated[str, "A question."],
    source: SourceText = "",
    k: HitLimit = DEFAULT_HITS,
    where: WhereConditions | None = None,
    closely: Closely = False,
) -> Result:
    """Answer the whole question in `query` from the memory, or only from `source`. Use it to
    count, for "which images show both A and B", and for what a thing looks like or is doing.
    """
    inquiry = _inquiry(call, query, source, where)
    answer = call.answerer.answer(inquiry, call.conversation.groundings(), closely=closely)
    # A model also cites whole images and earlier evidence, which no search has judged.
    searched = answer.kind == "computed"
    entries, recorded = call.record(inquiry.question, answer.evidence, searched=searched)
    artifact = answer.model_dump(mode="json")
    artifact |= pictures_left({GLANCED: call.session.glanced_count(inquiry.filters)})
    if isinstance(answer.value, list):
        artifact["value"] = answer.value[:ARTIFACT_NAMES]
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
