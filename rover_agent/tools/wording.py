"""The short text that the model reads. Names are quoted, so that they stay data."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from rover_agent.evidence import Answer, Appearance, Evidence, RememberReport, WorkingEntry
from rover_agent.quoting import as_data, on_one_line
from rover_agent.quoting import quoted as quoted

_LISTED = 5
MOST_LINES = 40


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def enumerated(words: Sequence[str]) -> str:
    """Such as "find, timeline and changes"."""
    if len(words) == 1:
        return words[0]
    return f"{', '.join(words[:-1])} and {words[-1]}"


def rounded(box: Iterable[float]) -> list[int]:
    return [round(value) for value in box]


def sighting(hit: Evidence) -> str:
    box = rounded(hit.box)
    moment = "" if hit.time is None else f" at {hit.time:.1f} s"
    text = f"#{hit.id} in {quoted(hit.source)}{moment} box {box} score {hit.score:.2f}"
    return f"{text}, looks like {quoted(hit.label)}{_identity(hit)}"


def _identity(hit: Evidence) -> str:
    text = ""
    if hit.entity:
        text += f", {hit.entity}"
    if hit.name:
        text += f", named {quoted(hit.name)}"
    if hit.gps:
        text += f", GPS {hit.gps}"
    return text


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


def found(entries: Sequence[WorkingEntry], k: int | None) -> str:
    """A heading and a line for each entry. `k` is the limit that the search had, if any."""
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
    lines = [
        f"Step {entry.step}, {quoted(entry.question)}: {sighting(entry.evidence)}"
        for entry in entries
    ]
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
    names = report.added + report.unchanged
    if names:
        lines.append(f"Images: {listed(names)}.")
    for outcome in ("moved", "missing", "forgotten"):
        names = dict(report).get(outcome, [])
        if names:
            lines.append(f"{outcome.capitalize()}, {len(names):,}: {listed(names)}.")
    lines += [f"Failed: {quoted(failure.reason)}" for failure in report.failed[:_LISTED]]
    return "\n".join(lines)


def bounded(lines: Sequence[str]) -> str:
    """The lines as one text, with those beyond MOST_LINES counted instead."""
    shown = list(lines[:MOST_LINES])
    if len(lines) > MOST_LINES:
        shown.append(f"... and {len(lines) - MOST_LINES} more.")
    return "\n".join(shown)
