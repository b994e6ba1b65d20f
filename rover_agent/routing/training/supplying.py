"""The memory that supplies the boxes while a model is trained or evaluated."""

import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache
from typing import Self

from rover_agent.evidence import Box
from rover_agent.memory import Filters, Session, VisualMemory, session_of
from rover_agent.routing.grounding import MemoryGrounder
from rover_agent.routing.patterns import Grounder


class Supplier:
    """Images are remembered when a box in them is first wanted. By default, only for this run."""

    def __init__(self, memory: VisualMemory | None = None) -> None:
        self._memory = memory
        self._opened = ExitStack()

    def _session(self) -> Session:
        if self._memory is None:
            folder = self._opened.enter_context(tempfile.TemporaryDirectory())
            self._memory = self._opened.enter_context(VisualMemory(folder, read=False))
        return session_of(self._memory)

    def grounder(self, images: Sequence[str]) -> Grounder:
        """Return what grounds phrases in these image files."""

        @cache
        def of_image(image: int) -> MemoryGrounder:
            _, name = self._session().ensure_remembered(images[image])
            return MemoryGrounder(self._session(), [Filters(sources=(name,))])

        def ground(image: int, phrase: str) -> Box | None:
            return of_image(image)(0, phrase)

        return ground

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._opened.close()
