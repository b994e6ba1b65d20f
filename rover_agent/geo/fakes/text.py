"""Lettering that an edit added, with its outline and its backing plate."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rover_agent.geo.fakes.copies import likeness_elsewhere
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
from rover_agent.geo.fakes.paint import Levels, Paint, distance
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
    # New letters stand out this many times as much as the same pixels did in the input.
    min_gain: float = 1.3
    # Lettering has only moved if the input has it elsewhere with this correlation.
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

    # ...or by not having the commonest colour, which is that of a plate or of a wider change...
    for colour in paint.colours[:1]:
        away = distance(after, colour)
        ground = filled(opened(away <= LABELS.colour_tolerance, 1) & enclosed)
        yield _share_of_peak(away, 2 * LABELS.colour_tolerance) * ground

    # ...or, if they are thin, by being lighter or darker than both their sides.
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
    ink = ink[window]
    if _legibility(new, ink) < LABELS.min_gain * _legibility(old, ink):
        return False
    return likeness_elsewhere(paint, window) < LABELS.moved_likeness


def _legibility(planes: Levels, ink: Mask) -> float:
    """How far the letters differ from the ground just beside them."""
    beside = dilated(ink, 2) & ~ink
    return float(np.abs(planes[:, ink].mean(axis=1) - planes[:, beside].mean(axis=1)).max())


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
