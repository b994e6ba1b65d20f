"""Alerts: the events that watches have fired, with their clips."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, false, func, select, update

from rover_agent.store.database import TableGroup, has_table
from rover_agent.store.expressions import among
from rover_agent.store.tables import alerts, objects, tracks, watches

_BEST_VIEW = (
    select(objects.c.id)
    .where(objects.c.track_id == alerts.c.track_id)
    .order_by(objects.c.quality.desc(), objects.c.id)
    .limit(1)
    .scalar_subquery()
)
_ALERTS = (
    select(
        alerts.c.id,
        alerts.c.watch_id,
        watches.c.thread,
        func.coalesce(alerts.c.object_id, _BEST_VIEW),
        alerts.c.time,
        alerts.c.details,
    )
    .join_from(alerts, watches)
    .order_by(alerts.c.id.desc())
)


class Clip(NamedTuple):
    """An MP4, and the seconds into its recording at which it starts."""

    start: float
    video: bytes


@dataclass(frozen=True)
class NewAlert:
    # One of the two is given.
    track_id: int | None
    object_id: int | None
    time: float
    details: Mapping[str, Any]
    clip: Clip | None


class StoredAlert(NamedTuple):
    id: int
    watch_id: int
    thread: str | None
    # Its object, or its track's best view as that is now.
    object_id: int
    time: float
    details: Mapping[str, Any]


class Alerts(TableGroup):
    def add(self, watch_id: int, source_id: int, alert: NewAlert) -> None:
        clip_start, clip = alert.clip or (None, None)
        self._insert(
            alerts,
            watch_id=watch_id,
            source_id=source_id,
            track_id=alert.track_id,
            object_id=alert.object_id,
            time=alert.time,
            details=alert.details,
            clip_start=clip_start,
            clip=clip,
        )

    def fired_for(self, watch_id: int, entities: Iterable[int]) -> set[int]:
        """Those of the entities for which the watch has fired, also before they were merged."""
        query = select(tracks.c.entity_id).join_from(tracks, alerts)
        query = query.where(among(tracks.c.entity_id, entities), alerts.c.watch_id == watch_id)
        return set(self._column(query))

    def untracked(self, watch_id: int, source_id: int) -> list[StoredAlert]:
        """Those that a watch has fired in one recording for objects without a track."""
        is_its = (alerts.c.watch_id == watch_id) & (alerts.c.source_id == source_id)
        return self._where(is_its, alerts.c.object_id.is_not(None))

    def listed(
        self, namespace: str, watch_id: int | None, after: int, last: int | None
    ) -> list[StoredAlert]:
        """Those of one watch or of all with an id above `after`, or the `last` few, in order."""
        conditions = [watches.c.namespace == namespace, alerts.c.id > after]
        if watch_id is not None:
            conditions.append(alerts.c.watch_id == watch_id)
        return self._where(*conditions, last=last)

    def undelivered(self, source_id: int) -> list[StoredAlert]:
        return self._where(alerts.c.source_id == source_id, alerts.c.is_delivered == false())

    def _where(
        self, *conditions: ColumnElement[bool], last: int | None = None
    ) -> list[StoredAlert]:
        if not has_table(self._database, alerts):
            return []
        latest_first = self._rows(_ALERTS.where(*conditions).limit(last))
        return [StoredAlert(*row) for row in reversed(latest_first)]

    def mark_delivered(self, ids: Iterable[int]) -> None:
        self._write(update(alerts).where(among(alerts.c.id, ids)).values(is_delivered=True))

    def clip_at(self, source_id: int, time: float) -> Clip | None:
        """That of the alert nearest to this time in a recording, which may not show it."""
        if not has_table(self._database, alerts):
            return None
        query = select(alerts.c.clip_start, alerts.c.clip)
        query = query.where(alerts.c.source_id == source_id, alerts.c.clip.is_not(None))
        rows = self._rows(query.order_by(func.abs(alerts.c.time - time)).limit(1))
        return Clip(*rows[0]) if rows else None
