"""CSV and TSV."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace

from rover_agent.errors import RoverError
from rover_agent.tabular.rows import (
    HeadingScore,
    HeadingTest,
    Row,
    Table,
    below_headings,
    best_heading_row,
    bounded_rows,
    heading_index,
)

_DELIMITERS = ",\t;|"
_SAMPLE_CHARACTERS = 200_000
_FIELD_LIMIT = 1 << 24
_LISTED_LINES = 5
_QUOTED_BETWEEN_TABS = re.compile(r'(^|\t)"(?:[^"]++|"")*+"(\t|\r|$)', re.MULTILINE)


def read_delimited(text: str, file: str, is_heading: HeadingTest) -> Table:
    """Return the table in `text`, split at the delimiter that gives the best headings."""

    def score(delimiter: str) -> HeadingScore:
        sample = _Splitter(text[:_SAMPLE_CHARACTERS], delimiter, strict=False)
        return best_heading_row(sample.rows(), is_heading)

    try:
        delimiter = max(_DELIMITERS, key=score)
        # Strict reading would refuse padding after a closing quote.
        unpadded = re.sub(rf'" +(?=[{delimiter}\r\n]|$)', '"', text)
        splitter = _Splitter(unpadded, delimiter, strict=True)
        rows = bounded_rows(splitter.rows(), file)
    except csv.Error as fault:
        raise RoverError(
            f"{file} has a stray or unclosed quote ({fault}). Mend it, or export the file again."
        ) from None
    # Cells under a blank heading at the end are in the table, not beyond it.
    width = splitter.widths[heading_index(rows, is_heading)] if rows else 0
    table = below_headings(rows, file, is_heading, width)
    if delimiter == "\t":
        return _with_stray_quotes_undone(table, splitter.enclosing, file)
    # Prose is full of commas, so here only the user can tell.
    suspects = [
        line for line, lines in splitter.enclosing.items() if _are_rows(lines, delimiter, width)
    ]
    return replace(table, warnings=_stray_quote_warnings(suspects, file))


def _with_stray_quotes_undone(table: Table, enclosing: dict[int, list[str]], file: str) -> Table:
    """Two stray quotes, such as inch marks, make one cell of all that lies between them."""
    rows: list[Row] = []
    undone = []
    suspects = []
    for row in table.rows:
        lines = enclosing.get(row.line, [])
        if lines and _are_rows(lines, "\t", len(table.headings)):
            undone.append(row.line)
            rows.extend(_unquoted_rows(lines, row.line))
            continue
        rows.append(row)
        # A row may leave out its last cells, but not its first.
        if len(lines) > 1 and all(line.find("\t") > 0 for line in lines if line.strip()):
            suspects.append(row.line)
    warnings = _stray_quote_warnings(suspects, file)
    if undone:
        warnings.append(
            f"{file}, line {_listed(undone)}: a stray quote would join cells or rows, so it was "
            "read as part of the text. Check it."
        )
    return Table(table.headings, bounded_rows(rows, file), warnings=warnings)


def _are_rows(lines: list[str], delimiter: str, width: int) -> bool:
    """Whether each line would fit the headings if its quotes were only text."""
    return all(line.count(delimiter) + 1 == width for line in lines if line.strip())


def _unquoted_rows(lines: list[str], first_line: int) -> Iterator[Row]:
    for number, line in enumerate(lines, start=first_line):
        yield _row(number, line.split("\t"))


def _stray_quote_warnings(lines: list[int], file: str) -> list[str]:
    if not lines:
        return []
    return [
        f"{file}, line {_listed(lines)}: a quoted cell holds what looks like further rows. If "
        "the quote is a stray one, remove it, since those rows were read as part of that cell."
    ]


def _listed(lines: list[int]) -> str:
    shown = ", ".join(map(str, lines[:_LISTED_LINES]))
    others = len(lines) - _LISTED_LINES
    return f"{shown} and {others} more" if others > 0 else shown


def _row(line: int, texts: list[str]) -> Row:
    stripped = map(str.strip, texts)
    return Row(line, {column: text for column, text in enumerate(stripped) if text})


class _Splitter:
    def __init__(self, text: str, delimiter: str, *, strict: bool) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), _FIELD_LIMIT))
        # Merchant feeds are not quoted, so a quote there is an inch mark.
        is_unquoted = delimiter == "\t" and not _QUOTED_BETWEEN_TABS.search(text)
        self._delimiter = delimiter
        self._lines_of_row: list[str] = []
        self._reader = csv.reader(
            self._lines(text),
            delimiter=delimiter,
            quoting=csv.QUOTE_NONE if is_unquoted else csv.QUOTE_MINIMAL,
            skipinitialspace=True,
            strict=strict,
        )
        # Of each row given so far, counting its empty cells.
        self.widths: list[int] = []
        # The lines of each row whose quotes may enclose more than one cell, by its first line.
        self.enclosing: dict[int, list[str]] = {}

    def _lines(self, text: str) -> Iterator[str]:
        for line in io.StringIO(text, newline=""):
            self._lines_of_row.append(line)
            yield line

    def _may_enclose_cells(self, texts: list[str]) -> bool:
        is_unusual = self._delimiter == "\t" or len(self._lines_of_row) > 1
        return is_unusual and any(self._delimiter in text for text in texts)

    def rows(self) -> Iterator[Row]:
        line = 1
        try:
            for texts in self._reader:
                if self._may_enclose_cells(texts):
                    self.enclosing[line] = self._lines_of_row
                self._lines_of_row = []
                row = _row(line, texts)
                if row.cells:
                    self.widths.append(len(texts))
                    yield row
                line = self._reader.line_num + 1
        except csv.Error as fault:
            raise csv.Error(f"line {line}: {fault}") from None
