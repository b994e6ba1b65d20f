"""The public face of a product catalog."""

import hashlib
import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from PIL import Image

from rover_agent.catalog.audit import audit_sources
from rover_agent.catalog.candidates import Candidates
from rover_agent.catalog.conditions import PRICE, kept_rows, without_price_words
from rover_agent.catalog.crops import CropReader, batch_size, feedback_window
from rover_agent.catalog.embedding import kept_copy
from rover_agent.catalog.feedback import NOT_LISTED, Feedback
from rover_agent.catalog.likeness import compare_products, find_duplicates
from rover_agent.catalog.loading import Loader
from rover_agent.catalog.matching import match_photo, readers_of
from rover_agent.catalog.packs import PackWords
from rover_agent.catalog.products import CATALOG, FEEDBACK
from rover_agent.catalog.reading.columns import checked_mapping
from rover_agent.catalog.reading.listings import read_listings
from rover_agent.catalog.reporting import Reporter, Result
from rover_agent.catalog.results import (
    Audit,
    Comparison,
    Likeness,
    LoadReport,
    Match,
    Matches,
    Product,
    ProductHits,
    Unlisted,
)
from rover_agent.catalog.searching import search_products
from rover_agent.errors import BadImage, RoverError
from rover_agent.evidence import Box, Failure, Progress, checked_box, scaled_box
from rover_agent.media.discovery import as_items
from rover_agent.media.sources import ImageLike, Source, describe, locate, path_text
from rover_agent.memory import (
    Collection,
    Exemplar,
    Session,
    VisualMemory,
    check_limits,
    checked_text,
    session_of,
)
from rover_agent.memory import checked_mapping as checked_where
from rover_agent.perception.feeding import in_batches

_MOST_COMPARED = 12

_Boxed = TypeVar("_Boxed", Match, Unlisted)
_log = logging.getLogger("rover_agent")


class _Opened(NamedTuple):
    source: Source
    image: Image.Image
    full_size: tuple[int, int]


