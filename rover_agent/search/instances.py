"""Which of a photo's hits for a name are separate instances of it. Lists and counts share this."""

from collections.abc import Sequence

from rover_agent.search.merging import Hit, by_frame
from rover_agent.search.queries import TextQuery


def instances(query: TextQuery, hits: Sequence[Hit]) -> list[Hit]:
    """Return those of `hits`, which come best first, that count."""
    best = {frame: group[0].score for frame, group in by_frame(hits).items()}
    return [
        hit
        for hit in hits
        if hit.found.frame is not None or hit.score >= 0.7 * best[hit.found.frame_id]
    ]
