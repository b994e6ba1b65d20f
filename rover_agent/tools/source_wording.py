"""How what is remembered is put into words for the model."""

from collections.abc import Sequence

from rover_agent.evidence import RememberReport
from rover_agent.memory import ListedSource, kinds_in_words
from rover_agent.quoting import as_data, quoted
from rover_agent.tools.paths import ShortPaths
from rover_agent.tools.wording import MOST_NAMES, clock, counted, listed

_METADATA_CHARACTERS = 200


def remembered(report: RememberReport, videos: Sequence[ListedSource], path: ShortPaths) -> str:
    """`videos` are those among the report's added and unchanged sources."""
    filmed = {video.source for video in videos}
    lines = [
        f"Remembered {_new(report.added, filmed)}; "
        f"{len(report.unchanged):,} unchanged; {len(report.failed):,} failed."
    ]
    images = [name for name in report.added + report.unchanged if name not in filmed]
    if images:
        lines.append(f"Images: {listed(images, path)}.")
    for video in videos[:MOST_NAMES]:
        lines.append(f"{quoted(path(video.source))}: {video.in_words()}.")
    if len(videos) > MOST_NAMES:
        lines.append(f"... and {counted(len(videos) - MOST_NAMES, 'more video')}.")
    for outcome in ("moved", "missing", "forgotten"):
        names = dict(report).get(outcome, [])
        if names:
            lines.append(f"{outcome.capitalize()}, {len(names):,}: {listed(names, path)}.")
    for failure in report.failed[:MOST_NAMES]:
        lines.append(f"Failed: {quoted(path.within(failure.reason, failure.source))}")
    return "\n".join(lines)


def _new(added: Sequence[str], filmed: set[str]) -> str:
    videos = len(filmed.intersection(added))
    images = len(added) - videos
    counts = []
    if images or not filmed:
        counts.append(counted(images, "new image"))
    if videos or not counts:
        counts.append(counted(videos, "new video"))
    return " and ".join(counts)


def source_list(found: Sequence[ListedSource], most: int, path: ShortPaths) -> str:
    """A count of all that were found, and a line for each of the first `most`."""
    lines = [f"{kinds_in_words(found)}."]
    for one in found[:most]:
        line = f"{quoted(path(one.source))}: {one.in_words()}, {clock(one.seen_at)}"
        if one.metadata:
            line += f", metadata {_cut(as_data(one.metadata))}"
        lines.append(line)
    if len(found) > most:
        lines.append(f"({len(found) - most:,} more are left out; give a filter to narrow.)")
    return "\n".join(lines)


def _cut(text: str) -> str:
    return text if len(text) <= _METADATA_CHARACTERS else f"{text[:_METADATA_CHARACTERS]}..."
