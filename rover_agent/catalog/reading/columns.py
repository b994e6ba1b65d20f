"""What a catalog's columns mean, by their headings and by what they hold."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from rover_agent.catalog.reading.headings import (
    SPELLINGS,
    is_about_other_pictures,
    is_image_heading,
    mentions_photos,
)
from rover_agent.catalog.reading.photos import is_url, looks_like_photo
from rover_agent.catalog.reading.wording import sale_types
from rover_agent.errors import RoverError
from rover_agent.tabular.cells import identifier, is_blank, plain, without_decimal_zero
from rover_agent.tabular.rows import Row, Table

# The headings that a caller has chosen, by role.
Mapped = Mapping[str, Sequence[str]]

BOX = ("x", "y", "w", "h")
_SINGLE_ROLES = ("handle", "sku", "name", "brand", "category", "description", *BOX)
_ROLES = (*_SINGLE_ROLES, "image")
_ID_ROLES = ("handle", "sku", "row id", "group", "parent", "parent sku", "child")
_NUMBERED_ROLES = ("row id", "group")
_ID_HEADINGS = ("id", "productid", "itemid", "offerid")
_WOOCOMMERCE_HEADINGS = frozenset({"images", "regularprice", "visibilityincatalog", "isfeatured"})
# Not `_type`, `_store` or `_category`, which other programs write too.
_MAGENTO_1_HEADINGS = frozenset(
    {"_attribute_set", "_product_websites", "_media_image", "_super_products_sku"}
)
_SAMPLED_CELLS = 200


def _listed(value: str | Sequence[str]) -> list[str]:
    return [value] if isinstance(value, str) else list(value)


def _is_choice(role: object, value: object) -> bool:
    if role not in _ROLES or not isinstance(value, str | list | tuple):
        return False
    headings = _listed(value)
    is_text = all(isinstance(heading, str) for heading in headings)
    return is_text and (role == "image" or len(headings) == 1)


def checked_mapping(columns: object) -> dict[str, list[str]]:
    """Return a caller's `columns` with a list of headings for each role, or refuse it."""
    if columns is None:
        return {}
    if not isinstance(columns, Mapping) or not all(_is_choice(*pair) for pair in columns.items()):
        raise RoverError(
            f"`columns` maps a role ({', '.join(_ROLES)}) to a column's heading, and image to one "
            f"or several; got {columns!r:.200}."
        )
    return {role: _listed(value) for role, value in columns.items()}


@dataclass(frozen=True)
class Columns:
    # Each role's position among the headings.
    at: dict[str, int]
    images: list[int]
    # The role whose value names a product.
    identity: str
    # The role that keys the products if a translated heading gave the SKU: "row id" or "name".
    untranslated_identity: str | None
    # Whether the sku column holds the shop's numbers, which a reference to a SKU does not mean.
    has_ids_for_skus: bool
    # Whether text is escaped in WooCommerce's way.
    is_escaped: bool
    # Whether a row with no SKU continues the product above it, as in Magento 1.
    has_continuation_rows: bool
    # Whether no column is known to hold the names, though one without a role may.
    may_have_missed_names: bool

    def value(self, row: Row, role: str) -> str:
        """Return a row's text for a role. It is empty if no column has that role."""
        text = row.cell(self.at.get(role))
        if role in _NUMBERED_ROLES:
            text = without_decimal_zero(text)
        return identifier(text) if role in _ID_ROLES else text

    def first(self, rows: Iterable[Row], role: str) -> str:
        """Return the first value that any of the rows has for a role."""
        return next(filter(None, (self.value(row, role) for row in rows)), "")


def columns_of(table: Table, mapping: Mapped, file: str) -> Columns:
    """Return the role of each column. The headings in `mapping` overrule the usual ones."""
    return _ColumnChooser(table, mapping, file).columns()


