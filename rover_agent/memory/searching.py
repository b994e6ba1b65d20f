"""Searching and reading within one caller's scope, with the further looks that this needs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import time
from typing import Any, Self

from rover_agent.errors import RoverError
from rover_agent.evidence import (
    Comparison,
    Evidence,
    InventoryEntry,
)
from rover_agent.geometry import Mask
from rover_agent.language.arguments import saying
from rover_agent.language.structure import Description, Relation
from rover_agent.media.discovery import as_items
from rover_agent.memory.arguments import Moment, check_limits, check_parts, checked_text, timestamp
from rover_agent.memory.comparing import compared, photo_to_compare
from rover_agent.memory.glances import Glances, warn_of_glanced
from rover_agent.memory.looks import Look, Looks
from rover_agent.memory.pictures import Gallery
from rover_agent.memory.reading import Reading, warn_of_unread
from rover_agent.memory.scope import Scope
from rover_agent.memory.teaching.applying import Applier
from rover_agent.perception.readers import ReaderChoice
from rover_agent.search.contents import Contents
from rover_agent.search.finder import Finder
from rover_agent.search.matches import Findings
from rover_agent.search.queries import Query, TextQuery
from rover_agent.search.ranking import SearchOptions
from rover_agent.search.reasons import Reasons, kind_in, reasons
from rover_agent.store.records import Filters
from rover_agent.video.census import Census


@dataclass(frozen=True)
class SearchScope(Scope):
    """The part of `Session` that finds, reads and lists things."""

    looks_at_glanced: bool = True

    @property
    def _applier(self) -> Applier:
        return Applier(self._backend, self.namespace, self.access)

    def _finder_in(self, namespace: str) -> Finder:
        """It searches one namespace, with the lessons of all that are readable."""
        return Finder(self._backend, [namespace], self.readable)

    # Searching

    def window(self, source: object, since: Moment | None, until: Moment | None) -> Filters:
        """Filters for these sources and times. None puts no limit."""
        return Filters(
            sources=None if source is None else self.named(as_items(source)),
            since=timestamp(since, "since", time.min),
            until=timestamp(until, "until", time.max),
        )

    def words(self, text: object) -> TextQuery:
        """A query for what the words describe."""
        return self._finder.words(checked_text(text, "query"))

    def description(
        self,
        text: object,
        attributes: Sequence[str] | str | None = None,
        relation: str | None = None,
        other: str | None = None,
        pick: str | None = None,
        near: str | None = None,
        says: str | None = None,
    ) -> Description:
        """A query's parts: those in its words, and those that the other arguments add."""
        check_parts(attributes, relation, other, pick)
        parts = self._finder.description(
            checked_text(text, "query"), attributes, relation, other, pick
        )
        if says is not None:
            parts = saying(parts, checked_text(says, "text"))
        return parts if near is None else self.beside(parts, near)

    def described(self, text: object, **parts: Any) -> Description:
        """As `description`. No text stands for anything that has the other parts."""
        if text is not None:
            return self.description(text, **parts)
        return replace(self.description("something", **parts), thing="")

    def optional_description(self, text: object, **parts: Any) -> Description | None:
        """As `description`. No text stands for everything that is tracked, and gives None."""
        if text is not None:
            return self.description(text, **parts)
        if any(parts.values()):
            raise RoverError(
                "`attributes`, `relation`, `other` and `pick` are about the thing in `query`. "
                "Give `query` too."
            )
        return None

    def beside(self, description: Description, near: object) -> Description:
        """The description, with the condition that what `near` describes is close by."""
        nearness = Relation("near", (self._finder.description(checked_text(near, "near")),))
        return replace(description, relations=(*description.relations, nearness))

    def search(
        self,
        description: Description,
        options: SearchOptions,
        look: Look | None = None,
        like: Query | None = None,
    ) -> Findings:
        """What fits the description, best first. `like` is a query in place of its name.

        The likeliest glanced photos are first looked at, until the hits are sure. With a `look`,
        the photos that are in doubt are then examined again. What is found is stored.
        """
        self._look_for(description, options, like)
        if look is not None:
            self._looks.take(look, description, options.filters, like)
        return self._finder.search(description, options, like)

    def reasons(self, description: Description, findings: Findings) -> list[Reasons]:
        """Why each hit of a search was given."""
        return reasons(self._finder, description, findings)

    def kind_in(self, description: Description) -> str | None:
        """The kind of thing that it asks for, if any."""
        return kind_in(self._finder, description)

    def having_looked_for(self, things: Sequence[Description], options: SearchOptions) -> Self:
        """Share one question's looks at glanced photos among its things.

        The searches of the session that is returned take no more of them.
        """
        for thing in (thing for thing in things if not thing.is_only_text):
            self._glances.look_for(thing, options, share=1 / len(things))
        return replace(self, looks_at_glanced=False)

    def _look_for(
        self, description: Description, options: SearchOptions, like: Query | None = None
    ) -> None:
        # A glance tells nothing of where a text may be.
        if self.looks_at_glanced and not description.is_only_text:
            self._glances.look_for(description, options, like)

    def is_settled(self, description: Description, filters: Filters) -> bool:
        """Whether nothing is in doubt: every hit is sure, and nothing faint was left out."""
        return self._finder.is_settled(description, filters)

    def unexamined(self, description: Description | None, filters: Filters) -> dict[str, int]:
        """The pictures yet to be examined, by each taught name in the description, or in any."""
        return self._finder.unexamined(description, filters)

    def find(
        self,
        query: str,
        k: int | None,
        min_score: float | None = None,
        near: str | None = None,
        filters: Filters | None = None,
    ) -> list[Evidence]:
        """The best `k` hits for the words, or with None every one.

        Words that are an entity's name or id, or a mark's label, find it.
        """
        options = SearchOptions(k, min_score, filters or Filters())
        return self.search(self.description(query, near=near), options).hits

    def ground(
        self,
        description: Description,
        item: object,
        k: int,
        min_score: float | None = None,
        look: Look | None = "quick",
    ) -> Findings:
        """What fits the description within one image, which is remembered first if it is new."""
        check_limits(k, min_score)
        namespace, name = self.ensure_remembered(item)
        if description.mentions_text:
            self.ensure_read([name])
        options = SearchOptions(k, min_score, Filters(sources=(name,)))
        if look is not None:
            replace(self._looks, searched=[namespace]).take(look, description, options.filters)
        return self._finder_in(namespace).search(description, options)

    def glanced(self, filters: Filters) -> list[str]:
        """The photos that the filters keep and that have only been glanced at, sorted."""
        return [listed.source for listed in self.listing(replace(filters, glanced=True))]

    def warn_of_left(self, description: Description, filters: Filters) -> None:
        """Log the glanced and unread pictures, for an answer that has no other way to tell."""
        warn_of_glanced(self.glanced_count(filters))
        if description.mentions_text:
            warn_of_unread(self._finder.texts.unread_count(filters), self.reader.remedy())

    def glanced_count(self, filters: Filters) -> int:
        """How many photos `glanced` lists."""
        return self._finder.glanced_count(filters)

    def ensure_remembered(self, item: object) -> tuple[str, str]:
        """A photo that has only been glanced at is looked at, if that can be done."""
        namespace, name = super().ensure_remembered(item)
        self._glances.look_if_few(Filters(sources=(name,)))
        return namespace, name

    def _ensure_looked_at(self, item: object) -> tuple[str, str]:
        namespace, name = self.ensure_remembered(item)
        if self._finder_in(namespace).glanced_count(Filters(sources=(name,))):
            raise RoverError(
                f"{name} has only been glanced at, and cannot be looked at now: its file is away, "
                "or it is shared or read-only. Remember it again where that is not so."
            )
        return namespace, name

    @property
    def _glances(self) -> Glances:
        return Glances(self._backend, self.access, self.namespace, self._finder)

    @property
    def _looks(self) -> Looks:
        return Looks(self._backend, self.access, self.namespace, self.readable)

    # Text

    @property
    def _reading(self) -> Reading:
        return Reading(self._backend, self.namespace, self.access)

    @property
    def reader(self) -> ReaderChoice:
        return self._backend.reader

    def ensure_read(self, names: Sequence[str]) -> None:
        """Read those of the caller's own sources that have not been, if there is a reader."""
        self._glances.look_if_few(Filters(sources=tuple(names)))
        self._reading.follow(names)

    def read(self, item: object) -> Findings:
        """The lines of one photo or video. A photo that is new is remembered first."""
        namespace, name = self.ensure_remembered(item)
        self.ensure_read([name])
        return self._finder_in(namespace).lines(Filters(sources=(name,)))

    def lines(self, filters: Filters, limit: int | None = None) -> Findings:
        """The lines that the filters keep, picture by picture, in reading order."""
        return self._finder.lines(filters, limit)

    # What is there

    def describe(self, item: object, look: Look | None = None) -> list[Evidence]:
        """The things in one photo, the clearest first. A new photo is remembered first."""
        namespace, name = self._ensure_looked_at(item)
        self._applier.follow([name], photos_only=True)
        if look is not None:
            replace(self._looks, searched=[namespace]).take(look, Description(""), Filters((name,)))
        return Contents(self._finder_in(namespace)).of_source(name)

    def inventory(self, filters: Filters, *, distinct: bool = False) -> list[InventoryEntry]:
        """The kinds of things in the sources that the filters keep, the commonest first.

        With `distinct`, the backbone also tells how many different objects each kind has.
        """
        self._glances.look_if_few(filters)
        kinds = Contents(self._finder).inventory(filters)
        return list(map(Census(self._finder).counted, kinds)) if distinct else kinds

    def compare(self, before: object, after: object) -> Comparison:
        """What differs between two photos. New ones are remembered first."""
        photos = [
            photo_to_compare(self._finder_in(namespace), name)
            for namespace, name in map(self._ensure_looked_at, (before, after))
        ]
        return compared(*photos)

    def colours(self, hits: Sequence[Evidence]) -> dict[int, str]:
        """The colour of each hit whose colour is sure, by its id. No image model runs."""
        checker = self._finder.attribute_checker()
        objects = self._finder.objects(hit.id for hit in hits).values()
        colours = {found.id: checker.colour_of(found) for found in objects}
        return {object_id: colour for object_id, colour in colours.items() if colour}

    def outline(self, hit: Evidence) -> Mask:
        """Which pixels of its full-size picture a hit covers."""
        return Gallery(self._finder, self.access).outline(hit)
