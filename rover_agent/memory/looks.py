"""Examining remembered photos again where a question points, and keeping what is found."""

import hashlib
import logging
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeAlias

from pydantic import BaseModel, Field, JsonValue, ValidationError

from rover_agent.errors import RoverError
from rover_agent.language.phrasing import singular
from rover_agent.language.structure import Description
from rover_agent.media.access import Access
from rover_agent.memory.look_steps import POINT, SURVEY, ZOOM, Lead, Step
from rover_agent.memory.pictures import Gallery
from rover_agent.memory.teaching.applying import Applier
from rover_agent.perception.blas import single_threaded_numpy
from rover_agent.perception.examining import Examination, Views
from rover_agent.perception.percepts import Percept
from rover_agent.search.backend import Backend
from rover_agent.search.finder import Finder
from rover_agent.search.learned import name_key
from rover_agent.search.queries import Query, phrase_of
from rover_agent.store.records import Filters, NewObject, StoredObject

# A quick look uses the memory's own two models. A close one adds the segmenter.
Look: TypeAlias = Literal["quick", "close"]

# A photo's record of looks is kept as a signal of its scene.
_RECORD = "rover_agent.looks"
_QUESTIONS_KEPT = 200
_ATTEMPTS = 3

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LookBudget:
    """The most photos that one question has examined. Measured with benchmarks/contents.py."""

    # Zoomed in on by a quick look.
    quick: int = 2
    # Surveyed by a close look, and then segmented where the query points.
    surveyed: int = 12
    pointed: int = 3


BUDGET = LookBudget()


class _Asked(NamedTuple):
    """What lets a question that is asked again spend its budget on the same photos."""

    # The photo's score before it was examined.
    promise: float
    # The id of the newest frame that took part.
    newest: int


class _Record(BaseModel):
    # The id of the space that the views were read in. After `reembed` they are taken again.
    space: int
    views: Views = Field(default_factory=Views)
    # By each question's digest.
    questions: dict[str, _Asked] = Field(default_factory=dict)

    def note(self, question: str, asked: _Asked) -> None:
        if len(self.questions) >= _QUESTIONS_KEPT:
            del self.questions[next(iter(self.questions))]
        self.questions[question] = asked


