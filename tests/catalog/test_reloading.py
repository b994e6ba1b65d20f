"""Loads that follow, or overlap with, other loads."""

import os
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from typer.testing import CliRunner

from rover_agent import Catalog, RoverError
from rover_agent.catalog.products import CATALOG
from rover_agent.cli.app import app
from rover_agent.memory import session_of
from tests.fakes import WHOLE, open_memory, picture

pytestmark = pytest.mark.contract


@pytest.fixture
def catalog(memory):
    return Catalog(memory, "shop")


@pytest.fixture
def load(catalog, shop):
    def load(text, **options):
        (shop / "export.csv").write_text(text, encoding="utf-8")
        return catalog.load(shop / "export.csv", **options)

    return load


def stored(memory):
    session = session_of(memory)
    exemplars = session.collection(CATALOG, "shop").exemplars()
    return sorted(os.path.basename(exemplar.source) for exemplar in exemplars)


@pytest.mark.parametrize("retire", [False, True])
@pytest.mark.parametrize(
    ("before", "taught", "after"),
    [
        (
            "id,title,image\nM-S,Mug S,cup.png\nM-L,Mug L,cup.png",
            "M-L",
            "id,title,image,item_group_id\nM-S,Mug S,cup.png,M\nM-L,Mug L,cup.png,M",
        ),
        (
            "SKU,Name,Images\nM,Mug,cup.png\nM-L,Mug - L,cup.png",
            "M-L",
            "SKU,Type,Name,Images,Parent\nM,variable,Mug,cup.png,\nM-L,variation,Mug - L,,M",
        ),
        (
            "ID,Name,Bilder\n11,Becher,cup.png",
            "11",
            "ID,Typ,Artikelnummer,Name,Bilder\n11,simple,M,Becher,cup.png",
        ),
    ],
    ids=["group", "variation", "row id"],
)
def test_a_successor_inherits_feedback(catalog, load, before, taught, after, retire):
    load(before)
    catalog.confirm(picture(cactus=WHOLE), taught)
    report = load(after, retire=retire)
    assert report.updated == ["M"]
    assert report.added == report.retired == report.failed == []
    assert load(after).unchanged == ["M"]
    assert [product.sku for product in catalog.products()] == ["M"]
    assert catalog.product(taught).sku == "M"
    assert [match.sku for match in catalog.match(picture(cactus=WHOLE))] == ["M"]


def test_a_row_id_does_not_displace_another_product(catalog, load):
    load("sku,name,image\n11,apple,apple.png")
    load("ID,SKU,Name,Images\n11,M,cup,cup.png")
    assert [product.sku for product in catalog.products()] == ["11", "M"]


def test_parallel_loads_store_each_photo_once(memory, shop):
    both_have_started = Barrier(2, timeout=60)

    def load(_):
        def wait(done, *_):
            if done == 1:
                both_have_started.wait()

        return Catalog(memory, "shop").load(shop / "catalog.csv", progress=wait)

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(load, range(2))
    assert sorted(first.added + second.added) == ["007", "B", "C-1"]
    assert stored(memory) == ["apple", "apple.png", "banana", "banana.png", "cup", "cup.png"]


def test_a_load_keeps_the_photo_that_another_removed_meanwhile(memory, catalog, load, shop):
    load("sku,name,image\nA,apple,apple.png\nC,cup,cup.png")
    (shop / "other.csv").write_text("sku,name,image\nC,banana,banana.png")

    def interfere(done, *_):
        if done == 1:
            catalog.load(shop / "other.csv")

    load("sku,name,image,price\nA,apple,apple.png,1\nC,cup,cup.png,2", progress=interfere)
    assert stored(memory) == ["apple", "apple.png", "cup", "cup.png"]


def test_a_folder_whose_name_is_not_utf8(catalog, shop):
    folder = shop.rename(shop.with_name(os.fsdecode(b"caf\xe9")))
    (folder / "cup.png").write_bytes(b"cut off")
    report = catalog.load(folder / "catalog.csv")
    assert len(report.added) == 3
    assert "cup.png" in report.model_dump_json()
    assert len(catalog.load(folder / "catalog.csv").unchanged) == 3


@pytest.mark.folder_only
def test_a_memorys_own_files_are_never_opened(shop):
    with open_memory(shop / "memory") as memory:
        catalog = Catalog(memory, "shop")
        database = shop / "memory" / "memory.sqlite"
        os.link(database, shop / "linked.png")
        (shop / "catalog.csv").write_text("sku,image\nA,memory.sqlite\nB,linked.png\nC,cup.png")
        reasons = [failure.reason for failure in catalog.load(shop / "catalog.csv").failed]
        assert ["memory's own files" in reason for reason in reasons] == [True, True]
        with pytest.raises(RoverError, match="memory's own files"):
            catalog.load(database)
        (shop / "catalog.csv").unlink()
        report = Catalog(memory, "folders").load(shop)
        assert sorted(report.added) == ["apple", "banana", "cup"]
        assert report.failed == []


@pytest.mark.folder_only
def test_the_command_names_an_assumed_encoding(fake_models, shop, tmp_path):
    (shop / "old.csv").write_bytes("sku,name,image\nC,Café,cup.png".encode("cp1252"))
    words = ["catalog", "load", str(shop / "old.csv"), "-m", str(tmp_path / "m")]
    result = CliRunner().invoke(app, words)
    assert "read as cp1252" in result.stderr
    assert result.stdout == "1 added, 0 updated, 0 unchanged, 0 retired, 0 failed.\n"


def test_ids_survive_a_data_frame_and_another_unicode_form(catalog, load):
    load("sku,name,image\n12,apple,apple.png\ncaf\u00e9,cup,cup.png")
    report = load("sku,name,image\n12.0,apple,apple.png\ncafe\u0301,cup,cup.png")
    assert report.unchanged == ["12", "caf\u00e9"]


def test_a_nul_in_json_is_dropped(catalog, shop):
    (shop / "export.jsonl").write_text('{"sku": "C\\u0000", "name": "cup\\u0000"}')
    assert catalog.load(shop / "export.jsonl").added == ["C"]
