"""pgvector's exact scan of one namespace."""

from sqlalchemy import func, select

from rover_agent.geometry import Floats, Ints
from rover_agent.store.database import Database, TableGroup
from rover_agent.store.expressions import among
from rover_agent.store.pgvector import TERMS, searched, vector_literal
from rover_agent.store.records import Space


class ServerScan(TableGroup):
    def __init__(self, database: Database, namespace: str, space: Space) -> None:
        super().__init__(database)
        self._is_own = (searched.c.namespace == namespace) & (searched.c.space_id == space.id)

    def size(self) -> int:
        return int(self._value(select(func.count()).where(self._is_own)))

    def search(self, query: Floats, count: int, allowed: Ints | None) -> list[int]:
        nearest = select(searched.c.object_id).where(self._is_own)
        if allowed is not None:
            nearest = nearest.where(among(searched.c.object_id, allowed.tolist()))
        negative_product = searched.c.terms.op("<#>")(TERMS)
        return self._column(
            nearest.order_by(negative_product).limit(count), row=vector_literal(query)
        )
