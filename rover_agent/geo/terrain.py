"""The ground of an elevation model, and the water that an edit draws on it."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from rover_agent.geo.changes import smoothed, without_specks
from rover_agent.geo.covers import Cover, gained_and_lost
from rover_agent.geo.scene import Scene, TaskLacks, Undecidable
from rover_agent.geometry import Floats
from rover_agent.media.alignment import Mask

# New water or snow on less than this share of the picture is none.
TRACE = 2e-4


@dataclass(frozen=True)
class TerrainSettings:
    """How drawn water is found. Set by `benchmarks/geo.py --vary`."""

    # If there is none, a change to more than this share leaves the check undecided.
    large_change: float = 0.002
    # The least gain of blue over red that is new water.
    min_bluer: float = 0.1
    # It must also reach this share of the picture's strongest gain.
    share_of_bluest: float = 0.35


SETTINGS = TerrainSettings()


def heights_of(scene: Scene) -> Floats:
    """Return the scene's elevation model. Raises Undecidable if it has none, or a flat one."""
    if not scene.known_ground.any():
        raise TaskLacks("The elevation model has no data where the pictures have.")
    if np.ptp(scene.elevation[scene.known_ground]) == 0:
        raise TaskLacks("The elevation model is flat.")
    return scene.elevation


def outlets(scene: Scene) -> Mask:
    """Return where water may enter or leave: along the frame, and beside missing data."""
    width = round(4 * scene.cell) + 3
    return np.asarray(~ndimage.minimum_filter(scene.known_ground, width, mode="constant"))


def _new_blue(scene: Scene) -> Mask:
    blue_minus_red = np.array([-1, 0, 1])
    old = smoothed(scene.before.pixels, 0.5) @ blue_minus_red
    new = smoothed(scene.as_drawn.pixels, 0.5) @ blue_minus_red
    bluer = new - np.maximum(old, 0)
    limit = max(SETTINGS.min_bluer, SETTINGS.share_of_bluest * np.quantile(bluer, 0.999))
    return np.asarray((bluer > limit) & scene.known_ground)


def new_water(scene: Scene, cover: Cover) -> Mask:
    """Return the water that the edit drew on the ground."""
    # Thin lines fade when they are resized or compressed, so any new blue counts.
    found = _new_blue(scene) if cover == "water" else None
    if found is None or found.mean() <= TRACE:
        _, found, _ = gained_and_lost(scene, cover, "increase")
    found = without_specks(found & scene.known_ground)
    if found.mean() < TRACE and scene.change.mask.mean() > SETTINGS.large_change:
        raise Undecidable("The picture changed, but no new water is recognised. Give its `cover`.")
    return found
