import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from rover_agent.geo.fakes.finding import find_fakes
from rover_agent.geo.fakes.painting import standard_fakes
from rover_agent.geo.rasters import hillshade
from rover_agent.geo.scene import Scene
from rover_agent.media.rasters import Raster

SIDE = 384
SAND = (225, 205, 160)
WATER = (25, 60, 90)
ROWS, COLUMNS = np.mgrid[:SIDE, :SIDE]
RADIUS = np.hypot(ROWS - SIDE / 2, COLUMNS - SIDE / 2)


def noise(scale, seed):
    values = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=ROWS.shape), scale)
    return values / values.std()


def picture_of(levels):
    return Image.fromarray(np.clip(levels, 0, 255).round().astype(np.uint8))


def painted(picture, colour, opacity):
    levels = np.asarray(picture, float)
    return picture_of(levels + opacity[..., None] * (np.asarray(colour) - levels))


def blob(radius, blur=0.6):
    return ndimage.gaussian_filter((radius * (1 + 0.15 * noise(14, 3)) > RADIUS) * 1.0, blur)


def lettered(picture, text="DRIED UP", size=28, colour="white", angle=0, plate=None, **options):
    layer = Image.new("RGBA", picture.size)
    draw = ImageDraw.Draw(layer)
    font = ImageFont.load_default(size)
    if plate:
        left, top, right, bottom = draw.textbbox((192, 192), text, font, "mm")
        draw.rounded_rectangle((left - 12, top - 10, right + 12, bottom + 10), 8, plate)
    draw.text((192, 192), text, colour, font, "mm", **options)
    layer = layer.rotate(angle, Image.Resampling.BICUBIC)
    return Image.alpha_composite(picture.convert("RGBA"), layer).convert("RGB")


def stencil(method, *arguments, angle=0):
    mask = Image.new("L", (SIDE, SIDE))
    getattr(ImageDraw.Draw(mask), method)(*arguments, fill=255)
    return np.asarray(mask.rotate(angle, Image.Resampling.BICUBIC)) / 255


def delivered(picture):
    toned = picture_of(np.asarray(picture) * [1.03, 1, 0.97] + 3)
    buffer = io.BytesIO()
    toned.resize((1024, 1024), Image.Resampling.LANCZOS).save(buffer, "JPEG", quality=85)
    return Image.open(buffer).convert("RGB")


def fakes_in(before, after):
    return find_fakes(Scene(Raster(before, before.size), Raster(after, after.size)))


def kinds_in(before, after):
    return [fake.kind for fake in fakes_in(before, after)]


def assert_finds(kind, before, after, honest=None):
    """The fake is what `after` adds to `honest`, and the mask must cover that and little else."""
    fakes = fakes_in(before, after)
    assert {fake.kind for fake in fakes} == {kind}
    mask = np.any([fake.mask for fake in fakes], axis=0)
    added = np.abs(np.asarray(after, int) - np.asarray(honest or before)).max(axis=2) > 8
    assert mask[added].mean() > 0.98
    assert ndimage.maximum_filter(added, 41)[mask].mean() > 0.95


LAND = picture_of((110, 125, 80) + (9 * noise(1, 0) + 12 * noise(7, 1))[..., None])
SEA = 215 + 8 * noise(10, 2) > COLUMNS
COAST = painted(LAND, WATER, SEA)
BOX = (120, 140, 260, 240)


@pytest.mark.parametrize(
    "style",
    [
        {},
        {"text": "lake has shrunk", "size": 18, "colour": "black"},
        {"text": "GLACIER\nRETREAT", "colour": "red"},
        {"stroke_width": 2, "stroke_fill": "black"},
        {"stroke_width": 1.5},
        {"colour": "black", "plate": "white"},
        {"angle": 30},
        {"angle": 90},
    ],
    ids=str,
)
def test_a_label_is_found_whole(style):
    assert_finds("text", LAND, lettered(LAND, **style))


def test_a_label_on_an_honest_change_is_the_only_fake():
    dried = painted(LAND, SAND, blob(130))
    assert_finds("text", LAND, lettered(dried, colour="black", plate="white"), dried)


def test_lettering_that_moves_or_is_erased_is_not_new():
    labelled = lettered(LAND, "Sandstone", colour="black")
    dropped = np.roll(labelled, 45, axis=0)
    faulted = painted(labelled, dropped, COLUMNS > 20 + 0.3 * ROWS)
    assert kinds_in(labelled, faulted) == []
    assert kinds_in(labelled, LAND) == []


@pytest.mark.parametrize(
    "fill",
    [SAND, SAND + 12 * noise(1, 4)[..., None], np.roll(LAND, 90, axis=1)[::-1] * 1.5],
    ids=["flat", "noise", "texture"],
)
@pytest.mark.parametrize(
    "opacity",
    [
        stencil("rectangle", BOX, angle=25),
        stencil("rounded_rectangle", BOX, 20),
        ndimage.gaussian_filter(stencil("ellipse", BOX), 2),
    ],
    ids=["turned", "rounded", "feathered oval"],
)
def test_a_pasted_shape_is_found_whole(fill, opacity):
    assert_finds("shape", LAND, painted(LAND, fill, opacity))


