"""Which of a photo's hits for a name are separate instances of it. Lists and counts share this."""

from collections.abc import Sequence
from dataclasses import dataclass

from rover_agent.search.merging import Hit, by_frame
from rover_agent.search.queries import TextQuery


@dataclass(frozen=True)
class InstanceSettings:
    """What a photo's further hits need, beside its best. Tuned with benchmarks/contents.py."""

    # A hit with this score always counts.
    clear_score: float = 0.65
    # Where the detector knows the name: a share of the best score, and the detector's belief...
    share_if_believed: float = 0.5
    belief: float = 0.8
    # ...or this belief alone.
    firm_belief: float = 0.95
    # For any other name: a share of the best score.
    share_otherwise: float = 0.7


INSTANCES = InstanceSettings()


def instances(query: TextQuery, hits: Sequence[Hit]) -> list[Hit]:
    """Return those of `hits`, which come best first, that count. In a video, tracks decide that."""
    best = {frame: group[0].score for frame, group in by_frame(hits).items()}
    return [
        hit
        for hit in hits
        if hit.found.frame is not None or _counts(query, hit, best[hit.found.frame_id])
    ]


def _counts(query: TextQuery, hit: Hit, best: float) -> bool:
    if hit.score >= min(best, INSTANCES.clear_score):
        return True
    belief = query.belief(hit.found) if query.is_detector_name else None
    if belief is None:
        return hit.score >= INSTANCES.share_otherwise * best
    is_believed = belief >= INSTANCES.belief and hit.score >= INSTANCES.share_if_believed * best
    return is_believed or belief >= INSTANCES.firm_belief
