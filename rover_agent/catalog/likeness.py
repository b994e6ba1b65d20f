"""Products beside each other: comparisons and near-duplicate listings."""

from itertools import combinations

import numpy as np

from rover_agent.catalog.lineup import Lineup
from rover_agent.catalog.results import Comparison, Likeness
from rover_agent.geometry import Floats

_BLOCK = 1024
# Listings whose photos are this close are duplicates whatever their names. The same goes for names.
_SAME_PHOTO, _SAME_NAME = 0.985, 0.995
_CLOSE_NAME, _NEIGHBOURS = 0.93, 20


def likeness(lineup: Lineup, first: int, second: int) -> Likeness:
    own, other = lineup.span(first), lineup.span(second)
    cosines, photos = lineup.pictures[own] @ lineup.pictures[other].T, None
    if cosines.size:
        at, beside = np.unravel_index(cosines.argmax(), cosines.shape)
        photos = lineup.photos[own][at].source, lineup.photos[other][beside].source
    named = lineup.has_words[first] and lineup.has_words[second]
    return Likeness(
        first=lineup.products[first].sku,
        second=lineup.products[second].sku,
        picture=min(float(cosines.max()), 1.0) if cosines.size else None,
        words=min(float(lineup.words[first] @ lineup.words[second]), 1.0) if named else None,
        photos=photos,
    )


def compare(lineup: Lineup, rows: list[int]) -> Comparison:
    products = [lineup.products[row].product() for row in rows]
    columns = dict.fromkeys(name for product in products for name in product.attributes)
    values = {name: [product.attributes.get(name) for product in products] for name in columns}
    return Comparison(
        products=products,
        differences={
            name: held for name, held in values.items() if held.count(held[0]) < len(held)
        },
        likeness=[likeness(lineup, *pair) for pair in combinations(rows, 2)],
    )


def _close_pairs(vectors: Floats, cosine: float) -> set[tuple[int, int]]:
    """With a bound for each row, since a placeholder photo may stand for thousands of listings."""
    pairs = set()
    for start in range(0, len(vectors), _BLOCK):
        close = vectors[start : start + _BLOCK] @ vectors[start:].T >= cosine
        for at, row in enumerate(close):
            later = np.flatnonzero(row[at + 1 :])[:_NEIGHBOURS] + start + at + 1
            pairs |= {(start + at, int(other)) for other in later}
    return pairs


def duplicates(lineup: Lineup, min_likeness: float) -> list[Likeness]:
    owners = lineup.owners.tolist()
    pairs = {(owners[a], owners[b]) for a, b in _close_pairs(lineup.pictures, min_likeness)}
    pairs |= _close_pairs(lineup.words, _SAME_NAME)
    found = [likeness(lineup, first, second) for first, second in sorted(pairs) if first != second]
    # Flavours of one range share a design, and only their names tell them apart.
    found = [
        pair
        for pair in found
        if pair.words is None or pair.words >= _CLOSE_NAME or (pair.picture or 0) >= _SAME_PHOTO
    ]
    return sorted(found, key=lambda pair: -((pair.picture or 0) + (pair.words or 0)))
