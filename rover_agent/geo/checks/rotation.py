"""Which way a spiral turns. The constants are tuned with benchmarks/geo.py."""

from typing import ClassVar, Literal

import numpy as np
from PIL import Image
from scipy import ndimage, signal

from rover_agent.evidence import Box, scaled_box
from rover_agent.geo.checks.base import Check, Measurement
from rover_agent.geo.scene import Scene
from rover_agent.media.alignment import levels

_SIDE = 256
# An eye is circled at every distance, which a logo or a lone cloud is not.
_EYE_RINGS, _BAND_RING = ((3, 20), (20, 50), (50, 95)), (8, 95)
_SCALES = (1.0, 2.0)
_MIN_ROUNDNESS, _MIN_TWIST, _AGREEING_SECTORS = 0.135, 0.035, 5


def _orientations(picture: Image.Image) -> np.ndarray:
    """Squared complex gradients, so that both sides of a band agree. Strong edges count less."""
    pixels, total = levels(picture), np.zeros(picture.size[::-1], complex)
    for scale in _SCALES:
        down, across = (
            ndimage.gaussian_filter(pixels, (scale, scale, 0), order=order)
            for order in ((1, 0, 0), (0, 1, 0))
        )
        energy = ndimage.gaussian_filter((across**2 + down**2).sum(axis=2), 2 * scale)
        total += ((across + 1j * down) ** 2).sum(axis=2) / (energy + 0.3 * energy.mean() + 1e-7)
    return total / len(_SCALES)


def _ring(offsets: np.ndarray, radii: tuple[int, int]) -> np.ndarray:
    """Weights that turn an orientation into one relative to the direction from the centre."""
    radius = np.maximum(np.abs(offsets), 1)
    weights = ((radius >= radii[0]) & (radius <= radii[1])) / radius**0.7
    return np.asarray(weights * (np.conj(offsets) / radius) ** 2 / max(weights.sum(), 1e-9))


class Rotation(Check):
    """Bands spiral inward in the direction of the flow, as a cyclone's do."""

    name: ClassVar[str] = "rotation"
    sense: Literal["clockwise", "counterclockwise"]

    def measure(self, scene: Scene) -> Measurement:
        reach = _BAND_RING[1]
        zoom = _SIDE / (scene.shape[0] * scene.shape[1]) ** 0.5
        size = round(scene.shape[1] * zoom), round(scene.shape[0] * zoom)
        field = _orientations(scene.as_drawn.image.resize(size, Image.Resampling.LANCZOS))
        down, across = np.mgrid[-reach : reach + 1, -reach : reach + 1]
        fits = np.array(
            [signal.fftconvolve(field, _ring(across + 1j * down, r), "same") for r in _EYE_RINGS]
        )
        roundness = np.cbrt((fits.real + 0.5 * np.abs(fits.imag)).clip(min=0).prod(axis=0))
        if scene.region is not None:
            roundness *= np.asarray(Image.fromarray(scene.region).resize(size))
        y, x = np.unravel_index(roundness.argmax(), roundness.shape)
        down, across = np.indices(field.shape)
        offsets = (across - x) + 1j * (down - y)
        twists = (field * _ring(offsets, _BAND_RING)).imag
        twist = float(twists.sum())
        corners = np.clip([x - reach, y - reach, x + reach, y + reach], 0, size * 2).tolist()
        boxes = (scaled_box(Box(*corners), size, scene.size),)
        # Straight edges twist one way on one side of any point, and the other way on the next.
        sectors = (np.angle(offsets) // (np.pi / 4)).astype(int) % 8
        agreeing = (np.bincount(sectors.ravel(), twists.ravel(), 8) * twist > 0).sum()
        if (
            roundness[y, x] < _MIN_ROUNDNESS
            or abs(twist) < _MIN_TWIST
            or agreeing < _AGREEING_SECTORS
        ):
            is_untouched = scene.has_input and not scene.change.mask.any()
            holds = False if is_untouched and roundness[y, x] < _MIN_ROUNDNESS else None
            return Measurement(holds, twist, "twist", "No clear spiral was found.", boxes=boxes)
        sense = "clockwise" if twist > 0 else "counterclockwise"
        return Measurement(
            sense == self.sense, twist, "twist", f"The spiral turns {sense}.", boxes=boxes
        )

    def advice(self) -> str:
        path = (
            "top, right, bottom, left" if self.sense == "clockwise" else "top, left, bottom, right"
        )
        return f"Draw each band winding {self.sense} as it closes in on the centre: {path}."
