"""What the tool, the commands and the teaching graph share in giving lessons."""

import re
from collections.abc import Iterable
from typing import Any

from rover_agent.errors import RoverError
from rover_agent.evidence import Evidence, Lesson
from rover_agent.memory import Session
from rover_agent.tools.call import ARTIFACT_NAMES


def cited_hits(session: Session, ids: Iterable[int]) -> list[Evidence]:
    """The evidence with these ids, each once. All of it must exist."""
    wanted = list(dict.fromkeys(ids))
    objects = session.objects(wanted)
    for id_ in wanted:
        if id_ not in objects:
            raise RoverError(f"There is no evidence #{id_}. Use an id from an earlier result.")
    return [objects[id_].evidence(1.0) for id_ in wanted]


def lesson_id(text: str) -> int:
    """The number in "lesson 3" or "3". "#3" is refused, since it would be a hit."""
    cited = re.fullmatch(r"(?:lesson[ :]*)?([0-9]{1,18})", text.strip(), re.IGNORECASE)
    if cited is None:
        raise RoverError(
            f'{text!r:.80} is not a lesson. Give one as `lessons` lists it, such as "lesson 3".'
        )
    return int(cited[1])


def lesson_ids(session: Session, name: str) -> set[int]:
    """Those about a name. Taken before `teach`, they tell whether its lesson is new."""
    return {lesson.id for lesson in session.teacher.lessons(name)}


def reject_each(
    session: Session, name: str, hits: Iterable[Evidence]
) -> tuple[list[Lesson], dict[int, str]]:
    """Returns the lessons and, by id, why a hit could not be rejected. The rest go on."""
    lessons = []
    failed = {}
    for hit in hits:
        try:
            lessons.append(session.teacher.reject(name, hit))
        except RoverError as fault:
            failed[hit.id] = str(fault)
    return lessons, failed


def not_rejected(failed: dict[int, str]) -> list[str]:
    """A sentence for each failure of `reject_each`."""
    return [f"#{id_} was not rejected. {reason}" for id_, reason in failed.items()]


def failures_as_json(failed: dict[int, str]) -> list[dict[str, Any]]:
    return [{"id": id_, "reason": reason} for id_, reason in failed.items()]


def lesson_as_json(lesson: Lesson) -> dict[str, Any]:
    """A lesson as an artifact holds it."""
    shortened = {
        "sources": lesson.sources[:ARTIFACT_NAMES],
        "failed": lesson.failed[:ARTIFACT_NAMES],
    }
    return lesson.model_copy(update=shortened).model_dump(mode="json")
