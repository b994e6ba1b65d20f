"""Listings into the store, one transaction a product, doing only the work that is new."""

import hashlib
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple

from rover_agent.catalog.embedding import NewPhoto, PhotoEmbedder, PhraseEmbedder
from rover_agent.catalog.keys import superseded_keys, under_stored_keys
from rover_agent.catalog.products import (
    StoredProduct,
    is_photo,
    put_product,
    stored_products,
)
from rover_agent.catalog.reading.entries import Listing, Listings
from rover_agent.catalog.results import LoadReport
from rover_agent.errors import BadImage
from rover_agent.evidence import Box, Failure, Progress
from rover_agent.geometry import Floats
from rover_agent.media.access import Access, file_state, is_same_state
from rover_agent.media.filenames import printable
from rover_agent.media.sources import describe, one_source
from rover_agent.memory import Collection, Exemplar
from rover_agent.perception.perceiver import Perceiver

# This many threads read and fetch photos, at most this many products ahead of the encoder.
_READERS = 4
_READ_AHEAD = 8
# On a GPU, products are gathered until their new photos fill this many batches, so that most are
# decoded during another's pass, or until there are this many products.
_GATHERED_BATCHES = 4
_GATHERED_PRODUCTS = 256

# A photo that is stored already is its exemplar.
_Photo = NewPhoto | Exemplar | Failure
_Listed = tuple[Listing, list[_Photo]]


class _Embedded(NamedTuple):
    """A new exemplar that is ready to be written."""

    exemplar: Exemplar
    # None for a phrase.
    picture: bytes | None
    vector: Floats


@dataclass
class _Change:
    """What becomes of one product's exemplars. The stored ones that are not kept are removed."""

    kept: set[int] = field(default_factory=set)
    new: list[_Embedded] = field(default_factory=list)
    failed: list[Failure] = field(default_factory=list)


