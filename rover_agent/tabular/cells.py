"""Headings and ids in the forms in which they are compared."""

import re
import unicodedata

_NO_VALUE = ("", "n/a", "#n/a", "null", "none", "nan", "na", "-", "no_selection")
_GUARDED_ID = re.compile(r'="(.*)"|\'([\d=+\-@].*)')
_WHOLE_NUMBER = re.compile(r"\d+\.0")


def plain(heading: str) -> str:
    """Return a heading without case, accents, spaces, punctuation, or a feed's `g:`."""
    letters = unicodedata.normalize("NFKD", heading.casefold().strip().removeprefix("g:"))
    return "".join(letter for letter in letters if letter.isalnum())


def is_blank(cell: str) -> bool:
    """Say whether a cell is empty, or holds a word for no value, such as `N/A`."""
    return cell.lower() in _NO_VALUE


def identifier(text: str) -> str:
    """Return an id without the guard that keeps a spreadsheet from reading a number or formula."""
    guarded = _GUARDED_ID.fullmatch(text)
    if guarded is None:
        return text
    return guarded[1] or guarded[2] or ""


def without_decimal_zero(text: str) -> str:
    """Return `12` for `12.0`, as data frames write a column of numbers that has gaps."""
    return text.removesuffix(".0") if _WHOLE_NUMBER.fullmatch(text) else text


def loose(key: str) -> str:
    """Return what is left of an id that has been through a spreadsheet: `7` of `007`."""
    text = unicodedata.normalize("NFKC", identifier(key)).casefold().strip()
    return without_decimal_zero(text).lstrip("0") or "0"
