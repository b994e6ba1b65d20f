"""Which rows of a table are one product: its further photos, variants and store views."""

import re
from collections import Counter, defaultdict
from collections.abc import Container
from dataclasses import dataclass, field, replace
from functools import cached_property

from rover_agent.catalog.reading.columns import Columns
from rover_agent.catalog.reading.entries import Listings
from rover_agent.catalog.reading.wording import sale_types
from rover_agent.tabular.cells import identifier, is_blank
from rover_agent.tabular.rows import Row, Table

_ROUNDED_ID = re.compile(r"\d([.,]\d+)?E\+\d+")
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum(me)?:?|gesamt:?", re.IGNORECASE)
# How WooCommerce refers to a product that has no SKU.
_BY_ID = "id:"
# It follows the value, so that a reload still knows `7` for a stored `007`.
_GROUP_MARK = ":group"
_MAGENTO_CHILD = re.compile(r"(?:^|[|,])sku=([^,|]+)")
_VARIATION = {"variation", "subscription_variation"}


@dataclass
class Family:
    """One product's rows."""

    # What the product is called by: its own id, or its group's.
    sku: str
    # Those with the product's own id. A Merchant feed has none: it lists only variants.
    own: list[Row] = field(default_factory=list)
    # By the variant's id.
    variants: dict[str, list[Row]] = field(default_factory=dict)

    def rows(self) -> list[Row]:
        return [*self.own, *(row for rows in self.variants.values() for row in rows)]


def _is_link(cell: str) -> bool:
    return not is_blank(cell) and cell != "0"


def _group_key(group: str, ids: Container[str]) -> str:
    """Always marked, since a stored product may have the same id though its row is gone."""
    key = group + _GROUP_MARK
    while key in ids:
        key += _GROUP_MARK
    return key


def with_continuations_named(table: Table, columns: Columns) -> Table:
    """Return the table with each SKU repeated in the rows below it that have none."""
    column = columns.at["sku"]
    sku = ""
    rows = []
    for row in table.rows:
        sku = row.cell(column) or sku
        cells = (row.cells | {column: sku}) if sku else row.cells
        rows.append(Row(row.line, cells))
    return replace(table, rows=rows)


