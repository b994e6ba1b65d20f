"""Settles the role of each token by its neighbours, and drops those that add nothing."""

import re
from dataclasses import replace

from rover_agent.language.inflection import head_word, is_animate, is_person
from rover_agent.language.names import (
    KIND_PARTICIPLES,
    LIKE_ADJECTIVES,
    SWITCHABLE,
    listed,
)
from rover_agent.language.pictures import without_picture
from rover_agent.language.reader import END, NOUNS, Reader
from rover_agent.language.tokens import Token, tokenize
from rover_agent.language.words import (
    AFTER_PLACE,
    BEFORE_PLACE,
    LEXICON,
    MADE_OF,
    NOUNS_TOO,
    ORIGINS,
    OTHER_MATERIALS,
    SHADES,
    Role,
)

_COLOUR_WORDS = ("color", "colour", "colored", "coloured")
_LOOKS = (Role.COLOUR, Role.PATTERN)
_SPATIAL = ("near", "behind", "above", "below", "between")
# After a place, these name a part of a thing, as in "the front half of a bus".
_PARTS = ("part", "end", "half", "portion")
# These make one adjective with the word before them, as in "red haired" and "heart shaped".
_FEATURES = listed(
    "haired, headed, eyed, faced, skinned, sleeved, bearded, handled, framed, rimmed, roofed"
)
_LIKENESSES = ("colored", "coloured", "shaped", "lined", "themed")
# So do these, if a name follows, as in "snow covered car".
_COVERINGS = ("covered", "filled", "coated", "topped", "stained")
# Other endings are not safe: "olive", "garlic" and "tile" are nouns.
_ADJECTIVE_ENDING = re.compile(r"(?<!cousc)ous$|esque$|-(like|looking)$")
# As in "wonky" and "washable". Too many nouns end in -ry, -ty, -ny and -table to take those.
_ADJECTIVE_SHAPE = re.compile(r"[^aeiou]*[aeiou]+[^aeiou]+(?<![rtn])y|[a-z]{2,}(?<!t)[ai]ble")


def reader_of(text: str) -> Reader:
    """Return a reader at the start of `text`."""
    source = Reader(without_picture(tokenize(text)))
    settled: list[Token] = []
    while source.peek().role is not Role.END:
        before = settled[-1] if settled else END
        token = _settled(source.take(), before, source)
        if token.role is not Role.FILLER:
            settled.append(token)
    return Reader(settled)


def _settled(token: Token, before: Token, ahead: Reader) -> Token:
    """Return `token` in its role here, joined with any token that it takes from `ahead`."""
    after = ahead.peek()
    if _adds_nothing(token, before, ahead):
        return replace(token, role=Role.FILLER)
    if token.text in MADE_OF and _is_own_material(ahead):
        return _joined(token, ahead.take(), Role.MATERIAL, after.value)
    if token.text in SHADES and after.role is Role.COLOUR:
        return _joined(token, ahead.take(), Role.COLOUR, after.value)
    if _makes_one_claim(token, after) or _is_covering(token, before, ahead):
        return _joined(token, ahead.take(), Role.ADJECTIVE, token.text)
    if token.text in ("on", "off") and _is_switch(before, after):
        return replace(token, role=Role.STATE, value=f"switched {token.text}")
    if token.text == "top" and _is_garment(before, after):
        return replace(token, role=Role.GARMENT, value="shirt")
    if token.text in ("stands", "stand") and is_animate(before.text):
        return replace(token, role=Role.STATE, value="standing")
    if token.text == "far" and after.role in NOUNS:
        return replace(token, role=Role.PLACE, value="back")
    return replace(token, role=_role_here(token, before, ahead))


def _role_here(token: Token, before: Token, ahead: Reader) -> Role:
    after = ahead.peek()
    if token.text == "left" and _is_left_somewhere(ahead):
        return Role.VERB
    if token.text == "one" and before.role in (Role.END, Role.RELATION) and after.role in NOUNS:
        return Role.ADJECTIVE
    if token.role is Role.NAME and _is_owner(token, after):
        return Role.ADJECTIVE
    if token.role is Role.NAME and _is_unlisted_adjective(token, after):
        return Role.ADJECTIVE
    if token.role is Role.NAME and before.role not in NOUNS and _describes_next(token, ahead):
        return Role.ADJECTIVE
    if token.role is Role.VERB and _follows_an_outfit(ahead):
        # Like a preposition, it ends the phrase before it and begins one that is not checked.
        return Role.PREPOSITION
    return Role.NAME if _is_in_a_name(token, before, ahead) else token.role


