"""Counts, and comparisons between them."""

from collections.abc import Sequence
from typing import NamedTuple

from rover_agent.answering.lookup import Lookup, Outcome, distinct, grouped_by_source, hits_of
from rover_agent.answering.plans import Plan
from rover_agent.answering.wording import (
    IN_EACH_PHOTO,
    MAX_CITED,
    MAY_BE_MORE,
    Draft,
    all_named,
    file_name,
    listed,
    named,
    not_seen,
    verdict,
)
from rover_agent.evidence import Answer, Evidence, most_at_once


class _Tally(NamedTuple):
    """One side of a comparison."""

    name: str
    hits: list[Evidence]


def count(plan: Plan, lookup: Lookup) -> Answer:
    """Answer "How many cups are there?" with the number of hits that a search lists."""
    outcomes = [lookup.counted(thing) for thing in plan.things]
    hits = distinct(hits_of(outcomes))
    is_settled = all(outcome.is_settled for outcome in outcomes)
    subject = all_named(plan.things, either=plan.either)
    if not hits:
        return not_seen(subject, 0, outcomes, sure=is_settled)
    draft = Draft(outcomes)
    opening = "I count" if any(hit.sure for hit in hits) else "Unsure: I count"
    draft.say(f"{opening} {_amount(_Tally(subject, hits))}, in {draft.places(hits)}.")
    _say_limits(draft, hits, is_settled)
    fewest = max(1, most_at_once(hits))
    if len({hit.source for hit in hits}) > 1 and fewest < len(hits):
        draft.say(f"So these are sightings, of {fewest:,} to {len(hits):,} different ones.")
    return draft.answer(len(hits), sure=is_settled)


def count_distinct(plan: Plan, lookup: Lookup) -> Answer:
    """Answer "How many different chairs are there?" with an estimate and its bounds."""
    outcomes = [lookup.every(thing) for thing in plan.things]
    hits = {hit.id: hit for hit in hits_of(outcomes)}
    is_settled = all(outcome.is_settled for outcome in outcomes)
    subject = all_named(plan.things, either=plan.either)
    if not hits:
        return not_seen(subject, 0, outcomes, sure=is_settled)
    counted = lookup.session.count_distinct(list(hits.values()))
    is_sure = is_settled and counted.at_least == counted.at_most
    draft = Draft(outcomes)
    opening = "I count" if is_sure else "Unsure: I count about"
    places = draft.places(hits[group[0]] for group in counted.groups)
    draft.say(f"{opening} {counted.estimate:,} different ({subject}), in {places}.")
    if counted.at_least < counted.at_most:
        draft.say(f"There are at least {counted.at_least:,}, and at most {counted.at_most:,}.")
    draft.say(f"Sightings: {len(hits):,}.")
    if counted.not_compared:
        draft.say(f"{counted.not_compared:,} of them were not compared, so the count errs high.")
    if not is_settled:
        draft.say(MAY_BE_MORE)
    return draft.answer(counted.estimate, sure=is_sure)


def count_is(plan: Plan, lookup: Lookup) -> Answer:
    """Answer "Are there two cups?", "Are there more than two cups?" or "Is there no cup?"."""
    bounds = plan.bounds
    assert bounds is not None
    outcomes = [lookup.counted(thing) for thing in plan.things]
    hits = distinct(hits_of(outcomes))
    is_settled = all(outcome.is_settled for outcome in outcomes)
    subject = all_named(plan.things, either=True)
    holds = bounds.allow(len(hits))
    if not hits and not holds:
        return not_seen(subject, False, outcomes, sure=is_settled)
    # Once this many are sure, no further one changes the answer.
    deciding = bounds.least if bounds.most is None else bounds.most + 1
    is_decided = is_settled or sum(hit.sure for hit in hits) >= deciding
    draft = Draft(outcomes)
    is_sure = is_decided and draft.is_all_checked
    places = f", in {draft.places(hits)}" if hits else ""
    amount = _amount(_Tally(subject, hits))
    draft.say(f"{verdict(holds, sure=is_sure)}: I count {amount}{places}.")
    _say_limits(draft, hits, is_settled)
    return draft.answer(holds, sure=is_sure)


