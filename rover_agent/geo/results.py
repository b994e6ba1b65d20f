"""What a verification returns."""

import base64
from collections.abc import Iterator
from functools import cache
from importlib import metadata
from typing import Any, Literal

import numpy as np
from PIL import Image
from pydantic import Field, PrivateAttr

from rover_agent.evidence import Box, Value
from rover_agent.geo.display import STYLE, Card, Figure
from rover_agent.geo.previews import Previews
from rover_agent.media.alignment import Mask
from rover_agent.media.decode import decode, encode
from rover_agent.media.drawing import tinted, with_boxes
from rover_agent.media.reports import Picture

Reply = Literal["yes", "no", "unknown"]
SCORES = ("reasoning", "consistency", "quality")
_NOTEBOOK_SIDE = 300


class Location(Value):
    """Boxes are in pixels of the input, or of the edit if there is no input."""

    boxes: list[Box] = Field(default_factory=list)
    # A reduced black-and-white PNG in base64.
    mask_png: str | None = Field(default=None, repr=False)

    @property
    def mask(self) -> Mask | None:
        if self.mask_png is None:
            return None
        picture = decode(base64.b64decode(self.mask_png), "The mask")
        return np.asarray(picture)[..., 0] > 0


def reply_for(holds: bool | None) -> Reply:
    if holds is None:
        return "unknown"
    return "yes" if holds else "no"


def encode_mask(mask: Mask) -> str:
    """Return `mask` in the form of `Location.mask_png`."""
    return base64.b64encode(encode(Image.fromarray(mask), "PNG")).decode()


class ItemResult(Value):
    """One rubric question, or one side of consistency or quality."""

    question: str
    answer: Reply
    weight: float = 1.0
    # "check:TYPE", "reference", "judge:MODEL", or None.
    decided_by: str | None = None
    # The check that was measured, as a task would spell it, and who chose it.
    check: dict[str, Any] | None = None
    chosen_by: Literal["task", "rule", "judge"] | None = None
    value: float | None = None
    unit: str = ""
    reason: str = ""
    # What an editor should do about a failure.
    advice: str = ""
    evidence: Location = Field(default_factory=Location)


class Verdict(Value):
    """Whether an edit is right. Scores run from 0 to 100, and are None where they do not apply."""

    task: str
    edit: str
    reasoning: float | None
    consistency: float | None
    quality: float | None
    # None if nothing failed but something is unknown.
    passed: bool | None
    # One for each rubric question.
    items: list[ItemResult]
    # Reasoning with the unknown items counted as no, and as yes.
    reasoning_bounds: tuple[float, float] = (0, 0)
    # One for each side of consistency and quality.
    measures: list[ItemResult] = Field(default_factory=list)
    changed: Location = Field(default_factory=Location)
    size: tuple[int, int] = (1, 1)
    judge: str | None = None
    prompts: list[str] = Field(default_factory=list, repr=False)
    thresholds: dict[str, Any] = Field(default_factory=dict, repr=False)
    # Of the rover-agent that reached it.
    version: str | None = None

    _previews: Previews = PrivateAttr(Previews())

    def __repr_args__(self) -> Iterator[tuple[str, object]]:
        yield "task", self.task
        yield "passed", self.passed
        for name in SCORES:
            score = getattr(self, name)
            yield name, None if score is None else round(score, 1)
        results = self.items + self.measures
        for answer in ("no", "unknown"):
            questions = [result.question for result in results if result.answer == answer]
            if questions:
                yield answer, questions

    def _repr_html_(self) -> str:
        """What a notebook shows: the pictures, the scores and each measurement."""
        return STYLE + card_of(self, _NOTEBOOK_SIDE).html()

    @property
    def failures(self) -> list[ItemResult]:
        """The items and measures whose answer is no."""
        return [result for result in self.items + self.measures if result.answer == "no"]

    def scores_in_words(self) -> str:
        """Return a line such as "Reasoning 100, consistency -, quality 93"."""
        parts = []
        for name in SCORES:
            score = getattr(self, name)
            parts.append(f"{name} {'-' if score is None else round(score)}")
        return ", ".join(parts).capitalize()

    def show(self, item: ItemResult | None = None) -> Image.Image:
        """Return the aligned edit, marked with the evidence of `item` or else with what changed."""
        if not self._previews.edit:
            return Image.new("RGB", (1, 1), "white")
        picture = decode(self._previews.edit, self.edit)
        where = item.evidence if item else self.changed
        mask = where.mask
        if mask is not None:
            picture = tinted(picture, mask.astype(np.float32) * np.float32(0.7))
        return with_boxes(picture, self.size, [(box, "") for box in where.boxes])

    def as_json(self) -> dict[str, Any]:
        """Return the fields as commands and tools give them: scores as fractions, and no masks."""
        fields = self.model_dump(mode="json")
        del fields["changed"]["mask_png"]
        for result in fields["items"] + fields["measures"]:
            del result["evidence"]["mask_png"]
        for name in SCORES:
            if fields[name] is not None:
                fields[name] /= 100
        fields["reasoning_bounds"] = [bound / 100 for bound in self.reasoning_bounds]
        return fields


@cache
def package_version() -> str:
    """Return the version of rover-agent."""
    return metadata.version("rover-agent")


def previews_of(verdict: Verdict) -> Previews:
    """Return the pictures that `verdict` shows. They are no field, so that no dump holds them."""
    return verdict._previews


def set_previews(verdict: Verdict, previews: Previews) -> None:
    """Give `verdict` the pictures that it shows."""
    verdict._previews = previews


def in_words(verdict: Verdict) -> str:
    """Return "passed", "failed" or "undecided"."""
    return {True: "passed", False: "failed", None: "undecided"}[verdict.passed]


def card_of(verdict: Verdict, picture_side: int | None) -> Card:
    """Return what is shown of `verdict`, with pictures of up to `picture_side` px, or none."""
    summary = f"{verdict.scores_in_words()}."
    lower, upper = verdict.reasoning_bounds
    if lower != upper:
        summary += f" With the unknown items, reasoning lies between {lower:.0f} and {upper:.0f}."
    return Card(
        title=verdict.task,
        outcome=in_words(verdict),
        summary=summary,
        figures=_figures(verdict, picture_side) if picture_side else [],
        items=[item.model_dump(exclude={"evidence"}) for item in verdict.items],
        measures=[measure.model_dump(exclude={"evidence"}) for measure in verdict.measures],
        footnote=f"rover-agent {verdict.version or '-'}. Judge: {verdict.judge or 'none'}.",
    )


def _figures(verdict: Verdict, side: int) -> list[Figure]:
    previews = previews_of(verdict)
    pictures = {}
    if previews.input:
        pictures["Input"] = decode(previews.input, "The input")
    if previews.reference:
        pictures["Reference"] = decode(previews.reference, "The reference")
    if previews.edit:
        unknown = [item for item in verdict.items + verdict.measures if item.answer == "unknown"]
        by_interest = verdict.failures + unknown + verdict.items
        marked = next((item for item in by_interest if _marks_something(item.evidence)), None)
        if marked:
            pictures[f"Edit, with the evidence for: {marked.question}"] = verdict.show(marked)
        elif _marks_something(verdict.changed):
            pictures["Edit, with what changed"] = verdict.show()
        else:
            pictures["Edit"] = verdict.show()
    return [Figure(caption, Picture.of(image, side).jpeg) for caption, image in pictures.items()]


def _marks_something(where: Location) -> bool:
    if where.boxes:
        return True
    mask = where.mask
    return mask is not None and bool(mask.any())
