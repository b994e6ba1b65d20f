"""Libraries change: files move, are deleted, or are away with their drive."""

import json
import os
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from rover_agent import Catalog, Inspector, RoverTool
from rover_agent.cli.app import app
from rover_agent.media import access
from rover_agent.memory import moves
from tests.clips import walk, write_video
from tests.fakes import LEFT, RIGHT, ColourSurface, open_memory, picture
from tests.helpers import names

pytestmark = pytest.mark.contract


@pytest.fixture(params=["fresh files", "settled files"])
def file_times(request, monkeypatch):
    if request.param == "settled files":
        monkeypatch.setattr(access, "_SETTLED_SECONDS", -1)


@pytest.fixture(params=["few", "many"])
def batch_size(request, monkeypatch):
    if request.param == "many":
        monkeypatch.setattr(moves, "_FEW_FILES", 0)


def ids_by_name(memory, thing="cup"):
    return {Path(hit.source).name: hit.id for hit in memory.find(thing, 100)}


def test_a_renamed_folder_keeps_everything(memory, photos, encoder, file_times, batch_size):
    write_video(photos / "clip.mp4", walk("cactus", frames=8))
    memory.remember(photos, metadata={"site": "north"})
    entity = memory.name(memory.find("cup", source=photos / "desk.png")[0], "my mug")
    before = ids_by_name(memory)
    track = memory.tracks(photos / "clip.mp4")[0]
    passes = encoder.passes

    album = photos.rename(photos.with_name("album"))
    report = memory.remember(album)

    assert names(report.moved) == ["clip.mp4", "desk.png", "hall.png", "shelf.png"]
    assert report.added == report.unchanged == report.missing == []
    assert memory.sources() == report.moved == sorted(map(str, album.iterdir()))
    assert encoder.passes == passes
    assert ids_by_name(memory) == before
    assert memory.find("my mug")[0].entity == entity
    assert memory.find("banana")[0].metadata == {"site": "north"}
    assert memory.tracks(album / "clip.mp4")[0].entity == track.entity
    assert memory.remember(album).moved == []


def test_a_renamed_folder_is_not_read_again(memory, photos, monkeypatch):
    monkeypatch.setattr(access, "_SETTLED_SECONDS", -1)
    monkeypatch.setattr(moves, "_FEW_FILES", 0)
    memory.remember(photos)
    monkeypatch.delattr(access, "open_user_file")
    assert len(memory.remember(photos.rename(photos.with_name("album"))).moved) == 3


def test_a_copy_is_not_a_move(filled, photos, batch_size):
    before = ids_by_name(filled)
    shutil.copy(photos / "desk.png", photos / "copy.png")
    report = filled.remember(photos)
    assert (names(report.added), report.moved) == (["copy.png"], [])
    assert ids_by_name(filled).items() > before.items()


def test_files_that_swap_or_shift_names_keep_their_ids(filled, photos, encoder, batch_size):
    before = ids_by_name(filled)
    passes = encoder.passes
    (photos / "desk.png").rename(photos / "spare")
    (photos / "hall.png").rename(photos / "desk.png")
    (photos / "spare").rename(photos / "hall.png")
    assert names(filled.remember(photos).moved) == ["desk.png", "hall.png"]
    assert ids_by_name(filled) == {"desk.png": before["hall.png"], "hall.png": before["desk.png"]}

    (photos / "hall.png").rename(photos / "zoo.png")
    (photos / "desk.png").replace(photos / "shelf.png")
    report = filled.sync(photos)
    assert ids_by_name(filled) == {"shelf.png": before["hall.png"], "zoo.png": before["desk.png"]}
    assert (report.forgotten, filled.find("banana"), encoder.passes) == ([], [], passes)


def test_identical_photos_each_follow_their_own_name(memory, tmp_path, batch_size):
    for name in "ab":
        (tmp_path / "old" / name).mkdir(parents=True)
        picture(cup=LEFT).save(tmp_path / "old" / name / "cup.png")
        memory.remember(tmp_path / "old" / name, metadata={"album": name})
    memory.remember((tmp_path / "old").rename(tmp_path / "new"))
    albums = {Path(hit.source).parent.name: hit.metadata["album"] for hit in memory.find("cup")}
    assert albums == {"a": "a", "b": "b"}


def test_grounding_and_folders_of_frames_follow_a_move(filled, photos, tmp_path):
    before = ids_by_name(filled)["desk.png"]
    assert filled.ground("cup", (photos / "desk.png").rename(tmp_path / "d.png"))[0].id == before

    (tmp_path / "frames").mkdir()
    for number, frame in enumerate(walk(frames=4)):
        frame.save(tmp_path / "frames" / f"{number}.png")
    filled.remember(tmp_path / "frames", frame_rate=8)
    renamed = (tmp_path / "frames").rename(tmp_path / "take1")
    assert filled.remember(renamed, frame_rate=8).moved == [str(renamed)]


