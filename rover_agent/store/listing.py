"""One row for each source, with a recording's length and tracks."""

from dataclasses import replace

from sqlalchemy import ColumnElement, func, select

from rover_agent.store.database import TableGroup
from rover_agent.store.expressions import among
from rover_agent.store.filtering import IS_GLANCED, filtered, metadata_conditions, seen_in
from rover_agent.store.records import TIME_TOLERANCE, Filters, SourceOverview, Time
from rover_agent.store.tables import frames, placed_objects, recordings, sources, tracks

_TRACK_COUNT = select(func.count()).where(tracks.c.source_id == sources.c.id).scalar_subquery()
_OVERVIEWS = select(
    *sources.c["name", "captured_at", "metadata"],
    *recordings.c["last_time", "fps", "complete"],
    _TRACK_COUNT,
).select_from(sources.outerjoin(recordings))
_SOURCES_OF_OBJECTS = select(frames.c.source_id).select_from(placed_objects)


class Listing(TableGroup):
    def overviews(self, namespace: str, filters: Filters) -> list[SourceOverview]:
        """The sources that the filters keep. One on objects keeps a source that has any such."""
        with self._database.reading():
            query = _OVERVIEWS.where(*self._kept(namespace, filters))
            return [SourceOverview(*row) for row in self._rows(query)]

    def count(self, namespace: str, filters: Filters) -> int:
        """How many `overviews` there are."""
        query = select(func.count()).select_from(sources.outerjoin(recordings))
        with self._database.reading():
            return int(self._value(query.where(*self._kept(namespace, filters))))

    def _kept(self, namespace: str, filters: Filters) -> list[ColumnElement[bool]]:
        conditions = [seen_in(namespace), *_conditions(filters)]
        on_objects = replace(filters, sources=None, since=None, until=None, where={}, glanced=None)
        if on_objects != Filters():
            holders, values = filtered(_SOURCES_OF_OBJECTS, namespace, filters)
            conditions.append(among(sources.c.id, self._column(holders.distinct(), **values)))
        return conditions


def _conditions(filters: Filters) -> list[ColumnElement[bool]]:
    conditions = metadata_conditions(filters.where)
    if filters.sources is not None:
        conditions.append(among(sources.c.name, filters.sources))
    if filters.glanced is not None:
        conditions.append(IS_GLANCED if filters.glanced else ~IS_GLANCED)
    # A recording counts if any of it lies in the window.
    if filters.since is not None:
        end = _time_of(recordings.c.last_time, filters.since)
        conditions.append(end + TIME_TOLERANCE >= filters.since.seconds)
    if filters.until is not None:
        start = _time_of(recordings.c.last_time * 0, filters.until)
        conditions.append(start - TIME_TOLERANCE <= filters.until.seconds)
    return conditions


def _time_of(offset: ColumnElement[float], moment: Time) -> ColumnElement[float]:
    """An offset in the unit of `moment`. A photo's is NULL: it has a date, but no seconds."""
    if moment.is_absolute:
        return sources.c.captured_at + func.coalesce(offset, 0.0)
    return offset
