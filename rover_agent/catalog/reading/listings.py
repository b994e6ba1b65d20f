"""A catalog's table as products, each with its name, attributes and photos."""

import math
import re
from collections import Counter
from pathlib import Path

from rover_agent.catalog.reading.columns import BOX, Columns, Mapped, columns_of
from rover_agent.catalog.reading.entries import Attributes, Listing, Listings, Photo
from rover_agent.catalog.reading.escapes import (
    without_entities,
    woocommerce_description,
    woocommerce_text,
)
from rover_agent.catalog.reading.folders import read_folders
from rover_agent.catalog.reading.grouping import Family, Grouper, with_continuations_named
from rover_agent.catalog.reading.headings import heading_test, mentions_description
from rover_agent.catalog.reading.keying import Keyer
from rover_agent.catalog.reading.photos import PhotoFinder, is_too_long
from rover_agent.catalog.reading.variants import nested_variants
from rover_agent.catalog.reading.wording import phrase_for, shared_name, without_markup
from rover_agent.errors import RoverError
from rover_agent.evidence import Box
from rover_agent.limits import MAX_LINK_CHARACTERS, MAX_NESTING
from rover_agent.media.access import Access
from rover_agent.media.filenames import printable
from rover_agent.tabular.cells import is_blank, plain
from rover_agent.tabular.rows import Row
from rover_agent.tabular.tables import read_table

_SHOPIFY_VARIANT_FIELD = re.compile(r"variant.*|option\dvalue|price|inventoryquantity|barcode")


def read_listings(path: Path, access: Access, mapping: Mapped, encoding: str | None) -> Listings:
    """Return the products in a table, a feed or a folder, with the rows that failed."""
    if path.is_dir():
        return read_folders(path, access)
    file = printable(str(path))
    chosen = [heading for headings in mapping.values() for heading in headings]
    table = read_table(path, access, heading_test(chosen), encoding)
    columns = columns_of(table, mapping, file)
    if columns.has_continuation_rows:
        table = with_continuations_named(table, columns)
    found = Listings(warnings=table.warnings)
    families = Grouper(table, columns, file, found).families()
    finder = PhotoFinder(path.parent, access, table.encoding)
    builder = _ListingBuilder(table.headings, columns, finder, file, found)
    keyer = Keyer(table, columns)
    for key, family in families.items():
        listing = builder.listing(key, family)
        if columns.identity == "sku":
            keyer.set_keys(listing, family)
        found.products.append(listing)
    if not found.products:
        reason = found.failed[0].reason if found.failed else "It has headings, but no rows."
        raise RoverError(f"{file} lists no products. {reason}")
    if not any(listing.photos for listing in found.products):
        found.warnings.append(
            f"{file} names no photos, so its products are matched by name alone. If a column "
            "holds them, map it, as in columns={'image': 'Shot'}, or --column image=Shot."
        )
    if columns.may_have_missed_names:
        found.warnings.append(
            f"No column of {file} was recognised as the products' names, so they go by their "
            "brand or SKU. Map one, as in columns={'name': 'Label'}, or --column name=Label."
        )
    return found


