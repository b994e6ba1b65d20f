"""New examples and rejections, held against the lessons that there are."""

from collections.abc import Iterable, Sequence
from itertools import compress

import numpy as np

from rover_agent.errors import RoverError
from rover_agent.evidence import Box
from rover_agent.geometry import Floats, inside, iou
from rover_agent.quoting import quoted
from rover_agent.search.merging import MERGING
from rover_agent.store.lessons import PictureRecord


def unmatched(boxes: Sequence[Box], others: Sequence[Box]) -> list[Box]:
    """Return those of `boxes` that are on none of the things which `others` are on."""
    overlaps = iou(_corners(boxes), _corners(others)).max(axis=1, initial=0)
    return list(compress(boxes, overlaps <= MERGING.same_object_iou))


def _left_out(picture: PictureRecord, boxes: Sequence[Box]) -> list[Box]:
    """Those that a fully marked picture denies. It says nothing of the areas that it ignores."""
    unmarked = unmatched(boxes, picture.boxes) if picture.is_complete else []
    shares = inside(_corners(unmarked), _corners(picture.ignored)).max(axis=1, initial=0)
    return list(compress(unmarked, shares <= MERGING.same_object_iou))


def _corners(boxes: Sequence[Box]) -> Floats:
    return np.array(boxes, np.float32).reshape(-1, 4)


def says_more(name: str, source: str, new: PictureRecord, held: Iterable[PictureRecord]) -> bool:
    """Return whether a picture's marks add to those that are held. Raises if they deny them."""
    twins = [old for old in held if old.digest == new.digest]
    for old in twins:
        if denied := [*_left_out(new, old.boxes), *_left_out(old, new.boxes)]:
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
