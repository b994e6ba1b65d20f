"""Whether a thing was seen, where, and in what colour."""

from collections.abc import Sequence
from dataclasses import replace

from rover_agent.answering.images import say_which
from rover_agent.answering.lookup import Lookup, Outcome, distinct, grouped_by_source, hits_of
from rover_agent.answering.plans import Plan
from rover_agent.answering.sides import doubting_other_side
from rover_agent.answering.wording import MAX_LISTED, Draft, all_named, named, not_seen, verdict
from rover_agent.evidence import Answer, Evidence
from rover_agent.language.attributes import COLOURS
from rover_agent.language.structure import Attribute, Description
from rover_agent.memory import Filters, SearchOptions, Session


def exists(plan: Plan, lookup: Lookup) -> Answer:
    """Answer "Is there a red sofa?" or "Is the sofa red?"."""
    outcomes = [doubting_other_side(lookup.some(thing), lookup) for thing in plan.things]
    return _yes_or_no(outcomes, either=plan.either)


def _yes_or_no(outcomes: Sequence[Outcome], *, either: bool) -> Answer:
    found = [outcome for outcome in outcomes if outcome.hits]
    missing = [outcome for outcome in outcomes if not outcome.hits]
    if not found or (missing and not either):
        settled = [outcome.is_settled for outcome in missing]
        subject = all_named((outcome.description for outcome in missing), either=True)
        return not_seen(subject, False, missing, sure=all(settled) if either else any(settled))
    certain = [outcome for outcome in found if outcome.has_sure_hit]
    if either and certain:
        found = certain
    is_sure = len(certain) == len(found)
    subject = all_named((outcome.description for outcome in found), either=False)
    hits = hits_of(found)
    draft = Draft(found)
    if is_sure:
        draft.say(f"Yes: {subject}, in {draft.places(hit for hit in hits if hit.sure)}.")
        if doubtful := [hit for hit in hits if not hit.sure]:
            draft.say(f"Perhaps also in {draft.places(doubtful)}.")
    else:
        draft.say(f"Unsure: perhaps {subject}, in {draft.places(hits)}.")
    return draft.answer(True, sure=is_sure)


def picked_is(plan: Plan, lookup: Lookup) -> Answer:
    """Answer "Is the left cup red?": the pick comes first, and then the claim is checked."""
    subject, claim = plan.things
    picked = lookup.every(subject)
    if not picked.hits:
        return not_seen(named(subject), False, [picked], sure=picked.is_settled)
    is_sure_pick = {hit.id: hit.sure for hit in picked.hits}
    only_picked = replace(lookup.filters, object_ids=tuple(is_sure_pick))
    checked = Lookup(lookup.session, only_picked).some(claim)
    hits = [
        hit.model_copy(update={"sure": hit.sure and is_sure_pick[hit.id]})
        for hit in checked.hits
        if hit.id in is_sure_pick
    ]
    both = replace(claim, pick=subject.pick)
    is_settled = picked.is_settled and checked.is_settled
    unexamined = {**checked.unexamined, **picked.unexamined}
    outcome = Outcome(
        both,
        hits,
        checked.misses,
        is_settled,
        unexamined=unexamined,
        sources=lookup.filters.sources,
    )
    return _yes_or_no([outcome], either=False)


def all_are(plan: Plan, lookup: Lookup) -> Answer:
    """Answer "Are the cups red?": the claim is checked on each cup, and one that fails decides."""
    subject, claim = plan.things
    every = lookup.every(subject)
    if not every.hits:
        return not_seen(named(subject), False, [every], sure=every.is_settled)
    only_these = replace(lookup.filters, object_ids=tuple(hit.id for hit in every.hits))
    checked = Lookup(lookup.session, only_these).every(claim)
    fits = {hit.entity or hit.id: hit for hit in distinct(checked.hits)}
    things = {hit.entity or hit.id: hit for hit in distinct(every.hits)}
    fitting = [fits[key] for key in things if key in fits]
    failing = [hit for key, hit in things.items() if key not in fits]
    draft = Draft([every, checked])
    is_decided = any(hit.sure for hit in failing) if failing else every.is_settled
    is_sure = is_decided and checked.is_settled and draft.is_all_checked
    share = f"{len(fitting):,} of {len(things):,} ({named(subject)})"
    places = f", in {draft.places(fitting)}" if fitting else ""
    opening = verdict(not failing, sure=is_sure)
    draft.say(f"{opening}: I count {share} as {named(claim)}{places}.")
    if failing:
        draft.say(f"Not so in {draft.places(failing)}.")
    return draft.answer(not failing, sure=is_sure)


