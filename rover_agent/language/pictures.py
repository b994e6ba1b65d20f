"""Tells "in the photo", which is true of everything, from a picture that is in the photo."""

from rover_agent.language.inflection import singular
from rover_agent.language.names import PICTURES, listed
from rover_agent.language.places import peek_place
from rover_agent.language.reader import NOUNS, Reader
from rover_agent.language.tokens import Token, text_of
from rover_agent.language.words import AFTER_PLACE, Role

# "Of the picture" adds nothing to these, as it does to "frame" or "owner".
_REGIONS = AFTER_PLACE | listed("part, end, half, portion, area, quarter, border")


def without_picture(tokens: list[Token]) -> list[Token]:
    """Return `tokens` without "in the photo" and the end of "on the left of this picture"."""
    source = Reader(tokens)
    kept: list[Token] = []
    while source.peek().role is not Role.END:
        words = source.take_many(_picture_length(source))
        if not words:
            kept.append(source.take())
        elif _may_be_an_object(words, source):
            # Either meaning is possible, so the words stay, as a claim that is not checked.
            kept.append(Token(text_of(words), Role.PREPOSITION, words[0].value))
    return kept


def says_where_it_hangs(ahead: Reader) -> bool:
    """Return whether the next words may place a picture, as "on the wall" does."""
    if ahead.peek().text == "on":
        return peek_place(ahead) is None
    return ahead.peek().text in ("hanging", "hung")


def _picture_length(source: Reader) -> int:
    """How many of the next tokens are words such as "in the photo". 0 if they are not."""
    preposition = source.peek().text
    before = source.peek(-1)
    follows_a_region = before.role is Role.PLACE or before.value in _REGIONS
    if preposition != "in" and not (preposition == "of" and follows_a_region):
        return 0
    length = 3 if source.peek(1).role is Role.DETERMINER else 2
    if source.peek(1).text in ("a", "an") or singular(source.peek(length - 1).text) not in PICTURES:
        return 0
    after = source.peek(length)
    return 0 if after.role in NOUNS or after.text == "of" else length


def _may_be_an_object(words: list[Token], ahead: Reader) -> bool:
    if words[0].text != "in":
        return False
    is_the_frame = words[1].role is Role.DETERMINER and singular(words[-1].text) == "frame"
    return is_the_frame or says_where_it_hangs(ahead)
