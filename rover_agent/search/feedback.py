"""What rejected hits say about the other hits for a name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rover_agent.geometry import Floats, areas, iou
from rover_agent.search.merging import MERGING
from rover_agent.store.records import StoredObject


@dataclass(frozen=True)
class FeedbackSettings:
    """A Gaussian process on the logarithm of a score. Tuned with benchmarks/rejections.py."""

    # Likeness falls off at these rates with the cosine of two vectors, or of two signatures...
    vector_falloff: float = 5.0
    signature_falloff: float = 3.0
    # ...and with the square of the logarithm of two boxes' ratio of sizes.
    size_falloff: float = 1.0
    # Where a rejected hit pulls, and one that was ranked above it and left standing.
    rejected: float = -1.5
    passed_over: float = 3.0
    noise: float = 1.0
    # A hit with more above it was not met by reading down the list, and says nothing of those.
    most_passed_over: int = 60
    # One that is this like a rejected hit is not taken to be right, wherever it stood.
    too_alike: float = 0.8
    # The rejections, the newest first, that pull at all.
    most_rejections: int = 200


FEEDBACK = FeedbackSettings()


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
    size_gaps = np.subtract.outer(_log_sizes(first), _log_sizes(second))
    return np.asarray(np.exp(-distances - FEEDBACK.size_falloff * size_gaps**2), np.float32)


def _vectors(objects: Sequence[StoredObject]) -> Floats:
    return np.stack([found.percept.vector for found in objects])


def _boxes(objects: Sequence[StoredObject]) -> Floats:
    return np.array([found.percept.box for found in objects], np.float32)


def _log_sizes(objects: Sequence[StoredObject]) -> Floats:
    return np.asarray(np.log1p(areas(_boxes(objects))) / 2)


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
        self._judged = [*wrong, *standing]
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
        return bool(iou(_boxes([found]), _boxes(beside)).max() > MERGING.same_object_iou)

    def factors(self, objects: Sequence[StoredObject]) -> Floats:
        """What the odds of each object's score are multiplied by. It is 1 far from all judged."""
        return np.asarray(np.exp(likeness(objects, self._judged, self._signatures) @ self._weights))

    def adjusted(self, objects: Sequence[StoredObject], scores: Floats) -> Floats:
        """Return the scores with the feedback in them. They stay under 1."""
        factors = self.factors(objects)
        raised = scores * factors / (1 - scores + scores * np.maximum(factors, 1))
        return np.asarray(np.where(factors > 1, raised, scores * factors), np.float32)
