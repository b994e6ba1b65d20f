"""What an action of a user's own may do with the memory."""

from collections.abc import Sequence

from PIL import Image
from pydantic import JsonValue

from rover_agent.evidence import Appearance, Evidence, Progress, RememberReport
from rover_agent.memory import Filters, Look, SearchOptions, Session, check_limits, checked_text
from rover_agent.perception.protocols import Signal
from rover_agent.tools.paths import scope_name, source_name


class MemoryView:
    """The memory as the tool's caller may use it.

    It writes to the caller's namespace, also searches the shared ones, and reads only under the
    tool's roots and from its hosts. It cannot erase. A `source` may be given as a model gives it:
    a path, a remembered file's bare name, a handle or an evidence id. Blank text means not given.
    """

    def __init__(self, session: Session, progress: Progress) -> None:
        self._session = session
        self._progress = progress
        self._has_searched = False

    def sources(self) -> list[str]:
        """Return the remembered paths, URLs and handles, sorted."""
        return self._session.sources()

    def remember(self, source: str) -> RememberReport:
        """Remember an image, video, folder or pattern, and return what was added or failed."""
        return self._session.remember(source, self._progress)

    def find(
        self,
        query: str,
        k: int = 5,
        *,
        min_score: float | None = None,
        near: str | None = None,
        source: str | None = None,
        since: str | None = None,
        until: str | None = None,
        attributes: Sequence[str] | str | None = None,
        relation: str | None = None,
        other: str | None = None,
        pick: str | None = None,
        closely: bool = False,
    ) -> list[Evidence]:
        """Return the best `k` objects for the words, as `VisualMemory.find` does."""
        check_limits(k, min_score)
        session = self._session
        description = session.description(query, attributes, relation, other, pick, _given(near))
        filters = self._filters(source, since, until)
        look: Look | None = "close" if closely else None
        self._has_searched = True
        return session.search(description, SearchOptions(k, min_score, filters), look).hits

    def ground(
        self,
        query: str,
        source: str,
        k: int = 20,
        *,
        min_score: float | None = None,
        attributes: Sequence[str] | str | None = None,
        relation: str | None = None,
        other: str | None = None,
        pick: str | None = None,
        closely: bool = False,
    ) -> list[Evidence]:
        """Return where `query` is within one image. An image that is new is remembered first."""
        session = self._session
        description = session.description(query, attributes, relation, other, pick)
        look: Look = "close" if closely else "quick"
        self._has_searched = True
        return session.ground(description, source_name(session, source), k, min_score, look).hits

    def timeline(
        self,
        query: str | None = None,
        *,
        source: str | None = None,
        since: str | None = None,
        until: str | None = None,
        attributes: Sequence[str] | str | None = None,
        relation: str | None = None,
        other: str | None = None,
        pick: str | None = None,
        closely: bool = False,
    ) -> list[Appearance]:
        """Return when `query`, or every tracked object, was in view."""
        session = self._session
        filters = self._filters(source, since, until)
        words = _given(query)
        if words is None and not any([attributes, relation, other, pick, closely]):
            return session.timeline(None, filters)
        words = checked_text(words, "query")
        description = session.description(words, attributes, relation, other, pick)
        look: Look | None = "close" if closely else None
        self._has_searched = True
        return session.judged_timeline(description, filters, look).appearances

    def image(self, source: str | int) -> Image.Image:
        """Return an image at its full size, so that the boxes of its evidence fit it."""
        text = f"#{source}" if isinstance(source, int) else source
        pixels, size = self._session.pixels_of(source_name(self._session, text))
        return pixels.resize(size)

    def measure(self, signal: Signal, evidence: Evidence | Sequence[Evidence]) -> list[JsonValue]:
        """Return a signal's value for each hit, as `VisualMemory.measure` does."""
        hits = [evidence] if isinstance(evidence, Evidence) else evidence
        return self._session.measure(signal, hits)

    def _filters(self, source: str | None, since: str | None, until: str | None) -> Filters:
        name = scope_name(self._session, source) if source and source.strip() else None
        return self._session.window(name, _given(since), _given(until))


def has_searched(view: MemoryView) -> bool:
    """Whether the action has searched for words, so that its evidence is sure or unsure."""
    return view._has_searched


def _given(text: str | None) -> str | None:
    return None if isinstance(text, str) and not text.strip() else text
