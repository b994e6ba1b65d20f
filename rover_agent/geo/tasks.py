"""Tasks and their rubrics."""

import re
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, field_serializer, field_validator

from rover_agent.geo.checks.base import Check, known_checks

Text = Annotated[str, Field(min_length=1)]
Allowance = Literal["text", "shape", "cloud", "shadow", "tint", "unchanged"]

# A bullet, or a number such as "1." or "(b)", before a question.
_MARKER = r"(?:[-*\u2022]|\(?(?:\d{1,2}|[a-z])[.)]|Q\d+[.:)])\s+"
_BETWEEN_QUESTIONS = re.compile(
    rf"(?:^|(?<=[?.;:]) ){_MARKER}"  # a list, on several lines or on one
    r"| (?=\d{1,2}[.)] [A-Z])\S+ "
    r"|(?<=\?)\s"
    r"|(?<=[a-z)]{2}[.;])\s(?=[A-Z])"
)
# A line that ends in such a word, or is followed by lower case, was only wrapped.
_WRAPPED = re.compile(r"(\b(?:of|the|a|an|in|on|to|from|at|by|and|or|near)|,)\n|\n(?=[a-z]{2}|a )")
_ANSWER_FORMAT = re.compile(r"(?i)\(?(?:answer (?:with |only )?)?yes ?(?:/|or) ?no\)?\.?")


def questions_in(rubric: str) -> list[str]:
    """Return the questions or statements of a rubric that is one text, without its headings."""
    lines = [" ".join(line.split()) for line in _ANSWER_FORMAT.sub("", rubric).splitlines()]
    text = _WRAPPED.sub(r"\1 ", "\n".join(line for line in lines if line))
    parts = [part.strip() for line in text.splitlines() for part in _BETWEEN_QUESTIONS.split(line)]
    return [part for part in parts if part and not part.endswith(":")]


def check_from(given: object) -> Check:
    """Return the check that a task spells as a dict with a `type`, or as that name alone."""
    fields = dict(given) if isinstance(given, dict) else {"type": given}
    name = str(fields.pop("type", "")).strip()
    checks = known_checks()
    kind = checks.get(name) or checks.get(name.lower())
    if kind is None:
        raise ValueError(
            f"`type` must be one of {', '.join(sorted(checks))}; got {name!r}. A check of your "
            "own needs `name: ClassVar[str]`, and must be defined in the program that verifies"
        )
    return kind.model_validate(fields)


def spelled(check: Check) -> dict[str, Any]:
    """Return `check` as a task would spell it."""
    return {"type": check.name, **check.model_dump(mode="json")}


class _Strict(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        str_strip_whitespace=True,
        allow_inf_nan=False,
    )


class RubricItem(_Strict):
    question: Text
    weight: float = Field(default=1.0, gt=0)
    # With none, the question's words, the judge or the reference decide.
    check: Check | None = None

    @field_validator("check", mode="before")
    @classmethod
    def _by_type(cls, given: object) -> object:
        if given is None or isinstance(given, Check):
            return given
        return check_from(given)

    @field_serializer("check")
    def _with_type(self, check: Check | None) -> dict[str, Any] | None:
        return spelled(check) if check else None


class Task(_Strict):
    """Paths are relative to the task's file."""

    id: Text = "task"
    category: Text = "other"
    task_type: Text | None = None
    instruction: Text
    input: Text | None = None
    reference: Text | None = None
    # A box or a mask file: where the edit may change things.
    region: tuple[float, float, float, float] | Text | None = None
    consistency: Literal["overall", "style", "none"] = "overall"
    # What the guards are to let pass, besides what the instruction asks for.
    allow: list[Allowance] = Field(default_factory=list)
    rubric: list[RubricItem] = Field(min_length=1)
    # An elevation model, if the input is not one itself.
    elevation: Text | None = None
    # Metres across a pixel, for an input with no projection.
    pixel_size: float | None = Field(default=None, gt=0)
    bands: dict[Literal["red", "green", "blue", "nir", "swir"], PositiveInt] = Field(
        default_factory=dict
    )
    # The name of an editor's output, if it is not the id.
    output: Text | None = None
    notes: Any = None

    @field_validator("rubric", mode="before")
    @classmethod
    def _from_text(cls, given: object) -> object:
        if isinstance(given, str):
            given = questions_in(given)
        if not isinstance(given, list | tuple):
            return given
        return [{"question": item} if isinstance(item, str) else item for item in given]

    @field_validator("allow", mode="before")
    @classmethod
    def _one_or_more(cls, given: object) -> object:
        return [given] if isinstance(given, str) else given

    @field_validator("consistency", mode="before")
    @classmethod
    def _any_case(cls, given: object) -> object:
        return given.strip().lower() if isinstance(given, str) else given

    @field_validator("region")
    @classmethod
    def _corners_in_order(cls, given: object) -> object:
        if isinstance(given, tuple):
            x0, y0, x1, y1 = given
            if not (x0 < x1 and y0 < y1):
                raise ValueError("a box is x0, y0, x1, y1, with x0 < x1 and y0 < y1")
        return given
