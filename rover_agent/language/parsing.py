"""Reads an English description of a thing into its parts."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from rover_agent.language.clauses import Clauses
from rover_agent.language.context import reader_of
from rover_agent.language.draft import Draft
from rover_agent.language.foreign import is_foreign
from rover_agent.language.inscriptions import inscribed, split_inscription
from rover_agent.language.noun_phrases import peek_noun_phrase, read_noun_phrase
from rover_agent.language.reader import Reader
from rover_agent.language.structure import Description
from rover_agent.language.words import Role

# No description has more characters. The limit bounds the time that any text takes.
_LONGEST_READ = 400
_SIDES = ("top", "bottom", "front", "back", "rear")


def parse(text: str) -> Description:
    """Return what `text` says of one thing, as in "the red mug left of the laptop".

    Any text is accepted. A plain name comes back in lower case, without its article, and a text in
    another language is taken as one name. Words that make a claim which cannot be checked are
    listed in `unchecked`, as is all that follows the first 400 characters. `thing` is empty if no
    thing is named.
    """
    return _with_inscription(text, _parse_words)


def _with_inscription(text: str, read: Callable[[str], Description]) -> Description:
    """What is printed on a thing may be any words, so it is set aside before they are read."""
    tidied = " ".join(text.split())
    inscription = split_inscription(tidied) if len(tidied) <= _LONGEST_READ else None
    if inscription is None:
        return read(text)
    whole = read(inscription.before + inscription.after)
    return inscribed(whole, read(inscription.before), inscription.text)


def _parse_words(text: str) -> Description:
    start, unread = _split(text)
    if is_foreign(start):
        return Description(start.lower(), unchecked=unread)
    reader = reader_of(start)
    draft = Draft()
    _read_head(reader, draft)
    return _read_rest(reader, draft, unread)


def parse_about(thing: str, text: str) -> Description:
    """Return what `text`, such as "not open" or "yellow jacket", says of a thing already named."""
    return _with_inscription(text, partial(_parse_words_about, thing))


def _parse_words_about(thing: str, text: str) -> Description:
    start, unread = _split(text)
    return _read_rest(reader_of(start), Draft(thing), unread)


def _split(text: str) -> tuple[str, tuple[str, ...]]:
    """Return the words to read, and the rest as a run of unchecked words if there is any."""
    text = " ".join(text.split())
    if len(text) <= _LONGEST_READ:
        return text, ()
    space = text.rfind(" ", 0, _LONGEST_READ)
    end = space if space > 0 else _LONGEST_READ
    return text[:end], (text[end:].strip().lower(),)


def _read_head(reader: Reader, draft: Draft) -> None:
    """Read the noun phrase that names the thing, if the text opens with one."""
    # "The back of a chair" is a part and not a place.
    at = 1 if reader.peek().role is Role.DETERMINER else 0
    side = reader.peek(at)
    if side.text in _SIDES and reader.peek(at + 1).text == "of":
        reader.tokens[at] = replace(side, role=Role.NAME)
    # "No helmet" describes a person, and not a helmet.
    phrase = peek_noun_phrase(reader)
    if phrase and not (phrase.is_garment and reader.peek().role is Role.NOT):
        read_noun_phrase(reader)
        draft.name(phrase)


def _read_rest(reader: Reader, draft: Draft, unread: tuple[str, ...]) -> Description:
    Clauses(reader, draft).read_rest()
    description = draft.finished()
    return replace(description, unchecked=description.unchecked + unread)
