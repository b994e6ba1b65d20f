"""What is in a photo or a recording, without being told what to look for."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from rover_agent.evidence import Evidence, InventoryEntry
from rover_agent.geometry import Floats, inside, iou, suppress
from rover_agent.language.structure import Description
from rover_agent.perception.percepts import SCENE_LABEL
from rover_agent.perception.vocabulary import BODY_PARTS, PEOPLE, backdrop_names
from rover_agent.search.feedback import Feedback
from rover_agent.search.finder import Finder
from rover_agent.search.learned import name_key
from rover_agent.search.marked import with_feedback
from rover_agent.search.merging import MERGING
from rover_agent.search.queries import TextQuery
from rover_agent.search.ranking import SearchOptions
from rover_agent.search.taught import TaughtQuery
from rover_agent.store.records import Filters, StoredObject


@dataclass(frozen=True)
class ContentsSettings:
    """How a photo's things are named and ordered. Tuned with benchmarks/contents.py."""

    # A class of the detector's is a possible name from this probability on.
    min_guess: float = 0.2
    # A name's score is raised by this many times the detector's belief in it, in choosing one.
    belief_bonus: float = 3.0
    # A thing's clarity is its name's score, mixed with this much of its likeliest class.
    belief_share: float = 0.5
    # What the clarity of a backdrop or a part of the body is multiplied by.
    backdrop_weight: float = 0.45
    # Of two boxes that overlap by more than this, only the clearer is listed.
    max_iou: float = 0.6
    # A box within another of its name is a thing of its own if the detector believes this much.
    separate_belief: float = 0.5
    # Nothing fainter is listed.
    min_clarity: float = 0.15
    # The best of many names needs more than a name that was asked for: this clarity too.
    sure_clarity: float = 0.3


CONTENTS = ContentsSettings()
# The labels of an inspector's boxes that show nothing. They stay, so that their ids are valid.
_DISMISSED = ("withdrawn", "false alarm")


class _Named(NamedTuple):
    found: StoredObject
    name: str
    score: float
    # The detector's belief in that name.
    belief: float
    # Whether a head found it. What a user taught goes before the everyday names.
    is_taught: bool = False

    @property
    def clarity(self) -> float:
        if self.is_taught:
            return self.score
        guesses = self.found.percept.guesses or {}
        # Without a detector's opinion, the name's score stands alone.
        is_judged = self.found.classes and self.found.percept.guesses is not None
        likeliest = max(guesses.values(), default=0) if is_judged else self.score
        mixed = self.score + CONTENTS.belief_share * (likeliest - self.score)
        return mixed if is_thing(self.name) else mixed * CONTENTS.backdrop_weight


def is_thing(name: str) -> bool:
    """Whether it names something to count, unlike "sky", "hair" or "crowd"."""
    return name not in {SCENE_LABEL, "crowd", *_DISMISSED, *BODY_PARTS, *backdrop_names()}


@dataclass(frozen=True)
class Contents:
    finder: Finder

    def of_source(self, source: str) -> list[Evidence]:
        """Return one source's things, the clearest first."""
        filters = Filters(sources=(source,))
        with self.finder.backend.store.reading():
            objects = self.finder.objects_where(filters)
            if all(found.frame is None for found in objects):
                return self._of_photo(objects)
            hits = [hit for entry in self.inventory(filters) for hit in entry.evidence]
        return sorted(hits, key=lambda hit: (-hit.score, hit.id))

    def inventory(self, filters: Filters) -> list[InventoryEntry]:
        """Return the kinds of things that the filters keep, the commonest first.

        A kind's evidence is what a search for its name lists, so their counts agree.
        """
        store = self.finder.backend.store
        with store.reading():
            labels = store.objects.labels(self.finder.namespaces, filters)
            taught = self.finder.learned().taught_names()
            leading = {name for name in taught if _head_leads(self.finder.words(name))}
            options = SearchOptions(filters=filters)
            hits_by_name = {
                name: self.finder.search(Description(name), options).hits
                for name in sorted({*filter(is_thing, labels), *taught})
            }
        kinds = {*_distinct_kinds(hits_by_name, leading), *filter(hits_by_name.get, taught)}
        entries = [_entry(name, hits_by_name[name]) for name in kinds]
        return sorted(entries, key=lambda entry: (-entry.sure_count, -entry.count, entry.name))

    def _of_photo(self, objects: Sequence[StoredObject]) -> list[Evidence]:
        boxed = [found for found in objects if found.percept.label != SCENE_LABEL]
        if not boxed:
            return []
        queries = {name: self.finder.words(name) for name in self._possible_names(boxed)}
        learned = self.finder.learned()
        named = _named(boxed, queries, {name: learned.feedback(name_key(name)) for name in queries})
        clarities = np.array([one.clarity + one.is_taught for one in named], np.float32)
        boxes = np.array([found.percept.box for found in boxed], np.float32)
        kept = suppress(boxes, clarities, CONTENTS.max_iou)
        things = []
        for one, is_overlapped in _with_overlap([named[row] for row in kept], boxes[kept]):
            is_nested = is_overlapped and one.belief < CONTENTS.separate_belief
            clarity = one.clarity * (MERGING.nested_penalty if is_nested else 1)
            if (
                not one.score
                or clarity < CONTENTS.min_clarity
                or (is_overlapped and not is_thing(one.name))
            ):
                continue
            query = queries[one.name]
            is_named = one.score >= query.sure_from(len(objects)) and query.may_be_sure(one.found)
            is_sure = is_named and clarity >= CONTENTS.sure_clarity and not is_overlapped
            verdict = {"label": one.name, "sure": is_sure}
            things.append(one.found.evidence(clarity).model_copy(update=verdict))
        return sorted(things, key=lambda hit: (-hit.score, hit.id))

    def _possible_names(self, objects: Sequence[StoredObject]) -> list[str]:
        """The objects' labels, and the everyday names of the detector's likely guesses."""
        perceiver = self.finder.backend.perceiver
        names = {found.percept.label for found in objects}
        for found in objects:
            for guess, probability in (found.percept.guesses or {}).items():
                if probability >= CONTENTS.min_guess and guess in found.classes:
                    vector = perceiver.vectors_of(found.classes)[found.classes.index(guess)]
                    names.add(perceiver.names[(perceiver.name_vectors @ vector).argmax()])
        return sorted(names)


