"""Remembering video files and folders of frames, and reading their frames again."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rover_agent.errors import BadImage
from rover_agent.media.access import Access, file_state, is_same_state
from rover_agent.media.capture import Capture, sidecar_capture
from rover_agent.media.discovery import frames_in
from rover_agent.media.filenames import path_of
from rover_agent.media.video import Facts, Footage, FrameFolder, VideoFile
from rover_agent.memory.backend import Backend
from rover_agent.memory.records import SourceRecord
from rover_agent.memory.video.recorder import Recorder, Recording, recording_of

DEFAULT_FPS = 8.0


def open_footage(name: str, path: Path, frame_rate: float | None, access: Access) -> Footage:
    if frame_rate is None:
        return VideoFile(name, path)
    return FrameFolder(name, frames_in(path, access), frame_rate, access)


def unchanged_footage(record: SourceRecord, recording: Recording, access: Access) -> Footage:
    """The recording's own file or folder, as it was when it was remembered."""
    path = path_of(record.name)
    if path.is_absolute() and path.exists() and access.allows(path.resolve()):
        footage = open_footage(record.name, path, recording.frame_rate, access)
        is_untouched = path.is_file() and is_same_state(record.file_state, file_state(path)[0])
        if is_untouched or footage.digest() == record.digest:
            return footage
    raise BadImage(f"The frames of {record.name} have moved or changed, or were never in a file.")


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
        store, name = self.backend.store, footage.name
        old, stored = (
            store.source(self.namespace, name),
            recording_of(self.backend, self.namespace, name),
        )
        state, modified = file_state(path)
        state = state if isinstance(footage, VideoFile) else None
        is_untouched = old is not None and is_same_state(old.file_state, state)
        digest = old.digest if old and is_untouched else footage.digest()
        metadata = self.metadata if self.metadata is not None else old.metadata if old else {}
        same = old is not None and old.digest == digest
        resume = stored if stored and same and self.fps in (None, stored.fps) else None
        if old and (resume or (same and not stored and self.fps is None)):
            new = replace(old, file_state=state, metadata=metadata)
            if state != old.file_state:
                new = new.with_capture(_capture(footage.facts(), path, access), modified)
            if new != old:
                store.update_source(self.namespace, new)
            # With no recording, it is a GIF that was remembered as a still.
            if resume is None or resume.complete:
                return False, resume.problem if resume else None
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
        frames, problem = footage.frames(), None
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
