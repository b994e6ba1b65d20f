"""RoverTool's actions that remember, list and forget images and videos."""

import os

from rover_agent.errors import RoverError
from rover_agent.evidence import RememberReport
from rover_agent.media.sources import HANDLE_PREFIX
from rover_agent.memory import GLANCED, Filters, Session
from rover_agent.tools import source_wording, wording
from rover_agent.tools.actions import action
from rover_agent.tools.call import ARTIFACT_NAMES, Result, ToolCall
from rover_agent.tools.memory_actions import RoverCall
from rover_agent.tools.memory_arguments import (
    DEFAULT_HITS,
    Glance,
    HitLimit,
    SinceText,
    SourceText,
    UntilText,
    WhereConditions,
)
from rover_agent.tools.paths import source_name
from rover_agent.tools.shortfalls import pictures_left, with_pictures_left


@action
def remember(call: RoverCall, source: SourceText, glance: Glance = False) -> Result:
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
    return _reported(call, call.session.remember(name, call.progress, fps=call.fps, glance=glance))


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
    return text, {"forgotten": names[:ARTIFACT_NAMES]}


@action(destructive=True)
def sync(call: RoverCall, source: SourceText) -> Result:
    """Remember the folder `source`, and erase the images whose files are gone from it."""
    return _reported(call, call.session.sync(source, call.progress, fps=call.fps))


def _is_out_of_reach(session: Session, text: str, remembered: str) -> bool:
    """Whether `text` means only a remembered file that lies outside the roots."""
    if not os.path.isabs(remembered) or session.access.candidates(remembered):
        return False
    return not any(os.path.exists(path) for path in session.access.candidates(text))


def _reported(call: ToolCall, report: RememberReport) -> Result:
    lists = report.model_dump(mode="json")
    if not any(lists.get(outcome) for outcome in ("added", "unchanged", "moved", "forgotten")):
        reasons = [call.path.within(one.reason, one.source) for one in report.failed]
        raise RoverError(f"Nothing was remembered: {wording.listed(reasons)}")
    artifact = {outcome: names[:ARTIFACT_NAMES] for outcome, names in lists.items()}
    artifact["counts"] = {outcome: len(names) for outcome, names in lists.items()}
    kept = call.session.listing(Filters(sources=(*report.added, *report.unchanged)))
    videos = [one for one in kept if one.kind != "image"]
    artifact["videos"] = [video.model_dump(mode="json") for video in videos[:ARTIFACT_NAMES]]
    text = source_wording.remembered(report, videos, call.path)
    glanced = call.session.glanced_count(Filters(sources=tuple(one.source for one in kept)))
    left = {GLANCED: glanced} if glanced else {}
    return with_pictures_left(text, left), artifact | pictures_left(left)
