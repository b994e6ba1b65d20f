"""Decides what a phrase is about: the thing, or the other thing of a relation."""

from rover_agent.language.clothing import is_clothing
from rover_agent.language.draft import Draft
from rover_agent.language.inflection import head_word, is_person
from rover_agent.language.names import SETTINGS
from rover_agent.language.noun_phrases import NounPhrase, peek_noun_phrase
from rover_agent.language.places import peek_place
from rover_agent.language.reader import Reader
from rover_agent.language.structure import RelationKind
from rover_agent.language.words import POSTURES, Role

# The two things of these relations are in one place, so a place after them is the first one's.
_TOUCHING = ("with", "holding", "on", "in")


def can_be_other(phrase: NounPhrase, kind: RelationKind) -> bool:
    """Return whether `phrase` names something with a box, for a relation of this kind."""
    if head_word(phrase.name) in SETTINGS:
        return False
    if kind == "on" and head_word(phrase.name) in ("phone", "cellphone"):
        return False
    if phrase.modifiers and phrase.modifiers[0].role is Role.NOT:
        return False
    return not (phrase.is_body_part and kind in _TOUCHING)


def belongs_to_other(reader: Reader, draft: Draft, kind: RelationKind, other: Draft) -> bool:
    """Return whether the next part is about the other of a relation, and not about the thing."""
    token = reader.peek()
    if token.text == "who":
        return is_person(other.thing)
    if token.role is Role.RELATIVE:
        return kind not in ("with", "holding")
    if token.role is Role.DISTANCE:
        return False
    if place := peek_place(reader):
        if reader.peek(place.length).text == "of":
            return False
        if other.ordinals and not other.candidates:
            return True
        if other.candidates or place.lead == "from":
            return False
        return kind not in _TOUCHING
    if is_person(other.thing):
        return _is_about_a_person(reader, other.thing)
    if token.value in ("with", "without"):
        return not draft.is_animate or (kind not in _TOUCHING and not _clothes_follow(reader))
    is_active = token.role is Role.VERB and other.is_animate and not draft.is_animate
    return is_active or (token.role is Role.WEARING and not draft.is_animate)


def _is_about_a_person(reader: Reader, person: str) -> bool:
    token = reader.peek()
    if token.role in (Role.WEARING, Role.VERB) or token.value in POSTURES:
        return True
    if token.role is not Role.RELATION:
        return False
    if token.value == "in":
        return is_clothing(reader, token, person, 1)
    return token.value in ("with", "without", "holding") or token.text.startswith("riding")


def _clothes_follow(reader: Reader) -> bool:
    phrase = peek_noun_phrase(reader, 1)
    return phrase is not None and phrase.is_worn
