"""Arrows in a mask: a head is found between two barbs, and its shaft is followed to the tail.

Points and directions are complex numbers here: x + iy, with y running down the picture.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage import measure

from rover_agent.media.alignment import Mask

# Where a head is sampled, along its axis and across it, in units of half its width.
_ALONG = np.arange(-1.4, 5.05, 0.1)
_ACROSS = np.arange(-1.3, 1.31, 0.05)
_BARB_ROW = 14
# Places about a head, how far to look across from each, and whether there must be ink:
# on the axis, none behind the barbs, none beside the point, and some on both flanks.
_PROBES = (
    (-0.7 + 0.95j, 0, False),
    (-0.7 - 0.95j, 0, False),
    (0.5, 0.25, True),
    (-0.6, 0.35, True),
    (-1.0, 0.45, True),
    (0.0, 0.3, True),
    (1.0 + 1.1j, 0.1, False),
    (1.0 - 1.1j, 0.1, False),
    (0.3 + 0.7j, 0.2, True),
    (0.3 - 0.7j, 0.2, True),
)
# The turns that a shaft may take in one step.
_TURNS = np.radians(np.arange(-90, 91, 6))
_MAX_STEPS = 800


@dataclass(frozen=True)
class ArrowShapeSettings:
    """What an arrow looks like. Lengths are in halves of the head's width, unless in pixels."""

    # Half the width of the smallest head, in pixels.
    smallest_head: float = 2.6
    # An outline is simplified to within this many pixels before its corners are taken.
    corner_tolerance: float = 0.8
    # A shape with more corners, or more pairs of them that may be barbs, is scenery.
    max_corners: int = 100
    max_pairs: int = 50
    # So is one whose outline is this many times as long as that of the box around it.
    max_raggedness: float = 3.6
    # The thinnest and the thickest shaft, as shares of the head's width.
    thinnest_shaft: float = 0.05
    thickest_shaft: float = 0.74
    # Each barb stands out from the shaft by this many pixels.
    min_barb: float = 1.7
    # How far a head may be from a perfect one, and how far on a long, smooth shaft. Drawn heads
    # are at about 0.15, and the likeliest parts of letters and blobs at about 0.5.
    max_misfit: float = 0.29
    max_misfit_if_long: float = 0.37
    max_strict_misfit: float = 0.25
    # The bounds of the width that a head's side loses in each unit of length.
    min_taper: float = 0.2
    max_taper: float = 1.25
    # A head narrows over this many times the length in which it widens. A diamond does not.
    min_asymmetry: float = 1.5
    # The shortest shaft, and one that is long enough to be trusted amid other strokes.
    min_shaft: float = 1.05
    long_shaft: float = 6.0
    # A long shaft's ends are this far apart, unless it is twice as long. That of a G curls up.
    min_span: float = 4.0
    # The share of a shape that its arrows must cover, and that long ones must.
    min_explained: float = 0.85
    min_explained_by_long: float = 0.4
    # The share of a shaft that must keep about the width that it had a step before.
    min_even: float = 0.7


SETTINGS = ArrowShapeSettings()


@dataclass(frozen=True, eq=False)
class Arrow:
    """`path` runs from tail to tip as (points, 2), each an x and a y, about a pixel apart.

    An arrow that `is_double` has a head at its tail too, and so no direction.
    """

    path: np.ndarray
    mask: Mask
    is_double: bool = False

    @property
    def tail(self) -> tuple[float, float]:
        return float(self.path[0, 0]), float(self.path[0, 1])

    @property
    def tip(self) -> tuple[float, float]:
        return float(self.path[-1, 0]), float(self.path[-1, 1])


@dataclass(frozen=True, eq=False)
class _Head:
    # Midway between the barbs.
    base: complex
    direction: complex
    # These three are in pixels.
    half_width: float
    length: float
    shaft_radius: float
    # How far it is from a perfect head.
    misfit: float

    def covers(self, points: np.ndarray | complex, margin: float = 0) -> np.ndarray:
        local = (np.asarray(points) - self.base) / self.direction
        side = self.half_width * np.clip(1 - local.real / self.length, 0, 1)
        is_alongside = (local.real >= -margin) & (local.real <= self.length + margin)
        return np.asarray(is_alongside & (np.abs(local.imag) <= side + margin))


def arrows_in(shape: Mask, *, strictly: bool = False) -> list[Arrow]:
    """Return the arrows that make up one connected `shape`, or none if it is something else.

    `strictly` takes only clean arrows, for a search among many shapes that could pass by chance.
    """
    soft = ndimage.gaussian_filter(shape.astype(np.float32), 0.5)
    heads = _heads(soft)
    if strictly:
        heads = [head for head in heads if head.misfit <= SETTINGS.max_strict_misfit]
    if not heads:
        return []
    depth = ndimage.distance_transform_edt(shape)
    arrows = []
    has_long = False
    used: list[_Head] = []
    for head in heads:
        if head in used:
            continue
        shaft, other = _shaft(depth, head, heads)
        is_long = _is_long(shaft, head)
        if head.misfit > SETTINGS.max_misfit and not is_long:
            continue
        if _length(shaft) < SETTINGS.min_shaft * head.half_width:
            continue
        if not _is_even(depth, shaft, head):
            continue
        ends = [head] if other is None else [head, other]
        used += ends
        has_long |= is_long and not strictly
        arrows.append(_arrow(shape, depth, shaft, ends))
    if not arrows:
        return []
    explained = np.any([arrow.mask for arrow in arrows], axis=0).sum() / shape.sum()
    needed = SETTINGS.min_explained_by_long if has_long else SETTINGS.min_explained
    return arrows if explained >= needed else []


