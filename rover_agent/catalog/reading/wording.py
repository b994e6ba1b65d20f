"""The words in a catalog's cells: names for the encoder, descriptions, and ids."""

import html
import re
from collections.abc import Sequence

# A shop's `Type` column says how a product is sold, not what it is.
_SALE_TYPES = frozenset(
    {
        "simple",
        "variable",
        "variation",
        "grouped",
        "external",
        "virtual",
        "downloadable",
        "configurable",
        "bundle",
        "variable-subscription",
        "subscription_variation",
    }
)
_CAMERA_WORDS = ("img", "dsc", "sku")
_SHORTEST_WORD = 3
# As in a browser, a script that is never closed runs to the end.
_MARKUP = re.compile(r"(?is)<(script|style)\b.*?(</\1>|\Z)|</?[a-z!][^<>]*>|&#\d{20,};?")


def sale_types(cell: str) -> set[str]:
    """Return the ways of selling that a cell such as "simple, virtual" lists."""
    return {part.strip() for part in cell.lower().split(",")} & _SALE_TYPES


def phrase_for(name: str, brand: str = "", category: str = "") -> str:
    """Return what the encoder is told of a product. It is empty if the name is only a code."""
    separators = r"\s+" if " " in name else r"[_\s]+|(?<=\w)-(?=\w)"
    words = re.sub(separators, " ", name).strip()
    if _is_code(name, words):
        return ""
    kind = re.split(r"[>/|\n]", category)[-1].strip()
    is_said = kind.casefold().removesuffix("s") in words.casefold()
    if not is_said and not kind.isdigit() and not sale_types(kind):
        words = f"{words} {kind}"
    return words if brand.casefold() in words.casefold() else f"{brand} {words}"


def _is_code(name: str, words: str) -> bool:
    if not any(map(str.isalpha, words)):
        return True
    if " " in name or not any(map(str.isdigit, name)):
        return False
    return not any(
        word.isalpha() and len(word) >= _SHORTEST_WORD and word not in _CAMERA_WORDS
        for word in words.lower().split()
    )


def shared_name(names: Sequence[str]) -> str:
    """Return the words that all variants' names have: "Mug", of "Mug - Small" and "Mug - Large"."""
    if len(set(names)) < 2:
        return names[0] if names else ""
    spelled = [[word.rstrip(",") for word in name.split()] for name in names]
    everywhere = set.intersection(*map(set, spelled))
    shared = " ".join(word for word in spelled[0] if word in everywhere)
    return shared.strip(" -\N{EN DASH}/|:") or names[0]


def without_markup(text: str) -> str:
    """Return the words of a piece of HTML, on one line."""
    return " ".join(html.unescape(_MARKUP.sub(" ", text)).split())
