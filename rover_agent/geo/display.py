"""One edit as HTML, for a notebook or a report. Whatever a task or a judge wrote stays text."""

import base64
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from jinja2 import Environment, Template

# It sets no colour of text or paper, so that it suits a dark notebook too.
STYLE = """<style>
.rover-edit { font: 14px/1.4 system-ui, sans-serif; max-width: 70rem; margin: .8em 0 1.4em }
.rover-edit p { margin: .3em 0; overflow-wrap: anywhere }
.rover-edit .pictures { display: grid; grid-auto-flow: column; gap: 8px; margin: .4em 0;
 grid-auto-columns: minmax(0, max-content) }
.rover-edit figure { margin: 0 }
.rover-edit img { display: block; max-width: 100%; margin: 0 }
.rover-edit figcaption { width: 0; min-width: 100% }
.rover-edit figcaption, .rover-edit small { font-size: 12px; opacity: .8 }
.rover-edit table { border-collapse: collapse; table-layout: fixed; width: 100%; margin: 0;
 font-size: 13px }
.rover-edit table th, .rover-edit table td { border-bottom: 1px solid #8884; padding: .25em .6em;
 text-align: left; vertical-align: top; overflow-wrap: anywhere; white-space: normal }
.rover-edit th:nth-child(1) { width: 6em }
.rover-edit th:nth-child(3) { width: 14% }
.rover-edit th:nth-child(5) { width: 20% }
.rover-edit summary { cursor: pointer; margin: .3em 0; display: list-item }
.rover-edit .yes, .rover-edit .passed { color: #1f883d; font-weight: 600 }
.rover-edit .no, .rover-edit .failed { color: #d93a30; font-weight: 600 }
.rover-edit .unknown, .rover-edit .undecided { color: #a86e00; font-weight: 600 }
</style>"""

# A report may hold 100,000 rows, so their optional end tags are left out.
_CARD = """
{% macro table(results) %}
<table><tr><th>answer<th>question<th>value<th>why<th>decided by
{% for result in results %}
<tr><td class="{{ result.answer }}">{{ result.answer }}<td>{{ result.question }}
{% if result.weight != 1 %}<small>(weight {{ result.weight | number }})</small>{% endif %}
<td>{% if result.value is not none %}{{ result.value | number }} {{ result.unit }}{% endif %}
<td>{{ result.reason }}<td>{{ result.decided_by or "-" }}
{% if result.chosen_by %}<br><small>chosen by {{ choosers[result.chosen_by] }}</small>{% endif %}
{% if result.check %}<br><small>{{ result.check | fields }}</small>{% endif %}
{% endfor %}
</table>
{% endmacro %}
<div class="rover-edit tex2jax_ignore mathjax_ignore">
<p><b>{{ card.title }}</b>: <span class="{{ card.outcome }}">{{ card.outcome }}</span>.
{{ card.summary }}</p>
{% if card.figures %}
<div class="pictures">
{% for caption, jpeg in card.figures %}
<figure><img alt="{{ caption }}" src="data:image/jpeg;base64,{{ jpeg | base64 }}">
<figcaption>{{ caption }}</figcaption></figure>
{% endfor %}
</div>
{% endif %}
{% set shown = card.items + card.measures | rejectattr("answer", "eq", "yes") | list %}
{% set folded = card.measures | selectattr("answer", "eq", "yes") | list %}
{% if shown %}{{ table(shown) }}{% endif %}
{% if folded %}
<details><summary>Guards and measures that passed: {{ folded | length }}</summary>
{{ table(folded) }}</details>
{% endif %}
{% if card.footnote %}<p><small>{{ card.footnote }}</small></p>{% endif %}
</div>
"""
_CHOOSERS = {"task": "the task", "rule": "a rule", "judge": "the judge"}


class Figure(NamedTuple):
    caption: str
    jpeg: bytes


@dataclass(frozen=True)
class Card:
    """What is shown of one edit."""

    title: str
    # "passed", "failed" or "undecided".
    outcome: str
    summary: str
    figures: Sequence[Figure]
    # Each has the fields of an `ItemResult`.
    items: list[dict[str, Any]]
    measures: list[dict[str, Any]]
    footnote: str = ""

    def html(self) -> str:
        """Return the card's markup, which needs `STYLE` somewhere on its page."""
        return _template().render(card=self, choosers=_CHOOSERS)


def value_in_words(value: object) -> str:
    """Return a JSON value as it would be written in a task."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def fields_in_words(fields: Mapping[str, object]) -> str:
    """Return a line such as "type: rotation, sense: clockwise", without what is not set."""
    given = {name: value for name, value in fields.items() if value is not None}
    return ", ".join(f"{name}: {value_in_words(value)}" for name, value in given.items())


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


@cache
def _template() -> Template:
    environment = Environment(autoescape=True, trim_blocks=True)
    environment.filters["number"] = _number
    environment.filters["fields"] = fields_in_words
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    return environment.from_string(_CARD)
