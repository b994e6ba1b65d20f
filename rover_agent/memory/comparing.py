"""What appeared, disappeared or moved between two photos."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np
from PIL import Image

from rover_agent.errors import RoverError
from rover_agent.evidence import Comparison, Evidence, Move
from rover_agent.geometry import Floats, inside, iou
from rover_agent.media.access import Access
from rover_agent.media.differences import Overlay, overlay
from rover_agent.memory.pictures import Gallery
from rover_agent.perception.tiling import to_fractions, whole_window
from rover_agent.search.contents import Contents, is_thing
from rover_agent.search.finder import Finder
from rover_agent.store.records import Filters


@dataclass(frozen=True)
class ComparisonSettings:
    """Measured with benchmarks/compare.py."""

    # Two photos show one view if this share of them agrees.
    same_view: float = 0.6
    # Their aspect ratios may differ by this share.
    stretch: float = 0.1
    # An unsure thing takes part from this clarity on.
    min_clarity: float = 0.2
    # A thing whose box has changed less than this is still there, whatever the models say.
    min_changed: float = 0.25
    # A change is sure if this much of the box has changed, and both photos show this much of it.
    sure_changed: float = 0.4
    sure_shared: float = 0.9
    # Boxes that overlap this much are in one place.
    same_place: float = 0.6
    # Two views with this cosine may be of one object, and from the second on they surely are.
    alike: float = 0.82
    surely_alike: float = 0.88
    # A thing that has this share of its box under another change may only be hidden, or its part.
    covered: float = 0.7


COMPARISON = ComparisonSettings()


class _Thing(NamedTuple):
    hit: Evidence
    vector: Floats
    # In fractions of a photo.
    box: Floats


class Photo(NamedTuple):
    preview: Image.Image
    things: list[_Thing]

    @property
    def aspect(self) -> float:
        return self.preview.width / self.preview.height


def photo_to_compare(finder: Finder, source: str) -> Photo:
    """Return a remembered photo's reduced copy and its clear things."""
    objects = {found.id: found for found in finder.objects_where(Filters(sources=(source,)))}
    scene = next(iter(objects.values()), None)
    if scene is None or scene.frame is not None:
        raise RoverError(f"{source} is not a photo. To compare moments of a video, use `changes`.")
    preview, size = Gallery(finder, Access()).preview(scene)
    things = []
    for hit in Contents(finder).of_source(source):
        if is_thing(hit.label) and (hit.sure or hit.score >= COMPARISON.min_clarity):
            (box,) = to_fractions(np.array([hit.box], np.float32), whole_window(size))
            things.append(_Thing(hit, objects[hit.id].percept.vector, box))
    return Photo(preview, things)


def compared(before: Photo, after: Photo) -> Comparison:
    """Return the changes. In one view, each must show in the pixels as well as to the models."""
    laid = overlay(before.preview, after.preview)
    is_same_shape = math.isclose(before.aspect, after.aspect, rel_tol=COMPARISON.stretch)
    if laid.agreement < COMPARISON.same_view or not is_same_shape:
        return Comparison(
            appeared=_surplus(after.things, before.things),
            disappeared=_surplus(before.things, after.things),
            moved=[],
            same_view=False,
        )
    later = [thing._replace(box=laid.in_first(thing.box[None])[0]) for thing in after.things]
    gone = _only_in(before.things, later, laid)
    new = _only_in(later, before.things, laid)
    pairs = _same_objects(gone, new)
    paired = {thing.hit.id for pair in pairs for thing in pair}
    moves = [_move(*pair) for pair in pairs]
    traced = {hit.id for move in moves for hit in (move.before, move.after) if hit.sure}
    return Comparison(
        appeared=[_judged(thing, gone, traced) for thing in new if thing.hit.id not in paired],
        disappeared=[_judged(thing, new, traced) for thing in gone if thing.hit.id not in paired],
        moved=moves,
        same_view=True,
    )


def _with_sure(hit: Evidence, is_sure: bool) -> Evidence:
    return hit.model_copy(update={"sure": hit.sure and bool(is_sure)})


def _boxes(things: Sequence[_Thing]) -> Floats:
    return np.array([thing.box for thing in things], np.float32).reshape(-1, 4)


def _surplus(things: Sequence[_Thing], others: Sequence[_Thing]) -> list[Evidence]:
    """The sure things of each name beyond the number that the other photo may have."""
    unmatched = Counter(other.hit.label for other in others)
    surplus = []
    for thing in things:
        unmatched[thing.hit.label] -= 1
        if unmatched[thing.hit.label] < 0 and thing.hit.sure:
            surplus.append(_with_sure(thing.hit, False))
    return surplus


def _only_in(things: Sequence[_Thing], others: Sequence[_Thing], laid: Overlay) -> list[_Thing]:
    """The things whose place shows something else in the other photo, or lies outside it."""
    in_place = iou(_boxes(things), _boxes(others)) >= COMPARISON.same_place
    changes: list[_Thing] = []
    for thing, row in zip(things, in_place, strict=True):
        changed, shared = laid.shares(thing.box)
        is_kept = any(_is_same_kind(thing, other) for other in compress(others, row))
        is_out_of_view = shared < 1 - COMPARISON.covered
        if is_kept or (changed < COMPARISON.min_changed and not is_out_of_view):
            continue
        if not thing.hit.sure and _is_covered(thing, changes):
            continue
        is_sure = changed >= COMPARISON.sure_changed and shared >= COMPARISON.sure_shared
        changes.append(thing._replace(hit=_with_sure(thing.hit, is_sure)))
    return changes


def _is_same_kind(first: _Thing, second: _Thing) -> bool:
    return first.hit.label == second.hit.label or _are_surely_alike(first, second)


def _are_surely_alike(first: _Thing, second: _Thing) -> bool:
    return bool(first.vector @ second.vector >= COMPARISON.surely_alike)


def _is_covered(thing: _Thing, others: Sequence[_Thing]) -> bool:
    return bool((inside(thing.box[None], _boxes(others)) >= COMPARISON.covered).any())


def _judged(thing: _Thing, opposite: Sequence[_Thing], traced: Collection[int]) -> Evidence:
    """What came or went may only be hidden in the other photo, or be an untraced one that moved."""
    untraced = {other.hit.label for other in opposite if other.hit.id not in traced}
    is_sure = thing.hit.label not in untraced and not _is_covered(thing, opposite)
    return _with_sure(thing.hit, is_sure)


def _same_objects(gone: Sequence[_Thing], new: Sequence[_Thing]) -> list[tuple[_Thing, _Thing]]:
    from scipy.optimize import linear_sum_assignment  # slow to import

    if not gone or not new:
        return []
    cosines = np.array([[one.vector @ other.vector for other in new] for one in gone])
    are_one_kind = np.array([[_is_same_kind(one, other) for other in new] for one in gone])
    likeness = cosines * (are_one_kind & (cosines >= COMPARISON.alike))
    rows, columns = linear_sum_assignment(likeness, maximize=True)
    return [(gone[i], new[j]) for i, j in zip(rows, columns, strict=True) if likeness[i, j] > 0]


def _move(before: _Thing, after: _Thing) -> Move:
    is_sure = _are_surely_alike(before, after) and before.hit.sure and after.hit.sure
    return Move(before=_with_sure(before.hit, is_sure), after=_with_sure(after.hit, is_sure))
