"""Recognising stored products in a new export, so that they keep their feedback."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from rover_agent.catalog.products import StoredProduct
from rover_agent.catalog.reading.entries import Listing
from rover_agent.catalog.reading.escapes import woocommerce_text
from rover_agent.tabular.cells import identifier, loose


def under_stored_keys(listings: Sequence[Listing], stored: Collection[str]) -> list[Listing]:
    """Return the listings under stored keys: `7` is `007` and `ab` is `AB`, unless ambiguous."""
    listed = {listing.key for listing in listings}
    unlisted = [key for key in stored if key not in listed]
    new = [key for key in listed if key not in stored]
    rivals = Counter(map(loose, [*unlisted, *new]))
    earlier = {loose(key): key for key in unlisted if rivals[loose(key)] == 2}
    matched = []
    for listing in listings:
        key = earlier.get(loose(listing.key))
        if key and listing.key not in stored:
            # The stored key may have kept a spreadsheet's guard, which is no part of the SKU.
            sku = identifier(key) if listing.sku == listing.key else listing.sku
            listing = replace(listing, key=key, sku=sku)
        matched.append(listing)
    return matched


def superseded_keys(listing: Listing, unlisted: Mapping[str, StoredProduct]) -> list[str]:
    """Return the keys of stored products that are this one: its variants, or its rows by number."""
    keys = [key for sku in listing.variant_skus for key in _spellings(sku) if key in unlisted]
    for row_id, name in listing.names_by_row_id.items():
        for key in _spellings(row_id):
            # A number alone may be another product's SKU.
            if key in unlisted and _is_same_product(unlisted[key], name, listing.sku):
                keys.append(key)
    return keys


def _spellings(sku: str) -> list[str]:
    """A stored key may have kept the apostrophe that guards a SKU such as `-5`."""
    return [sku, f"'{sku}"] if sku.startswith(("=", "+", "-", "@")) else [sku]


def _is_same_product(product: StoredProduct, name: str, sku: str) -> bool:
    has_the_name = woocommerce_text(product.name) == woocommerce_text(name)
    return has_the_name or sku in product.attributes.values()
