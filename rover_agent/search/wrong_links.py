"""What a rejection says where the name is that of one object."""

from collections.abc import Sequence
from dataclasses import replace

from rover_agent.geometry import Floats
from rover_agent.search.feedback import Feedback
from rover_agent.store.records import StoredObject


class WrongLinks(Feedback):
    """Views that are not the named object. Only their own tracks go, and no score changes.

    They were linked to it for their likeness, so their look-alikes are the object itself.
    """

    def __init__(self, rejected: Sequence[StoredObject]) -> None:
        super().__init__([replace(found, entity=None) for found in rejected], [], {})
        self._tracks = {found.track for found in rejected} - {None}

    def refuses(self, found: StoredObject) -> bool:
        return found.track in self._tracks or super().refuses(found)

    def adjusted(self, objects: Sequence[StoredObject], scores: Floats) -> Floats:
        return scores
