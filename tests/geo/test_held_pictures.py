import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import Base

from rover_agent import RoverError, verify_edit
from rover_agent.geo.task_files import read_task
from rover_agent.geo.task_scenes import input_of
from rover_agent.media.access import Access
from tests.fakes import LEFT, RIGHT, picture

CHECK = {"type": "area_change", "cover": "blue", "direction": "increase"}
TASK = {"instruction": "Add.", "rubric": [{"question": "More blue?", "check": CHECK}]}
HEIGHTS = np.arange(40 * 60, dtype=np.uint16).reshape(40, 60) * 7 + 1000


def raster(given):
    return input_of(read_task(TASK | {"input": given}, Access()))


def assert_alike(held, file):
    assert (held.size, held.pixel, held.stretch) == (file.size, file.pixel, file.stretch)
    np.testing.assert_array_equal(held.picture, file.picture)
    np.testing.assert_array_equal(held.values, file.values)
    np.testing.assert_array_equal(held.valid, file.valid)


def sideways():
    exif = Image.Exif()
    exif[Base.Orientation] = 6
    return {"exif": exif}


def see_through():
    image = picture(cup=LEFT).convert("RGBA")
    image.paste((0, 0, 0, 0), RIGHT)
    return image


@pytest.mark.parametrize(
    ("name", "image", "options"),
    [
        ("turned.jpg", picture(cup=LEFT), sideways()),
        ("clear.png", see_through(), {}),
        ("palette.png", picture(cup=LEFT).quantize(4), {"transparency": 0}),
        ("deep.png", Image.fromarray(HEIGHTS), {}),
        ("deep_turned.png", Image.fromarray(HEIGHTS), sideways()),
        ("deep_clear.png", Image.fromarray(HEIGHTS), {"transparency": 1007}),
        ("deep_turned.tif", Image.fromarray(HEIGHTS), sideways()),
        ("float.tif", Image.fromarray(HEIGHTS / np.float32(3) - 900), {}),
    ],
)
def test_an_opened_picture_and_its_bytes_read_as_its_file(tmp_path, name, image, options):
    path = tmp_path / name
    image.save(path, **options)
    with Image.open(path) as opened:
        assert_alike(raster(opened), raster(path))
    assert_alike(raster(path.read_bytes()), raster(path))


def test_an_opened_geotiff_keeps_its_projection_and_voids(tmp_path):
    rasterio = pytest.importorskip("rasterio")
    path = tmp_path / "dem.tif"
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(30, 0, 0, 0, -30, 0)}
    with rasterio.open(path, "w", "GTiff", 60, 40, 1, dtype="int16", nodata=1007, **place) as file:
        file.write(HEIGHTS.astype(np.int16), 1)
    with Image.open(path) as opened:
        held = raster(opened)
    assert_alike(held, raster(path))
    assert held.pixel == (30, 30) and not held.valid.all()


@pytest.mark.parametrize("kind", ["uint16", "int16", "int64", "float64", ">u2"])
def test_an_array_keeps_its_heights(kind):
    np.testing.assert_array_equal(raster(HEIGHTS.astype(kind)).values, HEIGHTS)


def test_a_masked_array_has_voids():
    valid = raster(np.ma.masked_less(HEIGHTS[None], 2000)).valid
    np.testing.assert_array_equal(valid, HEIGHTS >= 2000)


def test_a_region_is_a_held_mask_or_a_box():
    mask = np.zeros((240, 320), bool)
    mask[:, :160] = True
    given = TASK | {"input": picture(), "region": mask}
    assert verify_edit(given, picture(cup=LEFT)).passed
    assert verify_edit(given, picture(cup=RIGHT)).consistency < 60
    box = read_task(TASK | {"region": np.array([0, 0, 160, 240])}, Access())
    assert box.task.region == (0, 0, 160, 240)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"input": np.zeros((9, 9, 9))}, "input: An image array holds"),
        ({"reference": b"no picture"}, "reference: "),
        ({"input": np.zeros((9, 9, 4)), "bands": {"nir": 4}}, "`bands` numbers"),
    ],
)
def test_what_is_no_picture_is_refused_by_its_field(fields, message):
    with pytest.raises(RoverError, match=message):
        verify_edit(TASK | fields, picture())
