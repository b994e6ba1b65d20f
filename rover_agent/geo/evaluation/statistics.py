"""Scores, bounds and confidence intervals. Everything here is a fraction."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from scipy import stats

from rover_agent.geo.results import SCORES, Verdict
from rover_agent.geo.tasks import Task

_RESAMPLES = 2000


@dataclass(frozen=True)
class Attempt:
    editor: str
    task: Task
    # None if the output is missing or unreadable, which `problem` then says.
    verdict: Verdict | None
    problem: str = ""

    @property
    def passed(self) -> bool | None:
        return self.verdict.passed if self.verdict else False

    def score(self, name: str) -> float | None:
        if self.verdict is None:
            is_asked = name != "consistency" or (
                self.task.input and self.task.consistency != "none"
            )
            return 0.0 if is_asked else None
        value: float | None = getattr(self.verdict, name)
        return None if value is None else value / 100


def _mean(values: Sequence[float]) -> dict[str, Any] | None:
    """With a 95% bootstrap interval."""
    if not values:
        return None
    random, held = np.random.default_rng(0), np.array(values, float)
    means = [
        random.choice(held, len(held)).mean() for _ in range(_RESAMPLES if np.ptp(held) else 1)
    ]
    return {"mean": float(held.mean()), "interval": np.quantile(means, [0.025, 0.975]).tolist()}


def summary(attempts: Sequence[Attempt]) -> dict[str, Any]:
    count, outcomes = len(attempts), [attempt.passed for attempt in attempts]
    sure, possible = outcomes.count(True), count - outcomes.count(False)
    low, high = (stats.binomtest(n, count).proportion_ci(method="wilson") for n in (sure, possible))
    bounds = [a.verdict.reasoning_bounds if a.verdict else (0, 0) for a in attempts]
    return {
        "tasks": count,
        "missing": sum(attempt.verdict is None for attempt in attempts),
        "undecided": possible - sure,
        "strict_accuracy": {
            "lower": sure / count,
            "upper": possible / count,
            "interval": [float(low.low), float(high.high)],
        },
        **{n: _mean([s for a in attempts if (s := a.score(n)) is not None]) for n in SCORES},
        "reasoning_bounds": (np.mean(bounds, axis=0) / 100).tolist(),
    }


def grouped(attempts: Sequence[Attempt], key: Callable[[Attempt], str]) -> dict[str, list[Attempt]]:
    groups = defaultdict(list)
    for attempt in attempts:
        groups[key(attempt)].append(attempt)
    return dict(sorted(groups.items()))


def pairwise(by_editor: Mapping[str, Sequence[Attempt]]) -> list[dict[str, Any]]:
    """On the tasks that are decided for both. `p_value` is an exact sign test's."""
    pairs = []
    for first, second in combinations(by_editor, 2):
        both = zip(by_editor[first], by_editor[second], strict=True)
        gaps = [
            int(a.passed) - int(b.passed)
            for a, b in both
            if a.passed is not None and b.passed is not None
        ]
        wins, losses = gaps.count(1), gaps.count(-1)
        pairs.append(
            {
                "first": first,
                "second": second,
                "tasks": len(gaps),
                "only_first": wins,
                "only_second": losses,
                "difference": _mean(gaps),
                "p_value": float(stats.binomtest(wins, wins + losses).pvalue)
                if wins + losses
                else 1.0,
            }
        )
    return pairs


def rank_key(own: Mapping[str, Any]) -> tuple[float, float]:
    """Strict accuracy, and then the mean of the three scores."""
    means = [own[name]["mean"] for name in SCORES if own[name]]
    return own["strict_accuracy"]["lower"], float(np.mean(means or [0]))
