"""Builds a description from the flat arguments that a chat model or a caller gives."""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from rover_agent.errors import RoverError
from rover_agent.language.inflection import is_person
from rover_agent.language.inscriptions import is_text
from rover_agent.language.parsing import parse, parse_about
from rover_agent.language.phrasing import pick_phrase
from rover_agent.language.spelling import key_of
from rover_agent.language.structure import Description, Order, Pick, Relation, RelationKind
from rover_agent.quoting import quoted

RELATIONS: tuple[str, ...] = (*get_args(RelationKind), "without")
PICKS: tuple[str, ...] = get_args(Order)

# A relation or a pick is parsed by itself, with this name in place of the other thing.
_PLACEHOLDER = "landmark"
_ENDINGS = ("", " of", " to")


def described(
    text: str,
    attributes: Sequence[str] | str | None = None,
    relation: str | None = None,
    other: str | None = None,
    pick: str | None = None,
) -> Description:
    """Return the description that `text` gives, with the other arguments added to it.

    Each of `attributes` is a phrase such as "red", "not open" or "wearing a yellow jacket", and
    one that cannot be checked is listed in `unchecked`. `relation` is one of `RELATIONS` and `pick`
    one of `PICKS`, or other words for them, such as "next to" and "second from the left". `other`
    describes the thing that the relation, or the pick "nearest" or "farthest", refers to. For
    "between" it names two, as in "sofa and table". A blank argument counts as not given.

    Raises `RoverError` for an argument that cannot be used, so that none is ever ignored.
    """
    if not isinstance(text, str):
        raise _not_text("The query", text, "red mug")
    relation = _given("relation", relation, "left of")
    other = _given("other", other, "laptop")
    pick = _given("pick", pick, "largest")
    description = parse(text)
    for attribute in _attribute_list(attributes):
        description = _merged(description, parse_about(description.thing, attribute))
    chosen = _pick(pick, other, description.thing, bool(relation)) if pick else None
    description = _merged(description, Description("", pick=chosen))
    if relation:
        return _merged(description, _related(description.thing, relation, other))
    if other and not (chosen and _measures_from_other(pick or "")):
        raise RoverError(
            f"Nothing says how the thing relates to other={quoted(other)}. Give a relation, such "
            'as "near", or the pick "nearest" or "farthest", or leave other out.'
        )
    return description


def saying(description: Description, text: str) -> Description:
    """Return the description of a thing on which `text` is printed."""
    if not key_of(text):
        raise RoverError(f"text={quoted(text)} has no letter or digit to look for. Give some.")
    thing = "" if is_text(description.thing) else description.thing
    return _merged(replace(description, thing=thing), Description("", text=text))


def _not_text(name: str, value: object, example: str) -> RoverError:
    return RoverError(
        f'{name} must be text, not {type(value).__name__}. Give words such as "{example}".'
    )


def _given(name: str, value: object, example: str) -> str | None:
    if value is None:
        return None
    if not isinstance(value, str):
        raise _not_text(name, value, example)
    return value.strip() or None


def _attribute_list(attributes: object) -> list[str]:
    if attributes is None:
        return []
    if isinstance(attributes, str):
        attributes = [attributes]
    if not isinstance(attributes, Sequence) or isinstance(attributes, bytes):
        raise RoverError(
            f"attributes must be a list of texts, not {type(attributes).__name__}. "
            'Give one such as ["red", "wooden"].'
        )
    for attribute in attributes:
        if not isinstance(attribute, str):
            raise _not_text("Each of attributes", attribute, "red")
    return [_spaced(attribute) for attribute in attributes]


def _spaced(argument: str) -> str:
    return " ".join(argument.lower().replace("_", " ").split())


def _merged(description: Description, more: Description) -> Description:
    if description.pick and more.pick and description.pick != more.pick:
        raise RoverError(
            f"The query has two picks, {quoted(pick_phrase(description.pick))} and "
            f"{quoted(pick_phrase(more.pick))}, and only one can apply. Leave one out."
        )
    if description.text and more.text and description.text != more.text:
        raise RoverError(
            f"The query asks for two texts, {quoted(description.text)} and {quoted(more.text)}, "
            "and only one can apply. Leave one out."
        )
    return Description(
        description.thing or more.thing,
        tuple(dict.fromkeys(description.attributes + more.attributes)),
        tuple(dict.fromkeys(description.relations + more.relations)),
        description.pick or more.pick,
        tuple(dict.fromkeys(description.unchecked + more.unchecked)),
        description.text or more.text,
    )


