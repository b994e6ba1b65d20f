"""Which recording a caller means, and writing it out."""

import os
from dataclasses import dataclass
from pathlib import Path, PurePath

from rover_agent.errors import RoverError
from rover_agent.events import Event
from rover_agent.media.camera_address import CameraAddress, check_no_login, is_url
from rover_agent.media.discovery import as_items
from rover_agent.media.filenames import printable
from rover_agent.media.signatures import video_format
from rover_agent.media.sources import describe, path_text
from rover_agent.memory.arguments import checked_text
from rover_agent.memory.pictures import Gallery
from rover_agent.memory.scope import Scope
from rover_agent.search.backend import Backend
from rover_agent.search.finder import Finder
from rover_agent.store.records import Time
from rover_agent.video.export import Exporter, check_ending
from rover_agent.video.stream import PREFIX, stream_source


@dataclass(frozen=True)
class CameraSources:
    """The part of `Cameras` that names recordings and exports them."""

    _backend: Backend
    _scope: Scope

    @property
    def _finder(self) -> Finder:
        return Finder(self._backend, self._scope.readable)

    @property
    def _own_finder(self) -> Finder:
        return Finder(self._backend, [self._scope.namespace], self._scope.readable)

    def recording_name(self, item: object) -> str:
        """The source that a video, a stream's name or a camera's URL has, or will have."""
        scope = self._scope
        if is_url(item):
            return PREFIX + CameraAddress.of(str(item).removeprefix(PREFIX)).name
        if (text := path_text(item)) is None:
            raise RoverError("`source` is one video, or the name of a stream.")
        if (known := scope.remembered(text) or scope.remembered(PREFIX + text)) is not None:
            if self._backend.store.recordings.get(known.namespace, known.record.name) is None:
                raise RoverError(f"{text} is a photo. Zones and watches are for video.")
            return known.record.name
        if not os.path.exists(text):
            check_no_login(text.removeprefix(PREFIX))
        if text.startswith(PREFIX):
            return stream_source(checked_text(text, "source"))
        for path in scope.access.candidates(text):
            if path.is_file() and video_format(path):
                return printable(str(path))
        if (name := scope.source_ending_in(text)) is not None:
            return self.recording_name(name)
        if os.sep in text or PurePath(text).suffix[1:2].isalpha():
            raise RoverError(
                f"{text} is not one video. Give a video file, a remembered folder of frames, or "
                f"a stream as {PREFIX}NAME."
            )
        return stream_source(checked_text(text, "source"))

    def recordings(self, sources: object = None) -> list[str]:
        """The remembered recordings among these sources, or with None all of them."""
        covered = self._backend.store.recordings.coverage(self._scope.readable, Time(0, False))
        names = list(dict.fromkeys(one.source for one in covered))
        if sources is not None:
            items = [self._as_stream(item, names) for item in as_items(sources)]
            chosen = set(self._scope.named(items))
            names = [name for name in names if name in chosen]
        if not names:
            where = "is remembered" if sources is None else "is among these sources"
            raise RoverError(f"No video {where}. Events need a video or a stream.")
        return names

    def _as_stream(self, item: object, names: list[str]) -> object:
        """A stream may be given by its bare name."""
        is_bare = isinstance(item, str) and PREFIX + item in names
        return f"{PREFIX}{item}" if is_bare and not self._scope.remembered(item) else item

    def export(self, what: object, target: Path) -> None:
        """Write a recording's tracks, or an event's clip."""
        scope = self._scope
        source = what.source if isinstance(what, Event) else what
        known = scope.remembered(source)
        name = known.record.name if known else ""
        recording = self._backend.store.recordings.get(known.namespace, name) if known else None
        check_ending(target)
        if known is None or recording is None:
            raise RoverError(f"{describe(source)} is not a remembered video. Remember it first.")
        if scope.remembered(target):
            raise RoverError(
                f"{target} is itself remembered, and would be overwritten. Give another name."
            )
        gallery = Gallery(self._finder, scope.access)
        exporter = Exporter(self._finder, scope.access, known.namespace, name, recording)
        if isinstance(what, Event):
            exporter.write_clip(target, what, gallery.held(what.evidence))
        else:
            exporter.write_tracks(target, gallery.crop)
