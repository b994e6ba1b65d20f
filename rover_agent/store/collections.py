"""Collections, such as a catalog or a part, with their settings and products."""

import secrets
from collections.abc import Iterable, Mapping
from typing import Any

from sqlalchemy import ColumnElement, ScalarSelect, delete, select, update

from rover_agent.store.database import TableGroup
from rover_agent.store.expressions import among
from rover_agent.store.job_records import CollectionKey, ProductRecord
from rover_agent.store.tables import collections, products


def _is(key: CollectionKey) -> ColumnElement[bool]:
    return (
        (collections.c.namespace == key.namespace)
        & (collections.c.kind == key.kind)
        & (collections.c.name == key.name)
    )


def id_of(key: CollectionKey) -> ScalarSelect[int]:
    return select(collections.c.id).where(_is(key)).scalar_subquery()


class Collections(TableGroup):
    def revision(self, key: CollectionKey) -> str:
        """It changes with each write, and is empty until the first."""
        return str(self._value(select(collections.c.revision).where(_is(key))) or "")

    def touch(self, key: CollectionKey) -> int:
        """Create the collection, or note that it changes. Returns its id."""
        with self._database.writing():
            collection_id: int | None = self._value(select(collections.c.id).where(_is(key)))
            if collection_id is None:
                collection_id = self._insert(collections, **key._asdict(), revision="", settings={})
            self.touch_all([collection_id])
        return collection_id

    def touch_all(self, ids: Iterable[int]) -> None:
        statement = update(collections).where(among(collections.c.id, ids))
        self._write(statement.values(revision=secrets.token_hex(8)))

    def settings(self, key: CollectionKey) -> dict[str, Any]:
        return dict(self._value(select(collections.c.settings).where(_is(key))) or {})

    def configure(self, key: CollectionKey, changes: Mapping[str, Any]) -> None:
        with self._database.writing():
            statement = update(collections).where(collections.c.id == self.touch(key))
            self._write(statement.values(settings={**self.settings(key), **changes}))

    def products(self, key: CollectionKey, only: str | None = None) -> list[ProductRecord]:
        """All of them in order of key, or the one with the key `only`."""
        query = select(*products.c["key", "details", "retired"])
        query = query.where(products.c.collection_id == id_of(key))
        if only is not None:
            query = query.where(products.c.key == only)
        return [ProductRecord(*row) for row in self._rows(query.order_by(products.c.key))]

    def put_product(self, key: CollectionKey, product: ProductRecord) -> None:
        with self._database.writing():
            collection_id = self.touch(key)
            own = products.c.collection_id == collection_id
            self._write(delete(products).where(own, products.c.key == product.key))
            self._insert_all(products, [{"collection_id": collection_id, **vars(product)}])

    def retire_products(self, key: CollectionKey, product_keys: Iterable[str]) -> None:
        with self._database.writing():
            own = products.c.collection_id == self.touch(key)
            statement = update(products).where(own, among(products.c.key, product_keys))
            self._write(statement.values(retired=True))
