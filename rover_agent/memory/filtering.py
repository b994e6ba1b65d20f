"""Filters as SQL, over objects `o`, frames `f` and sources `s`."""

import json
from typing import Any

from rover_agent.memory.records import Filters

IN_LIST = "IN (SELECT value FROM json_each(?))"
SEEN = "s.namespace = ? AND s.role = 'seen'"
# Takes a list of values, and a key. A list in the metadata matches when the two share a value.
HAS_VALUE = (
    "EXISTS (SELECT 1 FROM json_each(s.metadata) m,"
    " json_each(iif(m.type = 'array', m.value, '[0]')) item, json_each(?) w"
    " WHERE m.key = ? AND iif(m.type = 'array', item.value, m.value) IS w.value)"
)


def conditions_for(namespace: str, filters: Filters) -> tuple[str, list[Any]]:
    clauses: list[tuple[str, list[Any]]] = [(SEEN, [namespace])]
    lists = {
        "s.name": filters.sources,
        "f.id": filters.frame_ids,
        "o.id": filters.object_ids,
        "o.label": filters.labels,
    }
    for column, allowed in lists.items():
        if allowed is not None:
            clauses.append((f"{column} {IN_LIST}", [json.dumps(allowed)]))
    if filters.tracked_only or filters.entities is not None:
        clauses.append(("o.track_id IS NOT NULL", []))
    if filters.entities is not None:
        clause = f"o.track_id IN (SELECT id FROM tracks WHERE entity_id {IN_LIST})"
        clauses.append((clause, [json.dumps(filters.entities)]))
    # A track counts if any of it lies in the window. Times are compared to the millisecond.
    for edge, test, moment in (
        ("end", "+ 1e-3 >=", filters.since),
        ("start", "- 1e-3 <=", filters.until),
    ):
        if moment is not None:
            offset = f"coalesce((SELECT {edge} FROM tracks WHERE id = o.track_id), f.time)"
            time = f"s.captured_at + coalesce({offset}, 0)" if moment.is_absolute else offset
            clauses.append((f"{time} {test} ?", [moment.seconds]))
    for key, wanted in filters.where.items():
        clauses.append(
            (HAS_VALUE, [json.dumps(wanted if isinstance(wanted, list) else [wanted]), key])
        )
    return " AND ".join(text for text, _ in clauses), [v for _, values in clauses for v in values]
