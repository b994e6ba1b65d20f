"""A live source, pushed one frame at a time."""

import logging
import math
import os
import threading
import time as clock
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing
from numbers import Real
from typing import Any, Self

from PIL import Image

from rover_agent.errors import RoverError
from rover_agent.events import Event
from rover_agent.media.access import real_path
from rover_agent.media.camera import Camera, Shot
from rover_agent.media.camera_address import CameraAddress, check_camera, is_camera_url, is_url
from rover_agent.media.sources import ImageLike, load_image
from rover_agent.media.video import VideoFile
from rover_agent.search.backend import Backend
from rover_agent.store.records import SourceRecord
from rover_agent.video.alerting import Alerter
from rover_agent.video.clips import RecentFrames
from rover_agent.video.recorder import Recorder
from rover_agent.video.retention import DAY_SECONDS, summarise

PREFIX = "stream:"
_COMMIT_SECONDS = 2.0
_RETENTION_SECONDS = 600.0
_NOTICEABLE_LEAD_SECONDS = 10.0

_log = logging.getLogger("rover_agent.camera")


def stream_source(name: str) -> str:
    """The source of the stream with this name. A camera's URL is never stored."""
    name = name.removeprefix(PREFIX)
    return PREFIX + (CameraAddress.of(name).name if is_camera_url(name) else name)


