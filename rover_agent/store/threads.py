"""Working spaces: what each thread's tool calls have grounded."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, delete, func, select

from rover_agent.evidence import Evidence
from rover_agent.store.database import TableGroup
from rover_agent.store.expressions import among
from rover_agent.store.records import Call, Grounding, sureness
from rover_agent.store.tables import entries, objects, turns

# A server that could not be migrated to this format lacks `sure` and `unchecked`.
_FORMAT_WITH_SURENESS = 5


def _of_thread(namespace: str, thread: str) -> ColumnElement[bool]:
    return (turns.c.namespace == namespace) & (turns.c.thread == thread)


class Threads(TableGroup):
    @property
    def _keeps_sureness(self) -> bool:
        return self._database.format_version >= _FORMAT_WITH_SURENESS

    def record(
        self,
        namespace: str,
        thread: str,
        call: Call,
        question: str,
        evidence: Sequence[Evidence],
        searched: bool,
    ) -> tuple[int, int]:
        """Returns the call's step and its turn's first step. A replayed call adds nothing."""
        with self._database.writing():
            turn_id, first_step = self._turn(namespace, thread, call)
            is_this_call = (entries.c.turn_id == turn_id) & (entries.c.call == call.index)
            if not self._rows(select(entries.c.rank).where(is_this_call).limit(1)):
                cited = among(objects.c.id, [hit.id for hit in evidence])
                held = set(self._column(select(objects.c.id).where(cited)))
                shared = {"turn_id": turn_id, "call": call.index, "question": question}
                rows = [
                    shared | {"rank": rank} | self._columns_of(hit, searched)
                    for rank, hit in enumerate(evidence)
                    if hit.id in held
                ]
                self._insert_all(entries, rows)
        return first_step + call.index, first_step

    def _columns_of(self, hit: Evidence, searched: bool) -> dict[str, object]:
        columns: dict[str, object] = {"object_id": hit.id, "score": hit.score}
        if self._keeps_sureness:
            columns["sure"] = sureness(hit, searched=searched)
            columns["unchecked"] = hit.unchecked
        return columns

    def _turn(self, namespace: str, thread: str, call: Call) -> tuple[int, int]:
        """Its id and first step. A new turn reserves a step for each of its calls."""
        own = _of_thread(namespace, thread)
        for row in self._rows(select(turns).where(own, turns.c.key == call.turn)):
            return row.id, row.first_step
        next_step = select(func.max(turns.c.first_step + turns.c.calls)).where(own)
        first_step = int(self._value(next_step) or 1)
        turn_id = self._insert(
            turns,
            namespace=namespace,
            thread=thread,
            key=call.turn,
            calls=call.count,
            first_step=first_step,
        )
        return turn_id, first_step

    def groundings(self, namespace: str, thread: str) -> list[Grounding]:
        step = turns.c.first_step + entries.c.call
        query = (
            select(*entries.c["object_id", "score", "question"], step, turns.c.first_step)
            .join_from(entries, turns)
            .where(_of_thread(namespace, thread))
            .order_by(turns.c.first_step, entries.c.call, entries.c.rank)
        )
        if self._keeps_sureness:
            query = query.add_columns(entries.c.sure, entries.c.unchecked)
        return [Grounding(*row) for row in self._rows(query)]

    def sizes(self, namespace: str) -> dict[str, int]:
        """The number of each thread's entries. The thread with the latest turn comes first."""
        query = (
            select(turns.c.thread, func.count().label("size"))
            .join_from(entries, turns)
            .where(turns.c.namespace == namespace)
            .group_by(turns.c.thread)
            .order_by(func.max(turns.c.id).desc())
        )
        return {row.thread: row.size for row in self._rows(query)}

    def remove(self, namespace: str, thread: str) -> None:
        self._write(delete(turns).where(_of_thread(namespace, thread)))
