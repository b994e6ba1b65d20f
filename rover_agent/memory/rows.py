"""Values to rows, and back."""

import json
import secrets
from functools import lru_cache
from typing import Any

import numpy as np

from rover_agent.evidence import Box
from rover_agent.geometry import Floats
from rover_agent.memory.database import Row, Sql
from rover_agent.memory.records import StoredObject
from rover_agent.perception.perceiver import Percept

_LIKELY_GUESS = 0.2
_WITHOUT_ID = ("originals", "previews", "recordings")


def pack(vector: Floats) -> bytes:
    return vector.astype("<f2").tobytes()


def unpack(blob: bytes) -> Floats:
    return np.frombuffer(blob, "<f2").astype(np.float32)


@lru_cache(maxsize=16)
def class_names(stored: str | None) -> tuple[str, ...]:
    return tuple(json.loads(stored or "[]"))


def insert(sql: Sql, table: str, **values: Any) -> int:
    marks, new_id = ", ".join("?" * len(values)), "0" if table in _WITHOUT_ID else "id"
    statement = f"INSERT INTO {table} ({', '.join(values)}) VALUES ({marks}) RETURNING {new_id}"
    return int(sql.execute(statement, tuple(values.values())).fetchall()[0][0])


def insert_object(sql: Sql, frame_id: int, percept: Percept, track: int | None) -> int:
    likely = [(p, name) for name, p in (percept.guesses or {}).items() if p >= _LIKELY_GUESS]
    probability, guess = max(likely) if likely else (None, None)
    return insert(
        sql,
        "objects",
        frame_id=frame_id,
        track_id=track,
        **percept.box._asdict(),
        label=percept.label,
        quality=percept.quality,
        guesses=None if percept.guesses is None else json.dumps(percept.guesses),
        best_guess=guess,
        best_guess_probability=probability,
        surroundings=json.dumps(percept.surroundings),
    )


def log_change(sql: Sql, namespace: str, first: int, last: int, *, removed: bool) -> None:
    insert(
        sql,
        "changes",
        namespace=namespace,
        token=secrets.token_hex(8),
        removed=removed,
        first_object=first,
        last_object=last,
    )


def stored_object(row: Row) -> StoredObject:
    return StoredObject(
        id=row["id"],
        frame_id=row["frame_id"],
        source=row["name"],
        frame=row["position"],
        time=row["time"],
        metadata=json.loads(row["metadata"]),
        classes=class_names(row["classes"]),
        captured_at=row["captured_at"],
        place=None if row["latitude"] is None else (row["latitude"], row["longitude"]),
        track=row["track_id"],
        entity=row["entity_id"],
        name=row["entity_name"],
        percept=Percept(
            box=Box(row["x0"], row["y0"], row["x1"], row["y1"]),
            label=row["label"],
            quality=row["quality"],
            guesses=None if row["guesses"] is None else json.loads(row["guesses"]),
            surroundings=tuple(json.loads(row["surroundings"])),
            vector=unpack(row["vector"]),
            background=row["background"],
        ),
    )
