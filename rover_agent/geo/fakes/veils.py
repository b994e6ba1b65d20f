"""Cloud, haze and shadow: a veil of one grey, whose opacity fades smoothly to nothing.

Under a veil, `after = before + opacity * (grey - before)`, and a shadow's grey is black.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from PIL import Image
from scipy import ndimage

from rover_agent.geo.fakes.morphology import (
    Window,
    closed,
    dilated,
    eroded,
    filled,
    largest_parts,
    opened,
    touching,
)
from rover_agent.geo.fakes.paint import Levels, Paint
from rover_agent.geo.scene import resized
from rover_agent.geometry import Floats
from rover_agent.media.alignment import Mask, correlation

VeilKind = Literal["cloud", "shadow"]
# Veils are smooth, so they are measured on a grid with about this longer side.
_SIDE = 384


@dataclass(frozen=True)
class VeilSettings:
    """What counts as a veil. Lengths are in pixels of the reduced grid, and levels from 0 to 1."""

    # The greys that are tried for a cloud.
    cloud_greys: tuple[float, ...] = (1.0, 0.86, 0.72)
    # The smallest share of the picture, and the most veils that are tried for each grey.
    min_share: float = 0.003
    max_veils: int = 4
    # A veil begins at this opacity, and reaches `min_opacity` and a change of `min_change`.
    rim_opacity: float = 0.06
    min_opacity: float = 0.2
    min_change: float = 0.07
    # Anything darker than this leaves too little of the ground to be a shadow.
    max_shadow: float = 0.87
    # The colour that the veil leaves unexplained: a level, and a share of the change.
    hue_error: float = 0.012
    relative_hue_error: float = 0.13
    # A soft edge takes this far to rise from nothing to the veil's opacity.
    min_edge_width: float = 6.0
    # The share of the veil's edge that is soft.
    min_soft_share: float = 0.6
    # Just beyond a veil, fine detail changes by no more than this level and this share of itself.
    outside_noise: float = 0.003
    max_outside_change: float = 0.4
    # The fine detail that a veil may add of its own.
    max_new_detail: float = 0.014
    # Where the input has this much detail, a shadow keeps it with this correlation.
    textured: float = 0.008
    kept_texture: float = 0.75
    # Ground whose brightness varies less than this shows no relief.
    min_shading: float = 0.012
    # A veil whose slope predicts the ground's shading this well follows the relief, as snow does.
    max_relief: float = 0.33
    # So does one whose opacity correlates this well with a known elevation...
    max_height_likeness: float = 0.8
    # ...and one that keeps this share more of the shading than its opacity lets through.
    extra_shading: float = 0.25


VEILS = VeilSettings()


@dataclass(frozen=True, eq=False)
class _Pictures:
    # (3, height, width) from 0 to 1.
    before: Floats
    after: Floats
    # (height, width).
    valid: Mask

    def within(self, window: Window) -> "_Pictures":
        return _Pictures(self.before[:, *window], self.after[:, *window], self.valid[window])


def find_veils(paint: Paint, heights: Floats | None) -> list[tuple[VeilKind, Mask]]:
    """Return each cloud and shadow, with its mask. `heights` is the elevation, if it is known."""
    zoom = min(1.0, _SIDE / max(paint.shape))
    shape = (max(2, round(paint.shape[0] * zoom)), max(2, round(paint.shape[1] * zoom)))
    valid = resized(paint.valid, shape) > 0.99
    pictures = _Pictures(_reduced(paint.before, shape), _reduced(paint.after, shape), valid)
    veils: list[tuple[VeilKind, Mask]] = []
    taken = np.zeros(shape, bool)
    for grey in (0.0, *VEILS.cloud_greys):
        opacity, fits = _opacity(pictures, grey)
        veiled = opened((opacity > VEILS.rim_opacity) & fits & ~taken, 1)
        min_area = VEILS.min_share * veiled.size
        for window, part in largest_parts(veiled, min_area, VEILS.max_veils, margin=12):
            if not _is_veil(pictures.within(window), grey, opacity[window], part):
                continue
            if heights is not None and _follows_height(
                resized(heights, shape)[window], opacity[window], part
            ):
                continue
            mask = np.zeros(shape, bool)
            mask[window] = part
            mask = _with_rim(mask, opacity, fits)
            taken |= mask
            veils.append(("cloud" if grey else "shadow", resized(mask, paint.shape) > 0.3))
    return veils


def _reduced(planes: Levels, shape: tuple[int, int]) -> Floats:
    images = [Image.fromarray(plane.astype(np.float32) / 255) for plane in planes]
    return np.stack(
        [np.asarray(image.resize(shape[::-1], Image.Resampling.BOX)) for image in images]
    )


def _blurred(values: Floats) -> Floats:
    return np.asarray(ndimage.uniform_filter(values, 3))


def _opacity(pictures: _Pictures, grey: float) -> tuple[Floats, Mask]:
    """The opacity that best explains each neighbourhood, and where it explains the colours."""
    change = pictures.after - pictures.before
    towards = np.float32(grey) - pictures.before
    # The small constant keeps ground that has the veil's own colour from showing any opacity.
    room = _blurred((towards * towards).sum(axis=0)) + 0.002
    opacity = _blurred((change * towards).sum(axis=0)) / room * pictures.valid
    own_opacity = (change * towards).sum(axis=0) / ((towards * towards).sum(axis=0) + 1e-4)
    error = _blurred(np.abs(change - own_opacity.clip(0, 1.1) * towards).max(axis=0))
    allowed = VEILS.hue_error + VEILS.relative_hue_error * _blurred(np.abs(change).max(axis=0))
    return opacity, error <= allowed


def _is_veil(pictures: _Pictures, grey: float, opacity: Floats, part: Mask) -> bool:
    peak = float(np.quantile(opacity[part], 0.9))
    core = part & (opacity > 0.7 * peak)
    change = (pictures.after - pictures.before)[:, core]
    if peak < VEILS.min_opacity or np.median(np.abs(change).max(axis=0)) < VEILS.min_change:
        return False
    if grey > 0 and change.mean() <= 0:
        return False
    if not _has_soft_edge(opacity, part, peak) or not _ends_on_kept_ground(pictures, part):
        return False

    old = pictures.before.mean(axis=0)
    new = pictures.after.mean(axis=0)
    smooth = _blurred(opacity)
    expected = _fine(old + smooth * (grey - old))
    inner = core & eroded(part, 2)
    if inner.sum() < 10:
        return False
    if np.abs(_fine(new) - expected)[inner].mean() > VEILS.max_new_detail:
        return False
    if grey > 0:
        is_snow = _follows_relief(old, smooth, part, peak) or _keeps_shading(
            old, new, opacity, inner
        )
        return not is_snow
    if np.median(opacity[core]) > VEILS.max_shadow:
        return False
    texture = _fine(old)[inner]
    if texture.std() < VEILS.textured:
        return True
    return correlation(texture, _fine(new)[inner]) >= VEILS.kept_texture


def _fine(values: Floats) -> Floats:
    return np.asarray(values - ndimage.uniform_filter(values, 5))


def _has_soft_edge(opacity: Floats, part: Mask, peak: float) -> bool:
    dense = closed(opacity > 0.4 * peak, 1)
    edge = dense & ~eroded(dense, 1) & dilated(part, 2)
    if edge.sum() < 20:
        return False
    # The steepest slope nearby, since a hard edge also has a gentle foot.
    slope = dilated(np.hypot(*np.gradient(opacity)), 1)
    return bool((slope[edge] * VEILS.min_edge_width < peak).mean() >= VEILS.min_soft_share)


def _ends_on_kept_ground(pictures: _Pictures, part: Mask) -> bool:
    """In a picture that is new throughout, some patch is lighter or darker by chance."""
    around = dilated(part, 6) & ~dilated(part, 1) & pictures.valid
    if not around.any():
        return False
    old = pictures.before.mean(axis=0)
    change = np.quantile(np.abs(_fine(pictures.after.mean(axis=0) - old))[around], 0.7)
    texture = np.quantile(np.abs(_fine(old))[around], 0.7)
    return bool(change <= VEILS.outside_noise + VEILS.max_outside_change * texture)


def _follows_relief(ground: Floats, opacity: Floats, part: Mask, peak: float) -> bool:
    """Snow thickens uphill, and which way is uphill also sets how the ground is lit."""
    rim = part & (opacity > 0.15 * peak) & (opacity < 0.85 * peak)
    if rim.sum() < 20:
        return False
    shading = (_blurred(ground) - ndimage.uniform_filter(ground, 21))[rim]
    if shading.std() < VEILS.min_shading:
        return False
    # Only the finer bends count, since a cloud may end along a coast by chance.
    bends = _blurred(opacity) - ndimage.uniform_filter(opacity, 21)
    slopes = np.array(np.gradient(bends))[:, rim].T
    # A few steep pixels must not decide.
    steepness = np.hypot(*slopes.T)[:, None]
    slopes = slopes / (steepness + np.median(steepness) + 1e-6)
    weights = np.linalg.lstsq(slopes, shading - shading.mean(), rcond=None)[0]
    return correlation(slopes @ weights, shading) > VEILS.max_relief


def _follows_height(heights: Floats, opacity: Floats, part: Mask) -> bool:
    """Snow thickens with height, and water with depth."""
    rim = part & (opacity < 0.85 * np.quantile(opacity[part], 0.9))
    return abs(correlation(heights[rim], opacity[rim])) > VEILS.max_height_likeness


def _keeps_shading(old: Floats, new: Floats, opacity: Floats, core: Mask) -> bool:
    """Snow hides the ground's colour but not its shading. A cloud hides both alike."""
    # Where the opacity still rises, that hides the shading.
    core = eroded(core & (opacity > 0.9 * np.quantile(opacity[core], 0.7)), 3)
    shading = (old - ndimage.uniform_filter(old, 7))[core]
    kept = (new - ndimage.uniform_filter(new, 7))[core]
    if correlation(shading, kept) < VEILS.kept_texture:
        return False
    return bool(kept.std() / shading.std() > 1 - np.median(opacity[core]) + VEILS.extra_shading)


def _with_rim(mask: Mask, opacity: Floats, fits: Mask) -> Mask:
    """The veil with its faintest rim, and with the ground under it that it hardly changes."""
    faint = (opacity > VEILS.rim_opacity / 3) & dilated(fits, 1) & dilated(mask, 40)
    return dilated(filled(closed(touching(faint | mask, mask), 4)), 2)