def test_a_move_stays_within_its_namespace(filled, photos, tmp_path):
    before = filled.sources()
    with open_memory(tmp_path / "memory", "other") as other:
        assert len(other.remember(photos.rename(tmp_path / "album")).added) == 3
    assert filled.sources() == before


def test_what_was_learned_from_a_moved_file_goes_with_it(memory, shop, tmp_path):
    clip = write_video(tmp_path / "clip.mp4", walk(frames=16))
    memory.remember([clip, shop / "cup.png"])
    Inspector(memory, "part", model=ColourSurface()).enroll(clip)
    Catalog(memory, "shop").load(shop / "catalog.csv")
    moved = [clip.rename(tmp_path / "b.mp4"), (shop / "cup.png").rename(tmp_path / "c.png")]
    memory.remember(moved)
    assert memory.forget([clip, shop / "cup.png"]) == []
    assert str(tmp_path / "b.mp4" / "0") in memory.forget(moved)


def test_remember_lists_what_is_gone_and_sync_forgets_it(filled, photos, tmp_path):
    (photos / "trip").mkdir()
    picture(cactus=LEFT).save(photos / "trip" / "cactus.png")
    picture(cactus=RIGHT).save(tmp_path / "elsewhere.png")
    filled.remember([photos, tmp_path / "elsewhere.png", picture(cup=LEFT)])
    (photos / "hall.png").unlink()
    (tmp_path / "elsewhere.png").unlink()
    shutil.rmtree(photos / "trip")

    assert names(filled.remember(photos).missing) == ["hall.png", "cactus.png"]
    assert names(filled.remember(photos / "*.png").missing) == ["hall.png"]
    assert len(filled.sources()) == 6
    report = filled.sync(photos)
    assert names(report.forgotten) == names(report.missing) == ["hall.png", "cactus.png"]
    assert report.failed == []
    assert names(filled.find("cactus")) == ["elsewhere.png"]
    report = filled.sync(tmp_path / "elsewhere.png")
    assert (names(report.forgotten), report.failed) == (["elsewhere.png"], [])
    assert len(filled.sources()) == 3


def test_sync_follows_a_linked_folder(memory, photos, tmp_path):
    (tmp_path / "library").mkdir()
    (tmp_path / "library" / "linked").symlink_to(photos)
    memory.remember(tmp_path / "library")
    (photos / "hall.png").unlink()
    assert names(memory.sync(tmp_path / "library").forgotten) == ["hall.png"]


@pytest.mark.parametrize("synced", ["library", "library/drive", "library/drive/**/*.png"])
@pytest.mark.parametrize("left", ["bare folder", "marker file", "dead link"])
def test_an_unmounted_drive_is_not_forgotten(memory, photos, tmp_path, synced, left):
    (tmp_path / "library").mkdir()
    picture(cactus=LEFT).save(tmp_path / "library" / "local.png")
    drive = photos.rename(tmp_path / "library" / "drive")
    memory.remember(tmp_path / "library")
    drive.rename(photos)
    drive.symlink_to(tmp_path / "nowhere") if left == "dead link" else drive.mkdir()
    if left == "marker file":
        (drive / "NOT_MOUNTED").touch()

    report = memory.sync(tmp_path / synced)
    assert report.forgotten == [] and len(memory.sources()) == 4 and report.failed


def test_a_folder_that_is_not_there_is_not_forgotten(filled, photos, tmp_path):
    picture(cactus=LEFT).save(tmp_path / "beside.png")
    photos.rename(tmp_path / ".away")
    report = filled.sync(photos)
    assert (len(report.missing), report.forgotten, len(filled.sources())) == (3, [], 3)
    assert "unmounted" in report.failed[-1].reason


def test_a_mount_point_is_known_after_it_has_vanished(memory, photos, tmp_path, monkeypatch):
    (tmp_path / "home").mkdir()
    picture(cactus=LEFT).save(tmp_path / "home" / "local.png")
    drive = photos.rename(tmp_path / "home" / "nas")
    with monkeypatch.context() as mounted:
        mounted.setattr(os.path, "ismount", lambda path: path == drive)
        memory.remember(tmp_path / "home")
    drive.rename(photos)
    assert memory.sync(tmp_path / "home").forgotten == []

    drive.mkdir()
    picture(cup=LEFT).save(drive / "saved while unmounted.png")
    assert memory.sync(tmp_path / "home").forgotten == memory.sync(drive).forgotten == []

    shutil.copytree(photos, drive, dirs_exist_ok=True)  # from now on, it is a plain folder
    memory.sync(drive)
    (drive / "hall.png").unlink()
    assert names(memory.sync(drive).forgotten) == ["hall.png"]


