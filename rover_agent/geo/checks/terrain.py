"""Water on an elevation model."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import Field
from scipy import ndimage, stats
from skimage import morphology

from rover_agent.geo.changes import EIGHT_NEIGHBOURS, smoothed, without_specks
from rover_agent.geo.checks.base import Check, Measurement
from rover_agent.geo.covers import Cover, cover_in, gained_and_lost
from rover_agent.geo.scene import Scene, Undecidable
from rover_agent.geometry import Floats
from rover_agent.media.alignment import Mask


@dataclass(frozen=True)
class TerrainSettings:
    """How water is found and held against the ground. Set by `benchmarks/geo.py --vary`."""

    # New water on less than this share of the picture is none.
    trace: float = 2e-4
    # If there is none, a change to more than this share leaves the check undecided.
    large_change: float = 0.002
    # The least gain of blue over red that is new water.
    min_bluer: float = 0.1
    # It must also reach this share of the picture's strongest gain.
    share_of_bluest: float = 0.35
    # A valley is ground that lies below its surroundings of this many cells.
    valley_cells: float = 3.0
    # Water is pooled where it must climb this share of the relief to drain.
    pool_depth: float = 0.06
    # The share of the channels that may be pooled.
    max_pooled: float = 0.15
    # Wet and dry ground are compared within this many cells of the shore.
    shore_cells: float = 1.2
    # A shore needs this many grid pixels on sloping ground.
    min_shore_pixels: int = 10


SETTINGS = TerrainSettings()


def _new_blue(scene: Scene) -> Mask:
    blue_minus_red = np.array([-1, 0, 1])
    old = smoothed(scene.before.pixels, 0.5) @ blue_minus_red
    new = smoothed(scene.as_drawn.pixels, 0.5) @ blue_minus_red
    bluer = new - np.maximum(old, 0)
    limit = max(SETTINGS.min_bluer, SETTINGS.share_of_bluest * np.quantile(bluer, 0.999))
    return np.asarray((bluer > limit) & scene.known_ground)


def _new_water(scene: Scene, cover: Cover) -> Mask:
    # Thin lines fade when they are resized or compressed, so any new blue counts.
    found = _new_blue(scene) if cover == "water" else None
    if found is None or found.mean() <= SETTINGS.trace:
        _, found, _ = gained_and_lost(scene, cover)
    found = without_specks(found & scene.known_ground)
    if found.mean() < SETTINGS.trace and scene.change.mask.mean() > SETTINGS.large_change:
        raise Undecidable("The picture changed, but no new water is recognised. Give its `cover`.")
    if np.ptp(scene.elevation[scene.known_ground]) == 0:
        raise Undecidable("The elevation model is flat.")
    return found


def _valley_rank(heights: Floats, scene: Scene) -> np.ndarray:
    """Each pixel's rank by how far it lies below its surroundings: 1 in the deepest valley."""
    ground = scene.known_ground
    hollow = ndimage.gaussian_filter(heights, SETTINGS.valley_cells * scene.cell) - heights
    rank = np.zeros(scene.shape)
    rank[ground] = stats.rankdata(hollow[ground]) / ground.sum()
    return rank


def _pooled(heights: Floats, channels: Mask, scene: Scene) -> Mask:
    """Where water must climb to reach an outlet: an edge, or its network's lowest point."""
    low = ndimage.minimum_filter(heights, round(2 * scene.cell) + 1)
    networks, count = ndimage.label(ndimage.maximum_filter(channels, 3), EIGHT_NEIGHBOURS)
    inland = ndimage.minimum_filter(scene.known_ground, round(4 * scene.cell) + 3, mode="constant")
    outlets = ~inland
    for lowest in ndimage.minimum_position(low, networks, range(1, count + 1)):
        outlets[lowest] = True
    # Walls stand beside the channels, and each hollow fills until it spills towards an outlet.
    bed = np.where(networks > 0, low, low.max())
    level = morphology.reconstruction(np.where(outlets, bed, bed.max()), bed, "erosion")
    relief = np.ptp(np.quantile(heights[scene.known_ground], [0.02, 0.98]))
    return np.asarray(level - bed > SETTINGS.pool_depth * relief)


def _height_nearby(heights: Floats, where: Mask, scene: Scene) -> tuple[Floats, Floats]:
    """Around each pixel: the mean height of the ground in `where`, and that ground's share."""
    counted = where & scene.known_ground
    reach = SETTINGS.shore_cells * scene.cell
    share = ndimage.gaussian_filter(counted.astype(np.float32), reach)
    total = ndimage.gaussian_filter((heights - heights.min()) * counted, reach)
    return total / np.maximum(share, 1e-6), share


class Drainage(Check):
    name: ClassVar[str] = "drainage"
    cover: Cover = "water"
    # 0.5 is what lines drawn at random reach, and 1 is the deepest valleys.
    min_fit: float = Field(default=0.7, ge=0, le=1)

    def measure(self, scene: Scene) -> Measurement:
        heights = scene.elevation
        channels = _new_water(scene, self.cover)
        if channels.mean() < SETTINGS.trace:
            return Measurement(False, 0.0, "valley fit", "No channels were drawn.")
        centre_lines = morphology.skeletonize(channels)
        rank = _valley_rank(heights, scene)
        pooled = _pooled(heights, channels, scene)
        fit = float(rank[centre_lines].mean())
        climbing = float(pooled[centre_lines].mean())
        holds = fit >= self.min_fit and climbing <= SETTINGS.max_pooled
        reason = (
            f"The channels fit the valleys at {fit:.2f}, and {climbing:.0%} must climb to drain."
        )
        wrong = channels & (pooled | (rank < 0.5))
        return Measurement(holds, fit, "valley fit", reason, channels if holds else wrong)

    def advice(self) -> str:
        return (
            "Find the valley floors, and draw each channel along one, from high ground to low. "
            "Join channels only where valleys meet, and never cross a ridge."
        )


class Flooding(Check):
    name: ClassVar[str] = "flooding"
    cover: Cover = "water"
    # The share of the shore at which the ground must rise out of the water. Chance gives 0.5.
    min_fit: float = Field(default=0.85, ge=0, le=1)

    def measure(self, scene: Scene) -> Measurement:
        heights = scene.elevation
        flood = _new_water(scene, self.cover)
        if flood.mean() < SETTINGS.trace:
            return Measurement(False, 0.0, "shore fit", "Nothing was flooded.")
        water = flood | cover_in(scene, scene.before, self.cover)
        wet, _ = _height_nearby(heights, water, scene)
        dry, dry_share = _height_nearby(heights, ~water, scene)
        is_sloping = np.abs(dry - wet) > 1e-4 * np.ptp(heights)
        shore = flood & (dry_share > 0.2) & is_sloping
        if shore.sum() < SETTINGS.min_shore_pixels:
            raise Undecidable("The flood has no shore on sloping ground.")
        fit = float((dry > wet)[shore].mean())
        area, unit = scene.area(int(flood.sum()))
        reason = f"The ground rises along {fit:.0%} of the shore of {area:,.4g} {unit} of flood."
        wrong = ndimage.maximum_filter(shore & (dry < wet), 3)
        holds = fit >= self.min_fit
        return Measurement(holds, fit, "shore fit", reason, flood if holds else wrong)

    def advice(self) -> str:
        return (
            "Choose one water level, and fill the low ground up to it, so that the shore follows "
            "a contour. Leave all higher ground dry."
        )
