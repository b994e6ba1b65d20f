"""Filters on a catalog's columns."""

import math
import operator
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real

from rover_agent.catalog.products import StoredProduct
from rover_agent.errors import RoverError
from rover_agent.quoting import quoted
from rover_agent.tabular.amounts import CURRENCIES, Amount, Unit, amount_of, decimal_mark, unit_in
from rover_agent.tabular.cells import is_blank, loose, plain

PRICE = "price"
_LISTED_COLUMNS = 30
_NAMED_CELLS = 3
_CENTS = re.compile(r"\b(\d\d) ?cents\W*$", re.IGNORECASE)
_BOUNDS: dict[str, Callable[[Decimal, Decimal], bool]] = {
    "min": operator.ge,
    "max": operator.le,
    "above": operator.gt,
    "below": operator.lt,
}
_SIGNS = {">=": "min", "<=": "max", ">": "above", "<": "below"}
_CONDITION = re.compile(r"(?P<column>[^<>=!]+?) ?(?P<sign>[<>]=?|==?|!=) ?(?P<value>[^<>= ].*)")
_OTHER_THAN = "not"
# What "price" stands for, in a catalog that has no such column. The first that is there counts.
_PRICE_COLUMNS = (
    *("variantprice", "regularprice", "retailprice", "unitprice", "sellingprice"),
    *("preis", "regularerpreis", "prix", "precio", "prezzo", "prijs", "pris", "preco", "cena"),
)
_LIST_SEPARATOR = re.compile(r"[,;|>\n]")
_TRUTHS = {True: ("true", "yes", "1"), False: ("false", "no", "0")}

_MONEY = "|".join(re.escape(name) for names in CURRENCIES.values() for name in names)
_SUM = rf"(?:(?:{_MONEY}) ?)?\d+(?:[.,]\d+)*(?: ?(?:{_MONEY})(?!\w))?"
_WORDS_FOR = {
    "below": "under|below|less than|cheaper than",
    "max": "up to|at most|not? (?:more than|over|above)",
    "above": "over|above|more than",
    "min": "at least|not? (?:less than|under|below)",
}
# A bare number is a price only at the end, where no unit can follow it.
_PRICE_WORDS = re.compile(
    r",?(?:^| )(?:(?:that |which )?(?:for|costs?|costing|priced) )?"
    rf"(?:between (?P<low>{_SUM}) and|(?P<bound>{'|'.join(_WORDS_FOR.values())})) "
    rf"(?P<sum>{_SUM})(?![\w.,]\w)",
    re.IGNORECASE,
)
_BEFORE_AN_AGE = re.compile(
    r"\b(?:kids?|child(?:ren)?|bab(?:y|ies)|toddlers?|boys?|girls?|adults?|age[sd]?)$",
    re.IGNORECASE,
)


# A product's cells by column, or those of one of its variants.
Cells = Mapping[str, str]


def without_price_words(query: str) -> tuple[str, dict[str, str]]:
    """Return "oat milk" and the bounds `{"below": "3 euros"}`, for "oat milk under 3 euros"."""
    bounds: dict[str, str] = {}
    query = _CENTS.sub(r"0.\1", query)

    def take(found: re.Match[str]) -> str:
        is_last = not query[found.end() :].strip("?.! ")
        is_age = _BEFORE_AN_AGE.search(query[: found.start()])
        if (is_age or not is_last) and not re.search(_MONEY, found["sum"], re.IGNORECASE):
            return found[0]
        if found["low"]:
            bounds.update(min=found["low"], max=found["sum"])
        for bound, words in _WORDS_FOR.items():
            if re.fullmatch(words, found["bound"] or "", re.IGNORECASE):
                bounds[bound] = found["sum"]
        return ""

    return _PRICE_WORDS.sub(take, query).strip(), bounds


