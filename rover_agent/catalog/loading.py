"""Listings into the store, one transaction a product, doing only the work that is new."""

import hashlib
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace

from PIL import Image

from rover_agent.catalog.products import (
    StoredProduct,
    loose,
    put_product,
    retire_products,
    stored_products,
)
from rover_agent.catalog.reading.listings import Listing, Listings
from rover_agent.catalog.results import LoadReport
from rover_agent.errors import BadImage
from rover_agent.evidence import Box, Failure, checked_box
from rover_agent.geometry import Floats
from rover_agent.media.access import Access, file_state
from rover_agent.media.decode import decode, encode, reduced
from rover_agent.media.sources import describe, one_source
from rover_agent.memory.exemplars import Collection, Exemplar
from rover_agent.memory.ingest import Progress

_READERS, _READ_AHEAD = 4, 8
_KEPT_SIDE = 512


def kept_copy(picture: Image.Image) -> bytes:
    return encode(reduced(picture, _KEPT_SIDE), "JPEG", quality=88)


@dataclass(frozen=True)
class _Photo:
    """With no `data`, the exemplar is the stored one."""

    exemplar: Exemplar
    data: bytes | None = None


class Loader:
    def __init__(self, catalog: Collection, access: Access) -> None:
        self._catalog, self._access = catalog, access
        self._backend = catalog.backend
        self._stored = stored_products(catalog)
        self._held: dict[str, list[Exemplar]] = {}
        for exemplar in catalog.exemplars():
            self._held.setdefault(exemplar.key, []).append(exemplar)
        self._report = LoadReport()

    def run(self, found: Listings, retire: bool, progress: Progress | None) -> LoadReport:
        report, listings = self._report, self._under_stored_keys(found.products)
        report.failed.extend(found.failed)
        for done, (listing, photos) in enumerate(self._with_photos(listings), start=1):
            self._load(listing, photos)
            if progress is not None:
                progress(done, len(listings), listing.sku)
        listed = {listing.key for listing in listings}
        gone = [p for key, p in self._stored.items() if key not in listed and not p.retired]
        if retire and gone and found.unread_rows:
            reason = "Nothing was retired, since some rows could not be read. Mend them first."
            report.failed.append(Failure(source=self._catalog.name, reason=reason))
        elif retire and gone:
            retire_products(self._catalog, (product.key for product in gone))
            report.retired.extend(product.sku for product in gone)
        return report

    def _under_stored_keys(self, listings: Sequence[Listing]) -> list[Listing]:
        """`7` is the stored `007`, and `ab1` the stored `AB1`, unless that is ambiguous."""
        listed = {listing.key for listing in listings}
        unlisted = [key for key in self._stored if key not in listed]
        rivals = Counter(map(loose, [*unlisted, *(listed - self._stored.keys())]))
        earlier = {loose(key): key for key in unlisted if rivals[loose(key)] == 2}
        matched = []
        for listing in listings:
            if listing.key not in self._stored and (key := earlier.get(loose(listing.key))):
                sku = key if listing.sku == listing.key else listing.sku
                listing = replace(listing, key=key, sku=sku)
            matched.append(listing)
        return matched

    def _with_photos(
        self, listings: Sequence[Listing]
    ) -> Iterator[tuple[Listing, list[_Photo | Failure]]]:
        """Files and URLs are read ahead, while the encoder works."""
        ahead: deque[tuple[Listing, Future[list[_Photo | Failure]]]] = deque()
        pool = ThreadPoolExecutor(_READERS)
        try:
            for number, listing in enumerate(listings, start=1):
                ahead.append((listing, pool.submit(self._photos_of, listing)))
                while ahead and (len(ahead) > _READ_AHEAD or number == len(listings)):
                    ready, photos = ahead.popleft()
                    yield ready, photos.result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _photos_of(self, listing: Listing) -> list[_Photo | Failure]:
        photos: list[_Photo | Failure] = []
        held = {(e.source, e.box): e for e in self._held.get(listing.key, ()) if e.digest}
        for place, box in listing.photos:
            try:
                photos.append(self._photo(listing.key, place, box, held))
            except BadImage as fault:
                photos.append(Failure(source=describe(place), reason=f"{listing.sku}: {fault}"))
        return photos

    def _photo(
        self, key: str, place: str, box: Box | None, held: dict[tuple[str, Box | None], Exemplar]
    ) -> _Photo:
        if "://" in place and (old := held.get((place, box))):
            return _Photo(old)
        source = one_source(place, self._access)
        state = file_state(source.path)[0]
        if (old := held.get((source.name, box))) and state is not None and state == old.file_state:
            return _Photo(old)
        data = source.read()
        digest = hashlib.sha256(data).hexdigest()
        if old and old.digest == digest:
            return _Photo(old)
        return _Photo(Exemplar(key, source.name, digest, state, box), data)

    def _load(self, listing: Listing, photos: list[_Photo | Failure]) -> None:
        catalog, held = self._catalog, self._held.get(listing.key, [])
        kept = {p.exemplar.id for p in photos if isinstance(p, _Photo) and p.data is None}
        kept |= {e.id for e in held if not e.digest and e.source == listing.phrase}
        failed = [photo for photo in photos if isinstance(photo, Failure)]
        new: list[tuple[Exemplar, bytes | None, Floats]] = []
        for photo in photos:
            if isinstance(photo, _Photo) and photo.data is not None:
                try:
                    new.append((photo.exemplar, *self._embedded(photo.exemplar, photo.data)))
                except BadImage as fault:
                    reason = f"{listing.sku}: {fault}"
                    failed.append(Failure(source=photo.exemplar.source, reason=reason))
        if failed:  # an old photo is better than none
            replaced = {exemplar.source for exemplar, _, _ in new}
            kept |= {e.id for e in held if e.digest and e.source not in replaced}
        self._report.failed.extend(failed)
        if listing.phrase and not any(e.id in kept and not e.digest for e in held):
            vector = self._backend.perceiver.encoder.embed_text([listing.phrase])[0]
            new.append((Exemplar(listing.key, listing.phrase), None, vector))
        old = self._stored.get(listing.key)
        product = StoredProduct(
            listing.key, listing.sku, listing.name, listing.attributes, listing.is_logo
        )
        if not new and not kept and not failed:
            reason = f"{listing.sku} has neither a photo nor a name, so it cannot be matched."
            self._report.failed.append(Failure(source=listing.sku, reason=reason))
        if not new and len(kept) == len(held) and product == old:
            self._report.unchanged.append(listing.sku)
            return
        space = self._backend.space()
        with self._backend.database.writing():
            put_product(catalog, product)
            catalog.remove(e.id for e in catalog.exemplars(listing.key) if e.id not in kept)
            for exemplar, picture, vector in new:
                catalog.add(exemplar, picture, space, vector)
        (self._report.updated if old else self._report.added).append(listing.sku)

    def _embedded(self, exemplar: Exemplar, data: bytes) -> tuple[bytes, Floats]:
        if (done := self._catalog.work_on(exemplar, self._backend.space())) is not None:
            return done
        picture = decode(data, exemplar.source)
        if exemplar.box is not None:
            x0, y0, x1, y1 = checked_box(exemplar.box, picture.size)
            picture = picture.crop((int(x0), int(y0), max(x1, x0 + 1), max(y1, y0 + 1)))
        return kept_copy(picture), self._backend.perceiver.read_scene(picture)
