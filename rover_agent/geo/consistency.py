"""Whether what should not change has stayed. Tuned with benchmarks/geo.py."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from rover_agent.geo.changes import find_change, without_specks
from rover_agent.geo.grading import Grade, grade
from rover_agent.geo.scene import Scene, View
from rover_agent.media.alignment import Mask, correlation, detail

LIMITS = {"same_place": 0.4, "changed_outside": 0.004, "same_style": 0.45}
_TILES, _BEST_SHARE, _PLAIN = 6, 0.4, 0.002
_REGION_MARGIN, _MORE_WITH_NOISE = 0.012, 0.8


def consistency(scene: Scene, mode: str) -> Iterator[Grade]:
    if mode == "none" or not scene.has_input:
        return
    if mode == "style":
        yield _same_style(scene)
    else:
        yield from _same_place(scene)
    if scene.region is not None:
        yield _kept_outside(scene, scene.region)


def _same_place(scene: Scene) -> Iterator[Grade]:
    """An edit may redraw much of a scene, so the best-kept part of it decides."""
    old, new = (detail(view.pixels.mean(axis=2), 1.2, 8) for view in (scene.before, scene.as_drawn))
    judged = ndimage.minimum_filter(scene.valid, 5)
    if scene.region is not None:
        judged = judged & ~ndimage.maximum_filter(scene.region, 17)
    rows, columns = (np.array_split(np.arange(side), _TILES) for side in scene.shape)
    likeness, unlike = [], np.zeros(scene.shape, bool)
    for window in (np.ix_(down, across) for down in rows for across in columns):
        kept = judged[window]
        if kept.mean() > 0.3 and old[window][kept].std() > _PLAIN:
            likeness.append(correlation(old[window][kept], new[window][kept]))
            unlike[window] = likeness[-1] < LIMITS["same_place"]
    if len(likeness) < 3:  # too plain to have a layout
        if scene.region is None:
            yield _same_style(scene)
        return
    best = float(np.mean(sorted(likeness)[-round(_BEST_SHARE * len(likeness)) :]))
    yield grade(
        "Is it still the same place?",
        best,
        (0.0, LIMITS["same_place"], 0.9),
        "correlation",
        "Start from the input, and keep its viewpoint, scale and orientation.",
        unlike,
    )


def _kept_outside(scene: Scene, region: Mask) -> Grade:
    margin = 2 * round(_REGION_MARGIN * max(scene.shape)) + 1
    outside = scene.valid & ~ndimage.maximum_filter(region, margin)
    change = find_change(scene.before.pixels, scene.after.pixels, outside)
    strayed = without_specks(change.mask, 5e-4)
    # Two real photographs differ everywhere a little, and are allowed more.
    limit = LIMITS["changed_outside"] + _MORE_WITH_NOISE * min(change.noise, 0.02)
    return grade(
        "Is everything outside the region kept?",
        float(strayed.sum() / max(int(scene.valid.sum()), 1)),
        (10 * limit, limit, 0.0),
        "share changed",
        "Copy everything outside the edited area from the input, unchanged.",
        strayed,
    )


def _palette(view: View, valid: Mask) -> np.ndarray:
    counts = np.histogramdd(view.pixels[valid][::5], 12, [(0, 1.0001)] * 3)[0]
    return np.asarray(ndimage.gaussian_filter(counts / max(counts.sum(), 1), 0.8))


def _same_style(scene: Scene) -> Grade:
    views = scene.before, scene.as_drawn
    colours = float(np.sqrt(np.prod([_palette(view, scene.valid) for view in views], axis=0)).sum())
    grains = [float(np.median(np.abs(detail(v.pixels.mean(axis=2), 1, 3)))) + 0.004 for v in views]
    return grade(
        "Is it still in the same style?",
        colours * (min(grains) / max(grains)) ** 0.3,
        (0.0, LIMITS["same_style"], 0.95),
        "likeness",
        "Keep the input's colours, textures and kind of picture.",
    )
