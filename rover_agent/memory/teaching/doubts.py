"""The few hits that a person's yes or no would teach the most."""

from collections.abc import Collection

import numpy as np

from rover_agent.evidence import Evidence
from rover_agent.search.feedback import likeness
from rover_agent.search.finder import Finder
from rover_agent.store.records import Filters

# The score of a box that was taught.
_TAUGHT = 1.0


def doubts(finder: Finder, name: str, k: int, settled_sources: Collection[str]) -> list[Evidence]:
    """Return unsure hits, each unlike those before it, from other sources than the settled ones."""
    matches = [
        match
        for match in finder.candidates(name, Filters())
        if match.is_doubtful and not match.sure and match.score < _TAUGHT
        if match.found.source not in settled_sources
    ]
    if not matches:
        return []
    objects = [match.found for match in matches]
    alike = likeness(objects, objects, finder.learned().signatures(name))
    # An answer also settles the hit's look-alikes, and a stronger hit misleads more.
    worth = np.array([match.score for match in matches]) * np.sqrt(alike.sum(axis=1))
    chosen = []
    for _ in range(min(k, len(matches))):
        row = int(worth.argmax())
        chosen.append(matches[row].found.evidence(matches[row].score))
        worth *= 1 - alike[row]
        worth[row] = -1
    return chosen
