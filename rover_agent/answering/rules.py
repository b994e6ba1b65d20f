"""Plans for English questions, from their wording alone."""

import re
from dataclasses import replace

from rover_agent.answering import patterns
from rover_agent.answering.english import is_name
from rover_agent.answering.numbers import bounds_of
from rover_agent.answering.plans import (
    ABOUT_WHOLE_IMAGES,
    COUNTING,
    NONE_AT_ALL,
    Change,
    Form,
    Medium,
    Plan,
)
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
from rover_agent.language.inscriptions import split_inscription, with_texts
from rover_agent.language.parsing import parse
from rover_agent.language.phrasing import pick_phrase
from rover_agent.language.pictures import says_where_it_hangs
from rover_agent.language.reader import NOUNS, Reader
from rover_agent.language.structure import Description
from rover_agent.language.tokens import tokenize

_CHARACTERS_AHEAD = 80


def needs_computing(question: str) -> bool:
    """Return whether `question` asks for a list, a count, an absence or a change."""
    return patterns.NEEDS_COMPUTING.search(_tidied(question)) is not None


def _tidied(question: str) -> str:
    text = " ".join(question.replace("\u2019", "'").split())
    return patterns.POLITE.sub("", text)


def plan_for(question: str, describe: Describe = parse) -> Plan | None:
    """Return the plan for an English question, or None if its wording is not understood.

    `describe` reads the words of one thing. The plan is "open" if the question plainly needs a
    model to look at the images.
    """
    question = _tidied(question)
    if reading := _reading_plan(question, describe):
        return reading
    inscription = split_inscription(question)
    if inscription is None:
        return _plan_of_words(question, describe)
    # The text may hold any words, so others stand for it while the wording is read.
    masked = f"{inscription.before} {patterns.STAND_IN}{inscription.after}".strip()
    plan = _plan_of_words(masked, describe)
    if plan is None or plan.form == "open":
        return plan
    typed = {patterns.STAND_IN_TEXT: inscription.text}

    def as_typed(things: tuple[Description, ...]) -> tuple[Description, ...]:
        return tuple(with_texts(thing, lambda text: typed.get(text, text)) for thing in things)

    return replace(plan, things=as_typed(plan.things), without=as_typed(plan.without))


def _reading_plan(question: str, describe: Describe) -> Plan | None:
    """The plan for "What does the label say?"."""
    images = tuple(dict.fromkeys(int(number) for number in patterns.NUMBERED.findall(question)))
    text = patterns.FILLER.sub(_unless_a_thing, patterns.IN_NUMBERED.sub("", question))
    text = " ".join(text.split()).strip("?.!, ")
    for wording in patterns.READINGS:
        if match := re.fullmatch(wording, text, re.IGNORECASE):
            parts = match.groupdict("")
            words = parts["thing"] or parts.get("field", "")
            if not words or patterns.WHOLE_PICTURE.fullmatch(words):
                return Plan("reading", images=images)
            thing = describe(words)
            if parts.get("field") and parts["thing"]:
                # Which of the thing's lines is its title, or its number, is not known.
                thing = replace(thing, unchecked=(parts["field"].lower(), *thing.unchecked))
            return Plan("reading", (thing,), images=images)
    return None


def _plan_of_words(question: str, describe: Describe) -> Plan | None:
    in_all = patterns.IN_ALL.search(question)
    text = patterns.FILLER.sub(_unless_a_thing, patterns.IN_ALL.sub("", question))
    text = " ".join(text.split()).strip("?.!, ")
    images = tuple(dict.fromkeys(int(number) for number in patterns.NUMBERED.findall(text)))
    in_several = patterns.IN_SEVERAL.search(text)
    in_named = patterns.IN_NUMBERED if len(images) == 1 else patterns.IN_SEVERAL
    text = in_named.sub("", text)
    plan = _worded(text, describe)
    if plan is None:
        return Plan("open") if patterns.PLAINLY_OPEN.match(text) else None
    if _is_about_videos(question):
        plan = replace(plan, medium="video")
    if plan.form == "changes":
        images = _earlier_first(images, text)
    plan = replace(plan, images=images)
    if in_all:
        plan = _for_all_images(plan, in_all["quantifier"].lower())
    elif in_several and in_several["joint"].lower() == "and":
        plan = _for_all_images(plan, "both")
    return plan if plan is not None and plan.is_coherent else None


def _is_about_videos(question: str) -> bool:
    """Whether words such as "in the video" are among those that the wordings do not see."""
    fillers = patterns.FILLER.finditer(question)
    words = [one["whole"] or "" for one in fillers if not _unless_a_thing(one)]
    words += [one["medium"] for one in patterns.IN_ALL.finditer(question)]
    return any(_medium(word, is_listing=False) == "video" for word in words)


def _earlier_first(images: tuple[int, ...], text: str) -> tuple[int, ...]:
    # "What is missing in image 2?" is about both photos.
    if len(images) == 1:
        return ()
    return images[::-1] if patterns.EARLIER_LAST.search(text) else images


def _for_all_images(plan: Plan, quantifier: str) -> Plan | None:
    """The plan for a question that ends in words such as "in every photo"."""
    if plan.bounds == NONE_AT_ALL:
        return plan
    if plan.form in ("exists", "exists_together", "count_is"):
        return replace(plan, form="every_image")
    # "How many cups are in all photos?" asks for one total, and "in each photo" does not.
    is_total = plan.form in (*COUNTING, "where") and quantifier in ("all", "both")
    return plan if is_total or plan.form in ("all_are", "colour", "changes") else None


