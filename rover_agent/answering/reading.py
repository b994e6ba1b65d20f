"""What is printed on a thing, or anywhere in the pictures."""

from collections.abc import Sequence

from rover_agent.answering.lookup import Lookup, grouped_by_source
from rover_agent.answering.plans import Plan
from rover_agent.answering.wording import MAX_CITED, MAX_LISTED, Draft, file_name, named
from rover_agent.evidence import Answer, Evidence
from rover_agent.language.inscriptions import is_code, is_sign, is_text
from rover_agent.language.structure import Description
from rover_agent.memory import UNREAD, Filters, holds
from rover_agent.perception.lines import CODE_LABEL
from rover_agent.quoting import quoted

# More lines than this are not fetched for one answer.
_MOST_LINES = 1000


def what_it_says(plan: Plan, lookup: Lookup) -> Answer:
    """Answer "What does the label say?". The value lists the lines, in reading order."""
    (thing,) = plan.things or (Description(""),)
    everything = lookup.session.lines(lookup.filters, _MOST_LINES)
    if (is_text(thing.thing) or is_code(thing.thing)) and thing.is_plain:
        lines = everything.hits
        if is_code(thing.thing):
            lines = [line for line in lines if line.label == CODE_LABEL]
        draft = Draft(unexamined=everything.unexamined)
        # A price or a serial number is one of the lines, and nothing has told which.
        is_all_meant = is_code(thing.thing) or "number" not in thing.thing
        return _quoting(draft, "The text", lines, sure=is_all_meant and not everything.unexamined)

    outcome = lookup.some(thing)
    draft = Draft([outcome], everything.unexamined)
    on_each = [(hit, _lines_on(hit, lookup)) for hit in outcome.hits[:MAX_LISTED]]
    inscribed = [(hit, lines) for hit, lines in on_each if lines]
    if inscribed:
        lines = list({line.id: line for _, own in inscribed for line in own}.values())
        is_sure = all(hit.sure for hit, _ in inscribed) and not everything.unexamined
        return _quoting(draft, f"The text on the {named(thing)}", lines, sure=is_sure)
    if is_sign(thing.thing) and everything.hits:
        draft.say(f"No {named(thing)} was made out around any text.")
        return _quoting(draft, "The text", everything.hits, sure=False)
    return _quoting(draft, f"The text on the {named(thing)}", [], sure=False)


def _lines_on(hit: Evidence, lookup: Lookup) -> list[Evidence]:
    session = lookup.session
    frame_ids = tuple(found.frame_id for found in session.objects([hit.id]).values())
    lines = session.lines(Filters(frame_ids=frame_ids)).hits
    return [line for line in lines if holds(hit.box, line.box)]


def _quoting(draft: Draft, subject: str, lines: Sequence[Evidence], *, sure: bool) -> Answer:
    if not lines:
        if draft.lacks(UNREAD):
            draft.say(f"Unsure: {subject.lower()} is unknown.")
        else:
            draft.say(f"Not seen: {subject.lower()} could not be made out. This is not sure.")
        return draft.answer([], sure=False)
    shown = lines[:MAX_CITED]
    is_sure = sure and all(line.sure for line in shown) and len(shown) == len(lines)
    places = [
        f"in {file_name(source)}: {', '.join(_quoted(draft, line) for line in own)}"
        for source, own in grouped_by_source(shown).items()
    ]
    opening = subject if is_sure else f"Unsure: {subject[0].lower()}{subject[1:]}"
    draft.say(f"{opening} reads, {'; '.join(places)}.")
    if len(shown) < len(lines):
        draft.say("More lines are left out. Name one picture.")
    return draft.answer([line.text or "" for line in shown], sure=is_sure)


def _quoted(draft: Draft, line: Evidence) -> str:
    doubt = "" if line.sure else " (perhaps misread)"
    return draft.citing(f"{quoted(line.text or '')}{doubt}", [line])
