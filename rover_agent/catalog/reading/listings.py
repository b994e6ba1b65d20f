"""A catalog's rows or folders, grouped into products with their photos."""

import html
import math
import os
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rover_agent.catalog.reading.columns import BOX, Columns, Mapped, columns_of, plain
from rover_agent.catalog.reading.photos import PhotoFinder
from rover_agent.catalog.reading.tables import Row, read_table
from rover_agent.errors import RoverError
from rover_agent.evidence import Box, Failure
from rover_agent.media.access import Access
from rover_agent.media.discovery import discover
from rover_agent.media.sources import Source, printable

_ROUNDED_ID = re.compile(r"\d([.,]\d+)?E\+\d+")
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum(me)?:?|gesamt:?", re.IGNORECASE)
_NO_VALUE = ("n/a", "#n/a", "null", "none", "nan", "na", "-")
_TABLE_IN_FOLDER = re.compile(r"(catalog|product|feed).*\.(csv|tsv|xlsx|jsonl|xml)", re.IGNORECASE)
# WooCommerce's `Type` column says how a product is sold, not what it is.
_NOT_CATEGORIES = ("simple", "variable", "variation", "grouped", "external")


@dataclass
class Listing:
    # What stays the same from one export to the next: the handle, or else the SKU.
    key: str
    sku: str
    name: str
    # The words that the encoder is given. Empty if the name is only a code.
    phrase: str
    attributes: dict[str, Any] = field(default_factory=dict)
    # Each is a path or a URL, with the box that holds the product.
    photos: list[tuple[str, Box | None]] = field(default_factory=list)
    is_logo: bool = False


@dataclass
class Listings:
    products: list[Listing] = field(default_factory=list)
    failed: list[Failure] = field(default_factory=list)
    # Rows that could not be read may have held any product, so none may be retired.
    unread_rows: int = 0


def read_listings(path: Path, access: Access, mapping: Mapped, encoding: str | None) -> Listings:
    if path.is_dir():
        return _from_folders(path, access)
    table, file = read_table(path, access, mapping, encoding), printable(str(path))
    reader = _RowReader(table.headings, columns_of(table.headings, mapping, file), path, access)
    found = reader.read(table.rows)
    if not found.products:
        reason = found.failed[0].reason if found.failed else "It has headings, but no rows."
        raise RoverError(f"{file} lists no products. {reason}")
    return found


def phrase_for(name: str, brand: str = "", category: str = "") -> str:
    words = re.sub(r"[_\s]+|(?<=\w)-(?=\w)" if " " not in name else r"\s+", " ", name).strip()
    is_code = " " not in name and any(map(str.isdigit, name))
    spelled = [w for w in words.lower().split() if w.isalpha() and w not in ("img", "dsc", "sku")]
    if not any(map(str.isalpha, words)) or (is_code and max(map(len, spelled), default=0) < 3):
        return ""
    kind = re.split(r"[>/|\n]", category)[-1].strip()
    is_new = kind and kind.casefold().removesuffix("s") not in words.casefold()
    if is_new and not kind.isdigit() and kind.lower() not in _NOT_CATEGORIES:
        words = f"{words} {kind}"
    return words if brand.casefold() in words.casefold() else f"{brand} {words}"


def _from_folders(folder: Path, access: Access) -> Listings:
    """A folder per product. A photo that lies loose is a product of its own."""
    found, groups = Listings(), defaultdict(list)
    for item in discover(folder, access):
        if isinstance(item, Failure):
            found.failed.append(item)
            found.unread_rows += 1
        elif not isinstance(item, Source):
            if Path(item.name).parent == folder and _TABLE_IN_FOLDER.fullmatch(
                Path(item.name).name
            ):
                raise RoverError(
                    f"{folder} holds the table {Path(item.name).name}. Load that file, or move it "
                    "out to load one product per folder."
                )
        elif item.path is not None and not item.is_footage():
            parent = item.path.parent
            groups[item.path.with_suffix("") if parent == folder else parent].append(item.path)
    names = [place.name for place in groups]
    repeated = (
        {name for name in names if names.count(name) > 1} if len({*names}) < len(names) else ()
    )
    for place, photos in groups.items():
        name = printable(place.name)
        sku = (
            printable(Path(os.path.relpath(place, folder)).as_posix()) if name in repeated else name
        )
        listing = Listing(sku, sku, name, phrase_for(name), photos=[(str(p), None) for p in photos])
        found.products.append(listing)
    if not found.products:
        raise RoverError(f"{folder} holds no photos. Give a folder per product, or a catalog file.")
    return found


def _without_markup(text: str) -> str:
    text = re.sub(r"(?is)<(script|style)\b.*?</\1>|</?[a-z!][^<>]*>", " ", text)
    return " ".join(html.unescape(text).split())


def _identifier(text: str) -> str:
    """Without the guards that keep a spreadsheet from dropping leading zeros."""
    guarded = re.fullmatch(r'="(.*)"|\'(\d.*)', text)
    return (guarded[1] or guarded[2] or "") if guarded else text


