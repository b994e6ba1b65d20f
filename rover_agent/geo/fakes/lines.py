"""Lines of lettering in a layer of ink, at any angle."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage
from scipy.sparse import csgraph

from rover_agent.geo.changes import EIGHT_NEIGHBOURS
from rover_agent.geo.fakes.glyphs import BAR, STRIP_HEIGHT, Match, read_strip
from rover_agent.geo.fakes.morphology import Points, dilated, eroded, opened, points_of, widened
from rover_agent.geometry import Floats


@dataclass(frozen=True)
class TextLineSettings:
    """What is tried as a line of lettering, and what is accepted. Lengths are in pixels."""

    # A mark is a connected piece of ink. Only the largest ones are grouped.
    min_mark_size: int = 5
    max_marks: int = 400
    # Marks are grouped if their gap is below this share of the smaller one's size...
    max_gap: float = 0.8
    # ...and neither is more than this many times as large as the other.
    max_size_ratio: float = 6.0
    # The groups that are tried in each layer, those with the most ink first.
    max_groups: int = 6
    # The height of the capitals, or of the small letters.
    min_height: float = 5.5
    # A line's length, in heights.
    min_length: float = 1.7
    max_length: float = 60.0
    # A line's rows have these shares of the ink of a full row. Both are tried.
    row_levels: tuple[float, ...] = (0.42, 0.15)
    # The bounds of the share of a line that is ink.
    min_ink: float = 0.12
    max_ink: float = 0.8
    # The most ink just above and below a line, relative to the line's own.
    max_stray_ink: float = 0.33
    # The most ink in blocks too thick to be strokes, as houses and floes are.
    max_solid: float = 0.2
    # The fewest strokes that a row crosses in a length of one height.
    min_strokes: float = 0.75
    # A letter has ink on this share of its rows.
    min_span: float = 0.7
    # The slants of upright and of italic letters.
    slants: tuple[float, ...] = (0.0, 0.2)
    # The fewest different letters, apart from bars.
    min_letters: int = 3
    # The largest share of the letters that may be the same one.
    max_repeats: float = 0.4
    # The letters' mean correlation with their templates must reach `min_likeness`, and more by
    # `short_penalty` over their number, since a short word is more easily matched by chance.
    min_likeness: float = 0.6
    short_penalty: float = 0.4
    # A part of a line must match better by this than a whole one.
    part_penalty: float = 0.04
    # So must letters that stand far apart, as a row of other things does.
    spacing_penalty: float = 0.04


TEXT_LINES = TextLineSettings()


@dataclass(frozen=True, eq=False)
class TextLine:
    # The pixels of its letters.
    points: Points
    # The unit vector along it.
    direction: Points
    height: float


@dataclass(frozen=True, eq=False)
class InkGroup:
    """Marks that lie close together. `ink` is from 0 to 1, with its top left at `origin`."""

    ink: Floats
    origin: Points
    # The pixels that are more than half ink, relative to `origin`.
    points: Points


def ink_groups(ink: Floats) -> Iterator[InkGroup]:
    """Yield the groups of marks in `ink`, which is (height, width) from 0 to 1."""
    solid = ink > 0.5
    marks, count = ndimage.label(solid, EIGHT_NEIGHBOURS)
    if count == 0:
        return
    areas = np.bincount(marks[solid])[1:]
    windows = ndimage.find_objects(marks)
    kept = np.argsort(-areas)[: TEXT_LINES.max_marks]
    starts = np.array([[side.start for side in windows[mark]] for mark in kept])
    stops = np.array([[side.stop for side in windows[mark]] for mark in kept])
    groups = _grouped(starts, stops)
    for group in np.argsort(-np.bincount(groups, areas[kept]))[: TEXT_LINES.max_groups]:
        members = groups == group
        top, left = starts[members].min(axis=0)
        bottom, right = stops[members].max(axis=0)
        if max(bottom - top, right - left) < 3 * TEXT_LINES.min_height:
            continue
        window = widened((slice(top, bottom), slice(left, right)), 2, ink.shape)
        is_member = np.zeros(count + 1, bool)
        is_member[kept[members] + 1] = True
        own = is_member[marks[window]]
        # No more is spent on a group that is mostly solid: a lake, a field or a plate.
        if eroded(own, min(own.shape) // 6 + 2).sum() > TEXT_LINES.max_solid * own.sum() / 4:
            continue
        origin = np.array([window[1].start, window[0].start], float)
        yield InkGroup(ink[window] * dilated(own, 1), origin, points_of(own))


def _grouped(starts: NDArray[np.int64], stops: NDArray[np.int64]) -> NDArray[np.int64]:
    """Each mark's group, from the corners of the marks' boxes."""
    sizes = (stops - starts).max(axis=1)
    rows_apart = starts[:, None, 0] - stops[None, :, 0]
    columns_apart = starts[:, None, 1] - stops[None, :, 1]
    gaps = np.maximum(rows_apart, columns_apart)
    gaps = np.maximum(gaps, gaps.T)
    smaller = np.minimum.outer(sizes, sizes)
    linked = gaps <= TEXT_LINES.max_gap * smaller
    linked &= np.maximum.outer(sizes, sizes) <= TEXT_LINES.max_size_ratio * smaller
    linked &= smaller >= TEXT_LINES.min_mark_size
    return np.asarray(csgraph.connected_components(linked, directed=False)[1])


def lines_in(group: InkGroup) -> list[TextLine]:
    """Return the lines of `group` that read as letters."""
    for angle in _likely_angles(group.points):
        along = np.array([np.cos(angle), np.sin(angle)])
        rows = group.points @ _below(along)
        tried: set[tuple[float, float]] = set()
        for level in TEXT_LINES.row_levels:
            bands = [band for band in _bands(rows, level) if band not in tried]
            tried.update(bands)
            lines = [_line(group, along, rows, band) for band in bands]
            if any(lines):
                return [line for line in lines if line]
    return []


def _below(along: Points) -> Points:
    return np.array([-along[1], along[0]])


def _likely_angles(points: Points) -> list[float]:
    """Level, and the angle at which the ink gathers in the fewest rows."""
    sample = points[:: 1 + len(points) // 1500]
    # Without jitter, the pixel grid itself would gather in rows at 0 and 45 degrees.
    sample = sample + np.random.default_rng(0).uniform(-0.5, 0.5, sample.shape)
    coarse = _tightest(sample, np.arange(-90, 90, 5.0))
    fine = _tightest(sample, coarse + np.arange(-4, 4.1, 0.5))
    if abs(fine) <= 1:
        return [0.0]
    if abs(fine) > 80:
        # Upright lettering may run either way.
        return [0.0, np.radians(fine), np.radians(fine + 180)]
    return [0.0, np.radians(fine)]


def _tightest(points: Points, degrees: NDArray[np.floating]) -> float:
    angles = np.radians(degrees)
    rows = points @ np.array([-np.sin(angles), np.cos(angles)])  # (points, angles)
    rows = (rows - rows.min(axis=0)).astype(int)
    span = rows.max() + 1
    profiles = np.bincount((rows + span * np.arange(len(angles))).ravel(), None, span * len(angles))
    return float(degrees[(profiles.reshape(-1, span) ** 2).sum(axis=1).argmax()])


def _bands(rows: Points, level: float) -> Iterator[tuple[float, float]]:
    """The top and the bottom of each run of rows that holds much of the ink."""
    first = rows.min()
    profile = np.bincount((rows - first + 0.5).astype(int))
    # Each line of several has its own length, and so its own measure of a full row.
    blocks, _ = ndimage.label(profile > 0.05 * profile.max())
    for (block,) in ndimage.find_objects(blocks):
        own = profile[block]
        runs, _ = ndimage.label(own > level * np.sort(own)[len(own) * 3 // 4])
        for (run,) in ndimage.find_objects(runs):
            if run.stop - run.start >= TEXT_LINES.min_height:
                offset = first + block.start - 0.5
                yield offset + run.start, offset + run.stop


def _line(
    group: InkGroup, along: Points, rows: Points, band: tuple[float, float]
) -> TextLine | None:
    top, bottom = band
    height = bottom - top
    columns = group.points @ along
    beyond = np.abs(rows - (top + bottom) / 2) - height / 2
    inside = beyond < 0
    left = columns[inside].min() - 0.2 * height
    length = columns[inside].max() + 0.2 * height - left
    if not TEXT_LINES.min_length <= length / height - 0.4 <= TEXT_LINES.max_length:
        return None
    if not TEXT_LINES.min_ink <= inside.sum() / (length * height) <= TEXT_LINES.max_ink:
        return None
    stray = (beyond > 0.1 * height) & (beyond < 0.3 * height)
    if stray.sum() / 0.4 > TEXT_LINES.max_stray_ink * inside.sum():
        return None

    corner = left * along + top * _below(along)
    strips = [_strip(group.ink, corner, along, length, height, by) for by in TEXT_LINES.slants]
    # Stems that stand upright make the sharpest profile of columns.
    strip = max(strips, key=lambda strip: float((strip.sum(axis=0) ** 2).sum()))
    if not _is_strokes(strip) or not _are_letters(read_strip(strip), strip):
        return None
    return TextLine(group.points[beyond < 0.5 * height] + group.origin, along, height)


def _strip(
    ink: Floats, corner: Points, along: Points, length: float, height: float, slant: float
) -> Floats:
    """The line that starts at `corner`, turned level and scaled to `STRIP_HEIGHT` rows."""
    oversampling = int(np.clip(height // STRIP_HEIGHT + 1, 2, 4))
    rows = STRIP_HEIGHT * oversampling
    step = height / rows
    columns = int(length / step / oversampling + 1) * oversampling
    across = along * step
    down = (_below(along) - slant * along) * step
    # Pillow puts a pixel's centre at a half.
    start = corner + slant * height / 2 * along + 0.5
    mapping = (across[0], down[0], start[0], across[1], down[1], start[1])
    turned = Image.fromarray(ink).transform(
        (columns, rows), Image.Transform.AFFINE, mapping, Image.Resampling.BILINEAR
    )
    return np.asarray(turned.reduce(oversampling))


def _is_strokes(strip: Floats) -> bool:
    """A quick test, which spares reading most of what is not lettering."""
    ink = strip > strip.max() / 2
    solid = opened(np.pad(ink, 1), STRIP_HEIGHT // 4)
    if solid.sum() > TEXT_LINES.max_solid * ink.sum():
        return False
    # The rows cross at least one stroke for each letter.
    crossings = (ink[:, 1:] & ~ink[:, :-1]).sum(axis=1)
    fewest = max(TEXT_LINES.min_letters, TEXT_LINES.min_strokes * strip.shape[1] / STRIP_HEIGHT)
    return bool(np.median(crossings) >= fewest)


def _are_letters(matches: list[Match], strip: Floats) -> bool:
    """Whether the matches spell a word, or a part of one whose rest is lost against the ground."""
    letters = [_judged_by_span(match, strip) for match in matches if match.letter != BAR]
    if len(letters) == TEXT_LINES.min_letters - 1 and len(matches) == TEXT_LINES.min_letters:
        # A short word with a bar, such as "ICE".
        return _is_word(letters, is_whole=True, min_different=len(letters))
    for count in range(len(letters), max(TEXT_LINES.min_letters, len(letters) // 2) - 1, -1):
        for first in range(len(letters) - count + 1):
            if _is_word(
                letters[first : first + count], count == len(letters), TEXT_LINES.min_letters
            ):
                return True
    return False


def _judged_by_span(match: Match, strip: Floats) -> Match:
    rows = strip[:, match.start : match.stop].max(axis=1)
    span = float((rows > rows.max() / 4).mean())
    return match._replace(likeness=match.likeness * min(1, span / TEXT_LINES.min_span))


def _is_word(letters: list[Match], is_whole: bool, min_different: int) -> bool:
    different = len({match.letter.lower() for match in letters})
    if different < min_different:
        return False
    # A row of like things, such as arrows or houses, reads as one letter over and over.
    repeats = max(Counter(match.letter for match in letters).values())
    if repeats > max(2, TEXT_LINES.max_repeats * len(letters)):
        return False
    likeness = sum(match.likeness * match.ink for match in letters)
    likeness /= sum(match.ink for match in letters)
    if not is_whole:
        likeness -= TEXT_LINES.part_penalty
    gaps = [later.start - earlier.stop for earlier, later in pairwise(letters)]
    if np.median(gaps) > STRIP_HEIGHT / 4:
        likeness -= TEXT_LINES.spacing_penalty
    return likeness >= TEXT_LINES.min_likeness + TEXT_LINES.short_penalty / different
