"""Finds where a run of words that cannot be checked ends, such as "talking on the phone"."""

from rover_agent.language.inflection import head_word
from rover_agent.language.noun_phrases import peek_noun_phrase
from rover_agent.language.places import peek_place, read_place
from rover_agent.language.reader import NOUNS, Reader
from rover_agent.language.tokens import Token
from rover_agent.language.words import DIRECTED_VERBS, Role

_BOUNDARIES = (
    *(Role.END, Role.COMMA, Role.AND, Role.WEARING),
    *(Role.RELATIVE, Role.COPULA, Role.NOT, Role.ASIDE),
)
# After "eating pizza", these may as well be about the pizza.
_LOOSE_RELATIONS = ("on", "in", "with", "without")


def read_leftover(reader: Reader) -> list[Token]:
    """Take the next token, and those after it up to the next part that can be checked."""
    start = reader.at
    if read_place(reader) is None:
        reader.take()
    while True:
        if reader.peek(-1).text in DIRECTED_VERBS and _is_direction(reader):
            read_place(reader)
        elif _starts_a_part(reader, reader.since(start)):
            return reader.since(start)
        else:
            reader.take()


def read_aside(reader: Reader) -> list[Token]:
    """Take a clause with a subject of its own, none of which is about the thing."""
    start = reader.at
    reader.take()
    while reader.peek().role not in (Role.END, Role.COMMA):
        reader.take()
    return reader.since(start)


def _is_direction(reader: Reader) -> bool:
    place = peek_place(reader)
    return place is not None and place.lead not in ("on", "in")


def _starts_a_part(reader: Reader, run: list[Token]) -> bool:
    token = reader.peek()
    if token.role in _BOUNDARIES:
        return True
    if place := peek_place(reader):
        is_last = reader.peek(len(place.places)).role is Role.END
        is_side = place.places[-1].value in ("left", "right")
        is_owned = run[-1].role is Role.DETERMINER
        return bool(place.lead) or (is_last and is_side and not is_owned)
    if token.role is Role.DISTANCE:
        return run[-1].role is not Role.DETERMINER
    if token.role is not Role.RELATION:
        return False
    other = peek_noun_phrase(reader, 1)
    if _is_idiom(run[-1], token, other.name if other else ""):
        return False
    if token.value in _LOOSE_RELATIONS and any(each.role in NOUNS for each in run):
        return other.is_worn if other else reader.peek(1).role is Role.COLOUR
    return True


def _is_idiom(verb: Token, preposition: Token, name: str) -> bool:
    """Whether the preposition says nothing of where, as in "hidden by" and "bent over"."""
    if preposition.text == "by":
        is_passive = verb.text.endswith(("ed", "en")) or verb.text in ("held", "worn", "hit")
        return is_passive and verb.text not in ("parked", "stopped", "docked")
    if preposition.text == "in":
        return verb.text in ("covered", "coated", "wrapped", "soaked")
    if preposition.text == "over":
        return verb.text in ("leaning", "bending", "bent", "looking", "hunched", "all")
    if preposition.text == "on":
        is_use = verb.text in ("talking", "working", "typing", "texting", "putting", "trying")
        return is_use or head_word(name) in ("phone", "cellphone")
    return False
