"""Finding a catalog's products by words, and by what the words mean."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logsumexp

from rover_agent.catalog.candidates import Candidates
from rover_agent.catalog.product_words import NEGATIONS, WORD_WEIGHTS
from rover_agent.catalog.products import StoredProduct
from rover_agent.catalog.results import ProductHit
from rover_agent.errors import RoverError
from rover_agent.geometry import Floats
from rover_agent.language.spelling import key_of
from rover_agent.perception.perceiver import Perceiver
from rover_agent.perception.percepts import LOGIT_SCALE

_FILLERS = frozenset(
    {"a", "an", "the", "some", "any", "of", "for", "with", "and", "in", "something", "anything"}
    | {"product", "products", "item", "items"}
)


@dataclass(frozen=True)
class CatalogSearchSettings:
    """Set by eye on the grocery catalog. No benchmark measures searching yet."""

    # The share of meaning in a score. The rest is from the words.
    meaning_weight: float = 0.3
    # The cosine of the query with a product's name from which it may mean it, and the slope there.
    name_cosine: float = 0.93
    name_sharpness: float = 60.0
    # The same for the query's log-odds against the everyday names, on a product's photo.
    photo_odds: float = -1.5
    # Names with this cosine to the query are no rivals of it.
    synonym_cosine: float = 0.955


CATALOG_SEARCH = CatalogSearchSettings()


def search_products(
    candidates: Candidates,
    perceiver: Perceiver,
    query: str,
    rows: Sequence[int],
    k: int,
) -> list[ProductHit]:
    """Return the best `k` of the products in `rows`. With no words to go by, the first `k`."""
    settings = CATALOG_SEARCH
    if query and not key_of(query):
        raise RoverError("The query has no letter or digit. Give words, or leave it empty.")
    # "Gluten free" is one claim, and is denied by no "free" after it.
    joined = re.sub(r" free\b", "-free", query.lower())
    asked = [word.strip("?.!,;:") for word in joined.split()]
    asked = list(dict.fromkeys(word for word in asked if key_of(word) and word not in _FILLERS))
    if not asked or not rows:
        return [_hit(candidates.products[row], 1.0, ()) for row in rows[:k]]
    weights = np.array([candidates.words.weights(word, rows) for word in asked])  # (words, rows)
    meaning = _meaning(candidates, perceiver, query)[list(rows)]
    scores = (1 - settings.meaning_weight) * weights.mean(
        axis=0
    ) + settings.meaning_weight * meaning
    is_stated = weights >= np.float32(WORD_WEIGHTS.field_weight)
    is_listed = weights.all(axis=0) | (meaning >= 0.5)
    order = np.lexsort((-scores, ~is_stated.all(axis=0)))
    hits = []
    for at in order[is_listed[order]][:k]:
        unchecked = [
            word
            for word, has in zip(asked, is_stated[:, at], strict=True)
            if not has or word in NEGATIONS
        ]
        hits.append(_hit(candidates.products[rows[at]], float(scores[at]), unchecked))
    return hits


def _hit(product: StoredProduct, score: float, unchecked: Sequence[str]) -> ProductHit:
    return ProductHit(
        **dict(product.product()),
        score=min(round(score, 4), 1.0),
        sure=not unchecked,
        unchecked=tuple(unchecked),
    )


def _meaning(candidates: Candidates, perceiver: Perceiver, query: str) -> Floats:
    """(products,): from 0 to 1. From 0.5, a product's name or photo may be what is meant."""
    settings = CATALOG_SEARCH
    vector = perceiver.embed_query(" ".join(query.lower().split()))
    logits = settings.name_sharpness * (candidates.name_vectors @ vector - settings.name_cosine)
    names = perceiver.name_vectors
    rivals = names[names @ vector < settings.synonym_cosine]
    photos = LOGIT_SCALE * candidates.photo_vectors
    if len(photos):
        odds = photos @ vector - logsumexp(photos @ rivals.T, axis=1)
        np.maximum.at(logits, candidates.photo_rows, odds - settings.photo_odds)
    return np.asarray(expit(logits))