@dataclass(frozen=True)
class Looks:
    """Only photos of the caller's own namespace are examined, since the result is stored."""

    backend: Backend
    access: Access
    namespace: str
    # The namespaces that the question is about.
    searched: Sequence[str]

    def take(
        self, look: Look, description: Description, filters: Filters, like: Query | None = None
    ) -> None:
        """Examine the most promising of the photos that the filters keep."""
        anchors = [anchor.thing for anchor in description.anchors if anchor.thing]
        things = [like or description.thing, *anchors]
        if self.backend.store.sources.glanced_count(self.namespace):
            filters = replace(filters, glanced=False)  # a second look needs a first
        if self._apply_lessons(look, things, filters) and look == "quick":
            return
        if look == "close":
            self._closely(things, filters)
        elif things[0] and self.backend.store.signals.can_be_kept:
            try:
                self._spend(BUDGET.quick, ZOOM, things, filters)
            except RoverError as fault:
                # The question can still be answered from the first look.
                _log.warning("No second look was taken: %s", fault)

    def _apply_lessons(self, look: Look, things: Sequence[str | Query], filters: Filters) -> bool:
        """Run taught heads where they have not been. True if all the things rest on heads."""
        applier = Applier(self.backend, self.namespace, self.access)
        if self.namespace not in self.searched or not (taught := applier.taught_names()):
            return False
        names = [name_key(thing) if isinstance(thing, str) else "" for thing in things]
        budget = BUDGET.surveyed if look == "close" else BUDGET.quick
        for name in filter(taught.__contains__, names):
            if applier.unexamined(name, filters):
                applier.apply_or_warn(name, budget, filters=filters)
        heads = map(Finder(self.backend, [self.namespace]).learned().head, names)
        return all(head is not None and head.name_weight < 1 for head in heads)

    def _closely(self, things: Sequence[str | Query], filters: Filters) -> None:
        store = self.backend.store
        if not store.signals.can_be_kept:
            raise RoverError(
                "A close look stores what it finds, but this memory is read-only or has not been "
                "migrated. Ask without `closely`."
            )
        photos = replace(filters, photos_only=True)
        if self.namespace in self.searched and len(store.objects.ids(self.namespace, photos)):
            self._spend(BUDGET.surveyed, SURVEY, things, photos)
            if things[0]:
                self._spend(BUDGET.pointed, POINT, things, photos)
        elif any(len(store.objects.ids(namespace, filters)) for namespace in self.searched):
            raise RoverError(
                "A close look examines photos of your own namespace, but only videos or shared "
                "photos were searched. Ask without `closely`."
            )

    def _spend(
        self, budget: int, step: Step, things: Sequence[str | Query], filters: Filters
    ) -> None:
        """Take the step in the most promising photos, unless this question has done so."""
        frame_ids, leads = self._leads(step, things, filters)
        question = _digest(step, things, filters)
        done = {}
        for frame_id, record in self._records(frame_ids).items():
            if question in record.questions:
                done[frame_id] = record.questions[question]
            elif step.is_general and record.views.segmented:
                del leads[frame_id]
        pending = _pending(leads, done, budget)
        if step.is_general and len(pending) > 1:
            _log.warning("Looking closely at %d photos, for some seconds each.", len(pending))
        for lead in pending:
            asked = _Asked(lead.match.score, max(frame_ids))
            with self.backend.examining, single_threaded_numpy():
                for _ in range(_ATTEMPTS):
                    if self._examine(step, lead, question, asked):
                        break

    def _leads(
        self, step: Step, things: Sequence[str | Query], filters: Filters
    ) -> tuple[set[int], dict[int, Lead]]:
        """The frame ids of the photos that may show the things, and the best lead in each."""
        if self.namespace not in self.searched:
            return set(), {}
        finder = Finder(self.backend, [self.namespace])
        frame_ids = set()
        leads: dict[int, Lead] = {}
        for thing in things:
            matches = [one for one in finder.candidates(thing, filters) if one.found.frame is None]
            frame_ids |= {match.found.frame_id for match in matches}
            wanted = finder.direction(thing)
            for match in step.worth(matches):
                leads.setdefault(match.found.frame_id, Lead(match, wanted))
        return frame_ids, leads

    def _records(self, frame_ids: Iterable[int]) -> dict[int, _Record]:
        store = self.backend.store
        scenes = store.objects.scene_ids(frame_ids)
        held = store.signals.get(_RECORD, scenes.values())
        space = self.backend.space().id
        return {frame_id: _record_in(held.get(scene), space) for frame_id, scene in scenes.items()}

    def _examine(self, step: Step, lead: Lead, question: str, asked: _Asked) -> bool:
        """Take the step in one photo, and store the result. False if the photo has changed."""
        store = self.backend.store
        finder = Finder(self.backend, [self.namespace])
        frame_id = lead.match.found.frame_id
        with store.reading():
            held = finder.objects_where(Filters(frame_ids=(frame_id,)))
            known = [found for found in held if not found.percept.is_taught]
            before = self._records([frame_id])
            size = store.objects.frame_size(frame_id)
        if size is None or question in before[frame_id].questions:
            return True
        record = before[frame_id].model_copy(deep=True)
        examination = Examination(
            self.backend.perceiver,
            lambda: Gallery(finder, self.access).best(known[0])[0],
            size,
            [found.percept for found in known],
            record.views,
            guarded=[row for row, found in enumerate(known) if _is_users(found)],
            classes=known[0].classes,
        )
        step.take(examination, lead)
        record.note(question, asked)
        with store.writing():
            # Meanwhile it may have been forgotten, or examined by another process.
            if self._records([frame_id]) != before:
                return False
            self._store(known, examination.percepts, record)
        return True

    def _store(
        self, known: Sequence[StoredObject], percepts: Sequence[Percept], record: _Record
    ) -> None:
        store = self.backend.store
        space = self.backend.space()
        scene = known[0]
        pairs = zip(known, percepts, strict=False)
        revised = {found.id: percept for found, percept in pairs if percept is not found.percept}
        store.objects.revise(space, revised)
        if new := [NewObject(percept) for percept in percepts[len(known) :]]:
            store.objects.add(self.namespace, space, scene.frame_id, new)
        store.signals.put(self.namespace, _RECORD, {scene.id: record.model_dump(mode="json")})


def _record_in(stored: JsonValue, space: int) -> _Record:
    """One that is missing or cannot be read only costs another look."""
    with suppress(ValidationError):
        if (record := _Record.model_validate(stored)).space == space:
            return record
    return _Record(space=space)


def _pending(leads: Mapping[int, Lead], done: Mapping[int, _Asked], budget: int) -> list[Lead]:
    """Photos that were examined for the question use up its budget, but not that for newer ones."""
    promise = {frame_id: lead.match.score for frame_id, lead in leads.items()}
    promise |= {frame_id: asked.promise for frame_id, asked in done.items()}
    ranked = sorted(promise, key=lambda frame_id: (-promise[frame_id], frame_id))
    newest = max((asked.newest for asked in done.values()), default=0)
    older = [frame_id for frame_id in ranked if frame_id <= newest][:budget]
    newer = [frame_id for frame_id in ranked if frame_id > newest]
    return [leads[frame_id] for frame_id in (*older, *newer) if frame_id not in done][:budget]


def _is_users(found: StoredObject) -> bool:
    """Whether a user gave the box or it has an identity, which a better box would hide."""
    return found.percept.guesses is None or found.track is not None


def _digest(step: Step, things: Sequence[str | Query], filters: Filters) -> str:
    """It stands for a question, whose words are not stored."""
    asked = [
        singular(phrase_of(one)) if isinstance(one, str) else one.probe.tolist() for one in things
    ]
    return hashlib.sha256(ascii((step.name, asked, filters)).encode()).hexdigest()[:12]