@pytest.mark.folder_only
def test_the_sync_command(fake_models, photos, tmp_path):
    def run(*arguments):
        result = CliRunner().invoke(app, [*arguments, str(photos), "-m", str(tmp_path / "m")])
        assert result.exit_code == 0, result.output
        return result.stdout

    run("remember")
    (photos / "hall.png").unlink()
    (photos / "desk.png").rename(photos / "table.png")
    assert "1 moved, 1 missing." in run("remember")
    assert names(json.loads(run("sync", "--json"))["forgotten"]) == ["hall.png"]


def test_the_tool_reports_moves_and_syncs_only_if_it_may_forget(filled, photos):
    (photos / "hall.png").unlink()
    (photos / "desk.png").rename(photos / "table.png")
    tool = RoverTool(memory=filled, roots=photos)
    said = tool.invoke({"action": "remember", "source": str(photos)})
    assert "Moved, 1" in said and "Missing, 1" in said
    assert "Invalid" in tool.invoke({"action": "sync", "source": str(photos)})
    tool = RoverTool(memory=filled, roots=photos, allow_forget=True)
    assert "Forgotten, 1" in tool.invoke({"action": "sync", "source": str(photos)})
    assert names(filled.sources()) == ["shelf.png", "table.png"]


@pytest.fixture
def mounts(monkeypatch):
    """The folders that count as mount points."""
    points = set()
    monkeypatch.setattr(os.path, "ismount", lambda path: path in points)
    return points


def test_a_copy_from_an_absent_drive_is_no_move(memory, photos, tmp_path, mounts, monkeypatch):
    monkeypatch.setattr(access, "_SETTLED_SECONDS", -1)
    mounts.add(photos)
    memory.remember(photos, metadata={"drive": "usb"})
    backup = shutil.copytree(photos, tmp_path / "backup")
    elsewhere = photos.rename(tmp_path / "photos 1")
    mounts.clear()
    report = memory.sync(backup)
    assert (len(report.added), report.moved, len(memory.sources())) == (3, [], 6)

    mounts.add(elsewhere)
    assert len(memory.sync(elsewhere).moved) == 3
    assert memory.find("banana", source=elsewhere)[0].metadata == {"drive": "usb"}


def test_another_card_in_the_same_reader_erases_nothing(memory, photos, tmp_path, mounts):
    mounts.add(photos)
    memory.remember(photos)
    (photos / "hall.png").unlink()
    assert names(memory.sync(photos).forgotten) == ["hall.png"]

    photos.rename(tmp_path / "first card")
    photos.mkdir()
    picture(cactus=LEFT).save(photos / "other.png")
    assert memory.sync(photos).forgotten == memory.sync(photos).forgotten == []
    assert len(memory.sources()) == 3


def test_a_clip_that_was_remembered_beside_its_photo_moves_with_it(filled, photos, tmp_path):
    picture(cactus=LEFT).save(photos / "dock.jpg")
    filled.remember([photos, write_video(photos / "dock.mp4", walk(frames=8))])
    photos.rename(tmp_path / "album")
    report = filled.sync(tmp_path)
    assert "dock.mp4" in names(report.moved) and report.forgotten == []


def test_sync_forgets_only_under_the_folder_that_it_walked(memory, tmp_path):
    for root in "ab":
        (tmp_path / root / "2024").mkdir(parents=True)
        picture(cup=LEFT, serial=ord(root)).save(tmp_path / root / "2024" / "x.png")
    memory.remember([tmp_path / "a", tmp_path / "b"])
    (tmp_path / "b" / "2024" / "x.png").rename(tmp_path / "b" / "2024" / "y.png")
    tool = RoverTool(memory=memory, roots=[tmp_path / "a", tmp_path / "b"], allow_forget=True)
    tool.invoke({"action": "sync", "source": "2024"})
    assert len(memory.sources()) == 2


def test_a_pattern_whose_last_file_is_gone_is_synced(filled, photos):
    picture(cactus=LEFT).save(photos / "only.jpg")
    filled.remember(photos)
    (photos / "only.jpg").unlink()
    assert names(filled.sync(photos / "*.jpg").forgotten) == ["only.jpg"]


def test_a_recorded_folder_of_frames_is_not_also_taken_as_photos(filled, photos):
    (photos / "take").mkdir()
    for number, frame in enumerate(walk(frames=3)):
        frame.save(photos / "take" / f"{number}.png")
    filled.remember(photos / "take", frame_rate=8)
    report = filled.sync(photos)
    assert (report.added, len(report.skipped), len(filled.sources())) == ([], 3, 4)
