"""Finds where a noun phrase ends, and which of its words are the name."""

from dataclasses import dataclass, field

from rover_agent.language.inflection import head_word, is_person
from rover_agent.language.names import (
    BODY_PARTS,
    INFORMAL_PEOPLE,
    OTHER_WEAR,
    PLAIN_PEOPLE,
    PORTIONS,
)
from rover_agent.language.reader import NOUNS, Reader
from rover_agent.language.tokens import Token, text_of
from rover_agent.language.words import MADE_OF, NOUNS_TOO, Role

CHECKABLE_QUALITIES = (Role.COLOUR, Role.MATERIAL, Role.PATTERN, Role.STATE)
QUALITIES = (*CHECKABLE_QUALITIES, Role.ADJECTIVE)
PICKING = (Role.PLACE, Role.SUPERLATIVE, Role.DISTANCE, Role.ORDINAL)
_MODIFIERS = (*QUALITIES, *PICKING, Role.VERB, Role.NOT)
_JOINERS = (Role.AND, Role.OR, Role.COMMA)


@dataclass
class NounPhrase:
    modifiers: list[Token] = field(default_factory=list)
    nouns: list[Token] = field(default_factory=list)
    # The "one" of "the red one".
    stand_in: Token | None = None
    # What comes before a person, as in "red shirt guy".
    features: list["NounPhrase"] = field(default_factory=list)
    # What is said of the contents, as in "a vase of red flowers".
    unchecked: list[Token] = field(default_factory=list)

    @property
    def name(self) -> str:
        name = text_of(self.nouns)
        return INFORMAL_PEOPLE.get(name, name)

    @property
    def tokens(self) -> list[Token]:
        features = [token for feature in self.features for token in feature.tokens]
        return [*features, *self.modifiers, *self.nouns, *self.unchecked]

    @property
    def is_named(self) -> bool:
        """Whether it has a name, unless that is "orange", which may as well be a colour."""
        return bool(self.nouns) and self.nouns[-1].role is not Role.COLOUR

    @property
    def is_garment(self) -> bool:
        return bool(self.nouns) and self.nouns[-1].role is Role.GARMENT

    @property
    def is_worn(self) -> bool:
        return self.is_garment or head_word(self.name) in OTHER_WEAR

    @property
    def is_body_part(self) -> bool:
        return head_word(self.name) in BODY_PARTS


def read_noun_phrase(reader: Reader) -> NounPhrase | None:
    """Take the noun phrase that comes next. If there is none, take nothing and return None."""
    start = reader.at
    phrase = _read_simple(reader)
    if phrase is None:
        reader.at = start
        return None
    if phrase.is_worn or phrase.is_body_part:
        phrase = _person_after(phrase, reader) or phrase
    while phrase.nouns and reader.peek().text == "of" and _read_contents(phrase, reader):
        pass
    return phrase


def peek_noun_phrase(reader: Reader, ahead: int = 0) -> NounPhrase | None:
    """Return the noun phrase that begins this many tokens ahead, and take nothing."""
    return reader.preview(read_noun_phrase, ahead)


def read_qualities(reader: Reader) -> list[Token]:
    """Take a run of modifiers with no noun, such as "black and white"."""
    start = reader.at
    while reader.peek().role in QUALITIES:
        reader.take()
        if reader.peek().role in _JOINERS and reader.peek(1).role in QUALITIES:
            following = peek_noun_phrase(reader, 1)
            if following is None or following.nouns[-1:] == [reader.peek(1)]:
                reader.take()
    return reader.since(start)


def _read_simple(reader: Reader) -> NounPhrase | None:
    if reader.peek(-1).role in (Role.END, Role.RELATION):
        reader.skip("that", "those")
    reader.take_while(Role.DETERMINER)
    modifiers = _read_modifiers(reader)
    if reader.peek().role in NOUNS:
        return NounPhrase(modifiers, _read_nouns(reader))
    if reader.peek().role is Role.STAND_IN:
        return NounPhrase(modifiers, stand_in=reader.take())
    for at in reversed(range(len(modifiers))):
        if _is_noun_here(modifiers, at):
            reader.at = modifiers[at].index + 1
            return NounPhrase(modifiers[:at], [modifiers[at]])
    return None


def _read_modifiers(reader: Reader) -> list[Token]:
    modifiers: list[Token] = []
    while True:
        token = reader.peek()
        joins = token.role in _JOINERS and reader.peek(1).role in _MODIFIERS
        if token.role in _MODIFIERS or (modifiers and joins):
            modifiers.append(reader.take())
        elif modifiers and _is_among(modifiers[-1], reader):
            reader.take_many(2 if token.text == "of" else 1)
        else:
            return modifiers


def _is_among(modifier: Token, reader: Reader) -> bool:
    """Whether the next words lead on to the noun, as in "largest of the dogs" and "all the"."""
    if reader.peek().role is Role.DETERMINER:
        return modifier.text in ("all", "both", "only")
    if reader.peek().text != "of" or reader.peek(1).role is not Role.DETERMINER:
        return False
    return modifier.role in (Role.SUPERLATIVE, Role.ADJECTIVE) and modifier.text not in NOUNS_TOO


def _is_noun_here(modifiers: list[Token], at: int) -> bool:
    """Whether a word such as "orange" is the name, as it is not in "white and orange"."""
    text = modifiers[at].text
    if text.split()[-1] not in NOUNS_TOO or text.startswith(MADE_OF):
        return False
    return at == 0 or modifiers[at - 1].role not in (*_JOINERS, Role.NOT)


def _read_nouns(reader: Reader) -> list[Token]:
    nouns = [reader.take()]
    while _continues(nouns[-1], reader):
        nouns.append(reader.take())
    return nouns


def _continues(last: Token, reader: Reader) -> bool:
    """Whether the next token belongs to the name that so far ends in `last`."""
    token = reader.peek()
    if last.text in PLAIN_PEOPLE:
        return token.role is Role.NAME and token.text not in BODY_PARTS
    is_feature = last.role is Role.GARMENT or last.text in BODY_PARTS or last.text in OTHER_WEAR
    if is_feature and token.text in PLAIN_PEOPLE:
        return False
    if token.role in NOUNS:
        return True
    # As in "wine glass" and "traffic light", but not "catcher orange shirt".
    return token.text in NOUNS_TOO and reader.peek(1).role is not Role.GARMENT


def _person_after(feature: NounPhrase, reader: Reader) -> NounPhrase | None:
    """Read on from "red shirt" to "guy", if a person follows at once."""
    start = reader.at
    person = None if reader.peek().role is Role.DETERMINER else _read_simple(reader)
    if person is None or not is_person(person.name):
        reader.at = start
        return None
    person.modifiers[:0] = [token for token in feature.modifiers if token.role in PICKING]
    feature.modifiers = [token for token in feature.modifiers if token.role not in PICKING]
    person.features.append(feature)
    return person


def _read_contents(phrase: NounPhrase, reader: Reader) -> bool:
    """Add "of water" to "bottle". Return False, with nothing taken, if no name follows."""
    start = reader.at
    of = reader.take()
    determiners = reader.take_while(Role.DETERMINER)
    contents = _read_simple(reader)
    if contents is None or not contents.nouns:
        reader.at = start
        return False
    if head_word(phrase.name) in PORTIONS:
        phrase.modifiers += contents.modifiers
    elif contents.modifiers:
        phrase.unchecked += contents.tokens
    phrase.nouns += [of, *determiners, *contents.nouns]
    return True
