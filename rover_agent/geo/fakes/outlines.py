"""Rectangles and ellipses, fitted to an outline of which only a part may belong to them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rover_agent.geo.fakes.morphology import Points

Distances = NDArray[np.float64]
# Radii of a rectangle's corners, as shares of half its shorter side.
_ROUNDINGS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.65, 0.8, 1.0)
_ELLIPSE_TRIALS = 40


@dataclass(frozen=True, eq=False)
class Figure:
    centre: Points
    # Its two axes as unit vectors, in rows, and half its size along each.
    axes: Points
    radii: Points
    # The radius of a rectangle's corners. An ellipse has None.
    rounding: float | None

    def distances(self, points: Points) -> Distances:
        """Return how far each point lies outside the outline. Inside, it is negative."""
        local = (points - self.centre) @ self.axes.T
        if self.rounding is None:
            level = np.hypot(*(local / self.radii).T) + 1e-9
            slope = np.hypot(*(local / self.radii**2).T) + 1e-9
            return np.asarray((level - 1) * level / slope)
        beyond = np.abs(local) - self.radii + self.rounding
        outside = np.hypot(*beyond.clip(min=0).T)
        return np.asarray(outside + beyond.max(axis=1).clip(max=0) - self.rounding)

    @property
    def perimeter(self) -> float:
        if self.rounding is not None:
            return float(4 * self.radii.sum() - (8 - 2 * np.pi) * self.rounding)
        first, second = self.radii
        # Ramanujan's approximation.
        root = np.sqrt((3 * first + second) * (first + 3 * second))
        return float(np.pi * (3 * (first + second) - root))


def fit_rectangle(
    points: Points, normals: Points, extent: Points, tolerance: float
) -> Figure | None:
    """Return the rectangle whose sides hold most `points`, which have outward `normals`.

    A side that does not show is put at the end of `extent`, which is the whole outline.
    """
    angle = _main_angle(points, normals)
    axes = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    ahead = np.array([_side(points, normals, extent, axis) for axis in axes])
    behind = np.array([_side(points, normals, extent, -axis) for axis in axes])
    radii = (ahead + behind) / 2
    if radii.min() <= 1:
        return None
    centre = (ahead - behind) / 2 @ axes
    figures = [Figure(centre, axes, radii, share * radii.min()) for share in _ROUNDINGS]
    return min(figures, key=lambda figure: _misfit(figure, points, tolerance))


def _misfit(figure: Figure, points: Points, tolerance: float) -> float:
    return float(np.abs(figure.distances(points)).clip(max=2 * tolerance).sum())


def _main_angle(points: Points, normals: Points) -> float:
    """The angle at which the points gather on the fewest lines, along it and across it."""
    # Four times the angle is the same for all four sides.
    rough = np.angle(((normals[:, 0] + 1j * normals[:, 1]) ** 4).sum()) / 4
    angles = np.append(0.0, rough + np.radians(np.arange(-6, 6.1, 0.4)))
    turned = (points[:, 0] + 1j * points[:, 1]) * np.exp(-1j * angles)[:, None]
    gathering = np.zeros(len(angles))
    for offsets in (turned.real, turned.imag):
        ordered = np.sort(offsets, axis=1)
        gathering += np.exp(-(ordered[:, 8:] - ordered[:, :-8]) / 0.15).sum(axis=1)
    return float(angles[gathering.argmax()])


def _side(points: Points, normals: Points, extent: Points, outward: Points) -> float:
    offsets = np.sort(points[normals @ outward > 0.9] @ outward)
    # A straight piece of a shore, with much of the region beyond it, is not a side.
    offsets = offsets[offsets > np.quantile(extent @ outward, 0.85) - 2]
    if len(offsets) < 6:
        return float((extent @ outward).max())
    stops = np.searchsorted(offsets, offsets + 2)
    densest = int((stops - np.arange(len(offsets))).argmax())
    return float(np.median(offsets[densest : stops[densest]]))


def fit_ellipse(points: Points, tolerance: float) -> Figure | None:
    """Return the ellipse that holds most `points`, which are in order along the outline."""
    mean = points.mean(axis=0)
    scale = float(points.std(axis=0).max()) + 1e-9
    x, y = ((points - mean) / scale).T
    # A conic whose squared terms sum to 1, which is so for any ellipse at some scale.
    terms = np.stack([x * x - y * y, x * y, x, y, np.ones_like(x)], axis=1)
    target = -y * y

    # RANSAC: each trial takes six points that are spread over a stretch of the outline.
    random = np.random.default_rng(0)
    stretch = random.uniform(0.4, 1, (_ELLIPSE_TRIALS, 1))
    spread = (np.arange(6) + random.random((_ELLIPSE_TRIALS, 6))) / 6
    places = random.random((_ELLIPSE_TRIALS, 1)) + stretch * spread
    chosen = (places * len(points)).astype(int) % len(points)
    conics = (np.linalg.pinv(terms[chosen]) @ target[chosen][..., None])[..., 0]
    for _ in range(3):
        a, b, d, e, _ = conics.T[..., None]
        slopes = np.hypot(2 * a * x + b * y + d, 2 * (1 - a) * y + b * x + e)
        fits = np.abs(conics @ terms.T - target) * scale <= tolerance * slopes
        inliers = fits[fits.sum(axis=1).argmax()]
        conics = np.linalg.lstsq(terms[inliers], target[inliers], rcond=None)[0][None]
    return _ellipse_of(conics[0], mean, scale)


def _ellipse_of(conic: Distances, mean: Points, scale: float) -> Figure | None:
    a, b, d, e, constant = conic
    quadratic = np.array([[a, b / 2], [b / 2, 1 - a]])
    curvatures, axes = np.linalg.eigh(quadratic)
    if curvatures.min() <= 1e-3:
        return None
    centre = np.linalg.solve(quadratic, [-d / 2, -e / 2])
    level = centre @ quadratic @ centre - constant
    if level <= 0:
        return None
    return Figure(mean + scale * centre, axes.T, scale * np.sqrt(level / curvatures), None)
