"""What is stored of a recording: each track's path and views, and untracked things that are new."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from rover_agent.evidence import Box
from rover_agent.geometry import Floats, box_area, inside
from rover_agent.perception.perceiver import Perceiver
from rover_agent.perception.percepts import LOGIT_SCALE, Percept
from rover_agent.store.video_records import Point, Sample
from rover_agent.video.association import Detection
from rover_agent.video.carrying import TemplateMatch
from rover_agent.video.looks import FrameLook, Looker
from rover_agent.video.tracker import Assignment, LiveTrack


@dataclass(frozen=True)
class TrackViews:
    """What is kept of a track's appearance. Tuned with benchmarks/frames.py."""

    # A track keeps up to this many views, each less like the others than the cosine.
    max_views: int = 6
    new_view_cosine: float = 0.93
    # A first view is taken from a frame whose clarity is within this of the track's best.
    clarity_slack: float = 0.05
    # A track seen only at the frame's edge needs a further view if this many times as much shows.
    fuller_by: float = 2.0
    # The encoder's weight in a track's label, beside the detector's votes.
    encoder_say: float = 0.5
    # The most belief in that label which a view gets from its track.
    most_belief: float = 0.7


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


TRACK_VIEWS = TrackViews()
NEW_THINGS = NewThings()


class Kept(NamedTuple):
    """An object to store, with the track that it is a view of."""

    look: FrameLook
    percept: Percept
    track: LiveTrack | None = None


class _Carried(NamedTuple):
    sample: Sample
    match: TemplateMatch
    previous: Sample | None


@dataclass(eq=False)
class Trail:
    """What is known of a track beyond its motion, and what of it is not yet stored."""

    id: int | None = None
    views: list[Floats] = field(default_factory=list)
    # The track's colours when each view was taken.
    colours: list[Floats] = field(default_factory=list)
    points: list[Point] = field(default_factory=list)
    # The looks from which its next view may be taken.
    candidates: dict[FrameLook, Assignment] = field(default_factory=dict)
    backdrop: Floats | None = None
    # The time at which its path ends.
    end: float = 0.0
    # The area of its largest view, and whether the frame's edge cuts that one.
    _view_area: float = 0.0
    _is_view_cut: bool = False
    # That of its latest detection.
    _confidence: float = 0.0
    # Boxes that join the path once the detector has borne them out.
    _carried: list[_Carried] = field(default_factory=list)

    def detect(self, sample: Sample, seen: Detection, previous: Sample | None) -> bool:
        """Add a detection to the path. Returns False if it only prolongs the box of `previous`."""
        self._accept_carried()
        self._confidence = seen.confidence
        return self._extend(sample, seen.box, previous)

    def carry(self, sample: Sample, match: TemplateMatch, previous: Sample | None) -> None:
        """Note a box that was carried from the latest detection."""
        self._carried.append(_Carried(sample, match, previous))

    def take_back(self, sample: Sample) -> None:
        """Forget the box that was carried into this frame."""
        self._carried = [carried for carried in self._carried if carried.sample != sample]

    def miss(self) -> None:
        """The detector has not found it again, so its path ends at the last exact match."""
        while self._carried and not self._carried[-1].match.is_exact:
            self._carried.pop()
        self._accept_carried()

    def _accept_carried(self) -> None:
        for sample, match, previous in self._carried:
            self._extend(sample, match.box, previous)
        self._carried = []

    def _extend(self, sample: Sample, box: Box, previous: Sample | None) -> bool:
        self.end = sample.time
        last = self.points[-1] if self.points else None
        if last and previous and (last.box, last.until) == (box, previous.position):
            last.until = sample.position
            return False
        position, time = sample
        self.points.append(Point(position, position, time, box, self._confidence))
        return True

    @property
    def needs_view(self) -> bool:
        """Whether it has none, or only slivers of what a candidate shows."""
        if not self._is_view_cut:
            return not self.views
        return self._largest_candidate() >= TRACK_VIEWS.fuller_by * self._view_area

    def _largest_candidate(self) -> float:
        return max((box_area(one.detection.box) for one in self.candidates.values()), default=0.0)

    def _in_view(self, assigned: Assignment) -> float:
        """From 0 to 2: 1 if nothing of its class covers it, and the share of it in the frame."""
        seen = assigned.detection
        share = box_area(seen.box) / self._largest_candidate() if seen.is_cut else 1.0
        return assigned.is_clear + share

    def clearest_looks(self) -> list[FrameLook]:
        """The candidates that are nearly as clear as the best, which comes first."""
        clarity = {
            look: assigned.detection.confidence + self._in_view(assigned)
            for look, assigned in self.candidates.items()
        }
        floor = max(clarity.values()) - TRACK_VIEWS.clarity_slack
        best_first = sorted(clarity, key=lambda look: -clarity[look])
        return [look for look in best_first if clarity[look] >= floor]

    def take_view(self) -> tuple[FrameLook, Percept] | None:
        """The best of the candidates that were read, if it adds to the views that are kept."""
        rated = []
        for look, assigned in self.candidates.items():
            if look.percepts and not self._is_sliver(assigned.detection):
                percept = look.percept_of(assigned.detection)
                rated.append((percept.quality + self._in_view(assigned), look, percept, assigned))
        self.candidates = {}
        for _, look, percept, assigned in sorted(rated, key=lambda candidate: -candidate[0]):
            likeness = max((percept.vector @ view for view in self.views), default=0)
            if len(self.views) < TRACK_VIEWS.max_views and likeness < TRACK_VIEWS.new_view_cosine:
                self._note_extent(assigned.detection)
                self.views.append(percept.vector)
                return look, percept
        return None

    def _is_sliver(self, seen: Detection) -> bool:
        return seen.is_cut and TRACK_VIEWS.fuller_by * box_area(seen.box) <= self._view_area

    def _note_extent(self, seen: Detection) -> None:
        if box_area(seen.box) > self._view_area:
            self._view_area = box_area(seen.box)
            self._is_view_cut = seen.is_cut


