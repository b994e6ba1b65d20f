"""Frames to tracks, with the models run only where the picture changed."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from rover_agent.geometry import Floats, inside
from rover_agent.media.decode import preview_of
from rover_agent.perception.perceiver import LOGIT_SCALE, Perceiver, Percept
from rover_agent.store.records import Point
from rover_agent.video import pixel_cues
from rover_agent.video.tracker import TRACK_LIFE, Assignment, Detection, LiveTrack, Tracker


@dataclass(frozen=True)
class Watching:
    """What is tracked, and what is stored. Tuned with benchmarks/frames.py."""

    # At a cut, the shared backdrop and the cosine of the two scenes are both below these.
    cut_backdrop: float = 0.5
    cut_scene: float = 0.8
    # A track keeps up to this many views, each less like the others than the cosine.
    max_views: int = 6
    new_view_cosine: float = 0.93
    # A box that covers more of the frame is not tracked.
    max_tracked_share: float = 0.9
    # The quality from which a box without classes is tracked. Traced boxes never reach it.
    classless_quality: float = 0.5
    # The encoder's weight in a track's label, beside the detector's votes.
    encoder_say: float = 0.5


@dataclass(frozen=True)
class NewThings:
    """When an untracked thing is new, and so is stored. Tuned with benchmarks/frames.py."""

    # Below these cosines to all that is known, a thing or a scene is new.
    thing_cosine: float = 0.8
    scene_cosine: float = 0.85
    known: int = 2000
    # The quality that a box needs, and needs in a new scene.
    quality: float = 0.2
    quality_in_new_scene: float = 0.02
    # A box with this share in a tracked one belongs to it, if that is confirmed or this sure.
    within_tracked: float = 0.6
    sure_confidence: float = 0.95


WATCHING = Watching()
NEW_THINGS = NewThings()


@dataclass(eq=False)
class Look:
    """One frame that the models ran on."""

    position: int
    time: float
    preview: bytes
    backdrop: Floats
    scene: Percept
    detections: dict[Detection, Percept]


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
        candidates = self.candidates
        self.candidates = []
        for _, look, percept in sorted(candidates, key=lambda candidate: -candidate[0]):
            likeness = max((percept.vector @ view for view in self.views), default=0)
            if len(self.views) < WATCHING.max_views and likeness < WATCHING.new_view_cosine:
                self.views.append(percept.vector)
                return look, percept
        return None


def class_of(percept: Percept) -> tuple[float, dict[str, float]]:
    """How sure it is that this is one whole object, and of which classes."""
    if percept.guesses:
        return min(1.0, sum(percept.guesses.values())), percept.guesses
    # A detector without classes, or a user's box.
    return (1.0 if percept.quality >= WATCHING.classless_quality else 0.0), {percept.label: 1.0}


def label_of(votes: Counter[str], views: Sequence[Floats], perceiver: Perceiver) -> str:
    """The detector's vote, checked by the encoder: from above, DETR takes cars for phones."""
    classes = tuple(perceiver.detector.classes)
    if not classes or not votes.keys() <= set(classes):
        return votes.most_common(1)[0][0]
    shares = np.array([votes[name] for name in classes]) / votes.total()
    logits = LOGIT_SCALE * perceiver.vectors_of(classes) @ np.mean(views, axis=0)
    return classes[int((np.log(shares + 0.01) + WATCHING.encoder_say * logits).argmax())]


