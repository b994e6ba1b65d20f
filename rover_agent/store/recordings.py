"""Recordings: videos, folders of frames and live streams, with the frames that were sampled."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import func, select, update

from rover_agent.geometry import Floats
from rover_agent.store.database import TableGroup
from rover_agent.store.expressions import among
from rover_agent.store.filtering import AnySelect, seen_in
from rover_agent.store.records import TIME_TOLERANCE, Space, Time
from rover_agent.store.tables import (
    frames,
    objects,
    previews,
    recordings,
    samples,
    sources,
    tracks,
    vectors,
)
from rover_agent.store.video_records import Coverage, Recording, Sample


class Recordings(TableGroup):
    def get(self, namespace: str, name: str) -> Recording | None:
        """None for a source that is not a recording, or not there."""
        query = select(recordings).join(sources).where(seen_in(namespace), sources.c.name == name)
        for row in self._rows(query):
            return Recording(
                source_id=row.source_id,
                fps=row.fps,
                frame_rate=row.frame_rate,
                size=(row.width, row.height),
                complete=row.complete,
                problem=row.problem,
                reached=Sample(row.last_position, row.last_time),
            )
        return None

    def add(
        self, source_id: int, fps: float, frame_rate: float | None, size: tuple[int, int]
    ) -> None:
        row = {"source_id": source_id, "fps": fps, "frame_rate": frame_rate}
        self._insert_all(recordings, [row | {"width": size[0], "height": size[1]}])

    def add_samples(self, source_id: int, new: Sequence[Sample]) -> None:
        self._insert_all(samples, [{"source_id": source_id, **sample._asdict()} for sample in new])

    def advance(
        self, source_id: int, reached: Sample, *, complete: bool, problem: str | None
    ) -> None:
        """Note how far the recording is stored, and what could not be read."""
        statement = update(recordings).where(recordings.c.source_id == source_id)
        self._write(
            statement.values(
                last_position=reached.position,
                last_time=reached.time,
                complete=complete,
                problem=problem,
            )
        )

    def latest_preview(self, source_id: int) -> tuple[Sample, bytes] | None:
        """The last frame that holds stored objects, with its reduced copy."""
        its_frames = select(frames.c.id).where(frames.c.source_id == source_id)
        return self._preview(its_frames.order_by(frames.c.position.desc()))

    def sample_at(self, source_id: int, time: float) -> Sample | None:
        """The sampled frame that is in view then. None before the first."""
        query = (
            select(samples.c.position, samples.c.time)
            .where(samples.c.source_id == source_id, samples.c.time <= time + TIME_TOLERANCE)
            .order_by(samples.c.position.desc())
        )
        return next((Sample(*row) for row in self._rows(query.limit(1))), None)

    def preview_near(self, source_id: int, time: float) -> tuple[Sample, bytes] | None:
        """The stored frame that is nearest to that time, with its reduced copy."""
        nearest = (
            select(frames.c.id)
            .where(frames.c.source_id == source_id)
            .order_by(func.abs(frames.c.time - time), frames.c.id)
        )
        return self._preview(nearest)

    def _preview(self, frame_ids: AnySelect) -> tuple[Sample, bytes] | None:
        """That of the first of them."""
        query = select(frames.c.position, frames.c.time, previews.c.data).select_from(
            frames.join(previews)
        )
        is_first = frames.c.id == frame_ids.limit(1).correlate(None).scalar_subquery()
        for position, time, data in self._rows(query.where(is_first)):
            return Sample(position, time), data
        return None

    def live_vectors(self, source_id: int, space: Space) -> dict[int | None, list[Floats]]:
        """The views of each open track, and under None those of the things that are not tracked."""
        query = (
            select(objects.c.track_id, vectors.c.vector)
            .select_from(frames.join(objects).join(vectors))
            .outerjoin(tracks, tracks.c.id == objects.c.track_id)
            .where(frames.c.source_id == source_id, vectors.c.space_id == space.id)
            .where(tracks.c.id.is_(None) | tracks.c.is_open)
            .order_by(objects.c.id)
        )
        by_track = defaultdict(list)
        for track_id, vector in self._rows(query):
            by_track[track_id].append(vector)
        return by_track

    def coverage(self, namespaces: Sequence[str], moment: Time) -> list[Coverage]:
        """Where `moment` lies in each recording."""
        offset = moment.seconds - float(moment.is_absolute) * sources.c.captured_at
        last_sampled = select(func.max(samples.c.time)).where(
            samples.c.source_id == sources.c.id, samples.c.time <= offset + TIME_TOLERANCE
        )
        query = (
            select(
                sources.c.name,
                offset,
                recordings.c.last_time,
                recordings.c.fps,
                last_sampled.scalar_subquery(),
            )
            .join_from(recordings, sources)
            .where(among(sources.c.namespace, namespaces))
        )
        return [Coverage(*row) for row in self._rows(query)]
