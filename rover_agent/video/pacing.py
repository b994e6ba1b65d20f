"""When each model must see a frame. Tracked things account for the changes under their boxes."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import maximum_filter

from rover_agent.evidence import Box
from rover_agent.geometry import Mask, inside
from rover_agent.store.video_records import Sample
from rover_agent.video import pixel_cues
from rover_agent.video.carrying import Template, TemplateMatch
from rover_agent.video.looks import FrameLook, SampledFrame
from rover_agent.video.tracker import Assignment, LiveTrack


@dataclass(frozen=True)
class Unexplained:
    """Changes that no track accounts for. Tuned with benchmarks/frames.py."""

    # A box accounts for this much around it, as a share of its mean side.
    box_margin: float = 0.25
    # A change is sudden if the model last saw none within this many pixels of a thumbnail.
    restless_reach: int = 6


@dataclass(frozen=True)
class DetectorPace:
    """What ends the carrying of boxes. Tuned with benchmarks/frames.py."""

    # The time since the detector last ran.
    seconds: float = 0.45
    # More than this share of the boxes are lost. Fewer are taken to be hidden, unless they were
    # within this share of their side of the frame's edge, and so may be leaving.
    lost_share: float = 0.3
    edge_margin: float = 0.25
    # Something enters: this many of a thumbnail's pixels change suddenly.
    sudden_pixels: int = 20
    # A pan, a cut or a crowd: this share of the frame changes with no track to account for it.
    unexplained_share: float = 0.03
    # Fast motion: a box has moved this far, in units of its mean side.
    travel: float = 1.0
    # A crossing: this much more of one box lies under another.
    covered_share: float = 0.4
    # A new track is this sure, and so is worth confirming before it has gone.
    promising_confidence: float = 0.95


@dataclass(frozen=True)
class EncoderPace:
    """When the encoder searches for untracked things. Tuned with benchmarks/frames.py."""

    # It does so at once if this share of the frame changes suddenly...
    sudden_share: float = 0.01
    # ...or this share of an untracked box that the detector gives this objectness.
    sudden_box_share: float = 0.3
    objectness: float = 0.5
    # While as much goes on changing, as in a pan, it does so this often.
    busy_seconds: float = 0.45
    # Any other change is read this long after the last.
    quiet_seconds: float = 1.4


UNEXPLAINED = Unexplained()
DETECTOR_PACE = DetectorPace()
ENCODER_PACE = EncoderPace()


@dataclass(frozen=True)
class _Reference:
    """The last frame that a model saw."""

    look: FrameLook
    boxes: Sequence[Box]
    # Where it had changed with no track to show for it, as leaves and shadows do.
    restless: Mask

    def unexplained(self, frame: FrameLook | SampledFrame, boxes: Iterable[Box]) -> Mask:
        changed = pixel_cues.changes(self.look.thumbnail, frame.thumbnail)
        for box in (*self.boxes, *boxes):
            changed[pixel_cues.cells_of(box, frame.image.size, UNEXPLAINED.box_margin)] = False
        return changed


def _reference(look: FrameLook, boxes: Sequence[Box], last: _Reference | None) -> _Reference:
    if last is None:
        return _Reference(look, boxes, np.zeros(look.thumbnail.pixels.shape[1:], bool))
    restless = maximum_filter(last.unexplained(look, boxes), 2 * UNEXPLAINED.restless_reach + 1)
    return _Reference(look, boxes, restless)


class Carrier:
    """Carries the boxes of the latest look through later frames, for as long as that is safe."""

    def __init__(self) -> None:
        self._reference: _Reference | None = None
        self._assignments: dict[LiveTrack, Assignment] = {}
        self._templates: dict[LiveTrack, Template] = {}
        # The frames that were carried through since that look.
        self._passed: list[SampledFrame] = []

    def restart(self, look: FrameLook, assignments: Sequence[Assignment]) -> None:
        boxes = [assigned.detection.box for assigned in assignments]
        if self._reference is not None and self._reference.look is look:
            self._reference = replace(self._reference, boxes=boxes)
        else:
            self._reference = _reference(look, boxes, self._reference)
        self._assignments = {assigned.track: assigned for assigned in assignments}
        self._templates = {}
        self._passed = []

    @property
    def is_carrying(self) -> bool:
        return bool(self._passed)

    def take_back(self) -> SampledFrame:
        """Return the latest frame that was carried through, for the detector to see after all."""
        return self._passed.pop()

    def carry(self, shot: SampledFrame) -> dict[LiveTrack, TemplateMatch] | None:
        """Return where each track is in this frame, or None if the detector must see it."""
        reference = self._reference
        if reference is None or any(map(_is_promising, self._assignments.values())):
            return None
        if shot.sample.time - reference.look.sample.time >= DETECTOR_PACE.seconds:
            return None
        matches = self._followed(reference.look, shot)
        boxes = {track: match.box for track, match in matches.items()}
        if self._has_lost_too_much(boxes, shot.image.size) or self._may_mix_up(boxes):
            return None
        changed = reference.unexplained(shot, boxes.values())
        if changed.mean() >= DETECTOR_PACE.unexplained_share:
            return None
        if (changed & ~reference.restless).sum() >= DETECTOR_PACE.sudden_pixels:
            return None
        self._passed.append(shot)
        return matches

    def _followed(self, look: FrameLook, shot: SampledFrame) -> dict[LiveTrack, TemplateMatch]:
        """The boxes that could be found again."""
        matches = {}
        for track, assigned in self._assignments.items():
            if track not in self._templates:
                self._templates[track] = Template(look.image, assigned.detection.box)
            step = track.velocity * (shot.sample.time - track.last_seen)
            if (match := self._templates[track].follow(shot.image, step)) is not None:
                matches[track] = match
        return matches

    def _may_mix_up(self, boxes: Mapping[LiveTrack, Box]) -> bool:
        """Whether a thing moves fast, or two cross."""
        if any(template.travelled > DETECTOR_PACE.travel for template in self._templates.values()):
            return True
        detected = [self._assignments[track].detection.box for track in boxes]
        return _are_crossing(detected, list(boxes.values()))

    def _has_lost_too_much(self, found: Collection[LiveTrack], size: tuple[int, int]) -> bool:
        lost = [track for track in self._assignments if track not in found]
        if len(lost) > DETECTOR_PACE.lost_share * len(self._assignments):
            return True
        return any(_is_at_edge(track, size) for track in lost)

    def carried_back(self, look: FrameLook, box: Box) -> list[tuple[Sample, Box]]:
        """Where a thing that is new in this look was in the frames just before it, in order."""
        if not self._passed:
            return []
        template = Template(look.image, box)
        found = []
        for shot in reversed(self._passed):
            earlier = template.follow(shot.image, np.zeros(2, np.float32))
            # A loose match in the very same place may be the ground on which it later appeared.
            if earlier is None or not (earlier.is_exact or template.travelled):
                break
            found.append((shot.sample, earlier.box))
        return found[::-1]


def _is_promising(assigned: Assignment) -> bool:
    is_sure = assigned.detection.confidence >= DETECTOR_PACE.promising_confidence
    return is_sure and not (assigned.track.confirmed or assigned.track.is_plausible)


def _is_at_edge(track: LiveTrack, size: tuple[int, int]) -> bool:
    reach = track.size / 2 + DETECTOR_PACE.edge_margin * math.sqrt(track.size.prod())
    return bool((np.minimum(track.centre, size - track.centre) < reach).any())


def _are_crossing(before: Sequence[Box], after: Sequence[Box]) -> bool:
    earlier = np.array(before, np.float32).reshape(-1, 4)
    later = np.array(after, np.float32).reshape(-1, 4)
    growth = inside(later, later) - inside(earlier, earlier)
    return bool((growth > DETECTOR_PACE.covered_share).any())


class ReadingClock:
    """Says which looks the encoder must read, because they may show a new untracked thing."""

    def __init__(self) -> None:
        self._reference: _Reference | None = None
        self._latest: tuple[FrameLook, Sequence[Box]] | None = None
        # How long after the last reading the latest look is due.
        self._patience = math.inf

    def note(self, look: FrameLook, boxes: Sequence[Box]) -> None:
        """Take in the next look, with its tracked boxes."""
        self._latest = look, boxes
        self._patience = self._patience_with(look, boxes)

    def _patience_with(self, look: FrameLook, boxes: Sequence[Box]) -> float:
        if self._reference is None or look.percepts:
            return 0.0
        changed = self._reference.unexplained(look, boxes)
        if _may_be_a_thing(changed & ~self._reference.restless, look):
            return 0.0
        if _may_be_a_thing(changed, look):
            return ENCODER_PACE.busy_seconds
        return ENCODER_PACE.quiet_seconds

    def take_due(self, time: float) -> FrameLook | None:
        """Return the latest look if it is due by now. It may be, long after all has gone still."""
        if self._latest is None:
            return None
        if self._reference and time < self._reference.look.sample.time + self._patience:
            return None
        look, boxes = self._latest
        self._latest = None
        self._reference = _reference(look, boxes, self._reference)
        return look


def _may_be_a_thing(changed: Mask, look: FrameLook) -> bool:
    if changed.mean() >= ENCODER_PACE.sudden_share:
        return True
    likely = (one.box for one in look.proposals if one.objectness >= ENCODER_PACE.objectness)
    parts = (changed[pixel_cues.cells_of(box, look.image.size)] for box in likely)
    return any(part.sum() > ENCODER_PACE.sudden_box_share * part.size for part in parts)
