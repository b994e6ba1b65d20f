"""How much a strip of ink looks like a row of letters, by matching those of Pillow's own font.

At this low resolution, letters of other fonts match too. No more is needed than that there are
letters: which ones they are is often wrong.
"""

import string
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from rover_agent.geometry import Floats

# Rows of a strip, from the top of the capitals or of the small letters down to the baseline.
STRIP_HEIGHT = 14
# Any upright stroke matches this, so it is no evidence of lettering.
BAR = "I"
_FONT_SIZE = 60


@dataclass(frozen=True)
class GlyphSettings:
    """The templates of the letters, and how they are matched."""

    # Outlines in pixels that make the font bolder.
    weights: tuple[int, ...] = (0, 2, 4)
    # Widths, as multiples of the font's own.
    stretches: tuple[float, ...] = (0.78, 0.92, 1.06, 1.22, 1.4)
    # The blur in pixels of the strip, which hides serifs and other details of a font.
    blur: float = 0.7
    # What each letter costs, as ink, so that a wide letter is not read as several narrow ones.
    letter_cost: float = 2.5
    # A letter loses this share of its likeness if solid ink runs on past both of its ends.
    cut_cost: float = 0.5
    # Strokes make a letter's columns and rows vary. This much spread counts as no pattern.
    plain_spread: float = 0.1


GLYPHS = GlyphSettings()


class Match(NamedTuple):
    """A letter on the columns from `start` to `stop`, with its correlation and its ink."""

    letter: str
    start: int
    stop: int
    likeness: float
    ink: float


class _Templates(NamedTuple):
    letters: list[str]
    # (letters, STRIP_HEIGHT * width), each with a mean of 0 and a length of 1.
    patterns: Floats


def read_strip(strip: Floats) -> list[Match]:
    """Return the letters that best explain `strip`, which is (STRIP_HEIGHT, width) from 0 to 1."""
    length = strip.shape[1]
    strip = strip / max(float(np.quantile(strip, 0.97)), 0.1)
    blurred = ndimage.gaussian_filter(strip, GLYPHS.blur, mode="nearest")
    templates = {width: own for width, own in _templates().items() if width <= length}
    widths = np.array(list(templates))
    # Each is indexed by the column at which a letter stops, and by its width.
    likeness = np.zeros((length + 1, len(widths)))
    choice = np.zeros(likeness.shape, int)
    ink = np.zeros(likeness.shape)
    ink_before = np.concatenate([[0], strip.sum(axis=0).cumsum()])
    # The ink that a cut before each column would go through.
    padded = np.pad(strip, ((0, 0), (1, 1)))
    cuts = np.minimum(padded[:, 1:], padded[:, :-1]).mean(axis=0)
    for index, (width, own) in enumerate(templates.items()):
        windows = sliding_window_view(blurred, (STRIP_HEIGHT, width))[0]
        patterns = _normalised(windows.reshape(len(windows), -1), GLYPHS.plain_spread)
        correlations = patterns @ own.patterns.T
        cut = (cuts[width:] + cuts[:-width]) / 2
        likeness[width:, index] = correlations.max(axis=1) * (1 - GLYPHS.cut_cost * cut)
        choice[width:, index] = correlations.argmax(axis=1)
        ink[width:, index] = ink_before[width:] - ink_before[:-width]

    matches = []
    for stop, index in _best_path(likeness * ink - GLYPHS.letter_cost, widths):
        width = int(widths[index])
        letter = templates[width].letters[choice[stop, index]]
        matches.append(Match(letter, stop - width, stop, likeness[stop, index], ink[stop, index]))
    return matches


def _best_path(gains: np.ndarray, widths: np.ndarray) -> list[tuple[int, int]]:
    """The letters, as their stop and their index of `widths`, that gain most without overlap."""
    totals = np.zeros(len(gains))
    taken = np.full(len(gains), -1)
    for stop in range(1, len(gains)):
        options = totals[np.maximum(stop - widths, 0)] + gains[stop]
        best = options.argmax()
        totals[stop] = totals[stop - 1]
        if options[best] > totals[stop]:
            totals[stop] = options[best]
            taken[stop] = best

    path = []
    stop = len(gains) - 1
    while stop > 0:
        if taken[stop] < 0:
            stop -= 1
        else:
            path.append((stop, int(taken[stop])))
            stop -= int(widths[taken[stop]])
    return path[::-1]


def _normalised(rows: Floats, plain_spread: float = 0.0) -> Floats:
    centred = rows - rows.mean(axis=1, keepdims=True)
    lengths = np.sqrt(np.einsum("ij,ij->i", centred, centred) + rows.shape[1] * plain_spread**2)
    return np.asarray(centred / (lengths[:, None] + 1e-3), np.float32)


@cache
def _templates() -> dict[int, _Templates]:
    """The templates by their width."""
    letters = defaultdict(list)
    patterns = defaultdict(list)
    capitals = string.ascii_uppercase + "023456789"
    small = [letter for letter in string.ascii_lowercase if letter not in "fijlt"]
    for weight in GLYPHS.weights:
        drawn = [(letter, _glyph(letter, "H", weight)) for letter in capitals + "adehn"]
        drawn += [(letter, _glyph(letter, "x", weight)) for letter in small]
        for letter, glyph in drawn:
            natural = glyph.width * STRIP_HEIGHT / glyph.height
            for width in {max(1, round(natural * stretch)) for stretch in GLYPHS.stretches}:
                pattern = np.asarray(glyph.resize((width, STRIP_HEIGHT), Image.Resampling.BOX))
                if letter == BAR:
                    # A bar has no pattern without the gaps beside it.
                    pattern = np.pad(pattern, ((0, 0), (1, 1)))
                blurred = ndimage.gaussian_filter(pattern / 255, GLYPHS.blur, mode="nearest")
                letters[pattern.shape[1]].append(letter)
                patterns[pattern.shape[1]].append(blurred.ravel())
    return {
        width: _Templates(letters[width], _normalised(np.array(patterns[width])))
        for width in sorted(letters)
    }


def _glyph(letter: str, as_high_as: str, weight: int) -> Image.Image:
    """The letter, cut to its own columns and to the rows of another letter."""
    image = _drawn(letter, weight)
    _, top, _, bottom = _drawn(as_high_as, weight).getbbox() or (0, 0, 1, 1)
    band = image.crop((0, top, image.width, bottom))
    left, _, right, _ = band.getbbox() or (0, 0, 1, 1)
    return band.crop((left, 0, right, band.height))


@cache
def _drawn(letter: str, weight: int) -> Image.Image:
    image = Image.new("L", (2 * _FONT_SIZE, 2 * _FONT_SIZE))
    font = ImageFont.load_default(_FONT_SIZE)
    ImageDraw.Draw(image).text((10, 10), letter, 255, font, stroke_width=weight)
    return image
