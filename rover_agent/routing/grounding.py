"""The memory's answer when a model mentions a thing in one of its images."""

from collections.abc import Sequence

from rover_agent.errors import RoverError
from rover_agent.evidence import Box, Evidence
from rover_agent.geometry import box_area
from rover_agent.memory import Filters, SearchOptions, Session


def best_hit(session: Session, phrase: str, picture: Filters) -> Evidence | None:
    """Return the largest sure hit, as the paper keeps a mention's largest box, or else the best."""
    try:
        description = session.description(phrase)
    except RoverError:  # a model may write anything
        return None
    hits = session.search(description, SearchOptions(filters=picture, all_hits=True)).hits
    sure = [hit for hit in hits if hit.sure]
    return max(sure, key=lambda hit: box_area(hit.box)) if sure else next(iter(hits), None)


class MemoryGrounder:
    """Grounds phrases in some remembered pictures, and keeps the `hits` that it has supplied."""

    def __init__(self, session: Session, pictures: Sequence[Filters]) -> None:
        self._session = session
        self._pictures = pictures
        self.hits: dict[tuple[int, str], Evidence | None] = {}

    def __call__(self, image: int, phrase: str) -> Box | None:
        if (image, phrase) not in self.hits:
            self.hits[image, phrase] = best_hit(self._session, phrase, self._pictures[image])
        hit = self.hits[image, phrase]
        return None if hit is None else hit.box
