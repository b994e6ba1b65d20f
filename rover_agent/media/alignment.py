"""Laying one picture over another of the same thing."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage
from skimage import feature, measure, registration, transform

from rover_agent.geometry import Floats
from rover_agent.media.decode import reduced

Mask = NDArray[np.bool_]
# A 3 x 3 affine map of the points (x, y, 1).
_AffineMap = NDArray[np.float64]

# Below these, a picture is too small or too plain to be aligned, and a window to give a shift.
_MIN_SIDE = 24
_MIN_PICTURE_CONTRAST = 1e-4
_MIN_WINDOW_CONTRAST = 1e-3

_SUBPIXEL_STEPS = 10
_MAX_KEYPOINTS = 3000
_RANSAC_SAMPLE = 3
_RANSAC_TRIALS = 300


@dataclass(frozen=True)
class AlignmentSettings:
    """Tuned on `benchmarks/geo.py` and `benchmarks/inspection.py`."""

    # The longer side at which pictures are compared, in pixels.
    working_side: int = 512
    # Pictures that are more alike than this as they lie are not moved.
    already_aligned: float = 0.997
    # Below this likeness, keypoints are tried in search of a large turn or zoom.
    keypoints_below: float = 0.85
    # Resampling blurs, so a map must raise the likeness by more than this.
    min_gain: float = 0.0025
    # A map must leave more than this share of the fixed picture covered.
    min_coverage: float = 0.5
    # A fitted map must change areas by less than this factor, either way.
    max_area_change: float = 2.0
    # How many pairs of points must agree on a fitted map.
    min_matches: int = 8
    # How many times a map is refined, at most.
    refinements: int = 3
    # A refinement measures shifts in a grid of this many windows each way.
    windows_across: int = 4
    # How far a window's centre, or a keypoint, may miss a map and still agree, in pixels.
    window_tolerance: float = 1.0
    keypoint_tolerance: float = 3.0
    # The faintest blob that SIFT takes as a keypoint.
    keypoint_contrast: float = 0.005
    # A keypoint's best match must be nearer than this share of the distance to its second best.
    keypoint_ratio: float = 0.85


SETTINGS = AlignmentSettings()


@dataclass(frozen=True)
class Alignment:
    """How a moving picture lies over a fixed one."""

    # From x, y in the fixed picture to x, y in the moving one, once both have the same size.
    matrix: _AffineMap
    # The correlation of the two pictures' detail, once aligned.
    likeness: float

    def apply(self, values: NDArray[np.generic], order: int = 1) -> tuple[Floats, Mask]:
        """Return the moving picture's values in the fixed one's frame, and where it has any.

        `values` is (height, width) or (height, width, channels). `order` is that of the
        interpolation: 0 takes the nearest value, and 1 is bilinear.
        """
        return _warped(values.astype(np.float32), self.matrix, order)

    def reach(self, size: tuple[int, int]) -> float:
        """Return how far the corners of a picture of `size` move, as a share of its longer side."""
        width, height = size
        corners = np.array([[0, 0, 1], [0, height, 1], [width, 0, 1], [width, height, 1]]).T
        movement = np.abs(self.matrix @ corners - corners)
        return float(movement.max() / max(size))


def levels(image: Image.Image) -> Floats:
    """Return an 8-bit image's values, from 0 to 1."""
    return np.asarray(np.asarray(image, np.float32) / 255, np.float32)


def grey(image: Image.Image) -> Floats:
    """Return an image's brightness as (height, width), from 0 to 1."""
    return levels(image.convert("L"))


def detail(values: Floats, fine: float = 1.0, coarse: float = 6.0) -> Floats:
    """Return the values without noise, and without what lighting changes.

    That is the difference of two Gaussian blurs, whose sigmas in pixels are `fine` and `coarse`.
    """
    denoised = ndimage.gaussian_filter(values, fine)
    lighting = ndimage.gaussian_filter(values, coarse)
    return np.asarray(denoised - lighting)


def correlation(first: NDArray[np.floating], second: NDArray[np.floating]) -> float:
    """Return Pearson's correlation of two arrays of one shape, or 0 if either does not vary."""
    if first.size < 2:
        return 0.0
    first = first - first.mean()
    second = second - second.mean()
    spread = np.sqrt(float((first**2).sum()) * float((second**2).sum()))
    return float((first * second).sum() / spread) if spread > 1e-9 else 0.0


def align(fixed: Image.Image, moving: Image.Image, *, any_pose: bool) -> Alignment:
    """Return how `moving` lies over `fixed`, once it is resized to the same size.

    Shifts and slight turns are always found, and large ones with `any_pose`.
    """
    small = reduced(fixed, SETTINGS.working_side)
    fixed_grey = grey(small)
    moving_grey = grey(moving.resize(small.size, Image.Resampling.LANCZOS))
    pair = _DetailPair(detail(fixed_grey), detail(moving_grey))

    best = pair.scored(np.eye(3))
    if not pair.can_be_aligned() or best.likeness > SETTINGS.already_aligned:
        return best
    with warnings.catch_warnings(action="ignore"):  # scikit-image warns of each failed fit
        shift = transform.EuclideanTransform(translation=_shift(pair.fixed, pair.moving))
        best = _better(best, pair.scored(shift.params))
        best = pair.refined(best)
        if any_pose and best.likeness < SETTINGS.keypoints_below:
            pose = _by_keypoints(fixed_grey, moving_grey)
            if pose is not None:
                best = _better(best, pair.refined(pair.scored(pose)))
    zoom = np.diag([fixed.width / small.width, fixed.height / small.height, 1])
    return Alignment(zoom @ best.matrix @ np.linalg.inv(zoom), best.likeness)


