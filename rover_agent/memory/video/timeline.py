"""When things were seen: appearances, tracks, and what changed between two moments."""

import json
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from rover_agent.errors import RoverError
from rover_agent.evidence import Appearance, Changes, Evidence, Track
from rover_agent.memory.filtering import IN_LIST
from rover_agent.memory.records import Filters, StoredObject, Time
from rover_agent.memory.scope import Scope
from rover_agent.memory.video.entities import entities_called
from rover_agent.memory.video.paths import sightings


def every_hit(scope: Scope, text: str, filters: Filters, near: str | None = None) -> list[Evidence]:
    """Best first, however many there are."""
    return scope.find_words(text, None, near=near, filters=filters)


def _views(scope: Scope, filters: Filters) -> list[StoredObject]:
    store, tracked = scope.backend.store, replace(filters, tracked_only=True)
    ids = (found for name in scope.readable for found in store.object_ids(name, tracked))
    return list(scope.objects(ids).values())


def _appearances(scope: Scope, views: Sequence[StoredObject]) -> dict[int, Appearance]:
    """By track, each with its best view."""
    best = {view.track: view for view in sorted(views, key=lambda view: view.percept.quality)}
    with scope.backend.database.reading() as sql:
        rows = sql.execute(
            f"SELECT * FROM tracks WHERE id {IN_LIST}",
            (json.dumps(list(best)),),
        ).fetchall()
    found = {}
    for row in rows:
        view = best[row["id"]]
        span = (row["start"], row["end"]) if view.time is not None else None
        found[row["id"]] = _appearance(view.evidence(1.0), span, row["link_score"])
    return found


def _appearance(
    hit: Evidence, span: tuple[float, float] | None = None, link_score: float | None = None
) -> Appearance:
    start, end = span or (hit.time, hit.time)
    assert hit.seen_at is not None
    began = hit.seen_at - timedelta(seconds=hit.time or 0)
    return Appearance(
        **hit.model_dump(include={"entity", "name", "label", "source"}),
        start=start,
        end=end,
        first_seen=began + timedelta(seconds=start or 0),
        last_seen=began + timedelta(seconds=end or 0),
        link_score=link_score,
        evidence=hit,
    )


def timeline(scope: Scope, text: str | None, filters: Filters) -> list[Appearance]:
    """Everything tracked, or whatever matches `text`, also in photos, in order of time."""
    loose: list[Evidence] = []
    if text is None:
        views = _views(scope, filters)
    elif called := entities_called(scope.backend, scope.readable, text):
        views = _views(scope, replace(filters, entities=tuple(called)))
    else:
        query, hits = scope.words(text), every_hit(scope, text, filters)
        loose = [hit for hit in hits if hit.entity is None]
        entities = tuple(o.entity for o in scope.objects(h.id for h in hits).values() if o.entity)
        views = _views(scope, replace(filters, entities=entities))
        if query.is_detector_name:
            # A track's class rests on all its frames, and is surer than any one view's score.
            views += _views(scope, replace(filters, labels=tuple(query.detector_classes)))
            filmed = {view.source for view in views if view.frame is not None}
            loose = [hit for hit in loose if hit.source not in filmed]
    found = [*_appearances(scope, views).values(), *map(_appearance, loose)]
    return sorted(found, key=lambda seen: (seen.first_seen, seen.evidence.id))


def distinct(appearances: Sequence[Appearance]) -> int:
    return len({seen.entity or seen.evidence.id for seen in appearances})


def tracks(scope: Scope, sources: tuple[str, ...]) -> list[Track]:
    database = scope.backend.database
    with database.reading():
        found = _appearances(scope, _views(scope, Filters(sources=sources)))
        whole = [
            Track(**dict(seen), sightings=list(sightings(database, track, seen.evidence)))
            for track, seen in found.items()
        ]
    return sorted(whole, key=lambda track: (track.first_seen, track.evidence.id))


def _present(scope: Scope, moment: Time, filters: Filters) -> dict[str | None, Appearance]:
    """What the latest frame up to that moment shows, in each recording."""
    with scope.backend.database.reading() as sql:
        rows = sql.execute(
            "SELECT s.name, :moment - :absolute * s.captured_at, r.last_time, r.fps,"
            " (SELECT max(time) FROM samples WHERE source_id = s.id"
            " AND time <= :moment - :absolute * s.captured_at + 1e-3)"
            " FROM recordings r JOIN sources s ON s.id = r.source_id"
            " WHERE s.namespace IN (SELECT value FROM json_each(:spaces))",
            {
                "moment": moment.seconds,
                "absolute": int(moment.is_absolute),
                "spaces": json.dumps(scope.readable),
            },
        ).fetchall()
    covering = [
        # Old footage that was summarised has no samples left.
        (name, sampled if sampled is not None and offset - sampled < 1 + 1 / fps else offset)
        for name, offset, length, fps, sampled in rows
        if (filters.sources is None or name in filters.sources)
        and -1e-3 <= offset <= length + 1 + 1 / fps
    ]
    if not covering:
        raise RoverError("No remembered footage covers that moment. The timeline shows what does.")
    present: dict[str | None, Appearance] = {}
    for name, offset in covering:
        at = Time(offset, False)
        found = timeline(scope, None, replace(filters, sources=(name,), since=at, until=at))
        present |= {seen.entity: seen for seen in found}
    return present


def changes(scope: Scope, filters: Filters) -> Changes:
    before, after = filters.since, filters.until
    if (
        not before
        or not after
        or before.is_absolute != after.is_absolute
        or before.seconds > after.seconds
    ):
        raise RoverError("Give two times, or two numbers of seconds, the earlier one first.")
    first, second = _present(scope, before, filters), _present(scope, after, filters)
    between = {s.entity: s for s in timeline(scope, None, filters)}
    at_either = first | second
    return Changes(
        appeared=[seen for entity, seen in second.items() if entity not in first],
        disappeared=[seen for entity, seen in first.items() if entity not in second],
        passed=[seen for entity, seen in between.items() if entity not in at_either],
    )
