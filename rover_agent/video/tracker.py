"""Detections to tracks, by motion and appearance.

Tracking libraries step in frames of equal length and keep their state to themselves. Here time is
in seconds, for variable rates and skipped frames, and a track can be rebuilt from the store.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from rover_agent.evidence import Box
from rover_agent.geometry import Floats, inside, iou, unit


@dataclass(frozen=True)
class Motion:
    """Lengths are in units of the object's own size. Tuned with benchmarks/frames.py."""

    # Standard deviations: of a box's centre, of a new track's speed, and of a box's log size.
    box_noise: float = 0.08
    first_speed: float = 2.0
    growth: float = 0.2
    # The variance of the acceleration.
    acceleration: float = 0.5


@dataclass(frozen=True)
class Association:
    """What it costs to give a detection to a track. Tuned with benchmarks/frames.py."""

    colour_weight: float = 20.0
    vector_weight: float = 4.0
    class_weight: float = 4.0
    doubt_weight: float = 4.0
    max_cost: float = 12.0
    # What stands for one less the cosine, where the encoder has not seen both.
    unread_unlikeness: float = 0.4
    # Between sparse frames a thing may half enter or leave. Its size and colours then weigh this.
    cut_weight: float = 0.5
    # How fast a track's appearance follows its detections.
    learning_rate: float = 0.2
    # Two detections whose class probabilities overlap this much are of one class.
    same_class: float = 0.3
    # A detection with more than this share under another of its class is not in clear view.
    clear_overlap: float = 0.2


@dataclass(frozen=True)
class TrackLife:
    """When a track starts, is believed, and ends. Tuned with benchmarks/frames.py."""

    # A detection needs the first confidence to continue a track, and the second to start one.
    min_confidence: float = 0.5
    starting_confidence: float = 0.9
    # It starts none if it overlaps a tracked one this much, or lies within one of its class.
    duplicate_iou: float = 0.5
    duplicate_iou_across_classes: float = 0.8
    part_share: float = 0.85
    # Confidence above the neutral one earns credit. A signpost that DETR now and then takes for a
    # person never earns enough.
    neutral_confidence: float = 0.88
    confirming_credit: float = 0.2
    confirming_seconds: float = 0.2
    # Between frames this far apart, a real object may come and go.
    sparse_seconds: float = 0.45
    occlusion_seconds: float = 2.5
    occlusion_frames: int = 2


MOTION = Motion()
ASSOCIATION = Association()
TRACK_LIFE = TrackLife()


@dataclass(frozen=True, eq=False)
class Detection:
    box: Box
    confidence: float
    # A probability for each class.
    classes: dict[str, float]
    # None where the encoder has not seen the frame.
    vector: Floats | None
    colours: Floats
    # Whether it touches the frame's edge, so that only a part may be in view.
    is_cut: bool = False


def centre_and_size(box: Sequence[float]) -> tuple[Floats, Floats]:
    corners = np.array(box, np.float32)
    return (corners[:2] + corners[2:]) / 2, np.maximum(corners[2:] - corners[:2], 1)


class _Stacked:
    """Detections as arrays, with a row for each."""

    def __init__(self, detections: Sequence[Detection]) -> None:
        corners = np.array([seen.box for seen in detections], np.float32)
        self.detections = detections
        self.centres = (corners[:, :2] + corners[:, 2:]) / 2
        self.sizes = np.maximum(corners[:, 2:] - corners[:, :2], 1)
        self.colours = np.array([seen.colours for seen in detections])
        self.are_cut = np.array([seen.is_cut for seen in detections])


def _agreement(first: Mapping[str, float], second: Mapping[str, float]) -> float:
    """How much two distributions over classes overlap, from 0 to 1."""
    first_total = sum(first.values()) or 1
    second_total = sum(second.values()) or 1
    return sum(
        min(weight / first_total, second.get(name, 0) / second_total)
        for name, weight in first.items()
    )


def _unlikeness(first: Floats | None, second: Floats | None) -> float:
    if first is None or second is None:
        return ASSOCIATION.unread_unlikeness
    return float(1 - first @ second)


def _first_covariance() -> Floats:
    return np.diag(np.array([MOTION.box_noise, MOTION.first_speed], np.float32) ** 2)