def _at(values: np.ndarray, points: np.ndarray) -> np.ndarray:
    return np.asarray(ndimage.map_coordinates(values, [points.imag, points.real], order=1))


def _length(points: np.ndarray) -> float:
    return float(np.abs(np.diff(points)).sum())


def _is_long(shaft: np.ndarray, head: _Head) -> bool:
    length = _length(shaft) / head.half_width
    span = abs(shaft[-1] - shaft[0]) / head.half_width
    needed = SETTINGS.long_shaft if span >= SETTINGS.min_span else 2 * SETTINGS.long_shaft
    return length >= needed


def _corners(soft: np.ndarray) -> np.ndarray:
    """The outward corners of the shape's outlines."""
    corners = [np.zeros(0, complex)]
    outlines = measure.find_contours(soft, 0.45, fully_connected="high")
    if sum(map(len, outlines)) > SETTINGS.max_raggedness * 2 * sum(soft.shape):
        return corners[0]
    for outline in outlines:
        # The simplification keeps its first point, so that must be a true corner.
        first = np.linalg.norm(outline - outline.mean(axis=0), axis=1).argmax()
        closed = np.concatenate([outline[first:-1], outline[: first + 1]])
        polygon = measure.approximate_polygon(closed, SETTINGS.corner_tolerance)[:-1]
        points = polygon[:, 1] + 1j * polygon[:, 0]
        turns = np.angle((np.roll(points, -1) - points) * np.conj(points - np.roll(points, 1)))
        corners.append(points[turns > np.radians(35)])
    return np.concatenate(corners)


def _heads(soft: np.ndarray) -> list[_Head]:
    """The best head at each place where two corners could be barbs."""
    corners = _corners(soft)
    if len(corners) > SETTINGS.max_corners:
        return []
    left, right = np.meshgrid(corners, corners)
    bases = ((left + right) / 2).ravel()
    # Each is as long as half the head is wide.
    axes = (1j * (left - right) / 2).ravel()
    is_possible = np.abs(axes) >= SETTINGS.smallest_head
    bases = bases[is_possible]
    axes = axes[is_possible]

    # Most pairs fail these quick tests.
    for place, spread, has_ink in _PROBES:
        offsets = place + 1j * spread * np.linspace(-1, 1, 11 if spread else 1)
        samples = _at(soft, bases[:, None] + axes[:, None] * offsets)
        passes = (samples.max(axis=1) > 0.4) == has_ink
        bases = bases[passes]
        axes = axes[passes]
    if len(bases) > SETTINGS.max_pairs:
        return []
    pairs = zip(bases, axes, strict=True)
    fitted = [head for base, axis in pairs if (head := _head_at(soft, base, axis))]
    heads: list[_Head] = []
    for head in sorted(fitted, key=lambda head: head.misfit):
        middle = head.base + head.direction * head.length / 3
        if not any(kept.covers(middle, 1) for kept in heads):
            heads.append(head)
    return heads


def _head_at(soft: np.ndarray, base: complex, axis: complex) -> _Head | None:
    """The head whose barbs lie either side of `base`, if the shape there is one."""
    half_width = abs(axis)
    pixel = 1 / half_width
    ink = _at(soft, base + axis * (_ALONG[:, None] + 1j * _ACROSS)) > 0.4  # (along, across)
    has_ink = np.asarray(ink.any(axis=1))
    first = _ACROSS[ink.argmax(axis=1)]
    last = _ACROSS[::-1][ink[:, ::-1].argmax(axis=1)]
    widths = np.where(has_ink, (last - first + 0.05) / 2, 0)
    middles = np.where(has_ink, (first + last) / 2, 0)

    # The shaft, from 1 to 0.5 behind the barbs, is one stroke.
    neck = slice(_BARB_ROW - 10, _BARB_ROW - 4)
    shaft = float(np.median(widths[neck]))
    is_solid = ink[neck].sum() * 0.05 >= 0.8 * 2 * widths[neck].sum()
    if not (has_ink[neck].all() and is_solid):
        return None
    if not SETTINGS.thinnest_shaft <= shaft <= SETTINGS.thickest_shaft:
        return None

    widest = _BARB_ROW - 2 + int(widths[_BARB_ROW - 2 : _BARB_ROW + 5].argmax())
    # In a ring, a head narrows only to the shaft that runs on from it.
    is_narrow = widths[widest:] <= max(shaft + 0.08, 0.3)
    if not is_narrow.any():
        return None
    end = widest + int(is_narrow.argmax())
    if end - widest < 2 or widths[widest] > 1.25:
        return None
    # The corner of a letter has a barb on one side only.
    barbs = (first[neck].mean() - first[widest], last[widest] - last[neck].mean())
    if min(barbs) < SETTINGS.min_barb * pixel:
        return None
    flank = slice(widest, end + 1)
    slope, intercept = np.polyfit(_ALONG[flank], widths[flank], 1)
    if not SETTINGS.min_taper <= -slope <= SETTINGS.max_taper:
        return None
    bulge = np.std(widths[flank] - slope * _ALONG[flank])
    lean = np.abs(middles[flank]).mean() + 0.5 * abs(np.median(middles[neck]))
    imbalance = 1 - min(barbs) / max(barbs)
    misfit = float(lean + 2 * bulge + 2 * widths[neck].std() + 0.2 * imbalance)
    if misfit > SETTINGS.max_misfit_if_long:
        return None
    # The head is drawn all along its axis, unlike the gap between two letters.
    if not ink[_BARB_ROW : end - 1, np.abs(_ACROSS) <= 0.35].any(axis=1).all():
        return None

    halfway = (widths[widest] + shaft) / 2
    narrowing = int((widths[widest:] < halfway).argmax())
    widening = int((widths[widest::-1] < halfway).argmax()) - 0.5
    if narrowing < SETTINGS.min_asymmetry * (widening - 5 * pixel):
        return None
    length = float(intercept / -slope) * half_width
    return _Head(base, axis / half_width, half_width, length, shaft * half_width, misfit)


