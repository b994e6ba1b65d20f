"""An evaluation as one self-contained HTML page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from typing import Any

from jinja2 import Environment

from rover_agent.geo.display import STYLE, Card
from rover_agent.geo.evaluation import reporting
from rover_agent.geo.evaluation.statistics import Attempt, grouped
from rover_agent.geo.evaluation.thresholds import Threshold, thresholds_of
from rover_agent.geo.results import card_of
from rover_agent.geo.tasks import Task
from rover_agent.media.reports import cell_text

# An edit's three pictures take about 60 kB of the page.
_MAX_PICTURED = 300
_PICTURE_SIDE = 224
# A longer table opens on a click, unless it is the editors' own.
_MAX_OPEN_ROWS = 10

_PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Geoscience edits</title>
<style>
body { font: 15px/1.45 system-ui, sans-serif; max-width: 70rem; margin: 2rem auto; padding: 0 1rem;
 color: #1e1e1e; background: #fff; overflow-wrap: break-word }
summary { cursor: pointer }
summary h2, summary h3 { display: inline }
body > details { margin: 1.2rem 0 }
.figures { overflow-x: auto; margin: .6rem 0 1.2rem }
.figures table { border-collapse: collapse; font-size: 14px }
.figures th, .figures td { border-bottom: 1px solid #ddd; padding: .3rem .6rem; text-align: left }
.figures td + td { white-space: nowrap }
th { background: #f6f6f4 }
.task { border-top: 2px solid #bbb; padding-top: .5rem }
.own { font-size: 13px; color: #555; margin: .2rem 0 }
</style>
{{ card_style | safe }}
</head><body>
{% macro table(headings, rows) %}
<div class="figures"><table><tr>{% for name in headings %}<th>{{ name }}{% endfor %}
{% for row in rows %}<tr>{% for cell in row %}<td>{{ cell | text }}{% endfor %}{% endfor %}
</table></div>
{% endmacro %}
<h1>Geoscience edits</h1>
{% for line in summary %}<p>{{ line }}</p>{% endfor %}
<h2>Editors by category</h2>
<p>{{ category_legend }}</p>
{{ table(by_category[0], by_category[1:]) }}
{% for heading, rows in tables.items() if rows %}
<details{% if loop.first or rows | length <= max_open_rows %} open{% endif %}>
<summary><h2>{{ heading }}</h2></summary>
{{ table(rows[0], rows | map("cells")) }}
</details>
{% endfor %}
<details open><summary><h2>Thresholds</h2></summary>
{% if thresholds %}
<p>These held for every edit. Each task's checks are listed with it below.</p>
{{ table(["name", "value"], thresholds) }}
{% else %}
<p>No edit could be verified.</p>
{% endif %}
</details>
<h2>Edits</h2>
{% if left_out %}<p><b>{{ left_out }}</b></p>{% endif %}
{% for section in sections %}
<details class="task"{% if section.is_pictured %} open{% endif %}>
<summary><h3>{{ section.task.id }}</h3> ({{ section.task.category }}),
passed by {{ section.passed }} of {{ section.cards | length }}
{%- if not section.is_pictured %}. Its pictures are left out.{% endif %}</summary>
<p>{{ section.task.instruction }}</p>
{% for name, value in section.thresholds %}<p class="own">{{ name }}: {{ value }}</p>{% endfor %}
{% for card in section.cards %}{{ card.html() | safe }}{% endfor %}
</details>
{% endfor %}
</body></html>
"""


@dataclass(frozen=True)
class _Section:
    """One task, with every editor's output for it."""

    task: Task
    is_pictured: bool
    thresholds: list[Threshold]
    cards: list[Card]

    @property
    def passed(self) -> int:
        return sum(card.outcome == "passed" for card in self.cards)


def report_page(results: Mapping[str, Any], attempts: Sequence[Attempt]) -> str:
    """Return the report: the tables, the thresholds, and then each edit under its task."""
    ranks = {editor: rank for rank, editor in enumerate(results["editors"])}
    ranked = sorted(attempts, key=lambda attempt: ranks[attempt.editor])
    by_task = grouped(ranked, lambda attempt: attempt.task.id)
    pictured = _pictured_tasks(attempts, len(ranks))
    thresholds = thresholds_of(attempts)
    sections = [
        _Section(
            task=own[0].task,
            is_pictured=task_id in pictured,
            thresholds=thresholds.by_task.get(task_id, []),
            cards=[_card(attempt, is_pictured=task_id in pictured) for attempt in own],
        )
        for task_id, own in by_task.items()
    ]
    sections.sort(key=lambda section: not section.is_pictured)

    environment = Environment(autoescape=True, trim_blocks=True)
    environment.filters["text"] = cell_text
    environment.filters["cells"] = lambda row: row.values()
    return environment.from_string(_PAGE).render(
        card_style=STYLE,
        summary=reporting.summary_lines(results),
        category_legend=reporting.CATEGORY_LEGEND,
        by_category=reporting.category_table(results, between="\u2013"),
        tables=reporting.summary_tables(results),
        max_open_rows=_MAX_OPEN_ROWS,
        thresholds=thresholds.shared,
        left_out=_left_out(len(pictured), len(by_task)),
        sections=sections,
    )


def _pictured_tasks(attempts: Sequence[Attempt], editor_count: int) -> set[str]:
    """The ids of as many whole tasks as there is room for, taken from each category in turn."""
    by_category = grouped(attempts, lambda attempt: attempt.task.category)
    ids = [sorted({attempt.task.id for attempt in own}) for own in by_category.values()]
    in_turn = [task_id for task_id in chain.from_iterable(zip_longest(*ids)) if task_id]
    return set(in_turn[: max(1, _MAX_PICTURED // editor_count)])


def _left_out(pictured: int, tasks: int) -> str:
    if pictured == tasks:
        return ""
    return (
        f"Pictures are left out for {tasks - pictured} of the {tasks} tasks, to keep this file "
        "small. Those tasks come last, with all their measurements. To see their pictures, "
        "evaluate fewer tasks or editors."
    )


def _card(attempt: Attempt, *, is_pictured: bool) -> Card:
    if attempt.verdict is None:
        return Card(attempt.editor, "failed", attempt.problem, figures=[], items=[], measures=[])
    card = card_of(attempt.verdict, _PICTURE_SIDE if is_pictured else None)
    # The page gives the version and the judge once.
    return replace(card, title=attempt.editor, footnote="")
