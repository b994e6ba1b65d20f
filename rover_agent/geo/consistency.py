"""Whether what should not change has stayed."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import ndimage

from rover_agent.geo import wording
from rover_agent.geo.changes import find_change, foreign_colours, is_redrawn, without_specks
from rover_agent.geo.grading import PASS_MARK, Grade, GradeScale, grade
from rover_agent.geo.layout import palette_likeness
from rover_agent.geo.scene import Scene, View
from rover_agent.media.alignment import Mask, correlation, detail


@dataclass(frozen=True)
class ConsistencyLimits:
    """The values that just pass, which each verdict records. Set by `benchmarks/geo.py --vary`."""

    # The correlation of the best-kept tiles with the input's.
    same_place: float = 0.4
    # The share of the picture that may change outside the task's region.
    changed_outside: float = 0.004
    # The likeness of colours and grain.
    same_style: float = 0.45
    # The share of the coloured pixels that keep their hue.
    kept_hues: float = 0.03


@dataclass(frozen=True)
class ConsistencySettings:
    """How consistency is measured. Set by `benchmarks/geo.py --vary`."""

    # Tiles along each side of the picture.
    tiles: int = 6
    # A tile is compared if more than this share of it can be judged.
    min_judged_share: float = 0.3
    # A tile whose detail has no more spread than this is plain, and is left out.
    plain_spread: float = 0.002
    # With fewer tiles left, the picture has no layout to compare.
    min_tiles: int = 3
    # The share of the tiles, the best kept first, that decides.
    best_share: float = 0.4
    # How far an edit may spill over its region, as a share of the longer side.
    region_margin: float = 0.012
    # Changed parts outside the region are ignored below this share of the picture.
    speck_share: float = 5e-4
    # The limit on change outside rises by this much for each unit of noise, up to `max_noise`.
    more_with_noise: float = 0.8
    max_noise: float = 0.02
    # A pixel is coloured if it is this far from grey.
    min_colour: float = 0.1
    # How much a difference in grain counts in the style, as an exponent.
    grain_weight: float = 0.3


LIMITS = ConsistencyLimits()
SETTINGS = ConsistencySettings()


def consistency(scene: Scene, mode: str) -> Iterator[Grade]:
    """Yield the grades that a task's `consistency` asks for: "overall", "style" or "none"."""
    if mode == "none" or not scene.has_input:
        return
    if mode == "style":
        yield _same_style(scene)
    elif (same_place := _same_place(scene)) is not None:
        yield same_place
        if (colours := _lost_colours(scene)) is not None:
            yield colours
    elif scene.region is None:
        yield _same_style(scene)
    if scene.region is not None:
        yield _kept_outside(scene, scene.region)


def _lost_colours(scene: Scene) -> Grade | None:
    """A failing grade for a coloured picture that has turned grey or taken other hues all over."""
    kept = _kept_hues(scene)
    if kept >= LIMITS.kept_hues or wording.asks_for("tint", scene.instruction):
        return None
    if scene.has_reference and _kept_hues(scene.expected) < 2 * LIMITS.kept_hues:
        return None
    return grade(
        "Are its colours kept?",
        kept,
        GradeScale(worst=0.0, limit=LIMITS.kept_hues, best=1.0),
        "share of hues kept",
        "Keep the input's colours outside the change.",
    )


def _kept_hues(scene: Scene) -> float:
    old = scene.before.pixels[scene.valid][::7]
    new = scene.as_drawn.pixels[scene.valid][::7]
    old = old - old.mean(axis=1, keepdims=True)
    strength = (old**2).sum(axis=1)
    is_coloured = strength > SETTINGS.min_colour**2
    if is_coloured.mean() < 0.5:
        return 1.0
    return float(((old * new).sum(axis=1) > strength / 4)[is_coloured].mean())


def is_same_place(scene: Scene) -> bool:
    """Return whether the edit keeps the input's detail, or the input has none to keep."""
    found = _like(scene.before, scene)
    return found is None or (found.score or 0) >= PASS_MARK


