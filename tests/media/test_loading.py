import io
import json
import os
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageOps

from rover_agent import RoverError, load_image
from rover_agent.media.decode import encode
from tests.fakes import LEFT, picture
from tests.helpers import image_block, names, serving

IMAGE = picture(apple=LEFT)
PNG = encode(IMAGE, "PNG")
BASE64 = image_block(IMAGE)["base64"]
DATA_URL = f"data:image/png;base64,{BASE64}"


@pytest.mark.parametrize(
    "source",
    [
        PNG,
        io.BytesIO(PNG),
        IMAGE,
        np.asarray(IMAGE),
        np.asarray(IMAGE) / 255,
        np.moveaxis(np.asarray(IMAGE), 2, 0),
        DATA_URL,
        image_block(IMAGE),
        {"type": "image_url", "image_url": {"url": DATA_URL}},
        {"type": "image", "source": {"type": "base64", "data": BASE64}},
    ],
    ids=lambda source: type(source).__name__,
)
def test_every_kind_of_source_gives_the_same_pixels(source):
    assert load_image(source).tobytes() == IMAGE.tobytes()


@pytest.mark.parametrize("opened", [False, True])
def test_exif_rotation_is_applied_to_files_and_to_opened_images(opened):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    stored = encode(IMAGE.transpose(Image.Transpose.ROTATE_90), "PNG", exif=exif)
    upright = load_image(Image.open(io.BytesIO(stored)) if opened else stored)
    assert upright.tobytes() == IMAGE.tobytes() == load_image(upright).tobytes()


@pytest.mark.parametrize("top", [1023, 4095, 65535])
def test_deep_samples_keep_their_gradient(top):
    ramp = np.linspace(0, top, 256).astype(np.uint16)[None]
    loaded = np.asarray(load_image(encode(Image.fromarray(ramp), "PNG")), int)
    assert np.abs(loaded[0, :, 0] - np.arange(256)).max() <= 1


@pytest.mark.parametrize(("ink", "backdrop"), [(0, 255), (255, 48)])
def test_artwork_stays_visible_when_transparency_is_flattened(ink, backdrop):
    logo = Image.new("RGBA", (64, 64), (ink, ink, ink, 0))
    logo.paste((ink, ink, ink, 255), (16, 16, 48, 48))
    flat = load_image(logo)
    assert flat.getpixel((0, 0))[0] == backdrop
    assert flat.getpixel((32, 32))[0] == ink


def test_the_awkward_formats_load_upright(data):
    for entry in json.loads((data / "formats" / "labels.json").read_bytes())["images"]:
        image = load_image(data / "formats" / entry["file_name"])
        assert (image.mode, image.size) == ("RGB", (entry["width"], entry["height"])), entry


def test_every_exif_orientation_shows_the_same_scene(data):
    files = sorted((data / "formats" / "exif").glob("[Ll]andscape*"))
    small = [np.asarray(ImageOps.fit(load_image(file), (24, 16)), float) for file in files]
    assert len(small) > 2
    assert all(np.abs(other - small[0]).mean() < 8 for other in small)


def png_claiming(width, height):
    header = b"IHDR" + struct.pack(">II", width, height) + PNG[24:29]
    return PNG[:12] + header + struct.pack(">I", zlib.crc32(header)) + PNG[33:]


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        (b"", "empty"),
        (PNG[: len(PNG) // 2], "cut off"),
        (encode(IMAGE, "JPEG")[:-400], "cut off"),
        (b"just some words, and no picture", "not a readable image"),
        (png_claiming(20_000, 20_000), "too large"),
        (png_claiming(90_000, 90_000), "too large"),
        ("no/such/file.jpg", "not found"),
        (np.zeros(5), "shaped"),
        ({"type": "image"}, "needs `base64` or `url`"),
        (7, "got int"),
    ],
    ids=range(10),
)
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_bad_images_are_explained(source, complaint):
    with pytest.raises(RoverError, match=complaint):
        load_image(source)


@settings(max_examples=150)
@given(
    st.sampled_from(["PNG", "JPEG", "GIF", "WEBP", "TIFF"]),
    st.integers(0, 300),
    st.binary(max_size=3),
)
@pytest.mark.filterwarnings("ignore")
def test_damaged_bytes_give_an_image_or_a_rover_error(kind, at, noise):
    content = encode(IMAGE.resize((32, 24)), kind)
    try:
        assert load_image(content[:at] + noise + content[at + 1 :]).mode == "RGB"
    except RoverError as error:
        assert str(error).endswith(".")


def test_a_messy_folder(memory, tmp_path):
    folder = tmp_path / "trip [2024]"
    (folder / ".thumbnails").mkdir(parents=True)
    (folder / "día 2").mkdir()
    good = ["IMG.JPG", "día 2/café au lait.png", "no extension", "really a png.gif"]
    for name in [*good, "._IMG.JPG", ".thumbnails/small.png"]:
        (folder / name).write_bytes(PNG)
    (folder / "notes.txt").write_text("BM is how a bitmap starts")
    (folder / "empty.jpg").touch()
    (folder / "cut.png").write_bytes(PNG[:100])
    (folder / "día 2" / "loop").symlink_to(folder)
    os.mkfifo(folder / "pipe.png")
    report = memory.remember(folder)
    assert sorted(report.added) == [str(folder / name) for name in good]
    assert names(report.failed) == ["cut.png", "empty.jpg", "pipe.png"]
    assert names(report.skipped) == ["notes.txt"]


def test_globs_ignore_case_and_cross_folders_only_with_two_stars(memory, photos):
    (photos / "old").mkdir()
    IMAGE.save(photos / "old" / "DOOR.PNG")
    assert names(memory.remember(f"{photos}/d*.png").added) == ["desk.png"]
    assert names(memory.remember(f"{photos}/**/d*.png").added) == ["DOOR.PNG"]
    assert "No images" in memory.remember(f"{photos}/*.tif").failed[0].reason


def test_urls_are_fetched_and_their_failures_reported(memory):
    def respond(path, _):
        if path == "/a.png":
            return 200, {}, PNG
        return 404, {}, b""

    with serving(respond) as host:
        report = memory.remember([f"http://{host}/a.png", f"http://{host}/b.png"])
    assert names(report.added) == names(memory.find("apple")) == ["a.png"]
    assert "404" in report.failed[0].reason
