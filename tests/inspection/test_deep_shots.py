"""All shots of a part from a 16-bit camera get the same levels."""

import io

import numpy as np
import pytest
import tifffile
from PIL import Image

from rover_agent import Inspector
from rover_agent.media.decode import encode

SPOT = np.s_[100:120, 140:160]


class GreySurface:
    """A patch is known by its mean level."""

    fingerprint = "grey-surface"

    def patches(self, image):
        self.seen = np.asarray(image)
        angle = np.asarray(image.convert("L").resize((32, 24), Image.Resampling.BOX), "f") / 20
        kinds = np.stack([np.cos(angle), np.sin(angle)], axis=-1)
        return np.stack([kinds, kinds], axis=2)

    def signature(self, crop):
        return np.ones(4, "f") / 2


def surface(seed, spot=None, level=30000):
    samples = np.random.default_rng(seed).normal(level, 200, (240, 320)).astype(np.uint16)
    samples[10:30] -= 9000  # an edge, by which sharpness is measured
    samples[:, 10:30] -= 9000
    if spot is not None:
        samples[SPOT] = spot
    return samples


def png(samples):
    return encode(Image.fromarray(samples), "PNG")


def tiff(samples, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, samples, **options)
    return file.getvalue()


FORMS = {
    "array": np.asarray,
    "floats": np.float32,
    "image": Image.fromarray,
    "png": png,
    "colour array": lambda samples: np.dstack([samples] * 3),
    "colour tiff": lambda samples: tiff(np.dstack([samples] * 3)),
    "raster": lambda samples: tiff(samples, extratags=[(33550, "d", 3, (1.0, 1.0, 0.0))]),
}


@pytest.fixture
def model():
    return GreySurface()


@pytest.fixture
def inspector(memory, model):
    return Inspector(memory, "plate", model=model)


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_a_spot_changes_only_its_own_pixels(inspector, model, form):
    inspector.enroll([png(surface(seed)) for seed in range(3)])
    assert inspector.inspect(form(surface(9))).verdict == "good"
    plain = model.seen.copy()
    assert np.array_equal(plain[..., 0], np.rint(np.float32(surface(9)) * (255 / 32767)))
    for spot in (24500, 60000):
        assert inspector.inspect(form(surface(9, spot)), remember=False).verdict == "defective"
        plain[SPOT] = model.seen[SPOT]
        assert np.array_equal(model.seen, plain)


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_a_template_lends_its_range(inspector, form):
    board = surface(0)
    board[40:200:16, 30:290] = 24000
    board[30:60, 40:90] = 26000
    assert inspector.inspect(form(board), png(board)).verdict == "good"
    flawed = board.copy()
    flawed[SPOT] = 5000
    assert inspector.inspect(form(flawed), png(board)).verdict == "defective"


def test_good_images_stored_without_a_range_keep_their_verdicts(inspector, tmp_path):
    inspector.enroll([np.uint8(np.rint(surface(seed) * (255 / 32767))) for seed in range(3)])
    (tmp_path / "a.png").write_bytes(png(surface(9)))
    assert inspector.inspect(tmp_path / "a.png").verdict == "good"
    assert inspector.inspect(surface(9, 24500)).verdict == "defective"
    assert inspector.enroll(surface(0)).unchanged


def test_a_surface_at_the_edge_of_a_bit_depth_has_room_above(inspector):
    inspector.enroll([surface(0, level=31700), surface(1, level=32300)])
    assert inspector.inspect(surface(9, level=32000)).verdict == "good"
    assert inspector.inspect(surface(9, 39000, level=32000)).verdict == "defective"


def test_handles_and_false_alarms_have_the_parts_levels(inspector, memory, model):
    inspector.enroll([surface(seed) for seed in range(3)])
    (handle,) = memory.remember(png(surface(9))).added
    assert inspector.inspect(handle).verdict == "good"
    result = inspector.inspect(png(surface(9, 60000)))
    judged = model.seen
    inspector.label(result.defects[0], "false alarm")
    assert np.array_equal(model.seen, judged)
