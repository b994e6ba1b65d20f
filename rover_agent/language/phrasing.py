"""The way back from a description to English, for answers and messages."""

import re
from collections.abc import Iterator

from rover_agent.language.inflection import is_person, plural, singular, takes_article
from rover_agent.language.structure import Attribute, Description, Pick, Relation
from rover_agent.language.words import ORDINALS
from rover_agent.quoting import quoted

__all__ = [
    "attribute_phrase",
    "is_person",
    "phrase",
    "pick_phrase",
    "plural",
    "relation_phrase",
    "singular",
    "text_phrase",
    "unchecked_words",
    "with_article",
]

_SIZES = ("largest", "smallest", "tallest", "shortest")
# Each place as it is said of the first there, and as what the others are counted from.
_PLACES = {
    "leftmost": ("on the left", "left"),
    "rightmost": ("on the right", "right"),
    "middle": ("in the middle", "middle"),
    "in front": ("in front", "front"),
    "at the back": ("at the back", "back"),
}
# The words that end the name in a phrase.
_AFTER_NAME = re.compile(
    r" (?:(?:left|right) of|above|below|on|in|at|near|between|holding|with|without|behind|not"
    rf"|wearing|nearest|farthest|that|saying|{'|'.join(ORDINALS)}) "
)
_VOWEL_SOUND = re.compile(r"(?!uni|use|ut[ei]|uk|ur[ia]|usb|eu|ewe|one\b)[aeiou]|hour|x-|8")


def phrase(description: Description) -> str:
    """Return the checked parts of `description` in words, as in "red mug left of a laptop".

    It has no article, and leaves out the unchecked words.
    """
    before = []
    after = []
    pick = description.pick
    if pick and pick.order in _SIZES:
        before.append(pick_phrase(pick))
    colours = [each.value for each in description.attributes if _is_colour(each)]
    if colours:
        before.append(" and ".join(colours))
    for attribute in description.attributes:
        if attribute.kind == "clothing":
            after.append(attribute_phrase(attribute))
        elif attribute.negated:
            after.append(f"that is {attribute_phrase(attribute)}")
        elif not _is_colour(attribute):
            before.append(attribute_phrase(attribute))
    if description.text is not None:
        after.insert(0, text_phrase(description.text))
    after += [relation_phrase(relation) for relation in description.relations]
    unnamed = "text" if description.is_only_text else "thing"
    words = [*before, description.thing or unnamed, " and ".join(after)]
    if pick and pick.order not in _SIZES:
        # After another thing's name, a place would seem to be that thing's.
        words[-1] += "," if description.relations else ""
        words.append(pick_phrase(pick))
    return " ".join(word for word in words if word)


def text_phrase(text: str) -> str:
    """Return what a thing says in words: 'saying "FRAGILE"'."""
    return f"saying {quoted(text)}"


def _is_colour(attribute: Attribute) -> bool:
    return attribute.kind == "colour" and not attribute.negated


def attribute_phrase(attribute: Attribute) -> str:
    """Return `attribute` in words: "red", "not open", "in a yellow jacket", "without a hat"."""
    if attribute.kind != "clothing":
        return f"not {attribute.value}" if attribute.negated else attribute.value
    if not attribute.value:
        return f"{'not in' if attribute.negated else 'in'} {attribute.colour}"
    garment = with_article(f"{attribute.colour or ''} {attribute.value}".strip())
    return f"{'without' if attribute.negated else 'in'} {garment}"


def relation_phrase(relation: Relation) -> str:
    """Return `relation` in words: "left of a laptop", "without a lid"."""
    others = " and ".join(_other_phrase(other) for other in relation.others)
    if not relation.negated:
        return f"{relation.kind} {others}"
    return f"without {others}" if relation.kind == "with" else f"not {relation.kind} {others}"


def pick_phrase(pick: Pick) -> str:
    """Return `pick` in words: "largest", "on the left", "second from the left"."""
    rank = "" if pick.rank == 1 else f"{_ordinal(pick.rank)} "
    if pick.other:
        preposition = "to" if pick.order == "nearest" else "from"
        return f"{rank}{pick.order} {preposition} {_other_phrase(pick.other)}"
    if pick.order in (*_SIZES, "nearest", "farthest"):
        return f"{rank}{pick.order}"
    place, origin = _PLACES.get(pick.order, (f"at the {pick.order}", pick.order))
    return f"{rank}from the {origin}" if rank else place


def _ordinal(rank: int) -> str:
    if 1 <= rank <= len(ORDINALS):
        return ORDINALS[rank - 1]
    if rank % 100 in (11, 12, 13):
        return f"{rank}th"
    ending = {1: "st", 2: "nd", 3: "rd"}.get(rank % 10, "th")
    return f"{rank}{ending}"


def _other_phrase(other: Description) -> str:
    return f"the {phrase(other)}" if other.pick else with_article(phrase(other))


def with_article(noun_phrase: str) -> str:
    """Return `noun_phrase` after the article it takes: "a sofa", "an oven", but "scissors"."""
    words = noun_phrase.split()
    if any(word in _SIZES for word in words[:2]):
        return f"the {noun_phrase}"
    name = _AFTER_NAME.split(re.sub(r"switched o(n|ff) ", "", noun_phrase))[0]
    if not words or not takes_article(name):
        return noun_phrase
    return f"{'an' if _VOWEL_SOUND.match(noun_phrase.lower()) else 'a'} {noun_phrase}"


def unchecked_words(description: Description) -> tuple[str, ...]:
    """Return the unchecked words of `description` and of all its others, each run once."""
    return tuple(dict.fromkeys(_unchecked(description)))


def _unchecked(description: Description) -> Iterator[str]:
    yield from description.unchecked
    for relation in description.relations:
        for other in relation.others:
            yield from _unchecked(other)
    if description.pick and description.pick.other:
        yield from _unchecked(description.pick.other)
