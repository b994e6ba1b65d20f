"""The methods of VisualMemory that let a person see what it holds, and why it answers so."""

import math
from numbers import Real

from rover_agent.errors import RoverError
from rover_agent.evidence import WorkingEntry
from rover_agent.memory.arguments import check_limits, checked_text
from rover_agent.memory.explaining import Explanation, explanation
from rover_agent.memory.listing import Listing
from rover_agent.memory.pictures import Picture
from rover_agent.memory.session import Session
from rover_agent.memory.video_methods import Location


class ViewingMethods:
    _session: Session

    @property
    def read_only(self) -> bool:
        """Whether it cannot be changed, as was asked for or as its disk or server demands."""
        return self._session.is_read_only

    def browse(
        self, source: Location | None = None, *, containing: str = "", start: int = 0, k: int = 60
    ) -> Listing:
        """One page of the remembered sources, in order of name: `k` of them, from `start` on.

        `source` is one file, a folder or a pattern. `containing` is a part of the path.
        """
        check_limits(k, None)
        if type(start) is not int or start < 0:
            raise RoverError(f"`start` is a whole number, 0 or more; got {start!r:.80}.")
        if not isinstance(containing, str):
            raise RoverError(f"`containing` is a text; got {containing!r:.80}.")
        return self._session.page(source, containing, start, int(k))

    def picture(self, source: Location, *, time: float = 0, full: bool = False) -> Picture:
        """A remembered photo, or a recording's frame at `time`. Any other file is refused.

        It is the stored reduced copy, or with `full` the original if that can still be had.
        """
        if not isinstance(time, Real) or not math.isfinite(time):
            raise RoverError(f"`time` is a number of seconds into a video; got {time!r:.80}.")
        return self._session.picture(source, float(time), is_full=full)

    def explain(
        self, query: str | None = None, k: int = 5, *, text: str | None = None
    ) -> Explanation:
        """What `find` finds, with the reasons: how each hit fared on each part of the query."""
        check_limits(k, None)
        if query is None and text is None:
            raise RoverError("Give the words to look for (`query`), or a printed `text`.")
        description = self._session.described(query, says=text)
        return explanation(self._session, description, int(k))

    def threads(self) -> dict[str, int]:
        """Each thread that has a working space, the latest first, with its number of entries."""
        return self._session.threads()

    def working_space(self, thread: str) -> list[WorkingEntry]:
        """The objects that a LangGraph thread has grounded, in order."""
        groundings = self._session.groundings(checked_text(str(thread), "thread"))
        return self._session.entries(groundings)
