"""Why a search gave a hit: how it fared on each part of the query, and against which rivals."""

from collections.abc import Iterable
from typing import Literal, TypeAlias

from pydantic import Field

from rover_agent.evidence import Evidence, Value
from rover_agent.language.phrasing import (
    attribute_phrase,
    pick_phrase,
    relation_phrase,
    singular,
    text_phrase,
)
from rover_agent.language.structure import Attribute, Description, Pick, Relation
from rover_agent.search.finder import Finder
from rover_agent.search.learned import name_key
from rover_agent.search.marked import EXAMPLE_SCORE
from rover_agent.search.matches import Checked, Findings, Match, Part
from rover_agent.search.queries import TextQuery

_ORDER = (Attribute, str, Relation, Pick)
_MOST_RIVALS = 3
_LEAST_RIVAL_SHARE = 0.02

Outcome: TypeAlias = Literal["sure", "unsure", "unchecked"]


class PartOutcome(Value):
    """How a hit fared on one part of the query."""

    words: str
    outcome: Outcome
    # The other names or values that the object may have, with their shares, the likeliest first.
    rivals: dict[str, float] = Field(default_factory=dict)
    # The objects in its photo that a relation holds with.
    anchors: list[Evidence] = Field(default_factory=list)


class Reasons(Value):
    """A hit is sure if all its `parts` are."""

    evidence: Evidence
    parts: list[PartOutcome]
    # Whether it is a line of text or a barcode, and no object.
    is_line: bool
    # Whether a lesson has this object, or this track, among its examples.
    is_example: bool


def kind_in(finder: Finder, description: Description) -> str | None:
    """Return the kind of thing that is asked for. None for a given name, or for no thing."""
    thing = description.thing
    return singular(thing) if thing and not finder.entities_meant(thing) else None


def reasons(finder: Finder, description: Description, findings: Findings) -> list[Reasons]:
    """Return the reasons for each hit that a search for `description` has found."""
    kind = kind_in(finder, description)
    query = None if kind is None else finder.untaught_words(kind)
    taught = {} if kind is None else finder.learned().detections(name_key(description.thing))
    explained = []
    for hit, match in zip(findings.hits, findings.matches, strict=True):
        first = _first_part(description, match, _name_rivals(finder, query, match))
        unchecked = {*hit.unchecked, " ".join(description.unchecked)}
        as_typed = sorted(match.checked, key=lambda one: _ORDER.index(type(one.part)))
        checked = [_outcome(one) for one in as_typed if one.part not in unchecked]
        left = [PartOutcome(words=words, outcome="unchecked") for words in hit.unchecked]
        explained.append(
            Reasons(
                evidence=hit,
                parts=[first, *checked, *left],
                is_line=match.found.text is not None,
                is_example=taught.get(hit.id) == EXAMPLE_SCORE,
            )
        )
    return explained


def _first_part(description: Description, match: Match, rivals: dict[str, float]) -> PartOutcome:
    """What the object was found by: its name, or its text if it is a line."""
    words = description.thing or "a thing"
    if match.found.text is not None and description.text is not None:
        words = text_phrase(description.text)
    return PartOutcome(words=words, outcome=_sureness(match.is_surely_named), rivals=rivals)


def _name_rivals(finder: Finder, query: TextQuery | None, match: Match) -> dict[str, float]:
    if query is None or match.found.text is not None or not match.found.percept.is_read:
        return {}
    shares = query.rival_shares(match.found).tolist()
    return _likeliest(zip(finder.backend.perceiver.names, shares, strict=True))


def _outcome(checked: Checked) -> PartOutcome:
    part, check = checked
    return PartOutcome(
        words=_in_words(part),
        outcome=_sureness(check.sure),
        rivals=_likeliest(check.rivals),
        # In a recording, an anchor's stored view is from another moment.
        anchors=[_anchor(one) for one in check.anchors if one.found.frame is None],
    )


def _anchor(match: Match) -> Evidence:
    return match.found.evidence(match.score).model_copy(update={"sure": match.sure})


def _sureness(is_sure: bool) -> Outcome:
    return "sure" if is_sure else "unsure"


def _in_words(part: Part) -> str:
    if isinstance(part, Attribute):
        return attribute_phrase(part)
    if isinstance(part, Relation):
        return relation_phrase(part)
    return pick_phrase(part) if isinstance(part, Pick) else part


def _likeliest(rivals: Iterable[tuple[str, float]]) -> dict[str, float]:
    ranked = sorted(rivals, key=lambda rival: -rival[1])[:_MOST_RIVALS]
    return {name: round(share, 3) for name, share in ranked if share >= _LEAST_RIVAL_SHARE}
