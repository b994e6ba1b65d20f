"""What a check is, and the register of them."""

from dataclasses import replace
from importlib import import_module
from typing import Any, ClassVar

import numpy as np
from pydantic import BaseModel, ConfigDict, field_validator

from rover_agent.errors import RoverError
from rover_agent.geo.measurement import Measurement
from rover_agent.geo.scene import Scene

_BUILT_IN = (
    "extent",
    "rotation",
    "arrows",
    "drainage",
    "flooding",
    "snowline",
    "connections",
    "shapes",
    "placement",
    "sections",
    "content",
    "reference",
)
_REGISTER: dict[str, "type[Check]"] = {}


class Check(BaseModel):
    """A measured rubric item. A subclass with a `name` registers itself under it, and its fields
    are what a task may give beside `type`."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
    name: ClassVar[str] = ""

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        super().__pydantic_init_subclass__(**options)
        if cls.__dict__.get("name"):
            if not is_built_in(cls):
                known_checks()  # first, so that a user's check replaces a built-in one
            _REGISTER[cls.name] = cls

    @field_validator(
        "direction", "sense", "motion", "down", "operation", mode="before", check_fields=False
    )
    @classmethod
    def _any_spelling(cls, value: object) -> object:
        """The built-in checks take "Anti-clockwise" and "north east" too."""
        if not isinstance(value, str) or not is_built_in(cls):
            return value
        words = value.lower().replace("anti", "counter").replace("-", "")
        return "".join(words.split())

    def measure(self, scene: Scene) -> Measurement:
        """Return whether the edit in `scene` satisfies the check, with the evidence."""
        raise RoverError(f"The check {type(self).__name__} needs a method `measure(self, scene)`.")

    def advice(self) -> str:
        """Return the steps by which an editor would satisfy it."""
        return ""


def is_built_in(kind: type[Check]) -> bool:
    return kind.__module__.startswith(__package__)


def measured(check: Check, scene: Scene) -> Measurement:
    """Return what `check` finds in `scene`. A result of the wrong form raises a RoverError."""
    name = type(check).__name__
    found = check.measure(scene)
    if not isinstance(found, Measurement):
        raise RoverError(f"The check {name} must return a Measurement; got {type(found).__name__}.")
    if found.mask is None:
        return found
    if np.shape(found.mask) != scene.shape:
        raise RoverError(
            f"The check {name} must give a mask of the scene's height and width, "
            f"{scene.shape}; got the shape {np.shape(found.mask)}."
        )
    return replace(found, mask=np.asarray(found.mask, bool))


def known_checks() -> dict[str, type[Check]]:
    """Return every check's class by its name, the built-in ones and the user's."""
    for module in _BUILT_IN:
        import_module(f"{__package__}.{module}")
    return _REGISTER
