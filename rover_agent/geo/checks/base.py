"""What a check is, and the register of them."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, field_validator

from rover_agent.evidence import Box
from rover_agent.geo.scene import Scene
from rover_agent.media.alignment import Mask

_BUILT_IN = ("extent", "rotation", "terrain", "shapes", "sections", "content")
_REGISTER: dict[str, "type[Check]"] = {}


@dataclass(frozen=True, eq=False)
class Measurement:
    """What a check found.

    `holds` is None where the check cannot tell. `mask` has the scene's shape, and `boxes` are in
    the input's pixels.
    """

    holds: bool | None
    value: float | None = None
    unit: str = ""
    reason: str = ""
    mask: Mask | None = None
    boxes: tuple[Box, ...] = ()


class Check(BaseModel):
    """A measured rubric item. A subclass with a `name` registers itself under it, and its fields
    are what a task may give beside `type`."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
    name: ClassVar[str] = ""

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        super().__pydantic_init_subclass__(**options)
        if cls.__dict__.get("name"):
            if not cls.__module__.startswith(__package__):
                known_checks()  # first, so that a user's check replaces a built-in one
            _REGISTER[cls.name] = cls

    @field_validator(
        "direction", "sense", "motion", "down", "operation", mode="before", check_fields=False
    )
    @classmethod
    def _any_spelling(cls, value: object) -> object:
        """The built-in checks take "Anti-clockwise" and "north east" too."""
        if not isinstance(value, str) or not cls.__module__.startswith(__package__):
            return value
        words = value.lower().replace("anti", "counter").replace("-", "")
        return "".join(words.split())

    def measure(self, scene: Scene) -> Measurement:
        """Return whether the edit in `scene` satisfies the check, with the evidence."""
        raise NotImplementedError

    def advice(self) -> str:
        """Return the steps by which an editor would satisfy it."""
        return ""


def known_checks() -> dict[str, type[Check]]:
    """Return every check's class by its name, the built-in ones and the user's."""
    for module in _BUILT_IN:
        import_module(f"{__package__}.{module}")
    return _REGISTER
