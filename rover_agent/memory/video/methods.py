"""The methods of VisualMemory that concern recordings, entities and time."""

import os
import time
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from rover_agent.errors import RoverError
from rover_agent.evidence import ENTITY_PREFIX, Appearance, Changes, Evidence, Track
from rover_agent.media.access import real_path
from rover_agent.media.discovery import as_items
from rover_agent.memory.arguments import Moment, checked_amount, checked_mapping, checked_text
from rover_agent.memory.scope import Scope
from rover_agent.memory.video import export, retention, timeline
from rover_agent.memory.video.entities import Entities
from rover_agent.memory.video.footage import DEFAULT_FPS
from rover_agent.memory.video.stream import Stream

Location: TypeAlias = str | os.PathLike[str]
Sources: TypeAlias = Location | Iterable[Location]
# Evidence or a track, an evidence id, or an entity's id or name.
Thing: TypeAlias = Evidence | Appearance | int | str


def _key(thing: Thing) -> int | str:
    thing = thing.evidence if isinstance(thing, Appearance) else thing
    if isinstance(thing, Evidence):
        return thing.id
    return thing if isinstance(thing, int) and 0 < thing < 2**63 else checked_text(thing, "entity")


class VideoMethods:
    _scope: Scope

    @property
    def _entities(self) -> Entities:
        return Entities(self._scope.backend, self._scope.namespace)

    def stream(
        self,
        name: str,
        *,
        fps: float = DEFAULT_FPS,
        metadata: Mapping[str, Any] | None = None,
        keep_days: float | None = None,
    ) -> Stream:
        """Open or continue a live source. With `keep_days`, older detail is summarised."""
        return Stream(
            self._scope.backend,
            self._scope.namespace,
            checked_text(name, "name"),
            checked_amount(fps, "fps") or DEFAULT_FPS,
            checked_mapping(metadata or {}, "metadata"),
            checked_amount(keep_days, "keep_days", may_be_zero=True),
        )

    def tracks(self, source: Sources) -> list[Track]:
        """Each object's path through a recording, in order of arrival."""
        return timeline.tracks(self._scope, self._scope.named(as_items(source)))

    def timeline(
        self,
        query: str | None = None,
        *,
        source: Sources | None = None,
        since: Moment | None = None,
        until: Moment | None = None,
    ) -> list[Appearance]:
        """When things were in view, in order. `query` is words, or an entity's name or id."""
        text = None if query is None else checked_text(query, "query")
        return timeline.timeline(self._scope, text, self._scope.window(source, since, until))

    def count(
        self,
        query: str | None = None,
        *,
        source: Sources | None = None,
        since: Moment | None = None,
        until: Moment | None = None,
    ) -> int:
        """The distinct objects on that timeline."""
        return timeline.distinct(self.timeline(query, source=source, since=since, until=until))

    def changes(self, before: Moment, after: Moment, *, source: Sources | None = None) -> Changes:
        """Which tracked objects appeared, disappeared or passed between two moments."""
        return timeline.changes(self._scope, self._scope.window(source, before, after))

    def name(self, thing: Thing, name: str | None) -> str:
        """Name an entity, or with None take its name away. Returns the entity's id."""
        text = None if name is None else checked_text(name, "name").strip()
        return f"{ENTITY_PREFIX}{self._entities.name(_key(thing), text)}"

    def merge(self, first: Thing, second: Thing) -> str:
        """Declare two entities one object. The first one's id and name win."""
        return f"{ENTITY_PREFIX}{self._entities.merge(_key(first), _key(second))}"

    def split(self, thing: Evidence | Appearance | int) -> str:
        """Make a wrongly linked track an entity of its own. Returns the new id."""
        return f"{ENTITY_PREFIX}{self._entities.split(_key(thing))}"

    def summarise(self, keep_days: float, *, source: Sources | None = None) -> int:
        """Drop the detail of older tracks, except named ones. Returns how many were summarised."""
        scope, days = self._scope, checked_amount(keep_days, "keep_days", may_be_zero=True)
        if days is None:
            raise RoverError("Give `keep_days`, the age up to which all detail is kept.")
        names = scope.sources() if source is None else scope.named(as_items(source))
        return retention.summarise(
            scope.backend, scope.namespace, time.time() - 86_400 * days, names
        )

    def export(self, source: Location, path: Location) -> None:
        """Write a recording's tracks: .mp4 annotated, .png timeline, .txt MOT or .json COCO."""
        export.export(self._scope, source, real_path(path))
