"""PostgreSQL memories written by releases must open, whole, for good.

scripts/write_postgres_fixture.py made each fixture. Format 3 was written by release 3756252.
"""

import gzip
import json
import uuid
from contextlib import closing

import psycopg
import pytest
from typer.testing import CliRunner

from rover_agent import Catalog, Inspector, RoverTool
from rover_agent.cli.app import app
from rover_agent.memory import copy_memory
from rover_agent.store.migrations import FORMAT_VERSION
from scripts.write_postgres_fixture import THINGS, answers
from tests.clips import walk
from tests.fakes import LEFT, MIDDLE, RIGHT, WHOLE, BoxWidth, ColourSurface, open_memory, picture
from tests.helpers import ROOT, store_of
from tests.postgres import PASSWORD, Pooler, run_sql
from tests.printing import with_code

FIXTURES = sorted((ROOT / "tests" / "fixtures").glob("postgres_*"))


@pytest.fixture(params=FIXTURES, ids=lambda folder: folder.name)
def fixture(request):
    return request.param


@pytest.fixture
def expected(fixture):
    recorded = json.loads((fixture / "expected.json").read_bytes())
    # Links are not stored, and releases up to format 4 also linked an entry to itself.
    for entry in recorded["answers"]["working_space"]:
        own = entry["evidence"]["id"]
        entry["related"] = [link for link in entry["related"] if link["evidence"]["id"] != own]
    return recorded


@pytest.fixture
def url(postgres, fixture):
    return restored(fixture, postgres.new_url())


def restored(fixture, url):
    run_sql(url, gzip.decompress((fixture / "memory.sql.gz").read_bytes()))
    return url


def assert_holds(found, recorded, place="answers"):
    """A result may have gained fields, and its numbers may differ by rounding."""
    if isinstance(recorded, dict):
        for key, value in recorded.items():
            assert_holds(found[key], value, f"{place}.{key}")
    elif isinstance(recorded, list):
        assert len(found) == len(recorded), place
        for at, value in enumerate(recorded):
            assert_holds(found[at], value, f"{place}[{at}]")
    elif isinstance(recorded, float):
        # A path's boxes are smoothed as they are read, and a later release may do that better.
        is_smoothed = ".sightings[" in place and ".box[" in place
        assert found == pytest.approx(recorded, abs=1 if is_smoothed else 1e-3), place
    else:
        assert found == recorded, place


def assert_answers_as_recorded(location, expected):
    assert_holds(answers(location, expected["defect"]), expected["answers"])


def entity_number(entity):
    return int(entity.removeprefix("entity:"))


