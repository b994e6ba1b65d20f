"""Reading stored boxes again from their reduced copies, for what the store does not hold."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import TypeVar

from PIL import Image

from rover_agent.errors import RoverError
from rover_agent.evidence import Box, scaled_box
from rover_agent.geometry import Floats
from rover_agent.media.decode import decode
from rover_agent.search.finder import Finder
from rover_agent.search.taught import TAUGHT_SCORING
from rover_agent.store.records import Filters, StoredObject

T = TypeVar("T")


class JustForgotten(RoverError):
    """Another writer has removed a picture that was being compared."""


def in_preview(finder: Finder, objects: Sequence[StoredObject]) -> tuple[Image.Image, list[Box]]:
    """Return the reduced copy of the objects' one frame, and their boxes in it."""
    first = objects[0]
    if (pixels := finder.backend.store.objects.pixels(first.frame_id)) is None:
        raise JustForgotten(f"{first.source} has just been forgotten. Search again.")
    preview = decode(pixels.preview, first.source)
    return preview, [scaled_box(found.percept.box, pixels.size, preview.size) for found in objects]


def namespace_of(finder: Finder, found: StoredObject) -> str:
    """Return which of the finder's namespaces holds the object."""
    *first, last = finder.namespaces
    only_it = Filters(object_ids=(found.id,))
    ids = finder.backend.store.objects.ids
    return next((namespace for namespace in first if len(ids(namespace, only_it))), last)


def kept(finder: Finder, found: StoredObject, key: Hashable, read: Callable[[], T]) -> T:
    """Return `read()`, which is kept until room is needed or the object's namespace forgets."""
    return finder.backend.derived.get(namespace_of(finder, found), key, "", read)


class TaughtBoxes:
    """A taught head's box is stored with no quality, and with zeros or a neighbour's vector."""

    def __init__(self, finder: Finder) -> None:
        self._finder = finder
        self._learned = finder.learned()
        self._detections = cache(self._learned.detections)
        self._vectors: dict[int, Floats] = {}

    def quality(self, found: StoredObject) -> float:
        """Any object's quality. For a taught box, the head's score stands for it."""
        percept = found.percept
        if not percept.is_taught:
            return percept.quality
        return self._detections(percept.label).get(found.id, percept.quality)

    def completed(self, found: StoredObject) -> StoredObject:
        """Any object, fit to be compared. It may run the encoder, so never within a write."""
        if not found.percept.is_taught:
            return found
        if found.id not in self._vectors:
            self._vectors |= self._vectors_around(found)
        vector = self._vectors[found.id]
        percept = replace(found.percept, quality=self.quality(found), vector=vector)
        return replace(found, percept=percept)

    def tracked_in(self, frame_id: int) -> dict[int, StoredObject]:
        """A frame's tracked objects by id, completed ahead of a write that compares them."""
        tracked = self._finder.objects_where(Filters(frame_ids=(frame_id,), tracked_only=True))
        return {found.id: self.completed(found) for found in tracked}

    def _vectors_around(self, found: StoredObject) -> dict[int, Floats]:
        """One pass serves all the taught boxes of a frame."""
        in_frame = self._finder.objects_where(Filters(frame_ids=(found.frame_id,)))
        taught = {one.id: one for one in [*in_frame, found] if one.percept.is_taught}
        key = ("taught vectors", self._finder.backend.space().id, *taught)
        read = partial(self._read, list(taught.values()))
        return kept(self._finder, found, key, read)

    def _read(self, objects: Sequence[StoredObject]) -> dict[int, Floats]:
        vectors = self._finder.backend.perceiver.read_boxes(*in_preview(self._finder, objects))
        return {found.id: vector for found, vector in zip(objects, vectors, strict=True)}

    def of_their_kind(self, views: Sequence[StoredObject]) -> list[int]:
        """The ids of the hits for any taught name that the views have, the most like them first."""
        cosines: dict[int, float] = {}
        for name in sorted(self._learned.taught_names()):
            detections = self._detections(name)
            if not any(view.id in detections or view.percept.label == name for view in views):
                continue
            signatures = self._learned.signatures(name)
            known = [signatures[view.id] for view in views if view.id in signatures]
            for hit, score in detections.items():
                if score >= TAUGHT_SCORING.cut_off and hit in signatures:
                    cosines[hit] = max((float(signatures[hit] @ one) for one in known), default=0)
        return sorted(cosines, key=lambda hit: -cosines[hit])
