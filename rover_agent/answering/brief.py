"""What is routed to a model for one question. Its size does not depend on the memory's."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from rover_agent.answering.english import names_in
from rover_agent.evidence import Evidence, WorkingEntry
from rover_agent.memory import Filters, Grounding, Session, StoredObject
from rover_agent.routing.patterns import PATTERN

MAX_EVIDENCE, MAX_NAMED_IMAGES = 8, 4
_NAMES, _HITS_PER_NAME = 4, 24


@dataclass(frozen=True)
class Brief:
    question: str
    # Each entry's `question` is the name that it was found under.
    entries: list[WorkingEntry]
    objects: dict[int, StoredObject]
    unseen: list[str]

    @property
    def frames(self) -> list[StoredObject]:
        """One object of each image, the most relevant image first."""
        first: dict[int, StoredObject] = {}
        for entry in self.entries:
            found = self.objects[entry.evidence.id]
            first.setdefault(found.frame_id, found)
        return list(first.values())

    def within(self, frame: StoredObject) -> list[WorkingEntry]:
        return [e for e in self.entries if self.objects[e.evidence.id].frame_id == frame.frame_id]


def _most_relevant(found: dict[str, list[Evidence]]) -> list[tuple[str, Evidence]]:
    """Images that show most of the things come first, and each gives its best boxes first."""
    relevance: dict[str, float] = {}
    for hits in found.values():
        for source, score in {hit.source: hit.score for hit in reversed(hits)}.items():
            relevance[source] = relevance.get(source, 0) + 1 + score
    chosen: dict[int, tuple[str, Evidence]] = {}
    for source in sorted(relevance, key=lambda source: -relevance[source]):
        here = [[(name, h) for h in hits if h.source == source] for name, hits in found.items()]
        ranked = [pair for rank in zip_longest(*here) for pair in rank if pair]
        for name, hit in ranked[: MAX_EVIDENCE // 2]:
            chosen.setdefault(hit.id, (name, hit))
    return list(chosen.values())[:MAX_EVIDENCE]


def gather(
    session: Session, question: str, filters: Filters, earlier: Sequence[Grounding]
) -> Brief:
    names = names_in(PATTERN.sub(",", question))[:_NAMES]
    found = {name: session.find(name, _HITS_PER_NAME, filters=filters) for name in names}
    # "The giraffe by the door" needs the giraffe. A bare word may be a verb or an adjective.
    missing = [name for name in names if not found[name] and _is_definite(name, question)]
    subject_unseen = bool(missing) and names[0] == missing[0]
    picks = [] if subject_unseen else _most_relevant(found)
    step = max((grounding.step for grounding in earlier), default=0) + 1
    new = [Grounding(hit.id, hit.score, name, step, step) for name, hit in picks]
    named = filters.sources or ()
    if 0 < len(named) <= MAX_NAMED_IMAGES and not subject_unseen:
        # Images that the caller named are shown in their order, which the question may refer to.
        scenes = filter(None, map(session.scene, named))
        new[:0] = [Grounding(scene.id, 1.0, "whole image", step, step) for scene in scenes]
    elif (
        not new
        and not missing
        and not named
        and re.search(r"\b(it|they|them|that|those)\b", question, re.I)
    ):
        latest = [grounding for grounding in earlier if grounding.step == step - 1][:MAX_EVIDENCE]
        new = [Grounding(g.object_id, g.score, g.question, step, step) for g in latest]
    new = list({grounding.object_id: grounding for grounding in new}.values())
    with session.reading():
        entries = session.entries([*earlier, *new], last=len(new))
        objects = session.objects(grounding.object_id for grounding in new)
    return Brief(question, entries, objects, missing if entries else missing or names)


def _is_definite(name: str, question: str) -> bool:
    return bool(
        re.search(rf"\b(the|my|our|your|this|that) {re.escape(name[:3])}", question.lower())
    )
