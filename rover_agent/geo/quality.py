"""Blur, noise, blocks and seams, relative to the input."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from rover_agent.geo import wording
from rover_agent.geo.changes import smoothed
from rover_agent.geo.grading import Grade, GradeScale, grade
from rover_agent.geo.layout import is_flat
from rover_agent.geo.rasters import hillshade
from rover_agent.geo.scene import Scene, Undecidable, resized
from rover_agent.geometry import Floats
from rover_agent.media.alignment import Mask, grey, levels

# From an edit to a score from 0 to 100.
Scorer = Callable[[Image.Image], float]

# Compared at a size that any editor delivers, so that a resize is not taken for blur.
_COMMON_SIDE = 448
_BLOCK_SIDES = (8, 16)
_BLOCK_SEARCH_SIDE = 2048
# The median of the absolute values of standard normal noise.
_NORMAL_MEDIAN = 0.6745


@dataclass(frozen=True)
class QualityLimits:
    """The values that just pass, which each verdict records. Set by `benchmarks/geo.py --vary`."""

    # The share of the input's sharpness that is kept.
    sharpness: float = 0.5
    # The standard deviation of the added noise, on levels from 0 to 1.
    noise: float = 0.017
    # The added strength of steps on a compression grid.
    blocks: float = 0.45
    # The longest new straight step, as a share of the picture's side.
    seam: float = 0.35


@dataclass(frozen=True)
class QualitySettings:
    """How quality is measured. Set by `benchmarks/geo.py --vary`."""

    # These stand for the input's sharpness and noise where a task has no input.
    usual_sharpness: float = 0.75
    usual_noise: float = 0.02
    # This stands for a map's noise where the edit is a photograph of it.
    photo_noise: float = 0.03
    # An edit whose blurred colours typically differ from the map's by less is still that map.
    same_colours: float = 0.03
    # Up to this many times the input's noise does not count as added.
    noise_allowance: float = 1.5
    # The smallest step in brightness that can be a seam.
    seam_step: float = 0.12
    # An input whose median Laplacian is below this is a diagram.
    flat_laplacian: float = 0.002
    # So is one with a straight step longer than this share of its side.
    drawn_line: float = 0.3


LIMITS = QualityLimits()
SETTINGS = QualitySettings()


class _Baseline(NamedTuple):
    """What the input measures, against which the edit is graded."""

    sharpness: float
    noise: float
    blockiness: float


def quality(scene: Scene, scorer: Scorer | None) -> Iterator[Grade]:
    """Yield a grade for each side of the edit's quality. That of `scorer` comes last."""
    size = _common_size(scene.size)
    baseline = _baseline(scene, size)
    edit = scene.edit.picture.resize(size, Image.Resampling.LANCZOS)
    yield grade(
        "Is it sharp?",
        (_sharpness(grey(edit)) + 0.05) / (baseline.sharpness + 0.05),
        GradeScale(worst=0.1, limit=LIMITS.sharpness, best=0.95),
        "relative sharpness",
        "Render it as sharp as the input.",
    )
    allowed_noise = SETTINGS.noise_allowance * baseline.noise
    added_variance = _noise(levels(edit)) ** 2 - allowed_noise**2
    yield grade(
        "Is it free of noise?",
        max(added_variance, 0) ** 0.5,
        GradeScale(worst=4 * LIMITS.noise, limit=LIMITS.noise, best=0.0),
        "added noise",
        "Add no grain or speckle.",
    )
    yield grade(
        "Is it free of blocks?",
        _blockiness(scene.edit.picture) - baseline.blockiness,
        GradeScale(worst=4 * LIMITS.blocks, limit=LIMITS.blocks, best=0.1),
        "added blockiness",
        "Save it without heavy compression.",
    )
    if scene.has_input:
        yield _seam(scene)
    if scorer is not None:
        yield _learned(scorer, scene.edit.picture)


def _common_size(size: tuple[int, int]) -> tuple[int, int]:
    zoom = min(_COMMON_SIDE, max(size)) / max(size)
    return max(4, round(size[0] * zoom)), max(4, round(size[1] * zoom))


def _baseline(scene: Scene, size: tuple[int, int]) -> _Baseline:
    """The more lenient of the input and the reference: a photograph is grainier than its map."""
    baseline = _of_input(scene, size)
    if not scene.has_input:
        return baseline
    if scene.has_reference:
        picture = scene.expected.edit.picture
        small = picture.resize(size, Image.Resampling.LANCZOS)
        return _Baseline(
            min(baseline.sharpness, _sharpness(grey(small))),
            max(baseline.noise, _noise(levels(small))),
            max(baseline.blockiness, _blockiness(picture)),
        )
    if not scene.keeps_layout and is_flat(scene.before) and not _is_input_with_grain(scene):
        sharpness = min(baseline.sharpness, SETTINGS.usual_sharpness)
        return baseline._replace(sharpness=sharpness, noise=SETTINGS.photo_noise)
    return baseline


def _is_input_with_grain(scene: Scene) -> bool:
    gap = smoothed(scene.as_drawn.pixels - scene.before.pixels, 3)
    return bool(np.median(np.abs(gap)) < SETTINGS.same_colours)


