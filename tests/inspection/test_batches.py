"""A surface model that declares a batch size gets batches, and the results stay the same."""

import numpy as np
import pytest
import torch
import transformers

from rover_agent import Inspector, RoverError
from rover_agent.inspection import batches, part
from rover_agent.perception.dino import Dino
from tests.clips import write_video
from tests.fakes import LEFT, RIGHT, ColourSurface, picture
from tests.inspection.test_deep_shots import GreySurface, surface


class Batched:
    """Gives any surface model a batch size."""

    batch_size = 4

    def __init__(self, model):
        self.fingerprint = model.fingerprint
        self.signature = model.signature
        self.patches = model.patches
        self.sizes = []

    def patches_many(self, images):
        self.sizes.append(len(images))
        return [self.patches(image) for image in images]


def good(serial):
    return picture(cup=RIGHT, serial=serial)


def verdicts(inspector, shots):
    return [result.model_dump() for result in inspector.inspect_all(shots, remember=False)]


def test_shots_go_in_batches_and_a_bad_one_stops_nothing(memory, tmp_path):
    inner = ColourSurface()
    model = Batched(inner)
    batched = Inspector(memory, "batched", model=model)
    plain = Inspector(memory, "plain", model=ColourSurface())
    goods = [good(0), good(0), b"cut off", *map(good, range(1, 6))]
    enrolment = batched.enroll(goods)
    assert enrolment == plain.enroll(goods)
    assert (len(enrolment.added), len(enrolment.unchanged), len(enrolment.failed)) == (6, 1, 1)
    assert model.sizes == [2, 4]

    inner.passes = 0
    batched.enroll(goods)
    assert inner.passes == 0

    clip = write_video(tmp_path / "line.mp4", [good(n) for n in range(6)], rate=2)
    shots = [good(7), b"cut off", picture(cup=RIGHT, apple=LEFT), clip, good(8)]
    results = verdicts(batched, shots)
    assert results == verdicts(plain, shots)
    assert [result["verdict"] for result in results[:3]] == ["good", "unreadable", "defective"]
    assert model.sizes == [2, 4, 3, 3]
    assert inner.passes == 6


def test_progress_follows_what_is_stored(memory):
    inspector = Inspector(memory, "plate", model=Batched(ColourSurface()))

    def stop(done, total, source):
        if done == 2:
            raise RoverError("Cancelled.")

    goods = [good(n) for n in range(6)]
    with pytest.raises(RoverError, match="Cancelled"):
        inspector.enroll(goods, progress=stop)
    assert len(inspector.enroll(goods).unchanged) == 2


def test_no_more_are_encoded_than_a_part_has_room_for(memory, monkeypatch):
    for module in (batches, part):
        monkeypatch.setattr(module, "MAX_GOOD_IMAGES", 3)
    model = Batched(ColourSurface())
    assert len(Inspector(memory, "plate", model=model).enroll(map(good, range(6))).failed) == 3
    assert model.sizes == [3]


def test_deep_shots_are_batched_in_the_parts_range(memory):
    model = Batched(GreySurface())
    batched = Inspector(memory, "batched", model=model)
    plain = Inspector(memory, "plain", model=GreySurface())
    goods = [surface(seed) for seed in range(6)]
    assert batched.enroll(goods) == plain.enroll(goods)
    shots = [surface(7), surface(8, spot=65000)]
    assert verdicts(batched, shots) == verdicts(plain, shots)
    assert model.sizes == [2, 2]


def test_dino_gives_a_batch_the_patches_of_single_images(tmp_path):
    torch.manual_seed(0)
    config = transformers.Dinov2Config(hidden_size=8, num_hidden_layers=4, num_attention_heads=2)
    transformers.Dinov2Model(config).save_pretrained(tmp_path)
    model = Dino(str(tmp_path), "cpu")
    images = [good(0), picture(apple=LEFT), good(1).resize((100, 400)), good(2)]
    singly = [model.patches(image, 6) for image in images]
    model.batches.size = 4
    assert model.batch_size == 4
    assert [grid.shape for grid in singly[1:3]] == [(5, 7, 2, 8), (12, 3, 2, 8)]
    for together, alone in zip(model.patches_many(images, 6), singly, strict=True):
        assert np.allclose(together, alone, atol=1e-5)
