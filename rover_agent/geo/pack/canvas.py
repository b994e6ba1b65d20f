"""Random ground, and painting on it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor
from scipy import ndimage

SIDE = 384
# Each pixel's coordinates, from 0 to 1. Lengths in the pack are shares of the side too.
Y, X = np.mgrid[:SIDE, :SIDE] / SIDE
# A mask or a map of (SIDE, SIDE), or a picture of (SIDE, SIDE, 3) from 0 to 1.
Array = NDArray[Any]

SAND = "#c2a878"
FOREST = "#3f7a34"
WATER = "#245a9c"
ICE = "#eef3f8"
ROCK = "#6f6256"


@dataclass(frozen=True)
class GeneratedTask:
    instruction: str
    question: str
    check: Mapping[str, object]
    input: Array
    correct: Array
    # Plausible mistakes, by what is wrong with them.
    wrong: Mapping[str, Array]
    consistency: str = "overall"
    elevation: Array | None = None
    # Further fields of the task's file.
    options: Mapping[str, object] = field(default_factory=dict)


def as_image(pixels: Array) -> Image.Image:
    return Image.fromarray((pixels.clip(0, 1) * 255).round().astype(np.uint8))


class Canvas:
    """The random draws of one task. Their order decides the pictures that a seed gives."""

    def __init__(self, seed: Sequence[int]) -> None:
        self.random = np.random.default_rng(seed)
        self._grain = 0.035 * self.noise(1) + 0.04 * self.noise(4) + 0.04 * self.noise(14)

    def between(self, low: float, high: float) -> float:
        return float(self.random.uniform(low, high))

    def noise(self, scale: float) -> Array:
        """Return standardised noise whose features are about `scale` pixels wide."""
        values = ndimage.gaussian_filter(self.random.normal(size=(SIDE, SIDE)), scale)
        return np.asarray((values - values.mean()) / values.std())

    def ground(self, colour: str) -> Array:
        """Return a picture that is all `colour`, with grain."""
        return self.paint(np.zeros((SIDE, SIDE, 3)), np.ones((SIDE, SIDE), bool), colour)

    def paint(self, pixels: Array, where: Array, colour: str, grain: float = 1.0) -> Array:
        """Return `pixels` with `colour` laid over `where`, a mask or a map of opacity."""
        if colour in (WATER, ICE):
            grain *= 0.3
        rgb = np.array(ImageColor.getrgb(colour)) / 255
        fill = rgb * (1 + grain * self._grain[..., None])
        alpha = ndimage.gaussian_filter(where.astype(float), 0.5)[..., None]
        return np.asarray(pixels * (1 - alpha) + fill * alpha)

    def blob(self, x: float, y: float, wobble: float = 0.012) -> Array:
        """The distance from a point, roughened, so that any level of it is a natural outline."""
        return np.asarray(np.hypot(X - x, Y - y) + wobble * self.noise(12))

    def wave(self, along: Array, height: float) -> Array:
        """Return a sine of the coordinate `along`, with a random frequency and phase."""
        frequency = self.between(5, 9)
        phase = self.between(0, 6)
        return np.asarray(height * np.sin(frequency * along + phase))

    def facing(self) -> tuple[str, str, Array, Array]:
        """Return a random direction, its opposite, and the coordinates along it and across it."""
        ways = [
            ("east", "west", X, Y),
            ("west", "east", 1 - X, Y),
            ("south", "north", Y, X),
            ("north", "south", 1 - Y, X),
        ]
        return ways[self.random.integers(4)]
