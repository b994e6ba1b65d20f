"""One flat schema for all of a tool's actions, and what counts as not given."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from langchain_core.tools import InjectedToolArg
from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model, model_validator
from pydantic.json_schema import SkipJsonSchema, WithJsonSchema

from rover_agent.errors import RoverError
from rover_agent.files import explain_invalid
from rover_agent.tools.actions import Action
from rover_agent.tools.parameters import ActionParameter

# The argument that limits how many results are listed.
RESULT_LIMIT = "k"
_BOX_FILLERS = (0, "0", -1)
_WORDS_FOR_NONE = ("none", "null", "n/a")
# A query, a label, a SKU or a folder may really be called "none". These may not.
_NEVER_CALLED_NONE = ("near", "since", "until", "template", "unit")


def _is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def is_word_for_none(value: object) -> bool:
    """Whether it is a text such as "n/a", which a model sends where it has nothing to say."""
    return isinstance(value, str) and value.strip().lower() in _WORDS_FOR_NONE


def _is_filler(name: str, value: object) -> bool:
    if _is_blank(value):
        return True
    if name == RESULT_LIMIT:
        return value in (0, "0")
    if name == "box" and isinstance(value, list):
        return any(all(corner == filler for corner in value) for filler in _BOX_FILLERS)
    return name in _NEVER_CALLED_NONE and is_word_for_none(value)


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    runtime: Annotated[SkipJsonSchema[Any], InjectedToolArg] = Field(None, exclude=True)

    @model_validator(mode="before")
    @classmethod
    def _without_fillers(cls, values: object) -> object:
        """In strict mode a model must send every argument, so it fills in those it does not use."""
        if not isinstance(values, dict):
            return values
        given = {}
        for name, value in values.items():
            if isinstance(value, list):
                value = [item for item in value if not _is_blank(item)]
            is_filler = name in cls.model_fields and _is_filler(name, value)
            if value is not None and not is_filler:
                given[name] = value
        return given


def request_schema(actions: Sequence[Action], implied: Action | None) -> type[Arguments]:
    """The arguments of all `actions`. `implied` is the one that a call need not name."""
    fields: dict[str, Any] = {}
    is_unnamed = list(actions) == [implied]
    if not is_unnamed:
        fields["action"] = _action_field(actions, implied)
    for name, takers in _takers(actions).items():
        parameter = _shared(name, takers)
        description = _description(name, takers) or None
        if is_unnamed and parameter.is_required:
            field = Field(description=description)
        elif parameter.default is None:
            # A factory keeps "default: null" out of the schema of what is not nullable.
            field = Field(default_factory=lambda: None, description=description)
        else:
            field = Field(parameter.default, description=description)
        fields[name] = (parameter.annotation, field)
    return create_model("Request", __base__=Arguments, **fields)


def _action_field(actions: Sequence[Action], implied: Action | None) -> tuple[object, object]:
    names = [action.name for action in actions]
    choice: Any = Literal[tuple(names)]
    # For a single name pydantic would write "const", which not every provider knows.
    as_enum = WithJsonSchema({"enum": names, "type": "string"})
    default: Any = ... if implied is None else implied.name
    return Annotated[choice, as_enum], Field(default, description="What to do.")


def _takers(actions: Sequence[Action]) -> dict[str, list[Action]]:
    """By argument, the actions that take it. Those with the most arguments set the order."""
    fullest_first = sorted(actions, key=lambda action: -len(action.parameters))
    names = [name for action in fullest_first for name in action.parameters]
    return {name: [action for action in actions if name in action.parameters] for name in names}


def _shared(name: str, takers: Sequence[Action]) -> ActionParameter:
    first, *others = takers
    shared = first.parameters[name]
    for other in others:
        parameter = other.parameters[name]
        if not parameter.agrees(shared):
            raise RoverError(
                f"The actions {first.name} and {other.name} give `{name}` different types or "
                f"defaults, but a tool has one schema. {first.name} has the type "
                f"{shared.json_type['type']} and the default {shared.default!r}. Make them agree, "
                "or rename one."
            )
    return shared


def _description(name: str, takers: Sequence[Action]) -> str:
    """The first description, and then any other with the name of its action."""
    sentences: dict[str, str] = {}
    for action in takers:
        text = action.parameters[name].description
        if text and text not in sentences:
            sentences[text] = f"For {action.name}: {text}" if sentences else text
    return " ".join(sentences.values())


def invalid_arguments(error: Exception) -> str:
    """What the model is told when its arguments do not fit the schema."""
    details = explain_invalid(error) if isinstance(error, ValidationError) else error
    return f"Invalid arguments. {details}. Correct them and call the tool again."
