"""Recognising stored products in a new export, so that they keep their feedback."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from rover_agent.catalog.products import StoredProduct, loose
from rover_agent.catalog.reading.entries import Listing


def under_stored_keys(listings: Sequence[Listing], stored: Collection[str]) -> list[Listing]:
    """`7` is the stored `007`, and `ab1` the stored `AB1`, unless that is ambiguous."""
    listed = {listing.key for listing in listings}
    unlisted = [key for key in stored if key not in listed]
    new = [key for key in listed if key not in stored]
    rivals = Counter(map(loose, [*unlisted, *new]))
    earlier = {loose(key): key for key in unlisted if rivals[loose(key)] == 2}
    matched = []
    for listing in listings:
        if listing.key not in stored and (key := earlier.get(loose(listing.key))):
            sku = key if listing.sku == listing.key else listing.sku
            listing = replace(listing, key=key, sku=sku)
        matched.append(listing)
    return matched


def superseded_keys(listing: Listing, unlisted: Mapping[str, StoredProduct]) -> list[str]:
    """The stored products that are this one: its variants, or its rows under their numbers."""
    keys = [sku for sku in listing.variant_skus if sku in unlisted]
    for row_id, name in listing.names_by_row_id.items():
        product = unlisted.get(row_id)
        # A number alone may be another product's SKU.
        if product and (product.name == name or listing.sku in product.attributes.values()):
            keys.append(row_id)
    return keys
