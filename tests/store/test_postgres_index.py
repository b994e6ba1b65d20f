"""The compressed index that a server's clients hold, made to start early."""

import os
import stat
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import pytest

from rover_agent import RoverError
from rover_agent.store.indexes import faiss_tables as tables
from rover_agent.store.indexes.scan import ServerScan
from rover_agent.store.indexes.server import REPLICATION, ServerIndex
from rover_agent.store.indexes.snapshots import read_snapshot
from tests.fakes import LEFT, open_memory, picture
from tests.helpers import store_of, vary
from tests.postgres import PASSWORD, Pooler, run_sql

BOXES = [(x, y, x + 20, y + 20) for x in range(0, 300, 30) for y in range(0, 120, 30)]


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Opens a memory as a new process on the machine of that name, which has its own cache."""
    monkeypatch.setattr(tables, "COMPRESSED_FROM", 100)
    vary(monkeypatch, tables.COMPRESSION, scanned_exactly=5)
    vary(monkeypatch, REPLICATION, scans_before_building=2)

    def opened(name, url, namespace="default"):
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / name))
        return open_memory(url, namespace)

    return opened


def fill(memory):
    """Returns the one source with a cup."""
    memory.remember([picture(apple=LEFT, serial=n) for n in range(3)], metadata={"site": "b"})
    for serial in range(3):
        memory.remember(picture(apple=LEFT, serial=9 + serial), boxes=BOXES, metadata={"site": "c"})
    return memory.remember(picture(cup=LEFT), metadata={"site": "a"}).added[0]


def build(memory):
    for _ in range(REPLICATION.scans_before_building):
        memory.find("cup")


@pytest.fixture
def url(postgres, machine):
    """A large memory, whose index the machine `first` has built."""
    url = postgres.new_url()
    with machine("first", url) as memory:
        fill(memory)
        build(memory)
    return url


@contextmanager
def without(owner, name):
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(owner, name)
        yield


def snapshots(folder):
    return sorted(folder.rglob("*.faiss"))


def saved_size(folder):
    (path,) = snapshots(folder)
    return read_snapshot(path, 1).table.index.ntotal


def size_of(memory):
    return store_of(memory).sources.counts()["default"]["objects"]


def test_a_machine_builds_after_some_scans_and_then_answers_alike(url, machine, tmp_path):
    with machine("second", url) as memory:
        scanned = memory.find("apple", 9)
    assert not snapshots(tmp_path / "second")
    with machine("second", url) as memory:
        memory.find("cup")
    (path,) = snapshots(tmp_path / "second")
    assert stat.S_IMODE(path.parent.stat().st_mode) == 0o700
    with machine("second", url) as memory, without(ServerScan, "search"):
        assert memory.find("apple", 9) == scanned
        assert {hit.metadata["site"] for hit in memory.find("apple", where={"site": "b"})} == {"b"}
        assert memory.find("cup", where={"site": "c"}) == []


def test_other_machines_adds_and_deletes_are_followed(url, machine, tmp_path):
    with machine("first", url) as reader:
        (cup,) = reader.find("cup")
        with machine("second", url) as writer, without(ServerScan, "search"):
            (banana,) = writer.remember(picture(banana=LEFT)).added
            assert reader.find("banana")[0].source == banana
            writer.forget(cup.source)
            assert reader.find("cup") == []
        assert saved_size(tmp_path / "first") == size_of(reader)


def test_a_look_at_a_glanced_photo_is_no_reason_to_rewrite_a_snapshot(url, machine, monkeypatch):
    vary(monkeypatch, tables.COMPRESSION, lists_per_root=0.01)  # so that it is not outgrown
    with machine("first", url) as memory:
        memory.remember(picture(banana=LEFT), glance=True)
        with without(ServerIndex, "save"):
            assert memory.find("banana", 1)[0].sure


def test_forgetting_replaces_this_machines_snapshot(url, machine, tmp_path):
    with machine("first", url) as memory:
        memory.forget(memory.sources()[0])
        assert saved_size(tmp_path / "first") == size_of(memory)
        memory.forget(namespace="default")
        assert not snapshots(tmp_path / "first")
        assert memory.find("cup") == []


def test_forgetting_reaches_the_snapshot_of_another_url_but_not_of_another_memory(
    url, machine, postgres, tmp_path
):
    (own,) = snapshots(tmp_path / "first")
    with machine("first", postgres.new_url()) as memory:
        fill(memory)
        build(memory)
    others = set(snapshots(tmp_path / "first")) - {own}
    with machine("first", url.replace("127.0.0.1", "localhost")) as memory:
        memory.forget(memory.sources()[0])
    assert others and set(snapshots(tmp_path / "first")) == others


def test_a_namespace_forgotten_elsewhere_goes_at_the_next_opening(url, machine, tmp_path):
    with machine("second", url) as memory:
        memory.forget(namespace="default")
    assert snapshots(tmp_path / "first")
    machine("first", url, "another").close()
    assert not snapshots(tmp_path / "first")


def test_a_namespace_that_begins_again_is_not_answered_from_old_codes(url, machine, tmp_path):
    with machine("first", url) as reader:
        assert reader.find("cup")
        with machine("second", url) as writer:
            writer.forget(namespace="default")
            (banana,) = writer.remember(picture(banana=LEFT)).added
        assert reader.find("banana")[0].source == banana
        assert not snapshots(tmp_path / "first")


def test_unused_and_damaged_snapshots_are_deleted(url, machine, tmp_path):
    (path,) = snapshots(tmp_path / "first")
    content = path.read_bytes()
    os.utime(path, (0, 0))
    machine("first", url).close()
    assert not path.exists()
    path.write_bytes(content[:-9])
    with machine("first", url) as memory:
        assert memory.find("cup") and not path.exists()


def test_namespaces_keep_apart(url, machine, tmp_path):
    with machine("first", url, "another") as memory:
        cup = fill(memory)
        memory.forget(cup)
        build(memory)
        assert len(snapshots(tmp_path / "first")) == 2
        assert memory.find("cup") == []
    with machine("first", url) as memory:
        assert memory.find("cup")


def test_a_transaction_sees_only_its_own_view(url, machine):
    with machine("first", url) as memory, ThreadPoolExecutor(1) as other:
        store = store_of(memory)
        (cup,) = memory.find("cup")
        with store.reading():
            other.submit(memory.forget, cup.source).result()
            assert memory.find("cup") == [cup]
        with suppress(RoverError), store.writing():
            memory.remember(picture(banana=LEFT))
            assert memory.find("banana")
            assert other.submit(memory.find, "banana").result() == []
            raise RoverError("rolled back")
        with without(ServerScan, "search"):
            assert memory.find("banana") == memory.find("cup") == []


def test_searches_go_on_while_the_index_is_built(url, machine, monkeypatch):
    is_training = threading.Event()
    may_go_on = threading.Event()
    trained = tables.CompressedTable.trained

    def slowly(*arguments):
        is_training.set()
        assert may_go_on.wait(60)
        return trained(*arguments)

    monkeypatch.setattr(tables.CompressedTable, "trained", slowly)
    with machine("second", url) as memory, ThreadPoolExecutor(1) as other:
        building = other.submit(build, memory)
        assert is_training.wait(60)
        build(memory)
        memory.forget(memory.find("cup")[0].source)
        may_go_on.set()
        building.result()
        with without(ServerScan, "search"):
            assert memory.find("cup") == []


def test_a_role_that_only_selects_needs_no_cache_either(url, machine, tmp_path):
    role = f"r{uuid.uuid4().hex}"
    run_sql(
        url,
        f"CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}'; GRANT USAGE ON SCHEMA rover TO {role};"
        f" GRANT SELECT ON ALL TABLES IN SCHEMA rover TO {role};"
        f" ALTER ROLE {role} SET default_transaction_read_only = on",
    )
    (tmp_path / "unwritable").write_text("a file in the folder's place")
    with machine("unwritable", url.replace("//rover:", f"//{role}:")) as memory:
        build(memory)
        with without(ServerScan, "search"):
            assert memory.find("cup")


def test_threads_share_the_index_and_one_pooled_session(postgres, machine):
    with closing(Pooler(postgres)) as pooler, machine("first", pooler.new_url()) as memory:
        cup = fill(memory)
        with ThreadPoolExecutor(4) as threads:
            found = list(threads.map(memory.find, ["cup"] * 12))
        with without(ServerScan, "search"):
            found.append(memory.find("cup"))
    assert {hits[0].source for hits in found} == {cup}
