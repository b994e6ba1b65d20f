"""Whether a shot is fit to be judged, measured against shots that are known to be."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from rover_agent.media.alignment import grey
from rover_agent.media.decode import reduced

_WORKING_SIDE = 640
# Tuned with benchmarks/inspection.py.
_SHARPNESS_KEPT, _DARKEST, _BRIGHTEST, _MORE_BURNT = 0.76, 0.6, 1.35, 0.3
_SOME_EDGES = 0.01


class Shot(NamedTuple):
    pixels: float
    sharpness: float
    brightness: float
    burnt: float


def measure(image: Image.Image, usual: Sequence[Shot] = ()) -> Shot:
    """A shot of fewer pixels than usual is measured enlarged, as the model will see it."""
    image = reduced(image, _WORKING_SIDE)
    pixels = image.width * image.height
    if usual and (zoom := (min(shot.pixels for shot in usual) / pixels) ** 0.5) > 1.5:
        image = image.resize((round(image.width * zoom), round(image.height * zoom)))
    values = grey(image)
    # The share of each direction's edges that a slight blur would remove. Motion blurs only one.
    shares = []
    for axis in (0, 1):
        crisp, soft = (
            float(np.square(ndimage.gaussian_filter1d(values, s, axis, order=1)).mean())
            for s in (0.6, 1.8)
        )
        shares.append((soft, np.log((crisp + 1e-8) / (soft + 1e-8))))
    sharpness = min(share for soft, share in shares if soft >= _SOME_EDGES * max(shares)[0])
    return Shot(pixels, float(sharpness), float(values.mean()), float((values > 0.98).mean()))


def fault_of(image: Image.Image, usual: Sequence[Shot]) -> str | None:
    shot = measure(image, usual)
    _, sharpness, brightness, burnt = np.array(usual).T
    # A few shots show little of the range that is normal.
    leeway = 1 + len(usual) ** -0.5
    if shot.brightness < _DARKEST**leeway * brightness.min():
        return "The shot is too dark."
    if (
        shot.brightness > _BRIGHTEST**leeway * brightness.max() + 0.02
        or shot.burnt > burnt.max() + _MORE_BURNT
    ):
        return "The shot is overexposed."
    if shot.sharpness < _SHARPNESS_KEPT**leeway * sharpness.min() - 0.02:
        return "The shot is blurred."
    return None
