"""The arrows that an edit drew."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from rover_agent.geo.arrow_shapes import Arrow, arrows_in
from rover_agent.geo.changes import EIGHT_NEIGHBOURS, brightest
from rover_agent.geo.scene import Scene, Undecidable
from rover_agent.geometry import Floats
from rover_agent.media.alignment import Mask

__all__ = ["Arrow", "covered_by", "drawn_arrows", "stands_out"]

_Window = tuple[slice, slice]
_MARGIN = 7
_COLOUR_SAMPLES = 4000


@dataclass(frozen=True)
class ArrowInkSettings:
    """Which pixels may be an arrow's ink. Colours are levels from 0 to 1, and sizes are pixels."""

    # Ink differs from the input by this much, and by `edge_share` of the most that is near it.
    faintest: float = 0.1
    edge_share: float = 0.4
    # A change of this strength is real, however small it is.
    clear_change: float = 0.15
    # How many of the commonest new colours are tried as ink, and how many where there is no input.
    new_colours: int = 4
    colours_without_input: int = 8
    # How far a pixel may be from the ink's colour.
    colour_tolerance: float = 0.2
    # The share of an arrow that must be new. One that was turned round keeps most of its shaft.
    min_new: float = 0.03
    # The area and the length of the smallest arrow.
    min_area: int = 20
    min_length: int = 11
    # No arrow fills more than this share of the picture.
    max_share: float = 0.2
    # A hole up to this area is a flaw in the ink.
    flaw_area: int = 12
    # A shape with more holes than this, beside such flaws, is scenery.
    max_holes: int = 8
    # With no input, or more than `busy_share` of the picture changed, arrows are sought amid
    # scenery. Only clean ones count there, with at most this many holes and flaws.
    max_strict_holes: int = 2
    busy_share: float = 0.25
    # The shapes of one ink are examined from the longest down, until so many in a row are none.
    max_misses: int = 14
    # A shape this broad for its length is a letter, if it stands amid as much ink as it has.
    letter_breadth: float = 0.33
    # Three quarters of an arrow's edge have this contrast in the edit.
    min_contrast: float = 0.08
    # An edge with less than this share of the contrast that it had in the input was rubbed out.
    min_kept_contrast: float = 0.6
    # An arrow whose ends are this near to those of one in the input is that one.
    max_redrawn_move: float = 9.0
    # With more of the picture changed, an arrow can be missed, and finding none proves nothing.
    redrawn_share: float = 0.5


SETTINGS = ArrowInkSettings()


def drawn_arrows(scene: Scene) -> list[Arrow]:
    """Return the arrows that the edit added, on the scene's grid.

    With no input, these are all the arrows of one plain colour that it shows. Raises `Undecidable`
    if there are none and that proves nothing: with no input, or in a picture that was redrawn.
    """
    new = _new_ink(scene) if scene.has_input else scene.valid
    if not new.any():
        return []
    strictly = not stands_out(scene)
    arrows: list[Arrow] = []
    taken = np.zeros(scene.shape, bool)
    for ink in _inks(scene, new):
        untaken = new & ~taken
        for window, arrow in _arrows_in_ink(ink, untaken, strictly):
            is_repeat = (new[window] & ~untaken[window])[arrow.mask].mean() > 0.3
            if is_repeat or not _was_drawn(scene, window, arrow.mask, new):
                continue
            taken[window] |= ndimage.binary_dilation(arrow.mask, iterations=2)
            if not (scene.has_input and _was_there(scene, window, arrow)):
                arrows.append(_placed(arrow, window, scene.shape))
    if not arrows and not scene.has_input:
        raise Undecidable("No arrow is recognised, and there is no input to show what was drawn.")
    if not arrows and scene.change.mask.mean() > SETTINGS.redrawn_share:
        raise Undecidable("Most of the picture was redrawn, and no arrow is recognised in it.")
    return arrows


def stands_out(scene: Scene) -> bool:
    """Return whether so little changed that what was drawn stands apart from the scenery."""
    return scene.has_input and bool(scene.change.mask.mean() <= SETTINGS.busy_share)


