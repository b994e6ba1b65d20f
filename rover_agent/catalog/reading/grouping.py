"""Which rows of a table are one product: its further photos, variants and store views."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from rover_agent.catalog.reading.columns import Columns
from rover_agent.catalog.reading.entries import Listings
from rover_agent.catalog.reading.rows import Row, Table
from rover_agent.catalog.reading.wording import identifier, is_blank, sale_types

_ROUNDED_ID = re.compile(r"\d([.,]\d+)?E\+\d+")
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum(me)?:?|gesamt:?", re.IGNORECASE)
# How WooCommerce refers to a product that has no SKU.
_BY_ID = "id:"
_MAGENTO_CHILD = re.compile(r"(?:^|[|,])sku=([^,|]+)")
_VARIATION = {"variation", "subscription_variation"}


@dataclass
class Family:
    """One product's rows."""

    # Those with the product's own id. A Merchant feed has none: it lists only variants.
    own: list[Row] = field(default_factory=list)
    # By the variant's id.
    variants: dict[str, list[Row]] = field(default_factory=dict)

    def rows(self) -> list[Row]:
        return [*self.own, *(row for rows in self.variants.values() for row in rows)]


class Grouper:
    """Rows that cannot be used are reported in `found`."""

    def __init__(self, table: Table, columns: Columns, file: str, found: Listings) -> None:
        self._table = table
        self._columns = columns
        self._file = file
        self._found = found
        self._skus = {columns.value(row, "sku") for row in table.rows} - {""}

    def families(self) -> dict[str, Family]:
        """By key, in the file's order."""
        by_id = self._rows_by_id()
        parents = self._parents(by_id)
        families: dict[str, Family] = defaultdict(Family)
        for own_id, rows in by_id.items():
            parent = parents.get(own_id, own_id)
            if parent == own_id:
                families[own_id].own = self._agreeing(own_id, rows)
            else:
                families[parent].variants[own_id] = self._agreeing(own_id, rows)
        return families

    def _is_variation(self, row: Row) -> bool:
        return bool(sale_types(self._columns.value(row, "sale type")) & _VARIATION)

    def _id_of(self, row: Row) -> str:
        """The row's number in the shop stands in for a SKU that is missing or is its parent's."""
        own_id = self._columns.value(row, self._columns.identity)
        row_id = self._columns.value(row, "row id")
        is_inherited = self._is_variation(row) and own_id == self._parent_reference(row)
        if not row_id or (own_id and not is_inherited):
            return own_id
        return self._skus_by_row_id.get(row_id) or self._stand_in(row_id)

    def _stand_in(self, row_id: str) -> str:
        return _BY_ID + row_id if row_id in self._skus else row_id

    @cached_property
    def _skus_by_row_id(self) -> dict[str, str]:
        """For rows that add to a product without repeating its SKU."""
        columns = self._columns
        rows = (row for row in self._table.rows if not self._is_variation(row))
        named = (row for row in rows if columns.value(row, "sku"))
        return {columns.value(row, "row id"): columns.value(row, "sku") for row in named}

    def _rows_by_id(self) -> dict[str, list[Row]]:
        by_id: dict[str, list[Row]] = defaultdict(list)
        for row in self._table.rows:
            own_id = self._id_of(row)
            if fault := self._fault(row, own_id):
                self._found.fail_row(self._file, row.line, fault)
                self._found.unread_rows += 1
            elif own_id not in by_id and (remark := self._not_a_product(row, own_id)):
                self._found.fail_row(self._file, row.line, remark)
            else:
                by_id[own_id].append(row)
        return by_id

    def _fault(self, row: Row, own_id: str) -> str | None:
        headings = self._table.headings
        if max(row.cells) >= len(headings):
            return "it has more cells than there are headings. Quote the text in it."
        if not own_id:
            return f"its {headings[self._columns.at[self._columns.identity]]} is empty. Fill it in."
        for text in (own_id, self._columns.value(row, "group")):
            if _ROUNDED_ID.fullmatch(text):
                return f"a spreadsheet has rounded the id to {text}. Export that column as text."
        return None

    def _not_a_product(self, row: Row, own_id: str) -> str | None:
        images = self._image_columns
        if images and len(row.cells) == 1:
            return f"it holds only {own_id!r:.60}, so it was taken for a note."
        if not _TOTAL.fullmatch(own_id):
            return None
        if all(is_blank(cell) for column, cell in row.cells.items() if column in images):
            return "it was taken for a total, and left out."
        return None

    @cached_property
    def _image_columns(self) -> set[int]:
        return set(self._columns.images)

    @cached_property
    def _parent_column(self) -> int | None:
        """Under an unknown heading, it is the one in which variations name variable products."""
        columns = self._columns
        if "parent" in columns.at or "sale type" not in columns.at:
            return columns.at.get("parent")
        references = set()
        for row in self._table.rows:
            if "variable" in columns.value(row, "sale type").lower():
                references.add(columns.value(row, "sku"))
                references.add(_BY_ID + columns.value(row, "row id"))
        variations = list(filter(self._is_variation, self._table.rows))
        votes = Counter(
            column
            for row in variations
            for column, cell in row.cells.items()
            if cell in references and column != columns.at["sku"]
        )
        likeliest = votes.most_common(1)
        return next((column for column, count in likeliest if 2 * count > len(variations)), None)

    def _parent_reference(self, row: Row) -> str:
        return identifier(row.cell(self._parent_column))

    def _parents(self, by_id: dict[str, list[Row]]) -> dict[str, str]:
        """The key of the product that each variant belongs to."""
        columns = self._columns
        number_role = "row id" if "row id" in columns.at else "sku"
        by_number = {columns.first(rows, number_role): own_id for own_id, rows in by_id.items()}
        parents = {}
        for own_id, rows in by_id.items():
            group = columns.first(rows, "group")
            reference = self._parent_reference(rows[0]) if self._is_variation(rows[0]) else ""
            if not is_blank(group) and group != "0":
                parents[own_id] = group
            elif reference.startswith(_BY_ID):
                number = reference.removeprefix(_BY_ID)
                parents[own_id] = by_number.get(number) or self._stand_in(number)
            elif reference:
                parents[own_id] = reference
            for child in _MAGENTO_CHILD.findall(columns.first(rows, "children")):
                parents.setdefault(child, own_id)
        # A product that has variants is nobody's variant, so links cannot run in a circle.
        heads = {parent for child, parent in parents.items() if child != parent}
        return {child: parent for child, parent in parents.items() if child not in heads}

    def _agreeing(self, own_id: str, rows: list[Row]) -> list[Row]:
        """Without the rows that give the same id to another product."""
        columns = self._columns
        if columns.identity == "handle":
            return rows
        # The default store view comes first. The others translate it.
        rows = sorted(rows, key=lambda row: bool(columns.value(row, "store view")))
        first_in_view: dict[str, Row] = {}
        agreeing = []
        for row in rows:
            name = columns.value(row, "name")
            view = columns.value(row, "store view")
            first = first_in_view.setdefault(view, row) if name else row
            first_name = columns.value(first, "name")
            if name.casefold() == first_name.casefold():
                agreeing.append(row)
                continue
            reason = f"{own_id:.200} is {first_name!r:.200} in row {first.line}."
            self._found.fail_row(self._file, row.line, f"{reason} Give each its own id.")
        return agreeing