@dataclass(eq=False)
class LiveTrack:
    """A constant-velocity Kalman filter. Both axes share one covariance."""

    first_seen: float
    last_seen: float
    centre: Floats
    size: Floats
    vector: Floats | None
    colours: Floats
    votes: Counter[str]
    confirmed: bool = False
    frames: int = 1
    missed: int = 0
    credit: float = 0.0
    # Whether its latest detection touched the frame's edge.
    is_cut: bool = False
    velocity: Floats = field(default_factory=lambda: np.zeros(2, np.float32))
    covariance: Floats = field(default_factory=_first_covariance)

    def _predicted(self, time: float) -> tuple[Floats, Floats]:
        """Its centre and covariance at that time."""
        gap = time - self.last_seen
        motion = np.array([[1, gap], [0, 1]])
        noise = MOTION.acceleration * np.array([[gap**3 / 3, gap**2 / 2], [gap**2 / 2, gap]])
        return self.centre + gap * self.velocity, motion @ self.covariance @ motion.T + noise

    def costs(self, seen: _Stacked, time: float) -> Floats:
        """For each detection, roughly the negative log-likelihood that it is this object."""
        expected, covariance = self._predicted(time)
        # A box that is cut by an occluder or by the frame's edge moves its centre as it shrinks.
        offsets = (np.abs(seen.centres - expected) - np.abs(seen.sizes - self.size) / 4).clip(min=0)
        spread = covariance[0, 0] + MOTION.box_noise**2
        distance = (
            (offsets**2).sum(axis=1) / np.maximum(seen.sizes, self.size).prod(axis=1) / spread
        )
        usual_growth = MOTION.growth**2 * (1 + 2 * (time - self.last_seen))
        growth = (np.log(seen.sizes / self.size) ** 2).sum(axis=1) / usual_growth
        other_colours = ASSOCIATION.colour_weight * (1 - seen.colours @ self.colours)
        is_sparse = not self.missed and time - self.last_seen >= TRACK_LIFE.sparse_seconds
        trust = np.where(is_sparse & (seen.are_cut | self.is_cut), ASSOCIATION.cut_weight, 1)
        return np.asarray(
            3 * np.log1p(distance / 4)
            + trust * (3 * np.log1p(growth / 6) + other_colours)
            + distance / 20
            + 0.5 * np.log(spread / MOTION.box_noise**2)
            + [self._other_costs(one) for one in seen.detections]
        )

    def _other_costs(self, seen: Detection) -> float:
        return (
            ASSOCIATION.vector_weight * _unlikeness(self.vector, seen.vector)
            + ASSOCIATION.class_weight * (1 - _agreement(seen.classes, self.votes))
            + ASSOCIATION.doubt_weight * (1 - seen.confidence)
        )

    def move(self, box: Box, time: float, is_clear: bool) -> None:
        """Correct its place, speed and size by where it was seen."""
        expected, covariance = self._predicted(time)
        centre, size = centre_and_size(box)
        noise = MOTION.box_noise * (1 if is_clear else 2)
        gain = covariance[:, 0] / (covariance[0, 0] + noise**2)
        self.centre = expected + gain[0] * (centre - expected)
        self.velocity = self.velocity + gain[1] * (centre - expected)
        self.covariance = covariance - np.outer(gain, covariance[0])
        self.size = (self.size + size) / 2
        self.last_seen = time

    def update(self, seen: Detection, time: float, is_clear: bool) -> None:
        self.move(seen.box, time, is_clear)
        self.frames += 1
        self.missed = 0
        self.votes.update(seen.classes)
        if is_clear:
            rate = max(ASSOCIATION.learning_rate, 1 / self.frames)
            self.colours = unit(self.colours + rate * (seen.colours - self.colours))
            if seen.vector is not None:
                known = seen.vector if self.vector is None else self.vector
                self.vector = unit(known + rate * (seen.vector - known))

    def earn_credit(self, seen: Detection, time: float, interval: float) -> None:
        """`interval` is the time since the frame before."""
        self.credit += seen.confidence - TRACK_LIFE.neutral_confidence
        has_credit = self.credit >= TRACK_LIFE.confirming_credit
        has_lasted = time - self.first_seen >= TRACK_LIFE.confirming_seconds
        if (has_credit and has_lasted) or interval >= TRACK_LIFE.sparse_seconds:
            self.confirmed = True

    def may_return(self, time: float) -> bool:
        was_just_seen = self.missed < TRACK_LIFE.occlusion_frames
        if not self.confirmed:
            return was_just_seen and self.credit > 0
        return was_just_seen or time - self.last_seen <= TRACK_LIFE.occlusion_seconds


