"""What is remembered, source by source."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, Literal

from rover_agent.evidence import Value
from rover_agent.store.records import Filters, SourceOverview, as_datetime
from rover_agent.store.store import Store
from rover_agent.video.stream import PREFIX as STREAM_PREFIX


class ListedSource(Value):
    """One remembered source. A folder of frames is a video."""

    source: str
    kind: Literal["image", "video", "stream"]
    # When it was taken, or when its recording began.
    seen_at: datetime
    metadata: dict[str, Any]
    # The length that is remembered, to within one sampled frame. None for an image.
    seconds: float | None = None
    tracks: int | None = None
    # False for a video that has been read only in part.
    complete: bool = True

    def in_words(self) -> str:
        """Such as "image", or "video of 12.0 s with 3 tracks"."""
        if self.seconds is None:
            return self.kind
        tracks = _counted(self.tracks or 0, "track")
        part = "" if self.complete else " so far, not read to its end"
        return f"{self.kind} of {self.seconds:.1f} s with {tracks}{part}"


class Listing(Value):
    """One page of sources, and how many there are on all the pages."""

    total: int
    sources: list[ListedSource]


def kinds_in_words(found: Iterable[ListedSource]) -> str:
    """Such as "3 images, 1 video"."""
    counts = Counter(one.kind for one in found)
    return ", ".join(_counted(counts[kind], kind) for kind in sorted(counts)) or "No sources"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listing(store: Store, namespaces: Sequence[str], filters: Filters) -> list[ListedSource]:
    """Sorted by name. A name that several namespaces hold is listed from the first of them."""
    by_name: dict[str, SourceOverview] = {}
    with store.reading():
        for namespace in namespaces:
            for overview in store.listing.overviews(namespace, filters):
                by_name.setdefault(overview.name, overview)
    return [_listed(by_name[name]) for name in sorted(by_name)]


def _listed(overview: SourceOverview) -> ListedSource:
    listed = ListedSource(
        source=overview.name,
        kind="image",
        seen_at=as_datetime(overview.captured_at),
        metadata=overview.metadata,
    )
    if overview.fps is None:
        return listed
    is_stream = overview.name.startswith(STREAM_PREFIX)
    # The last sampled frame stands for the time until the next would have been taken.
    seconds = (overview.last_time or 0) + 1 / overview.fps
    of_recording = {
        "kind": "stream" if is_stream else "video",
        "seconds": round(seconds, 3),
        "tracks": overview.tracks,
        "complete": is_stream or bool(overview.complete),
    }
    return listed.model_copy(update=of_recording)
