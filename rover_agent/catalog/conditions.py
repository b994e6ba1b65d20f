"""Filters on a catalog's columns."""

import logging
import math
import operator
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real

from rover_agent.catalog.products import StoredProduct
from rover_agent.errors import RoverError
from rover_agent.quoting import quoted
from rover_agent.tabular.amounts import CURRENCIES, Amount, Unit, amount_of, decimal_mark
from rover_agent.tabular.cells import is_blank, loose, plain

PRICE = "price"
_LISTED_COLUMNS = 30
_BOUNDS: dict[str, Callable[[Decimal, Decimal], bool]] = {
    "min": operator.ge,
    "max": operator.le,
    "above": operator.gt,
    "below": operator.lt,
}
_SIGNS = {">=": "min", "<=": "max", ">": "above", "<": "below"}
_CONDITION = re.compile(r"(?P<column>[^<>=]+?)\s*(?P<sign>[<>]=?|==?)\s*(?P<value>.+)")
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
    "max": "up to|at most|no more than",
    "above": "over|above|more than",
    "min": "at least",
}
# A bare number is a price only at the end, where no unit can follow it.
_PRICE_WORDS = re.compile(
    r",?(?:^| )(?:(?:that |which )?(?:for|costs?|costing|priced) )?"
    rf"(?:between (?P<low>{_SUM}) and|(?P<bound>{'|'.join(_WORDS_FOR.values())})) "
    rf"(?P<sum>{_SUM})(?![\w.,]\w)",
    re.IGNORECASE,
)

_log = logging.getLogger("rover_agent")

# A product's cells by column, or those of one of its variants.
Cells = Mapping[str, str]


def without_price_words(query: str) -> tuple[str, dict[str, str]]:
    """Return "oat milk" and the bounds `{"below": "3 euros"}`, for "oat milk under 3 euros"."""
    bounds: dict[str, str] = {}

    def take(found: re.Match[str]) -> str:
        is_last = not query[found.end() :].strip("?.! ")
        if not is_last and not re.search(_MONEY, found["sum"], re.IGNORECASE):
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
    for condition in conditions:
        if (found := _CONDITION.fullmatch(condition.strip())) is None:
            raise RoverError(
                f"{quoted(condition)} is no condition. Give a column, one of = < <= > >=, and a "
                "value, as in price<3 or brand=Oatly."
            )
        if found["sign"] in _SIGNS:
            bounds.setdefault(found["column"], {})[_SIGNS[found["sign"]]] = found["value"]
        else:
            values.setdefault(found["column"], []).append(found["value"])
    if both := bounds.keys() & values.keys():
        raise RoverError(f"{quoted(both.pop())} has both a value and a bound. Give one of them.")
    return {**bounds, **values}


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
) -> list[int]:
    """Return the rows of the products that meet all the conditions, by one and the same variant."""
    offers = [(row, cells) for row, product in enumerate(products) for cells in offers_of(product)]
    all_cells = [cells for _, cells in offers]
    headings = list(dict.fromkeys(heading for cells in all_cells for heading in cells))
    for name, wanted in conditions:
        heading = _heading(name, headings)
        column = _Column(heading, {cells.get(heading, "") for cells in all_cells})
        meeting = column.meeting(wanted, {cells.get(heading, "") for _, cells in offers})
        offers = [(row, cells) for row, cells in offers if cells.get(heading, "") in meeting]
    return list(dict.fromkeys(row for row, _ in offers))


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

    def meeting(self, wanted: object, cells: set[str]) -> set[str]:
        """Those of `cells` that have the wanted value, or lie within the wanted bounds."""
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
        if others := sorted(cell for cell in cells - amounts.keys() if not is_blank(cell)):
            _log.warning(
                "Products whose %s is no number, such as %s, are left out.",
                quoted(self.heading),
                quoted(others[0]),
            )
        kept = cells & amounts.keys()
        for name, given in bounds.items():
            limit = _given_amount(given)
            if limit is None:
                raise RoverError(
                    f"The {name} of {quoted(self.heading)} must be a number; got {given!r}."
                )
            self._check_units(amounts, limit, given)
            kept = {cell for cell in kept if self._passes(cell, amounts[cell], name, limit, mark)}
        return kept

    def _amounts(self) -> dict[str, Amount]:
        amounts = {cell: amount for cell in sorted(self.cells) if (amount := amount_of(cell))}
        if not amounts:
            raise RoverError(f"The column {quoted(self.heading)} holds no numbers. Give a value.")
        return amounts

    def _check_units(self, amounts: Mapping[str, Amount], limit: Amount, given: object) -> None:
        """Nothing is known of exchange rates, nor what 2 means beside both grams and kilograms."""
        examples = {amount.unit: cell for cell, amount in amounts.items() if amount.unit}
        if limit.unit is None:
            clashing = list(examples.values())
        else:
            others = [cell for unit, cell in examples.items() if unit.kind != limit.unit.kind]
            clashing = [str(given), *others]
        if len(clashing) > 1:
            raise RoverError(
                f"In {quoted(self.heading)}, {quoted(clashing[0])} cannot be compared with "
                f"{quoted(clashing[1])}. Give the bound with a unit that suits all its cells."
            )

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
    if held and wanted and (wanted.unit is None or wanted.unit == held.unit):
        # The 12 of "A12" is no amount.
        is_amount = held.unit is None or wanted.unit or not cell[0].isalpha() or " " in cell
        return bool(is_amount and held.values(None) & wanted.values(None))
    parts = [cell, *_LIST_SEPARATOR.split(cell)]
    text = str(value)
    return any(
        loose(part) == loose(text) or plain(part) == plain(text) != "" for part in parts if part
    )
