"""An action's parameters. They are flat and free of unions, which some providers mangle."""

import inspect
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel, PydanticUserError, TypeAdapter
from pydantic.fields import FieldInfo

from rover_agent.errors import RoverError

# The tool and LangChain pass these themselves.
_RESERVED = ("action", "runtime", "config", "call_id", "run_manager", "callbacks", "self")
_SCALARS = ("string", "integer", "number", "boolean")


def is_empty(value: object) -> bool:
    """Whether it says nothing. A zero or a False may be meant."""
    return value is None or value in ("", [])


@dataclass(frozen=True)
class ActionParameter:
    # Its type, with any limits.
    annotation: object
    # The JSON schema of the type alone, by which two actions' parameters are compared.
    json_type: dict[str, Any]
    description: str
    is_required: bool
    # As the tool's schema states it. None states nothing.
    default: object

    @classmethod
    def of(cls, action_name: str, declared: inspect.Parameter, hint: object) -> "ActionParameter":
        """Read one parameter of a function, or say why a model could not be offered it."""
        subject = f"`{declared.name}` of the action {action_name}"
        _check_name(declared, subject)
        bare, notes = unwrapped(hint)
        json_type = _json_type(bare)
        if not _is_flat(json_type):
            raise RoverError(
                f"{subject} needs one of these types: str, int, float, bool, a Literal of "
                "strings, or a list of one of those."
            )
        if isinstance(declared.default, FieldInfo):
            raise RoverError(f"{subject} has a Field as its default. Put that in Annotated[...].")
        is_required = declared.default is inspect.Parameter.empty
        default = declared.default
        if is_required or default is None:
            if _is_choice(json_type):
                raise RoverError(
                    f"{subject} needs one of its choices as a default, since a model in strict "
                    "mode must send one with every action."
                )
            default = {"string": "", "array": []}.get(json_type["type"])
        annotation = Annotated[bare, *notes] if notes else bare
        return cls(annotation, json_type, _description(notes), is_required, default)

    def agrees(self, other: "ActionParameter") -> bool:
        """Whether one argument of a schema can stand for both."""
        return self.json_type == other.json_type and self.default == other.default


def _check_name(declared: inspect.Parameter, subject: str) -> None:
    if declared.kind not in (declared.POSITIONAL_OR_KEYWORD, declared.KEYWORD_ONLY):
        raise RoverError(f"{subject} cannot be given by name. Make it an ordinary parameter.")
    name = declared.name
    if name in _RESERVED or name.startswith("_") or hasattr(BaseModel, name):
        raise RoverError(f"{subject} has a name that is reserved. Choose another.")


def unwrapped(hint: object) -> tuple[object, list[object]]:
    """The type without `| None` and `Annotated`, and what it was annotated with."""
    if get_origin(hint) is Annotated:
        inner, *outer_notes = get_args(hint)
        bare, notes = unwrapped(inner)
        return bare, [*notes, *outer_notes]
    if get_origin(hint) in (Union, UnionType):
        members = [member for member in get_args(hint) if member is not NoneType]
        if len(members) == 1:
            return unwrapped(members[0])
    return hint, []


def _json_type(bare: Any) -> dict[str, Any]:
    try:
        return TypeAdapter(bare).json_schema()
    except PydanticUserError:  # a class that JSON cannot hold
        return {}


def _is_choice(json_type: dict[str, Any]) -> bool:
    return "enum" in json_type or "const" in json_type


def _is_flat(json_type: dict[str, Any]) -> bool:
    if json_type.get("type") == "array":
        json_type = json_type.get("items", {})
    if _is_choice(json_type):
        return json_type.get("type") == "string"
    # A format, as of a path or a date, means a class that the plain types do not include.
    return json_type.get("type") in _SCALARS and "format" not in json_type


def _description(notes: list[object]) -> str:
    for note in reversed(notes):
        if isinstance(note, str):
            return note
        if isinstance(note, FieldInfo) and note.description:
            return note.description
    return ""
