"""Remembering video files and folders of frames, and reading their frames again."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from rover_agent.errors import BadImage
from rover_agent.geometry import Floats
from rover_agent.media.access import Access, file_state, is_same_state
from rover_agent.media.capture import Capture, sidecar_capture
from rover_agent.media.decode import decode
from rover_agent.media.discovery import frames_in
from rover_agent.media.filenames import path_of
from rover_agent.media.video import Facts, Footage, FrameFolder, VideoFile
from rover_agent.search.backend import Backend
from rover_agent.store.records import SourceRecord, kept_metadata
from rover_agent.store.store import Store
from rover_agent.store.video_records import Recording
from rover_agent.video.recorder import Recorder

DEFAULT_FPS = 8.0
_COMPARED_SIZE = (64, 48)
# A spread of grey levels, and a correlation.
_FEATURELESS = 2.0
_SAME_PICTURE = 0.9
_KEPT_DIGESTS = 16


def open_footage(name: str, path: Path, frame_rate: float | None, access: Access) -> Footage:
    if frame_rate is None:
        return VideoFile(name, path)
    return FrameFolder(name, frames_in(path, access), frame_rate, access)


def unchanged_footage(store: Store, namespace: str, name: str, access: Access) -> Footage:
    """A recording's own file or folder, as it was when it was remembered."""
    record = store.sources.get(namespace, name)
    recording = store.recordings.get(namespace, name)
    path = path_of(name)
    is_readable = path.is_absolute() and path.exists() and access.allows(path.resolve())
    if record and recording and is_readable:
        footage = open_footage(name, path, recording.frame_rate, access)
        state = file_state(path)[0] if path.is_file() else None
        is_untouched = is_same_state(record.file_state, state)
        if is_untouched or _digest(footage, state) == record.digest:
            if not _reads_as_stored(store, recording, footage):
                raise BadImage(
                    f"An earlier release read {name} mirrored, or with other times, so its boxes "
                    "do not fit its frames. Forget it, and remember it again."
                )
            return footage
    raise BadImage(f"The frames of {name} have moved or changed, or were never in a file.")


def _digest(footage: Footage, state: str | None) -> str:
    if isinstance(footage, VideoFile) and state is not None:
        return _settled_digest(footage, state)
    return footage.digest()


@lru_cache(_KEPT_DIGESTS)
def _settled_digest(video: VideoFile, state: str) -> str:
    """A video that was restored or touched is not read whole for each frame that is played."""
    return video.digest()


def _reads_as_stored(store: Store, recording: Recording, footage: Footage) -> bool:
    """Whether the reader still gives the picture that is stored for the latest stored frame."""
    if (latest := store.recordings.latest_preview(recording.source_id)) is None:
        return True
    sample, preview = latest
    stored = _small_grey(decode(preview, footage.name))
    today = _small_grey(footage.picture_at(sample.position, sample.time))
    if min(stored.std(), today.std()) < _FEATURELESS:
        return True
    return bool(np.corrcoef(stored, today)[0, 1] > _SAME_PICTURE)


def _small_grey(picture: Image.Image) -> Floats:
    return np.asarray(picture.resize(_COMPARED_SIZE).convert("L"), np.float32).ravel()


def _capture(facts: Facts, path: Path, access: Access) -> Capture:
    sidecar = sidecar_capture(path, access)
    return Capture(facts.captured_at or sidecar.time, facts.place or sidecar.place)


@dataclass(frozen=True)
class FootageIngest:
    backend: Backend
    namespace: str
    metadata: Mapping[str, Any] | None
    fps: float | None
    # Called with the share of the footage that is done.
    progress: Callable[[float], None]

    def run(self, footage: Footage, path: Path, access: Access) -> tuple[bool, str | None]:
        """Whether anything was added, and what could not be read."""
        store = self.backend.store
        name = footage.name
        old = store.sources.get(self.namespace, name)
        stored = store.recordings.get(self.namespace, name)
        state, modified = file_state(path)
        if not isinstance(footage, VideoFile):  # a folder's own times say nothing of its files
            state = None
        is_untouched = old is not None and is_same_state(old.file_state, state)
        digest = old.digest if old and is_untouched else footage.digest()
        metadata = kept_metadata(self.metadata, old)
        resume = None
        # With no recording, it is a GIF that was remembered as a still.
        if old and old.digest == digest and self.fps in (None, stored and stored.fps):
            new = replace(old, file_state=state, metadata=metadata)
            if state != old.file_state:
                new = new.with_capture(_capture(footage.facts(), path, access), modified)
            store.sources.refresh(self.namespace, old, new)
            if stored is None or stored.complete:
                return False, stored.problem if stored else None
            if _reads_as_stored(store, stored, footage):
                resume = stored
        store.check_writable()
        facts = footage.facts()
        capture = _capture(facts, path, access)
        # A file is last written when its recording ends.
        started = capture.time or min(modified, time.time()) - (facts.duration or 0)
        record = SourceRecord(name, digest, state, (), False, metadata, started, capture.place)
        rate = footage.rate if isinstance(footage, FrameFolder) else None
        fps = resume.fps if resume else self.fps or DEFAULT_FPS
        recorder = Recorder(self.backend, self.namespace, record, fps, rate, resume)
        problem = self._read(footage, facts.duration, recorder)
        if recorder.reached is None:
            raise BadImage(problem or f"{name} holds no frames. Give a video.")
        if problem is not None:
            position, seconds = recorder.reached
            problem += f" What could be read is kept, up to frame {position} at {seconds:.1f} s."
        recorder.commit(final=True, problem=problem)
        return True, problem

    def _read(self, footage: Footage, duration: float | None, recorder: Recorder) -> str | None:
        frames = footage.frames()
        problem = None
        while True:
            try:
                if (frame := next(frames, None)) is None:
                    return problem
            except BadImage as fault:
                return str(fault)
            if not recorder.is_due(frame.time):
                continue
            try:
                image = frame.load()
            except BadImage as fault:  # one bad file in a folder of frames
                problem = problem or str(fault)
                continue
            recorder.add(frame.position, frame.time, image)
            if recorder.has_full_chunk:
                recorder.commit()
            self.progress(min(frame.time / duration, 0.999) if duration else 0.0)
