"""Which frames are looked at: the first in each interval of 1 / fps."""

from collections.abc import Iterable, Iterator

from rover_agent.media.video import Frame

# Containers round times to the millisecond, which may put a frame just before its interval.
_ROUNDING_SECONDS = 0.002
_MOST_ROUNDING_INTERVALS = 0.1


def is_due(time: float, last_sampled: float | None, fps: float) -> bool:
    """Whether a frame at `time` is sampled, if the last one that was is at `last_sampled`."""
    return last_sampled is None or _interval(time, fps) > _interval(last_sampled, fps)


def sampled(frames: Iterable[Frame], fps: float) -> Iterator[Frame]:
    last_sampled = None
    for frame in frames:
        if is_due(frame.time, last_sampled, fps):
            last_sampled = frame.time
            yield frame


def _interval(time: float, fps: float) -> int:
    return int((time + min(_ROUNDING_SECONDS, _MOST_ROUNDING_INTERVALS / fps)) * fps)
