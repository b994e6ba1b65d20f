"""The store's own promises: frozen migrations, true tables, and readers that do not wait."""

import hashlib
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import event, inspect, literal_column, select
from sqlalchemy import text as sql

from rover_agent import RoverError
from rover_agent.store import tables
from tests.fakes import LEFT, open_memory, picture
from tests.helpers import ROOT, store_of

RELEASED_MIGRATIONS = {
    "postgresql/1.sql": "0a683b4483f450fe",
    "postgresql/2.sql": "eaf804cbd8bf1b4e",
    "postgresql/3.sql": "5f12a0e57c07058a",
    "postgresql/4.sql": "c3deaa7d61d2b887",
    "sqlite/1.sql": "bfda1ee0273665fc",
    "sqlite/2.sql": "eb05c9089f99f96b",
    "sqlite/3.sql": "190c56fded5adf11",
    "sqlite/4.sql": "d3d0e199965392eb",
}


def test_released_migrations_are_never_edited():
    folder = ROOT / "rover_agent" / "store" / "migrations"
    for name, digest in RELEASED_MIGRATIONS.items():
        script = (folder / name).read_text("utf-8")
        assert hashlib.sha256(script.encode()).hexdigest().startswith(digest), name


@pytest.mark.contract
def test_the_tables_are_those_that_the_migrations_make(memory):
    with store_of(memory).database.reading() as connection:
        made = inspect(connection)
        names = set(made.get_table_names()) - {"format", "searched"}
        columns = {name: [one["name"] for one in made.get_columns(name)] for name in names}
    assert columns == {name: table.c.keys() for name, table in tables.schema.tables.items()}


@pytest.mark.contract
@pytest.mark.parametrize("text", ["entity:seven", "the end?", "100% :done", "a %s b"])
def test_text_in_a_statement_stays_as_it_is(memory, text):
    with store_of(memory).database.reading() as connection:
        assert connection.scalar(select(literal_column(f"'{text}'"))) == text


@pytest.mark.contract
@pytest.mark.parametrize("start", ["INSERT INTO vectors", "INSERT INTO objects", "SELECT"])
def test_ctrl_c_within_a_statement_leaves_the_memory_usable(filled, start):
    cursors = []  # as a notebook keeps them, in its last traceback

    def interrupt(connection, cursor, statement, *_):
        cursors.append(cursor)
        if statement.startswith(start):
            raise KeyboardInterrupt

    engine = store_of(filled).database._engine
    event.listen(engine, "after_cursor_execute", interrupt)
    with pytest.raises(KeyboardInterrupt):
        filled.remember(picture(cactus=LEFT))
    event.remove(engine, "after_cursor_execute", interrupt)
    assert len(filled.sources()) == 3 and filled.find("cactus") == []
    filled.remember(picture(cactus=LEFT))
    assert len(filled.find("cactus")) == 1


def test_on_postgres_a_reader_does_not_wait_for_another_threads_write(postgres, photos):
    writing = threading.Event()
    has_read = threading.Event()

    def write(memory):
        with store_of(memory).writing():
            store_of(memory).sources.remove("default", memory.sources())
            writing.set()
            assert has_read.wait(60)

    with open_memory(postgres.new_url()) as memory, ThreadPoolExecutor() as pool:
        memory.remember(photos)
        written = pool.submit(write, memory)
        assert writing.wait(60)
        assert len(memory.find("cup")) == 2
        has_read.set()
        written.result()
        assert memory.find("cup") == []
    with pytest.raises(RoverError, match="closed"):
        memory.sources()


def test_on_postgres_many_threads_share_a_few_connections(postgres):
    url = postgres.new_url()
    count = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"

    def connections_while_reading(memory):
        with store_of(memory).database.reading() as connection:
            return connection.scalar(sql(f"{count} AND pg_sleep(0.02) IS NOT NULL"))

    with open_memory(url) as memory, ThreadPoolExecutor(40) as pool:
        counts = list(pool.map(connections_while_reading, [memory] * 40))
    # A connection that has been closed may be listed a moment longer.
    assert 1 < max(counts) < 30


@pytest.mark.contract
def test_repeated_look_ups_follow_other_writers_and_rollbacks(filled, tmp_path):
    entities = store_of(filled).entities
    assert entities.names(["default"]) == {}
    with open_memory(tmp_path / "memory") as other:
        other.name(other.find("cup")[0], "mine")
    assert list(entities.names(["default"]).values()) == ["mine"]
    with pytest.raises(KeyError), store_of(filled).database.writing() as connection:
        connection.execute(tables.entities.update().values(name="yours"))
        assert list(entities.names(["default"]).values()) == ["yours"]
        raise KeyError
    assert list(entities.names(["default"]).values()) == ["mine"]
