"""Marks: what a job has said about an object, such as that it is a defect."""

from collections.abc import Iterable, Sequence
from unicodedata import normalize

from sqlalchemy import Text, bindparam, select, type_coerce, update

from rover_agent.store.database import TableGroup
from rover_agent.store.expressions import Values, among, unindexed
from rover_agent.store.job_records import MarkRecord, MarkSummary
from rover_agent.store.tables import frames, marks, objects, sources

# The kind of the marks on a taught name's detections, which have scores of their own.
TAUGHT = "rover_agent.taught"

_EVERY = marks.alias("every")
_MARKED = marks.join(objects).join(frames).join(sources)
_SPELLINGS = bindparam("spellings", type_=Values)
# From the marks, which are few. SQLite's planner would rather start from the namespace.
_CALLED = (
    select(objects.c.id)
    .select_from(_MARKED)
    .where(
        among(unindexed(sources.c.namespace), bindparam("namespaces", type_=Values)),
        objects.c.id.in_(select(_EVERY.c.object_id).where(_EVERY.c.kind != TAUGHT)),
        among(marks.c.kind, _SPELLINGS) | among(objects.c.label, _SPELLINGS),
    )
)


class MarkTable(TableGroup):
    def get(
        self,
        namespace: str,
        topic: str,
        *,
        source: str | None = None,
        ids: Iterable[int] | None = None,
        flagged: str | None = None,
    ) -> dict[int, MarkRecord]:
        """A topic's marks by object id: in one source, with these ids, or with a detail True."""
        query = select(*marks.c["object_id", "kind", "details", "signature"]).select_from(_MARKED)
        query = query.where(marks.c.topic == topic, sources.c.namespace == namespace)
        if source is not None:
            query = query.where(sources.c.name == source)
        if ids is not None:
            query = query.where(among(marks.c.object_id, ids))
        if flagged is not None:
            query = query.where(type_coerce(marks.c.details, Text).contains(f'"{flagged}": true'))
        return {object_id: MarkRecord(*rest) for object_id, *rest in self._rows(query)}

    def summaries(self, namespace: str, topic: str) -> list[MarkSummary]:
        """Of all of a topic's marks, in the order they were made."""
        query = (
            select(
                marks.c.object_id,
                frames.c.source_id,
                sources.c.captured_at,
                marks.c.details,
                marks.c.signature,
            )
            .select_from(_MARKED)
            .where(marks.c.topic == topic, sources.c.namespace == namespace)
            .order_by(marks.c.object_id)
        )
        return [MarkSummary(*row) for row in self._rows(query)]

    def called(self, namespaces: Sequence[str], spellings: Sequence[str]) -> list[int]:
        """The marked objects whose kind or label is one of the spellings."""
        # A label is stored as it was given, and a Mac keeps its accents apart from their letters.
        forms = {normalize(form, one) for one in spellings for form in ("NFC", "NFD")}
        rows = self._kept_rows(_CALLED, namespaces=list(namespaces), spellings=sorted(forms))
        return [row.id for row in rows]

    def add(self, object_id: int, topic: str, mark: MarkRecord) -> None:
        self._insert_all(marks, [{"object_id": object_id, "topic": topic, **vars(mark)}])

    def replace(self, object_id: int, mark: MarkRecord) -> None:
        self._write(update(marks).where(marks.c.object_id == object_id).values(vars(mark)))

    def revise(self, object_id: int, mark: MarkRecord) -> None:
        """Change a mark's kind and details."""
        statement = update(marks).where(marks.c.object_id == object_id)
        self._write(statement.values(kind=mark.kind, details=mark.details))
