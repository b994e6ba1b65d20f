"""The commands that take a description's parts, and those that say what is there."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from rover_agent.errors import RoverError
from rover_agent.perception import hub
from tests.fakes import LEFT, MIDDLE, RIGHT, BlobSegmenter, picture


@pytest.fixture(autouse=True)
def segmenters(cli, fake_models, photos, monkeypatch):
    """The photos are remembered. Gives the names of the segmenters that are then loaded."""
    loaded = []

    def load(name, device):
        loaded.append(name)
        return BlobSegmenter()

    monkeypatch.setattr("rover_agent.perception.perceiver._shared_segmenter", load)
    cli("remember", "photos")
    return loaded


@pytest.mark.parametrize("command", ["find", "timeline"])
def test_a_search_says_what_it_saw_and_what_it_could_not_check(cli, command):
    missed = cli(command, "cup", "--attribute", "red").out
    assert missed.startswith("Not seen.")
    assert "There is a cup, but blue, in photos/desk.png (#" in missed
    behind = ("--relation", "left of", "--other", "apple", "--source", "photos/hall.png")
    (miss,) = cli(command, "cup", *behind, "--json").json["misses"]
    assert (miss["seen"], tuple(miss["box"])) == ("a cup, but not left of an apple", RIGHT)
    doubtful = cli(command, "antique", "cup").out
    assert doubtful.count("unsure") == 2
    assert doubtful.endswith("Not checked: antique.\n")
    assert "unsure" not in cli(command, "blue", "cup").out


def test_a_pick_chooses_one(cli):
    (hit,) = cli("find", "banana", "--pick", "rightmost", "--json").json["evidence"]
    assert (tuple(hit["box"]), hit["sure"]) == (RIGHT, True)
    assert cli("timeline", "banana", "--pick", "rightmost", "--json").json["count"] == 1


def test_describe_and_inventory(cli):
    things = cli("describe", "photos/desk.png", "--json").json["evidence"]
    boxes = {hit["label"]: tuple(hit["box"]) for hit in things}
    assert boxes == {"apple": LEFT, "cup": MIDDLE, "wall": (0, 0, 320, 240)}
    assert "Not shown: 2." in cli("describe", "photos/desk.png", "-k", "1", "--show").out
    assert Image.open("rover-found.png").width > 400
    (kind,) = cli("inventory", "--source", "photos/shelf.png", "--json").json["inventory"]
    assert (kind["name"], kind["count"], len(kind["evidence"])) == ("banana", 2, 2)
    assert all(name in cli("inventory").out for name in ("apple", "banana", "cup"))
    assert "Nothing was recognised." in cli("inventory", "--where", "site=b").out


def test_compare(cli):
    picture(apple=LEFT, cup=MIDDLE, banana=RIGHT).save("later.png")
    found = cli("compare", "photos/desk.png", "later.png", "--json").json
    assert [hit["label"] for hit in found["appeared"]] == ["banana"]
    assert "Disappeared: 1" in cli("compare", "later.png", "photos/desk.png", "-o", "c.png").out
    assert Image.open("c.png").width > 400


def test_outline_writes_the_mask_with_the_chosen_segmenter(cli, segmenters):
    (hit,) = cli("find", "apple", "--source", "photos/desk.png", "--json").json["evidence"]
    result = cli("outline", hit["id"], "--segmenter", "own/sam", "--show", "--json")
    expected = np.zeros((240, 320), bool)
    expected[60:140, 20:80] = True
    assert np.mean((np.asarray(Image.open("rover-mask.png")) > 0) != expected) < 0.001
    assert result.json["box"] == list(LEFT)
    assert set(segmenters) == {"own/sam"}
    assert Path("rover-found.png").exists()


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["find", "cup", "--segmenter", "own/sam"], "Give --closely too"),
        (["find", "cup", "--relation", "on"], "needs another thing"),
        (["timeline", "--attribute", "red"], "Name it"),
        (["describe", "missing.png"], "missing.png"),
        (["inventory", "-k", "0"], "1 or more"),
        (["outline", "cup"], "not an evidence id"),
        (["outline", "999"], "no evidence #999"),
        (["outline", "2", "--mask", "mask.jpg"], "takes a .png"),
    ],
)
def test_mistakes_are_explained(cli, arguments, complaint):
    result = cli(*arguments)
    assert result.code == 1
    assert complaint in result.err


@pytest.mark.parametrize(
    ("role", "model"), [("segmenter", hub.DEFAULT_SEGMENTER), ("backbone", hub.DEFAULT_BACKBONE)]
)
def test_the_doctor_fetches_an_optional_model_but_does_not_need_it(
    cli, monkeypatch, tmp_path, role, model
):
    def fetch(name):
        if name == model:
            raise RoverError("The hub cannot be reached.")
        return tmp_path

    monkeypatch.setattr(hub, "model_folder", fetch)
    check = cli("doctor", "--fetch", "--json").json[role]
    assert check["ok"]
    assert check["detail"].endswith("The hub cannot be reached.")
