"""From a heat map to defects, and a part's defects in the memory."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image
from scipy import ndimage

from rover_agent.errors import RoverError
from rover_agent.evidence import Box, scaled_box
from rover_agent.geometry import Floats, gaps
from rover_agent.inspection.results import Defect, as_score
from rover_agent.memory import Mark, Marks, StoredObject
from rover_agent.perception.protocols import SurfaceModel

DEFECT = "defect"
FALSE_ALARM = "false alarm"
# The detail that tells a person's label from one that was passed on.
LABELLED = "labelled"
_MOST_DEFECTS = 50
_OUTLINE_SHARE = 0.6
_CONTEXT = 1.6
_MIN_CONTEXT_PIXELS = 32


@dataclass(frozen=True)
class Resemblance:
    """How alike two marks must be, as cosines. Tuned with benchmarks/inspection.py."""

    similar: float = 0.7
    similar_in_place: float = 0.5
    same_label: float = 0.75
    same_false_alarm: float = 0.85
    # As a share of the image's sides.
    same_place_gap: float = 0.02
    # A spot with over this many times a false alarm's area is a defect again.
    false_alarm_growth: float = 1.6


RESEMBLANCE = Resemblance()


def outline(heat: Floats, size: tuple[int, int], reach: int) -> list[tuple[Box, float, float]]:
    """The box, peak and area of each spot above the threshold of 1. Spots within `reach` join."""
    parts = ndimage.label(ndimage.maximum_filter(heat >= 1, 2 * reach + 1), np.ones((3, 3)))[0]
    spots = []
    for number, window in enumerate(ndimage.find_objects(parts), start=1):
        own = np.where(parts[window] == number, heat[window], 0)
        core = own >= max(1, _OUTLINE_SHARE * own.max())
        down, across = ndimage.find_objects(core.astype(int))[0]
        left, top, pad = window[1].start, window[0].start, reach / 2
        corners = np.array([across.start, down.start, across.stop, down.stop]) + [left, top] * 2
        corners = (corners + np.array([-pad, -pad, pad, pad])).clip(0, heat.shape[::-1] * 2)
        box = scaled_box(Box(*corners.tolist()), (heat.shape[1], heat.shape[0]), size)
        spots.append((Box(*(round(v, 1) for v in box)), float(own.max()), core.sum() / heat.size))
    return sorted(spots, key=lambda spot: -spot[1])[:_MOST_DEFECTS]


def described(
    spot: tuple[Box, float, float],
    image: Image.Image,
    size: tuple[int, int],
    model: SurfaceModel,
    unit: str | None,
) -> Mark:
    box, peak, area = spot
    x0, y0, x1, y1 = scaled_box(box, size, image.size)
    half = max(_CONTEXT * max(x1 - x0, y1 - y0), _MIN_CONTEXT_PIXELS) / 2
    x, y = (x0 + x1) / 2, (y0 + y1) / 2
    window = (
        max(x - half, 0),
        max(y - half, 0),
        min(x + half, image.width),
        min(y + half, image.height),
    )
    details = {
        "score": float(as_score(peak)),
        "area": float(area),
        "place": list(scaled_box(box, size, (1, 1))),
        "unit": unit,
        "model": model.fingerprint,
    }
    return Mark(box, DEFECT, DEFECT, details, model.signature(image.crop(window)))


def likeness(mark: Mark, other: Mark) -> float:
    if mark.signature is None or other.signature is None:
        return 0.0
    is_comparable = mark.details["model"] == other.details["model"]
    return float(mark.signature @ other.signature) if is_comparable else 0.0


def same_place(mark: Mark, other: Mark) -> bool:
    places = np.array([[mark.details["place"]], [other.details["place"]]], np.float32)
    return bool(gaps(places[0], places[1])[0, 0] <= RESEMBLANCE.same_place_gap)


def as_defect(mark: Mark, source: str, found: StoredObject | None = None) -> Defect:
    return Defect(
        id=found.id if found else None,
        source=source,
        box=mark.box,
        label=mark.label,
        seen_at=found.evidence(1).seen_at if found else None,
        **{name: mark.details[name] for name in ("score", "area", "unit")},
    )


@dataclass(frozen=True)
class Defects:
    marks: Marks

    def apply_labels(self, new: Sequence[Mark]) -> tuple[list[Mark], list[Mark]]:
        """Those that stand, named after similar labelled ones, and those that are dismissed."""
        labelled = [mark for _, mark in self.marks.flagged(LABELLED)]
        standing = []
        dismissed = []
        for mark in new:
            if any(_repeats_false_alarm(mark, other) for other in labelled):
                dismissed.append(mark)
                continue
            named = [(likeness(mark, o), o.label) for o in labelled if o.kind == DEFECT]
            closest, label = max(named, default=(0, DEFECT))
            is_same = closest >= RESEMBLANCE.same_label
            standing.append(replace(mark, label=label) if is_same else mark)
        return standing, dismissed

    def one(self, defect: object) -> tuple[StoredObject, Mark]:
        wanted = str(getattr(defect, "id", defect)).removeprefix("#")
        is_id = re.fullmatch(r"[0-9]{1,18}", wanted)  # a longer number fits no database
        if is_id and (found := self.marks.with_ids([int(wanted)])):
            return found[0]
        raise RoverError(
            f"This part has no remembered defect {wanted:.80}. Give one of an inspection's "
            "`defects`, or its id."
        )


def _repeats_false_alarm(mark: Mark, other: Mark) -> bool:
    return (
        other.kind == FALSE_ALARM
        and same_place(mark, other)
        and likeness(mark, other) >= RESEMBLANCE.same_false_alarm
        and mark.details["area"] <= RESEMBLANCE.false_alarm_growth * other.details["area"]
    )
