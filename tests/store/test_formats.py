"""Stores written by each format version must open, whole, for good."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from rover_agent import Catalog, Inspector, VisualMemory
from rover_agent.store.migrations import FORMAT_VERSION
from scripts.write_format_fixture import cameras
from tests.fakes import BoxWidth, picture
from tests.helpers import ROOT, store_of
from tests.store.test_postgres_formats import assert_holds

FIXTURES = ROOT / "tests" / "fixtures"


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def old(request, tmp_path):
    return Path(shutil.copytree(FIXTURES / f"format_{request.param}", tmp_path / "old"))


def expected_of(folder):
    return json.loads((folder / "expected.json").read_bytes())


def rows_of(folder, columns=None):
    with closing(sqlite3.connect(folder / "memory.sqlite")) as sql:
        tables = sql.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        columns = columns or {
            table: ", ".join(row[1] for row in sql.execute(f"PRAGMA table_info({table})"))
            for (table,) in tables
        }
        return columns, {t: set(sql.execute(f"SELECT {c} FROM {t}")) for t, c in columns.items()}


def test_every_stored_value_survives_opening(old):
    columns, before = rows_of(old)
    VisualMemory(old).close()
    _, after = rows_of(old, columns)
    assert all(after[table] >= rows for table, rows in before.items())


def test_sources_working_space_and_pixels_are_there(old):
    expected = expected_of(old)
    with VisualMemory(old) as memory, VisualMemory(old, "other") as other:
        assert (memory.sources(), other.sources()) == (
            expected["sources"],
            expected["other_sources"],
        )
        entries = memory.working_space("first")
        for entry, then in zip(entries, expected["working_space"], strict=True):
            assert entry.step == then["step"]
            assert entry.evidence.model_dump(mode="json").items() >= then["evidence"].items()
        for source, paths in expected.get("tracks", {}).items():
            found = [
                [t.entity, t.name, [h.frame for h in t.sightings]] for t in memory.tracks(source)
            ]
            assert found == paths
        for question, values in expected.get("signals", {}).items():
            (id_,) = (entry.evidence.id for entry in entries if entry.question == question)
            assert store_of(memory).signals.get(BoxWidth.name, [id_]) == {id_: values[0]}
        if "defect" in expected:
            assert Inspector(memory, "lamp").history(expected["defect"]).defect.label == "dent"
        assert memory.show([entry.evidence for entry in entries]).width > 900


@pytest.mark.weights
def test_an_old_store_keeps_its_text_or_is_read_from_its_reduced_copy(old, reader_folder):
    expected = expected_of(old)
    with VisualMemory(old, reader=reader_folder) as memory:
        found = [[hit.id, hit.text] for hit in memory.find(text="stop")]
        assert found == expected.get("lines", [])
        (sign,) = (name for name in expected["sources"] if name.endswith("sign.png"))
        assert [hit.text for hit in memory.read(sign)] == ["STOP"]


def test_zones_watches_and_alerts_are_kept_and_old_footage_gets_new_ones(old):
    expected = expected_of(old)
    with VisualMemory(old) as memory:
        assert_holds(cameras(memory), expected.get("cameras", {}))
        for source in expected.get("tracks", {}):
            memory.zone("all", [(0, 0), (400, 0), (400, 300), (0, 300)], source=source)
            assert [event.kind for event in memory.events(zone="all")] == ["stay"]


def test_entries_are_as_sure_as_they_were_recorded(old):
    with VisualMemory(old) as memory:
        hits = [entry.evidence for entry in memory.working_space("judged")]
    assert [[hit.sure, list(hit.unchecked)] for hit in hits] == expected_of(old).get("judged", [])


@pytest.mark.weights
def test_an_old_store_is_searched_and_added_to(old):
    with VisualMemory(old) as memory:
        assert memory.remember(picture()).added
        for product in expected_of(old).get("catalog", ()):
            assert Catalog(memory, "shop").product(product["sku"]).model_dump() == product
        for entry in expected_of(old)["working_space"]:
            assert memory.find(entry["question"])[0].id == entry["evidence"]["id"]
