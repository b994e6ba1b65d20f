"""Rectangles and ovals that an edit pasted on."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage.measure import find_contours

from rover_agent.geo.fakes.fills import is_pasted
from rover_agent.geo.fakes.morphology import (
    Points,
    Window,
    closed,
    dilated,
    eroded,
    filled,
    largest_parts,
    opened,
    touching,
    widened,
)
from rover_agent.geo.fakes.outlines import Figure, fit_ellipse, fit_rectangle
from rover_agent.geo.fakes.paint import Levels, Paint, distance
from rover_agent.media.alignment import Mask


@dataclass(frozen=True)
class PastedShapeSettings:
    """What counts as a pasted shape. Lengths are in pixels, and levels from 0 to 255."""

    # The smallest share of the picture, the shortest side, and the most oblong shape.
    min_share: float = 0.0015
    min_side: float = 18.0
    max_aspect: float = 7.0
    # The regions that are tried in each layer, the largest first.
    max_regions: int = 4
    # The longest outline that is fitted, over the root of its area. A square's is 4.
    max_raggedness: float = 10.0
    # A flat fill is within this of its colour.
    colour_tolerance: int = 14
    # The step across an outline is measured this far to either side, and must be this large.
    step_reach: float = 3.0
    min_step: float = 10.0
    # An edge is the input's own if its step there was this share of the one that the edit added.
    old_step_share: float = 0.6
    # An outline strays from its figure by this, and by a share of its size.
    tolerance: float = 0.75
    relative_tolerance: float = 0.004
    # A feathered outline may stray this many times as far.
    feathered_slack: float = 1.8
    # A curved figure is this many times as large as its tolerance.
    min_curved_size: float = 36.0
    # A figure counts if new edges run along this share of it...
    whole_share: float = 0.78
    # ...or along this share, and `min_explained` of the region's new edges are on it.
    part_share: float = 0.36
    min_explained: float = 0.86
    # No more of a figure may follow edges that the input had already.
    max_old_share: float = 0.2
    # So many regions of one size are a pattern, such as houses or fields.
    pattern_count: int = 5


PASTED = PastedShapeSettings()


@dataclass(frozen=True, eq=False)
class _Outline:
    """A region's outline, at about one point to a pixel."""

    points: Points
    normals: Points
    # Where the edit drew an edge, and where the outline follows an edge of the input.
    is_new: Mask
    is_old: Mask
    # The size of the input's own step across it.
    old_step: np.ndarray
    spacing: float
    is_feathered: bool


def find_shapes(paint: Paint, region: Mask | None) -> list[Mask]:
    """Return a mask for each pasted shape. `region` is where the task allows changes."""
    shapes: list[Mask] = []
    min_area = PASTED.min_share * paint.mask.size
    tried: list[tuple[Window, int]] = []
    for layer in _layers(paint):
        for window, part in largest_parts(layer, min_area, PASTED.max_regions, margin=8):
            if any(shape[window][part].mean() > 0.8 for shape in shapes):
                continue
            if (window, part.sum()) in tried:
                continue
            tried.append((window, int(part.sum())))
            shape = _shape_of(paint, window, part, region)
            if shape is not None and not _is_one_of_many(layer, int(part.sum())):
                shapes.append(shape)
    return shapes


def _layers(paint: Paint) -> Iterator[Mask]:
    """Ways to tell a shape from its ground."""
    yield opened(closed(paint.mask, 2), 2)
    for rank, colour in enumerate(paint.colours[:3]):
        away = distance(paint.after, colour)
        # Half way to the colour is the middle of a feathered edge, on any ground.
        yield opened(closed((2 * away < distance(paint.before, colour)) & paint.mask, 1), 2)
        # On top of another change, a shape is a patch of one colour, or a hole in one.
        flat = opened((away <= PASTED.colour_tolerance) & paint.enclosed, 2)
        yield flat
        if rank < 2:
            yield opened(closed(paint.enclosed & (away > 2 * PASTED.colour_tolerance), 1), 3)


