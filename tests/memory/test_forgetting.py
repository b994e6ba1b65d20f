"""`forget` removes everything that came from a source, and says so if it cannot."""

import json
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import numpy as np
import pytest
import rasterio

from rover_agent import GeoTool, Inspector, RoverError, verify_edit
from rover_agent.search import backend
from tests.clips import write_video
from tests.fakes import LEFT, RIGHT, ColourSurface, picture

RUBRIC = [{"question": "Moved?"}]


def stored_pictures(folder):
    with closing(sqlite3.connect(folder / "memory.sqlite")) as sql:
        tables = ("previews", "originals", "exemplars")
        return sum(sql.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in tables)


@pytest.mark.parametrize("named_as", ["clips/{}.mp4", "clips/*.mp4", "clips"])
@pytest.mark.parametrize("is_remembered", [False, True])
@pytest.mark.parametrize("job", ["enrolled", "inspected"])
def test_a_videos_frames_go_with_it(memory, tmp_path, job, is_remembered, named_as):
    (tmp_path / "clips").mkdir()
    inspector = Inspector(memory, "part", model=ColourSurface())
    inspector.enroll(picture(cup=LEFT))
    before = stored_pictures(tmp_path / "memory")
    clip = write_video(tmp_path / "clips" / "line.mp4", [picture(cup=LEFT, apple=RIGHT)] * 9)
    if job == "enrolled":
        inspector.enroll(clip)
    else:
        inspector.label(inspector.inspect_all(clip)[0].defects[0], "false alarm")
    assert stored_pictures(tmp_path / "memory") > before
    if is_remembered:
        memory.remember(clip)

    assert str(clip) in memory.forget(tmp_path / named_as.format("line"))
    assert stored_pictures(tmp_path / "memory") == before
    assert memory.sources() == []


def test_two_videos_with_the_same_frame_are_forgotten_apart(memory, tmp_path):
    inspector = Inspector(memory, "part", model=ColourSurface())
    inspector.enroll(picture(cup=LEFT))
    clips = [write_video(tmp_path / f"{n}.mp4", [picture(cup=LEFT, apple=RIGHT)] * 4) for n in "ab"]
    inspector.inspect_all(clips)
    memory.forget(clips[1])
    assert {hit.metadata["video"] for hit in memory.find("defect")} == {str(clips[0])}


def test_a_rendering_that_is_stored_under_a_handle_goes_with_its_file(memory, tmp_path):
    edit = str(tmp_path / "edit.tif")
    memory.remember(picture(cup=LEFT), metadata={"file": edit, "task": "lake"}, tiling=False)
    (own,) = memory.remember(picture(cup=RIGHT), metadata={"file": edit}, tiling=False).added
    memory.forget(edit)
    assert memory.sources() == [own]


@pytest.mark.parametrize("bands", [{}, {"bands": {"red": 3, "green": 2, "blue": 1}}])
def test_a_geotiff_edit_is_forgotten_by_its_path(memory, tmp_path, bands):
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine.scale(30, -30)}
    for name, box in (("before.tif", LEFT), ("edit.tif", RIGHT)):
        with rasterio.open(tmp_path / name, "w", "GTiff", 320, 240, 3, dtype="uint8", **place) as f:
            f.write(np.asarray(picture(cup=box)).transpose(2, 0, 1))
    task = {"instruction": "Move it.", "input": str(tmp_path / "before.tif"), "rubric": RUBRIC}
    verify_edit(task | bands, tmp_path / "edit.tif", memory=memory)
    assert memory.sources()
    memory.forget(tmp_path / "edit.tif")
    assert stored_pictures(tmp_path / "memory") == 0


def test_a_verified_copy_of_a_remembered_edit_goes_with_it(filled, photos, tmp_path):
    task = {"instruction": "Move it.", "input": "photos/desk.png", "rubric": RUBRIC}
    (tmp_path / "task.json").write_text(json.dumps(task))
    (photos / "hall.png").unlink()
    request = {"task": str(tmp_path / "task.json"), "edit": str(photos / "hall.png")}
    assert "Moved?" in GeoTool(memory=filled, roots=tmp_path).invoke(request)
    filled.forget(photos / "hall.png")
    assert stored_pictures(tmp_path / "memory") == 2


@contextmanager
def slow_backup(folder):
    with closing(sqlite3.connect(folder / "memory.sqlite")) as sql:
        sql.execute("BEGIN")
        sql.execute("SELECT count(*) FROM sources").fetchall()
        yield


def is_on_disk(folder, name):
    return any(name in file.read_bytes() for file in folder.glob("memory.sqlite*"))


def test_searches_and_writes_go_on_while_forget_waits_for_a_backup(
    filled, photos, tmp_path, monkeypatch
):
    waiting = threading.Event()
    erase_log = backend.Backend.erase_log
    monkeypatch.setattr(backend, "_ERASING_SECONDS", 600)
    monkeypatch.setattr(backend.Backend, "erase_log", lambda b: (waiting.set(), erase_log(b)))
    with ThreadPoolExecutor() as pool:
        with slow_backup(tmp_path / "memory"):
            forgetting = pool.submit(filled.forget, photos / "shelf.png")
            assert waiting.wait(60)
            filled.remember(picture(cactus=LEFT))
            assert filled.find("cactus") and not filled.find("banana")
            assert not forgetting.done()
        assert forgetting.result() == [str(photos / "shelf.png")]
    assert not is_on_disk(tmp_path / "memory", b"shelf.png")


def test_bytes_that_a_backup_holds_on_to_are_reported(filled, photos, tmp_path, monkeypatch):
    monkeypatch.setattr(backend, "_ERASING_SECONDS", 0)
    with slow_backup(tmp_path / "memory"), pytest.raises(RoverError, match="not yet erased"):
        filled.forget(photos / "shelf.png")
    assert filled.find("banana") == []
    filled.forget(photos / "shelf.png")
    assert not is_on_disk(tmp_path / "memory", b"shelf.png")
