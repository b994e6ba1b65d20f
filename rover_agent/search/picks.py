"""Choosing one of several like objects in a picture, such as the second from the left."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from rover_agent.geometry import Floats, areas
from rover_agent.language.phrasing import pick_phrase
from rover_agent.language.structure import Order, Pick
from rover_agent.search.layout import are_apart, distance
from rover_agent.search.matches import Check, Match


@dataclass(frozen=True)
class PickSettings:
    """Tuned with benchmarks/descriptions.py."""

    # A candidate with this share of the best one's score is as likely to be real as not...
    even_share: float = 0.5
    # ...and its odds grow with this power of the share.
    steepness: float = 5.0
    # One that a plain search would not list is real with this share of that chance.
    faint_weight: float = 0.5
    # Who says "the left one" usually sees two. This is the weight of there being only one.
    alone: float = 0.05
    # The chance from which the choice is sure.
    sure: float = 0.85
    # Closer than this share of their size, two objects are too level for a sure choice.
    level: float = 0.1


PICKING = PickSettings()


def _centres(boxes: Floats) -> Floats:
    return (boxes[:, :2] + boxes[:, 2:]) / 2


def _towards(x: int, y: int) -> Callable[[Floats], Floats]:
    return lambda boxes: -(_centres(boxes) @ np.array([x, y], np.float32))


# What each order sorts by, the least first, in pixels.
_KEYS: dict[Order, Callable[[Floats], Floats]] = {
    "leftmost": _towards(-1, 0),
    "rightmost": _towards(1, 0),
    "top": _towards(0, -1),
    "bottom": _towards(0, 1),
    "top left": _towards(-1, -1),
    "top right": _towards(1, -1),
    "bottom left": _towards(-1, 1),
    "bottom right": _towards(1, 1),
    "largest": lambda boxes: -np.sqrt(areas(boxes)),
    "smallest": lambda boxes: np.sqrt(areas(boxes)),
    "tallest": lambda boxes: boxes[:, 1] - boxes[:, 3],
    "shortest": lambda boxes: boxes[:, 3] - boxes[:, 1],
    # What is closer to the camera ends lower in the picture.
    "in front": lambda boxes: -boxes[:, 3],
    "at the back": lambda boxes: boxes[:, 3],
}
# The half of the picture in which a lone object must lie, to be "the one on the left".
_SIDES: dict[Order, tuple[int, int]] = {
    "leftmost": (-1, 0),
    "rightmost": (1, 0),
    "top": (0, -1),
    "bottom": (0, 1),
    "top left": (-1, -1),
    "top right": (1, -1),
    "bottom left": (-1, 1),
    "bottom right": (1, 1),
}


def picked(
    pick: Pick, matches: Sequence[Match], anchors: Sequence[Match], size: tuple[int, int]
) -> list[Match]:
    """Return the matches of one picture of this size, of which at most one still holds.

    `anchors` are what "nearest" and "farthest" are measured from.
    """
    if pick.other is None:
        return _chosen_among(pick, matches, anchors, size)
    # An object is no anchor for itself, so one that has no other takes no part.
    is_measured = np.isfinite(_distances(_boxes(matches), anchors))
    places = np.flatnonzero(is_measured).tolist()
    results = _refused(pick, matches, f"nothing to be {pick_phrase(pick)}", is_sure=False)
    measured = _chosen_among(pick, [matches[at] for at in places], anchors, size)
    for at, match in zip(places, measured, strict=True):
        results[at] = match
    return results


def _chosen_among(
    pick: Pick, matches: Sequence[Match], anchors: Sequence[Match], size: tuple[int, int]
) -> list[Match]:
    if len(matches) < pick.rank:
        return _refused(pick, matches, f"only {len(matches)}", is_sure=all(m.sure for m in matches))
    boxes = _boxes(matches)
    keys = _keys(pick, boxes, anchors, size)
    chances = _chances(matches, keys, pick.rank)
    chosen = int(chances.argmax())
    is_sure = bool(
        chances[chosen] >= PICKING.sure
        and _stands_out(chosen, keys, boxes)
        and all(match.sure for match, key in zip(matches, keys, strict=True) if key < keys[chosen])
        and _deserves_the_name(pick.order, matches, boxes[chosen], size)
        and all(anchor.sure for anchor in anchors)
        # The views of a recording are from different moments.
        and matches[chosen].found.frame is None
    )
    instead = f"not the one {pick_phrase(pick)}"
    weights = chances / chances[chosen]
    # The likeliest choice comes first, however faint it is beside the others.
    limits = matches[chosen].score / np.maximum([match.score for match in matches], 1e-9)
    results = []
    for at, match in enumerate(matches):
        weight = float(weights[at] * min(1, limits[at]))
        holds = at == chosen
        check = Check(weight, holds, is_sure, instead, surely_fails=is_sure and not holds)
        results.append(match.after(pick, check))
    return results


def _refused(pick: Pick, matches: Sequence[Match], instead: str, *, is_sure: bool) -> list[Match]:
    check = Check(0.0, False, False, instead, surely_fails=is_sure)
    return [match.after(pick, check) for match in matches]


def _boxes(matches: Sequence[Match]) -> Floats:
    return np.array([match.found.percept.box for match in matches], np.float32).reshape(-1, 4)


def _keys(pick: Pick, boxes: Floats, anchors: Sequence[Match], size: tuple[int, int]) -> Floats:
    if pick.order == "middle":
        across = _centres(boxes)[:, 0]
        middle = np.median(across) if len(boxes) % 2 and len(boxes) > 1 else size[0] / 2
        return np.asarray(np.abs(across - middle))
    if pick.other is None:
        return _KEYS[pick.order](boxes)
    distances = _distances(boxes, anchors)
    return np.asarray(distances if pick.order == "nearest" else -distances)


def _distances(boxes: Floats, anchors: Sequence[Match]) -> Floats:
    """From each box to the nearest anchor that is another object. Infinite if there is none."""
    own = boxes[:, None]
    others = _boxes(anchors)[None]
    distances = np.where(are_apart(own, others), distance(own, others), np.inf)
    return np.asarray(distances.min(axis=1, initial=np.inf))


def _chances(matches: Sequence[Match], keys: Floats, rank: int) -> Floats:
    """The chance that each is real, and has just `rank - 1` real ones before it."""
    scores = np.maximum([match.score for match in matches], 1e-9)
    odds = PICKING.steepness * np.log(scores / scores.max() / PICKING.even_share)
    real = np.where([match.sure for match in matches], np.maximum(expit(odds), 0.5), expit(odds))
    real *= np.where([match.is_instance for match in matches], 1, PICKING.faint_weight)
    order = np.argsort(keys, kind="stable")
    chances = np.zeros(len(matches))
    # The distribution of how many real ones have been passed.
    passed = np.zeros(rank)
    passed[0] = 1
    for place, at in enumerate(order):
        none_later = np.prod(1 - real[order[place + 1 :]]) if rank == 1 else 0
        chances[at] = real[at] * passed[-1] * (1 - (1 - PICKING.alone) * none_later)
        passed = np.convolve(passed, [1 - real[at], real[at]])[:rank]
    chances += 1e-30
    return np.asarray(chances / chances.sum(), np.float32)


def _stands_out(chosen: int, keys: Floats, boxes: Floats) -> bool:
    margins = np.abs(np.delete(keys, chosen) - keys[chosen])
    return bool((margins >= PICKING.level * np.sqrt(areas(boxes)[chosen])).all())


def _deserves_the_name(
    order: Order, matches: Sequence[Match], box: Floats, size: tuple[int, int]
) -> bool:
    """Whether the chosen box is what the order says, and not merely the best of a poor choice."""
    sure_count = sum(match.sure for match in matches)
    is_on_its_side = _is_on_its_side(order, box, size)
    if len(matches) == 1:
        return is_on_its_side
    if sure_count < 2:
        return False
    if order == "middle":
        return is_on_its_side or sure_count == len(matches) == 3
    is_corner = all(_SIDES.get(order, (0, 0)))
    return is_on_its_side or not is_corner


def _is_on_its_side(order: Order, box: Floats, size: tuple[int, int]) -> bool:
    from_middle = _centres(box[None])[0] / size - 0.5
    if order == "middle":
        return bool(abs(from_middle[0]) < 1 / 6)
    return bool((from_middle * _SIDES.get(order, (0, 0)) >= 0).all())
