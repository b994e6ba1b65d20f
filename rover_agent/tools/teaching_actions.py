"""RoverTool's actions that pass on what a user teaches and corrects."""

import os
import re
from typing import Annotated

from rover_agent.errors import RoverError
from rover_agent.evidence import Evidence, Failure
from rover_agent.media.sources import path_text
from rover_agent.memory import Session, checked_text
from rover_agent.quoting import on_one_line
from rover_agent.tools import lesson_wording, wording
from rover_agent.tools.actions import action
from rover_agent.tools.call import Result, ToolCall
from rover_agent.tools.lessons import (
    cited_hits,
    failures_as_json,
    lesson_as_json,
    lesson_id,
    lesson_ids,
    not_rejected,
    reject_each,
)
from rover_agent.tools.memory_arguments import DEFAULT_HITS, HitLimit, QueryText, SourceText
from rover_agent.tools.paths import source_name

TaughtBoxes = Annotated[list[float], "the same, with four more numbers for each further one."]

_CORNERS = 4
_ID = re.compile(r"#([0-9]{1,18})\b")
_BETWEEN_IDS = re.compile(r"(?:[\s,;]|and)*")
_BARE_NUMBERS = re.compile(r"[0-9\s,]+")


@action
def teach(
    call: ToolCall, query: QueryText, source: SourceText = "", box: TaughtBoxes | None = None
) -> Result:
    """Learn the kind of thing called `query` from examples that the user gave or confirmed, never
    on your own judgement. `source` is evidence ids ("#12, #15"), an image with `box`, or a folder
    of COCO, YOLO or VOC labels. Without `source`, examines more pictures for it.
    """
    session = call.session
    name = checked_text(query, "query")
    examples = _examples(session, source, box or [])
    earlier = lesson_ids(session, name)
    lesson = session.teacher.teach(name, examples, progress=call.progress)
    lines = lesson_wording.taught(
        lesson, call.path, is_new=lesson.id not in earlier, has_examples=examples is not None
    )
    if lesson.remaining:
        lines.append("To examine more, teach again without `source`.")
    lines += _unused(call, lesson.failed)
    return "\n".join(lines), {"lesson": lesson_as_json(lesson)}


@action
def reject(call: ToolCall, query: QueryText, source: SourceText) -> Result:
    """The user says that the evidence in `source` ("#12, #15") is no `query`. It is never found
    by that name again, and its look-alikes fall.
    """
    name = checked_text(query, "query")
    hits = _cited(call.session, source)
    if not hits:
        raise RoverError(
            f'reject takes evidence ids in `source`, such as "#12, #15"; got '
            f"{wording.quoted(source)}. Find the thing first."
        )
    given, failed = reject_each(call.session, name, hits)
    if not given:
        raise RoverError(" ".join(not_rejected(failed)[: wording.MOST_NAMES]))
    lines = list(map(on_one_line, not_rejected(failed)))
    lines += [lesson_wording.lesson_line(lesson, call.path) for lesson in given]
    artifact = {"lessons": list(map(lesson_as_json, given)), "failed": failures_as_json(failed)}
    return wording.bounded(lines), artifact


@action(read_only=True, grounds=True)
def doubts(call: ToolCall, query: QueryText, k: HitLimit = DEFAULT_HITS) -> Result:
    """The unsure hits for `query` that the user's yes or no would teach the most."""
    name = checked_text(query, "query").strip()
    hits = call.session.teacher.doubts(name, k)
    entries, artifact = call.record(f"doubts about {name}", hits, searched=True)
    if not entries:
        return f"No hit for {wording.quoted(name)} is in doubt.", {}
    found = call.wording(hits, with_colours=True).found(entries, k, searched=True)
    return f"{found}\nAsk the user which of these are right.", artifact


@action(read_only=True)
def lessons(call: ToolCall, query: QueryText = "", k: HitLimit = DEFAULT_HITS) -> Result:
    """List what has been taught and rejected, or only for `query`."""
    given = call.session.teacher.lessons(query or None)
    # As for a history, a strict model's small `k` must not shorten the list.
    shown = given[-max(k, wording.MOST_LINES) :]
    left_out = len(given) - len(shown)
    artifact = {"lessons": list(map(lesson_as_json, shown)), "left_out": left_out}
    if not given:
        about = f" about {wording.quoted(query)}" if query else ""
        return f"There are no lessons{about}.", artifact
    lines = []
    if left_out:
        lines.append(f"({left_out:,} earlier lessons are left out; give `query` to narrow.)")
    lines += [lesson_wording.lesson_line(lesson, call.path) for lesson in shown]
    lines += map(lesson_wording.standing, lesson_wording.latest_of_each_name(shown))
    return "\n".join(lines), artifact


@action(destructive=True)
def undo(call: ToolCall, source: SourceText) -> Result:
    """Take back the lesson in `source`, such as "lesson 3"."""
    lesson = call.session.teacher.undo(lesson_id(source), call.progress)
    return lesson_wording.undone(lesson, call.path), {"lesson": lesson_as_json(lesson)}


def _cited(session: Session, source: str) -> list[Evidence]:
    """The hits in a text such as "#12, #15". Any other text has none."""
    if not _BETWEEN_IDS.fullmatch(_ID.sub("", source)):
        return []
    return cited_hits(session, map(int, _ID.findall(source)))


def _examples(session: Session, source: str, box: list[float]) -> object:
    """What these arguments stand for, in one of the forms that `teach` takes."""
    if not source:
        if box:
            raise RoverError("`box` lies in an image. Give that image as `source`.")
        return None
    hits = _cited(session, source)
    if box:
        if len(hits) > 1:
            raise RoverError("`box` lies in one image. Give one `source`, or leave out `box`.")
        image = hits[0].source if hits else source_name(session, source)
        return [(image, corners) for corners in _in_fours(box)]
    if hits:
        return hits
    exists = any(map(os.path.exists, session.access.candidates(source)))
    if _BARE_NUMBERS.fullmatch(source) and not exists:
        raise RoverError('Write each evidence id with its sign, as in "#12, #15".')
    if path_text(source) is None or session.remembered(source_name(session, source)):
        raise RoverError(
            f"Give `box` too, to say where in {wording.quoted(source)} the thing is, or give "
            'evidence ids such as "#12, #15".'
        )
    return source


def _in_fours(numbers: list[float]) -> list[list[float]]:
    if len(numbers) % _CORNERS:
        raise RoverError(
            f"`box` takes four numbers for each example, x0, y0, x1, y1; got {len(numbers)}."
        )
    return [numbers[start : start + _CORNERS] for start in range(0, len(numbers), _CORNERS)]


def _unused(call: ToolCall, failed: list[Failure]) -> list[str]:
    """The files of a label folder that taught nothing."""
    reasons = [call.path.within(failure.reason, failure.source) for failure in failed]
    return [f"Not used: {wording.listed(reasons)}."] if reasons else []
