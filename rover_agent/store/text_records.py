"""The store's records of lines of text."""

from typing import NamedTuple

from rover_agent.perception.lines import Line


class StoredLine(NamedTuple):
    id: int
    frame_id: int
    # The id of its video. None in a photo.
    video: int | None
    key: str
    line: Line


class UnreadFrame(NamedTuple):
    """A stored picture whose text has not been read."""

    id: int
    source: str
    # Both are None for a photo.
    position: int | None
    time: float | None
    # Whether it has been searched for barcodes.
    is_scanned: bool
