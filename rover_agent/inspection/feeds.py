"""Images, folders and videos as a series of shots."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from PIL import Image

from rover_agent.errors import BadImage
from rover_agent.evidence import Failure, Progress
from rover_agent.media.decode import decode
from rover_agent.media.discovery import Skipped, as_items, discover
from rover_agent.media.sampling import sampled
from rover_agent.media.sources import Source, path_text
from rover_agent.media.video import VideoFile
from rover_agent.memory import Session

# Only the end of a video counts it as done, whatever its header says.
_ALMOST_DONE = 0.999


@dataclass(frozen=True)
class Taken:
    source: Source
    image: Image.Image
    size: tuple[int, int]
    frame: int | None = None
    time: float | None = None


def listed(sources: object, session: Session) -> list[Source | Failure]:
    found: list[Source | Failure] = []
    for item in as_items(sources):
        entries = [e for e in discover(item, session.access) if not isinstance(e, Skipped)]
        known = (path_text(item) or "").strip() and session.remembered(item)
        if known and isinstance(entries[0], Failure):
            entries = [Source(known.record.name, is_remembered=True)]
        found += entries
    return found


def shots_of(
    sources: Sequence[Source | Failure],
    session: Session,
    fps: float,
    progress: Progress | None = None,
) -> Iterator[Taken | Failure]:
    """`progress` is called once each shot has been dealt with, and may raise to stop the rest."""
    for done, source in enumerate(sources):
        name = source.source if isinstance(source, Failure) else source.name
        for shot, share in _shots_with_shares(source, session, fps):
            yield shot
            if progress is not None and share is not None:
                progress(done + share, len(sources), name)
        if progress is not None:
            progress(done + 1, len(sources), name)


def _shots_with_shares(
    source: Source | Failure, session: Session, fps: float
) -> Iterator[tuple[Taken | Failure, float | None]]:
    """A frame comes with the share of its video that lies before it."""
    if isinstance(source, Failure):
        yield source, None
        return
    try:
        if source.is_remembered:
            yield Taken(*session.opened(source.name)), None
        elif source.path is not None and source.is_footage():
            video = VideoFile(source.name, source.path)
            duration = video.facts().duration
            for frame in sampled(video.frames(), fps):
                image = frame.load()
                share = min(round(frame.time / duration, 3), _ALMOST_DONE) if duration else 0.0
                yield Taken(source, image, image.size, frame.position, frame.time), share
        else:
            read = replace(source, data=source.read())
            image = decode(read.read(), source.name)
            yield Taken(read, image, image.size), None
    except BadImage as fault:
        yield Failure(source=source.name, reason=str(fault)), None
