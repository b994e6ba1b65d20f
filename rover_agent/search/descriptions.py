"""Finding what fits a description: first the thing by its name, then each part by itself."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from scipy.special import expit

from rover_agent.evidence import Evidence
from rover_agent.geometry import Floats
from rover_agent.language.structure import Description, Pick, Relation
from rover_agent.perception.perceiver import Perceiver
from rover_agent.perception.percepts import LOGIT_SCALE
from rover_agent.search.attributes import AttributeChecker
from rover_agent.search.feedback import Feedback
from rover_agent.search.inscribed import InscribedSearch
from rover_agent.search.matches import Check, Match, by_source
from rover_agent.search.picks import picked
from rover_agent.search.queries import CUT_OFF, SURE_SCORE, ExampleQuery, Query
from rover_agent.search.ranking import SearchOptions
from rover_agent.search.relations import Anchors, RelationChecker
from rover_agent.search.text import TextSearch, of_pictures
from rover_agent.store.records import Filters
from rover_agent.store.store import Store

# This many objects are checked first. Only if too few of them fit are all the others.
_FIRST_BREADTH = 300
# No object is doubtful under this score, however few are searched.
_FAINTEST_DOUBT = SURE_SCORE.doubtful_share * CUT_OFF.lowest


@dataclass(frozen=True)
class FaintSettings:
    """For hits that a plain search would not list. Tuned with benchmarks/descriptions.py."""

    # With this share of its picture's best score, an attribute or a relation may single one out.
    share_of_best: float = 0.45


FAINT = FaintSettings()


class RememberedExampleQuery(ExampleQuery):
    """An example that is itself in the memory, and must not compete with its look-alikes."""

    def __init__(self, vector: Floats, is_example: Callable[[Evidence], bool]) -> None:
        super().__init__(vector)
        self.is_example = is_example


@dataclass(frozen=True)
class DescriptionSearch:
    """With a `min_score` of 0 nothing is refused: a part that fails only lowers the score."""

    store: Store
    perceiver: Perceiver
    # Finds things by their name alone, best first.
    named: Callable[[str | Query, SearchOptions], list[Match]]
    # Whether it is known well enough that not seeing it means that it is not there.
    is_familiar: Callable[[str], bool]
    # Whether a detector that favours its own classes may have passed it over.
    is_often_missed: Callable[[str], bool]
    # What was rejected for exactly a description.
    feedback: Callable[[Description], Feedback | None]
    attributes: AttributeChecker = field(repr=False)
    texts: TextSearch = field(repr=False)

    def matches(
        self, description: Description, options: SearchOptions, like: Query | None = None
    ) -> list[Match]:
        """Return the objects that were checked, whether they fit or not, best first.

        `like` is a query to use in place of the description's name.
        """
        thing = like or _name_in(description)
        if description.is_plain:
            return self.named(thing, options)
        if description.text is not None:
            return self._inscribed(description, thing, options)
        is_strict = not refuses_nothing(options)
        # A pick is wrong unless all of a picture's objects take part.
        if options.k is not None and not (description.pick and is_strict):
            first = self._checked(description, thing, options, max(options.k, _FIRST_BREADTH))
            if not is_strict or sum(match.holds for match in first) >= options.k:
                return first
        return self._checked(description, thing, options, None)

    def _checked(
        self, description: Description, thing: str | Query, options: SearchOptions, k: int | None
    ) -> list[Match]:
        matches = self.named(thing, replace(options, k=k, lenient=True))
        return self._with_parts_checked(matches, description, thing, options)

    def _inscribed(
        self, description: Description, thing: str | Query, options: SearchOptions
    ) -> list[Match]:
        assert description.text is not None
        search = InscribedSearch(self.texts, partial(self.named, thing))
        if (
            description.is_only_text
            and not thing
            and options.filters == of_pictures(options.filters)
        ):
            return search.lines(description.text, options)
        things, lines = search.things(description, replace(options, k=None, lenient=True))
        checked = self._with_parts_checked(things, description, thing, options)
        return sorted([*checked, *lines], key=lambda match: (-match.score, match.found.id))

    def _with_parts_checked(
        self,
        matches: list[Match],
        description: Description,
        thing: str | Query,
        options: SearchOptions,
    ) -> list[Match]:
        if isinstance(thing, RememberedExampleQuery):
            matches = [m for m in matches if not thing.is_example(m.found.evidence(m.score))]
        if isinstance(thing, str):
            for part in _parts_of(description):
                matches = self._unrejected(part, matches)
        if description.pick is None and options.min_score is None:
            matches = _without_faintest(matches)
        for relation in description.relations:
            matches = self._related(relation, matches, options)
        for attribute in description.attributes:
            matches = [
                match.after(
                    attribute, self.attributes.check(attribute, description.thing, match.found)
                )
                if not match.surely_fails or refuses_nothing(options)
                else match
                for match in matches
            ]
        if description.unchecked:
            matches = self._leaning_to(description, matches)
        if description.pick is not None:
            matches = self._picked(description.pick, matches, options)
            matches = self._unrejected(description, matches) if isinstance(thing, str) else matches
        elif options.min_score is None:
            matches = _without_needless_faint(matches)
        return sorted(matches, key=lambda match: (-match.score, match.found.id))

    def _unrejected(self, description: Description, matches: list[Match]) -> list[Match]:
        if not matches or (said := self.feedback(description)) is None:
            return matches
        return [match for match in matches if not said.refuses(match.found)]

    def _anchors(
        self, other: Description, subjects: Sequence[Match], options: SearchOptions
    ) -> Anchors:
        """What fits `other` in the subjects' sources, and what may."""
        sources = tuple({match.found.source for match in subjects})
        filters = Filters(sources=sources, since=options.filters.since, until=options.filters.until)
        if refuses_nothing(options):
            weak_too = SearchOptions(max(options.k or 0, _FIRST_BREADTH), 0.0, filters)
            return Anchors(self.matches(other, weak_too), doubtful=[])
        checked = self.matches(other, SearchOptions(filters=filters))
        doubtful = [one for one in checked if not one.holds and not one.surely_fails]
        checked_ids = {one.found.id for one in checked}
        if other.text is not None:
            # One whose picture has not been read may not say it.
            fitting = [one for one in checked if one.holds and one.text is not None]
            return Anchors(fitting, [one for one in checked if one.text is None and one.holds])
        faint = self.named(_name_in(other), SearchOptions(None, _FAINTEST_DOUBT, filters))
        doubtful += [one for one in faint if one.is_doubtful and one.found.id not in checked_ids]
        return Anchors([one for one in checked if one.holds], doubtful)

    def _related(
        self, relation: Relation, matches: list[Match], options: SearchOptions
    ) -> list[Match]:
        if not matches:
            return []
        if relation.negated:
            options = replace(options, min_score=None)
        checker = RelationChecker(
            relation,
            [self._anchors(other, matches, options) for other in relation.others],
            self.store,
            options.filters,
            absence_is_sure=self._is_absence_sure(relation),
        )
        return [checker.checked(match) for match in matches]

    def _is_absence_sure(self, relation: Relation) -> bool:
        """Whether its others would have been seen. A hit that rests on that needs more proof."""
        others = relation.others
        if relation.negated:
            return all(other.is_plain and self.is_familiar(other.thing) for other in others)
        return not any(other.text or self.is_often_missed(other.thing) for other in others)

    def _leaning_to(self, description: Description, matches: list[Match]) -> list[Match]:
        """Words that cannot be checked still put first the objects that they suit."""
        if not description.thing:
            return [replace(match, sure=False) for match in matches]
        whole = " ".join([description.thing, *description.unchecked])
        leaning = self.perceiver.embed_query(whole) - self.perceiver.embed_query(description.thing)
        weights = [expit(LOGIT_SCALE * leaning @ match.found.percept.vector) for match in matches]
        words = " ".join(description.unchecked)
        return [
            match.after(words, Check(float(np.sqrt(weight)), holds=True, sure=False))
            for match, weight in zip(matches, weights, strict=True)
        ]

    def _picked(self, pick: Pick, matches: list[Match], options: SearchOptions) -> list[Match]:
        fitting = by_source([match for match in matches if match.holds])
        anchors: dict[str, list[Match]] = {}
        if pick.other is not None and fitting:
            strict = replace(options, min_score=None)
            anchors = by_source(self._anchors(pick.other, matches, strict).fitting)
        checked = [match for match in matches if not match.holds]
        for source, group in fitting.items():
            size = self.store.objects.frame_size(group[0].found.frame_id) or (1, 1)
            checked += picked(pick, group, anchors.get(source, []), size)
        return checked


