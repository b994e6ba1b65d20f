"""CSV and TSV."""

import csv
import io
import re
from collections.abc import Collection, Iterator

from rover_agent.catalog.reading.rows import (
    HeadingScore,
    Row,
    Table,
    below_headings,
    best_heading_row,
    bounded_rows,
    heading_index,
)
from rover_agent.errors import RoverError

_DELIMITERS = ",\t;|"
_SAMPLE_CHARACTERS = 200_000
_FIELD_LIMIT = 1 << 24
_QUOTED_BETWEEN_TABS = re.compile(r'(^|\t)"(?:[^"]++|"")*+"(\t|\r|$)', re.MULTILINE)


def read_delimited(text: str, file: str, expected: Collection[str]) -> Table:
    """The delimiter is the one that gives the best headings."""

    def score(delimiter: str) -> HeadingScore:
        sample = _Splitter(text[:_SAMPLE_CHARACTERS], delimiter, strict=False)
        return best_heading_row(sample.rows(), expected)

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
    width = splitter.widths[heading_index(rows, expected)] if rows else 0
    return below_headings(rows, file, expected, width)


class _Splitter:
    def __init__(self, text: str, delimiter: str, *, strict: bool) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), _FIELD_LIMIT))
        # Merchant feeds are not quoted, so a quote there is an inch mark.
        is_unquoted = delimiter == "\t" and not _QUOTED_BETWEEN_TABS.search(text)
        self._reader = csv.reader(
            io.StringIO(text, newline=""),
            delimiter=delimiter,
            quoting=csv.QUOTE_NONE if is_unquoted else csv.QUOTE_MINIMAL,
            skipinitialspace=True,
            strict=strict,
        )
        # Of each row given so far, counting its empty cells.
        self.widths: list[int] = []

    def rows(self) -> Iterator[Row]:
        line = 1
        try:
            for texts in self._reader:
                stripped = map(str.strip, texts)
                cells = {column: text for column, text in enumerate(stripped) if text}
                if cells:
                    self.widths.append(len(texts))
                    yield Row(line, cells)
                line = self._reader.line_num + 1
        except csv.Error as fault:
            raise csv.Error(f"line {line}: {fault}") from None
