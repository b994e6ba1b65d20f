"""The short text that the model reads. Names are quoted, so that they stay data."""

import json
from collections.abc import Sequence
from datetime import datetime

from rover_agent.evidence import Answer, Appearance, Evidence, RememberReport, WorkingEntry

_LISTED, _HISTORY_LINES, _QUOTED_CHARACTERS = 5, 40, 300


def quoted(text: str) -> str:
    return json.dumps(text[:_QUOTED_CHARACTERS], ensure_ascii=False)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def sighting(hit: Evidence) -> str:
    box = [round(value) for value in hit.box]
    moment = "" if hit.time is None else f" at {hit.time:.1f} s"
    text = f"#{hit.id} in {quoted(hit.source)}{moment} box {box} score {hit.score:.2f}"
    return f"{text}, looks like {hit.label}{_identity(hit)}"


def _identity(hit: Evidence) -> str:
    parts = [hit.entity, hit.name and f"named {quoted(hit.name)}", hit.gps and f"GPS {hit.gps}"]
    return "".join(f", {part}" for part in parts if part)


def clock(moment: datetime) -> str:
    return moment.astimezone().isoformat(" ", "seconds")


def appearance(seen: Appearance, route: str = "") -> str:
    hit = seen.evidence
    span = "" if seen.start is None else f" from {seen.start:.1f} s to {seen.end:.1f} s"
    link = "" if seen.link_score is None else f", linked with score {seen.link_score:.2f}"
    return (
        f"#{hit.id} {seen.label}{_identity(hit)}{link}: {clock(seen.first_seen)}, "
        f"in {quoted(seen.source)}{span}{route}"
    )


def _record(entry: WorkingEntry) -> str:
    parts = [sighting(entry.evidence)]
    if entry.surroundings:
        parts.append(f"around it: {', '.join(entry.surroundings)}")
    if entry.related:
        links = (
            f"#{link.evidence.id} {link.evidence.label} (step {link.step}, {link.relation})"
            for link in entry.related
        )
        parts.append(f"earlier: {', '.join(links)}")
    return "; ".join(parts)


def found(entries: Sequence[WorkingEntry], k: int) -> str:
    more = " (there may be more: raise k)" if len(entries) == k else ""
    heading = f"Step {entries[0].step}, {quoted(entries[0].question)}: {len(entries)} found{more}."
    return "\n".join([heading, *map(_record, entries)])


def answered(answer: Answer, entries: Sequence[WorkingEntry]) -> str:
    if not entries:
        return answer.text
    heading = f"Answer ({answer.kind}): {json.dumps(answer.text, ensure_ascii=False)}"
    return "\n".join([heading, *map(_record, entries)])


def history(entries: Sequence[WorkingEntry]) -> str:
    if not entries:
        return "No evidence has been found in this conversation yet."
    lines = [f"Step {e.step}, {quoted(e.question)}: {sighting(e.evidence)}" for e in entries]
    if (hidden := len(lines) - _HISTORY_LINES) > 0:
        lines[:hidden] = [f"({hidden} earlier entries are left out; give `query` to narrow.)"]
    return "\n".join(lines)


def listed(names: Sequence[str]) -> str:
    rest = f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else ""
    return ", ".join(map(quoted, names[:_LISTED])) + rest


def remembered(report: RememberReport) -> str:
    lines = [
        f"Remembered {counted(len(report.added), 'new image')}; "
        f"{len(report.unchanged):,} unchanged; {len(report.failed):,} failed."
    ]
    if names := report.added + report.unchanged:
        lines.append(f"Images: {listed(names)}.")
    lines += [f"Failed: {quoted(failure.reason)}" for failure in report.failed[:_LISTED]]
    return "\n".join(lines)


def bounded(lines: Sequence[str]) -> str:
    more = [f"... and {len(lines) - _HISTORY_LINES} more."] * (len(lines) > _HISTORY_LINES)
    return "\n".join([*lines[:_HISTORY_LINES], *more])
