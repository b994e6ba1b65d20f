"""Whether a shot is fit to be judged, measured against shots that are known to be."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from rover_agent.geometry import Floats
from rover_agent.media.alignment import grey
from rover_agent.media.decode import reduced

# Parts store what these measure, so they cannot change without a new enrolment.
_WORKING_SIDE = 640
_FINE_SIGMA = 0.6
_COARSE_SIGMA = 1.8
_BURNT_LEVEL = 0.98
# A direction with less than this share of the other one's edges says nothing of sharpness.
_SOME_EDGES = 0.01
_NO_ENERGY = 1e-8


@dataclass(frozen=True)
class RetakeLimits:
    """When a shot must be taken again. Set by `benchmarks/inspection.py --vary`."""

    # As a share of the least sharp good shot's sharpness.
    least_sharpness: float = 0.76
    # As a share of the darkest good shot's brightness.
    least_brightness: float = 0.6
    # As a multiple of the brightest good shot's brightness.
    most_brightness: float = 1.35
    # The share of the image that may be burnt out, beyond that in any good shot.
    more_burnt: float = 0.3
    # Widens the limits on sharpness and high brightness, for good shots that measure nearly 0.
    margin: float = 0.02
    # A shot whose sides are this many times shorter than usual is measured enlarged.
    enlarged_from: float = 1.5


RETAKE_LIMITS = RetakeLimits()


class ShotQuality(NamedTuple):
    """Parts store these as lists, so the order is fixed."""

    pixels: float
    sharpness: float
    # The mean grey, from 0 to 1.
    brightness: float
    # The share of pixels that are nearly white.
    burnt: float


def measure_quality(image: Image.Image, usual: Sequence[ShotQuality] = ()) -> ShotQuality:
    """Measure a shot. One of fewer pixels than `usual` is enlarged, as the model will see it."""
    image = reduced(image, _WORKING_SIDE)
    pixels = image.width * image.height
    if usual:
        zoom = (min(quality.pixels for quality in usual) / pixels) ** 0.5
        if zoom > RETAKE_LIMITS.enlarged_from:
            image = image.resize((round(image.width * zoom), round(image.height * zoom)))
    values = grey(image)
    return ShotQuality(
        pixels=pixels,
        sharpness=_sharpness(values),
        brightness=float(values.mean()),
        burnt=float((values > _BURNT_LEVEL).mean()),
    )


def _sharpness(values: Floats) -> float:
    """How much a slight blur would weaken the edges, in the worse direction: motion blurs one."""
    fine = [_edge_energy(values, _FINE_SIGMA, axis) for axis in (0, 1)]
    coarse = [_edge_energy(values, _COARSE_SIGMA, axis) for axis in (0, 1)]
    ratios = [
        (fine[axis] + _NO_ENERGY) / (coarse[axis] + _NO_ENERGY)
        for axis in (0, 1)
        if coarse[axis] >= _SOME_EDGES * max(coarse)
    ]
    return float(np.log(min(ratios)))


def _edge_energy(values: Floats, sigma: float, axis: int) -> float:
    gradient = ndimage.gaussian_filter1d(values, sigma, axis, order=1)
    return float(np.square(gradient).mean())


def reason_to_retake(image: Image.Image, usual: Sequence[ShotQuality]) -> str | None:
    """A sentence on how the shot falls short of the `usual` ones, or None if it does not."""
    limits = RETAKE_LIMITS
    quality = measure_quality(image, usual)
    _, sharpness, brightness, burnt = np.array(usual).T
    # A few shots show little of the range that is normal.
    leeway = 1 + len(usual) ** -0.5
    darkest = limits.least_brightness**leeway * brightness.min()
    brightest = limits.most_brightness**leeway * brightness.max() + limits.margin
    softest = limits.least_sharpness**leeway * sharpness.min() - limits.margin
    if quality.brightness < darkest:
        return "The shot is too dark."
    if quality.brightness > brightest or quality.burnt > burnt.max() + limits.more_burnt:
        return "The shot is overexposed."
    if quality.sharpness < softest:
        return "The shot is blurred."
    return None
