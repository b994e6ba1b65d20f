"""Lettering that an edit added, with its outline and its backing plate."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage.feature import match_template

from rover_agent.geo.fakes.lines import TextLine, ink_groups, lines_in
from rover_agent.geo.fakes.morphology import (
    Window,
    closed,
    convex_hull,
    dilated,
    eroded,
    filled,
    opened,
    points_of,
    touching,
    window_of,
)
from rover_agent.geo.fakes.paint import Levels, Paint, distance, local_contrast
from rover_agent.geometry import Floats
from rover_agent.media.alignment import Mask


@dataclass(frozen=True)
class LabelSettings:
    """How ink is told from its ground, on levels from 0 to 255, and how far a label reaches."""

    # Ink or a plate is within this of its colour.
    colour_tolerance: int = 28
    # A thin stroke is no wider than twice this, and stands out from both sides by `min_contrast`.
    stroke_radius: int = 3
    min_contrast: int = 60
    # Lettering is old if the input has it anywhere with this correlation.
    moved_likeness: float = 0.8
    # Letters, with their outline and rim, reach this many heights beyond their ink.
    rim: float = 0.2
    # A plate reaches no more than this many heights beyond its letters...
    plate_reach: float = 3.5
    # ...and fills this share of its own box.
    plate_fill: float = 0.85


LABELS = LabelSettings()


def find_text(paint: Paint) -> list[Mask]:
    """Return a mask for each line of new lettering."""
    window = window_of(paint.mask, 8)
    origin = np.array([window[1].start, window[0].start])
    labels = []
    # Lettering shows in several layers, and is read only once.
    seen = np.zeros(paint.shape, bool)
    for ink in _ink_layers(paint, window):
        for group in ink_groups(ink * ~seen[window]):
            for line in lines_in(group):
                placed = TextLine(line.points + origin, line.direction, line.height)
                letters = convex_hull(placed.points, paint.shape)
                if not _was_added(paint, placed, letters):
                    continue
                labels.append(_whole_label(paint, placed, letters))
                seen |= labels[-1]
    return labels


def _ink_layers(paint: Paint, window: Window) -> Iterator[Floats]:
    """Ways to tell ink from ground, each from 0 to 1. Any one of them may show the letters."""
    after = paint.after[:, *window]
    enclosed = paint.enclosed[window]
    painted = paint.mask[window]
    # Letters on untouched ground are the change itself.
    difference = paint.difference[window]
    yield _share_of_peak(difference, 2 * paint.limit) * dilated(painted, 1)

    # Letters with an outline, on a plate or on other changes are told by their colour...
    for colour in paint.colours:
        away = distance(after, colour)
        is_near = dilated((away <= LABELS.colour_tolerance) & enclosed, 1)
        yield (1 - _share_of_peak(away, 2 * LABELS.colour_tolerance)) * is_near

    # ...unless they are too thin to reach it.
    brightness = after.sum(axis=0, dtype=np.int16) // 3
    for side in (brightness, 255 - brightness):
        ridges = side - opened(side, LABELS.stroke_radius)
        is_near = dilated((ridges >= LABELS.min_contrast) & enclosed, 1)
        yield _share_of_peak(ridges, LABELS.min_contrast) * is_near


def _share_of_peak(values: Levels, lowest_peak: int) -> Floats:
    peaks = np.maximum(dilated(values, 2), lowest_peak)
    return np.asarray(np.divide(values, peaks, dtype=np.float32))


def _was_added(paint: Paint, line: TextLine, letters: Mask) -> bool:
    """Lettering of the input also changes pixels, where it is erased and where it moves to."""
    window = window_of(letters, 2)
    old = paint.before[:, *window]
    new = paint.after[:, *window]
    ink = np.zeros(paint.shape, bool)
    ink[line.points[:, 1].astype(int), line.points[:, 0].astype(int)] = True
    edge = ink[window] & ~eroded(ink[window], 1)
    if local_contrast(new, 1)[edge].mean() < 0.9 * local_contrast(old, 1)[edge].mean():
        return False
    channel = int(new.std(axis=(1, 2)).argmax())
    step = 2 if line.height >= 10 else 1
    picture = _reduced(paint.before[channel], step)
    likeness = match_template(picture, _reduced(new[channel], step))
    # Flat ground gives correlations that are only rounding errors.
    return bool(likeness[likeness <= 1.001].max(initial=0) < LABELS.moved_likeness)


def _reduced(plane: Levels, step: int) -> np.ndarray:
    return np.asarray(ndimage.uniform_filter(plane.astype(np.float64), step + 1)[::step, ::step])


def _whole_label(paint: Paint, line: TextLine, letters: Mask) -> Mask:
    rim = round(LABELS.rim * line.height) + 2
    label = dilated(letters | _unread_letters(paint, line, letters), rim)
    return label | dilated(_plate(paint, line, letters), 3)


def _unread_letters(paint: Paint, line: TextLine, letters: Mask) -> Mask:
    """Ink of the line's colour nearby: short words, and letters half lost against the ground."""
    columns, rows = line.points.astype(int).T
    colour = np.median(paint.after[:, rows, columns], axis=1).astype(np.int16)
    ink = (distance(paint.after, colour) <= 2 * LABELS.colour_tolerance) & paint.mask
    # Anything much larger than a letter is another change of the same colour.
    ink &= ~dilated(opened(ink, round(0.3 * line.height) + 1), 2)
    across = np.array([-line.direction[1], line.direction[0]])
    reach = [
        line.points[:: 1 + len(line.points) // 200]
        + line.height * (run * line.direction + rise * across)
        for run in (-6, 6)
        for rise in (-2.2, 2.2)
    ]
    within = convex_hull(np.concatenate(reach), paint.shape)
    ink &= ~touching(ink, ~within)
    words = touching(dilated(ink | letters, round(0.5 * line.height)), letters)
    return closed(ink & words, round(0.4 * line.height))


def _plate(paint: Paint, line: TextLine, letters: Mask) -> Mask:
    """The plate behind the letters, or an empty mask."""
    plate = np.zeros(paint.shape, bool)
    window = window_of(letters, round(LABELS.plate_reach * line.height) + 8)
    own = letters[window]
    around = dilated(own, 2) & ~dilated(own, 1)
    after = paint.after[:, *window]
    if not around.any():
        return plate
    colour = np.median(after[:, around], axis=1).astype(np.int16)
    away = distance(after, colour)
    painted = paint.mask[window]
    # An opaque plate is told from other changes by its colour, and a translucent one is not.
    tolerances = (255, LABELS.colour_tolerance, LABELS.colour_tolerance // 3)
    for tolerance in tolerances:
        backing = opened(closed((painted & (away <= tolerance)) | own, 1), 1)
        backing = filled(touching(backing, own))
        if _is_plate(backing, own, line):
            plate[window] = convex_hull(points_of(backing & ~eroded(backing, 1)), own.shape)
            break
    return plate


def _is_plate(backing: Mask, letters: Mask, line: TextLine) -> bool:
    if backing.sum() < 1.15 * letters.sum() or backing.mean() > 0.9:
        return False
    outline = points_of(backing & ~eroded(backing, 1))
    length = np.ptp(outline @ line.direction) + 1
    width = np.ptp(outline @ np.array([-line.direction[1], line.direction[0]])) + 1
    hull = convex_hull(outline, backing.shape)
    return bool(
        hull.sum() >= LABELS.plate_fill * length * width and backing.sum() >= 0.7 * hull.sum()
    )
