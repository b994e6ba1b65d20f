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
    """One editor's output for one task."""

    editor: str
    task: Task
    # None if the output is missing or unreadable, which `problem` then says.
    verdict: Verdict | None
    problem: str = ""

    @property
    def passed(self) -> bool | None:
        return self.verdict.passed if self.verdict else False

    def score(self, name: str) -> float | None:
        """Return one of the three scores. A missing output has 0 in each that applies."""
        if self.verdict is not None:
            value: float | None = getattr(self.verdict, name)
            return None if value is None else value / 100
        if name == "consistency" and (not self.task.input or self.task.consistency == "none"):
            return None
        return 0.0


def _mean(values: Sequence[float]) -> dict[str, Any] | None:
    """The mean, with a 95% bootstrap interval."""
    if not values:
        return None
    random = np.random.default_rng(0)
    observed = np.array(values, float)
    resamples = _RESAMPLES if np.ptp(observed) else 1
    means = [random.choice(observed, len(observed)).mean() for _ in range(resamples)]
    return {"mean": float(observed.mean()), "interval": np.quantile(means, [0.025, 0.975]).tolist()}


def _mean_score(attempts: Sequence[Attempt], name: str) -> dict[str, Any] | None:
    scores = [attempt.score(name) for attempt in attempts]
    return _mean([score for score in scores if score is not None])


def summary(attempts: Sequence[Attempt]) -> dict[str, Any]:
    """Return the counts, the strict accuracy and the mean scores of `attempts`.

    Strict accuracy is the share that passed. Its bounds count the undecided ones both ways.
    """
    count = len(attempts)
    passed = sum(attempt.passed is True for attempt in attempts)
    undecided = sum(attempt.passed is None for attempt in attempts)
    lower = stats.binomtest(passed, count).proportion_ci(method="wilson")
    upper = stats.binomtest(passed + undecided, count).proportion_ci(method="wilson")
    bounds = [
        attempt.verdict.reasoning_bounds if attempt.verdict else (0, 0) for attempt in attempts
    ]
    return {
        "tasks": count,
        "missing": sum(attempt.verdict is None for attempt in attempts),
        "undecided": undecided,
        "strict_accuracy": {
            "lower": passed / count,
            "upper": (passed + undecided) / count,
            "interval": [float(lower.low), float(upper.high)],
        },
        **{name: _mean_score(attempts, name) for name in SCORES},
        "reasoning_bounds": (np.mean(bounds, axis=0) / 100).tolist(),
    }


def grouped(attempts: Sequence[Attempt], key: Callable[[Attempt], str]) -> dict[str, list[Attempt]]:
    """Return `attempts` by their `key`, in the order of the keys."""
    groups = defaultdict(list)
    for attempt in attempts:
        groups[key(attempt)].append(attempt)
    return dict(sorted(groups.items()))


def pairwise(by_editor: Mapping[str, Sequence[Attempt]]) -> list[dict[str, Any]]:
    """Compare each pair of editors, on the tasks that are decided for both."""
    return [
        {"first": first, "second": second, **_compared(by_editor[first], by_editor[second])}
        for first, second in combinations(by_editor, 2)
    ]


def _compared(first: Sequence[Attempt], second: Sequence[Attempt]) -> dict[str, Any]:
    gaps = [
        int(one.passed) - int(other.passed)
        for one, other in zip(first, second, strict=True)
        if one.passed is not None and other.passed is not None
    ]
    wins = gaps.count(1)
    losses = gaps.count(-1)
    # An exact sign test.
    p_value = float(stats.binomtest(wins, wins + losses).pvalue) if wins + losses else 1.0
    return {
        "tasks": len(gaps),
        "only_first": wins,
        "only_second": losses,
        "difference": _mean(gaps),
        "p_value": p_value,
    }


def rank_key(scores: Mapping[str, Any]) -> tuple[float, float]:
    """Return what a `summary` is ranked by: strict accuracy, then the mean of the three scores."""
    means = [scores[name]["mean"] for name in SCORES if scores[name]]
    return scores["strict_accuracy"]["lower"], float(np.mean(means or [0]))
