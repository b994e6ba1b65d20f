"""Photos with odd metadata, deep samples or a camera's raw data."""

import io
import struct
import sys
import zlib

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageFile, PngImagePlugin
from PIL.ExifTags import GPS, IFD, Base

from rover_agent import RoverError, load_image
from rover_agent.media.decode import encode
from tests.fakes import LEFT, picture
from tests.helpers import names

IMAGE = picture(cup=LEFT)
SIDEWAYS = IMAGE.transpose(Image.Transpose.ROTATE_90)
GRAINY = Image.fromarray(np.random.default_rng(0).integers(0, 256, (64, 80, 3), np.uint8))


def difference(first, second):
    return np.abs(np.asarray(first, float) - np.asarray(second)).mean()


def turned_exif():
    exif = Image.Exif()
    exif[Base.Orientation] = 6
    exif[Base.ResolutionUnit] = 2
    exif[Base.XResolution] = 72.0
    exif.get_ifd(IFD.Exif)[Base.DateTimeOriginal] = "2011:05:04 10:00:00"
    exif.get_ifd(IFD.GPSInfo)[GPS.GPSAltitude] = 12.0
    return exif.tobytes()


def with_signed_altitude(data):
    data = data.replace(struct.pack(">HHI", 6, 5, 1), struct.pack(">HHI", 6, 10, 1))
    return data.replace(struct.pack(">ii", 12, 1), struct.pack(">ii", -12, 1))


def tiff(samples, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, samples, **options)
    return file.getvalue()


def chunk(kind, content):
    body = kind + content
    return struct.pack(">I", len(content)) + body + struct.pack(">I", zlib.crc32(body))


def deep_colour_png(samples):
    height, width, _ = samples.shape
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in samples)
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 16, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("opened", [False, True])
def test_a_turned_photo_with_tags_that_cannot_be_written_back(kind, opened):
    data = encode(SIDEWAYS, kind, exif=with_signed_altitude(turned_exif()))
    assert difference(load_image(Image.open(io.BytesIO(data)) if opened else data), IMAGE) < 2


def test_a_turned_avif_with_such_tags_keeps_its_time(memory):
    data = with_signed_altitude(encode(SIDEWAYS, "AVIF", exif=turned_exif()))
    assert difference(load_image(data), IMAGE) < 2
    memory.remember(data)
    assert memory.find("cup")[0].seen_at.year == 2011


@settings(max_examples=300)
@given(
    st.sampled_from(["JPEG", "PNG", "WEBP"]), st.integers(6, 140), st.binary(min_size=1, max_size=4)
)
@pytest.mark.filterwarnings("ignore")
def test_no_damage_to_the_tags_costs_the_photo(kind, at, noise):
    exif = turned_exif()
    damaged = exif[:at] + noise + exif[at + len(noise) :]
    assert sorted(load_image(encode(GRAINY, kind, exif=damaged)).size) == [64, 80]


@pytest.mark.parametrize(
    "segment", [b"\xff\xe0\0\x07JFIF\0", b"\xff\xe2\0\x0eICC_PROFILE\0"], ids=["JFIF", "ICC"]
)
def test_a_short_segment_costs_neither_the_photo_nor_its_orientation(segment):
    data = encode(SIDEWAYS, "JPEG", exif=turned_exif())
    assert difference(load_image(data[:2] + segment + data[2:]), IMAGE) < 2


def test_png_text_that_is_damaged_or_huge():
    text = PngImagePlugin.PngInfo()
    text.add_text("Comment", "checked")
    damaged = encode(SIDEWAYS, "PNG", pnginfo=text, exif=turned_exif()).replace(
        b"checked", b"changed"
    )
    assert load_image(damaged).tobytes() == IMAGE.tobytes()
    text.add_text("Comment", "x" * 5_000_000, zip=True)
    assert load_image(encode(IMAGE, "PNG", pnginfo=text)).tobytes() == IMAGE.tobytes()


def test_a_tiff_with_stray_pointers():
    tags = [(Base.Orientation, "H", 1, 6), (65000, "I", 1, 8), (Base.XMLPacket, "s", 0, "<x/>")]
    data = tiff(np.asarray(SIDEWAYS), extratags=tags, byteorder="<")
    data = data.replace(struct.pack("<HH", 65000, 4), struct.pack("<HH", IFD.Interop, 4))
    assert load_image(data).tobytes() == IMAGE.tobytes()


JPEG_OPTIONS = [
    {},
    {"subsampling": 0, "quality": 95},
    {"optimize": True},
    {"restart_marker_rows": 1},
    {"progressive": True},
]


@pytest.mark.parametrize("options", JPEG_OPTIONS, ids=str)
@pytest.mark.parametrize(
    "image", [IMAGE, GRAINY, GRAINY.convert("L")], ids=["flat", "grainy", "grey"]
)
@pytest.mark.parametrize("lost", [1, 2])
def test_a_jpeg_without_its_end_marker_is_whole(image, options, lost):
    data = encode(image, "JPEG", **options)
    assert load_image(data[:-lost]).tobytes() == load_image(data).tobytes()
    assert not ImageFile.LOAD_TRUNCATED_IMAGES