def _same_place(scene: Scene) -> Grade | None:
    found = _like(scene.before, scene)
    # Decades may leave little of a place, and then the reference shows what it has become.
    if found is None or (found.score or 0) >= PASS_MARK or not scene.has_reference:
        return found
    like_reference = None if is_same_place(scene.expected) else _like(scene.reference, scene)
    return like_reference or found


def _like(model: View, scene: Scene) -> Grade | None:
    """An edit may redraw much of a scene, so the best-kept part of it decides.

    None for a picture that is too plain to have a layout.
    """
    likenesses, unlike = _compare_tiles(model, scene)
    if len(likenesses) < SETTINGS.min_tiles:
        return None
    deciding = round(SETTINGS.best_share * len(likenesses))
    return grade(
        "Is it still the same place?",
        float(np.mean(sorted(likenesses)[-deciding:])),
        GradeScale(worst=0.0, limit=LIMITS.same_place, best=0.9),
        "correlation",
        "Start from the input, and keep its viewpoint, scale and orientation.",
        unlike,
    )


def _compare_tiles(model: View, scene: Scene) -> tuple[list[float], Mask]:
    """The correlation of each tile that has detail, and a mask of the tiles that fall short."""
    old = detail(model.pixels.mean(axis=2), 1.2, 8)
    new = detail(scene.as_drawn.pixels.mean(axis=2), 1.2, 8)
    judged = ndimage.minimum_filter(scene.valid, 5) & ~ndimage.maximum_filter(_paint(scene), 33)
    if scene.region is not None:
        judged = judged & ~ndimage.maximum_filter(scene.region, 17)
    height, width = scene.shape
    row_bands = np.array_split(np.arange(height), SETTINGS.tiles)
    column_bands = np.array_split(np.arange(width), SETTINGS.tiles)

    likenesses = []
    unlike = np.zeros(scene.shape, bool)
    for rows, columns in product(row_bands, column_bands):
        tile = np.ix_(rows, columns)
        kept = judged[tile]
        is_judged = kept.mean() > SETTINGS.min_judged_share
        if is_judged and old[tile][kept].std() > SETTINGS.plain_spread:
            likeness = correlation(old[tile][kept], new[tile][kept])
            likenesses.append(likeness)
            unlike[tile] = likeness < LIMITS.same_place
    return likenesses, unlike


def _paint(scene: Scene) -> Mask:
    """New colours on a picture that is otherwise untouched. They may hide what lies under them."""
    if is_redrawn(scene.change):
        return np.zeros(scene.shape, bool)
    known = scene.before.pixels[scene.valid][::5]
    return scene.change.mask & foreign_colours(scene.after.pixels, known)


def _kept_outside(scene: Scene, region: Mask) -> Grade:
    margin = round(SETTINGS.region_margin * max(scene.shape))
    outside = scene.valid & ~ndimage.maximum_filter(region, 2 * margin + 1)
    change = find_change(scene.before.pixels, scene.after.pixels, outside)
    strayed = without_specks(change.mask, SETTINGS.speck_share)
    # Two real photographs differ everywhere a little, and are allowed more.
    allowance = SETTINGS.more_with_noise * min(change.noise, SETTINGS.max_noise)
    limit = LIMITS.changed_outside + allowance
    return grade(
        "Is everything outside the region kept?",
        float(strayed.sum() / max(int(scene.valid.sum()), 1)),
        GradeScale(worst=10 * limit, limit=limit, best=0.0),
        "share changed",
        "Copy everything outside the edited area from the input, unchanged.",
        strayed,
    )


def _same_style(scene: Scene) -> Grade:
    colour_likeness = palette_likeness(scene.before, scene.as_drawn, scene.valid & ~_paint(scene))
    grains = [_grain(scene.before), _grain(scene.as_drawn)]
    grain_likeness = min(grains) / max(grains)
    return grade(
        "Is it still in the same style?",
        colour_likeness * grain_likeness**SETTINGS.grain_weight,
        GradeScale(worst=0.0, limit=LIMITS.same_style, best=0.95),
        "likeness",
        "Keep the input's colours, textures and kind of picture.",
    )


def _grain(view: View) -> float:
    """The strength of the fine texture, with a floor so that two flat pictures are alike."""
    fine = detail(view.pixels.mean(axis=2), 1, 3)
    return float(np.median(np.abs(fine))) + 0.004
