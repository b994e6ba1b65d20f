"""Frames to tracks. Each frame repeats the last look, has its boxes carried, or gets a look."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from PIL import Image

from rover_agent.store.video_records import Point, Sample
from rover_agent.video import pixel_cues
from rover_agent.video.keeping import Keeper, Trail, sure_boxes
from rover_agent.video.looks import FrameLook, Looker, SampledFrame
from rover_agent.video.pacing import Carrier, ReadingClock
from rover_agent.video.pixel_cues import Thumbnail
from rover_agent.video.tracker import Assignment, Tracker


@dataclass(frozen=True)
class SceneCuts:
    """Tuned with benchmarks/frames.py."""

    # At a cut, the shared backdrop and the cosine of the two scenes are both below these.
    backdrop: float = 0.5
    scene: float = 0.8


SCENE_CUTS = SceneCuts()


class Watcher:
    """Feeds sampled frames to the tracker, and what that finds to the keeper."""

    def __init__(self, looker: Looker, tracker: Tracker, keeper: Keeper, is_live: bool) -> None:
        self._looker = looker
        self._tracker = tracker
        self._keeper = keeper
        self._is_live = is_live
        self._carrier = Carrier()
        self._clock = ReadingClock()
        self._look: FrameLook | None = None
        self._assignments: Sequence[Assignment] = ()
        self._previous: Sample | None = None
        # That of the last frame for the detector, so that slow changes add up.
        self._thumbnail: Thumbnail | None = None
        # The frames that wait for a batch to fill, and those of them that have changed.
        self._samples: list[Sample] = []
        self._shots: list[SampledFrame] = []

    @property
    def is_between_looks(self) -> bool:
        """Whether ending a chunk now would take a further call of the detector."""
        return bool(self._shots) or self._carrier.is_carrying

    @property
    def _batch_size(self) -> int:
        """A live source does not wait for later frames."""
        return 1 if self._is_live else self._looker.batch_size

    def see(self, sample: Sample, image: Image.Image) -> bool:
        """Take in the next frame. Returns whether the picture has changed."""
        shot = SampledFrame(sample, image, pixel_cues.thumbnail(image))
        before = self._thumbnail
        has_changed = before is None or pixel_cues.has_changed(before, shot.thumbnail)
        # A detector that takes batches is fast enough to see every frame that changes.
        if has_changed and self._batch_size == 1 and self._carry(shot):
            return True
        if has_changed:
            self._queue(shot)
        else:
            self._samples.append(sample)
        if not self._shots or len(self._shots) >= self._batch_size:
            self._catch_up()
        return has_changed

    def end_chunk(self, *, final: bool) -> None:
        """Bring all paths up to the latest frame. `final` says that no more will come."""
        if self._carrier.is_carrying:
            # No carried box is stored before the detector has had its say.
            shot = self._carrier.take_back()
            for trail in self._keeper.trails.values():
                trail.take_back(shot.sample)
            self._queue(shot)
        self._catch_up()
        if final:
            self._tracker.conclude()
            self._want_due(math.inf)

    def _queue(self, shot: SampledFrame) -> None:
        self._samples.append(shot.sample)
        self._shots.append(shot)
        self._thumbnail = shot.thumbnail

    def _catch_up(self) -> None:
        """Track the frames that wait."""
        samples = self._samples
        shots = self._shots
        self._samples = []
        self._shots = []
        looks = self._looker.detect(shots) if shots else []
        cuts = self._cuts(looks)
        by_sample = {look.sample: look for look in looks}
        for sample in samples:
            look = by_sample.get(sample)
            if look in cuts:
                self._tracker.cut()
                self._carrier = Carrier()
            self._step(sample, look)

    def _cuts(self, looks: Sequence[FrameLook]) -> set[FrameLook]:
        """Both must change: a pan moves the pixels, and a passing lorry changes the subject."""
        jumps = [
            (before, after)
            for before, after in pairwise([self._look, *looks] if self._look else looks)
            if pixel_cues.shared_backdrop(before.backdrop, after.backdrop) < SCENE_CUTS.backdrop
        ]
        self._looker.read(look for pair in jumps for look in pair)
        return {
            after
            for before, after in jumps
            if before.percepts[0].vector @ after.percepts[0].vector < SCENE_CUTS.scene
        }

    def _step(self, sample: Sample, new_look: FrameLook | None) -> None:
        """Track a frame by its own look, or else by the last one."""
        look = self._look = new_look or self._look
        assert look is not None
        self._assignments = self._tracker.step(look.detections, sample.time)
        for assigned in self._assignments:
            if assigned.track not in self._keeper.trails:
                self._begin(look, assigned)
            trail = self._keeper.trails[assigned.track]
            trail.backdrop = look.backdrop
            is_new_box = trail.detect(sample, assigned.detection, self._previous)
            if is_new_box or not (trail.views or trail.candidates):
                trail.candidates[look] = assigned
        for track in self._keeper.trails.keys() - {one.track for one in self._assignments}:
            self._keeper.trails[track].miss()
        if new_look is not None:
            self._keeper.offer(look, sure_boxes(self._assignments))
            self._clock.note(look, sure_boxes(self._assignments))
        self._carrier.restart(look, self._assignments)
        self._finish(sample)

    def _begin(self, look: FrameLook, assigned: Assignment) -> None:
        """A track begins where its thing came into view, which may be before the detector ran."""
        trail = self._keeper.trails[assigned.track] = Trail()
        seen = assigned.detection
        for (position, time), box in self._carrier.carried_back(look, seen.box):
            trail.points.append(Point(position, position, time, box, seen.confidence))
        if trail.points:
            assigned.track.first_seen = trail.points[0].time

    def _carry(self, shot: SampledFrame) -> bool:
        """Whether the frame could do without the detector."""
        matches = self._carrier.carry(shot)
        if matches is None:
            return False
        self._tracker.carry({track: one.box for track, one in matches.items()}, shot.sample.time)
        for track, match in matches.items():
            self._keeper.trails[track].carry(shot.sample, match, self._previous)
        self._finish(shot.sample)
        return True

    def _finish(self, sample: Sample) -> None:
        self._previous = sample
        self._want_due(sample.time)

    def _want_due(self, time: float) -> None:
        if (look := self._clock.take_due(time)) is not None:
            self._keeper.want(look, sure_boxes(self._assignments))
