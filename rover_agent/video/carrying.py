"""Following a box through frames that the detector does not see, by matching its pixels."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.fft import irfft2, next_fast_len, rfft2

from rover_agent.evidence import Box
from rover_agent.geometry import Doubles, Floats, Ints


@dataclass(frozen=True)
class Carrying:
    """How a box is sought in another frame. Tuned with benchmarks/frames.py."""

    # A box is sampled as about this many square cells along its mean side.
    cells: int = 20
    # It is sought this many cells to each side of where it is expected.
    reach: int = 8
    # The width of the bell that weights its cells, since a box's rim is mostly background.
    centre_spread: float = 0.3
    # A match's RMS difference, in levels, is below the first. Or else it is below the second, as a
    # share of the median difference over all the places that were tried.
    same_levels: float = 6.0
    distinct_share: float = 0.7
    # With less than this share of it in the frame, it is lost.
    least_in_frame: float = 0.6


CARRYING = Carrying()

# Bounds the work for a box that is long and thin.
_MOST_CELLS = 64
# A place with less weight than this in the frame is not compared.
_LEAST_WEIGHT = 1e-3


class TemplateMatch(NamedTuple):
    """Where a box was found again."""

    box: Box
    # If not, it is only the best place nearby, which may be the ground that the thing has left.
    is_exact: bool


class Template:
    """The pixels of a box in one frame, and how far they have since been found to move."""

    def __init__(self, image: Image.Image, box: Box) -> None:
        self._box = np.array(box)
        sides = self._box[2:] - self._box[:2]
        self._side = math.sqrt(sides.prod())
        # In pixels. A whole number lets Pillow average them quickly.
        self._cell = max(1, round(self._side / CARRYING.cells), int(sides.max() / _MOST_CELLS))
        self._columns, self._rows = np.maximum(sides // self._cell, 1).astype(int).tolist()
        extent = self._cell * np.array([self._columns, self._rows])
        self._corner = (self._box[:2] + (sides - extent) / 2).round().astype(int)
        pixels = self._cells(image, self._corner, margin=0)
        weights = np.outer(_bell(self._rows), _bell(self._columns))
        terms = np.stack([*(-2 * pixels), np.ones(weights.shape), (pixels**2).sum(axis=0)])
        self._padded = [
            next_fast_len(side + 2 * CARRYING.reach, real=True) for side in weights.shape
        ]
        self._kernels = rfft2(terms * weights, self._padded).conj()
        self._shift = np.zeros(2, int)

    @property
    def travelled(self) -> float:
        """How far it has moved, in units of its mean side."""
        return float(np.linalg.norm(self._shift) / self._side)

    def follow(self, image: Image.Image, step: Floats) -> TemplateMatch | None:
        """Find it in the next frame. Returns None if it is lost. `step` is the expected move."""
        # In whole cells, so that a thing that stands still is found exactly where it was.
        expected = self._shift + self._cell * np.round(step / self._cell).astype(int)
        if self._share_in_frame(expected, image.size) < CARRYING.least_in_frame:
            return None
        differences = self._differences(image, expected)
        row, column = _lowest(differences)
        best = differences[row, column]
        is_exact = bool(best < CARRYING.same_levels)
        is_distinct = best < CARRYING.distinct_share * np.median(differences)
        is_at_limit = max(abs(row - CARRYING.reach), abs(column - CARRYING.reach)) == CARRYING.reach
        if is_at_limit or not (is_exact or is_distinct):
            return None
        self._shift = expected + self._cell * (np.array([column, row]) - CARRYING.reach)
        if self._share_in_frame(self._shift, image.size) < CARRYING.least_in_frame:
            return None
        return TemplateMatch(self._shifted_box(image.size), is_exact)

    def _cells(self, image: Image.Image, corner: Ints, margin: int) -> Doubles:
        """(3, rows, columns), with `margin` cells more on each side."""
        left, top = (corner - margin * self._cell).tolist()
        right = left + (self._columns + 2 * margin) * self._cell
        bottom = top + (self._rows + 2 * margin) * self._cell
        small = image.crop((left, top, right, bottom)).reduce(self._cell)
        return np.asarray(small, np.float64).transpose(2, 0, 1)

    def _differences(self, image: Image.Image, expected: Ints) -> Doubles:
        """(places down, places across): the root mean square difference within the frame.

        The square (a - b)² is expanded, which makes each of its sums a correlation.
        """
        corner = self._corner + expected
        around = self._cells(image, corner, CARRYING.reach)
        lefts = corner[0] + self._cell * (np.arange(around.shape[2]) - CARRYING.reach)
        tops = corner[1] + self._cell * (np.arange(around.shape[1]) - CARRYING.reach)
        across = (lefts >= 0) & (lefts + self._cell <= image.width)
        down = (tops >= 0) & (tops + self._cell <= image.height)
        terms = np.stack([*around, (around**2).sum(axis=0), np.ones(around.shape[1:])])
        spectra = rfft2(terms * np.outer(down, across), self._padded)
        products = [(spectra * self._kernels).sum(axis=0), spectra[4] * self._kernels[3]]
        places = 2 * CARRYING.reach + 1
        squares, weights = irfft2(np.stack(products), self._padded)[:, :places, :places]
        is_in_frame = weights > _LEAST_WEIGHT
        means = squares.clip(min=0) / (3 * weights.clip(min=_LEAST_WEIGHT))
        return np.where(is_in_frame, np.sqrt(means), 255)

    def _share_in_frame(self, shift: Ints, size: tuple[int, int]) -> float:
        near = (self._box[:2] + shift).clip(0, size)
        far = (self._box[2:] + shift).clip(0, size)
        return float((far - near).prod() / self._side**2)

    def _shifted_box(self, size: tuple[int, int]) -> Box:
        limits = np.tile(size, 2)
        moved = (self._box + np.tile(self._shift, 2)).clip(0, limits)
        return Box(*moved.round(1).tolist())


def _bell(cells: int) -> Floats:
    offsets = (np.arange(cells, dtype=np.float32) + 0.5) / cells - 0.5
    return np.asarray(np.exp(-0.5 * (offsets / CARRYING.centre_spread) ** 2))


def _lowest(differences: Doubles) -> tuple[int, int]:
    """The row and column of the least. Among equals, as on a plain thing, the most central."""
    rows, columns = np.indices(differences.shape) - CARRYING.reach
    biased = differences + 1e-3 * np.hypot(rows, columns)
    row, column = np.unravel_index(biased.argmin(), biased.shape)
    return int(row), int(column)
