"""The searches behind a computed answer, which look again only where there is doubt."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from rover_agent.evidence import Evidence
from rover_agent.language.structure import Description
from rover_agent.memory import Filters, Look, Miss, SearchOptions, Session

_MOST_READ = 4


@dataclass(frozen=True)
class Outcome:
    """What was found for one description."""

    description: Description
    hits: list[Evidence]
    misses: list[Miss]
    # Whether every hit is sure, and nothing faint was left out.
    is_settled: bool
    # Whether a hit is sure, and by enough to need no second look.
    has_firm_hit: bool = False
    # How many pictures are yet to be examined, by taught name.
    unexamined: Mapping[str, int] = field(default_factory=dict)
    # Those that were searched, unless all were.
    sources: tuple[str, ...] | None = None

    @property
    def has_sure_hit(self) -> bool:
        return any(hit.sure for hit in self.hits)


@dataclass(frozen=True)
class Lookup:
    """Searches the sources that `filters` keep."""

    session: Session
    filters: Filters
    closely: bool = False

    def within(self, sources: Iterable[str]) -> "Lookup":
        """Return the same lookup for only these sources."""
        return replace(self, filters=replace(self.filters, sources=tuple(sources)))

    def having_looked_for(self, things: Sequence[Description], enough: int | None) -> "Lookup":
        """Look at glanced photos until each thing has `enough` sure hits, and then at no more."""
        options = SearchOptions(enough, filters=self.filters)
        return replace(self, session=self.session.having_looked_for(things, options))

    def read_named(self) -> None:
        """Read the pictures that the question names, if they are few and have not been read."""
        named = self.filters.sources or ()
        if 0 < len(named) <= _MOST_READ:
            self.session.ensure_read(named)

    def sources(self) -> list[str]:
        """Return the names of the sources that are searched."""
        return [listed.source for listed in self.session.listing(self.filters)]

    def every(self, description: Description) -> Outcome:
        """Search for a count or a list, which any doubt may change."""
        outcome = self._first(description)
        if self.closely or outcome.is_settled:
            return outcome
        return self._search(description, "quick")

    def some(self, description: Description) -> Outcome:
        """Search for a question that one firm hit answers, whatever else is in doubt."""
        outcome = self._first(description)
        if self.closely or outcome.has_firm_hit or (outcome.is_settled and not outcome.hits):
            return outcome
        return self._search(description, "quick")

    def counted(self, description: Description) -> Outcome:
        """Return one hit for each object. An entity counts once, however often it is seen."""
        outcome = self.counted_in_each(description)
        return replace(outcome, hits=distinct(outcome.hits))

    def counted_in_each(self, description: Description) -> Outcome:
        """Return one hit for each object in each source, so an entity counts in every video."""
        outcome = self.every(description)
        groups = grouped_by_source(self._through_timeline(description, outcome.hits))
        counted = [hit for group in groups.values() for hit in distinct(group)]
        is_settled = outcome.is_settled and all(hit.sure for hit in counted)
        return replace(outcome, hits=counted, is_settled=is_settled)

    def examine_everything(self) -> None:
        """Take the close look, if one was asked for, for a question that names no thing."""
        if self.closely:
            self.session.search(Description(""), SearchOptions(1, filters=self.filters), "close")

    def _first(self, description: Description) -> Outcome:
        return self._search(description, "close" if self.closely else None)

    def _search(self, description: Description, look: Look | None) -> Outcome:
        findings = self.session.search(description, SearchOptions(filters=self.filters), look)
        # Asking the session costs another search, which an unsure hit makes needless.
        is_all_sure = all(hit.sure for hit in findings.hits)
        is_settled = is_all_sure and self.session.is_settled(description, self.filters)
        return Outcome(
            description,
            findings.hits,
            findings.misses,
            is_settled,
            findings.has_firm_hit,
            findings.unexamined,
            self.filters.sources,
        )

    def _through_timeline(self, description: Description, hits: list[Evidence]) -> list[Evidence]:
        """The hits, with those in videos replaced by what the timeline lists."""
        videos = {hit.source for hit in hits if hit.frame is not None}
        if not videos:
            return hits
        appearances = self.session.timeline(description, self.within(videos).filters)
        in_photos = [hit for hit in hits if hit.source not in videos]
        return [*in_photos, *(seen.evidence for seen in appearances)]


def distinct(hits: Iterable[Evidence]) -> list[Evidence]:
    """Return one hit for each entity, a sure one if it has any, and each hit that has none."""
    chosen: dict[str | int, Evidence] = {}
    for hit in hits:
        key = hit.entity or hit.id
        if key not in chosen or (hit.sure and not chosen[key].sure):
            chosen[key] = hit
    return list(chosen.values())


def grouped_by_source(hits: Iterable[Evidence]) -> dict[str, list[Evidence]]:
    """Return the hits of each source, in their order."""
    groups: dict[str, list[Evidence]] = {}
    for hit in hits:
        groups.setdefault(hit.source, []).append(hit)
    return groups


def hits_of(outcomes: Sequence[Outcome]) -> list[Evidence]:
    """Return the hits of all the outcomes, each object once."""
    chosen: dict[int, Evidence] = {}
    for outcome in outcomes:
        for hit in outcome.hits:
            if hit.id not in chosen or hit.sure:
                chosen[hit.id] = hit
    return list(chosen.values())
