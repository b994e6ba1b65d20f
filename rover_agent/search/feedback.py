"""What rejected hits say about the other hits for a name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rover_agent.geometry import Floats, Mask, inside, iou
from rover_agent.search.merging import MERGING
from rover_agent.store.records import StoredObject


@dataclass(frozen=True)
class RejectionSettings:
    """A Gaussian process on the logarithm of a score. Tuned with benchmarks/rejections.py."""

    # Likeness falls off at these rates with the cosine of two vectors, or of two signatures...
    vector_falloff: float = 5.0
    signature_falloff: float = 3.0
    # ...and with the square of the logarithm of two boxes' ratio of sizes, or of shapes.
    size_falloff: float = 1.0
    shape_falloff: float = 0.5
    # Where a rejected hit pulls, and one that was ranked above it and left standing.
    rejected: float = -0.7
    passed_over: float = 3.0
    noise: float = 1.0
    # A box that has this share within a standing hit, or around it, is a part or a group.
    nested_share: float = 0.5
    nested: float = -1.0
    # Many a rejected hit is a part of the thing, so a box around it may be the whole.
    around_rejected: float = 1.0
    # A hit with more above it was not met by reading down the list, and says nothing of those.
    most_passed_over: int = 60
    # One that is this like a rejected hit is not taken to be right, wherever it stood.
    too_alike: float = 0.9
    # One that is this like a rejected hit, and no more like a standing one, always falls.
    look_alike: float = 0.5
    # The rejections, the newest first, that pull at all.
    most_rejections: int = 200


FEEDBACK = RejectionSettings()


def likeness(
    first: Sequence[StoredObject], second: Sequence[StoredObject], signatures: Mapping[int, Floats]
) -> Floats:
    """Return (first, second), from 0 to 1. `signatures` stand in for vectors, by object id."""
    # Two taught detections are compared by their signatures, and two others by their vectors.
    signed = [np.array([found.id in signatures for found in side]) for side in (first, second)]
    cosines = _vectors(first) @ _vectors(second).T
    distances = FEEDBACK.vector_falloff * (1 - cosines)
    if signed[0].any() and signed[1].any():
        own, others = (
            np.stack([signatures[found.id] for found in side if found.id in signatures])
            for side in (first, second)
        )
        distances[np.ix_(*signed)] = FEEDBACK.signature_falloff * (1 - own @ others.T)
    # Many wrong hits are a part of the thing or a group of them, which only their size betrays.
    sizes, shapes = _log_sizes_and_shapes(first)
    other_sizes, other_shapes = _log_sizes_and_shapes(second)
    distances += FEEDBACK.size_falloff * np.subtract.outer(sizes, other_sizes) ** 2
    distances += FEEDBACK.shape_falloff * np.subtract.outer(shapes, other_shapes) ** 2
    return np.asarray(np.exp(-distances), np.float32)


def _vectors(objects: Sequence[StoredObject]) -> Floats:
    return np.stack([found.percept.vector for found in objects])


def _is_under_rough_box(found: StoredObject, glimpse: StoredObject) -> bool:
    """A glance's box may be a part of the one that a look gives the same thing, or hold it."""
    both = _boxes([found, glimpse])
    shares = inside(both, both)
    return bool(max(shares[0, 1], shares[1, 0]) > MERGING.same_object_iou)


def _boxes(objects: Sequence[StoredObject]) -> Floats:
    return np.array([found.percept.box for found in objects], np.float32)


def _in_one_frame(first: Sequence[StoredObject], second: Sequence[StoredObject]) -> Mask:
    frames = [[found.frame_id for found in side] for side in (first, second)]
    return np.asarray(np.equal.outer(*frames))


def _log_sizes_and_shapes(objects: Sequence[StoredObject]) -> tuple[Floats, Floats]:
    """A size is the mean side, and a shape the ratio of width to height."""
    boxes = _boxes(objects)
    widths, heights = np.log1p(boxes[:, 2:] - boxes[:, :2]).T
    return (widths + heights) / 2, widths - heights


