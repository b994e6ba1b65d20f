"""Frames from a camera over RTSP or HTTP. It reconnects, and drops what cannot be kept up with."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import chain

import av
from av import VideoStream
from av.container import InputContainer
from PIL import Image

from rover_agent.errors import RoverError
from rover_agent.media import sampling
from rover_agent.media.camera_address import CameraAddress
from rover_agent.media.decode import check_size
from rover_agent.media.video import decoded_frames
from rover_agent.media.video_display import Display
from rover_agent.media.video_timing import Clock


@dataclass(frozen=True)
class Reception:
    """In seconds, unless the name says otherwise."""

    # A camera that sends nothing for this long is lost.
    timeout: float = 10.0
    # The pause before connecting again doubles from the first to the last.
    first_pause: float = 0.5
    longest_pause: float = 15.0
    # No frame waits longer. While some wait, they are thinned to this share of the delay apart.
    longest_delay: float = 4.0
    thinning_share: float = 0.2
    # Frames that come in a burst are passed on at up to this many times their true rate.
    catch_up_speed: float = 1.05
    longest_step: float = 1.0
    # With no frame for this long, the reader is told of the silence.
    silence: float = 3.0
    # A stated length above this marks a finished recording, and not a snapshot.
    shortest_recording: float = 1.0
    # One that breaks off at the same frame so many times is damaged.
    recording_tries: int = 3


RECEPTION = Reception()

_OPTIONS = {
    # Without `file`, so that no playlist can name one.
    "protocol_whitelist": "rtsp,rtsps,rtp,udp,tcp,tls,http,https,httpproxy,crypto",
    "rtsp_flags": "prefer_tcp",
    "allowed_media_types": "video",
    # In microseconds. The default would delay the first frame by five seconds.
    "analyzeduration": "1000000",
}
# These have no timestamps, so FFmpeg's are a guess.
_UNTIMED_FORMATS = ("mpjpeg", "mjpeg", "h264", "hevc")
_REFUSALS = (av.error.HTTPUnauthorizedError, av.error.HTTPForbiddenError)
# From a camera that has never worked, these mean a wrong address.
_WRONG_ADDRESS = (av.error.HTTPClientError, av.error.InvalidDataError, av.error.EOFError)

_log = logging.getLogger("rover_agent.camera")


@dataclass(frozen=True)
class Shot:
    # Unix seconds for a live frame, and else seconds into the recording.
    time: float
    is_live: bool
    load: Callable[[], Image.Image]


class Camera:
    """FFmpeg's errors hold the URL, so only their reasons are passed on."""

    def __init__(self, address: CameraAddress) -> None:
        self._address = address
        self._name = f"The camera {address.name}"
        self._stopped = threading.Event()

    def shots(self, fps: float) -> Generator[Shot | None, None, None]:
        """Yield `fps` live frames a second at most, and None whenever they stop coming.

        A finished recording yields every frame, from its start again after a break, and ends.
        """
        received = self._received()
        first = next(received, None)
        if first is None:
            return
        if not first.is_live:
            with closing(received):
                yield from chain([first], received)
            return
        backlog = Backlog(fps)
        backlog.put(first)
        threading.Thread(target=_pump, args=(received, backlog), daemon=True).start()
        try:
            while True:
                yield backlog.take(RECEPTION.silence)
        finally:
            self._stopped.set()

    def _received(self) -> Generator[Shot, None, None]:
        """Every frame, over as many connections as it takes."""
        pause = RECEPTION.first_pause
        has_worked = False
        is_lost = False
        # Where each connection to a finished recording broke off.
        breaks: list[float] = []
        while not self._stopped.is_set():
            shot = None
            try:
                with self._connect() as container:
                    for shot in self._played(container):
                        if is_lost:
                            _log.warning("%s is back.", self._name)
                        is_lost = False
                        has_worked = True
                        pause = RECEPTION.first_pause
                        yield shot
                    if _is_recording(container):
                        return
            except (OSError, av.FFmpegError) as fault:
                problem = self._fatal(fault, has_worked)
                reason = fault.strerror
            else:
                problem = reason = None
            if shot is not None and not shot.is_live:
                breaks.append(shot.time)
                if breaks.count(shot.time) >= RECEPTION.recording_tries:
                    problem = RoverError(
                        f"{self._name} sends a video that is cut off at {shot.time:.1f} s."
                    )
            if problem is not None:
                raise problem  # out here, so that the fault is not chained to it
            if reason is not None and not is_lost:
                _log.warning("%s cannot be read (%s). Trying again.", self._name, reason)
                is_lost = True
            self._stopped.wait(pause)
            pause = min(2 * pause, RECEPTION.longest_pause)

    def _connect(self) -> InputContainer:
        return av.open(
            self._address.url,
            options=_OPTIONS,
            timeout=RECEPTION.timeout,
            metadata_errors="replace",
        )

    def _fatal(self, fault: OSError | av.FFmpegError, has_worked: bool) -> RoverError | None:
        """A wrong password is not tried again, since cameras lock the account."""
        if isinstance(fault, _REFUSALS):
            return RoverError(f"{self._name} refused the user name or the password. Check them.")
        if not has_worked and isinstance(fault, _WRONG_ADDRESS):
            return RoverError(
                f"{self._name} gives no video at this address ({fault.strerror}). Check the path."
            )
        return None

    def _played(self, container: InputContainer) -> Iterator[Shot]:
        """The frames of one connection."""
        stream = container.streams.best("video")
        if not isinstance(stream, VideoStream) or stream.codec_context is None:
            raise RoverError(f"{self._name} sends no video of a known codec. Set it to H.264.")
        check_size(max(stream.width or 0, 1), max(stream.height or 0, 1), self._name)
        clock = Clock(container, stream)
        is_live = not _is_recording(container)
        is_paced = is_live and container.format.name not in _UNTIMED_FORMATS
        pacer = _Pacer(self._stopped)
        for frame in decoded_frames(container, stream):
            seconds = clock.time_of(frame)
            if is_paced:
                pacer.wait_for(seconds)
            if self._stopped.is_set():
                return
            load = partial(Display.of(stream, self._name).picture, frame)
            yield Shot(time.time() if is_live else seconds, is_live, load)
        stated = None if is_live else clock.stated_end()
        if stated and clock.falls_short_of(stated):
            raise ConnectionError(0, "it broke off")


