"""Objects in the edit, and its agreement with the reference."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from rover_agent.evidence import scaled_box
from rover_agent.geo.changes import difference, find_change
from rover_agent.geo.checks.base import Check, Measurement
from rover_agent.geo.scene import Scene, Undecidable
from rover_agent.media.alignment import correlation, detail


@dataclass(frozen=True)
class ReferenceCheckSettings:
    """How an edit is compared with its reference. Set by `benchmarks/geo.py --vary`."""

    # Changes to less than this share of the picture are no change.
    no_change: float = 0.001
    # With no input, the correlation from which the edit is the reference.
    same_picture: float = 0.8
    # Two changes agree where they differ by less than this share of the stronger one.
    agreement: float = 0.6


SETTINGS = ReferenceCheckSettings()


def _counted(scene: Scene, thing: str, least: int, most: float) -> Measurement:
    boxes = tuple(scaled_box(hit.box, scene.edit.size, scene.size) for hit in scene.ground(thing))
    count = len(boxes)
    reason = f"The memory finds {count} of {thing!r} in the edit."
    return Measurement(least <= count <= most, float(count), "objects", reason, boxes=boxes)


class Presence(Check):
    name: ClassVar[str] = "presence"
    object: str = Field(min_length=1)
    expected: bool = True

    def measure(self, scene: Scene) -> Measurement:
        if self.expected:
            return _counted(scene, self.object, least=1, most=np.inf)
        return _counted(scene, self.object, least=0, most=0)

    def advice(self) -> str:
        action = "Show clearly" if self.expected else "Remove every trace of"
        return f"{action}: {self.object}."


class Count(Check):
    name: ClassVar[str] = "count"
    object: str = Field(min_length=1)
    equals: int | None = Field(default=None, ge=0)
    min: int | None = Field(default=None, ge=0)
    max: int | None = Field(default=None, ge=0)

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        is_exact = self.equals is not None
        is_bounded = self.min is not None or self.max is not None
        if is_exact == is_bounded:
            raise ValueError("give `equals`, or else `min` or `max`")
        return self

    def _range(self) -> tuple[int, float]:
        if self.equals is not None:
            return self.equals, self.equals
        most = np.inf if self.max is None else self.max
        return self.min or 0, most

    def measure(self, scene: Scene) -> Measurement:
        least, most = self._range()
        return _counted(scene, self.object, least, most)

    def advice(self) -> str:
        least, most = self._range()
        if least == most:
            amount = str(least)
        elif most == np.inf:
            amount = f"at least {least}"
        else:
            amount = f"{least} to {most}"
        return f"Show {amount} of these, each apart: {self.object}."


class Reference(Check):
    """Of all that the edit or the reference changed, the share where the two agree."""

    name: ClassVar[str] = "reference"
    min_agreement: float = Field(default=0.5, ge=0, le=1)

    def measure(self, scene: Scene) -> Measurement:
        truth = scene.reference.pixels
        edit = scene.after.pixels
        if not scene.has_input:
            alike = correlation(detail(truth.mean(axis=2)), detail(edit.mean(axis=2)))
            if alike < SETTINGS.same_picture:
                raise Undecidable("With no input, a right picture need not match pixel for pixel.")
            return Measurement(True, alike, "correlation", "It is the reference.", scene.valid)
        wanted = find_change(scene.before.pixels, truth, scene.valid)
        either = wanted.mask | scene.change.mask
        if either.mean() < SETTINGS.no_change:
            return Measurement(True, 1.0, "share", "Neither it nor the reference changes anything.")
        stronger = np.maximum(wanted.strength, scene.change.strength)
        agrees = difference(truth, edit) < SETTINGS.agreement * stronger
        share = float(agrees[either].mean())
        reason = f"The edit agrees with the reference on {share:.0%} of what either changed."
        return Measurement(share >= self.min_agreement, share, "share", reason, either & ~agrees)

    def advice(self) -> str:
        return "Make the change in full, only where the process acts."
