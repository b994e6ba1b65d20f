"""People's ratings, and how far the scores are from them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from rover_agent.catalog.reading.tables import read_table
from rover_agent.errors import RoverError
from rover_agent.geo.evaluation.statistics import Attempt
from rover_agent.geo.results import SCORES
from rover_agent.media.access import Access, real_path

Ratings = dict[tuple[str, str, str], list[float]]


def read_ratings(path: Path, editors: Collection[str], tasks: Collection[str]) -> Ratings:
    """By editor, task and score. Several people may rate one edit."""
    table = read_table(real_path(path), Access(), {"sku": ["editor", "task", *SCORES]}, None)
    headings, ratings = [heading.lower() for heading in table.headings], defaultdict(list)
    if not {"editor", "task"} <= {*headings} or not {*SCORES} & {*headings}:
        raise RoverError(f"{path} needs the columns editor, task, and any of {', '.join(SCORES)}.")
    for line, cells in table.rows:
        row = dict(zip(headings, [*cells, *[""] * len(headings)], strict=False))
        if row["editor"] not in editors or row["task"] not in tasks:
            continue
        for name in (name for name in SCORES if row.get(name)):
            try:
                if not 0 <= (value := float(row[name].replace(",", "."))) <= 100:
                    raise ValueError
            except ValueError:
                raise RoverError(
                    f"{path}, line {line}: {name} must be from 0 to 100; got {row[name]!r}."
                ) from None
            ratings[row["editor"], row["task"], name].append(value)
    if not ratings:
        raise RoverError(f"{path} rates none of these editors' tasks. Check the names in it.")
    return ratings


def errors_against(ratings: Ratings, attempts: Sequence[Attempt]) -> dict[str, Any]:
    found = {}
    for name in SCORES:
        gaps = [
            abs(score - fmean(rated) / 100)
            for one in attempts
            if one.verdict
            and (score := one.score(name)) is not None
            and (rated := ratings.get((one.editor, one.task.id, name)))
        ]
        found[name] = {"mae": fmean(gaps) if gaps else None, "rated": len(gaps)}
    return found