def refuses_nothing(options: SearchOptions) -> bool:
    """Return whether the search only ranks, so that an object whose part fails is listed too."""
    return options.min_score == 0


def _parts_of(description: Description) -> list[Description]:
    """What is no "blue cup" is no "large blue cup on a desk" either, and takes part in no pick."""
    name = Description(description.thing)
    parts = [
        replace(description, pick=None),
        replace(description, pick=None, relations=()),
        replace(name, unchecked=description.unchecked),
        *(replace(name, attributes=(attribute,)) for attribute in description.attributes),
        *(replace(name, relations=(relation,)) for relation in description.relations),
    ]
    return [part for part in dict.fromkeys(parts) if not part.is_plain]


def _name_in(description: Description) -> str:
    return description.thing or " ".join(description.unchecked)


def _without_faintest(matches: Sequence[Match]) -> list[Match]:
    """Among many faint boxes, one would have any colour or position that is asked for."""
    best = {source: group[0].name_score for source, group in by_source(matches).items()}
    return [
        match
        for match in matches
        if match.is_instance or match.name_score >= FAINT.share_of_best * best[match.found.source]
    ]


def _without_needless_faint(matches: Sequence[Match]) -> list[Match]:
    """One that is too faint for a plain search stays only where no clear one fits."""
    answered = {match.found.source for match in matches if match.is_instance and match.holds}
    return [match for match in matches if match.is_instance or match.found.source not in answered]
