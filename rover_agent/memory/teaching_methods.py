"""The methods of VisualMemory that teach and correct it."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

from rover_agent.errors import RoverError
from rover_agent.evidence import Evidence, Lesson, Progress
from rover_agent.media.sources import ImageLike
from rover_agent.memory.arguments import check_limits
from rover_agent.memory.session import Session
from rover_agent.memory.teaching.applying import DEFAULT_BUDGET

Corners: TypeAlias = Sequence[float]
Given: TypeAlias = (
    Mapping[str, Sequence[Corners]]
    | Mapping[os.PathLike[str], Sequence[Corners]]
    | Evidence
    | Iterable[Evidence | tuple[ImageLike, Corners]]
    | str
    | os.PathLike[str]
)


class TeachingMethods:
    _session: Session

    def teach(
        self,
        name: str,
        examples: Given | None = None,
        *,
        budget: int = DEFAULT_BUDGET,
        progress: Progress | None = None,
    ) -> Lesson:
        """Learn a kind of thing from examples, so that `name` finds it. Returns the lesson.

        `examples` is a dict from images to all their boxes, with `[]` where there is none; a list
        of hits or of (image, box) pairs, which need not be all; or a folder of COCO, YOLO or VOC
        labels. Then `budget` remembered pictures are examined, the most promising first, and
        `progress(done, total, source)` follows each. Without `examples`, it examines more.
        """
        return self._session.teacher.teach(name, examples, budget, progress)

    def reject(self, name: str, evidence: Evidence) -> Lesson:
        """Say that a hit is no `name`. It never returns for that name, and its look-alikes fall."""
        if not isinstance(evidence, Evidence):
            raise RoverError(f"`reject` takes one hit of `find`; got {type(evidence).__name__}.")
        return self._session.teacher.reject(name, evidence)

    def doubts(self, name: str, k: int = 5) -> list[Evidence]:
        """Up to `k` unsure hits for a name, chosen so that answers to them teach the most."""
        check_limits(k, None)
        return self._session.teacher.doubts(name, int(k))

    def lessons(self, name: str | None = None) -> list[Lesson]:
        """This namespace's lessons, or those about one name, the oldest first."""
        return self._session.teacher.lessons(name)

    def undo(self, lesson: Lesson | int, *, progress: Progress | None = None) -> Lesson:
        """Take back a lesson, given as itself or by its id, and return it."""
        return self._session.teacher.undo(lesson, progress)
