"""How well boxes stand in a relation, from 0 to 1. It holds from `LAYOUT.holds` on.

Boxes lie along the last axis of each array, and the other axes broadcast.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from rover_agent.geometry import Floats
from rover_agent.language.structure import RelationKind
from rover_agent.search.merging import MERGING

_X = 0
_Y = 1
# Boxes show neither depth nor grip, so they can make these likely, but never sure.
NEVER_SURE: frozenset[RelationKind] = frozenset({"in front of", "behind", "holding"})


@dataclass(frozen=True)
class LayoutSettings:
    """Tuned with benchmarks/descriptions.py."""

    # The fit from which a relation holds, and from which it is sure.
    holds: float = 0.5
    sure: float = 0.9
    # A direction holds once the centres are this share of the boxes' mean extent apart.
    offset: float = 0.5
    # The width of the doubtful band around each limit.
    softness: float = 0.1
    # The widest gap between two near objects, and two that touch, in the larger one's size.
    near_gap: float = 1.0
    touching_gap: float = 0.1
    # The share of a box that must lie within another, to be in it.
    inside_share: float = 0.6


LAYOUT = LayoutSettings()


class _Boxes(NamedTuple):
    """The last axis of each field is x and y."""

    low: Floats
    high: Floats

    @classmethod
    def of(cls, corners: Floats) -> "_Boxes":
        return cls(corners[..., :2], corners[..., 2:])

    @property
    def centre(self) -> Floats:
        return (self.low + self.high) / 2

    @property
    def extent(self) -> Floats:
        return np.asarray(np.maximum(self.high - self.low, 1))

    @property
    def area(self) -> Floats:
        return np.asarray(self.extent.prod(axis=-1))


def _beyond(value: NDArray[np.floating], limit: float) -> Floats:
    return np.asarray(expit((value - limit) / LAYOUT.softness))


def _overlap(own: _Boxes, other: _Boxes) -> Floats:
    """The length that they share along each axis, which is negative across a gap."""
    return np.minimum(own.high, other.high) - np.maximum(own.low, other.low)


def _shared_area(own: _Boxes, other: _Boxes) -> Floats:
    return np.asarray(_overlap(own, other).clip(min=0).prod(axis=-1))


def _gap(own: _Boxes, other: _Boxes) -> Floats:
    """The distance between their nearest edges, in the larger one's size."""
    distance = np.linalg.norm(_overlap(own, other).clip(max=0), axis=-1)
    return np.asarray(distance / np.sqrt(np.maximum(own.area, other.area)))


def _before(own: _Boxes, other: _Boxes, axis: int) -> Floats:
    offset = (other.centre - own.centre) / ((own.extent + other.extent) / 2)
    return _beyond(offset[..., axis], LAYOUT.offset)


def _near(own: _Boxes, other: _Boxes) -> Floats:
    return np.asarray(1 / (1 + (_gap(own, other) / LAYOUT.near_gap) ** 2))


def _touching(own: _Boxes, other: _Boxes) -> Floats:
    return np.asarray(1 / (1 + (_gap(own, other) / LAYOUT.touching_gap) ** 2))


def _inside(own: _Boxes, other: _Boxes) -> Floats:
    return _beyond(_shared_area(own, other) / own.area, LAYOUT.inside_share)


def _on(own: _Boxes, other: _Boxes) -> Floats:
    """It stands over the other, with its foot on it, and is not down among the other's legs."""
    over = _overlap(own, other)[..., _X] / np.minimum(own.extent, other.extent)[..., _X]
    is_higher = _beyond((other.high - own.high)[..., _Y] / own.extent[..., _Y], -0.25)
    starts_higher = _beyond((other.high - own.low)[..., _Y] / other.extent[..., _Y], 0.1)
    return np.asarray(_beyond(over, 0.5) * _touching(own, other) * is_higher * starts_higher)


def _holding(own: _Boxes, other: _Boxes) -> Floats:
    return np.asarray(_touching(own, other) * _beyond(np.log(own.area / other.area), 0))


def _in_front(own: _Boxes, other: _Boxes) -> Floats:
    """What is closer to the camera ends lower in the picture. Of two level ones, neither is."""
    lower = (own.high - other.high)[..., _Y] / np.minimum(own.extent, other.extent)[..., _Y]
    across = _overlap(own, other)[..., _X] / np.minimum(own.extent, other.extent)[..., _X]
    return np.asarray(_beyond(lower, 0) * _beyond(across, 0) * _near(own, other))


_FITS: dict[RelationKind, Callable[[_Boxes, _Boxes], Floats]] = {
    "left of": lambda own, other: _before(own, other, _X),
    "right of": lambda own, other: _before(other, own, _X),
    "above": lambda own, other: _before(own, other, _Y),
    "below": lambda own, other: _before(other, own, _Y),
    "on": _on,
    "in": _inside,
    "near": _near,
    "with": _touching,
    "holding": _holding,
    "in front of": _in_front,
    "behind": lambda own, other: _in_front(other, own),
}


def fit(kind: RelationKind, own: Floats, other: Floats) -> Floats:
    """Return how well `own` stands in the relation to `other`. "Between" has its own function."""
    return np.asarray(_FITS[kind](_Boxes.of(own), _Boxes.of(other)) * are_apart(own, other))


def fit_between(own: Floats, first: Floats, second: Floats) -> Floats:
    """Return how well `own` lies on the way from `first` to `second`."""
    boxes = _Boxes.of(own)
    start = _Boxes.of(first)
    end = _Boxes.of(second)
    way = end.centre - start.centre
    from_start = boxes.centre - start.centre
    along = (from_start * way).sum(axis=-1) / np.maximum((way**2).sum(axis=-1), 1)
    aside = np.linalg.norm(from_start - along[..., None] * way, axis=-1)
    leeway = (np.sqrt(boxes.area) + np.sqrt(np.maximum(start.area, end.area))) / 2
    is_within = _beyond(2 * np.minimum(along, 1 - along), 0.2)
    are_three = are_apart(own, first) * are_apart(own, second) * are_apart(first, second)
    return np.asarray(is_within * _beyond(1 - aside / leeway, 0) * are_three)


def distance(own: Floats, other: Floats) -> Floats:
    """Return the distance between the centres."""
    return np.asarray(np.linalg.norm(_Boxes.of(own).centre - _Boxes.of(other).centre, axis=-1))


def are_apart(own: Floats, other: Floats) -> Floats:
    """Return 0 for two boxes on one object, which stands in no relation to itself, and else 1."""
    first = _Boxes.of(own)
    second = _Boxes.of(other)
    shared = _shared_area(first, second)
    overlap = shared / (first.area + second.area - shared)
    return np.asarray(overlap <= MERGING.same_object_iou, np.float32)
