"""The thresholds of many verdicts: those that all share, and each task's own."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from rover_agent.geo.display import fields_in_words, value_in_words
from rover_agent.geo.evaluation.statistics import Attempt
from rover_agent.geo.results import Verdict

# A name, with dots where it is nested, and a value in words.
Threshold = tuple[str, str]
_CHECKS = "checks"


@dataclass(frozen=True)
class Thresholds:
    shared: list[Threshold]
    # By the task's id: its checks, and whatever else is not the same in every verdict.
    by_task: dict[str, list[Threshold]]


def thresholds_of(attempts: Sequence[Attempt]) -> Thresholds:
    """Return the thresholds that the verdicts of `attempts` record."""
    # The dicts stand for sets that keep their order.
    seen: dict[str, dict[Threshold, None]] = defaultdict(dict)
    shared: dict[Threshold, None] | None = None
    for attempt in attempts:
        if attempt.verdict is None:
            continue
        general, checks = _recorded(attempt.verdict)
        seen[attempt.task.id] |= dict.fromkeys(checks) | general
        earlier = general if shared is None else shared
        shared = {threshold: None for threshold in earlier if threshold in general}
    common = shared or {}
    by_task = {task: [one for one in own if one not in common] for task, own in seen.items()}
    return Thresholds(list(common), by_task)


def _recorded(verdict: Verdict) -> tuple[dict[Threshold, None], list[Threshold]]:
    """The verdict's general thresholds, and the check of each item that has one."""
    # As JSON, a fresh verdict's tuples equal a stored one's lists.
    recorded = verdict.model_dump(mode="json", include={"thresholds"})["thresholds"]
    checks = [
        (f"check of item {number}", fields_in_words(check))
        for number, check in enumerate(recorded.pop(_CHECKS, ()), start=1)
        if check
    ]
    return dict.fromkeys(_flattened(recorded)), checks


def _flattened(values: Mapping[str, object], prefix: str = "") -> Iterator[Threshold]:
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value_in_words(value)
