"""The part of a query that says what is printed on a thing: "the box that says FRAGILE"."""

import re
from collections.abc import Callable
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from rover_agent.language.inflection import head_word, is_person, singular
from rover_agent.language.structure import Description

# These name the text itself...
_TEXT_NAMES = frozenset(
    {"text", "word", "writing", "lettering", "number", "code", "inscription", "line"}
    | {"serial number", "part number", "lot number", "phone number"}
)
# ...and these little more, so that the text may stand for one whose own box was missed.
_SIGN_NAMES = frozenset(
    {"sign", "signboard", "signpost", "label", "tag", "sticker", "plate", "title", "heading"}
    | {"headline", "caption", "notice", "banner", "poster", "billboard", "price", "name", "logo"}
)
_CODE_NAMES = ("barcode", "bar code", "qr code")

_QUOTED = re.compile(
    r'"(?P<double>[^"]+)"|\u201c(?P<curly>[^\u201d]+)\u201d'
    r"|(?<!\w)['\u2018](?P<single>.+?)['\u2019](?!\w)"
)
_THAT = r"(?:(?:that|which) (?:is |are )?)?"
# Whatever follows these is the text.
_SAYS = re.compile(
    rf"(?:^|,? ){_THAT}(?:says?|said|saying|titled|entitled)\b:? "
    r"|,? (?:that|which) reads?\b:? "
    r"|(?:^|,? (?:with|showing|containing) )the word:? ",
    re.IGNORECASE,
)
# After these, it must stand out by quotes, capitals or digits: a man may be reading a book.
_MAY_SAY = re.compile(
    rf"(?:^|,? ){_THAT}(?:reads?|reading|marked|labell?ed|stamped|numbered)(?: as)?:? "
    r"|,? with (?:the |a )?(?:(?:serial|part|lot) number|(?:(?:number|licen[cs]e) )?plate"
    r"|number|label|(?:bar ?|qr )?code):? "
    r"|(?:^|,? (?:with|showing|containing) )(?:the )?(?:text|words?|title|inscription):? ",
    re.IGNORECASE,
)
# A code follows its own name directly.
_CODE_AFTER_NAME = re.compile(
    r"(?:^|(?<=\s))(?:(?:serial|part|lot) number|(?:number|licen[cs]e) plate|(?:bar ?|qr )code)"
    r"(?=:? )",
    re.IGNORECASE,
)
_WRITTEN_ON_IT = re.compile(
    r",? with (?:the (?:words?|text) )?(?P<text>.+?) (?:written|printed|stamped) on (?:it|them)\b",
    re.IGNORECASE,
)
_ON_IT = re.compile(r"^ ?(?:(?:written|printed) )?on (?:it|them)\b", re.IGNORECASE)
# Where words in lower case stop being the text, and speak of the thing again.
_AFTER_TEXT = re.compile(
    r"(?: (?:(?:written|printed) )?on (?:it|them)| (?:is|are) there"
    r"| in (?:image \d+|(?:the|any|this|my) (?:image|photo|picture|video)s?))*[?.!]*$",
    re.IGNORECASE,
)
# Any other word after a text in capitals or digits belongs to it, as in "50% off".
_GOES_ON = re.compile(
    r"[?.!,]|$| (?:on|in|at|near|next|left|right|to the|above|below|under|behind|beside|between|by"
    r"|and|or|but|with|without|that|which|is|are|was|were|holding|wearing|written|printed)\b"
)
_NEGATION = re.compile(r"(?:\bnot|n't|\bnever)$", re.IGNORECASE)


class Inscription(NamedTuple):
    """A query's words around the text that it asks for, without those that introduce it."""

    before: str
    text: str
    after: str


def split_inscription(query: str) -> Inscription | None:
    """Return the parts of a query whose spaces are single, or None if it asks for no text."""
    for split in (_written_on_it, _after_a_verb, _after_a_name, _quoted_beside_a_sign):
        found = split(query)
        if found and any(map(str.isalnum, found.text)):
            # What a thing does not say cannot be checked: a reader misses too much.
            return None if _NEGATION.search(found.before) else found
    return None


