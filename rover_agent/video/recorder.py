"""Storing a recording in chunks, each one transaction, and going on from the last of them."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from PIL import Image

from rover_agent.errors import BadImage
from rover_agent.geometry import Floats
from rover_agent.media import sampling
from rover_agent.media.decode import preview_of
from rover_agent.search.backend import Backend
from rover_agent.store.records import NewFrame, NewObject, SourceRecord
from rover_agent.store.video_records import Recording, Sample, TrackState
from rover_agent.video.entities import Linker
from rover_agent.video.keeping import Keeper, Kept, TrackClass, Trail, class_of_track
from rover_agent.video.looks import FrameLook, Looker
from rover_agent.video.pixel_cues import COLOUR_WIDTH
from rover_agent.video.profiles import path_ends
from rover_agent.video.taught_things import TaughtThings
from rover_agent.video.tracker import (
    MOTION,
    TRACK_LIFE,
    LiveTrack,
    Tracker,
    centre_and_size,
    covariance_with,
)
from rover_agent.video.watching import Watcher

# A chunk is full once this many of its frames have changed, or this many were sampled.
_CHUNK_CHANGES = 16
_CHUNK_SAMPLES = 600
# Changed frames may wait at their full size for the encoder, so large ones fill a chunk sooner.
_CHUNK_PIXELS = 100_000_000
# A track is linked to an earlier entity once it has ended or has been seen for this long.
_SETTLING_SECONDS = 3.0
# In footage this short, nothing has had the time to be confirmed.
_MOMENT_SECONDS = 0.5

# A resumed track counts as seen in this many frames besides its stored views, so that its
# appearance adapts as slowly as a settled track's.
_UNSTORED_FRAMES = 5


class Recorder:
    """After a failed commit it must be replaced by one that resumes from the store."""

    def __init__(
        self,
        backend: Backend,
        namespace: str,
        record: SourceRecord,
        fps: float,
        frame_rate: float | None = None,
        resume: Recording | None = None,
        *,
        is_live: bool = False,
    ) -> None:
        self._backend = backend
        self._store = backend.store
        self._namespace = namespace
        self._record = record
        self._fps = fps
        self._frame_rate = frame_rate
        self._stored = resume
        self._space = backend.space()
        self._size = resume.size if resume else None
        self.reached = resume.reached if resume else None
        self._samples: list[Sample] = []
        self._changes = 0
        looker = Looker(backend.perceiver, TaughtThings(backend, namespace))
        trails, known = self._resumed(resume) if resume else ({}, [])
        self._keeper = Keeper(looker, trails, known)
        self._tracker = Tracker(list(trails))
        self._watcher = Watcher(looker, self._tracker, self._keeper, is_live)

    def _resumed(self, recording: Recording) -> tuple[dict[LiveTrack, Trail], list[Floats]]:
        """The open tracks, and the vectors of the untracked things."""
        trails = {}
        with self._store.reading():
            vectors = self._store.recordings.live_vectors(recording.source_id, self._space)
            for stored in self._store.tracks.open_in(recording.source_id):
                _, last = path_ends(self._store, stored)
                centre, size = centre_and_size(last.box)
                views = vectors[stored.id]
                colours = list(stored.state.colours.reshape(-1, COLOUR_WIDTH))
                track = LiveTrack(
                    first_seen=stored.start,
                    last_seen=stored.state.end,
                    centre=centre,
                    size=size,
                    vector=views[-1],
                    colours=colours[-1],
                    votes=Counter(stored.state.votes),
                    confirmed=True,
                    frames=len(views) + _UNSTORED_FRAMES,
                    # So that it lapses if a live source was away for long.
                    missed=TRACK_LIFE.occlusion_frames,
                    velocity=last.velocity,
                    covariance=covariance_with(MOTION.stored_speed),
                    is_interrupted=last.at_edge,
                )
                trails[track] = Trail(
                    stored.id,
                    views,
                    colours[:-1],
                    backdrop=stored.state.backdrop,
                    end=stored.state.end,
                )
        return trails, vectors[None]

    def is_due(self, time: float) -> bool:
        last_sampled = None if self.reached is None else self.reached.time
        return sampling.is_due(time, last_sampled, self._fps)

    def add(self, position: int, time: float, image: Image.Image) -> None:
        self._size = self._size or image.size
        image = image if image.size == self._size else image.resize(self._size)
        sample = Sample(position, time)
        self._changes += self._watcher.see(sample, image)
        self.reached = sample
        self._samples.append(sample)

    @property
    def has_full_chunk(self) -> bool:
        if len(self._samples) >= _CHUNK_SAMPLES:
            return True
        if self._size is None or self._watcher.is_between_looks:
            return False
        pixels = self._changes * math.prod(self._size)
        return self._changes >= _CHUNK_CHANGES or pixels >= _CHUNK_PIXELS

    def commit(self, *, final: bool = False, problem: str | None = None) -> None:
        """Store what was added since the last commit. `problem` is what could not be read."""
        if self.reached is None or self._size is None:
            return
        store = self._store
        is_moment = final and self.reached.time < _MOMENT_SECONDS
        # The models run before the transaction, so that other writers do not wait for them.
        self._watcher.end_chunk(final=final)
        tracks = [track for track in self._keeper.trails if track.confirmed or is_moment]
        chosen = self._keeper.choose(tracks)
        previews = {look: preview_of(look.image) for look in {kept.look for kept in chosen}}
        with store.writing():
            store.spaces.check_active(self._space)
            source_id = self._source_id(self._size)
            store.recordings.add_samples(source_id, self._samples)
            kept = self._save_tracks(source_id, tracks, chosen)
            for look in sorted(kept, key=lambda look: look.sample):
                frame = NewFrame(source_id, self._size, previews[look], *look.sample)
                store.objects.add_frame(self._namespace, self._space, frame, kept[look])
            store.recordings.advance(source_id, self.reached, complete=final, problem=problem)
            linker = Linker(self._backend, self._namespace)
            linker.settle(source_id, 0 if final else _SETTLING_SECONDS)
            self._stored = store.recordings.get(self._namespace, self._record.name)
        self._samples = []
        self._changes = 0
        self._keeper.retain(self._tracker.tracks)

    def _source_id(self, size: tuple[int, int]) -> int:
        store = self._store
        name = self._record.name
        if self._stored is not None:
            if store.recordings.get(self._namespace, name) != self._stored:
                raise BadImage(
                    f"{name} was forgotten, or another writer is remembering it. "
                    "Remember it again once that has finished."
                )
            return self._stored.source_id
        store.sources.remove(self._namespace, [name])
        detector = self._backend.perceiver.detector
        source_id = store.sources.add(
            self._namespace, self._record, detector.name, detector.classes
        )
        store.recordings.add(source_id, self._fps, self._frame_rate, size)
        return source_id

    def _save_tracks(
        self, source_id: int, tracks: Sequence[LiveTrack], chosen: Sequence[Kept]
    ) -> dict[FrameLook, list[NewObject]]:
        """Returns the objects to store from each frame: new things, and tracks' new views."""
        classes = {track: self._save_track(source_id, track) for track in tracks}
        objects = defaultdict(list)
        for look, percept, track in chosen:
            if track is None:
                objects[look].append(NewObject(percept))
            else:
                view = classes[track].given_to(percept)
                objects[look].append(NewObject(view, self._keeper.trails[track].id))
        return objects

    def _save_track(self, source_id: int, track: LiveTrack) -> TrackClass:
        trail = self._keeper.trails[track]
        if trail.id is None:
            entity = self._store.entities.add(self._namespace)
            trail.id = self._store.tracks.add(source_id, entity, track.first_seen)
        assert trail.backdrop is not None
        its_class = class_of_track(track.votes, trail.views, self._backend.perceiver)
        state = TrackState(
            label=its_class.label,
            end=trail.end,
            is_open=track in self._tracker.tracks,
            colours=np.array([*trail.colours, track.colours]),
            backdrop=trail.backdrop,
            votes=track.votes,
        )
        self._store.tracks.save(trail.id, state, trail.points)
        trail.points = []
        return its_class
