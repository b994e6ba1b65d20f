"""Filters as conditions on objects, their frames and their sources."""

from sqlalchemy import BindParameter, Column, ColumnElement, func, select

from rover_agent.store.expressions import among, has_value
from rover_agent.store.records import TIME_TOLERANCE, Filters, Time
from rover_agent.store.tables import frames, objects, sources, tracks


def seen_in(namespace: str | BindParameter[str]) -> ColumnElement[bool]:
    """The sources that a namespace has seen."""
    return (sources.c.namespace == namespace) & (sources.c.role == "seen")


def conditions_for(namespace: str, filters: Filters) -> list[ColumnElement[bool]]:
    conditions = [seen_in(namespace)]
    for column, allowed in (
        (sources.c.name, filters.sources),
        (frames.c.id, filters.frame_ids),
        (objects.c.id, filters.object_ids),
        (objects.c.label, filters.labels),
    ):
        if allowed is not None:
            conditions.append(among(column, allowed))
    if filters.tracked_only or filters.entities is not None:
        conditions.append(objects.c.track_id.is_not(None))
    if filters.entities is not None:
        their_tracks = select(tracks.c.id).where(among(tracks.c.entity_id, filters.entities))
        conditions.append(objects.c.track_id.in_(their_tracks))
    # A track counts if any of it lies in the window.
    if filters.since is not None:
        last_seen = _time_of(tracks.c.end, filters.since)
        conditions.append(last_seen + TIME_TOLERANCE >= filters.since.seconds)
    if filters.until is not None:
        first_seen = _time_of(tracks.c.start, filters.until)
        conditions.append(first_seen - TIME_TOLERANCE <= filters.until.seconds)
    for key, wanted in filters.where.items():
        listed = wanted if isinstance(wanted, list) else [wanted]
        conditions.append(has_value(sources.c.metadata, key, listed))
    return conditions


def _time_of(edge: Column[float], moment: Time) -> ColumnElement[float]:
    """That edge of the object's track, or else its frame's time, in the unit of `moment`."""
    of_track = select(edge).where(tracks.c.id == objects.c.track_id).scalar_subquery()
    offset = func.coalesce(of_track, frames.c.time)
    if moment.is_absolute:
        return sources.c.captured_at + func.coalesce(offset, 0.0)
    return offset