def _unless_a_thing(filler: re.Match[str]) -> str:
    """Drops the filler, but not the start of "in the photo album" or "in the picture on a wall"."""
    rest = filler.string[filler.end() :]
    if not filler["whole"] or not rest.startswith(" "):
        return ""
    ahead = Reader(tokenize(f"{filler['whole']}{rest[:_CHARACTERS_AHEAD]}"))
    is_compound = " " in ahead.take().text
    names_more = ahead.peek().role in NOUNS and is_name(ahead.peek().text)
    is_verb = re.fullmatch(rf"{patterns.SHOW}|differs?|changes?", ahead.peek().text) is not None
    is_thing = is_compound or (names_more and not is_verb) or says_where_it_hangs(ahead)
    return filler[0] if is_thing else ""


def _worded(text: str, describe: Describe) -> Plan | None:
    for form, wording in patterns.WORDINGS:
        if match := re.fullmatch(wording, text, re.IGNORECASE):
            return _plan(form, match.groupdict(""), describe)
    if match := patterns.CLAIM.fullmatch(text):
        return _claim_plan(match["verb"].lower(), match["text"], describe)
    return None


def _plan(form: Form, parts: dict[str, str], describe: Describe) -> Plan | None:
    """`parts` has the named groups of the wording."""
    if parts.get("form", "").lower() in ("fewer", "less"):
        form = "fewer"
    wanted = parts.get("things", "") + parts.get("rest", "")
    unwanted = parts.get("absent", "")
    if form == "count" and (different := patterns.DIFFERENT.match(wanted)):
        form = "count_distinct"
        wanted = wanted[different.end() :]
    if form == "count_is" and unwanted:
        return _absence_plan(unwanted, describe)
    if form == "count_is":
        return _amount_plan(parts["amount"], wanted, describe)
    if form == "on_side":
        return _side_plan(parts["verb"], wanted, parts["side"], describe)
    if form == "exists" and excludes_something(wanted):
        form = "exists_together"
    if wanted and form in ABOUT_WHOLE_IMAGES:
        return _images_plan(form, wanted, parts.get("medium", ""), describe)
    return _things_plan(form, wanted, unwanted, parts, describe)


def _images_plan(form: Form, text: str, medium: str, describe: Describe) -> Plan | None:
    """The plan for images that show "a cup but no fork", or "at least two cups"."""
    parts = {"medium": medium}
    if amount := re.match(patterns.AMOUNT_OF, text, re.IGNORECASE):
        wanted, unwanted = wanted_and_unwanted(text[amount.end() :])
        plan = _things_plan(form, wanted, unwanted, parts, describe)
        if plan is not None and len(plan.things) == 1:
            thing = _without_pick(plan.things[0])
            return replace(plan, things=(thing,), bounds=bounds_of(amount["amount"]))
    wanted, unwanted = wanted_and_unwanted(text)
    return _things_plan(form, wanted, unwanted, parts, describe)


def _things_plan(
    form: Form, wanted: str, unwanted: str, parts: dict[str, str], describe: Describe
) -> Plan | None:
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
    # "List the ingredients" asks for something to be read.
    if "command" in parts and not all(bare_name(thing.thing) for thing in shown.things):
        return None
    medium = _medium(parts.get("medium", ""), is_listing=not shown.things and not absent.things)
    things = tuple(map(_without_pick, shown.things)) if form in COUNTING else shown.things
    return Plan(
        form,
        things,
        shown.either,
        absent.things,
        medium=medium,
        lacks_either=unwanted.lower().startswith("both "),
        change=_change(parts.get("change", "")),
    )


def _change(words: str) -> Change | None:
    for change, wording in patterns.CHANGES.items():
        if re.fullmatch(wording, words, re.IGNORECASE):
            return change
    return None


def _absence_plan(text: str, describe: Describe) -> Plan | None:
    """The plan for "Is there no cup?" or "Is there neither a cup nor a mug?"."""
    # "No cup but a fork" also asks for something to be there.
    if re.search(r"\bbut\b|\band (?!no\b)", text, re.IGNORECASE):
        return None
    wanted, unwanted = wanted_and_unwanted(text)
    absent = things_in(unwanted or wanted, describe)
    if absent is None:
        return None
    return Plan("count_is", tuple(map(_without_pick, absent.things)), bounds=NONE_AT_ALL)


def _side_plan(verb: str, text: str, side: str, describe: Describe) -> Plan | None:
    """The plan for "Are the cups on the left?", or for "Is the cup?", which one cup settles."""
    every = patterns.EVERY.match(text)
    shown = _one_each([text[every.end() :] if every else text], describe)
    if shown is None:
        return None
    # In "Is the fork near the cup on the left?", the side may be the cup's.
    if shown.things[0].relations:
        return _claim_plan(verb.lower(), f"{text} {side}", describe)
    thing = replace(_without_pick(shown.things[0]), pick=parse(f"thing {side}").pick)
    return Plan("on_side", (thing,), either=verb.lower() == "is" and not every)


def _amount_plan(amount: str, text: str, describe: Describe) -> Plan | None:
    """The plan for "Are there two cups?"."""
    shown = things_in(text, describe)
    if shown is None:
        return None
    if len(shown.things) == 1:
        return Plan("count_is", (_without_pick(shown.things[0]),), bounds=bounds_of(amount))
    # In "two cups and a fork" only the things are looked for.
    things = (replace(one, unchecked=(amount.lower(), *one.unchecked)) for one in shown.things)
    return Plan("exists", tuple(things), shown.either)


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
    if word in ("video", "clip", "footage"):
        return "video"
    return "photo" if is_listing and re.fullmatch(patterns.IMAGES, word) else None


def _claim_plan(verb: str, text: str, describe: Describe) -> Plan | None:
    """The plan for "Is the sofa red?" or "Is the cup left of the laptop?"."""
    every = patterns.EVERY.match(text)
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
