"""Blur, noise, blocks and seams, relative to the input. Tuned with benchmarks/geo.py."""

from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np
from PIL import Image
from scipy import ndimage

from rover_agent.geo.grading import Grade, grade
from rover_agent.geo.rasters import hillshade
from rover_agent.geo.scene import Scene, Undecidable, resized
from rover_agent.geometry import Floats
from rover_agent.media.alignment import Mask, grey, levels

# From an edit to a score from 0 to 100.
Scorer = Callable[[Image.Image], float]
LIMITS = {"sharpness": 0.5, "noise": 0.017, "blocks": 0.45, "seam": 0.35}
# Compared at a size that any editor delivers, so that a resize is not taken for blur.
_COMMON_SIDE, _USUAL_SHARPNESS, _USUAL_NOISE = 448, 0.75, 0.02
_BLOCK_SIDES, _SEAM_STEP, _FLAT, _DRAWN_LINE = (8, 16), 0.12, 0.002, 0.3


def _sharpness(values: Floats) -> float | None:
    """How much of the edges' energy a slight blur would take. None for a picture without any."""
    crisp, soft = (
        float(np.square(ndimage.gaussian_gradient_magnitude(values, s)).mean()) for s in (0.6, 2)
    )
    return float(np.log(crisp / soft)) if soft > 1e-8 else None


def _noise(pixels: Floats) -> float:
    """The spread of what no neighbour explains, in the calmer half of the picture."""
    kernel = np.outer([1, -2, 1], [1, -2, 1])[..., None] / 6
    return float(np.median(np.abs(ndimage.convolve(pixels, kernel)))) / 0.6745


def _blocks(picture: Image.Image) -> float:
    """How much stronger the steps are on a grid than between its lines."""
    values, found = (
        grey(picture.crop((0, 0, min(picture.width, 2048), min(picture.height, 2048)))),
        [0.0],
    )
    for side in (side for side in _BLOCK_SIDES if min(values.shape) > 6 * side):
        ratios = []
        for axis in (0, 1):
            steps = np.abs(np.diff(values, axis=axis)).clip(max=0.1).mean(axis=1 - axis)
            phases = np.median(steps[: len(steps) // side * side].reshape(-1, side), axis=0)
            ratios.append((phases.max() - np.median(phases)) / (np.median(phases) + 0.006))
        found.append(float(min(ratios)))
    return max(found)


def _straight_steps(values: Floats, valid: Mask) -> list[Mask]:
    """Steps that run along rows, and along columns. Each map is turned so that they lie in rows."""
    found = []
    for plane, known in ((values, valid), (values.T, valid.T)):
        gaps = (plane[3:] - plane[:-3]) * known[3:] * known[:-3]
        step = np.abs(ndimage.uniform_filter1d(gaps, max(plane.shape[1] // 16, 3), axis=1))
        beside = np.maximum(np.roll(step, 4, axis=0), np.roll(step, -4, axis=0))
        found.append(np.pad((step > _SEAM_STEP) & (step > 3 * beside), ((1, 2), (0, 0))))
    return found


def _longest(lines: list[Mask]) -> float:
    return max(float(one.mean(axis=1).max()) for one in lines)


def _seam(scene: Scene) -> Grade:
    """The longest straight step that neither the input nor the reference has."""
    old, new = (view.pixels.mean(axis=2) for view in (scene.before, scene.after))
    known = [_straight_steps(old, scene.valid)]
    with suppress(Undecidable):
        known.append(_straight_steps(scene.reference.pixels.mean(axis=2), scene.valid))
    # In a diagram, straight new edges are the drawing itself.
    is_flat = np.median(np.abs(ndimage.laplace(old))[scene.valid]) < _FLAT
    lines = [
        shown & added & ~ndimage.maximum_filter(np.any(others, axis=0), 5)
        for shown, added, *others in zip(
            _straight_steps(new, scene.valid),
            _straight_steps(new - old, scene.valid),
            *known,
            strict=True,
        )
    ]
    longest = 0.0 if is_flat or _longest(known[0]) > _DRAWN_LINE else _longest(lines)
    across, down = (one & (one.mean(axis=1, keepdims=True) > longest / 2) for one in lines)
    advice = "Blend the edited area into its surroundings, with no straight border."
    scale = 1.0, LIMITS["seam"], 0.1
    return grade("Is it free of seams?", longest, scale, "seam length", advice, across | down.T)


def quality(scene: Scene, scorer: Scorer | None) -> Iterator[Grade]:
    zoom = min(_COMMON_SIDE, max(scene.size)) / max(scene.size)
    size = max(4, round(scene.size[0] * zoom)), max(4, round(scene.size[1] * zoom))
    edit = scene.edit.picture.resize(size, Image.Resampling.LANCZOS)
    usual, calm, blocky = _USUAL_SHARPNESS, _USUAL_NOISE, 0.0
    if scene.source is not None:
        base = scene.source.picture if scene.source.values is None else scene.before.image
        small = base.resize(size, Image.Resampling.LANCZOS)
        usual, calm, blocky = _sharpness(grey(small)) or 0, _noise(levels(small)), _blocks(base)
        if scene.source.values is not None:  # relief may be drawn, which is grainier than heights
            relief = resized(hillshade(scene.source.values), size[::-1])
            calm = max(calm, _noise(relief[..., None]))
    kept = ((_sharpness(grey(edit)) or 0) + 0.05) / (usual + 0.05)
    yield grade(
        "Is it sharp?",
        kept,
        (0.1, LIMITS["sharpness"], 0.95),
        "relative sharpness",
        "Render it as sharp as the input.",
    )
    yield grade(
        "Is it free of noise?",
        max(_noise(levels(edit)) ** 2 - (1.5 * calm) ** 2, 0) ** 0.5,
        (4 * LIMITS["noise"], LIMITS["noise"], 0.0),
        "added noise",
        "Add no grain or speckle.",
    )
    yield grade(
        "Is it free of blocks?",
        _blocks(scene.edit.picture) - blocky,
        (4 * LIMITS["blocks"], LIMITS["blocks"], 0.1),
        "added blockiness",
        "Save it without heavy compression.",
    )
    if scene.has_input:
        yield _seam(scene)
    if scorer is not None:
        yield _learned(scorer, scene.edit.picture)


def _learned(scorer: Scorer, picture: Image.Image) -> Grade:
    question = "Does the learned scorer accept it?"
    try:
        score = float(scorer(picture))
    except Exception as fault:  # noqa: BLE001 (the user's model may raise anything)
        return Grade(question, None, reason=f"The scorer failed: {type(fault).__name__}: {fault}")
    if not 0 <= score <= 100:
        return Grade(question, None, reason=f"The scorer must give 0 to 100; it gave {score}.")
    return Grade(question, score, score, "score", f"It gave {score:.0f}.", "Make it look natural.")
