"""The training-free working space: Link, Sift and Weave for a list of groundings.

Weave is worked out on reading, so a forgotten object leaves no trace in other entries.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from rover_agent.evidence import Related, Relation, WorkingEntry
from rover_agent.geometry import iou
from rover_agent.memory.records import Grounding, StoredObject
from rover_agent.memory.scoring import phrase_of

# Tuned with benchmarks/weave.py.
_RELATED = 3
_SAME_OBJECT_IOU = 0.6
_SIMILAR = 0.82
_SAME_LABEL_BONUS, _SAME_QUESTION_BONUS, _SAME_GUESS_BONUS = 0.2, 0.2, 0.3


def weave(
    groundings: Sequence[Grounding], objects: Mapping[int, StoredObject], last: int | None = None
) -> list[WorkingEntry]:
    """Entries for the `last` groundings, or for all of them."""
    wanted = groundings if last is None else groundings[max(0, len(groundings) - last) :]
    held = [(g, objects[g.object_id]) for g in groundings if g.object_id in objects]
    if not held:
        return []
    vectors = np.stack([found.percept.vector for _, found in held])
    boxes = np.array([found.percept.box for _, found in held], np.float32)
    frames = np.array([found.frame_id for _, found in held])
    entities = np.array([found.entity or -1 for _, found in held])
    labels = np.array([found.percept.label for _, found in held])
    guesses = [found.percept.guesses or {} for _, found in held]
    questions = np.array([phrase_of(grounding.question) for grounding, _ in held])
    steps = np.array([grounding.step for grounding, _ in held])

    def related(grounding: Grounding, found: StoredObject) -> tuple[Related, ...]:
        own = found.percept.guesses or {}
        agreement = [
            sum(min(p, other.get(name, 0)) for name, p in own.items()) for other in guesses
        ]
        likeness = (
            (vectors @ found.percept.vector).round(3)
            + _SAME_LABEL_BONUS * (labels == found.percept.label)
            + _SAME_GUESS_BONUS * np.array(agreement)
            + _SAME_QUESTION_BONUS * (questions == phrase_of(grounding.question))
        )
        same_image = frames == found.frame_id
        overlap = iou(boxes, np.array([found.percept.box], np.float32))[:, 0]
        same_object = (same_image & (overlap >= _SAME_OBJECT_IOU)) | (
            entities == (found.entity or 0)
        )
        relevance = (
            np.where(same_image | same_object, np.maximum(likeness, _SIMILAR), likeness)
            + same_object
        )
        # Calls of one turn run in no order, so only earlier turns count as earlier.
        rows = np.flatnonzero((steps < grounding.turn_start) & (relevance >= _SIMILAR))
        chosen: dict[int, Related] = {}
        for row in sorted(rows, key=lambda row: (-relevance[row], -steps[row])):
            earlier, other = held[row]
            relation: Relation = "same image" if same_image[row] else "similar"
            link = Related(
                step=earlier.step,
                relation="same object" if same_object[row] else relation,
                evidence=other.evidence(earlier.score),
            )
            chosen.setdefault(other.id, link)
            if len(chosen) == _RELATED:
                break
        return tuple(chosen.values())

    return [
        WorkingEntry(
            evidence=found.evidence(grounding.score),
            step=grounding.step,
            question=grounding.question,
            surroundings=found.percept.surroundings,
            related=related(grounding, found),
        )
        for grounding in wanted
        if (found := objects.get(grounding.object_id)) is not None
    ]
