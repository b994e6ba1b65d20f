"""A live source, pushed one frame at a time."""

import math
import threading
import time as clock
from collections.abc import Mapping
from numbers import Real
from typing import Any, Self

from rover_agent.errors import RoverError
from rover_agent.media.sources import ImageLike, load_image
from rover_agent.search.backend import Backend
from rover_agent.store.records import SourceRecord
from rover_agent.video.recorder import Recorder
from rover_agent.video.retention import DAY_SECONDS, summarise

PREFIX = "stream:"
_COMMIT_SECONDS = 2.0
_RETENTION_SECONDS = 600.0


class Stream:
    """From `VisualMemory.stream`. What is pushed can be searched within two seconds of footage."""

    def __init__(
        self,
        backend: Backend,
        namespace: str,
        name: str,
        fps: float,
        metadata: Mapping[str, Any],
        keep_days: float | None,
    ) -> None:
        self.source = PREFIX + name.removeprefix(PREFIX)
        self._backend = backend
        self._namespace = namespace
        self._fps = fps
        self._keep_days = keep_days
        self._record = backend.store.sources.get(namespace, self.source) or SourceRecord(
            name=self.source,
            digest="",
            file_state=None,
            boxes=(),
            tiling=False,
            metadata=metadata,
            captured_at=clock.time(),
        )
        self._lock = threading.Lock()
        self._recorder: Recorder | None = None
        self._position = -1
        self._committed = -math.inf
        self._summarised = -math.inf

    def push(self, frame: ImageLike, time: float | None = None) -> None:
        """`time` is in seconds since the stream was first opened; by default, it is now."""
        if time is not None and not (isinstance(time, Real) and 0 <= time < 1e9):
            raise RoverError(f"`time` is seconds since the stream began; got {time!r}.")
        with self._lock:
            seconds = clock.time() - self._record.captured_at if time is None else float(time)
            recorder = self._recorder = self._recorder or self._resumed()
            if time is not None and recorder.reached and seconds < recorder.reached.time:
                raise RoverError(
                    f"{self.source} has reached {recorder.reached.time} s. Give a later time."
                )
            self._position += 1
            if not recorder.is_due(seconds):
                return
            image = load_image(frame)
            recorder.add(self._position, seconds, image)
            if recorder.has_full_chunk or seconds - self._committed >= _COMMIT_SECONDS:
                self._commit(recorder, final=False)
                self._committed = seconds
            if self._keep_days is not None and seconds - self._summarised >= _RETENTION_SECONDS:
                self._summarised = seconds
                before = self._record.captured_at + seconds - self._keep_days * DAY_SECONDS
                summarise(self._backend, self._namespace, before, [self.source])

    def _resumed(self) -> Recorder:
        stored = self._backend.store.recordings.get(self._namespace, self.source)
        self._position = max(self._position, stored.reached.position if stored else -1)
        return Recorder(
            self._backend, self._namespace, self._record, self._fps, resume=stored, is_live=True
        )

    def _commit(self, recorder: Recorder, final: bool) -> None:
        self._recorder = None
        recorder.commit(final=final)
        self._recorder = None if final else recorder

    def close(self) -> None:
        with self._lock:
            if self._recorder is not None:
                self._commit(self._recorder, final=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
