"""From words or an example to evidence, within some namespaces."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np
from PIL import Image

from rover_agent.errors import RoverError
from rover_agent.evidence import ENTITY_PREFIX, Evidence
from rover_agent.geometry import Floats
from rover_agent.language.given_names import described_with_names, things_of, word_runs
from rover_agent.language.phrasing import phrase, singular, unchecked_words
from rover_agent.language.structure import Description
from rover_agent.media.decode import decode
from rover_agent.media.filenames import composed
from rover_agent.search.attributes import AttributeChecker
from rover_agent.search.backend import Backend
from rover_agent.search.descriptions import DescriptionSearch, refuses_nothing
from rover_agent.search.feedback import Feedback
from rover_agent.search.learned import Learned, name_key, respelled
from rover_agent.search.marked import MarkedQuery
from rover_agent.search.matches import GLANCED, UNREAD, Findings, Match
from rover_agent.search.misses import near_misses, printed_instead
from rover_agent.search.names import EntityQuery, among_others, singled_out, with_named
from rover_agent.search.people import text_query
from rover_agent.search.queries import AnyQuery, NamedQuery, Query, TextQuery, phrase_of
from rover_agent.search.ranking import Search, SearchOptions
from rover_agent.search.sightings import sightings_within
from rover_agent.search.text import TextSearch, of_pictures, once_in_a_video
from rover_agent.search.wrong_links import WrongLinks
from rover_agent.store.records import Filters, StoredObject

_ENTITY_ID = re.compile(rf"{ENTITY_PREFIX}([0-9]{{1,18}})")
_DECODED_PREVIEWS = 16
_CANDIDATES = 300
# The arguments can be parsed only beside a thing. This plain noun, which adds no part of its own,
# stands in for a given name that must not be parsed.
_STAND_IN = "landmark"


@dataclass(frozen=True)
class Finder:
    """Its callers have checked the words that they pass."""

    backend: Backend
    namespaces: Sequence[str]
    # The namespaces whose lessons count, where those are more than the ones searched.
    teachers: Sequence[str] = ()

    def learned(self) -> Learned:
        return Learned(self.backend, self.teachers or self.namespaces)

    def objects(self, ids: Iterable[int]) -> dict[int, StoredObject]:
        """Those of `ids` that exist in these namespaces, by id."""
        store = self.backend.store
        with store.reading():
            space = store.spaces.active()
            found = store.objects.get(self.namespaces, space, ids) if space else []
        return {one.id: one for one in found}

    def cited(self, ids: Iterable[int]) -> dict[int, StoredObject]:
        """As `objects`, with lines of text and barcodes too, which have no vectors."""
        store = self.backend.store
        wanted = [int(object_id) for object_id in ids]
        with store.reading():
            found = self.objects(wanted)
            others = [object_id for object_id in wanted if object_id not in found]
            space = store.spaces.active() if others else None
            lines = store.lines.as_objects(self.namespaces, space, others) if space else []
        return found | {line.id: line for line in lines}

    @property
    def texts(self) -> TextSearch:
        return TextSearch(self.backend.store, self.namespaces)

    def objects_where(self, filters: Filters) -> list[StoredObject]:
        """All that the filters keep, in order of id."""
        table = self.backend.store.objects
        ids = [found for namespace in self.namespaces for found in table.ids(namespace, filters)]
        return list(self.objects(ids).values())

    def entities_called(self, text: str) -> list[int]:
        """Those with this id or name. An id that was merged stands for what it became."""
        entities = self.backend.store.entities
        if given := _ENTITY_ID.fullmatch(text.strip()):
            current = entities.current_id(self.namespaces, int(given[1]))
            return [] if current is None else [current]
        names = entities.names(self.namespaces)
        return [entity for entity, name in names.items() if _plain(name) == _plain(text)]

    def entities_meant(self, text: str) -> list[int]:
        """Those called so, or else those that this part of their name singles out."""
        names = self.backend.store.entities.names
        return self.entities_called(text) or singled_out(text, names(self.namespaces))

    def words(self, text: str) -> TextQuery:
        """The query for a name, with what was taught about it."""
        name = name_key(text)
        learned = self.learned()
        if (head := learned.head(name)) is None:
            return self.untaught_words(text)
        by_name = self.untaught_words(name)
        return MarkedQuery(
            name,
            by_name,
            head,
            learned.detections(name),
            learned.unfamiliar(name),
            learned.fully_marked(name),
        )

    def _words_for(self, thing: str) -> TextQuery:
        """`singular` takes "Lenses" for a name of its own, so a taught name goes as it is."""
        is_taught = self.learned().head(name_key(thing)) is not None
        return self.words(thing if is_taught else singular(thing))

    def feedback(self, description: Description) -> Feedback | None:
        """What was rejected for exactly this description."""
        learned = self.learned()
        if not learned.has_lessons:
            return None
        feedback = learned.feedback(self.rejected_as(description))
        if feedback is not None and self.entities_meant(description.thing):
            return WrongLinks(feedback.rejected)
        return feedback

    def rejected_as(self, description: Description) -> str:
        """The name that keeps a description's rejections. Part of a given name stands for all."""
        given = self.backend.store.entities.names(self.namespaces)
        meant = self.entities_meant(description.thing) if given else []
        names = {given[entity] for entity in meant if entity in given}
        if len(names) == 1:
            description = replace(description, thing=names.pop())
        return _lesson_name(description)

    def untaught_words(self, text: str) -> TextQuery:
        return text_query(text, self.backend.perceiver, self._class_lists())

    def _class_lists(self) -> list[tuple[str, ...]]:
        """Those of the detectors that read these namespaces, and have classes."""
        class_lists = self.backend.store.sources.detector_classes(self.namespaces)
        return [classes for classes in class_lists if classes]

    def description(
        self,
        text: str,
        attributes: Sequence[str] | str | None = None,
        relation: str | None = None,
        other: str | None = None,
        pick: str | None = None,
    ) -> Description:
        """The parts of a query. A name that the user gave, such as "Red Rover", stays whole."""
        text = composed(text)
        other = composed(other) if isinstance(other, str) else other
        store = self.backend.store
        given = store.entities.names(self.namespaces)
        taught = self.learned().taught_names()
        if taught and not self.entities_meant(text):
            text = respelled(text, taught)
            other = respelled(other, taught) if isinstance(other, str) else other
        runs = word_runs([text, other, pick])
        names = [*map(phrase_of, given.values()), *(run for run in runs if singled_out(run, given))]
        # One look-up shows that most queries hold no mark's label.
        if store.marks.called(self.namespaces, [*runs, *map(singular, runs)]):
            names += filter(self._marked_as, runs)
        names += [run for run in runs if taught and name_key(run) in taught]
        is_given = self.entities_meant(text) or self._marked_as(text)
        if is_given or name_key(text) in taught:
            parts = described_with_names(names, _STAND_IN, attributes, relation, other, pick)
            return replace(parts, thing=text if is_given else _without_article(text))
        description = described_with_names(names, text, attributes, relation, other, pick)
        return Description(text) if description == Description("") else description

    def search(
        self, description: Description, options: SearchOptions, like: Query | None = None
    ) -> Findings:
        """What fits the description, best first. `like` is a query in place of its name."""
        with self.backend.searching(self.namespaces) as search:
            matches = self._searcher(search).matches(description, options, like)
            fitting = [match for match in matches if match.holds or refuses_nothing(options)]
            if options.min_score is not None:
                fitting = [match for match in fitting if match.score >= options.min_score]
            unchecked = unchecked_words(description)
            listed = fitting[: options.k]
            carriers = self.texts.carriers(m.found for m in listed if m.found.text is not None)
            hits = [
                self._evidence(match, options.filters, unchecked, carriers.get(match.found.id))
                for match in listed
            ]
            misses = [] if hits else near_misses(description, matches)
            if not hits and like is None:
                misses += printed_instead(description, options.filters, self.texts)
        has_firm_hit = not unchecked and any(m.sure and not m.is_marginal for m in fitting)
        unexamined = self.unexamined(description, options.filters)
        return Findings(hits, misses, unchecked, has_firm_hit, unexamined, listed)

    def lines(self, filters: Filters, limit: int | None = None) -> Findings:
        """The lines that the filters keep, in reading order. A video gives each text once."""
        with self.backend.store.reading():
            hits = self.texts.evidence(once_in_a_video(self.texts.listed(filters, limit)))
            unread = self.texts.unread_count(filters)
        return Findings(hits, unexamined={UNREAD: unread} if unread else {})

    def unexamined(self, description: Description | None, filters: Filters) -> dict[str, int]:
        """How many of the pictures that the filters keep are yet to be examined, by taught name.

        The names are those in the description, or with None all. `GLANCED` has the photos that
        have only been glanced at, and `UNREAD` those not read, if the description asks for text.
        A count of none is left out.
        """
        learned = self.learned()
        names = learned.names_with_examples()
        if names and description is not None:
            things = (thing for thing in things_of(description) if not self.entities_meant(thing))
            names = sorted({*map(name_key, things)}.intersection(names))
        counts = {
            name: sum(len(learned.unexamined(name, one, filters)) for one in self.namespaces)
            for name in names
        }
        counts[GLANCED] = self.glanced_count(filters)
        if description is not None and description.mentions_text:
            counts[UNREAD] = self.texts.unread_count(filters)
        return {name: count for name, count in counts.items() if count}

    def glanced_count(self, filters: Filters) -> int:
        """How many of the photos that the filters keep have only been glanced at."""
        store = self.backend.store
        counts = {name: store.sources.glanced_count(name) for name in self.namespaces}
        if filters == Filters():
            return sum(counts.values())
        glanced = among_glanced(filters)
        return sum(store.listing.count(name, glanced) for name in counts if counts[name])

    def _searcher(self, search: Search) -> DescriptionSearch:
        return DescriptionSearch(
            self.backend.store,
            self.backend.perceiver,
            partial(self._named, search),
            self.is_familiar,
            self._is_often_missed,
            self.feedback,
            self.attribute_checker(),
            self.texts,
        )

    def candidates(self, thing: str | Query, filters: Filters) -> list[Match]:
        """What may be the thing, however faint, best first."""
        options = SearchOptions(_CANDIDATES, 0.0, filters)
        with self.backend.searching(self.namespaces) as search:
            return self._named(search, thing, options)

    def direction(self, thing: str | Query) -> Floats:
        """The vector of what is looked for."""
        width = self.backend.perceiver.name_vectors.shape[1]
        if not thing:
            return np.zeros(width, np.float32)
        query = self._words_for(thing) if isinstance(thing, str) else thing
        return query.probe[:width]

    def is_settled(self, description: Description, filters: Filters) -> bool:
        """Whether every object is sure to fit the description, or sure not to.

        The same must be true of each other thing that the description names.
        """
        if unchecked_words(description) or self._is_often_missed(description.thing):
            return False
        # A reader may miss a text without any sign of it.
        if description.mentions_text or self.unexamined(description, filters):
            return False
        if any(match.is_doubtful for match in self.candidates(description.thing, filters)):
            return False
        # A limit on which objects are the subject is none on those around it.
        around = of_pictures(filters)
        if not all(self.is_settled(other, around) for other in description.anchors):
            return False
        with self.backend.searching(self.namespaces) as search:
            matches = self._searcher(search).matches(description, SearchOptions(filters=filters))
        return all(match.sure or match.surely_fails for match in matches)

    def _is_often_missed(self, thing: str) -> bool:
        """Whether it is outside the detector's classes. One without classes favours none."""
        has_classes = bool(self._class_lists())
        is_given_name = self.entities_meant(thing) or self._marked_as(thing)
        return has_classes and not is_given_name and not self.is_familiar(thing)

    def is_familiar(self, thing: str) -> bool:
        """Whether each detector with classes knows it, so that what is not seen is not there."""
        class_lists = self._class_lists()
        if not thing or not class_lists:
            return False
        name = singular(thing)
        queries = (TextQuery(name, self.backend.perceiver, [classes]) for classes in class_lists)
        return all(query.is_detector_name for query in queries)

    def attribute_checker(self) -> AttributeChecker:
        previews = lru_cache(_DECODED_PREVIEWS)(self._preview)
        return AttributeChecker(self.backend.perceiver, previews, self.objects_where)

    def _preview(self, frame_id: int) -> tuple[Image.Image, tuple[int, int]]:
        if (pixels := self.backend.store.objects.pixels(frame_id)) is None:
            raise RoverError("An image has just been forgotten. Search again.")
        return decode(pixels.preview, "a reduced copy"), pixels.size

    def _named(self, search: Search, thing: str | Query, options: SearchOptions) -> list[Match]:
        """An entity's name or id, or a mark's label, finds it. Other words match by appearance."""
        if not isinstance(thing, str):
            return search.find(thing, options)
        width = self.backend.perceiver.name_vectors.shape[1]
        if not thing:
            return search.find(AnyQuery(width), options)
        identified = NamedQuery(width)
        feedback = self.feedback(Description(thing))
        if entities := self.entities_meant(thing):
            return self._views(search, entities, options, feedback)
        matches = search.find(self._words_for(thing), options, feedback)
        if entities := among_others(thing, self.backend.store.entities.names(self.namespaces)):
            matches = with_named(matches, self._views(search, entities, options, feedback))
        if marked := self._marked_as(thing):
            theirs = replace(options.filters, object_ids=tuple(marked))
            named = search.find(
                identified, replace(options, filters=theirs, all_hits=True), feedback
            )
            matches = [*named, *(match for match in matches if match.found.id not in marked)]
        return sorted(matches, key=lambda match: -match.score)[: options.k]

    def _views(
        self, search: Search, entities: list[int], options: SearchOptions, feedback: Feedback | None
    ) -> list[Match]:
        query = EntityQuery(self.backend.perceiver.name_vectors.shape[1], self.backend.store.tracks)
        theirs = replace(options.filters, entities=tuple(entities))
        return search.find(query, replace(options, filters=theirs), feedback)

    def _marked_as(self, text: str) -> set[int]:
        label = phrase_of(text)
        spellings = [label, label.removesuffix("s"), label.removesuffix("es")]
        return set(self.backend.store.marks.called(self.namespaces, spellings))

    def _evidence(
        self, match: Match, filters: Filters, unchecked: tuple[str, ...], on: Evidence | None
    ) -> Evidence:
        """A track's stored view may lie outside the times asked for. Its path does not."""
        found = match.found
        view = found.evidence(match.score)
        shown = match.sighting or view
        if match.sighting is None and not filters.covers(found.time or 0, found.captured_at):
            shown = next(sightings_within(self.backend.store, found, filters), view)
        unchecked += match.unchecked
        verdict = {"sure": match.sure and not unchecked, "unchecked": unchecked}
        return shown.model_copy(
            update={"score": view.score, "text": match.text, "on": on, **verdict}
        )


def among_glanced(filters: Filters) -> Filters:
    """Return filters for the glanced photos among these. A look may find any label in them."""
    return replace(filters, glanced=True, labels=None)


def _lesson_name(description: Description) -> str:
    if description.is_plain:
        return name_key(description.thing)
    # What is no "antique cup" may well be a cup, so the unchecked words count too.
    thing = " ".join([*unchecked_words(description), description.thing]).strip()
    return name_key(phrase(replace(description, thing=thing)))


def _without_article(text: str) -> str:
    """The words of `phrase_of`, as they were typed."""
    return " ".join(text.split()[-len(phrase_of(text).split()) :])


def _plain(name: str) -> str:
    return phrase_of(name).casefold().replace("\u2019", "'")
