"""Reads what a thing wears: "in a yellow jacket", "wearing red", "without a helmet"."""

from rover_agent.language.draft import Draft
from rover_agent.language.inflection import is_animate
from rover_agent.language.links import list_goes_on, skip_closing_word
from rover_agent.language.noun_phrases import (
    NounPhrase,
    peek_noun_phrase,
    read_noun_phrase,
    read_qualities,
)
from rover_agent.language.reader import Reader
from rover_agent.language.tokens import Token
from rover_agent.language.words import SHADES, Role


def read_clothing(reader: Reader, draft: Draft, negation: list[Token]) -> bool:
    """Add the clothes that come next to `draft`, and return whether there were any."""
    opener = reader.peek()
    if opener.role is Role.WEARING or opener.value in ("in", "with", "without"):
        reader.take()
    elif not negation:
        return False
    denials = reader.take_while(Role.NOT)
    if opener.value == "without":
        denials.insert(0, opener)
    negation = [*negation, *denials]
    if len(negation) > 1 or not is_clothing(reader, opener, draft.thing):
        return False
    draft.thing = draft.thing or "person"
    relations_before = len(draft.relations)
    draft.dress(_read_worn(reader), negation)
    while list_goes_on(reader, bool(negation)) and is_clothing(reader, opener, draft.thing, 1):
        reader.take()
        draft.dress(_read_worn(reader), negation)
    skip_closing_word(reader)
    # A backpack that is found beside a man may not be worn.
    says_worn = opener.role is Role.WEARING or opener.value == "in"
    if says_worn and not negation and len(draft.relations) > relations_before:
        draft.unchecked.append(opener)
    if negation and negation[0] in draft.unchecked:
        # "Not wearing a straw hat" is reported in one piece.
        draft.unchecked += reader.since(negation[0].index)
    return True


def is_clothing(reader: Reader, opener: Token, thing: str, ahead: int = 0) -> bool:
    """Return whether the words after `opener`, such as "in" or "with", say what `thing` wears."""
    phrase = peek_noun_phrase(reader, ahead)
    if phrase and phrase.is_named:
        if opener.role is Role.WEARING:
            return not phrase.is_body_part
        return phrase.is_worn and (not thing or is_animate(thing))
    # "In the red one" may be in a car.
    if phrase and phrase.stand_in:
        return False
    if opener.value != "in" and opener.role is not Role.WEARING:
        return False
    first = reader.peek(ahead)
    if first.text == "the":
        # "In the dark" is no outfit.
        return reader.peek(ahead + 1).role in (Role.COLOUR, Role.PATTERN)
    return first.role in (Role.COLOUR, Role.PATTERN) or first.text in (*SHADES, "all")


def _read_worn(reader: Reader) -> NounPhrase:
    """Take a garment, or the colours that stand for one, as in "in red and white"."""
    start = reader.at
    phrase = read_noun_phrase(reader)
    if phrase and phrase.is_named:
        return phrase
    reader.at = start
    reader.take_while(Role.DETERMINER)
    return NounPhrase(read_qualities(reader))