def _is_owner(token: Token, after: Token) -> bool:
    """Whether it says whose the thing is, which no picture shows. A "chef's knife" is a kind."""
    owner = re.sub(r"'s$|(?<=s)'$", "", token.text)
    if owner == token.text:
        return False
    return _is_modifier(after) or (after.role in NOUNS and not is_animate(owner))


def _is_unlisted_adjective(token: Token, after: Token) -> bool:
    """Whether it is one like "enormous", or the first word of "well-worn boot" or "asian man"."""
    if " " in token.text:
        return False
    if _ADJECTIVE_ENDING.search(token.text):
        return True
    if token.text in ORIGINS:
        return is_person(after.text)
    _, hyphen, last = token.text.rpartition("-")
    if not hyphen or last not in LEXICON or last in NOUNS_TOO or after.role not in NOUNS:
        return False
    return LEXICON[last][0] in (Role.ADJECTIVE, Role.COLOUR)


def _describes_next(token: Token, ahead: Reader) -> bool:
    """Whether it is the first word of "wonky red chair" or "marble table", and not a name."""
    after = ahead.peek(1 if ahead.peek().role is Role.COMMA else 0)
    is_quality = after.role in (*_LOOKS, Role.MATERIAL, Role.STATE, Role.ADJECTIVE)
    if not is_quality and ahead.peek().role not in NOUNS:
        return False
    if token.text in OTHER_MATERIALS:
        return True
    if " " in token.text or token.text in LIKE_ADJECTIVES or is_animate(token.text):
        return False
    return _ADJECTIVE_SHAPE.fullmatch(token.text) is not None


def _is_in_a_name(token: Token, before: Token, ahead: Reader) -> bool:
    """Whether it is, as in "sewing machine", "front half of a bus" and "orange (fruit)"."""
    after = ahead.peek()
    if token.role is Role.VERB:
        return _names_a_kind(token, before, after)
    if token.role is Role.PLACE:
        return after.text in _PARTS and ahead.peek(1).text == "of"
    if token.text == "a":
        # As in "vitamin a".
        return before.role is Role.NAME and after.role is Role.END
    return token.text in NOUNS_TOO and after.text.startswith("(")


def _is_own_material(ahead: Reader) -> bool:
    """Whether the "made of" just taken leads to one material, which is plainly the thing's."""
    if ahead.peek().role is not Role.MATERIAL or ahead.peek(1).role in (*NOUNS, Role.OR):
        return False
    # In "a cup on a table made of wood", it may be either's.
    follows_another = any(token.role is Role.RELATION for token in ahead.since(0))
    return not (follows_another and ahead.peek(-2).role in NOUNS)


def _follows_an_outfit(ahead: Reader) -> bool:
    """Whether the verb just taken is like that of "man in red eating pizza"."""
    is_outfit = ahead.peek(-3).text == "in" and ahead.peek(-2).role is Role.COLOUR
    return is_outfit and ahead.peek().role is not Role.GARMENT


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
    follows_the_thing = before.role in (*NOUNS, Role.COPULA) or before.text in NOUNS_TOO
    if token.text == "right" and follows_the_thing:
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
    if after.text in _LIKENESSES:
        return token.role in (Role.NAME, Role.ADJECTIVE)
    return after.text in _FEATURES and token.role in (Role.COLOUR, Role.MATERIAL)


def _is_covering(token: Token, before: Token, ahead: Reader) -> bool:
    """Whether it is the "snow" of "snow covered car"."""
    if token.role is not Role.NAME or before.role in NOUNS:
        return False
    return ahead.peek().text in _COVERINGS and ahead.peek(1).role in (*NOUNS, *_LOOKS)


def _is_switch(before: Token, after: Token) -> bool:
    """Whether "on" or "off" is a state, as in "lights off" and "a lamp that is on"."""
    if after.role not in (Role.END, Role.COMMA, Role.AND):
        return False
    return before.role in (Role.END, Role.COPULA, Role.NOT) or head_word(before.text) in SWITCHABLE


def _is_left_somewhere(ahead: Reader) -> bool:
    """Whether the "left" just taken is a verb, as in "bag left on the bench"."""
    before = ahead.peek(-2)
    if before.role not in (*NOUNS, Role.COPULA) or is_animate(before.text):
        return False
    after = ahead.peek()
    if after.role in (Role.RELATION, Role.PREPOSITION):
        return after.text not in ("of", "to", "from") and after.value != "with"
    return after.role in (Role.STATE, Role.VERB)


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
