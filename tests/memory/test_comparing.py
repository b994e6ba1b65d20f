"""What `compare` says of two photos."""

import numpy as np
import pytest
from PIL import Image, ImageEnhance

from rover_agent import RoverError
from rover_agent.media.differences import overlay
from tests.clips import write_video
from tests.fakes import LEFT, MIDDLE, RIGHT, BlobDetector, Proposals, open_memory, picture


def seen(hits):
    return [(hit.label, tuple(hit.box), hit.sure) for hit in hits]


def is_unchanged(result):
    return result.same_view and not (result.appeared or result.disappeared or result.moved)


@pytest.mark.contract
def test_what_appeared_disappeared_and_moved(memory):
    low = (100, 160, 160, 220)
    result = memory.compare(picture(apple=LEFT, cup=MIDDLE), picture(banana=low, cup=RIGHT))
    assert result.same_view
    assert seen(result.appeared) == [("banana", low, True)]
    assert seen(result.disappeared) == [("apple", LEFT, True)]
    (move,) = result.moved
    assert seen([move.before, move.after]) == [("cup", MIDDLE, True), ("cup", RIGHT, True)]


def test_one_more_of_a_kind_has_appeared_and_not_moved(memory):
    result = memory.compare(picture(cup=LEFT), picture(cup=[LEFT, RIGHT]))
    assert seen(result.appeared) == [("cup", RIGHT, True)]
    assert result.moved == result.disappeared == []


def test_another_exposure_is_no_change(memory):
    photo = picture(apple=LEFT, cup=MIDDLE)
    assert is_unchanged(memory.compare(photo, ImageEnhance.Brightness(photo).enhance(0.85)))
    assert is_unchanged(memory.compare(photo, photo))


class Blinking(BlobDetector):
    """It sees nothing in every second picture."""

    def __init__(self):
        self._calls = 0

    def propose(self, image):
        self._calls += 1
        if self._calls % 2:
            return super().propose(image)
        return Proposals(np.zeros((0, 4), "f"), np.zeros(0, "f"), np.zeros((0, 0), "f"))


def test_what_the_detector_misses_once_has_not_disappeared(tmp_path):
    small = (203, 103, 213, 113)
    with open_memory(tmp_path, detector=Blinking()) as memory:
        assert is_unchanged(memory.compare(picture(cup=small), picture(cup=small, serial=1)))


def test_what_is_behind_a_new_thing_may_only_be_hidden(memory):
    result = memory.compare(picture(cup=MIDDLE), picture(banana=(80, 40, 180, 160)))
    assert seen(result.disappeared) == [("cup", MIDDLE, False)]
    assert [hit.sure for hit in result.appeared] == [True]


def test_in_another_view_only_numbers_are_compared_and_nothing_is_sure(memory):
    before = picture(apple=(0, 0, 150, 240), cup=RIGHT)
    after = picture(cactus=(120, 0, 320, 240), cup=LEFT)
    result = memory.compare(before, after)
    assert not result.same_view
    assert [(hit.label, hit.sure) for hit in result.appeared] == [("cactus", False)]
    assert [(hit.label, hit.sure) for hit in result.disappeared] == [("apple", False)]
    assert result.moved == []


def test_a_video_is_refused(memory, tmp_path):
    clip = write_video(tmp_path / "clip.mp4", [picture(cup=LEFT)] * 4)
    memory.remember(clip)
    with pytest.raises(RoverError, match=r"not a photo.*changes"):
        memory.compare(clip, picture())


def test_a_shift_of_the_camera_is_taken_out():
    noise = np.random.default_rng(0).integers(0, 256, (30, 40, 3), np.uint8)
    wide = Image.fromarray(noise).resize((400, 300), Image.Resampling.BICUBIC)
    laid = overlay(wide.crop((0, 0, 320, 240)), wide.crop((32, 0, 352, 240)))
    assert laid.agreement == pytest.approx(0.9, abs=0.02)
    (box,) = laid.in_first(np.float32([[0.2, 0.2, 0.4, 0.4]]))
    assert box == pytest.approx([0.3, 0.2, 0.5, 0.4], abs=0.01)
    assert laid.shares(np.float32([0.0, 0.2, 0.08, 0.4]))[1] == 0


def test_photos_of_different_shapes_are_different_views(memory):
    tall = picture((240, 640), apple=(50, 400, 200, 560))
    assert not memory.compare(picture(cup=LEFT), tall).same_view
