"""Summarising old footage. Photos and named entities are never touched."""

import json
from collections.abc import Sequence

from rover_agent.memory.backend import Backend
from rover_agent.memory.rows import log_change

_OLD = "s.namespace = :namespace AND s.name IN (SELECT value FROM json_each(:names))"


def summarise(backend: Backend, namespace: str, before: float, names: Sequence[str]) -> int:
    """Each track that ended by then keeps its best view, its times and the ends of its path.

    Views that a working space cites stay too. Returns the number of tracks summarised.
    """
    values = {"namespace": namespace, "names": json.dumps(list(names)), "before": before}
    with backend.erasing(namespace), backend.database.writing() as sql:
        tracks = sql.execute(
            "SELECT t.id FROM tracks t JOIN recordings r USING (source_id)"
            " JOIN sources s ON s.id = t.source_id JOIN entities e ON e.id = t.entity_id"
            f" WHERE {_OLD} AND s.captured_at + t.end < :before AND e.name IS NULL"
            " AND NOT t.is_summary AND (r.complete OR NOT t.is_open)",
            values,
        ).fetchall()
        for (track,) in tracks:
            sql.execute(
                "UPDATE tracks SET is_summary = TRUE, is_open = FALSE WHERE id = ?", (track,)
            )
            sql.execute(
                "DELETE FROM points WHERE track_id = :id AND position NOT IN"
                " (SELECT min(position) FROM points WHERE track_id = :id"
                " UNION SELECT max(position) FROM points WHERE track_id = :id)",
                {"id": track},
            )
        dropped = sql.execute(
            "SELECT o.id FROM sources s JOIN recordings r ON r.source_id = s.id"
            " JOIN frames f ON f.source_id = s.id JOIN objects o ON o.frame_id = f.id"
            " LEFT JOIN tracks t ON t.id = o.track_id LEFT JOIN entities e ON e.id = t.entity_id"
            f" WHERE {_OLD} AND t.is_summary AND e.name IS NULL"
            " AND o.id NOT IN (SELECT object_id FROM entries) AND o.id != (SELECT id FROM objects"
            " WHERE track_id = t.id ORDER BY quality DESC, id LIMIT 1)",
            values,
        ).fetchall()
        for (object_id,) in dropped:
            log_change(sql, namespace, object_id, object_id, removed=True)
            sql.execute("DELETE FROM objects WHERE id = ?", (object_id,))
        sql.execute(
            f"DELETE FROM frames WHERE source_id IN (SELECT id FROM sources s WHERE {_OLD})"
            " AND NOT EXISTS (SELECT 1 FROM objects WHERE frame_id = frames.id)",
            values,
        )
        sql.execute(
            "DELETE FROM samples WHERE (source_id, position) IN (SELECT m.source_id, m.position"
            f" FROM sources s JOIN samples m ON m.source_id = s.id WHERE {_OLD}"
            " AND s.captured_at + m.time < :before AND NOT EXISTS (SELECT 1 FROM tracks t WHERE"
            " t.source_id = s.id AND NOT t.is_summary AND m.time BETWEEN t.start AND t.end))",
            values,
        )
    backend.database.erase_log(patience=0)  # a camera cannot wait for a backup
    return len(tracks)
