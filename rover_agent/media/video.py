"""The one reader of video files and folders of frames: pictures and times as a player has them."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, takewhile
from pathlib import Path
from typing import Protocol, TypeAlias

import av
from av import Packet, VideoFrame, VideoStream
from av.container import InputContainer
from PIL import Image

from rover_agent.errors import BadImage
from rover_agent.media.access import Access, content_digest
from rover_agent.media.decode import check_size, decode
from rover_agent.media.metadata import Place, iso6709
from rover_agent.media.signatures import video_format
from rover_agent.media.video_display import Display
from rover_agent.media.video_endings import ends_abruptly
from rover_agent.media.video_timing import Clock, recording_start
from rover_agent.memory_files import open_user_file

VideoPacket: TypeAlias = "Packet[VideoStream]"

_SAME_TIME_SECONDS = 1e-5
_SEEKABLE_FORMATS = ("mov", "matroska")


@dataclass(frozen=True)
class Frame:
    position: int
    time: float
    # Converting is left until a frame is wanted.
    load: Callable[[], Image.Image]


@dataclass(frozen=True)
class Facts:
    duration: float | None = None
    captured_at: float | None = None
    place: Place | None = None


class Footage(Protocol):
    @property
    def name(self) -> str: ...

    def digest(self) -> str: ...

    def facts(self) -> Facts: ...

    def frames(self) -> Iterator[Frame]:
        """In order of time. Raises BadImage at the point where the rest cannot be read."""

    def picture_at(self, position: int, time: float) -> Image.Image: ...

    def pictures_between(self, start: float, end: float) -> Iterator[tuple[float, Image.Image]]: ...


@dataclass(frozen=True)
class VideoFile:
    name: str
    path: Path

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (OSError, av.FFmpegError) as fault:
            raise BadImage(
                f"{self.name} is cut off or damaged ({fault.strerror}). Copy or export it again."
            ) from fault

    @contextmanager
    def _opened(self) -> Iterator[tuple[InputContainer, VideoStream]]:
        # The format is named, never probed: a playlist would make FFmpeg open other files.
        if (kind := video_format(self.path)) is None:
            raise BadImage(
                f"{self.name} is empty, or is not a video of a known format. "
                "Copy it again, or export it as MP4."
            )
        with (
            self._explaining(),
            open_user_file(self.path) as file,
            av.open(file, "r", format=kind, metadata_errors="replace") as container,
        ):
            stream = container.streams.best("video")
            if not isinstance(stream, VideoStream):
                raise BadImage(f"{self.name} has no pictures in it. Give a video.")
            if stream.codec_context is None:
                raise BadImage(f"{self.name} uses an unknown codec. Export it as H.264 in MP4.")
            check_size(max(stream.width or 0, 1), max(stream.height or 0, 1), self.name)
            yield container, stream

    def digest(self) -> str:
        return content_digest(self.path, Access())

    def facts(self) -> Facts:
        with self._opened() as (container, stream):
            stated = stream.metadata | container.metadata
            tags = {name.lower(): value for name, value in stated.items()}
            clock = Clock(container, stream)
            duration = clock.stated_end()
            if duration is None:
                with suppress(av.FFmpegError):  # `frames` reports damage where it meets it
                    duration = clock.measured_end()
        place = tags.get("com.apple.quicktime.location.iso6709") or tags.get("location", "")
        return Facts(duration, recording_start(tags, duration), iso6709(place))

    def frames(self) -> Iterator[Frame]:
        with self._opened() as (container, stream):
            clock = Clock(container, stream)
            for position, frame in enumerate(decoded_frames(container, stream)):
                load = partial(self._picture, Display.of(stream, self.name), frame)
                yield Frame(position, clock.time_of(frame), load)
            stated = clock.stated_end()
            if stated and clock.falls_short_of(stated):
                raise BadImage(f"{self.name} is cut off: it should last {stated:.1f} s.")
            with open_user_file(self.path) as file:
                if ends_abruptly(file, container.format.name):
                    raise BadImage(f"{self.name} is cut off. Copy or export it again.")
            if not clock.end:
                raise BadImage(f"{self.name} has no frame that can be decoded. Export it again.")

    def pictures_between(self, start: float, end: float) -> Iterator[tuple[float, Image.Image]]:
        """With their times. It skips ahead where the timestamps allow."""
        with self._opened() as (container, stream):
            clock = Clock(container, stream)
            if container.format.name.split(",")[0] in _SEEKABLE_FORMATS and stream.time_base:
                container.seek(
                    round((clock.origin + max(start, 0)) / stream.time_base), stream=stream
                )
                timed = (
                    (clock.seconds(f.pts or 0) - clock.origin, f)
                    for f in decoded_frames(container, stream)
                )
            else:
                timed = ((clock.time_of(f), f) for f in decoded_frames(container, stream))
            for time, frame in takewhile(lambda one: one[0] <= end, timed):
                if time >= start:
                    yield time, Display.of(stream, self.name).picture(frame)

    def _picture(self, display: Display, frame: VideoFrame) -> Image.Image:
        with self._explaining():
            return display.picture(frame)

    def picture_at(self, position: int, time: float) -> Image.Image:
        with self._opened() as (container, stream), suppress(av.FFmpegError):
            if (frame := _frame_at(container, stream, time)) is not None:
                return Display.of(stream, self.name).picture(frame)
        for counted in self.frames():
            if counted.position == position:
                return counted.load()
        raise BadImage(f"{self.name} has no frame {position}.")


def decoded_frames(container: InputContainer, stream: VideoStream) -> Iterator[VideoFrame]:
    """From the first keyframe on. Damage is raised only at the end: what follows may be sound.

    A clip that was cut from a stream starts with packets that refer to a picture it lacks. Some
    decoders refuse them, and others draw them on grey.
    """
    damage = None
    has_begun = False
    for number, packet in enumerate(container.demux(stream)):
        if packet.is_keyframe and not has_begun:
            has_begun = True
            if number > 0:
                stream.codec_context.flush_buffers()
        try:
            frames = packet.decode()
        except av.FFmpegError as fault:
            if has_begun:
                damage = fault
            continue
        for frame in frames:
            has_begun = has_begun or bool(frame.key_frame)  # not every container marks them
            if has_begun:
                yield frame
    if damage is not None:
        raise damage


def _frame_at(container: InputContainer, stream: VideoStream, time: float) -> VideoFrame | None:
    """The frame of exactly this time, where timestamps find it without decoding all before it."""
    clock = Clock(container, stream)
    # A GIF's frames are drawn over one another.
    if clock.is_bare or container.format.name == "gif" or not stream.time_base:
        return None
    first = next(decoded_frames(container, stream), None)
    if first is None or clock.stamp_of(first) is None:
        return None
    if abs(clock.time_of(first) - time) < _SAME_TIME_SECONDS:
        return first
    wanted = round((clock.origin + time) / stream.time_base)
    if abs(clock.seconds(wanted) - clock.origin - time) > _SAME_TIME_SECONDS:
        return None
    if clock.is_spliced:
        packets = _skipped_to(wanted, container.demux(stream), clock)
    else:
        container.seek(wanted, stream=stream)  # lands on the keyframe before
        packets = container.demux(stream)
    for frame in chain.from_iterable(packet.decode() for packet in packets):
        stamp = clock.stamp_of(frame)
        if stamp is None or stamp >= wanted:
            return frame if stamp == wanted else None
    return None


def _skipped_to(stamp: int, packets: Iterator[VideoPacket], clock: Clock) -> Iterator[VideoPacket]:
    """From the keyframe before `stamp`, or none past a joint. A seek may land in a later part."""
    needed: list[VideoPacket] = []
    previous = None
    for packet in packets:
        if packet.is_keyframe and packet.pts is not None and packet.pts <= stamp:
            needed.clear()
        needed.append(packet)
        if packet.dts is None:
            continue
        if previous is not None and clock.is_jump(clock.seconds(packet.dts - previous)):
            return iter(())
        if packet.dts >= stamp:
            break
        previous = packet.dts
    return chain(needed, packets)


@dataclass(frozen=True)
class FrameFolder:
    name: str
    files: Sequence[Path]
    rate: float
    access: Access

    def digest(self) -> str:
        """Of the files' names, sizes and times, since reading them all would take long."""
        digest = hashlib.sha256(str(float(self.rate)).encode())
        for file in self.files:
            with suppress(OSError):
                status = file.stat()
                digest.update(os.fsencode(f"{file.name} {status.st_size} {status.st_mtime_ns}"))
        return digest.hexdigest()

    def facts(self) -> Facts:
        return Facts(len(self.files) / self.rate)

    def frames(self) -> Iterator[Frame]:
        for position in range(len(self.files)):
            time = round(position / self.rate, 6)
            yield Frame(position, time, partial(self.picture_at, position, time))

    def picture_at(self, position: int, time: float) -> Image.Image:
        return decode(self.access.read(self.files[position]), str(self.files[position]))

    def pictures_between(self, start: float, end: float) -> Iterator[tuple[float, Image.Image]]:
        return ((frame.time, frame.load()) for frame in self.frames() if start <= frame.time <= end)


def evenly_spaced_frames(path: Path, wanted: int) -> Iterator[Image.Image]:
    video = VideoFile(str(path), path)
    total = sum(1 for _ in video.frames())  # many files do not state it
    positions = {int((number + 0.5) * total / wanted) for number in range(wanted)}
    return (frame.load() for frame in video.frames() if frame.position in positions)
