"""What the language model may ask. Flat and free of unions, which some providers mangle."""

from functools import cache
from typing import Annotated, Any, Literal

from langchain_core.tools import InjectedToolArg
from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model, model_validator
from pydantic.json_schema import SkipJsonSchema

from rover_agent.errors import RoverError
from rover_agent.files import explain_invalid

_ACTIONS = (
    *("remember", "find", "ground", "ask", "history"),
    *("timeline", "changes", "name", "merge", "split"),
)
_MAX_HITS = 50
_BOX_FILLERS = (0, "0", -1)
_WORDS_FOR_NONE = ("none", "null", "n/a")
# A query, a label, a SKU or a folder may really be called "none". These may not.
_NEVER_CALLED_NONE = ("near", "since", "until", "template", "unit")

DESCRIPTION = """\
A lasting visual memory of the objects in images and videos. Actions:
- remember: store the image, video, folder or pattern in `source`.
- find: search everything remembered for `query`, optionally `near` another object or only \
within `source`. With `source` and no `query`, finds things that look like that image or evidence.
- ground: locate `query` in the one image `source`.
- ask: answer the whole question in `query` from the memory, or only from `source`. Use it to \
count, for "which images show both A and B", and for what a thing looks like or is doing.
- history: list the evidence found earlier in this conversation.
- timeline: when `query` (or every tracked object) was in view, where it went, and how many \
distinct ones there were. One entity id means one object, across videos too.
- changes: what appeared and disappeared in the video `source` between `since` and `until`.
- name: call the evidence or entity in `source` by the name in `query`, which is then searchable.
- merge: the evidence or entities in `source` and `query` are one object.
- split: the evidence in `source` is not the entity that it was linked to.\
"""
FORGET_DESCRIPTION = """
- forget: erase the image or folder `source` from the memory, for good.
- sync: remember the folder `source`, and erase the images whose files are gone from it.\
"""
RESULTS_DESCRIPTION = """
Results give an evidence id, the image, a box [x0, y0, x1, y1] in pixels and a score from 0 to 1. \
"Not seen" means that no remembered image shows it: say so rather than guess.\
"""


def _is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _is_placeholder(name: str, value: object) -> bool:
    if _is_blank(value):
        return True
    if name == "k":
        return value in (0, "0")
    if name == "box" and isinstance(value, list):
        return any(all(corner == filler for corner in value) for filler in _BOX_FILLERS)
    if name in _NEVER_CALLED_NONE and isinstance(value, str):
        return value.strip().lower() in _WORDS_FOR_NONE
    return False


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    runtime: Annotated[SkipJsonSchema[Any], InjectedToolArg] = Field(None, exclude=True)

    @model_validator(mode="before")
    @classmethod
    def _without_placeholders(cls, values: Any) -> Any:
        """In strict mode a model must send every argument, so it fills in those it does not use."""
        if not isinstance(values, dict):
            return values
        given = {}
        for name, value in values.items():
            if isinstance(value, list):
                value = [item for item in value if not _is_blank(item)]
            is_unused = name in cls.model_fields and _is_placeholder(name, value)
            if value is not None and not is_unused:
                given[name] = value
        return given

    def required(self, name: str) -> str:
        if not (value := str(getattr(self, name))).strip():
            raise RoverError(f"The action {getattr(self, 'action', '')} needs `{name}`. Give it.")
        return value


class Request(Arguments):
    action: str
    query: str = Field("", description="One thing, such as 'red kettle'; for ask, a question.")
    source: str = Field(
        "", description="A path, folder, image handle (image:...), evidence id (#12) or entity."
    )
    near: str = Field("", description="For find: another object that must be close by.")
    box: list[float] = Field(
        [], description="For find by example: x0, y0, x1, y1 of the object in `source`, or []."
    )
    since: str = Field("", description="From this ISO date or time, or seconds into a video.")
    until: str = Field("", description="Up to this ISO date or time, or seconds into a video.")
    k: int = Field(5, ge=1, le=_MAX_HITS, description="The most results to return.")


@cache
def request_schema(allow_forget: bool) -> type[Request]:
    """Shows the model only the actions that it may take."""
    actions: Any = Literal[(*_ACTIONS, "forget", "sync") if allow_forget else _ACTIONS]
    return create_model(
        "Request", __base__=Request, action=(actions, Field(description="What to do."))
    )


def invalid_arguments(error: Any) -> str:
    details = explain_invalid(error) if isinstance(error, ValidationError) else error
    return f"Invalid arguments. {details}. Correct them and call the tool again."
