"""Settles the role of each token by its neighbours, and drops those that add nothing."""

from dataclasses import replace

from rover_agent.language.inflection import head_word, is_animate
from rover_agent.language.names import KIND_PARTICIPLES, PICTURES
from rover_agent.language.reader import END, NOUNS, Reader
from rover_agent.language.tokens import Token, tokenize
from rover_agent.language.words import AFTER_PLACE, BEFORE_PLACE, LEXICON, SHADES, Role

_COLOUR_WORDS = ("color", "colour", "colored", "coloured")
_LOOKS = (Role.COLOUR, Role.PATTERN)
_SPATIAL = ("near", "behind", "above", "below", "between")


def reader_of(text: str) -> Reader:
    """Return a reader at the start of `text`."""
    tokens = _without_picture(tokenize(text))
    if _is_foreign(tokens):
        return Reader([replace(token, role=Role.NAME) for token in tokens])
    source = Reader(tokens)
    settled: list[Token] = []
    while source.peek().role is not Role.END:
        before = settled[-1] if settled else END
        token = _settled(source.take(), before, source)
        if token.role is not Role.FILLER:
            settled.append(token)
    return Reader(settled)


def _is_foreign(tokens: list[Token]) -> bool:
    """Whether the only English is an "a" among other words, as in "taza a la izquierda"."""
    if not tokens or tokens[0].role is not Role.NAME:
        return False
    known = [token.text for token in tokens if token.role is not Role.NAME]
    return known == ["a"]


def _without_picture(tokens: list[Token]) -> list[Token]:
    """Drop "in the photo" and "of this picture", which are true of everything."""
    source = Reader(tokens)
    kept = []
    while source.peek().role is not Role.END:
        length = 3 if source.peek(1).role is Role.DETERMINER else 2
        is_picture = head_word(source.peek(length - 1).text) in PICTURES
        is_picture = is_picture and source.peek(1).text not in ("a", "an")
        is_whole = source.peek(length).role not in NOUNS and source.peek(length).text != "of"
        if source.peek().text in ("in", "of") and is_picture and is_whole:
            source.take_many(length)
        else:
            kept.append(source.take())
    return kept


def _settled(token: Token, before: Token, ahead: Reader) -> Token:
    """Return `token` in its role here, joined with any tokens that it takes from `ahead`."""
    after = ahead.peek()
    if _adds_nothing(token, before, ahead):
        return replace(token, role=Role.FILLER)
    if token.text in SHADES and after.role is Role.COLOUR:
        return _joined(token, ahead.take(), Role.COLOUR, after.value)
    if _makes_one_claim(token, after):
        return _joined(token, ahead.take(), Role.ADJECTIVE, token.text)
    if token.text == "top" and _is_garment(before, after):
        return replace(token, role=Role.GARMENT, value="shirt")
    if token.text in ("stands", "stand") and is_animate(before.text):
        return replace(token, role=Role.STATE, value="standing")
    if token.text == "far" and after.role in NOUNS:
        return replace(token, role=Role.PLACE, value="back")
    if token.text == "one" and before.role in (Role.END, Role.RELATION) and after.role in NOUNS:
        return replace(token, role=Role.ADJECTIVE)
    if token.text.endswith("'s") and token.role is Role.NAME and _is_modifier(after):
        return replace(token, role=Role.ADJECTIVE)
    if token.role is Role.VERB and _names_a_kind(token, before, after):
        return replace(token, role=Role.NAME)
    return token


def _joined(first: Token, second: Token, role: Role, value: str) -> Token:
    return Token(f"{first.text} {second.text}", role, value)


def _adds_nothing(token: Token, before: Token, ahead: Reader) -> bool:
    after = ahead.peek()
    if token.text in _COLOUR_WORDS:
        return before.role is Role.COLOUR
    if before.role is Role.PLACE and token.value in AFTER_PLACE:
        return True
    if token.text == "hand":
        return before.value in ("left", "right") and after.role in NOUNS
    if token.value in BEFORE_PLACE or token.value == "farthest":
        return _place_follows(ahead)
    if token.text == "right" and before.role in NOUNS:
        # As in "the cup right behind the plate".
        return after.value in _SPATIAL or (after.text == "in" and ahead.peek(1).value == "front")
    return False


def _place_follows(ahead: Reader) -> bool:
    at = 0
    while ahead.peek(at).text in ("to", "on", "in", "at", "the", "far") and at < 3:
        at += 1
    return ahead.peek(at).role is Role.PLACE


def _makes_one_claim(token: Token, after: Token) -> bool:
    """Whether the two say one thing that cannot be checked, though either alone might be."""
    if token.role is Role.ORDINAL:
        return after.text in ("row", "column")
    if token.text == "number":
        return after.text.isdigit()
    if token.text in ("half", "almost", "nearly", "partly", "partially", "mostly"):
        return after.role is Role.STATE
    if after.text in ("colored", "coloured"):
        return token.role in (Role.NAME, Role.ADJECTIVE)
    is_feature = after.text in ("haired", "headed", "eyed", "faced", "skinned", "sleeved")
    is_feature = is_feature or after.text in ("bearded", "handled", "framed", "rimmed", "roofed")
    return is_feature and token.role in (Role.COLOUR, Role.MATERIAL)


def _is_garment(before: Token, after: Token) -> bool:
    """Whether "top" is worn, as in "a red top" and unlike "red top left"."""
    described = before.role in _LOOKS or before.text in SHADES or before.text == "a"
    if not described or after.role is Role.PLACE:
        return False
    return after.role not in NOUNS or is_animate(after.text)


def _is_modifier(token: Token) -> bool:
    return token.role in (*_LOOKS, Role.MATERIAL, Role.STATE, Role.ADJECTIVE, Role.PLACE)


def _names_a_kind(verb: Token, before: Token, after: Token) -> bool:
    """Whether `verb` is part of a name, as in "sewing machine" and unlike "yawning man"."""
    if verb.text in KIND_PARTICIPLES:
        return after.role in NOUNS
    if verb.text in LEXICON or not verb.text.endswith("ing"):
        return False
    if before.role in (*NOUNS, Role.STAND_IN, Role.COPULA, Role.AND, Role.NOT, Role.RELATIVE):
        return False
    is_noun = after.role in NOUNS or after.role is Role.MATERIAL
    return is_noun and not is_animate(after.text)
