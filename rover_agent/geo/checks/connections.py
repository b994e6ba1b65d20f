"""Water that joins places, and a meander that is cut off."""

from contextlib import suppress
from typing import ClassVar, get_args

import numpy as np
from pydantic import Field
from scipy import ndimage

from rover_agent.geo.changes import EIGHT_NEIGHBOURS
from rover_agent.geo.checks.base import Check
from rover_agent.geo.covers import Cover, cover_in, cover_name, input_cover
from rover_agent.geo.measurement import Measurement
from rover_agent.geo.overlap import share_of
from rover_agent.geo.scene import Scene, TaskLacks, Undecidable
from rover_agent.geo.wording import Half
from rover_agent.media.alignment import Mask

# How near a cover must come to a place, in grid pixels.
_REACH = 6
# An oxbow lake has at least this share of the old river's water.
_MIN_OXBOW = 0.01


class Connected(Check):
    """With no places given, nearly all of the cover must be one piece."""

    name: ClassVar[str] = "connected"
    cover: Cover = "water"
    # Sides of the picture, or points x, y.
    between: list[Half | tuple[float, float]] = Field(default_factory=list)
    expected: bool = True
    min_share: float = Field(default=0.9, ge=0, le=1)

    def measure(self, scene: Scene) -> Measurement:
        found = cover_in(scene, scene.after, self.cover)
        if not found.any():
            raise Undecidable(f"No {cover_name(self.cover)} is recognised in the edit.")
        parts, count = _parts(found)
        if self.between:
            return self._joins_places(scene, found, parts, count)
        return self._is_one_piece(found, parts, count)

    def _is_one_piece(self, found: Mask, parts: np.ndarray, count: int) -> Measurement:
        sizes = np.bincount(parts[found], minlength=count + 1)
        share = float(sizes.max() / sizes.sum())
        reason = f"The largest of {count} pieces holds {share:.0%} of the {cover_name(self.cover)}."
        is_whole = share >= self.min_share
        shown = found if is_whole else found & (parts != sizes.argmax())
        return Measurement(is_whole == self.expected, share, "share", reason, shown)

    def _joins_places(
        self, scene: Scene, found: Mask, parts: np.ndarray, count: int
    ) -> Measurement:
        cover = cover_name(self.cover)
        reached = [set(np.unique(parts[_window(place, scene)])) - {0} for place in self.between]
        joining = set.intersection(*reached)
        if not all(reached):
            reason = f"There is no {cover} at one of {self._places()}."
        elif joining:
            reason = f"The {cover} joins {self._places()}."
        else:
            reason = f"The {cover} does not join {self._places()}."
        holds = all(reached) and bool(joining) == self.expected
        shown_parts = joining or set.union(*reached)
        shown = found & np.isin(parts, list(shown_parts))
        return Measurement(holds, float(count), "pieces", reason, shown)

    def _places(self) -> str:
        names = [
            place if isinstance(place, str) else f"({place[0]:.0f}, {place[1]:.0f})"
            for place in self.between
        ]
        return " and ".join(names) or "all its parts"

    def advice(self) -> str:
        cover = cover_name(self.cover)
        if self.expected:
            return f"Draw the {cover} as one unbroken line that joins {self._places()}."
        return (
            f"Keep the {cover} at {self._places()}, and close it off between them with dry ground."
        )


def _window(place: Half | tuple[float, float], scene: Scene) -> tuple[slice, slice]:
    """The rows and columns of the grid that count as being at `place`."""
    if isinstance(place, str):
        # Aligning may have left a margin without pixels.
        rows = np.flatnonzero(scene.valid.any(axis=1))
        columns = np.flatnonzero(scene.valid.any(axis=0))
        sides: dict[str, tuple[slice, slice]] = {
            "north": np.s_[: rows[0] + _REACH, :],
            "south": np.s_[max(rows[-1] - _REACH, 0) :, :],
            "west": np.s_[:, : columns[0] + _REACH],
            "east": np.s_[:, max(columns[-1] - _REACH, 0) :],
        }
        return sides[place]
    x, y = place
    width, height = scene.size
    if not (0 <= x <= width and 0 <= y <= height):
        raise TaskLacks(f"The point {list(place)} lies outside the picture.")
    row = round(y * scene.zoom)
    column = round(x * scene.zoom)
    return np.s_[max(row - _REACH, 0) : row + _REACH, max(column - _REACH, 0) : column + _REACH]


def _parts(found: Mask) -> tuple[np.ndarray, int]:
    """Thin lines fade, so they are joined over a pixel or two. A gap in broad water is real."""
    broad = ndimage.binary_opening(found, np.ones((4, 4)))
    thin = found & ~ndimage.maximum_filter(broad, 5)
    parts, count = ndimage.label(found | ndimage.maximum_filter(thin, 3), EIGHT_NEIGHBOURS)
    return parts, count


def _main_body(found: Mask) -> Mask:
    parts, _ = _parts(found)
    return np.asarray(found & (parts == np.bincount(parts[found], minlength=1).argmax()))


class RunsThrough(Check):
    """The input's main river still joins the sides of the picture that it joined."""

    name: ClassVar[str] = "runs_through"
    cover: Cover = "water"

    def measure(self, scene: Scene) -> Measurement:
        river = _main_body(input_cover(scene, self.cover))
        sides = [side for side in get_args(Half) if river[_window(side, scene)].any()]
        if len(sides) < 2:
            raise Undecidable(f"No {cover_name(self.cover)} crosses the input from side to side.")
        return Connected(cover=self.cover, between=list(sides)).measure(scene)

    def advice(self) -> str:
        return (
            f"Keep the {cover_name(self.cover)} unbroken, from where it enters to where it leaves."
        )


class Cutoff(Check):
    """A part of the input's main river is left as a lake, and the river still runs through."""

    name: ClassVar[str] = "cutoff"
    cover: Cover = "water"

    def measure(self, scene: Scene) -> Measurement:
        with suppress(Undecidable):
            flow = RunsThrough(cover=self.cover).measure(scene)
            if not flow.holds:
                return flow
        lakes = self._oxbows(scene)
        if not lakes.any():
            return Measurement(False, 0.0, "", "No part of the river is left as a separate lake.")
        area, unit = scene.area(int(lakes.sum()))
        if scene.has_reference:
            truth = self._oxbows(scene.expected)
            if truth.any() and not (truth & lakes).any():
                reason = "Another loop is cut off than the reference's."
                return Measurement(False, area, unit, reason, lakes)
        reason = f"{scene.area_in_words(lakes.sum())} of the old river is left as a separate lake."
        return Measurement(True, area, unit, reason, lakes)

    def _oxbows(self, scene: Scene) -> Mask:
        old_river = _main_body(input_cover(scene, self.cover))
        old_bed = ndimage.maximum_filter(old_river, 5)
        water = cover_in(scene, scene.after, self.cover)
        parts, _ = _parts(water)
        lakes = np.zeros(scene.shape, bool)
        for number in np.unique(parts[old_river & water & ~_main_body(water)]):
            lake = water & (parts == number)
            if share_of(old_bed, lake) > 0.5 and lake.sum() >= _MIN_OXBOW * old_river.sum():
                lakes |= lake
        return lakes

    def advice(self) -> str:
        return (
            "Join the river across the meander's neck. Keep the water in the old loop, and close "
            "both of its ends with land."
        )
