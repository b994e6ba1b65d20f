"""Reading tracks back: where an object was in each sampled frame."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rover_agent.evidence import Box, Evidence
from rover_agent.geometry import Floats
from rover_agent.memory.database import Database, Row, Sql
from rover_agent.memory.records import Filters, StoredObject
from rover_agent.tracking.tracker import centre_and_size

_END_POINTS, _END_SECONDS = 30, 1.0
_OCCLUDED_SCORE = 0.25
# Tuned with benchmarks/frames.py.
_STEADYING_SECONDS, _JITTER_SHARE = 0.3, 0.35


def _box(row: Row) -> Box:
    return Box(row["x0"], row["y0"], row["x1"], row["y1"])


def ends_of(sql: Sql, track_id: int) -> list[tuple[Box, Floats]]:
    """The first and the last box, each with the velocity over the second beside it."""
    ends = []
    for order in ("ASC", "DESC"):
        rows = sql.execute(
            f"SELECT * FROM points WHERE track_id = ? ORDER BY position {order} LIMIT ?",
            (track_id, _END_POINTS),
        ).fetchall()
        if not rows:  # an object in a photo
            rows = sql.execute(
                "SELECT *, 0 AS time FROM objects WHERE track_id = ?", (track_id,)
            ).fetchall()
        rows = [row for row in rows if abs(row["time"] - rows[0]["time"]) <= _END_SECONDS]
        velocity = np.zeros(2)
        if len(rows) > 1 and rows[0]["until"] == rows[0]["position"]:
            centres = [centre_and_size(_box(row))[0] for row in rows]
            velocity = np.polyfit([row["time"] - rows[0]["time"] for row in rows], centres, 1)[0]
        ends.append((_box(rows[0]), velocity.astype(np.float32)))
    return ends


def sightings(database: Database, track_id: int, view: Evidence) -> Iterator[Evidence]:
    """One for each sampled frame, all under the id of `view`. Occlusions are interpolated."""
    with database.reading() as sql:
        points = sql.execute(
            "SELECT * FROM points WHERE track_id = ? ORDER BY position", (track_id,)
        ).fetchall()
        frames = sql.execute(
            "SELECT s.position, s.time FROM tracks t JOIN samples s ON s.source_id = t.source_id"
            " WHERE t.id = ? AND NOT t.is_summary AND s.position BETWEEN ? AND ? ORDER BY 1",
            (track_id, points[0]["position"], points[-1]["until"]) if points else (0, 0, 0),
        ).fetchall()
    if not points:
        yield view
        return
    frames = frames or [(point["position"], point["time"]) for point in points]
    boxes, scores = zip(*_filled(points, frames), strict=True)
    steadied = _steadied(np.array(boxes, np.float32), np.array([time for _, time in frames]))
    for (position, time), corners, score in zip(frames, steadied.tolist(), scores, strict=True):
        seen_at = view.seen_at and view.seen_at + timedelta(seconds=time - (view.time or 0))
        box = Box(*(round(value, 1) for value in corners))
        changes = {"box": box, "score": score, "frame": position, "time": time, "seen_at": seen_at}
        yield view.model_copy(update=changes)


def sightings_within(
    database: Database, found: StoredObject, filters: Filters
) -> Iterator[Evidence]:
    """The sightings of a view's track that lie in the filters' window of time."""
    view = found.evidence(1.0)
    path = [view] if found.track is None else sightings(database, found.track, view)
    return (seen for seen in path if filters.covers(seen.time or 0, found.captured_at))


def _filled(points: Sequence[Row], frames: Sequence[Any]) -> Iterator[tuple[Box, float]]:
    starts, left_at = [point["position"] for point in points], 0.0
    for position, time in frames:
        at = bisect_right(starts, position) - 1
        if position <= points[at]["until"]:
            left_at = time
            yield _box(points[at]), min(1.0, points[at]["score"])
        else:
            share = (time - left_at) / (points[at + 1]["time"] - left_at)
            pairs = zip(_box(points[at]), _box(points[at + 1]), strict=True)
            yield Box(*(a + share * (b - a) for a, b in pairs)), _OCCLUDED_SCORE


def _steadied(boxes: Floats, times: NDArray[np.float64]) -> Floats:
    """A detector's boxes jitter. Averaging is left out where it would blur a real jolt."""
    at = np.arange(len(times))
    reach = np.minimum(
        at - np.searchsorted(times, times - _STEADYING_SECONDS),
        np.searchsorted(times, times + _STEADYING_SECONDS, "right") - 1 - at,
    )
    sums = np.vstack([np.zeros(4), boxes.cumsum(axis=0, dtype=np.float64)])
    means = (sums[at + reach + 1] - sums[at - reach]) / (2 * reach + 1)[:, None]
    sizes = np.tile(boxes[:, 2:] - boxes[:, :2], 2)
    is_jitter = (np.abs(means - boxes) <= _JITTER_SHARE * sizes).all(axis=1, keepdims=True)
    return np.where(is_jitter, means, boxes).astype(np.float32)
