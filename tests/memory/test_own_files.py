"""Nothing but SQLite may open a memory's files."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.fakes import LEFT, open_memory, picture
from tests.helpers import ROOT, names, run_python

KILLED_AT_THE_END = """
import os, signal, sqlite3, subprocess, sys
from tests.fakes import open_memory

VISIT = "import sqlite3, sys; c = sqlite3.connect(sys.argv[1]); c.execute('SELECT 1 FROM sources'); c.close()"

def progress(done, total, source):
    if done == 10:
        subprocess.run([sys.executable, "-c", VISIT, sys.argv[2] + "/memory.sqlite"], check=True)

memory = open_memory(sys.argv[2])
assert len(memory.remember(sys.argv[1], progress=progress).added) == 30
os.kill(os.getpid(), signal.SIGKILL)
"""  # noqa: E501

EVERY_READER = """
import json, os, sys
from contextlib import suppress
from pathlib import Path
import rover_agent as rover
from tests.fakes import LEFT, ColourSurface, open_memory, picture

folder = Path(sys.argv[1])
memory = open_memory(folder / "memory")
memory.remember(folder)
memory.find("cup")
own = [path for path in (folder / "memory").rglob("*") if path.is_file()]
(folder / "link.png").symlink_to(folder / "memory" / "memory.sqlite")
os.link(folder / "memory" / "memory.sqlite-shm", folder / "hard.jpg")
inodes = {path.stat().st_ino for path in own if "sqlite" in path.name}
opened = []

def watch(event, arguments):
    if event == "open" and isinstance(arguments[0], str | Path) and os.path.exists(arguments[0]):
        if os.stat(arguments[0]).st_ino in inodes:
            opened.append(str(arguments[0]))

sys.addaudithook(watch)
catalog = rover.Catalog(memory, "shop")
inspector = rover.Inspector(memory, "part", model=ColourSurface())
task = {"instruction": "Flood it.", "rubric": [{"question": "Flooded?"}]}

def listing(path):
    (folder / "list.csv").write_text(f"sku,name,image\\n1,cup,{path}\\n")
    catalog.load(folder / "list.csv")

readers = [
    memory.remember, memory.sync, rover.load_image, catalog.load, catalog.match, listing,
    inspector.enroll, inspector.mask,
    lambda path: memory.remember(path, frame_rate=5),
    lambda path: memory.ground("cup", path),
    lambda path: memory.find(example=path),
    lambda path: inspector.inspect_all(folder / "cup.png", path),
    lambda path: rover.ask(memory, "Is there a cup?", source=path),
    lambda path: rover.verify_edit(path, folder / "cup.png"),
    lambda path: rover.verify_edit(task | {"input": str(path)}, path),
    lambda path: rover.verify_edit(task | {"input": str(folder / "cup.png"), "region": str(path)}, folder / "cup.png"),
]
for path in [*own, folder / "link.png", folder / "hard.jpg", folder, folder / "memory", folder / "**" / "*"]:
    for read in readers:
        with suppress(rover.RoverError):
            read(path)
print(json.dumps(opened))
"""  # noqa: E501


@pytest.mark.parametrize("place", [".", "rover-memory"])
def test_a_memory_inside_the_remembered_folder_loses_nothing(tmp_path, place):
    for serial in range(30):
        picture(cup=LEFT, serial=serial).save(tmp_path / f"{serial}.png")
    command = [sys.executable, "-c", KILLED_AT_THE_END, tmp_path, tmp_path / place]
    assert subprocess.run(command, cwd=ROOT).returncode == -9
    with closing(sqlite3.connect(tmp_path / place / "memory.sqlite")) as sql:
        assert sql.execute("SELECT count(*) FROM sources").fetchone() == (30,)


def test_no_reader_opens_a_memorys_files(tmp_path):
    picture(cup=LEFT).save(tmp_path / "cup.png")
    assert json.loads(run_python(EVERY_READER, tmp_path)) == []


def test_a_walk_passes_over_them_and_a_named_one_is_refused(photos):
    with open_memory(photos) as memory:
        memory.remember(photos)
        memory.find("cup")
        report = memory.remember(photos)
        assert names(report.unchanged) == ["desk.png", "hall.png", "shelf.png"]
        assert report.skipped == report.failed == []
        os.link(photos / "memory.sqlite", photos / "twin.png")
        assert "memory's own files" in memory.remember(photos / "twin.png").failed[0].reason
