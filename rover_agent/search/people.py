"""Queries such as "woman", for which the detector knows only "person"."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from rover_agent.geometry import Floats, Ints, iou
from rover_agent.perception.perceiver import Perceiver
from rover_agent.perception.percepts import LOGIT_SCALE
from rover_agent.search.merging import MERGING
from rover_agent.search.queries import TextQuery, phrase_of
from rover_agent.store.records import StoredObject

KINDS_OF_PEOPLE = ("man", "woman", "boy", "girl")


class PersonQuery(TextQuery):
    """A person, who then competes with the other kinds of people.

    By its own vector, "woman" suits a handbag or long hair better than a whole person.
    """

    def __init__(
        self, text: str, perceiver: Perceiver, class_lists: Sequence[tuple[str, ...]]
    ) -> None:
        super().__init__(text, perceiver, class_lists)
        self._person = TextQuery("person", perceiver, class_lists)
        self._kinds = perceiver.embed_phrases(KINDS_OF_PEOPLE)
        self._wanted = KINDS_OF_PEOPLE.index(phrase_of(text))
        self.probe = self._person.probe
        self.detector_classes = self._person.detector_classes
        self.is_detector_name = False

    def scores(self, objects: Sequence[StoredObject]) -> Floats:
        vectors = np.stack([found.percept.vector for found in objects])
        logits = LOGIT_SCALE * vectors @ self._kinds.T
        share_of_best = np.exp(logits[:, self._wanted] - logits.max(axis=1))
        as_person = self._person.scores(objects)
        # A loose box on a woman's coat may look like a man, so a person's clearest box decides.
        deciding = _clearest_boxes(objects, as_person)
        return np.asarray(as_person * share_of_best[deciding], np.float32)

    def sure_from(self, searched: int) -> float:
        """Looks alone never make it sure."""
        return float("inf")


def _clearest_boxes(objects: Sequence[StoredObject], scores: Floats) -> Ints:
    """For each object, the row of the best box on the same thing, which may be its own."""
    rows_by_frame = defaultdict(list)
    for row, found in enumerate(objects):
        rows_by_frame[found.frame_id].append(row)
    clearest = np.arange(len(objects))
    for rows in rows_by_frame.values():
        boxes = np.array([objects[row].percept.box for row in rows], np.float32)
        is_same = iou(boxes, boxes) > MERGING.same_object_iou
        best = np.where(is_same, scores[rows], -1).argmax(axis=1)
        clearest[rows] = np.array(rows)[best]
    return clearest


def text_query(
    text: str, perceiver: Perceiver, class_lists: Sequence[tuple[str, ...]]
) -> TextQuery:
    """Return the kind of query that suits the words."""
    kind = PersonQuery if phrase_of(text) in KINDS_OF_PEOPLE else TextQuery
    return kind(text, perceiver, class_lists)
