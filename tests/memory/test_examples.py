"""Search by example leaves out the example."""

import pytest

from rover_agent import RoverTool
from tests.clips import walk, write_video
from tests.fakes import LEFT, MIDDLE, RIGHT, picture
from tests.helpers import names
from tests.tools.calls import call

pytestmark = pytest.mark.contract


def test_a_box_is_left_out_but_not_its_twin_in_the_same_photo(filled, photos):
    for box in (RIGHT, (236, 56, 302, 144)):
        (hit,) = filled.find(example=photos / "shelf.png", box=box, k=1)
        assert hit.box == LEFT


def test_a_whole_photo_is_left_out_and_k_is_still_filled(filled, photos):
    hits = filled.find(example=photos / "desk.png", k=4, min_score=0)
    assert len(hits) == 4
    assert "desk.png" not in names(hits)


def test_a_thing_that_is_seen_only_in_the_example_is_not_seen(memory):
    image = picture(cactus=LEFT)
    (handle,) = memory.remember(image).added
    assert memory.find(example=image, box=LEFT) == memory.find(example=handle, box=LEFT) == []


def test_an_example_whose_file_is_gone_is_still_left_out(filled, photos):
    (photos / "desk.png").unlink()
    assert names(filled.find(example=photos / "desk.png", box=MIDDLE)) == ["hall.png"]


def test_a_file_that_has_changed_is_another_picture(filled, photos):
    picture(cup=MIDDLE).save(photos / "desk.png")
    assert "desk.png" in names(filled.find(example=photos / "desk.png", box=MIDDLE))


def test_a_tracked_example_is_left_out_at_every_moment_of_its_video(filled, tmp_path):
    filled.remember(write_video(tmp_path / "clip.mp4", walk()))
    tool = RoverTool(memory=filled)
    for view in filled.find("cup", source=tmp_path / "clip.mp4", all_hits=True):
        alike = call(tool, action="find", source=f"#{view.id}").artifact["evidence"]
        assert sorted(names(hit["source"] for hit in alike)) == ["desk.png", "hall.png"]


@pytest.mark.parametrize("min_score", [None, 0.5])
def test_the_example_takes_no_part_in_a_pick(memory, min_score):
    (handle,) = memory.remember(picture(cup=[LEFT, MIDDLE, RIGHT])).added
    (hit,) = memory.find(example=handle, box=LEFT, pick="leftmost", min_score=min_score)
    assert hit.box == MIDDLE
