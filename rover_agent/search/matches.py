"""What checking a description gives: the objects that fit it, and those that nearly do."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self, TypeAlias

from rover_agent.evidence import Evidence
from rover_agent.language.structure import Attribute, Pick, Relation
from rover_agent.store.records import StoredObject

# Among counts of unexamined pictures, the key for those that await a look for every name.
GLANCED = ""
# And that for those whose text has not been read. No taught name begins with a space.
UNREAD = " unread"


# A part of a description besides its name. Words stand for a text, or for what cannot be checked.
Part: TypeAlias = Attribute | Relation | Pick | str


class Check(NamedTuple):
    """How one object fares on one part of a description."""

    # What the object's score is multiplied by.
    weight: float
    holds: bool
    sure: bool
    # What was seen, if the part does not hold: "grey", or "not left of a laptop".
    instead: str = ""
    # Whether the part clearly does not hold. Any other failure leaves the answer in doubt.
    surely_fails: bool = False
    # The likeliest other values, with their chances.
    rivals: tuple[tuple[str, float], ...] = ()
    # The objects that a relation was measured against.
    anchors: tuple["Match", ...] = ()


class Checked(NamedTuple):
    part: Part
    check: Check


@dataclass(frozen=True)
class Match:
    """An object of the kind that was asked for, and how it has fared so far."""

    found: StoredObject
    # The score of its name alone, and the product of its checks' weights.
    name_score: float
    sure: bool
    # Whether it may be one of that kind, but is not surely one. A part of a better hit is not.
    is_doubtful: bool = False
    # Whether its name is sure by so little that a second look may undo that.
    is_marginal: bool = False
    # Whether a plain search for its name lists it.
    is_instance: bool = True
    weight: float = 1.0
    # What was seen in place of the first part that surely fails, or else the first that fails.
    instead: str | None = None
    # The moment of its track at which a relation holds.
    sighting: Evidence | None = None
    # Whether one of the parts clearly does not hold.
    surely_fails: bool = False
    # The line on it that has the text which was asked for.
    text: str | None = None
    # Words that cannot be checked of this one object.
    unchecked: tuple[str, ...] = ()
    checked: tuple[Checked, ...] = ()
    # What `sure` was before the first check.
    was_sure: bool | None = None

    @property
    def is_surely_named(self) -> bool:
        return self.sure if self.was_sure is None else self.was_sure

    @property
    def score(self) -> float:
        return self.name_score * self.weight

    @property
    def holds(self) -> bool:
        return self.instead is None

    def after(self, part: Part, check: Check) -> Self:
        """Return it with one more part checked."""
        instead = self.instead if check.holds else self.instead or check.instead
        if check.surely_fails and not self.surely_fails:
            instead = check.instead
        return replace(
            self,
            weight=self.weight * check.weight,
            sure=self.sure and check.holds and check.sure,
            instead=instead,
            surely_fails=self.surely_fails or check.surely_fails,
            checked=(*self.checked, Checked(part, check)),
            was_sure=self.is_surely_named,
        )


def by_source(matches: Iterable[Match]) -> dict[str, list[Match]]:
    """Return the matches of each source, in their order."""
    sources = defaultdict(list)
    for match in matches:
        sources[match.found.source].append(match)
    return sources


class Miss(NamedTuple):
    """An object of the right kind that fails another part of the description."""

    evidence: Evidence
    # Such as "a sofa, but grey", or "a bus, but grey (unsure)".
    seen: str


@dataclass(frozen=True)
class Findings:
    """The outcome of a search. With no hits, the thing was not seen, and `misses` may say why."""

    hits: list[Evidence]
    misses: list[Miss] = field(default_factory=list)
    # The query's words that could not be checked.
    unchecked: tuple[str, ...] = ()
    # Whether a hit is sure, and by enough to need no second look.
    has_firm_hit: bool = False
    # For each taught name in the query, how many of the searched pictures it has yet to examine.
    # Under `GLANCED`, how many have only been glanced at, and under `UNREAD` not been read.
    unexamined: Mapping[str, int] = field(default_factory=dict)
    # What each hit of a search was made from.
    matches: Sequence[Match] = field(default=(), compare=False, repr=False)