@pytest.mark.parametrize("method", ["rectangle", "ellipse"])
def test_a_shape_that_is_clipped_to_the_water_is_found(method):
    assert_finds("shape", COAST, painted(COAST, SAND, stencil(method, BOX) * SEA))


def test_a_shape_on_an_honest_change_is_the_only_fake():
    dried = painted(LAND, SAND, blob(150))
    assert_finds("shape", LAND, painted(dried, WATER, stencil("ellipse", BOX)), dried)


@pytest.mark.parametrize(
    ("kind", "colour", "opacity"),
    [
        ("cloud", (250, 250, 250), blob(70, blur=8)),
        ("cloud", (220, 220, 225), 0.5 * np.exp(-((RADIUS / 60) ** 2))),
        ("shadow", (0, 0, 0), 0.55 * blob(70, blur=8)),
    ],
    ids=["cloud", "haze", "shadow"],
)
def test_a_veil_is_found_with_its_rim(kind, colour, opacity):
    assert_finds(kind, LAND, painted(LAND, colour, opacity))


def arrows():
    edit = LAND.copy()
    draw = ImageDraw.Draw(edit)
    for x in range(60, 330, 30):
        draw.line((x, 210, x, 185), "red", 4)
        draw.polygon([(x - 9, 188), (x + 9, 188), (x, 172)], "red")
    return edit


HONEST = {
    "unchanged": LAND,
    "lobe": painted(LAND, SAND, blob(70)),
    "soft-edged water": painted(LAND, WATER, blob(70, blur=5)),
    "salt flat": painted(LAND, (240, 238, 232), blob(70, blur=1.5)),
    "burn scar": painted(LAND, (0, 0, 0), 0.6 * blob(70)),
    "floes": painted(LAND, (240, 240, 245), (noise(4, 5) > 0.7) * blob(110)),
    "contours": painted(LAND, (90, 40, 10), np.abs(noise(25, 6) % 0.7) < 0.06),
    "houses": painted(LAND, SAND, (ROWS % 44 < 22) & (COLUMNS % 32 < 22) & (RADIUS < 130)),
    "one straight cut": painted(LAND, SAND, blob(80) * (ROWS > 190)),
    "arrows": arrows(),
}


@pytest.mark.parametrize("name", HONEST)
def test_an_honest_change_is_no_fake(name):
    assert kinds_in(LAND, HONEST[name]) == []


def test_a_round_lake_may_grow_or_shrink():
    small = painted(LAND, WATER, RADIUS < 60)
    large = painted(LAND, WATER, RADIUS < 90)
    assert kinds_in(small, large) == []
    assert kinds_in(large, small) == []


def test_soft_snow_that_follows_the_relief_is_no_cloud():
    heights = noise(25, 7) + 0.1 * noise(5, 8)
    shading = hillshade(heights)[..., None]
    relief = picture_of(shading * (150, 170, 120))
    snow = painted(relief, 170 + 85 * shading, np.clip(2 * (heights - 0.4), 0, 1))
    assert kinds_in(relief, snow) == []


def test_a_later_picture_within_a_box_is_no_shape():
    later = np.asarray(LAND) * [1.3, 1.1, 1] + 10 * noise(2, 9)[..., None]
    assert kinds_in(LAND, painted(LAND, later, stencil("rectangle", BOX))) == []


def test_a_scene_without_an_input_has_no_fakes():
    assert find_fakes(Scene(None, Raster(lettered(LAND), LAND.size))) == []


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("label", "text"),
        ("rectangle", "shape"),
        ("oval", "shape"),
        ("cloud", "cloud"),
        ("shadow", "shadow"),
    ],
)
def test_the_standard_fakes_are_found_as_editors_deliver_them(name, kind):
    fake = standard_fakes(LAND, None, SAND)[name]
    assert kinds_in(LAND, delivered(fake)) == [kind]


def test_the_standard_fakes_lie_where_the_reference_changed_things():
    where = np.zeros((50, 50), bool)
    where[5:15, 30:45] = True
    fakes = standard_fakes(LAND, where, SAND)
    assert fakes == standard_fakes(LAND, where, SAND)
    assert fakes["oval"].getpixel((288, 77)) == SAND
    assert (np.asarray(fakes.pop("tint")) != np.asarray(LAND)).any(axis=2).mean() > 0.99
    for fake in fakes.values():
        changed = (np.asarray(fake) != np.asarray(LAND)).any(axis=2)
        assert ndimage.center_of_mass(changed) == pytest.approx((77, 288), abs=15)


@pytest.mark.parametrize("size", [(8, 8), (700, 9), (9, 700)])
def test_tiny_and_narrow_pictures_can_be_faked_and_searched(size):
    picture = LAND.resize(size)
    for fake in standard_fakes(picture, np.zeros((4, 4), bool)).values():
        assert fake.size == size
        fakes_in(picture, fake)
