"""When an object really came and went. A detector may overlook a parked one for a long time.

The stored frames tell: where they show the same pixels, the object was there.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from PIL import Image

from rover_agent.evidence import Box, scaled_box
from rover_agent.geometry import Doubles, Floats, Mask, iou
from rover_agent.media.decode import decode
from rover_agent.search.backend import Backend
from rover_agent.search.finder import Finder
from rover_agent.store.paths import StoredFrame, TrackOutline, Waypoint
from rover_agent.store.records import TIME_TOLERANCE
from rover_agent.store.video_records import Recording, Sample
from rover_agent.video.trajectories import (
    BRIDGING,
    Trajectory,
    is_at_edge,
    is_same_spot,
    trajectories_of,
)


@dataclass(frozen=True)
class Parking:
    """How a still object is looked for in other frames."""

    # So many of its own frames are compared with others, until so many in a row fail. Those are
    # ever further apart: so many among the nearest so many, and the furthest of them.
    references: int = 3
    frames: int = 50
    nearest_frames: int = 2000
    misses: int = 6
    # Two patches are alike if this share of their cells differs by less than this share of their
    # contrast. That tolerance stays within these levels.
    cells: int = 12
    alike_share: float = 0.8
    contrast_share: float = 0.5
    least_levels: float = 6.0
    most_levels: float = 20.0
    # Cells under other tracked things are left out, if at least this share remains.
    visible_share: float = 0.4
    # Overlooked for this long while plainly there, it may be there for any time.
    overlooked_seconds: float = 3.0
    # A track may begin or end this much inside the object's time in view.
    lag_seconds: float = 0.7
    # The camera was off, if it gave no frame for longer than both of these.
    outage_seconds: float = 3.0
    outage_frames: float = 3.0


PARKING = Parking()

_DECODED_PREVIEWS = 16


class Boundary(NamedTuple):
    """One end of an object's time in view."""

    # The furthest moment at which it is known to be there, and at which it may be.
    time: float
    reach: float
    # Whether it was seen to come or go. If not, it was already there, or is still there.
    is_witnessed: bool


class _Ends:
    """The first waypoints of some trajectories, or their last ones."""

    def __init__(self, ends: Sequence[Waypoint]) -> None:
        self._times = np.array([end.sample.time for end in ends])
        self._boxes = np.array([end.box for end in ends], np.float32).reshape(-1, 4)

    def times_at(self, spot: Box) -> Doubles:
        (overlaps,) = iou(np.array([spot], np.float32), self._boxes)
        return np.compress(overlaps > BRIDGING.same_spot_iou, self._times)


