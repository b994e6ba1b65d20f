"""Writing a recording's tracks, or the clip of an event, to a file."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import av
from PIL import Image

from rover_agent.errors import BadImage, RoverError
from rover_agent.events import Event, Zone
from rover_agent.evidence import Evidence
from rover_agent.files import draft_of
from rover_agent.media.access import Access
from rover_agent.media.track_drawing import timeline_picture
from rover_agent.media.video import Footage
from rover_agent.media.video_writing import write_mp4
from rover_agent.search.finder import Finder
from rover_agent.store.records import Filters, StoredObject
from rover_agent.store.video_records import Recording
from rover_agent.video import annotating
from rover_agent.video.clips import CLIP, kept_frames
from rover_agent.video.event_search import find_events
from rover_agent.video.footage import unchanged_footage
from rover_agent.video.happenings import Place
from rover_agent.video.presence import Presence
from rover_agent.video.timeline import Timeline
from rover_agent.video.track_files import coco_document, mot_text

_KINDS = {
    ".mp4": "an annotated video",
    ".png": "a timeline",
    ".txt": "MOTChallenge",
    ".json": "COCO",
}


def check_ending(path: Path) -> None:
    if path.suffix.lower() not in _KINDS:
        kinds = ", ".join(f"{ending} for {kind}" for ending, kind in _KINDS.items())
        raise RoverError(f"{path.name} has no known ending. Use {kinds}.")


@dataclass(frozen=True)
class Exporter:
    """For the recording `source`, which belongs to `namespace`."""

    finder: Finder
    access: Access
    namespace: str
    source: str
    recording: Recording

    def write_tracks(self, path: Path, crop: Callable[[Evidence], Image.Image]) -> None:
        """The path's ending says what is written."""
        ending = path.suffix.lower()
        tracks = Timeline(self.finder).tracks((self.source,))
        frames: dict[int, list[Evidence]] = defaultdict(list)
        for hit in chain.from_iterable(track.sightings for track in tracks):
            frames[hit.frame or 0].append(hit)
        with _replacing(path) as draft:
            if ending == ".mp4":
                _write_video(draft, self._annotated(frames))
            elif ending == ".png":
                rows = [(track, crop(track.evidence)) for track in tracks]
                timeline_picture(rows, self.recording.reached.time).save(draft, "PNG")
            elif ending == ".txt":
                draft.write_text(mot_text(frames))
            else:
                draft.write_text(json.dumps(coco_document(tracks, frames, self.recording)))

    def _annotated(self, frames: dict[int, list[Evidence]]) -> Iterator[tuple[float, Image.Image]]:
        zones = self._zones()
        events: list[Event] = []
        for zone in zones:
            places = {self.source: Place(zone.name, zone.points)}
            events += find_events(self.finder, None, places, Filters()).events
        return annotating.whole_recording(self._footage(), self.recording, frames, zones, events)

    def write_clip(self, path: Path, event: Event, view: StoredObject) -> None:
        """`view` is the stored object behind the event's evidence."""
        if path.suffix.lower() != ".mp4":
            raise RoverError(f"An event's clip is a video. End its name in .mp4, not {path.name}.")
        backend = self.finder.backend
        with backend.store.reading():
            outlines = backend.store.paths.outlines(
                self.recording.source_id, event.time - CLIP.seconds
            )
            own = [track for track in outlines if track.entity_id == view.entity]
            ways = Presence(backend, self.namespace, self.recording).trajectories(own)
        zone = next((zone for zone in self._zones() if zone.name == event.zone), None)
        frames = self._frames_around(event.time)
        with _replacing(path) as draft:
            _write_video(draft, annotating.event_clip(event, frames, self.recording, ways, zone))

    def _frames_around(self, time: float) -> Iterable[tuple[float, Image.Image]]:
        try:
            return self._footage().pictures_between(time - CLIP.seconds, time + CLIP.seconds)
        except BadImage as fault:
            if kept := kept_frames(self.finder.backend.store, self.recording.source_id, time):
                return kept
            raise RoverError(
                f"{fault} No frame is kept of that moment. A live source keeps a clip only where "
                "a watch fires."
            ) from fault

    def _zones(self) -> list[Zone]:
        return self.finder.backend.store.zones.listed(self.finder.namespaces, [self.source])

    def _footage(self) -> Footage:
        store = self.finder.backend.store
        return unchanged_footage(store, self.namespace, self.source, self.access)


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    """A draft to write, which then takes the place of `path`."""
    try:
        with draft_of(path) as draft:
            yield draft
            os.replace(draft, path)
    except (OSError, av.FFmpegError) as fault:
        raise RoverError(f"{path} cannot be written ({fault.strerror}). Give another.") from fault


def _write_video(path: Path, pictures: Iterator[tuple[float, Image.Image]]) -> None:
    if (first := next(pictures, None)) is None:
        raise RoverError("The video has no frame at that time.")
    with path.open("wb") as file:
        write_mp4(file, chain([first], pictures), first[1].size)
