"""Upright frames with true timestamps, from video files and from folders of frames."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, Protocol

import av
from PIL import Image

from rover_agent.errors import BadImage
from rover_agent.media.access import Access
from rover_agent.media.decode import check_size, decode
from rover_agent.media.metadata import Place, iso6709
from rover_agent.media.signatures import video_format
from rover_agent.memory_files import open_user_file

_ASSUMED_RATE = 25
# A file whose frames end this much before its stated length counts as cut off.
_SHORTFALL_SECONDS, _SHORTFALL_FRAMES = 0.5, 3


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


def _upright(frame: Any) -> Image.Image:
    picture = Image.fromarray(frame.to_ndarray(format="rgb24"))
    return picture.rotate(frame.rotation, expand=True) if frame.rotation else picture


@dataclass(frozen=True)
class VideoFile:
    name: str
    path: Path

    @contextmanager
    def _opened(self) -> Iterator[tuple[Any, Any]]:
        # The format is named, never probed: a playlist would make FFmpeg open other files.
        if (kind := video_format(self.path)) is None:
            raise BadImage(f"{self.name} is empty, or is not an MP4, MOV, AVI, MKV, WebM or GIF.")
        try:
            with (
                open_user_file(self.path) as file,
                av.open(file, "r", format=kind, metadata_errors="replace") as container,
            ):
                if (stream := container.streams.best("video")) is None:
                    raise BadImage(f"{self.name} has no pictures in it. Give a video.")
                stream = container.streams.video[container.streams.video.index(stream)]
                check_size(max(stream.width or 0, 1), max(stream.height or 0, 1), self.name)
                yield container, stream
        except (OSError, av.FFmpegError) as fault:
            raise BadImage(
                f"{self.name} is cut off or damaged ({fault.strerror}). Copy or export it again."
            ) from fault

    def digest(self) -> str:
        try:
            with open_user_file(self.path) as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        except OSError as fault:
            raise BadImage(f"{self.name} cannot be read ({fault.strerror}). Check it.") from fault

    def facts(self) -> Facts:
        with self._opened() as (container, stream):
            tags = {key.lower(): value for key, value in container.metadata.items()}
            duration = _stated_duration(container, stream)
        captured_at = None
        with suppress(ValueError):
            stamp = tags.get("com.apple.quicktime.creationdate") or tags.get("creation_time", "")
            moment = datetime.fromisoformat(stamp)
            # A camera whose clock was never set writes its epoch.
            if moment.year > 1970:
                captured_at = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        place = tags.get("com.apple.quicktime.location.iso6709") or tags.get("location", "")
        return Facts(duration, captured_at, iso6709(place))

    def frames(self) -> Iterator[Frame]:
        with self._opened() as (container, stream):
            step = 1 / float(stream.average_rate or _ASSUMED_RATE)
            positions, origin, latest, end, damage = count(), None, -step, 0.0, None
            for packet in container.demux(stream):
                try:
                    decoded = packet.decode()
                except av.InvalidDataError as fault:  # what follows may well be sound
                    damage = fault
                    continue
                for frame in decoded:
                    origin = (frame.time or 0.0) if origin is None else origin
                    time = latest + step if frame.time is None else frame.time - origin
                    latest = time if time > latest else latest + step / 100
                    end = latest + max(step, float((frame.duration or 0) * stream.time_base))
                    yield Frame(next(positions), round(latest, 6), partial(_upright, frame))
            if damage is not None:
                raise damage
            stated = _stated_duration(container, stream) or 0
            if origin is None or stated - end > max(_SHORTFALL_SECONDS, _SHORTFALL_FRAMES * step):
                raise BadImage(f"{self.name} is cut off: it should last {stated:.1f} s.")

    def picture_at(self, position: int, time: float) -> Image.Image:
        with self._opened() as (container, stream):
            first = next(container.decode(stream), None)
            if first is not None and first.pts is not None and container.format.name != "gif":
                # A seek lands on the keyframe before.
                container.seek(first.pts + int(time / stream.time_base), stream=stream)
                for frame in container.decode(stream):
                    if (offset := (frame.time or 0) - first.time - time) > -1e-4:
                        if offset < 1e-4:
                            return _upright(frame)
                        break
        for counted in self.frames():
            if counted.position == position:
                return counted.load()
        raise BadImage(f"{self.name} has no frame {position}.")


def _stated_duration(container: Any, stream: Any) -> float | None:
    """The pictures' own length: the container's may include longer sound."""
    if container.format.name == "avi" and stream.frames:
        return float(stream.frames * stream.time_base)
    if stream.duration:
        return float(stream.duration * stream.time_base)
    with suppress(KeyError, ValueError):
        hours, minutes, seconds = map(float, stream.metadata["DURATION"].split(":"))
        start = float((stream.start_time or 0) * stream.time_base)
        return 3600 * hours + 60 * minutes + seconds - start
    return (
        container.duration / av.time_base
        if container.duration and len(container.streams) == 1
        else None
    )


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


def evenly_spaced_frames(path: Path, wanted: int) -> Iterator[Image.Image]:
    video = VideoFile(str(path), path)
    total = sum(1 for _ in video.frames())  # many files do not state it
    positions = {int((number + 0.5) * total / wanted) for number in range(wanted)}
    return (frame.load() for frame in video.frames() if frame.position in positions)