class TrackClass(NamedTuple):
    label: str
    # How likely that is, by all the track's frames. 0 if it is none of the detector's classes.
    belief: float

    def given_to(self, view: Percept) -> Percept:
        """In the one frame of a view, the detector may have taken the thing for another."""
        guesses = view.guesses
        if guesses is not None and self.belief > guesses.get(self.label, 0):
            guesses = guesses | {self.label: self.belief}
        return replace(view, label=self.label, guesses=guesses)


def class_of_track(
    votes: Counter[str], views: Sequence[Floats], perceiver: Perceiver
) -> TrackClass:
    """The detector's vote, checked by the encoder: from above, DETR takes cars for phones."""
    classes = tuple(perceiver.detector.classes)
    if not classes or not votes.keys() <= set(classes):
        return TrackClass(votes.most_common(1)[0][0], 0.0)
    shares = np.array([votes[name] for name in classes]) / votes.total()
    logits = LOGIT_SCALE * perceiver.vectors_of(classes) @ np.mean(views, axis=0)
    beliefs = softmax(np.log(shares + 0.01) + TRACK_VIEWS.encoder_say * logits)
    belief = min(round(float(beliefs.max()), 3), TRACK_VIEWS.most_belief)
    return TrackClass(classes[int(beliefs.argmax())], belief)


def sure_boxes(assignments: Sequence[Assignment]) -> list[Box]:
    """The boxes that are stored as tracks, or soon will be."""
    return [
        assigned.detection.box
        for assigned in assignments
        if assigned.track.confirmed or assigned.detection.confidence > NEW_THINGS.sure_confidence
    ]


class Keeper:
    """Gathers a chunk's looks, and at its end has the encoder read as few of them as will do."""

    def __init__(
        self, looker: Looker, trails: dict[LiveTrack, Trail], known: Sequence[Floats]
    ) -> None:
        self._looker = looker
        self.trails = trails
        # Things that are not tracked are kept when they first appear, and not again.
        self._known = list(known)[-NEW_THINGS.known :]
        self._tracked: dict[FrameLook, Sequence[Box]] = {}
        self._wanted: list[FrameLook] = []

    def offer(self, look: FrameLook, tracked: Sequence[Box]) -> None:
        """If this look is read, it is searched for new things outside the `tracked` boxes."""
        self._tracked[look] = tracked

    def want(self, look: FrameLook, tracked: Sequence[Box]) -> None:
        """Have this look read and searched."""
        self.offer(look, tracked)
        self._wanted.append(look)

    def choose(self, tracks: Sequence[LiveTrack]) -> list[Kept]:
        """Return the chunk's new things, and up to one new view for each of these tracks."""
        self._looker.read([*self._wanted, *self._needed_views(tracks)])
        chosen = []
        for look, tracked in self._tracked.items():
            if look.percepts:
                chosen += [Kept(look, percept) for percept in self._new_things(look, tracked)]
        for track in tracks:
            trail = self.trails[track]
            if (view := trail.take_view()) is not None:
                trail.colours.append(track.colours)
                chosen.append(Kept(*view, track))
        self._tracked = {}
        self._wanted = []
        return chosen

    def retain(self, tracks: Collection[LiveTrack]) -> None:
        """Drop the trails of all other tracks, and the frames that these can do without."""
        self.trails = {track: trail for track, trail in self.trails.items() if track in tracks}
        for trail in self.trails.values():
            if trail.candidates:
                clearest = trail.clearest_looks()
                # One that was read already costs no further pass.
                best = next((look for look in clearest if look.percepts), clearest[0])
                trail.candidates = {best: trail.candidates[best]}

    def _needed_views(self, tracks: Sequence[LiveTrack]) -> list[FrameLook]:
        """A few more looks, such that each track that needs a view is clear in one that is read."""
        trails = [self.trails[track] for track in tracks]
        options = [trail.clearest_looks() for trail in trails if trail.needs_view]
        options = [
            looks
            for looks in options
            if not any(look.percepts or look in self._wanted for look in looks)
        ]
        chosen = []
        while options:
            ((look, _),) = Counter(look for looks in options for look in looks).most_common(1)
            chosen.append(look)
            options = [looks for looks in options if look not in looks]
        return chosen

    def _new_things(self, look: FrameLook, tracked_boxes: Sequence[Box]) -> list[Percept]:
        known = np.array(self._known)

        def likeness(percept: Percept) -> float:
            return float((known @ percept.vector).max()) if len(known) else 0.0

        scene, *objects = look.percepts
        tracked = np.array(tracked_boxes, np.float32).reshape(-1, 4)
        boxes = np.array([percept.box for percept in objects], np.float32).reshape(-1, 4)
        # Of a tracked object only views are kept, not its parts or the looser boxes around it.
        shares = np.maximum(inside(boxes, tracked), inside(tracked, boxes).T)
        belongs = shares > NEW_THINGS.within_tracked
        free = [p for p, row in zip(objects, belongs, strict=True) if not row.any()]
        new_scene = likeness(scene) < NEW_THINGS.scene_cosine
        floor = NEW_THINGS.quality_in_new_scene if new_scene else NEW_THINGS.quality
        new = [p for p in free if p.quality >= floor and likeness(p) < NEW_THINGS.thing_cosine]
        new = [scene, *new] if new_scene else new
        self._known = [*self._known, *(percept.vector for percept in new)][-NEW_THINGS.known :]
        return new
