"""The short text that the model reads. Names are quoted, so that they stay data."""

from collections.abc import Sequence
from datetime import datetime

from rover_agent.answering.quoting import as_data, on_one_line
from rover_agent.answering.quoting import quoted as quoted
from rover_agent.evidence import Answer, Appearance, Evidence, RememberReport, WorkingEntry

_LISTED = 5
MOST_LINES = 40


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def sighting(hit: Evidence) -> str:
    box = [round(value) for value in hit.box]
    moment = "" if hit.time is None else f" at {hit.time:.1f} s"
    text = f"#{hit.id} in {quoted(hit.source)}{moment} box {box} score {hit.score:.2f}"
    return f"{text}, looks like {quoted(hit.label)}{_identity(hit)}"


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
        f"#{hit.id} {quoted(seen.label)}{_identity(hit)}{link}: {clock(seen.first_seen)}, "
        f"in {quoted(seen.source)}{span}{route}"
    )


def _record(entry: WorkingEntry) -> str:
    parts = [sighting(entry.evidence)]
    if entry.surroundings:
        parts.append(f"around it: {', '.join(map(quoted, entry.surroundings))}")
    if entry.related:
        links = (
            f"#{link.evidence.id} {quoted(link.evidence.label)} (step {link.step}, {link.relation})"
            for link in entry.related
        )
        parts.append(f"earlier: {', '.join(links)}")
    return "; ".join(parts)


def found(entries: Sequence[WorkingEntry], k: int) -> str:
    more = " (there may be more: raise k)" if len(entries) == k else ""
    heading = f"Step {entries[0].step}, {quoted(entries[0].question)}: {len(entries)} found{more}."
    return "\n".join([heading, *map(_record, entries)])


def answered(answer: Answer, entries: Sequence[WorkingEntry]) -> str:
    if not entries and answer.kind == "computed":
        return on_one_line(answer.text)
    heading = f"Answer ({answer.kind}): {as_data(answer.text)}"
    return "\n".join([heading, *map(_record, entries)])


def history(entries: Sequence[WorkingEntry], left_out: int) -> str:
    if not entries:
        return "No evidence has been found in this conversation yet."
    lines = [f"Step {e.step}, {quoted(e.question)}: {sighting(e.evidence)}" for e in entries]
    if left_out:
        lines.insert(0, f"({left_out} earlier entries are left out; give `query` to narrow.)")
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
    for outcome in ("moved", "missing", "forgotten"):
        if names := dict(report).get(outcome, []):
            lines.append(f"{outcome.capitalize()}, {len(names):,}: {listed(names)}.")
    lines += [f"Failed: {quoted(failure.reason)}" for failure in report.failed[:_LISTED]]
    return "\n".join(lines)


def bounded(lines: Sequence[str]) -> str:
    more = [f"... and {len(lines) - MOST_LINES} more."] if len(lines) > MOST_LINES else []
    return "\n".join([*lines[:MOST_LINES], *more])
