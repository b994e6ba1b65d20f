import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from rover_agent import RoverError
from rover_agent.memory import session_of
from rover_agent.store.vectors import Vectors
from tests.fakes import LEFT, ColourEncoder, open_memory, picture
from tests.helpers import names, start_python, store_of

WRITER = """
import sys
from tests.fakes import LEFT, open_memory, picture
memory = open_memory(sys.argv[1])
for serial in range(int(sys.argv[2]), int(sys.argv[3])):
    print(memory.remember(picture(cup=LEFT, serial=serial)).added[0], flush=True)
    memory.find("cup")
"""
DYING_IN_A_TRANSACTION = """
import os, signal
from rover_agent.store.changes import ChangeLog
log_change, calls = ChangeLog.note, iter(range(100))
def die_at_the_third(*arguments, **keywords):
    if next(calls) == 2:
        os.kill(os.getpid(), signal.SIGKILL)
    log_change(*arguments, **keywords)
ChangeLog.note = die_at_the_third
"""


def with_cups(memory):
    return sorted(hit.source for hit in memory.find("cup", 1000))


def test_a_killed_writer_loses_nothing_that_it_acknowledged(tmp_path):
    with start_python(WRITER, tmp_path, 0, 400) as writer:
        acknowledged = [writer.stdout.readline().strip() for _ in range(8)]
        writer.kill()
        acknowledged += writer.stdout.read().split()
    with open_memory(tmp_path) as memory:
        assert set(acknowledged) <= set(memory.sources())
        assert with_cups(memory) == memory.sources()


def test_a_writer_killed_within_a_transaction_leaves_no_half_image(tmp_path):
    acknowledged = start_python(DYING_IN_A_TRANSACTION + WRITER, tmp_path, 0, 9).communicate()[0]
    with open_memory(tmp_path) as memory:
        assert with_cups(memory) == memory.sources() == sorted(acknowledged.split())
        assert len(memory.sources()) == 2


def test_threads_and_two_processes_share_a_memory(tmp_path):
    writers = [start_python(WRITER, tmp_path, first, first + 30) for first in (0, 30)]
    acknowledged = [writer.stdout.readline().strip() for writer in writers]
    with open_memory(tmp_path) as memory:

        def work(serial):
            (name,) = memory.remember(picture(cup=LEFT, serial=serial)).added
            assert name in with_cups(memory)
            if serial % 3:
                return [name]
            assert memory.forget(name) == [name]
            return []

        with ThreadPoolExecutor(4) as pool:
            acknowledged += [name for kept in pool.map(work, range(90, 120)) for name in kept]
        for writer in writers:
            with writer:
                acknowledged += writer.stdout.read().split()
            assert writer.returncode == 0
        assert with_cups(memory) == memory.sources() == sorted(acknowledged)
        assert len(acknowledged) == 80


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: content[:200] + bytes(len(content) - 200),
    ],
)
def test_a_damaged_index_is_rebuilt(filled, tmp_path, damage):
    before = filled.find("cup")
    (snapshot,) = (tmp_path / "memory" / "index").iterdir()
    snapshot.write_bytes(damage(snapshot.read_bytes()))
    with open_memory(tmp_path / "memory") as reopened:
        assert reopened.find("cup") == before


def test_a_sound_index_is_not_rebuilt(filled, tmp_path, monkeypatch):
    before = filled.find("cup")
    monkeypatch.delattr(Vectors, "for_index")
    with open_memory(tmp_path / "memory") as reopened:
        assert reopened.find("cup") == before


def test_an_index_from_another_history_is_not_trusted(tmp_path):
    for name, thing in (("a", "cup"), ("b", "apple")):
        with open_memory(tmp_path / name) as memory:
            memory.remember(
                picture(**{thing: [LEFT] if name == "a" else [LEFT, (200, 60, 260, 140)]})
            )
            memory.find(thing)
    shutil.copy(tmp_path / "b" / "memory.sqlite", tmp_path / "a")
    with open_memory(tmp_path / "a") as restored, open_memory(tmp_path / "b") as original:
        assert restored.find("wall", 99, min_score=0) == original.find("wall", 99, min_score=0)


def test_a_full_disk_fails_the_write_and_keeps_the_rest(filled, photos):
    connection = store_of(filled).database._driver
    connection.execute("PRAGMA max_page_count = 1")
    picture((900, 900), cactus=(100, 100, 400, 400)).save(photos / "shelf.png")
    with pytest.raises(RoverError, match="disk space"):
        filled.remember(photos)
    assert len(filled.find("banana")) == 2
    connection.execute("PRAGMA max_page_count = 1000000")
    assert names(filled.remember(photos).added) == names(filled.find("cactus")) == ["shelf.png"]


@pytest.mark.parametrize("whole_namespace", [False, True])
def test_forgetting_leaves_no_bytes_behind(memory, tmp_path, whole_namespace):
    memory.remember(picture(cup=LEFT))
    (name,) = memory.remember(picture(cactus=LEFT), metadata={"owner": "a secret"}).added
    session = session_of(memory)
    (found,) = session.objects([memory.find("cactus")[0].id]).values()
    _, preview, original = store_of(memory).objects.pixels(found.frame_id)
    vector = found.percept.vector.astype("<f2").tobytes()
    traces = [
        name.encode(),
        b"a secret",
        vector,
        preview[len(preview) // 2 :][:200],
        original[60:120],
    ]

    def on_disk():
        files = [f.read_bytes() for f in (tmp_path / "memory").rglob("*") if f.is_file()]
        return [any(trace in content for content in files) for trace in traces]

    assert all(on_disk())
    memory.forget(namespace="default") if whole_namespace else memory.forget(name)
    assert not any(on_disk())


def test_a_newer_format_is_refused_untouched(filled, tmp_path):
    filled.close()
    file = tmp_path / "memory" / "memory.sqlite"
    with closing(sqlite3.connect(file)) as connection:
        connection.execute("PRAGMA user_version = 999")
    before = file.read_bytes()
    with pytest.raises(RoverError, match="newer format"):
        open_memory(file.parent)
    assert file.read_bytes() == before


def test_a_file_that_is_no_memory_is_refused(tmp_path):
    (tmp_path / "memory.sqlite").write_text("not a database, but long enough to be read as one")
    with pytest.raises(RoverError, match="damaged"):
        open_memory(tmp_path)


def test_another_encoder_is_refused_until_a_resumable_reembedding(filled, tmp_path, photos):
    before = {(hit.id, hit.box) for hit in filled.find("cup")}
    newer = ColourEncoder(2)
    (photos / "hall.png").unlink()

    def interrupt(done, total, source):
        raise KeyboardInterrupt

    with open_memory(tmp_path / "memory", encoder=newer) as converted:
        with pytest.raises(RoverError, match="reembed"):
            converted.find("cup")
        with pytest.raises(KeyboardInterrupt):
            converted.reembed(progress=interrupt)
        assert len(filled.find("cup")) == 2
        assert (converted.reembed(), newer.passes) == (2, 3)
        assert {(hit.id, hit.box) for hit in converted.find("cup")} == before
    with pytest.raises(RoverError, match="reembed"):
        filled.find("cup")
