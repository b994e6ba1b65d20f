"""Reading tracks back: where an object was in each sampled frame."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import partial

import numpy as np

from rover_agent.evidence import Box, Evidence
from rover_agent.search.steadying import steadied
from rover_agent.store.paths import Waypoint
from rover_agent.store.records import Filters, StoredObject
from rover_agent.store.store import Store
from rover_agent.store.video_records import Point, Sample

_OCCLUDED_SCORE = 0.25
# Boxes that are further apart in time have no say in each other's smoothing.
_SMOOTHING_REACH = 5.0


def sightings(
    store: Store, track_id: int, view: Evidence, times: tuple[float, float] | None = None
) -> Iterator[Evidence]:
    """One for each sampled frame, all under the id of `view`. Occlusions are interpolated.

    With `times`, those far outside them may be left out.
    """
    with store.reading():
        points = store.tracks.path(track_id)
        if points:
            samples = _samples(store, track_id, points, times)
    if not points:
        yield view
        return
    samples = samples or [Sample(point.position, point.time) for point in points]
    boxes, scores = zip(*_filled(points, samples), strict=True)
    seconds = np.array([sample.time for sample in samples])
    is_seen = np.array(scores) != _OCCLUDED_SCORE
    steady = steadied(np.array(boxes, np.float32), seconds, is_seen)
    for sample, corners, score in zip(samples, steady.tolist(), scores, strict=True):
        box = Box(*(round(value, 1) for value in corners))
        yield at_waypoint(view, Waypoint(sample, box), score)


def _samples(
    store: Store, track_id: int, points: Sequence[Point], times: tuple[float, float] | None
) -> list[Sample]:
    along = partial(store.tracks.samples_along, track_id)
    if times is None:
        return along(points[0].position, points[-1].until)
    reach = (times[0] - _SMOOTHING_REACH, times[1] + _SMOOTHING_REACH)
    near = along(points[0].position, points[-1].until, reach)
    if not near:
        return []
    # An occlusion is filled from the last frame before it.
    before = points[bisect_right(points, near[0].position, key=lambda point: point.position) - 1]
    return near if near[0].position <= before.until else along(before.until, near[-1].position)


def at_waypoint(view: Evidence, waypoint: Waypoint, score: float | None = None) -> Evidence:
    """A track's view, moved to another of its frames. By default it keeps its score."""
    position, time = waypoint.sample
    since_view = timedelta(seconds=time - (view.time or 0))
    return view.model_copy(
        update={
            "box": waypoint.box,
            "score": view.score if score is None else score,
            "frame": position,
            "time": time,
            "seen_at": view.seen_at and view.seen_at + since_view,
        }
    )


def sightings_within(store: Store, found: StoredObject, filters: Filters) -> Iterator[Evidence]:
    """The sightings of a view's track that lie in the filters' window of time."""
    view = found.evidence(1.0)
    times = filters.offsets(found.captured_at)
    path = [view] if found.track is None else sightings(store, found.track, view, times)
    return (seen for seen in path if filters.covers(seen.time or 0, found.captured_at))


def _filled(points: Sequence[Point], samples: Sequence[Sample]) -> Iterator[tuple[Box, float]]:
    """A box and a score for each sample."""
    starts = [point.position for point in points]
    last_in_view = 0.0
    for position, time in samples:
        index = bisect_right(starts, position) - 1
        before = points[index]
        if position <= before.until:
            last_in_view = time
            yield before.box, min(1.0, before.score)
        else:
            after = points[index + 1]
            share = (time - last_in_view) / (after.time - last_in_view)
            corners = zip(before.box, after.box, strict=True)
            yield Box(*(old + share * (new - old) for old, new in corners)), _OCCLUDED_SCORE
