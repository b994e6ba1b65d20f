"""A catalog's products in the store."""

import re
from dataclasses import dataclass, field

from rover_agent.catalog.reading.entries import Attributes
from rover_agent.catalog.results import Product
from rover_agent.language.codes import gtins_of
from rover_agent.memory import Collection, Exemplar, ProductRecord
from rover_agent.tabular.cells import identifier, without_decimal_zero

# The kinds of collection that hold a catalog, and the feedback on it.
CATALOG = "catalog"
FEEDBACK = "feedback"

_CODE_HEADING = re.compile(
    r"(?<![a-z])(?:gtin|ean|upc|isbn)|bar ?code|strichcode|streckkod|barras|barres", re.IGNORECASE
)
_SHORTEST_GTIN_AS_SKU = 11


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

    def gtins(self) -> set[str]:
        """Return its barcodes, and those of its variants."""
        variants = self.attributes.get("variants")
        records = [self.attributes, *(variants if isinstance(variants, list) else ())]
        codes = {gtin for sku in (self.sku, *self.variant_skus()) for gtin in _gtins_of_sku(sku)}
        for heading, cell in (item for record in records for item in record.items()):
            if isinstance(cell, str) and _CODE_HEADING.search(heading):
                for code in re.split(r"[,;|\n]", cell):
                    digits = without_decimal_zero(identifier(code.strip()))
                    codes |= gtins_of(digits, may_lack_zeros=True)
        return codes

    def variant_skus(self) -> list[str]:
        """Return the SKU of each variant, which is empty for one that has none."""
        variants = self.attributes.get("variants")
        if not isinstance(variants, list):
            return []
        return [variant.get("sku", "") for variant in variants]


def _gtins_of_sku(sku: str) -> set[str]:
    """One in ten of a shop's own numbers has the right check digit by chance, unless it is long."""
    return gtins_of(sku, may_lack_zeros=True) if len(sku) >= _SHORTEST_GTIN_AS_SKU else set()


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
