from itertools import combinations

import numpy as np
import pytest
from PIL import Image, ImageColor, ImageDraw

from rover_agent import Evidence
from rover_agent.evidence import Box
from rover_agent.media.drawing import Panel, TagWriter, colour_of, contact_sheet, with_boxes
from tests.helpers import overlap

SIZE = (768, 576)  # a sheet's only cell, so that nothing is scaled
MARGIN = 8


@pytest.mark.parametrize("side", [20, 300])
@pytest.mark.parametrize(("sure", "least", "most"), [(True, 1, 1), (False, 0.5, 0.8)])
def test_only_a_sure_box_is_solid(side, sure, least, most):
    box = (100, 100, 100 + side, 100 + side)
    hit = Evidence(id=1, source="a.png", box=box, score=0.5, label="cup", sure=sure)
    sheet = np.asarray(contact_sheet([Panel(Image.new("RGB", SIZE), SIZE, [hit])]))
    start = MARGIN + 100
    left_edge = sheet[start : start + side, start + 1]
    assert least <= (left_edge == ImageColor.getrgb(colour_of(0))).all(axis=1).mean() <= most


def test_no_outline_strikes_through_a_tag():
    blank = Image.new("RGB", SIZE)
    tagged = (Box(100, 100, 300, 300), "a long tag")
    alone = np.asarray(with_boxes(blank, SIZE, [tagged]))
    crossed = np.asarray(with_boxes(blank, SIZE, [tagged, (Box(120, 20, 400, 400), "")]))
    tag = np.s_[90:99, 105:140]
    assert alone[tag].any(axis=2).mean() > 0.5
    assert np.array_equal(crossed[tag], alone[tag])


def test_the_tags_of_a_crowd_hide_neither_each_other_nor_a_box():
    boxes = [Box(x, y, x + 16, y + 16) for x in range(300, 420, 20) for y in (250, 270, 290)]
    picture = Image.new("RGB", SIZE)
    tags = TagWriter(ImageDraw.Draw(picture), SIZE, boxes)
    for number, box in enumerate(boxes):
        tags.write(box, f"#{number} coffee cup 0.50", colour_of(number))
    places = [tag.place for tag in tags._tags]
    assert all(overlap(*pair) == 0 for pair in combinations(places + boxes, 2))
    assert all(overlap(place, (0, 0, *SIZE)) > 0 for place in places)
