"""Which way a spiral, or a loop of arrows, turns."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from PIL import Image
from scipy import signal

from rover_agent.evidence import Box, scaled_box
from rover_agent.geo import layout
from rover_agent.geo.arrows import Arrow, drawn_arrows, stands_out
from rover_agent.geo.checks.arrows import circulation_of
from rover_agent.geo.checks.base import Check
from rover_agent.geo.flows import Flow
from rover_agent.geo.measurement import Measurement
from rover_agent.geo.scene import Scene, Undecidable
from rover_agent.media.alignment import levels

# A spiral is sought in a picture with the area of a square of this side.
_SIDE = 256
_SECTORS = 8


@dataclass(frozen=True)
class SpiralSettings:
    """What counts as a spiral. Radii are in pixels. Set by `benchmarks/geo.py --vary`."""

    # The blurs at which the direction of the bands is measured.
    scales: tuple[float, ...] = (1.0, 2.0)
    # An eye is circled in each of these rings, which a logo or a lone cloud is not.
    eye_rings: tuple[tuple[int, int], ...] = ((3, 20), (20, 50), (50, 95))
    # The ring in which the bands' twist is measured.
    band_ring: tuple[int, int] = (8, 95)
    # How well the bands must circle the eye.
    min_roundness: float = 0.135
    # How far they must lean away from circles.
    min_twist: float = 0.035
    # In how many of eight sectors they must lean the same way.
    min_agreeing_sectors: int = 5
    # Arrows found amid scenery outrank the spiral only if no gap in their loop has more degrees.
    max_loop_gap: float = 110.0


SETTINGS = SpiralSettings()


class Rotation(Check):
    """Arrows circle that way, or else bands spiral inward that way, as a cyclone's do."""

    name: ClassVar[str] = "rotation"
    sense: Literal["clockwise", "counterclockwise"]

    def measure(self, scene: Scene) -> Measurement:
        arrows = _arrows(scene)
        if _is_loop(scene, arrows):
            return circulation_of(scene, arrows, self.sense)
        if scene.has_reference and _is_loop(scene.expected, _arrows(scene.expected)):
            # This raises Undecidable where finding no arrow proves nothing.
            return circulation_of(scene, arrows or drawn_arrows(scene), self.sense)
        spiral = self._of_spiral(scene)
        # An arrow that only points at a storm, or along its track, says nothing of its spin.
        if spiral.holds is None and len(arrows) > 1 and stands_out(scene):
            return circulation_of(scene, arrows, self.sense)
        return spiral

    def _of_spiral(self, scene: Scene) -> Measurement:
        height, width = scene.shape
        zoom = _SIDE / (height * width) ** 0.5
        size = (round(width * zoom), round(height * zoom))
        orientations = _orientations(scene.as_drawn.image.resize(size, Image.Resampling.LANCZOS))
        roundness = _roundness(orientations)
        if scene.region is not None:
            roundness *= np.asarray(Image.fromarray(scene.region).resize(size))
        eye_row, eye_column = map(int, np.unravel_index(roundness.argmax(), roundness.shape))
        twist, agreeing_sectors = _twist_around(orientations, eye_row, eye_column)
        boxes = (scaled_box(_box_around(eye_row, eye_column, size), size, scene.size),)

        has_eye = roundness[eye_row, eye_column] >= SETTINGS.min_roundness
        is_twisted = abs(twist) >= SETTINGS.min_twist
        if not (has_eye and is_twisted and agreeing_sectors >= SETTINGS.min_agreeing_sectors):
            is_untouched = scene.has_input and not scene.change.mask.any()
            holds = False if is_untouched and not has_eye else None
            return Measurement(holds, twist, "twist", "No clear spiral was found.", boxes=boxes)
        sense = "clockwise" if twist > 0 else "counterclockwise"
        reason = f"The spiral turns {sense}."
        return Measurement(sense == self.sense, twist, "twist", reason, boxes=boxes)

    def advice(self) -> str:
        path = {
            "clockwise": "top, right, bottom, left",
            "counterclockwise": "top, left, bottom, right",
        }[self.sense]
        return (
            f"Draw each band winding {self.sense} as it closes in on the centre: {path}. "
            "Point any arrows the same way round."
        )


def _arrows(scene: Scene) -> list[Arrow]:
    try:
        return [arrow for arrow in drawn_arrows(scene) if not arrow.is_double]
    except Undecidable:
        return []


def _is_loop(scene: Scene, arrows: list[Arrow]) -> bool:
    if not arrows:
        return False
    flow = Flow(arrows)
    # Amid scenery, two wisps of cloud can pass for arrows, but they do not close a loop.
    is_trusted = stands_out(scene) or flow.widest_gap <= SETTINGS.max_loop_gap
    return flow.sense is not None and is_trusted


def _orientations(picture: Image.Image) -> np.ndarray:
    """The direction of the bands at each pixel, as the mean over the scales."""
    pixels = levels(picture)  # (height, width, 3)
    total = np.zeros(pixels.shape[:2], complex)
    for scale in SETTINGS.scales:
        total += layout.orientations(pixels, scale)
    return total / len(SETTINGS.scales)


def _ring(offsets: np.ndarray, radii: tuple[int, int]) -> np.ndarray:
    """Weights that turn an orientation into one relative to the direction from the centre."""
    inner, outer = radii
    radius = np.maximum(np.abs(offsets), 1)
    weights = ((radius >= inner) & (radius <= outer)) / radius**0.7
    return np.asarray(weights * (np.conj(offsets) / radius) ** 2 / max(weights.sum(), 1e-9))


def _roundness(orientations: np.ndarray) -> np.ndarray:
    """How well the bands circle each pixel: the geometric mean over the three rings."""
    reach = SETTINGS.band_ring[1]
    down, across = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    kernels = [_ring(across + 1j * down, radii) for radii in SETTINGS.eye_rings]
    fits = np.array([signal.fftconvolve(orientations, kernel, "same") for kernel in kernels])
    # The real part measures circles, and the imaginary part spirals of either sense.
    by_ring = (fits.real + 0.5 * np.abs(fits.imag)).clip(min=0)  # (rings, height, width)
    return np.asarray(by_ring.prod(axis=0) ** (1 / len(by_ring)))


def _twist_around(orientations: np.ndarray, row: int, column: int) -> tuple[float, int]:
    """The twist, which is positive if clockwise, and the number of sectors that share its sign."""
    down, across = np.indices(orientations.shape)
    offsets = np.asarray((across - column) + 1j * (down - row))
    twists = (orientations * _ring(offsets, SETTINGS.band_ring)).imag
    twist = float(twists.sum())
    # Straight edges twist one way on one side of any point, and the other way on the next.
    sectors = (np.angle(offsets) // (2 * np.pi / _SECTORS)).astype(int) % _SECTORS
    by_sector = np.bincount(sectors.ravel(), twists.ravel(), _SECTORS)
    return twist, int((by_sector * twist > 0).sum())


def _box_around(row: int, column: int, size: tuple[int, int]) -> Box:
    reach = SETTINGS.band_ring[1]
    width, height = size
    return Box(
        max(column - reach, 0),
        max(row - reach, 0),
        min(column + reach, width),
        min(row + reach, height),
    )
