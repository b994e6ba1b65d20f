"""Bands, scales and nodata, read alike by the memory and by the verifier."""

import sys

import numpy as np
import pytest
import rasterio
from PIL import Image
from rasterio.enums import ColorInterp

from rover_agent import RoverError, load_image, verify_edit
from rover_agent.geo.rasters import read_raster
from rover_agent.media.access import Access
from rover_agent.media.sources import Source
from tests.helpers import names

CHECK = {"type": "area_change", "cover": "water", "direction": "decrease"}
TASK = {"instruction": "Dry it.", "rubric": [{"question": "Less?", "check": CHECK}]}
# Reflectance times 10,000. "other" stands for any band that has no role.
FOREST = {"blue": 200, "green": 600, "red": 300, "nir": 3500, "swir": 1500, "other": 900}
WATER = {"blue": 1300, "green": 600, "red": 200, "nir": 80, "swir": 40, "other": 900}
IN_LAKE = (30, 60)
ON_LAND = (110, 20)


def lake(water, land, width=90, dtype=np.uint16):
    bands = np.empty((len(land), 120, 120), dtype)
    bands[:] = np.array(land)[:, None, None]
    bands[:, 30:90, 15 : 15 + width] = np.array(water)[:, None, None]
    return bands


def reflectance(order, width=90):
    roles = order.split()
    return lake([WATER[role] for role in roles], [FOREST[role] for role in roles], width)


def write(path, bands, options=None, **attributes):
    count, height, width = bands.shape
    place = rasterio.Affine(30, 0, 0, 0, -30, 0)
    with rasterio.open(
        path, "w", "GTiff", width, height, count, "EPSG:32633", place, bands.dtype, **options or {}
    ) as file:
        for name, value in attributes.items():
            setattr(file, name, value)
        file.write(bands)
    return path


def measured(path):
    return read_raster(Source.of_file(path, Access()), {})


def forest_ndvi(path):
    nir, red = (measured(path).bands[role][ON_LAND[::-1]] for role in ("nir", "red"))
    return (nir - red) / (nir + red)


def shrinks_by_two_thirds(before, after):
    (item,) = verify_edit(TASK | {"input": before}, after).items
    return item.answer == "yes" and item.value == pytest.approx(-60 * 60 * 900 / 1e6, rel=0.05)


@pytest.mark.parametrize(
    ("described", "order"),
    [
        ("SR_B1,SR_B2,SR_B3,SR_B4,SR_B5,SR_B6,SR_B7", "other blue green red nir swir other"),
        ("SR_B2,SR_B3,SR_B4,SR_B5", "blue green red nir"),
        ("SR_B1,SR_B2,SR_B3,SR_B4,SR_B5,SR_B7", "blue green red nir swir other"),
        ("SR_B1,SR_B2,SR_B3,SR_B4,SR_B5,ST_B6,SR_B7", "blue green red nir swir other other"),
        ("LC09_SR_B1,LC09_SR_B2,LC09_SR_B3,LC09_SR_B4,LC09_SR_B5", "other blue green red nir"),
        ("B2,B3,B4,B5,B6,B8,B10,B11", "blue green red nir swir other other other"),
        ("B02,B03,B04,B08", "blue green red nir"),
        ("B4,B3,B2,B8", "red green blue nir"),
        ("B02_20m,B03_20m,B04_20m,B05_20m,B8A_20m,B11_20m", "blue green red other nir swir"),
        ("sur_refl_b01,sur_refl_b02,sur_refl_b03,sur_refl_b04", "red nir blue green"),
        ("coastal_blue,blue,green,red,rededge,nir", "other blue green red other nir"),
        ("Near-Infrared,Band 3 - Red,Green (560 nm),B1 (Blue)", "nir red green blue"),
        ("N,R,G,B", "nir red green blue"),
        (",,,,,", "blue green red nir swir other"),
    ],
)
def test_band_names_are_followed(tmp_path, described, order):
    path = write(tmp_path / "a.tif", reflectance(order), descriptions=described.split(","))
    assert forest_ndvi(path) == pytest.approx(0.84, abs=0.01)
    shown = load_image(path)
    assert np.argsort(shown.getpixel(IN_LAKE)).tolist() == [0, 1, 2]
    assert np.argsort(shown.getpixel(ON_LAND)).tolist() == [2, 0, 1]
    assert shown.tobytes() == measured(path).picture.tobytes()


