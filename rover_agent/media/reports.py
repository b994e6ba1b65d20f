"""Reports as one self-contained HTML file, or as CSV. Whatever a cell holds stays text."""

import base64
import csv
import io
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from jinja2 import Environment
from PIL import Image

from rover_agent.errors import RoverError
from rover_agent.files import replace_atomically
from rover_agent.media.decode import encode, reduced

_PICTURE_SIDE = 420
_PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{{ title }}</title>
<style>
body { font: 15px/1.45 system-ui, sans-serif; margin: 2rem; color: #1e1e1e; background: #fff }
table { border-collapse: collapse; margin-bottom: 2rem }
th, td { border-bottom: 1px solid #ddd; padding: .45rem .8rem; text-align: left;
 vertical-align: top; max-width: 18rem; overflow-wrap: break-word; white-space: pre-line }
td:last-child { min-width: 12rem }
th { background: #f6f6f4; position: sticky; top: 0 }
img { max-width: 280px; max-height: 220px; display: block }
.good { color: #17692f } .bad { color: #b3261e } .unsure { color: #8a5a00 }
.good, .bad, .unsure { font-weight: 600 }
</style></head><body>
<h1>{{ title }}</h1>
{% for line in summary %}<p>{{ line }}</p>
{% endfor %}{% for heading, columns, rows in tables %}
{% if heading %}<h2>{{ heading }}</h2>{% endif %}
{% if rows %}<table><thead><tr>{% for name in columns %}<th>{{ name }}</th>{% endfor %}</tr></thead>
<tbody>{% for row in rows %}<tr>{% for text, picture, tone in row -%}
<td{% if tone %} class="{{ tone }}"{% endif %}>
{%- if picture %}<img alt="{{ text }}" src="data:image/jpeg;base64,{{ picture }}">
{%- else %}{{ text }}{% endif %}</td>{% endfor %}</tr>
{% endfor %}</tbody></table>{% else %}<p>None.</p>{% endif %}
{% endfor %}</body></html>
"""
_TONES = {
    **dict.fromkeys(("good", "passed", "matched", "found"), "good"),
    **dict.fromkeys(("defective", "failed", "missing", "forbidden", "unreadable"), "bad"),
    **dict.fromkeys(("retake", "doubtful", "unknown", "undecided"), "unsure"),
}


@dataclass(frozen=True)
class Picture:
    """Compressed at once, so that a long report does not hold every image."""

    jpeg: bytes

    @classmethod
    def of(cls, image: Image.Image | None, side: int = _PICTURE_SIDE) -> "Picture":
        return cls(b"" if image is None else encode(reduced(image, side), "JPEG", quality=80))


Row = Mapping[str, object]


@dataclass(frozen=True)
class Report:
    title: str
    summary: Sequence[str]
    # By heading. CSV holds the last table, without its pictures.
    tables: Mapping[str, Sequence[Row]] = field(default_factory=dict)

    def save(self, path: str | os.PathLike[str]) -> Path:
        target = checked_report_path(path)
        text = "\ufeff" + self._csv() if target.suffix.lower() == ".csv" else self._html()
        try:
            replace_atomically(target, text.encode(errors="backslashreplace"))
        except OSError as fault:
            raise RoverError(
                f"{target} cannot be written ({fault.strerror}). Choose another place."
            ) from fault
        return target

    def _html(self) -> str:
        tables = [
            (heading, columns, [[_cell(name, row.get(name)) for name in columns] for row in rows])
            for heading, rows in self.tables.items()
            for columns in [_columns(rows)]
        ]
        page = Environment(autoescape=True).from_string(_PAGE)
        return page.render(title=self.title, summary=self.summary, tables=tables)

    def _csv(self) -> str:
        rows, out = [*self.tables.values()][-1], io.StringIO()
        pictured = {name for row in rows for name, v in row.items() if isinstance(v, Picture)}
        columns = [name for name in _columns(rows) if name not in pictured]
        writer = csv.writer(out)
        writer.writerow(map(_inert, columns))
        writer.writerows([_inert(row.get(name)) for name in columns] for row in rows)
        return out.getvalue()


def checked_report_path(path: str | os.PathLike[str]) -> Path:
    if (target := Path(path).expanduser()).suffix.lower() not in (".html", ".htm", ".csv"):
        raise RoverError(f"A report is an .html or a .csv file; got {path}.")
    return target


def _columns(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row))


def _text(value: object) -> str:
    if isinstance(value, tuple):  # a box
        return " ".join(f"{corner:.0f}" for corner in value)
    return (
        "" if value is None else f"{round(value, 3):g}" if isinstance(value, float) else str(value)
    )


def _cell(column: str, value: object) -> tuple[str, str, str]:
    if isinstance(value, Picture):
        return column if value.jpeg else "", base64.b64encode(value.jpeg).decode(), ""
    return _text(value), "", _TONES.get(str(value), "") if column == "verdict" else ""


def _inert(value: object) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    text = _text(value)
    is_formula = re.match(r"\s*[=+\-@]|[\t\r]", text) and not re.fullmatch(r"-[\d.,]+", text)
    return f"'{text}" if is_formula else text
