"""What a verification returns."""

import base64
from typing import Any, Literal

import numpy as np
from PIL import Image
from pydantic import Field, PrivateAttr

from rover_agent.evidence import Box, Value
from rover_agent.media.alignment import Mask
from rover_agent.media.decode import decode, encode
from rover_agent.media.drawing import tinted, with_boxes

Reply = Literal["yes", "no", "unknown"]
SCORES = ("reasoning", "consistency", "quality")


class Located(Value):
    """Boxes are in pixels of the input, or of the edit if there is no input."""

    boxes: list[Box] = Field(default_factory=list)
    # A reduced black-and-white PNG in base64.
    mask_png: str | None = Field(default=None, repr=False)

    @property
    def mask(self) -> Mask | None:
        if self.mask_png is None:
            return None
        return np.asarray(decode(base64.b64decode(self.mask_png), "The mask"))[..., 0] > 0


def packed(mask: Mask) -> str:
    return base64.b64encode(encode(Image.fromarray(mask), "PNG")).decode()


class Outcome(Value):
    """One rubric question, or one side of consistency or quality."""

    question: str
    answer: Reply
    weight: float = 1.0
    # "check:TYPE", "judge:MODEL", or None.
    decided_by: str | None = None
    value: float | None = None
    unit: str = ""
    reason: str = ""
    # What an editor should do about a failure.
    advice: str = ""
    evidence: Located = Field(default_factory=Located)


class Verdict(Value):
    task: str
    edit: str
    reasoning: float | None
    consistency: float | None
    quality: float | None
    passed: bool | None
    items: list[Outcome]
    # Reasoning with the unknown items counted as no, and as yes.
    reasoning_bounds: tuple[float, float] = (0, 0)
    measures: list[Outcome] = Field(default_factory=list)
    changed: Located = Field(default_factory=Located)
    size: tuple[int, int] = (1, 1)
    judge: str | None = None
    prompts: list[str] = Field(default_factory=list, repr=False)
    thresholds: dict[str, Any] = Field(default_factory=dict, repr=False)

    _preview: bytes = PrivateAttr(b"")

    @property
    def failures(self) -> list[Outcome]:
        return [outcome for outcome in self.items + self.measures if outcome.answer == "no"]

    def scores_in_words(self) -> str:
        scores = ((name, getattr(self, name)) for name in SCORES)
        return ", ".join(f"{n} {'-' if s is None else round(s)}" for n, s in scores).capitalize()

    def show(self, item: Outcome | None = None) -> Image.Image:
        """The aligned edit, with an item's evidence or else the changed regions."""
        if not self._preview:
            return Image.new("RGB", (1, 1), "white")
        picture, where = decode(self._preview, self.edit), item.evidence if item else self.changed
        if (mask := where.mask) is not None:
            picture = tinted(picture, mask.astype(np.float32) * np.float32(0.7))
        return with_boxes(picture, self.size, [(box, "") for box in where.boxes])

    def as_json(self) -> dict[str, Any]:
        """With scores as fractions and without masks, as commands and tools give it."""
        fields = self.model_dump(mode="json")
        for place in [
            fields["changed"],
            *(o["evidence"] for o in fields["items"] + fields["measures"]),
        ]:
            del place["mask_png"]
        fields |= {name: fields[name] and fields[name] / 100 for name in SCORES}
        return fields | {"reasoning_bounds": [bound / 100 for bound in self.reasoning_bounds]}


def in_words(verdict: Verdict) -> str:
    return {True: "passed", False: "failed", None: "undecided"}[verdict.passed]