def _named(other: str) -> Description:
    description = parse(other)
    if not description.thing and not description.text:
        raise RoverError(f'other={quoted(other)} names no thing. Give a name, such as "laptop".')
    return description


def _only_relation(thing: str, words: str) -> Relation | None:
    """Return the relation that `words` give `thing`, if they say that and nothing else."""
    found = parse_about(thing, words)
    is_alone = found == Description(thing, relations=found.relations[:1])
    return found.relations[0] if found.relations and is_alone else None


def _about_placeholder(thing: str, relation: str) -> Description:
    # "Between" takes two others, and any other relation takes the same one twice.
    return parse_about(thing, f"{relation} the {_PLACEHOLDER} and {_PLACEHOLDER}")


def _relation_meant(relation: str) -> tuple[Relation, str]:
    """Return the relation to the placeholder, and the words that say it."""
    words = _spaced(relation).replace("-", " ")
    for ending in _ENDINGS:
        found = _about_placeholder(_PLACEHOLDER, words + ending)
        if len(found.relations) != 1 or found.attributes or found.pick:
            continue
        if set(found.relations[0].others) == {Description(_PLACEHOLDER)}:
            return found.relations[0], words + ending
    raise RoverError(f"{quoted(relation)} is not a relation. Use one of: {', '.join(RELATIONS)}.")


def _related(thing: str, relation: str, other: str | None) -> Description:
    """Return a description that holds only what `relation` and `other` say of `thing`."""
    meant, words = _relation_meant(relation)
    if other is None:
        raise RoverError(
            f'The relation {quoted(relation)} needs another thing. Give one, as in other="laptop".'
        )
    others = _pair(thing, other) if meant.kind == "between" else (_named(other),)
    if meant.kind in ("with", "in") and is_person(thing):
        # A person's "without a helmet" is clothing here as it is in a text.
        worn = parse_about(thing, f"{words} {other}")
        if not worn.relations:
            return worn
    # "Sitting on" and "riding" say more than where the thing is.
    said = _about_placeholder(thing or _PLACEHOLDER, words)
    return replace(said, thing="", relations=(replace(meant, others=others),))


def _pair(thing: str, other: str) -> tuple[Description, ...]:
    if found := _only_relation(thing or _PLACEHOLDER, f"between {other}"):
        return found.others
    first, joined, second = other.replace(",", " and ").partition(" and ")
    if not joined:
        raise RoverError(
            f'"between" needs two things, and other={quoted(other)} names one. '
            'Give both, as in other="sofa and table".'
        )
    return _named(first), _named(second.strip().removeprefix("and "))


def _only_pick(words: str) -> Pick | None:
    found = parse_about(_PLACEHOLDER, words)
    return found.pick if found == Description(_PLACEHOLDER, pick=found.pick) else None


def _measures_from_other(pick: str) -> Pick | None:
    """Return `pick` measured from the placeholder, if it is a distance that lacks its origin."""
    words = _spaced(pick).removesuffix(" to").removesuffix(" from")
    found = _only_pick(f"{words} to the {_PLACEHOLDER}")
    return found if found and found.other == Description(_PLACEHOLDER) else None


def _pick(pick: str, other: str | None, thing: str, has_relation: bool) -> Pick:
    if other and (distance := _measures_from_other(pick)):
        from_viewer = _only_pick(f"{distance.order} to {other}")
        if from_viewer and not from_viewer.other and not has_relation:
            return replace(from_viewer, rank=distance.rank)
        return replace(distance, other=_named(other))
    if found := _only_pick(_spaced(pick)):
        return found
    raise RoverError(
        f"{quoted(pick)} is not a pick. Use one of: {', '.join(PICKS)}; "
        'or count from one, as in "second from the left".'
    )
