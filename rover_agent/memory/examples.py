"""Search by example, which finds everything like the example but the example itself."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rover_agent.errors import RoverError
from rover_agent.evidence import Box, Evidence, checked_box, scaled_box
from rover_agent.geometry import Floats, inside, iou
from rover_agent.language.structure import Description
from rover_agent.media.sources import Source
from rover_agent.memory.looks import Look
from rover_agent.memory.session import Session
from rover_agent.search.descriptions import RememberedExampleQuery
from rover_agent.search.merging import MERGING
from rover_agent.search.queries import ExampleQuery, Query
from rover_agent.search.ranking import SearchOptions
from rover_agent.store.records import StoredObject


@dataclass(frozen=True)
class _Origin:
    """Where in the memory an example is."""

    source: str
    frame: int | None
    box: Box
    entity: str | None = None

    def covers(self, hit: Evidence) -> bool:
        """Whether the hit is the example, a part of it, or the same thing at another moment."""
        if hit.source != self.source:
            return False
        if self.entity is not None and hit.entity == self.entity:
            return True
        if hit.frame != self.frame:
            return False
        own = np.array([self.box], np.float32)
        other = np.array([hit.box], np.float32)
        is_same = iou(other, own).item() > MERGING.same_object_iou
        is_part = inside(other, own).item() > MERGING.nested_share
        return bool(is_same or is_part)


@dataclass(frozen=True)
class Example:
    """A picture or an object, of which look-alikes are wanted."""

    _session: Session
    _query: Query
    # None if the example is not remembered.
    _origin: _Origin | None

    @classmethod
    def of_image(cls, session: Session, item: object, box: Iterable[float] | None) -> Self:
        """An image, or a box in it."""
        source, image, size = session.opened(item)
        region = Box(0, 0, *size) if box is None else checked_box(box, size)
        (vector,) = session.perceiver.read_boxes(image, [scaled_box(region, size, image.size)])
        origin = _remembered_origin(session, source, region)
        return cls(session, _query_for(vector, origin), origin)

    @classmethod
    def of_object(cls, session: Session, found: StoredObject) -> Self:
        """A remembered object. No model runs, unless it has no vector."""
        if not found.percept.is_read and found.frame is None:
            return cls.of_image(session, found.source, found.percept.box)
        if found.text is not None:
            raise RoverError(f"#{found.id} is a line of text. Find it again with `text`.")
        hit = found.evidence(1.0)
        origin = _Origin(hit.source, hit.frame, hit.box, hit.entity)
        return cls(session, _query_for(found.percept.vector, origin), origin)

    def find(
        self, options: SearchOptions, parts: Description | None = None, look: Look | None = None
    ) -> list[Evidence]:
        """The best look-alikes. `parts` has what else must hold of them, and names no thing."""
        parts = parts or Description("")
        hits = self._session.search(parts, options, look, self._query).hits
        if self._origin is None:
            return hits
        # A filter would have to list every other object of the memory, so more are asked for.
        wanted = options.k
        others = [hit for hit in hits if not self._origin.covers(hit)]
        while options.k and len(others) < options.k and len(hits) == wanted:
            wanted *= 4
            hits = self._session.search(parts, replace(options, k=wanted), like=self._query).hits
            others = [hit for hit in hits if not self._origin.covers(hit)]
        # Weak hits pass once a strong one has, and the example must not be that strong one.
        is_plain = options.min_score is None and parts.is_plain
        if is_plain and all(hit.score < self._query.cut_off(len(hits)) for hit in others):
            return []
        return others[: options.k]


def _query_for(vector: Floats, origin: _Origin | None) -> Query:
    return ExampleQuery(vector) if origin is None else RememberedExampleQuery(vector, origin.covers)


def _remembered_origin(session: Session, source: Source, region: Box) -> _Origin | None:
    """None for a picture that is not remembered, or whose file has changed since."""
    known = session.remembered(source.name)
    if known is None:
        return None
    if source.is_remembered:
        scene = session.scene(source.name)
        return None if scene is None else _Origin(source.name, scene.frame, region)
    if hashlib.sha256(source.read()).hexdigest() != known.record.digest:
        return None
    return _Origin(source.name, None, region)
