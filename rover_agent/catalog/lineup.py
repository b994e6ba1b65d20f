"""A catalog's vectors, and how well a picture's vector fits each product.

The constants are tuned with benchmarks/catalog.py.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rover_agent.catalog.products import StoredProduct, stored_products
from rover_agent.errors import RoverError
from rover_agent.geometry import Floats, Ints
from rover_agent.memory import Collection, Exemplar
from rover_agent.tabular.cells import loose

# A fit of 0 is the line between a product and a look-alike. A logo's name says more than its
# picture, since a brand has many designs and most of them spell the name.
_PRODUCT_WEIGHTS, _PRODUCT_LINE = (1.0, 1.0), 0.86
_LOGO_WEIGHTS, _LOGO_LINE = (0.25, 1.6), 0.335
_HEAD_START_PHOTOS, _HEAD_START_DOUBT = 300, 8
# Typical cosines with the right product, and how one follows the other where that is missing.
_TYPICAL_PICTURE, _TYPICAL_WORDS = 0.8, 0.15
_PICTURE_PER_WORDS, _WORDS_PER_PICTURE = 2.5, 0.35


@dataclass(frozen=True, eq=False)
class Lineup:
    products: list[StoredProduct]
    # Sorted by product. `owners` gives each one's row in `products`.
    photos: list[Exemplar]
    owners: Ints
    pictures: Floats
    # A row for each product, of zeros where it has no name.
    words: Floats

    @classmethod
    def of(cls, catalog: Collection) -> "Lineup":
        space = catalog.space()

        def read() -> "Lineup":
            catalog.embed_missing(space)
            with catalog.reading():
                stored, embedded = stored_products(catalog), catalog.embedded(space)
            exemplars, vectors = [e for e, _ in embedded], {e.id: v for e, v in embedded}
            products = [product for product in stored.values() if not product.retired]
            rows = {product.key: row for row, product in enumerate(products)}
            exemplars = sorted((e for e in exemplars if e.key in rows), key=lambda e: rows[e.key])
            if not exemplars:
                raise RoverError(f"The catalog {catalog.name} is empty. Load it first.")
            photos, width = [e for e in exemplars if e.digest], len(vectors[exemplars[0].id])
            words = np.zeros((len(products), width), np.float32)
            for phrase in (e for e in exemplars if not e.digest):
                words[rows[phrase.key]] = vectors[phrase.id]
            pictures = np.array([vectors[e.id] for e in photos], np.float32).reshape(-1, width)
            owners = np.array([rows[e.key] for e in photos], np.int64)
            return cls(products, photos, owners, pictures, words)

        return catalog.derived(read, space.id)

    @cached_property
    def rows(self) -> dict[str, int]:
        """By key, and by the keys that feedback may have been given under."""
        numbered = list(enumerate(self.products))
        former = {key: row for row, product in numbered for key in product.former_keys}
        return former | {product.key: row for row, product in numbered}

    @cached_property
    def is_logo(self) -> np.ndarray:
        return np.array([product.is_logo for product in self.products])

    @cached_property
    def has_words(self) -> np.ndarray:
        return np.asarray(self.words.any(axis=1))

    @cached_property
    def _aliases(self) -> list[dict[str, set[int]]]:
        """Exact ids first, then loosely spelled ones and names."""
        exact, others = defaultdict(set), defaultdict(set)
        for row, product in enumerate(self.products):
            variants = product.attributes.get("variants")
            skus = [v.get("sku", "") for v in variants] if isinstance(variants, list) else []
            for alias in filter(None, (product.sku, product.key, *skus)):
                exact[alias].add(row)
                others[loose(alias)].add(row)
            for alias in (product.name, *product.former_keys):
                others[loose(alias)].add(row)
        return [exact, others]

    def row_of(self, sku: object) -> int:
        text = str(sku)
        rows = self._aliases[0].get(text) or self._aliases[1].get(loose(text)) or set()
        if len(rows) > 1:
            skus = ", ".join(sorted(self.products[row].sku for row in rows)[:5])
            raise RoverError(f"{text} could be any of {skus}. Give the exact SKU.")
        if not rows:
            raise RoverError(f"The catalog has no product {text:.200}. Check the SKU.")
        return next(iter(rows))

    def span(self, row: int) -> slice:
        """Where a product's photos are."""
        return slice(*np.searchsorted(self.owners, [row, row + 1]))

    @cached_property
    def _head_starts(self) -> Floats:
        """Some brands fit any logo well. The other brands' pictures show by how much."""
        starts, rows = np.zeros(len(self.products), np.float32), np.flatnonzero(self.is_logo)
        photos = np.flatnonzero(self.is_logo[self.owners])
        photos = photos[:: 1 + len(photos) // _HEAD_START_PHOTOS]
        if len(np.unique(self.owners[photos])) > 2:
            others = self.owners[photos][:, None] != rows
            usual = self._plain_fits(self.pictures[photos])[:, rows].mean(axis=0, where=others)
            starts[rows] = (usual - usual.mean()) * len(photos) / (len(photos) + _HEAD_START_DOUBT)
        return starts

    def fits(self, vectors: Floats) -> Floats:
        """(vectors, products)."""
        return self._plain_fits(vectors) - self._head_starts

    def _plain_fits(self, vectors: Floats) -> Floats:
        words = vectors @ self.words.T
        picture = _TYPICAL_PICTURE + np.minimum(_PICTURE_PER_WORDS * (words - _TYPICAL_WORDS), 0.03)
        picture[:, ~self.has_words] = -1
        if self.photos:
            pictured, starts = np.unique(self.owners, return_index=True)
            picture[:, pictured] = np.maximum.reduceat(vectors @ self.pictures.T, starts, axis=1)
        guessed = _TYPICAL_WORDS + _WORDS_PER_PICTURE * (picture - _TYPICAL_PICTURE)
        words = np.where(self.has_words, words, guessed)
        weights = np.where(self.is_logo[:, None], _LOGO_WEIGHTS, _PRODUCT_WEIGHTS).astype("f")
        line = np.where(self.is_logo, _LOGO_LINE, _PRODUCT_LINE).astype("f")
        return np.asarray(weights[:, 0] * picture + weights[:, 1] * words - line)
