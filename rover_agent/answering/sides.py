"""Whether things lie on one side of the picture. A search only picks the one furthest that way."""

from collections.abc import Sequence
from dataclasses import replace

from rover_agent.answering.lookup import Lookup, Outcome
from rover_agent.answering.plans import Plan
from rover_agent.answering.wording import Draft, named, not_seen, verdict
from rover_agent.evidence import Answer, Evidence
from rover_agent.language.structure import Order

# The axis of each side, and the direction along it.
_SIDES: dict[Order, tuple[int, int]] = {
    "leftmost": (0, -1),
    "rightmost": (0, 1),
    "top": (1, -1),
    "bottom": (1, 1),
}
_WORDS: dict[Order, str] = {
    "leftmost": "on the left",
    "rightmost": "on the right",
    "top": "at the top",
    "bottom": "at the bottom",
}
# Within this share of the picture from its middle, neither side is sure.
_MARGIN = 0.1


def on_side(plan: Plan, lookup: Lookup) -> Answer:
    """Answer "Are the cups on the left?", or with `plan.either` whether one of them is."""
    (thing,) = plan.things
    assert thing.pick is not None
    subject = replace(thing, pick=None)
    outcome = lookup.every(subject)
    if not outcome.hits:
        return not_seen(named(subject), False, [outcome], sure=outcome.is_settled)
    offsets = _offsets(outcome.hits, thing.pick.order, lookup)
    fitting = [hit for hit in outcome.hits if offsets[hit.id] > 0]
    failing = [hit for hit in outcome.hits if offsets[hit.id] <= 0]
    # A track moves, so one view of it does not say where it is.
    in_photos = [hit for hit in outcome.hits if hit.frame is None]
    clear = {hit.id for hit in in_photos if hit.sure and abs(offsets[hit.id]) >= _MARGIN}
    deciding = fitting if plan.either else failing
    if deciding:
        is_sure = any(hit.id in clear for hit in deciding)
    else:
        is_sure = outcome.is_settled and len(clear) == len(outcome.hits)
    holds = bool(fitting) if plan.either else not failing

    draft = Draft([outcome])
    share = f"{len(fitting):,} of {len(outcome.hits):,} ({named(subject)})"
    places = f", in {draft.places(fitting)}" if fitting else ""
    side = _WORDS[thing.pick.order]
    draft.say(f"{verdict(holds, sure=is_sure)}: I count {share} {side}{places}.")
    if failing:
        draft.say(f"Not so in {draft.places(failing)}.")
    return draft.answer(holds, sure=is_sure)


def doubting_other_side(outcome: Outcome, lookup: Lookup) -> Outcome:
    """Return `outcome`, with "a cup on the left" unsure if even the leftmost is on the right."""
    pick = outcome.description.pick
    if pick is None or pick.rank > 1 or pick.order not in _SIDES:
        return outcome
    offsets = _offsets(outcome.hits, pick.order, lookup)
    hits = [
        hit if offsets[hit.id] >= 0 else hit.model_copy(update={"sure": False})
        for hit in outcome.hits
    ]
    is_settled = outcome.is_settled and all(hit.sure for hit in hits)
    return replace(outcome, hits=hits, is_settled=is_settled)


def _offsets(hits: Sequence[Evidence], order: Order, lookup: Lookup) -> dict[int, float]:
    """How far each box's middle lies from the picture's towards that side, as a share of it."""
    axis, direction = _SIDES[order]
    sizes = lookup.session.picture_sizes(hit.id for hit in hits)
    offsets = dict.fromkeys((hit.id for hit in hits), 0.0)
    for hit in hits:
        if hit.id in sizes:
            middle = (hit.box[axis] + hit.box[axis + 2]) / 2
            offsets[hit.id] = direction * (middle / sizes[hit.id][axis] - 0.5)
    return offsets
