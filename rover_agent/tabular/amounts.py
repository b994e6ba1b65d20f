"""Numbers as shops write them: `2,49 €`, `$1,299.00`, `12:90 kr`, `3,-` and `500 g`."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

_MARKS = ".,"
_AMOUNT = re.compile(r"(?P<before>\D*?)(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?)(?P<after>\D*)")
_WHOLE_PRICE = re.compile(r"(?<=\d)[.,:]-+")
_CENTS_AFTER_SIGN = re.compile(r"(?<=\d)(?P<sign>[:€$£])(?P<cents>\d\d)(?!\d)")
_GROUPED = re.compile(r"\d+|[1-9]\d{0,2}(?:(?:[.,' ]\d{3})+|(?:,\d\d)+,\d{3})")
_TYPOGRAPHY = str.maketrans(
    {"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": "'"}
)

# Each currency's spellings. A sign that several share goes with the commonest of them.
CURRENCIES = {
    "€": ("€", "eur", "euro", "euros"),
    "$": ("$", "us$", "usd", "dollar", "dollars", "bucks"),
    "£": ("£", "gbp", "pound", "pounds", "quid"),
    "kr": ("kr", "sek", "nok", "dkk", "kronor", "kroner"),
    "chf": ("chf", "fr", "franc", "francs"),
    "zł": ("zł", "pln", "zloty"),
    "¥": ("¥", "jpy", "yen", "円"),
    "₹": ("₹", "inr", "rs", "rupee", "rupees"),
}


class Unit(NamedTuple):
    # Amounts of one kind can be compared.
    kind: str
    scale: Decimal = Decimal(1)


_UNITS = {
    **{name: Unit(sign) for sign, names in CURRENCIES.items() for name in names},
    **{name: Unit("g", Decimal(scale)) for name, scale in (("g", 1), ("grams", 1), ("kg", 1000))},
    **{name: Unit("ml", Decimal(10**at)) for at, name in enumerate(("ml", "cl", "dl", "l"))},
    **{name: Unit("mm", Decimal(scale)) for name, scale in (("mm", 1), ("cm", 10), ("m", 1000))},
}


class Amount(NamedTuple):
    # By decimal mark. `1.299` has two readings, and `3` the same under both.
    readings: dict[str, Decimal]
    unit: Unit | None
    # Whether the cell has no other words than a known unit.
    is_bare: bool = True

    def values(self, mark: str | None) -> set[Decimal]:
        """What it may mean, given the decimal mark that its neighbours use, if that is known."""
        if mark in self.readings:
            return {self.readings[mark]}
        return set(self.readings.values())


def amount_of(cell: str) -> Amount | None:
    """Return the one number in a cell, or None if it has none or several."""
    text = unicodedata.normalize("NFKC", cell).translate(_TYPOGRAPHY).casefold().strip()
    text = _CENTS_AFTER_SIGN.sub(_with_decimal_comma, _WHOLE_PRICE.sub("", text))
    text = re.sub(r"(?<=[^\W\d])\.", " ", text)  # as in "Fr. 5" and "Rs.5"
    if (found := _AMOUNT.fullmatch(text)) is None:
        return None
    sign = -1 if re.search(r"-\S*$", found["before"]) else 1
    readings = {
        mark: sign * value
        for mark in _MARKS
        if (value := _value(found["digits"], mark)) is not None
    }
    names = [name for part in (found["before"], found["after"]) if (name := part.strip(" -+*'"))]
    unit = _UNITS.get(names[-1], Unit(names[-1])) if names else None
    is_bare = all(name in _UNITS for name in names)
    return Amount(readings, unit, is_bare) if readings else None


def unit_in(heading: str) -> Unit | None:
    """Return the unit that a heading ends in, as "Weight (g)" and "price_eur" do."""
    *first, last = re.findall(r"[^\W_]+|[€$£¥₹]", heading.casefold()) or [""]
    return _UNITS.get(last) if first else None


def _with_decimal_comma(found: re.Match[str]) -> str:
    return f",{found['cents']}{found['sign'].strip(':')}"


def _value(digits: str, mark: str) -> Decimal | None:
    """None if `mark` cannot be the decimal mark of these digits."""
    whole, _, fraction = digits.partition(mark)
    if not _GROUPED.fullmatch(whole or "0") or (fraction and not fraction.isdigit()):
        return None
    return Decimal(f"{''.join(filter(str.isdigit, whole)) or 0}.{fraction or 0}")


def decimal_mark(amounts: Iterable[Amount]) -> str | None:
    """Return the mark of a column's amounts, or None if they do not tell, or disagree."""
    marks = {mark for amount in amounts if len(amount.readings) == 1 for mark in amount.readings}
    return marks.pop() if len(marks) == 1 else None
