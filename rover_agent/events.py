"""Value types for cameras: zones, what happens in them, and standing questions."""

from datetime import datetime
from typing import Literal, TypeAlias

from rover_agent.evidence import Evidence, Value
from rover_agent.quoting import quoted

Corner: TypeAlias = tuple[float, float]
EventKind: TypeAlias = Literal["enter", "stay", "leave", "cross"]
Direction: TypeAlias = Literal["left", "right", "up", "down"]


class Zone(Value):
    """A line of two `points`, or an area of more, in pixels of one recording's frames."""

    name: str
    source: str
    points: tuple[Corner, ...]

    @property
    def is_line(self) -> bool:
        return len(self.points) == 2


class Event(Value):
    """One object's entering, staying in or leaving an area, or its crossing of a line.

    `time` is in seconds into the recording, and `evidence` shows the object at that moment.
    """

    kind: EventKind
    time: float
    seen_at: datetime
    source: str
    # None for the whole view, and for points that were given without a name.
    zone: str | None
    entity: str | None
    # Whether the object is sure to fit the query, and the event was clearly seen.
    sure: bool
    evidence: Evidence
    # Which way a crossing goes in the picture.
    direction: Direction | None = None
    # The seconds spent in the area, for a stay and for leaving.
    dwell: float | None = None
    # Only an event that a watch has fired has these: its own id, the watch's, and the thread of
    # the conversation in which the watch was set.
    id: int | None = None
    watch: int | None = None
    thread: str | None = None

    def deed(self) -> str:
        """What the object did, such as 'crossed "gate" going left'."""
        place = "the area" if self.direction is None else "the line"
        if self.zone is not None:
            place = quoted(self.zone)
        if self.kind == "cross":
            return f"crossed {place} going {self.direction}"
        if self.kind == "enter":
            return f"entered {place}"
        if self.kind == "leave":
            return f"left {place} after {self.dwell:.1f} s"
        return f"stayed in {place} for {self.dwell:.1f} s"

    def in_words(self) -> str:
        """One sentence for a person or a language model. Names are quoted, so they stay data."""
        hit = self.evidence
        about = [self.entity] if self.entity else []
        if not self.sure:
            about.append("unsure")
        if hit.unchecked:
            about.append(f"not checked: {', '.join(map(quoted, hit.unchecked))}")
        subject = f"#{hit.id} {quoted(hit.name or hit.label)}"
        if about:
            subject += f" ({'; '.join(about)})"
        clock = self.seen_at.astimezone().isoformat(" ", "seconds")
        return f"{subject} {self.deed()}, at {clock}, {self.time:.1f} s into {quoted(self.source)}."


class Watch(Value):
    """A standing question. With no `query` it is about everything that is tracked."""

    id: int
    query: str | None
    zone: str | None = None
    source: str | None = None
    longer_than: float = 0.0
    direction: Direction | None = None
    attributes: tuple[str, ...] = ()
    relation: str | None = None
    other: str | None = None
    pick: str | None = None
    # The thread of the conversation in which it was set, if a tool set it.
    thread: str | None = None
    # How many times it has fired.
    fired: int = 0
