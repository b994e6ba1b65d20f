"""Answers that rest on more hits, tracks or tenants than any limit or cache."""

from dataclasses import replace

import numpy as np
import pytest

from rover_agent import Catalog, ask
from rover_agent.memory import Collection, session_of
from rover_agent.search import descriptions, ranking
from rover_agent.store import cache, objects
from rover_agent.store.indexes import faiss_tables as tables
from rover_agent.store.indexes.snapshots import Position, Snapshot, read_snapshot, write_snapshot
from rover_agent.store.records import NewFrame, NewObject
from tests.clips import walk, write_video
from tests.fakes import LEFT, MIDDLE, RIGHT, WHOLE, open_memory, picture
from tests.helpers import store_of, vary


def test_no_limit_cuts_a_computed_answer(memory):
    apples = [(x, y, x + 4, y + 4) for x in range(0, 320, 16) for y in range(0, 240, 16)]
    memory.remember(picture(apple=WHOLE), boxes=apples)
    store = store_of(memory)
    space = store.spaces.active()
    record = store.sources.get("default", memory.sources()[0])
    work = store.objects.perceived_in_copy("default", space, record)
    for number in range(36):
        store.put_photo("default", space, replace(record, name=f"image:{number}"), work, None)
    (both,) = memory.remember(picture(cup=LEFT, apple=(100, 60, 130, 100))).added
    (only_cup,) = memory.remember(picture(cup=LEFT)).added

    assert ask(memory, "How many apples are there?").value > 10_000
    assert ask(memory, "Which images show a cup but no apple?").value == [only_cup]
    assert ask(memory, "Which images show both a cup and an apple?").value == [both]


def test_a_near_pair_is_found_behind_many_better_hits(memory, monkeypatch):
    monkeypatch.setattr(descriptions, "_FIRST_BREADTH", 4)
    monkeypatch.setattr(ranking, "_FIRST_BREADTH", 4)
    memory.remember([picture(apple=LEFT, cup=RIGHT, serial=n) for n in range(20)])
    (near,) = memory.remember(picture(apple=LEFT, cup=MIDDLE)).added
    assert [hit.source for hit in memory.find("cup", 1, near="apple")] == [near]
    assert ask(memory, "Is there a cup near an apple?").value is True


def test_a_timeline_reads_each_view_a_fixed_number_of_times(memory, tmp_path, monkeypatch):
    memory.remember(write_video(tmp_path / "clip.mp4", walk(frames=8)))
    session = session_of(memory)
    (view,) = session.objects([memory.find("cup")[0].id]).values()
    store = store_of(memory)
    (first,) = store.tracks.get([view.track])
    with store.writing():
        for second in range(1, 2_000):
            track = store.tracks.add(first.source_id, store.entities.add("default"), second)
            store.tracks.save(track, replace(first.state, end=second + 1), [])
            frame = NewFrame(first.source_id, (9, 9), b"", 8 * second, second)
            new = [NewObject(view.percept, track)]
            store.objects.add_frame("default", store.spaces.active(), frame, new)
    read = []
    convert = objects.stored_object
    monkeypatch.setattr(objects, "stored_object", lambda row: read.append(1) or convert(row))
    assert memory.count("cup") == 2_000
    assert len(read) < 3.1 * 2_000


def test_many_tenants_keep_their_catalogs_loaded(memory, shop, tmp_path, monkeypatch):
    tenants = [replace(session_of(memory), namespace=f"tenant {n}") for n in range(12)]
    catalogs = [Catalog(tenant, "shop") for tenant in tenants]
    for catalog in catalogs:
        catalog.load(shop / "catalog.csv")
        catalog.match(picture(cup=WHOLE))
    memory.forget(memory.remember(picture(cup=LEFT)).added)
    monkeypatch.setattr(Collection, "embedded", lambda *_: pytest.fail("loaded again"))
    assert {catalog.match(picture(cup=WHOLE))[0].sku for catalog in catalogs} == {"C-1"}


def test_the_cache_keeps_to_its_budget(monkeypatch):
    monkeypatch.setattr(cache, "_BUDGET_BYTES", 10_500_000)
    kept = cache.DerivedCache()
    for key in range(20):
        kept.get("default", key, "", lambda: [np.zeros(1_000_000, np.uint8)])
    held = [key for key in range(19, -1, -1) if kept.get("default", key, "", list)]
    assert held == list(range(19, 9, -1))


def test_the_compressed_index_finds_what_is_added_after_a_removal(tmp_path, monkeypatch):
    vary(monkeypatch, tables.COMPRESSION, min_probed_rows=3_500)
    random = np.random.default_rng(0)
    vectors = random.normal(size=(6_300, 66)).astype("f")
    probes = random.normal(size=(200, 66)).astype("f")
    ids = np.arange(len(vectors))
    mended = tables.CompressedTable.trained(vectors[:6_000], probes, 6_000)
    write_snapshot(tmp_path / "empty", 1, Snapshot(mended, Position()))
    clean = read_snapshot(tmp_path / "empty", 1).table
    mended.add(vectors[:6_000], ids[:6_000])
    mended.remove(ids[:900])
    mended.add(vectors[6_000:], ids[6_000:])
    clean.add(vectors[900:], ids[900:])

    def recall(table):
        return sum(row in table.search(vectors[row], 3, None)[:3] for row in range(5_700, 6_300))

    assert recall(mended) == recall(clean) > 550


@pytest.mark.parametrize("is_compressed", [True, False])
def test_only_compressed_snapshots_of_the_first_layout_are_rebuilt(
    tmp_path, monkeypatch, is_compressed
):
    monkeypatch.setattr(tables, "COMPRESSED_FROM", 300 if is_compressed else 100_000)
    with open_memory(tmp_path) as memory:
        memory.remember([picture(apple=[LEFT, RIGHT], serial=n) for n in range(100)])
        expected = memory.find("apple")
    (snapshot,) = (tmp_path / "index").iterdir()
    snapshot.write_bytes(b"ROVRIDX1" + snapshot.read_bytes()[8:])
    restored = []
    monkeypatch.setattr(tables, "restored", lambda b, f=tables.restored: restored.append(1) or f(b))
    with open_memory(tmp_path) as memory:
        assert memory.find("apple") == expected
    assert bool(restored) != is_compressed
    assert snapshot.read_bytes().startswith(b"ROVRIDX2") == is_compressed
