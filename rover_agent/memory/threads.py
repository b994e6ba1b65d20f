"""Each thread's groundings in SQL."""

from collections.abc import Sequence

from rover_agent.evidence import Evidence
from rover_agent.memory.database import Database
from rover_agent.memory.records import Call, Grounding

_THREAD = "namespace = ? AND thread = ?"


def record_call(
    database: Database,
    namespace: str,
    thread: str,
    call: Call,
    question: str,
    evidence: Sequence[Evidence],
) -> tuple[int, int]:
    """Returns the call's step and its turn's first step. A replayed call adds nothing."""
    with database.writing() as sql:
        turn_id, first_step = sql.execute(
            "INSERT INTO turns (namespace, thread, key, calls, first_step)"
            f" SELECT ?, ?, ?, ?, coalesce(max(first_step + calls), 1) FROM turns WHERE {_THREAD}"
            " ON CONFLICT (namespace, thread, key) DO UPDATE SET key = excluded.key"
            " RETURNING id, first_step",
            (namespace, thread, call.turn, call.count, namespace, thread),
        ).fetchone()
        replayed = sql.execute(
            "SELECT 1 FROM entries WHERE turn_id = ? AND call = ?", (turn_id, call.index)
        ).fetchone()
        if not replayed:
            sql.executemany(
                "INSERT INTO entries SELECT ?, ?, ?, id, ?, ? FROM objects WHERE id = ?",
                [
                    (turn_id, call.index, rank, hit.score, question, hit.id)
                    for rank, hit in enumerate(evidence)
                ],
            )
        return first_step + call.index, first_step


def groundings(database: Database, namespace: str, thread: str) -> list[Grounding]:
    with database.reading() as sql:
        rows = sql.execute(
            "SELECT object_id, score, question, first_step + call, first_step FROM entries"
            f" JOIN turns ON turns.id = turn_id WHERE {_THREAD} ORDER BY first_step, call, rank",
            (namespace, thread),
        )
        return [Grounding(*row) for row in rows]


def remove_thread(database: Database, namespace: str, thread: str) -> None:
    with database.writing() as sql:
        sql.execute(f"DELETE FROM turns WHERE {_THREAD}", (namespace, thread))