@pytest.mark.parametrize("is_stated", [True, False])
def test_blue_green_red_and_infrared(memory, tmp_path, is_stated):
    colours = [ColorInterp.blue, ColorInterp.green, ColorInterp.red, ColorInterp.undefined]
    stated = {"colorinterp": colours} if is_stated else {}
    before, after = (
        write(tmp_path / f"{width}.tif", reflectance("blue green red nir", width), **stated)
        for width in (90, 30)
    )
    assert shrinks_by_two_thirds(before, after)
    assert not memory.remember(before).failed


@pytest.mark.parametrize("infrared", [0, 12])
def test_near_infrared_is_not_transparency(tmp_path, infrared):
    water = (20, 60, 130, infrared)
    before, after = (
        write(tmp_path / f"{width}.tif", lake(water, (150, 130, 90, 170), width, np.uint8))
        for width in (90, 30)
    )
    assert shrinks_by_two_thirds(before, after)
    assert load_image(before).getpixel(IN_LAKE) == (20, 60, 130)


def test_transparency_is_not_near_infrared(tmp_path):
    bands = lake((20, 60, 130, 255), (150, 130, 90, 255), dtype=np.uint8)
    bands[:, :10] = 0
    raster = measured(write(tmp_path / "a.tif", bands))
    assert not raster.bands
    assert raster.valid.sum() == 110 * 120
    assert raster.picture.getpixel((0, 0)) == (255, 255, 255)


@pytest.mark.parametrize("is_stated", [True, False])
def test_landsats_scale_and_offset(tmp_path, is_stated):
    true = reflectance("other blue green red nir swir other") / 10_000
    stored = np.rint((true + 0.2) / 2.75e-5).astype(np.uint16)
    stored[:, :10] = 0
    stated = {"scales": [2.75e-5] * 7, "offsets": [-0.2] * 7, "nodata": 0} if is_stated else {}
    described = [f"SR_B{number}" for number in range(1, 8)]
    path = write(tmp_path / "a.tif", stored, descriptions=described, **stated)
    assert forest_ndvi(path) == pytest.approx(0.84, abs=0.01)
    assert measured(path).valid.sum() == 110 * 120


def test_heights_are_scaled_and_voids_make_no_cliffs(tmp_path):
    decimetres = lake([1000], [2500], dtype=np.int16)
    decimetres[:, :10] = 32767
    path = write(tmp_path / "a.tif", decimetres, scales=[0.1], offsets=[-20], nodata=32767)
    heights = measured(path).values
    assert (heights.min(), heights.max()) == pytest.approx((80, 230))
    shown = load_image(path)
    assert [shown.getpixel(at)[0] for at in ((0, 0), IN_LAKE, ON_LAND)] == [0, 0, 255]


def test_a_stored_mask_is_nodata(tmp_path):
    path = write(tmp_path / "a.tif", lake((20, 60, 130), (150, 130, 90), dtype=np.uint8))
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True), rasterio.open(path, "r+") as file:
        file.write_mask(np.indices((120, 120))[0] >= 10)
    assert measured(path).valid.sum() == 110 * 120


def test_a_palette_that_is_claimed_but_absent(tmp_path):
    mask = lake([1], [0], dtype=np.uint8)
    path = write(tmp_path / "a.tif", mask, colorinterp=[ColorInterp.palette])
    assert load_image(path).getpixel(IN_LAKE) == (255, 255, 255)


def test_a_large_raster_is_shown_in_full_and_measured_small(tmp_path):
    wide = np.tile(lake([100], [250], dtype=np.float32), (1, 1, 20))
    path = write(tmp_path / "a.tif", wide)
    assert load_image(path).size == measured(path).size == (2400, 120)
    assert measured(path).picture.width == 2048