class Grouper:
    """Rows that cannot be used are reported in `found`."""

    def __init__(self, table: Table, columns: Columns, file: str, found: Listings) -> None:
        self._table = table
        self._columns = columns
        self._file = file
        self._found = found

    def families(self) -> dict[str, Family]:
        """Return each product's rows by its key, in the file's order."""
        by_id = self._rows_by_id()
        parents = self._parents(by_id)
        families: dict[str, Family] = {}
        for own_id, rows in by_id.items():
            group = self._group(rows, by_id)
            if group:
                key = _group_key(group, by_id)
                sku = key if self._is_outsiders_id(group, by_id) else group
            else:
                key = parents.get(own_id, own_id)
                sku = key
            family = families.setdefault(key, Family(sku))
            if group:  # its first row may have been a member's variant
                family.sku = sku
            if key == own_id:
                family.own = self._agreeing(own_id, rows)
            else:
                family.variants[own_id] = self._agreeing(own_id, rows)
        return families

    def _group(self, rows: list[Row], by_id: dict[str, list[Row]]) -> str:
        """A value that a product's variants share, and that is no reference to a row."""
        columns = self._columns
        group = columns.first(rows, "group")
        if _is_link(group):
            return group
        reference = self._reference(rows)
        if not columns.has_ids_for_skus or reference.startswith(_BY_ID):
            return ""
        # A parent's SKU may equal any row's id by chance.
        is_parent = any(map(self._is_variable, by_id.get(reference, [])))
        return "" if is_parent else reference

    def _is_outsiders_id(self, group: str, by_id: dict[str, list[Row]]) -> bool:
        return group in by_id and self._group(by_id[group], by_id) != group

    def _is_variable(self, row: Row) -> bool:
        return "variable" in self._columns.value(row, "sale type").lower()

    def _reference(self, rows: list[Row]) -> str:
        """How a variant names its parent: by SKU, or as `id:12`."""
        parent_sku = self._columns.first(rows, "parent sku")
        if _is_link(parent_sku):
            return parent_sku
        return self._parent_reference(rows[0]) if self._is_variation(rows[0]) else ""

    @cached_property
    def _mentioned_skus(self) -> set[str]:
        """With those of parents and children that have no row in this file."""
        columns = self._columns
        rows = self._table.rows
        mentioned = {self._reference([row]) for row in rows}
        for row in rows:
            mentioned.update(self._children([row]))
        # A file written by hand may name a variable product by its bare number.
        bare = (row for row in rows if self._is_variable(row) and not columns.value(row, "sku"))
        mentioned -= {columns.value(row, "row id") for row in bare}
        return mentioned | {columns.value(row, "sku") for row in rows}

    def _children(self, rows: list[Row]) -> list[str]:
        """Magento 2 lists a product's variants in one cell, and Magento 1 one in each row."""
        listed = _MAGENTO_CHILD.findall(self._columns.first(rows, "children"))
        one_a_row = [self._columns.value(row, "child") for row in rows]
        return [*listed, *filter(None, one_a_row)]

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
        return _BY_ID + row_id if row_id in self._mentioned_skus else row_id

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
            fault = self._fault(row, own_id)
            if fault:
                self._found.fail_row(self._file, row.line, fault)
                self._found.unread_rows += 1
                continue
            remark = None if own_id in by_id else self._not_a_product(row, own_id)
            if remark:
                self._found.fail_row(self._file, row.line, remark)
                continue
            by_id[own_id].append(row)
        return by_id

    def _fault(self, row: Row, own_id: str) -> str | None:
        headings = self._table.headings
        if max(row.cells) >= len(headings):
            return "it has more cells than there are headings. Quote the text in it."
        if not own_id:
            return f"its {headings[self._columns.at[self._columns.identity]]} is empty. Fill it in."
        for text in (own_id, self._columns.value(row, "group"), self._reference([row])):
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
            if self._is_variable(row):
                references.add(columns.value(row, "sku"))
                references.add(_BY_ID + columns.value(row, "row id"))
        variations = list(filter(self._is_variation, self._table.rows))
        votes = Counter(
            column
            for row in variations
            for column, cell in row.cells.items()
            if identifier(cell) in references and column != columns.at["sku"]
        )
        likeliest = votes.most_common(1)
        return next((column for column, count in likeliest if 2 * count > len(variations)), None)

    def _parent_reference(self, row: Row) -> str:
        return identifier(row.cell(self._parent_column))

    def _absent_parent(self, number: str) -> str:
        return number if self._columns.has_ids_for_skus else self._stand_in(number)

    def _parents(self, by_id: dict[str, list[Row]]) -> dict[str, str]:
        """The key of the product that each variant outside a group belongs to."""
        columns = self._columns
        number_role = "row id" if "row id" in columns.at else "sku"
        by_number = {columns.first(rows, number_role): own_id for own_id, rows in by_id.items()}
        parents = {}
        for own_id, rows in by_id.items():
            reference = "" if self._group(rows, by_id) else self._reference(rows)
            if reference.startswith(_BY_ID):
                number = reference.removeprefix(_BY_ID)
                parents[own_id] = by_number.get(number) or self._absent_parent(number)
            elif reference:
                parents[own_id] = reference
            for child in self._children(rows):
                parents.setdefault(child, own_id)
        # A product that has variants is nobody's variant, so links cannot run in a circle.
        heads = {parent for child, parent in parents.items() if child != parent}
        # A parent that is in a group takes its variants along.
        for child, parent in parents.items():
            group = self._group(by_id[parent], by_id) if parent in by_id else ""
            if group:
                parents[child] = _group_key(group, by_id)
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
