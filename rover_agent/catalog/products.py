"""A catalog's products in the store."""

import json
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from rover_agent.catalog.results import Product
from rover_agent.memory.exemplars import Collection
from rover_agent.memory.filtering import IN_LIST

CATALOG = "catalog"
FEEDBACK = "feedback"
_WHOLE_NUMBER = re.compile(r"\d+\.0")


@dataclass(frozen=True)
class StoredProduct:
    key: str
    sku: str
    name: str
    attributes: dict[str, Any]
    is_logo: bool
    # The keys of the products that it has superseded. Their feedback is its own.
    former_keys: list[str] = field(default_factory=list)
    retired: bool = False

    def product(self) -> Product:
        return Product(sku=self.sku, name=self.name, attributes=self.attributes)


def loose(key: str) -> str:
    """What is left of an id once a spreadsheet has had its way."""
    text = unicodedata.normalize("NFKC", key).casefold().strip()
    if _WHOLE_NUMBER.fullmatch(text):
        text = text.removesuffix(".0")
    return text.lstrip("0") or "0"


def stored_products(catalog: Collection, only: str | None = None) -> dict[str, StoredProduct]:
    """By key: all of them, or the one with the key `only`."""
    query = (
        "SELECT key, details, retired FROM products JOIN collections c ON c.id = collection_id"
        " WHERE c.namespace = ? AND c.kind = ? AND c.name = ?"
    )
    values = [catalog.namespace, catalog.kind, catalog.name]
    if only is not None:
        query += " AND key = ?"
        values.append(only)
    with catalog.backend.database.reading() as sql:
        rows = sql.execute(f"{query} ORDER BY key", values)
        return {
            key: StoredProduct(key, **json.loads(details), retired=bool(retired))
            for key, details, retired in rows
        }


def put_product(catalog: Collection, product: StoredProduct) -> None:
    details = {name: getattr(product, name) for name in ("sku", "name", "attributes", "is_logo")}
    if product.former_keys:
        details["former_keys"] = product.former_keys
    with catalog.backend.database.writing() as sql:
        sql.execute(
            "INSERT INTO products VALUES (?, ?, ?, FALSE) ON CONFLICT (collection_id, key)"
            " DO UPDATE SET details = excluded.details, retired = FALSE",
            (catalog.touch(), product.key, json.dumps(details)),
        )


def retire_products(catalog: Collection, keys: Iterable[str]) -> None:
    """They are no longer matched, and keep their photos and feedback in case they return."""
    with catalog.backend.database.writing() as sql:
        sql.execute(
            f"UPDATE products SET retired = TRUE WHERE collection_id = ? AND key {IN_LIST}",
            (catalog.touch(), json.dumps(list(keys))),
        )
