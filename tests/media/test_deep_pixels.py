"""16-bit files that Pillow alone would show wrongly."""

import io
import sys

import numpy as np
import pytest
import tifffile
from PIL import Image

from rover_agent import RoverError, load_image
from rover_agent.media.decode import encode

COLOUR = np.random.default_rng(0).integers(0, 65536, (24, 40, 3), np.uint16)
OPAQUE = np.dstack([COLOUR, np.full((24, 40), 65535, np.uint16)])
PIXEL_SCALE = (33550, "d", 3, (30.0, 30.0, 0.0))


def tiff(samples, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, samples, **options)
    return file.getvalue()


def planar_tiff(samples, **options):
    return tiff(np.moveaxis(samples, -1, 0), planarconfig="separate", **options)


def shown(source):
    return np.asarray(load_image(source))


@pytest.mark.parametrize("byteorder", "<>")
@pytest.mark.parametrize("layout", [{}, {"rowsperstrip": 5}, {"tile": (16, 16)}], ids=str)
@pytest.mark.parametrize("samples", [COLOUR, COLOUR >> 4, OPAQUE], ids=["16", "12", "alpha"])
def test_uncompressed_planes_look_as_interleaved_colour(samples, layout, byteorder):
    options = {"photometric": "rgb", "byteorder": byteorder, **layout}
    assert np.array_equal(shown(planar_tiff(samples, **options)), shown(tiff(samples, **options)))


def test_planes_that_the_caller_opened_are_read_too():
    with Image.open(io.BytesIO(planar_tiff(COLOUR, photometric="rgb"))) as opened:
        assert np.array_equal(shown(opened), COLOUR >> 8)


def test_planes_of_ink_are_refused_with_the_cause():
    with pytest.raises(RoverError, match="uncompressed 16-bit planes"):
        load_image(planar_tiff(OPAQUE, photometric="separated"))


@pytest.mark.parametrize("byteorder", "<>")
@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("bits", [12, 16])
def test_zero_is_white_where_the_file_says_so(bits, compression, byteorder):
    grey = COLOUR[..., 0] >> (16 - bits)
    data = tiff(grey, photometric="miniswhite", compression=compression, byteorder=byteorder)
    assert np.array_equal(shown(data), 255 - shown(tiff(grey)))


@pytest.mark.parametrize("has_gdal", [True, False])
def test_zero_is_white_in_a_raster_too(monkeypatch, has_gdal):
    if not has_gdal:
        monkeypatch.setitem(sys.modules, "rasterio", None)
    grey = COLOUR[..., 0]
    data = tiff(grey, photometric="miniswhite", extratags=[PIXEL_SCALE])
    assert np.abs(shown(data)[..., 0] - (255 - grey / 257)).max() <= 1


def test_a_border_of_zeros_leaves_a_thermal_picture_its_contrast():
    thermal = np.random.default_rng(0).integers(29000, 29600, (60, 80), np.uint16)
    bordered = shown(encode(Image.fromarray(np.pad(thermal, 8)), "PNG"))
    assert np.array_equal(bordered[8:-8, 8:-8], shown(thermal))
    assert np.ptp(bordered[8:-8, 8:-8]) == 255
    assert not bordered[:8].any()


def test_flat_objects_on_black_stay_apart_from_it():
    values = np.uint16([[0, 1000, 1001]]).repeat(20, axis=0).repeat(20, axis=1)
    black, first, second = shown(encode(Image.fromarray(values), "PNG"))[0, ::20, 0]
    assert black == 0 and min(first, second) > 200
