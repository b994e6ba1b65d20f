"""Channels on an elevation model."""

from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import Field
from scipy import ndimage, stats
from skimage import morphology

from rover_agent.geo.changes import EIGHT_NEIGHBOURS
from rover_agent.geo.checks.base import Check
from rover_agent.geo.covers import Cover, cover_in
from rover_agent.geo.measurement import Measurement
from rover_agent.geo.overlap import share_of
from rover_agent.geo.scene import Scene, Undecidable
from rover_agent.geo.terrain import TRACE, heights_of, new_water, outlets
from rover_agent.geometry import Floats
from rover_agent.media.alignment import Mask


@dataclass(frozen=True)
class DrainageSettings:
    """How channels are held against the ground. Set by `benchmarks/geo.py --vary`."""

    # A valley is ground that lies below its surroundings of this many cells.
    valley_cells: float = 3.0
    # Water is pooled where it must climb this share of the relief to drain.
    pool_depth: float = 0.06
    # The share of the channels that may be pooled.
    max_pooled: float = 0.15
    # The share of the reference's channels that a whole network has.
    min_covered: float = 0.4
    # Channels that end within this many grid pixels of each other are joined.
    max_gap: int = 5


SETTINGS = DrainageSettings()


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
    spills = outlets(scene)
    for lowest in ndimage.minimum_position(low, networks, range(1, count + 1)):
        spills[lowest] = True
    # Walls stand beside the channels, and each hollow fills until it spills towards an outlet.
    bed = np.where(networks > 0, low, low.max())
    level = morphology.reconstruction(np.where(spills, bed, bed.max()), bed, "erosion")
    relief = np.ptp(np.quantile(heights[scene.known_ground], [0.02, 0.98]))
    return np.asarray(level - bed > SETTINGS.pool_depth * relief)


def _stranded(channels: Mask, scene: Scene, cover: Cover) -> Mask:
    """The channels that reach neither the frame, nor old water, nor the main network."""
    old_water = cover_in(scene, scene.before, cover)
    joined = ndimage.maximum_filter(channels, SETTINGS.max_gap)
    networks, _ = ndimage.label(joined, EIGHT_NEIGHBOURS)
    main = np.bincount(networks[channels]).argmax()
    drained = np.append(np.unique(networks[outlets(scene) | old_water]), main)
    return np.asarray(channels & ~np.isin(networks, drained))


class Drainage(Check):
    name: ClassVar[str] = "drainage"
    cover: Cover = "water"
    # 0.5 is what lines drawn at random reach, and 1 is the deepest valleys.
    min_fit: float = Field(default=0.7, ge=0, le=1)
    # The share of the channels that must lead out of the picture, or into other water.
    min_whole: float = Field(default=0.75, ge=0, le=1)

    def measure(self, scene: Scene) -> Measurement:
        heights = heights_of(scene)
        channels = new_water(scene, self.cover)
        if channels.mean() < TRACE:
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
        if not holds:
            return Measurement(False, fit, "valley fit", reason, channels & (pooled | (rank < 0.5)))
        gap, where = self._gap(scene, channels)
        return Measurement(not gap, fit, "valley fit", gap or reason, where)

    def _gap(self, scene: Scene, channels: Mask) -> tuple[str, Mask]:
        """How the network falls short of being whole, and where. The words are empty if it is."""
        stranded = _stranded(channels, scene, self.cover)
        allowed = 1 - self.min_whole
        with suppress(Undecidable):
            truth = new_water(scene.expected, self.cover)
            if truth.mean() >= TRACE:
                lines = morphology.skeletonize(truth)
                missing = lines & ~ndimage.maximum_filter(channels, 2 * SETTINGS.max_gap + 1)
                if (share := share_of(missing, lines)) > 1 - SETTINGS.min_covered:
                    return f"{share:.0%} of the reference's network is missing.", missing
                allowed += share_of(_stranded(truth, scene.expected, self.cover), truth)
        if (share := share_of(stranded, channels)) > allowed:
            return f"The network is broken: {share:.0%} of it leads nowhere.", stranded
        return "", channels

    def advice(self) -> str:
        return (
            "Find the valley floors, and draw each channel along one, from high ground to low. "
            "Join channels only where valleys meet, leave no gap, and never cross a ridge."
        )
