"""A flood is level, at the asked height, and connected."""

from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import Field
from scipy import ndimage

from rover_agent.geo.changes import EIGHT_NEIGHBOURS
from rover_agent.geo.checks.contours import AtHeight, best_contour, height_in_words
from rover_agent.geo.covers import Cover, cover_in
from rover_agent.geo.measurement import Measurement
from rover_agent.geo.overlap import overlap_of, share_of
from rover_agent.geo.scene import Scene, Undecidable
from rover_agent.geo.terrain import TRACE, heights_of, new_water, outlets
from rover_agent.geometry import Floats
from rover_agent.media.alignment import Mask


@dataclass(frozen=True)
class FloodSettings:
    """How a flood is held against the contours. Set by `benchmarks/geo.py --vary`."""

    # Wet and dry ground are compared within this many cells of the shore.
    shore_cells: float = 1.2
    # A shore needs this many grid pixels on sloping ground.
    min_shore_pixels: int = 10
    # The IoU of a level flood with all the ground below its surface.
    level_iou: float = 0.85
    # The share of a connected flood that may be cut off from the rest.
    max_cut_off: float = 0.02


SETTINGS = FloodSettings()


def _iou(drawn: Mask, expected: Mask, ground: Mask) -> float:
    found = overlap_of(drawn, expected, ground)
    return 1.0 if found is None else found.iou


@dataclass(frozen=True, eq=False)
class _Flood:
    """New water on an elevation model."""

    scene: Scene
    new: Mask
    old: Mask

    @classmethod
    def of(cls, scene: Scene, cover: Cover) -> "_Flood":
        return cls(scene, new_water(scene, cover), cover_in(scene, scene.before, cover))

    @property
    def was_dry(self) -> Mask:
        return self.scene.known_ground & ~self.old

    def surface(self) -> float:
        # Dry basins behind a ridge say nothing about the level.
        near = ndimage.maximum_filter(self.new, round(8 * self.scene.cell) + 1)
        return best_contour(self.scene.elevation, self.new, self.was_dry & near)

    def filled_to(self, height: float) -> Mask:
        """The ground below `height` that this flood's water would run onto."""
        low = (self.scene.elevation <= height) & self.scene.known_ground
        # Resampled heights leak through a thin dam, so a passage must be three pixels wide.
        passable = ndimage.binary_opening(low, EIGHT_NEIGHBOURS) | (self.new & low)
        reached = ndimage.binary_propagation(self.new & low, mask=passable)
        return np.asarray(low & ndimage.maximum_filter(reached, 3))

    def levelness(self) -> float:
        return _iou(self.new, self.filled_to(self.surface()), self.was_dry)

    def cut_off(self) -> Mask:
        """The parts that join neither the old water nor, if there is none, the frame."""
        water = ndimage.maximum_filter(self.new | self.old, 5)
        parts, _ = ndimage.label(water, EIGHT_NEIGHBOURS)
        if self.old.mean() > 10 * TRACE:
            fed = np.unique(parts[self.old])
        else:
            largest = np.bincount(parts[self.new]).argmax()
            fed = np.append(np.unique(parts[outlets(self.scene)]), largest)
        return np.asarray(self.new & ~np.isin(parts, fed))

    def shore_fit(self) -> tuple[float, Mask]:
        """The share of the shore at which the ground rises out of the water, and the rest."""
        water = self.new | self.old
        wet, _ = self._height_nearby(water)
        dry, dry_share = self._height_nearby(~water)
        is_sloping = np.abs(dry - wet) > 1e-4 * np.ptp(self.scene.elevation)
        shore = self.new & (dry_share > 0.2) & is_sloping
        if shore.sum() < SETTINGS.min_shore_pixels:
            raise Undecidable("The flood has no shore on sloping ground.")
        return float((dry > wet)[shore].mean()), ndimage.maximum_filter(shore & (dry < wet), 3)

    def _height_nearby(self, where: Mask) -> tuple[Floats, Floats]:
        """Around each pixel: the mean height of the ground in `where`, and that ground's share."""
        heights = self.scene.elevation
        counted = where & self.scene.known_ground
        reach = SETTINGS.shore_cells * self.scene.cell
        share = ndimage.gaussian_filter(counted.astype(np.float32), reach)
        total = ndimage.gaussian_filter((heights - heights.min()) * counted, reach)
        return total / np.maximum(share, 1e-6), share


class Flooding(AtHeight):
    name: ClassVar[str] = "flooding"
    cover: Cover = "water"
    # The share of the shore at which the ground must rise out of the water. Chance gives 0.5.
    min_fit: float = Field(default=0.85, ge=0, le=1)
    # Left out, it is asked unless the reference's flood slopes, as a river's does.
    level: bool | None = None
    # Left out, it is asked if the reference's flood is connected.
    connected: bool | None = None

    def measure(self, scene: Scene) -> Measurement:
        heights_of(scene)
        flood = _Flood.of(scene, self.cover)
        if flood.new.mean() < TRACE:
            return Measurement(False, 0.0, "shore fit", "Nothing was flooded.")
        fit, falling = flood.shore_fit()
        area = scene.area_in_words(flood.new.sum())
        reason = f"The ground rises along {fit:.0%} of the shore of {area} of flood."
        if fit < self.min_fit:
            return Measurement(False, fit, "shore fit", reason, falling)
        fault, where = self._fault(flood, self._in_reference(scene))
        if fault:
            return Measurement(False, fit, "shore fit", fault, where)
        reason += f" It stands at {height_in_words(scene, flood.surface())}."
        return Measurement(True, fit, "shore fit", reason, flood.new)

    def _in_reference(self, scene: Scene) -> _Flood | None:
        with suppress(Undecidable):
            flood = _Flood.of(scene.expected, self.cover)
            return flood if flood.new.mean() >= TRACE else None
        return None

    def _fault(self, flood: _Flood, truth: _Flood | None) -> tuple[str, Mask]:
        """What is wrong with a flood whose shore fits, and where. No words if nothing is."""
        scene = flood.scene
        surface = flood.surface()
        must_be_level = self.level
        if must_be_level is None:
            must_be_level = truth is None or truth.levelness() >= SETTINGS.level_iou
        if must_be_level and (levelness := flood.levelness()) < SETTINGS.level_iou:
            words = f"The flood is not level: no contour overlaps it beyond IoU {levelness:.2f}."
            return words, (flood.new ^ flood.filled_to(surface)) & flood.was_dry

        asked = self._asked_height(scene, truth.surface() if truth else None)
        if asked is not None:
            expected = (truth or flood).filled_to(asked) & flood.was_dry
            if not self._is_at(surface, asked, _iou(flood.new, expected, flood.was_dry)):
                words = f"The flood stands at {height_in_words(scene, surface)}"
                return f"{words}, not at {height_in_words(scene, asked)}.", flood.new ^ expected

        must_connect = self.connected
        if must_connect is None and truth is not None:
            must_connect = share_of(truth.cut_off(), truth.new) <= SETTINGS.max_cut_off / 2
        cut_off = flood.cut_off()
        if must_connect and (share := share_of(cut_off, flood.new)) > SETTINGS.max_cut_off:
            return f"{share:.0%} of the flood lies where no water can reach.", cut_off
        return "", flood.new

    def advice(self) -> str:
        level = f"the level {self.height:g} m" if isinstance(self.height, float) else "one level"
        return (
            f"Take {level}, and fill the low ground that the water can reach up to it, so that "
            "the shore follows a contour. Leave all higher ground dry."
        )