def where_of(conditions: Iterable[str]) -> dict[str, object]:
    """Return the `where` that conditions such as `price<3` and `brand=Oatly` spell."""
    bounds: dict[str, dict[str, str]] = {}
    values: dict[str, list[str]] = {}
    excluded: dict[str, list[str]] = {}
    for condition in conditions:
        if (found := _CONDITION.fullmatch(" ".join(condition.split()))) is None:
            raise RoverError(
                f"{quoted(condition)} is no condition. Give a column, one of = != < <= > >=, and a "
                "value, as in price<3 or brand=Oatly."
            )
        if found["sign"] in _SIGNS:
            bounds.setdefault(found["column"], {})[_SIGNS[found["sign"]]] = found["value"]
        else:
            listed = excluded if found["sign"] == "!=" else values
            listed.setdefault(found["column"], []).append(found["value"])
    columns = [*bounds, *values, *excluded]
    if twice := [column for column in columns if columns.count(column) > 1]:
        raise RoverError(f"{quoted(twice[0])} has conditions of two kinds. Give one kind.")
    others = {column: {_OTHER_THAN: listed} for column, listed in excluded.items()}
    return {**bounds, **values, **others}


def is_price(heading: str) -> bool:
    return plain(heading).startswith((PRICE, "saleprice", *_PRICE_COLUMNS))


def offers_of(product: StoredProduct) -> list[Cells]:
    """Return each variant's cells over the product's own, or just those."""
    own = {name: cell for name, cell in product.attributes.items() if isinstance(cell, str)}
    own = {"sku": product.sku, "name": product.name} | own
    variants = product.attributes.get("variants")
    return (
        [own | variant for variant in variants]
        if isinstance(variants, list) and variants
        else [own]
    )


def kept_rows(
    products: Sequence[StoredProduct], conditions: Iterable[tuple[str, object]]
) -> tuple[list[int], list[str]]:
    """Return the rows that meet all the conditions by one variant, and what could not be told."""
    warnings: list[str] = []
    offers = [(row, cells) for row, product in enumerate(products) for cells in offers_of(product)]
    all_cells = [cells for _, cells in offers]
    headings = list(dict.fromkeys(heading for cells in all_cells for heading in cells))
    for name, wanted in conditions:
        heading = _heading(name, headings)
        column = _Column(heading, {cells.get(heading, "") for cells in all_cells}, warnings)
        meeting = column.meeting(wanted, {cells.get(heading, "") for _, cells in offers})
        offers = [(row, cells) for row, cells in offers if cells.get(heading, "") in meeting]
    return list(dict.fromkeys(row for row, _ in offers)), warnings


def _heading(name: str, headings: Sequence[str]) -> str:
    if name in headings:
        return name
    by_plain = {plain(heading): heading for heading in reversed(headings)}
    spellings = [plain(name), f"variant{plain(name)}"]
    if plain(name) == PRICE:
        spellings += _PRICE_COLUMNS
    for spelling in spellings:
        if spelling in by_plain:
            return by_plain[spelling]
    # As in "Price (EUR)".
    longer = [heading for key, heading in by_plain.items() if key.startswith(tuple(spellings))]
    if len(longer) == 1 and plain(name):
        return longer[0]
    raise RoverError(
        f"The catalog has no column {quoted(name)}. Its columns are "
        f"{', '.join(map(quoted, headings[:_LISTED_COLUMNS]))}."
    )


