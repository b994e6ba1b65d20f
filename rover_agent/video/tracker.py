"""Detections to tracks, by motion and appearance.

Tracking libraries step in frames of equal length and keep their state to themselves. Here time is
in seconds, for variable rates and skipped frames, and a track can be rebuilt from the store.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from rover_agent.evidence import Box
from rover_agent.geometry import Floats, unit
from rover_agent.video import association
from rover_agent.video.association import Detection, Expectation


@dataclass(frozen=True)
class Motion:
    """Lengths are in units of the object's own size. Tuned with benchmarks/frames.py."""

    # Standard deviations: of a box's centre, of a new track's speed, and of a stored path's.
    box_noise: float = 0.08
    first_speed: float = 2.0
    stored_speed: float = 0.4
    # The variance of the acceleration.
    acceleration: float = 0.5


@dataclass(frozen=True)
class Adapting:
    """How fast a track's appearance follows its detections. Tuned with benchmarks/frames.py."""

    rate: float = 0.2
    # A box that overlaps another counts this much. In a crowd there may be no others for long.
    overlapped_weight: float = 0.4


@dataclass(frozen=True)
class TrackLife:
    """When a track starts, is believed, and ends. Tuned with benchmarks/frames.py."""

    # A detection needs the first confidence to continue a track, and the second to start one.
    min_confidence: float = 0.5
    starting_confidence: float = 0.9
    # A detection earns credit by its log-odds, less those of the neutral confidence. A signpost
    # that DETR now and then takes for a person never earns enough.
    neutral_confidence: float = 0.88
    confirming_credit: float = 2.8
    # Posters and reflections have lucky runs too. So more is asked of a thing that has not moved by
    # this share of its size, which has the time to earn it.
    still_credit: float = 6.5
    still_share: float = 0.4
    confirming_seconds: float = 0.2
    # Between frames this far apart, a real object may come and go.
    sparse_seconds: float = 0.45
    # A lost track may return for this long, or for the shorter time if it was at the frame's edge.
    occlusion_seconds: float = 4.0
    edge_seconds: float = 2.5
    # A track that was in view when its recording was interrupted may return for this long.
    outage_seconds: float = 6.0
    occlusion_frames: int = 2


MOTION = Motion()
ADAPTING = Adapting()
TRACK_LIFE = TrackLife()

# No single detection is taken for more certain than this.
_MOST_CONFIDENCE = 0.997


def centre_and_size(box: Sequence[float]) -> tuple[Floats, Floats]:
    corners = np.array(box, np.float32)
    return (corners[:2] + corners[2:]) / 2, np.maximum(corners[2:] - corners[:2], 1)


def covariance_with(speed: float) -> Floats:
    """That of a track whose place was just seen, and whose speed has this standard deviation."""
    return np.diag(np.array([MOTION.box_noise, speed], np.float32) ** 2)


