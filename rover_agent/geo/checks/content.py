"""Objects in the edit."""

from typing import ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from rover_agent.evidence import scaled_box
from rover_agent.geo.checks.base import Check
from rover_agent.geo.measurement import Measurement
from rover_agent.geo.scene import Scene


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
