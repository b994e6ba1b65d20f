"""A snowline follows height."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import Field

from rover_agent.geo.changes import main_change, smoothed
from rover_agent.geo.checks.contours import AtHeight, best_contour, height_in_words
from rover_agent.geo.covers import Cover, cover_in
from rover_agent.geo.measurement import Measurement
from rover_agent.geo.overlap import share_of
from rover_agent.geo.scene import Scene
from rover_agent.geo.terrain import TRACE, heights_of
from rover_agent.geometry import Floats
from rover_agent.media.alignment import Mask


@dataclass(frozen=True)
class SnowSettings:
    """How snow is told from bare ground. Set by `benchmarks/geo.py --vary`."""

    # Snow is at least this bright, and shows on ground that is this much darker.
    snow_brightness: float = 0.6
    snow_contrast: float = 0.12


SETTINGS = SnowSettings()


@dataclass(frozen=True, eq=False)
class _SnowChange:
    """Snow that fell or melted, on the `ground` where that would show."""

    changed: Mask
    ground: Mask
    has_fallen: bool
    heights: Floats

    @classmethod
    def of(cls, scene: Scene, cover: Cover) -> "_SnowChange | None":
        changed = main_change(scene.change) & scene.known_ground
        if changed.mean() < TRACE:
            return None
        old = smoothed(scene.before.pixels, 0.6).min(axis=2)
        new = smoothed(scene.after.pixels, 0.6).min(axis=2)
        has_fallen = bool(np.median((new - old)[changed]) > 0)
        snowy = scene.after if has_fallen else scene.before
        snow = cover_in(scene, snowy, cover, "increase" if has_fallen else "decrease")
        brightness = float(np.median((new if has_fallen else old)[changed]))
        if brightness < SETTINGS.snow_brightness and share_of(snow, changed) < 0.5:
            return None
        if has_fallen:
            ground = (old < brightness - SETTINGS.snow_contrast) & scene.known_ground
        else:
            ground = (snow | changed) & scene.known_ground
        return cls(changed & ground, ground, has_fallen, scene.elevation) if ground.any() else None

    def line(self) -> float:
        bare = ~self.changed if self.has_fallen else self.changed
        return best_contour(self.heights, bare, self.ground)

    def at(self, height: float) -> Mask:
        """What would have changed, if the snowline lay at `height`."""
        return np.asarray(((self.heights > height) == self.has_fallen) & self.ground)

    def iou(self, first: Mask, second: Mask) -> float:
        return share_of(first & second, (first | second) & self.ground)


class Snowline(AtHeight):
    """New snow lies above a contour, or what has melted lies below one."""

    name: ClassVar[str] = "snowline"
    cover: Cover = "snow"
    # The IoU with the ground beyond the best contour. Snow lies lower on shaded slopes.
    min_fit: float = Field(default=0.7, ge=0, le=1)

    def measure(self, scene: Scene) -> Measurement:
        heights_of(scene)
        snow = _SnowChange.of(scene, self.cover)
        if snow is None:
            return Measurement(False, 0.0, "IoU", "No snow has fallen or melted.")
        line = snow.line()
        fit = snow.iou(snow.changed, snow.at(line))
        if share_of(snow.at(line), snow.ground) > 0.98:
            return Measurement(False, 0.0, "IoU", "The snow ignores height.", snow.changed)
        reason = (
            f"The snow follows the contour at {height_in_words(scene, line)}, at IoU {fit:.2f}."
        )
        if fit < self.min_fit:
            reason = f"The snow follows no contour: the best has IoU {fit:.2f}."
            return Measurement(False, fit, "IoU", reason, snow.changed ^ snow.at(line))

        truth = _SnowChange.of(scene.expected, self.cover) if scene.has_reference else None
        if truth is not None and truth.has_fallen != snow.has_fallen:
            return Measurement(False, fit, "IoU", "The snowline moved the wrong way.", snow.changed)
        asked = self._asked_height(scene, truth.line() if truth else None)
        if asked is not None and not self._is_at(
            line, asked, snow.iou(snow.at(line), snow.at(asked))
        ):
            reason = f"The snowline lies at {height_in_words(scene, line)}"
            reason += f", not at {height_in_words(scene, asked)}."
            return Measurement(False, fit, "IoU", reason, snow.changed ^ snow.at(asked))
        return Measurement(True, fit, "IoU", reason, snow.changed)

    def advice(self) -> str:
        line = f"the {self.height:g} m contour" if isinstance(self.height, float) else "one contour"
        return f"Take {line}. Cover all ground above it with snow, and leave all below it bare."