@dataclass(frozen=True)
class Assignment:
    """A detection that was given to a track."""

    track: LiveTrack
    detection: Detection
    # Whether no other object of its class overlaps it.
    is_clear: bool


class Tracker:
    def __init__(self, tracks: Sequence[LiveTrack] = ()) -> None:
        self.tracks = list(tracks)
        self._time: float | None = None

    def cut(self) -> None:
        """End every track, as at a change of scene."""
        self.tracks = []

    def carry(self, boxes: Mapping[LiveTrack, Box], time: float) -> None:
        """Move tracks through a frame that the detector has not seen. It earns them no credit."""
        self._time = time
        for track, box in boxes.items():
            track.move(box, time, is_clear=False)

    def step(self, detections: Sequence[Detection], time: float) -> list[Assignment]:
        """Give one frame's detections to the tracks, and start tracks for new objects."""
        interval = 0.0 if self._time is None else time - self._time
        self._time = time
        self.tracks = [track for track in self.tracks if track.may_return(time)]
        surest_first = sorted(detections, key=lambda seen: -seen.confidence)
        continued = self._continued(surest_first, time)
        started = _started(surest_first, continued, time)
        for track in self.tracks:
            track.missed += 1
        self.tracks += started.values()
        taken = continued | started
        assignments = []
        for (seen, track), is_clear in zip(taken.items(), _are_clear(list(taken)), strict=True):
            if seen in continued:
                track.update(seen, time, is_clear)
            track.is_cut = seen.is_cut
            track.earn_credit(seen, time, interval)
            assignments.append(Assignment(track, seen, is_clear))
        return assignments

    def _continued(
        self, detections: Sequence[Detection], time: float
    ) -> dict[Detection, LiveTrack]:
        """Confirmed tracks choose first."""
        taken: dict[Detection, LiveTrack] = {}
        for confirmed in (True, False):
            tracks = [track for track in self.tracks if track.confirmed == confirmed]
            free = [seen for seen in detections if seen not in taken]
            taken |= _cheapest_pairs(tracks, free, time)
        return taken


def _cheapest_pairs(
    tracks: Sequence[LiveTrack], detections: Sequence[Detection], time: float
) -> dict[Detection, LiveTrack]:
    from scipy.optimize import linear_sum_assignment  # slow to import

    if not tracks or not detections:
        return {}
    stacked = _Stacked(detections)
    costs = np.array([track.costs(stacked, time) for track in tracks])
    rows, columns = linear_sum_assignment(np.minimum(costs, ASSOCIATION.max_cost))
    return {
        detections[column]: tracks[row]
        for row, column in zip(rows, columns, strict=True)
        if costs[row, column] < ASSOCIATION.max_cost
    }


def _started(
    detections: Sequence[Detection], continued: Mapping[Detection, LiveTrack], time: float
) -> dict[Detection, LiveTrack]:
    started: dict[Detection, LiveTrack] = {}
    for seen in detections:
        if seen in continued or seen.confidence < TRACK_LIFE.starting_confidence:
            continue
        if not any(_repeats(seen, other) for other in (*continued, *started)):
            centre, size = centre_and_size(seen.box)
            votes: Counter[str] = Counter(seen.classes)
            started[seen] = LiveTrack(time, time, centre, size, seen.vector, seen.colours, votes)
    return started


def _is_same_class(seen: Detection, other: Detection) -> bool:
    return _agreement(seen.classes, other.classes) > ASSOCIATION.same_class


def _repeats(seen: Detection, other: Detection) -> bool:
    """A second box on one object, a part of it, or one box around several."""
    boxes = np.array([seen.box, other.box], np.float32)
    overlap = iou(boxes, boxes)[0, 1]
    if not _is_same_class(seen, other):
        return bool(overlap > TRACK_LIFE.duplicate_iou_across_classes)
    shares = inside(boxes, boxes)
    is_nested = max(shares[0, 1], shares[1, 0]) > TRACK_LIFE.part_share
    return bool(overlap > TRACK_LIFE.duplicate_iou or is_nested)


def _are_clear(detections: Sequence[Detection]) -> list[bool]:
    """For each, whether no other of its class covers it."""
    boxes = np.array([seen.box for seen in detections], np.float32).reshape(-1, 4)
    is_covered = inside(boxes, boxes) > ASSOCIATION.clear_overlap
    np.fill_diagonal(is_covered, False)
    return [
        not any(_is_same_class(seen, other) for other in compress(detections, row))
        for seen, row in zip(detections, is_covered, strict=True)
    ]