class _RowReader:
    def __init__(self, headings: list[str], columns: Columns, path: Path, access: Access) -> None:
        self._headings, self._columns, self._file = headings, columns, printable(str(path))
        self._finder = PhotoFinder(path.parent, access)
        self._found = Listings()
        used = {*columns.images, *(columns.at.get(r) for r in ("sku", "name", *BOX))}
        self._others = [at for at, name in enumerate(headings) if name and at not in used]

    def _cell(self, cells: list[str], role: str) -> str:
        at = self._columns.at.get(role, len(cells))
        text = cells[at] if at < len(cells) else ""
        return _identifier(text) if role in ("sku", "handle") else text

    def _fail(self, line: int, reason: str) -> None:
        place = f"{self._file}, row {line}"
        self._found.failed.append(Failure(source=place, reason=f"{place}: {reason}"))

    def read(self, rows: list[Row]) -> Listings:
        groups: dict[str, list[Row]] = defaultdict(list)
        width = max(at for at, name in enumerate(self._headings) if name) + 1
        for line, cells in rows:
            key = self._cell(cells, self._columns.identity)
            if any(cells[max(width, len(self._headings)) :]):
                problem = "it has more cells than there are headings. Quote the text in it."
            elif not key:
                heading = self._headings[self._columns.at[self._columns.identity]]
                problem = f"its {heading} is empty. Fill it in."
            elif _ROUNDED_ID.fullmatch(key):
                problem = f"a spreadsheet has rounded the id to {key}. Export that column as text."
            elif self._columns.images and sum(map(bool, cells)) == 1 and key not in groups:
                self._fail(line, f"it holds only {key!r:.60}, so it was taken for a note.")
                continue
            elif _TOTAL.fullmatch(key) and not self._photos((line, cells)):
                self._fail(line, "it was taken for a total, and left out.")
                continue
            else:
                groups[key].append((line, cells))
                continue
            self._fail(line, problem)
            self._found.unread_rows += 1
        self._found.products = [self._listing(key, group) for key, group in groups.items()]
        return self._found

    def _listing(self, key: str, rows: list[Row]) -> Listing:
        identity = self._columns.identity
        rows = rows if identity == "handle" else self._agreeing(key, rows)

        def first(role: str) -> str:
            return next(filter(None, (self._cell(cells, role) for _, cells in rows)), "")

        attributes: dict[str, Any] = {}
        for _, cells in rows:
            attributes |= {n: v for n, v in self._attributes(cells).items() if n not in attributes}
        sku, name = key, first("name") or (key if identity != "sku" else first("brand") or key)
        if identity == "handle":
            variants = [variant for _, cells in rows if (variant := self._variant(cells))]
            if len(variants) > 1:
                attributes["variants"] = variants
            else:
                sku = first("sku") or key
        is_logo = "brand" in self._columns.at and "name" not in self._columns.at
        # A shop's vendor is often the shop itself, which no photo shows.
        brand = "" if identity == "handle" else first("brand")
        phrase = f"{name} logo" if is_logo else phrase_for(name, brand, first("category"))
        photos = [photo for row in rows for photo in self._photos(row)]
        return Listing(key, sku, name, phrase, attributes, list(dict.fromkeys(photos)), is_logo)

    def _agreeing(self, key: str, rows: list[Row]) -> list[Row]:
        names = [(line, name) for line, cells in rows if (name := self._cell(cells, "name"))]
        clashing = {line for line, name in names if name.casefold() != names[0][1].casefold()}
        for line in sorted(clashing):
            self._fail(
                line, f"{key} is {names[0][1]!r} in row {names[0][0]}. Give each its own id."
            )
        return [row for row in rows if row[0] not in clashing]

    def _attributes(self, cells: list[str]) -> dict[str, str]:
        described = self._columns.at.get("description")
        return {
            self._headings[at]: _without_markup(cells[at]) if at == described else cells[at]
            for at in self._others
            if at < len(cells) and cells[at]
        }

    def _variant(self, cells: list[str]) -> dict[str, str]:
        """Empty for a row that only adds a photo."""
        own = re.compile(r"variant.*|option\dvalue|price|inventoryquantity|barcode")
        fields = {n: v for n, v in self._attributes(cells).items() if own.fullmatch(plain(n))}
        return ({"sku": sku} if (sku := self._cell(cells, "sku")) else {}) | fields

    def _photos(self, row: Row) -> list[tuple[str, Box | None]]:
        line, cells = row
        texts = [cells[at] for at in self._columns.images if at < len(cells)]
        places = [p for t in texts if t.lower() not in _NO_VALUE for p in self._finder.places(t)]
        corners, box = [self._cell(cells, role) for role in BOX], None
        if any(corner and corner.lower() not in _NO_VALUE for corner in corners):
            try:
                x, y, w, h = (float(corner.replace(",", ".")) for corner in corners)
                box = Box(x, y, x + w, y + h) if math.isfinite(x + y + w + h) else None
            except ValueError:
                pass
            if box is None:
                self._fail(line, f"x, y, w, h must be four numbers, not {corners}. Mend them.")
                return []
        return [(place, box if number == 0 else None) for number, place in enumerate(places)]
