"""The public face of a product catalog."""

import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from rover_agent.catalog import audit, likeness
from rover_agent.catalog.lessons import NOT_LISTED, Lessons
from rover_agent.catalog.lineup import Lineup
from rover_agent.catalog.loading import Loader, kept_copy
from rover_agent.catalog.matching import Matcher, teaching_window
from rover_agent.catalog.products import CATALOG, FEEDBACK
from rover_agent.catalog.reading.columns import checked_mapping
from rover_agent.catalog.reading.listings import read_listings
from rover_agent.catalog.reporting import Reporter, Result
from rover_agent.catalog.results import Audit, Comparison, Likeness, LoadReport, Match, Product
from rover_agent.errors import RoverError
from rover_agent.evidence import Box, Progress, checked_box, scaled_box
from rover_agent.media.discovery import as_items
from rover_agent.media.sources import ImageLike, describe, locate, path_text
from rover_agent.memory import (
    Collection,
    Exemplar,
    Session,
    VisualMemory,
    check_limits,
    checked_text,
    session_of,
)

_MOST_COMPARED = 12


class Catalog:
    """The products, or logos, kept in `memory` under `name`."""

    def __init__(self, memory: VisualMemory | Session, name: str) -> None:
        self._session = session = memory if isinstance(memory, Session) else session_of(memory)
        self._own = session.collection(CATALOG, checked_text(name, "name"))
        self._feedback = replace(self._own, kind=FEEDBACK)

    def _held(self) -> Collection:
        """The caller's own catalog, or else a shared one."""
        held = (replace(self._own, namespace=namespace) for namespace in self._session.readable)
        if (found := next((catalog for catalog in held if catalog.revision()), None)) is None:
            raise RoverError(f"There is no catalog called {self._own.name}. Load it first.")
        return found

    def _lessons(self) -> Lessons:
        feedback = [replace(self._feedback, namespace=name) for name in self._session.readable]
        return Lessons.of(Lineup.of(self._held()), feedback)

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
        """Load or update from a table, a feed, or a folder per product.

        `columns` maps roles to headings, as in `{"sku": "Article", "image": ["Front", "Back"]}`.
        `retire` stops matching the products that are no longer listed. `logos` says that the
        entries are brands, which a table with a brand column and no name says by itself.
        `encoding` is that of a file which is not Unicode; the report's `warnings` say if one had
        to be assumed.
        """
        if (text := path_text(source)) is None:
            raise RoverError(f"A catalog is a file or a folder; got {describe(source)}.")
        access = self._session.access
        found = read_listings(locate(text, access), access, checked_mapping(columns), encoding)
        for listing in found.products if logos else ():
            listing.is_logo = True
            listing.phrase = f"{listing.name} logo"
        return Loader(self._own, self._session.perceiver, access).run(found, retire, progress)

    def products(self) -> list[Product]:
        """Those that are not retired."""
        return [product.product() for product in Lineup.of(self._held()).products]

    def product(self, sku: str) -> Product:
        """By its SKU, a variant's SKU, its handle or its name."""
        lineup = Lineup.of(self._held())
        return lineup.products[lineup.row_of(sku)].product()

    def match(self, photo: ImageLike, k: int = 5, *, min_score: float | None = None) -> list[Match]:
        """The products in a photo, best first. `[]` means that it shows nothing listed.

        With `min_score`, runners-up for the same box are given too; 0 gives the best `k`.
        """
        check_limits(k, min_score)
        lessons = self._lessons()
        source, image, size = self._session.opened(photo)
        matcher = Matcher(self._session.perceiver, lessons, image)
        return [
            match.model_copy(update={"box": scaled_box(match.box, image.size, size)})
            for match in matcher.match(source.name, int(k), min_score)
        ]

    def confirm(
        self, photo: ImageLike, sku: str | None, *, box: Iterable[float] | None = None
    ) -> int:
        """Say what a photo, or a box in it, shows. None means nothing listed. Returns an id."""
        lineup = Lineup.of(self._held())
        key = NOT_LISTED if sku is None else lineup.products[lineup.row_of(sku)].key
        source, image, size = self._session.opened(photo)
        window = None
        if box is not None:
            window = teaching_window(
                scaled_box(checked_box(box, size), size, image.size), image.size
            )
        picture, digest = image.crop(window), hashlib.sha256(image.tobytes()).hexdigest()
        lesson = Exemplar(key, source.name, digest, box=window and Box(*window))
        if (said := self._already_said(lesson)) is not None:
            return said
        vector = self._session.perceiver.read_scene(picture)
        copy = kept_copy(picture)
        space = self._feedback.space()
        with self._feedback.writing():
            if (said := self._already_said(lesson)) is not None:
                return said
            return self._feedback.add(lesson, copy, space, vector)

    def _already_said(self, lesson: Exemplar) -> int | None:
        """The id of the same feedback, from a replayed graph step or a parallel call."""
        for earlier in reversed(self._feedback.exemplars()):
            if earlier.digest == lesson.digest and earlier.box == lesson.box:
                return earlier.id if earlier.key == lesson.key else None
        return None

    def undo(self, feedback: int | None = None) -> None:
        """Take back what `confirm` returned this id for, or else its latest word."""
        with self._session.writing():
            ids = [exemplar.id for exemplar in self._feedback.exemplars()]
            if not ids or feedback not in (None, *ids):
                which = "feedback" if feedback is None else f"feedback {feedback!r:.40}"
                raise RoverError(f"There is no {which} to undo. Give an id from `confirm`.")
            self._feedback.remove([ids[-1] if feedback is None else feedback])

    def compare(self, *skus: str) -> Comparison:
        """Where products differ, and how alike their photos and names are."""
        lineup = Lineup.of(self._held())
        rows = list(dict.fromkeys(lineup.row_of(sku) for item in skus for sku in as_items(item)))
        if not 2 <= len(rows) <= _MOST_COMPARED:
            raise RoverError(f"Give from 2 to {_MOST_COMPARED} different products to compare.")
        return likeness.compare(lineup, rows)

    def duplicates(self, min_likeness: float = 0.95) -> list[Likeness]:
        """Pairs of listings that look like one product, closest first."""
        check_limits(1, min_likeness)
        return likeness.duplicates(Lineup.of(self._held()), min_likeness)

    def audit(
        self,
        source: ImageLike | Iterable[ImageLike] | None = None,
        *,
        required: str | Iterable[str] = (),
        forbidden: str | Iterable[str] = (),
        thorough: bool = False,
        progress: Progress | None = None,
    ) -> Audit:
        """Where each entry appears in the remembered images, or in those under `source`.

        Images whose stored objects show no trace of any are passed over, unless `thorough`.
        """
        session, lessons = self._session, self._lessons()
        wanted, barred = ([*map(lessons.lineup.row_of, as_items(r))] for r in (required, forbidden))
        names = session.sources() if source is None else sorted({*session.named(as_items(source))})
        return audit.audit(session, lessons, names, (wanted, barred), thorough, progress)

    def report(self, result: Result, path: str | os.PathLike[str]) -> Path:
        """Write one self-contained .html file, or a .csv file.

        `result` comes from `match`, `compare`, `duplicates` or `audit`, or maps photos to matches.
        """
        held = self._held()
        return Reporter(self._session, held, Lineup.of(held)).report(result).save(path)
