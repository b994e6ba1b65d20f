"""Filters as conditions on objects, their frames and their sources."""

from collections.abc import Mapping
from functools import cache
from typing import Any, TypeAlias, TypeVar, cast

from sqlalchemy import BindParameter, Column, ColumnElement, Select, bindparam, func, select

from rover_agent.perception.percepts import LINE_QUALITY, SUPERSEDED_QUALITY
from rover_agent.store.expressions import Values, among, has_value
from rover_agent.store.records import TIME_TOLERANCE, Filters, Time
from rover_agent.store.tables import frames, objects, sources, tracks

AnySelect: TypeAlias = Select[*tuple[Any, ...]]
Query = TypeVar("Query", bound=AnySelect)

IS_GLANCED = sources.c.detector_id.is_(None)
IS_LINE = objects.c.quality == LINE_QUALITY
# Neither searched by looks nor listed, though their ids are valid.
IS_UNLISTED = IS_LINE | (objects.c.quality == SUPERSEDED_QUALITY)
_LISTED_COLUMNS = {
    "sources": sources.c.name,
    "frame_ids": frames.c.id,
    "object_ids": objects.c.id,
    "labels": objects.c.label,
}


def seen_in(namespace: str | BindParameter[str]) -> ColumnElement[bool]:
    """The sources that a namespace has seen."""
    return (sources.c.namespace == namespace) & (sources.c.role == "seen")


def filtered(
    query: Query, namespace: str, filters: Filters, *, with_unlisted: bool = False
) -> tuple[Query, dict[str, object]]:
    """`query` with the conditions of `filters`, and the values for its parameters."""
    lists = {
        "sources": filters.sources,
        "frame_ids": filters.frame_ids,
        "object_ids": filters.object_ids,
        "labels": filters.labels,
    }
    given = {name: list(allowed) for name, allowed in lists.items() if allowed is not None}
    query = cast(Query, _with_lists(query, tuple(given), with_unlisted or "object_ids" in given))
    if further := _further_conditions(filters):
        query = query.where(*further)
    return query, {"namespace": namespace, **given}


@cache
def _with_lists(query: AnySelect, names: tuple[str, ...], with_unlisted: bool) -> AnySelect:
    """Kept, since building a statement takes longer than running a selective one."""
    conditions = [among(_LISTED_COLUMNS[name], bindparam(name, type_=Values)) for name in names]
    if not with_unlisted:  # a superseded box counts if it was named later
        conditions.append(~IS_UNLISTED | objects.c.track_id.is_not(None))
    return query.where(seen_in(bindparam("namespace")), *conditions)


def _further_conditions(filters: Filters) -> list[ColumnElement[bool]]:
    conditions: list[ColumnElement[bool]] = []
    if filters.photos_only:
        conditions.append(frames.c.position.is_(None))
    if filters.glanced is not None:
        conditions.append(IS_GLANCED if filters.glanced else ~IS_GLANCED)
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
    return conditions + metadata_conditions(filters.where)


def metadata_conditions(where: Mapping[str, object]) -> list[ColumnElement[bool]]:
    """The sources that have, under each key, the value or one of the listed values."""
    conditions = []
    for key, wanted in where.items():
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
