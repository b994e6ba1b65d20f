"""Plans for English questions, from their wording alone."""

import re
from dataclasses import replace

from rover_agent.answering.english import is_name
from rover_agent.answering.numbers import AMOUNT, NUMBER, bounds_of
from rover_agent.answering.plans import ABOUT_WHOLE_IMAGES, COUNTING, Form, Medium, Plan
from rover_agent.answering.subjects import (
    Describe,
    Subjects,
    bare_name,
    excludes_something,
    subject_and_claim,
    things_in,
    wanted_and_unwanted,
)
from rover_agent.language.inflection import singular
from rover_agent.language.parsing import parse
from rover_agent.language.phrasing import pick_phrase
from rover_agent.language.pictures import says_where_it_hangs
from rover_agent.language.reader import NOUNS, Reader
from rover_agent.language.structure import Description
from rover_agent.language.tokens import tokenize

_IMAGES = r"(?:image|photo|photograph|picture|pic|shot|video|clip)s?"
_SOURCES = rf"(?:remembered )?(?P<medium>{_IMAGES}|files?|sources?)"
_THESE = r"(?:(?:all|any|one) (?:of )?)?(?:(?:the|this|that|these|those|my|your|our) )?"
_WHICH = rf"(?:(?:in )?(?:which|what) (?:of )?|(?:list|find|show|show me) ){_THESE}{_SOURCES}"
_HOW_MANY = rf"(?:in )?how many (?:of )?{_THESE}{_SOURCES}"
_ANY = rf"(?:(?:is|are) there (?:an?|any) |(?:does|do) {_THESE}){_SOURCES}"
_SHOW = r"(?:shows?|contains?|has|have|includes?|features?)"
_SHOWING = (
    rf"(?:(?:are there )?(?:that |which )?{_SHOW}"
    r"|(?:are there )?(?:with|showing|containing)|of|(?:is|are) there|(?:do|did|can) you see)"
)
_LACKING = (
    rf"(?:(?:that |which )?(?:(?:do|does)(?: not|n't)|not) {_SHOW}|lacks?"
    r"|(?:are there |are |is )?without)"
)
_SEEN = r"(?:have you (?:ever )?seen|(?:do|did|can) you (?:ever )?see)"
_HELD = rf"(?:are there|do (?:you|i|we) (?:remember|have|know)|are remembered|{_SEEN})"
_THERE = (
    rf"(?:(?:are|were|is) (?:there|here|visible|present|shown)|{_HELD}|appear"
    rf"|(?:does|do) (?:{_THESE}{_IMAGES}|image \d+) {_SHOW})"
)
_OBJECTS = r"(?:(?:kinds?|types?|sorts?) of )?(?:object|thing|item)s?"
_PHOTO = rf"(?:image \d+|{_THESE}(?:two )?{_IMAGES}|them|the two)"
_PAIR = rf"(?: (?:between|from|in|since|to|and|with|compared (?:to|with)) {_PHOTO})*"
_CHANGED = r"(?:changed?|different|differs?|moved?|new|missing|gone|(?:dis)?appear(?:ed)?)"
_COMPARING = r"(?P<form>more|fewer|less)"
_THINGS = r"(?P<things>.+)"
_ABSENT = r"(?P<absent>.+)"

_FILLER = re.compile(
    rf"\b(?:(?:in|across|among) {_THESE}(?:remembered )?"
    rf"(?P<whole>{_IMAGES}|memory|collection|footage)(?! of| \d)"
    r"|in total|in all|altogether|anywhere|please|at least one"
    r"|in (?:it|them)(?=\W*$))\b",
    re.IGNORECASE,
)
_CHARACTERS_AHEAD = 80
_EVERY = re.compile(r"(?:all|both|each|every) (?:of )?", re.IGNORECASE)
_NUMBERED = re.compile(r"\bimage (\d{1,9})\b", re.IGNORECASE)
_IN_NUMBERED = re.compile(r" (?:in|on) image \d+\b", re.IGNORECASE)