class Presence:
    """Reads the trajectories of one recording, and finds their true ends."""

    def __init__(self, backend: Backend, namespace: str, recording: Recording) -> None:
        self._backend = backend
        self.paths = backend.store.paths
        self._namespace = namespace
        self.recording = recording
        self._preview = lru_cache(_DECODED_PREVIEWS)(self._decoded)
        self._firsts = _Ends([])
        self._lasts = _Ends([])

    def trajectories(self, tracks: Sequence[TrackOutline], since: float = -1.0) -> list[Trajectory]:
        """Those of these tracks, from the time `since` on. Only their ends can be asked about."""
        store = self._backend.store
        ways = trajectories_of(store, self.recording, tracks, self._stayed, since)
        self._firsts = _Ends([way.first for way in ways])
        self._lasts = _Ends([way.last for way in ways])
        return ways

    def arrival(self, way: Trajectory) -> Boundary:
        if not way.is_whole:
            return Boundary(way.first.sample.time, way.first.sample.time, is_witnessed=False)
        return self._boundary(way, backwards=True)

    def departure(self, way: Trajectory) -> Boundary:
        if way.goes_on:
            return Boundary(way.last.sample.time, way.last.sample.time, is_witnessed=False)
        return self._boundary(way, backwards=False)

    def holds_at(self, way: Trajectory, time: float) -> bool:
        """Whether the object is there at that time, or cannot be said not to be."""
        if time < way.times[0]:
            return self.arrival(way).reach <= time + TIME_TOLERANCE
        return time <= way.times[-1] or time - TIME_TOLERANCE <= self.departure(way).reach

    def _boundary(self, way: Trajectory, *, backwards: bool) -> Boundary:
        end = way.first if backwards else way.last
        furthest = end.sample
        if references := self._references(way, backwards=backwards):
            limit = self._limit(end, backwards=backwards)
            beyond = self._frames_beyond(end.sample.time, limit)
            if (latest := self._furthest_showing(references, beyond)) is not None:
                furthest = latest.sample
                is_overlooked = abs(furthest.time - end.sample.time) >= PARKING.overlooked_seconds
                if is_overlooked and latest == beyond[-1]:
                    return Boundary(furthest.time, limit, is_witnessed=False)
        if self._was_filming(furthest, backwards):
            return Boundary(furthest.time, furthest.time, is_witnessed=True)
        lag = 0.0 if is_at_edge(end.box, self.recording.size) else PARKING.lag_seconds
        return Boundary(furthest.time, furthest.time + (-lag if backwards else lag), False)

    def _stayed(self, earlier: Trajectory, later: Trajectory) -> bool:
        """Whether the camera was off between the two, or the frames between show the object."""
        lost = earlier.last.sample
        found = later.first.sample.time
        resumed = self.paths.sample_after(
            self.recording.source_id, lost.position, lost.time + PARKING.lag_seconds
        )
        if resumed is None or resumed.time >= found - PARKING.lag_seconds:
            return True
        between = self._frames_beyond(lost.time + PARKING.lag_seconds, found - PARKING.lag_seconds)
        references = self._references(earlier, backwards=False)
        showing = [frame for frame in between if self._shows(references, frame)]
        return 2 * len(showing) > len(between)

    def _was_filming(self, sample: Sample, backwards: bool) -> bool:
        """Whether the camera ran shortly before this frame, or shortly after it."""
        source_id = self.recording.source_id
        position, time = sample
        if backwards:
            other = self.paths.sample_before(source_id, position, time - PARKING.lag_seconds)
        else:
            other = self.paths.sample_after(source_id, position, time + PARKING.lag_seconds)
        outage = max(PARKING.outage_seconds, PARKING.outage_frames / self.recording.fps)
        return other is not None and abs(other.time - time) <= outage

    def _limit(self, end: Waypoint, *, backwards: bool) -> float:
        """Where another track holds this spot, the pixels may be that one's."""
        if backwards:
            times = self._lasts.times_at(end.box)
            return float(times[times < end.sample.time].max(initial=-math.inf))
        times = self._firsts.times_at(end.box)
        return float(times[times > end.sample.time].min(initial=math.inf))

    def _frames_beyond(self, time: float, limit: float) -> list[StoredFrame]:
        """The stored frames between the two, the nearest to `time` first."""
        frames = self.paths.frames_from(
            self.recording.source_id, time, PARKING.nearest_frames, backwards=limit < time
        )
        low, high = sorted([time, limit])
        within = [f for f in frames if low + TIME_TOLERANCE < f.sample.time < high - TIME_TOLERANCE]
        ranks = {*np.geomspace(1, PARKING.nearest_frames, PARKING.frames).astype(int), len(within)}
        return [frame for rank, frame in enumerate(within, start=1) if rank in ranks]

    def _references(self, way: Trajectory, *, backwards: bool) -> list[tuple[Box, Floats]]:
        """Its box and pixels in some frames at one end. None unless it stands still there."""
        end = way.first if backwards else way.last
        if not way.is_still_at(end):
            return []
        frames = self.paths.frames_from(
            self.recording.source_id, end.sample.time, PARKING.references, backwards=not backwards
        )
        found = []
        for frame in frames:
            box = way.nearest(frame.sample.time).box
            is_within = way.times[0] <= frame.sample.time <= way.times[-1]
            if is_within and is_same_spot(box, end.box):
                found.append((box, self._patch(frame, box)))
        return found

    def _furthest_showing(
        self, references: Sequence[tuple[Box, Floats]], frames: Sequence[StoredFrame]
    ) -> StoredFrame | None:
        """Passers-by hide it now and then, so a few frames may fail."""
        furthest = None
        misses = 0
        for frame in frames:
            if self._shows(references, frame):
                furthest = frame
                misses = 0
            else:
                misses += 1
            if misses == PARKING.misses:
                break
        return furthest

    def _shows(self, references: Sequence[tuple[Box, Floats]], frame: StoredFrame) -> bool:
        others = list(self._backend.store.tracks.passing(frame.id).values())
        return any(
            _are_alike(patch, self._patch(frame, box), _visible_cells(box, others))
            for box, patch in references
        )

    def _patch(self, frame: StoredFrame, box: Box) -> Floats:
        """It is kept, since a watch asks again every few seconds."""
        read = partial(self._read_patch, frame.id, box)
        return self._backend.derived.get(self._namespace, ("patch", frame.id, box), "", read)

    def _read_patch(self, frame_id: int, box: Box) -> Floats:
        """(cells, cells, 3), in levels."""
        preview = self._preview(frame_id)
        corners = np.clip(scaled_box(box, self.recording.size, preview.size), 0, preview.size * 2)
        shape = (PARKING.cells, PARKING.cells)
        patch = preview.resize(shape, Image.Resampling.BOX, Box(*corners.tolist()))
        return np.asarray(patch, np.float32)

    def _decoded(self, frame_id: int) -> Image.Image:
        pixels = self._backend.store.objects.pixels(frame_id)
        assert pixels is not None, "frames are listed and read in one transaction"
        return decode(pixels.preview, "a stored frame")


def presence_in(finder: Finder, source: str) -> Presence | None:
    """None unless one of the finder's namespaces has such a recording."""
    for namespace in finder.namespaces:
        if (recording := finder.backend.store.recordings.get(namespace, source)) is not None:
            return Presence(finder.backend, namespace, recording)
    return None


def _visible_cells(box: Box, others: Sequence[Box]) -> Mask:
    """Those of a patch that no other box covers. All of them, if too few would be left."""
    centres = (np.arange(PARKING.cells) + 0.5) / PARKING.cells
    across = box.x0 + centres * (box.x1 - box.x0)
    down = box.y0 + centres * (box.y1 - box.y0)
    is_visible = np.ones((PARKING.cells, PARKING.cells), bool)
    for x0, y0, x1, y1 in others:
        is_visible &= ~np.outer((y0 < down) & (down < y1), (x0 < across) & (across < x1))
    return is_visible if is_visible.mean() >= PARKING.visible_share else np.ones_like(is_visible)


def _are_alike(patch: Floats, other: Floats, cells: Mask) -> bool:
    gain = np.median((other[cells] + 1) / (patch[cells] + 1)).clip(0.85, 1.18)  # exposure drifts
    differences = np.abs(other - gain * patch).max(axis=2)[cells]
    contrast = PARKING.contrast_share * patch.std(axis=(0, 1)).max()
    tolerance = np.clip(contrast, PARKING.least_levels, PARKING.most_levels)
    return bool((differences < tolerance).mean() >= PARKING.alike_share)
