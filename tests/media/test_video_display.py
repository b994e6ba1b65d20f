"""Frames have the colours, the shape and the orientation that a player gives them."""

import struct
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from rover_agent.media.video import VideoFile
from tests.clips import encode_video, write_video
from tests.fakes import LEFT, picture
from tests.helpers import overlap

PATCHES = np.array([(255, 255, 255), (128, 128, 128), (0, 0, 0), (200, 60, 40), (50, 90, 200)])
# The weights of red and blue in luma, by the matrix's number in ITU-T H.273.
LUMA = {1: (0.2126, 0.0722), 6: (0.299, 0.114), 9: (0.2627, 0.0593)}
SRGB_TO_2020 = np.array(
    [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]]
)
Turn = Image.Transpose


def first_picture(path):
    return next(VideoFile(path.name, path).frames()).load()


def colours_in(path):
    image = first_picture(path)
    centres = [(at + 0.5) * image.width / len(PATCHES) for at in range(len(PATCHES))]
    return np.array([image.getpixel((int(x), image.height // 2)) for x in centres])


def write_patches(path, signal, matrix, *, bits=8, full=False, size=(320, 240), **tags):
    """`signal` is red, green and blue from 0 to 1, for patches side by side."""
    red, blue = LUMA[matrix]
    luma = signal @ [red, 1 - red - blue, blue]
    chroma = [(signal[:, 2] - luma) / (2 - 2 * blue), (signal[:, 0] - luma) / (2 - 2 * red)]
    planes = [255 * luma if full else 16 + 219 * luma]
    planes += [128 + (255 if full else 224) * values for values in chroma]
    pix_fmt = "yuv420p" if bits == 8 else "yuv420p10le"
    frame = av.VideoFrame(*size, pix_fmt)
    for plane, values in zip(frame.planes, planes, strict=True):
        samples = np.zeros((plane.height, plane.line_size // (1 if bits == 8 else 2)))
        samples[:, : plane.width] = np.repeat(values, plane.width // len(values)) * 2 ** (bits - 8)
        plane.update(samples.round().astype("u1" if bits == 8 else "<u2").tobytes())
    tags = {"colorspace": matrix, "color_range": 2 if full else 1, **tags}
    codec = "libx265" if bits > 8 else "h264"
    # With fewer frames than it holds back, x265 gives them arbitrary decoding times.
    return encode_video(path, [frame] * 4, codec, pix_fmt=pix_fmt, **tags)


def light_in_2020(colours):
    signal = colours / 255
    light = np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
    return light @ SRGB_TO_2020.T


def pq(nits):
    power = (nits / 10_000) ** (2610 / 16384)
    return ((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)


def hlg(nits):
    luminance = np.maximum(nits @ [0.2627, 0.678, 0.0593], 1e-9) / 1000
    scene = nits / 1000 * luminance[:, None] ** (-0.2 / 1.2)
    bright = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)


@pytest.mark.parametrize("bits", [8, 10])
@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("matrix", LUMA)
def test_each_matrix_and_range_gives_true_colours(tmp_path, matrix, full, bits):
    clip = write_patches(tmp_path / "a.mp4", PATCHES / 255, matrix, bits=bits, full=full)
    assert colours_in(clip) == pytest.approx(PATCHES, abs=4)


@pytest.mark.parametrize(("matrix", "size"), [(6, (720, 576)), (1, (1280, 720))])
def test_a_matrix_that_is_not_stated_goes_by_the_size(tmp_path, matrix, size):
    clip = write_patches(tmp_path / "a.mp4", PATCHES / 255, matrix, size=size, colorspace=2)
    assert colours_in(clip) == pytest.approx(PATCHES, abs=4)


@pytest.mark.parametrize("name", ["a.mp4", "a.hevc"])
@pytest.mark.parametrize("tags", [{"color_primaries": 9}, {"colorspace": 2}])
@pytest.mark.parametrize(("curve", "transfer"), [(pq, 16), (hlg, 18)])
def test_hdr_has_white_whites_and_true_colours(tmp_path, curve, transfer, tags, name):
    signal = curve(203 * light_in_2020(PATCHES))
    clip = write_patches(tmp_path / name, signal, 9, bits=10, color_trc=transfer, **tags)
    white, *others = colours_in(clip)
    assert white.min() >= 243 and np.ptp(white) <= 2
    assert np.array(others) == pytest.approx(PATCHES[1:], abs=5)


def test_hdr_highlights_stay_apart_and_keep_their_hue(tmp_path):
    nits = light_in_2020(PATCHES[[0, 0, 0, 0, 3]]) * [[150], [203], [400], [4000], [2000]]
    clip = write_patches(tmp_path / "a.mp4", pq(nits), 9, bits=10, color_trc=16, color_primaries=9)
    *whites, red = colours_in(clip)
    assert (np.diff([white[1] for white in whites]) > 0).all()
    assert red / red[0] == pytest.approx(PATCHES[3] / PATCHES[3][0], abs=0.04)


def test_a_wide_gamut_without_hdr_is_converted(tmp_path):
    light = light_in_2020(PATCHES)
    signal = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    clip = write_patches(tmp_path / "a.mp4", signal, 9, bits=10, color_trc=13, color_primaries=9)
    assert colours_in(clip) == pytest.approx(PATCHES, abs=4)


def test_an_export_keeps_the_colours(memory, tmp_path):
    clip = write_patches(tmp_path / "a.mp4", PATCHES / 255, 1, size=(1280, 720))
    memory.remember(clip)
    memory.export(clip, tmp_path / "out.mp4")
    assert colours_in(tmp_path / "out.mp4") == pytest.approx(PATCHES, abs=7)


def set_display_matrix(path, a, b, c, d):
    """A stored point (x, y) is shown at (a x + c y, b x + d y), as MP4's track header defines."""
    data = bytearray(path.read_bytes())
    entries = [value << 16 for value in (a, b, 0, c, d)]
    struct.pack_into(">5i", data, data.index(b"tkhd") + 44, *entries)
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("matrix", "stored_as"),
    [
        ((1, 0, 0, 1), None),
        ((-1, 0, 0, 1), Turn.FLIP_LEFT_RIGHT),
        ((1, 0, 0, -1), Turn.FLIP_TOP_BOTTOM),
        ((-1, 0, 0, -1), Turn.ROTATE_180),
        ((0, 1, -1, 0), Turn.ROTATE_90),
        ((0, -1, 1, 0), Turn.ROTATE_270),
        ((0, 1, 1, 0), Turn.TRANSPOSE),
        ((0, -1, -1, 0), Turn.TRANSVERSE),
    ],
)
def test_each_display_matrix_gives_an_upright_picture(memory, tmp_path, matrix, stored_as):
    image = picture(cup=LEFT)
    stored = image if stored_as is None else image.transpose(stored_as)
    set_display_matrix(clip := write_video(tmp_path / "a.mp4", [stored] * 3), *matrix)
    memory.remember(clip)
    assert overlap(memory.find("cup")[0].box, LEFT) > 0.9
    assert VideoFile("a", clip).picture_at(2, 0.25).size == (320, 240)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.h264"])
@pytest.mark.parametrize("width", [160, 240, 360])
def test_pixels_that_are_not_square_are_stretched(memory, tmp_path, name, width):
    frames = [picture(cup=LEFT).resize((width, 240))] * 3
    clip = encode_video(tmp_path / name, frames, "h264", sample_aspect_ratio=Fraction(320, width))
    memory.remember(clip)
    assert first_picture(clip).size == (320, 240)
    assert overlap(memory.find("cup")[0].box, LEFT) > 0.9


def test_pixels_are_stretched_before_the_picture_is_turned(tmp_path):
    frames = [picture(cup=LEFT).transpose(Turn.ROTATE_90).resize((120, 320))]
    clip = encode_video(tmp_path / "a.mp4", frames, "h264", sample_aspect_ratio=Fraction(2))
    set_display_matrix(clip, 0, 1, -1, 0)
    assert first_picture(clip).size == (320, 240)


def test_what_moves_in_interlaced_video_is_not_combed(tmp_path):
    fields = np.full((240, 320, 3), 30, np.uint8)
    fields[0::2, 40:100] = 220
    fields[1::2, 70:130] = 220
    frames = [Image.fromarray(fields)] * 2
    clip = encode_video(tmp_path / "a.ts", frames, "h264", options={"x264-params": "tff=1"})
    levels = np.asarray(first_picture(clip), int)
    assert levels.shape == (240, 320, 3)
    assert np.abs(np.diff(levels, axis=0)).max() < 30
