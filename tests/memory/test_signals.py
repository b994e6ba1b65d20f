"""A further signal for an object is one class, and the memory does the rest."""

from dataclasses import replace

import numpy as np
import pytest

from rover_agent import RoverError, Signal
from rover_agent.memory import copy_memory, session_of
from tests.clips import walk, write_video
from tests.fakes import LEFT, open_memory, picture
from tests.helpers import store_of

pytestmark = pytest.mark.contract


class MiddleColour(Signal):
    def __init__(self, name="middle colour"):
        self.name = name
        self.calls = []

    def measure(self, image, boxes):
        self.calls.append((image.size, len(boxes)))
        return [image.getpixel(((b.x0 + b.x1) / 2, (b.y0 + b.y1) / 2)) for b in boxes]


class Giving(Signal):
    name = "given"

    def __init__(self, values):
        self.values = values

    def measure(self, image, boxes):
        return self.values


def colour_of(thing):
    return list(picture(**{thing: LEFT}).getpixel((LEFT[0] + 30, LEFT[1] + 40)))


def test_each_image_is_read_once_and_the_values_last(filled, tmp_path):
    hits = filled.find("cup") + filled.find("apple")
    expected = [colour_of("cup")] * 2 + [colour_of("apple")] * 2
    signal = MiddleColour()
    assert filled.measure(signal, hits) == expected
    assert [boxes for _, boxes in signal.calls] == [2, 2]
    with open_memory(tmp_path / "memory") as reopened:
        assert reopened.measure(signal, hits[::-1]) == expected[::-1]
        assert reopened.measure(signal, hits[0]) == expected[:1]
    assert len(signal.calls) == 2


def test_signals_do_not_overwrite_each_other_and_none_is_a_value(filled):
    hit = filled.find("cup")[0]
    assert filled.measure(Giving([None]), hit) == [None]
    assert filled.measure(MiddleColour(), hit) == [colour_of("cup")]
    assert filled.measure(Giving(["measured again"]), hit) == [None]


def test_boxes_can_slice_an_array_and_numpy_values_are_kept(filled):
    class Mean(Signal):
        name = "mean"

        def measure(self, image, boxes):
            pixels = np.asarray(image, np.float32)
            return [pixels[y0:y1, x0:x1].mean(axis=(0, 1)) for x0, y0, x1, y1 in boxes]

    (mean,) = filled.measure(Mean(), filled.find("cup")[0])
    assert mean == pytest.approx(colour_of("cup"), abs=3)


def test_the_reduced_copy_serves_once_the_file_is_gone(memory, tmp_path):
    small = picture(cup=LEFT)
    large = small.resize((small.width * 5, small.height * 5), 0)
    large.save(tmp_path / "large.png")
    memory.remember(tmp_path / "large.png")
    hit = memory.find("cup")[0]
    from_file = MiddleColour("first")
    memory.measure(from_file, hit)
    (tmp_path / "large.png").unlink()
    from_copy = MiddleColour("second")
    assert memory.measure(from_copy, hit)[0] == pytest.approx(colour_of("cup"), abs=6)
    assert from_file.calls[0][0] == large.size > from_copy.calls[0][0]


def test_an_object_in_a_video_is_measured_in_its_stored_view(memory, tmp_path):
    memory.remember(write_video(tmp_path / "clip.mp4", walk("banana")))
    sightings = memory.tracks(tmp_path / "clip.mp4")[0].sightings
    for colour in memory.measure(MiddleColour(), sightings):
        assert colour == pytest.approx(colour_of("banana"), abs=12)


def test_values_are_copied_and_forgotten_with_their_object(filled, tmp_path):
    hit = filled.find("cup")[0]
    filled.measure(Giving(["AB 123"]), hit)
    copy_memory(tmp_path / "memory", tmp_path / "copy")
    with open_memory(tmp_path / "copy") as copy:
        assert copy.measure(Giving(["other"]), hit) == ["AB 123"]
    filled.forget(hit.source)
    assert store_of(filled).signals.get("given", [hit.id]) == {}
    with pytest.raises(RoverError, match="not in this memory"):
        filled.measure(Giving(["other"]), hit)


def test_a_shared_namespace_is_measured_but_not_written(filled):
    hit = filled.find("cup")[0]
    guest = replace(session_of(filled), namespace="guest", shared=("default",))
    assert guest.measure(Giving(["the guest's"]), [hit]) == ["the guest's"]
    assert filled.measure(Giving(["the owner's"]), hit) == ["the owner's"]
    with pytest.raises(RoverError, match="not in this memory"):
        replace(guest, shared=()).measure(Giving(["other"]), [hit])


@pytest.mark.parametrize(
    ("signal", "cause"),
    [
        (Giving([]), "a value for each box"),
        (Giving("x"), "a value for each box"),
        (Giving([{1}]), "cannot hold the type set"),
        (MiddleColour, "is an object"),
        (len, "has a `name`"),
    ],
)
def test_a_faulty_signal_is_explained_and_nothing_is_kept(filled, signal, cause):
    hit = filled.find("cup")[0]
    with pytest.raises(RoverError, match=cause):
        filled.measure(signal, hit)
    assert filled.measure(Giving([1]), hit) == [1]