def _log_odds(confidence: float) -> float:
    bounded = min(confidence, _MOST_CONFIDENCE)
    return math.log(bounded / (1 - bounded))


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
    covariance: Floats = field(default_factory=lambda: covariance_with(MOTION.first_speed))
    # Whether its recording was interrupted while it was in view, and it has not been seen since.
    is_interrupted: bool = False
    _was_doubted: bool = False
    _first_centre: Floats = field(init=False)

    def __post_init__(self) -> None:
        self._first_centre = self.centre

    def _predicted(self, time: float) -> tuple[Floats, Floats]:
        """Its centre and covariance at that time."""
        gap = time - self.last_seen
        motion = np.array([[1, gap], [0, 1]])
        noise = MOTION.acceleration * np.array([[gap**3 / 3, gap**2 / 2], [gap**2 / 2, gap]])
        return self.centre + gap * self.velocity, motion @ self.covariance @ motion.T + noise

    def expectation(self, time: float) -> Expectation:
        centre, covariance = self._predicted(time)
        spread = covariance[0, 0] + MOTION.box_noise**2
        gap = time - self.last_seen
        return Expectation(
            centre=centre,
            size=self.size,
            spread=spread,
            vagueness=spread / MOTION.box_noise**2,
            unseen_seconds=gap,
            colours=self.colours,
            vector=self.vector,
            votes=self.votes,
            is_cut=self.is_cut,
            is_lost=self.missed > 0,
            is_sparse=not self.missed and gap >= TRACK_LIFE.sparse_seconds,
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
        self.is_interrupted = False
        self.votes.update(seen.classes)
        rate = max(ADAPTING.rate, 1 / self.frames)
        weight = 1 if is_clear else ADAPTING.overlapped_weight
        self.colours = unit(self.colours + weight * rate * (seen.colours - self.colours))
        if is_clear and seen.vector is not None:
            known = seen.vector if self.vector is None else self.vector
            self.vector = unit(known + rate * (seen.vector - known))

    @property
    def is_plausible(self) -> bool:
        """Whether it has what a moving thing needs to be confirmed."""
        has_lasted = self.last_seen - self.first_seen >= TRACK_LIFE.confirming_seconds
        return has_lasted and self.credit >= TRACK_LIFE.confirming_credit

    def earn_credit(self, seen: Detection, interval: float) -> None:
        """`interval` is the time since the frame before."""
        self.credit += _log_odds(seen.confidence) - _log_odds(TRACK_LIFE.neutral_confidence)
        self._was_doubted |= seen.confidence < TRACK_LIFE.starting_confidence
        travel = np.linalg.norm(self.centre - self._first_centre) / math.sqrt(self.size.prod())
        is_proven = travel > TRACK_LIFE.still_share or self.credit >= TRACK_LIFE.still_credit
        if (self.is_plausible and is_proven) or interval >= TRACK_LIFE.sparse_seconds:
            self.confirmed = True

    def conclude(self) -> None:
        """It will not be seen again, so it is enough that it was never in doubt."""
        self.confirmed = self.confirmed or (self.is_plausible and not self._was_doubted)

    def may_return(self, time: float) -> bool:
        was_just_seen = self.missed < TRACK_LIFE.occlusion_frames
        if not self.confirmed:
            return was_just_seen and self.credit > 0
        return was_just_seen or time - self.last_seen <= self._patience

    @property
    def _patience(self) -> float:
        if self.is_interrupted:
            return TRACK_LIFE.outage_seconds
        return TRACK_LIFE.edge_seconds if self.is_cut else TRACK_LIFE.occlusion_seconds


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
        self.conclude()
        self.tracks = []

    def conclude(self) -> None:
        """Judge the unconfirmed tracks by what was seen of them, since no more frames will come."""
        for track in self.tracks:
            track.conclude()

    def carry(self, boxes: Mapping[LiveTrack, Box], time: float) -> None:
        """Move tracks through a frame that the detector has not seen. It earns them no credit."""
        self._time = time
        for track, box in boxes.items():
            track.move(box, time, is_clear=False)

    def step(self, detections: Sequence[Detection], time: float) -> list[Assignment]:
        """Give one frame's detections to the tracks, and start tracks for new objects."""
        interval = 0.0 if self._time is None else time - self._time
        self._time = time
        self._drop_lapsed(time)
        surest_first = sorted(detections, key=lambda seen: -seen.confidence)
        distinct = association.without_echoes(surest_first, TRACK_LIFE.starting_confidence)
        continued = self._continued(distinct, time)
        started = _started(distinct, continued, time)
        for track in self.tracks:
            track.missed += 1
        self.tracks += started.values()
        taken = continued | started
        assignments = []
        are_clear = association.are_clear(list(taken))
        for (seen, track), is_clear in zip(taken.items(), are_clear, strict=True):
            if seen in continued:
                track.update(seen, time, is_clear)
            track.is_cut = seen.is_cut
            track.earn_credit(seen, interval)
            assignments.append(Assignment(track, seen, is_clear))
        return assignments

    def _drop_lapsed(self, time: float) -> None:
        lapsed = [track for track in self.tracks if not track.may_return(time)]
        for track in lapsed:
            track.conclude()
            self.tracks.remove(track)

    def _continued(
        self, detections: Sequence[Detection], time: float
    ) -> dict[Detection, LiveTrack]:
        """Confirmed tracks choose first."""
        taken: dict[Detection, LiveTrack] = {}
        for confirmed in (True, False):
            tracks = [track for track in self.tracks if track.confirmed == confirmed]
            free = [seen for seen in detections if seen not in taken]
            pairs = association.cheapest_pairs([track.expectation(time) for track in tracks], free)
            taken |= {seen: tracks[index] for seen, index in pairs.items()}
        return taken


def _started(
    detections: Sequence[Detection], continued: Mapping[Detection, LiveTrack], time: float
) -> dict[Detection, LiveTrack]:
    started: dict[Detection, LiveTrack] = {}
    for seen in detections:
        if seen in continued or seen.confidence < TRACK_LIFE.starting_confidence:
            continue
        if not any(association.repeats(seen, other) for other in (*continued, *started)):
            centre, size = centre_and_size(seen.box)
            votes: Counter[str] = Counter(seen.classes)
            started[seen] = LiveTrack(time, time, centre, size, seen.vector, seen.colours, votes)
    return started
