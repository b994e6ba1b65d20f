"""A part's defects in the memory, and what their labels say about new ones."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rover_agent.errors import RoverError
from rover_agent.evidence import Box, scaled_box
from rover_agent.geometry import gaps
from rover_agent.inspection.results import Defect, as_score
from rover_agent.inspection.shots import Shot
from rover_agent.inspection.spots import HotSpot, crop_around
from rover_agent.memory import Mark, Marks, StoredObject
from rover_agent.perception.protocols import SurfaceModel

DEFECT = "defect"
FALSE_ALARM = "false alarm"
# The detail that tells a person's label from one that was passed on.
LABELLED = "labelled"
# The detail of a box that a person drew, and the kind that it becomes if it is taken back.
DRAWN = "drawn"
WITHDRAWN = "withdrawn"


@dataclass(frozen=True)
class Resemblance:
    """How alike two marks must be, as cosines. Set by `benchmarks/inspection.py --vary`."""

    # To be in each other's history,
    similar: float = 0.7
    # or if they are in the same place.
    similar_in_place: float = 0.5
    # For a new defect to get an earlier one's label.
    same_label: float = 0.75
    # For a new spot to be dismissed, in the place of a false alarm.
    same_false_alarm: float = 0.85
    # Boxes up to this far apart, as a share of the image's sides, are in the same place.
    same_place_gap: float = 0.02
    # A spot with over this many times a false alarm's area is a defect again.
    false_alarm_growth: float = 1.6


RESEMBLANCE = Resemblance()


def as_mark(spot: HotSpot, shot: Shot, model: SurfaceModel, unit: str | None) -> Mark:
    """What the memory keeps of a spot in a shot of the piece with the serial number `unit`."""
    details = {
        "score": float(as_score(spot.peak)),
        "area": spot.area,
        "place": list(scaled_box(spot.box, shot.size, (1, 1))),
        "unit": unit,
        "model": model.fingerprint,
    }
    signature = model.signature(crop_around(spot.box, shot.image, shot.size))
    return Mark(spot.box, DEFECT, DEFECT, details, signature)


def drawn_mark(box: Box, shot: Shot, model: SurfaceModel) -> Mark:
    """What the memory keeps of a box that a person has drawn around a defect."""
    left, top, right, bottom = scaled_box(box, shot.size, (1, 1))
    spot = HotSpot(box, peak=1.0, area=(right - left) * (bottom - top))
    mark = as_mark(spot, shot, model, None)
    return replace(mark, details={**mark.details, "score": 1.0, DRAWN: True})


def defect_number(defect: object) -> int | None:
    """The id of a `Defect`, or the number in 12 or "#12". None for anything else."""
    wanted = str(getattr(defect, "id", defect)).removeprefix("#")
    is_id = re.fullmatch(r"[0-9]{1,18}", wanted)  # a longer number fits no database
    return int(wanted) if is_id else None


def as_defect(mark: Mark, source: str, stored: StoredObject | None = None) -> Defect:
    """What users get for a mark. Without its `stored` object, it has no id and no time."""
    return Defect(
        id=stored.id if stored else None,
        source=source,
        box=mark.box,
        score=mark.details["score"],
        label=mark.label,
        area=mark.details["area"],
        unit=mark.details["unit"],
        seen_at=stored.evidence(1).seen_at if stored else None,
    )


@dataclass(frozen=True)
class Defects:
    """The remembered defects and false alarms of one part."""

    marks: Marks

    def apply_labels(self, new: Sequence[Mark]) -> tuple[list[Mark], list[Mark]]:
        """The new marks that stand, named after similar labelled ones, and those dismissed."""
        if not new:
            return [], []
        labelled = [mark for _, mark in self.marks.flagged(LABELLED)]
        standing = []
        dismissed = []
        for mark in new:
            if any(_repeats_false_alarm(mark, other) for other in labelled):
                dismissed.append(mark)
            else:
                standing.append(_named_after(mark, labelled))
        return standing, dismissed

    def one(self, defect: object) -> tuple[StoredObject, Mark]:
        """The stored defect for a `Defect`, an id or "#12". Raises RoverError if there is none."""
        number = defect_number(defect)
        found = [] if number is None else self.marks.with_ids([number])
        if not found:
            wanted = str(getattr(defect, "id", defect)).removeprefix("#")
            raise RoverError(
                f"This part has no remembered defect {wanted:.80}. Give one of an inspection's "
                "`defects`, or its id."
            )
        return found[0]


def _named_after(mark: Mark, labelled: Sequence[Mark]) -> Mark:
    labels = [(_likeness(mark, other), other.label) for other in labelled if other.kind == DEFECT]
    likeness, label = max(labels, default=(0, DEFECT))
    return replace(mark, label=label) if likeness >= RESEMBLANCE.same_label else mark


def _repeats_false_alarm(mark: Mark, other: Mark) -> bool:
    return (
        other.kind == FALSE_ALARM
        and _is_same_place(mark, other)
        and _likeness(mark, other) >= RESEMBLANCE.same_false_alarm
        and mark.details["area"] <= RESEMBLANCE.false_alarm_growth * other.details["area"]
    )


def _likeness(mark: Mark, other: Mark) -> float:
    if mark.signature is None or other.signature is None:
        return 0.0
    is_comparable = mark.details["model"] == other.details["model"]
    return float(mark.signature @ other.signature) if is_comparable else 0.0


def _is_same_place(mark: Mark, other: Mark) -> bool:
    place = np.array([mark.details["place"]], np.float32)
    other_place = np.array([other.details["place"]], np.float32)
    return bool(gaps(place, other_place)[0, 0] <= RESEMBLANCE.same_place_gap)
