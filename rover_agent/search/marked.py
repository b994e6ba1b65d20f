"""In the pictures that a name was taught from, the user is right."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from rover_agent.geometry import Floats, inside, iou
from rover_agent.search.feedback import Feedback
from rover_agent.search.merging import MERGING
from rover_agent.search.queries import Query, TextQuery
from rover_agent.search.taught import TaughtQuery
from rover_agent.store.lessons import HeadRecord, PictureRecord
from rover_agent.store.records import StoredObject

# The score of a box that was taught.
EXAMPLE_SCORE = 1.0


class MarkedQuery(TaughtQuery):
    """A taught name's query, which finds nothing in a fully marked photo but what was marked."""

    def __init__(
        self,
        name: str,
        by_name: TextQuery,
        head: HeadRecord,
        detections: Mapping[int, float],
        unfamiliar: Collection[int],
        fully_marked: Mapping[int, PictureRecord],
    ) -> None:
        super().__init__(name, by_name, head, detections)
        self._unfamiliar = unfamiliar
        # By frame id.
        self._fully_marked = fully_marked

    def scores(self, objects: Sequence[StoredObject]) -> Floats:
        is_denied = [self._is_denied(found) for found in objects]
        return np.where(is_denied, np.float32(0), super().scores(objects))

    def may_be_sure(self, found: StoredObject) -> bool:
        """What is too unlike the marked examples is not, nor what a leading head has not found."""
        is_passed_over = self.head_leads and not self.is_detected(found)
        return found.id not in self._unfamiliar and not is_passed_over

    def _is_denied(self, found: StoredObject) -> bool:
        if (picture := self._fully_marked.get(found.frame_id)) is None:
            return False
        box = np.array([found.percept.box], np.float32)
        on_marked = iou(box, np.array(picture.boxes, np.float32).reshape(-1, 4))
        in_ignored = inside(box, np.array(picture.ignored, np.float32).reshape(-1, 4))
        share = max(on_marked.max(initial=0), in_ignored.max(initial=0))
        return bool(share <= MERGING.same_object_iou)


def with_feedback(
    query: Query, objects: Sequence[StoredObject], scores: Floats, feedback: Feedback
) -> Floats:
    """Return the scores with the feedback in them. No rejected look-alike lowers an example."""
    adjusted = feedback.adjusted(objects, scores)
    if not isinstance(query, TaughtQuery):
        return adjusted
    is_example = [query.detections.get(found.id) == EXAMPLE_SCORE for found in objects]
    return np.where(is_example, scores, adjusted)
