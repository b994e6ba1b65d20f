"""Whole paths through a recording, the frames along them, and cutting one in two."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import insert, select, update

from rover_agent.evidence import Box
from rover_agent.geometry import Floats
from rover_agent.store.database import TableGroup, has_table
from rover_agent.store.expressions import among
from rover_agent.store.tables import alerts, frames, objects, points, samples, tracks
from rover_agent.store.video_records import Sample

_NEVER = 1e18
_UNTIL_TIME = (
    select(samples.c.time)
    .where(samples.c.source_id == tracks.c.source_id, samples.c.position == points.c.until)
    .scalar_subquery()
)


class TrackOutline(NamedTuple):
    id: int
    entity_id: int
    start: float
    end: float
    is_open: bool
    is_settled: bool
    is_summary: bool


class Waypoint(NamedTuple):
    """A track's box in one sampled frame."""

    sample: Sample
    box: Box
    # Whether it was seen with this very box in every frame since the waypoint before.
    is_held: bool = False


class StoredFrame(NamedTuple):
    id: int
    sample: Sample


class Paths(TableGroup):
    def outlines(
        self, source_id: int, since: float = -1.0, until: float = _NEVER
    ) -> list[TrackOutline]:
        """A recording's tracks that reach into these times, in order of their start."""
        columns = tracks.c["id", "entity_id", "start", "end", "is_open", "is_settled", "is_summary"]
        query = select(*columns).where(tracks.c.source_id == source_id, tracks.c.end >= since)
        query = query.where(tracks.c.start <= until)
        return [TrackOutline(*row) for row in self._rows(query.order_by("start", "id"))]

    def waypoints(
        self, track_ids: Iterable[int], since: float = -1.0, until: float = _NEVER
    ) -> dict[int, list[Waypoint]]:
        """By track. A box that stands still gives the first and the last frame of that."""
        query = (
            select(points, _UNTIL_TIME.label("until_time"))
            .join_from(points, tracks)
            .where(among(points.c.track_id, track_ids), points.c.time.between(since, until))
            .order_by(points.c.track_id, points.c.position)
        )
        found = defaultdict(list)
        for row in self._rows(query):
            box = Box(row.x0, row.y0, row.x1, row.y1)
            found[row.track_id].append(Waypoint(Sample(row.position, row.time), box))
            if row.until != row.position and row.until_time is not None:
                found[row.track_id].append(Waypoint(Sample(row.until, row.until_time), box, True))
        return found

    def sample_before(self, source_id: int, position: int, time: float) -> Sample | None:
        """The last sampled frame up to this time, which is at or before this position."""
        query = select(samples.c.position, samples.c.time).where(
            samples.c.source_id == source_id, samples.c.position <= position, samples.c.time <= time
        )
        rows = self._rows(query.order_by(samples.c.position.desc()).limit(1))
        return Sample(*rows[0]) if rows else None

    def sample_after(self, source_id: int, position: int, time: float) -> Sample | None:
        """The first sampled frame from this time on, which is at or after this position."""
        query = select(samples.c.position, samples.c.time).where(
            samples.c.source_id == source_id, samples.c.position >= position, samples.c.time >= time
        )
        rows = self._rows(query.order_by(samples.c.position).limit(1))
        return Sample(*rows[0]) if rows else None

    def frames_from(
        self, source_id: int, time: float, limit: int, *, backwards: bool = False
    ) -> list[StoredFrame]:
        """The stored frames from this time on, or up to it, the nearest first."""
        query = select(*frames.c["id", "position", "time"]).where(frames.c.source_id == source_id)
        if backwards:
            query = query.where(frames.c.time <= time).order_by(frames.c.time.desc())
        else:
            query = query.where(frames.c.time >= time).order_by(frames.c.time)
        rows = self._rows(query.limit(limit))
        return [StoredFrame(row.id, Sample(row.position, row.time)) for row in rows]

    def cut(self, track_id: int, before: Sample, after: Sample, entity_id: int) -> int:
        """Give `entity_id` a track's part from the frame `after` on. Returns the other part's id.

        The later part keeps the track's own id, since a live source may still be adding to it.
        """
        is_earlier = (points.c.track_id == track_id) & (points.c.position <= before.position)
        early_frames = select(frames.c.id).where(
            frames.c.id == objects.c.frame_id, frames.c.position <= before.position
        )
        is_early_view = (objects.c.track_id == track_id) & early_frames.exists()
        is_it = tracks.c.id == track_id
        with self._database.writing():
            self._split_point(track_id, before, after)
            whole = self._rows(select(tracks).where(is_it))[0]._asdict()
            del whole["id"]
            ended = {"end": before.time, "is_open": False, "is_settled": True}
            earlier = self._insert(tracks, **whole | ended)
            later = {"start": after.time, "link_score": None, "is_settled": True}
            self._write(
                update(tracks).where(is_it).values(entity_id=entity_id, **later),
                update(points).where(is_earlier).values(track_id=earlier),
                update(objects).where(is_early_view).values(track_id=earlier),
            )
            if has_table(self._database, alerts):
                is_early_alert = (alerts.c.track_id == track_id) & (alerts.c.time < after.time)
                self._write(update(alerts).where(is_early_alert).values(track_id=earlier))
        return earlier

    def _split_point(self, track_id: int, before: Sample, after: Sample) -> None:
        """A box that stands still across the cut becomes two."""
        spans_cut = (
            (points.c.track_id == track_id)
            & (points.c.position <= before.position)
            & (points.c.until >= after.position)
        )
        for row in self._rows(select(points).where(spans_cut)):
            self._write(
                update(points).where(spans_cut).values(until=before.position),
                insert(points).values(row._asdict() | after._asdict()),
            )

    def recolour(self, track_id: int, colours: Floats) -> None:
        self._write(update(tracks).where(tracks.c.id == track_id).values(colours=colours))
