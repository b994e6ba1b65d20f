"""What scoring gives, and its report."""

import os
from pathlib import Path
from typing import Literal

from pydantic import Field

from rover_agent.annotations.labels import name_words
from rover_agent.evidence import Box, Failure, Value
from rover_agent.media.reports import Picture, Report, Row
from rover_agent.quoting import quoted

_METHOD = (
    "A hit is right if it overlaps a labelled box that no better hit has, at IoU 0.5. Box AP ranks "
    "all hits, however weak. Sure precision is the share of sure hits that are right, and sure "
    "recall the share of labelled boxes that have one. A thing without a label counts as wrong."
)


class ClassScore(Value):
    """One class, by its name in the labels. `sure_precision` is None without a sure hit."""

    name: str
    # What the name was understood as, and its words that could not be checked.
    searched_as: str
    unchecked: tuple[str, ...]
    boxes: int
    box_ap: float
    sure_hits: int
    sure_right: int
    sure_precision: float | None
    sure_recall: float
    # The pictures that did not count, because a lesson about this name has them.
    taught_from: int

    def notes(self) -> list[str]:
        """Sentences on what its figures do not show."""
        notes = []
        if name_words(self.searched_as) != name_words(self.name):
            notes.append(f"It was searched for as {quoted(self.searched_as)}.")
        if self.unchecked:
            words = ", ".join(map(quoted, self.unchecked))
            notes.append(f"No hit can be sure, since {words} cannot be checked.")
        if self.taught_from:
            notes.append(
                f"It was taught from {self.taught_from} of the images, which do not count."
            )
        return notes


class Mistake(Value):
    """A `wrong` hit that was sure, with its `score`, or a labelled box that was `missed`."""

    kind: Literal["wrong", "missed"]
    name: str
    source: str
    box: Box
    score: float | None = None
    # The label or the hit that overlaps it too little, if any.
    nearby: Box | None = None
    # Such as "no label is near it".
    note: str
    picture: Picture = Field(default=Picture(b""), exclude=True, repr=False)


class LabelScores(Value):
    """`box_ap` is the mean over the classes. The sure measures are over all hits and boxes."""

    # The folder or file that was scored.
    labels: str
    images: int
    box_ap: float
    sure_precision: float | None
    sure_recall: float
    classes: list[ClassScore]
    # The worst of each kind: the wrong hits that scored highest, and the largest missed boxes.
    mistakes: list[Mistake]
    # The files and classes that could not be scored.
    failed: list[Failure]

    def in_words(self) -> str:
        """The three measures as a sentence or two."""
        boxes = sum(one.boxes for one in self.classes)
        sure = "No hit is sure."
        if self.sure_precision is not None:
            sure = f"Sure precision {self.sure_precision:.2f}, sure recall {self.sure_recall:.2f}."
        has_left_out = any(one.taught_from for one in self.classes)
        counted = f"{boxes:,}, without those that taught a name" if has_left_out else f"{boxes:,}"
        return f"Images: {self.images:,}. Boxes: {counted}. Box AP50 {self.box_ap:.2f}. {sure}"

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write an .html report with pictures, or the classes as .csv. Returns the path."""
        tables: dict[str, list[Row]] = {
            "Classes": [_class_row(one) for one in self.classes],
            "Sure, but wrong": self._mistake_rows("wrong"),
            "Missed": self._mistake_rows("missed"),
            "Not scored": [{"what": one.source, "why": one.reason} for one in self.failed],
        }
        if Path(path).suffix.lower() == ".csv":
            tables = {"Classes": tables["Classes"]}
        summary = [f"Labels: {self.labels}", self.in_words(), _METHOD]
        return Report("The memory against your labels", summary, tables).save(path)

    def _mistake_rows(self, kind: str) -> list[Row]:
        return [_mistake_row(one) for one in self.mistakes if one.kind == kind]


def two_places(share: float | None) -> str:
    return "" if share is None else f"{share:.2f}"


def _class_row(score: ClassScore) -> Row:
    return {
        "class": score.name,
        "boxes": score.boxes,
        "box AP50": two_places(score.box_ap),
        "sure hits": score.sure_hits,
        "sure precision": two_places(score.sure_precision),
        "sure recall": two_places(score.sure_recall),
        "note": " ".join(score.notes()),
    }


def _mistake_row(mistake: Mistake) -> Row:
    scored = {} if mistake.score is None else {"score": two_places(mistake.score)}
    return {
        "picture": mistake.picture,
        "class": mistake.name,
        **scored,
        "note": mistake.note,
        "box": mistake.box,
        "image": mistake.source,
    }
