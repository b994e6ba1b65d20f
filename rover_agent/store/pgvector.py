"""The table that pgvector searches."""

from sqlalchemy import Column, MetaData, Table, Text, bindparam, cast, insert, select
from sqlalchemy.types import UserDefinedType

from rover_agent.geometry import Floats, Ints
from rover_agent.store.columns import Number
from rover_agent.store.database import Database
from rover_agent.store.records import Space
from rover_agent.store.tables import objects, placed_objects, sources


class _HalfVector(UserDefinedType[str]):
    cache_ok = True

    def get_col_spec(self, **options: object) -> str:
        return "halfvec"


# Only PostgreSQL has this table, and a copy of the memory works it out again.
searched = Table(
    "searched",
    MetaData(),
    Column("object_id", Number),
    Column("space_id", Number),
    Column("namespace", Text),
    Column("terms", _HalfVector),
)
# Takes the parameter `row`, from `vector_literal`.
TERMS = cast(bindparam("row", type_=Text), _HalfVector)
_ADD = insert(searched).from_select(
    searched.c.keys(),
    select(objects.c.id, bindparam("space", type_=Number), sources.c.namespace, TERMS)
    .select_from(placed_objects)
    .where(objects.c.id == bindparam("object")),
)


def vector_literal(vector: Floats) -> str:
    numbers = ",".join(["%.5g"] * len(vector)) % tuple(vector.tolist())
    return f"[{numbers}]"


def add_rows(database: Database, space: Space, rows: Floats, ids: Ints) -> None:
    values = [
        {"space": space.id, "object": object_id, "row": vector_literal(row)}
        for row, object_id in zip(rows, ids.tolist(), strict=True)
    ]
    if values:
        with database.writing() as connection:
            connection.execute(_ADD, values)