class _ColumnChooser:
    def __init__(self, table: Table, mapping: Mapped, file: str) -> None:
        self._headings = table.headings
        self._mapping = mapping
        self._file = file
        self._names = [plain(heading) for heading in table.headings]
        self._positions: dict[str, list[int]] = defaultdict(list)
        for column, name in enumerate(self._names):
            self._positions[name].append(column)
        self._samples = _samples(table)

    def columns(self) -> Columns:
        at = self._chosen_roles()
        images = self._named_images(set(at.values()))
        taken = {*at.values(), *images}
        sale_type = self._sale_type()
        at = self._with_spelled_roles(at, taken)
        translated = self._translated_roles(at, taken, is_shop_export=sale_type is not None)
        untranslated_identity = _untranslated_identity(at, translated)
        at |= translated
        identity = self._identity(at)
        if identity == "sku":
            at |= self._links_between_rows(at["sku"], sale_type)
        if "image" not in self._mapping:
            images += self._images_by_content(images, set(at.values()))
            if "x" not in at:  # a box belongs to the first image that is named as one
                images.sort()
        is_magento_1 = identity == "sku" and not _MAGENTO_1_HEADINGS.isdisjoint(self._headings)
        has_woocommerce_headings = not _WOOCOMMERCE_HEADINGS.isdisjoint(self._names)
        return Columns(
            at,
            images,
            identity,
            untranslated_identity,
            has_ids_for_skus=identity == "sku" and self._names[at["sku"]] in _ID_HEADINGS,
            is_escaped=sale_type is not None or has_woocommerce_headings,
            has_continuation_rows=is_magento_1,
            may_have_missed_names=self._may_have_missed_names(at, images, identity),
        )

    def _with_spelled_roles(self, chosen: dict[str, int], taken: set[int]) -> dict[str, int]:
        at = dict(chosen)
        for role in _SINGLE_ROLES:
            # A chosen sku column is not overruled by a handle.
            if role in at or (role == "handle" and "sku" in self._mapping):
                continue
            column = self._by_spelling(role, taken)
            if column is not None:
                at[role] = column
        if all(role in at for role in BOX):
            return at
        # A width alone is the product's, not a box's.
        return {role: column for role, column in at.items() if role not in BOX}

    def _may_have_missed_names(self, at: dict[str, int], images: list[int], identity: str) -> bool:
        if "name" in at or identity == "brand" or self._names[at[identity]] in SPELLINGS["name"]:
            return False
        used = {*at.values(), *images}
        return any(
            self._mostly(column, _is_words) for column in self._samples if column not in used
        )

    def _shown(self) -> str:
        return ", ".join(filter(None, self._headings))[:400]

    def _only(self, name: str, role: str) -> int:
        found = self._positions[name]
        if len(found) > 1:
            raise RoverError(
                f"{self._file} has {len(found)} columns called {self._headings[found[0]]}, and "
                f"each could be the {role}. Rename all but one."
            )
        return found[0]

    def _chosen_roles(self) -> dict[str, int]:
        at: dict[str, int] = {}
        for role, headings in self._mapping.items():
            for heading in headings:
                if not self._positions[plain(heading)]:
                    raise RoverError(
                        f"{self._file} has no column {heading}. Its columns are: {self._shown()}."
                    )
                if role == "image":
                    continue
                if self._headings.count(heading) == 1:
                    at[role] = self._headings.index(heading)
                else:
                    at[role] = self._only(plain(heading), role)
        return at

    def _named_images(self, taken: set[int]) -> list[int]:
        if "image" in self._mapping:
            chosen = self._mapping["image"]
            return [column for heading in chosen for column in self._positions[plain(heading)]]
        named = (column for column, name in enumerate(self._names) if is_image_heading(name))
        return [column for column in named if column not in taken]

    def _translated_roles(
        self, at: dict[str, int], taken: set[int], *, is_shop_export: bool
    ) -> dict[str, int]:
        """Translated headings fill gaps. The only column that they overrule is a shop's `ID`."""
        if at.keys() & {"handle", "sku", "name", "brand"} == {"brand"}:  # a list of logos
            return {}
        roles = [] if "name" in at else ["name"]
        lacks_sku = "sku" not in at or self._names[at["sku"]] == "id"
        if is_shop_export and lacks_sku and "sku" not in self._mapping:
            roles.append("sku")
        found = {role: self._by_spelling(f"translated {role}", taken) for role in roles}
        return {role: column for role, column in found.items() if column is not None}

    def _by_spelling(self, role: str, taken: set[int]) -> int | None:
        for name in SPELLINGS[role]:
            if set(self._positions[name]) - taken:
                return self._only(name, role)
        return None

    def _identity(self, at: dict[str, int]) -> str:
        for role in ("handle", "sku", "name", "brand"):
            if role in at:
                return role
        raise RoverError(
            f"No column of {self._file} names the product. Its columns are: {self._shown()}. Map "
            "one, as in columns={'sku': 'Article', 'image': 'Shot'}, or --column sku=Article."
        )

    def _mostly(self, column: int, test: Callable[[str], object]) -> bool:
        cells = self._samples.get(column, [])
        return 2 * sum(bool(test(cell)) for cell in cells) > len(cells)

    def _sale_type(self) -> int | None:
        """Shops translate this column's heading, but never its values."""
        columns = range(len(self._names))
        return next((column for column in columns if self._mostly(column, sale_types)), None)

    def _links_between_rows(self, sku: int, sale_type: int | None) -> dict[str, int]:
        """The columns by which rows with a sku belong together."""
        roles = ["row id", "parent", "children", "child", "store view"]
        if "sku" not in self._mapping:
            roles.extend(["group", "parent sku"])
        links = {} if sale_type is None else {"sale type": sale_type}
        if "_store" in self._headings:  # without its underscore, the word may mean anything
            links["store view"] = self._headings.index("_store")
        for role in roles:
            named = (column for name in SPELLINGS[role] for column in self._positions[name])
            column = next((column for column in named if column != sku), None)
            if column is not None:
                links[role] = column
        return links

    def _images_by_content(self, named: list[int], taken: set[int]) -> list[int]:
        """A heading that does not mention photos counts only if no other column has any."""
        taken = taken | set(named)
        free = [column for column in self._samples if column not in taken]
        mentioned = [column for column in free if self._is_photo_column(column)]
        if mentioned or any(column in self._samples for column in named):
            return mentioned
        return [column for column in free if self._mostly(column, looks_like_photo)]

    def _is_photo_column(self, column: int) -> bool:
        name = self._names[column]
        if not mentions_photos(name) or is_about_other_pictures(name):
            return False
        return self._mostly(column, lambda cell: is_url(cell) or looks_like_photo(cell))


def _untranslated_identity(at: dict[str, int], translated: dict[str, int]) -> str | None:
    if "sku" not in translated:
        return None
    if "sku" in at:
        return "row id"
    return "name" if "name" in at or "name" in translated else None


def _is_words(cell: str) -> bool:
    return any(map(str.isalpha, cell)) and not is_url(cell)


def _samples(table: Table) -> dict[int, list[str]]:
    """The first values of each column that has any."""
    samples: dict[int, list[str]] = defaultdict(list)
    for row in table.rows:
        for column, cell in row.cells.items():
            if len(samples[column]) < _SAMPLED_CELLS and not is_blank(cell):
                samples[column].append(cell)
    width = len(table.headings)
    return {column: cells for column, cells in sorted(samples.items()) if cells and column < width}
