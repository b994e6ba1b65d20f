"""Measurements as scores from 0 to 100, with one pass mark."""

from dataclasses import dataclass

import numpy as np

from rover_agent.media.alignment import Mask

PASS_MARK = 60.0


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
    scale: tuple[float, float, float],
    unit: str,
    advice: str,
    mask: Mask | None = None,
) -> Grade:
    """`scale` holds the values that score 0, the pass mark, and 100."""
    sign = 1 if scale[2] > scale[0] else -1
    score = float(np.interp(sign * value, sign * np.array(scale), [0, PASS_MARK, 100]))
    reason = f"{unit.capitalize()} is {value:.3g}, and the limit is {scale[1]:.3g}."
    return Grade(question, score, value, unit, reason, advice, mask)
