"""A table's rows, and finding the one that holds its headings."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from rover_agent.catalog.reading.headings import count_known
from rover_agent.errors import RoverError
from rover_agent.limits import MAX_BYTES, MAX_HEADING_CHARACTERS, MAX_ROWS

_TITLE_ROWS = 30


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
    """The rows that hold something."""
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


def best_heading_row(rows: Iterable[Row], expected: Collection[str]) -> HeadingScore:
    """`expected` are headings to look for, beside the usual ones."""
    scores = (
        HeadingScore(count_known(row.cells.values(), expected), len(row.cells), -index)
        for index, row in enumerate(islice(rows, _TITLE_ROWS))
    )
    return max(scores, default=HeadingScore(0, 0, 0))


def checked_headings(headings: list[str], file: str) -> list[str]:
    """Each product repeats them, so a long one would fill the store."""
    if max(map(len, headings), default=0) > MAX_HEADING_CHARACTERS:
        raise RoverError(
            f"{file} has a heading of over {MAX_HEADING_CHARACTERS:,} characters. Shorten it."
        )
    return headings


def below_headings(rows: list[Row], file: str, expected: Collection[str], width: int = 0) -> Table:
    """The table without its titles and repeated headings. It has at least `width` columns."""
    if not rows:
        raise RoverError(f"{file} is empty. Export it again.")
    start = heading_index(rows, expected)
    top = rows[start]
    width = max(width, max(top.cells) + 1)
    headings = checked_headings([top.cell(column) for column in range(width)], file)
    return Table(headings, [row for row in rows[start + 1 :] if row.cells != top.cells])


def heading_index(rows: list[Row], expected: Collection[str]) -> int:
    best = best_heading_row(rows, expected)
    return -best.earliness if best.known else 0
