"""How much of a box has each of the eleven basic colours, from its pixels alone."""

from collections.abc import Sequence

import numpy as np
from PIL import Image
from scipy.special import expit

from rover_agent.evidence import Box
from rover_agent.geometry import Floats

_SAMPLES = 24
# The width of the bell that weights the samples, since a box's corners are mostly background.
_CENTRE_SPREAD = 0.3
_HUE_SOFTNESS = 4
_SOFTNESS = 0.05


def colour_shares(image: Image.Image, box: Box, colours: Sequence[str]) -> Floats:
    """Return the share of a box that has each colour. A pixel may count for two, such as brown."""
    left, top, right, bottom = np.clip(box, 0, [*image.size, *image.size]).tolist()
    samples = image.resize(
        (_SAMPLES, _SAMPLES), Image.Resampling.NEAREST, box=(left, top, right, bottom)
    )
    hue, saturation, value = np.asarray(samples.convert("HSV"), np.float32).T / 255
    memberships = _memberships(360 * hue, saturation, value)
    offsets = (np.arange(_SAMPLES) + 0.5) / _SAMPLES - 0.5
    bell = np.exp(-0.5 * (offsets / _CENTRE_SPREAD) ** 2)
    weights = np.outer(bell, bell)
    shares = [np.average(memberships[colour], weights=weights) for colour in colours]
    return np.array(shares, np.float32)


def _memberships(hue: Floats, saturation: Floats, value: Floats) -> dict[str, Floats]:
    """How far each pixel, from 0 to 1, has each colour."""
    is_coloured = _above(saturation, 0.25) * _above(2 * saturation * value, 0.2)
    is_neutral = 1 - is_coloured

    def hues(start: float, end: float) -> Floats:
        from_middle = np.abs((hue - (start + end) / 2 + 180) % 360 - 180)
        return np.asarray(is_coloured * expit(((end - start) / 2 - from_middle) / _HUE_SOFTNESS))

    return {
        "black": is_neutral * _below(value, 0.25),
        "white": _below(saturation, 0.35) * _above(value, 0.55),
        "grey": is_neutral * _above(value, 0.18) * _below(value, 0.8),
        "brown": hues(5, 50) * _below(value, 0.75),
        "red": hues(-15, 12) * _above(saturation, 0.45),
        "orange": hues(12, 42) * _above(value, 0.55) * _above(saturation, 0.5),
        "yellow": hues(38, 70) * _above(value, 0.4),
        "green": hues(65, 180),
        "blue": hues(175, 255),
        "purple": hues(255, 310),
        "pink": hues(300, 355) * _above(value, 0.35),
    }


def _above(values: Floats, edge: float) -> Floats:
    return np.asarray(expit((values - edge) / _SOFTNESS))


def _below(values: Floats, edge: float) -> Floats:
    return np.asarray(expit((edge - values) / _SOFTNESS))