def _shape_of(paint: Paint, window: Window, part: Mask, region: Mask | None) -> Mask | None:
    whole = filled(part)
    if (whole & ~eroded(whole, 1)).sum() > PASTED.max_raggedness * np.sqrt(whole.sum()):
        return None
    outline = _outline_of(paint, window, whole)
    if outline.is_new.sum() * outline.spacing < PASTED.min_side * 2:
        return None
    tolerance = PASTED.tolerance + PASTED.relative_tolerance * np.sqrt(part.sum())
    if outline.is_feathered:
        tolerance *= PASTED.feathered_slack
    points = outline.points[outline.is_new]
    rectangle = fit_rectangle(points, outline.normals[outline.is_new], outline.points, tolerance)
    for figure in (rectangle, fit_ellipse(points, tolerance)):
        if figure is None or not _follows(outline, figure, tolerance):
            continue
        wide = widened(window, 12, paint.shape)
        rows, columns = np.mgrid[wide]
        grid = np.stack([columns.ravel(), rows.ravel()], axis=1).astype(np.float64)
        depth = -figure.distances(grid).reshape(rows.shape)
        if not _is_annulus(paint.mask[wide], depth) and is_pasted(paint, wide, depth, region):
            mask = np.zeros(paint.shape, bool)
            rim = 10 if outline.is_feathered else 3
            mask[wide] = depth > -rim
            # What the shape was clipped away from is not part of it.
            return mask & dilated(paint.enclosed, rim)
    return None


def _outline_of(paint: Paint, window: Window, part: Mask) -> _Outline:
    smooth = ndimage.gaussian_filter(np.pad(part, 3).astype(np.float32), 0.8)
    contour = max(find_contours(smooth, 0.5, positive_orientation="high"), key=len)
    walked = np.append(0, np.hypot(*np.diff(contour, axis=0).T).cumsum())
    spacing = max(1.0, walked[-1] / 1200)
    places = np.arange(0, walked[-1], spacing)
    x = np.interp(places, walked, contour[:, 1]) + window[1].start - 3
    y = np.interp(places, walked, contour[:, 0]) + window[0].start - 3
    points = np.stack([x, y], axis=1)
    tangents = np.roll(points, -3, axis=0) - np.roll(points, 3, axis=0)
    normals = np.stack([-tangents[:, 1], tangents[:, 0]], axis=1)
    normals /= np.hypot(*normals.T)[:, None] + 1e-9
    if ((points - points.mean(axis=0)) * normals).sum() < 0:
        normals = -normals

    reach = PASTED.step_reach * normals
    old_step = _step(paint.before, points, reach)
    new_step = _step(paint.after, points, reach)
    added = np.abs(new_step - old_step).max(axis=0)
    old = np.abs(old_step).max(axis=0)
    new = np.abs(new_step).max(axis=0)
    shows = _is_in_picture(paint.valid, points + reach)
    is_old = shows & (old > PASTED.min_step) & (old > PASTED.old_step_share * added)
    # Rough ground has steps too, but not just where the paint ends.
    old_close = _step(paint.before, points, reach / 3)
    added_close = np.abs(_step(paint.after, points, reach / 3) - old_close).max(axis=0)
    is_old &= np.abs(old_close).max(axis=0) > PASTED.old_step_share * added_close
    is_new = shows & ~is_old & (new > PASTED.min_step)

    near = _step(paint.after, points, reach * 2 / 3) - _step(paint.before, points, reach * 2 / 3)
    far = _step(paint.after, points, 2 * reach) - _step(paint.before, points, 2 * reach)
    is_feathered = np.abs(near[:, is_new]).sum() < 0.7 * np.abs(far[:, is_new]).sum()
    return _Outline(points, normals, is_new, is_old, old, spacing, bool(is_feathered))


