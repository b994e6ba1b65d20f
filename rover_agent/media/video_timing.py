"""When a video's frames are shown, how long it lasts, and when it was recorded."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC

import av
from av import VideoFrame, VideoStream
from av.container import InputContainer

from rover_agent.media.metadata import parse_moment, plausible_time

# Recorders join these end to end, so their timestamps may jump or start again.
_SPLICED_FORMATS = ("mpegts", "mpeg")
# A codec's output with no container: it has no timestamps, and at most a frame rate.
_BARE_FORMATS = ("h264", "hevc", "mpegvideo", "m4v", "mjpeg")
_EPOCH_YEAR = 1970


@dataclass(frozen=True)
class Tolerances:
    """In seconds, unless the name says otherwise."""

    assumed_frame_rate: float = 25.0
    # Sound that starts only this much before the pictures is an encoder's warm-up.
    encoder_delay: float = 0.25
    # A decoder holds back up to this many frames, to put them in order.
    reordered_frames: int = 4
    # In a spliced format, a longer gap between frames is a joint and not a pause.
    longest_pause: float = 10.0
    # A file whose frames end this much before its stated length counts as cut off.
    shortfall: float = 0.5
    shortfall_frames: int = 3


_TOLERANCES = Tolerances()


class Clock:
    """Turns a stream's timestamps, given in order, into seconds since a player starts the file."""

    def __init__(self, container: InputContainer, stream: VideoStream) -> None:
        self._container = container
        self._stream = stream
        self.is_spliced = container.format.name in _SPLICED_FORMATS
        self.is_bare = container.format.name in _BARE_FORMATS
        self._is_avi = container.format.name == "avi"
        rate = stream.codec_context.framerate if self.is_bare else stream.average_rate
        self._step = 1 / float(rate or stream.guessed_rate or _TOLERANCES.assumed_frame_rate)
        self._lead = self._lead_of_sound()
        # The timestamp, in seconds, at which a player's clock shows zero.
        self.origin = self.seconds(stream.start_time or 0) - self._lead
        self._latest: float | None = None
        # When the latest frame stops being shown.
        self.end = 0.0

    def seconds(self, ticks: int) -> float:
        return float(ticks * (self._stream.time_base or 0))

    def _lead_of_sound(self) -> float:
        if self._stream.start_time is None or self._container.start_time is None:
            return 0.0
        lead = self.seconds(self._stream.start_time) - self._container.start_time / av.time_base
        is_other_programme = self.is_spliced and lead > _TOLERANCES.longest_pause
        return 0.0 if lead <= _TOLERANCES.encoder_delay or is_other_programme else lead

    def stamp_of(self, frame: VideoFrame) -> int | None:
        """AVI has no presentation times, but a frame is shown when the decoder lets it go."""
        return frame.dts if self._is_avi else frame.pts

    def time_of(self, frame: VideoFrame) -> float:
        stamp = self.stamp_of(frame)
        if self._is_avi and self._latest is None and stamp is not None:
            held_back = self.seconds(stamp) - self.origin
            if round(held_back / self._step) <= _TOLERANCES.reordered_frames:
                self.origin += held_back
        return self.advance(stamp, frame.duration)

    def advance(self, stamp: int | None, ticks_shown: int | None) -> float:
        """The time of the next frame, which is always later than that of the one before."""
        if stamp is None or self.is_bare:
            time = 0.0 if self._latest is None else self._latest + self._step
        else:
            time = self.seconds(stamp) - self.origin
            breaks = time < 0 if self._latest is None else self.is_jump(time - self._latest)
            if breaks:
                self.origin += time - self.end
                time = self.end
        if self._latest is not None and time <= self._latest:
            time = self._latest + self._step / 100
        self._latest = time
        self.end = time + max(self._step, 0 if self.is_bare else self.seconds(ticks_shown or 0))
        return round(time, 6)

    def is_jump(self, gap: float) -> bool:
        """Whether this many seconds from one timestamp to the next mark a joint between parts."""
        return self.is_spliced and not 0 <= gap <= self._step + _TOLERANCES.longest_pause

    def stated_end(self) -> float | None:
        """When the pictures end, if the file's header says so. Its sound may last longer."""
        container = self._container
        stream = self._stream
        if self.is_spliced or self.is_bare:
            return None
        if self._is_avi and stream.frames:
            return self.seconds(stream.frames)
        # ASF gives each stream the length of the longest.
        if stream.duration and container.format.name != "asf":
            return self._lead + self.seconds(stream.duration)
        with suppress(KeyError, ValueError):
            hours, minutes, seconds = map(float, stream.metadata["DURATION"].split(":"))
            return 3600 * hours + 60 * minutes + seconds - self.origin
        if container.duration and len(container.streams) == 1:
            return container.duration / av.time_base - max(self.origin, 0)
        return None

    def measured_end(self) -> float:
        """When the pictures end, found by reading the rest of the file without decoding it."""
        for packet in self._container.demux(self._stream):
            if packet.size:
                self.advance(packet.dts, packet.duration)
        return round(self.end, 6)

    def falls_short_of(self, stated_end: float) -> bool:
        allowed = max(_TOLERANCES.shortfall, _TOLERANCES.shortfall_frames * self._step)
        return stated_end - self.end > allowed


def recording_start(tags: Mapping[str, str], duration: float | None) -> float | None:
    """In Unix seconds, from a video's tags, whose names are given in lower case."""
    start = _unix_seconds(tags.get("com.apple.quicktime.creationdate", ""))
    if start is not None:
        return start
    created = _unix_seconds(tags.get("creation_time", ""))
    # Android writes the header, and so the time, when the recording stops.
    if created is not None and any(name.startswith("com.android.") for name in tags):
        return created - (duration or 0)
    return created


def _unix_seconds(stamp: str) -> float | None:
    """A container's times are UTC unless they name a zone. A clock never set counts from 1970."""
    moment = parse_moment(stamp.strip())
    if moment is None or moment.year <= _EPOCH_YEAR:
        return None
    return plausible_time(moment.replace(tzinfo=moment.tzinfo or UTC))
