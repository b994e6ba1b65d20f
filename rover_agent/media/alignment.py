"""Laying one picture over another of the same thing."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage
from skimage import feature, measure, registration, transform

from rover_agent.geometry import Floats
from rover_agent.media.decode import reduced

Mask = NDArray[np.bool_]
_WORKING_SIDE, _WINDOWS_ACROSS = 512, 4
_SURE_LIKENESS, _WORTHWHILE_GAIN = 0.6, 0.01
_MIN_MATCHES = 8


@dataclass(frozen=True)
class Alignment:
    # From x, y in the fixed picture to x, y in the moving one, once both have the same size.
    matrix: NDArray[np.float64]
    # The correlation of the two pictures' detail, once aligned.
    likeness: float

    def apply(self, values: NDArray[Any], order: int = 1) -> tuple[Floats, Mask]:
        """The moving picture's values in the fixed one's frame, and where it has any."""
        return _warped(values.astype(np.float32), self.matrix, order)

    def reach(self, size: tuple[int, int]) -> float:
        """How far the corners move, as a share of the longer side."""
        corners = np.array([[x, y, 1] for x in (0, size[0]) for y in (0, size[1])]).T
        return float(np.abs(self.matrix @ corners - corners).max() / max(size))


def levels(image: Image.Image) -> Floats:
    return np.asarray(np.asarray(image, np.float32) / 255, np.float32)


def grey(image: Image.Image) -> Floats:
    return levels(image.convert("L"))


def detail(values: Floats, fine: float = 1.0, coarse: float = 6.0) -> Floats:
    """Without noise, and without what lighting changes."""
    blur = ndimage.gaussian_filter
    return np.asarray(blur(values, fine) - blur(values, coarse))


def correlation(first: NDArray[Any], second: NDArray[Any]) -> float:
    if first.size < 2:
        return 0.0
    first, second = first - first.mean(), second - second.mean()
    spread = np.sqrt(float((first**2).sum()) * float((second**2).sum()))
    return float((first * second).sum() / spread) if spread > 1e-9 else 0.0


def _warped(values: Floats, matrix: NDArray[np.float64], order: int = 1) -> tuple[Floats, Mask]:
    if np.allclose(matrix, np.eye(3)):
        return values, np.ones(values.shape[:2], bool)
    moved = transform.warp(values, matrix, order=order, mode="edge", preserve_range=True)
    covered = transform.warp(np.ones(values.shape[:2], np.float32), matrix, order=1) > 0.99
    return np.asarray(moved, np.float32), covered


def _shift(fixed: Floats, moving: Floats) -> NDArray[np.float64]:
    window = np.outer(*(np.hanning(side) ** 0.5 for side in fixed.shape))
    offset = registration.phase_cross_correlation(
        fixed * window, moving * window, upsample_factor=10, normalization=None
    )[0]
    return np.asarray(-offset[::-1], np.float64)


def _fitted(points: Any, targets: Any, kind: Any, tolerance: float) -> NDArray[np.float64] | None:
    if len(points) < _MIN_MATCHES:
        return None
    model, inliers = measure.ransac(
        (np.array(points), np.array(targets)), kind, 3, tolerance, max_trials=300, rng=0
    )
    if not model or inliers.sum() < _MIN_MATCHES or not 0.5 < np.linalg.det(model.params) < 2:
        return None
    return np.asarray(model.params)


def _refined(fixed: Floats, moving: Floats, matrix: Any) -> NDArray[np.float64]:
    """Each window gives its own small shift, and one affine map is fitted to them."""
    moved, (height, width) = _warped(moving, matrix)[0], fixed.shape
    down, across = height // 3, width // 3
    points, targets = [], []
    for top in np.linspace(0, height - down, _WINDOWS_ACROSS).astype(int):
        for left in np.linspace(0, width - across, _WINDOWS_ACROSS).astype(int):
            window = np.s_[top : top + down, left : left + across]
            if min(fixed[window].std(), moved[window].std()) > 1e-3:
                points.append(np.array([left + across / 2, top + down / 2]))
                targets.append(points[-1] + _shift(fixed[window], moved[window]))
    step = _fitted(points, targets, transform.AffineTransform, 1.0)
    return np.asarray(matrix if step is None else matrix @ step)


def _by_keypoints(fixed: Floats, moving: Floats) -> NDArray[np.float64] | None:
    found = []
    for values in (fixed, moving):
        found.append(sift := feature.SIFT(upsampling=1, c_dog=0.005))
        try:
            sift.detect_and_extract(values)
        except (RuntimeError, ValueError, IndexError):  # too plain or too small to have any
            return None
    pairs = feature.match_descriptors(*(s.descriptors[:3000] for s in found), max_ratio=0.85)
    points, targets = (s.positions[pairs[:, at], ::-1] for at, s in enumerate(found))
    return _fitted(points, targets, transform.SimilarityTransform, 3.0)


def align(fixed: Image.Image, moving: Image.Image, *, any_pose: bool) -> Alignment:
    """Shifts and slight turns are always found, and large ones with `any_pose`."""
    small = reduced(fixed, _WORKING_SIDE)
    plain = grey(small), grey(moving.resize(small.size, Image.Resampling.LANCZOS))
    first, second = map(detail, plain)

    def scored(matrix: Any) -> Alignment:
        moved, covered = _warped(second, matrix)
        enough = covered.mean() > 0.5
        return Alignment(matrix, correlation(first[covered], moved[covered]) if enough else 0.0)

    def better(held: Alignment, matrix: Any) -> Alignment:
        # Resampling blurs, so it must earn its place.
        other = scored(matrix)
        return other if other.likeness > held.likeness + _WORTHWHILE_GAIN / 4 else held

    def polished(start: Alignment) -> Alignment:
        for _ in range(3):
            if (step := better(start, _refined(first, second, start.matrix))) is start:
                break
            start = step
        return start

    best = scored(np.eye(3))
    if min(small.size) < 24 or min(first.std(), second.std()) < 1e-4 or best.likeness > 0.997:
        return best
    with warnings.catch_warnings(action="ignore"):  # scikit-image warns of each failed fit
        shift = transform.EuclideanTransform(translation=_shift(first, second)).params
        best = polished(better(best, shift))
        if any_pose and best.likeness < _SURE_LIKENESS + 0.25:
            posed = _by_keypoints(*plain)
            best = best if posed is None else better(best, polished(scored(posed)).matrix)
    zoom = np.diag([fixed.width / small.width, fixed.height / small.height, 1])
    return Alignment(zoom @ best.matrix @ np.linalg.inv(zoom), best.likeness)
