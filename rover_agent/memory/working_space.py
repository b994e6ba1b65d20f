"""The training-free working space: Link, Sift and Weave for a list of groundings.

Weave is worked out on reading, so a forgotten object leaves no trace in other entries.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rover_agent.evidence import Related, Relation, WorkingEntry
from rover_agent.geometry import iou
from rover_agent.search.queries import phrase_of
from rover_agent.store.records import Grounding, StoredObject


@dataclass(frozen=True)
class WeaveSettings:
    """Tuned with benchmarks/weave.py."""

    related: int = 3
    # Two boxes in a frame are on one object if they nearly coincide, or overlap well and have one
    # label. A chair in front of a sofa shares much of its box, but not its label.
    coinciding_iou: float = 0.9
    same_label_iou: float = 0.7
    similar: float = 0.82
    same_label_bonus: float = 0.2
    same_question_bonus: float = 0.2
    same_guess_bonus: float = 0.3


_SETTINGS = WeaveSettings()


class WorkingSpace:
    """A thread's groundings as arrays, so that weaving one entry is one pass over them.

    An object that was grounded many times has one row, which `_rows` gives for each grounding.
    """

    def __init__(
        self, groundings: Sequence[Grounding], objects: Mapping[int, StoredObject]
    ) -> None:
        self._objects = objects
        self._held = [grounding for grounding in groundings if grounding.object_id in objects]
        ids, self._rows = np.unique([g.object_id for g in self._held], return_inverse=True)
        distinct = [objects[object_id] for object_id in ids.tolist()]
        self._ids = ids
        self._vectors = np.array([found.percept.vector for found in distinct])
        self._boxes = np.array([found.percept.box for found in distinct], np.float32)
        self._frames = np.array([found.frame_id for found in distinct])
        self._entities = np.array([found.entity or -1 for found in distinct])
        self._labels = np.array([found.percept.label for found in distinct])
        self._guesses = _guess_columns(distinct)
        phrases = {question: phrase_of(question) for question in {g.question for g in self._held}}
        self._phrases = np.array([phrases[g.question] for g in self._held], object)
        self._steps = np.array([grounding.step for grounding in self._held])

    def entries(self, wanted: Sequence[Grounding]) -> list[WorkingEntry]:
        """Entries for those of the `wanted` groundings whose objects are still held."""
        return [
            WorkingEntry(
                evidence=grounding.evidence(found),
                step=grounding.step,
                question=grounding.question,
                surroundings=found.percept.surroundings,
                related=self._related(grounding, found),
            )
            for grounding in wanted
            if (found := self._objects.get(grounding.object_id)) is not None
        ]

    def _likeness(self, grounding: Grounding, found: StoredObject) -> NDArray[np.float64]:
        agreement = np.zeros(len(self._labels))
        for name, probability in (found.percept.guesses or {}).items():
            agreement += np.minimum(probability, self._guesses[name])
        of_objects = (
            (self._vectors @ found.percept.vector).round(3)
            + _SETTINGS.same_label_bonus * (self._labels == found.percept.label)
            + _SETTINGS.same_guess_bonus * agreement
        )
        same_question = self._phrases == phrase_of(grounding.question)
        return np.asarray(of_objects[self._rows] + _SETTINGS.same_question_bonus * same_question)

    def _shows_same_object(self, found: StoredObject) -> NDArray[np.bool_]:
        """For each object. Looking alike is never enough, since things come in many copies."""
        overlap = iou(self._boxes, np.array([found.percept.box], np.float32))[:, 0]
        same_label = self._labels == found.percept.label
        needed = np.where(same_label, _SETTINGS.same_label_iou, _SETTINGS.coinciding_iou)
        same_place = (self._frames == found.frame_id) & (overlap >= needed)
        same_entity = self._entities == (found.entity or 0)
        return np.asarray(same_place | same_entity)

    def _related(self, grounding: Grounding, found: StoredObject) -> tuple[Related, ...]:
        same_image = (self._frames == found.frame_id)[self._rows]
        same_object = self._shows_same_object(found)[self._rows]
        likeness = self._likeness(grounding, found)
        at_least_similar = np.maximum(likeness, _SETTINGS.similar)
        relevance = np.where(same_image | same_object, at_least_similar, likeness) + same_object
        # Calls of one turn run in no order, so only earlier turns count as earlier.
        is_earlier = self._steps < grounding.turn_start
        is_other = (self._ids != found.id)[self._rows]
        places = np.flatnonzero(is_earlier & is_other & (relevance >= _SETTINGS.similar))
        chosen: dict[int, Related] = {}
        for place in places[np.lexsort((-self._steps[places], -relevance[places]))]:
            earlier = self._held[place]
            if earlier.object_id in chosen:
                continue
            relation: Relation = "same image" if same_image[place] else "similar"
            chosen[earlier.object_id] = Related(
                step=earlier.step,
                relation="same object" if same_object[place] else relation,
                evidence=earlier.evidence(self._objects[earlier.object_id]),
            )
            if len(chosen) == _SETTINGS.related:
                break
        return tuple(chosen.values())


def _guess_columns(objects: Sequence[StoredObject]) -> dict[str, NDArray[np.float64]]:
    """For each class, the probability that the detector gave it in each object."""
    columns: dict[str, NDArray[np.float64]] = {}
    for row, found in enumerate(objects):
        for name, probability in (found.percept.guesses or {}).items():
            if name not in columns:
                columns[name] = np.zeros(len(objects))
            columns[name][row] = probability
    return columns


def weave(
    groundings: Sequence[Grounding], objects: Mapping[int, StoredObject], last: int | None = None
) -> list[WorkingEntry]:
    """Entries for the `last` groundings, or for all of them."""
    wanted = groundings if last is None else groundings[max(0, len(groundings) - last) :]
    return WorkingSpace(groundings, objects).entries(wanted)