def more_or_fewer(plan: Plan, lookup: Lookup) -> Answer:
    """Answer "Are there more cups than bowls?", or "more cups in image 1 than in image 2"."""
    if len(plan.things) == 1:
        outcomes = [lookup.counted_in_each(plan.things[0])]
        groups = grouped_by_source(outcomes[0].hits)
        tallies = [
            _Tally(f"{named(plan.things[0])} in {file_name(source)}", groups.get(source, []))
            for source in lookup.filters.sources or ()
        ]
    else:
        outcomes = [lookup.counted(thing) for thing in plan.things]
        tallies = _tallies(outcomes)
    first, second = tallies
    is_settled = all(outcome.is_settled for outcome in outcomes)
    if not first.hits and not second.hits:
        return not_seen(all_named(plan.things, either=True), False, outcomes, sure=is_settled)
    lead = len(first.hits) - len(second.hits)
    holds = lead > 0 if plan.form == "more" else lead < 0
    draft = Draft(outcomes)
    draft.say(f"{verdict(holds, sure=is_settled)}: I count {_amounts(draft, [first, second])}.")
    _say_limits(draft, hits_of(outcomes), is_settled, in_total=len(plan.things) > 1)
    return draft.answer(holds, sure=is_settled)


def most_or_fewest(plan: Plan, lookup: Lookup) -> Answer:
    """Answer "Which photo has the most cups?", or "Are there more cups or bowls?"."""
    is_of_images = len(plan.things) == 1
    search = lookup.counted_in_each if is_of_images else lookup.counted
    outcomes = [search(thing) for thing in plan.things]
    is_settled = all(outcome.is_settled for outcome in outcomes)
    hits = [hit for outcome in outcomes for hit in outcome.hits]
    if not hits:
        return not_seen(all_named(plan.things, either=True), [], outcomes, sure=is_settled)
    if is_of_images:
        groups = grouped_by_source(hits)
        tallies = [_Tally(source, groups.get(source, [])) for source in lookup.sources()]
    else:
        tallies = _tallies(outcomes)
    extreme = max if plan.form == "most" else min
    amount = extreme(len(tally.hits) for tally in tallies)
    leaders = [tally.name for tally in tallies if len(tally.hits) == amount]

    draft = Draft(outcomes)
    opening = f"The {plan.form}" if is_settled else f"Unsure: the {plan.form}"
    if is_of_images:
        places = draft.places(hits, leaders)
        draft.say(f"{opening} ({named(plan.things[0])}) is {amount:,}, in {places}.")
    else:
        draft.say(f"{opening}: {listed(leaders)}. I count {_amounts(draft, tallies)}.")
    _say_limits(draft, hits, is_settled, in_total=not is_of_images)
    return draft.answer(leaders, sure=is_settled)


def _tallies(outcomes: Sequence[Outcome]) -> list[_Tally]:
    return [_Tally(named(outcome.description), outcome.hits) for outcome in outcomes]


def _amount(tally: _Tally) -> str:
    """Such as "3 (cup), 2 of them sure"."""
    text = f"{len(tally.hits):,} ({tally.name})"
    sure_count = sum(hit.sure for hit in tally.hits)
    if sure_count == len(tally.hits):
        return text
    return f"{text}, {f'{sure_count:,}' if sure_count else 'none'} of them sure"


def _amounts(draft: Draft, tallies: Sequence[_Tally]) -> str:
    # The sides share the room for citations, so that the first cannot take it all.
    room = MAX_CITED // len(tallies)
    return " and ".join(draft.citing(_amount(tally), tally.hits[:room]) for tally in tallies)


def _say_limits(
    draft: Draft, hits: Sequence[Evidence], is_settled: bool, *, in_total: bool = True
) -> None:
    if in_total and len({hit.source for hit in hits}) > 1:
        draft.say(IN_EACH_PHOTO)
    if not is_settled and all(hit.sure for hit in hits):
        draft.say(MAY_BE_MORE)