# The first wording that fits decides.
_WORDINGS: list[tuple[Form, str]] = [
    ("changes", rf"what(?:'s| is| has| have| did)? {_CHANGED}{_PAIR}"),
    ("changes", rf"(?:has|did|is) (?:anything|something) {_CHANGED}{_PAIR}"),
    ("changes", rf"(?:what(?:'s| is| are)|list|spot|find) the (?:difference|change)s?{_PAIR}"),
    ("changes", rf"(?:is|are) there (?:a|any) (?:difference|change)s?{_PAIR}"),
    ("changes", rf"compare {_PHOTO}{_PAIR}|how (?:do|does) {_PHOTO}{_PAIR} differ{_PAIR}"),
    ("contents", rf"what(?:'s| is| {_THERE})|(?:what|which) {_OBJECTS}(?: are| {_THERE})?"),
    ("contents", rf"(?:list|name) (?:everything|(?:all )?{_THESE}{_OBJECTS})(?: you see)?"),
    ("count_contents", rf"how many (?:objects|things|items)(?: are| {_THERE})?"),
    ("commonest", rf"(?:what|which)(?:'s| is| are) the (?:most common|commonest) {_OBJECTS}"),
    ("commonest", rf"(?:what|which) {_OBJECTS} (?:is|are) (?:the )?(?:most common|commonest)"),
    ("which_images", rf"{_WHICH}(?: are| {_HELD})?"),
    ("count_images", rf"{_HOW_MANY}(?: are| {_HELD})?"),
    (
        "count_is",
        rf"(?:(?:is|are|was|were) there|{_SEEN}|(?:does|do) (?:the {_IMAGES}|image \d+) {_SHOW}) "
        rf"(?P<amount>{AMOUNT}) (?!or |to |{NUMBER} |hundred|thousand|dozen)"
        r"(?P<things>.+?)(?: visible| present| here)?",
    ),
    ("most", rf"{_WHICH} {_SHOWING} (?:the most|most|more) (?P<thing>.+)"),
    ("fewest", rf"{_WHICH} {_SHOWING} (?:the )?(?:fewest|least|fewer) (?P<thing>.+)"),
    ("count_images", rf"{_HOW_MANY} (?:{_LACKING} {_ABSENT}|{_SHOWING} {_THINGS})"),
    ("which_images", rf"{_WHICH} (?:{_LACKING} {_ABSENT}|{_SHOWING} {_THINGS})"),
    ("more", rf"(?:are|is) there {_COMPARING} (?P<thing>.+) in image \d+ than (?:in )?image \d+"),
    (
        "more",
        rf"(?:(?:are|were|is) there|{_SEEN}|(?:does|do) {_THESE}{_IMAGES} {_SHOW}) {_COMPARING} "
        r"(?P<thing>.+) than (?:there (?:are|is) )?(?P<rival>.+)",
    ),
    ("most", r"(?:are|were) there more (?P<things>.+ or .+)"),
    ("fewest", r"(?:are|were) there fewer (?P<things>.+ or .+)"),
    ("exists_together", rf"{_ANY} (?:{_LACKING} {_ABSENT}|{_SHOWING} {_THINGS})"),
    (
        "exists",
        rf"(?:(?:is|are|was|were) there|{_SEEN}) (?P<things>.+?)(?: visible| present| here)?",
    ),
    ("exists", rf"does image \d+ {_SHOW} {_THINGS}"),
    ("exists", rf"(?:is|are) {_THINGS} (?:visible|present|there|here)"),
    ("count", rf"how many (?:of the )?(?P<things>.+?) (?:{_THERE}(?P<rest> .+)?|are|were)"),
    ("count", rf"(?:how many(?: of the)?|count(?: all)?) {_THINGS}"),
    ("where", rf"where(?:'s| is| are| was| were| {_SEEN}) {_THINGS}"),
    ("colour", rf"(?:what|which) colou?rs? (?:is|are|was|were) {_THINGS}"),
    ("colour", rf"what(?:'s| is| are) the colou?rs? of {_THINGS}"),
]
_CLAIM = re.compile(r"(?P<verb>is|was|are|were) (?P<text>.+)", re.IGNORECASE)
# No plan can answer these, so a chat model need not be asked for one.
_PLAINLY_OPEN = re.compile(
    r"(?:why|who|whose|describe|explain|read)\b|how (?!many|much|often)"
    r"|what(?:'s| is| are| does| do) (?:the|this|that|in|on|inside|under|behind|near|next to)\b"
    r"(?!.*\b(?:number|count|most|fewest)\b)"
    r"|(?:what colou?rs? |where )?(?:is|are) (?:it|they)\b|is (?:the|this|that)\b",
    re.IGNORECASE,
)


def plan_for(question: str, describe: Describe = parse) -> Plan | None:
    """Return the plan for an English question, or None if its wording is not understood.

    `describe` reads the words of one thing. The plan is "open" if the question plainly needs a
    model to look at the images.
    """
    text = _FILLER.sub(_unless_a_thing, question.replace("\u2019", "'"))
    text = " ".join(text.split()).strip("?.!, ")
    images = tuple(dict.fromkeys(int(number) for number in _NUMBERED.findall(text)))
    if len(images) == 1:
        text = _IN_NUMBERED.sub("", text)
    plan = _worded(text, describe)
    if plan is not None:
        # "What is missing in image 2?" is about both photos.
        if plan.form == "changes" and len(images) == 1:
            return plan
        plan = replace(plan, images=images)
        return plan if plan.is_coherent else None
    return Plan("open") if _PLAINLY_OPEN.match(text) else None


