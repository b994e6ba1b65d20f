"""Stored tracks in the form in which they are compared for linking."""

from collections.abc import Sequence

import numpy as np

from rover_agent.geometry import Floats
from rover_agent.store.records import Space
from rover_agent.store.store import Store
from rover_agent.store.video_records import Point, TrackRecord
from rover_agent.video.linking import PathEnd, Profile
from rover_agent.video.pixel_cues import COLOUR_WIDTH
from rover_agent.video.tracker import centre_and_size

# The velocity at a path's end is fitted to this many points, within this long.
_END_POINTS = 30
_END_SECONDS = 1.0
# A track that starts or stops this close to its recording's start or end was cut by it.
_EDGE_SECONDS = 0.7


def path_ends(store: Store, track: TrackRecord) -> tuple[PathEnd, PathEnd]:
    """Where a track starts, and where it stops."""
    length = track.recording_length
    starts_at_edge = length is not None and track.start <= _EDGE_SECONDS
    stops_at_edge = length is not None and length - track.state.end <= _EDGE_SECONDS
    first, last = store.tracks.path_ends(track.id, _END_POINTS)
    if not first:  # an object in a photo
        first = last = [Point(0, 0, 0.0, store.tracks.first_view_box(track.id), 1.0)]
    return (
        PathEnd(first[0].box, _velocity(first), starts_at_edge),
        PathEnd(last[0].box, _velocity(last), stops_at_edge),
    )


def _velocity(points: Sequence[Point]) -> Floats:
    """In pixels a second, at the first of the points."""
    end = points[0]
    beside = [point for point in points if abs(point.time - end.time) <= _END_SECONDS]
    stands_still = end.until != end.position
    if len(beside) == 1 or stands_still:
        return np.zeros(2, np.float32)
    times = [point.time - end.time for point in beside]
    centres = [centre_and_size(point.box)[0] for point in beside]
    return np.asarray(np.polyfit(times, centres, 1)[0], np.float32)


def profiles_of(store: Store, space: Space, tracks: Sequence[TrackRecord]) -> list[Profile]:
    views = store.tracks.view_vectors([track.id for track in tracks], space)
    profiles = []
    for track in tracks:
        first, last = path_ends(store, track)
        profiles.append(
            Profile(
                track=track.id,
                entity=track.entity_id,
                source=track.source_id,
                label=track.state.label,
                start=track.start,
                end=track.state.end,
                began=track.began,
                views=np.array(views[track.id]),
                colours=track.state.colours.reshape(-1, COLOUR_WIDTH),
                backdrop=track.state.backdrop,
                first=first,
                last=last,
            )
        )
    return profiles