class Stream:
    """From `VisualMemory.stream`. What is pushed can be searched within two seconds of footage."""

    def __init__(
        self,
        backend: Backend,
        namespace: str,
        source: str,
        fps: float,
        metadata: Mapping[str, Any],
        keep_days: float | None,
        alerter: Alerter,
    ) -> None:
        self.source = source
        self._backend = backend
        self._namespace = namespace
        self._fps = fps
        self._keep_days = keep_days
        self._alerter = alerter
        self._record = backend.store.sources.get(namespace, self.source) or SourceRecord(
            name=self.source,
            digest="",
            file_state=None,
            boxes=(),
            tiling=False,
            metadata=metadata,
            captured_at=clock.time(),
        )
        self._lock = threading.RLock()
        self._recorder: Recorder | None = None
        self._taught: list[str] = []
        self._recent = RecentFrames()
        self._is_watched = False
        # Whether alerts may have been stored that nobody has been given.
        self._has_news = False
        self._lead = 0.0
        self._position = -1
        self._committed = -math.inf
        self._summarised = -math.inf

    @property
    def reached(self) -> float | None:
        """The time of the latest frame that was taken. After a restart, go on from there."""
        with self._lock:
            if self._recorder is not None and self._recorder.reached is not None:
                return self._recorder.reached.time
            stored = self._backend.store.recordings.get(self._namespace, self.source)
            return stored.reached.time if stored else None

    def push(self, frame: ImageLike, time: float | None = None) -> list[Event]:
        """Add a frame, and return the events that watches have fired since the last one.

        `time` is in seconds since the stream was first opened; by default, it is now.
        """
        if time is not None and not (isinstance(time, Real) and 0 <= time < 1e9):
            raise RoverError(f"`time` is seconds since the stream began; got {time!r}.")
        with self._lock:
            if time is not None and (reached := self.reached) is not None and time < reached:
                raise RoverError(f"{self.source} has reached {reached} s. Give a later time.")
            seconds = clock.time() - self._record.captured_at if time is None else float(time)
            self._add(seconds, lambda: load_image(frame))
            return self._take()

    def follow(self, camera: str | os.PathLike[str]) -> Generator[Event, None, None]:
        """Push the frames of an RTSP or HTTP camera, and yield the events that watches fire.

        It reconnects for ever, and drops frames when it is behind. A finished video, in a file
        or at a URL, loses no frame, goes on from where the stream has reached, and ends.
        """
        self._check_watches()
        yield from self._one_by_one()
        with closing(_shots_of(camera, self._fps)) as shots:
            for shot in shots:
                if shot is None:
                    self._finish()  # so that nothing waits for a camera that is away
                else:
                    self._add_shot(shot)
                yield from self._one_by_one()
        self._finish_for_watches()
        yield from self._one_by_one()

    def _add_shot(self, shot: Shot) -> None:
        with self._lock:
            if shot.is_live:
                self._add(self._live_time(shot.time), shot.load)
            elif (reached := self.reached) is None or shot.time > reached:
                self._add(shot.time, shot.load)
            elif shot.time == 0:
                _log.warning("%s has reached %.1f s, and goes on from there.", self.source, reached)

    def _live_time(self, now: float) -> float:
        """A stream may be ahead of the clock: after a file, or if the clock was put back."""
        seconds = now - self._record.captured_at + self._lead
        shortfall = (self.reached or 0.0) - seconds
        if shortfall > _NOTICEABLE_LEAD_SECONDS:
            _log.warning(
                "%s is %.0f s ahead of the clock, so its clock times are late by that much.",
                self.source,
                shortfall,
            )
        self._lead += max(shortfall, 0.0)
        return seconds + max(shortfall, 0.0)

    def _one_by_one(self) -> Iterator[Event]:
        """So that a process which dies over one event does not take the next with it."""
        while taken := self._take(limit=1):
            yield from taken

    def _take(self, limit: int | None = None) -> list[Event]:
        with self._lock:
            events = self._alerter.take(limit) if self._has_news else []
            self._has_news = len(events) == limit
            return events

    def _add(self, seconds: float, load: Callable[[], Image.Image]) -> None:
        recorder = self._recorder = self._recorder or self._resumed()
        self._position += 1
        if not recorder.is_due(seconds):
            return
        image = load()
        recorder.add(self._position, seconds, image)
        if self._is_watched:
            self._recent.add(seconds, image)
        if recorder.has_full_chunk or seconds - self._committed >= _COMMIT_SECONDS:
            self._commit(recorder, final=False)
            self._committed = seconds
        if self._keep_days is not None and seconds - self._summarised >= _RETENTION_SECONDS:
            self._summarised = seconds
            before = self._record.captured_at + seconds - self._keep_days * DAY_SECONDS
            summarise(self._backend, self._namespace, before, [self.source])

    def _resumed(self) -> Recorder:
        store = self._backend.store
        stored = store.recordings.get(self._namespace, self.source)
        self._position = max(self._position, stored.reached.position if stored else -1)
        self._taught = store.lessons.names(self._namespace)
        self._check_watches()  # a process may have died between a commit and its check
        return Recorder(
            self._backend, self._namespace, self._record, self._fps, resume=stored, is_live=True
        )

    def _commit(self, recorder: Recorder, final: bool) -> None:
        self._recorder = None
        recorder.commit(final=final)
        self._check_watches()
        # A recorder tracks the names that were taught when it began.
        is_current = self._taught == self._backend.store.lessons.names(self._namespace)
        self._recorder = recorder if is_current and not final else None

    def _check_watches(self) -> None:
        self._is_watched = self._alerter.check(self._recent.clip)
        self._has_news = self._has_news or self._is_watched

    def _finish(self) -> None:
        with self._lock:
            if self._recorder is not None:
                self._commit(self._recorder, final=True)

    def _finish_for_watches(self) -> None:
        """A process that died at its last frame has left tracks and alerts unfinished."""
        with self._lock:
            if self._recorder is None:
                self._check_watches()
                stored = self._backend.store.recordings.get(self._namespace, self.source)
                if self._is_watched and stored is not None and not stored.complete:
                    self._recorder = self._resumed()
            self._finish()

    def close(self) -> list[Event]:
        """Store the last frames, and return the events that watches fire on them."""
        self._finish_for_watches()
        return self._take()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        # Nobody would get its events here, so they wait for the stream's next `push`.
        self._finish()


def _shots_of(camera: str | os.PathLike[str], fps: float) -> Generator[Shot | None, None, None]:
    check_camera(camera)
    if is_url(camera):
        yield from Camera(CameraAddress.of(str(camera))).shots(fps)
        return
    path = real_path(camera)
    for frame in VideoFile(str(path), path).frames():
        yield Shot(frame.time, is_live=False, load=frame.load)
