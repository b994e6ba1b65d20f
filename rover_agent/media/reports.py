"""Reports as one self-contained HTML file, or as CSV. Whatever a cell holds stays text."""

import base64
import csv
import io
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment
from PIL import Image

from rover_agent.errors import RoverError
from rover_agent.files import replace_atomically
from rover_agent.media.decode import encode, reduced

_PICTURE_SIDE = 420
_PICTURE_QUALITY = 80
_SUFFIXES = (".html", ".htm", ".csv")
# Without it, Excel does not read a CSV file as UTF-8.
_BYTE_ORDER_MARK = "\ufeff"
_FORMULA_START = re.compile(r"\s*[=+\-@]|[\t\r]")
_NEGATIVE_NUMBER = re.compile(r"-[\d.,]+")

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
@media screen and (max-width: 40rem) {
 body { margin: 1rem; overflow-wrap: anywhere }
 thead, td:empty { display: none }
 table, tbody, tr { display: block }
 tr { border-bottom: 1px solid #ddd; padding: .6rem 0 }
 td { display: flex; gap: .8rem; max-width: none; padding: .1rem 0; border: 0;
  overflow-wrap: anywhere }
 td::before { content: attr(data-column); flex: 0 0 7rem; color: #5d6168 }
 td:has(img)::before { content: none }
}
</style></head><body>
<h1>{{ title }}</h1>
{% for line in summary %}<p>{{ line }}</p>
{% endfor %}{% for heading, columns, rows in tables %}
{% if heading %}<h2>{{ heading }}</h2>{% endif %}
{% if rows %}<table><thead><tr>{% for name in columns %}<th>{{ name }}</th>{% endfor %}</tr></thead>
<tbody>{% for row in rows %}<tr>{% for text, picture, tone in row -%}
<td data-column="{{ columns[loop.index0] }}"{% if tone %} class="{{ tone }}"{% endif %}>
{%- if picture %}<img alt="{{ text }}" src="data:image/jpeg;base64,{{ picture }}">
{%- else %}{{ text }}{% endif %}</td>{% endfor %}</tr>
{% endfor %}</tbody></table>{% else %}<p>None.</p>{% endif %}
{% endfor %}</body></html>
"""
# The page's CSS classes, and the verdicts that each one colours.
_VERDICTS_BY_TONE = {
    "good": ("good", "passed", "matched", "found"),
    "bad": ("defective", "failed", "missing", "forbidden", "unreadable"),
    "unsure": ("retake", "doubtful", "unknown", "undecided"),
}


@dataclass(frozen=True)
class Picture:
    """A cell's picture. It is compressed at once, so that a long report holds no full image."""

    jpeg: bytes

    @classmethod
    def of(cls, image: Image.Image | None, side: int = _PICTURE_SIDE) -> "Picture":
        """Return the image reduced to `side` pixels, or an empty picture for None."""
        if image is None:
            return cls(b"")
        return cls(encode(reduced(image, side), "JPEG", quality=_PICTURE_QUALITY))


# A table's cells, by the name of their column.
Row = Mapping[str, object]


@dataclass(frozen=True)
class Report:
    """A title, some lines of summary, and tables."""

    title: str
    summary: Sequence[str]
    # By heading. CSV holds the last table, without its pictures.
    tables: Mapping[str, Sequence[Row]] = field(default_factory=dict)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the report as HTML or CSV, as the suffix of `path` says, and return the path."""
        target = checked_report_path(path)
        text = self._csv() if target.suffix.lower() == ".csv" else self._html()
        write_report(target, text)
        return target

    def _html(self) -> str:
        tables = []
        for heading, rows in self.tables.items():
            columns = _columns(rows)
            cells = [_html_row(row, columns) for row in rows]
            tables.append((heading, columns, cells))
        page = Environment(autoescape=True).from_string(_PAGE)
        return page.render(title=self.title, summary=self.summary, tables=tables)

    def _csv(self) -> str:
        rows = list(self.tables.values())[-1]
        columns = [name for name in _columns(rows) if not _has_pictures(rows, name)]
        text = io.StringIO()
        writer = csv.writer(text)
        writer.writerow(_csv_cell(name) for name in columns)
        for row in rows:
            writer.writerow(_csv_cell(row.get(name)) for name in columns)
        return _BYTE_ORDER_MARK + text.getvalue()


def write_report(target: Path, text: str) -> None:
    """Write `text` whole or not at all."""
    try:
        replace_atomically(target, text.encode(errors="backslashreplace"))
    except OSError as fault:
        raise RoverError(
            f"{target} cannot be written ({fault.strerror}). Choose another place."
        ) from fault


def checked_report_path(path: str | os.PathLike[str]) -> Path:
    """Return the path with `~` expanded, or refuse it if no report has its suffix."""
    target = Path(path).expanduser()
    if target.suffix.lower() not in _SUFFIXES:
        raise RoverError(f"A report is an .html or a .csv file; got {path}.")
    return target


def _columns(rows: Sequence[Row]) -> list[str]:
    """Every column that any row has, in the order that they first appear."""
    return list(dict.fromkeys(name for row in rows for name in row))


def _has_pictures(rows: Sequence[Row], column: str) -> bool:
    return any(isinstance(row.get(column), Picture) for row in rows)


def cell_text(value: object) -> str:
    """Return a cell's value as a table shows it."""
    if value is None:
        return ""
    if isinstance(value, tuple):  # a box
        return " ".join(f"{corner:.0f}" for corner in value)
    if isinstance(value, float):
        return f"{round(value, 3):g}"
    return str(value)


class _HtmlCell(NamedTuple):
    # With a picture, this is its alternative text.
    text: str
    base64_jpeg: str = ""
    tone: str = ""


def _html_row(row: Row, columns: Sequence[str]) -> list[_HtmlCell]:
    return [_html_cell(column, row.get(column)) for column in columns]


def _html_cell(column: str, value: object) -> _HtmlCell:
    if isinstance(value, Picture):
        if not value.jpeg:
            return _HtmlCell("")
        return _HtmlCell(column, base64_jpeg=base64.b64encode(value.jpeg).decode())
    if column == "verdict":
        return _HtmlCell(cell_text(value), tone=_tone(str(value)))
    return _HtmlCell(cell_text(value))


def _tone(verdict: str) -> str:
    for tone, verdicts in _VERDICTS_BY_TONE.items():
        if verdict in verdicts:
            return tone
    return ""


def _csv_cell(value: object) -> str:
    """A spreadsheet would run a cell that starts like a formula, unless a quote comes first."""
    text = cell_text(value)
    if _FORMULA_START.match(text) and not _NEGATIVE_NUMBER.fullmatch(text):
        return f"'{text}"
    return text
