"""Whether two pictures show one place, even if one is a map and the other a photograph."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage

from rover_agent.geo.changes import brightest, find_change, roughness
from rover_agent.geo.scene import Scene, View
from rover_agent.geo.tones import match_tones
from rover_agent.geometry import Floats
from rover_agent.media.alignment import Mask, levels

_SIDE = 256


@dataclass(frozen=True)
class LayoutSettings:
    """How layouts are compared. Set by `benchmarks/geo.py --vary`."""

    # A picture is a map or a diagram if `flat_share` of it has less roughness than `flat`.
    flat: float = 0.0015
    flat_share: float = 0.4
    # It must also lack colours: this many of them fill `palette_share` of it.
    palette_size: int = 40
    palette_share: float = 0.7
    # A reference shows another view if it changes this share of the picture.
    redrawn_share: float = 0.5
    # Unless the task says so, its colours must also be less like the input's than this.
    other_palette: float = 0.45
    # A tint is plain if it typically moves a level by this much.
    plain_tint: float = 0.08
    # Two pictures share a layout if their edges agree this much better than when one is moved.
    shared_layout: float = 0.08


SETTINGS = LayoutSettings()


def is_flat(view: View) -> bool:
    """Return whether the picture is drawn in flat colours, as a map or a diagram is."""
    if (roughness(view.pixels) < SETTINGS.flat).mean() < SETTINGS.flat_share:
        return False
    # A calm sea is flat too, but its colour drifts and its shores have thousands.
    _, counts = np.unique((view.pixels[::3, ::3] * 85).round() @ [1, 86, 86**2], return_counts=True)
    commonest = np.sort(counts)[-SETTINGS.palette_size :]
    return bool(commonest.sum() >= SETTINGS.palette_share * counts.sum())


def palette_likeness(first: View, second: View, where: Mask) -> float:
    """Return the Bhattacharyya coefficient of two pictures' colours: 1 for equal histograms."""
    return float(np.sqrt(_palette(first, where) * _palette(second, where)).sum())


def _palette(view: View, where: Mask) -> np.ndarray:
    counts, _ = np.histogramdd(view.pixels[where][::5], 12, [(0, 1.0001)] * 3)
    return np.asarray(ndimage.gaussian_filter(counts / max(counts.sum(), 1), 0.8))


def changes_view(scene: Scene) -> bool:
    """Return whether the reference is another kind of picture than the input, or another view."""
    if not (scene.has_input and scene.has_reference):
        return False
    expected = scene.expected
    if expected.change.mask.mean() < SETTINGS.redrawn_share:
        return False
    if not scene.keeps_layout:
        return True
    # A flood may cover most of a scene, but it leaves the rest as it was.
    if (expected.change.strength[expected.valid] < 0.02).mean() > 0.15:
        return False
    if is_flat(expected.before) != is_flat(expected.as_drawn):
        return True
    likeness = palette_likeness(expected.before, expected.as_drawn, expected.valid)
    return likeness < SETTINGS.other_palette


def is_only_tinted(scene: Scene) -> bool:
    """Return whether the edit has plainly changed the overall colour, and nothing else."""
    old = scene.before.pixels
    gap = brightest(np.abs(scene.as_drawn.pixels - old))
    if np.median(gap) <= SETTINGS.plain_tint:
        return False
    if scene.keeps_layout:
        return not scene.change.mask.any()
    toned = match_tones(old, scene.as_drawn.pixels, scene.valid)
    return not find_change(old, toned, scene.valid).mask.any()


def orientations(pixels: Floats, scale: float) -> np.ndarray:
    """Return squared complex gradients: both sides of an edge agree. Strong edges count less."""
    down = ndimage.gaussian_filter(pixels, (scale, scale, 0), order=(1, 0, 0))
    across = ndimage.gaussian_filter(pixels, (scale, scale, 0), order=(0, 1, 0))
    energy = ndimage.gaussian_filter((across**2 + down**2).sum(axis=2), 2 * scale)
    squared = ((across + 1j * down) ** 2).sum(axis=2)
    return np.asarray(squared / (energy + 0.3 * energy.mean() + 1e-7))


def edges_of(view: View) -> np.ndarray:
    """Return the picture's `orientations`, smoothed, on a square grid."""
    pixels = levels(view.image.resize((_SIDE, _SIDE), Image.Resampling.LANCZOS))
    return np.asarray(ndimage.gaussian_filter(orientations(pixels, 1), 1.5))


def layout_likeness(first: np.ndarray, second: np.ndarray) -> float:
    """Return how much better two results of `edges_of` agree in place than moved apart.

    Any two towns agree a little, since their streets run the same two ways.
    """
    step = _SIDE // 12
    moves = [(step, step), (-step, step), (step, -step), (-step, -step)]
    by_chance = np.mean([_agreement(first, np.roll(second, move, (0, 1))) for move in moves])
    return _agreement(first, second) - float(by_chance)


def _agreement(first: np.ndarray, second: np.ndarray) -> float:
    spread = np.linalg.norm(first) * np.linalg.norm(second)
    return float(np.vdot(first, second).real / spread) if spread > 1e-6 else 0.0


def turned(edges: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the edges of the picture's seven other poses: turned by quarters, and mirrored."""
    mirrored = np.conj(edges[:, ::-1])
    yield mirrored
    for quarters in (1, 2, 3):
        yield np.rot90(edges, quarters) * (-1) ** quarters
        yield np.rot90(mirrored, quarters) * (-1) ** quarters