class Loader:
    """One load of listings into a catalog. Other loads may write to it at the same time."""

    def __init__(self, catalog: Collection, perceiver: Perceiver, access: Access) -> None:
        self._catalog = catalog
        self._access = access
        self._perceiver = perceiver
        self._photos = PhotoEmbedder(catalog, perceiver)
        self._phrases = PhraseEmbedder(perceiver)
        self._report = LoadReport()
        # What the store held when it was last read, by key.
        self._exemplars: dict[str, list[Exemplar]] = defaultdict(list)
        with self._catalog.reading():
            self._products = stored_products(catalog)
            for exemplar in catalog.exemplars():
                self._exemplars[exemplar.key].append(exemplar)

    def run(self, found: Listings, retire: bool, progress: Progress | None) -> LoadReport:
        """Store the `found` listings, and return what became of each.

        With `retire`, the stored products that are not among them are no longer matched.
        """
        self._report.failed.extend(found.failed)
        self._report.warnings.extend(found.warnings)
        listings = under_stored_keys(found.products, self._products)
        listed = {listing.key for listing in listings}
        unlisted = {key: product for key, product in self._products.items() if key not in listed}
        self._phrases.expect(
            listing.phrase for listing in listings if self._has_new_phrase(listing)
        )
        ready = self._in_batches(self._with_photos(listings))
        for done, (listing, photos) in enumerate(ready, start=1):
            former_keys = set(superseded_keys(listing, unlisted))
            superseded = [unlisted.pop(key) for key in former_keys]
            while not self._load(listing, photos, superseded):
                # Another load came first, so other photos may be new now.
                photos = self._photos_of(listing)
            if progress is not None:
                progress(done, len(listings), listing.sku)
        if retire:
            gone = [product for product in unlisted.values() if not product.retired]
            self._retire(gone, found)
        return self._report

    def _retire(self, gone: list[StoredProduct], found: Listings) -> None:
        if gone and found.unread_rows:
            reason = "Nothing was retired, since some rows could not be read. Mend them first."
            self._report.failed.append(Failure(source=self._catalog.name, reason=reason))
        elif gone:
            self._catalog.retire_products(product.key for product in gone)
            self._report.retired.extend(product.sku for product in gone)

    def _has_new_phrase(self, listing: Listing) -> bool:
        stored = self._exemplars.get(listing.key, [])
        return bool(listing.phrase) and not _ids_of_phrase(listing, stored)

    def _in_batches(self, listed: Iterator[_Listed]) -> Iterator[_Listed]:
        """The same products. For an encoder that takes batches, their photos are encoded first."""
        gathered: list[_Listed] = []
        new: list[NewPhoto] = []
        for listing, photos in listed:
            new += [photo for photo in photos if isinstance(photo, NewPhoto)]
            # Asked only now, since an unchanged catalog must load no model.
            size = self._perceiver.encoder.batch_size if new else 1
            gathered.append((listing, photos))
            is_full = len(new) >= _GATHERED_BATCHES * size or len(gathered) >= _GATHERED_PRODUCTS
            if size > 1 and not is_full:
                continue
            if size > 1:
                self._photos.prepare(new)
            yield from gathered
            gathered = []
            new = []
        if gathered:
            self._photos.prepare(new)
            yield from gathered

    def _with_photos(self, listings: Sequence[Listing]) -> Iterator[_Listed]:
        """Files and URLs are read ahead, while the encoder works."""
        ahead: deque[tuple[Listing, Future[list[_Photo]]]] = deque()
        pool = ThreadPoolExecutor(_READERS)
        try:
            for number, listing in enumerate(listings, start=1):
                ahead.append((listing, pool.submit(self._photos_of, listing)))
                while ahead and (len(ahead) > _READ_AHEAD or number == len(listings)):
                    ready, photos = ahead.popleft()
                    yield ready, photos.result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _photos_of(self, listing: Listing) -> list[_Photo]:
        photos: list[_Photo] = []
        exemplars = self._exemplars.get(listing.key, [])
        stored = {(photo.source, photo.box): photo for photo in filter(is_photo, exemplars)}
        for place, box in listing.photos:
            try:
                photos.append(self._photo(listing.key, place, box, stored))
            except BadImage as fault:
                photos.append(_failure(listing, describe(place), fault))
        return photos

    def _photo(
        self, key: str, place: str, box: Box | None, stored: dict[tuple[str, Box | None], Exemplar]
    ) -> _Photo:
        """A URL is fetched only once, and a file is read only if its size or times have changed."""
        is_url = "://" in place
        if is_url and (place, box) in stored:
            return stored[place, box]
        source = one_source(place, self._access)
        state = file_state(source.path)[0]
        old = stored.get((source.name, box))
        if old and is_same_state(old.file_state, state):
            return old
        data = source.read()
        digest = hashlib.sha256(data).hexdigest()
        if old and old.digest == digest:
            return old
        return NewPhoto(Exemplar(key, source.name, digest, state, box), data)

    def _load(
        self, listing: Listing, photos: list[_Photo], superseded: list[StoredProduct]
    ) -> bool:
        """False if another load has changed the product meanwhile, so that nothing was written."""
        exemplars = self._exemplars.get(listing.key, [])
        old = self._products.get(listing.key)
        change = self._change(listing, photos, exemplars)
        product = _product(listing, old, superseded)
        to_retire = [other.key for other in superseded if not other.retired]
        has_same_exemplars = not change.new and len(change.kept) == len(exemplars)
        if has_same_exemplars and product == old and not to_retire:
            self._report.unchanged.append(listing.sku)
        elif not self._commit(product, change, to_retire):
            return False
        elif old or superseded:
            self._report.updated.append(listing.sku)
        else:
            self._report.added.append(listing.sku)
        self._report.failed.extend(change.failed)
        return True

    def _change(self, listing: Listing, photos: list[_Photo], stored: list[Exemplar]) -> _Change:
        change = _Change()
        for photo in photos:
            if isinstance(photo, Failure):
                change.failed.append(photo)
            elif isinstance(photo, Exemplar):
                change.kept.add(photo.id)
            else:
                try:
                    change.new.append(_Embedded(photo.exemplar, *self._photos.work_on(photo)))
                except BadImage as fault:
                    change.failed.append(_failure(listing, photo.exemplar.source, fault))
        if change.failed:  # an old photo is better than none
            replaced = {new.exemplar.source for new in change.new}
            change.kept |= {
                old.id for old in stored if is_photo(old) and old.source not in replaced
            }
        phrases = _ids_of_phrase(listing, stored)
        change.kept |= phrases
        if listing.phrase and not phrases:
            vector = self._phrases.vector_of(listing.phrase)
            change.new.append(_Embedded(Exemplar(listing.key, listing.phrase), None, vector))
        if not change.new and not change.kept and not change.failed:
            reason = f"{listing.sku} has neither a photo nor a name, so it cannot be matched."
            change.failed.append(Failure(source=listing.sku, reason=reason))
        return change

    def _commit(self, product: StoredProduct, change: _Change, to_retire: list[str]) -> bool:
        """Write one product, unless another load has changed it. Say whether it was written."""
        catalog = self._catalog
        space = catalog.space()
        with catalog.writing():
            if self._catch_up(product.key):
                return False
            put_product(catalog, product)
            stored = self._exemplars[product.key]
            catalog.remove(old.id for old in stored if old.id not in change.kept)
            for new in change.new:
                catalog.add(new.exemplar, new.picture, space, new.vector)
            if to_retire:
                catalog.retire_products(to_retire)
        return True

    def _catch_up(self, key: str) -> bool:
        """Read a product again, and say whether it has changed since it was last read."""
        exemplars = self._catalog.exemplars(key)
        stored = stored_products(self._catalog, only=key)
        has_other_exemplars = exemplars != self._exemplars[key]
        has_other_details = stored.get(key) != self._products.get(key)
        self._exemplars[key] = exemplars
        self._products.pop(key, None)
        self._products.update(stored)
        return has_other_exemplars or has_other_details


def _ids_of_phrase(listing: Listing, stored: list[Exemplar]) -> set[int]:
    return {old.id for old in stored if not is_photo(old) and old.source == listing.phrase}


def _product(
    listing: Listing, old: StoredProduct | None, superseded: list[StoredProduct]
) -> StoredProduct:
    former = set(old.former_keys if old else ())
    for other in superseded:
        former.update([other.key, *other.former_keys])
    return StoredProduct(
        key=listing.key,
        sku=listing.sku,
        name=listing.name,
        attributes=listing.attributes,
        is_logo=listing.is_logo,
        former_keys=sorted(former),
    )


def _failure(listing: Listing, source: str, fault: BadImage) -> Failure:
    return Failure(source=source, reason=printable(f"{listing.sku}: {fault}"))
