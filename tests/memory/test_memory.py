import shutil
from datetime import date

import numpy as np
import pytest
from PIL import ExifTags, Image
from pydantic import ValidationError

from rover_agent import RoverError
from tests.fakes import LEFT, MIDDLE, RIGHT, open_memory, picture
from tests.helpers import names, overlap

pytestmark = pytest.mark.contract


def test_an_object_is_found_once_with_its_box(filled):
    hits = filled.find("banana")
    assert names(hits) == ["shelf.png", "shelf.png"]
    assert sorted(tuple(hit.box) for hit in hits) == [LEFT, RIGHT]
    assert hits[0].label == "banana"
    assert 1 >= hits[0].score >= hits[1].score > 0.5
    assert hits[0].model_dump(mode="json")["box"] == list(hits[0].box)
    with pytest.raises(ValidationError):
        hits[0].score = 0


def test_an_absent_thing_is_not_seen_unless_the_cut_off_is_lifted(filled):
    assert filled.find("cactus") == []
    assert len(filled.find("cactus", k=3, min_score=0)) == 3


def test_an_empty_memory_has_seen_nothing(memory):
    assert memory.find("cup", min_score=0) == memory.find("cup", near="apple") == []


def test_near_keeps_only_neighbours(filled):
    assert sorted(names(filled.find("cup"))) == ["desk.png", "hall.png"]
    assert names(filled.find("cup", near="apple")) == ["desk.png"]
    assert filled.find("cup", near="banana") == filled.find("cup", near="cup") == []


def test_an_example_is_read_from_its_box_and_not_remembered(filled):
    example = picture(banana=LEFT, cup=RIGHT)
    assert set(names(filled.find(example=example, box=LEFT))) == {"shelf.png"}
    assert set(names(filled.find(example=example, box=RIGHT))) == {"desk.png", "hall.png"}
    assert len(filled.sources()) == 3


def test_ground_stays_within_one_image_and_remembers_a_new_one(filled, photos):
    assert [tuple(hit.box) for hit in filled.ground("cup", photos / "hall.png")] == [RIGHT]
    assert filled.ground("banana", photos / "hall.png") == []
    (hit,) = filled.ground("cactus", picture(cactus=MIDDLE))
    assert hit.source in filled.sources()


def test_each_image_is_encoded_once_and_a_text_query_encodes_none(filled, encoder, photos):
    filled.find("cup", near="apple")
    assert len(filled.remember(photos).unchanged) == 3
    shutil.copy(photos / "desk.png", photos / "copy.png")
    assert names(filled.remember(photos).added) == ["copy.png"]
    assert encoder.passes == 3


def test_changed_content_replaces_the_old_under_new_ids(filled, photos):
    newest = max(hit.id for hit in filled.find("wall", 1000, min_score=0))
    picture(cactus=LEFT).save(photos / "shelf.png")
    assert names(filled.remember(photos).added) == ["shelf.png"]
    assert filled.find("banana") == []
    assert filled.find("cactus")[0].id > newest


def test_a_file_that_went_bad_keeps_its_old_evidence(filled, photos):
    (photos / "shelf.png").write_bytes(b"")
    assert names(filled.remember(photos).failed) == ["shelf.png"]
    assert filled.find("banana")


def test_filters_apply_before_ranking(memory):
    memory.remember(
        (picture(cup=[LEFT, RIGHT], serial=n) for n in range(150)), metadata={"aisle": 1}
    )
    tags = {"aisle": 2, "tags": ["new", "it's"]}
    (wanted,) = memory.remember(picture(apple=LEFT), metadata=tags).added
    for limit in (
        {"where": {"aisle": 2}},
        {"where": {"tags": "it's"}},
        {"source": wanted},
        {"label": "Apple"},
    ):
        (hit,) = memory.find("cup", 1, min_score=0, **limit)
        assert (hit.source, hit.metadata) == (wanted, tags)
    assert memory.find("cup", where={"aisle": 3}) == []


def test_time_filters_use_the_capture_time(memory, tmp_path):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2019:05:04 15:00:00"
    picture(cup=LEFT).save(tmp_path / "old.jpg", exif=exif)
    picture(cup=LEFT).save(tmp_path / "new.jpg")
    memory.remember(f"{tmp_path}/*.jpg")
    assert names(memory.find("cup", since="2019-05-04", until=date(2019, 5, 4))) == ["old.jpg"]
    assert names(memory.find("cup", since="2019-05-04T16:00")) == ["new.jpg"]


def test_a_box_from_the_user_becomes_an_object(memory):
    own = (20.0, 60.0, 80.0, 100.0)
    memory.remember(picture(cup=(20, 60, 80, 200)), boxes=[own])
    assert tuple(memory.find("cup")[0].box) == own


def test_tiles_find_a_small_object_in_a_large_photo(memory):
    small = (300, 300, 400, 400)
    memory.remember(picture((3000, 2000), cup=small))
    (hit,) = memory.find("cup")
    assert overlap(hit.box, small) > 0.6


def test_evidence_is_drawn_after_its_file_is_gone(filled, photos):
    hits = filled.find("banana")
    shutil.rmtree(photos)
    sheet = filled.show(hits)
    assert (np.asarray(sheet) == (0xFF, 0xD6, 0x0A)).all(axis=-1).sum() > 500
    assert sheet._repr_png_().startswith(b"\x89PNG")
    assert filled.ground("banana", hits[0].source) == hits


def test_forget_takes_files_folders_and_patterns(filled, photos):
    stale = filled.find("banana")
    assert filled.forget(f"{photos}/d") == []
    assert names(filled.forget(f"{photos}/s*.png")) == ["shelf.png"]
    assert filled.find("banana") == []
    with pytest.raises(RoverError, match="forgotten"):
        filled.show(stale)
    assert names(filled.forget(photos)) == ["desk.png", "hall.png"]
    assert (photos / "desk.png").exists()


def test_namespaces_are_apart(filled, tmp_path):
    with open_memory(tmp_path / "memory", "other") as other:
        other.remember(picture(cactus=LEFT))
        assert other.find("cup") == filled.find("cactus") == []
        assert other.forget(filled.sources()) == []
        with pytest.raises(RoverError):
            other.show(filled.find("cup"))
        assert len(other.forget(namespace="other")) == 1
    assert len(filled.find("cup")) == 2


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({}, "either words"),
        ({"query": " "}, "not empty"),
        ({"query": "cup", "k": 0}, "`k`"),
        ({"query": "cup", "k": 10**9}, "`k`"),
        ({"query": "cup", "min_score": float("nan")}, "`min_score`"),
        ({"query": "cup", "since": "last week"}, "`since`"),
        ({"query": "cup", "where": {"a": object()}}, "plain JSON"),
        ({"query": "cup", "source": "nowhere.png"}, "No remembered image"),
        ({"example": picture(), "box": (400, 0, 500, 10)}, "covers no part"),
        ({"example": picture(), "box": (1, 2)}, "four numbers"),
    ],
)
def test_bad_arguments_are_explained(filled, arguments, complaint):
    with pytest.raises(RoverError, match=complaint):
        filled.find(**arguments)
