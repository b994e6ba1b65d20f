"""Which tiles are looked at, how small a photo is decoded, and how boxes are traced."""

import numpy as np
import pytest
from PIL import Image

from rover_agent import Proposals
from rover_agent.media.decode import decode, decode_reduced, encode
from rover_agent.perception.regions import Regions
from rover_agent.perception.tiling import paying_tiles, tiles
from rover_agent.perception.tracing import hottest_boxes
from tests.fakes import LEFT, Grid, picture

LARGE = (4000, 3000)


def proposing(*boxes, objectness=0.9):
    count = len(boxes)
    return Proposals(np.reshape(boxes, (-1, 4)), np.full(count, objectness), np.zeros((count, 0)))


def test_only_a_tile_with_signs_of_small_things_pays():
    small = (0.8, 0.1, 0.85, 0.15)
    assert paying_tiles(LARGE, proposing(small)) == [tiles(*LARGE)[1]]
    assert paying_tiles(LARGE, proposing(small, objectness=0.1)) == []
    assert paying_tiles(LARGE, proposing((0.1, 0.1, 0.4, 0.4))) == []
    assert paying_tiles((640, 480), proposing(small)) == []
    assert paying_tiles((4000, 1000), proposing()) == tiles(4000, 1000)


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_reduced_decode_is_the_full_one_made_small(kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = encode(picture((323, 241), cup=LEFT), kind, exif=exif)
    full = decode(data, "photo")
    small, size = decode_reduced(data, "photo", lambda _: 60)
    assert size == full.size
    assert min(small.size) == 61
    assert np.abs(np.int16(small) - np.int16(full.resize(small.size))).mean() < 3


def test_a_jpeg_that_needs_a_repair_is_still_reduced():
    data = encode(picture(cup=LEFT), "JPEG").removesuffix(b"\xff\xd9")
    small, size = decode_reduced(data, "photo", lambda _: 60)
    assert (small.size, size) == ((80, 60), (320, 240))


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (4, 10), (10, 4)])
def test_a_thing_of_one_patch_is_a_peak_with_that_patchs_box(rows, columns):
    wall, thing = name_vectors = np.eye(2, 8, dtype=np.float32)
    features = np.tile(wall, (rows, columns, 1))
    features[-1, 0] = thing
    (boxes,), (vectors,) = Regions(Grid(features), name_vectors).batch.peaks(5)
    box = boxes[(vectors @ thing).argmax()]
    assert box == pytest.approx([0, 1 - 1 / rows, 1 / columns, 1], abs=0.01)


def test_areas_at_the_edges_of_neighbouring_maps_stay_apart():
    heat = np.zeros((2, 20, 20), np.float32)
    heat[0, 15:, :5] = 0.5
    heat[1, :5, :5] = 0.9
    heat[1, 6:11, :5] = 0.7
    heat[1, 19, 19] = 1  # too small
    boxes = hottest_boxes(heat, heat[:, None] > 0, limit=9)
    assert (boxes * 20).round().tolist() == [[0, 0, 5, 5], [0, 6, 5, 11], [0, 15, 5, 20]]
    assert hottest_boxes(heat, heat[:, None] > 1, limit=9).shape == (0, 4)
