"""Measurements as scores from 0 to 100, with one pass mark."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rover_agent.media.alignment import Mask

PASS_MARK = 60.0


class GradeScale(NamedTuple):
    """The measured values that score 0, the pass mark and 100."""

    worst: float
    limit: float
    best: float


@dataclass(frozen=True, eq=False)
class Grade:
    question: str
    # None where it could not be measured.
    score: float | None
    value: float | None = None
    unit: str = ""
    reason: str = ""
    advice: str = ""
    mask: Mask | None = None


def grade(
    question: str,
    value: float,
    scale: GradeScale,
    unit: str,
    advice: str,
    mask: Mask | None = None,
) -> Grade:
    """Score `value` on `scale`. `mask` shows where the picture is at fault, if it fails."""
    # Interpolation needs a rising scale.
    sign = 1 if scale.best > scale.worst else -1
    score = float(np.interp(sign * value, sign * np.array(scale), [0, PASS_MARK, 100]))
    reason = f"{unit.capitalize()} is {value:.3g}, and the limit is {scale.limit:.3g}."
    return Grade(question, score, value, unit, reason, advice, mask)
