"""A table's rows, and finding the one that holds its headings."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from rover_agent.errors import RoverError
from rover_agent.limits import MAX_BYTES, MAX_HEADING_CHARACTERS, MAX_ROWS
from rover_agent.tabular.cells import plain

_TITLE_ROWS = 30
_LONGEST_KNOWN_HEADING = 80

# Says whether a text, in its `plain` form, is a heading that the caller knows.
HeadingTest = Callable[[str], bool]


class Row(NamedTuple):
    line: int
    # By column. Empty cells are left out, so a wide and sparse file costs only what it holds.
    cells: dict[int, str]

    def cell(self, column: int | None) -> str:
        return "" if column is None else self.cells.get(column, "")


@dataclass(frozen=True)
class Table:
    headings: list[str]
    rows: list[Row]
    # The encoding of a file that is not Unicode, whether it was given or assumed.
    encoding: str | None = None
    warnings: list[str] = field(default_factory=list)


class HeadingScore(NamedTuple):
    """How much a row looks like headings. Of equal rows, the earliest scores highest."""

    known: int
    filled: int
    earliness: int


def bounded_rows(rows: Iterable[Row], file: str) -> list[Row]:
    """Return the rows that hold something, or refuse a table that is too large."""
    kept: list[Row] = []
    characters = 0
    for row in rows:
        if row.cells:
            kept.append(row)
        characters += sum(map(len, row.cells.values()))
        if len(kept) > MAX_ROWS or characters > MAX_BYTES:
            raise RoverError(
                f"{file} has over {MAX_ROWS:,} rows or {MAX_BYTES // 10**6} MB of text. "
                "Split it, and load each part."
            )
    return kept


def best_heading_row(rows: Iterable[Row], is_heading: HeadingTest) -> HeadingScore:
    """Return the score of the row near the top that looks most like headings."""
    scores = (
        HeadingScore(_count_known(row, is_heading), len(row.cells), -index)
        for index, row in enumerate(islice(rows, _TITLE_ROWS))
    )
    return max(scores, default=HeadingScore(0, 0, 0))


def _count_known(row: Row, is_heading: HeadingTest) -> int:
    names = {plain(cell) for cell in row.cells.values() if len(cell) < _LONGEST_KNOWN_HEADING}
    return sum(map(is_heading, names))


def checked_headings(headings: list[str], file: str) -> list[str]:
    """Return the headings, or refuse a long one, which each stored row would repeat."""
    if max(map(len, headings), default=0) > MAX_HEADING_CHARACTERS:
        raise RoverError(
            f"{file} has a heading of over {MAX_HEADING_CHARACTERS:,} characters. Shorten it."
        )
    return headings


def below_headings(rows: list[Row], file: str, is_heading: HeadingTest, width: int = 0) -> Table:
    """Return the table without titles and repeated headings, with at least `width` columns."""
    if not rows:
        raise RoverError(f"{file} is empty. Export it again.")
    start = heading_index(rows, is_heading)
    top = rows[start]
    width = max(width, max(top.cells) + 1)
    headings = checked_headings([top.cell(column) for column in range(width)], file)
    return Table(headings, [row for row in rows[start + 1 :] if row.cells != top.cells])


def heading_index(rows: list[Row], is_heading: HeadingTest) -> int:
    """Return the position of the heading row: the first row, if no heading is known."""
    best = best_heading_row(rows, is_heading)
    return -best.earliness if best.known else 0
