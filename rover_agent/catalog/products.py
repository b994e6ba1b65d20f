"""A catalog's products in the store."""

from dataclasses import dataclass, field

from rover_agent.catalog.reading.entries import Attributes
from rover_agent.catalog.results import Product
from rover_agent.memory import Collection, Exemplar, ProductRecord

# The kinds of collection that hold a catalog, and the feedback on it.
CATALOG = "catalog"
FEEDBACK = "feedback"


@dataclass(frozen=True)
class StoredProduct:
    """A product or a brand. Its photos and its name are exemplars with the same `key`."""

    key: str
    sku: str
    name: str
    attributes: Attributes
    is_logo: bool
    # The keys of the products that it has superseded. Their feedback is its own.
    former_keys: list[str] = field(default_factory=list)
    retired: bool = False

    def product(self) -> Product:
        """Return it as users get it."""
        return Product(sku=self.sku, name=self.name, attributes=self.attributes)

    def variant_skus(self) -> list[str]:
        """Return the SKU of each variant, which is empty for one that has none."""
        variants = self.attributes.get("variants")
        if not isinstance(variants, list):
            return []
        return [variant.get("sku", "") for variant in variants]


def is_photo(exemplar: Exemplar) -> bool:
    """Return whether an exemplar is a photo. The others are phrases, which have no digest."""
    return bool(exemplar.digest)


def stored_products(catalog: Collection, only: str | None = None) -> dict[str, StoredProduct]:
    """Return the products by their keys: all of them, or just the one with the key `only`."""
    return {
        record.key: StoredProduct(record.key, **record.details, retired=record.retired)
        for record in catalog.products(only)
    }


def put_product(catalog: Collection, product: StoredProduct) -> None:
    """Write a product, in place of any with its key. One that was retired is matched again."""
    details: dict[str, object] = {
        "sku": product.sku,
        "name": product.name,
        "attributes": product.attributes,
        "is_logo": product.is_logo,
    }
    if product.former_keys:
        details["former_keys"] = product.former_keys
    catalog.put_product(ProductRecord(product.key, details))
