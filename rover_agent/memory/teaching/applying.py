"""Bringing remembered pictures up to date with what was taught, the most promising first."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial

from rover_agent.errors import RoverError
from rover_agent.evidence import Box, Progress
from rover_agent.media.access import Access
from rover_agent.memory.pictures import Gallery
from rover_agent.memory.teaching.detecting import TaughtName, examined_signal
from rover_agent.memory.teaching.examples import frame_digest
from rover_agent.memory.teaching.learning import NewHead, held_pictures, learn, marked_pictures
from rover_agent.perception.blas import single_threaded_numpy
from rover_agent.perception.few_shot.views import read_features
from rover_agent.quoting import quoted
from rover_agent.search.backend import Backend
from rover_agent.search.finder import Finder
from rover_agent.search.learned import stored_detector
from rover_agent.search.queries import ExampleQuery, Query
from rover_agent.store.records import Filters, StoredObject

# The pictures that one call examines, unless it is told otherwise.
DEFAULT_BUDGET = 60
# Promising pictures are like this many of the teaching pictures, or like the examples in them.
_PROBED_PICTURES = 2
_PROBED_BOXES = 2
# A picture's promise is the sum of 1 / (this + its rank) over those searches.
_RANK_OFFSET = 10

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Applier:
    """It examines only the namespace's own pictures, since the results are stored."""

    backend: Backend
    namespace: str
    access: Access

    @property
    def _finder(self) -> Finder:
        return Finder(self.backend, [self.namespace])

    def taught_names(self) -> list[str]:
        """Those with examples, if what is learned from them can be stored."""
        store = self.backend.store
        if not store.signals.can_be_kept:
            return []
        names = store.lessons.names(self.namespace)
        return [name for name in names if store.lessons.get(self.namespace, name).has_examples]

    def unexamined(self, name: str, filters: Filters | None = None) -> list[int]:
        """The ids of the frames that the name's present head has not seen, the newest first."""
        store = self.backend.store
        with store.reading():
            head = store.lessons.get(self.namespace, name).head
            frame_ids = store.objects.frame_ids(self.namespace, filters or Filters())
            scenes = store.objects.scene_ids(frame_ids)
            tokens = store.signals.get(examined_signal(name), scenes.values())
        seen = {
            frame for frame, scene in scenes.items() if head and tokens.get(scene) == head.token
        }
        return sorted(set(frame_ids) - seen, reverse=True)

    def apply(
        self,
        name: str,
        budget: int = DEFAULT_BUDGET,
        progress: Progress | None = None,
        filters: Filters | None = None,
    ) -> None:
        """Examine up to `budget` of the pictures that the filters keep."""
        if (taught := self._taught(name)) is None:
            return
        pending = self.unexamined(name, filters)
        if 0 < budget < len(pending):
            pending = self._most_promising_first(taught, pending)
        try:
            self._examine({frame_id: [taught] for frame_id in pending[:budget]}, progress)
        finally:
            self._count_remaining(name)

    def apply_or_warn(
        self,
        name: str,
        budget: int = DEFAULT_BUDGET,
        progress: Progress | None = None,
        filters: Filters | None = None,
    ) -> None:
        """For callers whose own work stands without it."""
        try:
            self.apply(name, budget, progress, filters)
        except RoverError as fault:
            _log.warning("%s was not looked for: %s", quoted(name), fault)

    def catch_up(self, progress: Progress | None = None, *, only_unfitted: bool = False) -> None:
        """Go on with every name, or with those that have lost their head."""
        for name in self.taught_names():
            is_fitted = self.backend.store.lessons.get(self.namespace, name).head is not None
            if not is_fitted or (not only_unfitted and self.unexamined(name)):
                self.apply_or_warn(name, progress=progress)

    def follow(self, sources: Collection[str], progress: Progress | None = None) -> None:
        """Look for every name in these photos. A fault is only logged."""
        names = self.taught_names() if sources else []
        photos = Filters(sources=tuple(sources), photos_only=True)
        work: dict[int, list[TaughtName]] = defaultdict(list)
        try:
            for name in names:
                pending = self.unexamined(name, photos)
                if pending and (taught := self._taught(name)):
                    for frame_id in pending:
                        work[frame_id].append(taught)
            self._examine(work, progress)
        except RoverError as fault:
            _log.warning("Taught names were not looked for: %s", fault)
            for name in names:
                self._count_remaining(name)

    def _taught(self, name: str) -> TaughtName | None:
        """Its head is fitted first if a picture has gone, or the backbone is another."""
        store = self.backend.store
        while (stored := stored_detector(self.backend, self.namespace, name)) is None:
            with store.reading():
                record = store.lessons.get(self.namespace, name)
                held = held_pictures(store, record)
            if not record.has_examples:
                return None
            head = learn(self.backend, name, held)
            with store.writing():
                if store.lessons.get(self.namespace, name).pictures == record.pictures:
                    self.keep_head(name, head)
        pictures = list(store.lessons.get(self.namespace, name).pictures.values())
        by_name = self._finder.untaught_words(name)
        return TaughtName(self.backend, self.namespace, name, *stored, by_name, pictures)

    def keep_head(self, name: str, head: NewHead) -> None:
        lessons = self.backend.store.lessons
        with self.backend.store.writing():
            record = lessons.get(self.namespace, name)
            record.head = head.record
            lessons.put(self.namespace, name, record)
            lessons.replace_head(self.namespace, name, head.data)

    def _count_remaining(self, name: str) -> None:
        store = self.backend.store
        remaining = len(self.unexamined(name))
        with store.writing():
            record = store.lessons.get(self.namespace, name)
            if record.head is not None and record.head.remaining != remaining:
                record.head.remaining = remaining
                store.lessons.put(self.namespace, name, record)

    def _examine(self, work: Mapping[int, Sequence[TaughtName]], progress: Progress | None) -> None:
        for done, (frame_id, names) in enumerate(work.items(), start=1):
            objects = self._finder.objects_where(Filters(frame_ids=(frame_id,)))
            if not objects:  # it has just been forgotten
                continue
            with single_threaded_numpy():
                self._examine_frame(objects, names)
            if progress is not None:
                progress(done, len(work), objects[0].source)

    def _examine_frame(self, objects: Sequence[StoredObject], names: Sequence[TaughtName]) -> None:
        first = objects[0]
        if (record := self.backend.store.sources.get(self.namespace, first.source)) is None:
            return
        image, size = Gallery(self._finder, self.access).best(first)
        features = cache(partial(read_features, self.backend.perceiver.backbone, image))
        digest = frame_digest(record.digest, first.frame)
        for taught in names:
            taught.examine(objects, features(taught.detector.patches), size, digest)

    def _most_promising_first(self, taught: TaughtName, frame_ids: Sequence[int]) -> list[int]:
        promise: dict[int, float] = defaultdict(float)
        among_them = Filters(frame_ids=tuple(frame_ids))
        for query in (taught.by_name, *self._like_examples(taught.name)):
            matches = self._finder.candidates(query, among_them)
            for rank, frame_id in enumerate(dict.fromkeys(one.found.frame_id for one in matches)):
                promise[frame_id] += 1 / (_RANK_OFFSET + rank)
        return sorted(frame_ids, key=lambda frame_id: -promise[frame_id])

    def _like_examples(self, name: str) -> Iterable[Query]:
        store = self.backend.store
        with store.reading():
            held = held_pictures(store, store.lessons.get(self.namespace, name))
        with_boxes = [one for one in held if one.record.boxes]
        for picture in marked_pictures(with_boxes[-_PROBED_PICTURES:]):
            boxes = [Box(0, 0, *picture.image.size), *map(Box._make, picture.boxes[:_PROBED_BOXES])]
            vectors = self.backend.perceiver.read_boxes(picture.image, boxes, tiling=False)
            yield from map(ExampleQuery, vectors)