class Catalog:
    """The products, or logos, kept in `memory` under `name`."""

    def __init__(self, memory: VisualMemory | Session, name: str) -> None:
        self._session = memory if isinstance(memory, Session) else session_of(memory)
        self._own_catalog = self._session.collection(CATALOG, checked_text(name, "name"))
        self._own_feedback = replace(self._own_catalog, kind=FEEDBACK)

    def _readable(self, own: Collection) -> list[Collection]:
        """The caller's own collection first, then those of its name in the shared namespaces."""
        return [replace(own, namespace=namespace) for namespace in self._session.readable]

    def _catalog(self) -> Collection:
        """The caller's own catalog, or else a shared one."""
        for catalog in self._readable(self._own_catalog):
            if catalog.revision():
                return catalog
        raise RoverError(f"There is no catalog called {self._own_catalog.name}. Load it first.")

    def _candidates(self) -> Candidates:
        return Candidates.of(self._catalog())

    def _feedback(self) -> Feedback:
        return Feedback.of(self._candidates(), self._readable(self._own_feedback))

    def load(
        self,
        source: str | os.PathLike[str],
        *,
        columns: Mapping[str, str | Sequence[str]] | None = None,
        retire: bool = False,
        logos: bool = False,
        encoding: str | None = None,
        progress: Progress | None = None,
    ) -> LoadReport:
        """Load or update from a table, a feed or a folder per product, and return what changed.

        `columns` maps roles to headings, as in `{"sku": "Article", "image": ["Front", "Back"]}`.
        `retire` stops matching the products that are no longer listed. `logos` says that the
        entries are brands, which a table with a brand column and no name says by itself.
        `encoding` is that of a file which is not Unicode; the report's `warnings` say if one had
        to be assumed.
        """
        path = path_text(source)
        if path is None:
            raise RoverError(f"A catalog is a file or a folder; got {describe(source)}.")
        access = self._session.access
        listings = read_listings(locate(path, access), access, checked_mapping(columns), encoding)
        if logos:
            for listing in listings.products:
                listing.is_logo = True
                listing.phrase = f"{listing.name} logo"
        loader = Loader(self._own_catalog, self._session.perceiver, access)
        return loader.run(listings, retire, progress)

    def products(self) -> list[Product]:
        """Return the products that are not retired."""
        return [product.product() for product in self._candidates().products]

    def product(self, sku: str) -> Product:
        """Return the product with this SKU. A barcode, variant's SKU, handle or name will do."""
        return self._candidates().find(sku).product()

    def search(
        self, query: str = "", k: int = 10, *, where: Mapping[str, Any] | None = None
    ) -> ProductHits:
        """Return up to `k` products for some words, a SKU or a barcode, best first.

        `where` maps columns to a value, a list of values, or bounds, as in
        `{"brand": "Oatly", "price": {"max": 3}}`. Words such as "under 3 euros" bound the price.
        """
        check_limits(k, None)
        typed = "" if isinstance(query, str) and not query.strip() else checked_text(query, "query")
        words, price = without_price_words(" ".join(typed.split()))
        conditions = list(checked_where({} if where is None else where, "where").items())
        if price:
            conditions.append((PRICE, price))
        candidates = self._candidates()
        rows, warnings = kept_rows(candidates.products, conditions)
        for warning in warnings:
            _log.warning("%s", warning)
        if with_code := candidates.rows_with_code(words):
            rows = [row for row in rows if row in with_code]
            words = ""
        hits = search_products(candidates, self._session.perceiver, words, rows, int(k))
        return ProductHits(hits, warnings)

    def match(self, photo: ImageLike, k: int = 5, *, min_score: float | None = None) -> Matches:
        """Return up to `k` products in a photo, best first, or `[]` if it shows nothing listed.

        With `min_score`, runners-up for the same box are given too; 0 gives the best `k`.
        The list's `unlisted` has the things in the photo that match nothing.
        """
        check_limits(k, min_score)
        feedback = self._feedback()
        opened = _Opened(*self._session.opened(photo))
        reader = CropReader(self._session.perceiver, feedback, opened.image)
        return self._matches(reader, opened, int(k), min_score)

    def match_each(
        self, photos: Iterable[ImageLike], k: int = 5, *, min_score: float | None = None
    ) -> Iterator[Matches | Failure]:
        """Yield what `match` returns for each photo in turn, or a `Failure` for an unreadable one.

        On a GPU, the photos go through the models in batches.
        """
        check_limits(k, min_score)
        size = batch_size(self._session.perceiver, self._feedback())
        batches = in_batches(as_items(photos), self._opened, size)
        return (found for batch in batches for found in self._matched(batch, int(k), min_score))

    def _opened(self, photo: object) -> _Opened | Failure:
        try:
            return _Opened(*self._session.opened(photo))
        except BadImage as fault:
            return Failure(source=describe(photo), reason=str(fault))

    def _matched(
        self, batch: list[_Opened | Failure], k: int, min_score: float | None
    ) -> Iterator[Matches | Failure]:
        images = [opened.image for opened in batch if isinstance(opened, _Opened)]
        readers = iter(readers_of(self._session.perceiver, self._feedback(), images))
        for opened in batch:
            if isinstance(opened, Failure):
                yield opened
            else:
                yield self._matches(next(readers), opened, k, min_score)

    def confirm(
        self, photo: ImageLike, sku: str | None, *, box: Iterable[float] | None = None
    ) -> int:
        """Say which product a photo, or a `box` in it, shows. Return an id for `undo`.

        A `sku` of None says that it shows nothing listed.
        """
        candidates = self._candidates()
        key = NOT_LISTED if sku is None else candidates.find(sku).key
        source, image, full_size = self._session.opened(photo)
        window = None
        if box is not None:
            in_image = scaled_box(checked_box(box, full_size), full_size, image.size)
            window = feedback_window(in_image, image.size)
        digest = hashlib.sha256(image.tobytes()).hexdigest()
        exemplar = Exemplar(key, source.name, digest, box=Box(*window) if window else None)
        if (earlier_id := self._id_if_repeated(exemplar)) is not None:
            return earlier_id
        picture = image.crop(window)
        vector = self._session.perceiver.read_scene(picture)
        copy = kept_copy(picture)
        space = self._own_feedback.space()
        with self._own_feedback.writing():
            if (earlier_id := self._id_if_repeated(exemplar)) is not None:
                return earlier_id
            return self._own_feedback.add(exemplar, copy, space, vector)

    def _id_if_repeated(self, exemplar: Exemplar) -> int | None:
        """The id of the same feedback, from a replayed graph step or a parallel call."""
        for earlier in reversed(self._own_feedback.exemplars()):
            if earlier.digest == exemplar.digest and earlier.box == exemplar.box:
                return earlier.id if earlier.key == exemplar.key else None
        return None

    def undo(self, feedback: int | None = None) -> None:
        """Take back the feedback with this id from `confirm`, or else the latest."""
        with self._session.writing():
            ids = [exemplar.id for exemplar in self._own_feedback.exemplars()]
            if not ids or feedback not in (None, *ids):
                which = "feedback" if feedback is None else f"feedback {feedback!r:.40}"
                raise RoverError(f"There is no {which} to undo. Give an id from `confirm`.")
            self._own_feedback.remove([ids[-1] if feedback is None else feedback])

    def compare(self, *skus: str) -> Comparison:
        """Return where these products differ, and how alike their photos and names are."""
        candidates = self._candidates()
        given = [candidates.row_of(sku) for item in skus for sku in as_items(item)]
        rows = list(dict.fromkeys(given))
        if not 2 <= len(rows) <= _MOST_COMPARED:
            raise RoverError(f"Give from 2 to {_MOST_COMPARED} different products to compare.")
        return compare_products(candidates, rows)

    def duplicates(self, min_likeness: float = 0.95) -> list[Likeness]:
        """Return the pairs of listings that look like one product, closest first.

        `min_likeness` is the cosine from which two photos count as alike.
        """
        check_limits(1, min_likeness)
        return find_duplicates(self._candidates(), min_likeness)

    def audit(
        self,
        source: ImageLike | Iterable[ImageLike] | None = None,
        *,
        required: str | Iterable[str] = (),
        forbidden: str | Iterable[str] = (),
        thorough: bool = False,
        progress: Progress | None = None,
    ) -> Audit:
        """Return where each entry appears in the remembered images, or in those under `source`.

        The result also lists the images that lack a `required` entry or show a `forbidden` one.
        Images whose stored objects show no trace of any entry are passed over, unless `thorough`.
        """
        feedback = self._feedback()
        required_skus = [feedback.candidates.find(sku).sku for sku in as_items(required)]
        forbidden_skus = [feedback.candidates.find(sku).sku for sku in as_items(forbidden)]
        if source is None:
            sources = self._session.sources()
        else:
            sources = sorted(set(self._session.named(as_items(source))))
        return audit_sources(
            self._session,
            feedback,
            self._packs(feedback.candidates),
            sources,
            required=required_skus,
            forbidden=forbidden_skus,
            thorough=thorough,
            progress=progress,
        )

    def report(self, result: Result, path: str | os.PathLike[str]) -> Path:
        """Write one self-contained .html file, or a .csv file, and return its path.

        `result` comes from `match`, `compare`, `duplicates` or `audit`, or maps photos to matches.
        """
        catalog = self._catalog()
        reporter = Reporter(self._session, catalog, Candidates.of(catalog))
        return reporter.report(result).save(path)

    def _packs(self, candidates: Candidates) -> PackWords | None:
        """None if there is no reader, or nothing but logos."""
        reader = None if candidates.is_logo.all() else self._session.reader.opened()
        return None if reader is None else PackWords(self._catalog(), candidates, reader)

    def _matches(
        self, reader: CropReader, opened: _Opened, k: int, min_score: float | None
    ) -> Matches:
        """With boxes in pixels of the photo at its full size."""
        packs = self._packs(reader.feedback.candidates)
        found = match_photo(reader, packs, opened.source.name, k, min_score)

        def at_full_size(boxed: _Boxed) -> _Boxed:
            box = scaled_box(boxed.box, opened.image.size, opened.full_size)
            return boxed.model_copy(update={"box": box})

        return Matches(map(at_full_size, found), map(at_full_size, found.unlisted))
