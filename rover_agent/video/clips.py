"""The frames around an event: from the file, or as a live source kept them when a watch fired."""

import io
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from PIL import Image

from rover_agent.media import sampling
from rover_agent.media.decode import decode, reduced
from rover_agent.media.video_writing import read_mp4, write_mp4
from rover_agent.store.alerts import Clip
from rover_agent.store.store import Store


@dataclass(frozen=True)
class ClipLimits:
    # A clip runs from this long before its event to this long after.
    seconds: float = 3.0
    # A live source holds this much of its past, at this rate and this many pixels along a side.
    held_seconds: float = 15.0
    fps: float = 8.0
    side: int = 640
    # Any other moment of it is shown by up to this many stored frames.
    stored_frames: int = 30


CLIP = ClipLimits()


class RecentFrames:
    """A live source has no file, so an alert's clip must be made while its frames are at hand."""

    def __init__(self) -> None:
        self._frames: deque[tuple[float, Image.Image]] = deque()

    def add(self, time: float, image: Image.Image) -> None:
        latest = self._frames[-1][0] if self._frames else None
        if sampling.is_due(time, latest, CLIP.fps):
            self._frames.append((time, reduced(image, CLIP.side).copy()))
        while time - self._frames[0][0] > CLIP.held_seconds:
            self._frames.popleft()

    def clip(self, time: float) -> Clip | None:
        """None if that moment is no longer held."""
        around = [(at, image) for at, image in self._frames if abs(at - time) <= CLIP.seconds]
        if not around:
            return None
        start, first = around[0]
        file = io.BytesIO()
        write_mp4(file, ((at - start, image) for at, image in around), first.size)
        return Clip(start, file.getvalue())


def kept_frames(store: Store, source_id: int, time: float) -> list[tuple[float, Image.Image]]:
    """What the memory has around a moment: an alert's clip, and the stored frames beyond that."""
    with store.reading():
        filmed = _around(time, _of_alert(store, source_id, time))
        stored = _around(time, _stored(store, source_id, time))
    if not filmed:
        return stored
    earlier = [(at, image) for at, image in stored if at < filmed[0][0]]
    later = [(at, image) for at, image in stored if at > filmed[-1][0]]
    return [*earlier, *filmed, *later]


def _around(
    time: float, frames: Iterator[tuple[float, Image.Image]]
) -> list[tuple[float, Image.Image]]:
    return [(at, image) for at, image in frames if abs(at - time) <= CLIP.seconds]


def _of_alert(store: Store, source_id: int, time: float) -> Iterator[tuple[float, Image.Image]]:
    if (clip := store.alerts.clip_at(source_id, time)) is not None:
        for at, image in read_mp4(clip.video):
            yield clip.start + at, image


def _stored(store: Store, source_id: int, time: float) -> Iterator[tuple[float, Image.Image]]:
    for frame in store.paths.frames_from(source_id, time - CLIP.seconds, CLIP.stored_frames):
        if (pixels := store.objects.pixels(frame.id)) is not None:
            yield frame.sample.time, decode(pixels.preview, "a stored frame")
