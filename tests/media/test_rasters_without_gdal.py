"""GeoTIFFs on an install that has Pillow alone."""

import io
import sys

import numpy as np
import pytest
import tifffile

from rover_agent import RoverError, load_image

PIXEL_SCALE = (33550, "d", 3, (30.0, 30.0, 0.0))
COLOUR = np.random.default_rng(0).integers(0, 65536, (24, 32, 3), np.uint16)
BYTES = (COLOUR >> 8).astype(np.uint8)
OPAQUE = np.dstack([COLOUR, np.full((24, 32), 65535, np.uint16)])
GREY = COLOUR[..., 0]


def tiff(samples, tags=(PIXEL_SCALE,), **options):
    file = io.BytesIO()
    tifffile.imwrite(file, samples, extratags=tags, **options)
    return file.getvalue()


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize(
    ("samples", "options"),
    [
        (COLOUR, {}),
        (COLOUR >> 4, {"byteorder": ">"}),
        (COLOUR, {"tile": (16, 16)}),
        (OPAQUE, {"photometric": "rgb", "extrasamples": ["unassalpha"]}),
        (OPAQUE >> 1, {"photometric": "rgb", "extrasamples": ["unspecified"]}),
        (GREY.astype(np.uint32) << 16, {}),
        (GREY.astype(np.int8), {}),
    ],
    ids=range(7),
)
def test_deep_rasters_look_as_with_gdal(monkeypatch, samples, options, compression):
    data = tiff(samples, compression=compression, **options)
    expected = load_image(data).tobytes()
    monkeypatch.setitem(sys.modules, "rasterio", None)
    assert load_image(data).tobytes() == expected


@pytest.mark.parametrize(
    ("samples", "options", "tags"),
    [
        (np.moveaxis(COLOUR, -1, 0), {"photometric": "rgb", "compression": "zlib"}, []),
        (np.dstack([BYTES, BYTES[..., 0]]), {"photometric": "separated"}, []),
        (np.dstack([BYTES, BYTES]), {"photometric": "rgb", "extrasamples": [0, 0, 0]}, []),
        (OPAQUE, {"photometric": "rgb", "extrasamples": ["assocalpha"]}, []),
        (BYTES[..., 0], {"photometric": "miniswhite"}, []),
        (BYTES, {}, [(274, "H", 1, 3)]),
    ],
    ids=["planes", "cmyk", "six bands", "premultiplied", "white is zero", "turned"],
)
def test_rarer_rasters_look_as_photos(monkeypatch, samples, options, tags):
    expected = load_image(tiff(samples, tags, **options)).tobytes()
    monkeypatch.setitem(sys.modules, "rasterio", None)
    assert load_image(tiff(samples, [*tags, PIXEL_SCALE], **options)).tobytes() == expected


@pytest.mark.parametrize(
    ("samples", "options", "refused"),
    [
        (np.moveaxis(COLOUR, -1, 0), {"photometric": "rgb"}, False),
        (GREY.astype(np.float32), {"byteorder": ">", "compression": "zlib"}, True),
        (GREY.astype(np.float32), {"byteorder": ">"}, False),
    ],
    ids=range(3),
)
def test_only_what_pillow_would_misread_is_refused(monkeypatch, samples, options, refused):
    data = tiff(samples, **options)
    expected = load_image(data).tobytes()
    monkeypatch.setitem(sys.modules, "rasterio", None)
    if refused:
        with pytest.raises(RoverError, match=r"\.\[geo\]"):
            load_image(data)
    else:
        assert load_image(data).tobytes() == expected
