"""Folders as NAS boxes, phones and Macs leave them."""

import json
import os
import unicodedata
from datetime import UTC, datetime

import pytest
from PIL import ExifTags, Image
from typer.testing import CliRunner

from rover_agent import RoverTool, ask, load_image
from rover_agent.cli.app import app
from rover_agent.media import access
from tests.clips import walk, write_video
from tests.fakes import LEFT, RIGHT, open_memory, picture
from tests.helpers import names, run_on_store

pytestmark = pytest.mark.contract


@pytest.mark.parametrize("name", ["#recycle", "#snapshot", "@Recycle", "$Recycle.Bin", "@eaDir"])
def test_bins_and_snapshots_are_passed_over(memory, photos, name):
    (photos / name).mkdir()
    picture(cactus=LEFT).save(photos / name / "deleted.png")
    assert len(memory.remember(photos).added) == 3
    assert names(memory.remember(photos / name).added) == ["deleted.png"]


@pytest.mark.parametrize("given", ["folder", "pattern"])
def test_a_live_photo_and_raw_beside_jpeg_are_one_photo(memory, tmp_path, given):
    folder = tmp_path / "camera"
    folder.mkdir()
    for stem in ("IMG_1", "IMG_2", "film"):
        picture(cup=LEFT).save(folder / f"{stem}.JPG")
    write_video(folder / "IMG_1.MOV", walk(frames=16))
    picture(cup=LEFT).save(folder / "IMG_2.dng", "TIFF")
    write_video(folder / "film.mp4", walk("cactus", frames=8), rate=1)
    sources = {"folder": folder, "pattern": folder / "*"}

    report = memory.remember(sources[given])
    assert sorted(names(report.added)) == ["IMG_1.JPG", "IMG_2.JPG", "film.JPG", "film.mp4"]
    assert names(report.skipped) == ["IMG_1.MOV", "IMG_2.dng"]
    named = [folder / "IMG_1.JPG", folder / "IMG_1.MOV"]
    assert names(memory.remember(named).added) == ["IMG_1.MOV"]


@pytest.mark.folder_only
def test_a_pattern_that_the_shell_expanded_is_one_photo_too(fake_models, tmp_path):
    picture(cup=LEFT).save(tmp_path / "PXL_1.MP.jpg")
    write_video(tmp_path / "clip.mp4", walk(frames=8)).rename(tmp_path / "PXL_1.MP")
    (tmp_path / "IMG_2.JPG").touch()
    write_video(tmp_path / "IMG_2.MOV", walk(frames=8))
    files = map(str, sorted(tmp_path.iterdir()))
    result = CliRunner().invoke(app, ["remember", *files, "-m", str(tmp_path / "m"), "--json"])
    report = json.loads(result.stdout)
    assert names(report["added"]) == ["IMG_2.MOV", "PXL_1.MP.jpg"]
    assert names(report["skipped"]) == ["PXL_1.MP"]


@pytest.mark.folder_only
def test_the_demo_runs_twice_in_a_folder_that_holds_a_memory(fake_models, photos, monkeypatch):
    monkeypatch.chdir(photos)
    (photos / "Recycler").mkdir()
    picture(cactus=LEFT).save(photos / "Recycler" / "cactus.png")
    with open_memory("rover-memory") as memory:
        assert len(memory.remember("**/*").added) == 4
        assert memory.remember("**/*").unchanged == memory.remember(".").unchanged
        for _ in range(2):
            result = CliRunner().invoke(app, ["demo", ".", "--json"])
            assert json.loads(result.stdout)["remembered"] == memory.sources()
    assert (photos / "rover-demo.png").exists()


@pytest.mark.parametrize(("stored", "typed"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_accents_match_in_either_form(memory, tmp_path, stored, typed):
    path = tmp_path / unicodedata.normalize(stored, "Café/crème.png")
    path.parent.mkdir()
    picture(cup=LEFT).save(path)
    name = unicodedata.normalize(typed, "crème.png")
    asked = tmp_path / unicodedata.normalize(typed, "Café") / name

    assert load_image(asked).size == (320, 240)
    assert memory.remember(asked).added == memory.remember(asked.parent / f"{name[:4]}*").unchanged
    assert memory.sources() == [str(path)]
    assert ask(memory, f"Is there a cup in {name}?").value is True
    assert "1 found" in RoverTool(memory=memory).invoke(
        {"action": "ground", "query": "cup", "source": name}
    )
    path.unlink()
    path.parent.rmdir()
    assert memory.find("cup", source=asked.parent)
    assert memory.forget(asked) == [str(path)]


def test_names_that_are_not_utf8_work_everywhere(memory, tmp_path):
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    folder.mkdir()
    picture(cup=LEFT).save(folder / os.fsdecode(b"cr\xe8me.png"))
    write_video(tmp_path / "clip.mp4", walk("apple", frames=8)).rename(folder / "clip.mp4")
    clip, photo = memory.remember(folder).added

    assert load_image(photo).size == (320, 240)
    assert memory.ground("cup", photo)[0].source == photo
    assert memory.remember(photo).unchanged == [photo]
    memory.export(clip, tmp_path / "tracked.mp4")
    assert memory.sync(folder).missing == []
    assert len(memory.remember(folder.rename(tmp_path / os.fsdecode(b"th\xe9"))).moved) == 2


def test_times_that_an_earlier_release_stored_are_mended(memory, tmp_path, encoder, monkeypatch):
    monkeypatch.setattr(access, "_SETTLED_SECONDS", -1)
    exif = Image.Exif()
    exif[ExifTags.Base.DateTime] = "2011:05:06 12:00:00"
    picture(cup=LEFT).save(tmp_path / "dated.jpg", exif=exif)
    picture(cup=RIGHT).save(tmp_path / "undated.jpg")
    with monkeypatch.context() as earlier:
        earlier.setattr(access, "_METADATA_VERSION", "")
        memory.remember(tmp_path / "*.jpg")
    run_on_store(memory, "UPDATE sources SET captured_at = -62135600000")
    assert len(memory.timeline("cup")) == 2

    passes = encoder.passes
    memory.sync(tmp_path / "*.jpg")
    years = [seen.first_seen.year for seen in memory.timeline("cup")]
    assert (years, encoder.passes) == ([2011, datetime.now(UTC).year], passes)
