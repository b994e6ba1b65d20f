"""Text as tokens: words and set phrases, each with the role that it has on its own."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from rover_agent.language.inflection import is_animate, singular
from rover_agent.language.names import COMPOUNDS, NOUNS_IN_DISGUISE
from rover_agent.language.words import (
    AFTER_PLACE,
    BEFORE_PLACE,
    LEXICON,
    MADE_OF,
    NARROWER_WORDS,
    SHADES,
    Role,
)

_LONGEST_PHRASE = 4
_MADE_OF = re.compile(rf"^(?:{'|'.join(MADE_OF)}) ")
_OPENING = re.compile(
    r"^(?:please )?(?:(?:find|locate)(?: me)?|show me|show(?= (?:the|an?|any|my|all|\d+) )"
    r"|look for|search for|where(?:'s| is| are)|(?:is|are) there|there(?:'s| is| are)) "
)
_PHOTO_OF = re.compile(
    r"^(?:(?:an?|the|any|my|some) )?(?:photo|photograph|picture|pic|image)s? of (?=\S)"
)
# Capitals show that these are one name: "Black & Decker", "Boeing 747" and "iPhone 15 Pro".
_CAPITALISED = r"\b[a-z]?[A-Z][\w']*"
_PROPER_NAME = re.compile(rf"{_CAPITALISED} (?:& {_CAPITALISED}|\d+\b(?: {_CAPITALISED})?)")
# Quoted text, a note in brackets, a word, or a mark that parts two phrases.
_PIECE = re.compile(r'"[^"]+"|\([^()]+\)|[^\s,;!?()"]+|[,;]')
# Words joined by hyphens or slashes are read one by one if each has one of these roles.
_SEPARABLE = {Role.COLOUR, Role.PLACE, Role.AND, Role.NOT, Role.ADJECTIVE, Role.PATTERN}
_SEPARABLE |= {Role.MATERIAL, Role.ORDINAL, Role.SUPERLATIVE}
# A note in brackets with one of these makes a claim. Any other only says which sense is meant.
_CLAIMING = {Role.COLOUR, Role.PLACE, Role.SUPERLATIVE, Role.DISTANCE, Role.STATE, Role.PATTERN}
_CLAIMING |= {Role.RELATION, Role.WEARING, Role.NOT, Role.ADJECTIVE}


@dataclass(frozen=True)
class Token:
    # As typed, in lower case.
    text: str
    role: Role
    # The canonical spelling.
    value: str
    # Its place among the tokens of the text.
    index: int = 0

    @property
    def is_narrower(self) -> bool:
        """Whether it says more than its value, as "navy" and "dark blue" say more than "blue"."""
        words = self.text.replace("-", " ")
        if self.role is Role.COLOUR and words.split()[0] in SHADES:
            return True
        return _MADE_OF.sub("", words) in NARROWER_WORDS


def text_of(tokens: list[Token]) -> str:
    """Return the words that `tokens` were read from."""
    return " ".join(token.text for token in tokens).replace(" ,", ",")


def tokenize(text: str) -> list[Token]:
    """Return the tokens of `text`, without an opening such as "a photo of"."""
    words = list(_words(_tidied(text)))
    names = _proper_names(text)
    tokens = []
    at = 0
    while at < len(words):
        token, length = _longest_match(words[at : at + _LONGEST_PHRASE], names)
        tokens.append(token)
        at += length
    return tokens


def _proper_names(text: str) -> set[str]:
    names = set()
    for name in _PROPER_NAME.findall(text.replace("\u2019", "'")):
        words = name.lower().split()
        # Any text may open with a capital, as "Black & White" and "Player 7" do.
        is_ordinary = [word in LEXICON or is_animate(word) for word in words if word != "&"]
        if not (all(is_ordinary) if "&" in words else is_ordinary[0]):
            names.add(" ".join(words))
    return names


def _tidied(text: str) -> str:
    text = text.lower().translate({0x2019: "'", 0x201C: '"', 0x201D: '"'})
    if re.fullmatch(r"\"[^\"]*\"|'[^']*'|\([^()]*\)", text):
        text = text[1:-1].strip()
    text = re.sub(r" ' ?s\b", "'s", text)
    text = _OPENING.sub("", text)
    return _PHOTO_OF.sub("", text)


def _words(text: str) -> Iterator[str]:
    for piece in _PIECE.findall(text):
        if piece.startswith("(") and not _is_gloss(piece):
            yield from (",", *_words(piece[1:-1]), ",")
        elif piece.startswith(("(", '"')):
            yield piece
        elif piece in (",", ";"):
            yield ","
        elif word := _without_stops(piece):
            yield from _parts(word)


def _without_stops(word: str) -> str:
    is_abbreviation = re.fullmatch(r"(\w\.){2,}|(st|dr|mr|mt)\.", word)
    return word if is_abbreviation else word.rstrip(".:").strip("-")


def _is_gloss(note: str) -> bool:
    """Whether `note` belongs to a name, as in "mouse (computer equipment)"."""
    words = re.sub(r"^on an? ", "", note[1:-1]).split()
    if len(words) == 1 and words[0] not in LEXICON:
        return _role_by_shape(words[0]) is Role.NAME
    return not any(LEXICON[word][0] in _CLAIMING for word in words if word in LEXICON)


def _parts(word: str) -> list[str]:
    parts = re.split(r"[-/]", word)
    if word.replace("-", " ") in LEXICON:
        return [word]
    separable = [part in LEXICON and LEXICON[part][0] in _SEPARABLE for part in parts]
    if all(separable[:-1]) and (separable[-1] or parts[-1] in ("hand", "colored", "coloured")):
        return parts
    return [word]


def _longest_match(words: list[str], names: set[str]) -> tuple[Token, int]:
    """Return the token that `words` begin with, and how many of them it takes."""
    for length in range(len(words), 0, -1):
        text = " ".join(words[:length])
        key = text.replace("-", " ")
        if key in LEXICON:
            return Token(text, *LEXICON[key]), length
        if text in names or key in COMPOUNDS or singular(key) in COMPOUNDS:
            return Token(text, Role.NAME, text), length
        if key in BEFORE_PLACE or key in AFTER_PLACE:
            return Token(text, Role.NAME, key), length
    word = words[0]
    if ordinal := re.fullmatch(r"([1-9][0-9]?)(st|nd|rd|th)", word):
        return Token(word, Role.ORDINAL, ordinal[1]), 1
    return Token(word, _role_by_shape(word), word), 1


def _role_by_shape(word: str) -> Role:
    if word == ",":
        return Role.COMMA
    if word.startswith('"') or re.fullmatch(r"#?\d+", word):
        return Role.ADJECTIVE
    if word in NOUNS_IN_DISGUISE or not re.fullmatch(r"[a-z-]{5,}", word):
        return Role.NAME
    if re.search(r"[aeiouy].*ing$|[^e]ed$", word):
        return Role.VERB
    if re.search(r"(?<!f)ly$|(?<!f)(?<!rad)ish$|ful$|less$", word):
        return Role.ADJECTIVE
    return Role.NAME
