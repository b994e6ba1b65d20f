"""What an inspector returns."""

from datetime import datetime
from typing import Literal

import numpy as np
from PIL import Image
from pydantic import Field, PrivateAttr, computed_field

from rover_agent.evidence import Box, Failure, Value
from rover_agent.geometry import Floats
from rover_agent.media.alignment import grey
from rover_agent.media.decode import decode
from rover_agent.media.drawing import tinted, with_boxes

Verdict = Literal["good", "defective", "retake", "unreadable"]

# The tint in `show` sets in at this score, and is full at that much more.
_TINTED_FROM = 0.35
_TINT_SPAN = 0.4
# More captions than this would hide the picture.
_MOST_CAPTIONS = 4


def as_score(heat: Floats | float) -> Floats:
    """From multiples of the threshold to the range 0 to 1, with the threshold at 0.5."""
    return np.asarray(heat**3 / (1 + heat**3))


class Defect(Value):
    """`id` is its evidence id in the memory, and `area` a share of the image."""

    id: int | None
    source: str
    box: Box
    score: float
    label: str
    area: float
    unit: str | None = None
    seen_at: datetime | None = None


class Recurrence(Defect):
    """An earlier defect. `likeness` is the cosine between it and the one that was asked about."""

    likeness: float
    same_place: bool


class History(Value):
    """`growth` is the defect's area over that of its first sighting in the same place."""

    defect: Defect
    earlier: list[Recurrence]
    growth: float | None


class Enrolment(Value):
    """`vouched` is the lowest false-alarm rate that this many good images can stand behind."""

    added: list[str]
    unchanged: list[str]
    failed: list[Failure]
    images: int
    vouched: float
    # Good images that look unlike the rest, and make the threshold lenient.
    unusual: list[str]


class Inspection(Value):
    """The verdict on one shot. `score` has the threshold at 0.5, and `doubtful` asks for a look.

    `reason` explains "retake" and "unreadable". `frame` and `time` place a shot in its video.
    `learned_from` counts the confirmed defects that helped to judge it: none against a template.
    """

    source: str
    verdict: Verdict
    score: float = Field(default=0.0, ge=0, le=1)
    doubtful: bool = False
    reason: str = ""
    defects: list[Defect] = Field(default_factory=list)
    frame: int | None = None
    time: float | None = None
    size: tuple[int, int] = (1, 1)
    learned_from: int = 0

    # Small copies, so that a folder's results fit in memory.
    _heat: bytes = PrivateAttr(b"")
    _preview: bytes = PrivateAttr(b"")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def defective(self) -> bool:
        return self.verdict == "defective"

    @property
    def boxes(self) -> list[Box]:
        return [defect.box for defect in self.defects]

    def _heat_at(self, size: tuple[int, int]) -> Floats:
        small = decode(self._heat, "The heat map") if self._heat else Image.new("L", (1, 1))
        return grey(small.resize(size, Image.Resampling.BILINEAR))

    @property
    def heatmap(self) -> Floats:
        """(height, width) of the full-size image, on the scale of `score`."""
        return self._heat_at(self.size)

    def show(self) -> Image.Image:
        """The shot with its heat map and boxes."""
        if not self._preview:
            return Image.new("RGB", (1, 1), "white")
        picture = decode(self._preview, self.source)
        heat = self._heat_at(picture.size)
        picture = tinted(picture, (heat - _TINTED_FROM) / _TINT_SPAN)
        has_captions = len(self.defects) <= _MOST_CAPTIONS
        captioned_boxes = []
        for defect in self.defects:
            caption = f"{defect.label} {defect.score:.2f}" if has_captions else ""
            captioned_boxes.append((defect.box, caption))
        return with_boxes(picture, self.size, captioned_boxes)
