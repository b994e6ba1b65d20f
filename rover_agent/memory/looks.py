"""Examining remembered photos again where a question points, and keeping what is found."""

import hashlib
import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeAlias

from pydantic import BaseModel, Field

from rover_agent.errors import RoverError
from rover_agent.geometry import Floats
from rover_agent.language.phrasing import singular
from rover_agent.language.structure import Description
from rover_agent.media.access import Access
from rover_agent.memory.pictures import Gallery
from rover_agent.perception.blas import single_threaded_numpy
from rover_agent.perception.examining import Examination, Views
from rover_agent.perception.perceiver import Percept
from rover_agent.perception.tiling import whole_window, zoom_on
from rover_agent.search.backend import Backend
from rover_agent.search.finder import Finder
from rover_agent.search.matches import Match
from rover_agent.search.queries import Query, phrase_of
from rover_agent.store.records import Filters, NewObject, StoredObject

# A quick look uses the memory's own two models. A close one adds the segmenter.
Look: TypeAlias = Literal["quick", "close"]

# A photo's record of looks is kept as a signal of its scene.
_RECORD = "rover_agent.looks"
_QUESTIONS_KEPT = 200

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


class _Record(BaseModel):
    views: Views = Field(default_factory=Views)
    # The photo's promise before it was examined, by a digest of the question. It keeps the photo's
    # place in the budget, so that asking again examines no further photos.
    questions: dict[str, float] = Field(default_factory=dict)

    def note(self, question: str, promise: float) -> None:
        if len(self.questions) >= _QUESTIONS_KEPT:
            del self.questions[min(self.questions, key=self.questions.__getitem__)]
        self.questions[question] = promise


class _Lead(NamedTuple):
    """An object that makes its photo worth examining."""

    match: Match
    # The vector of what it may be.
    wanted: Floats


Step: TypeAlias = Callable[[Examination, _Lead], None]


def _zoom(examination: Examination, lead: _Lead) -> None:
    examination.mirror()
    if window := zoom_on(lead.match.found.percept.box, examination.size):
        examination.zoom(window)


def _survey(examination: Examination, lead: _Lead) -> None:
    examination.survey()


def _point(examination: Examination, lead: _Lead) -> None:
    _zoom(examination, lead)
    window = zoom_on(lead.match.found.percept.box, examination.size)
    examination.point(window or whole_window(examination.size), lead.wanted)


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
        things = [like or description.thing, *_names_of_anchors(description)]
        if look == "close":
            self._closely(things, filters)
        elif things[0] and self.backend.store.signals.can_be_kept:
            try:
                self._spend(BUDGET.quick, _zoom, things, filters)
            except RoverError as fault:
                # The question can still be answered from the first look.
                _log.warning("No second look was taken: %s", fault)

    def _closely(self, things: Sequence[str | Query], filters: Filters) -> None:
        store = self.backend.store
        if not store.signals.can_be_kept:
            raise RoverError(
                "A close look stores what it finds, but this memory is read-only or has not been "
                "migrated. Ask without `closely`."
            )
        photos = replace(filters, photos_only=True)
        if self._spend(BUDGET.surveyed, _survey, things, photos):
            if things[0]:
                self._spend(BUDGET.pointed, _point, things, photos)
        elif any(len(store.objects.ids(namespace, filters)) for namespace in self.searched):
            raise RoverError(
                "A close look examines photos of your own namespace, but only videos or shared "
                "photos were searched. Ask without `closely`."
            )

    def _spend(
        self, budget: int, step: Step, things: Sequence[str | Query], filters: Filters
    ) -> bool:
        """Take the step in the most promising photos. Returns whether there are any photos."""
        frame_ids, leads = self._leads(step, things, filters)
        question = _digest(step, things)
        promise = {frame_id: lead.match.score for frame_id, lead in leads.items()}
        done = set()
        for frame_id, record in self._records(frame_ids).items():
            if question in record.questions:
                promise[frame_id] = record.questions[question]
                done.add(frame_id)
            elif step is _survey and record.views.segmented:
                del promise[frame_id]
        chosen = sorted(promise, key=lambda frame_id: (-promise[frame_id], frame_id))[:budget]
        pending = [leads[frame_id] for frame_id in chosen if frame_id not in done]
        if step is _survey and len(pending) > 1:
            _log.warning(
                "Looking closely at %d photos. Each takes some seconds, once.", len(pending)
            )
        for lead in pending:
            with self.backend.examining, single_threaded_numpy():
                self._examine(step, lead, question)
        return bool(frame_ids)

    def _leads(
        self, step: Step, things: Sequence[str | Query], filters: Filters
    ) -> tuple[set[int], dict[int, _Lead]]:
        """The frame ids of the photos that may show the things, and the best lead in each."""
        if self.namespace not in self.searched:
            return set(), {}
        finder = Finder(self.backend, [self.namespace])
        frame_ids = set()
        leads: dict[int, _Lead] = {}
        for thing in things:
            matches = [one for one in finder.candidates(thing, filters) if one.found.frame is None]
            frame_ids |= {match.found.frame_id for match in matches}
            wanted = finder.direction(thing)
            for match in _worth(step, matches):
                leads.setdefault(match.found.frame_id, _Lead(match, wanted))
        return frame_ids, leads

    def _records(self, frame_ids: Iterable[int]) -> dict[int, _Record]:
        store = self.backend.store
        scenes = store.objects.scene_ids(frame_ids)
        held = store.signals.get(_RECORD, scenes.values())
        return {at: _Record.model_validate(held.get(scene, {})) for at, scene in scenes.items()}

    def _examine(self, step: Step, lead: _Lead, question: str) -> None:
        """Take the step in one photo, and store the result in one transaction."""
        store = self.backend.store
        finder = Finder(self.backend, [self.namespace])
        frame_id = lead.match.found.frame_id
        with store.reading():
            known = finder.objects_where(Filters(frame_ids=(frame_id,)))
            before = self._records([frame_id])
            size = store.objects.frame_size(frame_id)
        if size is None or question in before[frame_id].questions:
            return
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
        step(examination, lead)
        record.note(question, lead.match.score)
        with store.writing():
            # Meanwhile it may have been forgotten, or examined by another process.
            if self._records([frame_id]) == before:
                self._store(known, examination.percepts, record)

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


def _worth(step: Step, matches: Sequence[Match]) -> list[Match]:
    """The matches that the step may teach something about."""
    if step is _survey:
        return list(matches)
    if step is _zoom:
        return [match for match in matches if match.is_doubtful or match.is_marginal]
    # Where nothing was seen at all, the faintest hint is followed.
    settled = {match.found.frame_id for match in matches if match.sure}
    return [m for m in matches if m.is_doubtful or m.found.frame_id not in settled]


def _is_users(found: StoredObject) -> bool:
    """Whether a user gave the box or it has an identity, which a better box would hide."""
    return found.percept.guesses is None or found.track is not None


def _names_of_anchors(description: Description) -> list[str]:
    others = [other for relation in description.relations for other in relation.others]
    if description.pick is not None and description.pick.other is not None:
        others.append(description.pick.other)
    return [other.thing for other in others if other.thing]


def _digest(step: Step, things: Sequence[str | Query]) -> str:
    """It stands for a question, whose words are not stored."""
    parts = [
        singular(phrase_of(one)).encode(errors="replace") if isinstance(one, str) else one.probe
        for one in things
    ]
    return hashlib.sha256(b"\0".join([step.__name__.encode(), *map(bytes, parts)])).hexdigest()[:12]
