"""The key that a product is stored under, and those that its rows may have been stored under."""

from rover_agent.catalog.reading.columns import Columns
from rover_agent.catalog.reading.entries import Listing
from rover_agent.catalog.reading.grouping import Family
from rover_agent.tabular.rows import Table

_SKU_MARK = ":sku"


class Keyer:
    """SKUs and row ids may be equal by chance, so neither is taken for the other."""

    def __init__(self, table: Table, columns: Columns) -> None:
        self._columns = columns
        self._skus = {columns.value(row, "sku") for row in table.rows}
        self._given: set[str] = set()

    def set_keys(self, listing: Listing, family: Family) -> None:
        """Give a listing its key, and the keys that an earlier load may have given its rows."""
        if self._columns.untranslated_identity == "row id":
            self._key_by_row_id(listing, family)
        else:
            self._key_by_sku(listing, family)

    def _key_by_sku(self, listing: Listing, family: Family) -> None:
        columns = self._columns
        skus = (columns.first(rows, "sku") for rows in family.variants.values())
        listing.variant_skus = list(filter(None, skus))
        for row in reversed(family.rows()):
            name = columns.value(row, "name")
            row_id = columns.value(row, "row id")
            if row_id not in self._skus and row_id:
                listing.names_by_row_id[row_id] = name
            if columns.untranslated_identity == "name" and name:
                listing.names_by_row_id[name] = name

    def _key_by_row_id(self, listing: Listing, family: Family) -> None:
        columns = self._columns
        row_id = columns.first(family.own, "row id")
        if row_id and row_id not in self._given:
            listing.key = row_id
            self._given.add(row_id)
        else:
            listing.key += _SKU_MARK
        for row in family.rows():
            row_id = columns.value(row, "row id")
            if row_id:
                listing.variant_skus.append(row_id)
            # The same shop's export in English is keyed by SKU.
            sku = columns.value(row, "sku")
            if sku and not sku.isdigit():
                listing.names_by_row_id.setdefault(sku, columns.value(row, "name"))