@pytest.mark.parametrize("options", JPEG_OPTIONS, ids=str)
def test_a_jpeg_that_lacks_pixels_is_refused(options):
    data = encode(GRAINY, "JPEG", **options)
    markers = [at for at in range(700, len(data) - 2) if data[at] == 255 and data[at + 1]]
    for length in [*range(700, len(data) - 12, 97), len(data) - 12, *markers]:
        with pytest.raises(RoverError, match="cut off"):
            load_image(data[:length])


def warm_patch(cool, warm, dtype):
    samples = np.full((240, 320), cool, dtype)
    samples[60:140, 20:80] = warm
    return samples


@pytest.mark.parametrize(
    ("samples", "kind"),
    [
        (warm_patch(29500, 30900, np.uint16), "PNG"),
        (warm_patch(29500, 37300, np.uint16), "PNG"),
        (warm_patch(7900, 8100, np.uint16), "TIFF"),
        (warm_patch(-300, -280, np.int32), "TIFF"),
        (warm_patch(295.2, 309.4, np.float32), "TIFF"),
        (warm_patch(21.0, 36.0, np.float32), "TIFF"),
    ],
    ids=range(6),
)
@pytest.mark.parametrize("has_dead_pixels", [False, True])
def test_a_sensors_narrow_range_gets_contrast(samples, kind, has_dead_pixels):
    samples = samples.copy()
    if has_dead_pixels:
        samples[5, 5:7] = (0, 65535)
    for source in (encode(Image.fromarray(samples), kind), samples):
        shown = load_image(source)
        assert (shown.getpixel((200, 100))[0], shown.getpixel((50, 100))[0]) == (0, 255)


@pytest.mark.parametrize("void", [np.nan, -9999, -3.4e38])
def test_voids_do_not_flatten_the_rest(void):
    samples = warm_patch(900, 1000, np.float32)
    samples[:30] = void
    shown = load_image(tiff(samples))
    assert shown.getpixel((50, 100))[0] - shown.getpixel((200, 100))[0] > 200


def test_ordinary_deep_photos_stay_as_they_are():
    hazy = np.linspace(120, 150, 64).astype(np.uint8)[None].repeat(8, axis=0)
    widened = Image.fromarray(hazy.astype(np.uint16) * 257)
    assert difference(load_image(encode(widened, "PNG")).convert("L"), hazy) == 0
    grey = np.linspace(12000, 45000, 64).astype(np.uint16)[None]
    assert difference(load_image(tiff(grey)).convert("L"), grey / 257) < 0.5
    colour = np.asarray(IMAGE, np.uint16) * 256 + 100
    for data in (deep_colour_png(colour), tiff(colour)):
        assert load_image(data).tobytes() == IMAGE.tobytes()


@pytest.mark.parametrize(
    "write",
    [deep_colour_png, tiff, lambda samples: tiff(samples, compression="zlib", byteorder=">")],
)
def test_twelve_bit_colour_is_not_black(write):
    assert difference(load_image(write(np.asarray(IMAGE, np.uint16) * 16)), IMAGE) < 1


def test_a_tiffs_leading_thumbnail_is_passed_over():
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        writer.write(np.asarray(IMAGE.reduce(8)), subfiletype=1)
        writer.write(np.asarray(IMAGE))
    assert load_image(file.getvalue()).tobytes() == IMAGE.tobytes()


def dng(orientation=1):
    """A thumbnail, and under it the sensor's mosaic: red, green / green, blue."""
    light = (np.asarray(IMAGE) / 255) ** 2.2 * 65535
    rows, columns = np.indices(light.shape[:2])
    mosaic = light[rows, columns, rows % 2 + columns % 2].astype(np.uint16)
    camera = [(Base.DNGVersion, "B", 4, (1, 4, 0, 0)), (Base.Orientation, "H", 1, orientation)]
    pattern = [(Base.CFARepeatPatternDim, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        writer.write(np.asarray(IMAGE.reduce(4)), subfiletype=1, subifds=1, extratags=camera)
        writer.write(mosaic, photometric="cfa", extratags=pattern)
    return file.getvalue()


def test_raw_is_developed_in_full(memory, tmp_path):
    pytest.importorskip("rawpy")
    (tmp_path / "a.dng").write_bytes(dng())
    developed = load_image(tmp_path / "a.dng")
    assert developed.size == IMAGE.size
    assert np.argmax(developed.getpixel((50, 100))) == 2
    assert load_image(dng(orientation=6)).size == IMAGE.size[::-1]


@pytest.mark.parametrize("has_rawpy", [True, False])
def test_raw_that_cannot_be_read_is_reported(memory, photos, monkeypatch, has_rawpy):
    if has_rawpy:
        pytest.importorskip("rawpy")
    else:
        monkeypatch.setitem(sys.modules, "rawpy", None)
    files = {
        "a.dng": dng()[:-50_000],
        "b.CR3": b"\0\0\0\x18ftypcrx ".ljust(500, b"\0"),
        "c.nef": encode(IMAGE.reduce(4), "TIFF"),
        "fuji": b"FUJIFILMCCD-RAW ".ljust(500, b"\0"),
        "renamed.tif": dng()[:-50_000],
    }
    for name, content in files.items():
        (photos / name).write_bytes(content)
    report = memory.remember(photos)
    assert names(report.added) == ["desk.png", "hall.png", "shelf.png"]
    assert names(report.failed) == list(files)
    remedy = "Export it as JPEG" if has_rawpy else ".[raw]"
    assert all("camera raw" in f.reason and remedy in f.reason for f in report.failed)
