"""The things that an English question is about, as descriptions."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from rover_agent.answering.english import is_known_word, is_name
from rover_agent.answering.numbers import NUMBER
from rover_agent.language.given_names import things_of
from rover_agent.language.inflection import head_word, singular
from rover_agent.language.parsing import parse
from rover_agent.language.phrasing import unchecked_words
from rover_agent.language.structure import Description
from rover_agent.memory import phrase_of
from rover_agent.perception.vocabulary import everyday_names

# Reads one thing's words. The session's own keeps whole the names that the user gave.
Describe: TypeAlias = Callable[[str], Description]

_CONJUNCTION = re.compile(r"(,? (?:and|or) |, )", re.IGNORECASE)
_BUT_NO = re.compile(r",? (?:(?:but|and) (?:not|no|without)|nor) ", re.IGNORECASE)
_WITHOUT = re.compile(r",? without ", re.IGNORECASE)
_NONE_OF = re.compile(r"(?:no|not|neither) ", re.IGNORECASE)
# These change what is asked. To report them as unchecked would answer another question.
_ASKING_MORE = re.compile(
    r"^(?:no|not|all|one)\b|\b(?:not|never)$|\b(?:only|image \d+"
    rf"|{NUMBER} (?:(?:image|photo|picture|video)s|times)"
    r"|every|each|more|fewer|less|most|fewest|least|than|same|different|distinct|unique|does|do|did"
    r"|it|they|them|anything|something|everything|nothing|what|which|why|how|if)\b",
    re.IGNORECASE,
)


class Subjects(NamedTuple):
    things: tuple[Description, ...]
    # Whether they are joined by "or".
    either: bool = False


def things_in(text: str, describe: Describe) -> Subjects | None:
    """Return the things that `text` lists, or None if it says more than descriptions can hold."""
    if given := _given_name(text, describe):
        return Subjects((given,))
    first, *rest = _CONJUNCTION.split(re.sub(r"(?i)^(?:both|either) ", "", text))
    texts = [first]
    conjunctions = set()
    for conjunction, piece in zip(rest[::2], rest[1::2], strict=True):
        if _continues(texts[-1], conjunction, piece):
            texts[-1] += conjunction + piece
        else:
            texts.append(piece)
            conjunctions.add(conjunction.strip(", ").lower())
    if {"and", "or"} <= conjunctions:
        return None
    things = [thing for text in texts if (thing := _one_thing(text, describe))]
    if len(things) < len(texts):
        return None
    return Subjects(tuple(things), either="or" in conjunctions)


def _continues(text: str, conjunction: str, piece: str) -> bool:
    """Whether `piece` says more of the same thing, as in "a black and white cat"."""
    alone = parse(text)
    if not alone.thing and not alone.text:
        return True
    joined = parse(text + conjunction + piece)
    if joined.thing != alone.thing or joined == alone:
        return False
    if not set(unchecked_words(joined)) <= set(unchecked_words(alone)):
        return False
    # In "a cup on a table and a dog", the cup is not on the dog.
    is_pair = any(relation.kind == "between" for relation in joined.relations)
    return is_pair or joined.relations == alone.relations or not parse(piece).thing


def _given_name(text: str, describe: Describe) -> Description | None:
    """An entity's name or a mark's label may have any words. Only those are not parsed."""
    parsed = parse(text)
    if not parsed.thing:
        return None
    description = describe(text)
    if not description.is_plain:
        return None
    if description != parsed:
        return description
    # The parser may leave "one way sign" whole too, but only a given name keeps its capitals.
    capitals = text.upper()
    return description if " " in text and describe(capitals) != parse(capitals) else None


def _one_thing(text: str, describe: Describe) -> Description | None:
    if given := _given_name(text, describe):
        return given
    parsed = parse(text)
    if parsed == Description(""):
        return None
    description = describe(text)
    given_names = set(things_of(description)) - set(things_of(parsed))
    for name in given_names:
        text = text.replace(name, "")
    names = set(things_of(description)) - given_names
    if description.mentions_text:
        names.discard("")
    if _ASKING_MORE.search(text) or not all(map(is_name, names)):
        return None
    return description


def excludes_something(text: str) -> bool:
    """Return whether `text` has a part such as "but no laptop"."""
    return _BUT_NO.search(text) is not None


def wanted_and_unwanted(text: str) -> tuple[str, str]:
    """Part what an image is to show from what it is not to show. Either may be empty."""
    if none_of := _NONE_OF.match(text):
        return "", _BUT_NO.sub(" or ", text[none_of.end() :])
    parts = _BUT_NO.split(text)
    # "A man without a hat" is about the man, and "a cup without a laptop" about the image.
    is_undressed = any(each.kind == "clothing" and each.negated for each in parse(text).attributes)
    if len(parts) == 1 and not is_undressed:
        parts = _WITHOUT.split(text)
    return parts[0], " or ".join(parts[1:])


def subject_and_claim(text: str, describe: Describe) -> tuple[Description, Description] | None:
    """Read "the sofa red" as a sofa, and as a red sofa. None if the claim cannot be checked."""
    whole = _one_thing(text, describe)
    if whole is None:
        return None
    # In "the cup on the table hot", the last word would pass for part of the table's name.
    _, *others = things_of(whole)
    parsed_names = set(things_of(parse(text)))
    unknown = [name for name in others if " " in name and not is_known_word(head_word(name))]
    if not parsed_names.isdisjoint(unknown):
        return None
    words = text.split()
    for length in range(1, len(words)):
        subject = describe(" ".join(words[:length]))
        if phrase_of(subject.thing) != phrase_of(whole.thing):
            continue
        is_claim_checked = unchecked_words(subject) == unchecked_words(whole)
        says_more = (subject.attributes, subject.relations) != (whole.attributes, whole.relations)
        if is_claim_checked and says_more and subject.pick == whole.pick:
            return subject, replace(whole, pick=None)
    return None


def bare_name(text: str) -> Description | None:
    """Return the thing, if `text` is an everyday name and nothing more."""
    name = re.sub(r"^(?:an?|the|my|any) ", "", text.lower())
    return Description(name) if singular(name) in everyday_names() else None
