"""An evaluation as tables."""

from collections.abc import Mapping, Sequence
from typing import Any

from rover_agent.geo.evaluation.statistics import Attempt
from rover_agent.geo.results import SCORES, in_words
from rover_agent.media.reports import Picture, Report, Row

_PICTURED = 300


def _span(low: float, high: float) -> str:
    return f"{100 * low:.0f}" if low == high else f"{100 * low:.0f} to {100 * high:.0f}"


def _with_interval(found: Mapping[str, Any] | None) -> str:
    return f"{100 * found['mean']:.0f} ({_span(*found['interval'])})" if found else "-"


def summary_row(own: Mapping[str, Any]) -> Row:
    strict = own["strict_accuracy"]
    bounds = _span(strict["lower"], strict["upper"])
    return {
        "strict accuracy": f"{bounds} ({_span(*strict['interval'])})",
        **{name: _with_interval(own[name]) for name in SCORES},
        **{name: own[name] for name in ("tasks", "missing", "undecided")},
    }


def attempt_rows(attempts: Sequence[Attempt]) -> list[Row]:
    rows: list[Row] = []
    for number, one in enumerate(sorted(attempts, key=lambda a: (a.task.id, a.editor))):
        verdict = one.verdict
        doubts = (
            [o for o in verdict.items + verdict.measures if o.answer != "yes"] if verdict else []
        )
        shown = next((o for o in doubts if o.evidence.mask_png or o.evidence.boxes), None)
        rows.append(
            {
                "edit": Picture.of(
                    verdict.show(shown) if verdict and number < _PICTURED else None, 200
                ),
                "task": one.task.id,
                "category": one.task.category,
                "editor": one.editor,
                "verdict": in_words(verdict) if verdict else "failed",
                **{n: None if (s := one.score(n)) is None else round(100 * s, 1) for n in SCORES},
                "why": one.problem or "\n".join(f"{o.question} {o.reason}" for o in doubts),
            }
        )
    return rows


def group_rows(results: Mapping[str, Any], grouping: str) -> list[Row]:
    return [
        {"editor": editor, grouping: group, **summary_row(own)}
        for editor, whole in results["editors"].items()
        for group, own in whole[f"by_{grouping}"].items()
    ]


def summary_csv(results: Mapping[str, Any]) -> Report:
    """Numbers alone, from 0 to 100, for a spreadsheet."""
    rows: list[Row] = []
    for editor, whole in results["editors"].items():
        groups = [("all", "", whole)]
        groups += [
            (by, n, own) for by in ("category", "task_type") for n, own in whole[f"by_{by}"].items()
        ]
        for by, name, own in groups:
            strict = own["strict_accuracy"]
            shares = {"strict_lower": strict["lower"], "strict_upper": strict["upper"]}
            shares |= dict(
                zip(("strict_ci_low", "strict_ci_high"), strict["interval"], strict=True)
            )
            for score in (score for score in SCORES if own[score]):
                ends = dict(
                    zip(
                        (f"{score}_ci_low", f"{score}_ci_high"), own[score]["interval"], strict=True
                    )
                )
                shares |= {score: own[score]["mean"], **ends}
            numbers = {column: round(100 * share, 1) for column, share in shares.items()}
            rows.append(
                {"editor": editor, "by": by, "group": name, "tasks": own["tasks"], **numbers}
            )
    return Report("", [], {"": rows})


def report_of(results: Mapping[str, Any], attempts: Sequence[Attempt]) -> Report:
    tables: dict[str, Sequence[Row]] = {
        "Editors": [
            {"editor": name, **summary_row(own)} for name, own in results["editors"].items()
        ],
        "By category": group_rows(results, "category"),
        "Pairs of editors": [
            {**pair, "difference": _with_interval(pair["difference"])} for pair in results["pairs"]
        ],
    }
    if "against_ratings" in results:
        tables["Against people's ratings"] = [
            {
                "score": name,
                "mean absolute error": own["mae"] and 100 * own["mae"],
                "rated": own["rated"],
            }
            for name, own in results["against_ratings"].items()
        ]
    tables |= {"By task type": group_rows(results, "task_type"), "Edits": attempt_rows(attempts)}
    summary = [
        "Scores run from 0 to 100, with 95% intervals in brackets. Strict accuracy is a range "
        "where some tasks are undecided. A missing output has failed.",
        f"Judge: {results['judge'] or 'none'}. The thresholds are rover-agent's own, so these are "
        "not GeoR-Bench scores.",
        *results["warnings"],
    ]
    return Report("Geoscience edits", summary, tables)