class Watcher:
    def __init__(
        self,
        perceive: Callable[[Image.Image], list[Percept]],
        tracker: Tracker,
        known: Sequence[Floats],
    ) -> None:
        self._perceive = perceive
        self.tracker = tracker
        self.trails: dict[LiveTrack, Trail] = {}
        # Things that are not tracked are kept when they first appear, and not again.
        self.new_things: list[tuple[Look, Percept]] = []
        self._known = list(known)[-NEW_THINGS.known :]
        self._look: Look | None = None
        self._thumbnail: Floats | None = None
        self._position = -1

    def see(self, position: int, time: float, image: Image.Image) -> bool:
        """Whether the models ran."""
        thumbnail = pixel_cues.thumbnail(image)
        percepts = []
        # Against the last frame that was looked at, so that slow changes add up.
        if (
            self._look is None
            or self._thumbnail is None
            or pixel_cues.has_changed(self._thumbnail, thumbnail)
        ):
            percepts = self._perceive(image)
            look = _look_at(position, time, image, percepts)
            if self._look is not None and _is_cut(self._look, look):
                self.tracker.cut()
            self._look = look
            self._thumbnail = thumbnail
        assignments = self.tracker.step(list(self._look.detections), time)
        for assigned in assignments:
            self._extend(assigned, self._look, position, time)
        if percepts:
            self._keep_new_things(self._look, percepts, assignments)
        self._position = position
        return bool(percepts)

    def _extend(self, assigned: Assignment, look: Look, position: int, time: float) -> None:
        trail = self.trails.setdefault(assigned.track, Trail())
        seen = assigned.detection
        trail.backdrop = look.backdrop
        last = trail.points[-1] if trail.points else None
        if last is not None and (last.box, last.until) == (seen.box, self._position):
            last.until = position
        else:
            trail.points.append(Point(position, position, time, seen.box, seen.confidence))
            percept = look.detections[seen]
            trail.candidates.append((percept.quality + assigned.is_clear, look, percept))

    def _keep_new_things(
        self, look: Look, percepts: Sequence[Percept], assignments: Sequence[Assignment]
    ) -> None:
        def likeness(percept: Percept) -> float:
            return float((np.array(self._known) @ percept.vector).max()) if self._known else 0.0

        sure = [
            assigned.detection
            for assigned in assignments
            if assigned.track.confirmed
            or assigned.detection.confidence > NEW_THINGS.sure_confidence
        ]
        tracked = np.array([seen.box for seen in sure], np.float32).reshape(-1, 4)
        boxes = np.array([percept.box for percept in percepts], np.float32)
        # Of a tracked object only views are kept, not its parts or the looser boxes around it.
        shares = np.maximum(inside(boxes, tracked), inside(tracked, boxes).T)
        belongs = shares > NEW_THINGS.within_tracked
        free = [p for p, row in zip(percepts[1:], belongs[1:], strict=True) if not row.any()]
        new_scene = likeness(look.scene) < NEW_THINGS.scene_cosine
        floor = NEW_THINGS.quality_in_new_scene if new_scene else NEW_THINGS.quality
        new = [p for p in free if p.quality >= floor and likeness(p) < NEW_THINGS.thing_cosine]
        new = [look.scene, *new] if new_scene else new
        self.new_things += [(look, percept) for percept in new]
        self._known = [*self._known, *(percept.vector for percept in new)][-NEW_THINGS.known :]


def _look_at(position: int, time: float, image: Image.Image, percepts: Sequence[Percept]) -> Look:
    detections = {}
    for percept in percepts[1:]:
        confidence, classes = class_of(percept)
        box = percept.box
        share = (box.x1 - box.x0) * (box.y1 - box.y0) / (image.width * image.height)
        if confidence >= TRACK_LIFE.min_confidence and share <= WATCHING.max_tracked_share:
            seen = Detection(
                box, confidence, classes, percept.vector, pixel_cues.colours(image, box)
            )
            detections[seen] = percept
    return Look(
        position, time, preview_of(image), pixel_cues.backdrop(image), percepts[0], detections
    )


def _is_cut(before: Look, after: Look) -> bool:
    """Both must change: a pan moves the pixels, and a passing lorry changes the subject."""
    pixels = pixel_cues.shared_backdrop(before.backdrop, after.backdrop)
    subject = before.scene.vector @ after.scene.vector
    return bool(pixels < WATCHING.cut_backdrop and subject < WATCHING.cut_scene)
