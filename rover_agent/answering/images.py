"""Which images show some things and not others, and which are remembered at all."""

from collections.abc import Mapping, Sequence

from rover_agent.answering.lookup import Lookup, Outcome, hits_of
from rover_agent.answering.plans import Plan
from rover_agent.answering.wording import AnswerValue, Draft, all_named, named, not_seen
from rover_agent.evidence import Answer, Evidence
from rover_agent.memory import kinds_in_words


def showing(plan: Plan, lookup: Lookup) -> Answer:
    """Answer whether any, how many or which images show the plan's things and not its others."""
    if not plan.things and not plan.without:
        return _remembered(plan, lookup)
    wanted = [lookup.every(thing) for thing in plan.things]
    unwanted = [lookup.every(thing) for thing in plan.without]
    outcomes = [*wanted, *unwanted]
    is_settled = all(outcome.is_settled for outcome in outcomes)
    # An unsure hit keeps its image off the list too, and the answer is then not settled.
    excluded = {hit.source for hit in hits_of(unwanted)}
    is_absence_sure = all(outcome.is_settled for outcome in unwanted)
    candidates = _sureness(wanted, plan.either) if wanted else dict.fromkeys(lookup.sources(), True)
    sureness = {
        source: is_sure and is_absence_sure
        for source, is_sure in candidates.items()
        if source not in excluded
    }
    subject = _subject(plan)
    if not sureness and not wanted:
        return _none_lacks(plan, unwanted, is_settled)
    if not sureness:
        return not_seen(subject, _value(plan, []), outcomes, sure=is_settled)

    hits = [hit for hit in hits_of(wanted) if hit.source in sureness]
    draft = Draft(outcomes)
    if plan.form == "exists_together":
        certain = [source for source in sureness if sureness[source]]
        opening = "Yes:" if certain else "Unsure: perhaps"
        draft.say(f"{opening} {subject}, in {draft.places(hits, certain or list(sureness))}.")
        return draft.answer(True, sure=bool(certain))
    sources = say_which(draft, subject, sureness, hits)
    if all(sureness.values()) and not is_settled:
        draft.say("Others may show it too faintly to tell.")
    return draft.answer(_value(plan, sources), sure=is_settled)


def say_which(
    draft: Draft, subject: str, sureness: Mapping[str, bool], hits: Sequence[Evidence]
) -> list[str]:
    """Say which sources show `subject`, and return them, the sure ones first."""
    certain = [source for source in sureness if sureness[source]]
    doubtful = [source for source in sureness if not sureness[source]]
    total = _images(len(sureness))
    if not certain:
        draft.say(f"Unsure: {total} may show {subject}: {draft.places(hits, doubtful)}.")
        return doubtful
    verb = "shows" if len(sureness) == 1 else "show"
    how_sure = f", {len(certain):,} of them for sure" if doubtful else ""
    draft.say(f"{total} {verb} {subject}{how_sure}: {draft.places(hits, certain)}.")
    if doubtful:
        draft.say(f"Unsure: {draft.places(hits, doubtful)}.")
    return certain + doubtful


def _none_lacks(plan: Plan, unwanted: Sequence[Outcome], is_settled: bool) -> Answer:
    subject = all_named(plan.without, either=True)
    draft = Draft(unwanted)
    draft.say(f"Not seen: no remembered image is without {subject}.")
    if not is_settled:
        draft.say("This is not sure.")
    return draft.answer(_value(plan, []), sure=is_settled)


def _images(count: int) -> str:
    return "1 image" if count == 1 else f"{count:,} images"


def _sureness(outcomes: Sequence[Outcome], either: bool) -> dict[str, bool]:
    """The sources that show all of the things, or any, each with whether that is sure."""
    combine = set.union if either else set.intersection
    shown = combine(*({hit.source for hit in outcome.hits} for outcome in outcomes))
    certain = combine(*({hit.source for hit in one.hits if hit.sure} for one in outcomes))
    return {hit.source: hit.source in certain for hit in hits_of(outcomes) if hit.source in shown}


def _subject(plan: Plan) -> str:
    absent = " and ".join(f"no {named(thing)}" for thing in plan.without)
    present = all_named(plan.things, either=plan.either)
    return f"{present} but {absent}" if present and absent else present or absent


def _value(plan: Plan, sources: list[str]) -> AnswerValue:
    if plan.form == "exists_together":
        return bool(sources)
    return len(sources) if plan.form == "count_images" else sources


def _remembered(plan: Plan, lookup: Lookup) -> Answer:
    listing = lookup.session.listing(lookup.filters)
    sources = [one.source for one in listing]
    draft = Draft()
    if sources:
        draft.say(f"I remember {kinds_in_words(listing)}: {draft.places([], sources)}.")
    else:
        draft.say(f"I remember no {plan.medium or 'source'}s.")
    return draft.answer(_value(plan, sources), sure=True)