def test_the_fixture_fills_every_table(url):
    tables = run_sql(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'rover'")
    assert len(tables) >= 23
    for (table,) in tables:
        assert run_sql(url, f"SELECT 1 FROM rover.{table} LIMIT 1"), table


def test_it_answers_as_the_release_did(url, expected):
    assert_answers_as_recorded(url, expected)
    # The first opening may have migrated it.
    assert_answers_as_recorded(url, expected)


def test_measured_signals_are_kept(url, expected):
    with open_memory(url) as memory:
        for thing, values in expected.get("signals", {}).items():
            hits = memory.find(thing, len(values))
            assert store_of(memory).signals.get(BoxWidth.name, [hit.id for hit in hits]) == {
                hit.id: value for hit, value in zip(hits, values, strict=True)
            }
        assert memory.measure(BoxWidth(), memory.find("cup", 1))[0] > 0


def test_entries_are_as_sure_as_they_were_recorded(url, expected):
    with open_memory(url) as memory:
        hits = [entry.evidence for entry in memory.working_space("judged")]
    assert [[hit.sure, list(hit.unchecked)] for hit in hits] == expected.get("judged", [])


def test_it_opens_behind_a_pooler(postgres, fixture, expected):
    with closing(Pooler(postgres)) as pooler:
        url = restored(fixture, pooler.new_url())
        run_sql(url, "DISCARD ALL")  # the dump's own settings
        assert_answers_as_recorded(url, expected)


def test_a_copy_in_a_folder_answers_the_same(url, expected, tmp_path):
    result = CliRunner().invoke(app, ["copy", url, str(tmp_path / "copy")])
    assert result.exit_code == 0, result.exception
    assert_answers_as_recorded(str(tmp_path / "copy"), expected)


def test_the_pixels_are_there_without_the_files(url):
    with open_memory(url) as memory:
        for thing in THINGS:
            for hit in memory.find(thing, 20):
                assert memory.show(hit).width >= 100


def test_a_merged_entitys_id_still_works(url, expected):
    with open_memory(url) as memory:
        appearances = memory.timeline(expected["merged"])
        assert appearances == memory.timeline("my apple")
        assert len(appearances) >= 2


def test_new_ids_follow_those_that_were_forgotten(url, expected):
    forgotten = expected["forgotten"]
    with open_memory(url) as memory:
        assert forgotten["source"] not in memory.sources()
        (source,) = memory.remember(picture(cup=MIDDLE, serial=10)).added
        (hit,) = memory.find("cup", 1, source=source)
        assert hit.id > forgotten["id"]
        newest = expected["answers"]["stream"][0]["entity"]
        assert entity_number(memory.name(hit, "new")) > entity_number(newest)


def test_a_stream_and_a_thread_go_on(url, expected):
    with open_memory(url) as memory:
        with memory.stream("gate") as stream:
            for position, frame in enumerate(walk("cup", frames=6)):
                stream.push(frame, 60 + position / 4)
        assert [track.label for track in memory.tracks("stream:gate")] == ["cactus", "cup"]
        request = {"action": "find", "query": "banana", "k": 1}
        RoverTool(memory=memory).invoke(request, {"configurable": {"thread_id": "first"}})
        steps = [entry.step for entry in memory.working_space("first")]
    earlier = [entry["step"] for entry in expected["answers"]["working_space"]]
    assert steps == [*earlier, earlier[-1] + 1]


def test_a_catalog_and_a_part_go_on(url, expected):
    with open_memory(url) as memory:
        catalog = Catalog(memory, "shop")
        catalog.undo()
        assert catalog.match(picture(banana=WHOLE)) == []
        catalog.confirm(picture(cactus=WHOLE), "C-1")
        assert catalog.match(picture(cactus=WHOLE))[0].sku == "C-1"
        inspector = Inspector(memory, "plate", model=ColourSurface())
        (defect,) = inspector.inspect(picture(cup=RIGHT, apple=LEFT, serial=2), unit="A1").defects
        assert defect.label == "dent"
        assert [earlier.id for earlier in inspector.history(defect).earlier] == [expected["defect"]]


def test_one_namespace_is_forgotten_and_the_other_stays(url, expected):
    with open_memory(url) as memory, open_memory(url, "other") as other:
        assert sorted(memory.forget(namespace="default")) == expected["answers"]["sources"]
        assert memory.find("cup") == []
        assert [hit.source for hit in other.find("cup")] == expected["answers"]["other_sources"]


@pytest.mark.parametrize("rights", ["SELECT", "ALL"])
def test_a_role_that_may_not_migrate_uses_it_as_it_is(url, expected, rights, tmp_path):
    role = f"r{uuid.uuid4().hex}"
    run_sql(
        url,
        f"CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}'; GRANT USAGE ON SCHEMA rover TO {role};"
        f"GRANT {rights} ON ALL TABLES IN SCHEMA rover TO {role};"
        f"GRANT {rights} ON ALL SEQUENCES IN SCHEMA rover TO {role}",
    )
    guest = url.replace("//rover:", f"//{role}:")
    stored_format = run_sql(url, "SELECT version FROM rover.format")
    assert copy_memory(guest, tmp_path / "copy")["objects"] > 0
    assert_answers_as_recorded(str(tmp_path / "copy"), expected)
    with open_memory(guest) as memory:
        assert memory.sources() == expected["answers"]["sources"]
        (width,) = memory.measure(BoxWidth(), memory.find("apple", 1))
        assert width > 0
        request = {"action": "find", "query": "cup", "k": 1}
        assert "1 found" in RoverTool(memory=memory).invoke(
            request, {"configurable": {"thread_id": "new"}}
        )
        if rights == "ALL":
            assert len(memory.working_space("new")) == 1
            assert memory.remember(picture(cup=MIDDLE, serial=10)).added
    assert run_sql(url, "SELECT version FROM rover.format") == stored_format
    open_memory(url).close()  # the owner migrates it, and the role keeps its rights
    with open_memory(guest) as memory:
        assert memory.find("kettle") == memory.find(text="kettle") == []
        if rights == "ALL":
            memory.remember(with_code(picture(), "Bay 12", "QRCode"))
            assert memory.find(text="bay 12")
            memory.zone("bay", [(0, 0), (9, 9)], source="dock")
            assert memory.watch(zone="bay") in memory.watches()

    open_memory(url).close()
    with open_memory(guest) as memory:
        assert memory.measure(BoxWidth(), memory.find("apple", 1)) == [width]
    assert run_sql(url, "SELECT version FROM rover.format") == [(FORMAT_VERSION,)]


@pytest.mark.parametrize("table", ["objects", "entries"])
def test_a_backup_under_way_puts_off_the_migration_and_blocks_nobody(url, expected, table):
    stored_format = run_sql(url, "SELECT version FROM rover.format")
    with psycopg.connect(url) as backup:
        backup.execute(f"SELECT count(*) FROM rover.{table}")
        assert_answers_as_recorded(url, expected)
        assert run_sql(url, "SELECT version FROM rover.format") == stored_format
    open_memory(url).close()
    assert run_sql(url, "SELECT version FROM rover.format") == [(FORMAT_VERSION,)]
