"""A memory on a read-only disk, or one that belongs to another user."""

import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from rover_agent import Catalog, Inspector, RoverError, RoverTool, VisualMemory, ask
from rover_agent.memory import copy_memory
from tests.fakes import LEFT, WHOLE, ColourSurface, open_memory, picture
from tests.helpers import ROOT
from tests.postgres import PASSWORD, run_sql


@pytest.fixture
def place():
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o777)
        yield Path(name)


@contextmanager
def unwritable(folder, monkeypatch):
    """Permissions do not bind root, so there the check for them is answered in their place."""
    paths = [folder, *folder.rglob("*")]
    before = {path: path.read_bytes() for path in paths if path.is_file()}
    for path in paths:
        path.chmod(0o555 if path.is_dir() else 0o444)
    with monkeypatch.context() as patched:
        if os.geteuid() == 0:
            patched.setattr(os, "access", lambda path, mode: Path(path) not in paths)
        yield
    for path in paths:
        path.chmod(0o755)
    assert {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()} == before


def test_it_is_searched_and_copied_but_not_changed(place, photos, shop, monkeypatch):
    with open_memory(place / "memory") as memory:
        memory.remember(photos)
        Catalog(memory, "shop").load(shop / "catalog.csv")
        Inspector(memory, "part", model=ColourSurface()).enroll(photos / "desk.png")
        expected = memory.find("cup")
    shutil.rmtree(place / "memory" / "index")

    with unwritable(place / "memory", monkeypatch), open_memory(place / "memory") as memory:
        assert memory.find("cup") == expected
        assert memory.ground("cup", photos / "desk.png")[0] in expected
        assert ask(memory, "How many cups are there?").value == 2
        assert Catalog(memory, "shop").match(picture(cup=WHOLE))[0].sku == "C-1"
        inspector = Inspector(memory, "part", model=ColourSurface())
        assert inspector.inspect(photos / "desk.png").verdict == "good"
        thread = {"configurable": {"thread_id": "1"}}
        assert "2 found" in RoverTool(memory=memory).invoke(
            {"action": "find", "query": "cup"}, thread
        )
        for change in (memory.remember, memory.forget):
            with pytest.raises(RoverError, match="read-only"):
                change([photos / "desk.png", picture(cup=LEFT)])
        copy_memory(place / "memory", place / "copy")
    with open_memory(place / "copy") as copied:
        assert copied.find("cup") == expected


def test_commits_that_are_still_in_the_log_are_seen(filled, tmp_path, place, monkeypatch):
    filled.find("cup")
    (place / "backup").mkdir()
    # By another process, since this one has the files open.
    files = [tmp_path / "memory" / name for name in ("memory.sqlite", "memory.sqlite-wal")]
    assert os.spawnlp(os.P_WAIT, "cp", "cp", *files, place / "backup") == 0
    with unwritable(place / "backup", monkeypatch), open_memory(place / "backup") as memory:
        assert memory.find("cup") == filled.find("cup")


def test_the_owners_later_writes_are_seen(place, photos, monkeypatch):
    with open_memory(place) as owner:
        owner.remember(photos)
    with unwritable(place, monkeypatch):
        reader = open_memory(place)
        assert reader.find("cactus") == []
    with open_memory(place) as owner:
        owner.remember(picture(cactus=LEFT))
    with reader:
        assert len(reader.find("cactus")) == 1


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_every_format_opens_read_only(version, place, monkeypatch):
    old = shutil.copytree(ROOT / "tests" / "fixtures" / f"format_{version}", place / "old")
    with unwritable(old, monkeypatch), VisualMemory(old) as memory:
        sources = memory.sources()
        assert memory.working_space("first")
        copy_memory(old, place / "copy")
    with VisualMemory(place / "copy") as copied:
        assert copied.sources() == sources != []


def test_a_role_that_may_only_select_searches_and_copies(postgres, photos, tmp_path):
    url = postgres.new_url()
    with open_memory(url) as owner:
        owner.remember(photos)
        expected = owner.find("cup")
    run_sql(url, f"CREATE ROLE onlooker LOGIN PASSWORD '{PASSWORD}' IN ROLE pg_read_all_data")
    limited = url.replace("//rover:", "//onlooker:")
    with open_memory(limited) as memory:
        assert memory.find("cup") == expected
        assert memory.ground("cup", photos / "desk.png")[0] in expected
        with pytest.raises(RoverError, match="read-only"):
            memory.remember(picture(cup=LEFT))
    assert copy_memory(limited, tmp_path / "copy")["sources"] == 3
