"""Objects in the edit, and its agreement with the reference."""

from typing import ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from rover_agent.evidence import scaled_box
from rover_agent.geo.changes import difference, find_change
from rover_agent.geo.checks.base import Check, Measurement
from rover_agent.geo.scene import Scene, Undecidable
from rover_agent.media.alignment import correlation, detail

_NO_CHANGE, _SAME_PICTURE = 0.001, 0.8


def _counted(scene: Scene, thing: str, least: int, most: float) -> Measurement:
    boxes = tuple(scaled_box(hit.box, scene.edit.size, scene.size) for hit in scene.ground(thing))
    reason = f"The memory finds {len(boxes)} of {thing!r} in the edit."
    return Measurement(
        least <= len(boxes) <= most, float(len(boxes)), "objects", reason, boxes=boxes
    )


class Presence(Check):
    name: ClassVar[str] = "presence"
    object: str = Field(min_length=1)
    expected: bool = True

    def measure(self, scene: Scene) -> Measurement:
        return _counted(scene, self.object, *((1, np.inf) if self.expected else (0, 0)))

    def advice(self) -> str:
        return f"{'Show clearly' if self.expected else 'Remove every trace of'}: {self.object}."


class Count(Check):
    name: ClassVar[str] = "count"
    object: str = Field(min_length=1)
    equals: int | None = Field(default=None, ge=0)
    min: int | None = Field(default=None, ge=0)
    max: int | None = Field(default=None, ge=0)

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if (self.equals is None) == (self.min is None and self.max is None):
            raise ValueError("give `equals`, or else `min` or `max`")
        return self

    def _range(self) -> tuple[int, float]:
        if self.equals is not None:
            return self.equals, self.equals
        return self.min or 0, np.inf if self.max is None else self.max

    def measure(self, scene: Scene) -> Measurement:
        return _counted(scene, self.object, *self._range())

    def advice(self) -> str:
        least, most = self._range()
        amount = f"at least {least}" if most == np.inf else f"{least} to {most}"
        return f"Show {least if least == most else amount} of these, each apart: {self.object}."


class Reference(Check):
    """Of all that the edit or the reference changed, the share where the two agree."""

    name: ClassVar[str] = "reference"
    min_agreement: float = Field(default=0.5, ge=0, le=1)

    def measure(self, scene: Scene) -> Measurement:
        truth, edit = scene.reference.pixels, scene.after.pixels
        if not scene.has_input:
            alike = correlation(detail(truth.mean(axis=2)), detail(edit.mean(axis=2)))
            if alike < _SAME_PICTURE:
                raise Undecidable("With no input, a right picture need not match pixel for pixel.")
            return Measurement(True, alike, "correlation", "It is the reference.", scene.valid)
        wanted = find_change(scene.before.pixels, truth, scene.valid)
        if (either := wanted.mask | scene.change.mask).mean() < _NO_CHANGE:
            return Measurement(True, 1.0, "share", "Neither it nor the reference changes anything.")
        agrees = difference(truth, edit) < 0.6 * np.maximum(wanted.strength, scene.change.strength)
        share = float(agrees[either].mean())
        reason = f"The edit agrees with the reference on {share:.0%} of what either changed."
        return Measurement(share >= self.min_agreement, share, "share", reason, either & ~agrees)

    def advice(self) -> str:
        return "Make the change in full, only where the process acts."
