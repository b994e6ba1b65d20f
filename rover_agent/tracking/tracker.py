"""Detections to tracks, by motion and appearance.

Tracking libraries step in frames of equal length and keep their state to themselves. Here time is
in seconds, for variable rates and skipped frames, and a track can be rebuilt from the store.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import linear_sum_assignment

from rover_agent.evidence import Box
from rover_agent.geometry import Floats, inside, iou, unit

# Tuned with benchmarks/frames.py. Lengths are in units of the object's own size.
MIN_CONFIDENCE, _STARTING_CONFIDENCE = 0.5, 0.9
_BOX_NOISE, _FIRST_SPEED, _ACCELERATION, _GROWTH = 0.08, 2.0, 0.5, 0.2
_COLOUR_WEIGHT, _VECTOR_WEIGHT, _CLASS_WEIGHT, _DOUBT_WEIGHT = 15.0, 4.0, 4.0, 4.0
_MAX_COST = 12.0
_OCCLUSION_SECONDS, _OCCLUSION_FRAMES = 2.5, 2
# A signpost that DETR now and then takes for a person never earns the credit.
_NEUTRAL_CONFIDENCE, _CONFIRMING_CREDIT = 0.88, 0.2
_CONFIRMING_SECONDS, _SPARSE_SECONDS = 0.2, 0.45
_DUPLICATE_IOU, _PART_SHARE, _CLEAR_OVERLAP, _LEARNING = 0.5, 0.85, 0.2, 0.2


@dataclass(frozen=True, eq=False)
class Detection:
    box: Box
    confidence: float
    # A probability for each class.
    classes: dict[str, float]
    vector: Floats
    colours: Floats


def centre_and_size(box: Sequence[float]) -> tuple[Floats, Floats]:
    corners = np.array(box, np.float32)
    return (corners[:2] + corners[2:]) / 2, np.maximum(corners[2:] - corners[:2], 1)


def _agreement(first: dict[str, float], second: dict[str, float]) -> float:
    totals = sum(first.values()) or 1, sum(second.values()) or 1
    return sum(min(p / totals[0], second.get(name, 0) / totals[1]) for name, p in first.items())


@dataclass(eq=False)
class LiveTrack:
    """A constant-velocity Kalman filter. Both axes share one covariance."""

    first_seen: float
    last_seen: float
    centre: Floats
    size: Floats
    vector: Floats
    colours: Floats
    votes: Counter[str]
    confirmed: bool = False
    frames: int = 1
    missed: int = 0
    credit: float = 0.0
    velocity: Floats = field(default_factory=lambda: np.zeros(2, np.float32))
    covariance: Floats = field(
        default_factory=lambda: np.diag(np.array([_BOX_NOISE, _FIRST_SPEED], np.float32) ** 2)
    )

    def _predicted(self, time: float) -> tuple[Floats, Floats]:
        gap = time - self.last_seen
        motion = np.array([[1, gap], [0, 1]])
        noise = _ACCELERATION * np.array([[gap**3 / 3, gap**2 / 2], [gap**2 / 2, gap]])
        return self.centre + gap * self.velocity, motion @ self.covariance @ motion.T + noise

    def cost(self, seen: Detection, time: float) -> float:
        """Roughly the negative log-likelihood that `seen` is this object."""
        (expected, covariance), (centre, size) = self._predicted(time), centre_and_size(seen.box)
        # A box that is cut by an occluder or by the frame's edge moves its centre as it shrinks.
        offset = (np.abs(centre - expected) - np.abs(size - self.size) / 4).clip(min=0)
        spread = covariance[0, 0] + _BOX_NOISE**2
        distance = (offset**2).sum() / np.maximum(size, self.size).prod() / spread
        growth = (np.log(size / self.size) ** 2).sum() / (
            _GROWTH**2 * (1 + 2 * (time - self.last_seen))
        )
        return float(
            3 * np.log1p(distance / 4)
            + 3 * np.log1p(growth / 6)
            + distance / 20
            + 0.5 * np.log(spread / _BOX_NOISE**2)
            + _COLOUR_WEIGHT * (1 - self.colours @ seen.colours)
            + _VECTOR_WEIGHT * (1 - self.vector @ seen.vector)
            + _CLASS_WEIGHT * (1 - _agreement(seen.classes, dict(self.votes)))
            + _DOUBT_WEIGHT * (1 - seen.confidence)
        )

    def update(self, seen: Detection, time: float, is_clear: bool) -> None:
        (expected, covariance), (centre, size) = self._predicted(time), centre_and_size(seen.box)
        noise = _BOX_NOISE * (1 if is_clear else 2)
        gain = covariance[:, 0] / (covariance[0, 0] + noise**2)
        self.centre = expected + gain[0] * (centre - expected)
        self.velocity = self.velocity + gain[1] * (centre - expected)
        self.covariance = covariance - np.outer(gain, covariance[0])
        self.size = (self.size + size) / 2
        self.last_seen, self.frames, self.missed = time, self.frames + 1, 0
        self.votes.update(seen.classes)
        if is_clear:
            rate = max(_LEARNING, 1 / self.frames)
            self.colours = unit(self.colours + rate * (seen.colours - self.colours))
            self.vector = unit(self.vector + rate * (seen.vector - self.vector))


@dataclass(frozen=True)
class Match:
    track: LiveTrack
    detection: Detection
    # Whether no other object of its class overlaps it.
    is_clear: bool


class Tracker:
    def __init__(self, tracks: Sequence[LiveTrack] = (), time: float | None = None) -> None:
        self.tracks, self._time = list(tracks), time

    def cut(self) -> None:
        self.tracks = []

    def step(self, detections: Sequence[Detection], time: float) -> list[Match]:
        interval, self._time = 0.0 if self._time is None else time - self._time, time
        self.tracks = [track for track in self.tracks if self._may_return(track, time)]
        free = sorted(detections, key=lambda seen: -seen.confidence)
        pairs: list[tuple[LiveTrack, Detection]] = []
        for confirmed in (True, False):
            pairs += self._assign([t for t in self.tracks if t.confirmed == confirmed], free, time)
            free = [seen for seen in free if all(seen is not taken for _, taken in pairs)]
        continued = len(pairs)
        for seen in free:
            others = [taken for _, taken in pairs]
            if seen.confidence >= _STARTING_CONFIDENCE and not any(
                _repeats(seen, o) for o in others
            ):
                votes: Counter[str] = Counter(seen.classes)
                track = LiveTrack(
                    time, time, *centre_and_size(seen.box), seen.vector, seen.colours, votes
                )
                pairs.append((track, seen))
        for track in self.tracks:
            track.missed += 1
        matches = []
        for number, (track, seen) in enumerate(pairs):
            is_clear = not any(_overlaps(seen, other) for _, other in pairs if other is not seen)
            if number < continued:
                track.update(seen, time, is_clear)
            else:
                self.tracks.append(track)
            track.credit += seen.confidence - _NEUTRAL_CONFIDENCE
            lasted = (
                track.credit >= _CONFIRMING_CREDIT
                and time - track.first_seen >= _CONFIRMING_SECONDS
            )
            # Between sparse frames, a real object may come and go.
            track.confirmed |= lasted or interval >= _SPARSE_SECONDS
            matches.append(Match(track, seen, is_clear))
        return matches

    @staticmethod
    def _may_return(track: LiveTrack, time: float) -> bool:
        if not track.confirmed:
            return track.missed < _OCCLUSION_FRAMES and track.credit > 0
        return time - track.last_seen <= _OCCLUSION_SECONDS or track.missed < _OCCLUSION_FRAMES

    @staticmethod
    def _assign(
        tracks: Sequence[LiveTrack], detections: Sequence[Detection], time: float
    ) -> list[tuple[LiveTrack, Detection]]:
        if not tracks or not detections:
            return []
        costs = np.array([[track.cost(seen, time) for seen in detections] for track in tracks])
        chosen = zip(*linear_sum_assignment(np.minimum(costs, _MAX_COST)), strict=True)
        return [(tracks[row], detections[at]) for row, at in chosen if costs[row, at] < _MAX_COST]


def _repeats(seen: Detection, other: Detection) -> bool:
    """A second box on one object, a part of it, or one box around several."""
    boxes = np.array([seen.box, other.box], np.float32)
    nested = max(inside(boxes, boxes)[0, 1], inside(boxes, boxes)[1, 0]) > _PART_SHARE
    same_class = _agreement(seen.classes, other.classes) > 0.3
    return bool(
        iou(boxes, boxes)[0, 1] > (_DUPLICATE_IOU if same_class else 0.8) or (nested and same_class)
    )


def _overlaps(seen: Detection, other: Detection) -> bool:
    boxes = np.array([seen.box, other.box], np.float32)
    return bool(
        inside(boxes, boxes)[0, 1] > _CLEAR_OVERLAP
        and _agreement(seen.classes, other.classes) > 0.3
    )
