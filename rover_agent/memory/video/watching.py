"""Frames to tracks, with the models run only where the picture changed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from rover_agent.evidence import Box
from rover_agent.geometry import Floats, inside
from rover_agent.media.decode import preview_of
from rover_agent.perception.perceiver import LOGIT_SCALE, Perceiver, Percept
from rover_agent.tracking import looks
from rover_agent.tracking.tracker import MIN_CONFIDENCE, Detection, LiveTrack, Match, Tracker

# Tuned with benchmarks/frames.py.
_CUT_BACKDROP, _CUT_SCENE = 0.5, 0.8
_MAX_VIEWS, _NEW_VIEW_COSINE = 6, 0.93
_NEW_THING_COSINE, _NEW_THING_QUALITY, _FIRST_FRAME_QUALITY = 0.8, 0.2, 0.02
_NEW_SCENE_COSINE, _KNOWN_THINGS = 0.85, 2000
_WITHIN_TRACKED, _MAX_TRACKED_SHARE, _SURE = 0.6, 0.9, 0.95
_CLASSLESS_QUALITY, _ENCODER_SAY = 0.5, 0.5


@dataclass(eq=False)
class Look:
    """One frame that the models ran on."""

    position: int
    time: float
    preview: bytes
    backdrop: Floats
    scene: Percept
    detections: dict[Detection, Percept]


@dataclass
class Point:
    """A box that holds from one sampled frame `until` another."""

    position: int
    until: int
    time: float
    box: Box
    score: float


@dataclass(eq=False)
class Trail:
    """What is known of a track beyond its motion, and what of it is not yet stored."""

    id: int | None = None
    views: list[Floats] = field(default_factory=list)
    # The track's colours when each view was taken.
    colours: list[Floats] = field(default_factory=list)
    points: list[Point] = field(default_factory=list)
    candidates: list[tuple[float, Look, Percept]] = field(default_factory=list)
    backdrop: Floats | None = None

    def take_view(self) -> tuple[Look, Percept] | None:
        """The best of the new looks at the object that adds to those kept."""
        candidates, self.candidates = self.candidates, []
        for _, look, percept in sorted(candidates, key=lambda candidate: -candidate[0]):
            likeness = max((percept.vector @ view for view in self.views), default=0)
            if len(self.views) < _MAX_VIEWS and likeness < _NEW_VIEW_COSINE:
                self.views.append(percept.vector)
                return look, percept
        return None


def class_of(percept: Percept) -> tuple[float, dict[str, float]]:
    """How sure it is that this is one whole object, and of which classes."""
    if percept.guesses:
        return min(1.0, sum(percept.guesses.values())), percept.guesses
    # A detector without classes, or a user's box. Traced boxes never reach this quality.
    return (1.0 if percept.quality >= _CLASSLESS_QUALITY else 0.0), {percept.label: 1.0}


def label_of(votes: Counter[str], views: Sequence[Floats], perceiver: Perceiver) -> str:
    """The detector's vote, checked by the encoder: from above, DETR takes cars for phones."""
    classes = tuple(perceiver.detector.classes)
    if not classes or not votes.keys() <= set(classes):
        return votes.most_common(1)[0][0]
    shares = np.array([votes[name] for name in classes]) / votes.total()
    logits = LOGIT_SCALE * perceiver.vectors_of(classes) @ np.mean(views, axis=0)
    return classes[int((np.log(shares + 0.01) + _ENCODER_SAY * logits).argmax())]


class Watcher:
    def __init__(self, perceiver: Perceiver, tracker: Tracker, known: Sequence[Floats]) -> None:
        self._perceiver, self.tracker = perceiver, tracker
        self.trails: dict[LiveTrack, Trail] = {}
        # Things that are not tracked are kept when they first appear, and not again.
        self.new_things: list[tuple[Look, Percept]] = []
        self._known = list(known)[-_KNOWN_THINGS:]
        self._look: Look | None = None
        self._thumbnail: Floats | None = None
        self._position = -1

    def see(self, position: int, time: float, image: Image.Image) -> bool:
        """Whether the models ran."""
        thumbnail, percepts = looks.thumbnail(image), []
        # Against the last frame that was looked at, so that slow changes add up.
        if (
            self._look is None
            or self._thumbnail is None
            or looks.has_changed(self._thumbnail, thumbnail)
        ):
            percepts = self._perceiver.perceive(image, tiling=False)
            look = _look_at(position, time, image, percepts)
            if self._look is not None and _is_cut(self._look, look):
                self.tracker.cut()
            self._look, self._thumbnail = look, thumbnail
        matches = self.tracker.step(list(self._look.detections), time)
        for match in matches:
            self._extend(match, self._look, position, time)
        if percepts:
            self._keep_new_things(self._look, percepts, matches)
        self._position = position
        return bool(percepts)

    def _extend(self, match: Match, look: Look, position: int, time: float) -> None:
        trail, seen = self.trails.setdefault(match.track, Trail()), match.detection
        trail.backdrop = look.backdrop
        last = trail.points[-1] if trail.points else None
        if last is not None and (last.box, last.until) == (seen.box, self._position):
            last.until = position
        else:
            trail.points.append(Point(position, position, time, seen.box, seen.confidence))
            percept = look.detections[seen]
            trail.candidates.append((percept.quality + match.is_clear, look, percept))

    def _keep_new_things(
        self, look: Look, percepts: Sequence[Percept], matches: Sequence[Match]
    ) -> None:
        def likeness(percept: Percept) -> float:
            return float((np.array(self._known) @ percept.vector).max()) if self._known else 0.0

        sure = [m.detection for m in matches if m.track.confirmed or m.detection.confidence > _SURE]
        tracked = np.array([seen.box for seen in sure], np.float32).reshape(-1, 4)
        boxes = np.array([percept.box for percept in percepts], np.float32)
        # Of a tracked object only views are kept, not its parts or the looser boxes around it.
        belongs = (inside(boxes, tracked) > _WITHIN_TRACKED) | (
            inside(tracked, boxes).T > _WITHIN_TRACKED
        )
        free = [p for p, row in zip(percepts[1:], belongs[1:], strict=True) if not row.any()]
        new_scene = likeness(look.scene) < _NEW_SCENE_COSINE
        floor = _FIRST_FRAME_QUALITY if new_scene else _NEW_THING_QUALITY
        new = [p for p in free if p.quality >= floor and likeness(p) < _NEW_THING_COSINE]
        new = [look.scene, *new] if new_scene else new
        self.new_things += [(look, percept) for percept in new]
        self._known = [*self._known, *(percept.vector for percept in new)][-_KNOWN_THINGS:]


def _look_at(position: int, time: float, image: Image.Image, percepts: Sequence[Percept]) -> Look:
    detections = {}
    for percept in percepts[1:]:
        (confidence, classes), box = class_of(percept), percept.box
        share = (box.x1 - box.x0) * (box.y1 - box.y0) / (image.width * image.height)
        if confidence >= MIN_CONFIDENCE and share <= _MAX_TRACKED_SHARE:
            seen = Detection(box, confidence, classes, percept.vector, looks.colours(image, box))
            detections[seen] = percept
    return Look(position, time, preview_of(image), looks.backdrop(image), percepts[0], detections)


def _is_cut(before: Look, after: Look) -> bool:
    """Both must change: a pan moves the pixels, and a passing lorry changes the subject."""
    pixels = looks.shared_backdrop(before.backdrop, after.backdrop)
    subject = before.scene.vector @ after.scene.vector
    return bool(pixels < _CUT_BACKDROP and subject < _CUT_SCENE)
