"""An evaluation as tables."""

from collections.abc import Mapping, Sequence
from typing import Any

from rover_agent.geo.evaluation.statistics import Attempt
from rover_agent.geo.results import SCORES, in_words
from rover_agent.media.reports import Report, Row

CATEGORY_LEGEND = (
    "Strict accuracy in percent: the share of edits that passed. Where some are undecided, "
    "a range counts them as failed and as passed."
)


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


def category_table(results: Mapping[str, Any], between: str) -> list[list[str]]:
    """Return the headings, a row of strict accuracies for each editor, and the numbers of tasks.

    `between` joins a lower and an upper bound.
    """
    # Every editor has every task, so any of them gives the categories and the counts.
    first = next(iter(results["editors"].values()))
    table = [["editor", *first["by_category"], "overall"]]
    for editor, overall in results["editors"].items():
        cells = [_bounds(summary, between) for summary in _by_column(overall)]
        table.append([editor, *cells])
    table.append(["number of tasks", *(str(summary["tasks"]) for summary in _by_column(first))])
    return table


def _by_column(overall: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    return [*overall["by_category"].values(), overall]


def _bounds(summary: Mapping[str, Any], between: str) -> str:
    strict = summary["strict_accuracy"]
    lower = f"{100 * strict['lower']:.1f}"
    upper = f"{100 * strict['upper']:.1f}"
    return f"{lower}{between}{upper}" if summary["undecided"] else lower


def _why(attempt: Attempt) -> str:
    """Each question that did not get a yes, with its reason."""
    if attempt.verdict is None:
        return attempt.problem
    results = attempt.verdict.items + attempt.verdict.measures
    doubts = [result for result in results if result.answer != "yes"]
    return "\n".join(f"{doubt.question} {doubt.reason}" for doubt in doubts)


def edit_record(attempt: Attempt) -> dict[str, Any]:
    """Return an attempt as plain JSON, with its scores as fractions."""
    fields = attempt.verdict.as_json() if attempt.verdict else {}
    return {
        "editor": attempt.editor,
        "task": attempt.task.id,
        "category": attempt.task.category,
        "passed": attempt.passed,
        **{name: attempt.score(name) for name in SCORES},
        "reasoning_bounds": fields.get("reasoning_bounds", [0.0, 0.0]),
        "why": _why(attempt),
        "items": fields.get("items", []),
    }


def edits_csv(attempts: Sequence[Attempt]) -> Report:
    """Return a row for each attempt, by task and then by editor, for a spreadsheet."""
    ordered = sorted(attempts, key=lambda attempt: (attempt.task.id, attempt.editor))
    return Report("", [], {"": [_attempt_row(attempt) for attempt in ordered]})


def _attempt_row(attempt: Attempt) -> Row:
    return {
        "task": attempt.task.id,
        "category": attempt.task.category,
        "editor": attempt.editor,
        "verdict": in_words(attempt.verdict) if attempt.verdict else "failed",
        **{name: _percent(attempt.score(name)) for name in SCORES},
        "why": _why(attempt),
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


def summary_tables(results: Mapping[str, Any]) -> dict[str, Sequence[Row]]:
    """Return the tables of scores and intervals, by their headings."""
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
    return tables


def provenance(results: Mapping[str, Any]) -> str:
    """Return the sentences that say what reached these results."""
    return (
        f"Verified by rover-agent {results['version']}. Judge: {results['judge'] or 'none'}. "
        "The thresholds are rover-agent's own, so these are not GeoR-Bench scores."
    )


def summary_lines(results: Mapping[str, Any]) -> list[str]:
    """Return the paragraphs with which the report begins."""
    return [
        provenance(results),
        "Scores run from 0 to 100, with 95% intervals in brackets. Strict accuracy is a range "
        "where some tasks are undecided. A missing output has failed.",
        *results["warnings"],
    ]
