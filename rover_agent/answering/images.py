"""Which images show some things and not others, and which are remembered at all."""

from collections.abc import Mapping, Sequence

from rover_agent.answering.lookup import Lookup, Outcome, grouped_by_source, hits_of
from rover_agent.answering.plans import Bounds, Plan
from rover_agent.answering.sides import doubting_other_side
from rover_agent.answering.wording import AnswerValue, Draft, all_named, named, not_seen, verdict
from rover_agent.evidence import Answer, Evidence
from rover_agent.memory import kinds_in_words


def showing(plan: Plan, lookup: Lookup) -> Answer:
    """Answer whether any, all, how many or which images show some things and not others."""
    if not plan.things and not plan.without:
        return _remembered(plan, lookup)
    search = lookup.counted_in_each if plan.bounds else lookup.every
    wanted = [doubting_other_side(search(thing), lookup) for thing in plan.things]
    unwanted = [doubting_other_side(lookup.every(thing), lookup) for thing in plan.without]
    outcomes = [*wanted, *unwanted]
    is_settled = all(outcome.is_settled for outcome in outcomes)
    # An unsure hit keeps its image off the list too, and the answer is then not settled.
    excluded = _sureness(unwanted, either=not plan.lacks_either) if unwanted else {}
    is_absence_sure = all(outcome.is_settled for outcome in unwanted)
    sureness = {
        source: is_sure and is_absence_sure
        for source, is_sure in _candidates(plan, wanted, lookup).items()
        if source not in excluded
    }
    subject = _subject(plan)
    if plan.form == "every_image":
        return _all_show(subject, outcomes, sureness, lookup.sources())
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


def _candidates(plan: Plan, wanted: Sequence[Outcome], lookup: Lookup) -> dict[str, bool]:
    """The sources that show what is wanted, each with whether that is sure."""
    if not wanted:
        return dict.fromkeys(lookup.sources(), True)
    if plan.bounds:
        return _within_bounds(plan.bounds, wanted[0], lookup.sources())
    return _sureness(wanted, plan.either)


def _within_bounds(bounds: Bounds, outcome: Outcome, sources: Sequence[str]) -> dict[str, bool]:
    groups = grouped_by_source(outcome.hits)
    sureness = {}
    for source in sources:
        hits = groups.get(source, [])
        if bounds.allow(len(hits)):
            has_enough = bounds.most is None and sum(hit.sure for hit in hits) >= bounds.least
            sureness[source] = outcome.is_settled or has_enough
    return sureness


def _all_show(
    subject: str, outcomes: Sequence[Outcome], sureness: Mapping[str, bool], sources: Sequence[str]
) -> Answer:
    """Answer "Do all photos show a cup?". One that does not decides."""
    is_settled = all(outcome.is_settled for outcome in outcomes)
    if not sources:
        return not_seen(subject, False, outcomes, sure=is_settled)
    failing = [source for source in sources if source not in sureness]
    draft = Draft(outcomes)
    is_decided = is_settled if failing else all(sureness.values())
    is_sure = is_decided and draft.is_all_checked
    hits = hits_of(outcomes)
    share = f"{len(sureness):,} of {_images(len(sources))}"
    places = f": {draft.places(hits, list(sureness))}" if sureness else ""
    draft.say(f"{verdict(not failing, sure=is_sure)}: I see {subject} in {share}{places}.")
    if failing:
        draft.say(f"Not so in {draft.places([], failing)}.")
    return draft.answer(not failing, sure=is_sure)


def _none_lacks(plan: Plan, unwanted: Sequence[Outcome], is_settled: bool) -> Answer:
    subject = all_named(plan.without, either=True)
    draft = Draft(unwanted)
    draft.say(f"{draft.absence}: no image that was searched is without {subject}.")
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
    conjunction = " or " if plan.lacks_either else " and "
    absent = conjunction.join(f"no {named(thing)}" for thing in plan.without)
    present = all_named(plan.things, either=plan.either)
    if plan.bounds:
        present = f"{plan.bounds.in_words()} ({present})"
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