def _scores(objects: Sequence[StoredObject], query: TextQuery, feedback: Feedback | None) -> Floats:
    scores = query.scores(objects)
    if feedback is None:
        return scores
    is_refused = [feedback.refuses(found) for found in objects]
    adjusted = with_feedback(query, objects, scores, feedback)
    return np.where(is_refused, 0, np.minimum(scores, adjusted))


def _head_leads(query: TextQuery) -> bool:
    return isinstance(query, TaughtQuery) and query.head_leads


def _is_taught(query: TextQuery, found: StoredObject, score: float, searched: int) -> bool:
    if not isinstance(query, TaughtQuery) or not query.head_leads:
        return False
    return query.is_detected(found) and query.is_seen(found, score, searched)


def _named(
    objects: Sequence[StoredObject],
    queries: dict[str, TextQuery],
    feedback: dict[str, Feedback | None],
) -> list[_Named]:
    """Each object with the name that suits it best."""
    names = list(queries)
    # All three are (names, objects).
    scores = np.stack([_scores(objects, queries[name], feedback[name]) for name in names])
    beliefs = np.array([[query.belief(one) or 0 for one in objects] for query in queries.values()])
    is_taught = np.array(
        [
            [_is_taught(query, *pair, len(objects)) for pair in zip(objects, own, strict=True)]
            for query, own in zip(queries.values(), scores.tolist(), strict=True)
        ]
    )
    suitability = scores * (1 + CONTENTS.belief_bonus * beliefs)
    suitability += is_taught * suitability.max()
    named = []
    for column, row in enumerate(suitability.argmax(axis=0)):
        at = (row, column)
        judgement = (float(scores[at]), float(beliefs[at]), bool(is_taught[at]))
        named.append(_Named(objects[column], names[row], *judgement))
    return named


def _with_overlap(named: Sequence[_Named], boxes: Floats) -> Iterator[tuple[_Named, bool]]:
    """Each of `named`, which come clearest first, and whether a clearer one may show it too."""
    contained = inside(boxes, boxes) > MERGING.nested_share
    overlapping = contained | contained.T | (iou(boxes, boxes) > MERGING.same_object_iou)
    for row, one in enumerate(named):
        clearer = {other.name for other in compress(named, overlapping[row, :row])}
        same_kind = PEOPLE if one.name in PEOPLE else {one.name}
        is_part = one.name in BODY_PARTS and bool(clearer)
        yield one, bool(clearer & same_kind) or is_part


def _distinct_kinds(hits_by_name: dict[str, list[Evidence]], leading: Collection[str]) -> list[str]:
    """The names that suit some object better than any other name does.

    One armchair is also a hit for "chair" and a weak one for "couch", but is listed once. The
    `leading` names were taught, and go before the everyday ones.
    """
    frames = defaultdict(list)
    for name, hits in hits_by_name.items():
        for hit in hits:
            frames[hit.source, hit.entity or hit.frame].append((name, hit))
    winners = set()
    for rivals in frames.values():
        boxes = np.array([hit.box for _, hit in rivals], np.float32)
        scores = np.array([hit.score + (name in leading) for name, hit in rivals], np.float32)
        for row in suppress(boxes, scores, MERGING.same_object_iou):
            name, hit = rivals[row]
            if hit.sure or hit.label == name:
                winners.add(name)
    return sorted(winners)


def _entry(name: str, hits: Sequence[Evidence]) -> InventoryEntry:
    named = [hit.model_copy(update={"label": name}) for hit in hits]
    sure_count = sum(hit.sure for hit in hits)
    return InventoryEntry(name=name, count=len(hits), sure_count=sure_count, evidence=named)