class Feedback:
    """A name's rejected hits, the oldest first, and those that were ranked above them."""

    def __init__(
        self,
        rejected: Sequence[StoredObject],
        passed_over: Sequence[StoredObject],
        signatures: Mapping[int, Floats],
    ) -> None:
        self.rejected = rejected
        self._signatures = signatures
        self._entities = {found.entity for found in rejected} - {None}
        self._frames = {found.frame_id for found in rejected}
        wrong = rejected[-FEEDBACK.most_rejections :]
        standing = [found for found in passed_over if not self.refuses(found)]
        if standing:
            nearest = likeness(standing, wrong, signatures).max(axis=1)
            standing = [standing[row] for row in np.flatnonzero(nearest < FEEDBACK.too_alike)]
        self._standing = standing
        self._judged = [*wrong, *standing]
        self._rejections = len(wrong)
        pulls = np.repeat([FEEDBACK.rejected, FEEDBACK.passed_over], [len(wrong), len(standing)])
        covariance = likeness(self._judged, self._judged, signatures)
        self._weights = np.linalg.solve(covariance + FEEDBACK.noise * np.eye(len(pulls)), pulls)

    def refuses(self, found: StoredObject) -> bool:
        """Whether it is a rejected object: in that box or much the same one, or in another view."""
        if found.entity in self._entities:
            return True
        if found.frame_id not in self._frames:
            return False
        beside = [other for other in self.rejected if other.frame_id == found.frame_id]
        if iou(_boxes([found]), _boxes(beside)).max() > MERGING.same_object_iou:
            return True
        return any(_is_under_rough_box(found, other) for other in beside if other.is_glimpse)

    def factors(self, objects: Sequence[StoredObject]) -> Floats:
        """What the odds of each object's score are multiplied by. It is 1 far from all judged."""
        alike = likeness(objects, self._judged, self._signatures)
        pulls = alike @ self._weights
        # Right hits pull harder, but must not lift what is most like a rejected one.
        nearest = alike.max(axis=1)
        is_like_rejected = alike.argmax(axis=1) < self._rejections
        is_like_rejected &= nearest >= FEEDBACK.look_alike
        pulls = np.where(is_like_rejected, np.minimum(pulls, FEEDBACK.rejected * nearest), pulls)
        pulls += FEEDBACK.around_rejected * self._surrounds_rejected(objects)
        if self._standing:
            pulls += FEEDBACK.nested * self._nests_with_standing(objects)
            is_standing = np.isin([one.id for one in objects], [one.id for one in self._standing])
            pulls[is_standing] = np.maximum(pulls[is_standing], FEEDBACK.passed_over)
        # A head has learned from the examples already. Their look-alikes are its false alarms too.
        is_taught = np.array([found.id in self._signatures for found in objects])
        return np.asarray(np.exp(np.where(is_taught, np.minimum(pulls, 0), pulls)))

    def _nests_with_standing(self, objects: Sequence[StoredObject]) -> Mask:
        boxes = _boxes(objects)
        standing = _boxes(self._standing)
        shares = np.maximum(inside(boxes, standing), inside(standing, boxes).T)
        is_nested = _in_one_frame(objects, self._standing) & (shares > FEEDBACK.nested_share)
        return np.asarray(is_nested.any(axis=1))

    def _surrounds_rejected(self, objects: Sequence[StoredObject]) -> Mask:
        shares = inside(_boxes(self.rejected), _boxes(objects))
        is_inside = _in_one_frame(self.rejected, objects) & (shares > MERGING.nested_share)
        return np.asarray(is_inside.any(axis=0))

    def adjusted(self, objects: Sequence[StoredObject], scores: Floats) -> Floats:
        """Return the scores with the feedback in them. They stay under 1."""
        factors = self.factors(objects)
        raised = scores * factors / (1 - scores + scores * np.maximum(factors, 1))
        return np.asarray(np.where(factors > 1, raised, scores * factors), np.float32)