def _written_on_it(query: str) -> Inscription | None:
    if (found := _WRITTEN_ON_IT.search(query)) is None:
        return None
    quoted = _QUOTED.fullmatch(found["text"])
    text = _inside(quoted) if quoted else found["text"]
    is_vague = not quoted and re.fullmatch(
        r"(?:some(?:thing)?|no(?:thing)?|an?|words|text)\b.*", text
    )
    return None if is_vague else Inscription(query[: found.start()], text, query[found.end() :])


def _after_a_verb(query: str) -> Inscription | None:
    for verb, may_be_plain in ((_SAYS, True), (_MAY_SAY, False)):
        for found in verb.finditer(query):
            before = query[: found.start()]
            # A woman who is saying goodbye is speaking.
            is_printed = may_be_plain and not (before and is_person(before.split()[-1].lower()))
            if parts := _leading_text(query[found.end() :], may_be_plain=is_printed):
                return Inscription(before, *parts)
    return None


def _after_a_name(query: str) -> Inscription | None:
    if (found := _CODE_AFTER_NAME.search(query)) is None:
        return None
    parts = _leading_text(query[found.end() :].lstrip(": "), may_be_plain=False)
    return Inscription(query[: found.end()], *parts) if parts else None


def _quoted_beside_a_sign(query: str) -> Inscription | None:
    """As in 'the "EXIT" sign'. Other quotes may only set off a name."""
    if (found := _QUOTED.search(query)) is None:
        return None
    before = query[: found.start()].rstrip()
    after = query[found.end() :]
    neighbours = [*before.split()[-1:], *after.split()[:1]]
    is_beside = any(is_sign(word.lower().strip("?.!,:")) for word in neighbours)
    return Inscription(before, _inside(found), after) if is_beside else None


def _leading_text(words: str, *, may_be_plain: bool) -> tuple[str, str] | None:
    """The text at the start of `words`, and the rest."""
    if quoted := _QUOTED.match(words):
        return _inside(quoted), _ON_IT.sub("", words[quoted.end() :])
    text = " ".join(takewhile(_stands_out, words.split()))
    text = text.rstrip("?.!,")
    is_more_than_an_article = text not in ("A", "I") or text == words.rstrip("?.!")
    if text and is_more_than_an_article and _GOES_ON.match(words[len(text) :]):
        return text, _ON_IT.sub("", words[len(text) :])
    if not may_be_plain:
        return None
    ending = _AFTER_TEXT.search(words)
    assert ending is not None
    return words[: ending.start()], _ON_IT.sub("", ending[0])


def _stands_out(word: str) -> bool:
    return not any(map(str.islower, word)) or any(map(str.isdigit, word))


def _inside(quoted: re.Match[str]) -> str:
    return quoted["double"] or quoted["curly"] or quoted["single"]


def is_text(thing: str) -> bool:
    """Return whether a name says no more than that something is printed."""
    return not thing or singular(thing) in _TEXT_NAMES


def is_sign(thing: str) -> bool:
    """Return whether a thing is little more than its text."""
    return is_text(thing) or is_code(thing) or head_word(thing) in _SIGN_NAMES


def is_code(thing: str) -> bool:
    return singular(thing) in _CODE_NAMES


def inscribed(whole: Description, before: Description, text: str) -> Description:
    """Return `whole` with the text on the thing that was named last `before` it, or on a sign."""
    at = min(len(before.relations), len(whole.relations)) - 1
    if at < 0 or (whole.thing and is_sign(whole.thing)):
        return _saying(whole, text)
    relations = list(whole.relations)
    *first, last = relations[at].others
    relations[at] = replace(relations[at], others=(*first, _saying(last, text)))
    return replace(whole, relations=tuple(relations))


def _saying(description: Description, text: str) -> Description:
    thing = "" if is_text(description.thing) else description.thing
    return replace(description, thing=thing, text=text)


def with_texts(description: Description, change: Callable[[str], str]) -> Description:
    """Return the description with `change` applied to its text, and to those of its others."""
    relations = tuple(
        replace(relation, others=tuple(with_texts(other, change) for other in relation.others))
        for relation in description.relations
    )
    text = description.text and change(description.text)
    return replace(description, relations=relations, text=text)
