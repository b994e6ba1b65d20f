"""Random ground, and painting on it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor
from scipy import ndimage

SIDE = 384
Y, X = np.mgrid[:SIDE, :SIDE] / SIDE
Field = NDArray[Any]
SAND, FOREST, WATER, ICE, ROCK = "#c2a878", "#3f7a34", "#245a9c", "#eef3f8", "#6f6256"


@dataclass(frozen=True)
class Sample:
    instruction: str
    question: str
    check: Mapping[str, Any]
    input: Field
    correct: Field
    # Plausible mistakes, by what is wrong with them.
    wrong: Mapping[str, Field]
    consistency: str = "overall"
    elevation: Field | None = None
    options: Mapping[str, Any] = field(default_factory=dict)


def as_image(pixels: Field) -> Image.Image:
    return Image.fromarray((pixels.clip(0, 1) * 255).round().astype(np.uint8))


class Canvas:
    def __init__(self, seed: Sequence[int]) -> None:
        self.random = np.random.default_rng(seed)
        self._grain = 0.035 * self.noise(1) + 0.04 * self.noise(4) + 0.04 * self.noise(14)

    def between(self, low: float, high: float) -> float:
        return float(self.random.uniform(low, high))

    def noise(self, scale: float) -> Field:
        values = ndimage.gaussian_filter(self.random.normal(size=(SIDE, SIDE)), scale)
        return np.asarray((values - values.mean()) / values.std())

    def ground(self, colour: str) -> Field:
        return self.paint(np.zeros((SIDE, SIDE, 3)), np.ones((SIDE, SIDE), bool), colour)

    def paint(self, pixels: Field, where: Field, colour: str, grain: float = 1.0) -> Field:
        grain *= 0.3 if colour in (WATER, ICE) else 1
        fill = np.array(ImageColor.getrgb(colour)) / 255 * (1 + grain * self._grain[..., None])
        alpha = ndimage.gaussian_filter(where.astype(float), 0.5)[..., None]
        return np.asarray(pixels * (1 - alpha) + fill * alpha)

    def blob(self, x: float, y: float, wobble: float = 0.012) -> Field:
        """The distance from a point, roughened, so that any level of it is a natural outline."""
        return np.asarray(np.hypot(X - x, Y - y) + wobble * self.noise(12))

    def wave(self, along: Field, height: float) -> Field:
        return np.asarray(height * np.sin(self.between(5, 9) * along + self.between(0, 6)))

    def facing(self) -> tuple[str, str, Field, Field]:
        """A direction, its opposite, and the coordinates along it and across it."""
        ways = [("east", "west", X, Y), ("west", "east", 1 - X, Y)]
        ways += [("south", "north", Y, X), ("north", "south", 1 - Y, X)]
        return ways[self.random.integers(4)]
