"""People's ratings, and how far the scores are from them."""

import logging
import math
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from rover_agent.errors import RoverError
from rover_agent.geo.evaluation.statistics import Attempt
from rover_agent.geo.results import SCORES
from rover_agent.media.access import Access, real_path
from rover_agent.tabular.cells import identifier, is_blank, loose, plain
from rover_agent.tabular.rows import Table
from rover_agent.tabular.tables import read_table

_HEADINGS = ("editor", "task", *SCORES)
_LISTED_NAMES = 5
_log = logging.getLogger("rover_agent")


@dataclass(frozen=True)
class Ratings:
    # By editor, task and score. Several people may rate one edit.
    values: dict[tuple[str, str, str], list[float]]
    # Rows that were left out, and an encoding that was assumed.
    warnings: list[str]


class _Names:
    """Finds the editor or task that a cell means, and counts the cells that mean none."""

    def __init__(self, kind: str, names: Collection[str]) -> None:
        self._kind = kind
        self._exact = set(names)
        self._similar: dict[str, list[str]] = defaultdict(list)
        for name in names:
            self._similar[loose(name)].append(name)
        self._unknown: Counter[str] = Counter()

    def find(self, cell: str) -> str | None:
        text = identifier(cell)
        if text in self._exact:
            return text
        similar = self._similar.get(loose(text), []) if text else []
        if len(similar) == 1:
            return similar[0]
        self._unknown[text] += 1
        return None

    def warnings(self, path: Path) -> list[str]:
        if not self._unknown:
            return []
        unknown = ", ".join(f"{name!r:.60}" for name, _ in self._unknown.most_common(_LISTED_NAMES))
        known = ", ".join(sorted(self._exact)[:_LISTED_NAMES])
        return [
            f"{path}: rows left out because their {self._kind} is not being evaluated: "
            f"{self._unknown.total()} ({unknown}). Use names such as {known}."
        ]


def read_ratings(
    path: Path, editors: Collection[str], tasks: Collection[str], encoding: str | None = None
) -> Ratings:
    """Read a table of ratings. Names may differ in case, and ids in their leading zeros."""
    table = read_table(real_path(path), Access(), lambda name: name in _HEADINGS, encoding)
    columns = _columns(table, path)
    editor_names = _Names("editor", editors)
    task_names = _Names("task", tasks)
    values = defaultdict(list)
    for row in table.rows:
        editor = editor_names.find(row.cell(columns["editor"]))
        task = None if editor is None else task_names.find(row.cell(columns["task"]))
        if editor is None or task is None:
            continue
        place = f"{path}, line {row.line}"
        if max(row.cells) >= len(table.headings):
            raise RoverError(f"{place} has more cells than there are headings. Write 8,5 as 8.5.")
        for score in SCORES:
            cell = row.cell(columns.get(score))
            if not is_blank(cell):
                values[editor, task, score].append(_rating(cell, score, place))
    warnings = [*table.warnings, *editor_names.warnings(path), *task_names.warnings(path)]
    if not values:
        advice = " ".join(warnings) or "Check the names in it."
        raise RoverError(f"{path} rates none of these editors' tasks. {advice}")
    for warning in warnings:
        _log.warning("%s", warning)
    return Ratings(dict(values), warnings)


def _columns(table: Table, path: Path) -> dict[str, int]:
    columns: dict[str, int] = {}
    for column, name in enumerate(map(plain, table.headings)):
        if name in columns:
            raise RoverError(f"{path} has several columns called {name}. Rename all but one.")
        if name in _HEADINGS:
            columns[name] = column
    if "editor" not in columns or "task" not in columns or columns.keys().isdisjoint(SCORES):
        raise RoverError(f"{path} needs the columns editor, task, and any of {', '.join(SCORES)}.")
    return columns


def _rating(cell: str, score: str, place: str) -> float:
    text = unicodedata.normalize("NFKC", cell)
    try:
        value = float(text.removesuffix("%").replace(",", "."))
    except ValueError:
        value = math.nan
    if not 0 <= value <= 100:
        raise RoverError(f"{place}: {score} must be from 0 to 100; got {cell!r:.60}.")
    return value


def errors_against(ratings: Ratings, attempts: Sequence[Attempt]) -> dict[str, Any]:
    """Return, by score, the mean absolute error as a fraction and the number of rated edits."""
    errors = {}
    for name in SCORES:
        gaps = _gaps(ratings, attempts, name)
        errors[name] = {"mae": fmean(gaps) if gaps else None, "rated": len(gaps)}
    return errors


def _gaps(ratings: Ratings, attempts: Sequence[Attempt], name: str) -> list[float]:
    """How far the score called `name` is from the mean rating, for each edit that has both."""
    gaps = []
    for attempt in attempts:
        score = attempt.score(name)
        rated = ratings.values.get((attempt.editor, attempt.task.id, name))
        if attempt.verdict is not None and score is not None and rated:
            gaps.append(abs(score - fmean(rated) / 100))
    return gaps