def _sampled(values: NDArray[np.generic], points: Points) -> np.ndarray:
    columns = points[:, 0].round().astype(int).clip(0, values.shape[-1] - 1)
    rows = points[:, 1].round().astype(int).clip(0, values.shape[-2] - 1)
    return values[..., rows, columns]


def _step(planes: Levels, points: Points, reach: Points) -> np.ndarray:
    """Inside less outside, as (3, points). Texture averages out along the outline."""
    step = _sampled(planes, points - reach) - _sampled(planes, points + reach)
    return np.asarray(ndimage.uniform_filter1d(step.astype(np.float32), 9, mode="wrap"))


def _is_in_picture(valid: Mask, points: Points) -> Mask:
    in_frame = ((points >= 0) & (points <= np.array(valid.shape[::-1]) - 1)).all(axis=1)
    return np.asarray(in_frame & _sampled(valid, points))


def _follows(outline: _Outline, figure: Figure, tolerance: float) -> bool:
    """Whether enough of `figure` was drawn to rule out chance."""
    shortest, longest = np.sort(2 * figure.radii)
    if shortest < PASTED.min_side or longest > PASTED.max_aspect * shortest:
        return False
    # Any small blob is nearly round, so a curved figure must be large beside the tolerance.
    is_curved = figure.rounding is None or figure.rounding > shortest / 4
    if is_curved and np.sqrt(shortest * longest) < PASTED.min_curved_size * tolerance:
        return False
    is_on = np.abs(figure.distances(outline.points)) <= tolerance
    drawn = is_on & outline.is_new
    share = drawn.sum() * outline.spacing / figure.perimeter
    old_share = (is_on & outline.is_old).sum() * outline.spacing / figure.perimeter
    # Rough ground has steps everywhere. But a bed that drops keeps one straight edge of its own.
    min_ratio = 0.7 if figure.rounding is None else 1.5
    if share + old_share >= PASTED.whole_share and share > min_ratio * old_share:
        return True
    if old_share > PASTED.max_old_share or share < PASTED.part_share:
        return False
    # A shape that was clipped to the water leaves its figure along the input's shore.
    is_shore = outline.old_step > 2 * np.median(outline.old_step[drawn]) + PASTED.min_step
    stray = outline.is_new & ~is_on & ~is_shore
    if drawn.sum() < PASTED.min_explained * (drawn.sum() + stray.sum()):
        return False
    if figure.rounding is None:
        return True
    return _has_corner(figure, outline.points[drawn & ~is_shore], outline.spacing)


def _has_corner(figure: Figure, drawn: Points, spacing: float) -> bool:
    """One straight cut, or two that never meet, make no rectangle."""
    local = (drawn - figure.centre) @ figure.axes.T
    reach = (figure.rounding or 0) + PASTED.min_side
    for signs in ((1, 1), (1, -1), (-1, 1), (-1, -1)):
        from_corner = figure.radii - local * signs
        near = from_corner[from_corner.max(axis=1) < reach]
        sides = np.bincount(near.argmax(axis=1), minlength=2)
        if sides.min() * spacing >= 0.7 * reach:
            return True
    return False


def _is_annulus(painted: Mask, depth: np.ndarray) -> bool:
    """Whether the paint is a rim of even width, as a shore leaves that moves."""
    inside = depth > 0
    kept = opened(inside & ~painted, 2)
    if kept.sum() < 0.04 * inside.sum():
        return False
    middle = touching(kept, depth > 0.9 * depth.max())
    widths = depth[middle & ~eroded(middle, 1)]
    return bool(widths.size and widths.std() < 1 + 0.25 * widths.mean())


def _is_one_of_many(layer: Mask, area: int) -> bool:
    """Whether the layer is a pattern of such regions, as houses and fields are."""
    parts, _ = ndimage.label(layer)
    areas = np.bincount(parts[layer])
    return bool(((areas > area / 2.5) & (areas < area * 2.5)).sum() >= PASTED.pattern_count)