def _shaft(depth: np.ndarray, head: _Head, heads: list[_Head]) -> tuple[np.ndarray, _Head | None]:
    """The points from a head back to its tail, and any head that points away from there."""
    across = np.linspace(-0.6, 0.6, 25)
    neck = head.base + head.direction * head.half_width * (-0.5 + 1j * across)
    point = neck[(_at(depth, neck) - 0.1 * np.abs(across)).argmax()]
    points = [head.base, point]
    direction = -head.direction
    radius = head.shaft_radius
    for _ in range(_MAX_STEPS):
        # Looking further than the shaft is wide keeps the walk out of a blunt end's corners.
        reach = np.linspace(0, 1.8 * radius + 3.5, 9)[1:]
        ways = direction * np.exp(1j * _TURNS)
        depths = _at(depth, point + ways[:, None] * reach)  # (turns, reach)
        is_open = depths.min(axis=1) >= max(0.3, 0.4 * radius)
        if not is_open.any():
            break
        # Depth is capped so that a crossing stroke does not draw the walk aside.
        scores = depths.clip(max=radius + 0.5).mean(axis=1) * (1 + 0.3 * np.cos(_TURNS))
        best = int((scores * is_open).argmax())
        direction = ways[best]
        point = point + direction * reach[3]
        radius += 0.3 * (min(depths[best, 3] - 0.4, 0.8 * head.half_width) - radius)
        points.append(point)
        for other in heads:
            if other.covers(point, 1) and (other is not head or len(points) > 6):
                is_back_to_back = (direction / other.direction).real > 0 and other is not head
                return np.array(points), other if is_back_to_back else None
        if np.abs(np.array(points[:-4]) - point).min(initial=np.inf) < reach[3]:
            break
    rest = point + direction * np.arange(0, 2 * radius + 4, 0.5)
    inside = int(np.cumprod(_at(depth, rest) > 0.4).sum())
    return np.array([*points, rest[max(inside - 1, 0)]]), None


def _is_even(depth: np.ndarray, shaft: np.ndarray, head: _Head) -> bool:
    """Whether the shaft is a stroke, and not a blob with a point on it."""
    radii = _at(depth, shaft[1:-1])
    if len(radii) < 3:
        return bool((radii <= 0.9 * head.half_width).all())
    is_steady = np.abs(np.diff(radii)) <= 0.7 + 0.2 * radii[1:]
    is_slim = radii[1:] <= 0.9 * head.half_width + 0.5
    return bool((is_steady & is_slim).mean() >= SETTINGS.min_even)


def _arrow(shape: Mask, depth: np.ndarray, shaft: np.ndarray, ends: list[_Head]) -> Arrow:
    tips = [head.base + head.direction * head.length for head in ends]
    corners = np.concatenate([tips[1:], shaft[::-1], tips[:1]])
    travelled = np.concatenate([[0], np.abs(np.diff(corners)).cumsum()])
    path = np.interp(np.linspace(0, travelled[-1], int(travelled[-1]) + 2), travelled, corners)

    off_path = np.ones(shape.shape, bool)
    rows = path.imag.round().astype(int).clip(0, shape.shape[0] - 1)
    columns = path.real.round().astype(int).clip(0, shape.shape[1] - 1)
    off_path[rows, columns] = False
    radius = max(ends[0].shaft_radius, float(np.quantile(_at(depth, shaft[1:]), 0.8)))
    mask = ndimage.distance_transform_edt(off_path) <= 1.25 * radius + 1
    down, across = np.indices(shape.shape)
    for head in ends:
        mask |= head.covers(across + 1j * down, 1 + 0.2 * head.half_width)
    return Arrow(np.column_stack([path.real, path.imag]), mask & shape, len(ends) == 2)
