"""The compressed index, made to start early, and the copy on a GPU."""

import os
from pathlib import Path

import faiss
import numpy as np
import pytest

from rover_agent.store.indexes import faiss_tables as tables
from rover_agent.store.indexes import snapshots
from rover_agent.store.indexes.replica import SAVING
from tests.fakes import LEFT, RIGHT, open_memory, picture
from tests.helpers import store_of, vary


def table_of(memory):
    backend = memory._backend
    return backend.index("default", backend.space())._replica.table


def test_a_growing_memory_is_compressed_and_stays_right(memory, tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "COMPRESSED_FROM", 300)
    vary(monkeypatch, tables.COMPRESSION, scanned_exactly=5)
    vary(monkeypatch, SAVING, min_unsaved=100)
    (cup,) = memory.remember(picture(cup=LEFT), metadata={"site": "a"}).added
    assert memory.find("cup") and table_of(memory).is_exact
    memory.remember(
        [picture(apple=[LEFT, RIGHT], serial=n) for n in range(100)], metadata={"site": "b"}
    )
    assert memory.find("cup")[0].source == cup and not table_of(memory).is_exact
    assert memory.find("cup", where={"site": "b"}) == []
    assert len(memory.find("apple", 20, where={"site": "b"})) == 20

    (snapshot,) = (tmp_path / "memory" / "index").iterdir()
    written = snapshot.read_bytes()
    (banana,) = memory.remember(picture(banana=LEFT)).added
    monkeypatch.delattr(tables.CompressedTable, "trained")
    with open_memory(tmp_path / "memory") as reopened:
        assert reopened.find("banana")[0].source == banana and not table_of(reopened).is_exact
        assert snapshot.read_bytes() == written
        reopened.forget(cup)
    assert memory.find("cup") == []
    assert table_of(memory).index.ntotal == store_of(memory).sources.counts()["default"]["objects"]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="no device that is always full")
def test_a_full_disk_is_an_os_error_even_within_faiss():
    table = tables.ExactTable.empty(8)
    table.add(np.ones((9_000, 8), "f"), np.arange(9_000))
    with pytest.raises(OSError, match="No space"):
        snapshot = snapshots.Snapshot(table, snapshots.Position())
        snapshots.write_snapshot(Path("/dev/full"), 1, snapshot)


@pytest.mark.parametrize("fits", [True, False])
def test_a_gpu_copy_follows_adds_deletes_and_filters(monkeypatch, fits):
    made = []

    def stand_in(width):
        made.append(faiss.IndexFlatIP(width))
        if not fits:
            raise RuntimeError("out of memory")
        return made[-1]

    monkeypatch.setattr(tables, "gpu_count", lambda: 1)
    monkeypatch.setattr(tables, "_gpu_flat", stand_in)
    table = tables.ExactTable.empty(8)
    rows = np.eye(8, dtype="f")
    query = np.arange(8, dtype="f")
    table.add(rows[:5], np.arange(10, 15))
    assert table.search(query, 2, None).tolist() == [14, 13]
    table.add(rows[5:], np.arange(25, 28))
    assert table.search(query, 2, None).tolist() == [27, 26]
    table.remove(np.array([11, 27]))
    assert table.search(query, 9, None).tolist() == [26, 25, 14, 13, 12, 10]
    assert table.search(query, 2, np.array([10, 11, 12])).tolist() == [12, 10]
    assert len(made) == (2 if fits else 1)
