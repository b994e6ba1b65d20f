"""An evaluation as tables."""

from collections.abc import Mapping, Sequence
from typing import Any

from rover_agent.geo.evaluation.statistics import Attempt
from rover_agent.geo.results import SCORES, in_words
from rover_agent.media.reports import Picture, Report, Row

_MAX_PICTURED = 300
_PICTURE_SIDE = 200


def _span(low: float, high: float) -> str:
    return f"{100 * low:.0f}" if low == high else f"{100 * low:.0f} to {100 * high:.0f}"


def _with_interval(estimate: Mapping[str, Any] | None) -> str:
    if not estimate:
        return "-"
    return f"{100 * estimate['mean']:.0f} ({_span(*estimate['interval'])})"


def _percent(share: float | None) -> float | None:
    return None if share is None else round(100 * share, 1)


def summary_row(summary: Mapping[str, Any]) -> Row:
    """Return a summary of attempts as a row to read, with intervals in brackets."""
    strict = summary["strict_accuracy"]
    bounds = _span(strict["lower"], strict["upper"])
    return {
        "strict accuracy": f"{bounds} ({_span(*strict['interval'])})",
        **{name: _with_interval(summary[name]) for name in SCORES},
        **{name: summary[name] for name in ("tasks", "missing", "undecided")},
    }


def attempt_rows(attempts: Sequence[Attempt]) -> list[Row]:
    """Return a row for each attempt, by task and then by editor."""
    ordered = sorted(attempts, key=lambda attempt: (attempt.task.id, attempt.editor))
    return [
        _attempt_row(attempt, is_pictured=number < _MAX_PICTURED)
        for number, attempt in enumerate(ordered)
    ]


def _attempt_row(attempt: Attempt, *, is_pictured: bool) -> Row:
    verdict = attempt.verdict
    results = verdict.items + verdict.measures if verdict else []
    doubts = [result for result in results if result.answer != "yes"]
    picture = None
    if verdict and is_pictured:
        located = (doubt for doubt in doubts if doubt.evidence.mask_png or doubt.evidence.boxes)
        picture = verdict.show(next(located, None))
    reasons = "\n".join(f"{doubt.question} {doubt.reason}" for doubt in doubts)
    return {
        "edit": Picture.of(picture, _PICTURE_SIDE),
        "task": attempt.task.id,
        "category": attempt.task.category,
        "editor": attempt.editor,
        "verdict": in_words(verdict) if verdict else "failed",
        **{name: _percent(attempt.score(name)) for name in SCORES},
        "why": attempt.problem or reasons,
    }


def group_rows(results: Mapping[str, Any], grouping: str) -> list[Row]:
    """Return a row for each editor and group. `grouping` is "category" or "task_type"."""
    return [
        {"editor": editor, grouping: group, **summary_row(summary)}
        for editor, overall in results["editors"].items()
        for group, summary in overall[f"by_{grouping}"].items()
    ]


def summary_csv(results: Mapping[str, Any]) -> Report:
    """Return the summaries as numbers alone, from 0 to 100, for a spreadsheet."""
    rows: list[Row] = []
    for editor, overall in results["editors"].items():
        rows.append({"editor": editor, "by": "all", "group": "", **_numbers(overall)})
        for grouping in ("category", "task_type"):
            for group, summary in overall[f"by_{grouping}"].items():
                rows.append({"editor": editor, "by": grouping, "group": group, **_numbers(summary)})
    return Report("", [], {"": rows})


def _numbers(summary: Mapping[str, Any]) -> Row:
    strict = summary["strict_accuracy"]
    shares = {
        "strict_lower": strict["lower"],
        "strict_upper": strict["upper"],
        "strict_ci_low": strict["interval"][0],
        "strict_ci_high": strict["interval"][1],
    }
    for name in SCORES:
        if summary[name]:
            low, high = summary[name]["interval"]
            shares[name] = summary[name]["mean"]
            shares[f"{name}_ci_low"] = low
            shares[f"{name}_ci_high"] = high
    percentages = {column: _percent(share) for column, share in shares.items()}
    return {"tasks": summary["tasks"], **percentages}


def _rating_rows(errors: Mapping[str, Any]) -> list[Row]:
    rows: list[Row] = []
    for name, error in errors.items():
        mae = None if error["mae"] is None else 100 * error["mae"]
        rows.append({"score": name, "mean absolute error": mae, "rated": error["rated"]})
    return rows


def report_of(results: Mapping[str, Any], attempts: Sequence[Attempt]) -> Report:
    """Return the whole report. Its last table has a row for each attempt."""
    tables: dict[str, Sequence[Row]] = {}
    tables["Editors"] = [
        {"editor": editor, **summary_row(overall)} for editor, overall in results["editors"].items()
    ]
    tables["By category"] = group_rows(results, "category")
    tables["Pairs of editors"] = [
        {**pair, "difference": _with_interval(pair["difference"])} for pair in results["pairs"]
    ]
    if "against_ratings" in results:
        tables["Against people's ratings"] = _rating_rows(results["against_ratings"])
    tables["By task type"] = group_rows(results, "task_type")
    tables["Edits"] = attempt_rows(attempts)
    summary = [
        "Scores run from 0 to 100, with 95% intervals in brackets. Strict accuracy is a range "
        "where some tasks are undecided. A missing output has failed.",
        f"Judge: {results['judge'] or 'none'}. The thresholds are rover-agent's own, so these are "
        "not GeoR-Bench scores.",
        *results["warnings"],
    ]
    return Report("Geoscience edits", summary, tables)
