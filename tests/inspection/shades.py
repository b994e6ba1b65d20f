"""A part whose good units have stains, so that a faint defect passes until one is marked."""

import numpy as np
from PIL import ImageDraw

from rover_agent.geometry import unit
from tests.fakes import RIGHT, ColourSurface, picture

SPOT = (40, 40, 70, 70)
ELSEWHERE = (140, 170, 170, 200)
GOOD_IMAGES = 6

# Each colour moves a patch in a direction of its own, by this much.
_STAINS = {(200, 128, 10 * number): 0.7 for number in range(GOOD_IMAGES + 1)}
_FLAWS = {"rust": (150, 60, 60), "mould": (60, 150, 60), "hole": (0, 0, 0), "smear": (9, 99, 99)}
_STRENGTHS = {
    **_STAINS,
    _FLAWS["rust"]: 0.6,
    _FLAWS["mould"]: 0.6,
    _FLAWS["hole"]: 5.0,
    # Just under the threshold.
    _FLAWS["smear"]: 0.75,
}


class ShadeSurface(ColourSurface):
    """Unlike its parent, it finds some colours only slightly unusual."""

    def __init__(self, fingerprint="shade-surface"):
        super().__init__()
        self.fingerprint = fingerprint

    def patches(self, image):
        self.passes += 1
        pixels = np.asarray(image.resize((32, 24), 0))
        shifts = [by * (pixels == colour).all(axis=2) for colour, by in _STRENGTHS.items()]
        vectors = unit(np.float32(np.stack([np.ones((24, 32)), *shifts], axis=2)))
        return np.stack([vectors, vectors], axis=2)


def plate(serial=0, **flaws):
    """Each flaw is a box."""
    image = picture(cup=RIGHT, serial=serial)
    for name, box in flaws.items():
        _paint(image, box, _FLAWS[name])
    return image


def stained(number):
    """A good plate, with a stain that no other has."""
    image = plate(number)
    _paint(image, (100, 20, 130, 50), list(_STAINS)[number])
    return image


def _paint(image, box, colour):
    left, top, right, bottom = box
    ImageDraw.Draw(image).rectangle((left, top, right - 1, bottom - 1), colour)
