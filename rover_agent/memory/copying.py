"""Copying a whole memory between folders and servers, with its ids."""

import os
import re
import sqlite3
from contextlib import closing
from graphlib import TopologicalSorter
from itertools import islice

import numpy as np

from rover_agent.errors import RoverError
from rover_agent.memory.backend import store_on
from rover_agent.memory.database import Database, open_database
from rover_agent.memory.ingest import Progress
from rover_agent.memory.postgres.dialect import is_flag
from rover_agent.memory.records import Space
from rover_agent.memory.schema import MIGRATIONS

_BATCH = 200
Location = str | os.PathLike[str]


def _tables() -> dict[str, list[str]]:
    """Each table's columns, in an order that puts a table after those it refers to."""
    with closing(sqlite3.connect(":memory:")) as sql:
        sql.executescript("".join(MIGRATIONS))
        names = re.findall(r"CREATE TABLE (\w+)", "".join(MIGRATIONS))
        parents = {
            n: {key[2] for key in sql.execute(f"PRAGMA foreign_key_list({n})")} - {n} for n in names
        }
        return {
            name: [column[1] for column in sql.execute(f"PRAGMA table_info({name})")]
            for name in TopologicalSorter(parents).static_order()
        }


def copy_memory(
    source: Location, target: Location, progress: Progress | None = None
) -> dict[str, int]:
    """One consistent view goes over in one transaction. Returns the rows of each table."""
    tables, counts = _tables(), {}
    with (
        closing(open_database(source, create=False)) as old,
        closing(open_database(target)) as new,
        old.reading(),
        new.writing() as sql,
    ):
        if any(sql.execute(f"SELECT 1 FROM {table} LIMIT 1").fetchone() for table in tables):
            raise RoverError(f"{new.location} already holds a memory. Copy into a new one.")
        for done, (table, columns) in enumerate(tables.items(), start=1):
            counts[table] = _copy_table(old, new, table, columns)
            if progress is not None:
                progress(done, len(tables), table)
        store = store_on(new)
        for space in [
            Space(*row) for row in sql.execute("SELECT id, fingerprint, model FROM spaces")
        ]:
            rows = sql.execute("SELECT object_id FROM vectors WHERE space_id = ?", (space.id,))
            ids = np.fromiter((row[0] for row in rows), np.int64)
            for start in range(0, len(ids), 10 * _BATCH):
                store.make_searchable(space, ids[start : start + 10 * _BATCH])
    return counts


def _copy_table(old: Database, new: Database, table: str, columns: list[str]) -> int:
    listed, flags, count = ", ".join(columns), [is_flag(column) for column in columns], 0
    order = " ORDER BY merged_into IS NOT NULL" if table == "entities" else ""
    with (
        new.writing() as sql,
        closing(old.streamed(f"SELECT {listed} FROM {table}{order}")) as rows,
    ):
        while batch := list(islice(rows, 8 if table == "originals" else _BATCH)):
            values = [
                [bool(v) if flag else v for v, flag in zip(row, flags, strict=True)]
                for row in batch
            ]
            sql.executemany(
                f"INSERT INTO {table} ({listed}) VALUES ({', '.join('?' * len(columns))})", values
            )
            count += len(batch)
    if "id" in columns and (last := old.last_id(table)):  # forgotten ids are not given out again
        new.skip_ids(table, last)
    return count
