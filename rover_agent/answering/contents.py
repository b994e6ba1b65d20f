"""What is there, and what differs between two photos."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from rover_agent.answering.amounts import count_is
from rover_agent.answering.lookup import Lookup, hits_of
from rover_agent.answering.plans import NONE_AT_ALL, Change, Plan
from rover_agent.answering.wording import (
    IN_EACH_PHOTO,
    MAX_CITED,
    AnswerValue,
    Draft,
    all_named,
    file_name,
    listed,
)
from rover_agent.evidence import Answer, Comparison, Evidence, InventoryEntry
from rover_agent.language.phrasing import plural, with_article

_MAX_KINDS = 20


def inventory(plan: Plan, lookup: Lookup) -> Answer:
    """Answer which objects there are, how many, or which kind is the commonest."""
    lookup.examine_everything()
    entries = lookup.session.inventory(lookup.filters)
    if plan.form == "commonest":
        most = max((entry.count for entry in entries), default=0)
        entries = [entry for entry in entries if entry.count == most]
    total = sum(entry.count for entry in entries)
    value: AnswerValue = [entry.name for entry in entries]
    if plan.form == "count_contents":
        value = total
    unexamined = lookup.session.unexamined(None, lookup.filters)
    draft = Draft(unexamined=unexamined)
    if not entries:
        draft.say("Not seen: no object could be named.")
        return draft.answer(value, sure=False)

    certain = [entry for entry in entries if entry.sure_count]
    doubtful = [entry for entry in entries if not entry.sure_count]
    # Every kind that is listed gets its share of the citations.
    room = max(1, MAX_CITED // min(len(entries), 2 * _MAX_KINDS))
    if certain:
        opening = "The commonest:" if plan.form == "commonest" else "I see"
        draft.say(f"{opening} {_kinds(draft, certain, room)}.")
    if doubtful:
        draft.say(f"Unsure: perhaps {_kinds(draft, doubtful, room)}.")
    if plan.form == "count_contents":
        draft.say(f"That makes {total:,}.")
    if len({hit.source for entry in entries for hit in entry.evidence}) > 1:
        draft.say(IN_EACH_PHOTO)
    is_all_sure = all(entry.sure_count == entry.count for entry in entries)
    return draft.answer(value, sure=is_all_sure and not unexamined)


def _kinds(draft: Draft, entries: Sequence[InventoryEntry], room: int) -> str:
    """Such as "3 cups (2 sure) [#1][#2][#3], 1 apple [#4]"."""
    phrases = []
    for place, entry in enumerate(entries):
        words = f"{entry.count:,} {entry.name if entry.count == 1 else plural(entry.name)}"
        if 0 < entry.sure_count < entry.count:
            words += f" ({entry.sure_count:,} sure)"
        cited = entry.evidence[:room] if place < _MAX_KINDS else []
        phrases.append(draft.citing(words, cited))
    return listed(phrases, _MAX_KINDS)


class _Change(NamedTuple):
    kind: Change
    # For a move, the thing before and after.
    hits: list[Evidence]

    @property
    def words(self) -> str:
        """Such as "a cup appeared"."""
        hit = self.hits[0]
        return f"{hit.name or with_article(hit.label)} {self.kind}"

    @property
    def is_sure(self) -> bool:
        return all(hit.sure for hit in self.hits)


def changes(plan: Plan, lookup: Lookup) -> Answer:
    """Answer "What changed between monday.jpg and friday.jpg?". The value is whether any did."""
    photos = _photos(lookup)
    if plan.things and plan.change == "disappeared" and len(lookup.sources()) == len(photos) == 1:
        # Of one photo, "Is the cup missing?" asks whether there is none.
        return count_is(replace(plan, form="count_is", bounds=NONE_AT_ALL), lookup)
    if len(photos) != 2:
        draft = Draft()
        draft.say("Name two photos to compare, the earlier first. For a video, use `changes`.")
        return draft.answer(None, sure=False)
    lookup.examine_everything()
    comparison = lookup.session.compare(*photos)
    found = [change for change in _changes_in(comparison) if plan.change in (None, change.kind)]
    outcomes = [lookup.within(photos).every(thing) for thing in plan.things]
    if outcomes:
        found = _changes_of(hits_of(outcomes), found)
    draft = Draft(outcomes)
    certain = [change for change in found if change.is_sure]
    doubtful = [change for change in found if not change.is_sure]
    span = "from {} to {}".format(*map(file_name, photos))
    if certain:
        draft.say(f"Changed {span}: {_cited(draft, certain)}.")
    if doubtful:
        draft.say(f"Unsure: {span}, perhaps {_cited(draft, doubtful)}.")
    if not found:
        # A comparison does not say what it may have missed, so this is never sure.
        subject = all_named(plan.things, either=True) or "object"
        verbs = plan.change or "appeared, disappeared or moved"
        draft.say(f"Not seen: no {subject} {verbs} {span}. This is not sure.")
    if not comparison.same_view:
        draft.say("The photos show different views, so only the numbers of things were compared.")
    return draft.answer(bool(found), sure=bool(certain) and not doubtful)


def _photos(lookup: Lookup) -> list[str]:
    """The photos in question: in the order that they were named, or else the earliest first."""
    listing = lookup.session.listing(lookup.filters)
    by_time = sorted(listing, key=lambda one: one.seen_at)
    photos = dict.fromkeys(one.source for one in by_time if one.kind == "image")
    return [name for name in lookup.filters.sources or photos if name in photos]


def _changes_in(comparison: Comparison) -> list[_Change]:
    return [
        *(_Change("appeared", [hit]) for hit in comparison.appeared),
        *(_Change("disappeared", [hit]) for hit in comparison.disappeared),
        *(_Change("moved", [move.before, move.after]) for move in comparison.moved),
    ]


def _changes_of(things: Sequence[Evidence], found: Sequence[_Change]) -> list[_Change]:
    """The changes to these objects. One is unsure if it is not sure to be the thing asked about."""
    sureness = {hit.id: hit.sure for hit in things}
    kept = []
    for change in found:
        verdicts = [sureness[hit.id] for hit in change.hits if hit.id in sureness]
        if any(verdicts):
            kept.append(change)
        elif verdicts:
            doubted = [hit.model_copy(update={"sure": False}) for hit in change.hits]
            kept.append(_Change(change.kind, doubted))
    return kept


def _cited(draft: Draft, found: Sequence[_Change]) -> str:
    return listed([draft.citing(change.words, change.hits) for change in found], _MAX_KINDS)
