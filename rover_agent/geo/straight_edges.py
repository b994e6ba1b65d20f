"""Straight, steep lines along which a picture has edges, by a Hough transform."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from rover_agent.geometry import Floats
from rover_agent.media.alignment import Mask


@dataclass(frozen=True)
class StraightEdgeSettings:
    """Angles are in degrees, and lengths in pixels."""

    # The gentlest line that is sought, from the horizontal.
    min_dip: int = 16
    # The slope, in levels from 0 to 1 for each pixel, of the faintest edge and of a full one.
    faint_edge: float = 0.012
    full_edge: float = 0.04
    # An edge belongs to a line if it is this near to it, and this nearly parallel.
    max_distance: float = 3.0
    max_turn: float = 14.0
    # Two lines differ by more than one of these.
    distinct_angle: int = 5
    distinct_distance: int = 6
    # The least length of full edge along a line.
    min_length: float = 5.0


SETTINGS = StraightEdgeSettings()


@dataclass(frozen=True)
class Line:
    """The line that meets the top row at `column`, and moves `run` to the right in each row."""

    column: float
    run: float

    def at(self, rows: np.ndarray | float) -> np.ndarray:
        return np.asarray(self.column + self.run * rows)

    @property
    def slant(self) -> float:
        """Columns to each pixel of distance from the line."""
        return float(np.hypot(1, self.run))


class Edges:
    """The crests of the edges of (height, width, 3) `pixels`, among the `wanted` pixels."""

    def __init__(self, pixels: Floats, wanted: Mask) -> None:
        down = ndimage.gaussian_filter(pixels, (1.2, 1.2, 0), order=(1, 0, 0))
        across = ndimage.gaussian_filter(pixels, (1.2, 1.2, 0), order=(0, 1, 0))
        # Squared, the gradients on the two sides of a drawn line agree.
        squared = ndimage.gaussian_filter(((across + 1j * down) ** 2).mean(axis=2), 1)
        slope = np.sqrt(np.abs(squared))
        is_crest = slope >= 0.85 * ndimage.maximum_filter(slope, (1, 3))
        is_edge = wanted & is_crest & (slope > SETTINGS.faint_edge)
        self._shape = wanted.shape
        self._rows, self._columns = np.nonzero(is_edge)
        self._normals = np.degrees(np.angle(squared[is_edge])) / 2
        self._weights = (slope[is_edge] / SETTINGS.full_edge).clip(max=1)

    def lines(self, count: int) -> list[Line]:
        """Return up to `count` lines, the one with the most edge first."""
        reach = int(np.hypot(*self._shape)) + 1
        normals = np.arange(SETTINGS.min_dip - 90, 91 - SETTINGS.min_dip)
        votes = np.zeros((len(normals), 2 * reach))
        for row, normal in zip(votes, normals, strict=True):
            facing = np.abs(self._normals - normal) <= SETTINGS.max_turn
            angle = np.radians(normal)
            distances = self._columns[facing] * np.cos(angle) + self._rows[facing] * np.sin(angle)
            bins = (distances + reach).round().astype(int)
            row += np.bincount(bins, self._weights[facing], 2 * reach)
        votes = ndimage.gaussian_filter1d(votes, 1.2, axis=1)
        window = (2 * SETTINGS.distinct_angle + 1, 2 * SETTINGS.distinct_distance + 1)
        is_peak = (votes == ndimage.maximum_filter(votes, window)) & (votes >= SETTINGS.min_length)
        lines = []
        for index, distance in np.argwhere(is_peak)[np.argsort(-votes[is_peak])[:count]]:
            angle = np.radians(normals[index])
            rough = Line(float((distance - reach) / np.cos(angle)), float(-np.tan(angle)))
            lines.append(self._fitted(rough))
        return lines

    def rows_along(self, line: Line) -> Mask:
        """Return, for each row, whether an edge follows `line` there."""
        return np.asarray(np.bincount(self._rows[self._on(line)], minlength=self._shape[0]) > 0)

    def _on(self, line: Line) -> Mask:
        distances = np.abs(self._columns - line.at(self._rows)) / line.slant
        turns = np.abs(self._normals + np.degrees(np.arctan(line.run)))
        return np.asarray((distances <= SETTINGS.max_distance) & (turns <= SETTINGS.max_turn))

    def _fitted(self, line: Line) -> Line:
        on_line = self._on(line)
        rows = self._rows[on_line]
        if len(np.unique(rows)) < SETTINGS.min_length:
            return line
        run, column = np.polyfit(rows, self._columns[on_line], 1, w=self._weights[on_line])
        return Line(float(column), float(run))