def _is_recording(container: InputContainer) -> bool:
    return (container.duration or 0) / av.time_base > RECEPTION.shortest_recording


class _Pacer:
    """Spreads a burst of frames, such as a segment of HLS, over the time that it shows."""

    def __init__(self, stopped: threading.Event) -> None:
        self._stopped = stopped
        self._shown = 0.0
        self._released = -math.inf

    def wait_for(self, seconds: float) -> None:
        step = min(seconds - self._shown, RECEPTION.longest_step)
        due = self._released + step / RECEPTION.catch_up_speed
        self._shown = seconds
        self._released = max(due, time.monotonic())
        self._stopped.wait(self._released - time.monotonic())


class Backlog:
    """The live frames that wait for a reader, who may be slower than the camera."""

    def __init__(self, fps: float) -> None:
        self._fps = fps
        self._waiting: deque[Shot] = deque()
        self._changed = threading.Condition()
        self._last_put: float | None = None
        self._last_taken = -math.inf
        self._failure: Exception | None = None

    def put(self, shot: Shot) -> None:
        if not sampling.is_due(shot.time, self._last_put, self._fps):
            return
        self._last_put = shot.time
        with self._changed:
            self._waiting.append(shot)
            while shot.time - self._waiting[0].time > RECEPTION.longest_delay:
                self._waiting.popleft()
            self._changed.notify()

    def fail(self, failure: Exception) -> None:
        """The reader gets this once it has taken the last frame."""
        with self._changed:
            self._failure = failure
            self._changed.notify()

    def take(self, patience: float) -> Shot | None:
        """The next frame. None if none comes within `patience` seconds."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._failure, patience)
            if not self._waiting:
                if self._failure is not None:
                    raise self._failure
                return None
            delay = self._waiting[-1].time - self._waiting[0].time
            earliest = self._last_taken + RECEPTION.thinning_share * delay
            while len(self._waiting) > 1 and self._waiting[0].time < earliest:
                self._waiting.popleft()
            shot = self._waiting.popleft()
        self._last_taken = shot.time
        return shot


def _pump(received: Generator[Shot, None, None], backlog: Backlog) -> None:
    try:
        for shot in received:
            backlog.put(shot)
    except Exception as failure:  # noqa: BLE001 (it is raised again in the reader's thread)
        backlog.fail(failure)
    else:
        backlog.fail(RoverError("The camera has begun to send a finished recording."))
