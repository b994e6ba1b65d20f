"""Tracks, and the points on their paths."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from sqlalchemy import ColumnElement, bindparam, func, select, update

from rover_agent.evidence import Box
from rover_agent.geometry import Floats
from rover_agent.store.database import AnyRow, TableGroup
from rover_agent.store.expressions import among
from rover_agent.store.records import Space
from rover_agent.store.tables import (
    entities,
    frames,
    objects,
    points,
    recordings,
    samples,
    sources,
    tracks,
    vectors,
)
from rover_agent.store.video_records import Point, Sample, TrackRecord, TrackSpan, TrackState

_TRACKS = select(tracks, sources.c.captured_at, recordings.c.last_time).select_from(
    tracks.join(sources).outerjoin(recordings, recordings.c.source_id == tracks.c.source_id)
)
_LATEST_VIEWS = (
    select(objects.c.id)
    .select_from(entities.join(tracks).join(objects))
    .where(entities.c.namespace == bindparam("namespace"))
    .order_by(entities.c.name.is_(None), tracks.c.id.desc())
    .limit(bindparam("count"))
)
_POINTS = select(points).where(points.c.track_id == bindparam("track_id"))
_PATH = _POINTS.order_by(points.c.position)
_PATH_START = _PATH.limit(bindparam("count"))
_PATH_END = _POINTS.order_by(points.c.position.desc()).limit(bindparam("count"))
_SAMPLES = (
    select(samples.c.position, samples.c.time)
    .join_from(tracks, samples, samples.c.source_id == tracks.c.source_id)
    .where(tracks.c.id == bindparam("track_id"), ~tracks.c.is_summary)
    .where(samples.c.position.between(bindparam("first"), bindparam("last")))
    .order_by(samples.c.position)
)


class Tracks(TableGroup):
    # Reading

    def get(self, ids: Iterable[int]) -> list[TrackRecord]:
        return self._where(among(tracks.c.id, ids))

    def spans(self, ids: Iterable[int]) -> list[TrackSpan]:
        """Much cheaper to read than the whole records."""
        query = select(*tracks.c["id", "start", "end", "link_score"]).where(among(tracks.c.id, ids))
        return [TrackSpan(*row) for row in self._rows(query)]

    def open_in(self, source_id: int) -> list[TrackRecord]:
        """Those that may still go on."""
        return self._where(tracks.c.source_id == source_id, tracks.c.is_open)

    def unsettled_in(self, source_id: int) -> list[TrackRecord]:
        """Those that have not yet had their chance to link to an earlier entity."""
        return self._where(tracks.c.source_id == source_id, ~tracks.c.is_settled)

    def _where(self, *conditions: ColumnElement[bool]) -> list[TrackRecord]:
        rows = self._rows(_TRACKS.where(*conditions).order_by(tracks.c.id))
        return [_record(row) for row in rows]

    def entities_in_view(self, source_id: int, start: float, end: float) -> list[int]:
        """The entities that a recording shows at any time from `start` to `end`."""
        overlaps = (tracks.c.end >= start) & (tracks.c.start <= end)
        return self._column(
            select(tracks.c.entity_id).where(tracks.c.source_id == source_id, overlaps)
        )

    def count_of(self, entity_id: int | None) -> int:
        return int(self._value(select(func.count()).where(tracks.c.entity_id == entity_id)))

    # Views: the stored objects that show a track

    def view_vectors(self, ids: Iterable[int], space: Space) -> dict[int, list[Floats]]:
        query = select(objects.c.track_id, vectors.c.vector).join_from(objects, vectors)
        query = query.where(among(objects.c.track_id, ids), vectors.c.space_id == space.id)
        by_track = defaultdict(list)
        for track_id, vector in self._rows(query.order_by(objects.c.id)):
            by_track[track_id].append(vector)
        return by_track

    def first_view_box(self, track_id: int) -> Box:
        query = select(*objects.c["x0", "y0", "x1", "y1"]).where(objects.c.track_id == track_id)
        return Box(*self._rows(query.order_by(objects.c.id).limit(1))[0])

    def settled_views(self, namespace: str, labels: Iterable[str]) -> dict[int, int]:
        """The track of each view, for the settled tracks of these classes, the oldest first."""
        query = (
            select(objects.c.id, objects.c.track_id)
            .select_from(tracks.join(entities).join(objects))
            .where(entities.c.namespace == namespace, tracks.c.is_settled)
            .where(among(tracks.c.label, labels))
            .order_by(tracks.c.id)
        )
        return {row.id: row.track_id for row in self._rows(query)}

    def latest_views(self, namespace: str, limit: int) -> list[int]:
        """Those of named entities come first."""
        return self._column(_LATEST_VIEWS, namespace=namespace, count=limit)

    # Paths

    def path(self, track_id: int) -> list[Point]:
        """Empty for an object in a photo."""
        return [_point(row) for row in self._rows(_PATH, track_id=track_id)]

    def passing(self, frame_id: int) -> dict[int, Box]:
        """Where each track is in a stored frame of its video, by the id of its first view."""
        first_view = select(func.min(objects.c.id)).where(objects.c.track_id == tracks.c.id)
        query = (
            select(first_view.scalar_subquery(), *points.c["x0", "y0", "x1", "y1"])
            .select_from(frames.join(tracks, tracks.c.source_id == frames.c.source_id).join(points))
            .where(frames.c.id == frame_id, frames.c.time.between(tracks.c.start, tracks.c.end))
            .where(frames.c.position.between(points.c.position, points.c.until))
        )
        return {view: Box(*corners) for view, *corners in self._rows(query) if view is not None}

    def path_ends(self, track_id: int, count: int) -> tuple[list[Point], list[Point]]:
        """The first `count` points, and the last ones going backwards."""
        start = self._rows(_PATH_START, track_id=track_id, count=count)
        end = self._rows(_PATH_END, track_id=track_id, count=count)
        return list(map(_point, start)), list(map(_point, end))

    def samples_along(
        self, track_id: int, first: int, last: int, times: tuple[float, float] | None = None
    ) -> list[Sample]:
        """The sampled frames between two positions, and `times`. A summarised track has none."""
        query = _SAMPLES if times is None else _SAMPLES.where(samples.c.time.between(*times))
        rows = self._rows(query, track_id=track_id, first=first, last=last)
        return [Sample(*row) for row in rows]

    # Writing

    def add(self, source_id: int, entity_id: int, start: float) -> int:
        """Returns the new track's id. `save` must follow in the same transaction."""
        return self._insert(tracks, source_id=source_id, entity_id=entity_id, start=start)

    def save(self, track_id: int, state: TrackState, new_points: Sequence[Point]) -> None:
        """Store how a track stands, give its views its label, and extend its path."""
        rows = [
            {
                "track_id": track_id,
                "position": point.position,
                "until": point.until,
                "time": point.time,
                "score": point.score,
                **point.box._asdict(),
            }
            for point in new_points
        ]
        with self._database.writing():
            self._write(
                update(tracks).where(tracks.c.id == track_id).values(vars(state)),
                update(objects).where(objects.c.track_id == track_id).values(label=state.label),
            )
            self._insert_all(points, rows)

    def add_still(
        self, object_id: int, entity_id: int, label: str, colours: Floats, backdrop: Floats
    ) -> int:
        """Make one object the only view of a new track. Returns the id of its source."""
        frame = select(frames.c.source_id, frames.c.time).join(objects)
        with self._database.writing():
            source_id, time = self._rows(frame.where(objects.c.id == object_id))[0]
            track_id = self._insert(
                tracks,
                source_id=source_id,
                entity_id=entity_id,
                label=label,
                start=time or 0.0,
                end=time or 0.0,
                colours=colours,
                backdrop=backdrop,
            )
            self._write(update(objects).where(objects.c.id == object_id).values(track_id=track_id))
        return int(source_id)

    def settle(self, ids: Iterable[int]) -> None:
        self._write(update(tracks).where(among(tracks.c.id, ids)).values(is_settled=True))

    def rescore(self, track_id: int | None, link_score: float) -> None:
        """Say anew how sure it is that a track belongs to its entity."""
        self._write(update(tracks).where(tracks.c.id == track_id).values(link_score=link_score))

    def give_to(self, track_id: int, entity_id: int) -> None:
        """Move one track to an entity of its own, for good."""
        statement = update(tracks).where(tracks.c.id == track_id)
        self._write(statement.values(entity_id=entity_id, link_score=None, is_settled=True))


def _record(row: AnyRow) -> TrackRecord:
    return TrackRecord(
        id=row.id,
        source_id=row.source_id,
        entity_id=row.entity_id,
        start=row.start,
        state=TrackState(row.label, row.end, row.is_open, row.colours, row.backdrop, row.votes),
        began=row.captured_at,
        recording_length=row.last_time,
    )


def _point(row: AnyRow) -> Point:
    _, position, until, time, x0, y0, x1, y1, score = row
    return Point(position, until, time, Box(x0, y0, x1, y1), score)
