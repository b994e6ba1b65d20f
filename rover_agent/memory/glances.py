"""Looking properly at the glanced photos that a question points to, and keeping the result."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from rover_agent.errors import RoverError
from rover_agent.language.phrasing import phrase
from rover_agent.language.structure import Description
from rover_agent.media.access import Access
from rover_agent.memory.committing import Committer
from rover_agent.memory.glance_queue import GlanceQueue
from rover_agent.memory.photo_batch import STAGES, PhotoBatch
from rover_agent.memory.photos import Photo, PhotoReader
from rover_agent.memory.pictures import original_bytes
from rover_agent.memory.pipeline import through
from rover_agent.memory.teaching.applying import Applier
from rover_agent.search.backend import Backend
from rover_agent.search.finder import Finder, among_glanced
from rover_agent.search.queries import ExampleQuery, Query
from rover_agent.search.ranking import SearchOptions
from rover_agent.store.records import Filters

_FILE_IS_AWAY = (
    "%s stays glanced at, since its file is away, has changed or may not be read. So do any others "
    "like it. Connect the drive, or run `sync`."
)

_log = logging.getLogger("rover_agent")


@dataclass(frozen=True)
class GlanceBudget:
    """How many glanced photos a question looks at. Measured with benchmarks/speed.py."""

    most: int = 20
    # After this many, the question is asked again, to see whether that was enough.
    at_a_time: int = 2


GLANCE_BUDGET = GlanceBudget()


def only_glanced(count: int) -> str:
    """Return the sentence that goes with any answer over glanced photos."""
    photos = "1 photo has" if count == 1 else f"{count:,} photos have"
    return f"{photos} only been glanced at, so things may have been missed."


def warn_of_glanced(count: int) -> None:
    """For an answer that is a plain list, and so has no other way to say what it may lack."""
    if count:
        logging.getLogger("rover_agent.glanced").warning("%s", only_glanced(count))


@dataclass(frozen=True)
class Glances:
    """Only photos of the caller's own namespace are looked at, since the result is stored."""

    backend: Backend
    access: Access
    namespace: str
    # It searches all that the caller may read.
    finder: Finder

    def look_for(
        self,
        description: Description,
        options: SearchOptions,
        like: Query | None = None,
        share: float = 1,
    ) -> None:
        """Look at the likeliest photos until the hits are sure, on this share of the budget."""
        # A limit to certain objects asks about those, and a look would replace them.
        if options.filters.object_ids is not None or not self._awaiting(options.filters):
            return
        looked = self._looked_for(description, options.filters, like)
        left = int(share * GLANCE_BUDGET.most) - len(looked)
        if left <= 0 or self._is_answered(description, options, like):
            return
        queue = GlanceQueue(self._own, self._things(description, like), options.filters)
        for batch in self._in_batches(islice(self._readable(queue), left)):
            if not looked:
                _log.warning("Looking at up to %d photos that were glanced at.", left)
            names = [photo.record.name for photo in batch]
            looked += names
            if not self._look(batch) or self._is_answered(description, options, like):
                return
            queue.learn_from(names)

    def look_if_few(self, filters: Filters) -> None:
        """Look at all the glanced photos that the filters keep, if one question's budget allows."""
        if 0 < self._awaiting(filters) <= GLANCE_BUDGET.most:
            listed = self.backend.store.listing.overviews(self.namespace, among_glanced(filters))
            for batch in self._in_batches(self._readable(one.name for one in listed)):
                if not self._look(batch):
                    return

    @property
    def _own(self) -> Finder:
        return Finder(self.backend, [self.namespace], self.finder.namespaces)

    def _awaiting(self, filters: Filters) -> int:
        return 0 if self.backend.store.is_read_only else self._own.glanced_count(filters)

    def _looked_for(
        self, description: Description, filters: Filters, like: Query | None
    ) -> list[str]:
        """The photos that this question has spent its budget on, until more are remembered."""
        question = repr((description, filters, like and like.probe.tolist()))
        revision = str(self.backend.store.sources.last_id(self.namespace))
        return self.backend.derived.get(self.namespace, (__name__, question), revision, list)

    def _is_answered(
        self, description: Description, options: SearchOptions, like: Query | None
    ) -> bool:
        if options.k is None:
            return False
        hits = self.finder.search(description, options, like).hits
        # Words that cannot be checked leave a hit unsure, however it is looked at.
        if len(hits) < options.k or not all(hit.sure or hit.unchecked for hit in hits):
            return False
        return not self._own.glanced_count(Filters(sources=tuple(hit.source for hit in hits)))

    def _things(self, description: Description, like: Query | None) -> list[str | Query]:
        """What a photo must show. "Something" says nothing, unless it is all that there is."""
        things = [like or self._sought(description), *map(self._sought, description.anchors)]
        return [thing for thing in things if thing] or [""]

    def _sought(self, description: Description) -> str | Query:
        """A thing with its attributes, as words. One with a given name is sought by its looks."""
        if self.finder.entities_meant(description.thing):
            for view in self.finder.candidates(description.thing, Filters()):
                return ExampleQuery(view.found.percept.vector)
        if not description.attributes:
            return description.thing
        return phrase(Description(description.thing, description.attributes))

    def _readable(self, names: Iterable[str]) -> Iterator[Photo]:
        """Those that still await a look, and whose content can still be had."""
        store = self.backend.store
        has_warned = False
        for name in names:
            record = store.sources.get(self.namespace, name)
            frame_ids = store.objects.frame_ids(self.namespace, Filters(sources=(name,)))
            if record is None or not record.is_glanced or not frame_ids:
                continue
            data = original_bytes(store, frame_ids[0], record, self.access)
            if not data:
                if not has_warned:
                    _log.warning(_FILE_IS_AWAY, name)
                has_warned = True
                continue
            try:
                yield PhotoReader(self.backend.perceiver, record.tiling).read_again(record, data)
            except RoverError as fault:
                _log.warning("%s stays glanced at: %s", name, fault)

    def _in_batches(self, photos: Iterator[Photo]) -> Iterator[list[Photo]]:
        for first in photos:
            size = max(GLANCE_BUDGET.at_a_time, self.backend.perceiver.batch_size)
            yield [first, *islice(photos, size - 1)]

    def _look(self, photos: Sequence[Photo]) -> bool:
        """False if the models failed. The question can still be answered from the glances."""
        try:
            batch = through(STAGES, PhotoBatch(self.backend, self.namespace, photos))
            Committer(self.backend, self.namespace).deepen(batch.done)
        except RoverError as fault:
            _log.warning("Glanced photos were not looked at: %s", fault)
            return False
        names = [photo.record.name for photo in photos]
        Applier(self.backend, self.namespace, self.access).follow(names)
        return True
