"""Questions from a memory's own sure evidence. Nobody has checked them: they are model-labelled."""

import os
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from rover_agent.errors import RoverError
from rover_agent.evidence import Evidence, Progress
from rover_agent.geometry import box_iou
from rover_agent.memory import Filters, SearchOptions, Session, is_thing
from rover_agent.quoting import quoted
from rover_agent.routing.training.examples import Example
from rover_agent.routing.training.questions import KnownPhoto, Thing, examples_about

LABELLED_BY = "model"
# A class of the detector's is looked for in a photo from this probability on.
_LEAST_GUESS = 0.2
# Two names on boxes that overlap this much are on one thing, so neither is asked about.
_SAME_THING_IOU = 0.7


class MemoryExamples(NamedTuple):
    examples: list[Example]
    # The photos that could not be used: only glanced at, or without their file as it was.
    left_out: int


def from_memory(session: Session, seed: int, progress: Progress | None = None) -> MemoryExamples:
    """Return examples about the photos of a session. `seed` decides the pairs and questions."""
    listed = [one.source for one in session.listing(Filters(photos_only=True))]
    glanced = set(session.glanced(Filters()))
    taught = sorted({lesson.name for lesson in session.teacher.lessons() if lesson.boxes})
    photos = []
    for done, name in enumerate(listed, start=1):
        if name not in glanced and os.path.isfile(name) and session.original(name) is not None:
            photos.append(_known(session, name, taught))
        if progress is not None:
            progress(done, len(listed), name)
    examples = examples_about(photos, seed, LABELLED_BY)
    if not examples:
        raise RoverError(
            f"The namespace {quoted(session.namespace)} gives no questions. "
            f"Of its {len(listed):,} photos, {len(photos):,} have "
            "been looked at and have their files. Remember more, with large and clear things."
        )
    return MemoryExamples(examples, len(listed) - len(photos))


def _known(session: Session, source: str, taught: Sequence[str]) -> KnownPhoto:
    """Only for the detector's classes and taught names does "not seen" mean absent."""
    within = Filters(sources=(source,))
    objects = session.objects_where(within)

    @cache
    def hits_of(name: str) -> list[Evidence]:
        return session.search(session.description(name), SearchOptions(filters=within)).hits

    names = set(taught)
    for found in objects:
        guesses = found.percept.guesses or {}
        names.update(name for name, belief in guesses.items() if belief >= _LEAST_GUESS)
        if not found.classes and is_thing(found.percept.label):
            names.add(found.percept.label)
    named = [(name, hit) for name in sorted(names) for hit in hits_of(name)]
    things = []
    for name, hit in named:
        rivals = [other for other_name, other in named if other_name != name and other.sure]
        has_rival = any(box_iou(hit.box, other.box) > _SAME_THING_IOU for other in rivals)
        if hit.sure or not has_rival:
            things.append(Thing(name, hit.box, hit.sure and not has_rival, hit.entity))
    (size,) = session.picture_sizes([objects[0].id]).values()
    return KnownPhoto(source, size, things, lambda name: name not in names and not hits_of(name))
