"""Images, folders and videos as a series of shots."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from PIL import Image

from rover_agent.errors import BadImage
from rover_agent.evidence import Failure
from rover_agent.media.decode import decode
from rover_agent.media.discovery import Skipped, as_items, discover
from rover_agent.media.sources import Source, path_text
from rover_agent.media.video import VideoFile
from rover_agent.memory.scope import Scope


@dataclass(frozen=True)
class Taken:
    source: Source
    image: Image.Image
    size: tuple[int, int]
    frame: int | None = None
    time: float | None = None


def listed(sources: object, scope: Scope) -> list[Source | Failure]:
    found: list[Source | Failure] = []
    for item in as_items(sources):
        entries = [e for e in discover(item, scope.access) if not isinstance(e, Skipped)]
        known = (path_text(item) or "").strip() and scope.remembered(item)
        if known and isinstance(entries[0], Failure):
            entries = [Source(known[1].name, is_remembered=True)]
        found += entries
    return found


def shots_of(source: Source | Failure, scope: Scope, fps: float) -> Iterator[Taken | Failure]:
    if isinstance(source, Failure):
        yield source
        return
    try:
        if source.is_remembered:
            yield Taken(*scope.opened(source.name))
        elif source.path is not None and source.is_footage():
            last = -1
            for frame in VideoFile(source.name, source.path).frames():
                if (slot := int((frame.time + 0.002) * fps)) > last:
                    last, image = slot, frame.load()
                    yield Taken(source, image, image.size, frame.position, frame.time)
        else:
            read = replace(source, data=source.read())
            image = decode(read.read(), source.name)
            yield Taken(read, image, image.size)
    except BadImage as fault:
        yield Failure(source=source.name, reason=str(fault))
