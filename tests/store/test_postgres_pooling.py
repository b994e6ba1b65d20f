"""Behind PgBouncer's transaction pooling, where clients take turns in the same sessions."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest
from typer.testing import CliRunner

from rover_agent import Catalog, RoverError
from rover_agent.cli.app import app
from tests.clips import walk, write_video
from tests.fakes import LEFT, open_memory, picture
from tests.postgres import Pooler, run_sql

SESSION_STATE = {
    "session": "SELECT pg_backend_pid()",
    "settings": "SELECT name, setting FROM pg_settings WHERE name NOT LIKE '%.%' ORDER BY name",
    "statements": "SELECT name FROM pg_prepared_statements",
    "cursors": "SELECT name FROM pg_cursors",
    "locks": "SELECT objid FROM pg_locks WHERE locktype = 'advisory'",
    "channels": "SELECT pg_listening_channels()",
    "temporary tables": "SELECT relname FROM pg_class WHERE relpersistence = 't'",
}


@pytest.fixture
def url(postgres):
    """Every client of this database gets the same session."""
    with closing(Pooler(postgres, sessions=1)) as pooler:
        yield pooler.new_url()


def session_state(url):
    return {kind: run_sql(url, query) for kind, query in SESSION_STATE.items()}


def copy(source, target):
    result = CliRunner().invoke(app, ["copy", str(source), str(target)])
    assert result.exit_code == 0, result.exception


def test_nothing_is_left_in_the_session(url, photos, shop, tmp_path):
    before = session_state(url)
    with open_memory(url) as memory:
        assert session_state(url) == before
        memory.remember([photos, write_video(tmp_path / "clip.mp4", walk())])
        Catalog(memory, "shop").load(shop / "catalog.csv")
        for _ in range(8):  # drivers prepare a statement that is repeated
            assert memory.find("apple")
        memory.forget(photos / "desk.png")
        with pytest.raises(RoverError):
            memory.name("entity:999", "nobody")
        assert session_state(url) == before
    copy(url, tmp_path / "backup")
    assert session_state(url) == before


def test_another_clients_table_lands_in_its_own_schema(url, photos):
    with open_memory(url) as memory:
        memory.remember(photos)
        run_sql(url, "CREATE TABLE invoices (id INTEGER)")
    query = "SELECT schemaname FROM pg_tables WHERE tablename = 'invoices'"
    assert run_sql(url, query) == [("public",)]


@pytest.mark.parametrize(
    "statement",
    [
        "DISCARD ALL",
        "DEALLOCATE ALL",
        "CREATE TABLE public.sources (id INTEGER); SET search_path = public",
        "CREATE TEMPORARY TABLE sources (id INTEGER)",
    ],
)
def test_what_another_client_does_to_the_session_is_harmless(url, photos, statement):
    with open_memory(url) as memory:
        memory.remember(photos)
        for _ in range(8):
            apples = memory.find("apple")
        run_sql(url, statement)
        assert memory.find("apple") == apples
        assert memory.remember(picture(cactus=LEFT)).added
        assert len(memory.sources()) == 4


def test_clients_share_a_few_sessions(postgres):
    def remember_six(client):
        with open_memory(url) as memory:
            images = [picture(cup=LEFT, serial=6 * client + serial) for serial in range(6)]
            return memory.remember(images).added

    with closing(Pooler(postgres, sessions=2)) as pooler:
        url = pooler.new_url()
        # Two transactions at once make the pooler open both sessions.
        with psycopg.connect(url) as first, psycopg.connect(url) as second:
            first.execute("SELECT 1")
            second.execute("SELECT 1")
        with ThreadPoolExecutor(4) as threads:
            added = [name for names in threads.map(remember_six, range(4)) for name in names]
        with open_memory(url) as memory:
            assert len(added) == 24
            assert sorted(hit.source for hit in memory.find("cup", 100)) == sorted(added)


def test_a_copy_goes_in_and_out_through_the_pooler(url, filled, tmp_path):
    copy(tmp_path / "memory", url)
    copy(url, tmp_path / "back")
    with open_memory(url) as shared, open_memory(tmp_path / "back") as back:
        assert shared.find("cup") == back.find("cup") == filled.find("cup")


def test_the_server_may_restart_behind_the_pooler(url, postgres, photos):
    with open_memory(url) as memory:
        memory.remember(photos)
        postgres.control("restart")
        assert len(memory.find("apple")) == 2
        assert memory.remember(picture(cactus=LEFT)).added