def where(plan: Plan, lookup: Lookup) -> Answer:
    """Answer "Where is the cup?" with the sources that show it."""
    outcomes = [lookup.some(thing) for thing in plan.things]
    found = [outcome for outcome in outcomes if outcome.hits]
    if not found:
        is_settled = all(outcome.is_settled for outcome in outcomes)
        return not_seen(all_named(plan.things, either=True), [], outcomes, sure=is_settled)
    hits = hits_of(found)
    sureness = {
        source: any(hit.sure for hit in group) for source, group in grouped_by_source(hits).items()
    }
    draft = Draft(outcomes)
    subject = all_named((outcome.description for outcome in found), either=True)
    sources = say_which(draft, subject, sureness, hits)
    missing = [outcome for outcome in outcomes if not outcome.hits]
    if missing:
        unseen = all_named((one.description for one in missing), either=True)
        draft.say(f"{draft.absence}: {unseen}.")
    is_sure = all(sureness.values()) and all(outcome.is_settled for outcome in missing)
    is_all_examined = not any(outcome.unexamined for outcome in outcomes)
    return draft.answer(sources, sure=is_sure and is_all_examined)


def colour(plan: Plan, lookup: Lookup) -> Answer:
    """Answer "What colour is the sofa?" with the colours of the clearest such things."""
    (thing,) = plan.things
    outcome = lookup.some(thing)
    if not outcome.hits:
        return not_seen(named(thing), [], [outcome], sure=outcome.is_settled)
    hits = sorted(outcome.hits, key=lambda hit: not hit.sure)[:MAX_LISTED]
    sure_colours = lookup.session.colours(hits)
    unclear = [hit for hit in hits if hit.id not in sure_colours]
    colours = _likeliest_colours(lookup.session, unclear) | sure_colours
    certain: dict[str, list[Evidence]] = {}
    doubtful: dict[str, list[Evidence]] = {}
    for hit in hits:
        groups = certain if hit.sure and hit.id in sure_colours else doubtful
        groups.setdefault(colours.get(hit.id, "of no clear colour"), []).append(hit)

    draft = Draft([outcome])
    if certain:
        draft.say(f"The {named(thing)} is {_by_colour(draft, certain)}.")
    if doubtful:
        draft.say(f"Unsure: the {named(thing)} may be {_by_colour(draft, doubtful)}.")
    if len(outcome.hits) > len(hits):
        draft.say(f"These are the {len(hits)} clearest of {len(outcome.hits):,}.")
    value = [name for name in dict.fromkeys([*certain, *doubtful]) if name in COLOURS]
    return draft.answer(value, sure=not doubtful)


def _by_colour(draft: Draft, groups: dict[str, list[Evidence]]) -> str:
    return "; ".join(f"{name} in {draft.places(hits)}" for name, hits in groups.items())


def _likeliest_colours(session: Session, hits: Sequence[Evidence]) -> dict[int, str]:
    """The session names only sure colours, so each colour is searched for among these hits."""
    if not hits:
        return {}
    only_these = Filters(object_ids=tuple(hit.id for hit in hits))
    options = SearchOptions(len(hits), 0.0, only_these, all_hits=True)
    scored = []
    for name in COLOURS:
        coloured = Description("", (Attribute("colour", name),))
        scored += [(hit.score, hit.id, name) for hit in session.search(coloured, options).hits]
    # Each object's best score comes last, and so stays.
    return {object_id: name for _, object_id, name in sorted(scored)}
