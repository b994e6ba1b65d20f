"""The products that a photo may be matched to, and how well a picture's vector fits each.

A *fit* is a weighted sum of two cosines, with a product's closest photo and with its name, less a
threshold. A fit of 0 is the line between a product and a look-alike.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rover_agent.catalog.product_words import ProductWords
from rover_agent.catalog.products import StoredProduct, is_photo, stored_products
from rover_agent.errors import RoverError
from rover_agent.geometry import Floats, Ints
from rover_agent.language.codes import gtins_of
from rover_agent.memory import Collection, Exemplar
from rover_agent.tabular.cells import loose

_MOST_SKUS_IN_ERROR = 5
_FEWEST_FOR_DIFFERENCES = 40
_MOST_DIFFERENCES = 60


@dataclass(frozen=True)
class CatalogFitSettings:
    """How two cosines become a fit. Tuned with benchmarks/catalog.py."""

    # The weights of a product's photo and name, and the sum from which it is no look-alike.
    product_photo_weight: float = 1.0
    product_name_weight: float = 1.0
    product_threshold: float = 0.86
    # A logo's name says more than its picture: a brand has many designs, and most spell the name.
    logo_photo_weight: float = 0.25
    logo_name_weight: float = 1.6
    logo_threshold: float = 0.335


@dataclass(frozen=True)
class MissingCosineSettings:
    """Estimates for a product with no photo or no name. Tuned with benchmarks/catalog.py."""

    # The usual cosines of a picture with the photo and the name of the product that it shows.
    typical_photo: float = 0.8
    typical_name: float = 0.15
    # How far one cosine lies from its usual value, for each unit by which the other does.
    photo_per_name: float = 2.5
    name_per_photo: float = 0.35
    # An estimated photo cosine exceeds the usual one by this at most.
    max_photo_gain: float = 0.03


@dataclass(frozen=True)
class BrandBiasSettings:
    """The correction for brands that fit any logo well. Tuned with benchmarks/catalog.py."""

    # The bias is measured on at most this many of the catalog's logos.
    photos: int = 300
    # With fewer brands among them, nothing is corrected.
    min_brands: int = 3
    # With this many photos, half of the measured bias is believed.
    shrinkage: int = 8


CATALOG_FIT = CatalogFitSettings()
MISSING_COSINE = MissingCosineSettings()
BRAND_BIAS = BrandBiasSettings()


class _Aliases(NamedTuple):
    """The rows of the products that each text may mean."""

    exact: dict[str, set[int]]
    # Ids, names and former keys, as `loose` spells them.
    loose: dict[str, set[int]]


@dataclass(frozen=True, eq=False)
class Candidates:
    """A catalog's products that are not retired. A product's *row* is its place in `products`."""

    products: list[StoredProduct]
    # The catalog's photos, sorted by product.
    photos: list[Exemplar]
    # (photos,): the row of each photo's product.
    photo_rows: Ints
    # (photos, width).
    photo_vectors: Floats
    # (products, width), with zeros where a product has no name.
    name_vectors: Floats

    @classmethod
    def of(cls, catalog: Collection) -> "Candidates":
        """Return the candidates of a catalog. They are read again only when it has changed."""
        space = catalog.space()

        def read() -> "Candidates":
            catalog.embed_missing(space)
            with catalog.reading():
                stored = stored_products(catalog)
                embedded = catalog.embedded(space)
            products = [product for product in stored.values() if not product.retired]
            keys = {product.key for product in products}
            listed = [(exemplar, vector) for exemplar, vector in embedded if exemplar.key in keys]
            if not listed:
                raise RoverError(f"The catalog {catalog.name} is empty. Load it first.")
            return cls._from_exemplars(products, listed)

        return catalog.derived(read, space.id)

    @classmethod
    def _from_exemplars(
        cls, products: list[StoredProduct], embedded: list[tuple[Exemplar, Floats]]
    ) -> "Candidates":
        rows = {product.key: row for row, product in enumerate(products)}
        width = len(embedded[0][1])
        photos = []
        photo_vectors = []
        name_vectors = np.zeros((len(products), width), np.float32)
        for exemplar, vector in sorted(embedded, key=lambda pair: rows[pair[0].key]):
            if is_photo(exemplar):
                photos.append(exemplar)
                photo_vectors.append(vector)
            else:
                name_vectors[rows[exemplar.key]] = vector
        return cls(
            products=products,
            photos=photos,
            photo_rows=np.array([rows[photo.key] for photo in photos], np.int64),
            photo_vectors=np.array(photo_vectors, np.float32).reshape(-1, width),
            name_vectors=name_vectors,
        )

    @cached_property
    def rows_by_key(self) -> dict[str, int]:
        """Each product's row by its key, and by the former keys that its feedback may have."""
        numbered = list(enumerate(self.products))
        former = {key: row for row, product in numbered for key in product.former_keys}
        current = {product.key: row for row, product in numbered}
        return former | current

    @cached_property
    def is_logo(self) -> NDArray[np.bool_]:
        """(products,): which are brands."""
        return np.array([product.is_logo for product in self.products])

    @cached_property
    def has_name(self) -> NDArray[np.bool_]:
        """(products,): which have a name that is more than a code."""
        return np.asarray(self.name_vectors.any(axis=1))

    @cached_property
    def differences(self) -> Floats | None:
        """(directions, width): the main ones in which the photos differ. None if they are few."""
        if len(self.photos) < _FEWEST_FOR_DIFFERENCES:
            return None
        centred = self.photo_vectors - self.photo_vectors.mean(axis=0)
        _, directions = np.linalg.eigh(centred.T @ centred)
        return np.asarray(directions.T[-min(len(centred) - 1, _MOST_DIFFERENCES) :])

    @cached_property
    def words(self) -> ProductWords:
        return ProductWords(self.products)

    @cached_property
    def _aliases(self) -> _Aliases:
        aliases = _Aliases(exact=defaultdict(set), loose=defaultdict(set))
        for row, product in enumerate(self.products):
            for alias in filter(None, (product.sku, product.key, *product.variant_skus())):
                aliases.exact[alias].add(row)
                aliases.loose[loose(alias)].add(row)
            for alias in (product.name, *product.former_keys):
                aliases.loose[loose(alias)].add(row)
        return aliases

    @cached_property
    def _rows_by_gtin(self) -> dict[str, set[int]]:
        rows = defaultdict(set)
        for row, product in enumerate(self.products):
            for gtin in product.gtins():
                rows[gtin].add(row)
        return rows

    def rows_with_code(self, code: str) -> set[int]:
        """Return the rows of the products that have this id, or this barcode in any spelling."""
        by_gtin = {row for gtin in gtins_of(code) for row in self._rows_by_gtin.get(gtin, ())}
        return self._aliases.exact.get(code) or by_gtin

    def row_of(self, sku: object) -> int:
        """Return the row of the one product with this id or barcode, or else name or like id."""
        text = str(sku)
        rows = self.rows_with_code(text) or self._aliases.loose.get(loose(text))
        if not rows:
            raise RoverError(f"The catalog has no product {text:.200}. Check the SKU.")
        if len(rows) > 1:
            skus = sorted(self.products[row].sku for row in rows)
            shown = ", ".join(skus[:_MOST_SKUS_IN_ERROR])
            raise RoverError(f"{text} could be any of {shown}. Give the exact SKU.")
        return next(iter(rows))

    def find(self, sku: object) -> StoredProduct:
        """Return the product that `row_of` finds for `sku`."""
        return self.products[self.row_of(sku)]

    def photo_span(self, row: int) -> slice:
        """Return the part of `photos` and `photo_vectors` that belongs to the product in `row`."""
        start, stop = np.searchsorted(self.photo_rows, [row, row + 1])
        return slice(start, stop)

    def fits(self, vectors: Floats) -> Floats:
        """Return how well `vectors` (n, width) fit each product, with the shape (n, products)."""
        return self._uncorrected_fits(vectors) - self._brand_biases

    @cached_property
    def _brand_biases(self) -> Floats:
        """(products,). Some brands fit any logo well. The other brands' logos show by how much."""
        biases = np.zeros(len(self.products), np.float32)
        brands = np.flatnonzero(self.is_logo)
        logos = np.flatnonzero(self.is_logo[self.photo_rows])
        step = 1 + len(logos) // BRAND_BIAS.photos
        sample = logos[::step]
        sampled_brands = self.photo_rows[sample]
        if len(np.unique(sampled_brands)) < BRAND_BIAS.min_brands:
            return biases
        fits = self._uncorrected_fits(self.photo_vectors[sample])[:, brands]  # (sample, brands)
        is_other_brand = sampled_brands[:, None] != brands
        usual = fits.mean(axis=0, where=is_other_brand)
        excess = usual - usual.mean()
        biases[brands] = excess * len(sample) / (len(sample) + BRAND_BIAS.shrinkage)
        return biases

    def _uncorrected_fits(self, vectors: Floats) -> Floats:
        fit = CATALOG_FIT
        with_photo, with_name = self._cosines(vectors)
        photo_weights = self._by_kind(logo=fit.logo_photo_weight, product=fit.product_photo_weight)
        name_weights = self._by_kind(logo=fit.logo_name_weight, product=fit.product_name_weight)
        thresholds = self._by_kind(logo=fit.logo_threshold, product=fit.product_threshold)
        return np.asarray(photo_weights * with_photo + name_weights * with_name - thresholds)

    def _by_kind(self, logo: float, product: float) -> Floats:
        return np.where(self.is_logo, logo, product).astype(np.float32)

    def _cosines(self, vectors: Floats) -> tuple[Floats, Floats]:
        """(vectors, products) twice: with the closest photo, and with the name.

        Where a product lacks one of the two, that cosine is estimated from the other.
        """
        missing = MISSING_COSINE
        with_name = vectors @ self.name_vectors.T
        gain = missing.photo_per_name * (with_name - missing.typical_name)
        with_photo = missing.typical_photo + np.minimum(gain, missing.max_photo_gain)
        with_photo[:, ~self.has_name] = -1
        if self.photos:
            pictured, starts = np.unique(self.photo_rows, return_index=True)
            with_each_photo = vectors @ self.photo_vectors.T
            with_photo[:, pictured] = np.maximum.reduceat(with_each_photo, starts, axis=1)
        name_gain = missing.name_per_photo * (with_photo - missing.typical_photo)
        with_name = np.where(self.has_name, with_name, missing.typical_name + name_gain)
        return np.asarray(with_photo), with_name
