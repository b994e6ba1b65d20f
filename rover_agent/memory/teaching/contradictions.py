"""New examples and rejections, held against the lessons that there are."""

from collections.abc import Iterable, Sequence
from itertools import compress

import numpy as np

from rover_agent.errors import RoverError
from rover_agent.evidence import Box
from rover_agent.geometry import iou
from rover_agent.quoting import quoted
from rover_agent.search.merging import MERGING
from rover_agent.store.lessons import PictureRecord


def unmatched(boxes: Sequence[Box], others: Sequence[Box]) -> list[Box]:
    """Return those of `boxes` that are on none of the things which `others` are on."""
    first, second = (np.array(side, np.float32).reshape(-1, 4) for side in (boxes, others))
    overlaps = iou(first, second).max(axis=1, initial=0)
    return list(compress(boxes, overlaps <= MERGING.same_object_iou))


def says_more(name: str, source: str, new: PictureRecord, held: Iterable[PictureRecord]) -> bool:
    """Return whether a picture's marks add to those that are held. Raises if they deny them."""
    twins = [old for old in held if old.digest == new.digest]
    for old in twins:
        denied = unmatched(old.boxes, new.boxes) if new.is_complete else []
        denied += unmatched(new.boxes, old.boxes) if old.is_complete else []
        if denied:
            raise contradiction(name, source, denied[0], old.lesson)
    is_first_complete = new.is_complete and not any(old.is_complete for old in twins)
    marked = [box for old in twins for box in old.boxes]
    return is_first_complete or bool(unmatched(new.boxes, marked))


def contradiction(name: str, source: str, box: Box, lesson: int) -> RoverError:
    """`lesson` is 0 for the one that is being given."""
    place = f"whether {quoted(name)} is at {[round(edge) for edge in box]} in {source}"
    if not lesson:
        return RoverError(
            f"The examples hold one picture twice, and disagree on {place}. Give it once."
        )
    return RoverError(
        f"This contradicts lesson {lesson} on {place}. Nothing was changed. If that lesson was "
        "wrong or incomplete, undo it first."
    )