def _of_input(scene: Scene, size: tuple[int, int]) -> _Baseline:
    source = scene.source
    if source is None:
        return _Baseline(SETTINGS.usual_sharpness, SETTINGS.usual_noise, 0.0)
    picture = source.picture if source.values is None else scene.before.image
    small = picture.resize(size, Image.Resampling.LANCZOS)
    noise = _noise(levels(small))
    if source.values is not None:  # relief may be drawn, which is grainier than heights
        relief = resized(hillshade(source.values), size[::-1])
        noise = max(noise, _noise(relief[..., None]))
    return _Baseline(_sharpness(grey(small)), noise, _blockiness(picture))


def _sharpness(values: Floats) -> float:
    """How much of the edges' energy a slight blur would take. 0 for a picture without any."""
    crisp = _edge_energy(values, 0.6)
    soft = _edge_energy(values, 2)
    return float(np.log(crisp / soft)) if soft > 1e-8 else 0.0


def _edge_energy(values: Floats, sigma: float) -> float:
    return float(np.square(ndimage.gaussian_gradient_magnitude(values, sigma)).mean())


def _noise(pixels: Floats) -> float:
    """The spread of what no neighbour explains, in the calmer half of the picture."""
    kernel = np.outer([1, -2, 1], [1, -2, 1])[..., None] / 6
    return float(np.median(np.abs(ndimage.convolve(pixels, kernel)))) / _NORMAL_MEDIAN


def _blockiness(picture: Image.Image) -> float:
    """How much stronger the steps are on a grid than between its lines, along both axes."""
    width = min(picture.width, _BLOCK_SEARCH_SIDE)
    height = min(picture.height, _BLOCK_SEARCH_SIDE)
    values = grey(picture.crop((0, 0, width, height)))
    strongest = 0.0
    for side in _BLOCK_SIDES:
        if min(values.shape) > 6 * side:
            weaker_axis = min(_grid_strength(values, side, axis) for axis in (0, 1))
            strongest = max(strongest, weaker_axis)
    return strongest


def _grid_strength(values: Floats, side: int, axis: int) -> float:
    steps = np.abs(np.diff(values, axis=axis)).clip(max=0.1).mean(axis=1 - axis)
    whole_blocks = steps[: len(steps) // side * side].reshape(-1, side)
    by_phase = np.median(whole_blocks, axis=0)  # (side,)
    typical = np.median(by_phase)
    return float((by_phase.max() - typical) / (typical + 0.006))


def _seam(scene: Scene) -> Grade:
    """The longest straight step that neither the input nor the reference has."""
    old = scene.before.pixels.mean(axis=2)
    new = scene.after.pixels.mean(axis=2)
    in_input = _straight_steps(old, scene.valid)
    expected = [in_input]
    with suppress(Undecidable):
        expected.append(_straight_steps(scene.reference.pixels.mean(axis=2), scene.valid))
    shown = _straight_steps(new, scene.valid)
    added = _straight_steps(new - old, scene.valid)
    seams = []
    for direction in (0, 1):
        known = np.any([steps[direction] for steps in expected], axis=0)
        seams.append(shown[direction] & added[direction] & ~ndimage.maximum_filter(known, 5))

    # In a diagram, straight new edges are the drawing itself.
    is_plain = np.median(np.abs(ndimage.laplace(old))[scene.valid]) < SETTINGS.flat_laplacian
    is_diagram = is_plain or _longest(in_input) > SETTINGS.drawn_line
    is_drawing = is_diagram or wording.asks_for_marks(scene.instruction)
    longest = 0.0 if is_drawing else _longest(seams)
    across, down = (lines & (lines.mean(axis=1, keepdims=True) > longest / 2) for lines in seams)
    return grade(
        "Is it free of seams?",
        longest,
        GradeScale(worst=1.0, limit=LIMITS.seam, best=0.1),
        "seam length",
        "Blend the edited area into its surroundings, with no straight border.",
        across | down.T,
    )


def _straight_steps(values: Floats, valid: Mask) -> list[Mask]:
    """Steps that run along rows, and along columns. Each map is turned so that they lie in rows."""
    return [_steps_along_rows(values, valid), _steps_along_rows(values.T, valid.T)]


def _steps_along_rows(values: Floats, valid: Mask) -> Mask:
    gaps = (values[3:] - values[:-3]) * valid[3:] * valid[:-3]
    run = max(values.shape[1] // 16, 3)
    step = np.abs(ndimage.uniform_filter1d(gaps, run, axis=1))
    beside = np.maximum(np.roll(step, 4, axis=0), np.roll(step, -4, axis=0))
    is_step = (step > SETTINGS.seam_step) & (step > 3 * beside)
    return np.pad(is_step, ((1, 2), (0, 0)))


def _longest(maps: list[Mask]) -> float:
    return max(float(lines.mean(axis=1).max()) for lines in maps)


def _learned(scorer: Scorer, picture: Image.Image) -> Grade:
    question = "Does the learned scorer accept it?"
    try:
        score = float(scorer(picture))
    except Exception as fault:  # noqa: BLE001 (the user's model may raise anything)
        return Grade(question, None, reason=f"The scorer failed: {type(fault).__name__}: {fault}")
    if not 0 <= score <= 100:
        return Grade(question, None, reason=f"The scorer must give 0 to 100; it gave {score}.")
    return Grade(question, score, score, "score", f"It gave {score:.0f}.", "Make it look natural.")