def _unless_a_thing(filler: re.Match[str]) -> str:
    """Drops the filler, but not the start of "in the photo album" or "in the picture on a wall"."""
    rest = filler.string[filler.end() :]
    if not filler["whole"] or not rest.startswith(" "):
        return ""
    ahead = Reader(tokenize(f"{filler['whole']}{rest[:_CHARACTERS_AHEAD]}"))
    is_compound = " " in ahead.take().text
    names_more = ahead.peek().role in NOUNS and is_name(ahead.peek().text)
    is_verb = re.fullmatch(rf"{_SHOW}|differs?|changes?", ahead.peek().text) is not None
    is_thing = is_compound or (names_more and not is_verb) or says_where_it_hangs(ahead)
    return filler[0] if is_thing else ""


def _worded(text: str, describe: Describe) -> Plan | None:
    for form, wording in _WORDINGS:
        if match := re.fullmatch(wording, text, re.IGNORECASE):
            return _plan(form, match.groupdict(""), describe)
    if match := _CLAIM.fullmatch(text):
        return _claim_plan(match["verb"].lower(), match["text"], describe)
    return None


def _plan(form: Form, parts: dict[str, str], describe: Describe) -> Plan | None:
    """`parts` has the named groups of the wording."""
    if parts.get("form", "").lower() in ("fewer", "less"):
        form = "fewer"
    wanted = parts.get("things", "") + parts.get("rest", "")
    if form == "count_is":
        return _amount_plan(parts["amount"], wanted, describe)
    unwanted = parts.get("absent", "")
    if form == "exists" and excludes_something(wanted):
        form = "exists_together"
    if wanted and form in ABOUT_WHOLE_IMAGES:
        wanted, unwanted = wanted_and_unwanted(wanted)
    if "thing" in parts:
        shown = _one_each([parts["thing"], parts.get("rival", "")], describe)
    else:
        shown = things_in(wanted, describe) if wanted else Subjects(())
    absent = things_in(unwanted, describe) if unwanted else Subjects(())
    if shown is None or absent is None:
        return None
    # "Where is the dog looking?" does not ask where the dog is.
    if form == "where" and wanted.endswith("ing") and shown.things[-1].unchecked:
        return None
    medium = _medium(parts.get("medium", ""), is_listing=not shown.things and not absent.things)
    things = tuple(map(_without_pick, shown.things)) if form in COUNTING else shown.things
    return Plan(form, things, shown.either, absent.things, medium=medium)


def _amount_plan(amount: str, text: str, describe: Describe) -> Plan | None:
    """The plan for "Are there two cups?"."""
    shown = things_in(text, describe)
    if shown is None:
        return None
    first, *rest = shown.things
    if not rest:
        return Plan("count_is", (_without_pick(first),), bounds=bounds_of(amount))
    # In "two cups and a fork" only the things are looked for.
    first = replace(first, unchecked=(amount.lower(), *first.unchecked))
    return Plan("exists", (first, *rest), shown.either)


def _without_pick(thing: Description) -> Description:
    """A pick keeps one object of each image. Said of several, its words cannot be checked."""
    if thing.pick is None:
        return thing
    return replace(thing, pick=None, unchecked=(*thing.unchecked, pick_phrase(thing.pick)))


def _one_each(texts: list[str], describe: Describe) -> Subjects | None:
    things = []
    for text in filter(None, texts):
        found = things_in(text, describe)
        if found is None or len(found.things) > 1:
            return None
        things.append(found.things[0])
    return Subjects(tuple(things))


def _medium(word: str, *, is_listing: bool) -> Medium | None:
    """Videos are searched for "which images show a cup" too, but are not listed as images."""
    word = singular(word.lower())
    if word in ("video", "clip"):
        return "video"
    return "photo" if is_listing and re.fullmatch(_IMAGES, word) else None


def _claim_plan(verb: str, text: str, describe: Describe) -> Plan | None:
    """The plan for "Is the sofa red?" or "Is the cup left of the laptop?"."""
    every = _EVERY.match(text)
    read = subject_and_claim(text[every.end() :] if every else text, describe)
    if read is None:
        # Of "Is the cup in the photo?", only "Is the cup" is left.
        thing = bare_name(text)
        return None if thing is None else Plan("exists", (thing,))
    subject, claim = read
    # "Are the cups red?" is about all of them, and one red cup would not settle it.
    is_plural = verb in ("are", "were") and singular(subject.thing) != subject.thing
    if every or (is_plural and not text.lower().startswith(("any ", "some "))):
        return Plan("all_are", (_without_pick(subject), claim))
    if subject.pick:
        return Plan("picked_is", (subject, claim))
    return Plan("exists", (claim,))