class _ListingBuilder:
    def __init__(
        self, headings: list[str], columns: Columns, finder: PhotoFinder, file: str, found: Listings
    ) -> None:
        self._headings = headings
        self._columns = columns
        self._finder = finder
        self._file = file
        self._found = found
        self._image_order = {column: order for order, column in enumerate(columns.images)}
        self._used = {*columns.images, *(columns.at.get(role) for role in ("sku", "name", *BOX))}
        self._descriptions = {
            column
            for column, heading in enumerate(headings)
            if mentions_description(plain(heading))
        }

    def listing(self, key: str, family: Family) -> Listing:
        columns = self._columns
        rows = family.rows()
        name = self._name(family)
        phrase = self._phrase(name, rows)
        listing = Listing(key, family.sku, name, phrase, is_logo=self._lists_logos())
        # What variants do not share is theirs, unless there is no row for the product itself.
        attributes: Attributes = dict(self._attributes(family.own or rows))
        variants = self._variants(family)
        if len(variants) > 1 or (family.own and family.variants):
            attributes["variants"] = variants
        elif columns.identity == "handle" or family.variants:
            listing.sku = columns.first(rows, "sku") or family.sku
        if columns.identity in ("name", "brand"):
            listing.sku = self._text(family.sku)
        listing.attributes = attributes
        self._unpack_variants(listing)
        listing.photos = list(dict.fromkeys(photo for row in rows for photo in self._photos(row)))
        return listing

    def _unpack_variants(self, listing: Listing) -> None:
        heading = next((name for name in listing.attributes if name.casefold() == "variants"), "")
        cell = listing.attributes.get(heading)
        variants = nested_variants(cell) if isinstance(cell, str) else []
        if not variants:
            return
        del listing.attributes[heading]
        listing.attributes["variants"] = variants

    def _text(self, cell: str) -> str:
        """A name, a brand or a category as the shop shows it."""
        return woocommerce_text(cell) if self._columns.is_escaped else without_entities(cell)

    def _attribute(self, column: int, cell: str) -> str:
        is_description = column == self._columns.at.get("description")
        if not self._columns.is_escaped:
            return without_markup(cell) if is_description else cell
        if is_description or column in self._descriptions:
            return without_markup(woocommerce_description(cell))
        return woocommerce_text(cell)

    def _lists_logos(self) -> bool:
        return "brand" in self._columns.at and "name" not in self._columns.at

    def _name(self, family: Family) -> str:
        columns = self._columns
        names = [columns.first(rows, "name") for rows in family.variants.values()]
        name = columns.first(family.own, "name") or shared_name(list(filter(None, names)))
        if not name and columns.identity == "sku":
            name = columns.first(family.rows(), "brand")
        return self._text(name or family.sku)

    def _phrase(self, name: str, rows: list[Row]) -> str:
        columns = self._columns
        if self._lists_logos():
            return f"{name} logo"
        # A shop's vendor is often the shop itself, which no photo shows.
        brand = "" if columns.identity == "handle" else columns.first(rows, "brand")
        is_sale_type = columns.at.get("category") == columns.at.get("sale type")
        category = "" if is_sale_type else columns.first(rows, "category")
        return phrase_for(name, self._text(brand), self._text(category))

    def _attributes(self, rows: list[Row]) -> dict[str, str]:
        """The first value of each column that has no other use, in the default store view."""
        untranslated = [row for row in rows if not self._columns.value(row, "store view")]
        attributes: dict[str, str] = {}
        for row in untranslated or rows:
            own = {
                self._headings[column]: self._attribute(column, cell)
                for column, cell in sorted(row.cells.items())
                if self._headings[column] and column not in self._used
            }
            for heading, text in own.items():
                attributes.setdefault(heading, text)
        return attributes

    def _variants(self, family: Family) -> list[dict[str, str]]:
        if self._columns.identity == "handle":
            return list(filter(None, map(self._shopify_variant, family.own)))
        described = [self._attributes(rows) for rows in family.variants.values()]
        product = self._attributes(family.own)
        uses = Counter(pair for fields in described for pair in fields.items())
        if not family.own:
            product = dict(pair for pair, count in uses.items() if count == len(described))
        variants = []
        for (sku, rows), fields in zip(family.variants.items(), described, strict=True):
            variant = {name: text for name, text in fields.items() if product.get(name) != text}
            variant["sku"] = sku
            name = self._columns.first(rows, "name")
            if name:
                variant["name"] = self._text(name)
            variants.append(variant)
        return variants

    def _shopify_variant(self, row: Row) -> dict[str, str]:
        """Empty for a row that only adds a photo."""
        sku = self._columns.value(row, "sku")
        variant = {"sku": sku} if sku else {}
        for heading, text in self._attributes([row]).items():
            if _SHOPIFY_VARIANT_FIELD.fullmatch(plain(heading)):
                variant[heading] = text
        return variant

    def _photos(self, row: Row) -> list[Photo]:
        corners = [self._columns.value(row, role) for role in BOX]
        box = _box(corners)
        if box is None and not all(map(is_blank, corners)):
            self._fail(row, f"x, y, w, h must be four numbers, not {corners!s:.200}. Mend them.")
            return []
        filled = [column for column in row.cells if column in self._image_order]
        filled.sort(key=self._image_order.__getitem__)
        cells = [row.cells[column] for column in filled if not is_blank(row.cells[column])]
        places = [place for cell in cells for place in self._finder.places(cell)]
        if any(map(is_too_long, places)):
            limits = f"{MAX_LINK_CHARACTERS:,} characters or {MAX_NESTING} folders"
            self._fail(row, f"a path or URL has over {limits}. Mend it.")
        photos = [(place, box if order == 0 else None) for order, place in enumerate(places)]
        return [photo for photo in photos if not is_too_long(photo[0])]

    def _fail(self, row: Row, reason: str) -> None:
        self._found.fail_row(self._file, row.line, reason)


def _box(corners: list[str]) -> Box | None:
    try:
        x, y, width, height = (float(corner.replace(",", ".")) for corner in corners)
    except ValueError:
        return None
    return Box(x, y, x + width, y + height) if math.isfinite(x + y + width + height) else None
