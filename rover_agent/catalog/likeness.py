"""Products beside each other: comparisons and near-duplicate listings."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from rover_agent.catalog.candidates import Candidates
from rover_agent.catalog.results import Comparison, Likeness
from rover_agent.geometry import Floats

# Cosines are computed for this many vectors at a time, which bounds the memory used.
_BLOCK_ROWS = 1024


@dataclass(frozen=True)
class DuplicateListingSettings:
    """Which listings are taken for one product. No benchmark looks for duplicates yet."""

    # Listings whose photos are this close are duplicates whatever their names.
    same_photo_cosine: float = 0.985
    # Listings whose names are this close are duplicates whatever their photos.
    same_name_cosine: float = 0.995
    # Photos that are merely alike need names this close, since flavours of a range share a design.
    close_name_cosine: float = 0.93
    # The most pairs for one photo or name, since a placeholder may stand for thousands of listings.
    max_neighbours: int = 20


DUPLICATE_LISTINGS = DuplicateListingSettings()


def compare_products(candidates: Candidates, rows: list[int]) -> Comparison:
    """Return the columns in which the products in `rows` differ, and each pair's likeness."""
    products = [candidates.products[row].product() for row in rows]
    columns = dict.fromkeys(column for product in products for column in product.attributes)
    differences = {}
    for column in columns:
        values = [product.attributes.get(column) for product in products]
        if any(value != values[0] for value in values):
            differences[column] = values
    pairs = [_likeness(candidates, first, second) for first, second in combinations(rows, 2)]
    return Comparison(products=products, differences=differences, likeness=pairs)


def find_duplicates(candidates: Candidates, min_likeness: float) -> list[Likeness]:
    """Return the pairs of products that look like one, closest first.

    Their names are nearly equal, or their photos have a cosine of at least `min_likeness`.
    """
    photo_rows = candidates.photo_rows.tolist()
    like_photos = _close_pairs(candidates.photo_vectors, min_likeness)
    pairs = {(photo_rows[first], photo_rows[second]) for first, second in like_photos}
    pairs |= _close_pairs(candidates.name_vectors, DUPLICATE_LISTINGS.same_name_cosine)
    alike = [
        _likeness(candidates, first, second) for first, second in sorted(pairs) if first != second
    ]
    return sorted(filter(_is_duplicate, alike), key=_summed_cosines, reverse=True)


def _is_duplicate(pair: Likeness) -> bool:
    names_agree = pair.words is None or pair.words >= DUPLICATE_LISTINGS.close_name_cosine
    return names_agree or (pair.picture or 0) >= DUPLICATE_LISTINGS.same_photo_cosine


def _summed_cosines(pair: Likeness) -> float:
    return (pair.picture or 0) + (pair.words or 0)


def _likeness(candidates: Candidates, first: int, second: int) -> Likeness:
    first_span = candidates.photo_span(first)
    second_span = candidates.photo_span(second)
    cosines = candidates.photo_vectors[first_span] @ candidates.photo_vectors[second_span].T
    photo_cosine = None
    closest_photos = None
    if cosines.size:
        photo_cosine = min(float(cosines.max()), 1.0)
        in_first, in_second = np.unravel_index(cosines.argmax(), cosines.shape)
        closest_photos = (
            candidates.photos[first_span][in_first].source,
            candidates.photos[second_span][in_second].source,
        )
    name_cosine = None
    if candidates.has_name[first] and candidates.has_name[second]:
        cosine = candidates.name_vectors[first] @ candidates.name_vectors[second]
        name_cosine = min(float(cosine), 1.0)
    return Likeness(
        first=candidates.products[first].sku,
        second=candidates.products[second].sku,
        picture=photo_cosine,
        words=name_cosine,
        photos=closest_photos,
    )


def _close_pairs(vectors: Floats, min_cosine: float) -> set[tuple[int, int]]:
    """The indices of vectors with at least this cosine, the lower index first."""
    pairs = set()
    for start in range(0, len(vectors), _BLOCK_ROWS):
        block = vectors[start : start + _BLOCK_ROWS]
        is_close = block @ vectors[start:].T >= min_cosine  # both axes count from `start`
        for offset, neighbours in enumerate(is_close):
            first = start + offset
            later = first + 1 + np.flatnonzero(neighbours[offset + 1 :])
            for second in later[: DUPLICATE_LISTINGS.max_neighbours]:
                pairs.add((first, int(second)))
    return pairs
