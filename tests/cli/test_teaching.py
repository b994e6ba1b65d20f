"""`teach`, `reject`, `doubts`, `lessons` and `undo`."""

import pytest
from PIL import Image

from tests.fakes import LEFT, NamingDetector, picture
from tests.tools.teaching import barely_train, label_folder

pytestmark = pytest.mark.usefixtures("fake_models")

DESK = ("--image", "photos/desk.png")
CUP = ("--box", "100,60,160,140")


@pytest.fixture(autouse=True)
def brief_training(quick_training, monkeypatch):
    barely_train(monkeypatch)


def ids_of(cli, name):
    return [hit["id"] for hit in cli("find", name, "--json").json["evidence"]]


def test_a_box_is_taught_within_a_budget_and_the_rest_follows(cli, photos):
    cli("remember", photos)
    first = cli("teach", "mug", *DESK, *CUP, "--budget", 1).out
    assert '"mug" was taught from 1 box in "photos/desk.png"' in first
    assert "too few examples to tell" in first
    assert "2 remembered pictures remain unexamined.\nTo examine more" in first
    assert cli("teach", "mug", "--budget", 1, "--json").json["remaining"] == 1
    assert "No remembered picture remains" in cli("teach", "mug").out
    assert ids_of(cli, "mug")

    assert "1 box" in cli("lessons").out
    (lesson,) = cli("lessons", "mug", "--json").json["lessons"]
    assert cli("undo", lesson["id"], "--json").json["id"] == lesson["id"]
    assert cli("lessons").out == "There are no lessons.\n"


def test_a_label_folder_can_begin_a_memory(cli, tmp_path):
    label_folder(tmp_path / "labels")
    result = cli("teach", "mug", "labels")
    assert "of 2 held-out examples" in result.out
    assert "false alarm" in result.out
    assert result.err.startswith("Not used:")
    assert "taught before" in cli("teach", "mug", "labels").out


@pytest.mark.parametrize("flags", [(), ("--fully-marked",)])
def test_a_fully_marked_photo_holds_no_further_example(cli, photos, flags):
    cli("remember", photos)
    left, right = ids_of(cli, "banana")
    assert cli("teach", "fruit", f"#{left}", "--budget", 0, *flags, "--json").json["boxes"] == 1
    assert ("contradicts" in cli("teach", "fruit", right, "--budget", 0).err) == bool(flags)


def test_a_fully_marked_image_without_boxes_shows_none(cli, photos):
    cli("teach", "mug", *DESK, *CUP)
    assert "contradicts" in cli("teach", "mug", *DESK, "--fully-marked").err


def test_hits_in_a_photo_that_has_changed_do_not_mark_it(cli, photos):
    cli("remember", photos)
    bananas = ids_of(cli, "banana")
    picture(cup=LEFT).save(photos / "shelf.png")
    assert "has changed" in cli("teach", "fruit", *bananas, "--fully-marked").err


def test_doubts_are_drawn_and_rejected(cli, photos, tmp_path, monkeypatch):
    unsure = NamingDetector(mistaken=True)
    monkeypatch.setattr("rover_agent.perception.perceiver._shared_detector", lambda *_: unsure)
    cli("remember", photos)
    (hit,) = cli("doubts", "cup", "-k", 1, "--json", "-o", "sheet.png").json["evidence"]
    with Image.open(tmp_path / "sheet.png") as sheet:
        assert sheet.width > 0
    assert "`reject`" in cli("doubts", "cup").out
    assert cli("doubts", "banana", "--show").out == "No hit for banana is in doubt.\n"

    assert 'is no "cup"' in cli("reject", "cup", hit["id"]).out
    assert hit["id"] not in ids_of(cli, "cup")
    (lesson,) = cli("reject", "cup", hit["id"], "--json").json["lessons"]
    assert f"not #{hit['id']}" in cli("lessons").out
    assert cli("lessons", "--namespace", "other", "--json").json == {"lessons": []}
    assert cli("undo", lesson["id"]).out.startswith("Undone.")


def test_a_wrong_command_says_what_to_give(cli, photos, tmp_path):
    for command in ("teach", "doubts", "lessons"):
        assert cli(command, "mug").code == 1
    assert not (tmp_path / "rover-memory").exists()
    cli("remember", photos)
    (tmp_path / "2024").mkdir()
    for arguments, advice in [
        (("teach", "mug"), "at least one box"),
        (("teach", "mug", *DESK), "Give a --box"),
        (("teach", "mug", *CUP), "Give one --image"),
        (("teach", "mug", *DESK, *DESK, *CUP), "Give one --image"),
        (("teach", "mug", *DESK, "--box", "left"), "four numbers"),
        (("teach", "mug", *DESK, "--box", "1,2,3"), "four numbers"),
        (("teach", "mug", 3, *DESK, *CUP), "or a label folder, or --image"),
        (("teach", "mug", "--fully-marked"), "is about examples"),
        (("teach", "mug", 3, "--budget", -1), "--budget must be"),
        (("teach", "mug", 3, "photos"), "not an evidence id"),
        (("teach", "mug", "photos"), "No labelled images"),
        (("teach", "mug", 2024), "./2024"),
        (("teach", "mug", 999), "no evidence #999"),
        (("reject", "cup", 3, 999), "no evidence #999"),
        (("doubts", "cup", "-k", 0), "-k must be"),
        (("undo", "#3"), "is not a lesson"),
        (("undo", 3), "no lesson 3"),
    ]:
        result = cli(*arguments)
        assert result.code == 1
        assert advice in result.err
    assert cli("lessons", "--json").json == {"lessons": []}
