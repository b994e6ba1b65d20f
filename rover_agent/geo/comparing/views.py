"""An edit against a reference that shows another view, such as the photograph for a map."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from rover_agent.geo import layout, wording
from rover_agent.geo.changes import roughness, smoothed
from rover_agent.geo.consistency import is_same_place
from rover_agent.geo.measurement import Measurement
from rover_agent.geo.scene import Scene, Undecidable, View, resized
from rover_agent.media.alignment import Mask, correlation, detail


@dataclass(frozen=True)
class ViewComparisonSettings:
    """How two views are compared. Set by `benchmarks/geo.py --vary`."""

    # From this correlation of detail on, the edit shows what the reference shows.
    alike: float = 0.5
    # From this one on, the edit is only the input in other colours.
    same_detail: float = 0.95
    # Below this one, it shows the opposite, as relief that is lit from the wrong side.
    opposite: float = -0.3
    # A map's colour is a kind of feature if it fills this share of it.
    min_feature: float = 0.02
    # A feature stands out if it is this many standard deviations from the rest.
    min_contrast: float = 0.3
    # The edit must have this share of the reference's contrast.
    kept_contrast: float = 0.4
    # A feature in other colours may be right, if it has this share of the reference's outline.
    kept_outline: float = 0.5


SETTINGS = ViewComparisonSettings()


def same_view(scene: Scene) -> Measurement:
    """Return whether the edit is the reference's kind of picture, with things where it has them."""
    expected = scene.expected
    truth = expected.as_drawn
    drawn = scene.as_drawn
    alike = _detail_likeness(truth, drawn)
    if scene.has_input and _is_the_inputs_kind(scene):
        return Measurement(False, alike, "correlation", "It is still the input's kind of picture.")
    if is_elsewhere(scene):
        return Measurement(False, alike, "correlation", "It is turned, or shows another place.")
    plan = _plan_of(scene)
    if plan is not None:
        return _same_features(plan, truth, drawn)
    reason = f"Its detail correlates with the reference's at {alike:.2f}."
    if SETTINGS.opposite < alike < SETTINGS.alike:
        raise Undecidable(f"{reason} A right picture need not match it pixel for pixel.")
    return Measurement(alike > 0, alike, "correlation", reason)


def is_elsewhere(scene: Scene) -> bool:
    """Return whether an edit that may change the view is turned, or shows another place."""
    if scene.has_input and is_same_place(scene):
        return False
    drawn = layout.edges_of(scene.as_drawn)
    shared = layout.SETTINGS.shared_layout
    if not scene.has_reference:
        return _is_turned(layout.edges_of(scene.before), drawn)
    truth = layout.edges_of(scene.expected.as_drawn)
    if _is_turned(truth, drawn) and not wording.asks_for_turn(scene.instruction):
        return True
    if not scene.has_input:
        return False
    source = layout.edges_of(scene.expected.before)
    kept = layout.layout_likeness(source, truth)
    if kept < shared:  # the task itself moves things, so a right edit may too
        return False
    likeness = max(layout.layout_likeness(source, drawn), layout.layout_likeness(truth, drawn))
    return likeness < min(kept / 2, 2 * shared)


def _detail_likeness(first: View, second: View) -> float:
    return correlation(detail(first.pixels.mean(axis=2)), detail(second.pixels.mean(axis=2)))


def _is_turned(source: np.ndarray, drawn: np.ndarray) -> bool:
    upright = layout.layout_likeness(source, drawn)
    best = max(layout.layout_likeness(source, pose) for pose in layout.turned(drawn))
    return best > 2 * max(upright, layout.SETTINGS.shared_layout)


def _is_the_inputs_kind(scene: Scene) -> bool:
    expected = scene.expected
    was_flat = layout.is_flat(expected.before)
    if was_flat != layout.is_flat(expected.as_drawn) and was_flat == layout.is_flat(scene.as_drawn):
        return True
    has_inputs_detail = _detail_likeness(expected.before, scene.as_drawn) > SETTINGS.same_detail
    if has_inputs_detail and _detail_likeness(expected.as_drawn, scene.as_drawn) < SETTINGS.alike:
        return True
    like_input = layout.palette_likeness(expected.before, scene.as_drawn, scene.valid)
    like_truth = layout.palette_likeness(expected.as_drawn, scene.as_drawn, scene.valid)
    return like_truth < layout.SETTINGS.other_palette < like_input


def _plan_of(scene: Scene) -> View | None:
    """The input or the reference, if one is a map that says where everything is."""
    if not scene.has_input:
        return None
    expected = scene.expected
    kept = layout.layout_likeness(
        layout.edges_of(expected.before), layout.edges_of(expected.as_drawn)
    )
    if kept < layout.SETTINGS.shared_layout:
        return None
    maps = [view for view in (expected.as_drawn, expected.before) if layout.is_flat(view)]
    return next((view for view in maps if len(list(_features(view))) > 1), None)


def _features(plan: View) -> Iterator[Mask]:
    """A mask for each of the map's main colours, the commonest first."""
    left = np.ones(plan.pixels.shape[:2], bool)
    codes = (plan.pixels * 24).round() @ [1, 25, 25**2]
    while left.any():
        commonest = np.bincount(codes[left].astype(np.intp)).argmax()
        colour = np.median(plan.pixels[left & (codes == commonest)], axis=0)
        found = left & (np.abs(plan.pixels - colour).max(axis=2) < 0.04)
        solid = ndimage.binary_opening(found)
        if solid.mean() < SETTINGS.min_feature:
            return
        yield solid
        left &= ~found


def _appearance(view: View) -> np.ndarray:
    """Brightness, two hues and roughness in standard deviations, so that light does not count."""
    red, green, blue = np.moveaxis(smoothed(view.pixels, 1.5), -1, 0)
    total = red + green + blue + 0.15
    hues = [(red - green) / total, (green - blue) / total]
    traits = np.stack([total, *hues, roughness(view.pixels)], axis=-1)
    return np.asarray((traits - traits.mean(axis=(0, 1))) / (traits.std(axis=(0, 1)) + 0.005))


def _same_features(plan: View, truth: View, drawn: View) -> Measurement:
    """Each kind of feature must stand out from the background as it does in the reference."""
    background, *features = _features(plan)
    expected = _appearance(truth)
    shown = _appearance(drawn)
    kept = []
    for feature in features:
        contrast = expected[feature].mean(axis=0) - expected[background].mean(axis=0)
        if np.linalg.norm(contrast) >= SETTINGS.min_contrast:
            found = shown[feature].mean(axis=0) - shown[background].mean(axis=0)
            kept.append((float(found @ contrast / (contrast @ contrast)), feature))
    if not kept:
        raise Undecidable("None of the map's features stands out in the reference.")
    least, feature = min(kept, key=lambda pair: pair[0])
    if least >= SETTINGS.kept_contrast:
        reason = "Each kind of feature on the map stands out as it does in the reference."
        return Measurement(True, least, "contrast", reason)
    if _outline(feature, drawn) >= SETTINGS.kept_outline * _outline(feature, truth):
        raise Undecidable("A kind of feature has its outline, but not the reference's look.")
    reason = "A kind of feature is not where the map has it."
    return Measurement(False, least, "contrast", reason, feature)


def _outline(feature: Mask, view: View) -> float:
    shape = View(np.repeat(resized(feature, feature.shape)[..., None], 3, axis=2))
    return layout.layout_likeness(layout.edges_of(shape), layout.edges_of(view))
