"""Water on an elevation model. The constants are tuned with benchmarks/geo.py."""

from typing import ClassVar

import numpy as np
from pydantic import Field
from scipy import ndimage, stats
from skimage import morphology

from rover_agent.geo.changes import smoothed, without_specks
from rover_agent.geo.checks.base import Check, Measurement
from rover_agent.geo.covers import Cover, cover_in, gained_and_lost
from rover_agent.geo.scene import Scene, Undecidable
from rover_agent.geometry import Floats
from rover_agent.media.alignment import Mask

_TRACE, _LARGE_CHANGE, _BLUER = 2e-4, 0.002, 0.1
_VALLEY_CELLS, _POOL_DEPTH, _MOST_POOLED = 3.0, 0.06, 0.15


def _new_water(scene: Scene, cover: Cover) -> Mask:
    if cover == "water":
        # Thin lines fade when they are resized or compressed, so any new blue counts.
        old, new = (
            smoothed(v.pixels, 0.5) @ np.array([-1, 0, 1]) for v in (scene.before, scene.as_drawn)
        )
        bluer = new - np.maximum(old, 0)
        found = (bluer > max(_BLUER, 0.35 * np.quantile(bluer, 0.999))) & scene.known_ground
        found = found if found.mean() > _TRACE else gained_and_lost(scene, cover)[1]
    else:
        found = gained_and_lost(scene, cover)[1]
    found = without_specks(found & scene.known_ground)
    if found.mean() < _TRACE and scene.change.mask.mean() > _LARGE_CHANGE:
        raise Undecidable("The picture changed, but no new water is recognised. Give its `cover`.")
    if np.ptp(scene.elevation[scene.known_ground]) == 0:
        raise Undecidable("The elevation model is flat.")
    return found


def _pooled(heights: Floats, channels: Mask, scene: Scene) -> Mask:
    """Where water must climb to reach an outlet: an edge, or its network's lowest point."""
    low = ndimage.minimum_filter(heights, round(2 * scene.cell) + 1)
    parts, count = ndimage.label(ndimage.maximum_filter(channels, 3), np.ones((3, 3)))
    inland = ndimage.minimum_filter(scene.known_ground, round(4 * scene.cell) + 3, mode="constant")
    outlets = ~inland
    outlets[tuple(np.array(ndimage.minimum_position(low, parts, range(1, count + 1))).T)] = True
    bed = np.where(parts > 0, low, low.max())
    level = morphology.reconstruction(np.where(outlets, bed, bed.max()), bed, "erosion")
    relief = np.ptp(np.quantile(heights[scene.known_ground], [0.02, 0.98]))
    return np.asarray(level - bed > _POOL_DEPTH * relief)


class Drainage(Check):
    name: ClassVar[str] = "drainage"
    cover: Cover = "water"
    # 0.5 is what lines drawn at random reach, and 1 is the deepest valleys.
    min_fit: float = Field(default=0.7, ge=0, le=1)

    def measure(self, scene: Scene) -> Measurement:
        heights, channels = scene.elevation, _new_water(scene, self.cover)
        if channels.mean() < _TRACE:
            return Measurement(False, 0.0, "valley fit", "No channels were drawn.")
        line, ground = morphology.skeletonize(channels), scene.known_ground
        hollow = ndimage.gaussian_filter(heights, _VALLEY_CELLS * scene.cell) - heights
        rank = np.zeros(scene.shape)
        rank[ground] = stats.rankdata(hollow[ground]) / ground.sum()
        fit, pooled = float(rank[line].mean()), _pooled(heights, channels, scene)
        climbing = float(pooled[line].mean())
        holds = fit >= self.min_fit and climbing <= _MOST_POOLED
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
        heights, flood = scene.elevation, _new_water(scene, self.cover)
        if flood.mean() < _TRACE:
            return Measurement(False, 0.0, "shore fit", "Nothing was flooded.")
        water, reach = flood | cover_in(scene, scene.before, self.cover), 1.2 * scene.cell

        def nearby(where: Mask) -> tuple[Floats, Floats]:
            weight = ndimage.gaussian_filter(np.float32(where & scene.known_ground), reach)
            total = ndimage.gaussian_filter(
                (heights - heights.min()) * (where & scene.known_ground), reach
            )
            return total / np.maximum(weight, 1e-6), weight

        (wet, _), (dry, dry_weight) = nearby(water), nearby(~water)
        shore = flood & (dry_weight > 0.2) & (np.abs(dry - wet) > 1e-4 * np.ptp(heights))
        if shore.sum() < 10:
            raise Undecidable("The flood has no shore on sloping ground.")
        fit = float((dry > wet)[shore].mean())
        area, unit = scene.area(int(flood.sum()))
        reason = f"The ground rises along {fit:.0%} of the shore of {area:,.4g} {unit} of flood."
        wrong = ndimage.maximum_filter(shore & (dry < wet), 3)
        return Measurement(
            fit >= self.min_fit, fit, "shore fit", reason, flood if fit >= self.min_fit else wrong
        )

    def advice(self) -> str:
        return (
            "Choose one water level, and fill the low ground up to it, so that the shore follows "
            "a contour. Leave all higher ground dry."
        )
