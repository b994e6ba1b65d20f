"""Ground that slides, as along a strike-slip fault. Both senses change the very same pixels."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage, signal

from rover_agent.geo.measurement import Measurement
from rover_agent.geo.scene import Scene
from rover_agent.media.alignment import Mask, correlation, detail


@dataclass(frozen=True)
class ShiftSettings:
    """How two displacements are compared. Set by `benchmarks/geo.py --vary`."""

    # Ground has slid if its detail correlates this well with the input's, once it is moved back.
    min_likeness: float = 0.6
    # A move of fewer pixels is none.
    min_pixels: int = 3
    # The edit's move may differ from the reference's by this angle, and by this factor.
    max_degrees: float = 60
    max_ratio: float = 2.5


SETTINGS = ShiftSettings()


def other_shift(scene: Scene) -> Measurement | None:
    """Return a no if the ground that the reference slides goes another way, or distance."""
    moved = ndimage.binary_closing(scene.expected.change.mask, iterations=3)
    wanted = _shift(scene.expected, moved)
    found = None if wanted is None else _shift(scene, moved)
    if wanted is None or found is None:
        return None
    ratio = found / wanted
    degrees = abs(math.degrees(np.angle(ratio)))
    is_as_far = 1 / SETTINGS.max_ratio <= abs(ratio) <= SETTINGS.max_ratio
    if is_as_far and degrees <= SETTINGS.max_degrees:
        return None
    length, unit = scene.length(abs(found))
    reason = (
        f"The ground slides {length:,.0f} {unit}: {abs(ratio):.0%} of the reference's distance, "
        f"and {degrees:.0f} degrees from its direction."
    )
    return Measurement(False, length, unit, reason, moved)


def _shift(scene: Scene, where: Mask) -> complex | None:
    """How far the input has slid to lie `where`, as x + iy in pixels. None if it has not."""
    old = detail(scene.before.pixels.mean(axis=2))
    new = detail(scene.after.pixels.mean(axis=2))
    fits = signal.correlate(new * where, old, "full", "fft")
    row, column = np.unravel_index(fits.argmax(), fits.shape)
    down = int(row) - old.shape[0] + 1
    across = int(column) - old.shape[1] + 1
    if math.hypot(down, across) < SETTINGS.min_pixels:
        return None
    slid = ndimage.shift(old, (down, across), order=0)
    is_alike = correlation(slid[where], new[where]) >= SETTINGS.min_likeness
    return complex(across, down) if is_alike else None
