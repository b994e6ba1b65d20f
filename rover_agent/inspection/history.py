"""The earlier defects that are like a given one, found without reading them all each time."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from rover_agent.geometry import Floats, Ints, gaps
from rover_agent.inspection.defects import DEFECT, RESEMBLANCE, Defects, as_defect
from rover_agent.inspection.results import History, Recurrence
from rover_agent.memory import MarkSummary

_MOST_EARLIER = 20


class _Table:
    """What a label cannot change about the marks that one model made, a row each."""

    def __init__(self, marks: list[MarkSummary]) -> None:
        self.ids = np.array([mark.id for mark in marks], np.int64)
        self.sources = np.array([mark.source_id for mark in marks], np.int64)
        self.times = np.array([mark.captured_at for mark in marks])
        self.units = np.array([mark.details["unit"] for mark in marks], object)
        # (marks, 4) and (marks, width)
        self.places = np.array([mark.details["place"] for mark in marks], np.float32)
        self.signatures = np.array([mark.signature for mark in marks], np.float32)

    def before(self, row: int) -> NDArray[np.bool_]:
        """Which marks are in other images than this one, and earlier."""
        is_tied = (self.times == self.times[row]) & (self.ids < self.ids[row])
        is_earlier = (self.times < self.times[row]) | is_tied
        return np.asarray(is_earlier & (self.sources != self.sources[row]))


class Histories:
    """Compares in a table that is kept until defects come or go, and reads only what it returns."""

    def __init__(self, defects: Defects) -> None:
        self._defects = defects
        # The revision and model that a table is for, and the table. Threads replace both at once.
        self._cached: tuple[tuple[str, str], _Table] | None = None

    def of(self, defect: object) -> History:
        """The history of a `Defect` or an id: those in its place first, then the most alike."""
        with self._defects.marks.reading():
            found, mark = self._defects.one(defect)
            current = as_defect(mark, found.source, found)
            table = self._table(mark.details["model"])
            row = int(np.searchsorted(table.ids, found.id))

            likeness = table.signatures @ table.signatures[row]
            in_place = gaps(table.places[[row]], table.places)[0] <= RESEMBLANCE.same_place_gap
            needed = np.where(in_place, RESEMBLANCE.similar_in_place, RESEMBLANCE.similar)
            similar = np.flatnonzero(table.before(row) & (likeness >= needed))

            closest = similar[np.lexsort((-likeness[similar], ~in_place[similar]))]
            recurrences = self._recurrences(table, closest, likeness, in_place, _MOST_EARLIER)
            earlier = list(islice(recurrences, _MOST_EARLIER))

            on_same_unit = table.units[similar] == current.unit
            sightings = similar[in_place[similar] & on_same_unit]
            oldest_first = sightings[np.argsort(table.times[sightings], kind="stable")]
            first = next(self._recurrences(table, oldest_first, likeness, in_place, 1), None)
        growth = current.area / first.area if first else None
        return History(defect=current, earlier=earlier, growth=growth)

    def _table(self, model: str) -> _Table:
        marks = self._defects.marks
        key = (marks.revision(), model)
        if self._cached is not None:
            cached_key, table = self._cached
            if cached_key == key:
                return table
        table = _Table([mark for mark in marks.summaries() if mark.details["model"] == model])
        self._cached = (key, table)
        return table

    def _recurrences(
        self, table: _Table, rows: Ints, likeness: Floats, in_place: NDArray[np.bool_], batch: int
    ) -> Iterator[Recurrence]:
        """These rows' defects in order, as they are labelled at present, less the false alarms."""
        for start in range(0, len(rows), batch):
            batch_rows = rows[start : start + batch]
            stored = self._defects.marks.with_ids(table.ids[batch_rows].tolist())
            by_id = {found.id: (found, mark) for found, mark in stored}
            for row in batch_rows:
                found, mark = by_id[table.ids[row]]
                if mark.kind == DEFECT:
                    yield Recurrence(
                        **dict(as_defect(mark, found.source, found)),
                        likeness=min(float(likeness[row]), 1),
                        same_place=bool(in_place[row]),
                    )
