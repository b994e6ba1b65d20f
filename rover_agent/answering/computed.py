"""Answers worked out from evidence alone."""

from collections.abc import Callable

from rover_agent.answering import amounts, contents, images, presence, reading, sides
from rover_agent.answering.lookup import Lookup
from rover_agent.answering.plans import Form, Plan
from rover_agent.evidence import Answer

_BY_FORM: dict[Form, Callable[[Plan, Lookup], Answer]] = {
    "exists": presence.exists,
    "picked_is": presence.picked_is,
    "all_are": presence.all_are,
    "on_side": sides.on_side,
    "where": presence.where,
    "colour": presence.colour,
    "reading": reading.what_it_says,
    "exists_together": images.showing,
    "every_image": images.showing,
    "count_images": images.showing,
    "which_images": images.showing,
    "count": amounts.count,
    "count_distinct": amounts.count_distinct,
    "count_is": amounts.count_is,
    "more": amounts.more_or_fewer,
    "fewer": amounts.more_or_fewer,
    "most": amounts.most_or_fewest,
    "fewest": amounts.most_or_fewest,
    "contents": contents.inventory,
    "count_contents": contents.inventory,
    "commonest": contents.inventory,
    "changes": contents.changes,
}
# One sure hit answers these.
_ONE_HIT_FORMS = ("exists", "colour", "reading")


def compute(plan: Plan, lookup: Lookup) -> Answer:
    """Carry out `plan`, and return the cited answer. The plan's images must be among the named."""
    if plan.images:
        named = lookup.filters.sources or ()
        lookup = lookup.within(named[number - 1] for number in plan.images)
    elif plan.medium:
        listing = lookup.session.listing(lookup.filters)
        wants_photos = plan.medium == "photo"
        kept = dict.fromkeys(one.source for one in listing if (one.kind == "image") == wants_photos)
        # Named sources keep their order, on which a comparison depends.
        lookup = lookup.within(name for name in lookup.filters.sources or kept if name in kept)
    things = [*plan.things, *plan.without]
    if plan.form == "reading" or any(thing.mentions_text for thing in things):
        lookup.read_named()
    lookup = lookup.having_looked_for(things, enough=1 if plan.form in _ONE_HIT_FORMS else None)
    return _BY_FORM[plan.form](plan, lookup)