def covered_by(arrows: list[Arrow], shape: tuple[int, int]) -> Mask:
    """Return one mask of all `arrows`, on a grid of `shape`."""
    mask = np.zeros(shape, bool)
    for arrow in arrows:
        mask |= arrow.mask
    return mask


def _distance(pixels: Floats, other: Floats) -> Floats:
    return brightest(np.abs(pixels - other))


def _new_ink(scene: Scene) -> Mask:
    """What changed, with the sharp outline that the scene's map of changes blurs."""
    gap = _distance(scene.after.pixels, scene.before.pixels)
    limit = np.maximum(SETTINGS.faintest, SETTINGS.edge_share * ndimage.maximum_filter(gap, 5))
    differs = (gap > limit) & scene.valid
    # Thin strokes show in the map of changes only here and there, and small barbs not at all.
    is_clear = scene.change.mask | (scene.change.strength > SETTINGS.clear_change)
    parts, count = ndimage.label(differs, EIGHT_NEIGHBOURS)
    is_real = np.bincount(parts[is_clear], minlength=count + 1) > 0
    return np.asarray(differs & is_real[parts])


def _inks(scene: Scene, new: Mask) -> Iterator[Mask]:
    """Masks in which arrows may stand alone. Each shows some that the others hide."""
    pixels = scene.as_drawn.pixels
    count = SETTINGS.new_colours if scene.has_input else SETTINGS.colours_without_input
    colours = _commonest_colours(pixels[new], count)
    inks = [_distance(pixels, colour) < SETTINGS.colour_tolerance for colour in colours]
    if scene.has_input:
        yield new
    # An arrow that replaces another is new only in part.
    yield from inks
    if scene.has_input:
        # Where an arrow crosses a line of its own colour, nothing changed.
        bridged = ndimage.minimum_filter(ndimage.maximum_filter(new, 7), 7)
        yield from (ink & bridged for ink in inks[:2])
        yield new | (bridged & np.any(inks[:2], axis=0))


