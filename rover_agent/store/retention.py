"""Summarising old footage. Photos and named entities are never touched."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, delete, exists, func, select, tuple_, update

from rover_agent.store.changes import ChangeLog
from rover_agent.store.database import Database, TableGroup, has_table
from rover_agent.store.expressions import among
from rover_agent.store.filtering import IS_LINE
from rover_agent.store.lessons import Lessons
from rover_agent.store.tables import (
    alerts,
    entities,
    entries,
    frames,
    objects,
    placed_objects,
    points,
    recordings,
    samples,
    sources,
    tracks,
)


class Retention(TableGroup):
    def __init__(self, database: Database, log: ChangeLog, lessons: Lessons) -> None:
        super().__init__(database)
        self._log = log
        self._lessons = lessons

    def summarise(self, namespace: str, before: float, names: Sequence[str]) -> int:
        """Each track that ended by then keeps its best view, its times and the ends of its path.

        Views that were cited or rejected stay too. Returns the number of tracks summarised.
        """
        chosen = (sources.c.namespace == namespace) & among(sources.c.name, names)
        with self._database.writing():
            track_ids = self._ended_tracks(chosen, before)
            for track_id in track_ids:
                self._reduce_to_ends(track_id)
            view_ids = self._spare_views(chosen)
            self._log.note(namespace, view_ids, removed=True)
            self._write(delete(objects).where(among(objects.c.id, view_ids)))
            self._drop_empty_frames(chosen)
            self._drop_unused_samples(chosen, before)
            self._drop_clips(chosen, before)
        return len(track_ids)

    def _ended_tracks(self, chosen: ColumnElement[bool], before: float) -> list[int]:
        query = (
            select(tracks.c.id)
            .select_from(tracks.join(sources).join(recordings).join(entities))
            .where(chosen, sources.c.captured_at + tracks.c.end < before)
            .where(entities.c.name.is_(None), ~tracks.c.is_summary)
            .where(recordings.c.complete | ~tracks.c.is_open)
        )
        return self._column(query)

    def _reduce_to_ends(self, track_id: int) -> None:
        own = points.c.track_id == track_id
        span = select(func.min(points.c.position), func.max(points.c.position)).where(own)
        first, last = self._rows(span)[0]
        self._write(
            update(tracks).where(tracks.c.id == track_id).values(is_summary=True, is_open=False),
            delete(points).where(own, points.c.position != first, points.c.position != last),
        )

    def _spare_views(self, chosen: ColumnElement[bool]) -> set[int]:
        views = objects.alias("views")
        best_view = (
            select(views.c.id)
            .where(views.c.track_id == tracks.c.id)
            .order_by(views.c.quality.desc(), views.c.id)
            .limit(1)
        )
        query = (
            select(objects.c.id)
            .select_from(placed_objects.join(recordings))
            .join(tracks, tracks.c.id == objects.c.track_id)
            .join(entities, entities.c.id == tracks.c.entity_id)
            .where(chosen, tracks.c.is_summary, entities.c.name.is_(None))
            .where(objects.c.id.not_in(select(entries.c.object_id)))
            .where(objects.c.id != best_view.scalar_subquery())
        )
        spare = set(self._column(query))
        return spare - self._lessons.rejected_ids() if spare else spare

    def _drop_empty_frames(self, chosen: ColumnElement[bool]) -> None:
        is_chosen = frames.c.source_id.in_(select(sources.c.id).where(chosen))
        # A frame's text goes with its last view, unless it was cited.
        is_needed = ~IS_LINE | objects.c.id.in_(select(entries.c.object_id))
        has_objects = exists().where(objects.c.frame_id == frames.c.id, is_needed)
        self._write(delete(frames).where(is_chosen, ~has_objects))

    def _drop_unused_samples(self, chosen: ColumnElement[bool], before: float) -> None:
        old = samples.alias("old")
        is_on_a_path = exists().where(
            tracks.c.source_id == sources.c.id,
            ~tracks.c.is_summary,
            old.c.time.between(tracks.c.start, tracks.c.end),
        )
        unused = (
            select(old.c.source_id, old.c.position)
            .join_from(sources, old)
            .where(chosen, sources.c.captured_at + old.c.time < before, ~is_on_a_path)
        )
        key = tuple_(samples.c.source_id, samples.c.position)
        self._write(delete(samples).where(key.in_(unused)))

    def _drop_clips(self, chosen: ColumnElement[bool], before: float) -> None:
        if has_table(self._database, alerts):
            is_old = exists().where(
                sources.c.id == alerts.c.source_id,
                chosen,
                sources.c.captured_at + alerts.c.time < before,
            )
            statement = update(alerts).where(alerts.c.clip.is_not(None), is_old)
            self._write(statement.values(clip=None, clip_start=None))
