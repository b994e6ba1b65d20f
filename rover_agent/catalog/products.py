"""A catalog's products in the store."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from rover_agent.catalog.results import Product
from rover_agent.memory import Collection, ProductRecord

CATALOG = "catalog"
FEEDBACK = "feedback"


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


def stored_products(catalog: Collection, only: str | None = None) -> dict[str, StoredProduct]:
    """By key: all of them, or the one with the key `only`."""
    return {
        record.key: StoredProduct(record.key, **record.details, retired=record.retired)
        for record in catalog.products(only)
    }


def put_product(catalog: Collection, product: StoredProduct) -> None:
    details = {name: getattr(product, name) for name in ("sku", "name", "attributes", "is_logo")}
    if product.former_keys:
        details["former_keys"] = product.former_keys
    catalog.put_product(ProductRecord(product.key, details))


def retire_products(catalog: Collection, keys: Iterable[str]) -> None:
    """They are no longer matched, and keep their photos and feedback in case they return."""
    catalog.retire_products(keys)
