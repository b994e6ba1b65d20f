"""Copying a whole memory between folders and servers, with its ids."""

from contextlib import closing

from sqlalchemy import (
    Connection,
    Table,
    TypeDecorator,
    column,
    insert,
    literal,
    select,
    table,
    text,
)
from sqlalchemy.sql.expression import TableClause

from rover_agent.errors import RoverError
from rover_agent.evidence import Progress
from rover_agent.store import tables
from rover_agent.store.database import has_table
from rover_agent.store.opening import Location
from rover_agent.store.store import Store

_BATCH = 200
_BATCH_OF_ORIGINALS = 8
_BATCH_OF_VECTORS = 2_000


def copy_memory(
    source: Location, target: Location, progress: Progress | None = None
) -> dict[str, int]:
    """One consistent view goes over in one transaction. Returns the rows of each table."""
    # A table comes after those that it refers to.
    ordered = tables.schema.sorted_tables
    counts = {}
    with (
        closing(Store.open(source, create=False)) as old,
        closing(Store.open(target)) as new,
        old.database.reading() as reading,
        new.database.writing() as writing,
    ):
        if any(writing.scalar(select(literal(1)).select_from(one).limit(1)) for one in ordered):
            raise RoverError(
                f"{new.database.location} already holds a memory. Copy into a new one."
            )
        for done, one in enumerate(ordered, start=1):
            if not has_table(old.database, one):
                continue
            with old.reading():  # so that a fault in reading names the source
                counts[one.name] = _copy_rows(one, reading, new)
            if "id" in one.c and (last := old.database.last_id(one)):
                new.database.skip_ids(one, last)  # forgotten ids are not given out again
            if progress is not None:
                progress(done, len(ordered), one.name)
        for space in new.spaces.all():
            ids = new.vectors.object_ids(space)
            for start in range(0, len(ids), _BATCH_OF_VECTORS):
                new.vectors.make_searchable(space, ids[start : start + _BATCH_OF_VECTORS])
    return counts


def _as_stored(original: Table, reading: Connection) -> TableClause:
    """The table without its conversions, so that values go over byte for byte."""
    # A server that could not be migrated lacks the newer columns.
    no_rows = select(text("*")).select_from(original).limit(0)
    with reading.execute(no_rows) as result:
        names = list(result.keys())
    columns = []
    for name in names:
        kind = original.c[name].type
        columns.append(
            column(name, kind.impl_instance if isinstance(kind, TypeDecorator) else kind)
        )
    return table(original.name, *columns)


def _copy_rows(original: Table, reading: Connection, target: Store) -> int:
    stored = _as_stored(original, reading)
    query = select(stored)
    if original is tables.entities:  # a merged entity refers to another
        query = query.order_by(stored.c.merged_into.is_not(None))
    size = _BATCH_OF_ORIGINALS if original in (tables.originals, tables.alerts) else _BATCH
    count = 0
    with reading.execute(query.execution_options(yield_per=size)) as rows:
        for batch in rows.mappings().partitions():
            with target.database.writing() as writing:
                writing.execute(insert(stored), [dict(row) for row in batch])
            count += len(batch)
    return count