def _commonest_colours(pixels: Floats, count: int) -> list[Floats]:
    """Up to `count` distinct colours among `pixels`, which is (pixels, 3)."""
    left = pixels[:: 1 + len(pixels) // _COLOUR_SAMPLES]
    colours: list[Floats] = []
    while len(colours) < count and len(left) >= SETTINGS.min_area // 2:
        bins = (left.clip(0, 1) * 7.99).astype(int) @ [64, 8, 1]
        colour = np.median(left[bins == np.bincount(bins).argmax()], axis=0)
        colours.append(colour)
        left = left[_distance(left, colour) >= SETTINGS.colour_tolerance]
    return colours


def _arrows_in_ink(ink: Mask, new: Mask, strictly: bool) -> Iterator[tuple[_Window, Arrow]]:
    found = []
    other_ink = ink & new
    misses = 0
    for window, shape in _shapes(ink, new):
        arrows = _arrows_of(shape, strictly)
        found += [(window, arrow) for arrow in arrows]
        if arrows:
            other_ink[window] &= ~shape
        misses = 0 if arrows else misses + 1
        if misses >= SETTINGS.max_misses:
            break
    return ((window, arrow) for window, arrow in found if not _is_letter(arrow, window, other_ink))


def _is_letter(arrow: Arrow, window: _Window, other_ink: Mask) -> bool:
    breadth, length = np.sqrt(np.linalg.eigvalsh(np.cov(np.nonzero(arrow.mask))).clip(min=0))
    if breadth < SETTINGS.letter_breadth * length or len(arrow.path) > max(other_ink.shape) / 3:
        return False
    rows, columns = (_widened(span, round(3 * length)) for span in window)
    return bool(other_ink[rows, columns].sum() > arrow.mask.sum())


def _shapes(ink: Mask, new: Mask) -> Iterator[tuple[_Window, Mask]]:
    """Each connected part of `ink` that could be a new arrow, in a window around it."""
    parts, count = ndimage.label(ink, EIGHT_NEIGHBOURS)
    areas = np.bincount(parts[ink], minlength=count + 1)
    new_areas = np.bincount(parts[ink & new], minlength=count + 1)
    fits = (areas >= SETTINGS.min_area) & (areas <= SETTINGS.max_share * ink.size)
    numbers = np.flatnonzero(fits & (new_areas >= SETTINGS.min_new * areas))
    windows = ndimage.find_objects(parts) if len(numbers) else []
    for number in sorted(numbers, key=lambda number: -_diagonal(windows[number - 1])):
        rows, columns = windows[number - 1]
        if _diagonal((rows, columns)) < SETTINGS.min_length:
            return
        window = (_widened(rows), _widened(columns))
        yield window, parts[window] == number


def _diagonal(window: _Window) -> float:
    return math.hypot(*(span.stop - span.start for span in window))


def _widened(span: slice, margin: int = _MARGIN) -> slice:
    return slice(max(span.start - margin, 0), span.stop + margin)


def _arrows_of(shape: Mask, strictly: bool = False) -> list[Arrow]:
    """A hole may be the inside of an outlined arrow, or the middle of a ring of arrows."""
    gaps, count = ndimage.label(~np.pad(shape, 1))
    if count == 1:
        return arrows_in(shape, strictly=strictly)
    if strictly and count - 1 > SETTINGS.max_strict_holes:
        return []
    outside = gaps[0, 0]
    gaps = gaps[1:-1, 1:-1]
    filled = gaps != outside
    mended = shape | (filled & (np.bincount(gaps.ravel())[gaps] <= SETTINGS.flaw_area))
    if len(np.unique(gaps[filled & ~mended])) > SETTINGS.max_holes:
        return []
    arrows = arrows_in(mended, strictly=strictly)
    if arrows or (mended == filled).all():
        return arrows
    return arrows_in(filled, strictly=strictly)


def _was_drawn(scene: Scene, window: _Window, mask: Mask, new: Mask) -> bool:
    """An arrow that was rubbed out leaves a change of the same shape, but no edge."""
    edge = mask & ~ndimage.binary_erosion(mask)
    contrast = _contrast(scene.as_drawn.pixels[window])[edge]
    if np.quantile(contrast, 0.25) < SETTINGS.min_contrast:
        return False
    if not scene.has_input:
        return True
    if scene.region is not None and not scene.region[window][mask].any():
        return False
    earlier = _contrast(scene.before.pixels[window])[edge]
    is_kept = np.median(contrast) >= SETTINGS.min_kept_contrast * np.median(earlier)
    return bool(is_kept and new[window][mask].mean() >= SETTINGS.min_new)


def _was_there(scene: Scene, window: _Window, arrow: Arrow) -> bool:
    """Whether the input has this arrow too. An editor may redraw it a little out of place."""
    colour = np.median(scene.after.pixels[window][arrow.mask], axis=0)
    ink = _distance(scene.before.pixels[window], colour) < SETTINGS.colour_tolerance
    parts, _ = ndimage.label(ink, EIGHT_NEIGHBOURS)
    overlap = parts[ink & ndimage.binary_dilation(arrow.mask, iterations=3)]
    if len(overlap) < 0.3 * arrow.mask.sum():
        return False
    for old in _arrows_of(parts == np.bincount(overlap).argmax()):
        moved = max(math.dist(old.tip, arrow.tip), math.dist(old.tail, arrow.tail))
        if moved <= SETTINGS.max_redrawn_move:
            return True
    return False


def _contrast(pixels: Floats) -> Floats:
    lightest = ndimage.maximum_filter(pixels, (3, 3, 1))
    return _distance(lightest, ndimage.minimum_filter(pixels, (3, 3, 1)))


def _placed(arrow: Arrow, window: _Window, shape: tuple[int, int]) -> Arrow:
    rows, columns = window
    mask = np.zeros(shape, bool)
    mask[window] = arrow.mask
    return Arrow(arrow.path + np.array([columns.start, rows.start]), mask, arrow.is_double)