@dataclass(frozen=True)
class _Column:
    heading: str
    # All its different cells, which tell how each is to be read.
    cells: set[str]
    warnings: list[str]

    def meeting(self, wanted: object, cells: set[str]) -> set[str]:
        """Those of `cells` that have the wanted value, or lie within the wanted bounds."""
        if isinstance(wanted, Mapping) and list(wanted) == [_OTHER_THAN]:
            return cells - self.meeting(wanted[_OTHER_THAN], cells)
        if isinstance(wanted, Mapping):
            return self._within(wanted, cells)
        values = wanted if isinstance(wanted, list) else [wanted]
        return {cell for cell in cells if any(_has(cell, value) for value in values)}

    def _within(self, bounds: Mapping[str, object], cells: set[str]) -> set[str]:
        if not bounds or bounds.keys() - _BOUNDS.keys():
            raise RoverError(
                f"Bound {quoted(self.heading)} with {', '.join(_BOUNDS)}; got {list(bounds)}."
            )
        amounts = self._amounts()
        mark = decimal_mark(amounts.values())
        kept = set(cells)
        for name, given in bounds.items():
            limit = _given_amount(given)
            if limit is None:
                raise RoverError(
                    f"The {name} of {quoted(self.heading)} must be a number; got {given!r}."
                )
            comparable = self._comparable(amounts, limit, given)
            self._note_left_out(kept - comparable)
            kept = {
                cell
                for cell in kept & comparable
                if self._passes(cell, amounts[cell], name, limit, mark)
            }
        return kept

    def _note_left_out(self, cells: set[str]) -> None:
        if stated := sorted(cell for cell in cells if not is_blank(cell)):
            self.warnings.append(
                f"Products are left out whose {quoted(self.heading)} cannot be compared, such as "
                f"{', '.join(map(quoted, stated[:_NAMED_CELLS]))}."
            )

    def _amounts(self) -> dict[str, Amount]:
        amounts = {cell: amount for cell in sorted(self.cells) if (amount := amount_of(cell))}
        if not amounts:
            raise RoverError(f"The column {quoted(self.heading)} holds no numbers. Give a value.")
        usual = unit_in(self.heading)
        return {
            cell: amount._replace(unit=amount.unit or usual) for cell, amount in amounts.items()
        }

    def _comparable(self, amounts: Mapping[str, Amount], limit: Amount, given: object) -> set[str]:
        """The cells with the bound's kind of unit, or else with the column's commonest."""
        units = Counter(amount.unit for amount in amounts.values())
        stated = [unit for unit, _ in units.most_common() if unit is not None]
        unit = limit.unit or units.most_common(1)[0][0]
        kind = (
            unit.kind if unit else next((one.kind for one in stated if one.kind in CURRENCIES), "")
        )
        of_kind = [one for one in stated if one.kind == kind]
        heading = quoted(self.heading)
        if limit.unit is None and len(of_kind) > 1:
            raise RoverError(f"{heading} has several units. Give the bound with a unit.")
        if limit.unit is not None and not stated and kind not in CURRENCIES:
            raise RoverError(f"{heading} does not say its unit. Give the bound without one.")
        is_mostly_bare = units.most_common(1)[0][0] is None
        if limit.unit is not None and not of_kind and not is_mostly_bare:
            raise RoverError(
                f"{heading} is in {quoted(stated[0].kind)}, which cannot be compared with "
                f"{quoted(str(given))}. Give the bound in that unit."
            )
        return {cell for cell, one in amounts.items() if one.unit is None or one.unit.kind == kind}

    def _passes(
        self, cell: str, amount: Amount, bound: str, limit: Amount, mark: str | None
    ) -> bool:
        scale = _scale(amount.unit, limit.unit)
        verdicts = {
            _BOUNDS[bound](scale * value, edge)
            for value in amount.values(mark)
            for edge in limit.values(mark)
        }
        if len(verdicts) > 1:
            raise RoverError(
                f"In {quoted(self.heading)}, {quoted(cell)} or its bound may have a decimal mark "
                "or one for thousands. Write it with two decimals, or without the mark."
            )
        return verdicts.pop()


def _scale(unit: Unit | None, to: Unit | None) -> Decimal:
    return unit.scale / to.scale if unit and to else Decimal(1)


def _given_amount(value: object) -> Amount | None:
    if isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value):
        return Amount({".": Decimal(str(value))}, None)
    return amount_of(value) if isinstance(value, str) else None


def _has(cell: str, value: object) -> bool:
    """A cell may list several values, as tags and categories do."""
    if value is None:
        return is_blank(cell)
    if isinstance(value, bool):
        return plain(cell) in _TRUTHS[value]
    if isinstance(value, Mapping | list):
        raise RoverError(f"A column's values are texts or numbers; got {value!r:.80}.")
    held = amount_of(cell)
    wanted = _given_amount(value)
    if held and wanted and held.is_bare and wanted.is_bare:
        has_the_unit = None in (held.unit, wanted.unit) or held.unit == wanted.unit
        return has_the_unit and bool(held.values(None) & wanted.values(None))
    parts = [cell, *_LIST_SEPARATOR.split(cell)]
    text = str(value)
    return any(
        loose(part) == loose(text) or plain(part) == plain(text) != "" for part in parts if part
    )
