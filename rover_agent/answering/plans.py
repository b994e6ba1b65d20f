"""Which questions can be computed from evidence, and what to look up for them."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

from rover_agent.answering.english import plain_name

Form = Literal["exists", "exists_together", "count", "count_images", "which_images", "where"]

_IMAGES = r"(?:image|photo|photograph|picture|pic|shot|video|clip)s?"
_THESE = r"(?:(?:all|any|one) (?:of )?)?(?:(?:the|this|that|these|those|my|your|our) )?"
_SHOWING = (
    r"(?:(?:are there )?(?:that |which )?(?:shows?|contains?|has|have|includes?|features?)"
    r"|(?:are there )?(?:with|showing|containing)|of|(?:is|are) there|(?:do|did|can) you see)"
)
_SEEN = r"(?:have you (?:ever )?seen|(?:do|did|can) you (?:ever )?see)"
_BESIDE = "(?:near|next to|beside|by|close to)"
_FILLER = re.compile(
    rf"\b(?:(?:in|across|among) {_THESE}(?:remembered )?"
    rf"(?:{_IMAGES}|memory|collection|footage)(?! of)"
    r"|in total|in all|altogether|anywhere|please|at least one)\b"
)
# The first wording that fits decides. Its groups hold the things that are asked about.
_FORMS: list[tuple[Form, str]] = [
    ("count_images", rf"(?:in )?how many (?:of )?{_THESE}{_IMAGES} {_SHOWING} (.+)"),
    ("which_images", rf"(?:in )?(?:which|what) (?:of )?{_THESE}{_IMAGES} {_SHOWING} (.+)"),
    ("which_images", rf"(?:list|find|show|show me) {_THESE}{_IMAGES} {_SHOWING} (.+)"),
    ("exists_together", rf"(?:is|are) there (?:an?|any) {_IMAGES} {_SHOWING} (.+)"),
    ("exists_together", rf"(?:does|do) {_THESE}{_IMAGES} {_SHOWING} (.+)"),
    ("exists", rf"(?:(?:is|are|was|were) there|{_SEEN}) (.+?)(?: visible| present)?"),
    ("exists", r"(?:is|are) (.+) (?:visible|present)"),
    (
        "count",
        rf"how many (.+?)(?: (?:are|were)(?: there| visible)?| {_SEEN}| appear)( {_BESIDE} .+)?",
    ),
    ("count", r"(?:how many|count(?: all)?) (.+)"),
    ("where", rf"where(?:'s| is| are| was| were| {_SEEN}) (.+)"),
]
_NEAR = re.compile(f" {_BESIDE} ")
_WITHOUT = re.compile(r",? (?:(?:but|and) (?:not|no|without)|without) ")


class Thing(NamedTuple):
    """What a question asks about: "cup", or "cup near laptop"."""

    name: str
    near: str | None = None

    def __str__(self) -> str:
        return f"{self.name} near {self.near}" if self.near else self.name


@dataclass(frozen=True)
class Plan:
    form: Form
    things: tuple[Thing, ...]
    # Whether one of the things is enough.
    either: bool
    without: tuple[Thing, ...]


def _things(text: str) -> tuple[Thing, ...] | None:
    things = []
    for part in re.split(r",? (?:and|or) |, ", text):
        names = [plain_name(name) for name in _NEAR.split(part, maxsplit=1)]
        if names[0] is None or None in names:
            return None
        things.append(Thing(names[0], *names[1:]))
    return tuple(things)


def plan_for(question: str) -> Plan | None:
    """Return what to look up for `question`, or None if it needs a model.

    A question about actions, attributes or relations other than nearness needs one.
    """
    text = question.lower().replace("\u2019", "'")
    text = _FILLER.sub("", text)
    text = " ".join(text.split()).strip("?.!, ")
    for form, wording in _FORMS:
        if match := re.fullmatch(wording, text):
            subject = "".join(match.groups(""))
            return _plan(form, subject)
    return None


def _plan(form: Form, subject: str) -> Plan | None:
    wanted, *excluded = _WITHOUT.split(subject, maxsplit=1)
    either = " or " in wanted
    if either and " and " in wanted:
        return None
    # "A man without a hat" is about the man; only whole images can lack a thing.
    if excluded and form in ("exists", "count", "where"):
        return None
    things = _things(wanted)
    without = _things(excluded[0]) if excluded else ()
    if things is None or without is None:
        return None
    return Plan(form, things, either, without)
