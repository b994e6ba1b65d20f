"""Which of a catalog's products have a word in their cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rover_agent.catalog.conditions import offers_of
from rover_agent.catalog.products import StoredProduct
from rover_agent.geometry import Floats
from rover_agent.language.inflection import plural, singular
from rover_agent.language.spelling import Closeness, Wanted, key_of, words_of

NEGATIONS = frozenset({"no", "not", "non", "without"})
# A cell with more words than this is prose, which also mentions what the product is not.
_MOST_WORDS_IN_A_FIELD = 8


@dataclass(frozen=True)
class CatalogWordWeights:
    """No benchmark measures searching yet."""

    # What a word counts for in a short field, and in prose. In the name it counts 1.
    field_weight: float = 0.9
    prose_weight: float = 0.5
    # What that is multiplied by for a part of a word, or for a misspelling.
    inexact_weight: float = 0.6


WORD_WEIGHTS = CatalogWordWeights()


class _Field(NamedTuple):
    text: str
    key: str
    weight: float


class ProductWords:
    """The text of a catalog's products, ready to be searched."""

    def __init__(self, products: Sequence[StoredProduct]) -> None:
        self._fields = [_fields_of(product) for product in products]

    def weights(self, word: str, rows: Sequence[int]) -> Floats:
        """(rows,): how well each of these products has the word, from 0 to 1."""
        forms = [Wanted(form) for form in dict.fromkeys([word, singular(word), plural(word)])]
        return np.array([_weight(forms, self._fields[row]) for row in rows], np.float32)


def _fields_of(product: StoredProduct) -> list[_Field]:
    settings = WORD_WEIGHTS
    cells = dict.fromkeys(cell for offer in offers_of(product) for cell in offer.values())
    fields = [_Field(product.name, key_of(product.name), 1.0)]
    for cell in cells:
        is_prose = len(cell.split()) > _MOST_WORDS_IN_A_FIELD
        if cell != product.name and "://" not in cell:
            weight = settings.prose_weight if is_prose else settings.field_weight
            fields.append(_Field(cell, key_of(cell), weight))
    return fields


def _denies(text: str, word: str) -> bool:
    """Whether the word is there only as in "gluten-free" or "not organic"."""
    words = ["", *words_of(text), ""]
    places = [at for at, one in enumerate(words) if [one] == words_of(word)]
    return bool(places) and all(
        words[at - 1] in NEGATIONS or words[at + 1] == "free" for at in places
    )


def _weight(forms: Sequence[Wanted], fields: Sequence[_Field]) -> float:
    best = 0.0
    for text, key, weight in fields:
        for form in forms if weight > best else ():
            if closeness := form.closeness(text, key):
                is_exact = closeness >= Closeness.WHOLE_WORDS and not _denies(text, form.text)
                best = max(best, weight * (1 if is_exact else WORD_WEIGHTS.inexact_weight))
    return best
