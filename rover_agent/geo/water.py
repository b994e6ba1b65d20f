"""Water that its colour alone would miss or mistake: shallows, mud, shadow and dark forest."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from rover_agent.geo.changes import brightest, darkest, roughness, without_specks
from rover_agent.geo.scene import Scene
from rover_agent.geometry import Floats
from rover_agent.media.alignment import Mask


@dataclass(frozen=True)
class WaterSettings:
    """How water is told by its surface, on levels from 0 to 1. Set by `benchmarks/geo.py`."""

    # Open water is never rougher than `max_roughness`, and always calm below `calm`.
    calm: float = 0.005
    max_roughness: float = 0.016
    # Between them, it is at most this many times as rough as the calmest tenth of its colours.
    rougher: float = 2.0
    # A calm patch on less than this share of the picture is no sample of water.
    min_patch: float = 3e-4
    # Nor are patches that make up less than this share of the broad areas in water's colours.
    min_calm_share: float = 0.08
    # Shallows are sought where water and land differ in colour by this much.
    min_contrast: float = 0.35
    # They are nearer to the water's colour than this share of the way to the land's.
    shallow: float = 0.45
    # Muddy water is no brighter and no more colourful than this.
    brightest_mud: float = 0.75
    mud_chroma: float = 0.4
    # It leaves less than this share of the ground's texture, on this share of the picture.
    mud_texture: float = 0.35
    min_mud: float = 0.002


SETTINGS = WaterSettings()


def water_and_land(pixels: Floats, possible: Mask) -> tuple[Mask, Mask]:
    """Return what surely is water and what surely is land, where `possible` has water's colours.

    Shadow and dark forest have those colours too, but they are rough.
    """
    land = ~possible
    if not possible.any():
        return possible, land
    rough = roughness(pixels)
    limit = SETTINGS.rougher * np.quantile(rough[possible], 0.1)
    is_calm = rough < np.clip(limit, SETTINGS.calm, SETTINGS.max_roughness)
    water = without_specks(possible & is_calm, SETTINGS.min_patch)
    # A narrow river is rough only with its banks.
    is_broad = ndimage.minimum_filter(possible, 9)
    if water.sum() < SETTINGS.min_calm_share * is_broad.sum():
        water[:] = False
    if water.any() and land.any():
        water |= _shallows(pixels, water, land)
    is_rough = ~ndimage.maximum_filter(water, 9)
    return water, (land | (is_broad & is_rough)) & ~water


def _shallows(pixels: Floats, water: Mask, land: Mask) -> Mask:
    """What joins the water, and is still much nearer to its colour than to the land's."""
    water_colour = np.median(pixels[water], axis=0)
    towards_land = np.median(pixels[land], axis=0) - water_colour
    contrast = np.linalg.norm(towards_land)
    if contrast < SETTINGS.min_contrast:
        return water
    is_near = np.linalg.norm(pixels - water_colour, axis=2) < SETTINGS.shallow * contrast
    is_cool = pixels[..., 1] > pixels[..., 0] - 0.03
    return np.asarray(ndimage.binary_propagation(water, mask=water | (is_near & is_cool)))


def new_muddy_water(scene: Scene, old_water: Mask) -> Mask:
    """Return the mud-coloured sheets that hide the ground's texture and spread from `old_water`."""
    pixels = scene.after.pixels
    red, green, blue = np.moveaxis(pixels, -1, 0)
    is_brown = (red > blue) & (red > green - 0.04) & (red < SETTINGS.brightest_mud)
    is_brown &= brightest(pixels) - darkest(pixels) < SETTINGS.mud_chroma
    if (scene.change.mask & is_brown & ~old_water).mean() < SETTINGS.min_mud / 2:
        return np.zeros(scene.shape, bool)
    sheet = ndimage.binary_fill_holes(ndimage.binary_closing(scene.change.mask)) & is_brown
    parts, count = ndimage.label(without_specks(sheet, SETTINGS.min_mud))
    found = np.zeros(scene.shape, bool)
    if not count:
        return found
    old_roughness = roughness(scene.before.pixels)
    new_roughness = roughness(pixels)
    near_water = ndimage.maximum_filter(without_specks(old_water), 7)
    for number in range(1, count + 1):
        part = parts == number
        kept_texture = np.median(new_roughness[part]) / (np.median(old_roughness[part]) + 1e-6)
        was_land = old_water[part].mean() < 0.5
        if was_land and kept_texture < SETTINGS.mud_texture and near_water[part].any():
            found |= part
    return found
