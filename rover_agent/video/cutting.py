"""Cutting a track in two, for when it has jumped from one object to another."""

from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from rover_agent.errors import BadImage, RoverError
from rover_agent.evidence import scaled_box
from rover_agent.geometry import Floats
from rover_agent.media.access import Access
from rover_agent.media.decode import decode, preview_of
from rover_agent.search.finder import Finder
from rover_agent.store.paths import StoredFrame, Waypoint
from rover_agent.store.records import (
    TIME_TOLERANCE,
    Filters,
    NewFrame,
    NewObject,
    StoredObject,
    Time,
)
from rover_agent.store.video_records import Recording, TrackRecord
from rover_agent.video import pixel_cues
from rover_agent.video.footage import unchanged_footage
from rover_agent.video.sameness import note_split

_SOUGHT_FRAMES = 200


@dataclass(frozen=True)
class _NewView:
    """A view for a part that would have none. Its frame is one that is stored, or a new one."""

    frame: StoredFrame | NewFrame
    view: NewObject
    colours: Floats


class Cutter:
    """`finder` searches the caller's own namespace."""

    def __init__(self, finder: Finder, access: Access) -> None:
        self._finder = finder
        self._store = finder.backend.store
        (self._namespace,) = finder.namespaces
        self._access = access

    def cut(self, thing: int | str, moment: Time) -> int:
        """Give the part of a track from `moment` on to a new entity, and return its id.

        The track is that of an evidence id, or the one that an entity has at that moment.
        """
        store = self._store
        store.check_writable()
        found = self._view_of(thing, moment)
        time = -moment.seconds_to(0, found.captured_at)
        recording = store.recordings.get(self._namespace, found.source)
        if recording is None or found.track is None:
            raise RoverError(f"Evidence #{found.id} is on no track of a video, so nothing is cut.")
        with store.reading():
            (track,) = store.tracks.get([found.track])
            first_part, second_part = self._parts(track, time)
            theirs = self._finder.objects_where(Filters(entities=(track.entity_id,)))
        before = first_part[-1].sample
        after = second_part[0].sample
        views = [view for view in theirs if view.track == track.id]
        is_early = [(view.frame or 0) <= before.position for view in views]
        new = None
        # A track is found by its views, so each part needs one. The encoder runs before the write.
        if all(is_early) or not any(is_early):
            new = self._new_view(views[0], recording, second_part if all(is_early) else first_part)
        with store.writing():
            if [now.start for now in store.tracks.get([track.id])] != [track.start]:
                raise RoverError("That track has just been changed. Look it up again.")
            entity = store.entities.add(self._namespace)
            earlier = store.paths.cut(track.id, before, after, entity)
            early, late = _shared_colours(track, is_early)
            if new is not None:
                self._add(new, track.id if all(is_early) else earlier)
                (late if all(is_early) else early).insert(0, new.colours)
            store.paths.recolour(earlier, np.array([*early, early[-1]]))
            store.paths.recolour(track.id, np.array(late))
            note_split(self._finder, entity, track.entity_id)
        return entity

    def _view_of(self, thing: int | str, moment: Time) -> StoredObject:
        if isinstance(thing, int):
            if found := self._finder.objects([thing]).get(thing):
                return found
            raise RoverError(f"There is no evidence #{thing} of your own that is an object.")
        entities = tuple(self._finder.entities_called(thing))
        views = self._finder.objects_where(Filters(entities=entities, since=moment, until=moment))
        if len({view.track for view in views}) != 1:
            raise RoverError(
                f"{thing} has no track at that time, or one in each of several videos. Give the "
                "evidence of the track to cut."
            )
        return views[0]

    def _parts(self, track: TrackRecord, time: float) -> tuple[list[Waypoint], list[Waypoint]]:
        """The frames in which the track was seen before `time`, and those from then on."""
        path = self._store.tracks.path(track.id)
        samples = []
        if path:
            samples = self._store.tracks.samples_along(track.id, path[0].position, path[-1].until)
        if not samples:
            raise RoverError("That track has been summarised, or has no path, so it cannot be cut.")
        starts = [point.position for point in path]
        seen = []
        for sample in samples:
            point = path[bisect_right(starts, sample.position) - 1]
            if sample.position <= point.until:
                seen.append(Waypoint(sample, point.box))
        count = sum(one.sample.time < time - TIME_TOLERANCE for one in seen)
        if count in (0, len(seen)):
            raise RoverError(
                f"That track runs from {track.start:.2f} to {track.state.end:.2f} s, so it cannot "
                f"be cut at {time:g} s. Give a time within it."
            )
        return seen[:count], seen[count:]

    def _new_view(
        self, other: StoredObject, recording: Recording, part: Sequence[Waypoint]
    ) -> _NewView:
        frame, waypoint, image = self._picture_of(other.source, recording, part)
        box = scaled_box(waypoint.box, recording.size, image.size)
        perceiver = self._finder.backend.perceiver
        vectors = perceiver.read_boxes(image, [box], tiling=False)
        percept = replace(
            other.percept,
            box=waypoint.box,
            surroundings=(),
            vector=vectors[0],
            background=float(perceiver.background(vectors)[0]),
        )
        return _NewView(frame, NewObject(percept), pixel_cues.colours(image, box))

    def _picture_of(
        self, source: str, recording: Recording, part: Sequence[Waypoint]
    ) -> tuple[StoredFrame | NewFrame, Waypoint, Image.Image]:
        """A frame near the part's middle: a stored one, or else one from the file."""
        by_position = {one.sample.position: one for one in part}
        middle = part[len(part) // 2]
        frames = self._store.paths.frames_from(
            recording.source_id, part[0].sample.time, _SOUGHT_FRAMES
        )
        showing = [frame for frame in frames if frame.sample.position in by_position]
        for frame in sorted(showing, key=lambda one: abs(one.sample.time - middle.sample.time)):
            if (pixels := self._store.objects.pixels(frame.id)) is not None:
                return frame, by_position[frame.sample.position], decode(pixels.preview, source)
        with suppress(BadImage):
            footage = unchanged_footage(self._store, self._namespace, source, self._access)
            image = footage.picture_at(*middle.sample)
            new = NewFrame(recording.source_id, recording.size, preview_of(image), *middle.sample)
            return new, middle, image
        raise RoverError(
            f"No picture is kept of that track from {part[0].sample.time:.1f} to "
            f"{part[-1].sample.time:.1f} s, and {source} cannot be read, so it cannot be cut there."
        )

    def _add(self, new: _NewView, track_id: int) -> None:
        space = self._finder.backend.space()
        views = [new.view._replace(track_id=track_id)]
        if isinstance(new.frame, NewFrame):
            self._store.objects.add_frame(self._namespace, space, new.frame, views)
        else:
            self._store.objects.add(self._namespace, space, new.frame.id, views)


def _shared_colours(
    track: TrackRecord, is_early: Sequence[bool]
) -> tuple[list[Floats], list[Floats]]:
    """Those of each part's views. The later part also has those of the latest frame."""
    *of_views, latest = track.state.colours.reshape(-1, pixel_cues.COLOUR_WIDTH)
    pairs = list(zip(of_views, is_early, strict=False))
    early = [colours for colours, is_its in pairs if is_its]
    late = [colours for colours, is_its in pairs if not is_its]
    return early, [*late, latest]
