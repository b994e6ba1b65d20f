"""`find` among 200,000 generated objects on PostgreSQL, from the programs in ROVER_POSTGRES_BIN.

The earlier commit creates the memory and searches it. Today's code then migrates the same one.
"""

import os
import shutil
import struct
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import psycopg

from common import server_finds, synthetic
from common.exhaustive import GeneratedTruth
from common.recorded import FILTERS, figures, opened
from common.releases import TODAY, Code
from rover_agent.memory import session_of
from rover_agent.store.index_rows import index_rows

OBJECTS = 200_000
SEED = 0
# The scan reads every page, so it gets room for them all.
_SETTINGS = "-c listen_addresses= -c fsync=off -c shared_buffers=1GB -c max_wal_size=4GB"


@contextmanager
def own_server(programs: Path) -> Iterator[str]:
    """Gives its URL. It listens only on a socket in a private folder."""
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL does not run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program: str, *words: str) -> None:
            command = [programs / program, "-D", "data", *words]
            subprocess.run(command, cwd=folder, user=user, stdout=subprocess.DEVNULL, check=True)

        run("initdb", "-U", "rover", "-A", "trust", "-E", "UTF8", "--no-sync")
        run("pg_ctl", "start", "-w", "-l", "log", "-o", f"-k {folder} {_SETTINGS}")
        try:
            yield f"postgresql://rover@/postgres?host={folder}"
        finally:
            run("pg_ctl", "stop", "-w", "-m", "immediate")


def _copy_searched(cursor: psycopg.Cursor[Any], space: int, ids: Any, rows: np.ndarray) -> None:
    """In pgvector's binary form: the width, a spare field, and big-endian float16."""
    head = struct.pack(">hh", rows.shape[1], 0)
    with cursor.copy("COPY rover.searched FROM STDIN (FORMAT BINARY)") as copy:
        copy.set_types(["int8", "int8", "text", "bytea"])
        for object_id, row in zip(ids.tolist(), rows.astype(">f2"), strict=True):
            copy.write_row((object_id, space, "default", head + row.tobytes()))


def fill(url: str, chunks: Iterable[tuple[synthetic.Chunk, np.ndarray]]) -> None:
    """With plain SQL, since today's code would migrate the memory."""
    with psycopg.connect(url, autocommit=True) as connection, connection.cursor() as cursor:
        (space,) = cursor.execute("SELECT id FROM rover.spaces").fetchone()
        for chunk, backgrounds in chunks:
            for table, (columns, rows) in synthetic.rows_of(chunk, backgrounds, space).items():
                listed = ", ".join(columns.split())
                with cursor.copy(f"COPY rover.{table} ({listed}) FROM STDIN") as copy:
                    for row in rows:
                        copy.write_row(row)
            terms = index_rows(chunk.vectors, backgrounds, chunk.qualities)
            _copy_searched(cursor, space, chunk.ids, terms)
        cursor.execute("VACUUM ANALYZE")


def _searched_by(code: Code, url: str, real: Path) -> dict[str, Any]:
    """As on a machine that has not seen the memory before."""
    with tempfile.TemporaryDirectory() as cache:
        first = code.call(server_finds.one_find, url, real, cache)
        results = code.call(server_finds.many_finds, url, real, cache)
        later = code.call(server_finds.one_find, url, real, cache)
    return results | {"first_process_seconds": first, "later_process_seconds": later}


def measure(data: Path, folder: Path, earlier: Code) -> dict[str, Any]:
    if not (programs := os.environ.get("ROVER_POSTGRES_BIN")):
        return {"skipped": "set ROVER_POSTGRES_BIN to the programs of a PostgreSQL with pgvector"}
    if not (real := folder / f"real-{SEED}.npz").exists():
        synthetic.write_real_vectors(real, SEED)
    with tempfile.TemporaryDirectory() as empty, opened(empty, real)[0] as memory:
        generated = GeneratedTruth(real, session_of(memory).perceiver.name_vectors)
    with own_server(Path(programs)) as url:
        earlier.call(server_finds.create, url, real)
        fill(url, generated.chunks(OBJECTS, SEED))
        before = _searched_by(earlier, url, real)
        today = _searched_by(TODAY, url, real)
        with opened(url, real)[0] as memory:
            truth = generated.lists(session_of(memory))
    for results in (before, today):
        results |= {name: figures(results[name], truth[name]) for name in FILTERS}
    speedups = {
        name: before[name]["milliseconds"] / today[name]["milliseconds"] for name in FILTERS
    }
    return {
        "speedup": speedups.pop("none"),
        "filtered_speedups": speedups,
        "recall_at_10": today["none"]["recall"],
        "filtered_recall_at_10": min(today[name]["recall"] for name in speedups),
        "today": today,
        "earlier": before,
    }
