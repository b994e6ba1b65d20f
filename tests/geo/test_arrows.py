import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from common.geo_cases import compressed, task
from rover_agent import verify_edit
from rover_agent.geo.arrows import drawn_arrows
from rover_agent.geo.checks.arrows import Arrows, arrows_like_reference
from rover_agent.geo.checks.rotation import Rotation
from rover_agent.geo.scene import Undecidable
from tests.geo.drawings import busy_map, gyre, line, scene, with_arrows

MAP = busy_map()
WEST = line(170 + 160j, 100 + 160j)
EAST = line(210 + 160j, 280 + 160j)


def drawn(paths, reference=None, **style):
    expected = reference and with_arrows(MAP, reference, "yellow", 8, 12, "outlined")
    return scene(MAP, with_arrows(MAP, paths, **style), expected)


def turned(paths):
    return [path[::-1] for path in paths]


@pytest.mark.parametrize(
    "style",
    [
        {"width": 2, "head": 6, "colour": "black"},
        {"width": 14, "head": 16, "colour": "white"},
        {"style": "open", "width": 3, "head": 10},
        {"style": "swept", "head": 10},
        {"style": "outlined", "width": 8, "head": 12, "colour": "orange"},
        {"style": "hollow", "width": 10, "head": 14},
    ],
)
def test_an_arrow_has_a_tail_and_a_tip(style):
    edit = with_arrows(MAP, [line(80 + 250j, 260 + 90j)], **style)
    (arrow,) = drawn_arrows(scene(MAP, compressed(edit)))
    assert arrow.tail == pytest.approx((80, 250), abs=8)
    assert arrow.tip == pytest.approx((260, 90), abs=8)
    assert arrow.mask[170, 170]


def test_lettering_blobs_and_lines_are_no_arrows():
    edit = with_arrows(MAP, [line(20 + 300j, 360 + 280j)], style="none")
    ImageDraw.Draw(edit).text((20, 10), "GYRE 47 Kft+", "red", ImageFont.load_default(48))
    blobs = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=(170, 384)), 7) > 0.04
    edit.paste("red", (0, 80), Image.fromarray(blobs))
    found = Arrows(direction="east").measure(scene(MAP, edit))
    assert (found.holds, found.reason) == (False, "No arrow was drawn.")


def test_a_spiral_arrow_is_followed_to_its_tail():
    turns = np.linspace(0, 10, 400)
    (arrow,) = drawn_arrows(drawn([190 + 160j + (140 - 10 * turns) * np.exp(1j * turns)]))
    assert arrow.tail == pytest.approx((330, 160), abs=8)


def test_only_new_arrows_count():
    source = with_arrows(MAP, [EAST])
    (arrow,) = drawn_arrows(scene(source, with_arrows(MAP, turned([EAST]))))
    assert arrow.tip[0] < arrow.tail[0]
    assert not drawn_arrows(scene(source, MAP))
    assert not drawn_arrows(scene(source, with_arrows(MAP, [EAST + 2 + 2j])))


def test_without_an_input_finding_no_arrow_proves_nothing():
    assert Arrows(direction="east").measure(scene(None, with_arrows(MAP, [EAST]))).holds
    with pytest.raises(Undecidable, match="no input"):
        drawn_arrows(scene(None, MAP))


ROWS = [path + 1j * down for path in (WEST, EAST) for down in (-130, -65, 0, 65, 130)]
RAYS = [190 + 160j + line(40, 110) * np.exp(1j * angle) for angle in range(6)]


@pytest.mark.parametrize(
    ("paths", "right", "wrong"),
    [
        ([EAST], "Right", ["west", "up", "apart", "clockwise"]),
        ([line(100 + 250j, 250 + 100j)], "north-east", ["south", "northwest"]),
        ([WEST, EAST], "diverging", ["together", "east", "clockwise"]),
        (ROWS, "apart", ["together"]),
        (turned(RAYS), "converging", ["apart", "counterclockwise"]),
        (gyre(), "clockwise", ["anti-clockwise", "apart", "east"]),
        (gyre(count=3, gap=-4, clockwise=False), "counterclockwise", ["clockwise"]),
    ],
)
def test_arrows_have_a_direction(paths, right, wrong):
    edit = drawn(paths)
    assert Arrows(direction=right).measure(edit).holds is True
    for direction in wrong:
        assert Arrows(direction=direction).measure(edit).holds is False, direction


def test_two_heads_give_no_direction():
    edit = drawn([line(100 + 160j, 280 + 160j)], style="double")
    assert Arrows(direction="east").measure(edit).holds is False
    assert Arrows(direction="apart").measure(edit).holds is None


def test_a_question_about_some_of_the_arrows_is_left_open():
    assert Arrows(direction="east").measure(drawn([WEST, EAST], [WEST, EAST])).holds is None


def test_rotation_follows_arrows():
    check = Rotation(sense="clockwise")
    assert check.measure(drawn(gyre(count=1))).holds is True
    assert check.measure(drawn(gyre(clockwise=False))).holds is False
    assert check.measure(drawn(gyre()[:3] + turned(gyre()[3:]))).holds is False
    assert check.measure(drawn(gyre(), gyre(), style="none")).holds is False


@pytest.mark.parametrize(
    ("paths", "reference", "holds"),
    [
        (gyre(radii=(100, 90), count=3, phase=50), gyre(), True),
        (gyre(clockwise=False), gyre(), False),
        (gyre()[:2], gyre(), False),
        (gyre(60 + 60j, (45, 45), 2), gyre(), False),
        ([WEST + 12j, EAST + 10], [WEST, EAST], True),
        (turned([WEST, EAST]), [WEST, EAST], False),
        ([EAST], [WEST, EAST], False),
        ([WEST - 130j, EAST - 130j], [WEST, EAST], False),
        ([], [WEST, EAST], False),
    ],
)
def test_arrows_are_compared_with_the_references(paths, reference, holds):
    assert arrows_like_reference(drawn(paths, reference)).holds is holds


def test_a_reference_that_is_not_mainly_arrows_is_left_alone():
    reference = with_arrows(MAP, [EAST])
    ImageDraw.Draw(reference).ellipse((20, 20, 150, 130), "white")
    assert arrows_like_reference(scene(MAP, MAP, reference)) is None


def test_a_task_can_ask_for_arrows(tmp_path):
    MAP.save(tmp_path / "map.png")
    given = task({"type": "arrows", "direction": "west"}, input=tmp_path / "map.png")
    (item,) = verify_edit(given, with_arrows(MAP, [EAST])).items
    assert item.answer == "no"
    assert "points east" in item.reason
    assert "west" in item.advice
