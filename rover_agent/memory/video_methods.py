"""The methods of VisualMemory that concern recordings, entities and time."""

import logging
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from rover_agent.errors import RoverError
from rover_agent.events import Event
from rover_agent.evidence import Appearance, Changes, Evidence, Sameness, Track, count_distinct
from rover_agent.language.phrasing import unchecked_words
from rover_agent.media.access import real_path
from rover_agent.media.discovery import as_items
from rover_agent.memory.arguments import Moment, checked_amount, checked_mapping, checked_text
from rover_agent.memory.looks import Look
from rover_agent.memory.session import Session
from rover_agent.search.backend import Backend
from rover_agent.video import retention
from rover_agent.video.footage import DEFAULT_FPS
from rover_agent.video.stream import Stream

_log = logging.getLogger(__name__)

Location: TypeAlias = str | os.PathLike[str]
Sources: TypeAlias = Location | Iterable[Location]
# Evidence, a track or an event, an evidence id, or an entity's id or name.
Thing: TypeAlias = Evidence | Appearance | Event | int | str


def _key(thing: Thing) -> int | str:
    thing = thing.evidence if isinstance(thing, Appearance | Event) else thing
    if isinstance(thing, Evidence):
        return thing.id
    return thing if isinstance(thing, int) and 0 < thing < 2**63 else checked_text(thing, "entity")


class VideoMethods:
    _backend: Backend
    _session: Session

    def stream(
        self,
        name: str,
        *,
        fps: float = DEFAULT_FPS,
        metadata: Mapping[str, Any] | None = None,
        keep_days: float | None = None,
    ) -> Stream:
        """Open or continue a live source. With `keep_days`, older detail is summarised."""
        return self._session.cameras.stream(
            checked_text(name, "name"),
            checked_amount(fps, "fps") or DEFAULT_FPS,
            checked_mapping(metadata or {}, "metadata"),
            checked_amount(keep_days, "keep_days", may_be_zero=True),
        )

    def tracks(
        self, source: Sources, *, since: Moment | None = None, until: Moment | None = None
    ) -> list[Track]:
        """Each object's path through a recording, or between two moments, in order of arrival."""
        window = self._session.window(None, since, until)
        return self._session.tracks(self._session.named(as_items(source)), window)

    def timeline(
        self,
        query: str | None = None,
        *,
        source: Sources | None = None,
        since: Moment | None = None,
        until: Moment | None = None,
        attributes: Sequence[str] | str | None = None,
        relation: str | None = None,
        other: str | None = None,
        pick: str | None = None,
        closely: bool = False,
    ) -> list[Appearance]:
        """When things were in view, in order. `query` is words, or an entity's name or id.

        The other arguments are those of `find`. With a query, each appearance's evidence says
        whether it is `sure`, and which words are `unchecked`.
        """
        session = self._session
        filters = session.window(source, since, until)
        if query is None:
            if any([attributes, relation, other, pick, closely]):
                raise RoverError(
                    "`attributes`, `relation`, `other`, `pick` and `closely` are about the thing "
                    "in `query`. Give `query` too."
                )
            return session.timeline(None, filters)
        description = session.description(query, attributes, relation, other, pick)
        look: Look | None = "close" if closely else None
        appearances = session.judged_timeline(description, filters, look).appearances
        session.warn_of_left(description, filters)
        return appearances

    def count(
        self,
        query: str | None = None,
        *,
        source: Sources | None = None,
        since: Moment | None = None,
        until: Moment | None = None,
        attributes: Sequence[str] | str | None = None,
        relation: str | None = None,
        other: str | None = None,
        pick: str | None = None,
        closely: bool = False,
    ) -> int:
        """The distinct objects on that timeline, whether they are sure or not.

        Words that cannot be checked do not narrow the count. A logged warning names them.
        """
        appearances = self.timeline(
            query,
            source=source,
            since=since,
            until=until,
            attributes=attributes,
            relation=relation,
            other=other,
            pick=pick,
            closely=closely,
        )
        if query is not None:
            description = self._session.description(query, attributes, relation, other, pick)
            if unchecked := unchecked_words(description):
                words = ", ".join(f'"{run}"' for run in unchecked)
                _log.warning("The count ignores words that cannot be checked: %s.", words)
        return count_distinct(appearances)

    def changes(self, before: Moment, after: Moment, *, source: Sources | None = None) -> Changes:
        """Which tracked objects appeared, disappeared or passed between two moments."""
        return self._session.changes(self._session.window(source, before, after))

    def name(self, thing: Thing, name: str | None) -> str:
        """Name an entity, or with None take its name away. Returns the entity's id.

        It is then looked for in the likeliest remembered photos, up to 200, and in each new one.
        """
        text = None if name is None else checked_text(name, "name").strip()
        return self._session.name(_key(thing), text)

    def same(self, first: Thing, second: Thing) -> Sameness:
        """Whether two things are one object: `verdict` is "yes", "no" or "unsure".

        Their appearance and local detail decide it, unless they share a picture or a person has
        named, merged or split them. Nothing is stored.
        """
        return self._session.same(_key(first), _key(second))

    def merge(self, first: Thing, second: Thing) -> str:
        """Declare two entities one object. The first one's id and name win."""
        return self._session.merge(_key(first), _key(second))

    def split(self, thing: Thing, *, at: Moment | None = None) -> str:
        """Make a wrongly linked track an entity of its own. Returns the new id.

        With `at`, the track is cut in two there, and only its later part gets the new id.
        """
        return self._session.split(_key(thing), at)

    def summarise(self, keep_days: float, *, source: Sources | None = None) -> int:
        """Drop the detail of older tracks, except named ones. Returns how many were summarised."""
        days = checked_amount(keep_days, "keep_days", may_be_zero=True)
        if days is None:
            raise RoverError("Give `keep_days`, the age up to which all detail is kept.")
        session = self._session
        names = session.sources() if source is None else session.named(as_items(source))
        before = time.time() - retention.DAY_SECONDS * days
        return retention.summarise(self._backend, session.namespace, before, names)

    def export(self, source: Location | Event, path: Location) -> None:
        """Write a recording's tracks: .mp4 annotated, .png timeline, .txt MOT or .json COCO.

        Given an event, it writes an .mp4 of the seconds around it.
        """
        self._session.cameras.export(source, real_path(path))
