"""What is retrieved for one question and shown to a model. Its size is not the memory's."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Self

from rover_agent.answering.english import names_in
from rover_agent.answering.lookup import Lookup
from rover_agent.answering.wording import named
from rover_agent.evidence import Evidence, WorkingEntry
from rover_agent.language.structure import Description
from rover_agent.memory import Grounding, Look, SearchOptions, Session, StoredObject
from rover_agent.routing.patterns import PATTERN

MAX_NAMED_IMAGES = 4
MAX_EVIDENCE = 8
_MAX_EVIDENCE_PER_IMAGE = 4
_MAX_NAMES = 4
_HITS_PER_NAME = 24
_PRONOUN = re.compile(r"\b(it|they|them|that|those)\b", re.IGNORECASE)


@dataclass(frozen=True)
class RetrievedContext:
    question: str
    # Each entry's `question` is the name that it was found under.
    entries: list[WorkingEntry]
    # The entries' objects, by id.
    objects: dict[int, StoredObject]
    # What was searched for and not found, by its name.
    unseen: dict[str, Description]
    # The ids of the entries that a search found, but is not sure of.
    unsure: frozenset[int]
    # How many pictures are yet to be examined, by each taught name that was searched for.
    unexamined: Mapping[str, int] = field(default_factory=dict)
    # Those that were searched, unless all were.
    sources: tuple[str, ...] | None = None

    @property
    def frames(self) -> list[StoredObject]:
        """One object of each image, the most relevant image first."""
        first: dict[int, StoredObject] = {}
        for entry in self.entries:
            found = self.objects[entry.evidence.id]
            first.setdefault(found.frame_id, found)
        return list(first.values())

    def within(self, frame: StoredObject) -> list[WorkingEntry]:
        """Return the entries that lie in the same image as `frame`."""
        return [
            entry
            for entry in self.entries
            if self.objects[entry.evidence.id].frame_id == frame.frame_id
        ]

    def with_hits(self, session: Session, named: Sequence[tuple[str, Evidence]]) -> Self:
        """Return it with further hits of searches, each with the name that it was found under."""
        step = max((entry.step for entry in self.entries), default=1)
        new = {hit.id: (name, hit) for name, hit in named if hit.id not in self.objects}
        entries = [
            WorkingEntry(evidence=hit, step=step, question=name) for name, hit in new.values()
        ]
        return replace(
            self,
            entries=[*self.entries, *entries],
            objects=self.objects | session.objects(new),
            unsure=self.unsure | {hit.id for _, hit in new.values() if not hit.sure},
        )


def retrieve(
    lookup: Lookup, question: str, planned: Sequence[Description], earlier: Sequence[Grounding]
) -> RetrievedContext:
    """Search for the things that `question` names, and return the most relevant few.

    `planned` has those things, if a chat model has read them from the question. `earlier` is what
    the conversation has grounded so far, to which "it" and "they" refer.
    """
    session = lookup.session
    things = things_in(session, question, planned)
    options = SearchOptions(_HITS_PER_NAME, filters=lookup.filters)
    look: Look | None = "close" if lookup.closely else None
    searches = {name: session.search(thing, options, look) for name, thing in things.items()}
    found = {name: findings.hits for name, findings in searches.items()}
    unexamined = dict(pair for one in searches.values() for pair in one.unexamined.items())
    # "The giraffe by the door" needs the giraffe. A bare word may be a verb or an adjective.
    needed = [name for name in things if planned or _is_definite(name, question)]
    missing = [name for name in needed if not found[name]]
    is_subject_unseen = bool(missing) and next(iter(things)) == missing[0]
    step = max((grounding.step for grounding in earlier), default=0) + 1

    picks = [] if is_subject_unseen else _most_relevant(found)
    new = [
        Grounding(hit.id, hit.score, name, step, step, hit.sure, hit.unchecked)
        for name, hit in picks
    ]
    sources = lookup.filters.sources or ()
    names_nothing = not (new or missing or sources)
    if 0 < len(sources) <= MAX_NAMED_IMAGES and not is_subject_unseen:
        new = _whole_images(session, sources, step) + new
    elif names_nothing and _PRONOUN.search(question):
        new = _carried_over(earlier, step)
    by_object = {grounding.object_id: grounding for grounding in new}

    with session.reading():
        entries = session.entries([*earlier, *by_object.values()], last=len(by_object))
        objects = session.objects(list(by_object))
    unseen = {name: things[name] for name in missing} if entries or missing else things
    unsure = frozenset(one.object_id for one in by_object.values() if one.sure is False)
    return RetrievedContext(
        question, entries, objects, unseen, unsure, unexamined, lookup.filters.sources
    )


def things_in(
    session: Session, question: str, planned: Sequence[Description]
) -> dict[str, Description]:
    """Return what is searched for, by its name."""
    if planned:
        return {named(thing): thing for thing in planned[:_MAX_NAMES]}
    names = names_in(PATTERN.sub(",", question))[:_MAX_NAMES]
    return {name: session.description(name) for name in names}


def _is_definite(name: str, question: str) -> bool:
    # Only the start is compared, since the name is singular and the question may have its plural.
    start = re.escape(name[:3])
    return bool(re.search(rf"\b(the|my|our|your|this|that) {start}", question.lower()))


def _most_relevant(found: dict[str, list[Evidence]]) -> list[tuple[str, Evidence]]:
    chosen: dict[int, tuple[str, Evidence]] = {}
    for source in _sources_by_relevance(found):
        for name, hit in _best_first(found, source)[:_MAX_EVIDENCE_PER_IMAGE]:
            chosen.setdefault(hit.id, (name, hit))
    return list(chosen.values())[:MAX_EVIDENCE]


def _sources_by_relevance(found: dict[str, list[Evidence]]) -> list[str]:
    """Images that show most of the things come first."""
    relevance: dict[str, float] = {}
    for hits in found.values():
        best_scores = {hit.source: hit.score for hit in reversed(hits)}
        for source, score in best_scores.items():
            relevance[source] = relevance.get(source, 0) + 1 + score
    return sorted(relevance, key=lambda source: -relevance[source])


def _best_first(found: dict[str, list[Evidence]], source: str) -> list[tuple[str, Evidence]]:
    """The best hit of each name in `source`, then the second best of each, and so on."""
    by_name = []
    for name, hits in found.items():
        by_name.append([(name, hit) for hit in hits if hit.source == source])
    return [pair for rank in zip_longest(*by_name) for pair in rank if pair]


def _whole_images(session: Session, sources: Sequence[str], step: int) -> list[Grounding]:
    """Images that the caller named are shown in their order, which the question may refer to."""
    scenes = [session.scene(source) for source in sources]
    return [Grounding(scene.id, 1.0, "whole image", step, step) for scene in scenes if scene]


def _carried_over(earlier: Sequence[Grounding], step: int) -> list[Grounding]:
    """The evidence of the step before, grounded again at `step`."""
    latest = [grounding for grounding in earlier if grounding.step == step - 1]
    return [replace(one, step=step, turn_start=step) for one in latest[:MAX_EVIDENCE]]