@dataclass(frozen=True)
class _DetailPair:
    """The detail of both pictures, each (height, width) at the working size."""

    fixed: Floats
    moving: Floats

    def can_be_aligned(self) -> bool:
        contrast = min(float(self.fixed.std()), float(self.moving.std()))
        return min(self.fixed.shape) >= _MIN_SIDE and contrast >= _MIN_PICTURE_CONTRAST

    def scored(self, matrix: _AffineMap) -> Alignment:
        moved, covered = _warped(self.moving, matrix)
        if covered.mean() <= SETTINGS.min_coverage:
            return Alignment(matrix, 0.0)
        return Alignment(matrix, correlation(self.fixed[covered], moved[covered]))

    def refined(self, best: Alignment) -> Alignment:
        """Corrects the map for as long as that helps."""
        for _ in range(SETTINGS.refinements):
            moved, _covered = _warped(self.moving, best.matrix)
            correction = _by_windows(self.fixed, moved)
            if correction is None:
                break
            corrected = self.scored(best.matrix @ correction)
            if _better(best, corrected) is best:
                break
            best = corrected
        return best


def _better(held: Alignment, other: Alignment) -> Alignment:
    return other if other.likeness > held.likeness + SETTINGS.min_gain else held


def _warped(values: Floats, matrix: _AffineMap, order: int = 1) -> tuple[Floats, Mask]:
    if np.allclose(matrix, np.eye(3)):
        return values, np.ones(values.shape[:2], bool)
    moved = transform.warp(values, matrix, order=order, mode="edge", preserve_range=True)
    coverage = transform.warp(np.ones(values.shape[:2], np.float32), matrix, order=1)
    return np.asarray(moved, np.float32), coverage > 0.99


def _shift(fixed: Floats, moving: Floats) -> NDArray[np.float64]:
    """The x and y by which `moving` is displaced, by cross-correlation."""
    height, width = fixed.shape
    # Faded edges keep the picture's border from counting as a feature.
    fade = np.outer(np.hanning(height) ** 0.5, np.hanning(width) ** 0.5)
    (down, across), _error, _phase = registration.phase_cross_correlation(
        fixed * fade, moving * fade, upsample_factor=_SUBPIXEL_STEPS, normalization=None
    )
    return np.array([-across, -down], np.float64)


def _by_windows(fixed: Floats, moving: Floats) -> _AffineMap | None:
    """Each window gives its own small shift, and one affine map is fitted to them."""
    height, width = fixed.shape
    window_height = height // 3
    window_width = width // 3
    tops = np.linspace(0, height - window_height, SETTINGS.windows_across).astype(int)
    lefts = np.linspace(0, width - window_width, SETTINGS.windows_across).astype(int)
    centres = []
    targets = []
    for top in tops:
        for left in lefts:
            window = np.s_[top : top + window_height, left : left + window_width]
            if min(fixed[window].std(), moving[window].std()) > _MIN_WINDOW_CONTRAST:
                centre = np.array([left + window_width / 2, top + window_height / 2])
                centres.append(centre)
                targets.append(centre + _shift(fixed[window], moving[window]))
    return _fitted(centres, targets, transform.AffineTransform, SETTINGS.window_tolerance)


def _keypoints(values: Floats) -> feature.SIFT | None:
    sift = feature.SIFT(upsampling=1, c_dog=SETTINGS.keypoint_contrast)
    try:
        sift.detect_and_extract(values)
    except (RuntimeError, ValueError, IndexError):  # too plain or too small to have any
        return None
    return sift


def _by_keypoints(fixed: Floats, moving: Floats) -> _AffineMap | None:
    """A turn, zoom and shift, fitted to matching SIFT keypoints."""
    in_fixed = _keypoints(fixed)
    if in_fixed is None:
        return None
    in_moving = _keypoints(moving)
    if in_moving is None:
        return None
    pairs = feature.match_descriptors(
        in_fixed.descriptors[:_MAX_KEYPOINTS],
        in_moving.descriptors[:_MAX_KEYPOINTS],
        max_ratio=SETTINGS.keypoint_ratio,
    )
    # Positions are rows and columns, and a map takes x and y.
    points = list(in_fixed.positions[pairs[:, 0], ::-1])
    targets = list(in_moving.positions[pairs[:, 1], ::-1])
    return _fitted(points, targets, transform.SimilarityTransform, SETTINGS.keypoint_tolerance)


def _fitted(
    points: Sequence[NDArray[np.floating]],
    targets: Sequence[NDArray[np.floating]],
    kind: type[transform.AffineTransform | transform.SimilarityTransform],
    tolerance: float,
) -> _AffineMap | None:
    """The map that takes most points to their targets, if enough agree and it is plausible."""
    if len(points) < SETTINGS.min_matches:
        return None
    model, inliers = measure.ransac(
        (np.array(points), np.array(targets)),
        kind,
        min_samples=_RANSAC_SAMPLE,
        residual_threshold=tolerance,
        max_trials=_RANSAC_TRIALS,
        rng=0,
    )
    if not model or inliers.sum() < SETTINGS.min_matches:
        return None
    area_change = np.linalg.det(model.params)
    if not 1 / SETTINGS.max_area_change < area_change < SETTINGS.max_area_change:
        return None
    return np.asarray(model.params)