def test_deep_grey_pictures_are_upright_and_share_one_stretch(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    kelvin = lake([30900], [29500])[0, :100]
    Image.fromarray(np.rot90(kelvin)).save(tmp_path / "a.png", exif=exif)
    before = measured(tmp_path / "a.png")
    assert np.array_equal(before.values, kelvin)
    assert before.picture.tobytes() == load_image(tmp_path / "a.png").tobytes()
    Image.fromarray(lake([30200], [29500])[0]).save(tmp_path / "b.png")
    after = read_raster(Source.of_file(tmp_path / "b.png", Access()), {}, before)
    assert after.picture.getpixel(IN_LAKE)[0] == pytest.approx(128, abs=1)


@pytest.mark.parametrize(
    ("bands", "options", "attributes"),
    [
        (lake((20, 60, 130, 0), (150, 130, 90, 170), dtype=np.uint8), {"compress": "lzw"}, {}),
        (lake((20, 60, 130, 0), (150, 130, 90, 255), dtype=np.uint8), {}, {}),
        (lake((20, 60, 130, 9), (150, 130, 90, 170), dtype=np.uint8), {"photometric": "RGB"}, {}),
        (
            lake((130, 60, 20), (9, 13, 15), dtype=np.uint8),
            {},
            {"descriptions": ["B2", "B3", "B4"]},
        ),
        (lake((20, 60, 130), (255, 255, 255), dtype=np.uint8), {"tiled": True}, {"nodata": 255}),
        (lake([1], [0], dtype=np.uint8), {"nbits": 1}, {}),
        (lake([-5], [2500], dtype=np.int16), {"compress": "deflate"}, {"scales": [-0.1]}),
        (lake([np.nan], [2.5], dtype=np.float32), {"compress": "lzw"}, {"nodata": np.nan}),
        (np.arange(9000, dtype=np.uint16).reshape(1, 3, 3000), {}, {"nodata": 7}),
    ],
    ids=range(9),
)
def test_plain_rasters_look_the_same_without_rasterio(
    tmp_path, monkeypatch, bands, options, attributes
):
    path = write(tmp_path / "a.tif", bands, options, **attributes)
    expected = load_image(path).tobytes()
    monkeypatch.setitem(sys.modules, "rasterio", None)
    assert load_image(path).tobytes() == expected


def test_other_rasters_name_the_extra_and_the_batch_goes_on(memory, photos, monkeypatch):
    path = write(photos / "a.tif", reflectance("blue green red nir"))
    monkeypatch.setitem(sys.modules, "rasterio", None)
    report = memory.remember(photos)
    assert len(report.added) == 3
    assert ".[geo]" in report.failed[0].reason
    with pytest.raises(RoverError, match=r"\.\[geo\]"):
        verify_edit(TASK | {"input": path}, path)


def test_an_edit_is_remembered_under_its_files_name(memory, tmp_path):
    def wide(width):
        bands = lake((20, 60, 130), (150, 130, 90), width, np.uint8)
        return write(tmp_path / f"{width}.tif", bands.repeat(20, axis=2).repeat(4, axis=1))

    after = wide(30)
    verify_edit(TASK | {"input": wide(90)}, after, memory=memory)
    hit = memory.find("changed region")[0]
    assert hit.source == hit.metadata["file"] == str(after)
    assert hit.box == pytest.approx((900, 120, 2100, 360), abs=20)
    assert names(memory.remember(after).unchanged) == ["30.tif"]
    memory.forget(after)
    assert not memory.sources()


def test_an_edit_in_the_tasks_own_band_order_is_remembered_as_shown(memory, tmp_path):
    before, after = (
        write(tmp_path / f"{width}.tif", reflectance("nir blue green red", width))
        for width in (90, 30)
    )
    bands = {"nir": 1, "blue": 2, "green": 3, "red": 4}
    verdict = verify_edit(TASK | {"input": before, "bands": bands}, after, memory=memory)
    assert verdict.items[0].answer == "yes"
    hit = memory.find("changed region")[0]
    assert hit.source.startswith("image:")
    assert hit.metadata["file"] == str(after)
